"""What users already have must keep working: shipped policies, stored runs, and the wheel."""

import json
import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy
from toys import ROOT, SLIDER, metrics

import hac
from hac.catalog import builtin_tasks
from hac.store.checkpoints import PRETRAINED

SHIPPED = sorted(path.stem for path in PRETRAINED.glob("*.safetensors"))
STORED = ROOT / "tests" / "data" / "format_1"
ACTIONS = json.loads((STORED / "actions.json").read_text())


@pytest.mark.parametrize("name", SHIPPED)
def test_shipped_policies_still_succeed(name):
    if name.startswith("ogbench"):
        pytest.importorskip("ogbench")
    # A policy that succeeds only half of the time needs more episodes to be told from a worse one.
    episodes, least = (30, 0.4) if name == "fetch-slide" else (8, 0.6)
    if any(word in name for word in ("cube", "chest", "scene", "puzzle")):  # slow: few, and no miss
        episodes, least = 2, 1.0
    assert hac.test(name, episodes=episodes, threads=1)["success_rate"] >= least


def test_every_built_in_task_with_goals_has_a_shipped_policy():
    assert set(builtin_tasks()) - set(SHIPPED) == {
        "ogbench-puzzle-3x3",
        "ogbench-puzzle-4x5",
        "ant-double-key-chest",
        "ant-fall",
        "simple-spread",
        "cheetah-halves",
    }


def action_of(run, case):
    policy = hac.load(run, checkpoint="latest").agent.policy(1, 0)
    return policy.act(np.array([case["state"]]), np.array([case["goal"]]))[0]


@pytest.mark.parametrize("name", ACTIONS)
def test_runs_of_format_1_open_act_as_they_did_and_go_on(name):
    """These folders were written by the first release. They are never to be made again."""
    shutil.copytree(STORED / name, "run")
    case, task = ACTIONS[name], SLIDER if name == "toml" else None
    np.testing.assert_allclose(action_of("run", case), case["action"], atol=1e-5)
    assert hac.test("run", episodes=1, task=task)["episodes"] == 1

    before = metrics("run")
    for steps in (90, 120):  # the second time, from a mixture of old and new files
        (process,) = hac.train(task, config="run/config.json", out="run", steps=steps)["processes"]
    assert process["steps"] == 120 and metrics("run")[: len(before)] == before
    if name != "ppo":  # whose scaling of inputs has changed since
        np.testing.assert_allclose(action_of("run", case), case["action_at_120_steps"], atol=1e-5)


@pytest.mark.parametrize(("index", "count"), [(0, 24), (1, 8)])
def test_experience_of_format_1_opens(index, count):
    path = STORED / f"experience_{index}.safetensors"
    replay = hac.make_agent("pendulum", worlds=1, horizon=3).layers[index].replay
    replay.load(path)
    stored, rows = safetensors.numpy.load_file(path), replay.rows()
    assert len(rows["state"]) >= count
    for name in ("state", "action", "next_state", "goal", "missed"):
        np.testing.assert_array_equal(rows[name], stored[f"rows.{name}"])
    drawn = replay.sample(np.random.default_rng(0), 200)["goal"]
    assert np.isin(drawn, stored["steps.next_state"]).all(axis=1).mean() > 0.3  # by hindsight


def test_demonstrations_of_format_1_open():
    (episode,) = hac.Demonstrations.load(STORED / "hac" / "demonstrations.safetensors").episodes
    assert episode.states.shape == (21, 5) and episode.rewards.tolist() == [-1] * 20


def test_the_wheel_works_beside_a_users_own_tasks_py():
    build = [
        sys.executable,
        "-m",
        "hatchling",
        "build",
        "-t",
        "wheel",
        "-d",
        Path("dist").resolve(),
    ]
    subprocess.run(build, cwd=ROOT, check=True, capture_output=True)
    with zipfile.ZipFile(next(Path("dist").iterdir())) as wheel:
        assert {name.split("/")[0].split("-")[0] for name in wheel.namelist()} == {
            "hac",
            "hac_robotics",
        }
        wheel.extractall("site")
    Path("tasks.py").write_text("raise SystemExit('this belongs to the user')")
    program = """
import hac
assert "site" in hac.__file__
hac.train("pendulum", steps=16, evaluation_episodes=1)
print(hac.test("ur5-reacher", episodes=1)["checkpoint"])
"""
    environment = os.environ | {"PYTHONPATH": "site"}
    done = subprocess.run(
        [sys.executable, "-c", program], env=environment, capture_output=True, text=True
    )
    assert "site/hac/bundled/models/pretrained" in done.stdout, done.stderr
    assert Path("models/pendulum-hac-k2-s0/config.json").is_file()
