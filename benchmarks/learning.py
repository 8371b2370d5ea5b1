"""Learning curves: trains each experiment's seeds on one core, and tests them on fresh episodes.

    python benchmarks/learning.py ur5-k3 --seeds 0   train these anew, and replace their results
    python benchmarks/learning.py --missing          all that have no result, or a stale one
    python benchmarks/learning.py --check            mark the results that this code does not repeat

Each result is a line of results/learning.jsonl, with the commit and the settings that made it.
Several copies may run at once, and one that is stopped carries on where it was.
"""

import argparse
import hashlib
import json
import platform
import re
import subprocess
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path
from typing import Any

import numpy as np
from experiments import CHOSEN_AT_RANDOM, EXPERIMENTS, Experiment
from filelock import FileLock
from robots import disturbed, new_task

import hac
from hac.catalog import load_task
from hac.runs.evaluate import Score, play
from hac.runs.settings import read_config
from hac.runs.target import met_target
from hac.storage import write_atomically
from hac.store.folder import RunFolder
from hac.task.survey import random_actions

HERE = Path(__file__).resolve().parent
RESULTS = HERE / "results" / "learning.jsonl"

RANDOM_EPISODES = 30
Result = dict[str, Any]


def read_results(path: Path = RESULTS) -> dict[tuple[str, int], Result]:
    rows = map(json.loads, path.read_text().splitlines()) if path.exists() else ()
    return {(row["experiment"], row["seed"]): row for row in rows}


def keep(result: Result, path: Path) -> None:
    with FileLock(Path(tempfile.gettempdir(), "hac-results.lock")):
        results = read_results(path) | {(result["experiment"], result["seed"]): result}
        lines = (json.dumps(results[key], separators=(",", ":")) + "\n" for key in sorted(results))
        write_atomically(path, "".join(lines).encode())


def processor() -> str:
    """Its name and, on Linux, its family: a virtual machine's name hides the generation."""
    listing = Path("/proc/cpuinfo")
    text = listing.read_text() if listing.exists() else ""
    found = re.search(r"cpu family\s*: (\d+).*?model name\s*: (.*?)\n", text, re.S)
    return f"{found[2]}, family {found[1]}" if found else platform.machine()


def commit() -> str:
    def git(*words: str) -> str:
        return subprocess.run(["git", *words], cwd=HERE, capture_output=True, text=True).stdout

    edited = git("status", "--porcelain", "../hac", "../tasks")
    return git("rev-parse", "--short", "HEAD").strip() + ("-edited" if edited else "")


def train(experiment: Experiment, seed: int, folder: Path, runs: Path, **more: Any) -> Result:
    """Returns the `task` that it trained on, and its `teacher`'s success if it had one."""
    task, settings, facts = experiment.task, experiment.settings | more, {}
    if task.startswith("new:"):
        _, kind, model = task.split(":", 2)
        task = str(new_task(kind, model, folder.with_suffix(".toml")))
    elif "." in task:
        task = str(HERE / task)
    if experiment.teacher is not None:
        settings["demos"] = folder.with_suffix(".safetensors")
        recorded = hac.record(
            task, out=settings["demos"], scripted=True, seed=seed, **experiment.teacher
        )
        facts["teacher"] = recorded["teacher"]["success_rate"]
    if experiment.start:
        settings["init"] = runs / f"{experiment.start}-s{seed}"
    hac.train(task, out=folder, seed=seed, threads=1, **settings)
    return facts | {"task": task}


def opening(folder: Path) -> str:
    """A digest of how a run began. Runs repeat bit for bit, so a change in learning shows here."""
    first = RunFolder(folder).read_metrics(0)[0]
    names = "steps", "episodes", "train_return", "layers", "players", "critic_loss", "value_loss"
    figures = [first.get(name) for name in (*names, "loss", "mean_return")]
    return hashlib.sha256(json.dumps(figures).encode()).hexdigest()[:12]


def curve_of(folder: Path, test: Result) -> list[list[float]]:
    """The steps, the score and the episodes of each evaluation."""
    score = "mean_return" if test["success_rate"] is None else "success_rate"
    rows = RunFolder(folder).read_metrics(0)
    return [[row["steps"], round(row[score], 2), row["evaluation_episodes"]] for row in rows]


