"""URDFs as their makers publish them."""

import sys
from pathlib import Path

import numpy as np
import pytest

from hac.errors import InputError
from hac.scaffold.arms.hands import find_hand
from hac.scaffold.importing.urdf import read_urdf

INERTIAL = """<inertial><origin xyz="0 0 0.1"/><mass value="{}"/>
<inertia ixx="0.01" iyy="0.01" izz="{}" ixy="0" ixz="0" iyz="0"/></inertial>"""
ROD = """<collision><origin xyz="0 0 0.1"/><geometry><box size="0.02 0.02 0.2"/></geometry>
</collision>"""
FACES = [(0, 2, 1), (0, 1, 3), (0, 3, 2), (1, 2, 3)]


def urdf(last=ROD, limit='lower="-1" upper="1"', kind="revolute", more="", file="r.urdf", izz=0.01):
    Path(file).parent.mkdir(parents=True, exist_ok=True)
    Path(file).write_text(
        f"""<robot name="r"><link name="base"/><link name="rod">{INERTIAL.format(3, izz)}{last}
        </link><joint name="lift" type="{kind}"><parent link="base"/><child link="rod"/>
        <axis xyz="0 0 1"/><limit {limit} effort="12" velocity="1"/></joint>{more}</robot>"""
    )
    return Path(file)


def shape(file, tag="collision"):
    return f'<{tag}><geometry><mesh filename="{file}"/></geometry></{tag}>'


def frame(name, place, inside=""):
    return f"""<link name="{name}">{inside}</link><joint name="to_{name}" type="fixed">
    <parent link="rod"/><child link="{name}"/><origin xyz="{place}"/></joint>"""


def mesh(file, size):
    """A tetrahedron, as OBJ or as ASCII STL."""
    corners = [" ".join(map(str, corner)) for corner in np.eye(4)[:, 1:] * size]
    lines = [f"v {each}" for each in corners] + [f"f {a + 1} {b + 1} {c + 1}" for a, b, c in FACES]
    if file.lower().endswith(".stl"):
        loops = ("".join(f"vertex {corners[each]}\n" for each in face) for face in FACES)
        facets = (f"facet normal 0 0 0\nouter loop\n{loop}endloop\nendfacet" for loop in loops)
        lines = ["solid part", *facets, "endsolid part"]
    Path(file).parent.mkdir(parents=True, exist_ok=True)
    Path(file).write_text("\n".join(lines) + "\n")


def edges(model):
    """The longest edge of each geom's tetrahedron, over √2."""
    corners = model.mesh_vert.reshape(-1, 4, 1, 3)[model.geom_dataid]
    return np.linalg.norm(corners - corners.swapaxes(1, 2), axis=3).max(axis=(1, 2)) / 2**0.5


@pytest.mark.parametrize(
    ("limit", "kind", "ends"),
    [
        ('upper="0.7"', "revolute", [0, 0.7]),
        ('lower="-0.2"', "prismatic", [-0.2, 0]),
        ('upper="0.7"', "continuous", None),
        ('lower="0" upper="0"', "revolute", None),
    ],
)
def test_a_missing_limit_is_zero(limit, kind, ends):
    draft = read_urdf(urdf(limit=limit, kind=kind))
    assert (draft.model.jnt_range[0].tolist() if draft.model.jnt_limited[0] else None) == ends
    assert ("no limits for lift" in str(draft.changes)) == (kind == "revolute" and not ends)


@pytest.mark.parametrize(
    "place", ["src/tool", "src/vendor/tool", "src/tool-main", "far/a/b/c/tool"]
)
def test_a_mesh_comes_from_the_package_that_is_named(place, monkeypatch):
    mesh("src/arm/meshes/link.obj", 0.1)
    both = shape("package://arm/meshes/link.obj") + shape("package://tool/meshes/link.obj")
    path = urdf(both, file="src/arm/urdf/r.urdf")
    monkeypatch.setattr("hac.scaffold.importing.meshes.LEVELS", 2)  # others' folders lie beyond
    with pytest.raises(InputError, match="no mesh package://tool/"):
        read_urdf(path)
    mesh(f"{place}/meshes/link.obj", size := len(place) / 50)
    Path(place, "package.xml").write_text("<package><name>tool</name></package>")
    monkeypatch.setenv("ROS_PACKAGE_PATH", str(Path("far/a/b").resolve()))
    assert edges(read_urdf(path).model) == pytest.approx([0.1, size], rel=1e-5)


def test_a_renamed_package_is_guessed_and_told_of():
    mesh("download/meshes/link.obj", 0.1)
    path = urdf(shape("package://gone/meshes/link.obj"), file="download/urdf/r.urdf")
    assert "gone, a package that was not found" in str(read_urdf(path).changes)


