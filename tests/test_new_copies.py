"""Two rules of `hac new`, over generated arms: its task can be done, and its copy is true."""

import json
import re
import shutil
import tomllib
import zipfile
from pathlib import Path

import mujoco
import numpy as np
import pytest

from hac.catalog import load_task
from hac.mjcf.copying import write_scene
from hac.mjcf.model import load
from hac.scaffold import write
from hac.scaffold.draft import Draft

ARM = """<mujoco><compiler angle="radian" {compiler}/><option timestep="0.01" {option}/>{top}
<default><joint axis="0 1 0" range="-2.2 2.2" {joint}/><geom type="capsule" size="0.02"/></default>
<worldbody><body name="{name}" pos="0 0 1"><joint name="a" axis="0 0 1"/>
<geom fromto="0 0 0 0 0 0.08"/><body name="upper" pos="0 0 0.1"><joint name="b"/>
<geom fromto="0 0 0 {length} 0 0"/><body name="fore" pos="{length} 0 0"><joint name="c"/>
<geom fromto="0.03 0 0 0.25 0 0"/>{hand}<site name="tip" pos="0.25 0 0"/></body></body></body>
</worldbody><actuator>{actuators}</actuator></mujoco>"""
MOTOR = '<motor joint="@" ctrlrange="-40 40"/>'


def arm(actuator=MOTOR, file="arm.xml", length=0.3, name="turret", **parts):
    blank = dict.fromkeys(("compiler", "option", "top", "joint", "hand"), "")
    actuators = "".join(actuator.replace("@", joint) for joint in "abc")
    Path(file).parent.mkdir(parents=True, exist_ok=True)
    Path(file).write_text(
        ARM.format(actuators=actuators, length=length, name=name, **blank | parts)
    )
    return file


def tetrahedron(size):
    corners = "".join(f"v {x} {y} {z}\n" for x, y, z in np.eye(4)[:, 1:] * size)
    return corners + "f 1 3 2\nf 1 2 4\nf 1 4 3\nf 2 3 4\n"


def drafted(cli, model):
    status, out, err = cli("new", model, "--out", "out/task.toml", "--json")
    assert status == 0, err
    return json.loads(out)["changes"], load_task("out/task.toml")


def dynamics(model):
    """The mass matrix and the passive forces, in one pose and at one speed."""
    data, mass = mujoco.MjData(model), np.zeros((model.nv, model.nv))
    data.qpos, data.qvel = 0.4, 1.5
    mujoco.mj_forward(model, data)
    mujoco.mj_fullM(model, data, mass)
    return mass, data.qfrc_passive - data.qfrc_bias


@pytest.mark.parametrize("seed", range(7))
def test_a_task_that_is_written_passes_the_check_and_rests_and_any_other_is_named(cli, seed):
    random = np.random.default_rng(seed)
    kp, gear = 10 ** random.uniform(1, 2.5), random.integers(2, 30)
    servo = f'joint="@" kp="{kp / gear**2}" kv="{kp / gear**2 / 12}" gear="{gear}"'
    actuator, works = [
        (f'<position {servo} inheritrange="0" delay="0.05" nsample="9" timeconst="0.03"/>', True),
        (f'<position {servo} ctrlrange="-0.5 0.5"/>', False),
        (f'<position joint="@" kp="{random.uniform(6, 9)}" kv="0.6"/>', True),  # it sags
        (f'<position joint="@" kp="{kp}" kv="{kp * random.uniform(20, 40)}"/>', False),  # it crawls
        (f'<dcmotor joint="@" motorconst=".1" resistance="1" gear="{gear + 20}" VOLTS/>', True),
        (f'<position joint="@" kp="{1e5 * kp}"/>', False),
        (f'<velocity joint="@" kv="{kp / 1000}" ctrlrange="-1 1"/>', False),
    ][seed]
    actuator = actuator.replace("VOLTS", 'ctrlrange="-24 24"')
    model = arm(actuator, length=random.uniform(0.2, 0.4), joint='armature="0.01"')
    status, _, err = cli("new", model, "--out", "new/task.toml")
    assert status == (0 if works else 2), err
    if not works:
        assert re.search(r"joint [abc]\b.*\d", err) and not Path("new").exists()
        return
    assert cli("check", "new/task.toml")[0] == 0
    worlds = load_task("new/task.toml").worlds(4, 7)
    before = worlds.state[:, :3]
    for _ in range(20):
        assert np.abs(worlds.step(np.zeros((4, 3))).next_state[:, :3] - before).max() < 0.1


