"""How to make a task's environment, in a form that can be sent to another process."""

import sys
import warnings
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import gymnasium

from hac.errors import InputError, import_extra
from hac.gym import cubes, ogbench
from hac.gym.atari import make_atari
from hac.gym.fixtures import Fixtures
from hac.gym.wrappers import Team
from hac.task.task import TaskOptions


@dataclass(frozen=True)
class Recipe:
    name: str
    environment: str | Callable[..., Any]
    arguments: Mapping[str, Any]
    options: TaskOptions
    purpose: str = "training"  # or "evaluation", during a run; or "test"

    def make(self) -> Any:
        """A new environment with Gymnasium's interface."""
        arguments = {**self.arguments, **self.options.env}
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore", DeprecationWarning)
                if isinstance(self.environment, str):
                    environment = _make_by_id(self.environment, arguments, self.options)
                else:
                    environment = self.environment(**arguments)
        except InputError:
            raise
        except Exception as error:
            words = f"{type(error).__name__}: {error}"
            raise InputError(f"{self.name}: the environment cannot be made: {words}") from error
        if hasattr(environment, "possible_agents"):
            return Team(environment)
        if not isinstance(environment, gymnasium.Env):
            raise InputError(f"{self.name}: {_what_it_is(environment)}")
        if is_maze(environment):  # it leaves its model in the temp folder
            Path(environment.get_wrapper_attr("tmp_xml_file_path")).unlink(missing_ok=True)
        if ogbench.is_maze(environment):
            return ogbench.Maze(environment, self.purpose == "test")
        if kind := cubes.kind_of(environment):
            suite = cubes.Cubes if kind == "CubeEnv" else Fixtures
            return suite(environment, self.purpose == "test")
        return environment

    def is_from(self, environment: Any, modules: tuple[str, ...]) -> bool:
        """Whether it is wholly the work of one of these modules, with no code of the user's."""
        if not isinstance(self.environment, str):
            return False
        imported = self.environment.rpartition(":")[0].partition(".")[0]
        origin = type(environment.unwrapped).__module__
        return origin.startswith(modules) and imported in ("", origin.partition(".")[0])


def _what_it_is(thing: Any) -> str:
    kind = type(thing).__name__
    if hasattr(thing, "num_envs"):
        return f"gave a {kind}, which holds many environments. Give one: hac makes its own copies."
    if hasattr(thing, "step") and hasattr(thing, "reset"):
        return (
            f"gave a {kind}, which is not a gymnasium.Env. Derive it from that class; or, if it "
            "was written for Gym or dm_env, wrap it with the package shimmy."
        )
    return f"gave a {kind}, no environment."


def _make_by_id(identifier: str, arguments: dict[str, Any], options: TaskOptions) -> Any:
    if identifier.startswith("ALE/"):
        return make_atari(identifier, arguments)
    if identifier.startswith("ogbench:"):
        if sys.version_info >= (3, 13) and not find_spec("ogbench"):
            raise InputError(
                f"{identifier} needs the `ogbench` extra, and that Python 3.12 or 3.11."
            )
        import_extra("ogbench", "ogbench")
    if ":" in identifier and str(Path.cwd()) not in sys.path:
        sys.path.append(str(Path.cwd()))  # an installed program does not look here by itself
    ours: dict[str, Any] = {"max_episode_steps": options.max_steps, "disable_env_checker": True}
    return gymnasium.make(identifier, **ours | arguments)


def is_maze(environment: Any) -> bool:
    module = type(environment.unwrapped).__module__
    return module.startswith("gymnasium_robotics.envs.maze")
