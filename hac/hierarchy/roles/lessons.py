"""What a role may add to a layer in training. The encoder, scoring and replay loop over these."""

from typing import Any

import numpy as np

from hac.arrays import Array, Columns
from hac.runtime.goals import GoalCheck
from hac.runtime.roles.role import Role


class Lessons(Role):
    """Each method's default adds nothing. Transitions are `state`, `next_state` and `goal`."""

    def settings(self) -> dict[str, Any]:
        """What the default recipe changes for it."""
        return {}

    def in_layer(self, index: int, space: GoalCheck, state_size: int) -> "Lessons | None":
        """The role as it bears on one layer, if it does."""
        return self

    def hide(self, state_seen: Array, goal_seen: Array) -> None:
        """Clear, in masks (S,) and (G,), the entries that the networks do not see as they are."""

    def critic_inputs(self, state: Array, way: Array, space: GoalCheck) -> list[Array]:
        """And for the critics alone, where the reward is for progress."""
        return []

    def distance(self, state: Array, way: Array, space: GoalCheck, usual: Array) -> Array:
        """What is left to do (n,), whose fall is rewarded. The `usual` is the way in thresholds."""
        return usual

    def reward(self, transitions: Columns, space: GoalCheck) -> Array | float:
        """Its own terms (n,)."""
        return 0.0

    def takes_hindsight(self, still: Array, random: np.random.Generator) -> Array | bool:
        """Which transitions (n,) may get a hindsight goal. The `still` ones meet it already."""
        return True

    def relabel(self, transitions: Columns, buffer: Any, random: np.random.Generator) -> None:
        """Change the goals of some transitions that were drawn from a `Replay`."""

    def augment(self, transitions: Columns, space: GoalCheck, random: np.random.Generator) -> None:
        """Replace some scored transitions, `action` too, with others that would score the same."""
