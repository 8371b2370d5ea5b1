"""The top layer over objects: double Q-learning of which one to move, to its goal or aside.

One small network values both moves of one object, so it serves any number of them.
(van Hasselt, Guez and Silver, 2016; Zaheer et al., 2017.)
"""

import copy
from pathlib import Path
from typing import Any

import numpy as np

from hac import storage
from hac.arrays import Array, Columns
from hac.errors import InputError
from hac.hierarchy.settings import HacSettings
from hac.learn.flat_network import FlatNetwork
from hac.learn.networks import as_function, blend, perceptron, seeded
from hac.learn.schedule import UpdateSchedule
from hac.learn.table import Table, select
from hac.learn.tally import Tally
from hac.runtime.scene import FEATURES, Scene, norm

STEP_COST = 0.2  # for each move, where an object brought to its goal earns 1
GATHERED = 16  # batches that are drawn and scored at once
SETTINGS: dict[str, Any] = {
    "horizon": 50,
    "test_rate": 0.5,
    **{
        name: {"above": value}
        for name, value in {
            "discount": 0.8,
            "random_rate": 0.25,
            "miss_penalty": 0.2,
            "hindsight_share": 0.3,
            "updates_per_step": 0.1,
            "batch_size": 64,
            "capacity": 3000,  # old moves tell of a clumsier layer 0
        }.items()
    },
}


class Moves:
    """The layer's replay buffer. A transition is one move, and places are (K, 3) in units.

    `later` holds where the objects were as that episode ended, for goals in hindsight.
    """

    saved = ("table",)

    def __init__(self, scene: Scene, settings: HacSettings) -> None:
        self.scene, self.settings, shape = scene, settings, (len(scene.objects), 3)
        layout: dict[str, Any] = dict.fromkeys(
            ("state", "next_state", "goal", "later"), (shape, "f4")
        )
        layout |= {"action": ((2,), np.int64), "missed": ((), bool)}  # the object, and if aside
        self.table = Table(settings.capacity[1], layout)
        self.clear = self.table.clear

    def __len__(self) -> int:
        return len(self.table)

    def scored(self, moves: Columns) -> Columns:
        before, after = (
            self.scene.placed(moves[at], moves["goal"]) for at in ("state", "next_state")
        )
        reward = after.sum(axis=1) - before.sum(axis=1) - STEP_COST
        reward -= self.settings.miss_penalty[1] * moves["missed"]
        return moves | {
            "reward": reward,
            "discount": self.settings.discount[1] * ~after.all(axis=1),
        }

    def rows(self) -> Columns:
        """A copy of the stored transitions, oldest first, with their `reward` and `discount`."""
        return self.scored(self.table.rows())

    def sample(self, random: np.random.Generator, count: int) -> Columns:
        """Some have the episode's last arrangement as their goal, and the move that that makes."""
        moves, lanes = self.table.take(self.table.draw(random, count)), np.arange(count)
        moved, scene = moves["action"][:, 0], self.scene
        was_there = scene.placed(moves["state"], moves["later"])
        arrived = scene.placed(moves["next_state"], moves["later"])[lanes, moved]
        chosen = random.random(count) < self.settings.hindsight_share[1]
        chosen &= ~moves["missed"] & ~was_there.all(axis=1) & ~(arrived & was_there[lanes, moved])
        chosen &= arrived | (moves["action"][:, 1] == 1)
        moves["goal"][chosen], moves["action"][chosen, 1] = moves["later"][chosen], ~arrived[chosen]
        return self.scored(moves)

    def save(self, path: str | Path) -> None:
        storage.save(Path(path), "moves", self.table.rows(), {})

    def load(self, path: str | Path) -> None:
        moves = storage.load(Path(path), "moves")[0]
        if moves["state"].shape[1] != len(self.scene.objects):
            raise InputError(f"{path}: is from a task with {moves['state'].shape[1]} objects.")
        self.clear()
        self.table.add(moves)


