"""Recording demonstrations, and reading them from a file or a Minari dataset."""

import json
import os
from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from typing import Any

import numpy as np

from hac.agent import BatchPolicy
from hac.arrays import Array
from hac.catalog import short_name
from hac.errors import InputError, RunError, import_extra
from hac.learn.demonstrations import Demonstrations, Episode
from hac.runs.evaluate import Score, play
from hac.runs.settings import derive_seed
from hac.settings import read_file
from hac.sim.spec import Spec
from hac.sim.task import Task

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
    elif folder := _minari_folder(str(source)):
        demonstrations = _read_minari(folder, task.spec)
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


def _minari_folder(source: str) -> Path | None:
    """The data of a local dataset, from its folder or its id."""
    root = Path(os.environ.get("MINARI_DATASETS_PATH", "~/.minari/datasets")).expanduser()
    given = Path(source).expanduser()
    folders = (given, given / "data", root / source / "data")
    return next((folder for folder in folders if (folder / "metadata.json").is_file()), None)


def _read_minari(folder: Path, spec: Spec) -> Demonstrations:
    # MinariDataset would build the environment that the file names; the storage alone does not.
    storage = import_extra("minari.dataset.minari_storage", "minari").MinariStorage
    metadata = read_file(folder / "metadata.json")
    if not {"observation_space", "action_space"} <= set(metadata):
        raise InputError(f"{folder}: does not store its spaces. Save it with a current Minari.")
    try:
        data = storage.read(folder)
        stored = list(data.get_episodes(range(data.total_episodes)))
        task = json.loads(metadata.get("env_spec") or "{}").get("id", "")
    except (OSError, KeyError, ValueError, AssertionError, ImportError) as error:
        raise InputError(f"{folder}: is not a whole Minari dataset ({error}).") from error
    episodes = []
    for index, episode in enumerate(stored):
        seen = episode["observations"]
        if isinstance(seen, dict):
            seen = [dict(zip(seen, row, strict=True)) for row in zip(*seen.values(), strict=True)]
        try:
            states, goals = map(np.array, zip(*map(spec.read, seen), strict=True))
        except InputError as error:
            raise InputError(f"{folder}: episode {index}: `observations`: {error}") from error
        ended = bool(episode["terminations"][-1])
        episodes.append(Episode(states, episode["actions"], episode["rewards"], goals[:-1], ended))
    return Demonstrations(episodes, task, str(folder))
