"""Speed and memory, as ratios within one run. Run it on a machine that is doing nothing else.

    python benchmarks/speed.py                   everything: about a quarter of an hour
    python benchmarks/speed.py update collect    some of it

The results replace their entries in results/speed.json.
"""

import json
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from typing import Any

import numpy as np
import peers
import torch
from mujoco.batch import Batch as Physics

import hac
from hac.catalog import load_task
from hac.learn.actor_critic import ActorCritic, Batch, Hyperparameters
from hac.learn.fast_actor_critic import FastActorCritic
from hac.learn.networks import perceptron
from hac.runs.cores import steady_libraries
from hac.store.folder import RunFolder

RESULTS = Path(__file__).resolve().parent / "results" / "speed.json"


def take_turns(work: dict[str, Callable[[], Any]], rounds: int) -> dict[str, float]:
    """The median seconds of each. They alternate, so that a slow spell falls on all of them."""
    seconds: dict[str, list[float]] = {name: [] for name in work}
    for _ in range(rounds):
        for name, function in work.items():
            started = time.perf_counter()
            function()
            seconds[name].append(time.perf_counter() - started)
    return {name: statistics.median(times) for name, times in seconds.items()}


def all_rows(task: str, threads: int = 1, **settings: Any) -> list[dict[str, Any]]:
    """The metrics of a run that is thrown away."""
    with tempfile.TemporaryDirectory() as folder:
        hac.train(task, out=folder, threads=threads, **settings)
        return RunFolder(folder).read_metrics(0)


def train(task: str, **settings: Any) -> dict[str, Any]:
    return all_rows(task, **settings)[-1]


def update() -> dict[str, Any]:
    """One update at batch 256 and 3×64, against eager autograd with default Adam."""
    random = np.random.default_rng(0)
    shapes: Any = (256, 18), (256, 3), 256, 256, (256, 18)
    columns: Any = [random.random(shape, np.float32) for shape in shapes]

    def twenty(kind: type[ActorCritic]) -> Callable[[], Any]:
        learner = kind(perceptron(18, 3, 64, 3), perceptron(21, 1, 64, 3), Hyperparameters(), "cpu")
        return lambda: [learner.update(Batch(*columns)) for _ in range(20)]

    seconds = take_turns({"eager": twenty(ActorCritic), "fast": twenty(FastActorCritic)}, 30)
    milliseconds = {f"{name}_ms": 50 * value for name, value in seconds.items()}
    return milliseconds | {"ratio": seconds["eager"] / seconds["fast"]}


def collect() -> dict[str, Any]:
    """Acting, stepping and recording, against bare Batch.step on the same states and actions."""
    return {name: _collect(name) for name in ("ur5-reacher", "ant-reacher", "ant-four-rooms")}


def _collect(name: str) -> dict[str, float]:
    task: Any = load_task(name)
    agent = hac.make_agent(name)
    count = agent.settings.worlds
    worlds, bare = task.worlds(count, seed=0), Physics(task.compiled, count, 1)
    record: list[tuple[hac.Array, hac.Array]] = []

    def ours() -> None:
        for _ in range(10):
            actions = agent.act(worlds.state, worlds.goal)
            record.append((worlds.batch.state.copy(), actions))
            step = worlds.step(actions)
            if (ended := step.ended | agent.observe(step)).any():
                worlds.reset(ended)
                agent.reset(ended)

    def physics() -> None:
        while record:
            bare.state[:], bare.ctrl[:] = record.pop()
            bare.step(nstep=task.substeps)

    seconds = take_turns({"ours": ours, "bare": physics}, 40)
    rates = {f"{name}_steps_per_second": 10 * count / value for name, value in seconds.items()}
    return rates | {"ratio": seconds["bare"] / seconds["ours"]}


def cores() -> dict[str, Any]:
    """Training on two cores against one, after the first 4,000 steps. Both must end the same."""
    results = {}
    for name in ("ant-four-rooms", "fetch-push"):
        settings = {"steps": 16_000, "evaluate_every": 4000, "evaluation_episodes": 1}
        runs = [all_rows(name, threads=threads, **settings) for threads in (1, 2)]
        one, two = (12_000 / (r[-1]["train_seconds"] - r[0]["train_seconds"]) for r in runs)
        same = runs[0][-1]["layers"] == runs[1][-1]["layers"]
        results[name] = {"one": one, "two": two, "ratio": two / one, "same_result": same}
    return results


