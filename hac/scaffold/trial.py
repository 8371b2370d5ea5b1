"""Tries a written task, so that `hac new` hands over none that cannot be trained or done."""

from collections.abc import Iterator
from contextlib import closing

import numpy as np

from hac.arrays import Array
from hac.mjcf.actuators import actuator_name, actuators_of, find_trunks
from hac.mjcf.anatomy import HINGE, hand_sites, joints_above, label, robot_bodies
from hac.mjcf.quantities import AXES
from hac.robots.checks.limits import spell
from hac.robots.task import MujocoTask
from hac.runtime.driving import Delta, Offset
from hac.scaffold.arms.arm import Kinematics
from hac.scaffold.draft import Draft
from hac.scaffold.importing import limbs, mending
from hac.task.survey import random_actions, survey
from hac.task.task import Findings

RANDOM_STEPS = 500  # in each of four environments
GOALS = 12
APPROACH = 3  # per second: the speed that is asked of a speed servo, over the way that is left
DRIFT = 0.1  # radians, or tenths of a slide's range: the most that a joint at rest may move


def try_task(task: MujocoTask) -> Findings:
    """What `hac check` says, and for an arm on a fixed base, what its servos cannot do."""
    problems, warnings = task.diagnose()
    trials = [_diverging]
    if not find_trunks(task.compiled, robot_bodies(task.compiled)):
        trials += [_restless, _falling_short]
    for trial in trials:
        problems = problems or list(trial(task))[:1]
    return Findings(problems, warnings)


def _diverging(task: MujocoTask) -> Iterator[str]:
    """Under the random actions of `hac check`."""
    model, random = task.compiled, np.random.default_rng(0)
    speeds, diverged = np.zeros(model.nv), bool(survey(task, steps=50).column("diverged").any())
    with closing(task.worlds(4, seed=2)) as worlds:
        worlds.random = np.random.default_rng(2)
        worlds.reset(~worlds.nobody)
        for _ in range(RANDOM_STEPS):
            step = worlds.step(random_actions(task.spec, random, 4))
            speeds = np.fmax(speeds, np.abs(worlds.batch.qvel).max(axis=0))
            if step.diverged.any():
                diverged = True
                break
            if step.ended.any():
                worlds.reset(step.ended)
    if diverged:
        dof = int(speeds.argmax() if speeds.any() else model.dof_M0.argmin())
        yield (
            "the simulation diverges under random actions. Look first at joint "
            f"{label(model, 'joint', model.dof_jntid[dof])}, which moves an inertia of "
            f"{model.dof_M0[dof]:.2g} with a timestep of {model.opt.timestep:g} s. Give it more "
            "armature or damping, or the model a smaller timestep or softer servos."
        )


def _arm(task: MujocoTask) -> tuple[int | None, list[int]]:
    """The hand's site if the task names one, and the arm's joints that have one servo each."""
    model, controls = task.compiled, task.rules.mode.controls
    parts = [name.partition(".")[::2] for name in task.spec.goal_names]
    sites = [model.site(rest.rpartition(".")[0]).id for kind, rest in parts if kind == "site"]
    if named := (task.action or {}).get("site"):
        sites = [model.site(named).id]
    joints = [model.joint(rest.rpartition(".")[0]).id for kind, rest in parts if kind == "joint"]
    if sites := sites or ([] if joints else hand_sites(model, robot_bodies(model))):
        joints = joints_above(model, model.site_bodyid[sites[0]])
    driven = [joint for joint in joints if mending.lever(model, controls, joint)]
    return sites[0] if sites else None, driven


def _units(task: MujocoTask, joints: list[int]) -> Array:
    """(J,): what counts for each joint as a radian does."""
    lengths = np.ptp(limbs.sweep(task.compiled, joints), axis=0)
    return np.where(task.compiled.jnt_type[joints] == HINGE, 1, lengths)


def _restless(task: MujocoTask) -> Iterator[str]:
    """Left idle for a second, an arm should stay where it starts."""
    model, joints = task.compiled, _arm(task)[1]
    if not joints or not task.spec.drive:
        return
    positions, moved = model.jnt_qposadr[joints], np.zeros(len(joints))
    with closing(task.worlds(4, seed=0)) as worlds:
        before = worlds.batch.qpos.copy()
        for _ in range(int(np.ceil(1 / task.spec.drive.period))):
            worlds.step(np.tile(task.rules.mode.idle, (4, 1)))
            moved = np.maximum(moved, np.abs(worlds.batch.qpos - before)[:, positions].max(axis=0))
    if (excess := moved / _units(task, joints)).max() > DRIFT:
        worst = int(excess.argmax())
        yield (
            f"left idle, {_gap(task, joints[worst], moved[worst])} from its start. "
            + _cause(task, joints[worst], before[0])
        )


