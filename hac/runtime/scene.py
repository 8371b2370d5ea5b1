"""Things on a table: where they are, where they are to go, and whether they are there.

Arrays are (n, K, ...) for K things, and lengths are in the gripper's units. Nothing here branches
on a value, so it can be traced.
"""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from ..arrays import Array
from .goals import GoalCheck
from .kinds import GRIPPING, PRESSING, Hinge, Loose, Slide, kind_of, norm
from .roles.grasp import Gripper, axes_of, shapes_of
from .solids import Layout
from .things import NONE, Box, Object

IN_PLACE = 0.6  # the most by which an object is off its goal and left alone, whatever the radius
ABOVE = 0.3  # how nearly an object is over its destination before it is lowered
LOST = 2.5  # beyond the table's area, past which an object is out of reach
HANDLE = 0.3, 0.7, 0.5  # the shape that a bar is taken for, so that it is gripped as it moves


class Sight(NamedTuple):
    places: Array  # (n, K, 3) each one's centre or handle
    goals: Array  # (n, K, 3) where that point is to be
    destinations: Array  # (n, K, 3) the same, a little towards the centre of what it is to rest on
    shapes: Array  # (n, K, SHAPE)
    values: Any = None  # (n, K) of joints and switches
    twists: Any = None  # (n, K) the radians by which each has yet to turn
    done: Any = None  # (n, K) it is as the goal wants it
    toppled: Any = None  # (n, K) it lies on its side, though it was to stay upright
    solids: Any = None  # where the scene has any

    @property
    def heights(self) -> Array:
        """(n, K) half of each one's, as it now lies."""
        return self.shapes[:, :, 6]


def only(chosen: Array, values: Array) -> Array:
    """The values (n, ·) of the one thing that a mask (n, K) marks, among (n, K, ·)."""
    return (chosen[:, :, None] * values).sum(axis=1)


def each(chosen: Array, values: Array) -> Array:
    """The same (n, 1), among (n, K) or (K,)."""
    return (chosen * values).sum(axis=1, keepdims=True)


