"""Finds a biped's left-right symmetry, so that what one leg learns serves the other too.

After Abdolhosseini et al. (2019), "On learning symmetric locomotion".
"""

import numpy as np

from hac.arrays import Array
from hac.mjcf.anatomy import HINGE
from hac.mjcf.chassis import Chassis
from hac.mjcf.strides import servo_responses
from hac.runtime.driving import Direct, Offset
from hac.runtime.roles.base import GRAVITY, GYRO, LIFT, VELOCITY, YAW, Base
from hac.runtime.sensing import yaw_of

TOLERANCE = 0.05  # in standing heights, radians, or shares of a mass


def mirror_of(chassis: Chassis, base: Base, mode: Direct, state_size: int) -> list[list[int]]:
    """For the state and then the action (2, S + A): where each entry comes from, and its sign.

    It is empty unless the robot, its stance and its actions are all symmetric.
    """
    if not (chassis.is_biped and base.free and base.front and type(mode) is Offset):
        return []
    model, across = chassis.model, int(base.front[0])
    twins = _twins(chassis, across)
    if twins is None:
        return []
    dofs, places = model.jnt_dofadr[chassis.joints], model.jnt_qposadr[chassis.joints]
    moves = servo_responses(chassis, mode)[0][dofs]
    actions, stance = np.linalg.pinv(moves) @ twins @ moves, chassis.data.qpos[places]
    if not (
        np.allclose(actions.round() @ actions, np.eye(len(actions)), atol=TOLERANCE)
        and np.allclose(twins @ stance, stance, atol=TOLERANCE)
    ):
        return []
    matrix = np.eye(state_size + len(actions))
    matrix[np.ix_(places, places)] = matrix[np.ix_(model.nq + dofs, model.nq + dofs)] = twins
    for entries in np.reshape([*base.actions, *range(state_size, len(matrix))], (-1, len(actions))):
        matrix[np.ix_(entries, entries)] = actions.round()
    vectors = [start + across for start in (0, GRAVITY.start, VELOCITY.start)]
    turns = [YAW, GYRO.start + 1 - across, GYRO.start + 2, VELOCITY.start + 3]
    matrix[[*(base.first + entry for entry in (*vectors, *turns, LIFT)), *base.clock]] *= -1
    return [np.abs(matrix).argmax(axis=1).tolist(), matrix.sum(axis=1).astype(int).tolist()]


def _twins(chassis: Chassis, across: int) -> Array | None:
    """The matrix (J, J) that takes its joints' motions to those of its mirror image."""
    model, data, joints = chassis.model, chassis.data, chassis.joints
    frame, yaw = data.xmat[chassis.trunk].reshape(3, 3), yaw_of(data.xquat[chassis.trunk])
    normal, bearing = frame[:, across], yaw + across * np.pi / 2
    if normal[:2] @ [np.cos(bearing), np.sin(bearing)] < 1 - TOLERANCE**2:
        return None  # its gyro's axes are askew
    reflection = np.eye(3) - 2 * np.outer(normal, normal)
    anchors = (data.xanchor[joints] - data.xpos[chassis.trunk]) / chassis.stature
    alike = data.xaxis[joints] @ reflection @ data.xaxis[joints].T
    masses = np.log(model.body_subtreemass[model.jnt_bodyid[joints]])
    gaps = np.linalg.norm((anchors @ reflection)[:, None] - anchors, axis=2)
    gaps += np.arccos(np.abs(alike).clip(0, 1)) + np.abs(masses[:, None] - masses)
    chosen = gaps == gaps.min(axis=1, keepdims=True)
    if gaps[chosen].max() > 2 * TOLERANCE or (chosen != chosen.T).any():
        return None
    return np.asarray(chosen * np.sign(alike) * np.where(model.jnt_type[joints] == HINGE, -1, 1))
