"""Roll a ball around a U-shaped wall to a point."""

import hac

task = hac.GymnasiumTask(
    environment="PointMaze_UMaze-v3",
    arguments={"continuing_task": False},
    subgoal=hac.GoalSpace(low=[-1.5, -1.5], high=[1.5, 1.5], threshold=0.2),
    speed=[0.04, 0.04],
    points=[hac.Point(-2, -1, anchor="body.particle")],
    navigation=True,
    settings={"hac": {"steps": 50_000}},
)
