"""A task in which a legged robot walks to a point without falling."""

from typing import NamedTuple

import mujoco
import numpy as np
from mujoco.batch import Batch

from hac.arrays import Array
from hac.errors import InputError
from hac.robots import anatomy
from hac.robots.actuators import Controls, driven_joint, find_trunks
from hac.robots.anatomy import HINGE, SLIDE, joints_above, posed, solid_geoms, subtree
from hac.robots.new import limbs, mending
from hac.robots.new.draft import Draft, rounded
from hac.robots.new.stance import Legs, ground
from hac.robots.quantities import AXES, tilt_of

STEPS = 250
SWINGS = (0.35, 0.25, 0.15)  # radians either side of the stance, to try in turn
LEAN = 1.0  # radians of tilt that are a fall


class Stance(NamedTuple):
    key: int  # the model's own keyframe, or −1
    pose: Array
    height: float  # of the trunk, once it has settled
    tilt: float
    stands: bool
    on_belly: bool


def draft_walk(draft: Draft) -> None:
    trunk = _trunk(draft)
    name = draft.named("body", trunk)
    _give_servos(draft, Legs(draft.model, trunk))
    mending.free_jammed_links(draft)
    model, free = draft.model, anatomy.free_joint(draft.model, trunk) is not None
    swims = bool(model.opt.density or model.opt.viscosity) and not free
    if not swims and not len(solid_geoms(model, subtree(model, trunk))):
        raise InputError(
            f"{draft.name}: no part of {name} collides, so it has nothing to stand on. Give its "
            "feet collision shapes."
        )
    if not swims and not len(solid_geoms(model, model.body_treeid < 0)):
        draft.add_floor(0)
    legs = Legs(draft.model, trunk)
    substeps = draft.substeps(round(0.18 * legs.pendulum, 2))
    period = substeps * draft.model.opt.timestep
    stance = _choose_stance(draft, legs, swims)
    if stance.key >= 0:
        keyframe, why = draft.named("key", stance.key), "the model's own"
    else:
        keyframe, why = mending.add_keyframe(draft, stance.pose, "stand"), "found by trial"
    model, key = draft.model, draft.model.key(keyframe).id
    held = "It stands in it" if stance.stands else "It must balance there, so expect a long run"
    draft.summary = f"A robot takes {name} to a point, without falling."
    draft.write("keyframe", keyframe, f"{why}. {held}")
    draft.write("substeps", substeps, f"{1 / period:.3g} actions a second, by the legs' length")
    draft.write("max_steps", STEPS, f"{STEPS * period:.3g} seconds")

    floor = ground(model, posed(model, key), trunk)
    lowest = floor + 0.45 * (stance.height - floor) if not (stance.on_belly or swims) else -np.inf
    scales = _choose_scales(draft, trunk, key, substeps, lowest, stance.tilt + LEAN)
    draft.section("[action]")
    draft.write("mode", "offset", "from the keyframe's controls")
    reason = "chosen by how often random actions topple it"
    draft.write("scale", scales[0] if len(set(scales)) == 1 else scales, reason)
    if free:
        draft.section("[start]")
        draft.write(f"body.{name}.yaw", [-3.14, 3.14], "facing any way")

    data, far = posed(model, key), rounded(4.7 * legs.length, 1)
    slides = [j for j in joints_above(model, trunk) if model.jnt_type[j] == SLIDE]
    draft.section("[goal]", f"its legs are {legs.length:.2g} m long")
    for axis in (0, 1):
        if free or (np.abs(data.xaxis[slides, axis]) > 0.9).any():
            ends = round(data.xpos[trunk, axis], 1) + np.array([-far, far])
            draft.write(f"body.{name}.{AXES[axis]}", ends)
    draft.write("radius", rounded(0.15 * far), "metres")
    draft.write("min_distance", far / 2, "so that it must always walk")
    if swims or not legs.joints:
        return
    draft.section("[fail]", "a fall ends the episode")
    draft.write(f"body.{name}.tilt", np.round([max(stance.tilt - LEAN, 0), stance.tilt + LEAN], 1))
    if not stance.on_belly:
        reason = f"it stands at {stance.height:.2f} m"
        draft.write(f"body.{name}.z", [round(lowest, 2), np.inf], reason)
        own = model.geom_bodyid[solid_geoms(model, model.body_weldid == trunk)]
        own = [model.body(body).name for body in np.unique(own) if model.body(body).name]
        if own and not _legs_reach(model, trunk, key, np.array(scales)):
            draft.write("contacts", own)


def _trunk(draft: Draft) -> int:
    model, trunks = draft.model, find_trunks(draft.model, draft.robot)
    if len(trunks) > 1:
        listed = ", ".join(anatomy.label(model, "body", trunk) for trunk in trunks)
        raise InputError(f"{draft.name} has several robots ({listed}). Give a model with one.")
    if trunks:
        return trunks[0]
    roots = {int(root) for root in model.body_rootid[draft.robot]}
    root = min(roots)
    if len(roots) > 1 or model.body_jntnum[root] or len(limbs.branches(model, root)) < 2:
        raise InputError(
            f"{draft.name} is fixed to the world and has no legs, so it cannot walk. Use --kind "
            "reach or --kind push, or give its trunk a <freejoint/>."
        )
    spec = draft.edit("a free joint for the trunk, which was fixed to the world")
    # Its own first body may be only a frame, with the trunk fixed to it.
    spec.bodies[root].add_freejoint(name=draft.unused("joint", "root"))
    for key in spec.keys:
        key.qpos, key.qvel = [*model.body_pos[root], *model.body_quat[root], *key.qpos], []
    draft.recompile()
    return root


