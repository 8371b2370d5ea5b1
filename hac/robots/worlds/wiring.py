"""Connects a task's [[switch]] tables to its model."""

import mujoco
import numpy as np

from hac.arrays import Array
from hac.errors import InputError, suggest
from hac.mjcf.actuators import find_trunks
from hac.mjcf.anatomy import HINGE, SLIDE, find, moved_by, posed, robot_bodies, subtree
from hac.mjcf.quantities import parse_quantity
from hac.mjcf.shapes import solid_geoms
from hac.robots.description import Description
from hac.robots.schema.parts import Switch
from hac.runtime.sensing import Reader
from hac.runtime.switches import GATE_FIELDS, LOCK_FIELDS, PRESSED, Switches


def wire(task: Description) -> Switches | None:
    if not (switches := task.switch_tables):
        return None
    model, names = task.compiled, [each.name for each in switches]
    buttons, rest, sags, sites, radii = np.zeros((5, len(names)))
    travel, (flips, needs) = np.full(len(names), np.inf), np.zeros((2, len(names), len(names)))
    locks, gates = np.zeros((len(names), model.njnt)), np.zeros((len(names), model.ngeom))
    for index, switch in enumerate(switches):
        where = f"{task.name}: [[switch]] {switch.name}"
        if switch.button:
            buttons[index], rest[index], travel[index] = button_of(model, switch.button, where)
            sags[index] = _sag(model, switch.button, rest[index], travel[index], where)
        if switch.near:
            sites[index] = find(model, "site", switch.near.site, f"{where} `near`")
            radii[index] = switch.near.radius
        if not (switch.button or switch.near or any(switch.name in s.flips for s in switches)):
            raise InputError(
                f"{where}: nothing works it. Give it a `button` or `near`, or flip it."
            )
        for word, mask in (("flips", flips), ("needs", needs)):
            mask[index] = _others(switch, word, names, where)
        for name in switch.unlocks:
            locks[index, joint := find(model, "joint", name, f"{where} `unlocks`")] = 1
            if model.jnt_type[joint] not in (HINGE, SLIDE):
                raise InputError(f"{where} `unlocks`: {name} is neither a hinge nor a slide.")
        for name in switch.opens:
            own = solid_geoms(model, subtree(model, find(model, "body", name, f"{where} `opens`")))
            if not len(own) or np.isin(own, [model.pair_geom1, model.pair_geom2]).any():
                raise InputError(f"{where} `opens`: {name} must collide, and not by a <pair>.")
            gates[index, own] = 1
    joints, geoms = np.flatnonzero(locks.any(axis=0)), np.flatnonzero(gates.any(axis=0))
    return Switches(
        first=parse_quantity(model, f"switch.{names[0]}", task.name).address[0],
        buttons=buttons.astype(int),
        rest=rest,
        travel=travel,
        released=(sags + PRESSED) / 2,
        base=_base(task) if radii.any() else 0,
        sites=sites.astype(int),
        radii=radii,
        flips=flips,
        needs=needs,
        joints=joints,
        positions=model.jnt_qposadr[joints],
        locks=locks[:, joints],
        geoms=geoms,
        gates=gates[:, geoms],
        unlocked=[getattr(model, name)[joints] for name in LOCK_FIELDS],
        shut=[getattr(model, name)[geoms] for name in GATE_FIELDS],
    )


def button_of(model: mujoco.MjModel, name: str, where: str) -> tuple[int, float, float]:
    """Its entry of qpos, the end of its range to which it springs, and the way to the other."""
    joint = model.joint(find(model, "joint", name, f"{where} `button`"))
    if not (joint.type == SLIDE and joint.limited and joint.stiffness > 0):
        raise InputError(
            f"{where} `button`: {name} must be a slide joint with a `range` and a `stiffness`."
        )
    if not len(solid_geoms(model, moved_by(model, joint.id))):
        raise InputError(f"{where} `button`: {name} moves no geom that collides. Give it one.")
    spring = np.clip(model.qpos_spring[joint.qposadr[0]], *joint.range)
    return int(joint.qposadr[0]), float(spring), float(max(joint.range - spring, key=abs))


def _sag(model: mujoco.MjModel, name: str, rest: float, travel: float, where: str) -> float:
    """The share of its travel at which weight and friction keep a button that is let go of."""
    joint = model.joint(name)
    body = model.body(joint.bodyid[0])
    weight = body.subtreemass[0] * (1 - model.body_gravcomp[body.id]) * model.opt.gravity
    force = weight @ posed(model).xaxis[joint.id] + np.sign(travel) * joint.frictionloss[0]
    sag = (model.qpos_spring[joint.qposadr[0]] + force / joint.stiffness[0] - rest) / travel
    if sag > 0.9 * PRESSED:
        raise InputError(
            f"{where} `button`: weight and friction keep {name} down by {min(sag, 1):.0%} of its "
            "travel, so it would never come up. Raise its `stiffness`."
        )
    return max(float(sag), 0.0)


def _others(switch: Switch, word: str, names: list[str], where: str) -> Array:
    """A mask (K,) of the switches that one of its keys lists."""
    for name in getattr(switch, word):
        if name not in names or name == switch.name:
            others = [each for each in names if each != switch.name]
            raise InputError(
                f"{where} `{word}`: no other switch is {name!r}.{suggest(name, others)}"
            )
    return np.isin(names, getattr(switch, word))


def _base(task: Description) -> int:
    """The maze's body, or else the robot's that the goal is about, or else its trunk."""
    model, robot = task.compiled, robot_bodies(task.compiled)
    if task.floor_plan:
        return int(model.body(task.floor_plan.maze.body).id)
    goals = task.achieve.quantities if isinstance(task.achieve, Reader) else []
    bodies = [each.owner for each in goals if each.kind == "body" and robot[each.owner]]
    for body in bodies + find_trunks(model, robot):
        return body
    raise InputError(f"{task.name}: [[switch]] `near` is for a robot that travels. Use a `button`.")
