"""Hierarchical Actor-Critic for MuJoCo robots. The names in `__all__` are the public API."""

import importlib
from typing import TYPE_CHECKING, Any

from hac import registration
from hac.agent import Agent, BatchPolicy
from hac.arrays import Array
from hac.errors import InputError, RunError
from hac.gym import robotics
from hac.gym.task import GymnasiumTask
from hac.learn.reactive import Reactive
from hac.registration import make_env
from hac.robots.task import MujocoTask
from hac.settings import Settings
from hac.task import ant
from hac.task.goals import GoalSpace
from hac.task.spec import Spec
from hac.task.task import Point
from hac.task.worlds import Step

if TYPE_CHECKING:
    from hac.api import export, load, make_agent, record, test, train
    from hac.launch.slurm import Slurm
    from hac.learn.demonstrations import Demonstrations, Episode
    from hac.runs.loop import Loop
    from hac.runs.policy import Policy

__version__ = "0.2.0"
__all__ = [
    "Agent",
    "Array",
    "BatchPolicy",
    "Demonstrations",
    "Episode",
    "GoalSpace",
    "GymnasiumTask",
    "InputError",
    "Loop",
    "MujocoTask",
    "Point",
    "Policy",
    "Reactive",
    "RunError",
    "Settings",
    "Slurm",
    "Spec",
    "Step",
    "ant",
    "export",
    "load",
    "make_agent",
    "make_env",
    "record",
    "test",
    "train",
]

# Imported on first use, since most of them bring in torch.
_LATER = {
    **dict.fromkeys(("export", "load", "make_agent", "record", "test", "train"), "hac.api"),
    **dict.fromkeys(("Demonstrations", "Episode"), "hac.learn.demonstrations"),
    "Loop": "hac.runs.loop",
    "Policy": "hac.runs.policy",
    "Slurm": "hac.launch.slurm",
}


def __getattr__(name: str) -> Any:
    if name not in _LATER:
        raise AttributeError(f"module 'hac' has no attribute {name!r}")
    return getattr(importlib.import_module(_LATER[name]), name)


robotics.prepare()
registration.register()
