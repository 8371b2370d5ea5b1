"""Drives an agent from the user's own loop, one observation at a time."""

from contextlib import suppress
from typing import Any

import numpy as np

from hac.arrays import Array
from hac.errors import InputError
from hac.sim.spec import Spec
from hac.sim.worlds import Step

MADE_FOR = "_hac_made_for"


def introduce(agent: Any, spec: Spec, worlds: int) -> None:
    """Leave on an agent what a Loop must know of it, since `Agent` promises no attributes."""
    with suppress(AttributeError):  # it has __slots__
        setattr(agent, MADE_FOR, (spec, worlds))


class Loop:
    """Explores, records and learns with an agent from `hac.make_agent(..., worlds=1)`."""

    def __init__(self, agent: Any, spec: Spec | None = None) -> None:
        """An agent that `make_agent` did not make needs the `spec` that it was built with."""
        own = getattr(agent, "spec", None), getattr(getattr(agent, "settings", None), "worlds", 1)
        known, worlds = getattr(agent, MADE_FOR, own)
        if not (spec := spec or known):
            raise InputError("Pass the agent's `spec` to Loop, or make it with hac.make_agent.")
        if worlds != 1:
            raise InputError("A Loop drives one environment: make its agent with worlds=1.")
        self.agent, self._spec = agent, spec
        self._last: tuple[Array, Array, Array] | None = None  # state, goal and action

    def act(self, observation: Any, reward: Any = 0.0) -> Any:
        """The next action. `reward` is the last action's, and is ignored at an episode's start."""
        state, goal = (part[None] for part in self._spec.read(observation))
        self._observe(state, reward, terminated=False, truncated=False)
        actions = self.agent.act(state, goal)
        self.agent.update()
        self._last = state, goal, actions
        return self._spec.write(actions[0])

    def end_episode(self, observation: Any, reward: Any, terminated: bool) -> None:
        """The last observation and reward. `terminated` is False for a time-out."""
        self._observe(self._spec.read(observation)[0][None], reward, terminated, not terminated)
        self.agent.reset(np.ones(1, bool))
        self._last = None

    def _observe(self, next_state: Array, reward: Any, terminated: bool, truncated: bool) -> None:
        if self._last is None:
            return
        if isinstance(reward, dict):
            reward = [reward[player.name] for player in self._spec.players]
        space = self._spec.goal
        success = bool(space and space.reached(space.project(next_state), self._last[1])[0])
        flags = np.array([success, terminated, truncated, False, False], bool)[:, None]
        self.agent.observe(Step(*self._last, np.array([reward], float), next_state, *flags))
