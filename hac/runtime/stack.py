"""A trained policy as data, and that policy in test mode: no noise, and no learning."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..arrays import Array
from ..errors import InputError
from .control import Actor, Attempts, Control
from .goals import GoalCheck
from .handling import Handling
from .links import Given, Link


@dataclass
class Passing(Actor):
    """Stands where a stack was cut short, and hands down the subgoal that it is given."""

    def choose(
        self, worlds: Array | slice, state: Array, goal: Array, under_test: Array
    ) -> tuple[Array, Array]:
        return goal, under_test


@dataclass
class Absent(Actor):
    """Stands in a checkpoint for a top layer that is the user's own code."""


@dataclass
class Stack:
    """The layers from 0 up, and for each the link that gives it its goals."""

    layers: list[Actor]
    links: list[Link]

    def policy(self, worlds: int, seed: int = 0) -> "StackPolicy":
        actors = [layer.start(worlds, seed) for layer in self.layers]
        return StackPolicy(Control(actors, self.links, worlds))

    @property
    def space(self) -> GoalCheck:
        """Of the goals that it takes."""
        return self.links[-1].space

    @property
    def roams(self) -> bool:
        """Whether its goal is a place to travel to, however far off."""
        return any(layer.roams for layer in self.layers)

    def reads(self) -> list[int]:
        """The entries of the state that its actions depend on."""
        entries: list[int] = []
        for layer, link in zip(self.layers[::-1], self.links[::-1], strict=True):
            if link.translates:
                return entries + link.reads()
            entries += layer.reads() + link.reads() * (len(self.links) > 1)
        return entries

    def below(self, layer: int) -> "Stack":
        """The layers under that one. Their goal is its subgoal."""
        if not 0 < layer < len(self.layers):
            count = len(self.layers)
            options = f"from 1 to {count - 1}" if count > 1 else "but this policy has one layer"
            raise InputError(f"`below` takes a layer above 0, {options}; got {layer}.")
        links = [
            replace(link, shared=[*range(link.space.size)], from_goal=[*range(link.space.size)])
            if link.shared
            else link
            for link in self.links[: layer - 1]
        ]
        # Over objects, a subgoal of any layer says which object it is for.
        last = next((n for n in self.links[layer - 1 :] if n.translates), self.links[layer - 1])
        links = [replace(link, given=True) if link.translates else link for link in links]
        last = replace(last, given=True)
        return Stack([*self.layers[:layer], Passing()], [*links, last, Given(last.space, math.inf)])


class StackPolicy:
    """See `BatchPolicy`."""

    def __init__(self, control: Control) -> None:
        self.control = control
        self.fresh = control.always  # the worlds whose episodes have had no action yet
        self.open = False  # the outcome of the last action is not yet seen
        self.tallies = np.zeros((control.top, 2), int)  # of subgoals that were reached, and set

    @property
    def subgoals(self) -> list[Array]:
        return subgoals_of(self.control)

    @property
    def top(self) -> Actor:
        return self.control.actors[-1]

    def reset(self, mask: Array) -> None:
        self.fresh = self.fresh | mask

    def pause(self, mask: Array) -> None:
        """The worlds in `mask` (N,) are no longer stepped. A planner would take that for a wall."""
        self.control.paused = mask

    def act(self, state: Array, goal: Array) -> Array:
        self.finish(state, goal, self.control.never)
        if self.fresh.any():
            self.control.reset(self.fresh)
        self.fresh, self.open = self.control.never, True
        return self.control.descend(state, goal)

    def finish(self, state: Array, goal: Array, ended: Array) -> None:
        """End the attempts that are over at `state`. `act` does too, but sees no last state."""
        if not self.open:
            return
        control, self.open = self.control, False
        control.ascend(state, goal, ended)
        for layer, verdict in enumerate(control.verdicts[:-1]):
            judged = control.ends[layer + 1] & (verdict.reached | verdict.spent) & ~control.paused
            judged = judged if verdict.idle is None else judged & ~verdict.idle
            self.tallies[layer] += (judged & verdict.reached).sum(), judged.sum()

    def shares_reached(self) -> list[float]:
        """Of the subgoals that each layer below the top had its full time for."""
        pairs = zip(self.control.actors[1:], self.tallies.tolist(), strict=True)
        counts = [actor.tries() or own for actor, own in pairs]
        return [reached / max(given, 1) for reached, given in counts]

    def trace(self, state: Array, goal: Array, ended: Array) -> list[dict[str, Any]]:
        """The attempts that end at `state`, from layer 0 up, for a policy that plays one world."""
        self.finish(state, goal, ended)
        control, lines = self.control, []
        moves = next((n for n, link in enumerate(control.links) if link.translates), -1)
        for layer, attempts in enumerate(control.attempts()):
            link, below = control.links[layer], max(layer - 1, 0)
            goal, action, state = attempts.goal, attempts.action, attempts.next_state
            outcome = _outcome(attempts, layer, bool(ended[0]))
            if moves >= 0:
                handling: Any = control.links[moves]
                memory = control.memories[moves]
                reached = handling.places(memory, control.seen[moves], control.end_goal)
                goal = handling.spell_goal(memory, goal) if layer <= moves else goal
                action = handling.spell(action) if 0 < layer <= moves else action
                if outcome == "moved" and isinstance(link, Handling) and link.is_ruled(memory)[0]:
                    outcome = "let go"
            else:
                reached = control.links[below].space.project(state)
            columns = {"goal": goal, "proposal": action, "reached": reached}
            line = {name: column[0].tolist() for name, column in columns.items()}
            if plan := control.actors[layer].plan(0):
                line["plan"] = plan
            outcome = "stuck" if control.actors[layer].is_stuck(0) else outcome
            lines.append({"layer": layer, **line, "outcome": outcome})
        return lines


def subgoals_of(control: Control) -> list[Array]:
    """What each layer is aiming at (N, ·), from layer 0 up to the end goal."""
    shown: list[Array] = []
    for link, memory, state in zip(control.links, control.memories, control.seen, strict=True):
        goals = link.shown(memory, state, control.end_goal).copy()
        if isinstance(link, Handling):  # the layers under it aim at places for its object
            shown = [np.hstack([goals[:, :1], link.spell_goal(memory, places)]) for places in shown]
        shown.append(goals)
    return shown[:-1] if isinstance(control.links[-1], Given) else shown


def _outcome(attempts: Attempts, layer: int, ended: bool) -> str:
    if attempts.reached[0] and attempts.hands_back[0]:
        return "goal reached"
    if ended:
        return "episode ended"
    if layer:
        return "subgoal reached" if attempts.subgoal_reached[0] else "subgoal missed"
    return "handed back" if attempts.hands_back[0] else "moved"
