"""Strike a puck with the Fetch arm, so that it slides to rest at a point out of reach."""

import hac
from hac import fetch

task = hac.GymnasiumTask(
    environment="FetchSlide-v4",
    # The gripper, kept low enough to touch the puck.
    subgoal=hac.GoalSpace(
        entries=[0, 1, 2], low=[0.75, 0.5, 0.405], high=[1.35, 1.0, 0.43], threshold=0.015
    ),
    speed=[0.04, 0.04, 0.01],
    points=fetch.OBJECT_POINTS,
    camera=(1.3, 0.75, 0.4, 1.7, 130, -30),
    settings={
        "hac": fetch.OBJECT_SETTINGS | {"steps": 500_000, "evaluate_every": 25_000, "horizon": 2},
        "hac-k1": fetch.FLAT_OBJECT_SETTINGS,
    },
)
