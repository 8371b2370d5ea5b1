"""The links to a layer that handles objects. It sees a view of them, and never the state.

A move takes one object to a place, and is the subgoal `[number, x, y, z]`. Two things are fixed
rules: the route by which its waypoint leads there (`Scene.waypoint`), and letting go afterwards.
"""

from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from ..arrays import Array
from ..errors import InputError
from .links import Link, Verdict
from .scene import ABOVE, Scene, Sight, norm, only

OPENING_STEPS, FEWEST_STEPS, MOST_STEPS = 2, 5, 14  # of letting go: open, then back off
SAME_PLACE = 0.05  # units, within which a destination is taken for the object's goal


class Memory(NamedTuple):
    """Each is (n, ·) in floats, and all are zero as an episode begins."""

    begun: Array
    steps: Array  # of the present move
    settled: Array  # steps in a row with the object at its destination
    letting_go: Array  # steps since that began
    to_goal: Array  # the destination is the object's goal, and follows it
    on_table: Array  # or else it is as low as the object lies
    spot: Array  # (n, 3) the destination as it was given
    hand: Array  # (n, 3) where it last was
    chosen: Array  # (n, K) a mask, which is empty when there is nothing to do

    @classmethod
    def split(cls, memory: Array) -> "Memory":
        firsts = [0, 1, 2, 3, 4, 5, 6, 9, 12, None]
        return cls(*(memory[:, first:last] for first, last in pairwise(firsts)))

    def joined(self) -> Array:
        return np.concatenate(list(self), axis=1)


@dataclass(kw_only=True)
class Viewing(Link):
    """A lone layer's link. It shows every object at once, and has no fixed rule."""

    scene: Scene
    translates = True

    @property
    def memory_size(self) -> int:
        return 12 + len(self.scene.objects)

    def reads(self) -> list[int]:
        return self.scene.reads()

    def look(self, state: Array, end_goal: Array) -> Sight:
        return self.scene.look(state, end_goal)

    def _shown_of(self, memory: Memory, values: Array) -> Array:
        """What the layer is shown (n, ·) of values for each object (n, K, ·)."""
        return values.reshape(len(values), -1)

    def view(self, memory: Array, state: Array, end_goal: Array) -> Array:
        hand, sight, known = self.scene.hand, self.look(state, end_goal), Memory.split(memory)
        before = np.where(known.begun > 0, known.hand, hand.locate(state))
        skyline = np.amax((1 - known.chosen) * self.scene.tops(sight), axis=1)
        things = [self._shown_of(known, each) for each in (sight.shapes, sight.places)]
        return np.concatenate([hand.view(state, before, skyline), *things], axis=1)

    def aim(self, memory: Array, state: Array, end_goal: Array) -> tuple[Array, Array]:
        known = Memory.split(memory)
        goal = self._goal(known, self.look(state, end_goal))
        known = known._replace(begun=0 * known.begun + 1, hand=self.scene.hand.locate(state))
        return known.joined(), goal

    def _goal(self, memory: Memory, sight: Sight) -> Array:
        return self._shown_of(memory, sight.goals)

    def judge(self, memory: Array, state: Array, end_goal: Array, count: Array) -> Verdict:
        return Verdict(memory, self.space.reached(self.space.project(state), end_goal), count < 0)

    def shown(self, memory: Array, state: Array, end_goal: Array) -> Array:
        return end_goal

    def places(self, memory: Array, state: Array, end_goal: Array) -> Array:
        """Those (n, ·) of the objects that the layer is shown, in the state's unit."""
        return self.spell(self._shown_of(Memory.split(memory), self.look(state, end_goal).places))

    def spell(self, places: Array) -> Array:
        """Places (n, 3 or more) of a view, in the state's unit."""
        return self.scene.hand.from_units(places.reshape(-1, 3)).reshape(len(places), -1)