def _give_servos(draft: Draft, legs: Legs) -> None:
    model = draft.model
    joints = [joint for joint in mending.needing_servos(draft, []) if joint in legs.joints]
    if model.nu:  # a wheel's motor stays a motor
        joints = [joint for joint in joints if not _is_wheel(model, joint)]
    if not legs.joints and anatomy.free_joint(model, legs.trunk) is not None:
        raise InputError(
            f"{draft.name} has no legs or wheels to move by. Write its task by hand: see "
            "docs/robots.md."
        )
    if joints:
        inertia, _ = mending.loads(model, joints)
        weight = model.body_subtreemass[legs.trunk] * 9.81
        bearing = 2.5 * weight * legs.length / len(legs.feet)
        bearing /= np.where(model.jnt_type[joints] == HINGE, 1, (0.3 * legs.length) ** 2)
        stiffness = np.maximum(bearing, inertia * (3 / legs.pendulum) ** 2)
        mending.fit_servos(draft, joints, stiffness, inertia, lag=0.25 * legs.pendulum)


def _is_wheel(model: mujoco.MjModel, joint: int) -> bool:
    body = model.jnt_bodyid[joint]
    centred = np.abs(model.body_ipos[body] - model.jnt_pos[joint]).max() < 0.02
    return bool(centred and not model.jnt_limited[joint] and not limbs.branches(model, body))


def _choose_stance(draft: Draft, legs: Legs, swims: bool) -> Stance:
    """The first in which it stands for two seconds, or else the first."""
    model = draft.model
    poses = [(key, model.key_qpos[key].copy()) for key in draft.keyframes()[:3]]
    poses = [
        (key, pose)
        for key, pose in poses
        if np.allclose(limbs.within_limits(model, pose), pose, atol=0.01)
    ]
    if swims:
        return Stance(*(poses or [(-1, model.qpos0)])[0], 0, 0, stands=True, on_belly=True)
    for index, (_, pose) in enumerate(poses):
        if np.abs((lowered := legs.on_the_ground(pose)) - pose).max() > 0.1 * legs.length:
            poses[index] = -1, lowered
    poses += [(-1, legs.on_the_ground(pose)) for pose in legs.stances()]
    stances = [_settle(draft, legs.trunk, key, pose) for key, pose in poses]
    return max(stances, key=lambda stance: stance.stands + (stance.stands and not stance.on_belly))


def _settle(draft: Draft, trunk: int, key: int, pose: Array) -> Stance:
    model = draft.model
    data, controls = posed(model, key, pose), Controls(model, key, draft.name)
    height, tilt = data.xpos[trunk, 2], float(tilt_of(data.xquat[trunk]))
    floor, facing = ground(model, data, trunk), data.xmat[trunk, 6:].copy()
    data.ctrl = controls.start if key >= 0 else controls.holding(data.actuator_length)
    mujoco.mj_step(model, data, draft.substeps(2))
    upright = data.xmat[trunk, 6:] @ facing > 0.95
    stands = bool(upright and data.xpos[trunk, 2] - floor > 0.6 * (height - floor))
    bodies = model.body_weldid[model.geom_bodyid[data.contact.geom]]
    on_belly = stands and bool(((bodies == trunk).any(axis=1) & (bodies == 0).any(axis=1)).any())
    return Stance(key, pose, data.xpos[trunk, 2] if stands else height, tilt, stands, on_belly)


def _choose_scales(
    draft: Draft, trunk: int, key: int, substeps: int, lowest: float, steepest: float
) -> list[float]:
    model, random = draft.model, np.random.default_rng(0)
    controls, batch = Controls(model, key, draft.name), Batch(model, 16, 1)
    places, turns = batch.xpos[:, trunk], batch.xquat[:, trunk]
    half = (controls.high - controls.low) / 2
    per_radian = np.abs(controls.slope * model.actuator_gear[controls.output, 0])
    for swing in (*SWINGS, SWINGS[0]):  # one that falls at all of them needs room to balance
        scales = np.where(
            controls.servo, np.minimum(swing * per_radian, half), swing / SWINGS[0] * half / 2
        )
        batch.reset(None, key)
        fallen = np.zeros(batch.nsim, bool)
        for _ in range(50):
            batch.ctrl[:] = controls.start + scales * random.uniform(-1, 1, batch.ctrl.shape)
            batch.step(None, substeps)
            fallen |= (places[:, 2] < lowest) | (tilt_of(turns) > steepest)
        if fallen.mean() <= 0.25:
            break
    return [rounded(scale) for scale in scales]


def _legs_reach(model: mujoco.MjModel, trunk: int, key: int, scales: Array) -> bool:
    """Whether its own limbs can brush the trunk, which would not be a fall."""
    data, random = posed(model, key), np.random.default_rng(0)
    joints = [driven_joint(model, actuator) for actuator in range(model.nactuator)]
    addresses = model.jnt_qposadr[[joint for joint in joints if joint >= 0]]
    for _ in range(100):
        pose = model.key_qpos[key].copy()
        pose[addresses] += random.uniform(-1, 1, len(addresses)) * min(1.5 * scales.max(), 0.5)
        data.qpos = limbs.within_limits(model, pose)
        mujoco.mj_fwdKinematics(model, data)
        mujoco.mj_collision(model, data)
        bodies = model.body_weldid[model.geom_bodyid[data.contact.geom]]
        if ((bodies == trunk).any(axis=1) & (model.body_treeid[bodies] >= 0).all(axis=1)).any():
            return True
    return False
