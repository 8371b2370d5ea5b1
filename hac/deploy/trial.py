"""Episodes on true readings: how well a policy does, and the limits that its guards then get."""

from contextlib import closing
from typing import Any, NamedTuple

import mujoco
import numpy as np

from hac.arrays import Array
from hac.deploy.readings import Reading
from hac.mjcf.actuators import driven_joint
from hac.mjcf.anatomy import FREE, label, posed, robot_bodies, span, subtree
from hac.mjcf.model import speed_limits
from hac.robots.task import MujocoTask
from hac.robots.worlds.rules import Rules
from hac.runs.cores import steady_libraries
from hac.runs.evaluate import Score
from hac.runtime.driving import Delta, Hand
from hac.runtime.stack import Stack
from hac.runtime.wiring import Wiring
from hac.settings import Values

STARTS = 200  # that are drawn, so that none which training allows is refused
EITHER_WAY = np.array([-1, 1])
SLACK = {"rad": 0.2, "m": 0.03}  # of a joint: for its sensor's noise, and its soft limits
CORRECTION = {"rad": 1.0, "m": 0.5}  # by which the estimate of a base's pose may jump
FASTEST = {"rad/s": 15.0, "m/s": 5.0}  # always believed, as is four times what was seen
GYRO = 35.0  # rad/s: the range of a common one, which a crash may fill
ROOM = 5.0  # metres around where a loose body was seen
TILT = 0.1  # radians by which a hand may begin further from level than it ever was


class Trial(NamedTuple):
    """Of N episodes, over T steps. One that has ended keeps its last values."""

    measured: Values
    readings: Array  # (T, N, R)
    controls: Array  # (T, N, nu), first those that keep the robot where it starts
    visited: Array  # (M, R) those readings, and those of many more starts
    verticals: Array  # (M, 3) in the frame of the hand that actions move, or else (M, 0)