@pytest.mark.filterwarnings("ignore:compiler attribute 'settotalmass'")
@pytest.mark.parametrize("seed", range(3))
def test_a_copy_has_the_same_physics_wherever_it_is_moved(cli, seed):
    random = np.random.default_rng(seed)
    gear, rotor = random.choice([-1, 1]) * random.uniform(20, 100), random.uniform(1e-3, 2e-3)
    motor = f'joint="@" gear="{gear}" armature="{rotor}" damping="{rotor} {rotor / 9}"'
    spare = [
        f'<motor {motor} ctrlrange="-1 1"/>',
        f'<position {motor} group="3" kp="1"/>',  # disabled
    ][seed % 2]
    arm(
        f'<motor {motor} ctrlrange="-1 2"/>{spare}',
        "source/robot/arm.xml",
        random.uniform(0.2, 0.4),
        compiler='meshdir="shapes" ' + ['settotalmass="5"', 'inertiafromgeom="true"', ""][seed % 3],
        option='actuatorgroupdisable="3"',
        top=f'<asset><mesh file="claw.obj" scale="1 {random.uniform(1, 2)} 1"/></asset>',
        joint=f'damping="{random.uniform()}" armature="{random.uniform(0, 0.1)}"',
        hand='<geom type="mesh" mesh="claw" pos="0.2 0 0"/>',
    )
    Path("source/robot/shapes").mkdir()
    Path("source/robot/shapes/claw.obj").write_text(tetrahedron(random.uniform(0.02, 0.05)))
    source = ["source/robot/arm.xml", "source/arm.mjz", "source/scene.xml"][seed % 3]
    with zipfile.ZipFile("source/arm.mjz", "w") as archive:
        archive.write("source/robot/arm.xml", "model.xml")
        archive.write("source/robot/shapes/claw.obj", "shapes/claw.obj")
    Path("source/scene.xml").write_text(
        '<mujoco><option timestep="0.01" actuatorgroupdisable="3"/><asset><model name="arm" '
        'file="robot/arm.xml"/></asset><worldbody><attach model="arm" body="turret" prefix="r_"/>'
        "</worldbody></mujoco>"
    )
    original = mujoco.MjSpec.from_file(source).compile()
    changes = " ".join(drafted(cli, source)[0])
    shutil.rmtree("source")
    copy = load_task(shutil.move("out", "elsewhere") + "/task.toml").compiled
    assert "implicitfast" in changes and "a change of" not in changes
    assert copy.nu == 3 and ("disabled" in changes) == bool(seed % 2)
    for name in ("body_mass", "jnt_range", "mesh_vert"):
        np.testing.assert_allclose(getattr(copy, name), getattr(original, name), rtol=1e-12)
    for ours, theirs in zip(dynamics(copy), dynamics(original), strict=True):
        np.testing.assert_allclose(ours, theirs, rtol=1e-9, atol=1e-12)
    ends = np.sort(gear * np.array([[-2, 3], [-1, 2]][seed % 2]))
    np.testing.assert_allclose(copy.actuator_forcerange, [ends] * 3)


def test_a_change_that_no_edit_spoke_of_is_listed_with_its_figures():
    draft = Draft(load(arm(), "arm"), "arm")
    with draft.editing("a rail") as spec:
        spec.body("turret").add_joint(type=mujoco.mjtJoint.mjJNT_SLIDE)  # so that indices shift
        spec.joint("c").range, spec.body("upper").geoms[0].mass = [-1, 1], 2
    draft.list_side_effects()
    changes = "; ".join(draft.changes)
    assert "mass in body upper (0.411 to 2)" in changes and "fore" not in changes
    assert "range in joint c (-2.2 2.2 to -1 1)" in changes


def test_a_copy_that_comes_out_wrong_is_not_handed_over(refused, monkeypatch):
    def lossy(*arguments):
        files = true_files(*arguments)
        return {name: text.replace(b'size="0.02', b'size="0.03') for name, text in files.items()}

    true_files = write.scene_files
    monkeypatch.setattr(write, "scene_files", lossy)
    assert "mass in body turret" in refused("new", arm(), "--out", "out/task.toml")
    assert not Path("out").exists()


