"""Tasks in which an arm picks objects up: to a point, into a tower, or to places on the table."""

import itertools
from typing import Any, NamedTuple

import numpy as np

from hac.arrays import Array
from hac.errors import InputError
from hac.mjcf.anatomy import free_bodies, free_joint, posed, robot_bodies
from hac.mjcf.fingers import SAMPLES, Fingers
from hac.mjcf.shapes import extent, grid
from hac.robots.scenes.solids import Solid
from hac.robots.scenes.things import MAX_OBJECTS
from hac.scaffold.arms.gripping import PERIOD, Gripping
from hac.scaffold.arms.table import DOWN, Table, add_table, block, write_boxes
from hac.scaffold.draft import Draft, rounded

SECONDS_FOR_EACH = 5.6  # object, and as many again to spare
RIM = 1.25  # objects' widths between where they lie and the edge of the workspace
OFFSETS = np.linspace(-0.45, 0.45, 7)  # of the trial grasps from the pinch, in objects' widths
ASIDE = np.array([0, -0.15, 0.15, -0.3, 0.3])  # reaches to look to either side, past furniture
ROOMY, CRAMPED = (1, 0.8, 0.65, 0.5, 0.4), (0.3, 0.2)  # shares of the area that would suit them
SUMMARIES = {
    "pick": "An arm picks {} up, and brings it to a point on the table or in the air.",
    "stack": "An arm builds a tower of {}, and lets go.",
    "arrange": "An arm puts {} in their places on the table, and lets go.",
}


class Area(NamedTuple):
    ends: Array  # (2, 2) the least and the most x and y of an object
    table: float
    pose: Array  # with the open hand over the middle
    top: float  # the highest that the hand gets, all over it
    turns: bool


def draft_objects(draft: Draft, kind: str, asked_site: str | None, asked: int | None) -> None:
    count = 1 if kind == "pick" else 2 if asked is None else asked
    objects = Objects(draft, asked_site, count, fewest=1 + (kind == "stack"))
    heights, unit = objects.heights, objects.hand.width
    tallest = {"pick": 0, "stack": sum(heights[:-1]), "arrange": 2 * max(heights)}[kind]
    area, names = objects.lay_out(tallest + max(heights) + 0.5 * unit), objects.names
    objects.prove()
    objects.write(SUMMARIES[kind], SECONDS_FOR_EACH * (count + (count > 1)))
    if kind == "arrange" and count > 1:
        draft.write("on_another", 0.25, "the share of objects that start on another")
        draft.write("on_a_goal", 0.25, "and of goals that lie where another object starts")
    draft.section("goal")
    for name in names if kind == "arrange" else names[:1]:
        draft.write_ranges(f"body.{name}", area.ends)
    if kind == "pick":
        top = min(area.table + 4 * unit + heights[0] / 2, area.top - 0.5 * unit)
        draft.write(f"body.{names[0]}.z", np.round([area.table, top], 3), "from the table up")
        draft.write("min_distance", rounded(1.5 * unit), "so that it must always be moved")
    if kind == "stack":
        draft.write("on", dict(zip(names[1:], names, strict=False)), "centre over centre")
    objects.write_success(released=kind != "pick")


