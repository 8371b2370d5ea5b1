"""The links of a base with an arm. A move comes down to layer 1, which makes legs and moves of it.

A leg is the subgoal `[K, x, y, heading]`, where K is the count of things: the base is one more.
A move to the height at which things are carried ends with the thing still held. Tucking the arm,
and the waypoint that leads the base along a leg, are fixed rules.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from ..arrays import Array
from . import route
from .floor import Floor
from .handling import SAME_PLACE, Handling
from .kinds import norm
from .leading import FAR, Memory
from .links import Link, Verdict
from .roles.carrier import ASKEW, DRIVING, PRECISION, Carrier, in_frame, in_world, wrapped
from .roles.grasp import HELD, SKILL
from .scene import ABOVE, Scene, Sight, each, only

LEAD = 6  # strides: how far ahead of the base its waypoint lies
AIMED = 0.4  # radians off its way, beyond which a base on wheels turns on the spot
GENTLY = 0.7  # of its top speed, at which the hand is drawn in
TUCKED = 1.0  # units from where the hand is held, within which the base may drive


@dataclass(kw_only=True)
class Room(Scene):
    """A scene that the arm's base drives about in."""

    base: Carrier

    @cached_property
    def floor(self) -> Floor:
        return Floor(self.base, self.hand.unit)

    @cached_property
    def carrying(self) -> float:
        """The height of a load's centre on its way, in units."""
        highest = max(thing.grip for thing in self.objects)
        return (self.base.tuck[2] - highest - self.hand.table) / self.hand.unit

    def reads(self) -> list[int]:
        return [*super().reads(), *range(self.base.pose, self.base.pose + 6)]

    def held(self, sight: Sight, hand: Array) -> Array:
        """(n, K) is 1 for a load at the hand (n, 3), which backs off from what it lets go of."""
        grips = route.as_held(self, sight, sight.places)
        return (norm(grips - hand[:, None]) < HELD) * (1 - self.fixed)

    def lost(self, sight: Sight) -> Array:
        """A load may be anywhere, so long as it has not fallen."""
        fallen = (sight.places[..., 2] < -1) | sight.toppled
        return np.asarray((fallen & (self.fixed == 0)).any(axis=1))


@dataclass(kw_only=True)
class Errand(Link):
    """Gives layer 1 a move, and `horizon` legs and moves for it. It never stops with a load."""

    scene: Room

    def reads(self) -> list[int]:
        return self.scene.reads()

    require_sense = Handling.require_sense

    def _chosen(self, moves: Array) -> Array:
        return 1.0 * (np.rint(moves[:, :1]) == np.arange(len(self.scene.objects)))

    def begin(self, memory: Array, state: Array, subgoal: Array, end_goal: Array) -> Array:
        """A place as low as the lowest table is taken to be on whichever table is there."""
        hand, sight = self.scene.hand, self.scene.look(state, None)
        spot, height = hand.in_units(subgoal[:, 1:]), each(self._chosen(subgoal), sight.heights)
        top = sight.solids.highest(spot, spot, 0.0) if sight.solids else 0.0
        rise = (spot[:, 2:] < height + SAME_PLACE) * top * hand.unit
        return subgoal + rise * np.array([0, 0, 0, 1.0])

    def judge(self, memory: Array, state: Array, end_goal: Array, count: Array) -> Verdict:
        scene, chosen = self.scene, self._chosen(memory)
        sight = scene.look(state, None if self.given else end_goal)
        empty = ~scene.held(sight, scene.hand.locate(state)).any(axis=1)
        left = norm(only(chosen, sight.places) - scene.hand.in_units(memory[:, 1:]))
        reached = empty & (left <= each(chosen, scene.leeway(sight.places))[:, 0])
        idle = np.sum(chosen, axis=1) == 0
        return Verdict(memory, reached, idle | (empty & (count >= self.horizon - 1)), idle)


