"""Two agents run a half-cheetah, one leg each (MaMuJoCo's HalfCheetah 2x3). For MADDPG."""

from gymnasium_robotics import mamujoco_v1

import hac

task = hac.GymnasiumTask(
    environment=mamujoco_v1.parallel_env,
    arguments={"scenario": "HalfCheetah", "agent_conf": "2x3"},
    settings={"maddpg": {"steps": 200_000, "evaluate_every": 20_000, "evaluation_episodes": 4}},
)
