"""Strike a puck with the Fetch arm, so that it slides to rest at a point out of reach."""

import hac
from hac.sim.fetch import OBJECT_POINTS, OBJECT_SETTINGS, OBJECT_SPEED, OBJECT_SUBGOAL

task = hac.GymnasiumTask(
    environment="FetchSlide-v4",
    subgoal=OBJECT_SUBGOAL,
    speed=OBJECT_SPEED,
    points=OBJECT_POINTS,
    camera=(1.3, 0.75, 0.4, 1.7, 130, -30),
    settings={"hac": OBJECT_SETTINGS | {"steps": 500_000}},
)
