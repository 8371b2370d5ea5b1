"""From the tables of a task, which name quantities, to its hooks, its spaces and its roles."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any

import mujoco
import numpy as np
from mujoco.batch import Batch

from hac.errors import InputError
from hac.mjcf.anatomy import find, hand_sites, names, posed, robot_bodies, simple_joints
from hac.mjcf.quantities import body_of, entry_names, joint_entries, parse_quantity, switch_names
from hac.robots.description import JOINTS, Description
from hac.robots.scenes.assembly import BLOCK
from hac.robots.scenes.casting import Cast, cast_roles, placed_body
from hac.robots.scenes.sections import Sections
from hac.robots.schema.parts import Table, Targets
from hac.runtime.sensing import AXES, MOTIONS, Quantity, Reader
from hac.settings import merge
from hac.task.goals import GoalSpace
from hac.task.task import Point

Entries = dict[Quantity, int]  # where the state has each quantity
Fields = dict[str, Any]  # of a MujocoTask


def lay_out(task: Description) -> Fields:
    """The fields that give a task hooks, if its `goal` is a table, and its `cast`."""
    if isinstance(task.goal, Mapping):
        sections = Sections(task, task.goal)
        return _from_tables(task, sections, cast_roles(task, sections))
    if not isinstance(task.goal, GoalSpace):
        raise InputError(f"{task.name}: `goal` is a table or a hac.GoalSpace.")
    if task.achieve is None:
        raise InputError(f"{task.name}: a `goal` that is a GoalSpace needs `achieve`.")
    if table := _as_table(task):  # it may have a part for a role, though it does not say so
        cast = cast_roles(task, sections := Sections(task, table))
        fits = list(cast.goals) == list(sections.goals) or not (task.draw_goals or task.expert)
        if task.trained or (cast.senses and fits):
            return _from_tables(task, sections, cast)
    if task.on or task.released or task.senses or task.handles:
        raise InputError(
            f"{task.name}: `on`, `released`, `senses` and `handles` need to know what the "
            "goal is about. Give `goal` as a table, as in TOML, and leave out the hooks."
        )
    observe = task.observe
    if observe is JOINTS:
        observe = _as_trained(task, replace(JOINTS, quantities=_state_of_things(task)), [])
    return {"cast": Cast({}), "observe": observe}


def _from_tables(task: Description, sections: Sections, cast: Cast) -> Fields:
    model, goals, subgoals = task.compiled, cast.goals, sections.subgoals
    robot, body = robot_bodies(model), None if cast.tabletop else placed_body(goals)
    pushed = body is not None and not robot[body]
    hand = [] if cast.tabletop else _hand(task, pushed)

    extra = [] if list(goals) == hand else list(hand)
    if pushed:
        extra.append(parse_quantity(model, f"body.{model.body(body).name}.z", task.name))
    extra += [each for each in sections.starts if each.derived]  # such as a mocap body's place
    extra += _state_of_things(task)
    extra = [q for q in dict.fromkeys([*extra, *subgoals]) if q not in goals or q in hand]
    observe = Reader(extra, ("qpos", "qvel"), cast.senses)
    observe = _as_trained(task, observe, [str(each) for each in subgoals if each not in goals])
    observed = {name: entry for entry, name in enumerate(entry_names(model, observe))}
    entries = {each: observed[str(each)] for each in extra if str(each) in observed}
    entries |= {each: index - len(goals) for index, each in enumerate(goals)}
    subgoals = subgoals if subgoals.keys() <= entries.keys() else {}

    radius = cast.tabletop.radius if cast.tabletop else sections.success.radius
    nearness = sections.nearness.radius
    ranges = {str(each): ends for each, ends in sections.starts.items()}
    fields: Fields = {
        "cast": cast,
        "start": ranges if isinstance(task.start, Mapping) else task.start,
        "observe": observe,
        "achieve": Reader(list(goals)),
        "derived": bool(cast.senses or callable(task.start)) or any(q.derived for q in entries),
        "goal": _space(model, goals, radius, entries, cast),
        "subgoal": _space(model, subgoals, nearness, entries, Cast({})) if subgoals else None,
        "hold": sections.success.hold,
        "min_distance": sections.success.min_distance,
        "settings": merge({"hac": {"planner": True}} if task.maze else {}, task.settings),
        "points": task.points or _points({q: entries[q] for q in [*goals, *subgoals]}),
        "joints": task.joints or {e: q.name for q, e in entries.items() if q.part == "pos"},
    }
    if pushed or cast.tabletop:
        fields["camera"] = task.camera or _facing_the_robot(task, goals)
    if (base := task.action_table.base) is not None:
        fields["settings"] = merge({"hac": {"layers": 3}}, task.settings)
        fields["camera"] = task.camera or _over_the_room(task, base, goals)
    if pushed and hand and set(hand) <= set(entries):
        placed = [q for q in goals if (q.kind, q.owner) == ("body", body) and q.part in AXES]
        fields["hand"] = [entries[each] for each in hand[: len(placed)]]
    if cast.senses and next(iter(goals)).part in MOTIONS:
        fields["settings"] = merge({"hac": {"layers": 1}}, task.settings)  # nothing is far off
    elif cast.travels or (body is not None and robot[body]):
        fields["navigation"] = True
    return fields


def _state_of_things(task: Description) -> list[Quantity]:
    """Every switch, and the x and y of a maze's blocks."""
    keys = [f"switch.{name}" for name in switch_names(task.compiled)]
    blocks = range(1, 1 + len(task.floor_plan.places_of("O"))) if task.floor_plan else ()
    keys += [f"body.{BLOCK}{number}.{axis}" for number in blocks for axis in "xy"]
    return [parse_quantity(task.compiled, key, task.name) for key in keys]


