"""What lies between two layers: how a subgoal comes down, and when an attempt at it is over."""

from dataclasses import dataclass, field
from typing import ClassVar, NamedTuple

import numpy as np

from ..arrays import Array
from .goals import GoalCheck


class Verdict(NamedTuple):
    """How a layer stands to its goal after a step. Each flag is (N,)."""

    memory: Array
    reached: Array
    spent: Array  # it has had all the time that it gets
    idle: Array | None = None  # it has no goal just now, so its steps tell nothing


@dataclass
class Link:
    """Gives a layer its goals. This kind passes on the state and each subgoal as they are.

    A link keeps no state. What it must remember of N worlds is a `memory` (N, M), which is zero as
    an episode begins. Nothing in it may branch on a value, so that it can be traced.

    Attributes:
        space: of the goals that come down to it.
        horizon: how many attempts the layer makes at each.
        given: whether they are the user's, so that it has no end goal and keeps them to no bounds.
        shared, from_goal: positions in a subgoal and in the end goal that are the same place. While
            the end goal lies out of bounds there, subgoals may follow it.
    """

    space: GoalCheck
    horizon: float
    given: bool = False
    shared: list[int] = field(default_factory=list)
    from_goal: list[int] = field(default_factory=list)

    # Whether it gives the layers below a state of its own making. Each of its subgoals is then an
    # episode to them, and runs its course whatever goals are reached.
    translates: ClassVar[bool] = False

    @property
    def memory_size(self) -> int:
        return self.space.size

    def reads(self) -> list[int]:
        return self.space.entries

    def require_sense(self, subgoals: Array, source: str) -> None:
        """Refuse subgoals (n, D) of the user's that mean nothing to it."""

    def begin(self, memory: Array, state: Array, subgoal: Array, end_goal: Array) -> Array:
        """The memory with which an attempt at each subgoal (N, D) begins."""
        if self.given:
            return subgoal.copy()
        goal = self.space.confine(subgoal)
        if not self.shared:
            return goal
        wanted = end_goal.take(self.from_goal, axis=1)
        low, high = (bound[self.shared] for bound in self.space.bounds)
        within = np.logical_and.reduce((wanted >= low) & (wanted <= high), axis=-1)
        return np.where(within[:, None], goal, subgoal)

    def view(self, memory: Array, state: Array, end_goal: Array) -> Array:
        """The state as the layer sees it."""
        return state

    def aim(self, memory: Array, state: Array, end_goal: Array) -> tuple[Array, Array]:
        """The next memory, and the layer's goal for this step."""
        return memory, memory

    def overrule(self, memory: Array, actions: Array) -> Array:
        """The motor actions (N, A), but for where a fixed rule acts."""
        return actions

    def judge(self, memory: Array, state: Array, end_goal: Array, count: Array) -> Verdict:
        """At the state that a step led to. The layer had made `count` (N,) attempts before."""
        reached = self.space.reached(self.space.project(state), memory)
        return Verdict(memory, reached, count >= self.horizon - 1)

    def shown(self, memory: Array, state: Array, end_goal: Array) -> Array:
        """The subgoal (N, D) that is being carried out."""
        return memory


@dataclass
class EndGoal(Link):
    """The top layer's link, whose goal may change on any step."""

    def aim(self, memory: Array, state: Array, end_goal: Array) -> tuple[Array, Array]:
        return end_goal, end_goal


@dataclass
class Given(EndGoal):
    """The top link of a stack that was cut short. Its goals are subgoals, which the user judges."""

    def reads(self) -> list[int]:
        return []

    def judge(self, memory: Array, state: Array, end_goal: Array, count: Array) -> Verdict:
        return Verdict(memory, count < 0, count < 0)
