"""Solve OGBench's Lights Out with 16 buttons. Needs the `ogbench` extra."""

import hac

task = hac.GymnasiumTask(
    environment="ogbench:puzzle-4x4-v0",
    camera=(0.42, 0, 0.08, 1.2, 160, -35),
    settings={"hac": {"steps": 100_000, "evaluate_every": 10_000, "evaluation_episodes": 10}},
)
