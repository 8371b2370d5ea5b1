"""Reads a URDF as robots' makers publish them, with what MuJoCo's own reader leaves out."""

import re
from pathlib import Path
from xml.etree import ElementTree

import mujoco

from hac.errors import InputError
from hac.robots.new.draft import Draft
from hac.sim.physics import quiet_mujoco


def is_urdf(path: Path) -> bool:
    with path.open("rb") as file:
        first = re.search(
            rb"<(robot|mujoco)[\s>]", re.sub(rb"(?s)<!--.*?-->", b"", file.read(65536))
        )
    return bool(first and first[1] == b"robot")


def read_urdf(path: Path) -> Draft:
    try:
        robot = ElementTree.parse(path).getroot()
    except ElementTree.ParseError as error:
        raise InputError(f"{path} does not load: {error}.") from error
    if any("xacro" in element.tag for element in robot.iter()):
        raise InputError(f"{path} has xacro macros. Expand them first: xacro FILE > robot.urdf")
    for link in robot.findall("link"):
        for visual in link.findall("visual"):
            if visual.find("geometry/mesh") is not None:  # often in formats that MuJoCo cannot read
                link.remove(visual)
    folders = [each.get("meshdir", "") for each in robot.findall("mujoco/compiler")]
    for mesh in robot.findall("link/collision/geometry/mesh"):
        mesh.set("filename", str(_find_mesh(mesh.get("filename", ""), path, folders)))
    extension = _child(robot, "mujoco")
    _child(extension, "compiler").attrib |= {
        "strippath": "false",
        "fusestatic": "false",  # the last link is often a fixed one that marks the tool
        "discardvisual": "false" if robot.find("link/collision") is None else "true",
        "balanceinertia": "true",
        "boundmass": "0.001",
        "boundinertia": "1e-8",
    }
    try:
        with quiet_mujoco():
            spec = mujoco.MjSpec.from_string(ElementTree.tostring(robot, "unicode"))
    except ValueError as error:
        raise InputError(f"{path} does not load: {' '.join(str(error).split())}") from error
    draft = Draft(spec, str(path))
    draft.edit("MJCF in place of URDF")
    try:
        for joint in robot.findall("joint"):
            name, limit, mimic = joint.get("name", ""), joint.find("limit"), joint.find("mimic")
            if limit is not None and float(limit.get("velocity", 0)) > 0:
                draft.speed_limits[name] = float(limit.attrib["velocity"])
            if mimic is not None and spec.joint(name):
                _couple(draft, name, mimic)
    except ValueError as error:
        raise InputError(f"{path}: joint {name}: {error}.") from error
    draft.recompile()
    return draft


def _child(parent: ElementTree.Element, tag: str) -> ElementTree.Element:
    found = parent.find(tag)
    return ElementTree.SubElement(parent, tag) if found is None else found


def _couple(draft: Draft, name: str, mimic: ElementTree.Element) -> None:
    spec = draft.edit("a constraint for each joint that mimics another")
    if all(equality.name1 != name for equality in spec.equalities):
        line = float(mimic.get("offset", 0)), float(mimic.get("multiplier", 1))
        equality = spec.add_equality(
            type=mujoco.mjtEq.mjEQ_JOINT, name1=name, name2=mimic.get("joint", "")
        )
        equality.data[:5] = [*line, 0, 0, 0]


def _find_mesh(name: str, urdf: Path, folders: list[str]) -> Path:
    """`package://NAME/…` is a path from a folder somewhere above the URDF."""
    given = Path(re.sub(r"^\w+://", "", name).replace("\\", "/"))
    here = urdf.resolve().parent
    bases = [*(here / folder for folder in folders), here]
    bases += here.parents[:3] if "://" in name else []
    for first in range(len(given.parts)):
        for base in bases:
            if (path := base.joinpath(*given.parts[first:])).is_file():
                return path.resolve()
    raise InputError(f"{urdf}: there is no mesh {name}. Put its folder beside the URDF.")
