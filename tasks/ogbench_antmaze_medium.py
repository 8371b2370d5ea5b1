"""Walk OGBench's ant through its medium maze, of 8 by 8 cells. Needs the `ogbench` extra."""

import hac

task = hac.GymnasiumTask(
    environment="ogbench:antmaze-medium-v0",
    subgoal=hac.GoalSpace(entries=[0, 1], low=[-2, -2], high=[22, 22], radius=0.5),
    speed=[0.15, 0.15],
    walker=True,
    points=[hac.Point(0, 1, anchor="body.torso")],
    navigation=True,
    settings={
        "hac": {
            "planner": True,
            "steps": 500_000,
            "evaluate_every": 50_000,
            "evaluation_episodes": 10,
        },
    },
)
