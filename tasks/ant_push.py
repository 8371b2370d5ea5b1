"""Walk an ant round a block and push it aside, since pushing it ahead shuts the way for good."""

import hac
from hac import ant

task = hac.MujocoTask(
    **ant.maze(".S# .O. #G#"),
    max_steps=500,
    achieve=lambda batch: batch.qpos[:, :2],
    derived=False,
    goal=hac.GoalSpace(low=[0, 19], high=[0, 19], radius=5),
    subgoal=ant.waypoints(-2),
    points=[hac.Point(-2, -1), hac.Point(0, 1, 2)],
    settings={"hac": {"steps": 1_000_000, "evaluate_every": 20_000}},
)
