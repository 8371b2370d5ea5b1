"""ONNX files, held to `hac.load` through whole episodes."""

import json

import numpy as np
import onnxruntime
import pytest
import torch
from toys import ROOT, SLIDER

import hac
from hac.catalog import load_task
from hac.store.checkpoints import find_checkpoint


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


def normed_networks(layer, inputs, actions):
    def network(size, outputs):
        hidden = torch.nn.Linear(size, 7), torch.nn.LayerNorm(7), torch.nn.GELU()
        return torch.nn.Sequential(*hidden, torch.nn.Linear(7, outputs))

    return network(inputs, actions), network(inputs + actions, 1)


@pytest.mark.parametrize(
    ("task", "settings", "parts"),
    [
        ("pendulum", {"layers": 3, "horizon": 3}, {}),
        ("ant-reacher", {"layers": 1}, {}),
        ("fetch-push", {"worlds": 2, "steps": 100}, {}),
        ("ant-four-rooms", {"steps": 16}, {}),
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


def test_a_bundle_refuses_an_actor_that_is_no_perceptron():
    run = lively(SLIDER, networks=normed_networks)
    with pytest.raises(hac.InputError, match=r"\.onnx"):
        hac.export(run, "bundle", networks=normed_networks)


@pytest.mark.parametrize("name", ["policy.pt", "policy.npz"])
def test_an_unknown_suffix_is_refused(refused, name):
    assert "bundle" in refused("export", "pendulum", "--out", name)
