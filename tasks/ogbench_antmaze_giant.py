"""Walk OGBench's ant through its giant maze, of 16 by 12 cells. Needs the `ogbench` extra."""

import hac

task = hac.GymnasiumTask(
    environment="ogbench:antmaze-giant-v0",
    subgoal=hac.GoalSpace(entries=[0, 1], low=[-2, -2], high=[54, 38], radius=0.5),
    speed=[0.15, 0.15],
    walker=True,
    points=[hac.Point(0, 1, anchor="body.torso")],
    navigation=True,
    settings={
        "hac": {
            "planner": True,
            "steps": 1_500_000,
            "evaluate_every": 50_000,
            "evaluation_episodes": 10,
        },
    },
)
