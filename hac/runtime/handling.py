"""The links to a layer that handles objects. It sees a view of them, and never the state.

A move takes one thing to a place, or presses it, and is the subgoal `[number, x, y, z]`. Two things
are fixed rules: the route by which its waypoint leads there, and letting go afterwards.
"""

from dataclasses import dataclass

import numpy as np

from ..arrays import Array
from ..errors import InputError
from . import route
from .kinds import PRESSING, REACHING, norm
from .leading import FAR, Memory, reach, steady
from .links import Link, Verdict
from .scene import ABOVE, Scene, Sight, each, only

OPENING_STEPS, FEWEST_STEPS, MOST_STEPS = 2, 5, 14  # of letting go: open, then back off
PRESSING_STEPS = 6  # on a button that does not answer
PROGRESS = 0.15  # units. A step that gains this much is not counted against a move
STILL = 0.1  # units for each action
SAME_PLACE = 0.05  # units, within which a destination is taken for the object's goal


@dataclass(kw_only=True)
class Viewing(Link):
    """A lone layer's link. It shows every object at once, and has no fixed rule."""

    scene: Scene
    translates = True

    @property
    def memory_size(self) -> int:
        return 26 + len(self.scene.objects)

    def reads(self) -> list[int]:
        return self.scene.reads()

    def look(self, state: Array, end_goal: Array) -> Sight:
        return self.scene.look(state, end_goal)

    def _shown_of(self, memory: Memory, values: Array) -> Array:
        """What the layer is shown (n, ·) of values for each object (n, K, ·)."""
        return values.reshape(len(values), -1)

    def view(self, memory: Array, state: Array, end_goal: Array) -> Array:
        scene, sight, known = self.scene, self.look(state, end_goal), Memory.split(memory)
        skyline = np.amax((1 - known.chosen) * scene.tops(sight), axis=1)
        shape = self._shown_of(known, sight.shapes)
        place = self._shown_of(known, route.as_held(self.scene, sight, sight.places))
        if scene.skilled:  # the route keeps it clear, and an empty hand is its own load
            skill = np.where(known.reaching > 0, REACHING, shape[:, -1:])
            place = np.where(skill >= PRESSING, scene.hand.locate(state), place)
            skyline, shape = 0 * skyline, np.concatenate([shape[:, :-1], skill], axis=1)
        return np.concatenate([scene.hand.view(state, known.before, skyline), shape, place], axis=1)

    def aim(self, memory: Array, state: Array, end_goal: Array) -> tuple[Array, Array]:
        known, goal = self._goal(Memory.split(memory), self.look(state, end_goal), state)
        hand = self.scene.hand.locate(state)
        before = np.where(known.begun > 0, known.before, hand)
        return known._replace(begun=0 * known.begun + 1, hand=hand, before=before).joined(), goal

    def _goal(self, memory: Memory, sight: Sight, state: Array) -> tuple[Memory, Array]:
        return memory, self._shown_of(memory, route.as_held(self.scene, sight, sight.goals))

    def judge(self, memory: Array, state: Array, end_goal: Array, count: Array) -> Verdict:
        known, reached = (
            Memory.split(memory),
            self.space.reached(self.space.project(state), end_goal),
        )
        return Verdict(known._replace(before=known.hand).joined(), reached, count < 0)

    def shown(self, memory: Array, state: Array, end_goal: Array) -> Array:
        return end_goal

    def places(self, memory: Array, state: Array, end_goal: Array) -> Array:
        """Those (n, ·) of the objects that the layer is shown, in the state's unit."""
        return self.spell(self._shown_of(Memory.split(memory), self.look(state, end_goal).places))

    def spell_goal(self, memory: Array, goal: Array) -> Array:
        """That (n, ·) of a layer below, in the state's unit."""
        return self.spell(goal)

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
        scene, known, sight = self.scene, Memory.split(memory), self.look(state, end_goal)
        chosen = np.rint(subgoal[:, :1]) == np.arange(len(scene.objects))
        chosen = chosen.astype(state.dtype) * scene.movable
        spot = scene.hand.in_units(subgoal[:, 1:])
        to_goal = (norm(spot - only(chosen, sight.goals))[:, None] < SAME_PLACE) * (not self.given)
        height = each(chosen, (1 - scene.fixed) * sight.heights)
        on_table = (height > 0) & (spot[:, 2:] < height + SAME_PLACE)
        shift = 0 * spot
        if self.route and sight.solids and scene.skilled:
            shift = route.setting_down(scene, sight, chosen, spot)
        if scene.presses:
            top, axis, travel = route.button(scene, chosen)
            # Only just beyond its stop: layer 0 learns to shun a waypoint that it cannot reach.
            depth = travel - scene.hand.tips / scene.hand.unit + ABOVE / 2
            shift = np.where(travel > 0, top + axis * depth - spot, shift)
        kept = {"begun": known.begun, "hand": known.hand, "before": known.before}
        known = Memory.split(0 * memory)._replace(**kept, chosen=chosen, least=0 * height + FAR)
        if self.route and scene.skilled:
            known = known._replace(reaching=each(chosen, 1.0 * (scene.skills != PRESSING)))
        flags = {"to_goal": 1.0 * to_goal, "on_table": 1.0 * on_table}
        value = each(chosen, sight.values)
        return known._replace(**flags, value=value, shift=shift, spot=spot).joined()

    def destination(self, memory: Memory, sight: Sight) -> Array:
        """(n, 3) in units."""
        height = np.where(
            memory.on_table > 0, each(memory.chosen, sight.heights), memory.spot[:, 2:]
        )
        spot = np.concatenate([memory.spot[:, :2], height], axis=1)
        follows = memory.to_goal * each(memory.chosen, 1.0 * (self.scene.skills != PRESSING))
        return np.where(follows > 0, only(memory.chosen, sight.destinations), spot)

    def _goal(self, memory: Memory, sight: Sight, state: Array) -> tuple[Memory, Array]:
        scene, chosen, hand = self.scene, memory.chosen, self.scene.hand.locate(state)
        point = destination = self.destination(memory, sight) + memory.shift
        if self.route:
            turning = sight._replace(twists=sight.twists * memory.to_goal)
            point = route.waypoint(scene, turning, chosen, destination, hand)
        if self.route and scene.skilled:
            memory = steady(scene, sight, memory, state, point, destination)
        point = point + memory.trim + only(chosen, route.as_held(scene, sight, 0 * sight.places))
        if memory.reaching.any():
            memory, way = reach(scene, sight, memory, state)
            point = np.where(memory.reaching > 0, way, point)
        return memory, point

    def judge(self, memory: Array, state: Array, end_goal: Array, count: Array) -> Verdict:
        scene, known, sight = self.scene, Memory.split(memory), self.look(state, end_goal)
        chosen, hand = known.chosen, scene.hand.locate(state)
        there, reached = self._progress(known, sight)
        settled = np.where(there, known.settled + 1, 0)
        over = settled >= 2
        if scene.skilled:  # a load that is let go of on the move topples what it is put on
            over = over & ((norm(hand - known.hand)[:, None] < STILL) | (settled >= 5))
        if scene.presses:
            top, axis, travel = route.button(scene, chosen)
            depth, off = route.along(hand - top, axis)
            on_it = (off < 2 * ABOVE) & (depth > travel / 2 - scene.hand.tips / scene.hand.unit)
            settled = np.where(travel > 0, (known.settled + 1) * on_it, settled)
            flipped = np.abs(each(chosen, sight.values) - known.value) > 0.5
            over = np.where(travel > 0, flipped | (settled >= PRESSING_STEPS), over)
            reached = np.where(travel > 0, flipped, reached)
        known = self._counted(known, sight, hand)._replace(settled=settled, before=known.hand)
        over = over | (known.steps > self.horizon)
        if not (scene.hand.released and self.letting_go):  # the last may be wanted in the air
            last = np.logical_and.reduce(sight.done, axis=1)[:, None]
            over = over & ~(last & (each(chosen, scene.skills) < PRESSING))
        if self.letting_go:
            known, over = self._let_go(known, sight, hand, over)
        idle = np.sum(chosen, axis=1) == 0
        return Verdict(known.joined(), reached[:, 0], over[:, 0] | idle, idle)

    def _counted(self, memory: Memory, sight: Sight, hand: Array) -> Memory:
        """With one more step. A long way takes more of them, so those that gain hardly count."""
        if not self.scene.skilled:
            return memory._replace(steps=memory.steps + 1)
        here, empty = only(memory.chosen, sight.places), each(memory.chosen, self.scene.skills) > 1
        way = np.where(memory.reaching + empty > 0, hand, self.destination(memory, sight)) - here
        left = norm(way)[:, None]
        gains = left < memory.least - PROGRESS
        steps = memory.steps + np.where(gains, 0.01, 1)
        return memory._replace(steps=steps, least=np.where(gains, left, memory.least))

    def is_new(self, memory: Array) -> Array:
        """(n,) a move or its second part begins, which is a new episode to the layers below."""
        return np.asarray(Memory.split(memory).steps[:, 0] == 0)

    def _progress(self, memory: Memory, sight: Sight) -> tuple[Array, Array]:
        """Where (n, 1) the thing is ready to be let go of, and where it is as the move wanted."""
        scene, chosen = self.scene, memory.chosen
        destination, here = self.destination(memory, sight), only(chosen, sight.places)
        exact = (memory.to_goal > 0) | (self.given or scene.skilled)
        tolerance = np.where(exact, 0.6 * each(chosen, scene.tolerances(sight.places)), 2 * ABOVE)
        there = norm(destination + memory.shift - here)[:, None] < tolerance
        leeway = np.where(exact, each(chosen, scene.leeway(sight.places)), 2 * ABOVE)
        reached = norm(destination - here)[:, None] <= leeway
        if not scene.skilled:
            return there, reached
        for index in scene.containers:
            sizes = sight.heights[:, index], sight.values, sight.goals
            both = scene.is_inside(index, destination, *sizes) & scene.is_inside(
                index, here, *sizes
            )
            reached = reached | (both & (chosen[:, index] > 0))[:, None]
        left = memory.to_goal * each(chosen, np.abs(sight.twists) / scene.twist_tolerances)
        return there & (left < 0.5), reached & (left <= 1)

    def _let_go(
        self, memory: Memory, sight: Sight, hand: Array, over: Array
    ) -> tuple[Memory, Array]:
        """Also gives where (n, 1) the hand has backed off far enough."""
        scene, steps = (
            self.scene,
            np.where(over | (memory.letting_go > 0), memory.letting_go + 1, 0.0),
        )
        top = np.amax(scene.tops(sight), axis=1, keepdims=True)
        if sight.solids and scene.skilled:
            top = np.maximum(top, sight.solids.highest(hand, hand, 1.0))
        stopped = hand[:, 2:] < memory.hand[:, 2:] + 0.05  # at the top of its workspace
        clear = (steps > FEWEST_STEPS) & ((hand[:, 2:] > top + 1) | stopped)
        if scene.presses:
            button, axis, travel = route.button(scene, memory.chosen)
            beyond = route.along(button - hand, axis)[0] - scene.hand.tips / scene.hand.unit
            clear = np.where(travel > 0, (steps > 1) & (beyond > route.CLEARANCE), clear)
        return memory._replace(letting_go=steps), clear | (steps > MOST_STEPS)

    def is_ruled(self, memory: Array) -> Array:
        """(n,) the hand is letting go or has nothing to do, so layer 0's action is not used."""
        known = Memory.split(memory)
        ruled: Array = (known.letting_go[:, 0] > 0) | (np.sum(known.chosen, axis=1) == 0)
        return ruled

    def overrule(self, memory: Array, actions: Array) -> Array:
        hand, known, size = self.scene.hand, Memory.split(memory), actions.shape[1]
        if hand.turn is not None and known.turn.any():
            turned = known.turn[:, :1] * np.eye(size)[hand.turn] > 0
            actions = np.where(turned, known.turn[:, 1:], actions)
        if not (ruled := self.is_ruled(memory)).any():
            return actions
        opens, backs = hand.opens * np.eye(size)[hand.grip], hand.retreat @ np.eye(3, size)
        steps = known.letting_go
        rule = np.where((steps > 0) & (steps <= OPENING_STEPS), opens, opens + backs)
        if self.scene.presses:  # the fingers stay shut
            _, axis, travel = route.button(self.scene, known.chosen)
            rule = np.where(travel > 0, -opens - axis @ np.eye(3, size), rule)
        return np.where(ruled[:, None], rule * self.letting_go, actions)

    def shown(self, memory: Array, state: Array, end_goal: Array) -> Array:
        known = Memory.split(memory)
        number = np.where(known.chosen.any(axis=1), known.chosen.argmax(axis=1), -1)
        destination = self.destination(known, self.look(state, end_goal))
        return np.column_stack([number, self.spell(destination)])
