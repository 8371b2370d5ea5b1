"""Have an ant push a block into a chasm, and cross on top of it."""

import hac
from hac import ant

task = hac.MujocoTask(
    **ant.maze("S. .O ~~ G."),
    max_steps=500,
    achieve=lambda batch: batch.qpos[:, :3],
    derived=False,
    goal=hac.GoalSpace(low=[0, 27, 4.5], high=[0, 27, 4.5], radius=5),
    subgoal=ant.waypoints(-3),
    points=[hac.Point(-3, -2, -1), hac.Point(0, 1, 2)],
    settings={"hac": {"steps": 1_000_000, "evaluate_every": 20_000}},
)
