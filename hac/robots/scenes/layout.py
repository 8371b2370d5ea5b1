"""From the tables of a task, which name quantities, to its hooks, its spaces and its roles."""

from collections.abc import Mapping
from typing import Any

import mujoco
import numpy as np
from mujoco.batch import Batch

from hac.arrays import Array
from hac.errors import InputError
from hac.mjcf.actuators import find_trunks
from hac.mjcf.anatomy import (
    SLIDE,
    find,
    free_joint,
    hand_sites,
    joints_above,
    lineage,
    names,
    posed,
    robot_bodies,
)
from hac.mjcf.chassis import Chassis
from hac.mjcf.quantities import FORMS, parse_quantity, read_section
from hac.robots.scenes.casting import Cast, Grasping, cast_base
from hac.robots.schema.maze import FloorPlan
from hac.robots.schema.parts import (
    Action,
    Maze,
    Nearness,
    Piles,
    Senses,
    Success,
    Target,
    Targets,
    read_part,
    read_range,
)
from hac.runtime.sensing import AXES, MOTIONS, Quantity, Reader
from hac.settings import check, merge, plain
from hac.task.goals import GoalSpace
from hac.task.task import Point, Walker

Table = Mapping[str, Any]


def lay_out(task: Any, model: mujoco.MjModel, key: int) -> dict[str, Any]:
    """The fields of a MujocoTask with hooks, for a `task` whose `goal` is a table."""
    name, robot = task.name, robot_bodies(model)
    own = {word: getattr(task, word) for word in ("hold", "min_distance", "on", "released")}
    table = {word: value for word, value in own.items() if value} | dict(task.goal)
    goals, success = _targets(model, table, Success, f"{name}: [goal]")
    subgoals, nearness = _targets(model, task.subgoal or {}, Nearness, f"{name}: [subgoal]")
    start = task.start if isinstance(task.start, Mapping) else {}
    piles = read_part(
        {w: start[w] for w in Piles.__struct_fields__ if w in start}, Piles, f"{name}: [start]"
    )
    start = {word: value for word, value in start.items() if word not in Piles.__struct_fields__}
    starts = read_section(model, start, f"{name}: [start]", read_range)
    if task.maze is not None:
        goals = _maze_goals(model, task.maze, [*starts, *goals], success, name) | goals
    if not goals:
        raise InputError(f"{name}: [goal] must name at least one quantity: {FORMS}.")
    named, action = [*goals, *subgoals], read_part(task.action or {}, Action, f"{name}: [action]")
    stated = bool(
        task.states_roles
        or success.on
        or success.released
        or piles != Piles()
        or any(quantity.part in MOTIONS for quantity in named)
    )
    # A plain file of version 1 keeps the state that its runs were trained on.
    later = bool(
        stated
        or task.has_later_parts
        or (success, nearness) != (Success(), Nearness())
        or any(quantity.kind != "joint" for quantity in starts)
        or any(quantity.part in ("yaw", "tilt") for quantity in named)
    )
    trunks, body = find_trunks(model, robot), _placed_body(goals) if later else None
    things = [quantity for quantity in goals if not robot[_body_of(model, quantity)]]
    cast, groups = Cast(), []
    if stated and action.gripper and things and all(q.kind in ("body", "joint") for q in things):
        grasping = Grasping(model, key, action, goals, success, name)
        goals, groups = grasping.goals, grasping.groups
        cast, body = grasping.cast(task.handles or {}, starts, piles, success.radius), None
    elif success.on or success.released or task.handles or piles != Piles():
        raise InputError(
            f"{name}: `on`, `released`, `on_another`, `on_a_goal` and [handles] are for objects in "
            '[goal] that a gripper moves. They need [action] mode = "hand", with its `gripper`.'
        )
    elif stated and trunks:
        body = next((q.owner for q in goals if _is_of_a_base(model, q, trunks)), body)
        trunk = body if body is not None and robot[body] else trunks[0]
        goals = dict(sorted(goals.items(), key=lambda item: _rank(item[0], body)))
        leading = [q for q in goals if _rank(q, trunk) < 6 and trunk == body]
        leading = [q for q in leading if (q.part in AXES) == (leading[0].part in AXES)]
        senses = read_part(task.senses or {}, Senses, f"{name}: [senses]")
        period, chassis = task.substeps * model.opt.timestep, Chassis(model, trunk, key)
        cast = cast_base(chassis, {q: goals[q] for q in leading}, period, senses.onboard)
    elif task.senses:
        raise InputError(f"{name}: [senses] is for a robot that travels, and this one is fixed.")
    goals = dict(sorted(goals.items(), key=lambda item: _rank(item[0], body)))
    is_object = body is not None and not robot[body]
    hand = _hand(model, action, robot, name) if is_object or (action.site and not groups) else []
    extra = [] if list(goals) == hand else list(hand)
    if is_object:
        extra.append(parse_quantity(model, f"body.{model.body(body).name}.z", name))
    extra += [quantity for quantity in starts if quantity.derived]  # such as a mocap body's place
    extra = [q for q in dict.fromkeys([*extra, *subgoals]) if q not in goals or q in hand]
    # Targets and delayed actions come between what is observed and what is achieved.
    first = model.nq + model.nv if later else -len(extra) - len(goals)
    entries = {quantity: first + index for index, quantity in enumerate(extra)}
    entries |= {quantity: index - len(goals) for index, quantity in enumerate(goals)}

    fields: dict[str, Any] = {
        "start": start if isinstance(task.start, Mapping) else task.start,
        "observe": Reader(extra, ("qpos", "qvel"), cast.senses),
        "achieve": Reader(list(goals)),
        "derived": bool(cast.senses or callable(task.start)) or any(q.derived for q in entries),
        "goal": _space(model, goals, success, entries, groups),
        "subgoal": _space(model, subgoals, nearness, entries, []) if subgoals else None,
        "hold": success.hold,
        "min_distance": success.min_distance,
        "action": task.action or ({} if later else None),
        "settings": merge({"hac": {"planner": True}} if task.maze else {}, task.settings),
        "points": task.points or _points({q: entries[q] for q in [*goals, *subgoals]}),
        "joints": task.joints or {e: q.name for q, e in entries.items() if q.part == "pos"},
        "cast": cast if stated else None,
    }
    if is_object or groups:
        where = [q for q in goals if q.kind == "body"]
        fields["camera"] = task.camera or _facing_the_robot(model, key, where, goals, robot, action)
    if is_object and hand:
        placed = [q for q in goals if (q.kind, q.owner) == ("body", body) and q.part in AXES]
        fields["hand"] = [entries[quantity] for quantity in hand[: len(placed)]]
    elif body is not None and robot[body] and next(iter(goals)).part in MOTIONS:
        fields["settings"] = merge({"hac": {"layers": 1}}, task.settings)  # nothing is far off
    elif body is not None and robot[body]:
        fields["navigation"] = True
        if not stated and (joint := free_joint(model, body)) is not None:
            flies = Chassis(model, body, key).kind == "rotors"
            fields["walker"] = False if flies else _walker(model, joint, entries)
    return fields


