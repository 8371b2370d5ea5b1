"""Figures about a test that any kind of task may have."""

from collections.abc import Callable
from typing import Any

from hac.arrays import Array
from hac.task.goals import GoalSpace
from hac.task.worlds import Step


class ObjectsPlaced:
    """The mean share of objects that are at their goals as an episode ends.

    `verdicts` gives that for each (N, K), where nearness alone does not decide it.
    """

    def __init__(self, space: GoalSpace, verdicts: Callable[[], Array] | None = None) -> None:
        self.space, self.verdicts, self.total, self.episodes = space, verdicts, 0.0, 0

    def add(self, step: Step, active: Array) -> None:
        if (ended := step.ended & active).any():
            placed = self.space.each_reached(self.space.project(step.next_state), step.goal)
            placed = self.verdicts() if self.verdicts else placed
            # An environment's own verdict stands, where its goal is not quite what it shows.
            self.total += float((placed | step.success[:, None]).mean(axis=1)[ended].sum())
            self.episodes += int(ended.sum())

    def summary(self) -> dict[str, Any]:
        return {"objects_placed": self.total / max(self.episodes, 1)}
