"""Finds the meshes that a URDF names, and turns them into files that MuJoCo reads."""

import io
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from hac.errors import InputError, import_extra
from hac.mjcf.copying import store
from hac.mjcf.markup import read_xml

IN_PACKAGE = re.compile(r"(?:(?:package|model)://+|(?:file://)?\$\(find +)([^/)]+)\)?/+(.*)")
LEVELS = 3  # of folders that are searched, above the URDF's and then below each of those


class Meshes:
    """The meshes of one URDF.

    Attributes:
        files: their content, under names that differ even if those of two packages do not.
        guesses: the folder that stood in for each package which was not found by its name.
    """

    def __init__(self, urdf: Path, folders: list[str], names: list[str]) -> None:
        """`folders` are its `meshdir`s, and `names` all the meshes that it names."""
        self.urdf, self.here = urdf, urdf.resolve().parent
        self.bases = [*(self.here / folder for folder in folders), self.here]
        named = {match[1] for name in names if (match := IN_PACKAGE.match(_slashed(name)))}
        self.packages = {package: list(self._package_folders(package)) for package in named}
        self.files: dict[str, bytes] = {}
        self.guesses: dict[str, Path] = {}
        self.guessed: dict[Path, str] = {}

    def add(self, name: str) -> str:
        """Returns the mesh's name in `files`."""
        content, suffix = readable_mesh(path := self._find(name).resolve())
        return store(self.files, path.stem + suffix, content)

    def _find(self, name: str) -> Path:
        if not (match := IN_PACKAGE.match(_slashed(name))):
            given = Path(re.sub(r"^\w+://", "", _slashed(name)))
            for path in _endings(given, self.bases):
                return path
            raise InputError(f"{self.urdf}: there is no mesh {name}. Put it beside the URDF.")
        package, within = match.groups()
        for folder in self.packages[package]:
            if (folder / within).is_file():
                return folder / within
        # A package's folder is often renamed, or its meshes are put beside the URDF.
        bases = self.bases + ([] if self.packages[package] else list(self.here.parents[:LEVELS]))
        for path in _endings(Path(within), bases):
            if self._may_be_of(path, package) and self.guessed.setdefault(path, name) == name:
                self.guesses[package] = path.parent
                return path
        raise InputError(
            f"{self.urdf}: there is no mesh {name}. Put the package's folder, {package}, beside "
            "the URDF, or add the folder that holds it to ROS_PACKAGE_PATH."
        )

    def _may_be_of(self, path: Path, package: str) -> bool:
        """False for a file that is known to be another package's."""
        for folder in path.parents[: LEVELS + 2]:
            if owner := _stated_name(folder) or folder.name * (folder.name in self.packages):
                return owner == package
        return True

    def _package_folders(self, package: str) -> Iterator[Path]:
        """The nearest of those that are named so, or whose package.xml says so."""
        roots = [self.here, *self.here.parents]
        roots += [Path(each) for each in _variable("ROS_PACKAGE_PATH")]
        roots += [Path(each, "share") for each in _variable("AMENT_PREFIX_PATH")]
        near = (each for root in roots for each in (root, root / package))
        wide = [root for root in roots[: LEVELS + 1] if len(root.parts) > 1]
        wide += roots[len(self.here.parts) :]
        for choices in (near, *(_below(root) for root in wide)):
            found = [each for each in choices if _is_package(each, package)]
            if found:
                yield from found
                return


def _slashed(name: str) -> str:
    return name.strip().replace("\\", "/")


def _variable(name: str) -> list[str]:
    return [each for each in os.environ.get(name, "").split(os.pathsep) if each]


def _endings(given: Path, bases: list[Path]) -> Iterator[Path]:
    """The files in `bases` whose paths end as `given` does, the longest match first."""
    for first in range(len(given.parts)):
        yield from filter(os.path.isfile, (base.joinpath(*given.parts[first:]) for base in bases))


def _below(root: Path) -> Iterator[Path]:
    for folder, inner, _ in os.walk(root):
        deep = len(Path(folder).parts) - len(root.parts) >= LEVELS
        inner[:] = [] if deep else sorted(name for name in inner if not name.startswith("."))
        yield Path(folder)


def _is_package(folder: Path, package: str) -> bool:
    return package in (folder.name, _stated_name(folder)) and os.path.isdir(folder)  # noqa: PTH112


def _stated_name(folder: Path) -> str:
    with suppress(OSError, ValueError):
        return read_xml((folder / "package.xml").read_bytes()).findtext("name", "").strip()
    return ""


def readable_mesh(path: Path) -> tuple[bytes, str]:
    """The content and the suffix of a mesh, converted to OBJ unless MuJoCo reads it as it is."""
    try:
        content, suffix = path.read_bytes(), path.suffix.lower()
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}.") from error
    # A binary STL has a header of 80 bytes, a count, and 50 bytes for each triangle.
    is_binary = len(content) == 84 + 50 * int.from_bytes(content[80:84], "little")
    if suffix in (".obj", ".msh") or (suffix == ".stl" and is_binary):
        return content, suffix
    advice = "Or convert it to OBJ or binary STL, as with MeshLab."
    kind = "ASCII STL" if suffix == ".stl" else suffix[1:].upper()
    try:
        trimesh = import_extra("trimesh", "meshes")
        if suffix == ".dae":
            import_extra("collada", "meshes")
    except InputError as error:
        raise InputError(f"{path}: MuJoCo does not read {kind}. {error} {advice}") from error
    try:
        scene = trimesh.load_scene(io.BytesIO(content), file_type=suffix[1:], skip_materials=True)
        mesh = scene.to_mesh()
        if not len(mesh.faces):
            raise ValueError("it has no triangles")
        if suffix == ".dae" and (unit := read_xml(content).find("asset/unit")) is not None:
            mesh.apply_scale(float(unit.get("meter", 1)))
        bare = trimesh.Trimesh(mesh.vertices, mesh.faces)
        return bare.export(file_type="obj", header=None).encode(), ".obj"
    except Exception as error:  # each of its readers fails in a way of its own
        raise InputError(f"{path} does not load as {kind}: {error}. Export it again.") from error
