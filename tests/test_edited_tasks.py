"""A run is held to the task that it was trained on, by content."""

import json
import re
import shutil
import tomllib
from pathlib import Path

import mujoco
import pytest
from machines import TOWER, blocks
from toys import QUICK, SLIDER, Dot, flags

import hac
from hac.catalog import load_task
from hac.store.fingerprint import edit_of, fingerprint, text_fingerprint

TRAIN = ["--out", "run", "--steps", 8, *flags(**QUICK, max_steps=5)]
TEST = ["test", "run", "--episodes", 1]

CODE = '''"""A puck."""
import hac
from sizes import NEAR

task = hac.MujocoTask(
    model="slider.xml",
    substeps=5,
    max_steps=5,
    achieve=lambda batch: batch.qpos,
    goal=hac.GoalSpace(low=[-1, -1], high=[1, 1], threshold=NEAR),
)
'''


def edit(name, pattern, new):
    text, count = re.subn(pattern, new, Path(name).read_text(), count=1)
    assert count
    Path(name).write_text(text)


@pytest.fixture
def trained(cli):
    for suffix in (".toml", ".xml"):
        shutil.copy(SLIDER.with_suffix(suffix), ".")
    assert cli("train", "slider.toml", *TRAIN)[0] == 0


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "pattern", "new", "part"),
    [
        ("slider.toml", r"substeps = \d+", "substeps = 17", "file"),
        ("slider.xml", r'mass="0.1', 'mass="0.2', "model"),
        ("slider.xml", r"<option ", '<option viscosity="3" ', "model"),
    ],
)
def test_an_edit_is_refused_until_it_is_meant(trained, cli, refused, name, pattern, new, part):
    edit(name, pattern, new)
    before = Path("run/config.json").read_text()
    message = refused("train", "slider.toml", *TRAIN)
    assert f"its {part} changed" in message and "--retrain" in message
    assert Path("run/config.json").read_text() == before
    assert "--task" in refused(*TEST)
    status, _, err = cli(*TEST, "--task", "slider.toml")
    assert status == 0 and "has been edited" in err
    edit("run/config.json", r'  "fingerprint".*\n', "")
    assert cli("train", "slider.toml", *TRAIN)[0] == 0


def test_comments_colours_and_moving_do_not_count(trained, cli, refused):
    edit("slider.toml", r"substeps = (\d+)", r"# how many\nsubsteps=\1.0")
    edit("slider.toml", r"\Z", "\n[settings.ppo]\nsteps = 9\n")
    edit("slider.xml", r"<worldbody>", '<!-- lit --><worldbody><light pos="0 0 9"/>')
    assert cli(*TEST)[0] == 0
    Path("slider.toml").rename("puck.toml")
    assert "--task" in refused(*TEST)
    status, out, err = cli(*TEST, "--task", "puck.toml", "--json")
    assert status == 0 and "edited" not in err and json.loads(out)["mean_steps"] <= 5
    assert cli("train", "puck.toml", *TRAIN)[0] == 0


@pytest.mark.slow
def test_python_is_judged_by_its_syntax_and_its_neighbours(trained, refused, monkeypatch):
    Path("puck.py").write_text(CODE)
    Path("sizes.py").write_text("NEAR = 0.1\n")
    hac.train("puck.py", out="code", steps=8, **QUICK)
    edit("puck.py", "A puck", "A disc")
    edit("puck.py", r'model="slider.xml",', "model='slider.xml', settings={},  # beside it")
    edit("puck.py", r"\Z", 'if __name__ == "__main__":\n    print(task)\n')
    assert hac.train("puck.py", out="code", steps=16)["processes"][0]["steps"] == 16
    Path("sizes.py").write_text("NEAR = 0.01\n")
    assert "its code changed" in refused("train", "puck.py", "--out", "code")


def test_actuators_that_have_changed_places_are_refused_however_it_is_asked(trained, refused):
    edit("slider.xml", r"(<velocity .*\n)(.*<velocity .*\n)", r"\2\1")
    assert "entry 0 of its action" in refused("train", "slider.toml", *TRAIN)
    assert "entry 0 of its action" in refused(*TEST, "--task", "slider.toml")
    assert "another order" in refused("train", "slider.toml", "--init", "run", "--steps", 0)


def test_the_digest_of_code_is_the_same_in_every_python():
    Path("one.py").write_text("def f(x, *, y=0):\n    return f'{x!r:>{y}} é', [None, 1.5]\n")
    assert text_fingerprint("one.py") == {"code": "67827b3bedc07fc6"}


MODEL = """<mujoco>
  <option gravity="0 0 -9"/>
  <asset>
    <mesh name="wedge" vertex="0 0 0  .1 0 0  0 .2 0  0 0 .3  .03 .03 .03"/><material name="paint"/>
  </asset>
  <worldbody>
    <body name="arm"><joint name="one"/><geom size=".1"/><site name="tip"/>
      <inertial pos="0 0 0" mass="1" diaginertia="1 2 2.5"/>
      <body name="hand"><joint name="two"/><geom type="mesh" mesh="wedge" mass="0"/>
        <geom size=".01"/></body>
    </body>
  </worldbody>
  <tendon><fixed name="both"><joint joint="one" coef="1"/></fixed></tendon>
  <equality><joint joint1="one" joint2="two"/></equality>
  <actuator><position joint="one" ctrlrange="-1 1"/></actuator>
  <sensor><jointpos joint="one"/></sensor>
</mujoco>"""


