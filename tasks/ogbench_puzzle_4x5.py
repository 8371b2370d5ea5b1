"""Solve OGBench's Lights Out with 20 buttons. Needs the `ogbench` extra."""

import hac

task = hac.GymnasiumTask(
    environment="ogbench:puzzle-4x5-v0",
    camera=(0.42, 0, 0.08, 1.2, 160, -35),
    settings={"hac": {"steps": 200_000, "evaluate_every": 10_000, "evaluation_episodes": 10}},
)
