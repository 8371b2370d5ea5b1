"""Push a block across a table to a point, with the Fetch arm's closed gripper."""

import numpy as np

import hac
from hac import Array


def expert(state: Array, goal: Array) -> Array:
    """Get behind the block, going over it if need be, then push."""
    gripper, block = state[:, :3], state[:, 3:6]
    way = (goal - block) * [1, 1, 0]
    distance = np.linalg.norm(way, axis=1, keepdims=True)
    way /= distance + 1e-9
    behind = block - 0.06 * way
    along = ((block - gripper) * way).sum(axis=1, keepdims=True)
    aside = np.linalg.norm((block - gripper - along * way)[:, :2], axis=1, keepdims=True)
    height = gripper[:, 2:] - block[:, 2:]
    lined_up = (along > 0.02) & (along < 0.085) & (aside < 0.02)
    above = np.where((height < 0.04) & (along < 0.04), gripper, behind)
    above[:, 2] = block[:, 2] + 0.06
    pushing = block - 0.04 * way + way * np.minimum(distance, 0.035)
    target = np.where(lined_up, np.where(height < 0.02, pushing, behind), above)
    move = np.where(distance < 0.02, 0, (target - gripper) / 0.05)
    return np.column_stack([move.clip(-1, 1), np.zeros(len(state))])


# The gripper, kept low enough to touch the block.
PAPER_SUBGOAL = hac.GoalSpace(
    entries=[0, 1, 2], low=[1.05, 0.45, 0.41], high=[1.6, 1.05, 0.44], threshold=0.015
)

task = hac.GymnasiumTask(
    environment="FetchPush-v4",
    hand=[0, 1, 2],
    points=[hac.Point(-3, -2, -1), hac.Point(0, 1, 2)],
    camera=(1.3, 0.75, 0.5, 1.2, 150, -25),
    expert=expert,
    settings={"hac": {"steps": 100_000}, "hac-paper": {"subgoal": PAPER_SUBGOAL}},
)
