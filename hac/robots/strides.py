"""A plain stride, worked out from a walker's legs, which its layer 0 learns to correct.

After Iscen et al. (2018), "Policies modulating trajectory generators".
"""

import mujoco
import numpy as np

from hac.acting.driving import Direct, Offset
from hac.acting.sensing import BaseSenses, yaw_of
from hac.arrays import Array
from hac.robots.actuators import servo_gains
from hac.robots.bases import GRAVITY, Chassis

LIFT = 0.16  # of a foot in mid-swing, in standing heights


def stride_of(chassis: Chassis, senses: BaseSenses, mode: Direct) -> list[list[float]]:
    """Actions (5, A), or none if they are not offsets for the servos of four legs or more.

    The first two lift one half of the feet, and the other. The rest put the first half ahead and
    the other behind, at the end of a step of 1 m/s forward, 1 m/s sideways and 1 rad/s of turning.
    """
    # A biped that steps blindly falls, and learns no sooner for it.
    if type(mode) is not Offset or not chassis.cadence or len(senses.feet) < 4:
        return []
    model, data = chassis.model, chassis.data
    per_action, per_torque = _servos(chassis, mode)
    yaw = yaw_of(data.xquat[chassis.trunk]) if chassis.free is not None else 0.0
    ahead, up = np.array([np.cos(yaw), np.sin(yaw), 0]), np.eye(3)[2]
    jacobians, wanted, torques = [], [], np.zeros(model.nv)
    weight = GRAVITY * model.body_subtreemass[chassis.trunk]
    for foot, sole, phase in zip(senses.feet, senses.soles, senses.phases, strict=True):
        place = data.xpos[foot] + data.xmat[foot].reshape(3, 3) @ sole
        move = np.zeros((3, model.nv))
        mujoco.mj_jac(model, data, move, None, place, foot)
        swing, lift = np.sign(phase) / (4 * chassis.cadence), LIFT * chassis.stature * up
        ways = [ahead, np.cross(up, ahead), np.cross(up, place - data.xpos[chassis.trunk])]
        torques += phase * weight / 2 * move[2]  # the other half takes over this one's load
        jacobians.append(move @ per_action)
        wanted.append(
            np.column_stack([lift * (phase > 0), lift * (phase < 0), *swing * np.array(ways)])
        )
    jacobian = np.vstack(jacobians)
    damping = (0.015 * chassis.stature) ** 2 * np.eye(jacobian.shape[1])
    actions = np.linalg.solve(jacobian.T @ jacobian + damping, jacobian.T @ np.vstack(wanted))
    actions[:, :2] += np.outer(per_torque @ torques, [1, -1])
    actions[:, :2] /= max(np.abs(actions[:, :2]).max(), 1)
    return list(actions.T.round(5).tolist())


def _servos(chassis: Chassis, mode: Offset) -> tuple[Array, Array]:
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
