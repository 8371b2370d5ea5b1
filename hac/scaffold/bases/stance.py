"""A robot's legs, and poses in which it might stand on them."""

import mujoco
import numpy as np

from hac.arrays import Array
from hac.errors import InputError
from hac.mjcf import anatomy
from hac.mjcf.anatomy import PLANE, SLIDE, joints_above, posed, solid_geoms, subtree
from hac.mjcf.chassis import Chassis
from hac.scaffold.draft import Draft
from hac.scaffold.importing import limbs

CROUCH = 0.6  # of a hanging leg's length: a higher stance is toppled by its own steps


def ground(model: mujoco.MjModel, data: mujoco.MjData, trunk: int) -> float:
    """The height of the floor: its plane's, or else that of the robot's lowest point."""
    fixed = solid_geoms(model, model.body_treeid < 0)
    planes = fixed[(model.geom_type[fixed] == PLANE) & (data.geom_xmat[fixed, 8] > 0.99)]
    if len(planes):
        return float(data.geom_xpos[planes, 2].max())
    return float(anatomy.outline(model, data, subtree(model, trunk))[:, 2].min())


def add_floor(draft: Draft, trunk: int) -> None:
    """Unless the model has one."""
    model = draft.model
    if not len(solid_geoms(model, subtree(model, trunk))):
        raise InputError(
            f"{draft.name}: no part of {anatomy.label(model, 'body', trunk)} collides, so it has "
            "nothing to rest on. Give its feet or its wheels collision shapes."
        )
    if not len(solid_geoms(model, model.body_treeid < 0)):
        draft.add_floor(0)


class Legs:
    """Attributes:
    length: of the longest, in metres.
    pendulum: the time that goes with that length, √(length / g), in seconds.
    """

    def __init__(self, model: mujoco.MjModel, trunk: int) -> None:
        self.model, self.trunk, data = model, trunk, posed(model)
        below = subtree(model, trunk) & (np.arange(model.nbody) != trunk)
        self.joints = limbs.simple_joints(model, below)
        self.feet = [foot for foot in limbs.ends(model, trunk) if foot != trunk]
        if (chassis := Chassis(model, trunk)).is_biped:  # its hands are no feet
            self.feet = chassis.feet
        self.chains = [[j for j in joints_above(model, f) if j in self.joints] for f in self.feet]
        tips = [limbs.far_end(model, data, foot) for foot in self.feet]
        self.tips = [
            data.xmat[foot].reshape(3, 3).T @ (tip - data.xpos[foot])
            for foot, tip in zip(self.feet, tips, strict=True)
        ]
        self.lengths = [
            limbs.chain_length(data, *leg) for leg in zip(self.chains, tips, strict=True)
        ]
        self.length = max([*self.lengths, 0.3 * anatomy.span(model, data, subtree(model, trunk))])
        self.pendulum = float(np.sqrt(self.length / 9.81))

    def _tip(self, data: mujoco.MjData, leg: int) -> Array:
        foot = self.feet[leg]
        return np.asarray(data.xpos[foot] + data.xmat[foot].reshape(3, 3) @ self.tips[leg])

    def stances(self) -> list[Array]:
        """The likeliest first. A leg that is straight, or at a limit, can push only one way."""
        model, data = self.model, posed(self.model)
        plain = limbs.within_limits(model, model.qpos0)
        bent, sound = plain.copy(), True
        for leg, chain in enumerate(self.chains):
            if not chain:
                continue
            hip, tip, length = (
                data.xanchor[chain[0]].copy(),
                self._tip(data, leg),
                self.lengths[leg],
            )
            low, high = limbs.sweep(model, chain)
            low, high = low + 0.1 * (high - low), high - 0.1 * (high - low)
            angles, depth = model.qpos0[model.jnt_qposadr[chain]], hip[2] - tip[2]
            cramped = (angles < low) | (angles > high)
            unbent = limbs.chain_length(data, chain[-2:], tip)
            straight = (
                len(chain) > 1 and np.linalg.norm(tip - data.xanchor[chain[-2]]) > 0.95 * unbent
            )
            sound &= not (cramped.any() or straight or depth < 0.2 * length)
            hangs = depth > 0.6 * length
            target = hip + (tip - hip) * ([1, 1, CROUCH] if hangs else [0.7, 0.7, 0])
            target[2] -= 0 if hangs else 0.5 * length
            guess = np.where(cramped, (low + high) / 2, angles)
            if hangs and not cramped.any():  # a straight knee would not know which way to bend
                guess[-1] = np.clip(guess[-1] - 0.5, low[-1], high[-1])
            weights = np.array([1, 1, 1] if hangs else [0.5, 0.5, 1]) / (length or 1)
            bent[model.jnt_qposadr[chain]] = self._bend(leg, target, weights, guess, (low, high))
        bent = limbs.follow(model, bent)
        return [plain, bent] if sound or len(self.feet) < 3 else [bent, plain]

    def _bend(
        self, leg: int, target: Array, weights: Array, guess: Array, bounds: tuple[Array, Array]
    ) -> Array:
        from scipy.optimize import least_squares  # slow to import

        model, data = self.model, posed(self.model)

        def errors(angles: Array) -> Array:
            data.qpos[model.jnt_qposadr[self.chains[leg]]] = angles
            mujoco.mj_kinematics(model, data)
            return np.append(weights * (self._tip(data, leg) - target), 0.05 * (angles - guess))

        return np.asarray(least_squares(errors, guess, bounds=bounds).x.round(2))

    def is_buried(self, pose: Array) -> bool:
        """Whether anything is deeper in than soft feet are meant to sink."""
        data = posed(self.model, qpos=pose)
        mujoco.mj_collision(self.model, data)
        return bool((-data.contact.dist > data.contact.solimp[:, 2] + 0.005 * self.length).any())

    def on_the_ground(self, pose: Array) -> Array:
        """The pose, raised or lowered until the robot just touches what is under it."""
        model, data, pose = self.model, posed(self.model, qpos=pose), pose.copy()
        first = joints_above(model, self.trunk)
        upright = [j for j in first if model.jnt_type[j] == SLIDE and data.xaxis[j, 2] > 0.99]
        free = anatomy.free_joint(model, self.trunk)
        if free is None and not upright:
            return pose
        at = model.jnt_qposadr[upright[0]] if free is None else model.jnt_qposadr[free] + 2
        ours = subtree(model, self.trunk)[model.geom_bodyid]

        def touches(height: float) -> bool:
            data.qpos[at] = height
            mujoco.mj_fwdKinematics(model, data)
            mujoco.mj_collision(model, data)
            return bool((ours[data.contact.geom[data.contact.dist < 0]].sum(axis=1) == 1).any())

        step = 0.05 * self.length
        heights = pose[at] + step * np.arange(60, -400, -1)
        low = next((height for height in heights if touches(height)), None)
        if low is None:
            return pose
        for _ in range(8):
            step /= 2
            low += step * touches(low + step)
        pose[at] = low + step
        return pose