class Chooser:
    learned = ("network",)
    saved = ("target", "flat", "replay", "random", "schedule", "tally")

    def __init__(self, scene: Scene, settings: HacSettings, random: np.random.Generator) -> None:
        self.scene, self.settings, self.frozen = scene, settings, 1 in settings.frozen
        self.random, weights = random.spawn(2)
        with seeded(weights):
            self.network = perceptron(FEATURES, 2, settings.width[1], settings.depth[1])
        self.target, self.flat = copy.deepcopy(self.network), FlatNetwork(self.network)
        self.values, self.target_values = as_function(self.network), as_function(self.target)
        self.replay, self.schedule = Moves(scene, settings), UpdateSchedule()
        self.clear = self.replay.clear
        self.tally = Tally("goals_reached", "tested_subgoals_missed", "critic_loss", "mean_q")

    def copy_targets(self) -> None:
        blend(self.target, self.network, 1.0)

    def record(self, moves: Columns, tested: Array) -> None:
        """Store an episode's moves, each with `reached`: whether its object went where it was sent.

        One that did not is kept as the move that it turned out to be, if it turned out to be one.
        If it was tested, it is also kept as it was proposed, with a penalty.
        """
        lanes, moved, reached = np.arange(len(tested)), moves["action"][:, 0], moves["reached"]
        start, end = (moves[at][lanes, moved] for at in ("state", "next_state"))
        arrived = self.scene.placed(moves["next_state"], moves["goal"])[lanes, moved]
        room = norm((moves["goal"] - end[:, None])[..., :2]).min(axis=1)
        aside = (
            (norm(end - start) > 1)
            & (room > 1.5)
            & (end[:, 2] < 2 * self.scene.half[moved].max(axis=1))
        )
        done = np.column_stack([moved, np.where(reached, moves["action"][:, 1], ~arrived)])
        moves = moves | {"later": np.broadcast_to(moves["next_state"][-1], moves["goal"].shape)}
        kept = reached | (self.scene.fixed[moved] == 0) & (
            aside | arrived & (norm(end - start) > 1)
        )
        self.replay.table.add(select(moves | {"action": done, "missed": ~kept}, kept))
        self.replay.table.add(select(moves | {"missed": ~reached}, tested & ~reached))
        self.tally.add("tested_subgoals_missed", (tested & ~reached).sum(), tested.sum())
        last = self.scene.placed(moves["next_state"][-1:], moves["goal"][-1:])
        self.tally.add("goals_reached", last.all())

    def update(self) -> None:
        """Spends what was earned in groups, so that one draw serves many small updates."""
        settings, size = self.settings, self.settings.batch_size[1]
        if self.schedule.balance < GATHERED:
            return
        due = self.schedule.spend()
        if len(self.replay) < settings.warmup_rows[1]:
            return
        moves = self.replay.sample(self.random, due * size)
        lanes, (moved, aside) = np.arange(due * size), moves["action"].T
        seen = self.scene.features(moves["state"], moves["goal"])[lanes, moved].astype("f4")
        targets = moves["reward"] + moves["discount"] * self._next_values(moves)
        for batch in np.split(lanes, due):
            values = self.flat.outputs(seen[batch].T)[aside[batch], lanes[:size]]
            errors, slopes = values - targets[batch], np.zeros((2, size), np.float32)
            slopes[aside[batch], lanes[:size]] = 2 * errors / size
            self.flat.backward(slopes)
            self.flat.descend(settings.learning_rate[1], 0.0)
            self.tally.add("critic_loss", np.square(errors).mean())
            self.tally.add("mean_q", values.mean())
        blend(self.target, self.network, 1 - (1 - settings.target_rate[1]) ** (due / 2))

    def _next_values(self, moves: Columns) -> Array:
        after, count = (moves["next_state"], moves["goal"]), len(moves["goal"])
        seen = self.scene.features(*after).reshape(-1, FEATURES).astype("f4")
        allowed = self.scene.allowed(*after).reshape(count, -1)
        best = np.where(allowed, self.values(seen).reshape(count, -1), -np.inf).argmax(axis=1)
        return np.asarray(self.target_values(seen).reshape(count, -1)[np.arange(count), best])

    def metrics(self) -> dict[str, Any]:
        return self.tally.means() | {"rows": len(self.replay)}
