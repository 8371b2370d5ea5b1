"""A two-link arm must touch a point. It trains on near points and is tested on far ones."""

from pathlib import Path

import gymnasium
import numpy as np

import hac


def start(batch, worlds, random):
    batch.qpos[worlds, :2] = random.uniform(-2.5, 2.5, (len(worlds), 2))


def observe(batch):
    angles = batch.qpos[:, :2]
    return np.hstack([np.cos(angles), np.sin(angles), batch.qvel[:, :2]])


def draw_goals(achieved, random, test):
    shape = len(achieved), 1
    distance = random.uniform(0.15, 0.2, shape) if test else random.uniform(0.05, 0.15, shape)
    bearing = random.uniform(-np.pi, np.pi, shape)
    return distance * np.hstack([np.cos(bearing), np.sin(bearing)])


task = hac.MujocoTask(
    model=Path(gymnasium.__file__).parent / "envs/mujoco/assets/reacher.xml",
    substeps=2,
    max_steps=100,
    start=start,
    observe=observe,
    achieve=lambda batch: batch.body("fingertip").xpos[:, :2],
    draw_goals=draw_goals,
    goal=hac.GoalSpace(low=[-0.2, -0.2], high=[0.2, 0.2], threshold=0.02),
)