def test_what_only_python_refuses_is_read():
    path = urdf(more='<!-- a -- b --><gazebo a="x & y < z"><sensor:camera/><xacro:if/></gazebo>')
    path.write_bytes(b'\n<?xml version="1.0"?><!-- \xe9 -->' + path.read_bytes())
    assert read_urdf(path).model.njnt == 1
    with pytest.raises(InputError, match="xacro"):
        read_urdf(urdf(more="<xacro:wheel/>"))


def test_a_link_with_no_inertial_has_no_mass_unless_no_link_has_one():
    path = urdf(more=frame("guard", "0 0 0.2", ROD))
    assert read_urdf(path).model.body_mass.tolist() == [0, 0, 3, 0]
    path.write_text(path.read_text().replace(INERTIAL.format(3, 0.01), ""))
    draft = read_urdf(path)
    assert draft.model.body_mass[2:] == pytest.approx([0.08] * 2) and "water" in draft.changes[1]


def test_only_the_inertias_that_mujoco_refuses_are_changed():
    draft = read_urdf(urdf(more=frame("tool0", "0 0 0.2")))
    assert draft.model.body_mass.tolist() == [0, 0, 3, 0] and len(draft.changes) == 1
    empty = frame("flap", "0 0 0.2").replace("fixed", "continuous")
    draft = read_urdf(urdf(izz=0.04, more=empty))
    assert draft.model.body_inertia[2] == pytest.approx([0.02] * 3)
    assert draft.model.body_mass.tolist() == [0, 0, 3, 0.001]
    assert sorted(change.split()[-1] for change in draft.changes[1:]) == ["flap", "rod"]


MARKER = '<collision><geometry><box size="0.01 0.01 0.01"/></geometry></collision>'


@pytest.mark.parametrize(
    ("last", "more", "place"),
    [
        (ROD, frame("flange", "0 0 0.2") + frame("tool0", "0.06 0 0.3"), [0.06, 0, 0.3]),
        (
            ROD,
            frame("ee_link", "0.05 0 0.18", MARKER) + frame("camera", "0 0 0.4"),
            [0.05, 0, 0.18],
        ),
        (ROD, frame("link9", "0 0.04 0.25"), [0, 0.04, 0.25]),
        (ROD, frame("mount", "0 0 0.05"), [0, 0, 0.2]),
        (shape("box.obj", "visual"), "", [0, 0, 0.3]),
    ],
)
def test_the_hand_is_on_the_tool_frame_or_at_the_far_end(last, more, place):
    corners = [(x, y, z) for x in (-0.01, 0.01) for y in (-0.02, 0.02) for z in (0, 0.3)]
    Path("box.obj").write_text("".join("v {} {} {}\n".format(*corner) for corner in corners))
    draft = read_urdf(urdf(last, more=more))
    name, _ = find_hand(draft, None)
    site = draft.model.site(name)
    assert site.pos + draft.model.body_pos[site.bodyid[0]] == pytest.approx(place, abs=1e-3)


def test_a_hand_on_a_link_of_no_known_shape_is_told_of():
    assert "shape is unknown" in find_hand(read_urdf(urdf(shape("gone.dae", "visual"))), None)[1]


def test_a_joint_too_weak_for_its_load_is_named(refused):
    message = refused("new", urdf(kind="prismatic"))
    assert "joint lift needs about 29.4 N" in message and "has 12 N" in message


def test_ascii_stl_is_converted_or_refused_with_advice(monkeypatch):
    mesh("part.STL", 0.1)
    with monkeypatch.context() as patch, pytest.raises(InputError, match=r"ASCII STL.*\[meshes\]"):
        patch.setitem(sys.modules, "trimesh", None)
        read_urdf(urdf(shape("part.STL")))
    pytest.importorskip("trimesh")
    assert edges(read_urdf(Path("r.urdf")).model) == pytest.approx([0.1], rel=1e-5)


def test_a_dae_is_converted_in_its_own_units():
    trimesh, _ = pytest.importorskip("trimesh"), pytest.importorskip("collada")
    text = trimesh.Trimesh(np.eye(4)[:, 1:] * 100, FACES).export(file_type="dae").decode()
    Path("part.dae").write_text(text.replace("<asset>", '<asset><unit meter="0.001" name="mm"/>'))
    assert edges(read_urdf(urdf(shape("part.dae"))).model) == pytest.approx([0.1], rel=1e-5)
    Path("part.dae").write_text(text[:300])
    with pytest.raises(InputError, match="does not load as DAE"):
        read_urdf(Path("r.urdf"))
