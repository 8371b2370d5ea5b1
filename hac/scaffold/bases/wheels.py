"""Readies a base on wheels, or on slide joints, to be driven by speeds."""

import mujoco
import numpy as np

from hac.mjcf.actuators import Controls, actuators_of, driven_joint, is_motor, servo_gains
from hac.mjcf.anatomy import HINGE, joints_above, posed, subtree
from hac.mjcf.chassis import Chassis
from hac.mjcf.shapes import body_points
from hac.scaffold.bases.stance import Legs, add_floor
from hac.scaffold.bases.travel import Vehicle
from hac.scaffold.draft import Draft, rounded
from hac.scaffold.importing import limbs, mending

PERIOD = 0.05  # seconds for each action
RESPONSE = 0.05  # seconds in which a speed servo closes most of a small gap


def ready_wheels(draft: Draft, trunk: int) -> Vehicle:
    chassis = Chassis(draft.model, trunk)
    rolling = [*chassis.wheels, *(joint for joint in chassis.carriage if chassis.driven[joint])]
    others = [joint for joint in mending.needing_servos(draft, []) if joint not in rolling]
    if not draft.model.nu:  # the swivel of a caster is left to swing
        others = [joint for joint in others if draft.model.jnt_limited[joint]]
    speeds = give_speed_servos(draft, chassis, rolling)
    if others:
        inertia, weight = mending.loads(draft.model, others)
        stiffness = np.maximum(inertia * 25**2, weight / 0.03)
        load = draft.model.body_subtreemass[trunk] * 9.81 * chassis.size
        mending.fit_servos(draft, others, np.maximum(stiffness, 0.5 * load), inertia, lag=0.08)
    mending.free_jammed_links(draft)
    keyframe = None
    if chassis.free is not None:
        add_floor(draft, trunk)
        model, keys = draft.model, draft.keyframes()
        pose = limbs.within_limits(model, model.key_qpos[keys[0]] if keys else model.qpos0)
        keyframe = mending.add_keyframe(draft, Legs(model, trunk).on_the_ground(pose), "rest")
    scales = _scales(draft, chassis, speeds)
    far = rounded(4 * chassis.size, 1)
    reason = "the top speed of each wheel or slide, and 0 for what does not steer it"
    return Vehicle(trunk, keyframe, "on the floor", PERIOD, scales, reason, far)


def give_speed_servos(draft: Draft, chassis: Chassis, joints: list[int]) -> dict[int, float]:
    """In place of motors and position servos. Returns each joint's top speed, in its own units."""
    model, speeds = draft.model, {}
    inertias = mending.loads(model, joints)[0] if joints else np.zeros(0)
    mass, efforts = (
        model.body_subtreemass[chassis.trunk],
        [mending.effort(model, j) for j in joints],
    )
    old = list(draft.spec.actuators) if draft.spec else []
    for joint, inertia, effort in zip(joints, inertias, efforts, strict=True):
        lever = chassis.wheels.get(joint, chassis.size if model.jnt_type[joint] == HINGE else 1)
        stated = draft.speed_limits.get(model.joint(joint).name, np.inf)
        speeds[joint] = speed = rounded(min(stated, 1.25 * chassis.pace / lever))
        driving = actuators_of(model, joint)
        replaceable = all(is_motor(model, n) or servo_gains(model, n) for n in driving)
        if not (replaceable and (driving or not model.nu)):  # it takes a speed already
            continue
        spec = draft.edit("speed servos for what rolls or slides it along")
        spec.option.integrator = mujoco.mjtIntegrator.mjINT_IMPLICITFAST
        described = spec.joints[joint]
        described.name = described.name or draft.unused("joint", f"joint{joint}")
        inertia += mass * lever**2 / len(chassis.wheels) if joint in chassis.wheels else 0
        servo = old[driving[0]] if driving else spec.add_actuator()
        gear = abs(servo.gear[0]) if driving else 1.0  # kept, so that its rotor's inertia is too
        servo.name = servo.name or draft.unused("actuator", described.name)
        servo.trntype, servo.target = mujoco.mjtTrn.mjTRN_JOINT, described.name
        servo.gear[:] = [gear, 0, 0, 0, 0, 0]
        servo.set_to_velocity(kv=rounded(inertia / RESPONSE / gear**2, 3))
        top = gear * (stated if np.isfinite(stated) else speed)
        servo.inheritrange, servo.ctrlrange, servo.ctrllimited = 0, [-top, top], mending.TRUE
        servo.forcelimited = mending.TRUE if np.isfinite(effort) else mending.FALSE
        servo.forcerange = [-effort / gear, effort / gear] if np.isfinite(effort) else [0, 0]
        for spare in driving[1:]:
            spec.delete(old[spare])
        for key in spec.keys:
            key.ctrl, key.act = [], []
    if draft.spec:
        draft.recompile()
    return speeds


def _scales(draft: Draft, chassis: Chassis, speeds: dict[int, float]) -> list[float]:
    model, data, scales = draft.model, posed(draft.model), []
    controls = Controls(model, -1, draft.name)
    steered = {j for wheel in chassis.wheels for j in _above(model, wheel)}
    steered |= {j for j in chassis.joints if abs(data.xaxis[j, 2]) > 0.9 and _is_low(chassis, j)}
    for control, actuator in enumerate(controls.actuator):
        joint, half = driven_joint(model, actuator), (controls.high - controls.low)[control] / 2
        lever = mending.lever(model, controls, joint) if joint in speeds else None
        if lever and not controls.servo[control]:
            half = min(half, abs(lever[1]) * speeds[joint])
        scales.append(rounded(half) * (joint < 0 or joint in speeds or joint in steered))
    return scales


def _above(model: mujoco.MjModel, joint: int) -> list[int]:
    return joints_above(model, model.jnt_bodyid[joint])


def _is_low(chassis: Chassis, joint: int) -> bool:
    """Whether it carries something that is on the floor, as a steering knuckle does."""
    below = subtree(chassis.model, chassis.model.jnt_bodyid[joint])
    cloud = body_points(chassis.model, chassis.data, below)
    return bool(len(cloud) and cloud[:, 2].min() < chassis.lowest + 0.05 * chassis.size)
