"""The paper's hindsight goals: chosen when a layer hands back, and stored."""

import numpy as np

from hac.arrays import Array, Columns
from hac.hierarchy import transitions
from hac.learn.table import Table
from hac.task.goals import GoalSpace


class HindsightStorage:
    """Remembers which rows each world has added since the layer took its present goal."""

    saved = ("numbers", "lengths")

    def __init__(self, worlds: int, copies: int, space: GoalSpace) -> None:
        self.copies, self.space = copies, space
        self.numbers, self.lengths = np.zeros((worlds, 16), int), np.zeros(worlds, int)

    def reset(self, mask: Array) -> None:
        self.lengths[mask] = 0

    def extend(self, worlds: Array, numbers: Array) -> None:
        if self.lengths.max() == self.numbers.shape[1]:
            self.numbers = np.tile(self.numbers, 2)
        self.numbers[worlds, self.lengths[worlds]] = numbers
        self.lengths[worlds] += 1

    def finish(self, world: int, table: Table, random: np.random.Generator) -> list[Columns]:
        """The whole stretch once for its last state, and once for each of some random ones."""
        numbers = self.numbers[world, : self.lengths[world]]
        rows = table.take(numbers[numbers >= table.oldest])
        self.lengths[world] = 0
        states = rows["next_state"]
        if not len(states):
            return []
        chosen = [-1, *random.integers(len(states), size=self.copies - 1)]
        return [transitions.hindsight_goals(rows, states[index], self.space) for index in chosen]
