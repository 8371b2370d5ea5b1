"""The task in which a base with an arm takes objects from one table to another."""

import itertools
from dataclasses import replace
from typing import Any, NamedTuple

import mujoco
import numpy as np

from hac.arrays import Array
from hac.errors import InputError
from hac.mjcf import shapes
from hac.mjcf.actuators import Controls
from hac.mjcf.anatomy import HINGE, PLANE, corners, posed
from hac.mjcf.model import solid
from hac.mjcf.shapes import (
    BOX,
    Surfaces,
    body_points,
    extent,
    fixed_geoms,
    grid,
    level_ways,
    solid_geoms,
)
from hac.robots.scenes.mount import MARGIN, Mount, require_ways
from hac.robots.schema.parts import Action, read_part
from hac.runtime.floor import Floor
from hac.runtime.roles.carrier import in_frame, in_world
from hac.scaffold.arms.gripping import PERIOD
from hac.scaffold.arms.objects import RIM, SECONDS_FOR_EACH, Area, Objects, sweep
from hac.scaffold.arms.table import DOWN, SQUARE, WOOD, is_clear
from hac.scaffold.bases.travel import ground
from hac.scaffold.draft import Draft, rounded

APART = 2.0  # metres between the tables that are added, at least
TABLE_HEIGHTS = 0.6, 0.45, 0.3, 0.15  # of the shoulder's, to try for those tables
STANDS = 3  # at least, for each place that is tried, so that those between have one
HOLDING = 8.0  # seconds for which a trial grasp must last
SMALLEST = 5  # objects' widths: a top that is narrower is no table
ELSEWHERE = 1000.0  # metres to where the arm is tried, clear of any furniture


class Top(NamedTuple):
    name: str
    ends: Array  # (2, 2) the least and the most x and y
    height: float


class Reach(NamedTuple):
    """Of the arm, in the base's frame."""

    workspace: Array  # (2, 3)
    tucked: Array  # (nq,)
    out: Array  # (nq,) with the hand over `middle` (2,)
    middle: Array
    turns: bool


def draft_carry(draft: Draft, site: str | None, asked: int | None) -> None:
    base = draft.named("body", draft.trunk)
    objects = Objects(draft, site, 1 if asked is None else asked)
    room = Room(objects, base)
    tops, reach = room.tables()
    action = objects.hand.action(reach.workspace, reach.turns)
    floor = room.floor(reach.tucked, whole := action | {"base": base, "drive": room.speeds()})
    areas = [room.area(floor, top) for top in tops]
    start = room.start(floor)
    for top, area in zip(tops, areas, strict=True):
        require_ways(floor, start, {f"{draft.name}: {top.name} at": area.mean(axis=0)[None]})
    pose, spots = room.mount.put(reach.tucked, start), objects.spread(areas[0], tops[0].height)
    for each, spot in zip(objects.solids.values(), spots, strict=False):
        each.put(pose, np.append(spot, tops[0].height + each.lift))
    room.prove(floor, reach, areas[0], tops[0].height)

    near, far = (floor.berths(floor.stands(area.mean(axis=0), start[2])[0]) for area in areas)
    first = floor.ways(start[:2], near)[0]
    trip = floor.ways(near[first.argmin()], far)[0].min()
    driving = (first.min() + (2 * objects.count - 1) * trip) / whole["drive"][0]
    seconds = 2 * driving + 4 * SECONDS_FOR_EACH * (objects.count + 0.25)
    draft.summary = f"A base with an arm takes {', '.join(objects.names)} to the other table."
    objects.hand.write_action(pose, "the arm tucked, as it is held to drive", seconds, whole)
    objects.begin_starts()
    room.write_start(floor, start)
    objects.write_places(areas[0], reach.turns)
    draft.section("goal")
    objects.write_places(areas[1])
    objects.write_success(released=True)


