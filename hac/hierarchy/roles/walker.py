"""How a walker of which little is known is taught to stay up."""

from dataclasses import replace
from typing import Any

from hac.arrays import Array, Columns
from hac.hierarchy.roles.lessons import Lessons
from hac.runtime.goals import GoalCheck
from hac.runtime.roles.walker import Walker

TILT_COST = 0.5  # for lying on its side


class WalkerLessons(Walker, Lessons):
    def settings(self) -> dict[str, Any]:
        """A stride takes several steps. Hindsight teaches standing still; wild noise trips it."""
        return {
            "discount": 0.95,
            "n_step": 3,
            "hindsight_share": {"bottom": 0.2},
            "noise": 0.3,
            "noise_memory": {"bottom": 0.5},
            "random_rate": 0.0,
        }

    def in_layer(self, index: int, space: GoalCheck, state_size: int) -> "WalkerLessons":
        return replace(self, body_frame=self.body_frame and index == 0)

    def hide(self, state_seen: Array, goal_seen: Array) -> None:
        if self.body_frame:
            goal_seen[:] = state_seen[self.hidden] = state_seen[self.reads()] = False

    def reward(self, transitions: Columns, space: GoalCheck) -> Array:
        return -TILT_COST * (1 - self.cosine_of_tilt(transitions["next_state"]))
