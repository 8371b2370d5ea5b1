"""Objects on a table: where they are, what the top layer sees of them, and the ways between.

Arrays are (n, K, ...) for K objects, and lengths are in the gripper's units. Nothing here branches
on a value, so it can be traced.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ..arrays import Array
from .goals import GoalCheck
from .roles.grasp import Gripper, Object, axes_of, shapes_of

IN_PLACE = 0.6  # the most by which an object is off its goal and left alone, whatever the radius
ABOVE = 0.3  # how nearly an object is over its destination before it is lowered
CLEARANCE, ROOM = 0.5, 2.5  # over what is in the way; and around an object that is set aside
ARC = 1.5  # how far ahead of a handle its waypoint lies
FEATURES = 31


class Sight(NamedTuple):
    places: Array  # (n, K, 3) where each is gripped
    goals: Array  # (n, K, 3) where that point is to be
    ahead: Array  # (n, K, 3) the same, but for a handle only a little way along its path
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

    def look(self, state: Array, goal: Array) -> Sight:
        objects, hand = self.objects, self.hand
        turns = np.stack([state[:, each.orientation :][:, :4] for each in objects], axis=1)
        origins = np.stack([state[:, each.place :][:, :3] for each in objects], axis=1)
        axes, centres = axes_of(turns), np.array([each.centre for each in objects])
        places = origins + np.sum(axes * centres[:, None], axis=3)
        way = self.space.difference(self.space.project(state), goal)
        moves = [
            self._move(each, places[:, index], way[:, each.goal :])
            for index, each in enumerate(objects)
        ]
        goals, ahead = (places + np.stack(list(each), axis=1) for each in zip(*moves, strict=True))
        edged = np.array([1.0 - each.round for each in objects])
        shapes = shapes_of(axes, self.half, edged, self.fixed, state[:, hand.yaw : hand.yaw + 2])
        return Sight(hand.in_units(places), hand.in_units(goals), hand.in_units(ahead), shapes)

    def _move(self, thing: Object, place: Array, way: Array) -> tuple[Array, Array]:
        """How its grip point (n, 3) must move in all, and next, in the state's unit."""
        if not thing.axis:
            return way[:, :3], way[:, :3]
        axis, whole, arc = np.array(thing.axis), way[:, :1], ARC * self.hand.unit
        if not thing.anchor:
            return axis * whole, axis * whole.clip(-arc, arc)
        tangent = _cross(axis, place - np.array(thing.anchor))
        inward, most = _cross(axis, tangent), arc / norm(tangent)[:, None]
        angles = whole, np.minimum(np.maximum(whole, -most), most)
        far, near = (tangent * np.sin(angle) + inward * (1 - np.cos(angle)) for angle in angles)
        return far, near

    def tops(self, sight: Sight) -> Array:
        """(n, K) the height of each one's top. A handle is in nothing's way, so it has 0."""
        return (1 - self.fixed) * (sight.places[..., 2] + sight.heights)

    def placed(self, places: Array, goals: Array) -> Array:
        """(n, K)"""
        return norm(goals - places) <= self.tolerances(places)

    def features(self, places: Array, goals: Array) -> Array:
        """What the top layer sees of each object (n, K, FEATURES). It fits any K.

        That is whether it is placed, its height and its goal's, and how near the others and their
        goals are to it and to its goal: above, level or below, and placed or not.
        """
        placed, count = self.placed(places, goals).astype(places.dtype), len(self.objects)
        others = 1 - np.eye(count, dtype=places.dtype)
        own = [placed, np.tanh(places[..., 2] / 3), np.tanh(goals[..., 2] / 3)]
        own += [np.tanh(norm(goals - places) / 2), self.fixed + 0 * placed]
        left = np.sum(1 - placed, axis=1, keepdims=True) + 0 * placed
        parts = [np.stack([*own, np.tanh(left / 3), np.minimum(left - 1 + placed, 1)], axis=2)]
        for mine in (places, goals):
            for theirs in (places, goals):
                apart = theirs[:, None] - mine[:, :, None]  # (n, K, K, 3)
                near = others * np.exp(-np.square(np.sum(np.square(apart[..., :2]), axis=3)))
                rise = apart[..., 2]
                levels = np.stack([rise > 0.5, np.abs(rise) <= 0.5, rise < -0.5], axis=3)
                near = near[..., None] * levels.astype(places.dtype)
                done = placed[:, None, :, None]
                parts += [np.amax(near * done, axis=2), np.amax(near * (1 - done), axis=2)]
        return np.concatenate(parts, axis=2)

    def allowed(self, places: Array, goals: Array) -> Array:
        """(n, K, 2): whether each can be sent to its goal, and whether it can be set aside.

        One that is near no other, and no other's goal, is aside already.
        """
        gaps = [norm((each[:, None] - places[:, :, None])[..., :2]) for each in (places, goals)]
        nearest = np.amin(np.minimum(*gaps) + 100 * np.eye(len(self.objects)), axis=2)
        crowded = (nearest < 0.7 * self._room) & (self.fixed == 0)
        return np.stack([~self.placed(places, goals), crowded], axis=2)

    @cached_property
    def _room(self) -> float:
        return float(ROOM * 2 * self.half[:, :2].max())

    @cached_property
    def _spots(self) -> Array:
        low, high = np.array(self.hand.area) / self.hand.unit
        sides = (np.linspace(*ends, 9) for ends in zip(low, high, strict=True))
        return np.stack(np.meshgrid(*sides), axis=-1).reshape(-1, 2)

    def free_spot(self, sight: Sight, chosen: Array) -> Array:
        """The nearest x and y (n, 2) with room around it, or else that with the most."""
        taken = np.concatenate([sight.places, sight.goals], axis=1)[:, None, :, :2]
        room = np.amin(norm(taken - self._spots[:, None]), axis=2)
        far = norm(only(chosen, sight.places)[:, None, :2] - self._spots)
        best = highest(np.minimum(room, self._room) - 0.02 * far)
        return best @ self._spots

    def destinations(self, sight: Sight) -> Array:
        """The goals, each moved a little towards the centre of what it is to rest on."""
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
        is_handle = np.sum(chosen * self.fixed, axis=1, keepdims=True) > 0
        return np.where(is_handle, only(chosen, sight.ahead), carried)


def highest(scores: Array) -> Array:
    """A mask (n, M) of 1 at the best of each row, and at the first of any that nearly tie."""
    scores = scores - 1e-4 * np.arange(scores.shape[1])
    return (scores == np.amax(scores, axis=1, keepdims=True)).astype(scores.dtype)


def _cross(axis: Array, vectors: Array) -> Array:
    return vectors @ np.cross(axis, np.eye(3))
