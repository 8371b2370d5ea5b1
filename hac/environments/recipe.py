"""How to make a task's environment, in a form that can be sent to another process."""

import sys
import warnings
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import gymnasium

from hac.environments.wrappers import Team, wrap_atari
from hac.errors import InputError, import_extra
from hac.sim.task import TaskOptions


@dataclass(frozen=True)
class Recipe:
    name: str
    environment: str | Callable[..., Any]
    arguments: Mapping[str, Any]
    options: TaskOptions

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
        if is_maze(environment):  # it leaves its model in the temp folder
            Path(environment.get_wrapper_attr("tmp_xml_file_path")).unlink(missing_ok=True)
        return environment


def _make_by_id(identifier: str, arguments: dict[str, Any], max_steps: int | None) -> Any:
    if identifier.startswith("ALE/"):
        gymnasium.register_envs(import_extra("ale_py", "atari"))
        return wrap_atari(identifier, arguments)
    if ":" in identifier and str(Path.cwd()) not in sys.path:
        sys.path.append(str(Path.cwd()))  # an installed program does not look here by itself
    return gymnasium.make(
        identifier, **{"max_episode_steps": max_steps, "disable_env_checker": True, **arguments}
    )


def is_maze(environment: Any) -> bool:
    module = type(environment.unwrapped).__module__
    return module.startswith("gymnasium_robotics.envs.maze")
