"""What a role adds to a layer as it acts. `hierarchy/roles` has what it adds in training."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ...arrays import Array
from ..goals import GoalCheck

FALLEN = 0.5  # the cosine of the tilt past which a robot is down


@dataclass
class Role:
    """Each method's default adds nothing. A role is a dataclass of plain values, so it is stored.

    States are (n, S). A `way` (n, G) leads from what a state achieves to the layer's goal, in its
    `space`.
    """

    @property
    def frames_goal(self) -> bool:
        """Whether its `inputs` tell of the goal, in place of the usual ones."""
        return False

    @property
    def roams(self) -> bool:
        """Whether the goal is a place that the whole robot travels to, however far off."""
        return False

    @property
    def sees_achieved(self) -> bool:
        """Whether the actor needs what the state achieves, if only to see the way to the goal."""
        return True

    @property
    def suggests(self) -> bool:
        """Whether its last `inputs` are actions before tanh, which the actor learns to correct."""
        return False

    def reads(self) -> list[int]:
        """The entries of the state that `inputs` and `uprightness` read."""
        return []

    def inputs(self, state: Array, way: Array, space: GoalCheck) -> list[Array]:
        """Further blocks (n, ·) for the actor and the critics."""
        return []

    def overrule(self, state: Array, goal: Array, space: GoalCheck, unit: Array) -> Array:
        """The actor's choices (n, A) in [−1, 1], but for where a fixed rule knows better."""
        return unit

    def to_world(self, state: Array, unit: Array) -> Array:
        """Actions (n, A) in [−1, 1], from the frame in which the actor chooses them."""
        return unit

    def from_world(self, state: Array, unit: Array) -> Array:
        return unit

    def uprightness(self, state: Array) -> Array | float:
        """The cosine (n,) of its tilt."""
        return 1.0


def fallen(roles: Sequence[Role], state: Array, limit: float = FALLEN) -> Array:
    """Where (n,) the robot is down."""
    down = np.zeros(len(state), bool)
    for role in roles:
        down |= role.uprightness(state) < limit
    return down


def rotated(vectors: Array, cosine: Array, sine: Array) -> Array:
    """Vectors (n, 2 or more), turned about the vertical by angles (n,)."""
    x, y = vectors[:, 0], vectors[:, 1]
    level = [(cosine * x - sine * y)[:, None], (cosine * y + sine * x)[:, None]]
    return np.concatenate(level + [vectors[:, 2:]] * (vectors.shape[1] > 2), axis=1)


def length(vectors: Array) -> Array:
    """(n, 1)"""
    return np.sqrt((vectors * vectors).sum(axis=1, keepdims=True))