@dataclass(kw_only=True)
class Handling(Viewing):
    """Carries out moves. `horizon` counts the steps of one, before letting go.

    If they are `given`, it takes every other object to be in place.
    """

    route: bool = True
    letting_go: bool = True

    def look(self, state: Array, end_goal: Array) -> Sight:
        return self.scene.look(state, None if self.given else end_goal)

    def _shown_of(self, memory: Memory, values: Array) -> Array:
        return only(memory.chosen, values)

    def require_sense(self, subgoals: Array, source: str) -> None:
        numbers, names = np.rint(subgoals[:, 0]), [each.name for each in self.scene.objects]
        if len(wrong := numbers[(numbers < -1) | (numbers >= len(names))]):
            listed = ", ".join(f"{number} for {name}" for number, name in enumerate(names))
            raise InputError(f"{source} names object {wrong[0]:g}. Use {listed}, or -1 for none.")

    def begin(self, memory: Array, state: Array, subgoal: Array, end_goal: Array) -> Array:
        known, sight = Memory.split(memory), self.look(state, end_goal)
        chosen = np.rint(subgoal[:, :1]) == np.arange(len(self.scene.objects))
        chosen, spot = chosen.astype(state.dtype), self.scene.hand.in_units(subgoal[:, 1:])
        to_goal = norm(spot - only(chosen, sight.goals))[:, None] < SAME_PLACE
        height = np.sum(chosen * (1 - self.scene.fixed) * sight.heights, axis=1, keepdims=True)
        on_table, none = (height > 0) & (spot[:, 2:] < height + SAME_PLACE), 0 * known.steps
        flags = none + to_goal * (not self.given), none + on_table
        return Memory(known.begun, none, none, none, *flags, spot, known.hand, chosen).joined()

    def destination(self, memory: Memory, sight: Sight) -> Array:
        """(n, 3) in units."""
        height = np.sum(memory.chosen * sight.heights, axis=1, keepdims=True)
        height = np.where(memory.on_table > 0, height, memory.spot[:, 2:])
        spot = np.concatenate([memory.spot[:, :2], height], axis=1)
        return np.where(memory.to_goal > 0, only(memory.chosen, sight.destinations), spot)

    def _goal(self, memory: Memory, sight: Sight) -> Array:
        destination = self.destination(memory, sight)
        return self.scene.waypoint(sight, memory.chosen, destination) if self.route else destination

    def judge(self, memory: Array, state: Array, end_goal: Array, count: Array) -> Verdict:
        scene, known, sight = self.scene, Memory.split(memory), self.look(state, end_goal)
        off = norm(self.destination(known, sight) - only(known.chosen, sight.places))[:, None]
        tolerance = np.sum(known.chosen * scene.tolerances(sight.places), axis=1, keepdims=True)
        exact = (known.to_goal > 0) | self.given
        settled = np.where(off < np.where(exact, 0.6 * tolerance, 2 * ABOVE), known.settled + 1, 0)
        over = (settled >= 2) | (known.steps + 1 > self.horizon)
        if not (scene.hand.released and self.letting_go):  # the last may be wanted in the air
            placed = scene.placed(sight.places, sight.goals)
            over = over & ~np.logical_and.reduce(placed, axis=1)[:, None]
        known = known._replace(steps=known.steps + 1, settled=settled)
        if self.letting_go:
            known, over = self._let_go(known, sight, scene.hand.locate(state), over)
        reached = off <= np.where(exact, tolerance, 2 * ABOVE)
        idle = np.sum(known.chosen, axis=1) == 0
        return Verdict(known.joined(), reached[:, 0], over[:, 0] | idle, idle)

    def _let_go(
        self, memory: Memory, sight: Sight, hand: Array, over: Array
    ) -> tuple[Memory, Array]:
        """Also gives where (n, 1) the hand has backed off far enough."""
        steps = np.where(over | (memory.letting_go > 0), memory.letting_go + 1, 0.0)
        above = hand[:, 2] > np.amax(self.scene.tops(sight), axis=1) + 1
        stopped = hand[:, 2] < memory.hand[:, 2] + 0.05  # at the top of its workspace
        clear = (steps > FEWEST_STEPS) & (above | stopped)[:, None]
        return memory._replace(letting_go=steps), clear | (steps > MOST_STEPS)

    def is_ruled(self, memory: Array) -> Array:
        """(n,) the hand is letting go or has nothing to do, so layer 0's action is not used."""
        known = Memory.split(memory)
        ruled: Array = (known.letting_go[:, 0] > 0) | (np.sum(known.chosen, axis=1) == 0)
        return ruled

    def overrule(self, memory: Array, actions: Array) -> Array:
        if not (ruled := self.is_ruled(memory)).any():
            return actions
        hand, size = self.scene.hand, actions.shape[1]
        opens, backs = hand.opens * np.eye(size)[hand.grip], hand.retreat @ np.eye(3, size)
        steps = Memory.split(memory).letting_go
        rule = np.where((steps > 0) & (steps <= OPENING_STEPS), opens, opens + backs)
        return np.where(ruled[:, None], rule * self.letting_go, actions)

    def shown(self, memory: Array, state: Array, end_goal: Array) -> Array:
        known = Memory.split(memory)
        number = np.where(known.chosen.any(axis=1), known.chosen.argmax(axis=1), -1)
        destination = self.destination(known, self.look(state, end_goal))
        return np.column_stack([number, self.spell(destination)])
