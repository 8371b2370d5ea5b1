"""Three particles must cover three landmarks without colliding. For MADDPG."""

from typing import Any

import hac
from hac.errors import import_extra


def make(**arguments: Any) -> Any:
    return import_extra("mpe2.simple_spread_v4", "mpe").parallel_env(**arguments)


task = hac.GymnasiumTask(
    environment=make,
    arguments={"continuous_actions": True},
    settings={"maddpg": {"steps": 200_000, "evaluate_every": 10_000, "evaluation_episodes": 40}},
)
