"""Moves a task's hand by a script, to prove that the task can be done."""

import numpy as np

from hac.arrays import Array
from hac.robots.task import MujocoTask


class Script:
    """N worlds of a task with a gripper. Places are (N, 3), in metres."""

    def __init__(self, task: MujocoTask, count: int) -> None:
        roles = task.spec.roles
        assert roles and roles.hand
        self.hand, self.worlds = roles.hand, task.worlds(count, seed=0)
        self.batch, self.size = self.worlds.batch, task.spec.action_size
        self.task, self.bumped = task, np.zeros(count, bool)

    def read(self, first: int | None) -> Array:
        return self.worlds.truth[:, first:][:, :3]

    @property
    def place(self) -> Array:
        return self.read(self.hand.place)

    def go(
        self, place: Array, steps: int, shut: float, speed: float = 1.0, turn: float = 0
    ) -> None:
        """Towards a place, with the fingers `shut` from 0 to 1, and a `turn` from the start."""
        hand = self.hand
        for _ in range(steps):
            actions = np.zeros((len(place), self.size))
            way = (place - self.read(hand.target)) / hand.stride
            actions[:, :3] = way * speed / np.maximum(np.abs(way).max(axis=1, keepdims=True), speed)
            actions[:, hand.grip] = hand.opens * (1 - 2 * shut)
            if hand.turned is not None:
                actions[:, -1] = np.clip(4 * (turn - self.worlds.truth[:, hand.turned]), -1, 1)
            diverged = self.worlds.step(actions).diverged
            self.bumped |= diverged | (self.worlds.truth[:, hand.bumped] > 0)
