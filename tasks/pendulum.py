"""Swing a weak pendulum up, and bring it to rest at the top."""

import numpy as np
from mujoco.batch import Batch

import hac
from hac import Array

THRESHOLD = [np.radians(9.5), 0.6]
TRAINING_RANGE = np.array([np.radians(16), 0.6])
# The achieved goal: the angle from upright in radians, and its velocity.
SPACE = {"low": [-np.pi, -15], "high": [np.pi, 15], "threshold": THRESHOLD, "entries": [3, 4]}


def start(batch: Batch, worlds: Array, random: np.random.Generator) -> None:
    batch.qpos[worlds, 0] = random.uniform(np.pi / 4, 7 * np.pi / 4, len(worlds))
    batch.qvel[worlds, 0] = random.uniform(-0.05, 0.05, len(worlds))


def observe(batch: Batch) -> Array:
    return np.hstack([np.cos(batch.qpos), np.sin(batch.qpos), batch.qvel])


def achieve(batch: Batch) -> Array:
    return np.hstack([np.pi - (np.pi - batch.qpos) % (2 * np.pi), batch.qvel.clip(-15, 15)])


def draw_goals(achieved: Array, random: np.random.Generator, test: bool) -> Array:
    if test:
        return np.zeros_like(achieved)
    return random.uniform(-TRAINING_RANGE, TRAINING_RANGE, achieved.shape)


task = hac.MujocoTask(
    model="pendulum.xml",
    substeps=10,
    max_steps=1000,
    start=start,
    observe=observe,
    achieve=achieve,
    draw_goals=draw_goals,
    derived=False,
    goal=hac.GoalSpace(low=list(-TRAINING_RANGE), high=list(TRAINING_RANGE), threshold=THRESHOLD),
    subgoal=hac.GoalSpace(low=[-np.pi, -15], high=[np.pi, 15], threshold=THRESHOLD, angles=[0]),
    speed=[0.16, 0.5],
    camera=(0, 0, 0.6, 1.7, 90, 0),
    joints={-2: "hinge"},
    settings={
        "hac": {"steps": 50_000, "evaluate_every": 2500},
        "hac-paper": {"subgoal": SPACE, "kept_episodes": 200, "steps": 500_000},
        "hac-paper-k2": {"horizon": 32},
        "hac-paper-k3": {"horizon": 10},
    },
)
