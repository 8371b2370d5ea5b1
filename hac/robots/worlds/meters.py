"""The figures that `hac test` adds for a role: slipping feet, errors of velocity, objects."""

from typing import Any

import mujoco
import numpy as np

from hac.arrays import Array
from hac.mjcf.actuators import find_trunks
from hac.mjcf.anatomy import robot_bodies
from hac.mjcf.chassis import Chassis
from hac.robots.worlds.batch import MujocoWorlds
from hac.robots.worlds.contacts import geom_mask
from hac.task.meters import ObjectsPlaced
from hac.task.task import Meter
from hac.task.worlds import Step


def extra_meters(worlds: MujocoWorlds) -> list[Meter]:
    rules, meters = worlds.task, list[Meter]()
    for trunk in find_trunks(rules.model, robot_bodies(rules.model))[:1]:
        if (chassis := Chassis(rules.model, trunk, rules.key)).kind == "legs" and chassis.feet:
            meters.append(FootSlip(worlds, chassis.feet))
    meters += [ObjectsPlaced(worlds.space, lambda: worlds.placed)] * bool(rules.tabletop)
    return meters + [VelocityError(worlds)] * rules.steers


class FootSlip:
    """The speed over the floor of each point of a foot that touches it, as each action ends."""

    def __init__(self, worlds: MujocoWorlds, feet: list[int]) -> None:
        self.worlds, model = worlds, worlds.task.model
        self.feet = geom_mask(model, np.isin(model.body_weldid, feet))
        self.jacobian, self.total, self.count = np.zeros((3, model.nv)), 0.0, 0

    def add(self, step: Step, active: Array) -> None:
        collider, model = self.worlds.collider, self.worlds.task.model
        for world in np.flatnonzero(active & ~step.diverged).tolist():
            contacts, speeds = collider.contacts(world), dict[int, list[float]]()
            pairs, level = contacts.geom, np.abs(contacts.frame[:, 2]) > 0.5
            down = self.feet[pairs].any(axis=1) & collider.fixed[pairs].any(axis=1) & level
            mujoco.mj_comPos(model, collider.data)
            for index in np.flatnonzero(down & (contacts.exclude == 0)):
                body = int(model.geom_bodyid[pairs[index, self.feet[pairs[index]].argmax()]])
                mujoco.mj_jac(model, collider.data, self.jacobian, None, contacts.pos[index], body)
                velocity = self.jacobian[:2] @ self.worlds.batch.qvel[world]
                speeds.setdefault(body, []).append(float(np.hypot(*velocity)))
            self.total += sum(sum(each) / len(each) for each in speeds.values())
            self.count += len(speeds)

    def summary(self) -> dict[str, Any]:
        return {"foot_slip": self.total / max(self.count, 1)}


class VelocityError:
    """The mean size of each entry's error at each step, once the robot has got going."""

    def __init__(self, worlds: MujocoWorlds) -> None:
        self.worlds, self.total, self.count = worlds, np.zeros(worlds.space.size), 0

    def add(self, step: Step, active: Array) -> None:
        worlds = self.worlds
        counts = active & ~step.diverged & (worlds.counted > 0)
        self.total += np.abs(worlds.space.project(worlds.truth) - step.goal)[counts].sum(axis=0)
        self.count += int(counts.sum())

    def summary(self) -> dict[str, Any]:
        return {"velocity_error": (self.total / self.count).tolist() if self.count else None}
