"""Objects on a table: where they are, where they are to go, and the ways between.

Arrays are (n, K, ...) for K objects, and lengths are in the gripper's units. Nothing here branches
on a value, so it can be traced.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ..arrays import Array
from .goals import GoalCheck
from .roles.grasp import Gripper, axes_of, shapes_of
from .things import Object

IN_PLACE = 0.6  # the most by which an object is off its goal and left alone, whatever the radius
ABOVE = 0.3  # how nearly an object is over its destination before it is lowered
CLEARANCE = 0.5  # over what is in the way
ARC = 1.5  # how far ahead of a handle its waypoint lies
LOST = 2.5  # beyond the table's area, past which an object is out of reach


class Sight(NamedTuple):
    places: Array  # (n, K, 3) where each is gripped
    goals: Array  # (n, K, 3) where that point is to be
    destinations: Array  # (n, K, 3) the same, a little towards the centre of what it is to rest on
    shapes: Array  # (n, K, SHAPE)

    @property
    def heights(self) -> Array:
        """(n, K) half of each one's, as it now lies."""
        return self.shapes[:, :, 6]


def norm(vectors: Array) -> Array:
    return np.sqrt((vectors * vectors).sum(axis=-1))


def only(chosen: Array, values: Array) -> Array:
    """The values (n, ·) of the one object that a mask (n, K) marks, among (n, K, ·)."""
    return (chosen[:, :, None] * values).sum(axis=1)