def buffer() -> dict[str, Any]:
    """Time for an update, sampling included, from a buffer of 1M rows against one of 100k."""

    def filled(rows: int) -> Callable[[], Any]:
        agent = hac.make_agent("ur5-reacher", layers=1, worlds=1000, capacity=rows)
        random, never = np.random.default_rng(0), np.zeros(1000, bool)
        for _ in range(rows // 1000):
            state, goal = random.normal(size=(1000, 9)), random.normal(size=(1000, 3))
            action = agent.act(state, goal)
            agent.observe(hac.Step(state, goal, action, never, state, *[never] * 5))
        return lambda: agent.layers[0].learn(32)

    seconds = take_turns({"100k": filled(100_000), "1M": filled(1_000_000)}, 30)
    milliseconds = {f"{name}_ms": value / 0.032 for name, value in seconds.items()}
    return milliseconds | {"ratio": seconds["1M"] / seconds["100k"]}


def memory() -> dict[str, Any]:
    """The peak memory of the default UR5 run, in a process of its own."""
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, "-m", "hac", "train", "ur5-reacher", "--out", folder]
        subprocess.run([*command, "--threads", "1"], check=True, capture_output=True)
    return {"peak_megabytes": resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1000}


def shares() -> dict[str, Any]:
    """Where the time of a default run goes. The short tasks evaluate most often."""
    results = {}
    for task in ("ur5-reacher", "pendulum", "fetch-reach", "point-maze"):
        row = train(task)
        seconds = {name: row[f"{name}_seconds"] for name in ("train", "evaluation", "save")}
        results[task] = {name: value / sum(seconds.values()) for name, value in seconds.items()}
    return results


def pong() -> dict[str, Any]:
    """DQN on real Pong: steps a second while learning, and the bytes that replay takes a step."""
    agent = hac.make_agent("ALE/Pong-v5", "dqn", warmup_rows=200)
    with closing(load_task("ALE/Pong-v5").worlds(4, seed=0)) as worlds:

        def hundred_steps() -> None:
            for _ in range(25):
                step = worlds.step(agent.act(worlds.state, worlds.goal), meanwhile=agent.update)
                agent.observe(step)
                worlds.reset(step.ended)
                agent.reset(step.ended)

        seconds = take_turns({"learning": hundred_steps}, 12)["learning"]
    tables = agent.frames.table, agent.replay.own
    stored = sum(column.nbytes for table in tables for column in table.rows().values())
    return {"steps_per_second": 100 / seconds, "bytes_per_step": stored / agent.steps}


def baselines() -> dict[str, Any]:
    """Steps a second of DQN and PPO, against Stable-Baselines3 set alike: medians of 3 turns."""
    results = {}
    for agent, task, steps, peer in (
        ("dqn", "CartPole-v1", 12_000, peers.dqn),
        ("ppo", "CartPole-v1", 20_480, peers.ppo),
        ("ppo", "Hopper-v5", 20_480, peers.ppo),
    ):
        settings, turns = hac.make_agent(task, agent).settings, []
        for _ in range(3):
            row = train(task, agent=agent, steps=steps, evaluate_every=steps, evaluation_episodes=1)
            turns.append([row["steps"] / row["train_seconds"], peer(task, settings, steps)])
        ours, theirs = np.median(turns, axis=0).tolist()
        results[f"{agent} {task}"] = {"hac": ours, "peer": theirs, "ratio": ours / theirs}
    return results


def _race(task: str, environment: str, target: float, seeds: int, **peer: Any) -> dict[str, Any]:
    rows = [train(task, seed=seed, until_success=target) for seed in range(seeds)]
    found = {"hac": [[r["steps"], r["train_seconds"], r["success_rate"] >= target] for r in rows]}
    for name in ("DDPG", "SAC"):
        found[name] = [peers.her(name, environment, target, seed, **peer) for seed in range(seeds)]
    medians = {name: statistics.median(run[1] for run in runs) for name, runs in found.items()}
    return found | {"ratio": min(medians["DDPG"], medians["SAC"]) / medians["hac"]}


def fetch_race() -> dict[str, Any]:
    """[steps, seconds, got there] to 95% on fetch-reach, against Stable-Baselines3 with HER."""
    return _race("fetch-reach", "FetchReach-v4", 0.95, 3, every=500, cap=30, discount=0.95)


def ur5_race() -> dict[str, Any]:
    """The same to 90% on ur5-reacher. A peer that is cut off makes the ratio a lower bound."""
    return _race("ur5-reacher", "hac/UR5Reacher-v0", 0.9, 1, every=4000, cap=60, discount=0.98)


BENCHMARKS = {
    function.__name__: function
    for function in (
        *(memory, shares, update, collect, cores, buffer),
        *(pong, baselines, fetch_race, ur5_race),
    )
}


def main() -> None:
    names = sys.argv[1:] or list(BENCHMARKS)
    if unknown := set(names) - set(BENCHMARKS):
        sys.exit(f"There is no benchmark {unknown.pop()}. Choose from {', '.join(BENCHMARKS)}.")
    for name in names:
        with steady_libraries():
            torch.manual_seed(0)
            found = json.loads(
                json.dumps(BENCHMARKS[name]()), parse_float=lambda x: round(float(x), 3)
            )
        print(name, json.dumps(found), flush=True)
        results = (json.loads(RESULTS.read_text()) if RESULTS.exists() else {}) | {name: found}
        lines = (f"  {json.dumps(key)}: {json.dumps(value)}" for key, value in results.items())
        RESULTS.write_text("{\n" + ",\n".join(lines) + "\n}\n")


if __name__ == "__main__":
    main()
