"""One world's things as a planner imagines them: the moves that they offer, and where those lead.

Shapes say what lies in a move's way. Whether that matters, and all else, is in the `Dependencies`.
Lengths are in the gripper's units.
"""

import math
from collections.abc import Iterator
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from ..arrays import Array
from .dependencies import Dependencies
from .kinds import GRIPPING, PRESSING, PULLING, norm
from .scene import ABOVE, Scene, Sight
from .solids import Solids
from .things import NONE

Place = tuple[float, float, float]
END = 0.25  # of a joint's range, within which it is at that end
# What may be in a move's way, besides each of the scene's bodies.
HINDRANCES = ("from under another object", "to where another object is", "into the air")
UNDER, TAKEN, UNSUPPORTED = range(3)


class State(NamedTuple):
    switches: int  # a bit for each thing
    values: tuple[float, ...]  # of joints, and 0 for other things
    places: tuple[Place, ...]  # of loose things, and their first places for the others
    turned: int  # a bit for each thing that has yet to be turned to its heading


class Move(NamedTuple):
    thing: int
    words: str
    value: float = 0.0  # for a joint
    place: Place | None = None  # for a loose thing
    to_goal: bool = False


def fact_names(scene: Scene) -> list[tuple[int, str, str]]:
    """For each fact: its thing, and how to say that it holds and that it does not."""
    names = [(n, "on", "off") for n in np.flatnonzero(scene.skills == PRESSING).tolist()]
    for index in np.flatnonzero(scene.skills == PULLING).tolist():
        names += [(index, word, f"not {word}") for word in ("shut", "open")]
    return names


def condition_names(scene: Scene) -> list[str]:
    bodies = dict.fromkeys(box.name for box in scene.boxes)
    things = [thing.name for thing in scene.objects]
    hindered = [f"a move {each}" for each in (*HINDRANCES, *(f"under {name}" for name in bodies))]
    return things + hindered + [f"{name}, with an object in its way," for name in things]


