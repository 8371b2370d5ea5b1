"""A task on any Gymnasium environment, or on a PettingZoo parallel one."""

from collections.abc import Callable, Mapping
from contextlib import closing
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import gymnasium
import msgspec
import numpy as np
from gymnasium import spaces

from hac.environments.goal_inference import goal_of_environment, goal_of_observation
from hac.environments.recipe import Recipe, is_maze
from hac.environments.worlds import GymnasiumWorlds
from hac.environments.wrappers import Team
from hac.errors import InputError
from hac.sim.spec import Player, Spec
from hac.sim.task import Task

GOAL_KEYS = {"observation", "achieved_goal", "desired_goal"}
FALLBACK_STEP_LIMIT = 10_000  # or a policy that goes in circles would be evaluated for ever


@dataclass(kw_only=True)
class GymnasiumTask(Task):
    """A task on an existing environment.

    Attributes:
        environment: a Gymnasium id, or a function that makes a Gymnasium environment or a
            PettingZoo parallel one.
        arguments: keyword arguments for it.
    """

    environment: str | Callable[..., Any]
    arguments: Mapping[str, Any] = field(default_factory=dict)

    @property
    def recipe(self) -> Recipe:
        return Recipe(self.name, self.environment, self.arguments, self.options)

    def make(self) -> Any:
        """A new environment with Gymnasium's interface."""
        return self.recipe.make()

    @cached_property
    def spec(self) -> Spec:
        options = self.options
        with closing(self.make()) as environment:
            spec = Spec(
                max_steps=options.max_steps or _step_limit(environment),
                **self._observations(environment),
                **self._actions(environment.action_space),
            )
            if spec.observations == "goal":
                found = goal_of_environment(self.name, environment, spec, options)
            elif options.goal_entries or options.goal_target:
                found = goal_of_observation(self.name, spec, options)
            else:
                atari = str(self.environment).startswith("ALE/")  # which has a limit of its own
                limit = spec.max_steps or (None if atari else FALLBACK_STEP_LIMIT)
                return msgspec.structs.replace(spec, max_steps=limit)
            ever = options.moving_goal or (is_maze(environment) and not found["ends_at_goal"])
        if not spec.max_steps:
            raise InputError(
                f"{self.name}: has no step limit. Give one, such as --set max_steps=200."
            )
        if options.ends_at_goal is not None:
            found["ends_at_goal"] = options.ends_at_goal
        ever |= bool(options.goal_entries) and found["ends_at_goal"]  # it may well go on
        success = options.success or ("ever" if ever else "last")
        return msgspec.structs.replace(spec, success=success, **found)

    def _observations(self, environment: Any) -> dict[str, Any]:
        space = environment.observation_space
        if isinstance(environment, Team):
            players = [Player(*sizes) for sizes in environment.sizes]
            size = sum(player.observation_size for player in players)
            return {"observations": "players", "state_shape": [size], "players": players}
        if isinstance(space, spaces.Discrete):
            size, first = int(space.n), int(space.start)
            return {"observations": "discrete", "state_shape": [size], "first_observation": first}
        if isinstance(space, spaces.Box) and space.dtype == np.uint8 and len(space.shape) == 3:
            stacked = _wrapper(environment, gymnasium.wrappers.FrameStackObservation) is not None
            shape = list(space.shape)
            return {"observations": "pixels", "state_shape": shape, "stacked_frames": stacked}
        if isinstance(space, spaces.Box):
            return {"observations": "box", "state_shape": [spaces.flatdim(space)]}
        if isinstance(space, spaces.Dict) and all(
            isinstance(space.spaces.get(key), spaces.Box) for key in GOAL_KEYS
        ):
            size = spaces.flatdim(space["observation"]) + spaces.flatdim(space["achieved_goal"])
            return {"observations": "goal", "state_shape": [size]}
        raise InputError(
            f"{self.name}: its observations must be a Box, a Discrete, or a Dict with a Box each "
            "for observation, achieved_goal and desired_goal. Wrap it in a task file, with "
            "gymnasium.wrappers.FlattenObservation or TransformObservation."
        )

    def _actions(self, space: gymnasium.Space[Any]) -> dict[str, Any]:
        if isinstance(space, spaces.Discrete):
            return {"choices": int(space.n), "first_choice": int(space.start)}
        if not isinstance(space, spaces.Box) or len(space.shape) != 1:
            raise InputError(f"{self.name}: its actions must be a flat Box or a Discrete: {space}.")
        if not space.is_bounded():
            raise InputError(
                f"{self.name}: its actions are unbounded, so there is no range to explore. "
                "Give `action_space` finite bounds."
            )
        bounds = {"action_low": space.low.tolist(), "action_high": space.high.tolist()}
        return bounds | {"double_actions": space.dtype == np.float64}

    @property
    def evaluation_worlds(self) -> int:
        return 10

    def worlds(
        self, count: int, seed: int, test: bool = False, threads: int = 1
    ) -> GymnasiumWorlds:
        return GymnasiumWorlds(self.recipe, self.spec, count, seed, threads)


def _wrapper(environment: Any, kind: type) -> Any:
    while isinstance(environment, gymnasium.Wrapper):
        if isinstance(environment, kind):
            return environment
        environment = environment.env
    return None


def _step_limit(environment: Any) -> int | None:
    limit = _wrapper(environment, gymnasium.wrappers.TimeLimit)
    return int(limit._max_episode_steps) if limit else None
