"""What a role may add to a layer. The encoder, the scoring and the replay loop over these."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ...arrays import Array, Columns
from ..goals import GoalCheck

FALLEN = 0.5  # the cosine of the tilt past which a robot is down


class Role:
    """Each method's default adds nothing. A role is a dataclass of plain values, so it is stored.

    States are (n, S). A `way` (n, G) leads from what a state achieves to the layer's goal, in its
    `space`. Transitions are `state`, `next_state` and `goal`.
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

    def settings(self) -> dict[str, Any]:
        """What the default recipe changes for it."""
        return {}

    def in_layer(self, index: int, space: GoalCheck, state_size: int) -> "Role | None":
        """The role as it bears on one layer, if it does."""
        return self

    def reads(self) -> list[int]:
        """The entries of the state that `inputs` and `uprightness` read."""
        return []

    def hide(self, state_seen: Array, goal_seen: Array) -> None:
        """Clear, in masks (S,) and (G,), the entries that the networks do not see as they are."""

    def inputs(self, state: Array, way: Array, space: GoalCheck) -> list[Array]:
        """Further blocks (n, ·) for the actor and the critics."""
        return []

    def critic_inputs(self, state: Array, way: Array, space: GoalCheck) -> list[Array]:
        """And for the critics alone, where the reward is for progress."""
        return []

    def overrule(self, state: Array, goal: Array, space: GoalCheck, unit: Array) -> Array:
        """The actor's choices (n, A) in [−1, 1], but for where a fixed rule knows better."""
        return unit

    def to_world(self, state: Array, unit: Array) -> Array:
        """Actions (n, A) in [−1, 1], from the frame in which the actor chooses them."""
        return unit

    def from_world(self, state: Array, unit: Array) -> Array:
        return unit

    def distance(self, state: Array, way: Array, space: GoalCheck, usual: Array) -> Array:
        """What is left to do (n,), whose fall is rewarded. The `usual` is the way in thresholds."""
        return usual

    def reward(self, transitions: Columns, space: GoalCheck) -> Array | float:
        """Its own terms (n,)."""
        return 0.0

    def uprightness(self, state: Array) -> Array | float:
        """The cosine (n,) of its tilt."""
        return 1.0

    def takes_hindsight(self, still: Array, random: np.random.Generator) -> Array | bool:
        """Which transitions (n,) may get a hindsight goal. The `still` ones meet it already."""
        return True

    def relabel(self, transitions: Columns, buffer: Any, random: np.random.Generator) -> None:
        """Change the goals of some transitions that were drawn from a `Replay`."""

    def augment(self, transitions: Columns, space: GoalCheck, random: np.random.Generator) -> None:
        """Replace some scored transitions, `action` too, with others that would score the same."""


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
