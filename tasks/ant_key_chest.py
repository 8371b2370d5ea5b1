"""Walk an ant to a key down one corridor, and then to a chest down another."""

import numpy as np

import hac
from hac import ant

CHEST = [0.0, 32, 1]  # x, y, and the key held

task = hac.MujocoTask(
    **ant.maze("S.... ####. a.... ####. G...."),
    max_steps=2000,
    switches=[{"name": "key", "near": {"site": "key.a", "radius": 2}}],
    achieve=lambda batch: np.hstack([batch.qpos[:, :2], batch.userdata[:, :1]]),
    goal=hac.GoalSpace(low=CHEST, high=CHEST, groups=[2, 1], threshold=[2, 2, 0.5]),
    subgoal=ant.waypoints(-3),
    points=[hac.Point(-3, -2), hac.Point(0, 1, 2)],
    settings={"hac": {"steps": 300_000, "evaluate_every": 20_000}},
)
