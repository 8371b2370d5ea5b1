"""Recording demonstrations, and reading them from a file or a Minari dataset."""

from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from typing import Any

import numpy as np

from hac.agent import BatchPolicy
from hac.arrays import Array
from hac.catalog import short_name
from hac.errors import InputError, RunError
from hac.learn.demonstrations import Demonstrations, Episode
from hac.runs.evaluate import Score, play
from hac.runs.minari import find_dataset, read_dataset
from hac.runs.settings import derive_seed
from hac.task.spec import Spec
from hac.task.task import Task

PATIENCE = 50  # episodes played for each one wanted, before a teacher is given up on


class Noisy:
    """A policy with Gaussian noise of so many half-ranges on its actions."""

    def __init__(self, policy: BatchPolicy, spec: Spec, noise: float, seed: int) -> None:
        self.policy, self.spec, self.noise, self.reset = policy, spec, noise, policy.reset
        self.random = np.random.default_rng(seed)

    def act(self, state: Array, goal: Array) -> Array:
        unit = self.spec.to_unit(self.policy.act(state, goal))
        return self.spec.from_unit(self.random.normal(unit, self.noise).clip(-1, 1))


def record(
    task: Task,
    teacher: Callable[[int], Any],
    episodes: int,
    seed: int,
    keep_failures: bool,
    noise: float,
) -> tuple[Demonstrations, dict[str, Any]]:
    """`episodes` whole episodes from `teacher(worlds)`, and the score of all that it played."""
    spec, count = task.spec, min(episodes, 10)
    if spec.choices or spec.players or spec.observations == "pixels":
        raise InputError(f"{task.name}: demonstrations need continuous actions and one agent.")
    policy = teacher(count)
    if noise:
        policy = Noisy(policy, spec, noise, derive_seed(seed, "noise"))
    kept: list[Episode] = []
    score = Score(spec, count)
    with closing(task.worlds(count, 0)) as worlds:
        while len(kept) < episodes:
            if score.episodes >= PATIENCE * max(len(kept), 2):
                raise RunError(
                    f"Only {len(kept)} of {score.episodes} episodes succeeded. "
                    "Use a better teacher, or pass --keep-failures."
                )
            logs: list[list[tuple[Array, ...]]] = [[] for _ in range(count)]
            batch = min(count, episodes - len(kept))
            for step, active in play(
                policy, worlds, batch, derive_seed(seed, "demos", score.episodes)
            ):
                wanted = score.add(step, active) | keep_failures | (spec.goal is None)
                for world in np.flatnonzero(active):
                    fields = step.state, step.action, step.reward, step.goal
                    logs[world].append(tuple(field[world] for field in fields))
                    if step.ended[world] and wanted[world] and not step.diverged[world]:
                        states, actions, rewards, goals = map(
                            np.array, zip(*logs[world], strict=True)
                        )
                        states = np.vstack([states, step.next_state[world]])
                        ended = step.terminated[world]
                        kept.append(Episode(states, actions, rewards, goals, ended))
    return Demonstrations(kept, short_name(task.name)), score.summary()


def load_demonstrations(source: str | Path | Demonstrations, task: Task) -> Demonstrations:
    """Demonstrations that are known to fit the task."""
    if isinstance(source, Demonstrations):
        demonstrations = source
    elif folder := find_dataset(str(source)):
        demonstrations = read_dataset(folder, task)
    else:
        demonstrations = Demonstrations.load(Path(source).expanduser())
    names = {short_name(task.name), getattr(task, "environment", None), ""}
    if demonstrations.task not in names:
        raise InputError(
            f"{demonstrations.source}: `task`: every episode was recorded on "
            f"{demonstrations.task}, not {short_name(task.name)}."
        )
    demonstrations.check(task.spec)
    return demonstrations
