"""Gymnasium's Ant as the HAC paper drives it, for the tasks that put walls around it."""

from collections.abc import Iterable

import mujoco
import numpy as np

from hac.arrays import Array
from hac.task.goals import GoalSpace
from hac.task.physics import GYMNASIUM_MODELS, SOURCE

STANDING = np.array([0, 0, 0.55, 1, 0, 0, 0, 0, 1, 0, -1, 0, -1, 0, 1])  # qpos

Wall = tuple[float, float, float, float]  # x from, x to, y from, y to, in metres


def ant_model(
    gear: float, arena: float, height: float, walls: Iterable[Wall] = ()
) -> mujoco.MjModel:
    """The ant in a square whose inner faces are at ±`arena` metres, with further `walls`."""
    spec = mujoco.MjSpec.from_file(str(GYMNASIUM_MODELS / "ant.xml"))
    spec.option.timestep = 0.02
    for actuator in spec.actuators:
        actuator.gear[0] = gear
    spec.geom("floor").material, spec.geom("floor").rgba = "", [0.2, 0.23, 0.28, 1]
    outer = arena + 1
    sides = [(arena, outer, -outer, outer), (-outer, -arena, -outer, outer)]
    for left, right, near, far in [*sides, *(side[2:] + side[:2] for side in sides), *walls]:
        spec.worldbody.add_geom(
            type=mujoco.mjtGeom.mjGEOM_BOX,
            pos=[(left + right) / 2, (near + far) / 2, height / 2],
            size=[(right - left) / 2, (far - near) / 2, height / 2],
            conaffinity=1,  # with the file's default of 0, the ant walks through
            rgba=[0.4, 0.43, 0.49, 1],
        )
    spec.add_text(name=SOURCE, data=spec.to_xml())
    return spec.compile()


def with_height(places: Array, random: np.random.Generator) -> Array:
    """End goals (n, 3) for the torso, above places (n, 2) on the floor."""
    return np.column_stack([places, random.uniform(0.45, 0.55, len(places))])


def paper_subgoal(arena: float, threshold: float, velocity_threshold: float) -> GoalSpace:
    """The torso's x, y and z, and its x and y velocity."""
    return GoalSpace(
        entries=[0, 1, 2, 15, 16],
        low=[-arena, -arena, 0, -3, -3],
        high=[arena, arena, 1, 3, 3],
        threshold=[threshold, threshold, 0.2, velocity_threshold, velocity_threshold],
        clipped=[2, 3, 4],
    )
