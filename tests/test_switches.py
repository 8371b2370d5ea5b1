"""Buttons, locks, keys, gates and blocks, measured in the simulation itself."""

import copy
import json

import machines
import mujoco
import numpy as np
import pytest
from machines import gantry, save

import hac
from hac.catalog import load_task
from hac.robots.worlds import threads
from hac.runtime import packing
from hac.settings import plain

BUTTON = """<body pos="{x} 0 0.03"><joint name="{name}" type="slide" axis="0 0 -1" range="0 0.02"
    stiffness="100" damping="3"/><geom type="box" size="0.015 0.015 0.005" mass="0.02"/></body>"""
THINGS = BUTTON.format(name="red", x=0) + BUTTON.format(name="blue", x=-0.1)
THINGS += machines.DRAWER.replace("</body>", '<site name="knob"/></body>')
WIRING = """[[switch]]
name = "latch"
button = "red"
unlocks = ["tray"]
flips = ["lamp"]
[[switch]]
name = "lamp"
[[switch]]
name = "bell"
button = "blue"
needs = ["latch"]
"""
GOAL = '"joint.tray.pos" = 0.1\n"switch.bell" = 1\n[handles]\ntray = "knob"\n'


def panel(wiring=WIRING, start="", goal=GOAL):
    return load_task(machines.blocks(0, goal + wiring, start, gantry(THINGS), steps=500))


def switches(task, worlds):
    names = task.spec.state_names
    return [int(worlds.state[0, names.index(f"switch.{n}")]) for n in ("latch", "lamp", "bell")]


def press(task, worlds, x, depth=0.018):
    """With shut fingers, whose tips are 12 mm under the site. It goes down, stays, and comes up."""
    target = task.spec.state_names.index("target.hand.x")
    for z, steps in ((0.1, 8), (0.047 - depth, 9), (0.08, 4)):
        for _ in range(steps):
            way = ([x, 0, z] - worlds.state[0, target : target + 3]) / 0.025
            worlds.step(np.array([[*way.clip(-1, 1), -1, 0]]))
    return switches(task, worlds)


def test_each_full_press_flips_a_switch_once_and_those_that_flip_with_it():
    task = panel()
    worlds = task.worlds(1, 0)
    assert press(task, worlds, 0, depth=0.007) == [0, 0, 0]
    assert press(task, worlds, -0.1) == [0, 0, 0]  # the bell needs the latch
    assert press(task, worlds, 0) == [1, 1, 0]
    assert press(task, worlds, -0.1) == [1, 1, 1]
    assert press(task, worlds, 0) == [0, 0, 1]
    worlds.reset(np.ones(1, bool))
    assert switches(task, worlds) == [0, 0, 0]


def test_a_button_that_sags_under_its_weight_works_again_unless_it_stays_down():
    def sagging(stiffness):
        things = THINGS.replace(
            'stiffness="100" damping="3"', f'stiffness="{stiffness}" damping="1"'
        )
        return load_task(machines.blocks(0, GOAL + WIRING, "", gantry(things), steps=500))

    worlds = (task := sagging(25)).worlds(1, 0)  # by two fifths of its travel
    assert [press(task, worlds, 0)[0] for _ in range(3)] == [1, 0, 1]
    with pytest.raises(hac.InputError, match="keep red down by 65% of its travel"):
        _ = sagging(15).spec


def pulled(task, worlds, newtons=50):
    joint = task.compiled.joint("tray")
    worlds.batch.qfrc_applied[:, joint.dofadr[0]] = newtons
    for _ in range(15):
        worlds.step(np.zeros((len(worlds.state), 5)))
    return worlds.state[:, joint.qposadr[0]]


@pytest.mark.parametrize("count", [1, 3])
def test_a_joint_is_held_where_it_is_while_its_switch_is_off(count, monkeypatch):
    monkeypatch.setattr(threads, "WORTHWHILE_SECONDS", 0)
    task = panel(start='"switch.latch" = [0, 1]\n"joint.tray.pos" = 0.05')
    worlds = task.worlds(8, 0, threads=count)
    for newtons, end in ((20, 0.15), (-20, 0)):
        on = worlds.state[:, task.spec.state_names.index("switch.latch")]
        assert set(on) == {0, 1}
        np.testing.assert_allclose(pulled(task, worlds, newtons)[on == 0], 0.05, atol=2e-4)
        np.testing.assert_allclose(pulled(task, worlds, newtons)[on == 1], end, atol=5e-3)
        worlds.reset(np.ones(8, bool))
    worlds.close()


def test_switches_and_their_locks_are_resumed():
    task = panel()
    first, second = task.worlds(1, 0), task.worlds(1, 1)
    press(task, first, 0)
    second.load_state(copy.deepcopy(first.save_state()))
    assert pulled(task, first) == pulled(task, second) > 0.14
    assert press(task, second, 0) == [0, 0, 0] and pulled(task, second, -50) > 0.14


def test_no_wiring_reaches_the_spec():
    other = WIRING.replace('unlocks = ["tray"]\n', "").replace(
        'needs = ["latch"]', 'flips = ["latch"]'
    )
    assert json.dumps(plain(panel().spec)) == json.dumps(plain(panel(other).spec))


def test_a_policy_is_told_where_each_button_is():
    spec = panel().spec
    _, bell, latch, lamp = spec.roles.objects
    assert [bell.goal, latch.goal, lamp.pose] == [1, -1, []] and latch.switch
    assert bell.pose[:3] == pytest.approx([-0.1, 0, 0.035]) and bell.axis == [0, 0, -1]
    assert bell.limits == [0, 0.02] and spec.state_names[lamp.value] == "switch.lamp"


