"""Users' own environments, TOML files and Python task files."""

import json
import shutil
from pathlib import Path

import gymnasium
import numpy as np
import pytest
from toys import QUICK, SLIDER, Dot, flags, metrics

import hac
from hac.catalog import load_task
from hac.task.survey import survey
from hac.task.task import TaskOptions

BRIEF = ["--steps", 200, *flags(**QUICK)]


@pytest.mark.slow
@pytest.mark.parametrize(
    "keywords",
    [
        {"origin": 1e7, "rewards": [0, 1]},
        {"unit": 1000, "shape": "box", "oddity": "lopsided"},
        {"oddity": "hidden", "unit": 0.01},
        {"oddity": "cliff"},
    ],
    ids=str,
)
def test_odd_goal_environments_are_learned_with_no_settings(keywords):
    stop = {"steps": 16_000, "until_success": 0.9, "evaluate_every": 1000}
    (process,) = hac.train("Dot-v0", env=keywords, out="run", **stop)["processes"]
    assert process["success_rate"] >= 0.9


def test_thresholds_come_from_the_reward():
    ball = load_task("Dot-v0", TaskOptions(env={"origin": 1e7})).spec.goal
    box = load_task("Dot-v0", TaskOptions(env={"shape": "box", "unit": 1000})).spec.goal
    assert (ball.radius, box.threshold) == (0.15, [100, 200])


def test_what_was_chosen_is_printed_stored_and_can_be_overridden(cli):
    status, _, err = cli(
        "train", "toys:Dot-v0", "--out", "run", *BRIEF, "--set", "subgoal.threshold=0.07"
    )
    stored = json.loads(Path("run/config.json").read_text())["settings"]
    assert status == 0 and "reach = " in err and "subgoal.low = " in err
    assert stored["subgoal"]["threshold"] == 0.07 and stored["subgoal"]["low"][0] < -1
    printed = json.loads(err.partition("reach = ")[2].splitlines()[0])
    np.testing.assert_allclose(printed, stored["reach"], rtol=1e-5)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("task", "cause", "mend"),
    [
        (["Dot-v0", "--env", "oddity=dense"], "dense", {"goal_radius": 0.15}),
        (["Dot-v0", "--env", "oddity=info"], "`info`", {"goal_threshold": 0.1}),
        (["Dot-v0", "--env", "oddity=moving"], "moved", {"moving_goal": "true"}),
        (["EndlessDot-v0"], "no step limit", {"max_steps": 20}),
        (
            ["MountainCarContinuous-v0"],
            "needs goals",
            {"goal_entries": [0], "goal_target": [0.5], "goal_threshold": 0.05},
        ),
    ],
)
def test_what_cannot_be_known_is_asked_for_and_the_answer_works(cli, refused, task, cause, mend):
    message = refused("train", *task, *BRIEF)
    assert cause in message and all(f"--set {name}=" in message for name in mend)
    assert not Path("models").exists()
    assert cli("train", *task, *BRIEF, *flags(**mend), "--out", "run")[0] == 0
    assert cli("test", "run", "--episodes", 1)[0] == 0


def test_a_function_makes_the_environment():
    def make():
        return gymnasium.wrappers.TimeLimit(Dot(), 10)

    hac.train(make, steps=100, out="run", **QUICK)
    assert hac.test("run", task=make, episodes=3)["mean_steps"] == 10
    with pytest.raises(hac.InputError, match="Pass it again"):
        hac.test("run")


@pytest.mark.slow
def test_check_finds_faults(cli):
    status, _, err = cli("check", "Dot-v0", "--env", "oddity=unseeded")
    assert status == 2 and "the same seed" in err
    status, _, err = cli("check", "Dot-v0", "--set", "goal_radius=0.6")
    assert status == 2 and "own success differ" in err
    status, out, _ = cli("check", SLIDER, *flags(goal_threshold=1.4, **{"subgoal.high": [0.5, 1]}))
    assert status == 0 and "steps a second" in out
    assert "random actions already succeed" in out and "outside the subgoal bounds" in out


@pytest.fixture
def copy_of_slider(tmp_path):
    """Writes the slider's files, with changes, into a folder with an awkward name."""
    folder = tmp_path / "mes tâches"
    folder.mkdir()

    def write(toml=lambda text: text, xml=lambda text: text):
        (folder / "slider.toml").write_bytes(toml(SLIDER.read_text()).encode())
        (folder / "slider.xml").write_text(xml(SLIDER.with_suffix(".xml").read_text()))
        return folder / "slider.toml"

    return write


@pytest.mark.parametrize(
    "change",
    [
        lambda text: "\ufeff" + text.replace("\n", "\r\n"),
        lambda text: text.replace('"joint.across.pos"', "joint.across.pos").replace(
            '"body.puck.x"', "body.puck.x"
        ),
        lambda text: text.replace("substeps = 3", "substeps = 3.0"),
        lambda text: text.replace('"slider.xml"', "'.\\slider.xml'"),
        lambda text: text.replace("body.puck.x", "site.top.x").replace(
            "body.puck.y", "sensor.where.1"
        ),
    ],
)
def test_toml_as_people_save_it(copy_of_slider, change):
    expected, found = (
        survey(load_task(SLIDER), steps=9),
        survey(load_task(copy_of_slider(change)), steps=9),
    )
    for column in ("next_state", "goal"):
        np.testing.assert_array_equal(found.column(column), expected.column(column))


