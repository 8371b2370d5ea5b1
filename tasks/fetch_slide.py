"""Strike a puck with the Fetch arm, so that it slides to rest at a point out of reach."""

import hac

# The gripper, kept low enough to touch the puck.
PAPER_SUBGOAL = hac.GoalSpace(
    entries=[0, 1, 2], low=[0.75, 0.5, 0.405], high=[1.35, 1.0, 0.43], threshold=0.015
)

task = hac.GymnasiumTask(
    environment="FetchSlide-v4",
    hand=[0, 1, 2],
    points=[hac.Point(-3, -2, -1), hac.Point(0, 1, 2)],
    camera=(1.3, 0.75, 0.4, 1.7, 130, -30),
    settings={
        "hac": {"steps": 300_000, "evaluate_every": 20_000},
        "hac-paper": {"subgoal": PAPER_SUBGOAL},
    },
)
