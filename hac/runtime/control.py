"""Who acts when: the hierarchy's recursion, unrolled into arrays over N worlds."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np

from ..arrays import Array
from .goals import GoalCheck

EVERY_WORLD = slice(None)


class Actor(Protocol):
    """The part of a layer that acts, which is all that the control needs of it."""

    def choose(
        self, worlds: Array | slice, state: Array, goal: Array, under_test: Array
    ) -> tuple[Array, Array]:
        """Actions (n, A) for states (n, S) and goals (n, G), and which of them to test (n,).

        `under_test` (n,) marks where a subgoal higher up is being tested, so there is no noise.
        """

    def reset(self, mask: Array) -> None:
        """The worlds in `mask` (N,) are starting new episodes."""

    def watch(self, state: Array, end_goal: Array) -> None:
        """Every world's state (N, S) and end goal (N, G), on every step, before any choice."""


class Attempts(NamedTuple):
    """The n attempts of one layer that have just ended."""

    worlds: Array  # (n,)
    state: Array  # (n, S) where they began
    goal: Array
    action: Array  # as proposed
    next_state: Array
    reached: Array  # the layer's own goal
    subgoal_reached: Array  # by the layer below; all true for layer 0, which has no subgoal
    tested: Array
    missed: Array  # tested, and the layer below spent all H attempts without reaching it
    hands_back: Array  # the layer's stretch is over too


@dataclass
class Ladder:
    """How layers are stacked, and the rules that pass between them. These keep no state.

    Attributes:
        spaces: of each layer's goals: subgoals, then the end goal on top.
        horizons: how many attempts each layer makes before it hands back.
        roams: whether subgoals follow an end goal that lies beyond their bounds.
    """

    spaces: list[GoalCheck]
    horizons: list[float]
    state_size: int
    action_size: int
    roams: bool = False

    def check_goals(self, state: Array, goals: list[Array]) -> list[Array]:
        """For each layer, whether each world (N,) is at that layer's goal."""
        reached = []
        for layer, space in enumerate(self.spaces):
            if layer == 0 or space is not self.spaces[layer - 1]:
                achieved = space.project(state)
            reached.append(space.reached(achieved, goals[layer]))
        return reached

    def hand_back(
        self, reached: list[Array], counts: Sequence[Array] | Array, ended: Array
    ) -> list[Array]:
        """Where (N,) each layer's attempt ends, and last, where the top layer's stretch does.

        A layer hands back at the episode's end, at its own goal or a higher one, and once this
        attempt and the `counts` before it make its horizon.
        """
        released = [ended]
        for flags in reversed(reached):
            released.insert(0, released[0] | flags)
        ends = [ended | ~ended]
        for layer, horizon in enumerate(self.horizons):
            ends.append(ends[-1] & (released[layer] | (counts[layer] >= horizon - 1)))
        return ends

    def confine(self, layer: int, subgoals: Array, end_goal: Array) -> Array:
        """The goals (n, G) that a layer is given, for those that were proposed to it."""
        space = self.spaces[layer]
        goals = space.confine(subgoals)
        if self.roams and (shared := space.shared_with(self.spaces[-1], self.state_size)):
            wanted = end_goal.take(list(shared.values()), axis=1)
            low, high = (bound[list(shared)] for bound in space.bounds)
            within = np.logical_and.reduce((wanted >= low) & (wanted <= high), axis=-1)
            goals = np.where(within[:, None], goals, subgoals)
        return goals


class Control:
    """One pass down chooses actions where they are due; one pass up closes attempts."""

    saved = ("goals", "starts", "actions", "counts", "under_test", "due")

    def __init__(self, actors: Sequence[Actor], ladder: Ladder, worlds: int) -> None:
        self.actors, self.ladder, self.top = actors, ladder, len(actors) - 1
        self.spaces = spaces = ladder.spaces
        action_sizes = [ladder.action_size] + [space.size for space in spaces[:-1]]
        self.goals = [np.zeros((worlds, space.size)) for space in spaces]
        self.starts = [np.zeros((worlds, ladder.state_size)) for _ in spaces]
        self.actions = [np.zeros((worlds, size)) for size in action_sizes]
        self.counts = np.zeros((len(spaces), worlds), int)  # attempts made at the present goal
        self.under_test = np.zeros((len(spaces), worlds), bool)  # the present goal is being tested
        self.due = np.ones((len(spaces), worlds), bool)  # the layer must choose again
        self.everyone = np.arange(worlds)
        self.always, self.never = np.ones(worlds, bool), np.zeros(worlds, bool)

    def reset(self, mask: Array) -> None:
        self.due[:, mask] = True
        self.counts[:, mask] = 0
        for actor in self.actors:
            actor.reset(mask)

    def descend(self, state: Array, end_goal: Array) -> Array:
        """Motor actions (N, A), after new subgoals wherever they are due."""
        self.goals[self.top] = end_goal
        for actor in self.actors:
            actor.watch(state, end_goal)
        for layer in range(self.top, 0, -1):
            worlds = self.due[layer].nonzero()[0]
            if not len(worlds):
                continue
            here, under_test = state[worlds], self.under_test[layer][worlds]
            subgoals, tested = self.actors[layer].choose(
                worlds, here, self.goals[layer][worlds], under_test
            )
            self.starts[layer][worlds], self.actions[layer][worlds] = here, subgoals
            self.goals[layer - 1][worlds] = self.ladder.confine(
                layer - 1, subgoals, end_goal[worlds]
            )
            self.counts[layer - 1][worlds] = 0
            self.under_test[layer - 1][worlds] = under_test | tested
        self.starts[0] = state
        self.actions[0], _ = self.actors[0].choose(
            EVERY_WORLD, state, self.goals[0], self.under_test[0]
        )
        return self.actions[0]

    def ascend(self, state: Array, ended: Array) -> tuple[list[Attempts], Array]:
        """Close the attempts that end at `state` (N, S); `ended` (N,) marks finished episodes.

        Returns the attempts of each layer that closed any, from layer 0 up, and where the top
        layer has used its last attempt (N,). They are valid until the next `descend`.
        """
        ladder = self.ladder
        reached = ladder.check_goals(state, self.goals)
        ends = ladder.hand_back(reached, self.counts, ended)
        closed: list[Attempts] = []
        spent = self.never
        for layer in range(self.top + 1):
            self.due[layer] = ends[layer]
            worlds = ends[layer].nonzero()[0]
            if not len(worlds):
                self.due[layer:] = False
                return closed, self.never
            self.counts[layer] += ends[layer]
            below_spent, spent = spent, self.counts[layer] >= ladder.horizons[layer]
            if layer:
                subgoal_reached, tested = reached[layer - 1], self.under_test[layer - 1]
                verdict = subgoal_reached, tested, tested & below_spent & ~subgoal_reached
            else:
                verdict = self.always, self.never, self.never
            columns = (
                self.starts[layer],
                self.goals[layer],
                self.actions[layer],
                state,
                reached[layer],
                *verdict,
                ends[layer + 1],
            )
            rows = (column[worlds] for column in columns) if layer else columns
            closed.append(Attempts(worlds, *rows))
        return closed, ends[-1] & spent
