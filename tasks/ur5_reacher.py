"""Turn the first three joints of a UR5 arm to given angles."""

import numpy as np
from mujoco.batch import Batch

import hac
from hac import Array

TEN_DEGREES = np.radians(10)
LOW, HIGH = [-np.pi, -np.pi / 4, -np.pi / 4], [np.pi, 0, np.pi / 4]  # pan, lift, elbow
PAPER_SUBGOAL = hac.GoalSpace(
    entries=[6, 7, 8, 3, 4, 5],  # angles, then velocities
    low=[-2 * np.pi] * 3 + [-4] * 3,
    high=[2 * np.pi] * 3 + [4] * 3,
    threshold=[TEN_DEGREES] * 3 + [2] * 3,
    clipped=[3, 4, 5],
)


def start(batch: Batch, worlds: Array, random: np.random.Generator) -> None:
    batch.qpos[worlds] = [0, 0.0032, -0.128]
    batch.qpos[worlds, 0] = random.uniform(-np.pi / 8, np.pi / 8, len(worlds))


def draw_goals(achieved: Array, random: np.random.Generator, test: bool) -> Array:
    """Poses well to one side, with the elbow and the wrist clear of the floor."""
    goals = np.empty((0, 3))
    while len(goals) < len(achieved):
        drawn = random.uniform(LOW, HIGH, achieved.shape)
        pan, lift, elbow = drawn.T
        elbow_height = 0.089159 - 0.425 * np.sin(lift)
        wrist_height = elbow_height - 0.39225 * np.sin(lift + elbow)
        keep = (np.abs(pan) > np.pi / 4) & (elbow_height > 0.05) & (wrist_height > 0.15)
        goals = np.vstack([goals, drawn[keep]])
    return goals[: len(achieved)]


task = hac.MujocoTask(
    model="ur5.xml",
    substeps=15,
    max_steps=600,
    start=start,
    achieve=lambda batch: np.fmod(batch.qpos, 2 * np.pi),
    draw_goals=draw_goals,
    derived=False,
    goal=hac.GoalSpace(low=LOW, high=HIGH, threshold=TEN_DEGREES),
    subgoal=hac.GoalSpace(low=[-2 * np.pi] * 3, high=[2 * np.pi] * 3, threshold=TEN_DEGREES),
    speed=[0.05] * 3,
    camera=(0, 0, 0.15, 2.1, 130, -35),
    joints={-3: "pan", -2: "lift", -1: "elbow"},
    settings={
        "hac": {"layers": 3, "steps": 25_000, "evaluate_every": 2500},
        "hac-paper": {
            "steps": 400_000,
            "subgoal": PAPER_SUBGOAL,
            "noise": {"bottom": 0.1, "above": 0.03},
        },
        "hac-paper-k2": {"horizon": 25},
        "hac-paper-k3": {"horizon": 10},
    },
)
