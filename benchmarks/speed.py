"""Speed and memory, as ratios within one run. Run it on a machine that is doing nothing else.

It needs the `dev` extra, and sbx-rl.

    python benchmarks/speed.py                   everything: about an hour
    python benchmarks/speed.py update collect    some of it

The results replace their entries in results/speed.json.
"""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
import tracemalloc
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path
from typing import Any
from unittest import mock

import mujoco
import numpy as np
import peers
import torch
from experiments import EXPERIMENTS
from learning import commit
from mujoco.batch import Batch as Physics
from robots import new_task
from timing import all_rows, take_turns, train, whole_command
from updates import update

import hac
from hac.catalog import load_task
from hac.deploy import bundle
from hac.runs.cores import steady_libraries
from hac.runtime.atlas import MAX_SITUATIONS, NONE, Atlas, Move
from hac.runtime.controller import Controller
from hac.runtime.grid import MARGIN, Grid
from hac.runtime.planning import Planning

RESULTS = Path(__file__).resolve().parent / "results" / "speed.json"
RUNS = Path("models/benchmarks")  # where learning.py leaves its runs
ROBOTS = ("panda-stack", "go1-walk", "go1-gate", "x2-fly", "tidybot-carry")
PARTS = "simulation", "updates", "acting", "recording", "resets"
ON_TWO_CORES = ("cores", "waiting")  # the others get one, or JAX would take every core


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


def _tasks_waited_for() -> Iterator[tuple[str, str]]:
    """The name of each, and what to train."""
    yield "scene", "ogbench-scene"
    for name in ("tidybot-carry", "go1-walk"):
        with tempfile.TemporaryDirectory() as folder:
            _, kind, model = EXPERIMENTS[name].task.split(":", 2)
            yield name, str(new_task(kind, model, Path(folder, "task.toml")))


def cores() -> dict[str, Any]:
    """Steps a second from step 4,000 to 8,000, on two cores against one.

    The two runs take turns at the same 200 steps, since a machine's speed drifts between runs.
    """
    results = {}
    for name, source in _tasks_waited_for():
        with ExitStack() as stack:
            runs, spent = [], np.zeros((40, 2))
            for threads in (1, 2):
                agent = hac.make_agent(source)
                worlds = load_task(source).worlds(agent.settings.worlds, 0, False, threads)
                runs.append((agent, stack.enter_context(closing(worlds))))
            for turn, number in np.ndindex(spent.shape):
                started = time.perf_counter()
                _train_for(200, *runs[number])
                spent[turn, number] = time.perf_counter() - started
            same = np.array_equal(runs[0][1].state, runs[1][1].state)
        one, two = (4000 / spent[20:].sum(axis=0)).tolist()
        results[name] = {"one": one, "two": two, "ratio": two / one, "same_result": same}
    return results


