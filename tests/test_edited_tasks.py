"""A run is held to the task that it was trained on, by content."""

import json
import re
import shutil
from pathlib import Path

import pytest
from toys import QUICK, SLIDER, flags

import hac
from hac.store.fingerprint import difference, text_fingerprint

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


def test_another_mujoco_is_held_only_to_what_the_model_states():
    stored = {"model": "a", "model in MuJoCo 4.2.0": "b"}
    assert difference(stored, {"model": "a", "model in MuJoCo 4.9.0": "c"}) is None
    assert difference(stored, {"model": "d", "model in MuJoCo 4.9.0": "c"}) == "its model"
