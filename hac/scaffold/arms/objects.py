"""Tasks in which an arm picks objects up: to a point, into a tower, or to places on the table."""

import itertools
from typing import Any, NamedTuple

import mujoco
import numpy as np

from hac.arrays import Array
from hac.errors import InputError
from hac.mjcf.anatomy import free_joint, posed
from hac.mjcf.fingers import SAMPLES, Fingers
from hac.robots.scenes.solids import Solid
from hac.robots.scenes.things import MAX_OBJECTS
from hac.scaffold.arms.gripping import PERIOD, Gripping
from hac.scaffold.arms.table import DOWN, Table, add_table, block, write_boxes
from hac.scaffold.draft import Draft, rounded

SECONDS_FOR_EACH = 5.6  # object, and as many again to spare
RIM = 1.25  # objects' widths between where they lie and the edge of the workspace
OFFSETS = np.linspace(-0.45, 0.45, 7)  # of the trial grasps from the pinch, in objects' widths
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
    if not 1 + (kind == "stack") <= count <= MAX_OBJECTS:
        raise InputError(f"--objects must be from {1 + (kind == 'stack')} to {MAX_OBJECTS}.")
    hand = Gripping(draft, asked_site)
    solids = _own_objects(draft, hand, count)
    hand.fit([solid.width for solid in solids.values()] or [hand.width])
    unit = hand.width
    heights = [solid.below + solid.above for solid in solids.values()] or [unit] * count
    tallest = {"pick": 0, "stack": sum(heights[:-1]), "arrange": 2 * max(heights)}[kind]
    add_table(draft)
    area = _find_area(hand, solids, count, tallest + max(heights) + 0.5 * unit)
    floor = area.table + hand.tips + 0.15 * unit
    workspace = np.column_stack([area.ends + RIM * unit * np.array([[-1], [1]]), [floor, area.top]])
    action, boxes = hand.action(workspace, area.turns), [] if solids else _blocks(hand, area, count)
    names = list(solids) or [box["name"] for box in boxes]
    _prove(hand, area, names if solids else names[:1], action=action, boxes=boxes)

    draft.summary = SUMMARIES[kind].format(", ".join(names))
    seconds = SECONDS_FOR_EACH * (count + (count > 1))
    hand.write_action(area.pose, "the open hand over the table", seconds, action)
    write_boxes(draft, boxes, "to suit the gripper")
    draft.section("start", "drawn so that none overlap")
    for name in names:
        draft.write_ranges(f"body.{name}", area.ends)
        if area.turns:
            draft.write(f"body.{name}.yaw", [-3.14, 3.14])
    if kind == "arrange" and count > 1:
        draft.write("on_another", 0.25, "the share of objects that start on another")
        draft.write("on_a_goal", 0.25, "and of goals that lie where another object starts")
    _write_goal(draft, kind, names, area, unit, heights[0])


def _write_goal(
    draft: Draft, kind: str, names: list[str], area: Area, unit: float, height: float
) -> None:
    draft.section("goal")
    for name in names if kind == "arrange" else names[:1]:
        draft.write_ranges(f"body.{name}", area.ends)
    if kind == "pick":
        top = min(area.table + 4 * unit + height / 2, area.top - 0.5 * unit)
        draft.write(f"body.{names[0]}.z", np.round([area.table, top], 3), "from the table up")
        draft.write("min_distance", rounded(1.5 * unit), "so that it must always be moved")
    else:
        draft.write("released", True, "all are at rest, and the robot touches none")
    if kind == "stack":
        draft.write("on", dict(zip(names[1:], names, strict=False)), "centre over centre")
    draft.write("radius", rounded(unit / 2), "metres, for each object")
    draft.write_hold((5 if kind == "pick" else 10) * PERIOD)


def _own_objects(draft: Draft, hand: Gripping, count: int) -> dict[str, Solid]:
    """The scene's first loose bodies, the widest first."""
    if 0 < len(draft.loose) < count:
        raise InputError(
            f"{draft.name} has {len(draft.loose)} loose bodies, and the task needs {count}. Add "
            "more to the scene, lower --objects, or take them all out to get blocks."
        )
    solids = {}
    for body in draft.loose[:count]:
        name = draft.named("body", body)
        solids[name] = Solid.measure(draft.model, posed(draft.model, draft.key), body, draft.name)
        solids[name].require_grip(hand.fingers.span, f"{draft.name}: {name}")
    return dict(sorted(solids.items(), key=lambda item: -round(item[1].radius, 3)))