def as_table(task: Any, model: mujoco.MjModel) -> Table | None:
    """The goal of a task with hooks, if each entry of it is seen to be a quantity."""
    space, batch, random = task.goal, Batch(model, 4, 1), np.random.default_rng(0)
    keys = [f"body.{body}.{axis}" for body in names(model, "body")[1:] if body for axis in AXES]
    keys += [
        f"joint.{j}.pos" for j in names(model, "joint") if j and model.joint(j).qpos0.size == 1
    ]
    quantities = [parse_quantity(model, key, task.name) for key in keys]
    batch.qpos[:] += random.normal(0, 0.1, batch.qpos.shape)
    for _ in range(2):  # a computed field is zero until the pass after its first use
        batch.forward(stage=mujoco.mjtStage.mjSTAGE_VEL)
        achieved, known = np.asarray(task.achieve(batch)), Reader(quantities)(batch)
    same = np.isclose(achieved[:, :, None], known[:, None], rtol=0, atol=1e-9).all(axis=0)
    if not same.any(axis=1).all() or space.entries != list(range(-space.size, 0)):
        return None
    targets = [
        {"range": [low, high]} | ({} if space.radius else {"threshold": tolerance})
        for low, high, tolerance in zip(space.low, space.high, space.tolerance, strict=True)
    ]
    table = dict(zip((keys[at] for at in same.argmax(axis=1)), targets, strict=True))
    return table | ({"radius": space.radius} if space.radius else {})


def _body_of(model: mujoco.MjModel, quantity: Quantity) -> int:
    bodies = {"joint": model.jnt_bodyid, "site": model.site_bodyid, "body": range(model.nbody)}
    return int(bodies[quantity.kind][quantity.owner]) if quantity.kind in bodies else 0


def _is_of_a_base(model: mujoco.MjModel, quantity: Quantity, trunks: list[int]) -> bool:
    """A base on slides may have a body for each, and then the last is the one to name."""
    if quantity.kind != "body" or quantity.part not in (*AXES, *MOTIONS):
        return False
    slides = model.jnt_type[joints_above(model, model.body_parentid[quantity.owner])] == SLIDE
    return bool(set(lineage(model, quantity.owner)) & set(trunks) and slides.all())


def _targets(
    model: mujoco.MjModel, table: Table, kind: type[Nearness], where: str
) -> tuple[Targets, Any]:
    """A section's quantities, and its other keys."""
    kinds = ("joint", "body", "site", "sensor")
    words = {key: value for key, value in table.items() if "." not in key and key not in kinds}
    keys = read_part(words, kind, where)

    def read(value: Any, where: str) -> Target:
        value = [value] * 2 if isinstance(value, int | float) else plain(value)
        target = check(value if isinstance(value, dict) else {"range": value}, Target, where)
        if keys.radius and target.threshold:
            raise InputError(f"{where}: has a `threshold`, and the section a `radius`. Keep one.")
        if not (keys.radius or target.threshold):
            raise InputError(
                f"{where}: needs a `threshold`, as in {{ range = {list(target.range)}, "
                "threshold = 0.05 }, or else the section needs a `radius`."
            )
        return target

    named = {key: value for key, value in table.items() if key not in words}
    return read_section(model, named, where, read), keys


