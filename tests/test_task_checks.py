"""Models and task files as they really come: each works, or is refused with its cause and mend."""

import logging
from pathlib import Path

import machines
import mujoco
import numpy as np
import pytest
from toys import ROOT

import hac
from hac.catalog import load_task
from hac.task.task import TaskOptions

EXAMPLES = ROOT / "docs" / "examples"
MODEL = """<mujoco><compiler angle="radian"/><option timestep="0.01" integrator="implicitfast"/>
<default><geom size="0.02" type="capsule"/>
<joint axis="0 1 0" damping="0.5" armature="0.02"/></default>
<worldbody><geom name="floor" type="plane" size="1 1 1"/>
<body name="boom" pos="0 0 0.3"><joint name="lift" range="-2 0.2"/>
<geom name="boom" fromto="0 0 0 0.3 0 0"/><body name="rod" pos="0.3 0 0">
<joint name="extend" type="slide" axis="1 0 0" range="0 0.2"/><geom fromto="0 0 0 0.1 0 0"/>
<site name="tip"/></body></body><body name="mark" mocap="true"/></worldbody>
<actuator><position name="lift" joint="lift" kp="50"/><position joint="extend" kp="200"/></actuator>
<keyframe><key name="folded" qpos="-1.5 0"/></keyframe></mujoco>"""
TASK = """model = "crane.xml"
substeps = 5
max_steps = 30
[start]
"joint.extend.pos" = [0, 0.1]
[goal]
"joint.lift.pos" = { range = [-1.5, -1], threshold = 0.05 }
"""
LIFT = '"joint.lift.pos" = { range = [-1.5, -1], threshold = 0.05 }'
SERVO = '<position name="lift" joint="lift" kp="50"/>'


def crane(*changes):
    texts = {"crane.xml": MODEL, "crane.toml": TASK}
    for old, new in zip(changes[::2], changes[1::2], strict=True):
        (name,) = [name for name, text in texts.items() if old in text]
        texts[name] = texts[name].replace(old, new)
    for name, text in texts.items():
        Path(name).write_text(text)
    return "crane.toml"


def findings(path):
    try:
        return load_task(path).diagnose()
    except hac.InputError as error:
        return [str(error)], []


@pytest.mark.parametrize(
    ("changes", "named"),
    [
        (("[-1.5, -1]", "[-90, -45]"), ["joint.lift.pos", "degrees", "[-1.571, -0.7854]"]),
        (("[-1.5, -1]", "[-1, 0.6]"), ["joint.lift.pos", "[-2, 0.2]", "Narrow"]),
        (("[0, 0.1]", "[0, 150]"), ["[start] joint.extend.pos", "millimetres", "[0, 0.15]"]),
        ((LIFT, '"site.tip.z" = [40, 50]\nradius = 0.02'), ["site.tip.z", "centimetres"]),
        ((LIFT, "site.tip.x = [0, 0.1]\nsite.tip.z = [0.3, 0.4]\nradius = 0.02"), ["out of reach"]),
        ((LIFT, '"body.rod.tilt" = [20, 45]\nradius = 0.1'), ["body.rod.tilt", "degrees"]),
        (("[goal]", '[fail]\n"body.rod.tilt" = [0, 60]\n[goal]'), ["[fail]", "[0, 1.047]"]),
        (("[goal]", '[fail]\n"site.tip.z" = [12, inf]\n[goal]'), ["site.tip.z", "at once"]),
        (("[goal]", f"[subgoal]\n{LIFT.replace('-1.5', '-90')}\n[goal]"), ["[subgoal]", "degrees"]),
        (("[goal]", '[action]\nmode = "offset"\nscale = 30\n[goal]'), ["`scale`", "radians"]),
        (("[goal]", '[action]\nmode = "offset"\nscale = 0.3\n[goal]'), ["Raise [action] `scale`"]),
        (('kp="50"', 'kp="50" ctrlrange="-1 1"'), ["servo lift", "inheritrange"]),
        (('"-2 0.2"', '"-2 -0.5"'), ["joint lift is outside", 'keyframe = "folded"']),
        (('pos="0 0 0.3"', 'pos="0 0 -0.05"'), ["geom floor", "0.070 m deep"]),
        ((LIFT, f"{LIFT}\nmin_distance = 2"), ["`min_distance`", "Lower it"]),
        ((LIFT, f"{LIFT}\nhold = 31"), ["`hold`", "`max_steps`"]),
        ((LIFT, f"{LIFT}\nradius = 1"), ["`threshold`", "`radius`"]),
        ((LIFT, f"{LIFT}\nmin_distanse = 1"), ["Did you mean min_distance"]),
        ((", threshold = 0.05", ""), ["needs a `threshold`"]),
        (("substeps", 'keyframe = "foldde"\nsubsteps'), ["`keyframe`", "Did you mean folded"]),
        (('"joint.extend.pos"', '"body.rod.z"'), ["body.rod.z", "cannot be set"]),
        (("[goal]", '[fail]\ncontacts = ["bom"]\n[goal]'), ["Did you mean boom"]),
        (("[goal]", '[fail]\ncontacts = ["mark"]\n[goal]'), ["no geom that collides"]),
        (("[goal]", '[action]\nmode = "delta"\nscale = [1]\n[goal]'), ["2 actions: lift, extend"]),
        (("[goal]", '[action]\nmode = "hand"\nscale = 0.1\n[goal]'), ['site = "NAME"']),
        (("[goal]", "[randomise]\nmass = [1.2, 0.8]\n[goal]"), ["`mass`", "reversed"]),
        (("[goal]", "[randomize]\n[goal]"), ["Did you mean randomise"]),
        (("[goal]", '[[box]]\nname="rod"\nsize=[1,1,1]\npos=[0,0,0]\n[goal]'), ["is taken"]),
        ((SERVO, '<velocity name="lift" joint="lift"/>'), ["actuator lift", "ctrlrange"]),
        ((MODEL[MODEL.index("<actuator>") : MODEL.index("<keyframe>")], ""), ["`hac new", "URDF"]),
        (("crane.xml", "menagerie:unitre_go1"), ["unitree_go1"]),
    ],
)
def test_a_mistake_is_named_with_its_mend(changes, named):
    problems, _ = findings(crane(*changes))
    assert len(problems) == 1 and all(part in problems[0] for part in named), problems


