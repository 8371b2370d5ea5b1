"""Whole episodes from a teacher. Being flat, they serve any agent and any number of layers."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from hac import storage
from hac.arrays import Array
from hac.errors import InputError
from hac.task.spec import Spec
from hac.task.worlds import Step

MAX_DEMONSTRATION_STEPS = 2_000_000
FIELDS = ("states", "goals", "actions", "rewards")


@dataclass
class Episode:
    """T steps.

    Attributes:
        states: (T + 1, S), each an observation followed by its achieved goal, if there is one.
        actions: (T, A) in the task's own range.
        rewards: (T,) the task's own.
        goals: (T, G) end goals, or one (G,) for the whole episode. None on a task without goals.
        terminated: whether it truly ended, rather than running out of steps.
    """

    states: Array
    actions: Array
    rewards: Array
    goals: Any = None
    terminated: bool = False

    def steps(self) -> Iterator[Step]:
        """Its steps, as one world would have given them. `success` is left false."""
        for index in range(len(self.actions)):
            now, last = slice(index, index + 1), index == len(self.actions) - 1
            flags = [False, last and self.terminated, last and not self.terminated, False, False]
            fields = self.states, self.goals, self.actions, self.rewards, self.states[1:]
            yield Step(*(field[now] for field in fields), *np.array(flags)[:, None])

    def succeeded(self, spec: Spec) -> bool:
        """Whether its last state is at its end goal."""
        space = spec.goal
        return bool(space and space.reached(space.project(self.states[-1]), self.goals[-1]))


class Demonstrations:
    """Episodes that are sound in themselves. `check` says whether they fit a task."""

    def __init__(self, episodes: Iterable[Episode], task: str = "", source: str = "") -> None:
        """`task` names the task that they came from, if known; `source` is for messages."""
        self.task, self.source = task, source or "Demonstrations"
        self.episodes = [self._clean(index, episode) for index, episode in enumerate(episodes)]
        if not self.episodes:
            raise InputError(f"{self.source}: there are no episodes.")
        if self.steps > MAX_DEMONSTRATION_STEPS:
            raise InputError(f"{self.source}: the limit is {MAX_DEMONSTRATION_STEPS:,} steps.")
        first = self.episodes[0]
        self._require_widths(first.states.shape[1], first.goals.shape[1], first.actions.shape[1])

    @property
    def steps(self) -> int:
        return sum(len(episode.actions) for episode in self.episodes)

    def _refuse(self, index: int, field: str, problem: str) -> InputError:
        return InputError(f"{self.source}: episode {index}: `{field}` {problem}.")

    def _clean(self, index: int, episode: Episode) -> Episode:
        arrays = {}
        for field in FIELDS:
            value = getattr(episode, field)
            try:
                arrays[field] = np.array([] if value is None else value, float)
            except (TypeError, ValueError):
                raise self._refuse(index, field, "is not an array of numbers") from None
            if not np.isfinite(arrays[field]).all():
                raise self._refuse(index, field, "holds a NaN or an infinity")
        if arrays["actions"].ndim != 2 or not len(arrays["actions"]):
            raise self._refuse(index, "actions", "must have shape (steps, size), with some steps")
        steps = len(arrays["actions"])
        if arrays["goals"].ndim == 1:
            arrays["goals"] = np.tile(arrays["goals"], (steps, 1))
        for field, rows, axes in (
            ("states", steps + 1, 2),
            ("goals", steps, 2),
            ("rewards", steps, 1),
        ):
            shape = arrays[field].shape
            if len(shape) != axes or shape[0] != rows:
                raise self._refuse(
                    index, field, f"has shape {shape}; {steps} actions need {rows} rows"
                )
        return Episode(**arrays, terminated=bool(episode.terminated))

    def _require_widths(self, states: int, goals: int, actions: int) -> None:
        for index, episode in enumerate(self.episodes):
            for field, width in (("states", states), ("goals", goals), ("actions", actions)):
                if (found := getattr(episode, field).shape[1]) != width:
                    raise self._refuse(index, field, f"has {found} entries a row, not {width}")

    def check(self, spec: Spec) -> None:
        """Raise an InputError unless every episode fits the task."""
        for episode in self.episodes:
            if spec.fixed_goal and not episode.goals.size:
                episode.goals = np.tile(spec.fixed_goal, (len(episode.actions), 1))
        self._require_widths(spec.state_size, spec.goal_size, spec.action_size)
        for index, episode in enumerate(self.episodes):
            outside = np.abs(spec.to_unit(episode.actions)).max(axis=1) > 1 + 1e-4
            if outside.any():
                raise self._refuse(
                    index, "actions", f"leaves the task's range at step {outside.argmax()}"
                )

    def save(self, path: str | Path) -> None:
        arrays = {
            field: np.concatenate([getattr(episode, field) for episode in self.episodes])
            for field in FIELDS
        }
        arrays["lengths"] = np.array([len(episode.actions) for episode in self.episodes])
        arrays["terminated"] = np.array([episode.terminated for episode in self.episodes])
        storage.save(Path(path), "demonstrations", arrays, {"task": self.task})

    @classmethod
    def load(cls, path: str | Path) -> "Demonstrations":
        arrays, facts = storage.load(Path(path), "demonstrations")
        if missing := {*FIELDS, "lengths", "terminated"} - set(arrays):
            raise InputError(f"{path}: has no `{min(missing)}`.")
        episodes, start = [], 0
        for index, end in enumerate(arrays["lengths"].cumsum()):
            steps = {field: arrays[field][start:end] for field in FIELDS}
            steps["states"] = arrays["states"][start + index : end + index + 1]
            episodes.append(Episode(**steps, terminated=bool(arrays["terminated"][index])))
            start = end
        return cls(episodes, facts["task"], str(path))
