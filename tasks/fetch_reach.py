"""Move the Fetch arm's gripper to a point, and hold it there."""

import numpy as np

import hac
from hac import Array


def expert(state: Array, goal: Array) -> Array:
    move = (goal - state[:, :3]) / 0.05  # an action of 1 asks for 5 cm
    return np.column_stack([move.clip(-1, 1), np.zeros(len(state))])


PAPER_SUBGOAL = hac.GoalSpace(low=[1.0, 0.4, 0.35], high=[1.7, 1.1, 0.9], threshold=0.02)

task = hac.GymnasiumTask(
    environment="FetchReach-v4",
    points=[hac.Point(-3, -2, -1)],
    camera=(1.3, 0.75, 0.5, 1.2, 150, -25),
    expert=expert,
    settings={
        "hac": {"steps": 5000, "evaluate_every": 500},
        "hac-paper": {"subgoal": PAPER_SUBGOAL},
    },
)
