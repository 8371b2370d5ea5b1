"""Drives an agent from the user's own loop, one observation at a time."""

from contextlib import suppress
from typing import Any

import numpy as np

from hac.arrays import Array
from hac.errors import InputError
from hac.task.spec import Spec
from hac.task.worlds import Step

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

    def act(self, observation: Any, reward: Any = 0.0, info: Any = None) -> Any:
        """The next action. `reward` is the last action's, and is ignored at an episode's start.

        `info` is needed where it holds the goal. A NaN raises an InputError, and changes nothing.
        """
        state, goal, rewards = self._read(observation, reward, info)
        if fault := self._fault(state, goal, rewards):
            raise InputError(f"There is {fault}. Give a sound observation, or end the episode.")
        self._observe(state[None], rewards)
        actions = self.agent.act(state[None], goal[None])
        self.agent.update()
        self._last = state[None], goal[None], actions
        return self._spec.write(actions[0])

    def end_episode(self, observation: Any, reward: Any, terminated: bool) -> None:
        """The last observation and reward. `terminated` is False for a time-out.

        With a NaN in either, the last step counts as diverged, and is not learned from.
        """
        if self._last:
            state, goal, rewards = self._read(observation, reward, None)
            if self._fault(state, goal, rewards):
                self._observe(self._last[0], np.zeros_like(rewards), diverged=True)
            else:
                self._observe(state[None], rewards, terminated, truncated=not terminated)
        self.agent.reset(np.ones(1, bool))
        self._last = None

    def _read(self, observation: Any, reward: Any, info: Any) -> tuple[Array, Array, Array]:
        """A state, its goal, and the reward as one world's: (1,) or (1, players)."""
        state, goal = self._spec.read(observation, info, self._last[1][0] if self._last else None)
        if not self._last:
            return state, goal, np.zeros(1)
        if isinstance(reward, dict):
            reward = [reward[player.name] for player in self._spec.players]
        rewards = np.array([reward], float)
        return state, goal, rewards if self._spec.players else rewards.reshape(1)

    def _fault(self, state: Array, goal: Array, rewards: Array) -> str | None:
        if not np.isfinite(rewards).all():
            return f"a reward of {rewards[0]}"
        return self._spec.not_finite(state, goal)

    def _observe(
        self,
        next_state: Array,
        rewards: Array,
        terminated: bool = False,
        truncated: bool = False,
        diverged: bool = False,
    ) -> None:
        if self._last is None:
            return
        space = self._spec.goal
        reached = bool(space and space.reached(space.project(next_state), self._last[1])[0])
        flags = np.array([reached and not diverged, terminated, truncated, diverged, False], bool)
        self.agent.observe(Step(*self._last, rewards, next_state, *flags[:, None]))