def measure(name: str, experiment: Experiment, seed: int, runs: Path) -> Result:
    result: Result = {"experiment": name, "seed": seed}
    result |= {"commit": commit(), "processor": processor()}
    if experiment.settings.get("agent") == "random":
        return result | {"test": random_score(experiment.task, experiment.test_episodes)}
    folder = runs / f"{name}-s{seed}"
    mark = folder.with_suffix(".unfinished")  # only a run of this very code is carried on
    carry_on = mark.exists() and mark.read_text() == result["commit"]
    mark.write_text(result["commit"])
    started = time.process_time(), time.perf_counter()
    result |= train(experiment, seed, folder, runs, retrain=not carry_on)
    seconds = time.perf_counter() - started[1]
    core_share = (time.process_time() - started[0]) / seconds
    task = result.pop("task")
    tasks = {"test": task}
    if experiment.task.startswith("new:reach") or name in ("go1-walk", "go2-walk"):
        tasks["disturbed_test"] = disturbed(Path(task))
    for key, played in tasks.items():
        result[key] = hac.test(
            folder, task=played, episodes=experiment.test_episodes, seed=seed, threads=1
        )
        result["checkpoint"] = Path(result[key].pop("checkpoint")).name
    if name in CHOSEN_AT_RANDOM:
        result["random_top_test"] = with_a_random_top(folder, task, seed)
    last, settings = RunFolder(folder).read_metrics(0)[-1], read_config(folder / "config.json")
    mark.unlink()
    paths = {key: Path(settings[key]).name for key in ("task", "init", "demos") if settings[key]}
    return result | {
        **{key: last[key] for key in ("steps", "episodes", "train_seconds", "evaluation_seconds")},
        "command_seconds": round(seconds, 1),
        "core_share": round(core_share, 2),  # below 1, it had to wait for its core
        "stopped": met_target(last, settings["until_success"]),
        "curve": curve_of(folder, result["test"]),
        "opening": opening(folder),
        "settings": settings | paths,
    }


def with_a_random_top(folder: Path, task: str, seed: int) -> Result:
    """The same layer 0, under a top layer that takes any of the moves that are allowed."""
    return hac.test(folder, task=task, top="random", episodes=RANDOM_EPISODES, seed=seed, threads=1)


def repeats(result: Result, runs: Path) -> bool:
    """Whether this code gives the same run up to its first evaluation, and the same score there.

    Arithmetic differs between families of processor. So for a result from another, the commit that
    made it is run here too, and stands in for it.
    """
    if "opening" not in result:
        return False
    name, seed, test = result["experiment"], result["seed"], result["test"]
    with tempfile.TemporaryDirectory() as scratch:
        now, then = Path(scratch, "now"), Path(scratch, "then")
        train(EXPERIMENTS[name], seed, now, runs, on_evaluation=lambda row: True)
        wanted = result["opening"], result["curve"][0]
        if result["processor"] != processor():
            _begin_at(result["commit"], name, seed, then, runs)
            wanted = opening(then), curve_of(then, test)[0]
        return (opening(now), curve_of(now, test)[0]) == wanted


def _begin_at(revision: str, name: str, seed: int, folder: Path, runs: Path) -> None:
    tree = folder.with_name("tree")
    subprocess.run(["git", "clone", "--quiet", "--no-checkout", HERE.parent, tree], check=True)
    subprocess.run(["git", "checkout", "--quiet", revision], cwd=tree, check=True)
    program = """
import sys
sys.path[:0] = sys.argv[1], sys.argv[1] + "/benchmarks"
from learning import EXPERIMENTS, Path, train
name, seed, *folders = sys.argv[2:]
train(EXPERIMENTS[name], int(seed), *map(Path, folders), on_evaluation=lambda row: True)
"""
    subprocess.run([sys.executable, "-c", program, tree, name, str(seed), folder, runs], check=True)


def random_score(name: str, episodes: int) -> Result:
    task, random = load_task(str(HERE / name) if "." in name else name), np.random.default_rng(0)
    policy = hac.Reactive(lambda state, goal: random_actions(task.spec, random, len(state)))
    score = Score(task.spec, 10)
    with closing(task.worlds(10, seed=0, test=True)) as worlds:
        for step, active in play(policy, worlds, episodes, seed=0):
            score.add(step, active)
    return score.summary()


def is_stale(result: Result) -> bool:
    return bool(result.get("stale", "commit" not in result))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("names", nargs="*", help=f"among: {' '.join(EXPERIMENTS)}")
    parser.add_argument("--seeds", nargs="+", type=int)
    parser.add_argument("--missing", action="store_true")
    parser.add_argument("--check", action="store_true")
    parser.add_argument("--runs", type=Path, default=Path("models/benchmarks"))
    parser.add_argument("--results", type=Path, default=RESULTS)
    arguments = parser.parse_args()
    if unknown := set(arguments.names) - set(EXPERIMENTS):
        parser.error(f"there is no experiment {unknown.pop()}")
    arguments.runs.mkdir(parents=True, exist_ok=True)
    for name in arguments.names or EXPERIMENTS:
        first = EXPERIMENTS[name].first_seed
        for seed in arguments.seeds or range(first, first + EXPERIMENTS[name].seeds):
            known = read_results(arguments.results).get((name, seed))
            if arguments.check and known:
                known |= {"stale": not repeats(known, arguments.runs), "checked_on": commit()}
                keep(known, arguments.results)
                print(name, seed, "stale" if known["stale"] else "repeats")
            elif not arguments.check and not (arguments.missing and known and not is_stale(known)):
                keep(
                    result := measure(name, EXPERIMENTS[name], seed, arguments.runs),
                    arguments.results,
                )
                test = result["test"]
                print(name, seed, result.get("steps"), test["success_rate"], test["mean_return"])


if __name__ == "__main__":
    main()
