"""Gives the parts of a task their roles, and the state the entries that those read."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

import mujoco
import numpy as np

from hac.errors import InputError
from hac.mjcf.actuators import find_trunks
from hac.mjcf.anatomy import (
    HINGE,
    SLIDE,
    find,
    free_joint,
    joints_above,
    label,
    lineage,
    posed,
    robot_bodies,
    subtree,
)
from hac.mjcf.chassis import Chassis
from hac.mjcf.fingers import Fingers
from hac.mjcf.mirrors import mirror_of
from hac.mjcf.quantities import body_of, parse_quantity
from hac.mjcf.shapes import Surfaces
from hac.mjcf.strides import stride_of
from hac.robots.description import Description
from hac.robots.scenes.sections import Sections
from hac.robots.scenes.tabletop import Solid, Tabletop, read_on
from hac.robots.schema.parts import Action, Piles, Senses, Target, Targets
from hac.runtime.driving import Direct
from hac.runtime.roles.base import Base
from hac.runtime.roles.grasp import Gripper
from hac.runtime.sensing import AXES, MOTIONS, HandSenses, Pose, Quantity
from hac.runtime.things import Object
from hac.task.spec import Roles

MAX_OBJECTS = 32


def _no_roles(names: list[str], mode: Direct) -> Roles | None:
    return None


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
    roles: Callable[[list[str], Direct], Roles | None] = _no_roles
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
    robot, warnings = robot_bodies(model), []
    trained = task.trained and (task.trained.roles or Roles())
    things = {quantity.kind for quantity in goals if not robot[body_of(model, quantity)]}
    grips = task.part("action", Action).gripper and things and things <= {"body", "joint"}
    must_grip = success.on or success.released or task.handles or sections.piles != Piles()
    if grips and (not trained or trained.hand):
        try:
            return Grasping(task, sections).cast()
        except InputError as error:
            if must_grip or task.version == 2:
                raise
            reason = str(error).removeprefix(f"{task.name}: ")
            warnings.append(f"it is learned as pushing, not as gripping, because: {reason}")
    if must_grip:
        raise InputError(
            f"{task.name}: `on`, `released`, `on_another`, `on_a_goal` and [handles] are for "
            'objects in [goal] that a gripper moves. They need [action] mode = "hand", with its '
            "`gripper`."
        )
    trunks = find_trunks(model, robot)
    base = next((q.owner for q in goals if _is_of_a_base(model, q, trunks)), None)
    body = placed_body(goals) if base is None else base
    order = sorted(goals, key=lambda quantity: _rank(quantity, body))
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
    senses, onboard = (
        chassis.senses(label(model, "body", trunk)),
        task.part("senses", Senses).onboard,
    )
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


class Grasping:
    """Reads the objects out of a [goal], for a hand that has a gripper.

    Attributes:
        goals: x, y and z for each loose object and a position for each joint, in the file's order.
    """

    def __init__(self, task: Description, sections: Sections) -> None:
        model, key, action, name = task.compiled, task.key, task.part("action", Action), task.name
        self.model, self.key, self.action, self.name = model, key, action, name
        self.handles, self.sections = task.handles or {}, sections
        named, keys = sections.goals, sections.success
        self.data, where = posed(model, key), f"{name}: [goal]"
        for quantity in named:
            loose = quantity.kind == "body" and free_joint(model, quantity.owner) is not None
            if not (quantity.part in AXES if loose else quantity.part == "pos"):
                raise InputError(
                    f"{where} {quantity}: a gripper brings loose bodies to an x, y and z, and "
                    "joints to a position. Take this out."
                )
        if not keys.radius:
            raise InputError(f"{where} needs a `radius`, which holds for each object.")
        self.things = list(dict.fromkeys(quantity[:2] for quantity in named))
        for upper in keys.on:
            if ("body", upper) in self.things:
                raise InputError(f"{where}: {upper} has a place, and is `on` another. Keep one.")
            if free_joint(model, find(model, "body", upper, f"{where} `on`")) is None:
                raise InputError(f"{where} `on`: {upper} is not loose. Give it a <freejoint/>.")
            self.things.append(("body", upper))
        if len(self.things) > MAX_OBJECTS:
            raise InputError(f"{where} has {len(self.things)} objects. The limit is {MAX_OBJECTS}.")
        self.solids = {
            index: Solid.measure(model, self.data, model.body(thing).id, where)
            for index, (kind, thing) in enumerate(self.things)
            if kind == "body"
        }
        listed = [thing if kind == "body" else "" for kind, thing in self.things]
        self.on, self.released = read_on(keys.on, listed, f"{where} `on`"), keys.released
        self.site = find(model, "site", action.site or "", f"{name}: [action] `site`")
        self.ceiling = action.workspace[2][1] if action.workspace else np.inf
        self.sky = min(self.ceiling, self.data.site_xpos[self.site, 2] + 1)
        self.goals, self.lifted = (
            self._goals(named, where),
            [
                index
                for index in self.solids
                if any(q[:3] == (*self.things[index], "z") for q in named)
            ],
        )

    def _goals(self, named: Targets, where: str) -> Targets:
        ranges: dict[int, list[tuple[float, float]]] = {}
        for index, thing in enumerate(self.things):
            own = {q.part: target.range for q, target in named.items() if q[:2] == thing}
            if index not in self.solids:
                ranges[index] = [own["pos"]]
            elif index not in self.on:
                if not {"x", "y"} <= set(own):
                    raise InputError(f"{where}: {thing[1]} needs both an x and a y.")
                corners = [(x, y, self.sky) for x in own["x"] for y in own["y"]]
                under = [Surfaces(self.model).under(np.array(each)) for each in corners]
                rests = np.nan_to_num(under) + self.solids[index].below
                ranges[index] = [own["x"], own["y"], own.get("z", (min(rests), max(rests)))]
        for upper, lower in self.on.items():
            rise = self.solids[lower].above + self.solids[upper].below
            ranges[upper] = [*ranges[lower][:2], tuple(np.add(ranges[lower][2], rise))]
        return {
            parse_quantity(self.model, f"{kind}.{thing}.{part}", where): Target(range=ends)
            for index, (kind, thing) in enumerate(self.things)
            for part, ends in zip(AXES if kind == "body" else ["pos"], ranges[index], strict=True)
        }

    @property
    def groups(self) -> list[int]:
        return [3 if kind == "body" else 1 for kind, _ in self.things]

    def cast(self) -> Cast:
        model, action, where = self.model, self.action, f"{self.name}: [action] `gripper`"
        actuator = find(model, "actuator", action.gripper or "", where)
        palm = int(model.body_weldid[model.site_bodyid[self.site]])
        fingers = Fingers(model, palm, actuator, where, action.opening)
        for index, solid in self.solids.items():
            solid.require_grip(fingers.span, f"{self.name}: {self.things[index][1]}")
        widths = [solid.width for solid in self.solids.values()]
        unit = float(np.mean(widths or [fingers.span / 2]))
        poses, objects = self._objects(self.handles, unit)
        to_world = self.data.xmat[palm].reshape(3, 3)
        # Fingers that close up and down have the heading in which they point.
        level = min(
            to_world @ fingers.closing,
            to_world @ fingers.approach,
            key=lambda way: round(abs(way[2]), 1),
        )
        closing = level @ self.data.site_xmat[self.site].reshape(3, 3)
        wiring = int(model.actuator_ctrladr[actuator]), int(model.actuator_outadr[actuator])
        ends = fingers.controls[[0, -1]], fingers.lengths[[0, -1]]
        senses = HandSenses(str(action.site), self.site, closing, *wiring, *ends)
        tabletop = self._tabletop(objects, palm, unit)
        tabletop.require_possible(self.sections.success.radius, self.name)
        area = self._area(tabletop, unit)
        table = tabletop.surfaces.under(np.array([*area.mean(axis=0), self.sky]))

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
                retreat=self._retreat(to_world @ fingers.approach),
                turned=names.index("target.hand.turn") if action.turn else None,
                unit=unit,
                stride=float(np.max(np.ravel(action.scale or 0)[:3])),
                table=float(np.nan_to_num(table)) if self.solids else self.handle_height,
                area=area.tolist(),
                released=self.released,
            )
            placed = [
                replace(each, place=(at := names.index(f"site.{pose}.quat.w")) - 3, orientation=at)
                if (pose := poses.get(index))
                else each
                for index, each in enumerate(objects)
            ]
            return Roles(hand=hand, objects=placed)

        blocks = [Pose(pose, model.site(pose).id) for pose in poses.values()]
        return Cast(self.goals, self.groups, [senses, *blocks], roles, tabletop=tabletop)

    def _retreat(self, approach: Any) -> list[float]:
        return [0.0, 0.0, 1.0] if self.solids else list((-approach).round(3).tolist())

    def _objects(self, handles: Any, unit: float) -> tuple[dict[int, str], list[Object]]:
        """The handle of each joint, and the objects, whose handles' entries are not yet known."""
        model, data, where = self.model, self.data, f"{self.name}: [handles]"
        joints = [thing for kind, thing in self.things if kind == "joint"]
        for stray in set(handles) - set(joints):
            raise InputError(f"{where}: {stray} is not among the joints of [goal].")
        poses, objects = {}, []
        for index, (kind, thing) in enumerate(self.things):
            first = sum(self.groups[:index])
            if kind == "body":
                solid = self.solids[index]
                at = int(model.jnt_qposadr[free_joint(model, solid.body)])
                shape = solid.half.tolist(), solid.centre.tolist(), solid.round
                objects.append(Object(thing, first, at, at + 3, *shape))
                continue
            if thing not in handles:
                raise InputError(f'{where} must name the site that moves {thing}: {thing} = "SITE"')
            joint, site = model.joint(thing).id, find(model, "site", str(handles[thing]), where)
            if not subtree(model, model.jnt_bodyid[joint])[model.site_bodyid[site]]:
                raise InputError(f"{where}: the joint {thing} does not move {handles[thing]}.")
            anchor = data.xanchor[joint].tolist() if model.jnt_type[joint] == HINGE else []
            own: Any = {
                "half": [unit / 2] * 3,
                "axis": data.xaxis[joint].tolist(),
                "anchor": anchor,
            }
            objects.append(Object(thing, first, 0, 0, **own))
            poses[index], self.handle_height = handles[thing], float(data.site_xpos[site, 2])
        return poses, objects

    def _tabletop(self, objects: list[Object], palm: int, unit: float) -> Tabletop:
        starts, piles = self.sections.starts, self.sections.piles
        model, ranges, limits = self.model, {}, []
        for index, (kind, thing) in enumerate(self.things):
            own = {q.part: ends for q, ends in starts.items() if q[:2] == (kind, thing)}
            if kind == "joint":
                limits.append(
                    (
                        model.joint(thing).dofadr[0],
                        0.5 * unit * (1 + 4 * bool(objects[index].anchor)),
                    )
                )
                continue
            dof = model.body(thing).dofadr[0]
            limits += [(dof + axis, 0.5 * unit if axis < 3 else 0.5) for axis in range(6)]
            if {"x", "y"} & set(own):
                here = self.data.body(thing).xpos
                ranges[index] = np.array([own.get(a, [here[n]] * 2) for n, a in enumerate("xy")]).T
        bounds = np.array([target.range for target in self.goals.values()]).T
        return Tabletop(
            *(model, self.key, objects, self.solids, np.array(limits), self.on, self.lifted),
            *(bounds, ranges, piles.on_another, piles.on_a_goal, self.released, self.sky, palm),
        )

    def _area(self, tabletop: Tabletop, unit: float) -> Any:
        """Where objects may be set aside (2, 2): wherever they start or are to go."""
        firsts = [tabletop.objects[index].goal for index in self.solids]
        corners = [*tabletop.starts.values(), *(tabletop.bounds[:, at : at + 2] for at in firsts)]
        corners += [
            self.data.xpos[solid.body, None, :2]
            for n, solid in self.solids.items()
            if n not in tabletop.starts
        ]
        seen = np.vstack(corners or [self.data.site_xpos[self.site, None, :2]])
        area = np.array([seen.min(axis=0) - unit, seen.max(axis=0) + unit])
        reach = np.array(self.action.workspace or [[-np.inf, np.inf]] * 3)[:2].T
        return area.clip(reach[0] + unit / 2, reach[1] - unit / 2)
