"""A MuJoCo task as a Gymnasium goal environment, for other libraries."""

from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces

from hac.arrays import Array
from hac.robots.task import MujocoTask


class GoalEnvironment(gymnasium.Env[Any, Array]):
    """One world of a MujocoTask. `test=True` draws the task's test goals."""

    def __init__(self, task: MujocoTask, test: bool = False) -> None:
        assert task.spec.goal
        self.worlds = task.worlds(1, seed=0, test=test)
        self.space, spec = task.spec.goal, task.spec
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
