"""Tasks in which an arm picks objects up: to a point, into a tower, or to places on the table."""

import itertools
from typing import Any, NamedTuple

import numpy as np

from hac.arrays import Array
from hac.errors import InputError
from hac.mjcf.anatomy import PLANE, free_joint, posed, solid_geoms
from hac.mjcf.fingers import SAMPLES, Fingers
from hac.mjcf.shapes import Surfaces
from hac.robots.scenes.casting import MAX_OBJECTS
from hac.robots.scenes.tabletop import Solid
from hac.robots.task import MujocoTask
from hac.scaffold.arms.gripping import PERIOD, Gripping, write_action
from hac.scaffold.arms.script import Script
from hac.scaffold.draft import Draft, rounded
from hac.scaffold.importing import mending

DOWN = np.array([0, 0, -1.0])
STEPS_FOR_EACH = 70  # object, and as many again to spare
RIM = 1.25  # objects' widths between where they lie and the edge of the workspace
OFFSETS = np.linspace(-0.45, 0.45, 7)  # of the trial grasps from the pinch, in objects' widths
DENSITY = 500  # kg/m³, as of wood


class Area(NamedTuple):
    pose: Array  # with the open hand over the middle
    ends: Array  # (2, 2) the least and the most x and y of an object
    table: float
    top: float  # the highest that the hand gets, all over it
    turns: bool


def draft_objects(draft: Draft, kind: str, asked_site: str | None, asked: int | None) -> None:
    count = 1 if kind == "pick" else 2 if asked is None else asked
    if not 1 + (kind == "stack") <= count <= MAX_OBJECTS:
        raise InputError(f"--objects must be from {1 + (kind == 'stack')} to {MAX_OBJECTS}.")
    hand = Gripping(draft, asked_site)
    solids = _own_objects(draft, hand, count)
    widths = [solid.width for solid in solids.values()] or [hand.width]
    hand.fit(float(np.mean(widths)), max(widths))
    unit = hand.width
    heights = [solid.below + solid.above for solid in solids.values()] or [unit] * count
    tallest = {"pick": 0, "stack": sum(heights[:-1]), "arrange": 2 * max(heights)}[kind]
    _add_table(draft, hand)
    area = _find_area(hand, solids, count, tallest + max(heights) + 0.5 * unit)
    keyframe = mending.add_keyframe(draft, area.pose, "ready")
    floor = area.table + hand.tips + 0.15 * unit
    workspace = np.column_stack([area.ends + RIM * unit * np.array([[-1], [1]]), [floor, area.top]])
    tables: dict[str, Any] = {"keyframe": keyframe, "action": hand.action(workspace, area.turns)}
    tables["boxes"] = [] if solids else _blocks(draft, area, count, unit)
    names = list(solids) or [box["name"] for box in tables["boxes"]]
    _prove(hand, tables, names if solids else names[:1], area)

    substeps = draft.substeps(PERIOD)
    period, steps = substeps * draft.model.opt.timestep, STEPS_FOR_EACH * (count + (count > 1))
    listed = ", ".join(names)
    draft.summary = {
        "pick": f"An arm picks {listed} up, and brings it to a point on the table or in the air.",
        "stack": f"An arm builds a tower of {listed}, and lets go.",
        "arrange": f"An arm puts {listed} in their places on the table, and lets go.",
    }[kind]
    draft.write("keyframe", keyframe, "the open hand over the table")
    draft.write("substeps", substeps, f"{1 / period:.3g} actions a second")
    draft.write("max_steps", steps, f"{steps * period:.3g} seconds")
    write_action(draft, tables["action"])
    for box in tables["boxes"]:
        draft.section("[[box]]")
        for key, value in box.items():
            draft.write(key, value, "half sizes, to suit the gripper" * (key == "size"))
    _write_starts_and_goals(draft, kind, names, area, unit, heights[0], period)


def _write_starts_and_goals(
    draft: Draft, kind: str, names: list[str], area: Area, unit: float, height: float, period: float
) -> None:
    draft.section("[start]", "drawn so that none overlap")
    for name in names:
        for axis, ends in zip("xy", area.ends.T, strict=True):
            draft.write(f"body.{name}.{axis}", ends)
        if area.turns:
            draft.write(f"body.{name}.yaw", [-3.14, 3.14])
    if kind == "arrange" and len(names) > 1:
        draft.write("on_another", 0.25, "the share of objects that start on another")
        draft.write("on_a_goal", 0.25, "and of goals that lie where another object starts")
    draft.section("[goal]")
    for name in names if kind == "arrange" else names[:1]:
        for axis, ends in zip("xy", area.ends.T, strict=True):
            draft.write(f"body.{name}.{axis}", ends)
    if kind == "pick":
        top = min(area.table + 4 * unit + height / 2, area.top - 0.5 * unit)
        draft.write(f"body.{names[0]}.z", np.round([area.table, top], 3), "from the table up")
    if kind == "stack":
        draft.write("on", dict(zip(names[1:], names, strict=False)), "centre over centre")
    draft.write("radius", rounded(unit / 2), "metres, for each object")
    if kind == "pick":
        draft.write("min_distance", rounded(1.5 * unit), "so that it must always be moved")
    else:
        draft.write("released", True, "all are at rest, and the robot touches none")
    hold = 5 if kind == "pick" else 10
    draft.write("hold", hold, f"for {hold * period:.2g} s")