def _train_for(steps: int, agent: Any, worlds: Any) -> None:
    for _ in range(steps // len(worlds.state)):
        step = worlds.step(agent.act(worlds.state, worlds.goal), meanwhile=agent.update)
        given_up = agent.observe(step)
        if (ended := step.ended if given_up is None else step.ended | given_up).any():
            worlds.reset(ended)
            agent.reset(ended)


def waiting() -> dict[str, Any]:
    """The whole `hac train` command on two cores, against its `train_seconds`.

    The rest is start-up, and training that went on beside the last evaluation and was discarded.
    """
    results = {}
    for name, task in _tasks_waited_for():
        whole, last = whole_command(task, "--until-success=0.9")
        training, evaluation = last["train_seconds"], last["evaluation_seconds"]
        results[name] = {
            **{key: last[key] for key in ("steps", "success_rate")},
            "training": training,
            "evaluation": evaluation,
            "rest": whole - training - evaluation,
            "ratio": whole / training,
        }
    return results


def profile() -> dict[str, Any]:
    """Where one core's time goes from step 4,000 to 8,000. Only the first two can overlap."""
    results = {}
    for name, source in _tasks_waited_for():
        agent, spent = hac.make_agent(source), {part: [0.0] for part in PARTS}
        with closing(load_task(source).worlds(agent.settings.worlds, seed=0)) as worlds:
            for turn in range(8000 // agent.settings.worlds):
                if turn * agent.settings.worlds == 4000:
                    spent = {part: [0.0] for part in PARTS}
                actions = _timed(agent.act, spent["acting"], worlds.state, worlds.goal)
                _timed(agent.update, spent["updates"])
                step = _timed(worlds.step, spent["simulation"], actions)
                if (ended := step.ended | _timed(agent.observe, spent["recording"], step)).any():
                    _timed(worlds.reset, spent["resets"], ended)
                    agent.reset(ended)
        total = sum(seconds for (seconds,) in spent.values())
        results[name] = {part: seconds / total for part, (seconds,) in spent.items()}
    return results


def controllers() -> dict[str, Any]:
    """A bundle's `step` at the 99th percentile, as a share of its control period."""
    shares = {}
    bundle.MEASURED_EPISODES = 1  # for its README, which nobody will read
    runs = {name: name for name in ("ur5-reacher", "ant-four-rooms-planner", "arm-tower")}
    runs |= {name: str(path) for name in ROBOTS if (path := RUNS / f"{name}-s10").exists()}
    for name, run in runs.items():
        with tempfile.TemporaryDirectory() as folder:
            controller = Controller(hac.export(run, Path(folder, "bundle")))
        seconds: list[float] = []
        about = controller.description
        while len(seconds) < 2000:
            model, data = controller.simulation()
            controller.reset()
            while data.time < about["episode_seconds"]:
                readings, started = controller.read(model, data), time.perf_counter()
                data.ctrl[:] = controller.step(readings, about["example_goal"])
                seconds.append(time.perf_counter() - started)
                mujoco.mj_step(model, data, controller.substeps)
        shares[name] = float(np.quantile(seconds, 0.99)) / controller.period
    return shares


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
    program = """
import re, sys, hac
hac.train("ur5-reacher", out=sys.argv[1], threads=1)
print(re.search(r"VmHWM:(.*)kB", open("/proc/self/status").read())[1])
"""  # ru_maxrss would begin at this process's own
    with tempfile.TemporaryDirectory() as folder:
        peak = subprocess.check_output([sys.executable, "-c", program, folder])
    return {"peak_megabytes": int(peak) / 1000}


def planning() -> dict[str, Any]:
    """One route on the shipped map of the giant maze, and on ten of it side by side."""
    grid, found = hac.load("ogbench-antmaze-giant").agent.layers[-1].grid, {}
    for name, copies in (("giant", (1, 1)), ("tenfold", (2, 5))):
        tiled = Grid(2)
        tiled.visited, tiled.failures = (
            np.tile(grid.visited, copies),
            np.tile(grid.failures, copies),
        )
        blocked = np.tile(grid.save_state()["blocked"], (*copies, 1))
        tiled.load_state(vars(tiled) | {"blocked": blocked})
        plan = partial(tiled.route, np.array([3, 3]), np.array(tiled.visited.shape) - 4, 1.3)
        tracemalloc.start()
        plan()
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        milliseconds = 1000 * take_turns({name: plan}, 20)[name]
        found[name] = {"cells": tiled.visited.size, "ms": milliseconds, "megabytes": peak / 1e6}
    return found


def planning_among_things() -> dict[str, Any]:
    """One search through a chain of situations of 30 × 30 cells, and through ten times as many."""
    found = {}
    for count in (MAX_SITUATIONS // 10, MAX_SITUATIONS):
        tracemalloc.start()
        atlas = Atlas(Grid(2))
        for number in range(count):
            situation = atlas.situations[atlas.find(np.array([float(number)]), 1.0, adds=True)]
            for corner in (0, 29):
                situation.enter(np.full(2, corner), None)
            situation.visited[MARGIN:-MARGIN, MARGIN:-MARGIN] = True
            ends = np.random.default_rng(number).uniform(0, 29, (2, 2)).tolist()
            atlas.moves += [Move(number - 1, number, NONE, *ends)] * bool(number)
        last, cells = np.arange(count) == count - 1, np.array([[0, 0], [29, 29]])
        plan = partial(atlas.search, 0, np.zeros(0), cells, 1.0, last, True)
        assert len(plan() or []) == count - 1
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        milliseconds = 1000 * take_turns({"search": plan}, 3)["search"]
        found[str(count)] = {"nodes": 900 * count, "ms": milliseconds, "megabytes": peak / 1e6}
    return found


def planning_share() -> dict[str, Any]:
    """The planner's share of the time of a test, on the shipped scene."""
    spent, choose = [0.0], Planning.choose
    with mock.patch.object(Planning, "choose", lambda *given: _timed(choose, spent, *given)):
        started = time.perf_counter()
        hac.test("ogbench-scene", episodes=20, threads=1)
    return {"ogbench-scene": spent[0] / (time.perf_counter() - started)}


def _timed(function: Callable[..., Any], spent: list[float], *arguments: Any) -> Any:
    started, result = time.perf_counter(), function(*arguments)
    spent[0] += time.perf_counter() - started
    return result


def pong() -> dict[str, Any]:
    """DQN on real Pong: steps a second while learning, and the bytes that replay takes a step."""
    agent = hac.make_agent("ALE/Pong-v5", "dqn", warmup_rows=200)
    with closing(load_task("ALE/Pong-v5").worlds(4, seed=0)) as worlds:
        seconds = take_turns({"learning": partial(_train_for, 100, agent, worlds)}, 12)["learning"]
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


def sac() -> dict[str, Any]:
    """Our SAC and Stable-Baselines3's, set alike: steps a second, and the score at each look."""
    results = {}
    for task, steps in (("Pendulum-v1", 8000), ("FetchReach-v4", 8000)):
        settings, score = hac.make_agent(task, "sac").settings, {"Pendulum-v1": "mean_return"}
        rows = all_rows(task, agent="sac", steps=steps, evaluate_every=steps // 4)
        curve, seconds = peers.sac(task, settings, steps, looks=4)
        results[task] = {
            "hac_curve": [row[score.get(task, "success_rate")] for row in rows],
            "peer_curve": curve,
            "hac": steps / rows[-1]["train_seconds"],
            "peer": steps / seconds,
            "ratio": seconds / rows[-1]["train_seconds"],
        }
    return results


def _race(task: str, environment: str, target: float, seeds: int, every: int, cap: float) -> Any:
    """A peer is cut off after `cap` times our seconds, which makes the ratio a lower bound."""
    rows = [train(task, seed=seed, until_success=target) for seed in range(seeds)]
    found = {"hac": [[r["steps"], r["train_seconds"], r["success_rate"]] for r in rows]}
    ours = statistics.median(run[1] for run in found["hac"])
    for name in peers.HINDSIGHT:
        found[name] = [
            peers.her(name, environment, target, s, every, cap * ours) for s in range(seeds)
        ]
    best = min(statistics.median(run[1] for run in found[name]) for name in peers.HINDSIGHT)
    return {"runs": found, "ratio": best / ours}


def reach_race() -> Any:
    """[steps, seconds, success] to 95% on fetch-reach, against peers with hindsight replay."""
    return _race("fetch-reach", "FetchReach-v4", 0.95, 3, every=500, cap=8)


def push_race() -> Any:
    """The same to 90% on fetch-push."""
    return _race("fetch-push", "FetchPush-v4", 0.9, 1, every=5000, cap=10)


BENCHMARKS = {
    function.__name__: function
    for function in (
        *(cores, waiting, controllers, memory, update, collect, buffer, planning, planning_share),
        *(planning_among_things, profile),
        *(pong, baselines, sac, reach_race, push_race),
    )
}


def main() -> None:
    names = sys.argv[1:] or list(BENCHMARKS)
    if unknown := set(names) - set(BENCHMARKS):
        sys.exit(f"There is no benchmark {unknown.pop()}. Choose from {', '.join(BENCHMARKS)}.")
    for name in sorted(names, key=lambda name: name not in ON_TWO_CORES):
        if name not in ON_TWO_CORES and hasattr(os, "sched_setaffinity"):
            os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
        with steady_libraries():
            torch.manual_seed(0)
            found = json.loads(
                json.dumps(BENCHMARKS[name]()), parse_float=lambda x: round(float(x), 3)
            )
        print(name, json.dumps(found), flush=True)
        results = (json.loads(RESULTS.read_text()) if RESULTS.exists() else {}) | {
            name: found | {"commit": commit()}
        }
        lines = (f"  {json.dumps(key)}: {json.dumps(value)}" for key, value in results.items())
        RESULTS.write_text("{\n" + ",\n".join(lines) + "\n}\n")


if __name__ == "__main__":
    main()
