"""Walk an ant through doorways to a point in another of four rooms."""

import numpy as np
from mujoco.batch import Batch

import hac
from hac import Array, ant

ROOMS = np.array([[1, 1], [-1, 1], [-1, -1], [1, -1]])  # the signs of x and y in each
SPANS = [(-8, -6.5), (-3.5, 3.5), (6.5, 8)]  # of the walls along each axis; the gaps are doors
WALLS = [wall for a, b in SPANS for wall in [(a, b, -0.5, 0.5), (-0.5, 0.5, a, b)]]


def draw_places(rooms: Array, random: np.random.Generator) -> Array:
    return ROOMS[rooms] * random.uniform(3, 6.5, (len(rooms), 2))


def start(batch: Batch, worlds: Array, random: np.random.Generator) -> None:
    batch.qpos[worlds] = ant.STANDING
    batch.qpos[worlds, :2] = draw_places(random.integers(4, size=len(worlds)), random)


def draw_goals(achieved: Array, random: np.random.Generator, test: bool) -> Array:
    rooms = (achieved[:, :2] @ ROOMS.T).argmax(axis=1)
    others = (rooms + random.integers(1, 4, len(rooms))) % 4
    return ant.with_height(draw_places(others, random), random)


task = hac.MujocoTask(
    model=ant.ant_model(gear=15, arena=8, height=2, walls=WALLS),
    substeps=15,
    max_steps=700,
    start=start,
    achieve=lambda batch: batch.qpos[:, :3],
    draw_goals=draw_goals,
    derived=False,
    goal=hac.GoalSpace(low=[-6.5, -6.5, 0.45], high=[6.5, 6.5, 0.55], threshold=[0.4, 0.4, 0.2]),
    subgoal=hac.GoalSpace(entries=[-3, -2], low=[-8, -8], high=[8, 8], threshold=0.4),
    speed=[0.2, 0.2],
    points=[hac.Point(-3, -2, -1), hac.Point(0, 1, 2)],
    navigation=True,
    settings={
        "hac": {"steps": 300_000, "evaluate_every": 10_000},
        "hiro": {"blind": [0, 1, -3, -2]},  # as in its paper, the lower agent has no x and y
        "hac-paper": {
            "steps": 2_500_000,
            "evaluate_every": 50_000,
            "subgoal": ant.paper_subgoal(8, 0.4, 0.8),
            "random_rate": 0.3,
            "noise": 0.2,
            "hindsight_copies": 2,
            "warmup_rows": 251,
            "warmup_episodes": 30,
        },
        "hac-paper-k2": {"horizon": 27},
        "hac-paper-k3": {"horizon": 10},
    },
)
