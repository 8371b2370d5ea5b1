"""Loads a model from wherever it is, and adds a task's boxes and walls to it."""

import copy
import tarfile
import zipfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any, TypeAlias

import mujoco
import numpy as np

from hac.errors import InputError, import_extra
from hac.robots.anatomy import find, outline, posed, subtree
from hac.robots.masses import pin_masses
from hac.robots.maze import FloorPlan
from hac.robots.parts import Box, Maze
from hac.sim.physics import GYMNASIUM_MODELS, quiet_mujoco

ModelSource: TypeAlias = str | Path | mujoco.MjModel | mujoco.MjSpec

LIBRARIES = ("gymnasium:", "menagerie:")
ADDED = "hac.added"  # a text in the model, so that a model that has its boxes gets no more
WALL = "maze wall"  # how their names begin
FIXED_COLOUR, LOOSE_COLOUR = (0.4, 0.43, 0.49, 1), (0.85, 0.45, 0.15, 1)
MESH_ADVICE = (
    ". MuJoCo reads meshes as OBJ or binary STL. Convert any other, as with MeshLab, or with "
    "trimesh.load_mesh(OLD).export('NEW.stl')."
)


def locate(name: str | Path, folder: Path, where: str) -> Path:
    """The file that `model = name` means, in a task file in `folder`."""
    text = str(name).replace("\\", "/")
    if text.startswith("menagerie:"):
        menagerie = import_extra("mujoco_menagerie", "menagerie")
        robot, _, entry = text.removeprefix("menagerie:").partition("/")
        try:
            path = Path(menagerie.get(robot).xml(entry.removesuffix(".xml") or None))
        except menagerie.MenagerieError as error:
            raise InputError(f"{where}: {text}: {error}") from error
        except OSError as error:
            raise InputError(
                f"{where}: {text} cannot be stored ({error}). Set MENAGERIE_CACHE_DIR to a folder "
                "that can be written, or MENAGERIE_ROOT to a clone of the Menagerie."
            ) from error
        except TypeError as error:
            if hasattr(tarfile, "data_filter"):
                raise
            raise InputError(
                f"{where}: {text}: unpacking the download needs Python 3.11.4 or later. Upgrade "
                "Python, or set MENAGERIE_ROOT to a clone of the Menagerie."
            ) from error
    elif text.startswith("gymnasium:"):
        path = GYMNASIUM_MODELS / text.removeprefix("gymnasium:")
    else:
        path = folder / Path(text).expanduser()
    if not path.is_file():
        raise InputError(f"{where}: there is no file {path}.")
    return path


def load(source: ModelSource, where: str) -> mujoco.MjSpec | mujoco.MjModel:
    """A description that is ours to change, unless the model is already compiled."""
    if isinstance(source, mujoco.MjSpec):
        return source.copy()
    if isinstance(source, mujoco.MjModel):
        return source
    if not isinstance(source, str | Path):
        raise InputError(f"{where} is a path, an MjSpec or an MjModel, not a {type(source)}.")
    path = locate(source, Path(), where)
    try:
        with quiet_mujoco():
            return _read(path.absolute())  # from a relative path, an include's meshes are not found
    except (ValueError, mujoco.FatalError) as error:
        advice = ". An .mjb opens only in the MuJoCo that saved it." * (path.suffix == ".mjb")
        raise InputError(f"{where}: {path} does not load: {_reason(error)}{advice}") from error


def _read(path: Path) -> mujoco.MjSpec | mujoco.MjModel:
    if path.suffix.lower() == ".mjb":
        return mujoco.MjModel.from_binary_path(str(path))
    try:
        return mujoco.MjSpec.from_file(str(path))
    except ValueError:
        if path.suffix in (".xml", ".urdf") or zipfile.is_zipfile(path):
            raise
    # MjSpec chooses its parser by the file's name, so it is given the text.
    try:
        spec = mujoco.MjSpec.from_string(path.read_text("utf-8-sig"))
    except ValueError:  # a text cannot include files
        return mujoco.MjModel.from_xml_path(str(path))
    spec.modelfiledir = str(path.parent)
    return spec


def compile_spec(spec: mujoco.MjSpec, where: str) -> mujoco.MjModel:
    try:
        with quiet_mujoco():
            return spec.compile()
    except ValueError as error:
        reason = _reason(error)
        advice = MESH_ADVICE * any(sign in reason.lower() for sign in ("decoder", "ascii"))
        raise InputError(f"{where} does not load: {reason}{advice}") from error


def _reason(error: Exception) -> str:
    return " ".join(str(error).split())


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


def text_of(model: mujoco.MjModel, name: str) -> str | None:
    index = mujoco.mj_name2id(model, mujoco.mjtObj.mjOBJ_TEXT, name)
    if index < 0:
        return None
    return str(model.text_data[model.text_adr[index] :][: model.text_size[index] - 1].decode())


def solid(model: mujoco.MjModel) -> dict[str, Any]:
    """A geom's attributes with which it stops all else, whatever the model's defaults."""
    every = int(np.bitwise_or.reduce(model.geom_contype | model.geom_conaffinity)) | 1
    return {"contype": every, "conaffinity": every, "condim": 3, "group": 0, "material": ""}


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
