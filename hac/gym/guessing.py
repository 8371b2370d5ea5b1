"""The roles and the pace of a task that does not state them, from short random rollouts."""

from functools import cached_property

import mujoco
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from hac.arrays import Array
from hac.errors import InputError
from hac.mjcf.chassis import Chassis
from hac.runtime.roles.role import FALLEN
from hac.runtime.roles.walker import up, vertical
from hac.task.survey import Survey, survey
from hac.task.task import Task, Walker


class Facts:
    """Each is worked out when first asked for."""

    def __init__(self, task: Task) -> None:
        assert task.spec.goal
        self.task, self.goal, self.size = task, task.spec.goal, task.spec.state_size
        self.stated = task.spec.roles
        self.base = self.stated.base if self.stated else None

    @cached_property
    def rollouts(self) -> Survey:
        return survey(self.task)

    @cached_property
    def _states(self) -> Array:
        return self.rollouts.column("next_state").reshape(-1, self.size)

    @cached_property
    def moves(self) -> Array:
        """How far (T · N,) each step moved the achieved goal, in thresholds."""
        before = self.goal.project(self.rollouts.column("state")).reshape(-1, self.goal.size)
        difference = self.goal.difference(before, self.goal.project(self._states))
        return np.asarray(np.linalg.norm(difference / self.goal.tolerance, axis=1))

    def copies(self, entries: list[int]) -> list[int]:
        """These entries of the state, and all that repeat one of them."""
        same = np.isclose(self._states[:, :, None], self._states[:, None, entries], atol=1e-5)
        return np.flatnonzero(np.any(same.all(axis=0), axis=1)).tolist()

    @cached_property
    def hand(self) -> list[int]:
        """Where the goal lies still on most steps: the entries that are near it when it moves."""
        if self.task.hand is not None:
            return [int(entry) for entry in self.task.hand]
        if self.stated:
            return []
        size, moved = self.goal.size, self.moves > 0.02
        travels = self.walker or self._carrier is not None  # then the goal is no object's
        if size not in (2, 3) or self.goal.angles or moved.mean() > 0.5 or travels:
            return []
        after, before = (
            sliding_window_view(self.rollouts.column(name), size, axis=2)  # (T, N, S − G + 1, G)
            for name in ("next_state", "state")
        )
        steps, places = after - before, self.goal.project(self.rollouts.column("state"))
        distances = np.linalg.norm(before - places[:, :, None], axis=3)
        # A hand moves on most steps, unlike the object. While an action is held it keeps going,
        # unlike a velocity.
        moving = np.median(np.linalg.norm(steps, axis=3), axis=(0, 1)) > self.goal.tolerance[0] / 50
        onward = (steps[1:] * steps[:-1]).sum(axis=(0, 1, 3)) > np.square(steps).sum((0, 1, 3)) / 2
        # Random actions may never touch the object, so the nearest approach must serve.
        nearest = np.where(moving & onward, np.quantile(distances, 0.02, axis=(0, 1)), np.inf)
        first = int(nearest.argmin())
        touches = nearest[first] < 5 * self.goal.tolerance.max()
        return list(range(first, first + size)) if touches else []

    @cached_property
    def walker(self) -> Walker | None:
        stated = self.task.walker
        if isinstance(stated, Walker):
            return stated
        found = None if stated is False or self.stated else self._find_walker()
        if stated and not found:
            raise InputError(
                f"{self.task.name}: `walker`: the goal must begin with the x and y of a body on a "
                "free joint, and the observation must hold its quaternion, or which way is up."
            )
        return found

    def _find_walker(self) -> Walker | None:
        """Compares the state of world 0 with its simulator's joints."""
        rollouts, model, joint = self.rollouts, self.rollouts.model, self._carrier
        if joint is None or _flies(model, joint):
            return None
        sound = ~rollouts.column("diverged")[:, 0]
        states = rollouts.column("next_state")[sound, 0]
        positions, velocities = (
            np.array(part)[sound] for part in zip(*rollouts.joints, strict=True)
        )

        def find(values: Array) -> int | None:
            """The first of the consecutive entries that hold these values (T, n)."""
            windows = sliding_window_view(states, min(values.shape[1], self.size), axis=1)
            if windows.shape[2] < values.shape[1]:
                return None
            errors = np.abs(windows - values[:, None]).mean(axis=(0, 2))
            return int(errors.argmin()) if errors.min() < 0.02 * np.abs(values).mean() else None

        at, speed = model.jnt_qposadr[joint], model.jnt_dofadr[joint]
        quaternions = positions[:, at + 3 : at + 7]
        heading = find(quaternions) is not None
        if (orientation := find(quaternions if heading else vertical(quaternions))) is None:
            return None
        # Contact forces are many, mostly zero, and in the world's frame: noise, to a gait.
        idle = np.flatnonzero((self._states == 0).mean(axis=0) > 0.5).tolist()
        hidden = sorted({*self.copies(self.goal.entries[:2]), *idle})
        velocity = find(velocities[:, speed : speed + 2])
        return Walker(orientation=orientation, velocity=velocity, hidden=hidden, heading=heading)

    @cached_property
    def _carrier(self) -> int | None:
        """The free joint of a body with limbs, if the goal begins with its x and y."""
        rollouts, model = self.rollouts, self.rollouts.model
        if model is None or self.goal.size < 2:
            return None
        sound = ~rollouts.column("diverged")[:, 0]
        place = self.goal.project(rollouts.column("next_state")[sound, 0])[:, :2]
        positions = np.array([qpos for qpos, _ in rollouts.joints])[sound]
        for joint in np.flatnonzero(model.jnt_type == int(mujoco.mjtJoint.mjJNT_FREE)):
            at, body = model.jnt_qposadr[joint], model.jnt_bodyid[joint]
            carried = np.abs(positions[:, at : at + 2] - place).max() < self.goal.tolerance[0]
            if carried and (model.body_rootid[model.jnt_bodyid] == body).sum() > 1:
                return int(joint)
        return None

    @cached_property
    def travels(self) -> bool:
        """Whether the goal is a place on a floor to which the whole robot walks or slides."""
        if self.stated:
            return bool(self.base and self.base.roams)
        model = self.rollouts.model
        if self.task.navigation or self.walker:
            return True
        if model is None or self.goal.size != 2 or model.nq != 2:
            return False
        return bool((model.jnt_type == int(mujoco.mjtJoint.mjJNT_SLIDE)).all()) and self.obstructed

    @cached_property
    def obstructed(self) -> bool:
        """Whether anything is fixed in the middle of the floor. Without a model, it may be."""
        if self.base:
            return self.base.obstacles
        if (model := self.rollouts.model) is None or self.goal.size < 2:
            return True
        data = mujoco.MjData(model)
        mujoco.mj_kinematics(model, data)
        fixed = (model.body_weldid[model.geom_bodyid] == 0) & (model.geom_rbound > 0)  # no plane
        solid = fixed & (model.geom_contype + model.geom_conaffinity > 0)
        seen = np.vstack([self.goal.project(self._states), self.goal.bounds])[:, :2]
        turns = np.abs(data.geom_xmat.reshape(-1, 3, 3))
        halves = (turns @ model.geom_aabb[:, 3:, None])[solid, :2, 0] - self.goal.tolerance[:2]
        places, halves = data.geom_xpos[solid, :2], np.maximum(halves, 0)
        overlaps = (places + halves > seen.min(axis=0)) & (places - halves < seen.max(axis=0))
        return bool(overlaps.all(axis=1).any())

    @property
    def goes_round(self) -> bool:
        """Whether its journeys have obstacles in the way."""
        return self.travels and self.obstructed

    def rises(self, walker: Walker) -> bool:
        """Whether it starts in any posture, and must get up."""
        starts = up(self.rollouts.steps[0].state, walker.orientation, walker.heading)
        return bool((starts @ starts.T).min() < FALLEN)

    def upright(self, walker: Walker) -> list[float]:
        """As it starts, or else as its model stands."""
        starts = up(self.rollouts.steps[0].state, walker.orientation, walker.heading)
        if self.rises(walker) and self._carrier is not None:
            model = self.rollouts.model
            starts = vertical(model.qpos0[None, model.jnt_qposadr[self._carrier] + 3 :])
        return list((starts.mean(axis=0) / np.linalg.norm(starts.mean(axis=0))).round(2).tolist())

    def gentle_scale(self, walker: Walker) -> float:
        """The share of its action range that a walker should use: all, unless that topples it.

        Else it is the most at which random actions do not. Of raw controls it is a third of
        that, since a gait pumps far more energy into motors than random actions do.
        """
        if self.rises(walker):
            return 1.0
        upright, drive = self.upright(walker), self.task.spec.drive
        raw = not drive or drive.mode == "direct"
        for scale in (1.0, 0.5, 0.25) if raw else (1.0, 0.7, 0.5):
            rollouts = survey(self.task, steps=100, count=6, hold=1, scale=scale)
            states = rollouts.column("next_state").reshape(-1, self.size)
            down = up(states, walker.orientation, walker.heading) @ np.array(upright) < FALLEN
            if (down.reshape(100, -1) | rollouts.column("failed")).any(axis=0).mean() <= 0.5:
                break
        return round(scale / 3, 2) if raw and scale < 1 else scale


def _flies(model: mujoco.MjModel, joint: int) -> bool:
    return Chassis(model, int(model.jnt_bodyid[joint])).kind == "rotors"
