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
from toys import ROOT, metrics

import hac
from hac.runs.checkpoints import PRETRAINED

SHIPPED = sorted(path.stem for path in PRETRAINED.glob("*.safetensors"))
STORED = ROOT / "tests" / "data" / "format_1"


@pytest.mark.parametrize("name", SHIPPED)
def test_shipped_policies_still_succeed(name):
    assert hac.test(name, episodes=8, threads=1)["success_rate"] >= 0.6


def test_the_main_tasks_have_a_shipped_policy():
    assert {"pendulum", "ur5-reacher", "ant-four-rooms", "fetch-push"} <= set(SHIPPED)


@pytest.mark.parametrize("agent", ["hac", "ddpgfd", "dqn", "maddpg", "ppo"])
def test_runs_of_format_1_open_act_and_resume(agent):
    """These folders were written by the first release. They are never to be made again."""
    shutil.copytree(STORED / agent, "run")
    expected = json.loads((STORED / "actions.json").read_text())[agent]
    policy = hac.load("run", checkpoint="latest").agent.policy(1, 0)
    actions = policy.act(np.array([expected["state"]]), np.array([expected["goal"]]))
    np.testing.assert_allclose(actions[0], expected["action"], atol=1e-5)
    assert hac.test("run", episodes=1)["episodes"] == 1

    before = metrics("run")
    (process,) = hac.train(config="run/config.json", out="run", steps=120)["processes"]
    assert process["steps"] == 120 and metrics("run")[: len(before)] == before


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
