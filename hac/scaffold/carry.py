"""The task in which a base with an arm takes objects from one table to another."""

import itertools
from typing import Any, NamedTuple

import mujoco
import numpy as np

from hac.arrays import Array
from hac.errors import InputError
from hac.mjcf.actuators import Controls
from hac.mjcf.anatomy import HINGE, PLANE, corners, posed, solid_geoms
from hac.mjcf.model import solid
from hac.mjcf.shapes import Surfaces, body_points, level_ways
from hac.robots.scenes.mount import MARGIN, Mount, require_ways
from hac.robots.schema.parts import Action, read_part
from hac.robots.worlds.contacts import describe_geom
from hac.runtime.floor import Floor
from hac.runtime.roles.carrier import in_world
from hac.scaffold.arms.gripping import PERIOD
from hac.scaffold.arms.objects import RIM, SECONDS_FOR_EACH, Area, Objects, sweep
from hac.scaffold.arms.table import DOWN, SQUARE, block, stands_on, write_boxes
from hac.scaffold.bases.stance import ground
from hac.scaffold.draft import Draft, rounded

APART = 2.0  # metres between the tables that are added, at least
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
    pose = room.lay_out(areas[0], tops[0].height, room.mount.put(reach.tucked, start))
    room.prove(floor, reach, areas[0], tops[0].height)

    near, far = (floor.stands(area.mean(axis=0), start[2])[0][:, :2] for area in areas)
    first = floor.ways(start[:2], near)[0]
    trip = floor.ways(near[first.argmin()], far)[0].min()
    driving = (first.min() + (2 * objects.count - 1) * trip) / whole["drive"][0]
    seconds = 2 * driving + 4 * SECONDS_FOR_EACH * (objects.count + 0.25)
    draft.summary = f"A base with an arm takes {', '.join(objects.names)} to the other table."
    objects.hand.write_action(pose, "the arm tucked, as it is held to drive", seconds, whole)
    write_boxes(draft, objects.boxes, "to suit the gripper")
    draft.section("start", "drawn so that none overlap")
    room.write_start(floor, start)
    for name in objects.names:
        draft.write_ranges(f"body.{name}", areas[0])
        if reach.turns:
            draft.write(f"body.{name}.yaw", [-3.14, 3.14])
    draft.section("goal")
    for name in objects.names:
        draft.write_ranges(f"body.{name}", areas[1])
    objects.write_success(released=True)


