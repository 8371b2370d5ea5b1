"""Exported policies, held to `hac.load` through whole episodes."""

import json
import re
import runpy

import numpy as np
import onnxruntime
import pytest
import torch
from toys import ROOT, SLIDER

import hac
from hac.catalog import load_task
from hac.store.checkpoints import find_checkpoint

RUNNER = ROOT / "docs" / "examples" / "run_exported.py"
RELEASED_RUNNER = ROOT / "tests" / "data" / "format_1" / "run_exported.py"


def lively(task, **settings):
    """A run whose actors are random and far from zero, so that any slip shows in their actions."""
    brief = {"steps": 400, "max_steps": 20, "evaluation_episodes": 1, "threads": 1, "width": 16}
    hac.train(task, out="run", **brief | {"updates_per_step": 0.02} | settings)
    found, random = find_checkpoint("run"), np.random.default_rng(0)
    for name, array in found.weights.arrays.items():
        if ".average." in name or ".actor." in name:
            array += random.normal(0, 0.1, array.shape).astype(array.dtype)
    found.write()
    return "run"


def follow(policy, task, reset, act, steps=100):
    worlds = load_task(task, hac.task.task.TaskOptions(max_steps=steps // 2)).worlds(1, seed=0)
    for _ in range(steps):
        actions = policy.act(worlds.state, worlds.goal)
        np.testing.assert_allclose(act(worlds.state[0], worlds.goal[0]), actions[0], atol=2e-3)
        if (ended := worlds.step(actions).ended).any():
            worlds.reset(ended)
            policy.reset(ended)
            reset()
    worlds.close()


@pytest.mark.parametrize(
    ("task", "settings"),
    [
        ("pendulum", {"layers": 3, "horizon": 3}),
        ("fetch-push", {"worlds": 2, "steps": 100}),
        ("ant-reacher", {"depth": 3}),
    ],
)
def test_what_the_release_could_export_still_runs_in_its_runner(task, settings):
    path = hac.export(lively(task, **settings), "policy.npz")
    for runner in (RELEASED_RUNNER, RUNNER):
        exported = runpy.run_path(str(runner))["Hierarchy"](path)
        follow(hac.load("run").agent.policy(1), task, exported.reset, exported.act, steps=40)


@pytest.mark.parametrize("name", ["ant-four-rooms", "point-maze-large"])
def test_a_shipped_name_of_the_release_still_exports_for_its_runner(name):
    exported = runpy.run_path(str(RELEASED_RUNNER))["Hierarchy"](hac.export(name, "policy.npz"))
    follow(hac.load(name).agent.policy(1), name, exported.reset, exported.act, steps=20)


@pytest.mark.parametrize(("task", "layers"), [("ant-four-rooms", 2), ("point-maze", 3)])
def test_numpy_runs_a_planner_and_a_body_frame_and_the_released_runner_fails_at_once(task, layers):
    path = hac.export(lively(task, planner=True, layers=layers, horizon=3), "policy.npz")
    exported, policy = (
        runpy.run_path(str(RUNNER))["Hierarchy"](path),
        hac.load("run").agent.policy(1),
    )
    follow(policy, task, exported.reset, exported.act, steps=300)
    assert policy.control.actors[-1].stalls > 2  # it planned anew
    with pytest.raises(KeyError, match="layers"):
        runpy.run_path(str(RELEASED_RUNNER))["Hierarchy"](path)


def normed_networks(layer, inputs, actions):
    def network(size, outputs):
        hidden = torch.nn.Linear(size, 7), torch.nn.LayerNorm(7), torch.nn.GELU()
        return torch.nn.Sequential(*hidden, torch.nn.Linear(7, outputs))

    return network(inputs, actions), network(inputs + actions, 1)


@pytest.mark.parametrize(
    ("task", "settings", "parts"),
    [
        ("pendulum", {"layers": 3, "horizon": 3, "octaves": 1}, {}),
        ("ant-reacher", {"layers": 1, "body_frame": True}, {}),
        (SLIDER, {"layers": 2}, {"networks": normed_networks}),
    ],
)
def test_onnx_follows_the_policy(task, settings, parts):
    path = hac.export(lively(task, **settings, **parts), "policy.onnx", **parts)
    session = onnxruntime.InferenceSession(path)
    memory = np.zeros(session.get_inputs()[2].shape, np.float32)

    def act(state, goal):
        inputs = {"state": np.float32(state), "goal": np.float32(goal), "memory": memory}
        action, memory[:] = session.run(["action", "next_memory"], inputs)
        return action

    follow(hac.load("run", **parts).agent.policy(1), task, lambda: memory.fill(0), act)
    about = json.loads(session.get_modelmeta().custom_metadata_map["description"])
    assert [len(about["state"]), len(about["goal"])] == [
        i.shape[0] for i in session.get_inputs()[:2]
    ]
    assert str(ROOT).encode() not in path.read_bytes()


def test_an_archive_refuses_an_actor_that_is_no_perceptron():
    run = lively(SLIDER, networks=normed_networks)
    with pytest.raises(hac.InputError, match=r"\.onnx"):
        hac.export(run, "policy.npz", networks=normed_networks)


def test_an_unknown_suffix_is_refused(refused):
    assert ".npz" in refused("export", "pendulum", "--out", "policy.pt")


def test_an_arm_is_driven_in_plain_mujoco_from_the_file_alone(cli):
    model = ROOT / "docs" / "examples" / "arm.xml"
    assert cli("new", model, "--out", "reach.toml")[0] == 0
    hac.train("reach.toml", steps=3000, width=64, evaluation_episodes=1, out="run")
    goal = np.mean(hac.load("run").agent.spec.goal.bounds, axis=0) + 0.04
    example = ROOT / "docs" / "examples" / "drive_onnx.py"
    assert not re.search(r"import (hac|torch)", example.read_text())
    drive = runpy.run_path(str(example))["drive"]
    reached = drive(str(hac.export("run", "reach.onnx")), str(model), goal)
    assert np.linalg.norm(reached - goal) < 0.03
