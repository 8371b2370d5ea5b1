"""Walk an ant to a point at least 8 m away, on an open floor."""

import numpy as np
from mujoco.batch import Batch

import hac
from hac import Array, ant

ARENA, RANGE = 11.75, 9.5


def draw_pairs(random: np.random.Generator, count: int) -> Array:
    """Starts and goals (count, 2, 2), uniform among the pairs that are more than 8 m apart."""
    pairs = np.zeros((count, 2, 2))
    while (near := np.linalg.norm(pairs[:, 0] - pairs[:, 1], axis=1) <= 8).any():
        pairs[near] = random.uniform(-RANGE, RANGE, (near.sum(), 2, 2))
    return pairs


def start(batch: Batch, worlds: Array, random: np.random.Generator) -> None:
    batch.qpos[worlds] = ant.STANDING
    batch.qpos[worlds, :2] = draw_pairs(random, len(worlds))[:, 0]


def draw_goals(achieved: Array, random: np.random.Generator, test: bool) -> Array:
    places = achieved[:, :2].copy()
    while (near := np.linalg.norm(places - achieved[:, :2], axis=1) <= 8).any():
        places[near] = random.uniform(-RANGE, RANGE, (near.sum(), 2))
    return ant.with_height(places, random)


task = hac.MujocoTask(
    model=ant.ant_model(gear=16, arena=ARENA, height=0.8),
    substeps=15,
    max_steps=500,
    start=start,
    achieve=lambda batch: batch.qpos[:, :3],
    draw_goals=draw_goals,
    derived=False,
    goal=hac.GoalSpace(
        low=[-RANGE, -RANGE, 0.45], high=[RANGE, RANGE, 0.55], threshold=[0.5, 0.5, 0.2]
    ),
    subgoal=hac.GoalSpace(entries=[-3, -2], low=[-ARENA] * 2, high=[ARENA] * 2, threshold=0.4),
    speed=[0.2, 0.2],
    points=[hac.Point(-3, -2, -1), hac.Point(0, 1, 2)],
    navigation=True,
    settings={
        "hac": {"steps": 100_000},
        "hiro": {"blind": [0, 1, -3, -2]},  # as in its paper, the lower agent has no x and y
        "hac-paper": {
            "steps": 1_500_000,
            "evaluate_every": 50_000,
            "subgoal": ant.paper_subgoal(ARENA, 0.5, 0.5),
            "random_rate": 0.3,
            "noise": 0.2,
            "hindsight_copies": 2,
            "warmup_rows": 251,
            "warmup_episodes": 25,
        },
        "hac-paper-k2": {"horizon": 23},
        "hac-paper-k3": {"horizon": 10},
    },
)
