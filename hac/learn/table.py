"""A ring buffer of rows, stored by column."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from hac.arrays import Array, Columns
from hac.errors import InputError

MAX_BYTES = 64 << 30


class Table:
    """Rows are numbered in order of arrival and never changed, so they can be saved in increments.

    The rows from `oldest` up to `added` are held. The columns are allocated once, and the
    operating system backs them with memory only as they fill.
    """

    def __init__(self, capacity: int, layout: Mapping[str, tuple[tuple[int, ...], Any]]) -> None:
        """`layout` gives each column's shape for one row, and its dtype."""
        row = sum(math.prod(shape) * np.dtype(kind).itemsize for shape, kind in layout.values())
        if capacity * row > MAX_BYTES:
            raise InputError(
                f"A buffer of {capacity:,} transitions would take {capacity * row / 2**30:,.0f} "
                f"GiB, past the limit of {MAX_BYTES >> 30} GiB. Lower `capacity`."
            )
        self.capacity, self.layout = capacity, layout
        self.added = self.oldest = 0
        self.columns: Columns = {}

    def __len__(self) -> int:
        return self.added - self.oldest

    def clear(self) -> None:
        """Forget every row, and give the memory back."""
        self.oldest, self.columns = self.added, {}

    def add(self, rows: Columns) -> None:
        """Append rows, overwriting the oldest when full. Columns not in the layout are ignored."""
        if not self.columns:
            for name, (shape, kind) in self.layout.items():
                self.columns[name] = np.zeros((self.capacity, *shape), kind)
        count = len(rows[next(iter(self.layout))])
        start = self.added % self.capacity
        if start + count <= self.capacity:
            for name, column in self.columns.items():
                column[start : start + count] = rows[name]
        else:
            kept = np.arange(max(0, count - self.capacity), count)
            for name, column in self.columns.items():
                column[(start + kept) % self.capacity] = rows[name][kept]
        self.added += count
        self.oldest = max(self.oldest, self.added - self.capacity)

    def draw(self, random: np.random.Generator, count: int) -> Array:
        """The numbers (count,) of uniformly chosen rows."""
        return random.integers(self.oldest, self.added, count)

    def column(self, name: str, numbers: Array) -> Array:
        """A copy of one column of the rows with these numbers."""
        return self.columns[name].take(numbers % self.capacity, axis=0)

    def take(self, numbers: Array) -> Columns:
        """A copy of the rows with these numbers."""
        if not self.columns:
            return {
                name: np.zeros((0, *shape), kind) for name, (shape, kind) in self.layout.items()
            }
        slots = numbers % self.capacity
        return {name: column.take(slots, axis=0) for name, column in self.columns.items()}

    def rows(self) -> Columns:
        """A copy of all the rows held, oldest first."""
        return self.take(np.arange(self.oldest, self.added))


def select(rows: Columns, which: Array | slice) -> Columns:
    return {name: column[which] for name, column in rows.items()}


def concatenate(parts: list[Columns]) -> Columns:
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