def _maze_goals(
    model: mujoco.MjModel, table: Table, named: list[Quantity], success: Success, name: str
) -> Targets:
    where = f"{name}: [maze]"
    maze = read_part(table, Maze, where)
    place = [parse_quantity(model, f"body.{maze.body}.{axis}", where) for axis in "xy"]
    for quantity in set(place) & set(named):
        raise InputError(f"{where} gives {quantity}, so take it out of [start] and [goal].")
    if not success.radius:
        raise InputError(f"{name}: in a maze, [goal] needs a `radius`, such as {maze.cell / 4:g}.")
    ranges = np.transpose(FloorPlan(maze, where).bounds).tolist()
    return {q: Target(range=(low, high)) for q, (low, high) in zip(place, ranges, strict=True)}


def _placed_body(goals: Targets) -> int | None:
    """The first body that is free to travel, and whose x and y are both in the goal."""
    for quantity in goals:
        parts = {other.part for other in goals if other[:2] == quantity[:2]}
        if quantity.kind == "body" and not quantity.derived and parts >= {"x", "y"}:
            return quantity.owner
    return None


def _rank(quantity: Quantity, body: int | None) -> int:
    """That body's x, y and z begin the goal, in this order; or else its velocities do."""
    order = (*AXES, *MOTIONS)
    own = (quantity.kind, quantity.owner) == ("body", body) and quantity.part in order
    return order.index(quantity.part) if own else len(order)


def _hand(model: mujoco.MjModel, action: Action, robot: Array, name: str) -> list[Quantity]:
    """The x, y and z of the hand, if it is known."""
    where, site = f"{name}: [action] `site`", action.site
    sites = hand_sites(model, robot) if site is None else [find(model, "site", str(site), where)]
    if len(sites) != 1:
        return []
    return [parse_quantity(model, f"site.{model.site(sites[0]).name}.{a}", where) for a in AXES]


def _facing_the_robot(
    model: mujoco.MjModel,
    key: int,
    placed: list[Quantity],
    goals: Targets,
    robot: Array,
    action: Action,
) -> tuple[float, float, float, float, float, float]:
    """A camera on the far side of the objects' goals, where the arm does not hide them."""
    data = posed(model, key)
    ranges = np.array(
        [goals[quantity].range for quantity in placed[:2]] or (action.workspace or [[0, 1]] * 2)[:2]
    )
    (x, y), z = ranges.mean(axis=1), data.xpos[_body_of(model, next(iter(goals))), 2]
    east, north, _ = data.xpos[robot.argmax()] - [x, y, 0]
    distance = 1.6 * np.hypot(east, north) + np.ptp(ranges, axis=1).max()
    return (
        x,
        y,
        z + 0.1 * distance,
        distance,
        np.degrees(np.arctan2(north, east)) + (30 if placed else 110),
        -25,
    )


def _walker(model: mujoco.MjModel, joint: int, entries: dict[Quantity, int]) -> Walker:
    tree = model.body_treeid[model.jnt_bodyid[joint]]
    position, velocity = int(model.jnt_qposadr[joint]), model.nq + int(model.jnt_dofadr[joint])
    joint_of = np.searchsorted(model.jnt_qposadr, np.arange(model.nq), side="right") - 1
    trees = np.concatenate([model.body_treeid[model.jnt_bodyid[joint_of]], model.dof_treeid])
    hidden = [position, position + 1, *np.flatnonzero(trees != tree).tolist()]
    for quantity, entry in entries.items():
        if (
            quantity.kind == "sensor"
            or quantity.part in ("x", "y", "yaw")
            or model.body_treeid[_body_of(model, quantity)] != tree
        ):
            hidden.append(entry)
    return Walker(orientation=position + 3, velocity=velocity, hidden=hidden)


def _space(
    model: mujoco.MjModel,
    targets: Targets,
    keys: Nearness,
    entries: dict[Quantity, int],
    groups: list[int],
) -> GoalSpace:
    return GoalSpace(
        low=[target.range[0] for target in targets.values()],
        high=[target.range[1] for target in targets.values()],
        threshold=None if keys.radius else [target.threshold or 0 for target in targets.values()],
        radius=keys.radius,
        entries=[entries[quantity] for quantity in targets],
        angles=[n for n, q in enumerate(targets) if q.wraps(model, targets[q].range)],
        groups=groups,
    )


def _points(entries: dict[Quantity, int]) -> list[Point]:
    places: dict[str, dict[str, int]] = {}
    for quantity, entry in entries.items():
        if quantity.part in AXES:
            places.setdefault(f"{quantity.kind}.{quantity.name}", {})[quantity.part] = entry
    return [Point(at.get("x"), at.get("y"), at.get("z"), name) for name, at in places.items()]
