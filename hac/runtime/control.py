"""Who acts when: the hierarchy's recursion, unrolled into arrays over N worlds."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..arrays import Array
from .links import Given, Link, Verdict

EVERY_WORLD = slice(None)


class Actor:
    """A layer as it acts: a goal comes down to it, and a subgoal or a motor action goes down."""

    @property
    def roams(self) -> bool:
        """Whether its goal is a place to travel to, however far off."""
        return False

    def start(self, worlds: int, seed: int) -> "Actor":
        """One that acts in so many worlds. An actor that remembers nothing serves as it is."""
        return self

    def reads(self) -> list[int]:
        """The entries of the state that its choices depend on."""
        return []

    def choose(
        self, worlds: Array | slice, state: Array, goal: Array, under_test: Array
    ) -> tuple[Array, Array]:
        """Actions (n, A) for states (n, S) and goals (n, G), and which of them to test (n,).

        `under_test` (n,) marks where a subgoal higher up is being tested, so there is no noise.
        """
        raise NotImplementedError

    def reset(self, mask: Array) -> None:
        """The worlds in `mask` (N,) are starting new episodes."""

    def watch(self, state: Array, goal: Array, paused: Array) -> None:
        """Every world's state and goal, before any choice. The `paused` (N,) are not stepped."""

    def plan(self, world: int) -> list[str]:
        """The moves that it means to make, in words, if it plans."""
        return []

    def is_stuck(self, world: int) -> bool:
        """Whether it has found that nothing it can do leads to the goal."""
        return False

    def findings(self) -> list[str]:
        """What it has learned of the world, in words."""
        return []

    def tries(self) -> tuple[int, int] | None:
        """How many subgoals were reached and were set, if it moves them on before they can be."""
        return None


class Attempts(NamedTuple):
    """The n attempts of one layer that have just ended."""

    worlds: Array  # (n,)
    state: Array  # (n, S) where they began
    goal: Array
    action: Array  # as proposed
    next_state: Array
    reached: Array  # the layer's own goal
    subgoal_reached: Array  # by the layer below; all true for layer 0, which has no subgoal
    tested: Array  # the layers below acted without noise
    missed: Array  # tested, and the layer below had all its time without reaching it
    cut_short: Array  # by a higher goal or the episode's end, before the layer below was done
    hands_back: Array  # the layer's stretch is over too

    def where(self, kept: Array) -> "Attempts":
        return Attempts(*(column[kept] for column in self))


