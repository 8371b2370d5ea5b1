"""A user's class in the top layer's place. docs/layers.md says what it must have."""

import copy
import inspect
from typing import Any, NamedTuple

import numpy as np

from hac.arrays import Array
from hac.errors import InputError
from hac.hierarchy.layer import Layer
from hac.hierarchy.settings import HacSettings
from hac.learn import snapshot
from hac.runtime.control import Actor, Attempts
from hac.runtime.links import Link
from hac.runtime.stack import Absent
from hac.task.goals import GoalSpace
from hac.task.spec import Spec
from hac.task.worlds import Step


class Spaces(NamedTuple):
    """The `spec` of a user's layer."""

    goal: GoalSpace
    subgoal: GoalSpace
    state_size: int
    worlds: int
    training: bool  # or else it is being tested, and should not explore
    task: Spec


class Asking(Absent):
    """Puts HAC's questions to the user's object, and checks its answers."""

    saved = ("random",)

    def __init__(
        self, kind: Any, spaces: Spaces, link: Link, settings: HacSettings, seed: int
    ) -> None:
        if not (isinstance(kind, type) and hasattr(kind, "choose")):
            raise InputError(f"`top` must be a class with a method `choose`; got {kind!r}.")
        self.spaces, self.link, self.settings = spaces, link, settings
        self.own, self.random = kind(spaces, settings, seed), np.random.default_rng(seed)
        self.takes_worlds = "worlds" in inspect.signature(self.own.choose).parameters

    def start(self, worlds: int, seed: int) -> "Asking":
        """Another object with the same weights, since this one may remember its episodes."""
        spaces = self.spaces._replace(worlds=worlds, training=False)
        settings = copy.copy(self.settings)
        settings.worlds = worlds
        tested = Asking(type(self.own), spaces, self.link, settings, seed)
        snapshot.restore(tested.own, snapshot.capture(self.own, snapshot.WEIGHTS), snapshot.WEIGHTS)
        return tested

    def choose(
        self, worlds: Array | slice, state: Array, goal: Array, under_test: Array
    ) -> tuple[Array, Array]:
        given = self.own.choose(state, goal, **{"worlds": worlds} if self.takes_worlds else {})
        subgoals, shape = np.asarray(given, float), (len(state), self.spaces.subgoal.size)
        who = f"{type(self.own).__name__}.choose"
        if subgoals.shape != shape:
            raise InputError(f"{who} must give subgoals of shape {shape}, not {subgoals.shape}.")
        if not np.isfinite(subgoals).all():
            raise InputError(f"{who} gave a subgoal that is not a number.")
        self.link.require_sense(subgoals, who)
        return subgoals, self.random.random(len(state)) < self.settings.test_rate

    def reset(self, mask: Array) -> None:
        _call(self.own, "reset", mask)


class OwnLayer(Layer):
    saved = ("actor",)

    def __init__(self, actor: Asking) -> None:
        self.actor: Asking = actor
        self.own = self.actor.own
        self.learned = ("own",) * (hasattr(self.own, "learned") or hasattr(self.own, "saved"))

    def export(self) -> Actor:
        return self.actor

    def observe(self, attempts: Attempts, step: Step) -> None:
        _call(self.own, "observe", attempts)

    def update(self, episodes: int) -> None:
        _call(self.own, "update")

    def metrics(self) -> dict[str, Any]:
        return dict(_call(self.own, "metrics") or {})


def _call(own: Any, method: str, *arguments: Any) -> Any:
    return getattr(own, method)(*arguments) if hasattr(own, method) else None
