"""What the Fetch tasks with an object have in common."""

from typing import Any

from hac.task.task import Point

OBJECT_POINTS = [Point(-3, -2, -1), Point(0, 1, 2)]  # the object, and the gripper

# Subgoals are places for the gripper, a few steps away. The top layer learns what they do to the
# object. With the object's place in the subgoal, it asks for the object to be at the goal, and
# leaves layer 0 the whole task.
OBJECT_SETTINGS: dict[str, Any] = {
    "evaluate_every": 10_000,
    "horizon": 3,
    "discount": {"bottom": 0.95, "above": 0.9},
    "floor": {"bottom": -20, "above": -10},
    "miss_penalty": 0,
    "hindsight_share": 0.85,
    "still_weight": {"above": 0.05},  # most episodes never move the object, and teach little
    "random_rate": {"bottom": 0.1, "above": 0.2},
    "noise": {"bottom": 0.1, "above": 0.3},
    "action_cost": 0.05,
    "width": {"above": 128},
    "updates_per_step": {"bottom": 0.03, "above": 0.25},
}
FLAT_OBJECT_SETTINGS: dict[str, Any] = {
    "still_weight": 0.05,
    "random_rate": 0.3,
    "noise": 0.3,
    "noise_memory": 0.5,
    "width": 128,
    "updates_per_step": 0.25,
}
