"""Roll a ball around a U-shaped wall to a point."""

import hac

task = hac.GymnasiumTask(
    environment="PointMaze_UMaze-v3",
    arguments={"continuing_task": False},
    subgoal=hac.GoalSpace(low=[-1.5, -1.5], high=[1.5, 1.5], threshold=0.2),
    speed=[0.04, 0.04],
    points=[hac.Point(-2, -1, anchor="body.particle")],
    navigation=True,
    settings={
        "hac": {
            "steps": 50_000,
            "evaluate_every": 5000,
            "horizon": 25,
            "blind": [0, 1, -2, -1],
            "floor": {"above": -20},
            "updates_per_step": {"bottom": 0.05, "above": 0.1},
        },
        "hac-k1": {"discount": 0.99, "floor": -100, "noise_memory": 0.9, "updates_per_step": 0.15},
    },
)