@dataclass
class Scene:
    """If it is `skilled`, layer 0 has a network for each kind of thing, and is shown it so."""

    hand: Gripper
    objects: list[Object]
    space: GoalCheck  # of the end goal
    boxes: list[Box] = field(default_factory=list)
    skilled: bool = False

    def __post_init__(self) -> None:
        things, hand = self.objects, self.hand
        self.kinds: list[Loose] = [kind_of(thing) for thing in things]
        self.skills = np.array([float(kind.skill) for kind in self.kinds])
        self.fixed = 1.0 * (self.skills != GRIPPING)  # all but loose bodies
        self._straight = np.array([not (t.anchor or t.switch or t.goal == NONE) for t in things])
        self.presses = PRESSING in self.skills
        self.movable = np.array([kind.movable for kind in self.kinds])
        self.half = np.array([thing.half for thing in things]) / hand.unit
        if self.skilled:
            self.half[self.fixed > 0] = HANDLE
            self.half[[thing.knob for thing in things], :2] = HANDLE[1::-1]
        self.layout = Layout(self.boxes, things, hand) if self.boxes else None
        self.containers = {
            index: Layout([thing.inside], things, hand)
            for index, thing in enumerate(things)
            if thing.inside
        }
        self._last: tuple[Any, ...] = (None,)

    def reads(self) -> list[int]:
        entries = [entry for kind in self.kinds for entry in kind.reads()]
        return entries + self.hand.reads() + self.space.entries

    @cached_property
    def radii(self) -> Array:
        """(K,) how far off its goal each may be, for each unit of its `lever`."""
        unit, tolerance = self.hand.unit, self.space.tolerance
        return np.array(
            [np.inf if t.goal == NONE else tolerance[t.goal] / unit for t in self.objects]
        )

    @cached_property
    def _levers(self) -> Array:
        """(K,) of all but hinges, whose handles say."""
        blank = np.zeros((1, 3))
        return np.array([1 if isinstance(k, Hinge) else k.lever(blank)[0] for k in self.kinds])

    def tolerances(self, places: Array) -> Array:
        """(n, K) how near to its goal each is brought, for `Sight.places`."""
        radii = np.minimum(self.radii, 1e3) * self._levers + 0 * places[..., 0]
        for index, kind in enumerate(self.kinds):
            if isinstance(kind, Hinge):  # the radius is an angle
                radii[:, index] = radii[:, index] * kind.lever(
                    self.hand.from_units(places[:, index])
                )
        return np.minimum(radii, IN_PLACE)

    def leeway(self, places: Array) -> Array:
        """(n, K) how far off each is left alone. Among walls, a load is set down off its goal."""
        most = 0.85 * np.minimum(self.radii * self._levers, 2) * self._straight * self.skilled
        return np.maximum(self.tolerances(places), most)

    def placed(self, places: Array, goals: Array) -> Array:
        """(n, K)"""
        return norm(goals - places) <= self.tolerances(places)

    def is_inside(
        self, index: int, places: Array, heights: Array, values: Array, goals: Array
    ) -> Array:
        """Whether (n,) that thing is down in its container, at places (n, 3)."""
        inside = self.containers[index].at(values, goals)
        sunk = np.minimum(0.25 * inside.halves[:, 0, 2], 0.25)
        low = places[:, 2] - heights < inside.tops[:, 0] - sunk
        within: Array = low & (inside.gaps(places[:, None])[:, 0, 0] < 0)
        return within

    def look(self, state: Array, goal: Array | None) -> Sight:
        """With no goal, each is to stay where it is. The last sight is kept, as many ask for it."""
        last = self._last
        if last[0] is state and last[1] is goal and _unchanged(state, last[2]):
            return last[3]
        hand, kinds = self.hand, self.kinds
        axes = axes_of(np.stack([kind.quaternion(state) for kind in kinds], axis=1))
        origins = np.stack([kind.origin(state) for kind in kinds], axis=1)
        centres = np.array([thing.centre for thing in self.objects])
        places = goals = origins + np.sum(axes * centres[:, None], axis=3)
        values = np.stack([kind.value(state) for kind in kinds], axis=1)
        twists = 0 * values
        if goal is not None:
            way = self.space.difference(self.space.project(state), goal)
            goals = places + np.stack(self._shifts(places, way), axis=1)
            twists = way @ self._yaws if self._yaws.any() else twists
        places, goals = hand.in_units(places), hand.in_units(goals)
        solids = self.layout.at(values, goals) if self.layout else None
        shapes = self._shapes(state, axes, places)
        ups = np.array([thing.upright or [0, 0, 0] for thing in self.objects])
        toppled = np.sum(axes[:, :, 2] * ups, axis=2) < 0.3 * (ups * ups).sum(axis=1) - 1e-6
        sight = Sight(places, goals, goals, shapes, values, twists, None, toppled, solids)
        done = self._done(sight) if goal is not None else twists == 0
        sight = sight._replace(destinations=self._destinations(sight), done=done)
        self._last = state, goal, state.copy(), sight
        return sight

    def _shifts(self, places: Array, way: Array) -> list[Array]:
        return [
            0 * places[:, index]
            if kind.thing.goal == NONE
            else kind.shift(places[:, index], way[:, kind.thing.goal :])
            for index, kind in enumerate(self.kinds)
        ]

    @cached_property
    def _yaws(self) -> Array:
        """(G, K) picks each one's heading out of a goal."""
        return 1.0 * (np.arange(self.space.size)[:, None] == [thing.yaw for thing in self.objects])

    @cached_property
    def twist_tolerances(self) -> Array:
        """(K,) in radians."""
        return self.space.tolerance @ self._yaws + np.pi * (1 - self._yaws.sum(axis=0))

    def _shapes(self, state: Array, axes: Array, places: Array) -> Array:
        for index, kind in enumerate(self.kinds if self.skilled else ()):
            if isinstance(kind, Slide):
                level = kind.heading(self.hand.from_units(places[:, index]))[:, :2] + [1e-3, 0]
                x, y = ((level / norm(level)[:, None])[:, axis] for axis in range(2))
                turn = [x, -y, 0 * x, y, x, 0 * x, 0 * x, 0 * x, 0 * x + 1]
                axes[:, index] = np.stack(turn, axis=1).reshape(-1, 3, 3)
        edged = np.array([1.0 - thing.round for thing in self.objects]) * (self.skills != PRESSING)
        squared = 1 - self.fixed * (not self.skilled)  # whether the fingers must be square to it
        return shapes_of(axes, self.half, edged, squared, self.skills, self.hand.closing(state))

    def _done(self, sight: Sight) -> Array:
        done: Array = norm(sight.goals - sight.places) <= self.leeway(sight.places)
        for index in self.containers:
            place, height = sight.places[:, index], sight.heights[:, index]
            done[:, index] = self.is_inside(index, place, height, sight.values, sight.goals)
        return done & (np.abs(sight.twists) <= self.twist_tolerances)

    def lost(self, sight: Sight) -> Array:
        """(n,) some object has left the table, or has toppled though it was to stay upright."""
        (low, high), places = np.array(self.hand.area) / self.hand.unit, sight.places
        if self.skilled:  # whose containers lie beside the area
            known = np.where(self.fixed[:, None] > 0, places, sight.goals)[..., :2]
            low = np.minimum(low, known.min(axis=1, keepdims=True))
            high = np.maximum(high, known.max(axis=1, keepdims=True))
        outside = ((places[..., :2] < low - LOST) | (places[..., :2] > high + LOST)).any(axis=2)
        gone = outside | (places[..., 2] < -1) | sight.toppled
        return np.asarray((gone & (self.fixed == 0)).any(axis=1))

    def tops(self, sight: Sight) -> Array:
        """(n, K) the height of each loose one's top, and 0 for the others."""
        return (1 - self.fixed) * (sight.places[..., 2] + sight.heights)

    def _destinations(self, sight: Sight) -> Array:
        if (self.fixed == 0).sum() < 2:
            return sight.goals
        apart = sight.goals[:, :, None] - sight.goals[:, None]
        flush = sight.heights[:, :, None] + sight.heights[:, None]
        rests = (norm(apart[..., :2]) < ABOVE) & (np.abs(apart[..., 2] - flush) < ABOVE)
        rests = (rests & self.placed(sight.places, sight.goals)[:, None]).astype(apart.dtype)
        slack = 0.35 * self.tolerances(sight.places)[..., None] * np.array([1, 1, 0])
        errors = np.sum(rests[..., None] * (sight.places - sight.goals)[:, None], axis=2)
        return sight.goals + np.minimum(np.maximum(errors, -slack), slack)


def _unchanged(state: Array, copy: Array) -> bool:
    return not isinstance(state, np.ndarray) or state.tobytes() == copy.tobytes()
