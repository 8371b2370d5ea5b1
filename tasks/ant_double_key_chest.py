"""Walk an ant to two keys, of which the second needs the first, and then to a chest."""

import numpy as np

import hac
from hac import ant

CHEST = [32.0, 0, 1, 1]  # x, y, and both keys held

task = hac.MujocoTask(
    **ant.maze("S#b#G .#.#. ..... .#### ..a##"),
    max_steps=3000,
    switches=[
        {"name": "first_key", "near": {"site": "key.a", "radius": 2}},
        {"name": "second_key", "near": {"site": "key.b", "radius": 2}, "needs": ["first_key"]},
    ],
    achieve=lambda batch: np.hstack([batch.qpos[:, :2], batch.userdata[:, :2]]),
    goal=hac.GoalSpace(low=CHEST, high=CHEST, groups=[2, 1, 1], threshold=[2, 2, 0.5, 0.5]),
    subgoal=ant.waypoints(-4),
    points=[hac.Point(-4, -3), hac.Point(0, 1, 2)],
    settings={"hac": {"steps": 500_000, "evaluate_every": 20_000}},
)
