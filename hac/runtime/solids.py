"""The solid scene as upright boxes, wherever its drawers and doors have taken them.

Lengths are in the gripper's units. Nothing here branches on a value, so it can be traced.
"""

from typing import NamedTuple

import numpy as np

from ..arrays import Array
from .kinds import norm
from .roles.grasp import Gripper
from .things import NONE, Box, Object

LEVEL = np.array([1.0, 1.0, 0.0])


class Solids(NamedTuple):
    """B boxes in each of n worlds. Each is turned about the vertical alone."""

    centres: Array  # (n, B, 3)
    halves: Array  # (n, B, 3)
    headings: Array  # (n, B, 2) the cosine and the sine of each one's x axis

    @property
    def tops(self) -> Array:
        return self.centres[..., 2] + self.halves[..., 2]

    @property
    def bottoms(self) -> Array:
        return self.centres[..., 2] - self.halves[..., 2]

    def _turned(self, vectors: Array) -> tuple[Array, Array]:
        """The level parts of vectors (n, P, B or 1, ·), along each box's x and y."""
        cosine, sine = self.headings[:, None, :, 0], self.headings[:, None, :, 1]
        x, y = vectors[..., 0], vectors[..., 1]
        return cosine * x + sine * y, cosine * y - sine * x

    def gaps(self, points: Array) -> Array:
        """How far (n, P, B) points (n, P, 3) lie beside each box. Negative, over or under it."""
        x, y = self._turned(points[:, :, None] - self.centres[:, None])
        halves = self.halves[:, None]
        return np.maximum(np.abs(x) - halves[..., 0], np.abs(y) - halves[..., 1])

    def highest(self, start: Array, end: Array, margin: Array | float) -> Array:
        """The top (n, 1) of the highest within `margin` (n, 1) of the way between places (n, 3)."""
        x, y = (
            each[:, 0]
            for each in self._turned(((start + end) / 2)[:, None, None] - self.centres[:, None])
        )
        along, across = (each[:, 0] for each in self._turned(((end - start) / 2)[:, None, None]))
        long, wide = self.halves[..., 0] + margin, self.halves[..., 1] + margin
        # They meet unless one of the box's sides, or the way itself, separates them.
        meets = (np.abs(x) <= long + np.abs(along)) & (np.abs(y) <= wide + np.abs(across))
        sweep = long * np.abs(across) + wide * np.abs(along)
        meets = meets & (np.abs(x * across - y * along) <= sweep + 1e-6)
        return np.amax(np.where(meets, self.tops, 0.0), axis=1, keepdims=True)


class Layout:
    """Places boxes, for the values of the things that carry them."""

    def __init__(self, boxes: list[Box], things: list[Object], hand: Gripper) -> None:
        self.names = [box.name for box in boxes]
        self.carriers = np.array([box.carrier for box in boxes])
        self.gears = np.zeros((len(things), len(boxes)))
        self.follows = 1.0 * (np.arange(len(things)) == [[box.follows] for box in boxes])
        self.slides, axes, anchors = np.zeros((3, len(boxes), 3))
        edges = np.array([np.transpose(box.axes) * np.array(box.half)[:, None] for box in boxes])
        edges, level = edges / hand.unit, np.zeros((len(boxes), 1, 3))
        for index, box in enumerate(boxes):
            steepness = np.abs(box.axes[2])
            if box.carrier != NONE:
                thing = things[box.carrier]
                self.gears[box.carrier, index] = thing.gear
                if thing.anchor:
                    axes[index], anchors[index] = thing.axis, hand.in_units(np.array(thing.anchor))
                    # A lid's edge along its hinge stays level as it opens.
                    steepness -= (abs(thing.axis[2]) < 0.7) * np.abs(
                        thing.axis @ np.array(box.axes)
                    )
                else:
                    self.slides[index] = np.array(thing.axis) / hand.unit
            level[index] = np.array(box.axes)[:, steepness.argmin()]
        arms = hand.in_units(np.array([box.centre for box in boxes])) - anchors
        # For each box: the way to its centre, its heading and its edges; and how they turn.
        self.anchors, self.vectors = anchors, np.concatenate([arms[:, None], level, edges], axis=1)
        self.tangents = np.cross(axes[:, None], self.vectors)
        self.inwards = np.cross(axes[:, None], self.tangents)
        self.swings, self.rest = bool(axes.any()), self._upright(self.vectors[None])

    def _upright(self, vectors: Array) -> Solids:
        headings = vectors[:, :, 1, :2] / (norm(vectors[:, :, 1, :2])[..., None] + 1e-9)
        cosine, sine = headings[..., :1], headings[..., 1:]
        x, y, z = (vectors[:, :, 2:, axis] for axis in range(3))
        parts = cosine * x + sine * y, cosine * y - sine * x, z
        halves = np.stack([np.sum(np.abs(part), axis=2) for part in parts], axis=2)
        return Solids(self.anchors + vectors[:, :, 0], halves, headings)

    def at(self, values: Array, goals: Array | None = None) -> Solids:
        """For the values (n, K) and the goals (n, K, 3) of all things."""
        moved, solids = (values @ self.gears)[..., None], self.rest
        if self.swings:
            sine, fall = np.sin(moved)[..., None], 1 - np.cos(moved)[..., None]
            solids = self._upright(self.vectors + sine * self.tangents + fall * self.inwards)
        centres = solids.centres + self.slides * moved
        if goals is not None and self.follows.any():
            centres = centres + np.sum(self.follows[..., None] * goals[:, None], axis=2) * LEVEL
        return solids._replace(centres=centres)
