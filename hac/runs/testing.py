"""Test mode: a checkpoint's noise-free episodes, which learn nothing and change no run."""

import logging
import shlex
from collections.abc import Sequence
from contextlib import closing
from typing import Any

from hac.catalog import OBJECT_PREFIX, TaskSource, load_task, reference, runs_code, short_name
from hac.errors import InputError
from hac.runs.cores import available_cores, steady_libraries
from hac.runs.evaluate import Score, play
from hac.runs.settings import derive_seed
from hac.runs.trainer import Watcher
from hac.sim.task import Task
from hac.store.checkpoints import Checkpoint

log = logging.getLogger("hac")

MAX_EPISODES = 1_000_000


def task_for(checkpoint: Checkpoint, source: TaskSource | None, command: str = "test") -> Task:
    """The task to play: `source`, or else the checkpoint's own unless that would run code."""
    facts = checkpoint.facts
    if source is None and facts.task.startswith(OBJECT_PREFIX):
        raise InputError(
            f"{checkpoint.path}: its task was a Python object. "
            "Pass it again as `task=`, or name a task with --task."
        )
    if source is None and runs_code(facts.task):
        words = ["hac", command, str(checkpoint.path), "--task", facts.task]
        raise InputError(
            "This run's task is Python code, which opening a run never imports. "
            f"If you trust it, run: {shlex.join(words)}"
        )
    source = facts.task if source is None else source
    same = short_name(reference(source)) == short_name(facts.task)
    task = load_task(source, facts.options if same else None)
    if reason := facts.spec.mismatch(task.spec):
        raise InputError(f"{checkpoint.path}: does not fit {task.name}: {reason}.")
    return task


def require_episodes(episodes: int, seed: int) -> None:
    if not 1 <= episodes <= MAX_EPISODES:
        raise InputError(f"`episodes` must be from 1 to {MAX_EPISODES:,}, not {episodes}.")
    if seed < 0:
        raise InputError(f"`seed` must be 0 or more, not {seed}.")


def run_test(
    agent: Any,
    task: Task,
    episodes: int,
    seed: int,
    watchers: Sequence[Watcher] = (),
    threads: int | None = None,
) -> dict[str, Any]:
    """The score of so many episodes. If anyone is watching, they are played one at a time."""
    count = 1 if watchers else min(episodes, task.evaluation_worlds)
    score, policy = Score(task.spec, count), agent.policy(count, derive_seed(seed, "policy"))
    threads = threads or min(available_cores(), 4)
    with steady_libraries(), closing(task.worlds(count, 0, True, threads)) as worlds:
        meter = task.meter(worlds)
        for step, active in play(policy, worlds, episodes, derive_seed(seed, "test")):
            score.add(step, active)
            if meter:
                meter.add(step, active)
            for watch in watchers:
                watch(worlds, policy, step)
    if score.diverged:
        log.warning("The simulation diverged in %d episodes, which ended there.", score.diverged)
    return score.summary() | (meter.summary() if meter else {})
