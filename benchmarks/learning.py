"""Learning curves: trains each experiment's seeds on one core, and tests them on fresh episodes.

    python benchmarks/learning.py                    everything that has no result yet
    python benchmarks/learning.py ur5-k3 --seeds 0   some of it

Each result is a line of results/learning.jsonl. Several copies may run at once, on different
experiments or seeds, and one that is stopped carries on where it was.
"""

import argparse
import json
import platform
import re
from contextlib import closing
from pathlib import Path
from typing import Any

import numpy as np
from experiments import EXPERIMENTS, Experiment

import hac
from hac.catalog import load_task
from hac.runs.evaluate import Score, play
from hac.sim.survey import random_actions
from hac.store.folder import RunFolder

HERE = Path(__file__).resolve().parent


def read_results(path: Path = HERE / "results" / "learning.jsonl") -> list[dict[str, Any]]:
    return [json.loads(line) for line in path.read_text().splitlines()] if path.exists() else []


def processor() -> str:
    """Its name and, on Linux, its family: a virtual machine's name hides the generation."""
    listing = Path("/proc/cpuinfo")
    text = listing.read_text() if listing.exists() else ""
    found = re.search(r"cpu family\s*: (\d+).*?model name\s*: (.*?)\n", text, re.S)
    return f"{found[2]}, family {found[1]}" if found else platform.machine()


def measure(name: str, experiment: Experiment, seed: int, runs: Path) -> dict[str, Any]:
    result: dict[str, Any] = {"experiment": name, "seed": seed, "processor": processor()}
    task = str(HERE / experiment.task) if "." in experiment.task else experiment.task
    if experiment.settings.get("agent") == "random":
        return result | {"test": random_score(task, experiment.test_episodes)}
    folder, settings = runs / f"{name}-s{seed}", dict(experiment.settings)
    if experiment.teacher is not None:
        settings["demos"] = runs / f"{name}-s{seed}-demos.safetensors"
        recorded = hac.record(
            task, out=settings["demos"], scripted=True, seed=seed, **experiment.teacher
        )
        result["teacher"] = recorded["teacher"]["success_rate"]
    (process,) = hac.train(task, out=folder, seed=seed, threads=1, **settings)["processes"]
    test = hac.test(folder, task=task, episodes=experiment.test_episodes, seed=seed, threads=1)
    del test["checkpoint"]
    rows = RunFolder(folder).read_metrics(0)
    score = "mean_return" if test["success_rate"] is None else "success_rate"
    last, stop = rows[-1], settings.get("until_success")
    return result | {
        **{key: process[key] for key in ("steps", "episodes", "train_seconds")},
        **{key: last[key] for key in ("evaluation_seconds", "save_seconds")},
        "stopped": bool(stop and last["evaluation_episodes"] >= 100 and last[score] >= stop),
        "test": test,
        "curve": [[row["steps"], round(row[score], 2)] for row in rows],
    }


def random_score(name: str, episodes: int) -> dict[str, Any]:
    task, random = load_task(name), np.random.default_rng(0)
    policy = hac.Reactive(lambda state, goal: random_actions(task.spec, random, len(state)))
    score = Score(task.spec, 10)
    with closing(task.worlds(10, seed=0, test=True)) as worlds:
        for step, active in play(policy, worlds, episodes, seed=0):
            score.add(step, active)
    return score.summary()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("names", nargs="*", help=f"among: {' '.join(EXPERIMENTS)}")
    parser.add_argument("--seeds", nargs="+", type=int)
    parser.add_argument("--runs", type=Path, default=Path("models/benchmarks"))
    parser.add_argument("--results", type=Path, default=HERE / "results" / "learning.jsonl")
    arguments = parser.parse_args()
    if unknown := set(arguments.names) - set(EXPERIMENTS):
        parser.error(f"there is no experiment {unknown.pop()}")
    for name in arguments.names or EXPERIMENTS:
        experiment = EXPERIMENTS[name]
        seeds = range(experiment.first_seed, experiment.first_seed + experiment.seeds)
        for seed in arguments.seeds or seeds:
            done = {(row["experiment"], row["seed"]) for row in read_results(arguments.results)}
            if (name, seed) not in done:
                result = measure(name, experiment, seed, arguments.runs)
                with arguments.results.open("a") as file:
                    file.write(json.dumps(result, separators=(",", ":")) + "\n")
                test = result["test"]
                print(name, seed, result.get("steps"), test["success_rate"], test["mean_return"])


if __name__ == "__main__":
    main()
