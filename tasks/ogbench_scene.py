"""Bring OGBench's cube, drawer, window and locks to their goals. Needs the `ogbench` extra."""

import hac

task = hac.GymnasiumTask(
    environment="ogbench:scene-v0",
    camera=(0.42, 0, 0.08, 1.2, 160, -35),
    settings={"hac": {"steps": 300_000, "evaluate_every": 25_000, "evaluation_episodes": 10}},
)
