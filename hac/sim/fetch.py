"""What the Fetch tasks with an object have in common."""

from typing import Any

from hac.sim.goals import GoalSpace
from hac.sim.task import Point

# The object's position and the gripper's, in metres. The object alone would leave layer 0 with
# nothing to aim at until it happened to touch it.
OBJECT_SUBGOAL = GoalSpace(
    entries=[-3, -2, -1, 0, 1, 2],
    low=[0.6, 0.2, 0.4] * 2,
    high=[2.1, 1.3, 0.95] * 2,
    threshold=0.025,
)
OBJECT_SPEED = [0.025] * 6
OBJECT_POINTS = [Point(-3, -2, -1), Point(0, 1, 2)]
OBJECT_SETTINGS: dict[str, Any] = {
    "evaluate_every": 10_000,
    "horizon": 5,
    "discount": {"bottom": 0.95, "above": 0.9},
    "floor": {"bottom": -20, "above": -10},
    "still_weight": 0.1,
    "random_rate": 0.3,
    "action_cost": 0.05,
}
