"""Who acts when: the hierarchy's recursion, unrolled into arrays over N worlds."""

from typing import NamedTuple, Protocol

import numpy as np

from hac.arrays import Array
from hac.sim.goals import GoalSpace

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


class Control:
    """One pass down chooses actions where they are due; one pass up closes attempts."""

    saved = ("goals", "starts", "actions", "counts", "under_test", "due")

    def __init__(
        self,
        actors: list[Actor],
        spaces: list[GoalSpace],
        horizons: list[int],
        worlds: int,
        state_size: int,
        action_size: int,
        limit_top_layer: bool = False,
    ) -> None:
        """`spaces` holds the space of each layer's goals: subgoals, then the end goal on top.

        `horizons` holds how many attempts each layer makes before it hands back.
        """
        self.spaces, self.horizons, self.limit_top_layer = spaces, horizons, limit_top_layer
        self.actors, self.top = actors, len(spaces) - 1
        action_sizes = [action_size] + [space.size for space in spaces[:-1]]
        self.goals = [np.zeros((worlds, space.size)) for space in spaces]
        self.starts = [np.zeros((worlds, state_size)) for _ in spaces]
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
            self.goals[layer - 1][worlds] = self.spaces[layer - 1].confine(subgoals)
            self.counts[layer - 1][worlds] = 0
            self.under_test[layer - 1][worlds] = under_test | tested
        self.starts[0] = state
        self.actions[0], _ = self.actors[0].choose(
            EVERY_WORLD, state, self.goals[0], self.under_test[0]
        )
        return self.actions[0]

    def check_goals(self, state: Array) -> list[Array]:
        """For each layer, whether each world (N,) is at that layer's goal."""
        reached = []
        for layer, space in enumerate(self.spaces):
            if layer == 0 or space is not self.spaces[layer - 1]:
                achieved = space.project(state)
            reached.append(space.reached(achieved, self.goals[layer]))
        return reached

    def ascend(self, state: Array, ended: Array) -> tuple[list[Attempts], Array]:
        """Close the attempts that end at `state` (N, S); `ended` (N,) marks finished episodes.

        Returns the attempts of each layer that closed any, from layer 0 up, and where the top
        layer has used its last attempt (N,). They are valid until the next `descend`.
        """
        reached = self.check_goals(state)
        released = [ended]  # by the episode's end, or by the layer's own goal or a higher one
        for flags in reversed(reached):
            released.insert(0, released[0] | flags)

        closed: list[Attempts] = []
        ending, spent = self.always, self.never
        for layer in range(self.top + 1):
            self.due[layer] = ending
            worlds = ending.nonzero()[0]
            if not len(worlds):
                self.due[layer:] = False
                return closed, self.never
            self.counts[layer] += ending
            below_spent, spent = spent, self.never
            if layer < self.top or self.limit_top_layer:
                spent = self.counts[layer] >= self.horizons[layer]
            ending = ending & (released[layer] | spent)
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
                ending,
            )
            rows = (column[worlds] for column in columns) if layer else columns
            closed.append(Attempts(worlds, *rows))
        return closed, ending & spent
