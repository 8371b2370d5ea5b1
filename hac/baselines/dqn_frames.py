"""Pixel observations for replay, with each uint8 frame stored once."""

import numpy as np

from hac.arrays import Array
from hac.learn.table import Table
from hac.task.spec import Spec
from hac.task.worlds import Step


class Frames:
    """A replay row holds the numbers of its frames, in place of their pixels."""

    saved = ("table", "stacks", "fresh")

    def __init__(self, spec: Spec, capacity: int, worlds: int) -> None:
        self.shape = spec.state_shape
        self.depth = self.shape[0] if spec.stacked_frames else 1
        # The margin is for the first frame of each episode, which has no row of its own.
        room = capacity + capacity // 20 + 2 * self.depth * worlds
        self.table = Table(room, {"pixels": ((spec.state_size // self.depth,), np.uint8)})
        self.stacks = np.zeros((worlds, self.depth), np.int64)
        self.fresh = np.ones(worlds, bool)

    def reset(self, mask: Array) -> None:
        self.fresh |= mask

    def _store(self, pixels: Array) -> Array:
        self.table.add({"pixels": pixels})
        return np.arange(self.table.added - len(pixels), self.table.added)

    def add(self, step: Step) -> tuple[Array, Array]:
        """The frame numbers (N, depth) of a step's states, and of its next states."""
        before = self.stacks.copy()
        for world in np.flatnonzero(self.fresh):
            stack = step.state[world].reshape(self.depth, -1)
            before[world] = self._store(stack[:1] if (stack == stack[0]).all() else stack)
        self.fresh[:] = False
        newest = self._store(step.next_state.reshape(len(before), self.depth, -1)[:, -1])
        self.stacks = np.column_stack([before[:, 1:], newest])
        return before, self.stacks

    def pixels(self, numbers: Array) -> Array:
        """The states (B, ...) of stacks (B, depth)."""
        return self.table.column("pixels", numbers).reshape(-1, *self.shape)

    def holds(self, numbers: Array) -> Array:
        """Which stacks (B,) have not yet been overwritten."""
        return np.asarray(numbers[:, 0] >= self.table.oldest)
