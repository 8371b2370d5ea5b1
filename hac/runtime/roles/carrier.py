"""A base that carries an arm, and what layer 0 sees while it drives that base.

A pose is an x, a y and a heading, in metres and radians. The base's frame has x ahead and y to the
left of the point about which it turns.
"""

from dataclasses import dataclass, field

import numpy as np

from ...arrays import Array
from ..goals import GoalCheck
from .role import Role, length, rotated

DRIVING = -1  # the skill that a view shows, beside those of `kinds`
ASKEW = 0.05  # radians by which a leg may end off its heading
PRECISION = 0.4  # margins by which it may end off its place


@dataclass
class Carrier:
    """Attributes:
    pose: where its pose begins in the state. Its three speeds follow.
    actions: which are its own. They move it ahead, and perhaps `sideways`, and `turns` it.
    stride, swing: how far an action moves it, and turns it, at top speed.
    workspace: (2, 2) the least and the most x and y of the hand, in the base's frame.
    tuck: (3,) where the hand is held while it drives: x and y in that frame, and a height.
    margin: the room that it leaves around the `obstacles`, which have these `names`.
    obstacles: (B, 8) upright boxes. Each has an x and a y, two half sizes, the cosine and the
        sine of its heading, its top, and the radius of the robot at that box's height.
    noses: (B, 2) how far the robot reaches ahead at each one's height, and to either side.
    """

    pose: int
    actions: list[int]
    sideways: bool
    turns: bool
    stride: float
    swing: float
    workspace: list[list[float]]
    tuck: list[float]
    margin: float
    obstacles: list[list[float]]
    names: list[str]
    noses: list[list[float]] = field(default_factory=list)

    def owns(self, action_size: int) -> Array:
        """A mask of its `actions`."""
        return np.isin(np.arange(action_size), self.actions)

    def locate(self, state: Array) -> Array:
        """Its poses (n, 3)."""
        return state[:, self.pose : self.pose + 3]


def in_frame(poses: Array, places: Array) -> Array:
    """Places (n, 2 or 3) of the world, as they lie to poses (n, 3). Heights stay."""
    shift = (poses * np.array([1, 1, 0.0]))[:, : places.shape[1]]
    return rotated(places - shift, np.cos(poses[:, 2]), -np.sin(poses[:, 2]))


def in_world(poses: Array, places: Array) -> Array:
    """The inverse of `in_frame`."""
    shift = (poses * np.array([1, 1, 0.0]))[:, : places.shape[1]]
    return rotated(places, np.cos(poses[:, 2]), np.sin(poses[:, 2])) + shift


def wrapped(angles: Array) -> Array:
    within: Array = angles - 2 * np.pi * np.rint(angles / (2 * np.pi))
    return within


@dataclass
class Steering(Role):
    """Its states begin with the base's speeds and end with its pose, and its goals are poses."""

    stride: float
    swing: float

    @property
    def frames_goal(self) -> bool:
        return True

    def inputs(self, state: Array, way: Array, space: GoalCheck) -> list[Array]:
        level = rotated(way[:, :2], np.cos(state[:, -1]), -np.sin(state[:, -1])) / self.stride
        steps = np.concatenate([level, length(level), way[:, 2:] / self.swing], axis=1)
        return [np.tanh(steps), np.tanh(steps / 5)]