class Control:
    """One pass down chooses actions where they are due; one pass up closes attempts.

    Layer i is `actors[i]`, and `links[i]` gives it its state and its goal.
    """

    saved = ("memories", "goals", "starts", "actions", "counts", "under_test", "due")

    def __init__(self, actors: Sequence[Actor], links: Sequence[Link], worlds: int) -> None:
        self.actors, self.links, self.top = actors, links, len(actors) - 1
        self.memories = [np.zeros((worlds, link.memory_size)) for link in links]
        # Of each layer's present attempt. They take their widths from the first.
        blanks: list[Array] = [np.zeros((worlds, 0))] * len(links)
        self.goals, self.starts, self.actions = [*blanks], [*blanks], [*blanks]
        self.counts = np.zeros((len(links), worlds), int)  # attempts made at the present goal
        self.under_test = np.zeros((len(links), worlds), bool)  # the present goal is being tested
        self.due = np.ones((len(links), worlds), bool)  # the layer must choose again
        self.always, self.never = np.ones(worlds, bool), np.zeros(worlds, bool)
        self.paused = self.never
        self.seen: list[Array] = [np.zeros(0)] * len(links)  # the state that each link last had

    def reset(self, mask: Array) -> None:
        self.due[:, mask] = True
        self.counts[:, mask] = 0
        for layer, actor in enumerate(self.actors):
            self.memories[layer] = np.where(mask[:, None], 0.0, self.memories[layer])
            actor.reset(mask)

    def descend(self, state: Array, end_goal: Array) -> Array:
        """Motor actions (N, A), after new subgoals wherever they are due."""
        self.end_goal = end_goal
        if isinstance(self.links[-1], Given):
            changed = np.sum(np.abs(end_goal - self.memories[-1]), axis=1) > 0
            for layer in range(self.top + 1):
                self.due[layer] = self.due[layer] | changed
        for layer in range(self.top, -1, -1):
            link, memory = self.links[layer], self.memories[layer]
            if layer < self.top and (due := self.due[layer + 1]).any():
                begun = link.begin(memory, state, self.actions[layer + 1], end_goal)
                memory = np.where(due[:, None], begun, memory)
                self.counts[layer] = np.where(due, 0, self.counts[layer])
                for actor in self.actors[: layer + 1] if link.translates else ():
                    actor.reset(due)
            self.memories[layer], self.goals[layer] = link.aim(memory, state, end_goal)
            self.seen[layer], state = state, link.view(self.memories[layer], state, end_goal)
            self.actors[layer].watch(state, self.goals[layer], self.paused)
            if layer:
                self._ask(layer, state)
        actions, _ = self.actors[0].choose(EVERY_WORLD, state, self.goals[0], self.under_test[0])
        for link, memory in zip(self.links, self.memories, strict=True):
            actions = link.overrule(memory, actions)
        self.starts[0], self.actions[0] = state, actions
        return actions

    def _ask(self, layer: int, state: Array) -> None:
        worlds = self.due[layer].nonzero()[0]
        if not len(worlds):
            return
        here, under_test = state[worlds], self.under_test[layer][worlds]
        subgoals, tested = self.actors[layer].choose(
            worlds, here, self.goals[layer][worlds], under_test
        )
        if not self.actions[layer].size:
            self.starts[layer] = np.zeros(state.shape)
            self.actions[layer] = np.zeros((len(state), subgoals.shape[1]))
        self.starts[layer][worlds], self.actions[layer][worlds] = here, subgoals
        self.under_test[layer - 1][worlds] = under_test | tested

    def ascend(self, state: Array, end_goal: Array, ended: Array) -> None:
        """End the attempts that are over at `state` (N, S); `ended` (N,) marks finished episodes.

        A layer hands back at the episode's end, at its own goal or a higher one, and once it has
        had all its time.
        """
        self.verdicts: list[Verdict] = []
        overs: list[Array] = []
        released = ended
        for layer in range(self.top, -1, -1):
            link = self.links[layer]
            verdict = link.judge(self.memories[layer], state, end_goal, self.counts[layer])
            self.memories[layer], self.seen[layer] = verdict.memory, state
            released = ended | verdict.spent if link.translates else released | verdict.reached
            self.verdicts.insert(0, verdict)
            overs.insert(0, released | verdict.spent)
            if layer:
                state = link.view(verdict.memory, state, end_goal)
        # Where each layer's attempt ends, and last, where the top layer's stretch does.
        self.ends = [self.always]
        for layer, over in enumerate(overs):
            self.due[layer] = self.ends[layer]
            self.counts[layer] = self.counts[layer] + self.ends[layer]
            self.ends.append(self.ends[layer] & over)

    def attempts(self) -> list[Attempts]:
        """Those that `ascend` ended, from layer 0 up. They are valid until the next `descend`."""
        closed: list[Attempts] = []
        for layer, verdict in enumerate(self.verdicts):
            worlds = self.ends[layer].nonzero()[0]
            if not len(worlds):
                break
            if layer:
                below, tested = self.verdicts[layer - 1], self.under_test[layer - 1]
                missed, cut_short = below.spent & ~below.reached, ~(below.spent | below.reached)
                outcome = below.reached, tested, tested & missed, cut_short
                state = self.seen[layer - 1]
            else:
                outcome = self.always, self.never, self.never, self.never
                state = self.links[0].view(verdict.memory, self.seen[0], self.end_goal)
            begun = self.starts[layer], self.goals[layer], self.actions[layer]
            columns = (*begun, state, verdict.reached, *outcome, self.ends[layer + 1])
            closed.append(Attempts(worlds, *(each[worlds] if layer else each for each in columns)))
        return closed
