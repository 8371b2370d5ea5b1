"""Gymnasium's Ant as HAC's and HIRO's papers drive it, for the tasks that put walls around it."""

from collections.abc import Iterable
from typing import Any

import mujoco
import numpy as np
from mujoco.batch import Batch

from hac.arrays import Array
from hac.task.goals import GoalSpace
from hac.task.physics import GYMNASIUM_MODELS, SOURCE

STANDING = np.array([0, 0, 0.55, 1, 0, 0, 0, 0, 1, 0, -1, 0, -1, 0, 1])  # qpos
CELL, HEIGHT = 8.0, 4.0  # of a maze, in metres

Wall = tuple[float, float, float, float]  # x from, x to, y from, y to, in metres


def _ant(gear: float) -> mujoco.MjSpec:
    spec = mujoco.MjSpec.from_file(str(GYMNASIUM_MODELS / "ant.xml"))
    spec.option.timestep = 0.02
    for actuator in spec.actuators:
        actuator.gear[0] = gear
    spec.geom("floor").material, spec.geom("floor").rgba = "", [0.2, 0.23, 0.28, 1]
    return spec


def _add_box(body: mujoco.MjsBody, wall: Wall, low: float, high: float, **more: Any) -> None:
    left, right, near, far = wall
    body.add_geom(
        type=mujoco.mjtGeom.mjGEOM_BOX,
        pos=[(left + right) / 2, (near + far) / 2, (low + high) / 2],
        size=[(right - left) / 2, (far - near) / 2, (high - low) / 2],
        conaffinity=1,  # with the file's default of 0, the ant walks through
        **{"rgba": [0.4, 0.43, 0.49, 1]} | more,
    )


def ant_model(
    gear: float, arena: float, height: float, walls: Iterable[Wall] = ()
) -> mujoco.MjModel:
    """The ant in a square whose inner faces are at ±`arena` metres, with further `walls`."""
    spec, outer = _ant(gear), arena + 1
    sides = [(arena, outer, -outer, outer), (-outer, -arena, -outer, outer)]
    for wall in [*sides, *(side[2:] + side[:2] for side in sides), *walls]:
        _add_box(spec.worldbody, wall, 0, height)
    spec.add_text(name=SOURCE, data=spec.to_xml())
    return spec.compile()


def maze(plan: str) -> dict[str, Any]:
    """Keywords for a task in one of HIRO's mazes (Nachum et al., 2018), whose rows are `plan`.

    y grows with each row, from `S` at the origin. `#` is a wall, `O` a block, and `a` and `b` are
    the sites `key.a` and `key.b`. With a chasm, `~`, the floor is raised and the block can fall.
    """
    marks = np.pad([list(row) for row in plan.split()], 1, constant_values="#")
    spec, origin, floor = _ant(gear=30), np.argwhere(marks == "S")[0], HEIGHT * ("~" in plan)
    spec.body("torso").pos[2] += floor
    spec.geom("floor").size[:2] = 0  # without end
    for (row, column), mark in np.ndenumerate(marks):
        y, x = CELL * (np.array([row, column]) - origin)
        square = x - CELL / 2, x + CELL / 2, y - CELL / 2, y + CELL / 2
        if mark == "#":
            _add_box(spec.worldbody, square, 0, floor + HEIGHT)
        elif floor and mark != "~":
            _add_box(spec.worldbody, square, 0, floor, rgba=[0.27, 0.3, 0.35, 1])
        if mark in "ab":
            disc = {"type": mujoco.mjtGeom.mjGEOM_CYLINDER, "rgba": [0.9, 0.7, 0.2, 1]}
            spec.worldbody.add_site(name=f"key.{mark}", pos=[x, y, 0], size=[1, 0.2, 0], **disc)
        if mark == "O":
            _add_block(spec, [x, y, floor], falls=bool(floor))
    for geom in spec.geoms if "O" in plan else ():
        geom.solimp[:3] = 0.995, 0.995, 0.01  # or the ant would sink into so light a block

    def start(batch: Batch, worlds: Array, random: np.random.Generator) -> None:
        batch.qpos[worlds, :15] = STANDING + random.uniform(-0.1, 0.1, (len(worlds), 15))
        batch.qpos[worlds, 2] = floor + 0.75

    return {"model": spec, "substeps": 5, "start": start, "navigation": True}


def _add_block(spec: mujoco.MjSpec, place: list[float], falls: bool) -> None:
    block, half = spec.worldbody.add_body(name="block", pos=place), 0.99 * CELL / 2
    look = {"rgba": [0.85, 0.3, 0.25, 1], "mass": 0.001 if falls else 0.0002}
    _add_box(block, (-half, half, -half, half), 0, HEIGHT, **look)
    for axis in "yz" if falls else "xy":
        limits = {"limited": falls, "range": [-HEIGHT, 0] if axis == "z" else [-CELL, CELL]}
        slide = {"type": mujoco.mjtJoint.mjJNT_SLIDE, "axis": np.eye(3)["xyz".index(axis)]}
        block.add_joint(name=f"block.{axis}", armature=0, damping=0, margin=0.01, **slide, **limits)


def waypoints(first: int) -> GoalSpace:
    """Subgoals in such a maze: the torso's x and y, from that entry of the state."""
    return GoalSpace(entries=[first, first + 1], low=[-40, -40], high=[40, 40], radius=1)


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
