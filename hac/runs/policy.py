"""A trained policy for one environment: what `hac.load` returns."""

import copy
from functools import cached_property
from typing import Any

import numpy as np

from hac.arrays import Array
from hac.errors import InputError
from hac.runtime.stack import Stack
from hac.settings import whole
from hac.store.checkpoints import Checkpoint


class Policy:
    """Noise-free actions for Gymnasium observations. It needs none of the task's code.

    Attributes:
        checkpoint: the path of the file that it came from.
    """

    def __init__(self, checkpoint: Checkpoint, seed: int, parts: dict[str, Any]) -> None:
        self.checkpoint, self._found, self._parts = checkpoint.path, checkpoint, parts
        self._spec, self._seed, self._cut = checkpoint.facts.spec, seed, False
        self._begin(checkpoint.acting(**parts))

    def _begin(self, acting: Any) -> None:
        self._acting, self._policy = acting, acting.policy(1, self._seed)
        self.reset()

    @cached_property
    def agent(self) -> Any:
        """The agent that holds its networks. HAC acts without one, so it is built on request."""
        if not isinstance(self._acting, Stack):
            return self._acting
        parts = {name: part for name, part in self._parts.items() if not isinstance(part, str)}
        return self._found.build_agent(**parts)

    def below(self, layer: int) -> "Policy":
        """The layers under that one. Give their `act` its subgoal as the `goal`."""
        if not isinstance(self._acting, Stack):
            raise InputError(f"`below` is for HAC, and {self._found.facts.agent} has no stack.")
        lower = copy.copy(self)
        lower._cut = True
        lower._begin(self._acting.below(whole("layer", layer, 0, 100)))
        return lower

    def reset(self) -> None:
        """Call before each episode."""
        self._policy.reset(np.ones(1, bool))
        self._goal: Array | None = None  # the last that it acted on

    def act(self, observation: Any, info: Any = None, *, goal: Any = None) -> Any:
        """The action for an observation, in the form that the environment takes.

        Where the goal comes in `info`, pass that too, at least on an episode's first step. A
        `goal` takes the place of the observation's. An observation with a NaN raises an
        InputError, and leaves the policy as it was.
        """
        spec = self._spec
        if goal is None and self._cut:
            raise InputError("The layers below another need its subgoal: pass it as `goal=`.")
        last = self._goal if goal is None else np.zeros(spec.goal_size)
        state, own = spec.read(observation, info, last)
        if fault := spec.not_finite(state, own):
            raise InputError(f"The observation has {fault}, so there is no action for it.")
        self._goal = own if goal is None else self._checked(goal)
        return spec.write(self._policy.act(state[None], self._goal[None])[0])

    def _checked(self, given: Any) -> Array:
        size = self._acting.space.size if self._cut else self._spec.goal_size
        try:
            goal = np.array(given, float, ndmin=1)
        except (TypeError, ValueError):
            goal = np.full(1, np.nan)
        if goal.shape != (size,) or not np.isfinite(goal).all():
            raise InputError(f"`goal` must be {size} finite numbers; got {given!r:.200}.")
        if self._cut:
            self._acting.links[-2].require_sense(goal[None], "`goal`")
        return goal

    @property
    def subgoals(self) -> list[Array]:
        """What each layer is aiming at, from layer 0 up to the end goal.

        Empty before an episode's first action, and for agents without layers.
        """
        if self._goal is None:
            return []
        return [goals[0] for goals in getattr(self._policy, "subgoals", [])]

    @property
    def plan(self) -> list[str]:
        """The moves that a planner has yet to make, in words, from the present one on."""
        return list(self._policy.top.plan(0)) if self._has_acted else []

    @property
    def stuck(self) -> bool:
        """Whether a planner has found that no plan leads to the goal."""
        return self._has_acted and self._policy.top.is_stuck(0)

    @property
    def findings(self) -> list[str]:
        """What a planner has learned of the world, in words."""
        return list(self._policy.top.findings()) if isinstance(self._acting, Stack) else []

    @property
    def _has_acted(self) -> bool:
        return isinstance(self._acting, Stack) and self._goal is not None