class Imagination:
    """It begins from world `row` of a sight. `first` (K,) are the values as its episode began."""

    def __init__(self, scene: Scene, known: Dependencies, sight: Sight, row: int, first: Array):
        self.scene, self.known, self.count = scene, known, len(scene.objects)
        self.loose, self.joints, self.switches = (
            np.flatnonzero(scene.skills == skill).tolist()
            for skill in (GRIPPING, PULLING, PRESSING)
        )
        self.bodies = list(dict.fromkeys(box.name for box in scene.boxes))
        self.heights, self.goals = sight.heights[row], sight.goals[row]
        self.leeway = scene.leeway(sight.places[row : row + 1])[0]
        values, twisted = sight.values[row], np.abs(sight.twists[row]) > scene.twist_tolerances
        self.start = State(
            sum(1 << index for index in self.switches if values[index] > 0.5),
            tuple((values * (scene.skills == PULLING)).tolist()),
            tuple(map(tuple, sight.places[row].tolist())),
            sum(1 << int(index) for index in np.flatnonzero(twisted)),
        )
        self.first = first
        self.solids, self.obstacles = cache(self._solids), cache(self._obstacles)
        self.handle, self.carrier = cache(self._handle), cache(self._carrier)
        self.free_spots = cache(self._free_spots)

    def aim_at(self, goal: Array) -> None:
        """Take in the end goal (G,)."""
        things = self.scene.objects
        self.named = [index for index, thing in enumerate(things) if thing.goal != NONE]
        wanted = [self.first[n] if t.goal == NONE else goal[t.goal] for n, t in enumerate(things)]
        self.wanted = tuple(float(wanted[n]) * (n in self.joints) for n in range(self.count))
        self.on = sum(1 << n for n in self.switches if n in self.named and wanted[n] > 0.5)
        self.cared = sum(1 << n for n in self.switches if n in self.named)

    def ends(self, joint: int) -> list[float]:
        """Where it is shut, and where it is open."""
        return sorted(self.scene.objects[joint].limits, key=abs)

    def facts(self, state: State) -> int:
        """A bit for each of `fact_names`."""
        flags = [state.switches >> index & 1 for index in self.switches]
        for joint in self.joints:
            shut, opened = self.ends(joint) or (0, np.inf)
            share = (state.values[joint] - shut) / (opened - shut)
            flags += [share < END, share > 1 - END]
        return sum(flag << index for index, flag in enumerate(flags))

    def _moved(self, joint: int, place: Place, change: float) -> Place:
        hand = self.scene.hand
        point = hand.from_units(np.array([place]))
        moved = point + self.scene.kinds[joint].shift(point, np.array([[change]]))
        return tuple(hand.in_units(moved)[0].tolist())

    def _handle(self, joint: int, value: float) -> Place:
        return self._moved(joint, self.start.places[joint], value - self.start.values[joint])

    def _solids(self, values: tuple[float, ...]) -> Solids:
        assert self.scene.layout
        return self.scene.layout.at(np.array([values]), self.goals[None])

    def _obstacles(
        self, thing: int, place: Place, values: tuple[float, ...]
    ) -> tuple[list[int], int]:
        """For a thing at a place: the boxes over it or in it, and the one that it is on."""
        if not self.scene.layout:
            return [], NONE
        solids, height = self.solids(values), self.heights[thing]
        gaps, width = solids.gaps(np.array([[place]]))[0, 0], self.scene.half[thing, :2].min()
        tops, roofs = solids.tops[0], solids.bottoms[0] > place[2] + height
        higher = tops > place[2] - height + ABOVE
        hinder = higher & (gaps < np.where(roofs, width + ABOVE, width / 2))
        under = np.where(~higher & (gaps < 0), tops, -np.inf)
        return np.flatnonzero(hinder).tolist(), int(under.argmax()) if under.max() > -1 else NONE

    def _carrier(self, thing: int, place: Place, values: tuple[float, ...]) -> int:
        """The joint that it lies on, if any."""
        box = self.obstacles(thing, place, values)[1]
        return NONE if box == NONE else self.scene.boxes[box].carrier

    def conditions(self, state: State, move: Move) -> list[int]:
        """Those of `condition_names` under which it would be made."""
        thing, count, found = move.thing, self.count, set()
        if thing in self.joints:
            blocked = any(self._blocks(state, other, move) for other in self.loose)
            return [thing] + [count + len(HINDRANCES) + len(self.bodies) + thing] * blocked
        if move.place is None:
            return [thing]
        for place in (state.places[thing], move.place):
            for box in self.obstacles(thing, place, state.values)[0]:
                found.add(len(HINDRANCES) + self.bodies.index(self.scene.boxes[box].name))
        box, bottom = (
            self.obstacles(thing, move.place, state.values)[1],
            move.place[2] - self.heights[thing],
        )
        floor = 0.0 if box == NONE else self.solids(state.values).tops[0, box]
        for other in self.loose:
            (x, y, z), height = state.places[other], self.heights[other]
            near = 0.9 * self.scene.half[[thing, other], :2].min(axis=1).sum()
            here, there = (
                np.hypot(x - at[0], y - at[1]) for at in (state.places[thing], move.place)
            )
            if other != thing and here < near and z - height > state.places[thing][2]:
                found.add(UNDER)
            if other != thing and there < near and z + height > bottom + ABOVE:
                found.add(TAKEN)
            elif other != thing and there < near / 2:
                floor = max(floor, z + height)
        last = not self.scene.hand.released and not self.left(self.after(state, move))
        if bottom - floor > 2 * ABOVE and not last:  # which may be wanted in the air
            found.add(UNSUPPORTED)
        return [thing, *(count + each for each in sorted(found))]

    def _blocks(self, state: State, other: int, move: Move) -> bool:
        """Whether the joint's body would run into a loose thing."""
        joint, place = move.thing, state.places[other]
        if self.carrier(other, place, state.values) == joint:
            return False
        for value in np.linspace(state.values[joint], move.value, 4)[1:].tolist():
            values = _with(state.values, joint, value)
            for box in self.obstacles(other, place, values)[0]:
                low = self.solids(values).bottoms[0, box] < place[2] + self.heights[other]
                if low and self.scene.boxes[box].carrier == joint:
                    return True
        return False

    def moves(self, state: State) -> Iterator[Move]:
        things = self.scene.objects
        for index in self.switches:
            if self.scene.movable[index]:
                yield Move(index, f"press {things[index].name}")
        for joint in self.joints:
            ends, here = self.ends(joint), self.handle(joint, state.values[joint])
            offered = [self.wanted[joint]] * (joint in self.named)
            offered += [end for end in ends if not any(self._near(joint, end, v) for v in offered)]
            for value in offered:
                if math.dist(here, self.handle(joint, value)) > self.leeway[joint]:
                    verb = "open" if abs(value) > abs(state.values[joint]) else "shut"
                    yield Move(
                        joint,
                        f"{verb} {things[joint].name}",
                        value,
                        None,
                        value == self.wanted[joint],
                    )
        for index in self.loose:
            place, container = self.destination(state, index)
            if not self.is_done(state, index) and (
                state.turned >> index & 1
                or math.dist(place, state.places[index]) > self.leeway[index]
            ):
                words = f"into {container}" if container else "to its goal"
                yield Move(index, f"{things[index].name} {words}", 0, place, True)

    def _near(self, joint: int, value: float, other: float) -> bool:
        return bool(
            math.dist(self.handle(joint, value), self.handle(joint, other)) <= self.leeway[joint]
        )

    def destination(self, state: State, thing: int) -> tuple[Place, str]:
        """Its goal, or where a drawer that will carry it there now has that; and what it is in."""
        goal, inside = tuple(self.goals[thing].tolist()), self.scene.objects[thing].inside
        joint = self.carrier(thing, goal, self.wanted)
        if joint == NONE or not self.known.carries[joint]:
            return goal, inside.name if inside else ""
        place = self._moved(joint, goal, state.values[joint] - self.wanted[joint])
        return place, inside.name if inside else self.scene.objects[joint].name

    def is_done(self, state: State, thing: int) -> bool:
        if thing in self.joints:
            return self._near(thing, state.values[thing], self.wanted[thing])
        if state.turned >> thing & 1:
            return False
        if thing in self.scene.containers:
            place, values = np.array([state.places[thing]]), np.array([state.values])
            sizes = self.heights[thing], values, self.goals[None]
            return bool(self.scene.is_inside(thing, place, *sizes)[0])
        return bool(
            math.dist(state.places[thing], self.destination(state, thing)[0]) <= self.leeway[thing]
        )

    def left(self, state: State) -> list[int]:
        """The things that are not as the goal wants them."""
        wrong = state.switches ^ self.on
        return [
            n
            for n in self.named
            if (wrong >> n & 1 if n in self.switches else not self.is_done(state, n))
        ]

    def after(self, state: State, move: Move, flips: int = 0) -> State:
        """If it succeeds, and flips those switches."""
        thing, values, places, turned = move.thing, state.values, state.places, state.turned
        if move.place:
            places = _with(places, thing, move.place)
            turned = turned & ~(move.to_goal << thing)
        elif thing in self.joints:
            for other in self.loose if self.known.carries[thing] else ():
                if self.carrier(other, places[other], values) == thing:
                    moved = self._moved(thing, places[other], move.value - values[thing])
                    places = _with(places, other, tuple(round(each, 4) for each in moved))
            values = _with(values, thing, move.value)
        return State(state.switches ^ flips, values, places, turned)

    def outcome(self, move: Move) -> Place:
        """Where a first move is to leave its thing, as a `Sight` would show that."""
        thing = move.thing
        if thing in self.switches:
            return self._moved(
                thing, self.start.places[thing], -1 if self.start.switches >> thing & 1 else 1
            )
        return move.place or self.handle(thing, move.value)

    def move_to(self, thing: int, place: Place) -> Move:
        """The first move with that `outcome`."""
        offered = [move for move in self.moves(self.start) if move.thing == thing]
        found = (move for move in offered if math.dist(self.outcome(move), place) < 0.01)
        return next(found, None) or self.aside(thing, np.array(place))

    def aside(self, thing: int, spot: Array | None = None) -> Move:
        """By default to the nearest free spot."""
        if spot is None:
            spots = self.free_spots(thing)
            spot = spots[norm(spots - self.start.places[thing]).argmin()]
        return Move(thing, f"{self.scene.objects[thing].name} aside", 0, tuple(spot.tolist()))

    def _free_spots(self, thing: int) -> Array:
        """Places (P, 3) on the table that are clear of the scene and of all objects and goals."""
        scene, (low, high) = self.scene, np.array(self.scene.hand.area) / self.scene.hand.unit
        sides = [np.linspace(*ends, 9) for ends in zip(low, high, strict=True)]
        spots = np.stack(np.meshgrid(*sides, [self.heights[thing]]), axis=-1).reshape(-1, 3)
        taken = np.vstack([np.array(self.start.places)[self.loose], self.goals[self.loose]])
        width = np.linalg.norm(scene.half[self.loose, :2], axis=1).max()
        room = norm((spots[:, None] - taken)[..., :2]).min(axis=1) - width
        for end in (0, 1) if scene.layout else ():
            values = [(self.ends(n) or [0, 0])[end] * (n in self.joints) for n in range(self.count)]
            solids = self.solids(tuple(values))
            gaps = np.where(solids.tops > ABOVE, solids.gaps(spots[None])[0], np.inf)
            room = np.minimum(room, gaps.min(axis=1))
        return np.asarray(spots[room >= min(width + 1, room.max())])


def _with(items: tuple[Any, ...], index: int, item: Any) -> tuple[Any, ...]:
    return (*items[:index], item, *items[index + 1 :])