@dataclass
class Scene:
    hand: Gripper
    objects: list[Object]
    space: GoalCheck  # of the end goal

    def reads(self) -> list[int]:
        entries = [each.place + axis for each in self.objects for axis in range(3)]
        entries += [each.orientation + part for each in self.objects for part in range(4)]
        return entries + self.hand.reads() + self.space.entries

    @cached_property
    def fixed(self) -> Array:
        """(K,) 1 for a drawer or a door."""
        return np.array([1.0 * bool(each.axis) for each in self.objects])

    @cached_property
    def half(self) -> Array:
        return np.array([each.half for each in self.objects]) / self.hand.unit

    def tolerances(self, places: Array) -> Array:
        """(n, K) how far from its goal each may be, for `Sight.places`."""
        radius, parts = float(self.space.tolerance.min()) / self.hand.unit, []
        if not any(each.anchor for each in self.objects):
            return 0 * places[..., 0] + min(radius, IN_PLACE)
        for index, each in enumerate(self.objects):
            lever = 0 * places[:, index, 0] + 1
            if each.anchor:  # the radius is an angle
                arm = self.hand.from_units(places[:, index]) - np.array(each.anchor)
                lever = norm(_cross(np.array(each.axis), arm))
            parts.append(np.minimum(radius * lever, IN_PLACE))
        return np.stack(parts, axis=1)

    def look(self, state: Array, goal: Array | None) -> Sight:
        """With no goal, each is to stay where it is. The last sight is kept, as many ask for it."""
        last = vars(self).get("_last")
        if last and last[0] is state and last[1] is goal and _unchanged(state, last[2]):
            return last[3]
        objects, hand = self.objects, self.hand
        turns = np.stack([state[:, each.orientation :][:, :4] for each in objects], axis=1)
        origins = np.stack([state[:, each.place :][:, :3] for each in objects], axis=1)
        axes, centres = axes_of(turns), np.array([each.centre for each in objects])
        places = goals = origins + np.sum(axes * centres[:, None], axis=3)
        if goal is not None:
            way = self.space.difference(self.space.project(state), goal)
            moves = [
                _shift(each, places[:, index], way[:, each.goal :])
                for index, each in enumerate(objects)
            ]
            goals = places + np.stack(moves, axis=1)
        edged = np.array([1.0 - each.round for each in objects])
        shapes = shapes_of(axes, self.half, edged, self.fixed, state[:, hand.yaw : hand.yaw + 2])
        sight = Sight(hand.in_units(places), hand.in_units(goals), goals, shapes)
        sight = sight._replace(destinations=self._destinations(sight))
        self._last = state, goal, state.copy(), sight
        return sight

    def lost(self, sight: Sight) -> Array:
        """(n,) some object has left the table."""
        (low, high), places = np.array(self.hand.area) / self.hand.unit, sight.places
        outside = ((places[..., :2] < low - LOST) | (places[..., :2] > high + LOST)).any(axis=2)
        return np.asarray(((outside | (places[..., 2] < -1)) & (self.fixed == 0)).any(axis=1))

    def tops(self, sight: Sight) -> Array:
        """(n, K) the height of each one's top. A handle is in nothing's way, so it has 0."""
        return (1 - self.fixed) * (sight.places[..., 2] + sight.heights)

    def placed(self, places: Array, goals: Array) -> Array:
        """(n, K)"""
        return norm(goals - places) <= self.tolerances(places)

    def _destinations(self, sight: Sight) -> Array:
        apart = sight.goals[:, :, None] - sight.goals[:, None]
        flush = sight.heights[:, :, None] + sight.heights[:, None]
        rests = (norm(apart[..., :2]) < ABOVE) & (np.abs(apart[..., 2] - flush) < ABOVE)
        rests = (rests & self.placed(sight.places, sight.goals)[:, None]).astype(apart.dtype)
        slack = 0.35 * self.tolerances(sight.places)[..., None] * np.array([1, 1, 0])
        errors = np.sum(rests[..., None] * (sight.places - sight.goals)[:, None], axis=2)
        return sight.goals + np.minimum(np.maximum(errors, -slack), slack)

    def waypoint(self, sight: Sight, chosen: Array, destination: Array) -> Array:
        """Where (n, 3) an object is to go next: up, across over what is in the way, or down."""
        here, widths = only(chosen, sight.places), np.linalg.norm(self.half[:, :2], axis=1)
        way, others = (destination - here)[:, None, :2], (sight.places - here[:, None])[..., :2]
        across = norm(way)
        share = (np.sum(others * way, axis=2) / (np.square(across) + 1e-6)).clip(0, 1)
        reach = widths + np.sum(chosen * widths, axis=1, keepdims=True)
        blocks = (norm(others - share[..., None] * way) < reach).astype(here.dtype)
        tops = blocks * (1 - chosen) * self.tops(sight)
        top = np.amax(tops, axis=1, keepdims=True)
        level = top + np.sum(chosen * sight.heights, axis=1, keepdims=True)
        cruise = np.maximum(level + CLEARANCE, destination[:, 2:])
        low = (top > 0) & (here[:, 2:] < level + CLEARANCE / 3)
        up = np.concatenate([here[:, :2], level + 2 * CLEARANCE], axis=1)
        over = np.concatenate([destination[:, :2], cruise], axis=1)
        carried = np.where(across < ABOVE, destination, np.where(low, up, over))
        for index, thing in enumerate(self.objects):
            if thing.axis:
                led = self._along(thing, here, destination)
                carried = np.where(chosen[:, index, None] > 0, led, carried)
        return carried

    def _along(self, thing: Object, here: Array, destination: Array) -> Array:
        """A little way (n, 3) along a handle's slide or its arc."""
        axis, way = np.array(thing.axis), destination - here
        if not thing.anchor:
            return here + axis * (way @ axis[:, None]).clip(-ARC, ARC)
        tangent = _cross(axis, here - self.hand.in_units(np.array(thing.anchor)))
        lever = norm(tangent)[:, None] + 1e-9
        angle = np.minimum(ARC / lever, np.pi)
        onward = np.where(np.sum(tangent * way, axis=1, keepdims=True) > 0, angle, -angle)
        near = norm(way)[:, None] <= 2 * lever * np.sin(angle / 2)
        return np.where(near, destination, here + _swept(axis, tangent, onward))


def _shift(thing: Object, place: Array, way: Array) -> Array:
    """How its grip point (n, 3) moves when its entries of the goal change by the first of `way`."""
    if not thing.axis:
        return way[:, :3]
    axis = np.array(thing.axis)
    if not thing.anchor:
        return axis * way[:, :1]
    return _swept(axis, _cross(axis, place - np.array(thing.anchor)), way[:, :1])


def _swept(axis: Array, tangent: Array, angle: Array) -> Array:
    return tangent * np.sin(angle) + _cross(axis, tangent) * (1 - np.cos(angle))


def _unchanged(state: Array, copy: Array) -> bool:
    return not isinstance(state, np.ndarray) or state.tobytes() == copy.tobytes()


def _cross(axis: Array, vectors: Array) -> Array:
    return vectors @ np.cross(axis, np.eye(3))
