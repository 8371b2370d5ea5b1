"""What the third release wrote, and how it acted. These files are never to be made again.

Each run is packed with `acted.npz`: the start of one episode, and the size and the sum of each
layer's experience.
"""

import shutil

import numpy as np
import pytest
from toys import ROOT, metrics

import hac
from hac.runs.job import prepare
from hac.runs.trainer import Trainer

STORED = ROOT / "tests" / "data" / "format_3"
TASKS = {
    "walker": "walker.toml",
    "drone": "drone.toml",
    "steering": "steer.toml",
    "stack": "stack.toml",
    "lone-stack": "stack.toml",
    "drawer": "drawer.toml",
    "planner": "walker-maze.toml",
    "version-1": "version-1.toml",
    "sparse": "pendulum",
    "rooms": "ant-four-rooms",
}


def unpack(name):
    """Puts the run in `run`, and gives its task and what it did."""
    shutil.unpack_archive(STORED / f"{name}.tar.xz", "run", filter="data")
    task = STORED / "robots" / TASKS[name] if TASKS[name].endswith(".toml") else TASKS[name]
    return task, dict(np.load("run/acted.npz"))


@pytest.mark.parametrize("name", TASKS)
def test_a_checkpoint_acts_as_it_did(name):
    task, acted = unpack(name)
    policy = hac.load("run").agent.policy(1, 0)
    pairs = zip(acted["states"], acted["goals"], strict=True)
    actions = [policy.act(state[None], goal[None])[0] for state, goal in pairs]
    np.testing.assert_allclose(actions, acted["actions"], atol=1e-5)
    assert hac.test("run", episodes=1, task=task)["episodes"] == 1


@pytest.mark.parametrize("name", TASKS)
def test_a_run_resumes_with_its_weights_experience_and_metrics(name):
    task, acted = unpack(name)
    before, trainer = metrics("run"), Trainer(prepare(task, {}, "run").job, 0, 1)
    trainer.start()
    trainer.close()
    first = trainer.agent.policy(1, 0).act(acted["states"][:1], acted["goals"][:1])
    np.testing.assert_allclose(first, acted["actions"][:1], atol=1e-5)
    for index, layer in enumerate(trainer.agent.layers):
        if acted[f"rows_{index}"]:
            states = layer.replay.rows()["next_state"]
            assert len(states) == acted[f"rows_{index}"]
            assert np.abs(states).sum(dtype=float) == pytest.approx(acted[f"sum_{index}"])

    for more in (30, 60):  # the second time, from a mixture of old and new files
        (process,) = hac.train(task, out="run", steps=trainer.steps + more)["processes"]
    assert process["steps"] == trainer.steps + 60
    kept = metrics("run")[: len(before)]
    assert [row | {"format": 0} for row in kept] == [row | {"format": 0} for row in before]
