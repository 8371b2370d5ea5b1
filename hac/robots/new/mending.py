"""What a model may need before it can be learned: servos, a keyframe, links that do not jam."""

from collections import Counter

import mujoco
import numpy as np

from hac.arrays import Array
from hac.robots.actuators import Controls, driven_joint, is_motor, servo_gains
from hac.robots.anatomy import PLANE, posed
from hac.robots.new.draft import Draft, rounded
from hac.robots.new.limbs import followers, random_poses, simple_joints, sweep, within_limits

LONGEST_TIMESTEP = 0.01  # seconds: beyond this, stiff servos and contacts go wrong


def actuators_of(model: mujoco.MjModel, joint: int) -> list[int]:
    return [each for each in range(model.nactuator) if driven_joint(model, each) == joint]


def has_servo(model: mujoco.MjModel, joint: int) -> bool:
    return any(servo_gains(model, actuator) for actuator in actuators_of(model, joint))


def effort(model: mujoco.MjModel, joint: int) -> float:
    """The most force or torque that the model lets its actuators put on a joint."""
    total = 0.0 if actuators_of(model, joint) else np.inf
    for actuator in actuators_of(model, joint):
        control, most = model.actuator_ctrladr[actuator], np.inf
        if is_motor(model, actuator) and model.actuator_ctrllimited[control]:
            most = np.abs(
                model.actuator_ctrlrange[control] * model.actuator_gainprm[actuator, 0]
            ).max()
        if model.actuator_forcelimited[actuator]:
            most = min(most, np.abs(model.actuator_forcerange[actuator]).max())
        total += most * abs(model.actuator_gear[model.actuator_outadr[actuator], 0])
    if model.jnt_actfrclimited[joint]:
        total = min(total, np.abs(model.jnt_actfrcrange[joint]).max())
    return float(total)


def needing_servos(draft: Draft, also: list[int]) -> list[int]:
    """The joints with only motors, those of `also` with no servo, or all if nothing is driven."""
    model, joints = draft.model, simple_joints(draft.model, draft.robot)
    if not model.nu:
        return [joint for joint in joints if joint not in followers(model)]
    return [
        joint
        for joint in joints
        if draft.spec
        and (driving := actuators_of(model, joint))
        and not has_servo(model, joint)
        and (joint in also or all(is_motor(model, actuator) for actuator in driving))
    ]


def loads(model: mujoco.MjModel, joints: list[int]) -> tuple[Array, Array]:
    """The most inertia that each joint meets (J,), and the most that gravity pulls on it (J,)."""
    data, dofs = mujoco.MjData(model), model.jnt_dofadr[joints]
    diagonal = model.M_rowadr[dofs] + model.M_rownnz[dofs] - 1
    inertias, weights = [], []
    for pose in random_poses(model, joints, model.qpos0, 50):
        data.qpos = pose
        mujoco.mj_fwdPosition(model, data)
        mujoco.mj_fwdVelocity(model, data)
        inertias.append(data.M[diagonal])
        weights.append(np.abs(data.qfrc_bias - data.qfrc_gravcomp)[dofs])
    return np.max(inertias, axis=0), np.max(weights, axis=0)


def fit_servos(
    draft: Draft, joints: list[int], stiffness: Array, inertia: Array, lag: float = 0
) -> None:
    """Drive each joint by one critically damped position servo, as strong as what it replaces.

    None follows its target in less than `lag` seconds, so a step of the target is not a jolt.
    """
    model = draft.model
    what = "in place of its motors" if model.nu else "from its joints' limits and efforts"
    spec = draft.edit(f"position servos {what}")
    spec.option.integrator = mujoco.mjtIntegrator.mjINT_IMPLICITFAST
    spec.option.timestep = min(spec.option.timestep, LONGEST_TIMESTEP)
    old, ranges = list(spec.actuators), np.transpose(sweep(model, joints))
    for joint, kp, mass, ends in zip(joints, stiffness, inertia, ranges, strict=True):
        driving, dof, most = (
            actuators_of(model, joint),
            model.jnt_dofadr[joint],
            effort(model, joint),
        )
        described = spec.joints[joint]
        described.name = described.name or draft.unused("joint", f"joint{joint}")
        # A light link on a stiff servo would chatter without a rotor's inertia.
        rotor = max(0.0, 25 * kp * spec.option.timestep**2 - model.dof_M0[dof])
        described.armature = rounded(model.dof_armature[dof] + rotor, 3)
        kv = max(max(2 * np.sqrt(kp * (mass + rotor)), kp * lag) - model.dof_damping[dof], 0)
        servo = old[driving[0]] if driving else spec.add_actuator()
        servo.name = servo.name or draft.unused("actuator", described.name)
        servo.trntype, servo.target = mujoco.mjtTrn.mjTRN_JOINT, described.name
        servo.gear[:] = [1, 0, 0, 0, 0, 0]
        servo.set_to_position(kp=rounded(kp, 3), kv=rounded(kv, 3))
        servo.ctrlrange = model.jnt_range[joint] if model.jnt_limited[joint] else 2 * ends
        servo.actrange, servo.actlimited = [0, 0], mujoco.mjtLimited.mjLIMITED_AUTO
        servo.ctrllimited = mujoco.mjtLimited.mjLIMITED_TRUE
        servo.forcelimited = mujoco.mjtLimited.mjLIMITED_AUTO
        servo.forcerange = [-most, most] if np.isfinite(most) else [0, 0]
        for spare in driving[1:]:
            spec.delete(old[spare])
    for key in spec.keys:  # its controls were forces. Without any, servos hold its pose
        key.ctrl, key.act = [], []
    draft.recompile()


def free_jammed_links(draft: Draft) -> None:
    """Links whose shapes overlap in every pose are not meant to collide."""
    model, robot, count = draft.model, draft.robot, 30
    data, overlaps = mujoco.MjData(model), Counter[tuple[int, int]]()
    base = within_limits(model, model.qpos0)
    travels = (model.jnt_type[robot[model.jnt_bodyid]] == int(mujoco.mjtJoint.mjJNT_FREE)).any()
    for pose in random_poses(model, simple_joints(model, robot), base, count):
        data.qpos = pose
        mujoco.mj_fwdKinematics(model, data)
        mujoco.mj_collision(model, data)
        pairs = data.contact.geom[(data.contact.dist < 0) & (data.contact.geom >= 0).all(axis=1)]
        if travels:
            pairs = pairs[(model.geom_type[pairs] != PLANE).all(axis=1)]
        bodies = np.sort(model.geom_bodyid[pairs], axis=1)
        ours = (robot | (model.body_treeid < 0))[bodies].all(axis=1) & robot[bodies].any(axis=1)
        overlaps.update({(first, second) for first, second in bodies[ours].tolist()})
    jammed = [pair for pair, times in overlaps.items() if times >= 0.9 * count]
    for pair in sorted(jammed) if draft.spec else ():
        first, second = (draft.named("body", body) for body in pair)
        spec = draft.edit("no contact between links that overlap in every pose")
        spec.add_exclude(bodyname1=first, bodyname2=second)
        draft.recompile()


def add_keyframe(draft: Draft, qpos: Array, name: str) -> str:
    """A keyframe in which the servos hold `qpos`. Returns the name that it got."""
    model, name = draft.model, draft.unused("key", name)
    controls = Controls(model, -1, draft.name)
    ctrl = controls.holding(posed(model, qpos=qpos).actuator_length).clip(
        controls.low, controls.high
    )
    draft.edit(f"the keyframe {name}").add_key(name=name, qpos=qpos.round(5), ctrl=ctrl.round(5))
    draft.recompile()
    return name