def task_on(text):
    def make():
        game = Dot()
        game.simulation = mujoco.MjData(mujoco.MjModel.from_xml_string(text))
        return game

    return load_task(make)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("<position ", '<position delay="0.3" nsample="80" '),
        ("<position ", '<position damping="2" '),
        ("<position ", '<position ctrllimited="false" '),
        ('<joint name="one"', '<joint name="one" margin="0.1"'),
        ('<geom size=".1"', '<geom size=".1" priority="2"'),
        ('<geom size=".1"', '<geom size=".1" gap="0.01" margin="0"'),
        ('joint2="two"', 'joint2="two" solref="0.1 1"'),
        ('<site name="tip"/>', '</body><body><site name="tip"/>'),
        ('mass="1"', 'mass="1" euler="0 0 30"'),
        ('mass="0"', 'mass="0" euler="0 0 180"'),
        ("0 0 .3 ", "0 .01 .3 "),
        ('name="both"', 'name="both" frictionloss="1"'),
        ("<jointpos ", '<jointpos cutoff="1" '),
        ("<option ", '<option noslip_iterations="3" '),
    ],
)
def test_any_change_of_physics_is_an_edit(old, new):
    assert old in MODEL
    assert edit_of(task_on(MODEL.replace(old, new)), fingerprint(task_on(MODEL))) == "its model"


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ('size=".1"', 'size=".1" rgba="1 0 0 1" material="paint" group="2"'),
        ("<worldbody>", '<worldbody><light/><camera name="above"/>'),
        ("<asset>", '<asset><texture type="skybox" builtin="flat" width="8" height="8"/>'),
        ('name="tip"', 'name="end" rgba="0 1 0 1"'),
    ],
)
def test_looks_are_no_edit(old, new):
    assert old in MODEL
    assert not edit_of(task_on(MODEL.replace(old, new)), fingerprint(task_on(MODEL)))


def test_another_mujoco_is_held_only_to_what_the_model_states(monkeypatch):
    stored = fingerprint(task_on(MODEL))
    monkeypatch.setattr(mujoco, "__version__", "9.0.0")
    assert not edit_of(task_on(MODEL.replace("<option ", '<option iterations="7" ')), stored)
    assert edit_of(task_on(MODEL.replace("-9", "-3")), stored) == "its model"
    monkeypatch.delattr(mujoco.MjModel, "dof_armature")  # as though it had been renamed
    assert not edit_of(task_on(MODEL), stored)


@pytest.mark.skipif(mujoco.__version__ != "4.2.0", reason="the stored digest is of that release")
def test_a_copied_run_of_format_3_sees_an_edit_to_the_model_beside_it(cli, refused):
    stored = SLIDER.parent / "format_3"
    shutil.unpack_archive(stored / "version-1.tar.xz", "run", filter="data")
    shutil.copytree(stored / "robots", ".", dirs_exist_ok=True)
    config = json.loads(Path("run/config.json").read_text())
    config["settings"]["task"] = str(Path("original/version-1.toml").resolve())
    Path("run/config.json").write_text(json.dumps(config))
    for source, name in ((stored / "robots", "original"), ("run", "original/run")):
        shutil.copytree(source, name)  # of which this folder is now a copy
    assert cli(*TEST)[0] == 0
    model = tomllib.loads(Path("version-1.toml").read_text())["model"]
    edit(model, "<worldbody>", '<option viscosity="3"/><worldbody>')
    assert "its model changed" in refused(*TEST)


def test_a_copied_project_has_its_own_task_and_a_checkpoint_holds_no_path(cli, refused):
    shutil.copytree(SLIDER.parent, "project/tasks", ignore=shutil.ignore_patterns("format_*"))
    run = hac.train("project/tasks/slider.toml", out="project/models/run", steps=8, **QUICK)
    checkpoint = Path(run["processes"][0]["checkpoint"])
    assert b"project" not in checkpoint.read_bytes()
    shutil.copytree("project", "copy")
    edit("copy/tasks/slider.toml", "substeps = 3", "substeps = 4")
    assert "copy/tasks/slider.toml has been edited" in refused("test", "copy/models/run")
    again = "train", "--config", "copy/models/run/config.json", "--out", "copy/models/run"
    assert "copy/tasks/slider.toml has been edited" in refused(*again)
    shutil.copytree("project/models/run", "alone")
    shutil.copy(checkpoint, "project/tasks/policy.safetensors")
    for what in ("alone", "project/tasks/policy.safetensors"):
        assert cli("test", what, "--episodes", 1)[0] == 0
    Path("project").rename("moved")
    assert cli("test", "moved/models/run", "--episodes", 1)[0] == 0


def test_a_policy_plays_a_task_whose_objects_have_other_names(refused):
    task = Path(blocks(2, TOWER, steps=4))
    hac.train(task, out="run", steps=0, **QUICK)
    model = Path(tomllib.loads(task.read_text())["model"])
    for path in (task, model):
        text = path.read_text().replace(model.name, "other.xml")
        path.with_stem("other").write_text(text.replace("c0", "red").replace("c1", "a-can"))
    edit("other.toml", "a-can =", '"a-can" =')
    scores = [hac.test("run", task=each, episodes=2) for each in (task, "other.toml")]
    assert scores[0] == scores[1]
    Path("other.xml").write_text(Path("other.xml").read_text().replace('"w"', '"wrist"'))
    assert "joint.wrist" in refused("test", "run", "--task", "other.toml")