def _find_area(hand: Gripping, solids: dict[str, Solid], count: int, needed: float) -> Area:
    """The largest level stretch over which the hand can point down, from low up to `needed`."""
    unit, seeds = hand.width, hand.seeds()
    table = Table(hand.arm, seeds[0], [solid.body for solid in solids.values()])
    room = max([solid.radius for solid in solids.values()] + [0.7 * unit])
    wanted = (2.5 + 0.35 * count) * room / 0.7
    tops = sorted({max(needed, 3.5 * unit), max(needed, 2.5 * unit)}, reverse=True)
    for side, top, share in itertools.product(range(4), tops, (1, 0.8, 0.65, 0.5, 0.4)):
        half = share * wanted * (1.2 - 0.5 * np.abs(table.sides[side]))
        if np.prod(half / room + 1) < 2.5 * count:  # they would hardly fit
            continue
        for places, height in table.level(side, half + RIM * unit):
            if found := _sweep(hand, seeds, places, height, top):
                return Area((places[-1] + np.array([-half, half])).round(3), height, *found)
    raise InputError(
        f"{hand.draft.name}: no level area of table was found that holds {count} objects "
        f"{unit:.2g} m wide, and over which the gripper can point down, up to {needed:.2g} m above "
        "it. Use fewer objects, or put a table within its reach in the MJCF."
    )


def _sweep(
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


def _blocks(hand: Gripping, area: Area, count: int) -> list[dict[str, Any]]:
    columns, half = max(int(np.ceil(np.sqrt(count))), 2), np.full(3, hand.width / 2)
    spots = np.array(list(itertools.product(*np.linspace(area.ends[0], area.ends[1], columns).T)))
    return [block(hand.draft, f"block{n + 1}", half, spots[n], area.table) for n in range(count)]


def _prove(hand: Gripping, area: Area, names: list[str], **tables: Any) -> None:
    """Fix the model until a script can lift each object."""
    # With twice its mass, for a margin. An object that is near the gripper's limit has none.
    for load in itertools.chain((2 for _ in hand.fixes()), [1]):
        held = np.array([_lifts(hand, area, name, load, tables) for name in names])
        if held.all(axis=0).sum() >= 3:
            return
    name = names[held.sum(axis=1).argmin()]
    raise InputError(
        f"{hand.draft.name}: the gripper cannot hold {name}: with stiffer friction and a higher "
        f"gain, {held.sum(axis=1).min()} of {len(OFFSETS)} scripted grasps lifted it. "
        f"Check the force limit of {hand.actuator}, its friction, and the object's mass."
    )


def _lifts(hand: Gripping, area: Area, name: str, load: float, tables: dict[str, Any]) -> Array:
    """Which of the grasps at `OFFSETS` keep hold of `load` times its mass, when shaken."""
    goal = {f"body.{name}.{axis}": area.ends[:, n] for n, axis in enumerate("xy")}
    script, unit = hand.script(len(OFFSETS), area.pose, goal, **tables), hand.width
    model, batch, above = script.task.compiled, script.batch, script.place.copy()
    body, data = model.body(name).id, posed(model, script.task.key)
    closing = data.xmat[hand.palm].reshape(3, 3) @ hand.fingers.closing
    solid = Solid.measure(model, data, body, hand.draft.name)
    for other in set(range(model.nbody)) - {body}:  # out of the way
        if (joint := free_joint(model, other)) is not None:
            batch.qpos[:, model.jnt_qposadr[joint]] += 100 + other
    half, turn = (np.arctan2(closing[1], closing[0]) - solid.narrow) / 2, np.zeros(4)
    mujoco.mju_mulQuat(turn, np.array([np.cos(half), 0, 0, np.sin(half)]), data.xquat[body])
    at = model.jnt_qposadr[free_joint(model, body)]
    batch.qpos[:, at : at + 7] = [*above[0, :2], area.table + solid.below, *turn]
    batch.expand("body_mass")[:, body] *= load
    batch.settle(script.worlds.everyone)
    centres = batch.xipos[:, body]
    script.go(above, 1, shut=False)
    grasp = centres + OFFSETS[:, None] * min(unit, hand.opened - solid.width) * closing
    highest = area.table + solid.below + solid.above + hand.tips - 0.8 * hand.fingers.depth
    grasp[:, 2] = np.maximum(grasp[:, 2], highest)  # or the palm would land on a tall one
    script.go(np.column_stack([grasp[:, :2], above[:, 2]]), 2, shut=False)
    script.go(grasp, 12, shut=False, speed=0.7)
    script.go(grasp, 5, shut=True)
    before = centres - script.place
    for side in (0, 1, -1, 0):
        script.go(above + side * unit * np.array([1, 1, 0]), 4, shut=True)
    gaps = Fingers(model, hand.palm, model.actuator(hand.actuator).id, "", hand.opening).gaps
    openings = script.worlds.truth[:, script.hand.opening]
    firm = np.interp(openings, np.linspace(0, 1, SAMPLES), gaps) > 0.75 * solid.width
    slipped = np.linalg.norm(centres - script.place - before, axis=1)
    lifted = centres[:, 2] > area.table + solid.below + unit / 2
    return np.asarray(firm & (slipped < 0.5 * unit / load) & lifted)
