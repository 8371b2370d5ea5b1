"""How the speed benchmarks take their times."""

import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import hac
from hac.store.folder import RunFolder


def take_turns(work: dict[str, Callable[[], Any]], rounds: int) -> dict[str, float]:
    """The median seconds of each. They alternate, so that a slow spell falls on all of them."""
    seconds: dict[str, list[float]] = {name: [] for name in work}
    for _ in range(rounds):
        for name, function in work.items():
            started = time.perf_counter()
            function()
            seconds[name].append(time.perf_counter() - started)
    return {name: statistics.median(times) for name, times in seconds.items()}


def whole_command(task: str, *flags: str) -> tuple[float, dict[str, Any]]:
    """The seconds that `hac train` takes with two threads, and its last metrics."""
    with tempfile.TemporaryDirectory() as folder:
        words = "train", task, *flags, "--threads=2", "--out", folder
        started = time.perf_counter()
        subprocess.run([sys.executable, "-m", "hac", *words], check=True, capture_output=True)
        return time.perf_counter() - started, RunFolder(Path(folder)).read_metrics(0)[-1]


def all_rows(task: str, **settings: Any) -> list[dict[str, Any]]:
    """The metrics of a run on one thread, which is thrown away."""
    with tempfile.TemporaryDirectory() as folder:
        hac.train(task, out=folder, threads=1, **settings)
        return RunFolder(folder).read_metrics(0)


def train(task: str, **settings: Any) -> dict[str, Any]:
    return all_rows(task, **settings)[-1]
