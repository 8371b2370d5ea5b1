"""A task on any Gymnasium environment, or on a PettingZoo parallel one."""

import sys
import warnings
from collections.abc import Callable, Mapping
from contextlib import closing
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import gymnasium
import msgspec
import numpy as np
from gymnasium import spaces

from hac.errors import InputError, import_extra
from hac.sim.goal_inference import goal_of_environment, goal_of_observation
from hac.sim.gymnasium_worlds import GymnasiumWorlds
from hac.sim.spec import Player, Spec
from hac.sim.task import Task
from hac.sim.wrappers import Team, wrap_atari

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

    def make(self) -> Any:
        """A new environment with Gymnasium's interface."""
        arguments = {**self.arguments, **self.options.env}
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore", DeprecationWarning)
                if isinstance(self.environment, str):
                    environment = _make_by_id(self.environment, arguments, self.options.max_steps)
                else:
                    environment = self.environment(**arguments)
        except InputError:
            raise
        except (gymnasium.error.Error, ImportError, TypeError, ValueError, OSError) as error:
            raise InputError(f"{self.name}: the environment cannot be made: {error}") from error
        if hasattr(environment, "possible_agents"):
            return Team(environment)
        if not isinstance(environment, gymnasium.Env):
            raise InputError(f"{self.name}: gave a {type(environment).__name__}, no environment.")
        if _is_maze(environment):  # it leaves its model in the temp folder
            Path(environment.get_wrapper_attr("tmp_xml_file_path")).unlink(missing_ok=True)
        return environment

    def bare(self) -> "GymnasiumTask":
        """Only what `make` needs, without the hooks that could not be sent to another process."""
        fields: Any = {name: getattr(self, name) for name in ("name", "arguments", "options")}
        return GymnasiumTask(environment=self.environment, **fields)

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
            ever = options.moving_goal or (_is_maze(environment) and not found["ends_at_goal"])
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
        return GymnasiumWorlds(self, count, seed, threads)


def _make_by_id(identifier: str, arguments: dict[str, Any], max_steps: int | None) -> Any:
    if identifier.startswith("ALE/"):
        gymnasium.register_envs(import_extra("ale_py", "atari"))
        return wrap_atari(identifier, arguments)
    if ":" in identifier and str(Path.cwd()) not in sys.path:
        sys.path.append(str(Path.cwd()))  # an installed program does not look here by itself
    return gymnasium.make(
        identifier, **{"max_episode_steps": max_steps, "disable_env_checker": True, **arguments}
    )


def _wrapper(environment: Any, kind: type) -> Any:
    while isinstance(environment, gymnasium.Wrapper):
        if isinstance(environment, kind):
            return environment
        environment = environment.env
    return None


def _step_limit(environment: Any) -> int | None:
    limit = _wrapper(environment, gymnasium.wrappers.TimeLimit)
    return int(limit._max_episode_steps) if limit else None


def _is_maze(environment: Any) -> bool:
    module = type(environment.unwrapped).__module__
    return module.startswith("gymnasium_robotics.envs.maze")
