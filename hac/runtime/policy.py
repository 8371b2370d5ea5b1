"""The hierarchy in test mode: no noise, no learning, and no limit on the top layer."""

from dataclasses import dataclass
from typing import Any

from ..arrays import Array
from .control import Attempts, Control, Ladder
from .layer import Greedy
from .navigator import Map, Navigator


@dataclass
class Hierarchy:
    """A trained policy as data: the learned layers from 0 up, and any planner's map above them."""

    layers: list[Greedy]
    ladder: Ladder
    map: Map | None = None

    def policy(self, worlds: int) -> "HierarchyPolicy":
        planners = [Navigator(self.map, worlds)] if self.map else []
        return HierarchyPolicy(Control([*self.layers, *planners], self.ladder, worlds))

    def reads(self) -> list[int]:
        """The entries of the state that its actions depend on."""
        entries = [entry for layer in self.layers for entry in layer.encoding.reads()]
        entries += self.map.reads() if self.map else []
        checked = self.ladder.spaces if len(self.ladder.spaces) > 1 else []
        return entries + [entry for space in checked for entry in space.entries]


class HierarchyPolicy:
    """See `BatchPolicy`."""

    def __init__(self, control: Control) -> None:
        self.control = control
        self.fresh = control.always  # the worlds whose episodes have had no action yet
        self.open = False  # the outcome of the last action is not yet seen

    @property
    def subgoals(self) -> list[Array]:
        """What each layer is aiming at (N, G), from layer 0 up to the end goal."""
        return [goals.copy() for goals in self.control.goals]

    def reset(self, mask: Array) -> None:
        self.fresh = self.fresh | mask

    def pause(self, mask: Array) -> None:
        """The worlds in `mask` (N,) are no longer stepped. A planner would take that for a wall."""
        if isinstance(top := self.control.actors[-1], Navigator):
            top.paused = mask

    def act(self, state: Array, goal: Array) -> Array:
        self.finish(state, self.control.never)
        if self.fresh.any():
            self.control.reset(self.fresh)
        self.fresh, self.open = self.control.never, True
        return self.control.descend(state, goal)

    def finish(self, state: Array, ended: Array) -> list[Attempts]:
        """The attempts that end at `state`. `act` closes them too, but sees no last state."""
        closed = self.control.ascend(state, ended)[0] if self.open else []
        self.open = False
        return closed

    def trace(self, state: Array, ended: Array) -> list[dict[str, Any]]:
        """Those attempts in words, from layer 0 up, for a policy that plays one world."""
        spaces = self.control.spaces
        return [
            {
                "layer": layer,
                "goal": attempts.goal[0].tolist(),
                "proposal": attempts.action[0].tolist(),
                "reached": spaces[max(layer - 1, 0)].project(attempts.next_state[0]).tolist(),
                "outcome": _outcome(attempts, layer, bool(ended[0])),
            }
            for layer, attempts in enumerate(self.finish(state, ended))
        ]


def _outcome(attempts: Attempts, layer: int, ended: bool) -> str:
    if attempts.reached[0]:
        return "goal reached"
    if ended:
        return "episode ended"
    if layer:
        return "subgoal reached" if attempts.subgoal_reached[0] else "subgoal missed"
    return "handed back" if attempts.hands_back[0] else "moved"
