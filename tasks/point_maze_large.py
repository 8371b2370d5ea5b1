"""Roll a ball through a maze of 12 by 9 cells to a point."""

import hac

task = hac.GymnasiumTask(
    environment="PointMaze_Large-v3",
    arguments={"continuing_task": False},
    subgoal=hac.GoalSpace(low=[-5, -3.5], high=[5, 3.5], threshold=0.25),
    speed=[0.04, 0.04],
    points=[hac.Point(-2, -1, anchor="body.particle")],
    navigation=True,
    settings={"hac": {"steps": 100_000}},
)
