"""Adds a task's boxes and walls to its model."""

import copy
from collections.abc import Sequence
from pathlib import Path

import mujoco

from hac.errors import InputError
from hac.mjcf.anatomy import find, outline, posed, subtree
from hac.mjcf.masses import pin_masses
from hac.mjcf.model import ModelSource, compile_spec, load, solid, text_of
from hac.robots.schema.maze import FloorPlan
from hac.robots.schema.parts import Box, Maze

ADDED = "hac.added"  # a text in the model, so that a model that has its boxes gets no more
WALL = "maze wall"  # how their names begin
FIXED_COLOUR, LOOSE_COLOUR = (0.4, 0.43, 0.49, 1), (0.85, 0.45, 0.15, 1)


def build(
    source: ModelSource, boxes: Sequence[Box], maze: Maze | None, task: str
) -> mujoco.MjModel:
    """The model that a task simulates."""
    return assemble(source, boxes, maze, task)[1]


def assemble(
    source: ModelSource, boxes: Sequence[Box], maze: Maze | None, task: str
) -> tuple[mujoco.MjSpec | None, mujoco.MjModel]:
    """That model's description, unless it came compiled, and the model."""
    where, wanted = f"{task}: `model`", repr((list(boxes), maze))
    loaded = load(source, where)
    if isinstance(loaded, mujoco.MjSpec):
        where += f": {source}" if isinstance(source, str | Path) else ""
        model = compile_spec(loaded, where)
        if boxes or maze:
            _add_boxes(loaded, model, boxes, f"{task}: [[box]]")
            if maze:
                _add_walls(loaded, model, maze, f"{task}: [maze]")
            loaded.add_text(name=ADDED, data=wanted)
            model = _extend_keyframes(loaded, compile_spec(loaded, where), model)
    elif (boxes or maze) and text_of(loaded, ADDED) != wanted:
        raise InputError(
            f"{where} is compiled, so boxes and walls cannot be added to it. "
            "Give its MJCF file, or an MjSpec."
        )
    else:
        model = loaded
    spec = loaded if isinstance(loaded, mujoco.MjSpec) else None
    sleep = int(mujoco.mjtEnableBit.mjENBL_SLEEP)
    if model.opt.enableflags & sleep:  # what is asleep is not in the state, so could not be resumed
        model = copy.copy(model)
        model.opt.enableflags &= ~sleep
        if spec:
            spec.option.enableflags &= ~sleep
    return spec, model


def _add_boxes(
    spec: mujoco.MjSpec, model: mujoco.MjModel, boxes: Sequence[Box], where: str
) -> None:
    if boxes:
        pin_masses(spec, model)
    for box in boxes:
        if spec.body(box.name) or spec.geom(box.name) or (box.mass and spec.joint(box.name)):
            raise InputError(f"{where}: the name {box.name!r} is taken. Choose another.")
        body = spec.worldbody.add_body(name=box.name, pos=box.pos)
        geom = body.add_geom(
            name=box.name,
            type=mujoco.mjtGeom.mjGEOM_BOX,
            size=box.size,
            rgba=LOOSE_COLOUR if box.mass else FIXED_COLOUR,
            **solid(model),
        )
        if box.mass:
            geom.mass = box.mass
            body.add_freejoint(name=box.name)
    spec.compiler.fusestatic = False  # which would take a fixed box's name away


def _add_walls(spec: mujoco.MjSpec, model: mujoco.MjModel, maze: Maze, where: str) -> None:
    body = find(model, "body", maze.body, f"{where} `body`")
    heights = outline(model, posed(model), subtree(model, body))[:, 2]
    bottom, top = min(heights.min(), 0), max(1.5 * heights.max(), maze.cell / 3)
    for number, (middle, half_sizes) in enumerate(FloorPlan(maze, where).walls()):
        spec.worldbody.add_geom(
            name=f"{WALL} {number}",
            type=mujoco.mjtGeom.mjGEOM_BOX,
            pos=[*middle, (top + bottom) / 2],
            size=[*half_sizes, (top - bottom) / 2],
            rgba=FIXED_COLOUR,
            **solid(model),
        )


def _extend_keyframes(
    spec: mujoco.MjSpec, model: mujoco.MjModel, before: mujoco.MjModel
) -> mujoco.MjModel:
    """In every keyframe, a new box lies where it was put."""
    model.key_qpos[:, before.nq :] = model.qpos0[before.nq :]
    for key, qpos in zip(spec.keys, model.key_qpos, strict=False):
        key.qpos = qpos
    return model
