"""Walk Gymnasium's full-strength ant around a U-shaped wall to a point."""

import hac

task = hac.GymnasiumTask(
    environment="AntMaze_UMaze-v5",
    arguments={"continuing_task": False},
    subgoal=hac.GoalSpace(low=[-6, -6], high=[6, 6], threshold=0.4),
    speed=[0.08, 0.08],
    points=[hac.Point(-2, -1, anchor="body.torso")],
    navigation=True,
    settings={
        "hac": {
            "steps": 500_000,
            "evaluate_every": 25_000,
            "evaluation_episodes": 10,
            "horizon": 25,
            "blind": [*range(27, 105), -2, -1],  # contact forces, then x and y
            "octaves": {"above": 2},
            "test_rate": 0.5,
            "action_cost": {"bottom": 0.2},
            "updates_per_step": {"bottom": 0.15, "above": 0.03},
        },
        "hac-paper": {"see_achieved_goal": True},  # the observation has no x and y
    },
)
