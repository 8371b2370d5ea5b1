"""A MujocoTask's parts, checked against its model and ready for its worlds."""

from collections.abc import Callable
from dataclasses import dataclass

import mujoco
import numpy as np
from mujoco.batch import Batch

from hac.arrays import Array
from hac.robots.scenes.starts import MazeStart
from hac.robots.scenes.tabletop import Tabletop
from hac.robots.schema.parts import Randomise
from hac.robots.worlds.failures import Failures
from hac.robots.worlds.variation import StartHook, Variation
from hac.runtime.driving import Direct, Drivetrain
from hac.task.spec import Spec


@dataclass(kw_only=True)
class Rules:
    name: str
    model: mujoco.MjModel
    spec: Spec
    substeps: int
    key: int  # the keyframe, or −1
    start: StartHook | None
    variation: Variation
    maze: MazeStart | None
    drivetrain: Drivetrain
    tabletop: Tabletop | None
    steers: bool  # the goal is a velocity, to be kept up on average
    pushed: list[int]  # the entries of qvel that [randomise] `push` adds to
    randomise: Randomise
    failures: Failures | None
    observe: Callable[[Batch], Array]
    achieve: Callable[[Batch], Array]
    draw_goals: Callable[[Array, np.random.Generator, bool], Array] | None
    sees_activations: bool
    derived: bool
    hold: int
    min_distance: float
    warned: bool = False  # of a full buffer, which is told of once

    @property
    def mode(self) -> Direct:
        return self.drivetrain.mode

    @property
    def max_steps(self) -> int:
        assert self.spec.max_steps
        return self.spec.max_steps
