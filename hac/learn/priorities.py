"""Prioritized replay (Schaul et al., 2016), with room for demonstrations that are never evicted."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from hac.arrays import Array, Columns
from hac.learn.demonstrations import MAX_DEMONSTRATION_STEPS
from hac.learn.table import Table, concatenate

BRANCHES = 16  # a wide tree has few levels, and each level is one NumPy call
SMALLEST_PRIORITY = 1e-3


class SumTree:
    """Weights that can be changed, and drawn from, a batch at a time in logarithmic time."""

    def __init__(self, size: int) -> None:
        self.levels: list[Array] = []  # leaves first; each is (parents, BRANCHES)
        while not self.levels or size > 1:
            size = -(-size // BRANCHES)
            self.levels.append(np.zeros((size, BRANCHES)))
        self.leaves = self.levels[0].reshape(-1)

    @property
    def total(self) -> float:
        return float(self.levels[-1].sum())

    def set(self, slots: Array, weights: Array | float) -> None:
        self.leaves[slots] = weights
        for children, parents in zip(self.levels, self.levels[1:], strict=False):
            slots = slots // BRANCHES
            parents.reshape(-1)[slots] = children[slots].sum(axis=1)

    def find(self, fractions: Array) -> Array:
        """The slots (B,) that hold these fractions (B,) of the total, each in [0, 1)."""
        rows, remaining = np.arange(len(fractions)), fractions * self.total
        slots = np.zeros(len(fractions), int)
        for level in reversed(self.levels):
            weights = level[slots]
            sums = weights.cumsum(axis=1)
            # Rounding must never carry a draw past the last child that has any weight.
            remaining = remaining.clip(0, sums[:, -1] * (1 - 1e-12))
            branch = (sums > remaining[:, None]).argmax(axis=1)
            remaining -= sums[rows, branch] - weights[rows, branch]
            slots = slots * BRANCHES + branch
        return slots

    def save_state(self) -> Columns:
        slots = np.flatnonzero(self.leaves)
        return {"slots": slots.astype(np.int32), "weights": self.leaves[slots]}

    def load_state(self, state: Columns) -> None:
        self.set(state["slots"], state["weights"])


class PrioritizedReplay:
    """Rows are drawn in proportion to (|error| + bonus if a demonstration)^α.

    The slots below `capacity` are a ring of the agent's own rows; demonstrations lie above it.
    With α = 0 the draws are uniform, and no tree is kept.
    """

    saved = ("own", "demonstrations", "tree", "highest")

    def __init__(
        self, capacity: int, layout: Mapping[str, Any], exponent: float, bonus: float | None = None
    ) -> None:
        """Without a `bonus` there is no room for demonstrations."""
        room = 1 if bonus is None else MAX_DEMONSTRATION_STEPS
        self.own, self.demonstrations = Table(capacity, layout), Table(room, layout)
        self.exponent, self.bonus, self.highest = exponent, bonus or 0.0, 1.0
        self.tree = SumTree(capacity + room if exponent else 1)

    def __len__(self) -> int:
        return len(self.own) + len(self.demonstrations)

    def add(self, rows: Columns, demonstration: bool = False) -> None:
        """New rows get the highest priority so far, so that each is soon seen."""
        table = self.demonstrations if demonstration else self.own
        first = table.added
        table.add(rows)
        if self.exponent:
            slots = np.arange(first, table.added) % table.capacity
            priority = self.highest + self.bonus * demonstration
            self.tree.set(slots + self.own.capacity * demonstration, priority**self.exponent)

    def sample(self, random: np.random.Generator, count: int, correction: float) -> Columns:
        """Rows, with their `slot`, whether each is a `demonstration`, and a `weight` in (0, 1].

        `correction` is β: at 1 the weights undo the bias of the priorities in full.
        """
        capacity, weights = self.own.capacity, np.ones(count)
        if self.exponent:
            slots = self.tree.find((np.arange(count) + random.random(count)) / count)
            weights = self.tree.leaves[slots] ** -correction
        else:
            slots = np.sort(random.integers(len(self), size=count))
            slots[slots >= len(self.own)] += capacity - len(self.own)
        taught = slots >= capacity  # the slots are in order, so these come last
        rows = self.own.take(slots[~taught])
        if taught.any():
            rows = concatenate([rows, self.demonstrations.take(slots[taught] - capacity)])
        weight = (weights / weights.max()).astype(np.float32)
        return rows | {"slot": slots, "demonstration": taught, "weight": weight}

    def reprioritize(self, rows: Columns, errors: Array) -> None:
        if self.exponent:
            priorities = np.abs(errors).astype(float) + SMALLEST_PRIORITY
            self.highest = max(self.highest, float(priorities.max()))
            priorities += self.bonus * rows["demonstration"]
            self.tree.set(rows["slot"], priorities**self.exponent)
