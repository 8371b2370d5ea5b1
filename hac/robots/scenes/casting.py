"""Gives the parts of a task their roles, and the state the entries that those read."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

import mujoco
import numpy as np

from hac.arrays import Array
from hac.errors import InputError
from hac.mjcf import anatomy
from hac.mjcf.actuators import find_trunks
from hac.mjcf.anatomy import SLIDE, find, joints_above, label, lineage, moved_by, subtree
from hac.mjcf.chassis import Chassis
from hac.mjcf.fingers import Fingers
from hac.mjcf.gaits import mirror_of, stride_of
from hac.mjcf.quantities import body_of, parse_quantity
from hac.mjcf.shapes import body_points, extent, grid
from hac.robots.description import Description
from hac.robots.scenes.mount import Mount, require_ways
from hac.robots.scenes.scenery import Scenery
from hac.robots.scenes.sections import Sections
from hac.robots.scenes.tabletop import Tabletop
from hac.robots.scenes.things import Load, Things
from hac.robots.schema.parts import Piles, Senses, Targets
from hac.runtime.driving import Direct
from hac.runtime.floor import Floor
from hac.runtime.riding import MOVES
from hac.runtime.roles.base import Base
from hac.runtime.roles.carrier import Carrier
from hac.runtime.roles.grasp import Gripper
from hac.runtime.sensing import AXES, MOTIONS, HandSenses, Pose, Quantity
from hac.task.spec import Roles


@dataclass
class Cast:
    """Attributes:
    goals: those of the task, in the order of the state, and `groups` each object's count.
    senses: blocks of entries that the state needs.
    roles: makes them, from the names of the whole state and from what actions do.
    remembered, cadence: the past actions that a base needs, and its clock's turns a second.
    travels: whether the goal is about a base.
    """

    goals: Targets
    groups: list[int] = field(default_factory=list)
    senses: list[Any] = field(default_factory=list)
    roles: Callable[[list[str], Direct], Roles] | None = None
    remembered: int = 0
    cadence: float = 0.0
    travels: bool = False
    tabletop: Tabletop | None = None
    warnings: list[str] = field(default_factory=list)


def cast_roles(task: Description, sections: Sections) -> Cast:
    """A gripper with things to move has a role, and so has a base that the goal is about.

    A policy's own roles, if the task is for one, decide instead.
    """
    model, goals, success = task.compiled, sections.goals, sections.success
    robot, warnings = anatomy.robot_bodies(model), []
    trained = task.trained and (task.trained.roles or Roles())
    things = {quantity.kind for quantity in goals if not robot[body_of(model, quantity)]}
    things |= {"body"} if success.inside else set()
    grips = task.action_table.gripper and things and things <= {"body", "joint", "switch"}
    keys = success.on, success.inside, success.upright, success.released, task.handles
    must_grip = any(keys) or sections.piles != Piles()
    if grips and (not trained or trained.hand):
        try:
            return _cast_gripper(task, Things(task, sections))
        except InputError as error:
            if must_grip or task.version == 2 or task.action_table.base:
                raise
            reason = str(error).removeprefix(f"{task.name}: ")
            warnings.append(f"it is learned as pushing, not as gripping, because: {reason}")
    if must_grip or task.action_table.base:
        raise InputError(
            f"{task.name}: `on`, `in`, `upright`, `released`, `on_another`, `on_a_goal`, "
            "`base` and [handles] are for objects in [goal] that a gripper moves. They need "
            '[action] mode = "hand", with its `gripper`.'
        )
    trunks = find_trunks(model)
    base = next((q.owner for q in goals if _is_of_a_base(model, q, trunks)), None)
    body = placed_body(goals) if base is None else base
    order = sorted(goals, key=lambda quantity: _rank(quantity, body))
    if success.radius:  # its ball comes first
        order.sort(key=lambda quantity: bool(goals[quantity].threshold))
    if task.trained:  # a policy that names no entries had them as they are written
        places = {name: place for place, name in enumerate(task.trained.goal_names)}
        order = sorted(goals, key=lambda quantity: places.get(str(quantity), 0))
    goals = {quantity: goals[quantity] for quantity in order}
    if trunks and (trained.base if trained else base is not None):
        return _cast_base(task, Chassis(model, base or trunks[0], task.key), goals)
    if task.senses and not trunks:
        raise InputError(f"{task.name}: [senses] is for a robot that travels, and this is fixed.")
    return Cast(goals, warnings=warnings)


def placed_body(goals: Targets) -> int | None:
    """The first body that is free to travel, and whose x and y are both in the goal."""
    for quantity in goals:
        parts = {other.part for other in goals if other[:2] == quantity[:2]}
        if quantity.kind == "body" and not quantity.derived and parts >= {"x", "y"}:
            return quantity.owner
    return None


def _is_of_a_base(model: mujoco.MjModel, quantity: Quantity, trunks: list[int]) -> bool:
    """A base on slides may have a body for each, and then the last is the one to name."""
    if quantity.kind != "body" or quantity.part not in (*AXES, *MOTIONS):
        return False
    slides = model.jnt_type[joints_above(model, model.body_parentid[quantity.owner])] == SLIDE
    return bool(set(lineage(model, quantity.owner)) & set(trunks) and slides.all())


def _rank(quantity: Quantity, body: int | None) -> int:
    """That body's x, y and z begin the goal, in this order; or else its velocities do."""
    order = (*AXES, *MOTIONS)
    own = (quantity.kind, quantity.owner) == ("body", body) and quantity.part in order
    return order.index(quantity.part) if own else len(order)


