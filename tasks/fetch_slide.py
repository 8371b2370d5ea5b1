"""Strike a puck with the Fetch arm, so that it slides to rest at a point out of reach."""

import hac
from hac.sim.fetch import OBJECT_POINTS, OBJECT_SETTINGS, OBJECT_SPEED, OBJECT_SUBGOAL

task = hac.GymnasiumTask(
    environment="FetchSlide-v4",
    subgoal=OBJECT_SUBGOAL,
    speed=OBJECT_SPEED,
    points=OBJECT_POINTS,
    settings={"hac": OBJECT_SETTINGS | {"steps": 500_000}},
)
