"""The goal check: project a state into a space of goals, and compare against thresholds."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from ..arrays import Array

NEAR = 4.0  # thresholds: within this, one input tells exactly how far off the goal is


class GoalCheck:
    """What can be asked of a space of goals. `hac.GoalSpace` explains the attributes.

    A goal is K terms, each a run of entries with its own distance: a number, an angle, a position
    or a rotation. It is reached when every term is within its threshold.
    """

    __slots__ = ()
    low: list[float]
    high: list[float]
    threshold: float | list[float] | None
    radius: float | None
    entries: list[int]
    clipped: list[int]
    angles: list[int]
    groups: list[int]
    rotations: list[int]
    signed: bool
    symmetries: list[int]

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
        tolerance = np.full(self.size, self.radius or self.threshold, float)
        for turn in self._quaternions:  # the chord between two that are this angle apart
            tolerance[turn] = 2 * np.sin(np.minimum(tolerance[turn], 2 * np.pi) / 4)
        return tolerance

    @cached_property
    def _quaternions(self) -> list[slice]:
        return [slice(first, first + 4) for first in self.rotations]

    @cached_property
    def _terms(self) -> tuple[Array, Array]:
        """The weight (G, K) of each entry in each term, and the terms' thresholds (K,), squared."""
        lengths = self.groups or ([self.size] if self.radius else [1] * self.size)
        members = np.eye(len(lengths)).repeat(lengths, axis=0)
        limits = np.square(self.tolerance[members.argmax(axis=0)])
        return members * limits / np.square(self.tolerance[:, None]), limits

    @cached_property
    def _indices(self) -> Array:
        return np.array(self.entries)

    def project(self, state: Array) -> Array:
        """The goals (..., G) that states (..., S) achieve."""
        achieved = state.take(self._indices, axis=-1)
        for entry in self.clipped:
            achieved[..., entry] = achieved[..., entry].clip(self.low[entry], self.high[entry])
        return achieved

    @cached_property
    def _periods(self) -> dict[int, float]:
        """For each angle's entry, the turn that brings it back to what it was."""
        folds = self.symmetries or [1] * len(self.angles)
        return {entry: 2 * np.pi / fold for entry, fold in zip(self.angles, folds, strict=True)}

    def wrap(self, values: Array) -> Array:
        """Bring the angles among `values` (..., G) within half a period of 0, in place."""
        for entry, period in self._periods.items():
            values[..., entry] -= period * np.rint(values[..., entry] / period)
        return values

    def confine(self, goals: Array) -> Array:
        """The nearest goals (..., G) within the bounds."""
        low, high = self.bounds
        goals = goals.copy()
        for entry, period in self._periods.items():  # the bounds may be 0 to 2π, say
            turns = (goals[..., entry] - (self.low[entry] + self.high[entry]) / 2) / period
            goals[..., entry] -= period * np.rint(turns)
        return self.normalise(np.minimum(np.maximum(goals, low), high))

    def normalise(self, goals: Array) -> Array:
        """Give the rotations among `goals` (..., G) a length of 1, in place."""
        for turn in self._quaternions:
            length = np.linalg.norm(goals[..., turn], axis=-1, keepdims=True)
            goals[..., turn] = goals[..., turn] / np.maximum(length, 1e-9)
        return goals

    def difference(self, achieved: Array, goal: Array) -> Array:
        """The shortest way (..., G) from what is achieved to the goal."""
        way = self.wrap(goal - achieved)
        for turn in () if self.signed else self._quaternions:  # q and −q are the same rotation
            opposed = (goal[..., turn] * achieved[..., turn]).sum(axis=-1, keepdims=True) < 0
            way[..., turn] = way[..., turn] - 2 * goal[..., turn] * opposed
        return way

    def distance(self, achieved: Array, goal: Array) -> Array:
        """The length (...,) of that way."""
        return np.linalg.norm(self.difference(achieved, goal), axis=-1)

    def distances(self, achieved: Array, goal: Array) -> Array:
        """How far off each term is (..., K), in thresholds. The arguments (..., G) broadcast."""
        members, limits = self._terms
        return np.sqrt(np.square(self.difference(achieved, goal)) @ members / limits)

    def each_reached(self, achieved: Array, goal: Array) -> Array:
        """Whether each term is reached (..., K). One that is just on its threshold is."""
        members, limits = self._terms
        reached: Array = np.square(self.difference(achieved, goal)) @ members <= limits
        return reached

    def reached(self, achieved: Array, goal: Array) -> Array:
        """Whether each goal is reached (...,)."""
        return np.logical_and.reduce(self.each_reached(achieved, goal), axis=-1)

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
    rotations: list[int] = field(default_factory=list)
    signed: bool = False
    symmetries: list[int] = field(default_factory=list)