def _cast_base(task: Description, chassis: Chassis, goals: Targets) -> Cast:
    model, data, trunk = chassis.model, chassis.data, chassis.trunk
    senses = chassis.senses(label(model, "body", trunk))
    onboard = task.part("senses", Senses).onboard
    own = [quantity for quantity in goals if _rank(quantity, trunk) < len(AXES + MOTIONS)]
    ends = {q.part: goals[q].range for q in own if (q.part in AXES) == (own[0].part in AXES)}
    floor = np.array([ends.get(axis, (-np.inf, np.inf)) for axis in "xy"]).T
    turning = [j for j in chassis.joints if j not in chassis.wheels and chassis.driven[j]]
    moving = [j for j in chassis.joints + chassis.carriage if chassis.driven[j]]
    if chassis.kind == "legs":  # a passive ankle has an encoder too
        turning += [j for j in chassis.joints if model.jnt_limited[j] and j not in turning]
        moving += [j for j in turning if j not in moving]

    def roles(names: list[str], mode: Direct) -> Roles:
        def starting(prefix: str | tuple[str, ...]) -> list[int]:
            return [entry for entry, name in enumerate(names) if name.startswith(prefix)]

        base = Base(
            kind=chassis.kind,
            first=names.index("feet.lift") + 2 - len(senses.names),
            joints=model.jnt_qposadr[turning].tolist() + starting("target."),
            speeds=(model.nq + model.jnt_dofadr[moving]).tolist(),
            actions=starting("delayed."),
            clock=starting("clock."),
            goal=list(ends),
            upright=(-data.xmat[trunk, 6:]).round(6).tolist(),
            front=chassis.front,
            height=float(data.xpos[trunk, 2]),
            stature=chassis.stature,
            pace=chassis.pace,
            period=task.period,
            free=chassis.free is not None,
            onboard=onboard,
            obstacles=chassis.is_obstructed(*floor),
            stride=stride_of(chassis, senses, mode),
            posture=chassis.posture(turning),
            mirror=[],
        )
        base.mirror = mirror_of(chassis, base, mode, len(names))
        return Roles(base=base)

    return Cast(goals, [], [senses], roles, 2, chassis.cadence, travels=bool(ends))


def _cast_gripper(task: Description, things: Things) -> Cast:
    model, data, action, where = task.compiled, things.data, things.action, f"{task.name}: [action]"
    actuator = find(model, "actuator", action.gripper or "", f"{where} `gripper`")
    palm = int(model.body_weldid[model.site_bodyid[things.site]])
    fingers = Fingers(model, palm, actuator, f"{where} `gripper`", action.opening)
    for name, load in things.loads.items():
        load.solid.require_grip(fingers.span, f"{task.name}: {name}")
    widths = [load.solid.width for load in things.loads.values()]
    unit, axes = float(np.mean(widths or [fingers.span / 2])), data.xmat[palm].reshape(3, 3)
    closing, approach = axes @ fingers.closing, axes @ fingers.approach
    # Fingers that close up and down have the heading in which they point.
    level = min(closing, approach, key=lambda way: round(abs(way[2]), 1))
    level = level @ data.site_xmat[things.site].reshape(3, 3)
    wiring = int(model.actuator_ctrladr[actuator]), int(model.actuator_outadr[actuator])
    ends = fingers.controls[[0, -1]], fingers.lengths[[0, -1]]
    senses = HandSenses(str(action.site), things.site, level, *wiring, *ends)
    handles = _handles(task, things)
    tabletop = Tabletop(things, palm, unit)
    tabletop.require_possible()
    area, scenery = _area(tabletop, unit), Scenery(task, things, unit)
    here = data.site_xpos[things.site]
    tips = float(fingers.middles[0] @ fingers.approach - (here - data.xpos[palm]) @ approach)
    grips = {name: _grip(load, fingers, tips) for name, load in things.loads.items()}
    outline = body_points(model, data, subtree(model, palm)) - here
    breadths = np.abs(outline @ np.transpose([closing, np.cross(approach, closing)])).max(axis=0)
    table = np.nan_to_num(things.surfaces.under(np.array([*area.mean(axis=0), things.ceiling])))
    if handles and not things.loads:
        table = data.site_xpos[[*handles.values()][-1].site, 2]
    blocks, carrier = [senses, *handles.values()], None
    if action.base:
        mount = Mount(model, action.base, f"{where} `base`")
        blocks.append(mount.footing)
        carrier, area, table = _carrier(task, mount, tabletop, unit)

    def roles(names: list[str], mode: Direct) -> Roles:
        first = names.index("hand.yaw.cos")
        hand = Gripper(
            place=first - 3,
            yaw=first,
            opening=first + 2,
            squeeze=first + 3,
            bumped=names.index("hand.bumped"),
            shut=0.0,
            open=1.0,
            target=names.index("target.hand.x"),
            grip=3,
            opens=float(np.sign(ends[0][1] - ends[0][0])),
            retreat=[0.0, 0.0, 1.0] if things.loads else (-approach).round(3).tolist(),
            turned=names.index("target.hand.turn") if action.turn else None,
            unit=unit,
            stride=float(np.max(np.ravel(action.scale or 0)[:3])),
            table=float(table),
            area=area.tolist(),
            released=tabletop.released,
            turn=len(mode.names) - 1 if action.turn else None,
            twist=action.turn or 0.0,
            tips=tips,
            palm=[fingers.depth - tips, *breadths.tolist()],
        )
        own = [number for number, name in enumerate(mode.names) if name in MOVES]
        base = carrier and replace(carrier, pose=names.index("base.x"), actions=own)
        objects = scenery.objects(names, grips)
        return Roles(hand=hand, objects=objects, boxes=scenery.boxes(), carrier=base)

    return Cast(things.goals, things.groups, blocks, roles, tabletop=tabletop)