def test_a_scene_keeps_assets_of_one_name_apart():
    for folder, size, compiler in (("left", 0.1, ""), ("right", 0.2, 'inertiafromgeom="true"')):
        mesh = '<asset><mesh file="claw.obj"/></asset>'
        arm(file=f"{folder}/arm.xml", compiler=compiler, top=mesh)
        Path(folder, "claw.obj").write_text(tetrahedron(size))
    spec = mujoco.MjSpec()
    spec.option.timestep = 0.01
    for folder in ("left", "right"):
        spec.attach(load(f"{folder}/arm.xml", ""), frame=spec.worldbody.add_frame(), prefix=folder)
    original = spec.compile()
    write_scene(spec, Path("bundle"))
    for folder in ("left", "right"):
        shutil.rmtree(folder)
    copy = mujoco.MjModel.from_xml_path(shutil.move("bundle", "moved") + "/scene.xml")
    np.testing.assert_array_equal(copy.mesh_vert, original.mesh_vert)
    np.testing.assert_allclose(copy.body_mass, original.body_mass, rtol=1e-5)


@pytest.mark.parametrize("key", ["", "meshdir", "assetdir"])
def test_an_included_files_mesh_is_found_in_its_own_folder(key):
    for name, size in (("left", 0.1), ("right", 0.2)):
        Path(f"scene/{name}/{name * bool(key)}/tips").mkdir(parents=True)
        Path(f"scene/{name}/{name * bool(key)}/tips/claw.obj").write_text(tetrahedron(size))
        compiler = f'<compiler {key}="{name}"/>' * bool(key)
        mesh = f'<asset><mesh name="{name}" file="tips/claw.obj"/></asset>'
        Path(f"scene/{name}/part.xml").write_text(f"<mujoco>{compiler}{mesh}</mujoco>")
    includes = '<include file="left/part.xml"/><include file="right/part.xml"/>'
    Path("scene/all.xml").write_text(f"<mujoco>{includes}</mujoco>")
    write_scene(load("scene/all.xml", ""), Path("copy"))
    left, right = np.split(mujoco.MjModel.from_xml_path("copy/scene.xml").mesh_vert, 2)
    assert np.linalg.norm(right) == pytest.approx(2 * np.linalg.norm(left))


def test_control_characters_in_names_survive(cli):
    text = Path(arm(name="tur\x01ret")).read_text().replace('"tip"', '"t\x7fi&#2;p"')
    Path("arm.xml").write_text(text)
    assert drafted(cli, "arm.xml")[1].spec.goal_names[0] == "site.t\x7fi\x02p.x"


def test_a_draft_writes_what_toml_reads_back():
    draft = Draft(load(arm(), "arm"), "arm")
    values = {"on": {"red cube": "a.b", "é": True}, "a b": [-np.inf, np.inf], "mass": 2e-5}
    for key, value in values.items():
        draft.write(key, value)
    read = tomllib.loads(draft.document.as_string())
    assert read == values and read["on"]["é"] is True


def test_a_model_that_cannot_work_is_refused_with_its_figures(refused):
    assert "are disabled" in refused("new", arm(option='actuatorgroupdisable="0"'))
    Path("claw.obj").write_text(tetrahedron(80))
    mesh = {
        "top": '<asset><mesh file="claw.obj"/></asset>',
        "hand": '<geom type="mesh" mesh="claw"/>',
    }
    message = refused("new", arm(**mesh))
    assert "mesh claw of body fore" in message and 'scale="0.001' in message
    assert [path.name for path in Path().glob("task*")] == []


def test_a_menagerie_copy_needs_no_cache(cli, monkeypatch):
    mesh = {
        "top": '<asset><mesh file="claw.obj"/></asset>',
        "hand": '<geom type="mesh" mesh="claw"/>',
    }
    arm(file="cache/universal_robots_ur5e/scene.xml", **mesh)
    Path("cache/universal_robots_ur5e/claw.obj").write_text(tetrahedron(0.02))
    monkeypatch.setenv("MENAGERIE_ROOT", "cache")
    drafted(cli, "menagerie:universal_robots_ur5e")
    shutil.rmtree("cache")
    assert load_task("out/task.toml").compiled.nmesh == 1


def test_a_python_that_cannot_unpack_the_menagerie_is_named(refused, monkeypatch):
    def download(*_):
        raise TypeError("TarFile.extractall() got an unexpected keyword argument 'filter'")

    monkeypatch.setattr("mujoco_menagerie.Cache.resolve", download)
    monkeypatch.delattr("tarfile.data_filter", raising=False)
    assert "3.11.4" in refused("new", "menagerie:universal_robots_ur5e")
