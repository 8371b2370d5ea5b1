"""Worlds for a GymnasiumTask: one environment each."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import mujoco
import numpy as np

from hac.arrays import Array
from hac.errors import InputError
from hac.sim.crew import Crew
from hac.sim.mujoco_worlds import DIVERGENCE
from hac.sim.worlds import Step

if TYPE_CHECKING:
    from hac.sim.gymnasium_task import GymnasiumTask

# Other environments may share state between copies, so they are never stepped side by side.
THREAD_SAFE_MODULES = ("gymnasium_robotics.envs.", "gymnasium.envs.mujoco.")


def reported_success(info: dict[str, Any]) -> bool | None:
    """The environment's own verdict, if it gives one."""
    verdict = info.get("is_success", info.get("success"))
    return None if verdict is None else bool(verdict)


class GymnasiumWorlds:
    """See `Worlds`. Each episode has a seed of its own, so it can be replayed from its actions."""

    def __init__(self, task: "GymnasiumTask", count: int, seed: int, threads: int) -> None:
        self.task, self.spec = task, task.spec
        self.random = np.random.default_rng(seed)
        self.environments = [task.make() for _ in range(count)]
        module = type(self.environments[0].unwrapped).__module__
        self.crew = Crew(threads if module.startswith(THREAD_SAFE_MODULES) else 1)
        self.seeds = [0] * count
        self.actions: list[list[Array]] = [[] for _ in range(count)]
        self.lives = [0] * count
        self.restarted = np.zeros(count, bool)
        pixels = self.spec.observations == "pixels"
        self.state = np.zeros((count, *self.spec.state_shape), np.uint8 if pixels else float)
        self.goal = np.zeros((count, self.spec.goal_size))
        self.reset(np.ones(count, bool))

    def reset(self, mask: Array) -> None:
        self.state, self.goal = self.state.copy(), self.goal.copy()
        for world in np.flatnonzero(mask):
            self._start(world, int(self.random.integers(2**31)))

    def _start(self, world: Any, seed: int) -> None:
        observation, info = self.environments[world].reset(seed=seed)
        self.state[world], self.goal[world] = self.spec.read(observation)
        self.seeds[world], self.actions[world], self.lives[world] = seed, [], info.get("lives", 0)

    def step(
        self,
        actions: Array,
        active: Array | None = None,
        meanwhile: Callable[[], None] | None = None,
    ) -> Step:
        count, players = len(self.state), len(self.spec.players)
        state, goal = self.state, self.goal
        self.state, self.goal = state.copy(), goal.copy()
        reward = np.zeros((count, players) if players else count)
        step = Step(state, goal, actions, reward, self.state, *np.zeros((5, count), bool))

        def advance(worlds: Array) -> None:
            for world in worlds.tolist():
                self._advance(world, step)

        worlds = np.arange(count) if active is None else np.flatnonzero(active)
        self.crew.run(advance, worlds, meanwhile)
        if self.spec.goal and not self.task.options.moving_goal:
            self._require_still_goals(step)
        return step

    def _advance(self, world: int, step: Step) -> None:
        environment, space = self.environments[world], self.spec.goal
        action = step.action[world].copy()
        observation, reward, terminated, truncated, info = environment.step(self.spec.write(action))
        self.actions[world].append(action)
        state, goal = self.spec.read(observation)
        if not (np.isfinite(state).all() and np.isfinite(reward).all()) or _blew_up(environment):
            step.diverged[world] = True
            return
        self.state[world], self.goal[world] = state, goal
        success = reported_success(info)
        if success is None and space:
            success = bool(space.reached(space.project(state), step.goal[world]))
        truncated |= len(self.actions[world]) == self.spec.max_steps
        step.reward[world], step.success[world] = reward, bool(success)
        step.terminated[world], step.truncated[world] = terminated, truncated and not terminated
        if "lives" in info:
            step.life_lost[world] = info["lives"] < self.lives[world]
            self.lives[world] = info["lives"]

    def _require_still_goals(self, step: Step) -> None:
        if (self.goal != step.goal)[~step.ended].any():
            raise InputError(
                f"{self.task.name}: its goal moved within an episode. If that is meant, pass "
                "--set moving_goal=true: an episode then succeeds if it reaches any of its goals."
            )

    def scene(self) -> tuple[mujoco.MjModel, mujoco.MjData] | None:
        core = self.environments[0].unwrapped
        if isinstance(getattr(core, "data", None), mujoco.MjData):
            return core.model, core.data
        return None

    def save_state(self) -> dict[str, Any]:
        actions = {f"actions_{world}": np.array(log) for world, log in enumerate(self.actions)}
        random = self.random.bit_generator.state
        return {"seeds": self.seeds, "state": self.state, "random": random, **actions}

    def load_state(self, state: dict[str, Any]) -> None:
        self.random.bit_generator.state = state["random"]
        for world, environment in enumerate(self.environments):
            self._start(world, state["seeds"][world])
            for action in state[f"actions_{world}"]:
                observation, _, terminated, truncated, info = environment.step(
                    self.spec.write(action)
                )
                self.actions[world].append(action)
                self.state[world], self.goal[world] = self.spec.read(observation)
                self.lives[world] = info.get("lives", 0)
                if terminated or truncated:  # the open episode did not end here the first time
                    self.actions[world].clear()
                    break
        differs = (self.state != state["state"]).reshape(len(self.state), -1).any(axis=1)
        for world, log in enumerate(self.actions):
            differs[world] |= len(log) != len(state[f"actions_{world}"])
        self.reset(differs)
        self.restarted = differs

    def close(self) -> None:
        self.crew.close()
        for environment in self.environments:
            environment.close()


def _blew_up(environment: Any) -> bool:
    data = getattr(environment.unwrapped, "data", None)
    return isinstance(data, mujoco.MjData) and bool(data.warning.number[DIVERGENCE].any())