def _carrier(
    task: Description, mount: Mount, tabletop: Tabletop, unit: float
) -> tuple[Carrier, Array, float]:
    """Also where (2, 2) objects may be set aside, as they start, and the lowest table's height."""
    things, places, heights = tabletop.things, {}, []
    if not things.loads:
        raise InputError(f"{mount.where} is for carrying loose objects, and [goal] has none.")
    for name, load in things.loads.items():
        start, goal = load.solid.locate(things.data.qpos), tabletop.bounds[:, load.entry :][:, :3]
        for what, ends in (("start", tabletop.starts.get(name, [start])), ("goal", goal)):
            places[f"{task.name}: the {what} of {name} at"] = grid(extent(np.array(ends)[:, :2]), 5)
        heights += [start[2] - load.solid.lift, goal[0, 2] - load.solid.lift]
    tallest = max(load.solid.height for load in things.loads.values())
    carrier = mount.carrier(things.data, things.action, task.period, tallest)
    require_ways(Floor(carrier, unit), mount.locate(things.data), places)
    return carrier, extent(next(iter(places.values()))), min(heights)


def _handles(task: Description, things: Things) -> dict[str, Pose]:
    """By their joints: those of the goal, and then any others."""
    model, given, where = task.compiled, task.handles or {}, f"{task.name}: [handles]"
    handles = {}
    for name in dict.fromkeys([*(name for kind, name in things.named if kind == "joint"), *given]):
        joint = parse_quantity(model, f"joint.{name}.pos", where).owner
        if name not in given:
            raise InputError(f'{where} must name the site that moves {name}: {name} = "SITE"')
        site = find(model, "site", str(given[name]), where)
        if not moved_by(model, joint)[model.site_bodyid[site]]:
            raise InputError(f"{where}: the joint {name} does not move {given[name]}.")
        handles[name] = Pose(given[name], site)
    return handles


def _grip(load: Load, fingers: Fingers, tips: float) -> float:
    """How far above its centre to hold it, so that the palm clears its top, and the tips a rim."""
    solid, container = load.solid, load.inside
    top = solid.height - solid.lift
    height = top + tips - 0.8 * fingers.depth
    if container and container.half.min() < 0.6 * fingers.span:  # the fingers cannot go in
        height = max(height, min(1.1 * container.depth + tips - solid.lift, top - solid.width / 4))
    return float(max(height, 0))


def _area(tabletop: Tabletop, unit: float) -> Array:
    """Where objects may be set aside (2, 2): wherever they start, or are to lie on the table."""
    things, corners = tabletop.things, list(tabletop.starts.values())
    for name, load in things.loads.items():
        corners += [tabletop.bounds[:, load.entry :][:, :2]] * (not load.inside)
        corners += [load.solid.locate(things.data.qpos)[:2]] * (name not in tabletop.starts)
    seen = np.vstack(corners or [things.data.site_xpos[things.site, :2]])
    reach = np.array(things.action.workspace or [[-np.inf, np.inf]] * 3)[:2].T
    return extent(seen, unit).clip(reach[0] + unit / 2, reach[1] - unit / 2)
