"""Balls on floors with keys, gates and blocks, as a user would write them."""

from itertools import product

import gymnasium
import numpy as np
from gymnasium.spaces import Box, Dict

LAYOUTS = {
    "chest": "S..../####./a..../####./G....",
    "two keys": "S#b#G/.#.#./...../.####/..a##",
    "gate": "a.#../S.A../..#.G",
    "two gates": "b.#.../..A.##/S.#.BG/.a#.##",
    "push": ".S#/.O./#G#",
}


class Floor(gymnasium.Env):
    """Cells are 2 m wide. `a` and `b` are keys, `A` and `B` their gates, and `O` a block.

    Where there is no gate, the goal counts only with every key, and `b` needs `a`. With `asks`,
    the goal says so. With `scattered`, each key lies anywhere in its column.
    A key that is `carried` goes along with the ball.
    """

    def __init__(self, layout="gate", asks=False, scattered=False, carried=False):
        self.marks = np.array([list(row) for row in LAYOUTS.get(layout, layout).split("/")]).T
        self.asks, self.scattered, self.carried = asks, scattered, carried
        self.cells = {cell: str(mark) for cell, mark in np.ndenumerate(self.marks)}
        self.gated = "A" in self.marks
        self.action_space = Box(-1, 1, (2,), np.float64)
        sizes = {name: len(part) for name, part in self.reset(seed=0)[0].items()}
        self.observation_space = Dict({n: Box(-99, 99, (s,), np.float64) for n, s in sizes.items()})

    def find(self, marks):
        return np.reshape([2.0 * at for m in marks for at in np.argwhere(self.marks == m)], (-1, 2))

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.place, self.goal = self.find("SG") + self.np_random.uniform(-0.3, 0.3, (2, 2))
        self.keys, self.blocks = self.find("ab"), self.find("O")
        for key in self.keys if self.scattered else ():
            key += self.np_random.uniform(-0.5, 0.5) * np.array([1, 0])
            key[1] = self.np_random.uniform(0, 2 * self.marks.shape[1] - 2)
        self.held = np.zeros(len(self.keys))
        return self.observe(), {}

    def observe(self):
        asked = self.held[: len(self.held) * self.asks]
        keys = np.where(self.held[:, None] * self.carried, self.place, self.keys)
        return {
            "observation": np.concatenate([*keys[: 2 * self.scattered], self.held, *self.blocks]),
            "achieved_goal": np.append(self.place, asked),
            "desired_goal": np.append(self.goal, np.ones_like(asked)),
        }

    def fits(self, place, half):
        spans = [{round((at - half) / 2), round((at + half) / 2)} for at in place.tolist()]
        for cell in product(*spans):
            mark = self.cells.get(cell, "#")
            if mark == "#" or (mark in "AB" and not self.held["AB".index(mark)]):
                return False
        return True

    def step(self, action):
        for move in 0.2 * np.diag(action):
            pushed = np.abs(self.blocks - self.place - move).max(axis=1) < 1.1
            if self.fits(self.place + move, 0.1) and all(
                self.fits(block + move, 0.95) for block in self.blocks[pushed]
            ):
                self.place, self.blocks = self.place + move, self.blocks + pushed[:, None] * move
        for number, key in enumerate(self.keys):
            if np.linalg.norm(key - self.place) < 0.6 and (self.gated or self.held[:number].all()):
                self.held[number] = 1
        seen = self.observe()
        won = self.compute_reward(seen["achieved_goal"], seen["desired_goal"], {})
        won = bool(won and (self.gated or self.held.all()))
        return seen, float(won), won, False, {"is_success": won}

    def compute_reward(self, achieved, desired, info):
        return (np.linalg.norm(achieved - desired, axis=-1) < 0.5).astype(float)


if "Floor-v0" not in gymnasium.registry:
    gymnasium.register("Floor-v0", "floors:Floor", max_episode_steps=400)
