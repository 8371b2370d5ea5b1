"""Roll a ball around a U-shaped wall to a point."""

import hac

PAPER_SUBGOAL = hac.GoalSpace(low=[-1.5, -1.5], high=[1.5, 1.5], threshold=0.2)

task = hac.GymnasiumTask(
    environment="PointMaze_UMaze-v3",
    arguments={"continuing_task": False},
    points=[hac.Point(-2, -1, anchor="body.particle")],
    navigation=True,
    settings={"hac": {"steps": 50_000}, "hac-paper": {"subgoal": PAPER_SUBGOAL}},
)
