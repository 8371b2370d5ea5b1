"""MuJoCo tasks as Gymnasium environments: `make_env`, and ids for the paper's four."""

import dataclasses
from typing import Any

import gymnasium

from hac.catalog import TaskSource, load_task
from hac.errors import InputError
from hac.gym.task import GymnasiumTask
from hac.robots.environment import GoalEnvironment
from hac.robots.task import MujocoTask

# id: the task, and its step limit, which Gymnasium wants before the task is loaded
ENVIRONMENTS = {
    "hac/Pendulum-v0": ("pendulum", 1000),
    "hac/UR5Reacher-v0": ("ur5-reacher", 600),
    "hac/AntReacher-v0": ("ant-reacher", 500),
    "hac/AntFourRooms-v0": ("ant-four-rooms", 700),
}


def register() -> None:
    for identifier, (task, steps) in ENVIRONMENTS.items():
        entry_point = f"{__name__}:paper_environment"
        gymnasium.register(identifier, entry_point, max_episode_steps=steps, kwargs={"task": task})


def paper_environment(
    task: str, test: bool = False, render_mode: str | None = None
) -> GoalEnvironment:
    # A run stores its environment's keywords, and must not be able to name code through them.
    if task not in [name for name, _ in ENVIRONMENTS.values()]:
        raise InputError(f"`task`: {task!r} is not one of the paper's four tasks.")
    loaded = load_task(task)
    assert isinstance(loaded, MujocoTask)
    return GoalEnvironment(loaded, test, render_mode)


def make_env(
    task: TaskSource, test: bool = False, render_mode: str | None = "rgb_array"
) -> gymnasium.Env[Any, Any]:
    """A MuJoCo task as a Gymnasium goal environment. `test=True` draws its test goals."""
    loaded = load_task(task)
    if isinstance(loaded, MujocoTask):
        environment = GoalEnvironment(loaded, test, render_mode)
        return gymnasium.wrappers.TimeLimit(environment, loaded.rules.max_steps)
    assert isinstance(loaded, GymnasiumTask)
    if loaded.spec.observations != "goal":
        raise InputError(f"{loaded.name} is not a goal environment. Make it with gymnasium.make.")
    arguments = {**loaded.arguments, **({"render_mode": render_mode} if render_mode else {})}
    purpose = "test" if test else "training"
    return Outcomes(dataclasses.replace(loaded.recipe, arguments=arguments, purpose=purpose).make())


class Outcomes(gymnasium.Wrapper[Any, Any, Any, Any]):
    """Gives another's goal environment the `info` that ours have."""

    def step(self, action: Any) -> tuple[Any, Any, bool, bool, dict[str, Any]]:
        observation, reward, terminated, truncated, info = self.env.step(action)
        success = bool(info.get("is_success", info.get("success", False)))
        outcome = {"is_success": success, "failed": bool(terminated) and not success}
        return observation, reward, terminated, truncated, info | outcome
