"""Looking through wrappers, and one that makes a PettingZoo team a single environment."""

from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces

from hac.errors import InputError


def find_wrapper(environment: Any, kind: type) -> Any:
    """The outermost wrapper of this kind, if there is one."""
    while isinstance(environment, gymnasium.Wrapper):
        if isinstance(environment, kind):
            return environment
        environment = environment.env
    return None


class Team(gymnasium.Env[Any, Any]):
    """A PettingZoo parallel environment as one environment, with one reward per player.

    The episode ends for everyone when it ends for anyone.
    """

    def __init__(self, game: Any) -> None:
        self.game = game
        self.names = list(game.possible_agents)
        seen = [game.observation_space(name) for name in self.names]
        actions = [game.action_space(name) for name in self.names]
        if not all(isinstance(space, spaces.Box) for space in seen + actions):
            raise InputError(
                "A multi-agent task needs Box observations and continuous (Box) actions. "
                "Many take the argument continuous_actions=True."
            )
        self.sizes = [
            (str(name), spaces.flatdim(observation), spaces.flatdim(action))
            for name, observation, action in zip(self.names, seen, actions, strict=True)
        ]
        self.action_space = spaces.flatten_space(spaces.Tuple(actions))
        self.observation_space = spaces.Dict(dict(zip(map(str, self.names), seen, strict=True)))

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        return self._by_text(self.game.reset(seed=seed)[0]), {}

    def step(self, action: Any) -> tuple[Any, Any, bool, bool, dict[str, Any]]:
        actions = {name: action[str(name)] for name in self.names}
        observations, rewards, terminated, truncated, _ = self.game.step(actions)
        reward = np.array([rewards[name] for name in self.names], float)
        ends = any(terminated.values()), any(truncated.values())
        return self._by_text(observations), reward, *ends, {}

    def _by_text(self, observations: dict[Any, Any]) -> dict[str, Any]:
        return {str(name): observations[name] for name in self.names}

    def close(self) -> None:
        self.game.close()
