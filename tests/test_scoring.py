"""Tasks whose model or settings would give a wrong score."""

import json
import logging
from pathlib import Path

import gymnasium
import mujoco
import numpy as np
import pytest
from toys import QUICK, Dot, make_step

import hac
from hac.catalog import load_task
from hac.errors import InputError
from hac.launch.slurm import Slurm
from hac.runs.evaluate import Score
from hac.runs.played_task import task_for
from hac.store.checkpoints import find_checkpoint
from hac.task.task import TaskOptions

PUCK = """<mujoco><option timestep="0.02"/>{top}<worldbody><body name="puck" pos="0.01 0 0.1">
<inertial pos="0 0 0" mass="2" diaginertia="0.01 0.01 0.01"/>
<joint name="x" type="slide" axis="1 0 0" range="-3 3" damping="5"/>
<joint name="y" type="slide" axis="0 1 0" range="-3 3" damping="5"/>
<geom name="puck" size="0.1" {geom}/></body></worldbody><actuator>{actuators}</actuator></mujoco>"""
MOTOR = '<motor joint="@" gear="10" ctrlrange="-1 1"/>'
HEAD = 'model = "puck.xml"\nsubsteps = 5\nmax_steps = 30\n'
MAZE = 'goal.radius = 0.2\nmaze = { body = "puck", cell = 0.8, map = "####\\n#SG#\\n####" }\n'
GOAL = """[goal]\n"joint.x.pos" = { range = [-1, 1], threshold = 0.4 }
"joint.y.pos" = { range = [-1, 1], threshold = 0.4 }\n"""
BODY = '[goal]\n"body.puck.x" = [-1, 1]\nradius = 0.1\n'
BOX = '[[box]]\nname = "{}"\nsize = [0.2, 0.2, 0.2]\npos = [9, {}, 0]\n'


def puck(tables=GOAL, top="", geom="", actuator=MOTOR, file="task.toml"):
    actuators = "".join(actuator.replace("@", joint) for joint in "xy")
    Path("puck.xml").write_text(PUCK.format(top=top, geom=geom, actuators=actuators))
    Path(file).write_text(HEAD + tables)
    return file


@pytest.mark.parametrize(
    ("top", "geom", "cause"),
    [
        ("", 'contype="4" conaffinity="0"', None),
        ("", 'contype="0" conaffinity="0"', "contype"),
        ('<option><flag contact="disable"/></option>', "", 'contact="disable"'),
        ('<option><flag constraint="disable"/></option>', "", 'constraint="disable"'),
        ('<contact><exclude body1="world" body2="puck"/></contact>', "", "<exclude>"),
        ("", 'priority="1" solref="-0.01 -0.01"', "stiffer"),
    ],
)
def test_a_maze_whose_walls_do_not_stop_the_robot_is_refused(top, geom, cause):
    problems = load_task(puck(MAZE, top, geom)).screen().problems
    assert not problems if cause is None else cause in problems[0]


@pytest.mark.filterwarnings("ignore:compiler attribute 'settotalmass'")
@pytest.mark.parametrize("setting", ['settotalmass="7"', 'inertiafromgeom="false"'])
def test_boxes_change_no_mass_and_have_their_own(setting):
    boxes = BOX.format("step", 0) + BOX.format("block", 1) + "mass = 0.3\n"
    model = load_task(puck(GOAL + boxes, f"<compiler {setting}/>")).compiled
    original = mujoco.MjModel.from_xml_path("puck.xml")
    assert model.body("puck").mass == original.body("puck").mass
    assert model.body("puck").inertia == pytest.approx(original.body("puck").inertia)
    assert model.body("block").mass == pytest.approx(0.3)


def test_servos_and_meshes_in_other_units_and_disabled_actuators_are_told_of():
    def findings(*arguments, **parts):
        return [" ".join(each) for each in load_task(puck(*arguments, **parts)).diagnose()]

    servo = '<position joint="@" kp="30" {}/>'
    assert findings(actuator=servo.format('ctrlrange="-3 3"')) == ["", ""]
    assert 'ctrlrange="-3 3"' in findings(actuator=servo.format('ctrlrange="-3000 3000"'))[1]
    short = servo.format('ctrlrange="-1 1" gear="20"')
    assert (
        "times the gear, 20"
        in findings(f'start = {{ "joint.y.pos" = 2 }}\n{BODY}', actuator=short)[1]
    )
    assert "times the gear" in findings(BODY + "hold = 3\n", actuator=short)[0]
    assert "disabled: x, y" in findings(top='<option><flag actuation="disable"/></option>')[0]
    mesh = '<asset><mesh name="shell" vertex="0 0 0 90 0 0 0 90 0 0 0 90"/></asset>'
    assert "millimetres" in findings(top=mesh, geom='type="mesh" mesh="shell"')[0]


def test_an_episode_that_fails_after_its_goal_is_no_success():
    spec = load_task(puck(), TaskOptions(ends_at_goal=False, success="ever")).spec
    score, blank, both = Score(spec, 2), np.zeros((2, 1)), np.ones(2, bool)
    score.add(make_step(*[blank] * 4, success=both), both)
    score.add(make_step(*[blank] * 4, terminated=[True, False], truncated=[False, True]), both)
    assert (score.summary()["success_rate"], score.summary()["ever_reached_rate"]) == (0.5, 1)


def test_a_copy_of_a_task_is_scored_as_the_run_was(cli, caplog):
    rules = {"goal_radius": 0.25, "max_steps": 12, "success": "ever", "ends_at_goal": False}
    hac.train(puck(), agent="sac", steps=8, out="run", **QUICK, **rules)
    keys = ("success_rate", "mean_return", "mean_steps")

    def score(*flags):
        status, out, err = cli("test", "run", "--json", *flags)
        assert status == 0, err
        return [json.loads(out)[key] for key in keys]

    assert score() == score("--task", puck(GOAL + "[randomise]\nnoise = 0\n", file="copy.toml"))
    delayed = puck(GOAL + "[randomise]\ndelay = 2\n", file="late.toml")
    assert score("--task", delayed)[2] == 12
    late, whole = task_for(find_checkpoint("run", 0, "best"), delayed), load_task(delayed)
    steps = [task.worlds(2, 0) for task in (late, whole)]
    for _ in range(4):
        seen, all_of_it = (worlds.step(np.ones((2, 2))).next_state for worlds in steps)
    np.testing.assert_array_equal(seen, all_of_it[:, [0, 1, 2, 3, -2, -1]])

    Path("long.toml").write_text(HEAD.replace("30", "40") + GOAL)
    with caplog.at_level(logging.INFO, "hac"):
        spec = task_for(find_checkpoint("run", 0, "best"), "long.toml").spec
    assert (spec.max_steps, spec.goal.radius) == (40, 0.25)


def test_stacked_goals_are_named():
    def stacked():
        return gymnasium.wrappers.FrameStackObservation(gymnasium.wrappers.TimeLimit(Dot(), 9), 3)

    with pytest.raises(InputError, match="stacks frames of its goals"):
        _ = load_task(stacked).spec


def test_slurm_without_srun_is_refused(monkeypatch):
    Path("sbatch").touch(0o755)
    monkeypatch.setenv("PATH", str(Path.cwd()))
    with pytest.raises(InputError, match="no srun"):
        Slurm().check([])
