"""A plain stride, worked out from a walker's legs, which its layer 0 learns to correct.

After Iscen et al. (2018), "Policies modulating trajectory generators".
"""

import copy

import mujoco
import numpy as np

from hac.arrays import Array
from hac.mjcf.actuators import servo_gains
from hac.mjcf.anatomy import joints_above
from hac.mjcf.chassis import GRAVITY, Chassis
from hac.runtime.driving import Direct, Offset
from hac.runtime.sensing import BaseSenses, yaw_of

LIFT, BIPED_LIFT = 0.16, 0.1  # of a foot in mid-swing, in standing heights
LEVELLING = 0.2  # standing heights that a biped's foot may be out of place, for a radian of tilt


def stride_of(chassis: Chassis, senses: BaseSenses, mode: Direct) -> list[list[float]]:
    """Actions (5, A), or none if they are not offsets for servos that move its feet.

    The first two lift one half of the feet, and the other. The rest put the first half ahead and
    the other behind, at the end of a step of 1 m/s forward, 1 m/s sideways and 1 rad/s of turning.
    """
    model, data, biped = chassis.model, chassis.data, chassis.is_biped
    if type(mode) is not Offset or not chassis.cadence or not (biped or len(senses.feet) > 3):
        return []
    per_action, per_torque = servo_responses(chassis, mode)
    legs = sorted(set(chassis.joints) & {j for f in senses.feet for j in joints_above(model, f)})
    if biped and not per_action[model.jnt_dofadr[legs]].any(axis=1).all():
        return []  # a linkage, or a passive joint, would not go where it was sent
    yaw = yaw_of(data.xquat[chassis.trunk]) if chassis.free is not None else 0.0
    ahead, up = np.array([np.cos(yaw), np.sin(yaw), 0]), np.eye(3)[2]
    jacobians, wanted, torques, bends = [], [], np.zeros(model.nv), {}
    weight = GRAVITY * model.body_subtreemass[chassis.trunk]
    for foot, sole, phase in zip(senses.feet, senses.soles, senses.phases, strict=True):
        place = data.xpos[foot] + data.xmat[foot].reshape(3, 3) @ sole
        move, turn = np.zeros((2, 3, model.nv))
        mujoco.mj_jac(model, data, move, turn, place, foot)
        swing, lift = np.sign(phase) / (4 * chassis.cadence), LIFT * chassis.stature * up
        ways = [ahead, np.cross(up, ahead), np.cross(up, place - data.xpos[chassis.trunk])]
        torques += phase * weight / 2 * move[2]  # the other half takes over this one's load
        jacobians.append(move @ per_action)
        wanted.append(
            np.column_stack([lift * (phase > 0), lift * (phase < 0), *swing * np.array(ways)])
        )
        if biped:  # its soles stay level, and turn with the step
            jacobians.append(LEVELLING * chassis.stature * turn @ per_action)
            wanted.append(np.outer(LEVELLING * chassis.stature * up, [0, 0, 0, 0, swing]))
            bends[int(phase < 0)] = _lifting(chassis, legs, foot, sole)
    jacobian = np.vstack(jacobians)
    damping = (0.015 * chassis.stature) ** 2 * np.eye(jacobian.shape[1])
    actions = np.linalg.solve(jacobian.T @ jacobian + damping, jacobian.T @ np.vstack(wanted))
    for half, bend in bends.items():
        actions[:, half] = np.linalg.lstsq(per_action[model.jnt_dofadr[legs]], bend)[0]
    actions[:, :2] += np.outer(per_torque @ torques, [1, -1])
    actions[:, :2] /= max(np.abs(actions[:, :2]).max(), 1)
    return list(actions.T.round(5).tolist())


def _lifting(chassis: Chassis, joints: list[int], foot: int, sole: Array) -> Array:
    """How far joints (J,) move to lift a level foot. A straight knee's Jacobian would not say."""
    from scipy.optimize import least_squares  # slow to import

    model, data, stature = chassis.model, copy.copy(chassis.data), chassis.stature
    places, own = model.jnt_qposadr[joints], np.isin(joints, joints_above(model, foot))
    ends = np.where(model.jnt_limited[joints], model.jnt_range[joints].T, [[-np.pi], [np.pi]])
    stance, axes = data.qpos[places], data.xmat[foot].reshape(3, 3).copy()
    target = data.xpos[foot] + axes @ sole + [0, 0, BIPED_LIFT * stature]

    def errors(angles: Array) -> Array:
        data.qpos[places[own]] = angles
        mujoco.mj_kinematics(model, data)
        now = data.xmat[foot].reshape(3, 3)
        tilt = np.cross(now.T, axes.T).sum(axis=0) / 2
        return np.append((target - data.xpos[foot] - now @ sole) / stature, LEVELLING * tilt)

    bent = (0.8 * stance + 0.2 * ends.mean(axis=0)).clip(*ends)  # so a knee bends the right way
    data.qpos[places[own]] = least_squares(errors, bent[own], bounds=ends[:, own]).x
    return np.asarray(data.qpos[places] - stance)


def servo_responses(chassis: Chassis, mode: Offset) -> tuple[Array, Array]:
    """How far an action moves a joint with a servo (nv, A), and what gives a torque (A, nv)."""
    model, controls = chassis.model, mode.controls
    moves, efforts = np.zeros((2, model.nv, len(mode.scale)))
    for joint in chassis.joints:
        if (found := controls.travel(model, joint)) and mode.scale[control := found[0]]:
            gear, dof = model.actuator_gear[controls.output[control], 0], model.jnt_dofadr[joint]
            gains = servo_gains(model, controls.actuator[control])
            assert gains
            moves[dof, control] = mode.scale[control] / (controls.slope[control] * gear)
            efforts[dof, control] = 1 / (gains[0] * gear * mode.scale[control])
    return moves, efforts.T
