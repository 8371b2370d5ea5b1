"""Three particles must cover three landmarks without colliding. For MADDPG."""

from typing import Any

import hac


def make(**arguments: Any) -> Any:
    try:
        from mpe2 import simple_spread_v4
    except ImportError as error:
        raise hac.InputError("This needs mpe2. In a clone of hac: pip install '.[mpe]'") from error
    return simple_spread_v4.parallel_env(**arguments)


task = hac.GymnasiumTask(
    environment=make,
    arguments={"continuous_actions": True},
    settings={"maddpg": {"steps": 200_000, "evaluate_every": 10_000, "evaluation_episodes": 40}},
)