def try_out(stack: Stack, task: MujocoTask, wiring: Wiring, episodes: int) -> Trial:
    mode, policy, active = task.rules.mode, stack.policy(episodes), np.ones(episodes, bool)
    with steady_libraries(), closing(task.worlds(episodes, 0, test=True)) as worlds:
        batch, score, meter = worlds.batch, Score(task.spec, episodes), task.meter(worlds)

        def look() -> list[Array]:
            readings = wiring.readings(batch, worlds.truth)
            up = (
                batch.site_xmat[:, mode.arm.site, 6:] if isinstance(mode, Hand) else readings[:, :0]
            )
            return [readings, batch.ctrl.copy(), up.copy()]

        rows = [look()]
        rows[0][1] = wiring.held.keeping(*rows[0][:2])
        while active.any():
            policy.pause(~active)
            step = worlds.step(policy.act(worlds.state, worlds.goal), active)
            score.add(step, active)
            meter.add(step, active)
            sound, pairs = active & ~step.diverged, zip(look(), rows[-1], strict=True)
            rows.append([np.where(sound[:, None], now, before) for now, before in pairs])
            active = active & ~step.ended
        readings, controls, _ = map(np.array, zip(*rows, strict=True))
        for _ in range(STARTS // episodes):
            worlds.reset(~active)
            rows.append(look())
    visited, _, verticals = map(np.vstack, zip(*rows, strict=True))
    return Trial(score.summary() | meter.summary(), readings, controls, visited, verticals)


def limits(rules: Rules, trial: Trial, readings: list[Reading], wiring: Wiring) -> Values:
    """The guards' part of a description. docs/export.md explains each field."""
    model, noise = rules.model, 6 * rules.randomise.noise
    seen = np.column_stack([trial.visited.min(axis=0), trial.visited.max(axis=0)])
    changes = np.abs(np.diff(trial.readings, axis=0))
    ranges, starts = np.full((2, len(readings), 2), np.nan)
    jumps, endless = np.full(len(readings), np.nan), []
    vectors: dict[str, list[str]] = {}
    joints = {f"joint.{label(model, 'joint', n)}.pos": model.joint(n) for n in range(model.njnt)}
    loose, floor = _loose_bodies(model), _floor(model)
    for index, (name, unit, *_) in enumerate(readings):
        kind, (owner, _, part) = name.partition(".")[0], name.rpartition(".")
        alike = [each.unit == unit and each.name.startswith(kind) for each in readings]
        if owner.endswith((".quat", ".gravity")):
            vectors.setdefault(owner, []).append(name)
        elif name.startswith(tuple(f"{each}." for each in loose)):
            if unit == "m":  # a tracker may jump, and a blow may spin it at any speed
                ranges[index] = seen[index] + EITHER_WAY * ROOM
                ranges[index, 0] = max(
                    ranges[index, 0], floor - loose[owner] if part == "z" else -np.inf
                )
        elif unit in FASTEST:
            least = GYRO if unit == "rad/s" and kind != "joint" else FASTEST[unit]
            ranges[index] = EITHER_WAY * max(4 * np.abs(seen[alike]).max(), least)
        elif name in joints and (joints[name].limited[0] or index in wiring.held.readings):
            jumps[index] = 2 * changes[..., alike].max() + SLACK[unit]
            if joints[name].limited[0]:
                ends = [*joints[name].range, *seen[index]]
                ranges[index] = min(ends) - SLACK[unit], max(ends) + SLACK[unit]
            if index in wiring.held.readings:
                starts[index] = seen[index] + EITHER_WAY * (SLACK[unit] + np.ptp(seen[index]) / 10)
        elif unit == "rad":
            turned = np.pi - np.abs(np.pi - changes[..., index] % (2 * np.pi))
            jumps[index] = 3 * turned.max() + CORRECTION[unit]
            starts[index] = EITHER_WAY * (np.inf if kind == "joint" else 2 * np.pi)
            endless.append(name)
        elif unit == "m":
            jumps[index] = 3 * changes[..., alike].max() + CORRECTION[unit]
            ranges[index, 0] = (
                min(floor, seen[index, 0]) - CORRECTION[unit] if part == "z" else np.nan
            )
        elif kind == "switch":
            ranges[index] = 0, 1
    index_of = {each.name: index for index, each in enumerate(readings)}
    places = [[f"{owner}.{axis}" for axis in "xyz"] for owner in loose]
    places = [each for each in places if set(each) <= set(index_of)]
    up = trial.verticals[0]
    tilt = np.arccos((trial.verticals @ up).clip(-1, 1)).max() + TILT
    return {
        "reading_ranges": _plain(ranges + EITHER_WAY * noise),
        "reading_jumps": _plain(jumps + noise),
        "endless_angles": endless,
        "unit_vectors": [
            names for owner, names in vectors.items() if len(names) == 3 + owner.endswith(".quat")
        ],
        "never_zero": [
            each
            for each in places
            if trial.readings[0][:, [index_of[n] for n in each]].any(axis=1).all()
        ],
        "start_readings": _plain(trial.readings[0, 0]),
        "start_ranges": _plain(starts + EITHER_WAY * noise),
        "start_tilt": {"vertical": _plain(up), "most": _plain(tilt)} if len(up) else None,
        "control_rates": _rates(rules, trial).tolist(),
    }


def _plain(values: Array) -> Any:
    return np.where(np.isfinite(values), values.round(4), np.array(None)).tolist()


def _loose_bodies(model: mujoco.MjModel) -> dict[str, float]:
    """For each, how far under the floor its origin may seem to be."""
    data, robot, depths = posed(model), robot_bodies(model), {}
    for body in model.jnt_bodyid[(model.jnt_type == FREE) & ~robot[model.jnt_bodyid]]:
        size = span(model, data, subtree(model, body)) + np.linalg.norm(model.body_ipos[body])
        depths[f"body.{label(model, 'body', body)}"] = float(size)
    return depths


def _floor(model: mujoco.MjModel) -> float:
    """The height of a level plane, under which nothing can be."""
    data = posed(model)
    planes = (model.geom_type == mujoco.mjtGeom.mjGEOM_PLANE.value) & (data.geom_xmat[:, 8] == 1)
    planes &= (model.geom_contype | model.geom_conaffinity) > 0
    return float(min(data.geom_xpos[planes, 2], default=-np.inf))


def _rates(rules: Rules, trial: Trial) -> Array:
    """(nu,) how far each control may move in a second."""
    model, mode, controls = rules.model, rules.mode, rules.mode.controls
    period = rules.substeps * model.opt.timestep
    peaks = np.abs(np.diff(trial.controls.clip(controls.low, controls.high), axis=0)).max(axis=0)
    # One episode's jolt should not set the limit, yet a control may be needed in only a few.
    rates = np.maximum(1.3 * np.quantile(peaks, 0.75, axis=0), 0.7 * peaks.max(axis=0)) / period
    speeds = speed_limits(model)
    if isinstance(mode, Hand):
        joints = model.dof_jntid[mode.arm.dofs]
        speeds[joints] = np.minimum(speeds[joints], mode.arm.lead * mode.arm.most / period)
    for control in np.flatnonzero(controls.servo):
        joint = driven_joint(model, controls.actuator[control])
        slope = abs(controls.slope[control] * model.actuator_gear[controls.output[control], 0])
        if joint >= 0 and slope:
            rates[control] = min(rates[control], slope * speeds[joint])
        if isinstance(mode, Delta):
            rates[control] = min(rates[control], mode.scale[control] / period)
    return np.asarray(rates)
