"""Walk Gymnasium's full-strength ant around a U-shaped wall to a point."""

import hac

task = hac.GymnasiumTask(
    environment="AntMaze_UMaze-v5",
    arguments={"continuing_task": False},
    points=[hac.Point(-2, -1, anchor="body.torso")],
    walker=True,
    navigation=True,
    settings={
        "hac": {"planner": True, "steps": 150_000},
        "hac-paper": {"see_achieved_goal": True},  # the observation has no x and y
    },
)
