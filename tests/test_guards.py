"""A controller's guards: what it refuses, and how fast its controls move, whatever it is given."""

import contextlib
import json
import shutil
from pathlib import Path

import machines
import mujoco
import numpy as np
import pytest
from machines import blocks, lively, save
from toys import ROOT

import hac
from hac.runtime.controller import Controller

ROBOTS = ["arm", "picker", "walker", "rover", "drone"]
TRAVEL = """version = 2\nmodel = "{}"\nsubsteps = 3\nmax_steps = 25\n[action]\nmode = "offset"
scale = {}\n[start]\n"body.hull.yaw" = [-3, 3]\n[goal]\nradius = 0.1
"body.hull.x" = [-0.5, 0.5]\n"body.hull.y" = [-0.5, 0.5]\n"""
ARM = """model = "arm.xml"\nkeyframe = "home"\nsubsteps = 10\nmax_steps = 25\n[action]
mode = "delta"\nscale = 0.05\n[goal]\nradius = 0.02\n"site.pinch.x" = [0.2, 0.4]\n"""
LIMIT = '<custom><numeric name="speed.pan" data="0.01"/></custom></mujoco>'


@pytest.fixture(scope="module")
def bundles(tmp_path_factory):
    with contextlib.chdir(folder := tmp_path_factory.mktemp("bundles")):
        save((ROOT / "docs/examples/arm.xml").read_text().replace("</mujoco>", LIMIT), "arm.xml")
        tasks = {"arm": save(ARM, "arm.toml"), "picker": blocks(1, steps=25)}
        for name, model, scale in (
            ("walker", machines.crawler(), 0.4),
            ("rover", machines.cart(), 1),
            ("drone", machines.drone(), 2),
        ):
            tasks[name] = save(TRAVEL.format(save(model, f"{name}.xml"), scale), f"{name}.toml")
        for name, task in tasks.items():
            hac.export(lively(task, f"runs/{name}"), name)
    return folder


def start(folder):
    controller = Controller(folder)
    return controller, *controller.simulation(), controller.description["example_goal"]


def spoiled(readings, random):
    some = random.random(len(readings)) < random.choice([0.1, 1])
    faults = [0, np.degrees(readings), 1000 * readings, -readings, readings + 2 * np.pi, np.nan]
    faults += [random.permutation(readings), *(random.normal(readings, n) for n in (0.03, 0.1, 1))]
    return np.where(some, faults[random.integers(len(faults))], readings)


@pytest.mark.parametrize("robot", ROBOTS)
def test_whatever_the_readings_no_control_outruns_its_rate(bundles, robot):
    controller, model, data, goal = start(bundles / robot)
    about, random, refused = controller.description, np.random.default_rng(0), 0
    strides = np.multiply(about["control_rates"], controller.period)
    low, high = np.transpose(about["control_ranges"])
    for _ in range(8):
        model, data = controller.simulation()
        controller.reset()
        data.ctrl[:] = controller.step(controller.read(model, data), goal)
        for _ in range(20):
            controller.advance(model, data)
            try:
                controls = controller.step(spoiled(controller.read(model, data), random), goal)
            except hac.InputError:
                refused += 1
                continue
            assert (np.abs(controls - data.ctrl) <= strides + 1e-9).all()
            assert ((controls >= low) & (controls <= high)).all()
            data.ctrl[:] = controls
    assert 20 < refused < 140


@pytest.mark.parametrize("robot", ROBOTS)
def test_true_readings_are_believed_with_noise_and_after_refused_frames(bundles, robot):
    controller, model, data, goal = start(bundles / robot)
    twin, random = Controller(bundles / robot), np.random.default_rng(0)
    for step in range(40):
        readings = random.normal(controller.read(model, data), 0.003)
        if step in (0, 5) or 10 <= step < 30:
            with pytest.raises(hac.InputError):
                controller.step(readings + 100 * random.normal(size=len(readings)), goal)
        if not 10 <= step < 30:  # meanwhile the robot goes on, with its last controls
            data.ctrl[:] = controller.step(readings, goal)
        if step < 10:
            np.testing.assert_array_equal(data.ctrl, twin.step(readings, goal))
        controller.advance(model, data)


def test_a_rate_is_the_robots_own_or_else_near_what_was_needed(bundles):
    assert Controller(bundles / "arm").description["control_rates"][0] == pytest.approx(0.01)
    controller, *_ = start(bundles / "walker")
    policy, needed = hac.load(bundles / "runs/walker").agent.policy(20), 0
    worlds = hac.catalog.load_task(bundles / "walker.toml").worlds(20, seed=5)
    for _ in range(25):
        before = worlds.batch.ctrl.copy()
        worlds.step(policy.act(worlds.state, worlds.goal))
        needed = np.maximum(needed, np.abs(worlds.batch.ctrl - before).max(axis=0))
    shares = np.multiply(controller.description["control_rates"], controller.period) / needed
    assert ((shares > 0.6) & (shares < 1.5)).all()


