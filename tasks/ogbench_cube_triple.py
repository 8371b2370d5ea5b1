"""Bring OGBench's three cubes to their goals. Needs the `ogbench` extra."""

import hac

task = hac.GymnasiumTask(
    environment="ogbench:cube-triple-v0",
    camera=(0.42, 0, 0.08, 1.0, 160, -30),
    settings={"hac": {"steps": 150_000, "evaluate_every": 10_000, "evaluation_episodes": 10}},
)