def _own_objects(draft: Draft, hand: Gripping, count: int) -> dict[str, Solid]:
    """The scene's first loose bodies, the widest first."""
    model, robot, keys = draft.model, draft.robot, draft.keyframes()
    loose = [b for b in range(model.nbody) if free_joint(model, b) is not None and not robot[b]]
    if 0 < len(loose) < count:
        raise InputError(
            f"{draft.name} has {len(loose)} loose bodies, and the task needs {count}. Add more to "
            "the scene, lower --objects, or take them all out to get blocks."
        )
    names = [draft.named("body", body) for body in loose[:count]]
    data = posed(draft.model, keys[0] if keys else -1)
    solids = {
        name: Solid.measure(draft.model, data, body, draft.name)
        for name, body in zip(names, loose, strict=False)
    }
    for name, solid in solids.items():
        solid.require_grip(hand.fingers.span, f"{draft.name}: {name}")
    return dict(sorted(solids.items(), key=lambda item: -round(item[1].radius, 3)))


def _add_table(draft: Draft, hand: Gripping) -> None:
    model, arm = draft.model, hand.arm
    fixed = solid_geoms(model, model.body_treeid < 0)
    apart = fixed[model.body_rootid[model.geom_bodyid[fixed]] != model.body_rootid[arm.body]]
    if not ((model.geom_rbound[apart] > 0.2 * arm.reach).any() or PLANE in model.geom_type[fixed]):
        hangs = arm.places[:, 2].mean() < arm.shoulder[2] - 0.3 * arm.reach
        draft.add_floor(round(arm.shoulder[2] - 0.7 * arm.reach if hangs else 0, 3))
        mending.free_jammed_links(draft)
    hand.look_again()


def _find_area(hand: Gripping, solids: dict[str, Solid], count: int, needed: float) -> Area:
    """The largest level stretch over which the hand can point down, from low up to `needed`."""
    arm, unit, seeds = hand.arm, hand.width, hand.seeds()
    surfaces, data = Surfaces(arm.model), posed(arm.model, qpos=seeds[0])
    lying = [data.xpos[solid.body] + [0, 0, solid.above] for solid in solids.values()]
    ahead = (np.mean(lying, axis=0) if lying else arm.place(seeds[0])) - arm.shoulder
    bearing = np.pi / 2 * np.rint(np.arctan2(ahead[1], ahead[0]) / (np.pi / 2))
    sky = lying[0][2] if lying else arm.shoulder[2] + 0.5 * arm.reach
    room = max([solid.radius for solid in solids.values()] + [0.7 * unit])
    wanted = (2.5 + 0.35 * count) * room / 0.7
    corners = np.array(list(itertools.product((-1, 1, 0), repeat=2)))
    tops = sorted({max(needed, 3.5 * unit), max(needed, 2.5 * unit)}, reverse=True)
    for turn, top, share in itertools.product((0, 1, -1, 2), tops, (1, 0.8, 0.65, 0.5, 0.4)):
        outward = np.array([np.cos(bearing + turn * np.pi / 2), np.sin(bearing + turn * np.pi / 2)])
        half = share * wanted * (1.2 - 0.5 * np.abs(outward))
        if np.prod(2 * half / (2 * room) + 1) < 2.5 * count:  # they would hardly fit
            continue
        middles = [
            arm.shoulder[:2] + far * arm.reach * outward
            for far in (0.55, 0.48, 0.62, 0.41, 0.7, 0.34, 0)
        ]
        for middle in (
            [np.mean(lying, axis=0)[:2]] * bool(lying and not turn) + middles if lying else middles
        ):
            places = middle.round(2) + (half + RIM * unit) * corners
            heights = [surfaces.under(np.array([*place, sky])) for place in places]
            level = np.ptp(heights + [surfaces.under(each) for each in lying[:1]]) < 1e-3
            if level and (found := _sweep(hand, seeds, places, heights[0], top, outward)):
                ends = (middle.round(2) + np.array([-half, half])).round(3)
                return Area(found[0], ends, heights[0], *found[1:])
    raise InputError(
        f"{hand.draft.name}: no level area of table was found that holds {count} objects "
        f"{unit:.2g} m wide, and over which the gripper can point down, up to {needed:.2g} m above "
        "it. Use fewer objects, or put a table within its reach in the MJCF."
    )


