"""Walk Gymnasium's full-strength ant around a U-shaped wall to a point."""

import hac

PAPER_SUBGOAL = hac.GoalSpace(low=[-6, -6], high=[6, 6], threshold=0.4)

task = hac.GymnasiumTask(
    environment="AntMaze_UMaze-v5",
    arguments={"continuing_task": False},
    points=[hac.Point(-2, -1, anchor="body.torso")],
    walker=True,
    navigation=True,
    settings={
        "hac": {"planner": True, "steps": 150_000},
        # The observation has no x and y.
        "hac-paper": {"subgoal": PAPER_SUBGOAL, "see_achieved_goal": True},
    },
)
