"""Moves a site to a target through an arm's servos, by damped least squares."""

from dataclasses import dataclass

import numpy as np

from ..arrays import Array
from .sensing import QuickBatch

IDENTITY = np.eye(3)


def joint_steps(
    move: Array, turn: Array, shift: Array, twist: Array, homeward: Array, most: float
) -> Array:
    """Changes (N, J) of the joints. Position comes first, then orientation, then posture.

    Task priority, as in Nakamura, Hanafusa and Yoshikawa (1987).

    Args:
        move, turn: (N, 3, J) the site's Jacobians.
        shift, twist: (N, 3) the changes wanted of its position and its orientation.
        homeward: (N, J) the changes wanted of any joints that are left over.
        most: radians or metres that any joint may change by, however near a singularity.
    """
    size = np.square(move).sum(axis=(1, 2), keepdims=True) + 1e-12
    steps = _inverse(move, 3e-4 * size) @ shift[..., None]
    spare = np.eye(move.shape[2]) - _inverse(move, 1e-9 * size) @ move
    spare_turn = turn @ spare
    steps += _inverse(spare_turn, 3e-3) @ (twist[..., None] - turn @ steps)
    if move.shape[2] > 6:
        steps += (spare - _inverse(spare_turn, 1e-9) @ turn @ spare) @ homeward[..., None]
    largest = np.abs(steps).max(axis=1)
    return np.asarray(steps[..., 0] * (most / np.maximum(largest, most)))


def _inverse(jacobian: Array, damping: Array | float) -> Array:
    return np.linalg.solve(jacobian @ jacobian.mT + damping * IDENTITY, jacobian).mT


def twist_between(present: Array, wanted: Array) -> Array:
    """The turn (N, 3) from rotation matrices (N, 9) to others, if it is under a right angle."""
    turn = wanted.reshape(-1, 3, 3) @ present.reshape(-1, 3, 3).mT
    return np.asarray((turn - turn.mT)[:, [2, 0, 1], [1, 2, 0]] / 2)


@dataclass
class Arm:
    """The J servos on the joints between the base and a site.

    Attributes:
        controls, positions, dofs: (J,) indices into ctrl, qpos and qvel.
        low, high: the joints' limits.
        slope, intercept, per_torque: a control, from a joint's position and a torque to add.
        lead: how far a slow servo's target is put beyond where its joint should go.
        most: how far one action may send a joint, in radians or metres.
    """

    site: int
    body: int
    controls: Array
    positions: Array
    dofs: Array
    low: Array
    high: Array
    slope: Array
    intercept: Array
    per_torque: Array
    lead: Array
    most: float = 0.5

    def targets(self, batch: QuickBatch, place: Array, facing: Array, home: Array) -> Array:
        """Controls (N, J) that take the site to `place` (N, 3) and `facing` (N, 9)."""
        here, angles = batch.site_xpos[:, self.site], batch.qpos[:, self.positions]
        move, turn = (part[..., self.dofs] for part in batch.jac(self.body, here))
        twist = twist_between(batch.site_xmat[:, self.site], facing)
        steps = joint_steps(move, turn, place - here, twist, 0.1 * (home - angles), self.most)
        wanted = np.clip(angles + self.lead * steps, self.low, self.high)
        known = batch.nominal()
        weight = (known.qfrc_bias - known.qfrc_gravcomp)[:, self.dofs]
        return np.asarray(self.slope * wanted + self.intercept + self.per_torque * weight)