def test_toml_quantities_are_current_and_subgoals_may_differ(copy_of_slider):
    extra = '[subgoal]\njoint.along.vel = { range = [-1, 1], threshold = 1 }\n"body.puck.x" = '
    task = load_task(copy_of_slider(lambda text: text + extra + "{range = [-1, 1], threshold = 1}"))
    states = survey(task, steps=5).column("next_state")
    np.testing.assert_allclose(task.spec.goal.project(states), states[..., :2])
    np.testing.assert_allclose(task.subgoal.project(states), states[..., [3, 0]])


@pytest.mark.parametrize(
    ("old", "new", "named"),
    [
        ("substeps", "substep", ["`substep`", "Did you mean substeps"]),
        ("threshold", "treshold", ["body.puck.x", "`treshold`"]),
        ("joint.across", "joint.acros", ["joint.acros.pos", "across, along"]),
        ("[0.3, 0.9]", "[0.9, 0.3]", ["body.puck.x", "reversed"]),
        ("[-0.9, -0.5]", "[nan, 1]", ["joint.across.pos", "finite"]),
        ("0.04", "0", ["body.puck.x", "`threshold`"]),
        ("puck.y", "puck.w", ["body.puck.w", "a quantity is"]),
        ("slider.xml", "gone.xml", ["`model`", "gone.xml"]),
        ("[goal]", "[settings.hca]\n[goal]", ["[settings.hca]", "Did you mean hac"]),
        ("[goal]", "[settings.hac]\npreset = 'paper'\n[goal]", ["[settings.hac]", "`preset`"]),
        ("[goal]", "[goal", ["line 9"]),
        (' ctrlrange="-1 1"', "", ["actuator across", "control range"]),
        (
            "<worldbody>",
            '<asset><mesh file="lost.stl"/></asset><worldbody>',
            ["`model`", "lost.stl"],
        ),
    ],
)
def test_toml_mistakes_name_the_file_and_the_field(copy_of_slider, refused, old, new, named):
    in_model = old not in SLIDER.read_text()
    path = copy_of_slider(**{"xml" if in_model else "toml": lambda text: text.replace(old, new)})
    message = refused("check", path)
    assert all(part in message for part in [str(path), *named]), message


TASK_FILE = """
import pathlib
import hac

pathlib.Path("imported").touch()

def start(batch, worlds, random):
    batch.qvel[worlds, 0] = (random.random(len(worlds)) < {unstable}) * 1e12

task = hac.MujocoTask(
    model="slider.xml", substeps=2, max_steps=10, start=start,
    achieve=lambda batch: batch.body("puck").xpos[:, :2],
    goal=hac.GoalSpace(low=[0.5, 0.5], high=[1, 1], threshold=0.1),
)
"""


def python_task(unstable=0):
    shutil.copy(SLIDER.with_suffix(".xml"), ".")
    Path("my task.py").write_text(TASK_FILE.format(unstable=unstable))
    return "my task.py"


def test_opening_a_run_never_imports_its_task(cli, refused):
    assert cli("train", python_task(), "--out", "run", *BRIEF)[0] == 0
    Path("imported").unlink()
    assert f"--task '{Path('my task.py').resolve()}'" in refused("test", "run")
    seen = {"observation": np.zeros(4), "achieved_goal": np.zeros(2), "desired_goal": np.ones(2)}
    assert hac.load("run").act(seen).shape == (2,)
    assert cli("report", "run")[0] == 0
    assert not Path("imported").exists()
    assert cli("test", "run", "--task", "my task.py", "--episodes", 2)[0] == 0


def test_a_fault_in_a_task_file_names_its_line(refused):
    Path("broken.py").write_text("import hac\n\ntask = hac.GoalSpace(low=[0], high=[1])\n")
    assert "broken.py, line 3" in refused("train", "broken.py")


def test_a_fault_in_a_hook_names_it(refused):
    path = Path(python_task())
    path.write_text(path.read_text().replace('"puck"', '"pock"'))
    assert "`achieve`, line 12" in refused("check", path)


@pytest.mark.slow
def test_an_environment_with_no_limit_cannot_hang_an_evaluation():
    hac.train("CliffWalking-v1", agent="dqn", steps=0, evaluation_episodes=1, out="run")
    assert metrics("run")[0]["mean_steps"] == 10_000


def test_float64_actions_stay_within_their_bounds():
    def make():
        game = Dot()  # whose step asserts that they do
        game.action_space = gymnasium.spaces.Box(-0.3, 0.3, (2,), np.float64)
        return game

    assert hac.train(make, max_steps=9, steps=400, noise=9, **QUICK)["processes"][0]["steps"] == 400


def test_a_nameless_task_is_not_taken_for_an_earlier_one():
    hac.train(lambda: Dot(), max_steps=9, steps=0, **QUICK)
    with pytest.raises(hac.InputError, match="out="):
        hac.train(lambda: Dot(unit=2), max_steps=9, steps=0, **QUICK)


def test_divergence_is_counted_and_never_stored(cli):
    from hac.runs.job import prepare
    from hac.runs.stopping import Stop
    from hac.runs.trainer import Trainer

    request = prepare(python_task(unstable=0.5), QUICK | {"steps": 400, "layers": 1}, "run")
    with request.claim():
        trainer = Trainer(request.job, 0, 1)
        trainer.run(Stop(), lambda *_: None, None, None)
    rows, diverged = trainer.agent.layers[0].replay.rows(), metrics("run")[-1]["divergences"]
    assert diverged > 10 and len(rows["state"]) == 400 - diverged
    assert abs(rows["state"]).max() < 10 and not Path("MUJOCO_LOG.TXT").exists()
    assert "diverges" in cli("check", "my task.py")[2]
