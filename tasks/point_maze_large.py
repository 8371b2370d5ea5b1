"""Roll a ball through a maze of 12 by 9 cells to a point."""

import hac

task = hac.GymnasiumTask(
    environment="PointMaze_Large-v3",
    arguments={"continuing_task": False},
    subgoal=hac.GoalSpace(low=[-5, -3.5], high=[5, 3.5], threshold=0.25),
    speed=[0.04, 0.04],
    points=[hac.Point(-2, -1, anchor="body.particle")],
    navigation=True,
    settings={
        "hac": {
            "steps": 400_000,
            "evaluate_every": 20_000,
            "horizon": 25,
            "octaves": 4,
            "discount": 0.95,
            "floor": {"above": -20},
            # Much testing and few windows, so that the top layer learns where the walls are.
            "test_rate": 0.7,
            "miss_penalty": {"above": 2},
            "window_share": {"above": 0.25},
            "hindsight_share": {"above": 0.5},
            "updates_per_step": 0.1,
        },
        "hac-k1": {
            "discount": 0.99,
            "floor": -100,
            "noise": 0.4,
            "noise_memory": 0.9,
            "hindsight_share": 0.6,
            "updates_per_step": 0.2,
        },
    },
)
