"""A MujocoTask's parts, checked against its model and ready for its worlds."""

from collections.abc import Callable
from dataclasses import dataclass

import mujoco
import numpy as np
from mujoco.batch import Batch

from hac.arrays import Array
from hac.robots.actions import Direct
from hac.robots.failures import Failures
from hac.robots.parts import Randomise
from hac.robots.starts import MazeStart
from hac.robots.variation import StartHook, Variation
from hac.sim.spec import Spec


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
    mode: Direct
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
    def max_steps(self) -> int:
        assert self.spec.max_steps
        return self.spec.max_steps
