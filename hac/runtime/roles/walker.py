"""Legs under a free joint, of which little is known: a walker in a Gymnasium environment, say."""

from dataclasses import dataclass

import numpy as np

from ...arrays import Array
from ..goals import NEAR, GoalCheck
from .role import Role, length, rotated


def vertical(quaternions: Array) -> Array:
    """The world's z axis (n, 3) in the frames of quaternions (n, 4). Heading has no part in it."""
    w, x, y, z = (quaternions[:, index] for index in range(4))
    return np.stack([2 * (x * z - w * y), 2 * (y * z + w * x), 1 - 2 * (x * x + y * y)], axis=1)


def up(state: Array, orientation: int, heading: bool) -> Array:
    """The world's z axis (n, 3) in a walker's frame. `Walker` explains the arguments."""
    return vertical(state[:, orientation:]) if heading else state[:, orientation : orientation + 3]


@dataclass
class Walker(Role):
    """Its x and y begin the goal.

    Attributes:
        orientation: the first of four entries of the state: its quaternion, as w, x, y, z.
        velocity: the first of two: its x and y velocity, in the world's frame.
        hidden: the entries that tell its place or heading, or of things around it.
        upright: (3,) the world's z axis in its own frame, as it stands.
        body_frame: whether the layer sees the goal from the walker's heading.
        heading: whether the state tells that. If not, `orientation` is the first of three
            entries: the world's z axis in its own frame.
        rises: it starts in any posture, so being down ends nothing.
    """

    orientation: int
    velocity: int | None
    hidden: list[int]
    upright: list[float]
    body_frame: bool
    heading: bool = True
    rises: bool = False

    @property
    def frames_goal(self) -> bool:
        return self.body_frame

    @property
    def roams(self) -> bool:
        return True

    def reads(self) -> list[int]:
        entries = list(range(self.orientation, self.orientation + 3 + self.heading))
        sees_speed = self.body_frame and self.velocity is not None
        return entries + [(self.velocity or 0) + axis for axis in range(2 * sees_speed)]

    def inputs(self, state: Array, way: Array, space: GoalCheck) -> list[Array]:
        if not self.body_frame:
            return []
        w, z = state[:, self.orientation], state[:, self.orientation + 3]
        size = w * w + z * z + 1e-9
        back = (w * w - z * z) / size, -(2 * w * z / size)
        parts = [vertical(state[:, self.orientation :])]
        if self.velocity is not None:
            parts.append(rotated(state[:, self.velocity :][:, :2], *back))
        ahead = rotated(way[:, :2] / space.near[:2], *back)
        distance = length(ahead)
        parts += [ahead / np.maximum(distance, 1 / NEAR), np.minimum(distance, 1)]
        return [*parts, np.tanh(way[:, 2:] / space.near[2:])]

    def uprightness(self, state: Array) -> Array | float:
        return 1.0 if self.rises else self.cosine_of_tilt(state)

    def cosine_of_tilt(self, state: Array) -> Array:
        return up(state, self.orientation, self.heading) @ np.array(self.upright, state.dtype)
