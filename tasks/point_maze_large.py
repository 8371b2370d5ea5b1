"""Roll a ball through a maze of 12 by 9 cells to a point."""

import hac

PAPER_SUBGOAL = hac.GoalSpace(low=[-5, -3.5], high=[5, 3.5], threshold=0.25)

task = hac.GymnasiumTask(
    environment="PointMaze_Large-v3",
    arguments={"continuing_task": False},
    points=[hac.Point(-2, -1, anchor="body.particle")],
    navigation=True,
    settings={"hac": {"steps": 400_000}, "hac-paper": {"subgoal": PAPER_SUBGOAL}},
)
