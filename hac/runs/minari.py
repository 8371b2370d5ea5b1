"""A local Minari dataset, as demonstrations for a task."""

import json
import logging
import os
import re
from pathlib import Path
from typing import Any

import numpy as np

from hac.catalog import builtin_tasks, short_name
from hac.errors import InputError, import_extra
from hac.learn.demonstrations import Demonstrations, Episode
from hac.settings import read_file
from hac.task.spec import Spec
from hac.task.task import Task

log = logging.getLogger("hac")


def find_dataset(source: str) -> Path | None:
    """The data of a dataset, from its folder or its id."""
    root = Path(os.environ.get("MINARI_DATASETS_PATH", "~/.minari/datasets")).expanduser()
    given = Path(source).expanduser()
    folders = (given, given / "data", root / source / "data")
    return next((folder for folder in folders if (folder / "metadata.json").is_file()), None)


def read_dataset(folder: Path, task: Task) -> Demonstrations:
    # MinariDataset would build the environment that the file names; the storage alone does not.
    storage = import_extra("minari.dataset.minari_storage", "minari").MinariStorage
    metadata = read_file(folder / "metadata.json")
    if not {"observation_space", "action_space"} <= set(metadata):
        raise InputError(f"{folder}: does not store its spaces. Save it with a current Minari.")
    try:
        data = storage.read(folder)
        stored = list(data.get_episodes(range(data.total_episodes)))
        origin = json.loads(metadata.get("env_spec") or "{}").get("id", "")
    except (OSError, KeyError, ValueError, AssertionError, ImportError) as error:
        raise InputError(f"{folder}: is not a whole Minari dataset ({error}).") from error
    _require_same_task(folder, origin, data.action_space, task)
    episodes = []
    for index, episode in enumerate(stored):
        try:
            episodes.append(_episode(episode, task.spec))
        except InputError as error:
            raise InputError(f"{folder}: episode {index}: `observations`: {error}") from error
    demonstrations = Demonstrations(episodes, short_name(task.name), str(folder))
    _clip_actions(demonstrations, task.spec)
    return demonstrations


def _require_same_task(folder: Path, origin: str, actions: Any, task: Task) -> None:
    """By id, where the task goes by one. A file or a function may make anything: by the spaces."""
    own, spec = getattr(task, "environment", None), task.spec
    if isinstance(own, str) and _family(own) == _family(origin):
        return
    if origin and isinstance(own, str) and task.name in (own, *builtin_tasks()):
        raise InputError(
            f"{folder}: `task`: every episode was recorded on {origin}, "
            f"not {short_name(task.name)}."
        )
    theirs = np.array([getattr(actions, bound, []) for bound in ("low", "high")])
    ours = np.array([spec.action_low, spec.action_high])
    if origin and (theirs.shape != ours.shape or not np.allclose(theirs, ours, rtol=1e-5)):
        raise InputError(
            f"{folder}: its actions are a {actions}, and those of {short_name(task.name)} go from "
            f"{spec.action_low} to {spec.action_high}."
        )
    if origin:
        log.info("%s was recorded on %s, which is taken to be this task.", folder, origin)


def _family(identifier: str) -> str:
    """An id without its module and version."""
    return re.sub(r"^.*:|-v\d+$", "", identifier)


def _episode(stored: dict[str, Any], spec: Spec) -> Episode:
    key = spec.goal_source.info if spec.goal_source else None
    infos = (stored.get("infos") or {}).get(key, [])
    states: list[Any] = []
    goals: list[Any] = []
    for index, observation in enumerate(_rows(stored["observations"])):
        info = {key: infos[index]} if index < len(infos) else None
        state, goal = spec.read(observation, info, goals[-1] if goals else None)
        states.append(state)
        goals.append(goal)
    rewards, ended = np.ravel(stored["rewards"]), bool(stored["terminations"][-1])
    return Episode(np.array(states), stored["actions"], rewards, np.array(goals[:-1]), ended)


def _rows(columns: Any) -> Any:
    """Each observation, from nested dicts and tuples of columns."""
    if isinstance(columns, dict):
        rows = _rows(tuple(columns.values()))
        return [dict(zip(columns, row, strict=True)) for row in rows]
    return list(zip(*map(_rows, columns), strict=True)) if isinstance(columns, tuple) else columns


def _clip_actions(demonstrations: Demonstrations, spec: Spec) -> None:
    """Datasets often hold what a policy asked for, which the environment then clipped."""
    beyond = 0
    for episode in demonstrations.episodes:
        if episode.actions.shape[1] == spec.action_size:  # or `check` will say so
            beyond += int((np.abs(spec.to_unit(episode.actions)) > 1 + 1e-4).any(axis=1).sum())
            episode.actions = episode.actions.clip(spec.action_low, spec.action_high)
    if beyond:
        log.warning(
            "%s: %d of its %d actions lay beyond the action space, and were clipped to it.",
            *(demonstrations.source, beyond, demonstrations.steps),
        )