class Room:
    """The robot among its furniture.

    Attributes:
        home: (3,) its pose as the model has it, and `ground` the height that it stands on.
        radius: of its base, without the arm, and `front` how far that reaches ahead.
    """

    def __init__(self, objects: Objects, base: str) -> None:
        self.objects, self.base, self.draft = objects, base, objects.draft
        self.unit, arm = objects.hand.width, objects.hand.arm
        data = posed(self.draft.model, self.draft.key)
        self.home = self.mount.locate(data)
        cloud = body_points(self.draft.model, data, arm.rolling)
        self.radius = float(np.linalg.norm(cloud[:, :2] - self.home[:2], axis=1).max(initial=0.1))
        self.front = float(in_frame(self.home[None], cloud[:, :2])[:, 0].max(initial=0.05))
        self.ground = float(self.mount.chassis.lowest)

    @property
    def mount(self) -> Mount:
        return Mount(self.draft.model, self.base, self.draft.name)

    def speeds(self) -> list[float]:
        """A walking pace for its size, or less if its servos cannot drive and turn so at once."""
        mount = self.mount
        speeds = np.array([1, 0.7 / self.radius]) * mount.chassis.pace / 2
        controls = Controls(mount.model, -1, self.draft.name)
        needed = np.repeat(speeds, [3, 1]) @ np.abs(mount.mixing(controls))
        share = (needed / np.maximum(controls.high, 1e-9)).max()
        return [rounded(speed) for speed in speeds / max(share, 1)]

    def tables(self) -> tuple[list[Top], Reach]:
        """The scene's own, if it has any: the objects' or the nearest, and then the farthest."""
        tops, solids = self._tops(), list(self.objects.solids.values())
        own = [each.locate(posed(self.draft.model, self.draft.key).qpos) for each in solids[:1]]
        under = [top for top in tops for place in own if _lies_on(top, place, solids[0].height)]
        tops.sort(key=lambda top: np.linalg.norm(top.ends.mean(axis=0) - self.home[:2]))
        if not tops:
            shoulder = self.objects.hand.arm.shoulder[2] - self.ground
            levels = [self.ground + rounded(share * shoulder) for share in TABLE_HEIGHTS]
            height = next((level for level in levels if self._reach(level, level)), levels[0])
            tops = [self._add_table(height, self.home[:2])]
        for first in under[:1] or tops:
            others = [top for top in tops if _gap(top, first) > self.radius / 2]
            others = others or [self._add_table(first.height, first.ends.mean(axis=0))]
            for other in sorted(others, key=lambda top: -_gap(top, first)):
                if reach := self._reach(*sorted([first.height, other.height])):
                    return [first, other], reach
        tried = self.ground + np.linspace(0, 2 * self.objects.hand.arm.reach, 11)
        able = [height for height in tried if self._reach(height, height)]
        heights = ", ".join(f"{top.name} is {top.height:.2f} m high" for top in (first, other))
        works = f"tables from {able[0]:.2f} to {able[-1]:.2f} m high" if able else "no table"
        raise InputError(
            f"{self.draft.name}: the arm cannot reach both tables: {heights}. Beyond its base, "
            f"which ends {self.front:.2f} m ahead, its gripper can point down at {works}."
        )

    def _tops(self) -> list[Top]:
        """Those of fixed geoms that are level, wide enough, above the floor and uncovered."""
        model, surfaces, tops = self.draft.model, Surfaces(self.draft.model), []
        for geom, box in zip(*_boxes(model, fixed_geoms(model)), strict=True):
            ends, top = extent(box)[:, :2], box[:, 2].max()
            tried = ends.mean(axis=0) + SQUARE * SMALLEST * self.unit / 2
            heights = surfaces.heights(tried, top + 5 * self.unit)
            if np.abs(heights - top).max() < 1e-3 < top - self.ground - self.unit:
                tops.append(Top(shapes.describe_geom(model, geom), ends, float(top)))
        return tops

    def _add_table(self, height: float, beside: Array) -> Top:
        """The first is ahead of the robot, and the second to one side of the first."""
        draft, objects, model = self.draft, self.objects, self.draft.model
        half = np.full(2, rounded((5 + 0.6 * objects.count) * objects.radius / 0.7))
        clear = 3 * self.radius + 1.5 * half[0]
        far = clear if (beside == self.home[:2]).all() else max(APART + 2 * half[0], 2 * clear)
        ways = level_ways(self.home[2] + np.pi / 2 * (np.arange(4) + (far != clear)))[:, :2]
        _, boxes = _boxes(model, solid_geoms(model, ~draft.robot))
        for more, way in itertools.product((1, 1.5, 2, 4, 8), ways):
            middle = (beside + more * far * way).round(2)
            around = middle + SQUARE * (half + self.radius)
            away = np.abs(middle - self.home[:2]).max() > 0.7 * clear
            if away and is_clear(around, boxes, self.ground + 2 * self.unit, np.inf):
                break
        name = draft.unused("geom", "table")
        rise = (height - ground(model, posed(model), draft.trunk)) / 2
        with draft.editing(f"the {name}, {2 * rise:.2g} m high") as spec:
            table = spec.worldbody.add_geom(type=BOX, **solid(model))
            table.name, table.rgba = name, WOOD
            table.size, table.pos = [*half, rise], [*middle, height - rise]
        return Top(f"geom {name}", np.array([middle - half, middle + half]), height)

    def _reach(self, lowest: float, highest: float) -> Reach | None:
        """A box beyond the base, from the lowest table up, in which the hand can point down."""
        hand, unit, mount = self.objects.hand, self.unit, self.mount
        away = np.array([ELSEWHERE, 0, 0])
        seeds = np.array([mount.put(seed, away) for seed in hand.seeds()])
        rise = highest - lowest + 2 * max(self.objects.heights) + 1.5 * unit
        margin, farthest = MARGIN * self.radius, hand.arm.reach + self.radius
        sides = [(quarter, self.radius + margin) for quarter in (0, 1, -1, 2)]
        sides.append((0, self.front + margin))  # for which it must dock
        for further, (quarter, least) in itertools.product(range(3), sides):
            way = level_ways(np.array([quarter * np.pi / 2]))[0, :2].round()
            near = least + further * unit
            ends = (np.append(away[:2] + near * way, lowest + up) for up in (unit, rise))
            if any(hand.point(seeds, place, DOWN) is None for place in ends):
                continue
            for far in np.arange(farthest, near + 4 * unit, -0.5 * unit):
                edge = np.append(away[:2] + far * way, lowest + rise)
                half = np.where(way, (far - near) / 2, 3.5 * unit)
                places = away[:2] + (near + far) / 2 * way + SQUARE * half
                if hand.point(seeds[:2], edge, DOWN) is None:
                    continue
                if found := sweep(hand, seeds, places, lowest, rise):
                    out, top, turns = found
                    # A load may hang below the hand, and must yet come up to this height.
                    held = min(top - unit / 2, lowest + rise + unit)
                    tucked = self._tuck(out, places[-1], way, held, turns)
                    local = np.vstack([places, hand.arm.place(tucked)[:2]]) - away[:2]
                    heights = lowest + hand.tips + 0.15 * unit, top
                    workspace = np.column_stack([extent(local), heights])
                    return Reach(workspace, tucked, out, places[-1] - away[:2], turns)
        return None

    def _tuck(self, pose: Array, place: Array, way: Array, height: float, turns: bool) -> Array:
        """The hand is drawn in at a height, until it is over the base or can go no further."""
        hand = self.objects.hand
        closing = hand.closing(pose) if turns else None
        least = 0.75 * hand.arm.freedom(pose)  # from near a singularity, it would flail
        for back in np.arange(0, abs(place[0] - ELSEWHERE + place[1]) - 0.6 * self.radius, 0.02):
            found = hand.solve(pose, np.append(place - back * way, height), DOWN, closing)
            if found is None or (back and hand.arm.freedom(found) < least):
                break
            pose = found
        return pose

    def floor(self, tucked: Array, action: dict[str, Any]) -> Floor:
        data, tallest = posed(self.draft.model, qpos=tucked), max(self.objects.heights)
        read = read_part(action, Action, self.draft.name)
        return Floor(self.mount.carrier(data, read, PERIOD, tallest), self.unit)

    def area(self, floor: Floor, top: Top) -> Array:
        """The largest rectangle (2, 2) of a table that is clear, and all within reach of stands."""
        objects, model, too_far = self.objects, self.draft.model, list[Array]()
        boxes, surfaces = _boxes(model, fixed_geoms(model))[1], Surfaces(model)
        sky, heading = floor.base.tuck[2], self.home[2]
        middles = grid(top.ends, 13).round(2)
        middles = middles[np.argsort(np.linalg.norm(middles - self.home[:2], axis=1))]
        floors = Floor(replace(floor.base, noses=[]), self.unit), floor  # it docks only if it must
        forms = [0.5, 1.2], [1.2, 0.5]
        for tried, share, shape in itertools.product(floors, (1, 0.8, 0.6, 0.4), forms):
            if (half := objects.room(share, np.array(shape))) is None:
                continue
            for middle in middles:
                rim = middle + SQUARE * (half + 1.5 * RIM * self.unit)
                level = np.abs(surfaces.heights(rim, sky) - top.height).max() < 1e-3
                if not (level and is_clear(rim, boxes, top.height, sky)):
                    continue
                ends = np.array([middle - half, middle + half]).round(3)
                far = (at for at in grid(ends, 5) if len(tried.stands(at, heading)[0]) < STANDS)
                if not (too_far := [*itertools.islice(far, 1)]):
                    return ends
        require_ways(floor, self.home, {f"{self.draft.name}: {top.name} at": np.array(too_far)})
        raise InputError(
            f"{self.draft.name}: {top.name} has no clear stretch for {objects.count} objects "
            f"{self.unit:.2g} m wide. Use fewer, or a larger table."
        )

    def start(self, floor: Floor) -> Array:
        """The pose (3,) that is nearest to its own, with room to start anywhere around it."""
        offset = 2 * np.linalg.norm(self.mount.footing.centre[:2])  # it is turned about its origin
        rings = np.linspace(0, 4 * self.radius, 21)[:, None, None]
        ways = level_ways(np.arange(8) * np.pi / 4)[:, :2]
        places = self.home[:2] + (rings * ways).reshape(-1, 2)
        room = np.minimum(floor.room(places).min(axis=1), 2.5 * floor.base.margin + offset)
        return np.append(places[room.argmax()].round(2), self.home[2])

    def write_start(self, floor: Floor, start: Array) -> None:
        mount, draft = self.mount, self.draft
        origin = posed(mount.model, qpos=mount.put(mount.model.qpos0, start)).body(self.base).xpos
        draft.write_ranges(f"body.{self.base}", extent(origin[None, :2], floor.base.margin))
        hinges = [mount.model.joint(joint) for joint in mount.chassis.carriage]
        turning = [f"joint.{each.name}.pos" for each in hinges if each.type == HINGE and each.name]
        for name in turning if hinges else [f"body.{self.base}.yaw"]:
            draft.write(name, [-3.14, 3.14])

    def prove(self, floor: Floor, reach: Reach, area: Array, height: float) -> None:
        """Parked at the first table, with the hand over a free place on it."""
        objects, middle = self.objects, area.mean(axis=0)
        stands = floor.stands(middle, self.home[2])[0]
        hands = in_world(stands, np.tile(reach.middle, (len(stands), 1)))
        best = np.linalg.norm(hands - middle, axis=1).argmin()
        pose = self.mount.put(reach.out, stands[best])
        place = np.append(middle, min(height + 4 * self.unit, reach.workspace[1, 2]))
        found = objects.hand.arm.solve(pose, place, [(objects.hand.fingers.approach, DOWN)])
        ends = extent(middle[None], 2 * self.unit)
        objects.area = Area(area, height, pose if found is None else found, place[2], reach.turns)
        objects.workspace = np.column_stack([ends, reach.workspace[:, 2]])
        objects.prove(margin=4, seconds=HOLDING)  # it is shaken, and a soft grip creeps


def _boxes(model: mujoco.MjModel, geoms: Array) -> tuple[Array, Array]:
    """Those of some geoms that are no planes (n,), and the corners (n, 8, 3) of their boxes."""
    geoms = geoms[model.geom_type[geoms] != PLANE]
    return geoms, corners(model, posed(model), geoms)


def _lies_on(top: Top, place: Array, height: float) -> bool:
    over = (place[:2].clip(*top.ends) == place[:2]).all()
    return bool(over and 0 < place[2] - top.height < height)


def _gap(first: Top, second: Top) -> float:
    apart = np.maximum(first.ends[0] - second.ends[1], second.ends[0] - first.ends[1])
    return float(np.linalg.norm(apart.clip(0)))