def test_a_goal_on_switches_is_whole_numbers_whatever_the_radius():
    task = panel(goal='switch.lamp = [0, 1]\n"switch.bell" = true\n')
    assert {tuple(goal) for goal in task.worlds(20, 0).goal} == {(0, 1), (1, 1)}
    assert task.spec.goal.tolerance.tolist() == [0.5, 0.5]


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ('"red"', '"redd"', "latch `button`: the model has no joint 'redd'"),
        ('"red"', '"tray"', "must be a slide joint with a `range` and a `stiffness`"),
        ('["tray"]', '["drawer"]', "`unlocks`: the model has no joint 'drawer'"),
        ('["latch"]', '["lach"]', "`needs`: no other switch is 'lach'. Did you mean latch"),
        ('flips = ["lamp"]', "", "lamp: nothing works it"),
        ('flips = ["lamp"]', 'opens = ["gate"]', "`opens`: the model has no body 'gate'"),
        ('name = "lamp"', 'name = "latch"', "two are named latch"),
        ('name = "bell"', 'name = "gong"', "there is no switch 'bell'"),
        ('button = "blue"', 'near = { site = "knob", radius = 1 }', "a robot that travels"),
        ("unlocks", "unlock", "Did you mean unlocks"),
    ],
)
def test_a_switch_that_names_nothing_is_refused(old, new, words):
    with pytest.raises(hac.InputError, match=words):
        _ = panel(WIRING.replace(old, new)).spec


def maze(row, more=""):
    """The sledge in a corridor of cells 1 m wide. Its actions are its speed in m/s."""
    model = machines.sledge().replace("position", "velocity").replace('kp="500"', 'kv="100"')
    plan = "\\n".join(["#" * (len(row) + 2), f"#{row}#", "#" * (len(row) + 2)])
    text = f'model = "{save(model)}"\nsubsteps = 10\nmax_steps = 200\n'
    text += f'maze = {{ body = "hull", cell = 1, map = "{plan}" }}\n[goal]\nradius = 0.6\n{more}'
    return load_task(save(text, "maze.toml"))


def drive(task, *legs):
    """The state by name after some seconds at each speed, and whether it ever succeeded."""
    worlds, success = task.worlds(1, 0), False
    for speed, seconds in legs:
        for _ in range(round(10 * seconds)):
            success |= worlds.step(np.array([[speed, 0.0]])).success[0]
    return dict(zip(task.spec.state_names, worlds.state[0], strict=True)), success


def test_a_gate_is_solid_until_its_key_is_fetched():
    task = maze("a.S.A.G")
    assert task.diagnose() == ([], [])
    state, success = drive(task, (1, 6))
    assert state["body.hull.x"] == pytest.approx(0.35, abs=0.01) and not state["switch.a"]
    state, success = drive(task, (-1, 2.5), (1, 7))
    assert state["switch.a"] == 1 and success


def test_a_key_may_need_another_and_the_goal_may_need_a_key():
    task = maze("aSb.G", '"switch.b" = 1\n[[switch]]\nname = "b"\nneeds = ["a"]')
    assert task.spec.goal.tolerance.tolist() == [0.6, 0.6, 0.5] and task.spec.base.goal == [
        "x",
        "y",
    ]
    assert not drive(task, (1, 4))[1] and drive(task, (-1, 1.5), (1, 5))[1]


def test_a_block_is_pushed_and_then_stays():
    task = maze("SO..G")
    assert drive(task, (0, 1))[0]["body.block1.x"] == -1
    state = drive(task, (1, 1.5), (0, 2))[0]
    assert (
        0.59 < state["body.block1.x"] - state["body.hull.x"] < 0.8 and state["body.hull.x"] > -0.9
    )
    assert abs(state["joint.block1.x.vel"]) < 1e-3


def test_flying_over_a_wall_is_a_failure():
    walls = {"body": "hull", "cell": 1, "map": "S#G\n..."}
    tables = {"goal": {"radius": 0.3}, "substeps": 2, "max_steps": 9, "maze": walls}
    worlds = hac.MujocoTask(model=save(machines.drone()), **tables).worlds(2, 0)
    worlds.batch.qpos[:, :3] = [[0, 0.5, 3], [0, -0.5, 3]]
    assert worlds.step(np.full((2, 4), 2.5)).failed.tolist() == [True, False]


@pytest.mark.parametrize(
    ("row", "words"),
    [("SAaG", "behind its gate"), ("S.AG", "0 of the key a"), ("aSaG", "2 of the")],
)
def test_a_maze_that_no_key_opens_is_refused(row, words):
    with pytest.raises(hac.InputError, match=words):
        maze(row)


def test_a_packed_copy_steps_a_plain_simulation_as_training_does(tmp_path):
    task = maze("a.S.A.G")
    packing.save(tmp_path / "switches.npz", task.rules.switches)
    packed, worlds = packing.load(tmp_path / "switches.npz"), task.worlds(1, 0)
    model = mujoco.MjModel.from_xml_string(task.described().to_xml())
    data = mujoco.MjData(model)
    data.qpos = worlds.batch.qpos[0]
    for speed in [1] * 20 + [-1] * 40 + [1] * 55:
        data.ctrl[0] = speed
        packed.advance(model, data, 10)
        worlds.step(np.array([[speed, 0.0]]))
    assert data.qpos[0] == pytest.approx(worlds.state[0, 0], abs=1e-6) and data.qpos[0] > 2