class Room:
    """The robot among its furniture.

    Attributes:
        home: (3,) its pose as the model has it, and `ground` the height that it stands on.
        radius: of its base, without the arm.
    """

    def __init__(self, objects: Objects, base: str) -> None:
        self.objects, self.base, self.draft = objects, base, objects.draft
        self.unit, arm = objects.hand.width, objects.hand.arm
        data = posed(self.draft.model, self.draft.key)
        self.home = self.mount.locate(data)
        cloud = body_points(self.draft.model, data, arm.rolling)
        self.radius = float(np.linalg.norm(cloud[:, :2] - self.home[:2], axis=1).max(initial=0.1))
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
            height = self.ground + rounded(0.6 * shoulder)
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
        works = f"from {able[0]:.2f} to {able[-1]:.2f} m high" if able else "of no height"
        raise InputError(
            f"{self.draft.name}: the arm cannot reach both tables: {heights}. Beyond its base's "
            f"radius of {self.radius:.2f} m, its gripper can point down at tables {works}."
        )

    def _tops(self) -> list[Top]:
        """Those of fixed geoms that are level, wide enough, above the floor and uncovered."""
        model, data, tops = self.draft.model, posed(self.draft.model), []
        geoms, surfaces = solid_geoms(model, model.body_treeid < 0), Surfaces(model)
        geoms = geoms[model.geom_type[geoms] != PLANE]
        for geom, box in zip(geoms, corners(model, data, geoms), strict=True):
            ends, top = np.array([box.min(axis=0), box.max(axis=0)])[:, :2], box[:, 2].max()
            tried = ends.mean(axis=0) + SQUARE * SMALLEST * self.unit / 2
            heights = [surfaces.under(np.append(at, top + 5 * self.unit)) for at in tried]
            if np.abs(np.subtract(heights, top)).max() < 1e-3 < top - self.ground - self.unit:
                tops.append(Top(describe_geom(model, geom), ends, float(top)))
        return tops

    def _add_table(self, height: float, beside: Array) -> Top:
        """The first is ahead of the robot, and the second to one side of the first."""
        draft, objects, model = self.draft, self.objects, self.draft.model
        half = np.full(2, rounded((5 + 0.6 * objects.count) * objects.radius / 0.7))
        clear = 3 * self.radius + 1.5 * half[0]
        far = clear if (beside == self.home[:2]).all() else max(APART + 2 * half[0], 2 * clear)
        ways = level_ways(self.home[2] + np.pi / 2 * (np.arange(4) + (far != clear)))[:, :2]
        geoms = solid_geoms(model, ~draft.robot)
        boxes = corners(model, posed(model), geoms[model.geom_type[geoms] != PLANE])
        for more, way in itertools.product((1, 1.5, 2, 4, 8), ways):
            middle = (beside + more * far * way).round(2)
            around = middle + SQUARE * (half + self.radius)
            if np.abs(middle - self.home[:2]).max() > 0.7 * clear and not any(
                stands_on(box, around, self.ground + 2 * self.unit, np.inf) for box in boxes
            ):
                break
        name = draft.unused("geom", "table")
        rise = (height - ground(model, posed(model), draft.trunk)) / 2
        with draft.editing(f"the {name}, {2 * rise:.2g} m high") as spec:
            table = spec.worldbody.add_geom(type=mujoco.mjtGeom.mjGEOM_BOX, **solid(model))
            table.name, table.rgba = name, [0.6, 0.45, 0.3, 1]
            table.size, table.pos = [*half, rise], [*middle, height - rise]
        return Top(f"geom {name}", np.array([middle - half, middle + half]), height)

    def _reach(self, lowest: float, highest: float) -> Reach | None:
        """A box beyond the base, from the lowest table up, in which the hand can point down."""
        hand, unit, mount = self.objects.hand, self.unit, self.mount
        away = np.array([ELSEWHERE, 0, 0])
        seeds = np.array([mount.put(seed, away) for seed in hand.seeds()])
        rise = highest - lowest + 2 * max(self.objects.heights) + 1.5 * unit
        near, farthest = (1 + MARGIN) * self.radius, hand.arm.reach + self.radius
        for bearing in np.pi / 2 * np.array([0, 1, -1, 2]):
            way = level_ways(np.array([bearing]))[0, :2].round()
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
                    tucked = self._tuck(out, places[-1], way, min(top, lowest + rise + unit), turns)
                    local = np.vstack([places, hand.arm.place(tucked)[:2]]) - away[:2]
                    heights = lowest + hand.tips + 0.15 * unit, top
                    workspace = np.column_stack([[local.min(axis=0), local.max(axis=0)], heights])
                    return Reach(workspace, tucked, out, places[-1] - away[:2], turns)
        return None

    def _tuck(self, pose: Array, place: Array, way: Array, height: float, turns: bool) -> Array:
        """The hand is drawn in at a height, until it is over the base or can go no further."""
        hand = self.objects.hand
        hand.arm.place(pose)
        closing = hand.arm.frame @ hand.fingers.closing if turns else None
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
        geoms, surfaces = solid_geoms(model, model.body_treeid < 0), Surfaces(model)
        boxes = corners(model, posed(model), geoms[model.geom_type[geoms] != PLANE])
        grid = _grid(top.ends, 13).round(2)
        grid = grid[np.argsort(np.linalg.norm(grid - self.home[:2], axis=1))]
        wanted, sky = (2.5 + 0.35 * objects.count) * objects.radius / 0.7, floor.base.tuck[2]
        for share, shape in itertools.product((1, 0.8, 0.6, 0.4), ([0.5, 1.2], [1.2, 0.5])):
            half = share * wanted * np.array(shape)
            for middle in grid if np.prod(half / objects.radius + 1) > 2.5 * objects.count else ():
                rim = middle + SQUARE * (half + 1.5 * RIM * self.unit)
                heights = [surfaces.under(np.append(place, sky)) for place in rim]
                if not np.abs(np.subtract(heights, top.height)).max() < 1e-3 or any(
                    stands_on(box, rim, top.height, sky) for box in boxes
                ):
                    continue
                places = middle + SQUARE * half
                too_far = [at for at in places if not len(floor.stands(at, self.home[2])[0])]
                if not too_far:
                    return np.array([middle - half, middle + half]).round(3)
        require_ways(floor, self.home, {f"{self.draft.name}: {top.name} at": np.array(too_far)})
        raise InputError(
            f"{self.draft.name}: {top.name} has no clear stretch for {objects.count} objects "
            f"{self.unit:.2g} m wide. Use fewer, or a larger table."
        )

    def start(self, floor: Floor) -> Array:
        """The pose (3,) that is nearest to its own, with room to start anywhere around it."""
        offset = 2 * np.linalg.norm(self.mount.footing.centre[:2])  # it is turned about its origin
        rings = np.linspace(0, 4 * self.radius, 21)[:, None, None]
        places = self.home[:2] + (rings * level_ways(np.arange(8) * np.pi / 4)[:, :2]).reshape(
            -1, 2
        )
        room = np.minimum(floor.room(places).min(axis=1), 2.5 * floor.base.margin + offset)
        return np.append(places[room.argmax()].round(2), self.home[2])

    def write_start(self, floor: Floor, start: Array) -> None:
        mount, draft = self.mount, self.draft
        origin = posed(mount.model, qpos=mount.put(mount.model.qpos0, start)).body(self.base).xpos
        draft.write_ranges(
            f"body.{self.base}", origin[:2] + np.array([[-1], [1]]) * floor.base.margin
        )
        hinges = [mount.model.joint(joint) for joint in mount.chassis.carriage]
        turning = [f"joint.{each.name}.pos" for each in hinges if each.type == HINGE and each.name]
        for name in turning if hinges else [f"body.{self.base}.yaw"]:
            draft.write(name, [-3.14, 3.14])

    def lay_out(self, area: Array, height: float, pose: Array) -> Array:
        """Put the objects on the first table: as new boxes, or else in the pose (nq,)."""
        objects = self.objects
        columns = max(int(np.ceil(np.sqrt(objects.count))), 2)
        spots = _grid(area, columns)
        for each, spot in zip(objects.solids.values(), spots, strict=False):
            each.put(pose, np.append(spot, height + each.lift))
        objects.boxes = [
            block(self.draft, f"block{n + 1}", np.full(3, self.unit / 2), spots[n], height)
            for n in range(0 if objects.solids else objects.count)
        ]
        objects.names = list(objects.solids) or [box["name"] for box in objects.boxes]
        return pose

    def prove(self, floor: Floor, reach: Reach, area: Array, height: float) -> None:
        """Parked at the first table, with the hand over a free place on it."""
        objects, middle = self.objects, area.mean(axis=0)
        stands = floor.stands(middle, self.home[2])[0]
        hands = in_world(stands, np.tile(reach.middle, (len(stands), 1)))
        best = np.linalg.norm(hands - middle, axis=1).argmin()
        pose = self.mount.put(reach.out, stands[best])
        place = np.append(middle, objects.hand.arm.place(pose)[2])
        found = objects.hand.arm.solve(pose, place, [(objects.hand.fingers.approach, DOWN)])
        ends = middle + np.array([[-1], [1]]) * 2 * self.unit
        objects.area = Area(area, height, pose if found is None else found, place[2], reach.turns)
        objects.workspace = np.column_stack([ends, reach.workspace[:, 2]])
        objects.prove(margin=4)  # it is held for long, and shaken


def _grid(ends: Array, count: int) -> Array:
    return np.array([*itertools.product(*np.linspace(ends[0], ends[1], count).T)])


def _lies_on(top: Top, place: Array, height: float) -> bool:
    return bool(
        (place[:2].clip(*top.ends) == place[:2]).all() and 0 < place[2] - top.height < height
    )


def _gap(first: Top, second: Top) -> float:
    apart = np.maximum(first.ends[0] - second.ends[1], second.ends[0] - first.ends[1])
    return float(np.linalg.norm(apart.clip(0)))
