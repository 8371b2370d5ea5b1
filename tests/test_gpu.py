"""Training with `device="cuda"`. These tests are skipped where there is no GPU."""

import numpy as np
import pytest
import torch
from test_agents import CASES, WARM, weights
from toys import ROOT, SLIDER, metrics

import hac

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")

ON_A_GPU = {name: CASES[name] for name in CASES.keys() - {"own", "maddpg"}} | {
    "maddpg": ("cheetah-halves", WARM | {"agent": "maddpg", "max_steps": 20}),
    "objects": ("arm-tower", WARM | {"max_steps": 20}),
    "maze": (str(ROOT / "docs" / "examples" / "walker-maze.toml"), WARM | {"max_steps": 20}),
}


@pytest.mark.parametrize("case", sorted(ON_A_GPU))
def test_a_run_moves_between_the_gpu_and_the_cpu(case):
    task, settings = ON_A_GPU[case]
    seen = []
    for steps, device in ((240, "cuda"), (480, "cpu"), (720, "cuda")):
        torch.cuda.reset_peak_memory_stats()
        before = torch.cuda.memory_allocated()
        stage = {"steps": steps, "evaluate_every": 240, "device": device}
        (process,) = hac.train(task, out="run", **settings | stage)["processes"]
        assert (torch.cuda.max_memory_allocated() > before) == (device == "cuda")
        seen.append(weights(hac.load(process["checkpoint"]).agent))
    assert seen[0] != seen[1] != seen[2]
    assert [row["steps"] for row in metrics("run")] == [240, 480, 720]
    assert np.isfinite(hac.test("run", task=task, episodes=2)["mean_return"])


def test_hac_learns_on_the_gpu_and_exports():
    hac.train(SLIDER, steps=2400, evaluate_every=800, width=32, device="cuda", out="run")
    assert hac.test("run")["success_rate"] >= 0.9
    assert hac.export("run", "bundle").is_dir()


def test_demonstrations_are_copied_on_the_gpu():
    hac.record("fetch-reach", out="demos.safetensors", scripted=True, episodes=20)
    cloning = {"cloning_only": True, "steps": 0, "pretraining_updates": 1000}
    hac.train("fetch-reach", demos="demos.safetensors", device="cuda", out="run", **cloning)
    assert hac.test("run", episodes=20)["success_rate"] >= 0.8