@pytest.mark.parametrize(
    ("robot", "step", "names", "value", "words"),
    [
        ("arm", 0, ["joint.pan.pos"], 2 * np.pi, "joint.pan.pos is 6.28"),
        ("arm", 0, ["joint.pan.pos"], 1.5, "joint.pan.pos is 1.5. It must begin"),
        ("arm", 3, ["joint.pan.pos"], 1.5, "joint.pan.pos is 1.5. It can by now"),
        ("arm", 3, ["joint.pan.vel"], 60, "joint.pan.vel is 60"),
        ("picker", 0, [f"body.c0.{axis}" for axis in "xyz"], 0, "body.c0.x, y and z are all 0"),
        ("picker", 3, ["body.c0.z"], 20, "body.c0.z is 20"),
        ("picker", 3, ["body.c0.z"], -0.5, "body.c0.z is -0.5"),
        ("picker", 3, [f"body.c0.quat.{part}" for part in "wxyz"], 0, "body.c0.quat.w to"),
        ("walker", 3, ["body.hull.gravity.z"], -9.81, "body.hull.gravity.x to"),
        ("rover", 0, ["body.hull.yaw"], 90, "body.hull.yaw is 90"),
        ("drone", 3, ["body.hull.x"], np.nan, "body.hull.x is nan"),
    ],
)
def test_what_cannot_be_true_is_named(bundles, robot, step, names, value, words):
    controller, model, data, goal = start(bundles / robot)
    for _ in range(step):
        data.ctrl[:] = controller.step(controller.read(model, data), goal)
        controller.advance(model, data)
    readings = controller.read(model, data)
    wrong = np.where(np.isin(controller.description["readings"], names), value, readings)
    for _ in range(30):  # saying it again does not make it true
        with pytest.raises(hac.InputError, match=words):
            controller.step(wrong, goal)
    controller.step(readings, goal)


def test_a_heading_may_wrap_and_a_quaternion_is_normalised(bundles):
    for robot, part, change in (
        ("rover", ".yaw", lambda values: values - 2 * np.pi * np.sign(values)),
        ("picker", ".quat.", lambda values: 1.05 * values),
    ):
        (controller, model, data, goal), twin = start(bundles / robot), Controller(bundles / robot)
        readings = controller.read(model, data)
        changed = [part in name for name in controller.description["readings"]]
        for given in (np.where(changed, change(readings), readings), readings):
            wanted = twin.step(readings, goal)
            np.testing.assert_allclose(controller.step(given, goal), wanted, atol=1e-5)


def test_a_hand_that_begins_tilted_is_refused():
    shutil.copytree(ROOT / "docs" / "examples", "examples")
    controller, model, data, goal = start(
        hac.export(lively("examples/lift.toml", max_steps=5), "bundle")
    )
    level = controller.read(model, data)
    for joint in ("shoulder", "elbow", "pitch"):  # each is within its own range for a start
        data.joint(joint).qpos += 0.15
    with pytest.raises(hac.InputError, match=r"tilted by 0\.45"):
        controller.step(controller.read(model, data), goal)
    np.testing.assert_array_equal(
        controller.step(level, goal), start("bundle")[0].step(level, goal)
    )


def test_the_limits_are_those_of_the_description(bundles):
    path = Path(shutil.copytree(bundles / "rover", "rover"), "description.json")
    path.write_text(json.dumps(json.loads(path.read_text()) | {"control_rates": [0, 0]}))
    controller, model, data, goal = start("rover")
    assert not controller.step(controller.read(model, data), goal).any()


def test_wrong_lengths_goals_and_models_are_named(bundles):
    controller, model, data, goal = start(bundles / "picker")
    readings = controller.read(model, data)
    for bad, given, words in (
        (readings[:-1], goal, f"{len(readings)} numbers"),
        (readings, [0, 0], "3 numbers"),
        (readings, [0, 0, -5], "body.c0.z is -5"),
    ):
        with pytest.raises(hac.InputError, match=words):
            controller.step(bad, given)
    other = mujoco.MjModel.from_xml_string(machines.cart())
    with pytest.raises(hac.InputError, match=r"scene\.xml"):
        controller.read(other, mujoco.MjData(other))
