"""The kinds of thing: where each is taken hold of, and how it can move.

Lengths are in the state's own unit. Nothing here branches on a value, so it can be traced.
"""

import numpy as np

from ..arrays import Array
from .things import NONE, Object

# What layer 0 is asked to do. In the last two the hand is empty, and one network serves both.
GRIPPING, PULLING, PRESSING, REACHING = range(4)


def norm(vectors: Array) -> Array:
    return np.sqrt((vectors * vectors).sum(axis=-1))


def cross(axis: Array, vectors: Array) -> Array:
    return vectors @ np.cross(axis, np.eye(3))


class Loose:
    """A free body. It is gripped from above, and may be carried anywhere."""

    skill, movable = GRIPPING, True

    def __init__(self, thing: Object) -> None:
        self.thing = thing
        self.axis, self.pose = np.array(thing.axis), np.array(thing.pose or [0, 0, 0, 1, 0, 0, 0])

    def reads(self) -> list[int]:
        thing = self.thing
        runs = (thing.place, 3), (thing.orientation, 4), (thing.value, 1)
        return [first + step for first, count in runs if first != NONE for step in range(count)]

    def value(self, state: Array) -> Array:
        """(n,) its joint's position, or its switch's 0 or 1."""
        return 0 * state[:, 0] if self.thing.value == NONE else state[:, self.thing.value]

    def origin(self, state: Array) -> Array:
        """(n, 3)"""
        if self.thing.place != NONE:
            return state[:, self.thing.place :][:, :3]
        rest = self.pose[:3] + 0 * state[:, :1]
        return rest + self.shift(rest, self.value(state)[:, None])

    def quaternion(self, state: Array) -> Array:
        """(n, 4)"""
        if self.thing.orientation == NONE:
            return self.pose[3:] + 0 * state[:, :1]
        return state[:, self.thing.orientation :][:, :4]

    def shift(self, place: Array, way: Array) -> Array:
        """How its point (n, 3) moves when its entries of a goal change by the first of `way`."""
        return way[:, :3]

    def lever(self, place: Array) -> Array:
        """How far (n,) that point moves for each unit of those entries."""
        return 0 * place[:, 0] + 1


class Slide(Loose):
    """A drawer. Its handle is led along its axis."""

    skill = PULLING

    def shift(self, place: Array, way: Array) -> Array:
        return self.axis * self.thing.gear * way[:, :1]

    def lever(self, place: Array) -> Array:
        return 0 * place[:, 0] + self.thing.gear

    def heading(self, place: Array) -> Array:
        """The direction (n, 3) in which its handle moves."""
        return self.axis + 0 * place

    def lead(self, here: Array, destination: Array, most: float) -> Array:
        """A point (n, 3) up to `most` along its path."""
        return here + self.axis * ((destination - here) @ self.axis[:, None]).clip(-most, most)


class Hinge(Slide):
    """A door or a lid. Its handle is led along its arc."""

    def _tangent(self, place: Array) -> Array:
        return cross(self.axis, place - np.array(self.thing.anchor))

    def _swept(self, place: Array, angle: Array) -> Array:
        tangent = self._tangent(place)
        return tangent * np.sin(angle) + cross(self.axis, tangent) * (1 - np.cos(angle))

    def shift(self, place: Array, way: Array) -> Array:
        return self._swept(place, self.thing.gear * way[:, :1])

    def lever(self, place: Array) -> Array:
        return self.thing.gear * norm(self._tangent(place))

    def heading(self, place: Array) -> Array:
        return self._tangent(place) / (norm(self._tangent(place))[:, None] + 1e-9)

    def lead(self, here: Array, destination: Array, most: float) -> Array:
        way, radius = destination - here, norm(self._tangent(here))[:, None] + 1e-9
        angle = np.minimum(most / radius, np.pi)
        onward = np.sum(self._tangent(here) * way, axis=1, keepdims=True) > 0
        near = norm(way)[:, None] <= 2 * radius * np.sin(angle / 2)
        return np.where(
            near, destination, here + self._swept(here, np.where(onward, angle, -angle))
        )


class Switch(Loose):
    """On or off. It is shown as its button's top when off, and as deep as that goes when on."""

    skill = PRESSING

    def __init__(self, thing: Object) -> None:
        super().__init__(thing)
        self.movable = bool(thing.pose)
        self.axis = np.array(thing.axis or [0, 0, -1.0])
        self.travel = thing.limits[1] if thing.pose else 1.0

    def shift(self, place: Array, way: Array) -> Array:
        return self.axis * self.travel * way[:, :1]

    def lever(self, place: Array) -> Array:
        return 0 * place[:, 0] + self.travel


def kind_of(thing: Object) -> Loose:
    if thing.switch:
        return Switch(thing)
    return Hinge(thing) if thing.anchor else Slide(thing) if thing.axis else Loose(thing)
