"""Wrappers that give Atari games and PettingZoo teams the interface that the worlds step."""

from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces

from hac.errors import InputError, import_extra


def wrap_atari(identifier: str, arguments: dict[str, Any]) -> gymnasium.Env[Any, Any]:
    """Whole games with true scores, seen as four stacked 84×84 grey frames."""
    import_extra("cv2", "atari")
    ale = import_extra("ale_py", "atari")
    ale.ALEInterface.setLoggerMode(ale.LoggerMode.Error)
    # The wrapper skips frames, so the emulator must not skip them as well.
    game = gymnasium.make(identifier, **{**arguments, "frameskip": 1}, disable_env_checker=True)
    game = gymnasium.wrappers.AtariPreprocessing(game, frame_skip=4, screen_size=84)
    return gymnasium.wrappers.FrameStackObservation(game, 4)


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