class Objects:
    """A gripper, and the scene's first loose bodies `but` one, or else new blocks.

    Attributes:
        solids: the scene's own, the widest first.
        heights, radius: of each, and how far the widest reaches from its centre, in metres.
        workspace: (2, 3) of the hand, once they are laid out.
    """

    def __init__(
        self, draft: Draft, site: str | None, count: int, fewest: int = 1, but: int = -1
    ) -> None:
        if not fewest <= count <= MAX_OBJECTS:
            raise InputError(f"--objects must be from {fewest} to {MAX_OBJECTS}.")
        self.draft, self.count, self.hand = draft, count, Gripping(draft, site)
        loose, solids = [body for body in draft.loose if body != but], {}
        if 0 < len(loose) < count:
            raise InputError(
                f"{draft.name} has {len(loose)} loose bodies, and the task needs {count}. Add "
                "more to the scene, lower --objects, or take them all out to get blocks."
            )
        for body in loose[:count]:
            name, data = draft.named("body", body), posed(draft.model, draft.key)
            solids[name] = Solid.measure(draft.model, data, body, draft.name)
            solids[name].require_grip(self.hand.fingers.span, f"{draft.name}: {name}")
        self.solids = dict(sorted(solids.items(), key=lambda item: -round(item[1].radius, 3)))
        self.hand.fit([solid.width for solid in solids.values()] or [self.hand.width])
        self.heights = [solid.height for solid in self.solids.values()] or [self.hand.width] * count
        self.radius = max([solid.radius for solid in solids.values()] + [0.7 * self.hand.width])
        add_table(draft)
        self.fixes = self.hand.fixes()  # those that have not been needed yet

    def lay_out(self, needed: float, absolute: bool = False, avoid: Array | None = None) -> Area:
        """Find where they lie, clear of boxes (n, 8, 3) to `avoid`.

        The hand must get as high as `needed` there: above the table, unless that is `absolute`.
        """
        unit = self.hand.width
        self.area = area = self._find_area(needed, absolute, avoid)
        heights = area.table + self.hand.tips + 0.15 * unit, area.top
        self.workspace = np.column_stack([extent(area.ends, RIM * unit), heights])
        self.spread(area.ends, area.table)
        return area

    def spread(self, ends: Array, table: float) -> Array:
        """Places (n, 2) for them in a rectangle (2, 2). New blocks are made there, and named."""
        spots, half = grid(ends, max(int(np.ceil(np.sqrt(self.count))), 2)), self.hand.width / 2
        self.boxes = [
            block(self.draft, f"block{n + 1}", np.full(3, half), spots[n], table)
            for n in range(0 if self.solids else self.count)
        ]
        self.names = list(self.solids) or [box["name"] for box in self.boxes]
        return spots

    def room(self, share: float, shape: Array) -> Array | None:
        """Half sizes (2,), as a share of those that would suit them, unless they hardly fit."""
        half = share * ((2.5 + 0.35 * self.count) * self.radius / 0.7) * shape
        return half if np.prod(half / self.radius + 1) >= 2.5 * self.count else None

    def _find_area(self, needed: float, absolute: bool, avoid: Array | None) -> Area:
        """The largest level stretch over which the hand can point down."""
        hand, count, unit, seeds = self.hand, self.count, self.hand.width, self.hand.seeds()
        table = Table(hand.arm, seeds[0], [solid.body for solid in self.solids.values()], avoid)
        lows = (3.5 * unit, 2.5 * unit)[: 1 + (absolute or needed < 3.5 * unit)]
        tries = (itertools.product(range(4), lows, shares) for shares in (ROOMY, CRAMPED))
        for side, low, share in itertools.chain(*tries):
            if (half := self.room(share, 1.2 - 0.5 * np.abs(table.sides[side]))) is None:
                continue
            aside = hand.arm.reach * (ASIDE if len(table.boxes) and not side else ASIDE[:1])
            for places, height in table.level(side, half + RIM * unit, aside):
                rise = max(needed - absolute * height, low)
                if found := sweep(hand, seeds, places, height, rise):
                    return Area((places[-1] + np.array([-half, half])).round(3), height, *found)
        raise InputError(
            f"{self.draft.name}: no level area of table was found that holds {count} objects "
            f"{unit:.2g} m wide, and over which the gripper can point down, up to {needed:.2g} m "
            "high. Use fewer objects, or put a clear table within its reach in the MJCF."
        )

    def cover(self, places: Array, margin: float) -> None:
        """Widen the workspace to hold places (n, 2)."""
        self.workspace[:, :2] = extent(np.vstack([self.workspace[:, :2], extent(places, margin)]))

    @property
    def action(self) -> dict[str, Any]:
        return self.hand.action(self.workspace, self.area.turns)

    def prove(self, margin: float = 2, seconds: float = 0) -> None:
        """Fix the model until a script can lift each, and hold it for so many more `seconds`."""
        hand, names = self.hand, self.names if self.solids else self.names[:1]
        # With `margin` times its mass. An object that is near the gripper's limit has none.
        for load in itertools.chain((margin for _ in self.fixes), [1]):
            held = np.array([_lifts(self, name, load, seconds) for name in names])
            if held.all(axis=0).sum() >= 3:
                return
        raise InputError(
            f"{self.draft.name}: the gripper cannot hold {names[held.sum(axis=1).argmin()]}: with "
            f"stiffer friction and a higher gain, {held.sum(axis=1).min()} of {len(OFFSETS)} "
            f"scripted grasps lifted it. Check the force limit of {hand.actuator}, its friction, "
            "and the object's mass."
        )

    def write(self, summary: str, seconds: float) -> None:
        """The file as far as [start]. The summary has a {} for their names."""
        self.draft.summary = summary.replace("{}", ", ".join(self.names), 1)
        self.hand.write_action(self.area.pose, "the open hand over the table", seconds, self.action)
        self.begin_starts()
        self.write_places(self.area.ends, self.area.turns)

    def begin_starts(self) -> None:
        write_boxes(self.draft, self.boxes, "to suit the gripper")
        self.draft.section("start", "drawn so that none overlap")

    def write_places(self, ends: Array, turns: bool = False) -> None:
        for name in self.names:
            self.draft.write_ranges(f"body.{name}", ends)
            if turns:
                self.draft.write(f"body.{name}.yaw", [-3.14, 3.14])

    def write_success(self, released: bool) -> None:
        if standing := [name for name, solid in self.solids.items() if solid.stands]:
            self.draft.write("upright", standing, "as at the start, within 0.2 rad")
        self.draft.write("radius", rounded(self.hand.width / 2), "metres, for each object")
        if released:
            self.draft.write("released", True, "all are at rest, and the robot touches none")
        self.draft.write_hold((10 if released else 5) * PERIOD)


