"""Saves a model's description as one MJCF file, with a folder of all the files that it reads."""

import itertools
import tempfile
import zipfile
from pathlib import Path, PurePosixPath
from xml.etree import ElementTree

import mujoco

from hac.errors import InputError
from hac.mjcf.markup import read_xml, write_xml
from hac.mjcf.model import compile_spec
from hac.task.physics import quiet_mujoco


def write_scene(spec: mujoco.MjSpec, folder: Path, name: str = "scene.xml") -> None:
    """Write `folder/name`, and its assets in `folder/assets`. The folder can then be moved."""
    for file, content in scene_files(spec, name, "assets").items():
        (folder / file).parent.mkdir(parents=True, exist_ok=True)
        (folder / file).write_bytes(content)


def scene_files(spec: mujoco.MjSpec, name: str, assets: str) -> dict[str, bytes]:
    """The content of the MJCF file `name`, and of each file in the folder `assets` beside it."""
    archive = _archive(spec)
    root = read_xml(archive.pop("model.xml"))
    compiler = root.find("compiler")
    if compiler is None:
        root.insert(0, compiler := ElementTree.Element("compiler"))
    folders = {key: compiler.attrib.pop(key, "") for key in ("meshdir", "texturedir")}
    files: dict[str, bytes] = {}
    for element in root.iter():
        folder = folders["texturedir" if element.tag == "texture" else "meshdir"]
        for key, file in element.items():
            if key.startswith("file"):  # a cube's textures are fileleft, fileup…
                stored = str(PurePosixPath(folder, file))
                content = archive[stored if stored in archive else file]
                element.set(key, store(files, PurePosixPath(file).name, content))
    if files:
        compiler.set("assetdir", assets)
    ElementTree.indent(root)
    text = write_xml(root) + "\n"
    return {name: text.encode()} | {f"{assets}/{file}": each for file, each in files.items()}


def unused_name(name: str, taken: list[str]) -> str:
    """`name`, with a number after it if need be. Some file systems ignore case."""
    known = {each.casefold() for each in taken}
    choices = itertools.chain([name], (f"{name}{number}" for number in itertools.count(2)))
    return next(choice for choice in choices if choice.casefold() not in known)


def store(files: dict[str, bytes], file: str, content: bytes) -> str:
    """Add a file under its own name, or a numbered one. MuJoCo names a mesh by its file's stem."""
    taken = [Path(name).stem for name, other in files.items() if other != content]
    name = unused_name(Path(file).stem, taken) + Path(file).suffix
    files[name] = content
    return name


def _archive(spec: mujoco.MjSpec) -> dict[str, bytes]:
    """The files of the model as an .mjz. Only MuJoCo knows where an attached model's are."""
    spec = spec.copy()
    compile_spec(spec, "The model")
    with tempfile.TemporaryDirectory() as folder, quiet_mujoco():
        path = str(Path(folder, "model.mjz"))
        spec.compiler.savecompiled = False  # as written, with every digit
        try:
            spec.encode(path)
        except (ValueError, mujoco.FatalError):
            # Attached models differ in their compiler settings. Compiled values have six digits.
            spec.compiler.savecompiled = spec.compiler.saveinertial = True
            try:
                spec.encode(path)
            except (ValueError, mujoco.FatalError) as error:
                raise InputError(f"MuJoCo cannot save the model as MJCF: {error}") from error
        with zipfile.ZipFile(path) as archive:
            return {file: archive.read(file) for file in archive.namelist()}
