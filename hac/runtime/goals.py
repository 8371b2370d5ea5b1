"""The goal check: project a state into a space of goals, and compare against thresholds."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..arrays import Array

NEAR = 4.0  # thresholds: within this, one input tells exactly how far off the goal is


class GoalCheck:
    """What can be asked of a space of goals. `hac.GoalSpace` explains the attributes."""

    __slots__ = ()
    low: list[float]
    high: list[float]
    threshold: float | list[float] | None
    radius: float | None
    entries: list[int]
    clipped: list[int]
    angles: list[int]
    groups: list[int]

    @property
    def size(self) -> int:
        return len(self.low)

    @cached_property
    def bounds(self) -> tuple[Array, Array]:
        """`low` and `high` as arrays (G,)."""
        return np.array(self.low), np.array(self.high)

    @cached_property
    def tolerance(self) -> Array:
        """(G,) how far each entry alone may be off."""
        return np.full(self.size, self.radius or self.threshold, float)

    @cached_property
    def _indices(self) -> Array:
        return np.array(self.entries)

    def project(self, state: Array) -> Array:
        """The goals (..., G) that states (..., S) achieve."""
        achieved = state.take(self._indices, axis=-1)
        for entry in self.clipped:
            achieved[..., entry] = achieved[..., entry].clip(self.low[entry], self.high[entry])
        return achieved

    def wrap(self, values: Array) -> Array:
        """Bring the angles among `values` (..., G) into [−π, π], in place."""
        for entry in self.angles:
            values[..., entry] -= 2 * np.pi * np.rint(values[..., entry] / (2 * np.pi))
        return values

    def confine(self, goals: Array) -> Array:
        """The nearest goals (..., G) within the bounds."""
        low, high = self.bounds
        goals = goals.copy()
        for entry in self.angles:  # to the turn that the bounds are in, which may be 0 to 2π
            turns = (goals[..., entry] - (self.low[entry] + self.high[entry]) / 2) / (2 * np.pi)
            goals[..., entry] -= 2 * np.pi * np.rint(turns)
        return np.minimum(np.maximum(goals, low), high)

    def difference(self, achieved: Array, goal: Array) -> Array:
        """The shortest way (..., G) from what is achieved to the goal."""
        return self.wrap(goal - achieved)

    def distance(self, achieved: Array, goal: Array) -> Array:
        """The length (...,) of that way."""
        return np.linalg.norm(self.difference(achieved, goal), axis=-1)

    def reached(self, achieved: Array, goal: Array) -> Array:
        """Whether each goal is reached (...,). The arguments (..., G) broadcast."""
        difference = self.difference(achieved, goal)
        if self.groups:
            return np.logical_and.reduce(self.each_reached(achieved, goal), axis=-1)
        if self.radius is not None:
            return np.linalg.norm(difference, axis=-1) <= self.radius
        return np.logical_and.reduce(np.abs(difference) <= self.tolerance, axis=-1)

    def each_reached(self, achieved: Array, goal: Array) -> Array:
        """Whether each of the K `groups` is within the radius (..., K)."""
        squares = np.square(self.difference(achieved, goal))
        members = np.eye(len(self.groups), dtype=squares.dtype).repeat(self.groups, axis=0)
        within: Array = np.sqrt(squares @ members) <= self.radius
        return within

    @cached_property
    def near(self) -> Array:
        """(G,) the scale of inputs that tell of the last stretch to a goal."""
        return (NEAR * self.tolerance).astype(np.float32)

    def shared_with(self, other: "GoalCheck", state_size: int) -> dict[int, int]:
        """For each position whose quantity the other space has too, its position there."""
        places = {entry % state_size: position for position, entry in enumerate(other.entries)}
        entries = enumerate(entry % state_size for entry in self.entries)
        return {position: places[entry] for position, entry in entries if entry in places}


@dataclass
class Space(GoalCheck):
    """One that has been checked already, as in a bundle."""

    low: list[float]
    high: list[float]
    threshold: float | list[float] | None
    radius: float | None
    entries: list[int]
    clipped: list[int]
    angles: list[int]
    groups: list[int]
