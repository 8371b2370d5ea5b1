"""Where a base can stand among fixed boxes, and its shortest ways there. It is a fixed rule.

The robot is taken for a disc, so that it may turn anywhere. Ways run between the corners of the
boxes, grown by that disc: a visibility graph (Lozano-Pérez and Wesley, 1979). Where the disc keeps
the arm too far away, the robot docks: it drives the last of the way straight ahead. Lengths are
metres.
"""

import itertools

import numpy as np

from ..arrays import Array
from .kinds import norm
from .roles.carrier import ASKEW, PRECISION, Carrier, in_world
from .solids import Solids

STANDING, PASSING = 0.8, 0.55  # the least room, in margins, where it stops and on its way
HEADINGS = np.linspace(-np.pi, np.pi, 16, endpoint=False)
CORNERS = np.array(list(itertools.product((-1, 1), repeat=2)))
GRID = np.array(list(itertools.product(np.linspace(-1, 1, 5), repeat=2)))
BACKINGS = np.linspace(0, 8, 17)  # margins behind a stand, that it may dock from
FAR_AWAY = [1e6, 0, 0, 0, 1, 0, 0, 0]  # so that there is always a box


class Floor:
    """`unit` is the width of a typical object.

    Attributes:
        spots: (P, 2) where it may have a thing in its frame, a `GRID` of `middle` ± `half`. They
            stay within the workspace though a leg ends a little off.
        nodes: (V, 2) the free corners, and `lengths` (V, V) the shortest ways between them.
    """

    def __init__(self, base: Carrier, unit: float) -> None:
        self.base, self.unit, boxes = base, unit, np.array(base.obstacles or [FAR_AWAY], float)
        self.radii, self.ground = boxes[:, 7], boxes[:, 6].min() - 1
        centres = np.column_stack([boxes[:, :2], boxes[:, 6] - self.ground])
        self.solids = Solids(centres[None], boxes[None, :, 2:5] * [1, 1, 0], boxes[None, :, 4:6])

        low, high = np.array(base.workspace)
        slack = unit / 2 + PRECISION * base.margin + ASKEW * np.maximum(-low, high)[::-1]
        self.middle, self.half = (low + high) / 2, np.maximum((high - low) / 2 - slack, 1e-3)
        self.spots = self.middle + self.half * GRID

        poses = np.column_stack([boxes[:, :2], np.arctan2(boxes[:, 5], boxes[:, 4])])
        grown = boxes[:, 2:4] + self.radii[:, None] + base.margin
        nodes = np.vstack([in_world(poses, grown * corner) for corner in CORNERS])
        self.nodes = nodes[self.room(nodes).min(axis=1) > PASSING * base.margin]
        self.lengths = np.array([self._straight(node, self.nodes) for node in self.nodes])
        for node in range(len(self.nodes)):  # Floyd and Warshall
            through = self.lengths[:, node, None] + self.lengths[node]
            self.lengths = np.minimum(self.lengths, through)

    def room(self, places: Array) -> Array:
        """(n, B) between each box and the robot, at places (n, 2)."""
        return np.asarray(self.solids.gaps(_level(places)[None])[0] - self.radii)

    def _straight(self, start: Array, ends: Array) -> Array:
        """The distances (n,) to `ends` (n, 2), or infinity. From too near a box, it may leave."""
        room = np.minimum(PASSING * self.base.margin, self.room(start[None])[0] - 1e-6)
        met = self.solids.highest(_level(start[None]), _level(ends), self.radii + room)
        return np.where(met[:, 0] > 0, np.inf, norm(ends - start))

    def ways(self, start: Array, ends: Array) -> tuple[Array, Array]:
        """The lengths (n,) of the shortest to `ends` (n, 2), and where (n, 2) each leads first."""
        onward = np.array([self._straight(node, ends) for node in self.nodes])
        onward = (self.lengths[..., None] + onward).min(axis=1)
        first = self._straight(start, self.nodes)
        first[first < PRECISION * self.base.margin] = np.inf  # it is there already
        lengths = np.vstack([self._straight(start, ends), first[:, None] + onward])
        best = (lengths + 1e-3 * (np.arange(len(lengths)) > 0)[:, None]).argmin(axis=0)
        return lengths.min(axis=0), np.where(best[:, None] > 0, self.nodes[best - 1], ends)

    def is_open(self, poses: Array, place: Array) -> Array:
        """Whether (n,) the tucked hand is above all that lies between poses and a place (2,)."""
        tops = self.solids.highest(_level(poses), _level(place[None]), self.unit)[:, 0]
        return np.asarray(tops + self.ground < self.base.tuck[2] - self.unit)

    def stands(self, place: Array, heading: float) -> tuple[Array, Array]:
        """The free poses (n, 3) that have a place (2,) at one of the `spots`, and which (n,).

        A base that cannot turn keeps its `heading`.
        """
        headings = HEADINGS if self.base.turns else np.array([heading])
        spots = np.tile(np.arange(len(GRID)), len(headings))
        poses = np.column_stack([np.tile(place, (len(spots), 1)), headings.repeat(len(GRID))])
        poses[:, :2] = in_world(poses, -self.spots[spots])
        sees, least = self.is_open(poses, place), STANDING * self.base.margin
        free = sees & (self.room(poses).min(axis=1) > least)
        if self.base.noses and not free.any():
            backs = self.backings(poses)
            free = sees & (backs > 0) & (self._room_to_dock(poses, backs).min(axis=1) > least)
        return poses[free], spots[free]

    def backings(self, poses: Array) -> Array:
        """How far (n,) behind each pose there is first room to turn, or 0 if there is none."""
        backs = BACKINGS * self.base.margin
        places = ahead(poses.repeat(len(backs), axis=0), -np.tile(backs, len(poses)))
        free = self.room(places).min(axis=1) > STANDING * self.base.margin
        return np.asarray(backs[free.reshape(-1, len(backs)).argmax(axis=1)])

    def berths(self, stands: Array) -> Array:
        """The places (n, 2) at which the ways to them end."""
        return ahead(stands, -self.backings(stands))

    def _room_to_dock(self, poses: Array, backs: Array) -> Array:
        """(n, B) between each box and the rectangle that its nose sweeps, as `Solids.gaps` are."""
        boxes, (front, side) = np.array(self.base.obstacles), np.transpose(self.base.noses)
        facing, lying = np.exp(1j * poses[:, 2:]), boxes[:, 4:6] @ [1, 1j]
        middles = poses[:, :2] @ [[1], [1j]] + facing * (front - backs[:, None]) / 2
        apart, long = boxes[:, :2] @ [1, 1j] - middles, (front + backs[:, None]) / 2
        edges = facing * long, 1j * facing * side, lying * boxes[:, 2], 1j * lying * boxes[:, 3]
        gaps = [
            np.abs((apart / axis).real) - sum(np.abs((edge / axis).real) for edge in edges)
            for axis in (facing, 1j * facing, lying, 1j * lying)
        ]
        return np.asarray(np.max(gaps, axis=0))


def ahead(poses: Array, lengths: Array) -> Array:
    """The places (n, 2) that lie so far (n,) ahead of poses (n, 3)."""
    return in_world(poses, np.outer(lengths, [1, 0]))


def _level(places: Array) -> Array:
    return np.column_stack([places[:, :2], np.zeros(len(places))])
