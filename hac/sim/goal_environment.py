"""The paper's four tasks as Gymnasium goal environments, for other libraries."""

from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces

from hac.arrays import Array
from hac.errors import InputError
from hac.sim.catalog import load_task
from hac.sim.mujoco_task import MujocoTask

# id: the task, and its step limit, which Gymnasium wants before the task is loaded
ENVIRONMENTS = {
    "hac/Pendulum-v0": ("pendulum", 1000),
    "hac/UR5Reacher-v0": ("ur5-reacher", 600),
    "hac/AntReacher-v0": ("ant-reacher", 500),
    "hac/AntFourRooms-v0": ("ant-four-rooms", 700),
}


def register() -> None:
    for identifier, (task, steps) in ENVIRONMENTS.items():
        entry_point = f"{__name__}:GoalEnvironment"
        gymnasium.register(identifier, entry_point, max_episode_steps=steps, kwargs={"task": task})


class GoalEnvironment(gymnasium.Env[Any, Array]):
    """One world of a MujocoTask. `test=True` draws the task's test goals."""

    def __init__(self, task: str, test: bool = False, render_mode: None = None) -> None:
        # A run stores its environment's keywords, and must not be able to name code through them.
        if task not in [name for name, _ in ENVIRONMENTS.values()]:
            raise InputError(f"`task`: {task!r} is not one of the paper's four tasks.")
        loaded = load_task(task)
        assert isinstance(loaded, MujocoTask) and loaded.spec.goal
        self.worlds = loaded.worlds(1, seed=0, test=test)
        self.space, spec = loaded.spec.goal, loaded.spec
        sizes = {"achieved_goal": spec.goal_size, "desired_goal": spec.goal_size}
        sizes["observation"] = spec.state_size - spec.goal_size
        self.observation_space = spaces.Dict(
            {key: spaces.Box(-np.inf, np.inf, (size,), np.float64) for key, size in sizes.items()}
        )
        self.action_space = spaces.Box(*np.array([spec.action_low, spec.action_high], np.float32))

    def _observation(self) -> dict[str, Array]:
        observation, achieved = np.split(self.worlds.state[0].copy(), [-self.space.size])
        goal = self.worlds.goal[0].copy()
        return {"observation": observation, "achieved_goal": achieved, "desired_goal": goal}

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[dict[str, Array], dict[str, Any]]:
        super().reset(seed=seed)
        self.worlds.random = self.np_random
        self.worlds.reset(np.ones(1, bool))
        return self._observation(), {}

    def step(self, action: Array) -> tuple[dict[str, Array], float, bool, bool, dict[str, Any]]:
        step = self.worlds.step(np.asarray(action, float)[None])
        success, diverged = bool(step.success[0]), bool(step.diverged[0])
        info = {"is_success": success, "diverged": diverged}
        return self._observation(), float(step.reward[0]), success, diverged, info

    def compute_terminated(self, achieved_goal: Array, desired_goal: Array, info: Any) -> Array:
        """Whether each goal is reached (...,), for goals (..., G)."""
        return self.space.reached(np.asarray(achieved_goal), np.asarray(desired_goal))

    def compute_truncated(self, achieved_goal: Array, desired_goal: Array, info: Any) -> Array:
        """Never: the time limit is a wrapper's business."""
        return np.zeros(np.shape(achieved_goal)[:-1], bool)

    def compute_reward(self, achieved_goal: Array, desired_goal: Array, info: Any) -> Array:
        """0 where the goal is reached and −1 elsewhere (...,), for goals (..., G)."""
        return self.compute_terminated(achieved_goal, desired_goal, info) - 1.0

    def close(self) -> None:
        self.worlds.close()