def _as_trained(task: Description, observe: Reader, subgoals: list[str]) -> Reader:
    """Only the entries that a policy knows. If it names none, they are the joints and subgoals."""
    if not task.trained:
        return observe
    wanted = task.trained.state_names[: -task.trained.goal_size]
    wanted = wanted or joint_entries(task.compiled) + subgoals
    given = entry_names(task.compiled, observe)
    kept = [given.index(name) for name in wanted if name in given]
    return observe if [given[entry] for entry in kept] == given else replace(observe, kept=kept)


def _as_table(task: Description) -> Table | None:
    """The goal of a task with hooks, if each entry of it is seen to be a quantity."""
    model, space = task.compiled, task.goal
    if task.observe is not JOINTS or task.subgoal or task.maze:
        return None
    if task.trained and not any(n.startswith(("body.", "joint.")) for n in task.trained.goal_names):
        return None
    if not task.trained and (task.walker or task.hand or space.clipped or space.angles):
        return None  # it has its own account of the state
    keys = [f"body.{body}.{axis}" for body in names(model, "body")[1:] if body for axis in AXES]
    joints = [model.joint(joint).name for joint in simple_joints(model)]
    keys += [f"joint.{joint}.pos" for joint in joints if joint]
    known, same = Reader([parse_quantity(model, key, task.name) for key in keys]), np.zeros((0, 1))
    with suppress(Exception), np.errstate(all="ignore"):  # `Rules` tells of a hook's faults
        batch = Batch(model, 4, 1)
        batch.qpos[:] += np.random.default_rng(0).normal(0, 0.1, batch.qpos.shape)
        for _ in range(2):  # a computed field is zero until the pass after its first use
            batch.forward(stage=mujoco.mjtStage.mjSTAGE_VEL)
            achieved, values = np.asarray(task.achieve(batch)), known(batch)
        same = np.isclose(achieved[:, :, None], values[:, None], rtol=0, atol=1e-9).all(axis=0)
    if not same.any(axis=1).all() or space.entries != list(range(-len(same), 0)):
        return None
    table: dict[str, Any] = {"radius": space.radius} if space.radius else {}
    for at, *ends, tolerance in zip(same.argmax(1), *space.bounds, space.tolerance, strict=True):
        table[keys[at]] = {"range": ends} | ({} if space.radius else {"threshold": tolerance})
    return table


def _hand(task: Description, pushes: bool) -> list[Quantity]:
    """The x, y and z of the site that actions move, or else of the one that seems to push."""
    model, site, where = task.compiled, task.action_table.site, f"{task.name}: [action]"
    sites = hand_sites(model, robot_bodies(model)) if pushes else []
    sites = sites if site is None else [find(model, "site", site, f"{where} `site`")]
    if len(sites) != 1:
        return []
    return [parse_quantity(model, f"site.{model.site(sites[0]).name}.{a}", where) for a in AXES]


def _facing_the_robot(task: Description, goals: Targets) -> tuple[float, ...]:
    """A camera on the far side of the objects' goals, where the arm does not hide them."""
    model, data = task.compiled, posed(task.compiled, task.key)
    placed = [target.range for each, target in goals.items() if each.kind == "body"]
    ranges = np.array((placed or task.action_table.workspace or [(0.0, 1.0)] * 2)[:2])
    (x, y), z = ranges.mean(axis=1), max(data.xpos[body_of(model, each), 2] for each in goals)
    east, north, _ = data.xpos[robot_bodies(model).argmax()] - [x, y, 0]
    distance = 1.6 * np.hypot(east, north) + np.ptp(ranges, axis=1).max()
    azimuth = np.degrees(np.arctan2(north, east)) + (30 if placed else 110)
    return x, y, z + 0.1 * distance, distance, azimuth, -25


def _over_the_room(task: Description, base: str, goals: Targets) -> tuple[float, ...]:
    """A camera that has the robot's start and the objects' goals side by side."""
    data, goal = posed(task.compiled, task.key), [np.mean(t.range) for t in goals.values()][:3]
    (x, y, z), way = (data.body(base).xpos + goal) / 2, goal - data.body(base).xpos
    azimuth = np.degrees(np.arctan2(way[1], way[0])) + 80
    return x, y, z, 1.1 * np.linalg.norm(way) + 1.2, azimuth, -35


def _space(
    model: mujoco.MjModel, targets: Targets, radius: float | None, entries: Entries, cast: Cast
) -> GoalSpace:
    """What has a threshold of its own is a term apart. It comes after the ball, or an object's."""
    thresholds = [target.threshold or radius or 0 for target in targets.values()]
    own = sum(bool(target.threshold) for target in targets.values())
    groups = [len(targets) - own] + [1] * own if 0 < own < len(targets) else []
    angles = {n: q for n, q in enumerate(targets) if q.wraps(model, targets[q].range)}
    loads = cast.tabletop.loads if cast.tabletop else {}
    turns = angles.values() if loads else ()
    symmetries = [loads[q.name].solid.symmetry if q.part == "yaw" else 1 for q in turns]
    return GoalSpace(
        low=[target.range[0] for target in targets.values()],
        high=[target.range[1] for target in targets.values()],
        threshold=thresholds if own else None,
        radius=None if own else radius,
        entries=[entries[quantity] for quantity in targets],
        angles=list(angles),
        symmetries=symmetries,
        groups=cast.groups or groups,
    )


def _points(entries: Entries) -> list[Point]:
    places: dict[str, dict[str, int]] = {}
    for quantity, entry in entries.items():
        if quantity.part in AXES:
            places.setdefault(f"{quantity.kind}.{quantity.name}", {})[quantity.part] = entry
    return [Point(at.get("x"), at.get("y"), at.get("z"), name) for name, at in places.items()]