@dataclass(kw_only=True)
class Fetching(Handling):
    """Carries out legs as well as moves.

    On a leg, no thing is `chosen`, and the memory's `value` is 1. It leads from the pose `trim` to
    `spot`. `shift` is the hand's action, and `to_goal` says that there is a load. It is `reaching`
    until it has only to turn, and `on_table` until the hand is tucked.
    """

    scene: Room

    def _is_leg(self, memory: Memory) -> Array:
        return memory.value * (1 - np.sum(memory.chosen, axis=1, keepdims=True)) > 0

    def require_sense(self, subgoals: Array, source: str) -> None:
        super().require_sense(subgoals[np.rint(subgoals[:, 0]) != len(self.scene.objects)], source)

    def begin(self, memory: Array, state: Array, subgoal: Array, end_goal: Array) -> Array:
        known = Memory.split(super().begin(memory, state, subgoal, end_goal))
        held = self.scene.held(self.look(state, end_goal), self.scene.hand.locate(state))
        move = known._replace(reaching=known.reaching * (1 - each(known.chosen, held)))
        one, loaded = 0 * known.value + 1, np.amax(held, axis=1, keepdims=True)
        leg = known._replace(value=one, reaching=one, on_table=one, to_goal=loaded)
        drives = np.rint(subgoal[:, :1]) == len(self.scene.objects)
        leg = leg._replace(spot=subgoal[:, 1:], trim=self.scene.base.locate(state))
        return np.where(drives, leg.joined(), move.joined())

    def view(self, memory: Array, state: Array, end_goal: Array) -> Array:
        view, base = super().view(memory, state, end_goal), self.scene.base
        speeds, blank = state[:, base.pose + 3 : base.pose + 6], 0 * view[:, 3 : SKILL + 1]
        own = np.concatenate([speeds, blank + DRIVING, base.locate(state)], axis=1)
        return np.where(self._is_leg(Memory.split(memory)), own, view)

    def _goal(self, memory: Memory, sight: Sight, state: Array) -> tuple[Memory, Array]:
        drives, (move, point) = self._is_leg(memory), super()._goal(memory, sight, state)
        leg = np.where(drives, self._tucking(memory, state).joined(), move.joined())
        return Memory.split(leg), np.where(drives, self._waypoint(memory, state), point)

    def _tucking(self, memory: Memory, state: Array) -> Memory:
        """The hand goes up, and then in."""
        hand, base = self.scene.hand, self.scene.base
        tuck = in_world(base.locate(state), np.array(base.tuck) + 0 * memory.spot)
        way = hand.in_units(tuck) - hand.locate(state)
        action = np.where(way[:, 2:] > TUCKED, way * np.array([0, 0, 1.0]), way)
        action = 0.5 * action * hand.unit / hand.stride
        action = action / np.maximum(np.amax(np.abs(action), axis=1, keepdims=True) / GENTLY, 1)
        turned = 0 * memory.value if hand.turned is None else state[:, hand.turned, None]
        turn = np.concatenate([0 * turned + 1, (-turned).clip(-0.5, 0.5)], axis=1)
        out = memory.on_table * (norm(way)[:, None] > TUCKED)
        return memory._replace(shift=action, turn=turn, on_table=out)

    def _waypoint(self, memory: Memory, state: Array) -> Array:
        """A pose (n, 3). On wheels it faces its place, drives there, and then takes its heading."""
        base = self.scene.base
        pose, most = base.locate(state), LEAD * base.stride
        end, heading = memory.spot[:, :2], memory.spot[:, 2:]
        line, left = end - memory.trim[:, :2], norm(end - pose[:, :2])[:, None]
        beyond = np.maximum(left - most, 0) / (norm(line)[:, None] + 1e-9)
        way = in_frame(pose, end - beyond * line)  # so that it comes back to its line
        if base.sideways:
            way = way * most / np.maximum(norm(way)[:, None], most)
        else:
            backs = (way[:, :1] < 0) & (left < most)
            ahead = np.where(backs, -way, way)
            bearing = np.arctan2(ahead[:, 1:], ahead[:, :1]) * memory.reaching
            heading = np.where(memory.reaching > 0, pose[:, 2:] + bearing, heading)
            aimed = (1 - np.abs(bearing) / AIMED).clip(0, 1)
            way = aimed * way.clip(-most, most) * np.array([1, 0.0])
        return np.concatenate([in_world(pose, way), heading], axis=1)

    def judge(self, memory: Array, state: Array, end_goal: Array, count: Array) -> Verdict:
        move, known = super().judge(memory, state, end_goal, count), Memory.split(memory)
        base, drives = self.scene.base, self._is_leg(known)
        way = known.spot - base.locate(state)
        left, askew = norm(way[:, :2])[:, None], np.abs(wrapped(way[:, 2:]))
        reaching = (left > PRECISION * base.margin) * np.maximum(known.reaching, base.sideways)
        goal = self._waypoint(known, state) - base.locate(state)
        to_go = left / base.stride + np.abs(wrapped(goal[:, 2:])) / base.swing  # in steps
        gains = (to_go < known.least - 0.25) | (known.on_table > 0) & (known.steps < 0.5)
        least = np.where(reaching < known.reaching, FAR, np.where(gains, to_go, known.least))
        steps = known.steps + np.where(gains, 0.01, 1)
        reached = (reaching == 0) & (askew < ASKEW) & (known.on_table == 0)
        settled = (known.settled + 1) * reached
        leg = known._replace(
            reaching=reaching, least=least, steps=steps, settled=settled, before=known.hand
        )
        own = reached, (settled >= 3) | (steps > self.horizon), known.on_table > 0
        pairs: Any = zip(own, move[1:], strict=True)
        flags = (np.where(drives[:, 0], ours[:, 0], theirs) for ours, theirs in pairs)
        return Verdict(np.where(drives, leg.joined(), move.memory), *flags)

    def _let_go(
        self, memory: Memory, sight: Sight, hand: Array, over: Array
    ) -> tuple[Memory, Array]:
        scene, chosen = self.scene, memory.chosen
        keeps = (memory.spot[:, 2:] > scene.carrying - ABOVE) & (memory.letting_go == 0)
        keeps = keeps & (each(chosen, scene.held(sight, hand)) > 0)
        keeps = keeps & (only(chosen, sight.places)[:, 2:] > scene.carrying - 1)
        memory, done = super()._let_go(memory, sight, hand, over & ~keeps)
        return memory, done | (over & keeps)

    def is_ruled(self, memory: Array) -> Array:
        known = Memory.split(memory)
        return np.where(
            self._is_leg(known)[:, 0], known.on_table[:, 0] > 0, super().is_ruled(memory)
        )

    def overrule(self, memory: Array, actions: Array) -> Array:
        hand, known, axes = self.scene.hand, Memory.split(memory), np.eye(actions.shape[1])
        arm = known.shift @ axes[:3] + hand.opens * (1 - 2 * known.to_goal) * axes[hand.grip]
        if hand.turn is not None:
            arm = arm + known.turn[:, 1:] * axes[hand.turn]
        leg = arm + actions * (1 - known.on_table)
        return np.where(self._is_leg(known), leg, super().overrule(memory, actions))

    def places(self, memory: Array, state: Array, end_goal: Array) -> Array:
        drives, pose = self._is_leg(Memory.split(memory)), self.scene.base.locate(state)
        return np.where(drives, pose, super().places(memory, state, end_goal))

    def spell_goal(self, memory: Array, goal: Array) -> Array:
        return np.where(self._is_leg(Memory.split(memory)), goal, self.spell(goal))

    def shown(self, memory: Array, state: Array, end_goal: Array) -> Array:
        known = Memory.split(memory)
        leg = np.column_stack([np.full(len(memory), len(self.scene.objects)), known.spot])
        return np.where(self._is_leg(known), leg, super().shown(memory, state, end_goal))
