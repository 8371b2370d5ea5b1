"""Small tasks and helpers that several tests share."""

import json
import math
import sys
import time
from pathlib import Path

import gymnasium
import numpy as np
from gymnasium import spaces

from hac.task.worlds import Step

ROOT = Path(__file__).resolve().parent.parent
SLIDER = ROOT / "tests" / "data" / "slider.toml"
PROGRAM = [sys.executable, str(ROOT / "run.py")]

# Settings that make a run cost next to nothing.
QUICK = {"width": 16, "depth": 1, "batch_size": 32, "evaluation_episodes": 2, "threads": 1}


def flags(**settings):
    return [word for name, value in settings.items() for word in ("--set", f"{name}={value}")]


class Dot(gymnasium.Env):
    """A goal environment as a user would write one: a dot that moves on a square.

    Its keywords bring in, one at a time, the oddities that users' environments have.
    """

    def __init__(self, origin=0.0, unit=1.0, rewards=(-1, 0), shape="ball", oddity=""):
        self.origin, self.unit, self.rewards = origin, unit, rewards
        self.shape, self.oddity = shape, oddity
        plane = spaces.Box(-np.inf, np.inf, (2,), np.float64)
        self.observation_space = spaces.Dict(
            observation=plane, achieved_goal=plane, desired_goal=plane
        )
        self.lopsided = np.array([2.0, -5.0]) if oddity == "lopsided" else np.zeros(2)
        low, high = np.float32([self.lopsided - 1, self.lopsided + 1])
        self.action_space = spaces.Box(low, high)

    def observe(self):
        place, goal = self.origin + self.unit * self.place, self.origin + self.unit * self.goal
        seen = np.zeros(2) if self.oddity == "hidden" else place
        return {"observation": seen, "achieved_goal": place, "desired_goal": goal}

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        random = np.random.default_rng() if self.oddity == "unseeded" else self.np_random
        self.place, self.goal = random.uniform(-0.8, 0.8, (2, 2))
        self.steps = 0
        return self.observe(), {}

    def step(self, action):
        space = self.action_space  # whose `contains` would take longer than the rest of the step
        assert action.dtype == space.dtype and action.shape == space.shape
        assert ((space.low <= action) & (action <= space.high)).all()
        self.steps += 1
        self.place = self.place + 0.15 * (action - self.lopsided)
        fell = self.oddity == "cliff" and bool(np.abs(self.place).max() > 1)
        self.place = np.minimum(np.maximum(self.place, -1), 1)
        seen = self.observe()
        reward = self.compute_reward(seen["achieved_goal"], seen["desired_goal"], {"slack": 0})
        info = {"is_success": bool(self.near(seen["achieved_goal"], seen["desired_goal"]))}
        if self.oddity == "moving" and self.steps == 12:
            self.goal = -self.goal
            seen = self.observe()
        return seen, reward, fell, False, info

    def near(self, achieved, desired):
        difference = np.abs(achieved - desired) / self.unit
        if self.shape == "box":
            return (difference <= [0.1, 0.2]).all()
        return math.hypot(*difference.tolist()) <= 0.15

    def compute_reward(self, achieved, desired, info):
        assert achieved.shape == (2,)  # one goal at a time
        if self.oddity == "dense":
            return -float(np.linalg.norm(achieved - desired))
        slack = info["slack"] if self.oddity == "info" else 0
        return float(self.rewards[int(self.near(achieved, desired))]) + slack


if "Dot-v0" not in gymnasium.registry:
    gymnasium.register("Dot-v0", "toys:Dot", max_episode_steps=25)
    gymnasium.register("EndlessDot-v0", "toys:Dot")


def make_step(state, goal, action, next_state, **fields):
    """A Step whose other fields are all zero."""
    names = "success", "terminated", "truncated", "diverged", "life_lost"
    blank = {name: np.zeros(len(state), bool) for name in names} | {"reward": np.zeros(len(state))}
    given = {name: np.asarray(value) for name, value in fields.items()}
    return Step(state=state, goal=goal, action=action, next_state=next_state, **blank | given)


def metrics(run, num=0):
    """A process's rows, without the seconds, which no two runs share."""
    lines = (Path(run) / f"metrics_{num}.jsonl").read_text().splitlines()
    rows = map(json.loads, lines)
    return [{name: row[name] for name in row if not name.endswith("seconds")} for row in rows]


def checkpoints(run):
    return {path.name: path.read_bytes() for path in Path(run).glob("[A-Z]*.safetensors")}


def wait_for(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "waited too long"
        time.sleep(0.02)
    return result


def evaluations(run, num=0):
    path = Path(run) / f"metrics_{num}.jsonl"
    return len(path.read_text().splitlines()) if path.exists() else 0