def _falling_short(task: MujocoTask) -> Iterator[str]:
    """Lead the servos' targets to a pose at each of a few goals, as fast as the actions may."""
    model, mode, (site, joints) = task.compiled, task.rules.mode, _arm(task)
    if not (isinstance(mode, Offset) and type(mode) in (Offset, Delta) and joints):
        return
    controls, positions = mode.controls, model.jnt_qposadr[joints]
    levers = [lever for joint in joints if (lever := mending.lever(model, controls, joint))]
    own, per_unit = map(np.array, zip(*levers, strict=True))
    servo, scale = controls.servo[own], np.maximum(mode.scale[own], 1e-12)
    with closing(task.worlds(GOALS, seed=0, test=True)) as worlds:
        if (poses := _goal_poses(task, site, joints, worlds.batch.qpos, worlds.goal)) is None:
            return
        targets = np.array([mending.bearing(model, controls, pose)[own] for pose in poses])
        actions, going, errors = np.zeros((GOALS, len(mode.names))), ~worlds.nobody, []
        for _ in range(task.rules.max_steps):
            errors.append(poses[:, positions] - worlds.batch.qpos[:, positions])
            base = np.where(
                servo & (type(mode) is Delta), worlds.batch.ctrl[:, own], controls.start[own]
            )
            way = (targets + ~servo * APPROACH * errors[-1] * per_unit - base) / scale
            actions[:, own] = way.clip(-1, 1)
            # Friction stops a joint short, so a target that has arrived creeps on.
            targets += 0.05 * errors[-1] * per_unit * (np.abs(way) <= 1)
            if not (going := going & ~worlds.step(actions, going).success).any():
                return
    # A policy can learn to damp a joint that swings about the right place, so that is let pass.
    misses = np.abs(np.mean(errors[-len(errors) // 4 :], axis=0)) * going[:, None]
    excess = misses / _units(task, joints)
    if (short := excess.max(axis=1) > DRIFT / 2).mean() > 0.25:
        goal, worst = np.unravel_index(excess.argmax(), excess.shape)
        yield (
            f"the servos fall short of {short.sum()} of {GOALS} goals. At one, "
            f"{_gap(task, joints[worst], misses[goal, worst])} from where it must be. "
            + _cause(task, joints[worst], poses[goal])
        )


def _goal_poses(
    task: MujocoTask, site: int | None, joints: list[int], starts: Array, goals: Array
) -> Array | None:
    """A pose (N, nq) for each goal (N, G), if the goals are of these joints or of their hand."""
    model, names, poses = task.compiled, task.spec.goal_names, starts.copy()
    if names == [f"joint.{model.joint(joint).name}.pos" for joint in joints]:
        poses[:, model.jnt_qposadr[joints]] = goals
        return poses
    if site is None or (arm := Kinematics(Draft(model, task.name), site)).joints != joints:
        return None
    if names != [f"site.{model.site(site).name}.{AXES[axis]}" for axis in arm.axes]:
        return None
    for pose, goal in zip(poses, goals, strict=True):
        place = arm.place(pose)
        place[arm.axes] = goal
        if (found := arm.solve(pose, place)) is not None:  # `hac check` looks for any out of reach
            pose[:] = found
    return poses


def _gap(task: MujocoTask, joint: int, distance: float) -> str:
    unit = "rad" if task.compiled.jnt_type[joint] == HINGE else "m"
    return f"joint {label(task.compiled, 'joint', joint)} gets {distance:.2g} {unit}"


def _cause(task: MujocoTask, joint: int, pose: Array) -> str:
    """The figures of a joint's servo, beside what a pose (nq,) asks of it."""
    model, dof = task.compiled, task.compiled.jnt_dofadr[joint]
    actuator, load = actuators_of(model, joint)[0], abs(mending.weight(model, pose)[dof])
    force, ends = mending.force_unit(model, joint), mending.force_range(model, joint)
    limit = f", and exerts {spell(ends)} {force}" if np.isfinite(ends).all() else ""
    kp, kv = mending.joint_gains(model, actuator)
    return (
        f"Its servo, {actuator_name(model, actuator)}, has kp {kp:.3g} and "
        f"kv {kv:.3g} at the joint{limit}. There the joint bears "
        f"{load:.3g} {force}, with an inertia of {model.dof_M0[dof]:.2g}, damping of "
        f"{model.dof_damping[dof]:.3g} and friction of {model.dof_frictionloss[dof]:.3g}. Give "
        "the servo the gains and the effort to move that, or check what holds the link."
    )
