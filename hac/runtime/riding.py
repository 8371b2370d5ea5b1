"""An arm that rides on a base: where that base is, and the mode that drives both."""

from dataclasses import dataclass

import numpy as np
from mujoco.batch import Batch

from ..arrays import Array, Columns
from .driving import Hand
from .roles.carrier import in_frame, in_world
from .roles.role import rotated
from .sensing import QuickBatch, velocities

RAMP = 4  # actions from rest to top speed, so that it neither tips nor shakes its load out
MOVES = ("base.forward", "base.sideways", "base.turning")


@dataclass
class Footing:
    """A base's pose and speeds. `centre` and `front` (3,) are in the frame of its `body`."""

    body: int
    root: int
    centre: Array
    front: Array

    @property
    def names(self) -> list[str]:
        return ["base.x", "base.y", "base.yaw", *MOVES]

    def pose(self, places: Array, frames: Array) -> Array:
        """(N, 3), from the xpos and xmat of all bodies in N worlds."""
        axes = frames[:, self.body].reshape(-1, 3, 3)
        centre, (x, y, _) = places[:, self.body] + axes @ self.centre, (axes @ self.front).T
        return np.column_stack([centre[:, :2], np.arctan2(y, x)])

    def __call__(self, batch: Batch) -> Array:
        speeds = velocities(batch, self.body, self.root)[:, [0, 1, 3]]
        return np.hstack([self.pose(batch.xpos, batch.xmat), speeds])


@dataclass
class Riding(Hand):
    """The hand's actions are along the world's axes. Its target and `bounds` go with the base.

    Attributes:
        moves: (3,) for each of `MOVES`, its action or −1. They come before the hand's turn.
        mixing: (4, nu) the controls for each unit of speed along the world's x and y, ahead, and
            about the vertical.
    """

    reads = (*Hand.reads, "xpos", "xmat")

    footing: Footing
    moves: Array
    mixing: Array

    def memory(self, count: int) -> Columns:
        return super().memory(count) | {name: np.zeros((count, 3)) for name in ("pose", "speeds")}

    def begin(self, batch: QuickBatch, worlds: Array, memory: Columns) -> None:
        super().begin(batch, worlds, memory)
        memory["pose"][worlds] = self.footing.pose(batch.xpos, batch.xmat)[worlds]
        memory["speeds"][worlds] = 0

    def _bounded(self, target: Array, memory: Columns) -> Array:
        return in_world(memory["pose"], in_frame(memory["pose"], target).clip(*self.bounds))

    def apply(self, batch: QuickBatch, actions: Array, memory: Columns) -> None:
        before, pose = memory["pose"], self.footing.pose(batch.xpos, batch.xmat)
        turn, facing = (pose - before)[:, 2].repeat(3), memory["facing"].reshape(-1, 3, 3)
        axes = rotated(facing.mT.reshape(-1, 3), np.cos(turn), np.sin(turn))
        memory["facing"], memory["pose"] = axes.reshape(-1, 3, 3).mT.reshape(-1, 9), pose
        memory["target"][:, :3] = in_world(pose, in_frame(before, memory["target"][:, :3]))
        super().apply(batch, actions, memory)

        tops = self.scale[self.moves] * (self.moves >= 0)
        change = tops * actions[:, self.moves].clip(-1, 1) - memory["speeds"]
        speeds = memory["speeds"] = memory["speeds"] + change.clip(-tops / RAMP, tops / RAMP)
        level = rotated(speeds[:, :2], np.cos(pose[:, 2]), np.sin(pose[:, 2]))
        controls = np.hstack([level, speeds[:, ::2]]) @ self.mixing
        self._write(batch, np.where(self.mixing.any(axis=0), controls, batch.ctrl))