@pytest.mark.parametrize(
    ("name", "old", "new", "named"),
    [
        ("walk", "[-3.14, 3.14]", "[-180, 180]", "degrees"),
        ("walk", "[-2, 2]", "[-200, 200]", "centimetres"),
        ("walk", "[start]", '[start]\n"body.trunk.z" = 27', "still falling"),
        ("walk", "[start]", '[start]\n"body.trunk.z" = 0.15', "deep in geom floor"),
        ("walk", "[0, 1.0]", "[0.5, 1.0]", "would fail at once"),
        ("lift", "[0.28, 0.42]", "[280, 420]", "millimetres"),
        ("lift", "scale = 0.02", "scale = 20", "metres"),
        ("maze", "###.#", "#####", "Open a wall"),
        ("maze", "###.#", "###.", "row 3"),
        ("maze", "###.#", "### #", "' '"),
        ("maze", "{ radius = 0.3 }", "{}", "`radius`"),
        ("maze", "cell = 1.5", "cell = 0.2", "maze wall"),
    ],
)
def test_mistakes_with_free_bodies_and_mazes(name, old, new, named):
    text = (EXAMPLES / f"{name}.toml").read_text().replace('model = "', f'model = "{EXAMPLES}/')
    Path("task.toml").write_text(text.replace(old, new))
    assert named in " ".join(findings("task.toml")[0])


@pytest.mark.parametrize("path", sorted({*EXAMPLES.glob("*.toml")} - {EXAMPLES / "sweep.toml"}))
def test_the_examples_are_sound(path):
    assert findings(path) == ([], [])


def test_a_run_may_cut_its_episodes_short():
    assert not load_task(EXAMPLES / "walk.toml", TaskOptions(max_steps=1)).diagnose().problems


def test_train_refuses_what_check_does(refused, cli):
    assert "degrees" in refused("train", crane("[-1.5, -1]", "[-90, -45]"))
    assert "joint lift is outside" in refused("train", crane('"-2 0.2"', '"-2 -0.5"'))
    status, _, message = cli("check", "crane.toml")
    assert status == 2 and "joint lift is outside" in message


def test_a_block_that_is_weighed_in_grams_is_told_of():
    box = '[[box]]\nname = "a"\nsize = [0.02, 0.02, 0.02]\npos = [1, 0, 0.02]\nmass = {}\n[goal]'
    assert "grams, write 0.023" in findings(crane("[goal]", box.format(23)))[1][0]
    assert findings(crane("[goal]", box.format(0.5))) == ([], [])  # steel