def _sweep(
    hand: Gripping, seeds: list[Array], places: Array, table: float, needed: float, outward: Array
) -> tuple[Array, float, bool] | None:
    """A start over the last place, the top of the workspace, and whether the hand turns."""
    low, arm = table + hand.tips + 0.2 * hand.width, hand.arm
    start, found = np.array([*places[-1], table + needed]), []
    for seed in seeds:
        if (pose := hand.solve(seed, start, DOWN, np.append(outward, 0), turned=False)) is not None:
            for closing in (sign * each for sign in (1, -1) for each in np.eye(3)[:2]):
                if (turned := hand.solve(pose, start, DOWN, closing)) is not None:
                    found.append((_slack(hand, turned), turned, closing))
            found = found or [(0.0, pose, np.append(outward, 0))]
            break
    if not found:
        return None
    turns, (_, pose, closing) = len(found) > 1, max(found, key=lambda each: round(each[0], 2))

    def covers(height: float) -> bool:
        solved = (
            hand.solve(pose, np.array([*place, height]), DOWN, closing, turns) for place in places
        )
        return all(each is not None and arm.ease(each) > 1e-4 for each in solved)

    if not (covers(low) and covers(table + needed)):
        return None
    tops = [table + max(needed, 3.5 * hand.width) + more * hand.width for more in (2, 1, 0)]
    top = next((top for top in tops if covers(top)), table + needed)
    higher = hand.solve(
        pose, np.array([*places[-1], min(top, table + 4 * hand.width)]), DOWN, closing, turns
    )
    return pose if higher is None else higher, round(top, 3), turns


def _slack(hand: Gripping, pose: Array) -> float:
    """How far the last joint can turn, whichever way, up to a little over a right angle."""
    arm = hand.arm
    angle = pose[arm.positions[-1]]
    return float(min(angle - arm.hard[0][-1], arm.hard[1][-1] - angle, 2.6))


def _blocks(draft: Draft, area: Area, count: int, unit: float) -> list[dict[str, Any]]:
    columns = int(np.ceil(np.sqrt(count)))
    spots = itertools.product(
        *(np.linspace(low, high, max(columns, 2)) for low, high in area.ends.T)
    )
    return [
        {
            "name": draft.unused("body geom joint", f"block{number + 1}"),
            "size": [unit / 2] * 3,
            "pos": np.round([*spot, area.table + unit / 2], 4).tolist(),
            "mass": max(rounded(DENSITY * unit**3), 0.001),
        }
        for number, spot in zip(range(count), spots, strict=False)
    ]


def _prove(hand: Gripping, tables: dict[str, Any], names: list[str], area: Area) -> None:
    """Fix the model until a script can lift each object."""
    for _ in hand.fixes():
        held = np.array([_lifts(hand, tables, name, area) for name in names])
        if held.all(axis=0).sum() >= 3:
            return
    name = names[held.sum(axis=1).argmin()]
    raise InputError(
        f"{hand.draft.name}: the gripper cannot hold {name}: with stiffer friction, a higher gain "
        f"and flat pads, {held.sum(axis=1).min()} of {len(OFFSETS)} scripted grasps lifted it. "
        f"Check the force limit of {hand.actuator}, its friction, and the object's mass."
    )


def _lifts(hand: Gripping, tables: dict[str, Any], name: str, area: Area) -> Array:
    """Which of the grasps at `OFFSETS` keep hold of twice the object's mass, when shaken."""
    draft, unit = hand.draft, hand.width
    goal = {f"body.{name}.{axis}": area.ends[:, n] for n, axis in enumerate("xy")} | {
        "radius": 1e-6
    }
    sizes: Any = {"substeps": draft.substeps(PERIOD), "max_steps": 1000, "version": 2}
    task = MujocoTask(name=draft.name, model=draft.spec, goal=goal, **sizes, **tables).laid_out()
    script, model = Script(task, len(OFFSETS)), task.compiled
    batch, body, data = script.batch, model.body(name).id, posed(model, task.key)
    closing = data.xmat[hand.palm].reshape(3, 3) @ hand.fingers.closing
    solid = Solid.measure(model, data, body, draft.name)
    for other in set(range(model.nbody)) - {body}:  # out of the way
        if (joint := free_joint(model, other)) is not None:
            batch.qpos[:, model.jnt_qposadr[joint]] += 100 + other
    half = (np.arctan2(closing[1], closing[0]) - solid.narrow) / 2
    at, above = model.jnt_qposadr[free_joint(model, body)], script.place.copy()
    turn = data.xquat[body]
    batch.qpos[:, at + 3 : at + 7] = np.cos(half) * turn + np.sin(half) * turn[::-1] * [
        -1,
        -1,
        1,
        1,
    ]
    batch.qpos[:, at : at + 3] = [*above[0, :2], area.table + solid.below]
    batch.expand("body_mass")[:, body] *= 2
    batch.settle(script.worlds.everyone)
    centres = batch.xipos[:, body]
    script.go(above, 1, shut=False)
    grasp = centres + OFFSETS[:, None] * unit * closing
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
    return np.asarray(
        firm & (slipped < 0.25 * unit) & (centres[:, 2] > area.table + solid.below + unit / 2)
    )
