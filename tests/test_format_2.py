"""What the second release wrote, and what it did next. These files are never to be made again.

Each run is packed, since its resume file holds 4,096 sampled transitions for each layer.
"""

import json
import runpy
import shutil

import numpy as np
import pytest
from toys import ROOT, metrics

import hac

STORED = ROOT / "tests" / "data" / "format_2"
CASES = json.loads((STORED / "actions.json").read_text())


def unpack(name):
    """Puts the run in `run`, and gives its task."""
    shutil.unpack_archive(STORED / f"{name}.tar.xz", "run", filter="data")
    task = CASES[name]["task"]
    return STORED / "robots" / task if task.endswith(".toml") else task


def actions_of(run, case):
    policy = hac.load(run, checkpoint="latest").agent.policy(1, 0)
    return [policy.act(np.array([state]), np.array([case["goal"]]))[0] for state in case["states"]]


@pytest.mark.parametrize("name", CASES)
def test_runs_open_act_and_go_on_as_they_would_have(name):
    task, case = unpack(name), CASES[name]
    np.testing.assert_allclose(actions_of("run", case), case["actions"], atol=1e-5)
    assert hac.test("run", episodes=1, task=task)["episodes"] == 1

    before = metrics("run")
    for steps in (90, 120):  # the second time, from a mixture of old and new files
        hac.train(task, out="run", steps=steps)
    np.testing.assert_allclose(actions_of("run", case), case["actions_at_120_steps"], atol=1e-5)
    *earlier, _, last = metrics("run")
    assert [row | {"format": 0} for row in earlier] == [row | {"format": 0} for row in before]
    expected = dict(case["metrics_at_120_steps"])
    for found, wanted in zip(last.get("layers", []), expected.pop("layers", []), strict=True):
        assert {key: found[key] for key in wanted} == pytest.approx(wanted, abs=1e-4)
    assert {key: last[key] for key in expected} == pytest.approx(expected, abs=1e-4)


@pytest.mark.slow
def test_the_released_driver_takes_a_walker_to_the_same_place_with_a_new_graph():
    unpack("walk")
    drive, case = runpy.run_path(str(STORED / "drive_onnx.py"))["drive"], CASES["walk"]
    files = hac.export("run", "new.onnx"), STORED / "robots" / "quadruped.xml"
    reached = drive(*map(str, files), case["goal"], seconds=0.5)
    np.testing.assert_allclose(reached, case["reached_by_onnx"], atol=1e-4)
