"""The goal check: project a state into a space of goals, and compare against thresholds."""

from functools import cached_property

import msgspec
import numpy as np

from hac.arrays import Array
from hac.errors import InputError


class GoalSpace(msgspec.Struct, kw_only=True, forbid_unknown_fields=True, dict=True):
    """G entries of the state, in the state's own units, and how near counts as reached.

    Attributes:
        low, high: (G,) the bounds within which goals lie.
        threshold: reached when no entry differs by more. One number, or one per entry.
        radius: in place of `threshold`: reached when the Euclidean distance is no more.
        entries: (G,) indices into the state. By default its last G, the achieved goal.
        clipped: which of the G entries are clipped to the bounds when projected.
        angles: which of the G entries wrap around, so that π and −π are the same.
    """

    low: list[float]
    high: list[float]
    threshold: float | list[float] | None = None
    radius: float | None = None
    entries: list[int] = []
    clipped: list[int] = []
    angles: list[int] = []

    def __post_init__(self) -> None:
        self.low = np.asarray(self.low, float).ravel().tolist()
        self.high = np.asarray(self.high, float).ravel().tolist()
        size = len(self.low)
        self.entries = [int(entry) for entry in self.entries] or list(range(-size, 0))
        self.clipped, self.angles = list(self.clipped), list(self.angles)
        if not size or len(self.high) != size or len(self.entries) != size:
            raise InputError("`low`, `high` and `entries` must have the same length, at least 1.")
        if not np.isfinite([self.low, self.high]).all() or np.greater(self.low, self.high).any():
            raise InputError("`low` and `high` must be finite, with `low` no more than `high`.")
        if (self.threshold is None) == (self.radius is None):
            raise InputError("A goal space takes either a `threshold` or a `radius`.")
        given = np.asarray(self.radius if self.threshold is None else self.threshold, float)
        if given.shape not in ((), (size,)) or not (np.isfinite(given) & (given > 0)).all():
            raise InputError(f"`threshold` must be one positive number, or {size} of them.")
        if self.threshold is not None:
            self.threshold = given.tolist()
        if not all(0 <= position < size for position in self.clipped + self.angles):
            raise InputError(f"`clipped` and `angles` count the entries, from 0 to {size - 1}.")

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
        if self.radius is not None:
            return np.linalg.norm(difference, axis=-1) <= self.radius
        return np.logical_and.reduce(np.abs(difference) <= self.tolerance, axis=-1)