@pytest.mark.parametrize(("model", "kind"), [("drone", "fly"), ("sledge", "steer")])
def test_a_sound_drone_and_a_sound_steering_task_draw_no_warning(cli, model, kind):
    path = machines.save(getattr(machines, model)())
    assert cli("new", path, "--kind", kind, "--out", "task.toml")[0] == 0
    assert findings("task.toml") == ([], [])


def test_a_hinge_without_limits_is_an_angle():
    unlimited = ' range="-2 0.2"', "", '"joint.extend.pos" = [0, 0.1]', '"joint.lift.pos" = 3.13'
    _, warnings = findings(crane(*unlimited, "[-1.5, -1]", "[-3.13, -3.13]"))
    assert "every episode starts at its goal" in warnings[0]
    assert load_task(crane(*unlimited, "[-1.5, -1]", "[-9, 9]")).spec.goal.angles == []


TENDON = '<tendon><fixed name="rope" range="-1.8 0"><joint joint="lift" coef="1"/></fixed></tendon>'
OFFSET = "[goal]", '[action]\nmode = "offset"\nscale = 1.6\n[goal]'


@pytest.mark.parametrize(
    ("changes", "low", "action"),
    [
        ((), [-2, 0], [-1.2, 0]),
        (('kp="50"', 'kp="50" gear="2"'), [-4, 0], [-2.4, 0]),
        (
            ('joint="lift" kp', 'tendon="rope" kp', "<keyframe>", f"{TENDON}<keyframe>"),
            [-1.8, 0],
            [-1.2, 0],
        ),
        ((SERVO, '<pid name="lift" joint="lift" kp="50" kv="1"/>'), [-2, 0, 0], [-1.2, 0, 0]),
        (('kp="50"', 'kp="50" timeconst="0.05"', *OFFSET), [-1, -1], [-0.75, 0]),
        (
            ('"implicitfast"/>', '"implicitfast"><flag sleep="enable"/></option>'),
            [-2, 0],
            [-1.2, 0],
        ),
    ],
)
def test_actuators_of_every_kind_work(changes, low, action):
    task = load_task(crane(*changes))
    assert task.spec.action_low == low and task.diagnose() == ([], [])
    worlds = task.worlds(1, 0)
    for _ in range(20):
        state = worlds.step(np.array([action], float)).next_state[0]
    assert state[0] == pytest.approx(-1.2, abs=0.03)
    if task.compiled.na:
        assert state[task.spec.state_names.index("act.lift")] == pytest.approx(-1.2)


def test_a_motor_takes_the_range_of_its_force():
    motor = '<motor joint="lift" gear="4"/>', ' range="-2 0.2"', ' actuatorfrcrange="-8 8"'
    assert load_task(crane(SERVO, *motor)).spec.action_high == [2, 0.2]


def test_a_compiled_model_and_a_mocap_start():
    mujoco.mj_saveModel(load_task(crane()).compiled, "crane.mjb")
    changes = "crane.xml", "crane.mjb", '"joint.extend.pos" = [0, 0.1]', '"body.mark.y" = 0.7'
    task = load_task(crane(*changes))
    assert task.worlds(1, 0).state[0, task.spec.state_names.index("body.mark.y")] == 0.7
    box = '[[box]]\nname="a"\nsize=[1,1,1]\npos=[0,0,0]\n[goal]'
    assert "Give its MJCF" in findings(crane(*changes, "[goal]", box))[0][0]


def test_actuators_that_swap_places_no_longer_fit():
    swapped = load_task(crane(SERVO, "", "</actuator>", f"{SERVO}</actuator>")).spec
    assert "is lift, and the task's is extend" in load_task(crane()).spec.mismatch(swapped)


def test_a_full_buffer_is_reported(caplog):
    pile = "".join(
        f'<body pos="1 {n / 5} 0.1"><freejoint/><geom type="box" size=".05 .05 .05"/></body>'
        for n in range(12)
    )
    path = crane("</worldbody>", f'{pile}</worldbody><size memory="60K"/>', ' qpos="-1.5 0"', "")
    assert "<size memory=" in findings(path)[0][0]
    with caplog.at_level(logging.WARNING, "hac"), hac.task.physics.quiet_mujoco():
        worlds = load_task(path).worlds(2, 0)
        for _ in range(5):
            worlds.step(np.zeros((2, 2)))
    assert caplog.text.count("<size memory=") == 1
