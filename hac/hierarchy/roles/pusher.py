"""A hand that moves the one object of the goal in any way that it can, as by pushing."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from hac.arrays import Array, Columns
from hac.hierarchy.roles.lessons import Lessons
from hac.runtime.goals import GoalCheck
from hac.runtime.roles.role import length

NEAR_HAND = 3.0  # thresholds from the object, past which the hand's way counts less and less
HELD_BY_CHANCE = 0.1  # the share of its steps that an object may spend at the goal with no skill
MOST_HOLDING = 0.1  # of a batch


@dataclass
class Pusher(Lessons):
    """`hand` has an entry of the state for each of the object's, which begin the `end_space`."""

    hand: list[int]
    end_space: GoalCheck
    sees_way: bool = True  # the way to the goal is an input, so the goal itself need not be

    def settings(self) -> dict[str, Any]:
        """An object lies still in most transitions, and is handled in a few steps."""
        return {"discount": 0.9, "horizon": 5, "hindsight_share": 0.7, "still_weight": 0.3}

    def in_layer(self, index: int, space: GoalCheck, state_size: int) -> "Pusher | None":
        """The hand matters to a layer whose goals say where the object is to be."""
        wanted = self.end_space.shared_with(space, state_size)
        return self if set(range(len(self.hand))) <= set(wanted) else None

    def hide(self, state_seen: Array, goal_seen: Array) -> None:
        goal_seen &= not self.sees_way

    def _offset(self, state: Array) -> Array:
        """The way (n, len(hand)) from the hand to the object, in thresholds."""
        size, space = len(self.hand), self.end_space
        return (space.project(state)[:, :size] - state[:, self.hand]) / space.tolerance[:size]

    def critic_inputs(self, state: Array, way: Array, space: GoalCheck) -> list[Array]:
        offset = self._offset(state).astype(state.dtype) / 2
        return [offset, np.tanh(offset), np.tanh(length(offset))]

    def distance(self, state: Array, way: Array, space: GoalCheck, usual: Array) -> Array:
        # Counted in full, it would cancel the progress of an object that is struck or thrown.
        away = NEAR_HAND * np.log1p(length(self._offset(state))[:, 0] / NEAR_HAND)
        # It fades at the goal, or the hand would go on fidgeting with the object there.
        return usual + away * (usual - 1).clip(0, 1)

    def takes_hindsight(self, still: Array, random: np.random.Generator) -> Array:
        """A goal that is met from the start says nothing of the hand."""
        return ~still | (random.random(len(still)) < 0.2)

    def relabel(self, transitions: Columns, buffer: Any, random: np.random.Generator) -> None:
        """Give some a goal at which their object already is, a little way towards another's.

        A hindsight goal lies where a knock sent the object, so it never shows what the knock
        loses, and the hand goes on hammering the object at its goal. These goals show it. They also
        make a beginner timid, so they come in only as the object spends time at its real goals.
        """
        space, goals = buffer.layer.space, transitions["goal"]
        share = min(buffer.time_at_goal() - HELD_BY_CHANCE, MOST_HOLDING)
        if share > 0:
            held, achieved = random.random(len(goals)) < share, space.project(transitions["state"])
            way = space.difference(achieved, np.roll(goals, 1, axis=0))
            way /= length(way / space.tolerance).clip(1)
            goals[held] = (achieved + way * random.random((len(way), 1)))[held]
