"""What [randomise] does during an episode: late controls, and pushes."""

import mujoco
import numpy as np
from mujoco.batch import Batch

from hac.arrays import Array
from hac.errors import InputError
from hac.mjcf.actuators import find_trunks
from hac.mjcf.anatomy import robot_bodies
from hac.mjcf.chassis import Chassis

SECONDS_BETWEEN_PUSHES = 3.0  # on average


class Lag:
    """Holds each world's controls back by its own number of physics steps."""

    def __init__(self, seconds: tuple[float, float], batch: Batch, substeps: int) -> None:
        self.ends = np.rint(np.divide(seconds, batch.model.opt.timestep)).astype(int)
        self.batch, self.substeps = batch, substeps
        self.steps = np.zeros(batch.nsim, int)
        self.sent = np.zeros((batch.nsim, 1 - (-self.ends[1] // substeps), batch.model.nu))

    def begin(self, worlds: Array, random: np.random.Generator) -> None:
        self.steps[worlds] = random.integers(self.ends[0], self.ends[1], len(worlds), endpoint=True)
        self.sent[worlds] = self.batch.ctrl[worlds, None]

    def send(self) -> Array:
        """Take the batch's new controls, and give those (N, substeps, nu) that arrive meanwhile."""
        self.sent = np.concatenate([self.batch.ctrl[:, None], self.sent[:, :-1]], axis=1)
        ages = -((np.arange(self.substeps) - self.steps[:, None]) // self.substeps)
        return np.take_along_axis(self.sent, ages[..., None], axis=1)


def pushed_dofs(model: mujoco.MjModel, where: str) -> list[int]:
    """The entries of qvel for the base's velocity over the floor."""
    trunks = find_trunks(model, robot_bodies(model))
    if not trunks:
        raise InputError(f"{where}: `push` is for a robot that travels, and this one is fixed.")
    chassis = Chassis(model, trunks[0])
    if chassis.free is not None:
        return [int(model.jnt_dofadr[chassis.free]) + axis for axis in (0, 1)]
    return [int(model.jnt_dofadr[joint]) for axis, joint in chassis.slides.items() if axis < 2]


def pushes(count: int, speed: float, period: float, random: np.random.Generator) -> Array:
    """Changes of velocity (count, 2) for one action, most of which are zero."""
    chance, turn = random.random((2, count, 1))
    turn = 2 * np.pi * turn
    return (
        speed * (chance < period / SECONDS_BETWEEN_PUSHES) * np.hstack([np.cos(turn), np.sin(turn)])
    )
