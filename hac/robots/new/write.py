"""Reads a model, has its task drafted, and writes the files."""

import logging
import os
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import mujoco

from hac.errors import InputError
from hac.robots.model import LIBRARIES, load, locate
from hac.robots.new.draft import Draft
from hac.robots.new.kinds import Request, draft_task
from hac.robots.new.urdf import is_urdf, read_urdf
from hac.robots.toml_task import read_toml_task
from hac.sim.physics import quiet_mujoco

log = logging.getLogger("hac")

RANDOMISE = """
# To train for a real robot, or to test how robust a policy is, take the # off these:
# [randomise]
# mass = [0.8, 1.2]
# delay = [0, 1]
"""


def write_task(model: str, out: Path, request: Request) -> dict[str, Any]:
    """Write `out`, and beside it a changed copy of the model if the task needs one."""
    if out.suffix.lower() != ".toml":
        raise InputError(f"--out {out}: a task file's name must end in .toml.")
    path = locate(model, Path(), "MODEL")
    with quiet_mujoco():
        draft = read_urdf(path) if is_urdf(path) else Draft(load(path, "MODEL"), model)
        if not draft.robot.any():
            raise InputError(f"{model} has no joints that could be driven, so it is not a robot.")
        try:
            chosen = draft_task(draft, request)
        except mujoco.FatalError as error:
            raise InputError(f"{model}: MuJoCo cannot simulate it: {error}") from error
    folder, copy = out.resolve().parent, out.with_suffix(".model.xml")
    files = {}
    source = model if model.startswith(LIBRARIES) else _relative(path, folder)
    body, draft.lines = draft.lines, []
    draft.remark(f"{draft.summary} Written by `hac new`; docs/robots.md explains each key.")
    draft.lines.append("")
    if draft.changes:
        draft.remark(f"A copy of {source}, with: {'; '.join(draft.changes)}.")
        files[copy] = _as_xml(draft, path, folder)
    draft.write("model", copy.name if draft.changes else source)
    files[out] = "\n".join([*draft.lines, *body, RANDOMISE * ("[randomise]" not in "".join(body))])
    _save(files, out)
    return {
        "file": str(out),
        "kind": chosen,
        "model": str(copy) if draft.changes else model,
        "summary": draft.summary,
        "changes": draft.changes,
    }


def _relative(path: Path, folder: Path) -> str:
    """So that the two can move together, unless they have nothing in common."""
    path = path.resolve()
    near = path.parts[:2] == folder.parts[:2]
    return Path(os.path.relpath(path, folder) if near else path).as_posix()


def _as_xml(draft: Draft, original: Path, folder: Path) -> str:
    """The changed model, which finds its meshes and textures from `folder`."""
    spec = draft.spec
    assert spec
    kinds = {"meshdir": [*spec.meshes, *spec.hfields, *spec.skins], "texturedir": spec.textures}
    text = str(spec.to_xml())
    if not any(asset.file for assets in kinds.values() for asset in assets):
        return text
    root = ElementTree.fromstring(text)
    compiler = root.find("compiler")
    compiler = ElementTree.SubElement(root, "compiler") if compiler is None else compiler
    for name in kinds:
        compiler.set(name, _relative(original.parent / getattr(spec, name), folder))
    for mesh in root.iterfind("asset/mesh[@file]"):
        if (file := Path(mesh.attrib["file"])).is_absolute():
            mesh.set("file", _relative(file, (original.parent / spec.meshdir).resolve()))
    return ElementTree.tostring(root, "unicode")


def _save(files: dict[Path, str], task: Path) -> None:
    """Nothing is overwritten, and nothing is left if the task does not load."""
    fresh = [path for path in files if not path.exists()]
    for path, text in files.items():
        if path not in fresh and (path.is_dir() or path.read_bytes() != text.encode()):
            raise InputError(f"{path} is there already. Remove it, or give another --out.")
    try:
        try:
            task.parent.mkdir(parents=True, exist_ok=True)
            for path in fresh:
                path.write_bytes(files[path].encode())
        except OSError as error:
            raise InputError(f"{task}: cannot be written: {error.strerror}.") from error
        with quiet_mujoco():
            problems, warnings = read_toml_task(task).diagnose()
    except BaseException:
        for path in fresh:
            if path.exists():
                path.unlink()
        raise
    for finding in problems + warnings:
        log.warning("%s: %s", task, finding)
