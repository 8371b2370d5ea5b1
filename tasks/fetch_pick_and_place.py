"""Pick up a block with the Fetch arm, and hold it at a point on or above the table."""

import numpy as np

import hac
from hac import Array


def expert(state: Array, goal: Array) -> Array:
    """Go above the block, come down with open fingers, close them, and carry."""
    gripper, block, opening = state[:, :3], state[:, 3:6], state[:, 9:11].sum(axis=1, keepdims=True)
    offset = block - gripper
    over = np.linalg.norm(offset[:, :2], axis=1, keepdims=True) < 0.015
    around = np.linalg.norm(offset, axis=1, keepdims=True) < 0.02
    approach = np.where(over, offset, offset + np.array([0, 0, 0.05]))
    move = np.where(around & (opening < 0.06), goal - block, approach) / 0.05
    return np.hstack([move.clip(-1, 1), np.where(around, -1.0, 1.0)])


# The gripper, and how far one of its fingers is open.
PAPER_SUBGOAL = hac.GoalSpace(
    entries=[0, 1, 2, 9],
    low=[1.05, 0.45, 0.41, 0],
    high=[1.6, 1.05, 0.9, 0.05],
    threshold=[0.012, 0.012, 0.012, 0.006],
)

task = hac.GymnasiumTask(
    environment="FetchPickAndPlace-v4",
    hand=[0, 1, 2],
    points=[hac.Point(-3, -2, -1), hac.Point(0, 1, 2)],
    camera=(1.3, 0.75, 0.5, 1.2, 150, -25),
    expert=expert,
    settings={
        "hac": {"steps": 150_000, "evaluate_every": 10_000},
        "hac-paper": {"subgoal": PAPER_SUBGOAL},
    },
)