def sweep(
    hand: Gripping, seeds: Array, places: Array, table: float, needed: float
) -> tuple[Array, float, bool] | None:
    """A start over the last place, the top of the workspace, and whether the hand turns."""
    arm, unit, start = hand.arm, hand.width, np.append(places[-1], table + needed)
    if (pose := hand.point(seeds, start, DOWN)) is None:
        return None
    ways = [sign * each for sign in (1, -1) for each in np.eye(3)[:2]]
    found = [(at, way) for way in ways if (at := hand.solve(pose, start, DOWN, way)) is not None]
    pose, way = max(found, key=lambda each: _slack(hand, each[0]), default=(pose, None))
    closing = way if len(found) > 1 else None

    def covers(height: float) -> bool:
        solved = (hand.solve(pose, np.append(place, height), DOWN, closing) for place in places)
        return all(each is not None and arm.ease(each) > 1e-4 for each in solved)

    if not (covers(table + hand.tips + 0.2 * unit) and covers(table + needed)):
        return None
    tops = [table + max(needed, 3.5 * unit) + more * unit for more in (2, 1, 0)]
    top = next(filter(covers, tops), table + needed)
    higher = hand.solve(pose, np.append(places[-1], min(top, table + 4 * unit)), DOWN, closing)
    return pose if higher is None else higher, round(top, 3), closing is not None


def _slack(hand: Gripping, pose: Array) -> float:
    """How far the last joint can turn, whichever way, up to a little over a right angle."""
    angle, (low, high) = pose[hand.arm.positions[-1]], hand.arm.hard
    return round(float(min(angle - low[-1], high[-1] - angle, 2.6)), 2)


def _lifts(objects: Objects, name: str, load: float, seconds: float) -> Array:
    """Which of the grasps at `OFFSETS` keep hold of `load` times its mass, when shaken."""
    hand, area, unit = objects.hand, objects.area, objects.hand.width
    goal = {f"body.{name}.{axis}": area.ends[:, n] for n, axis in enumerate("xy")}
    script = hand.script(len(OFFSETS), area.pose, goal, action=objects.action, boxes=objects.boxes)
    model, batch, above = script.task.compiled, script.batch, script.place.copy()
    body, data = model.body(name).id, posed(model, script.task.key)
    closing = data.xmat[hand.palm].reshape(3, 3) @ hand.fingers.closing
    solid = Solid.measure(model, data, body, hand.draft.name)
    for other in set(free_bodies(model, ~robot_bodies(model))) - {body}:  # out of the way
        batch.qpos[:, model.jnt_qposadr[free_joint(model, other)]] += 100 + other
    for qpos in batch.qpos:
        solid.turn(qpos, data.qpos, np.arctan2(closing[1], closing[0]) - solid.narrow)
        solid.put(qpos, np.append(above[0, :2], area.table + solid.lift))
    batch.expand("body_mass")[:, body] *= load
    batch.settle(script.worlds.everyone)
    centres = solid.locate(batch.qpos)
    script.go(above, 1, shut=False)
    grasp = centres + OFFSETS[:, None] * min(unit, hand.opened - solid.width) * closing
    highest = area.table + solid.height + hand.tips - 0.8 * hand.fingers.depth
    grasp[:, 2] = np.maximum(grasp[:, 2], highest)  # or the palm would land on a tall one
    script.go(np.column_stack([grasp[:, :2], above[:, 2]]), 2, shut=False)
    script.go(grasp, 12, shut=False, speed=0.7)
    script.go(grasp, 5, shut=True)
    before = solid.locate(batch.qpos) - script.place
    for side in (0, 1, -1, 0):
        script.go(above + side * unit * np.array([1, 1, 0]), 4, shut=True)
    script.go(above, round(seconds / PERIOD), shut=True)
    gaps = Fingers(model, hand.palm, model.actuator(hand.actuator).id, "", hand.opening).gaps
    openings = script.worlds.truth[:, script.hand.opening]
    firm = np.interp(openings, np.linspace(0, 1, SAMPLES), gaps) > 0.75 * solid.width
    centres = solid.locate(batch.qpos)
    slipped = np.linalg.norm(centres - script.place - before, axis=1)
    lifted = centres[:, 2] > area.table + solid.lift + unit / 2
    return np.asarray(firm & (slipped < 0.5 * unit / load) & lifted)
