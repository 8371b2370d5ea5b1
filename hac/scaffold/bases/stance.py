"""A robot's legs, and poses in which it might stand on them."""

from functools import partial

import mujoco
import numpy as np

from hac.arrays import Array
from hac.errors import InputError
from hac.mjcf import anatomy
from hac.mjcf.anatomy import FREE, PLANE, SLIDE, joints_above, posed, solid_geoms, subtree
from hac.mjcf.chassis import Chassis
from hac.mjcf.shapes import Surfaces, points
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


def on_the_ground(model: mujoco.MjModel, trunk: int, pose: Array) -> Array:
    """The pose, raised or lowered until the robot just touches what is under it."""
    data, pose, ours = posed(model, qpos=pose), pose.copy(), subtree(model, trunk)
    surfaces, sky = Surfaces(model), data.xpos[trunk, 2] + anatomy.span(model, data, ours)
    clouds = [points(model, data, geom) for geom in solid_geoms(model, ours)[:, None]]
    lowest = [cloud[cloud[:, 2].argmin()] for cloud in clouds]
    gap = np.fmin.reduce([z - surfaces.under(np.array([x, y, sky])) for x, y, z in lowest])
    for joint in joints_above(model, trunk):
        is_free = model.jnt_type[joint] == FREE
        if is_free or (model.jnt_type[joint] == SLIDE and data.xaxis[joint, 2] > 0.99):
            pose[model.jnt_qposadr[joint] + 2 * is_free] -= np.nan_to_num(gap)
            break
    return pose


class Legs:
    """Attributes:
    length: of the longest, in metres.
    pendulum: the time that goes with that length, √(length / g), in seconds.
    """

    def __init__(self, model: mujoco.MjModel, trunk: int) -> None:
        self.model, self.trunk, data = model, trunk, posed(model)
        self.joints = limbs.simple_joints(model, limbs.beyond(model, trunk))
        self.feet = [foot for foot in limbs.ends(model, trunk) if foot != trunk]
        if (chassis := Chassis(model, trunk)).is_biped:  # its hands are no feet
            self.feet = chassis.feet
        self.chains = [[j for j in joints_above(model, f) if j in self.joints] for f in self.feet]
        tips = [limbs.far_end(model, data, foot) for foot in self.feet]
        self.lengths = list(map(partial(limbs.chain_length, data), self.chains, tips))
        self.length = max([*self.lengths, 0.3 * anatomy.span(model, data, subtree(model, trunk))])
        self.pendulum = float(np.sqrt(self.length / 9.81))

    def stances(self) -> list[Array]:
        """The likeliest first. A leg that is straight, or at a limit, can push only one way."""
        plain = limbs.within_limits(self.model, self.model.qpos0)
        bent, sound = plain.copy(), True
        for leg, chain in enumerate(self.chains):
            if chain:
                bent[self.model.jnt_qposadr[chain]], will_do = self._bend(leg)
                sound &= will_do
        bent = limbs.follow(self.model, bent)
        return [plain, bent] if sound or len(self.feet) < 3 else [bent, plain]

    def _bend(self, leg: int) -> tuple[Array, bool]:
        """Angles (J,) that put a foot well under the trunk, and whether it will do as it is."""
        model, data = self.model, posed(self.model)
        chain, foot, length = self.chains[leg], self.feet[leg], self.lengths[leg]
        hip, tip = data.xanchor[chain[0]].copy(), limbs.far_end(model, data, foot)
        low, high = limbs.sweep(model, chain)
        low, high = low + 0.1 * (high - low), high - 0.1 * (high - low)
        at, depth, end = model.jnt_qposadr[chain], hip[2] - tip[2], limbs.own_end(model, foot)
        cramped = (model.qpos0[at] < low) | (model.qpos0[at] > high)
        unbent = limbs.chain_length(data, chain[-2:], tip)
        straight = len(chain) > 1 and np.linalg.norm(tip - data.xanchor[chain[-2]]) > 0.95 * unbent
        hangs = depth > 0.6 * length
        target = hip + (tip - hip) * ([1, 1, CROUCH] if hangs else [0.7, 0.7, 0])
        target[2] -= 0 if hangs else 0.5 * length
        guess = model.qpos0.copy()
        guess[at] = np.where(cramped, (low + high) / 2, guess[at])
        if hangs and not cramped.any():  # a straight knee would not know which way to bend
            guess[at[-1]] -= 0.5
        weights = np.array([1, 1, 1] if hangs else [0.5, 0.5, 1]) / (length or 1)

        def errors(pose: Array) -> Array:
            data.qpos = pose
            mujoco.mj_kinematics(model, data)
            return np.asarray(
                weights * (data.xpos[foot] + data.xmat[foot].reshape(3, 3) @ end - target)
            )

        bent = limbs.fit_pose(guess, at, (low, high), errors, pull=0.05)
        return bent[at].round(2), not (cramped.any() or straight or depth < 0.2 * length)

    def is_buried(self, pose: Array) -> bool:
        """Whether anything is deeper in than soft feet are meant to sink."""
        data = posed(self.model, qpos=pose)
        mujoco.mj_collision(self.model, data)
        return bool((-data.contact.dist > data.contact.solimp[:, 2] + 0.005 * self.length).any())
