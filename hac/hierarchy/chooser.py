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
from hac.hierarchy.layer import Layer
from hac.hierarchy.moves import shifts
from hac.hierarchy.settings import HacSettings
from hac.learn.demonstrations import Episode
from hac.learn.flat_network import FlatNetwork
from hac.learn.networks import as_function, blend, perceptron, seeded
from hac.learn.schedule import UpdateSchedule
from hac.learn.table import Table, select
from hac.learn.tally import Tally
from hac.runtime.choosing import FEATURES, Choosing
from hac.runtime.control import Attempts
from hac.runtime.handling import SAME_PLACE
from hac.runtime.kinds import norm
from hac.runtime.scene import Scene, Sight
from hac.task.worlds import Step

STEP_COST = 0.2  # for each move, where an object brought to its goal earns 1
GATHERED = 16  # batches that are drawn and scored at once
SETTINGS: dict[str, Any] = {
    "horizon": 50,
    "test_rate": 0.5,
    **{
        name: {"top": value}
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
        self.table = Table(settings.capacity[-1], layout)
        self.clear = self.table.clear

    def __len__(self) -> int:
        return len(self.table)

    def scored(self, moves: Columns) -> Columns:
        before, after = (
            self.scene.placed(moves[at], moves["goal"]) for at in ("state", "next_state")
        )
        reward = after.sum(axis=1) - before.sum(axis=1) - STEP_COST
        reward -= self.settings.miss_penalty[-1] * moves["missed"]
        return moves | {
            "reward": reward,
            "discount": self.settings.discount[-1] * ~after.all(axis=1),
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
        chosen = random.random(count) < self.settings.hindsight_share[-1]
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


class Trying(Choosing):
    """The chooser in training. It takes some moves at random, and tests some."""

    saved = ("random",)

    def __init__(
        self, greedy: Choosing, settings: HacSettings, random: np.random.Generator
    ) -> None:
        super().__init__(greedy.scene, greedy.network)
        frozen = settings.layers - 1 in settings.frozen
        self.random, self.test_rate = random, settings.test_rate
        self.random_rate = 0 if frozen else settings.random_rate[-1]

    def values(self, sight: Sight) -> Array:
        values = super().values(sight)
        wild = self.random.random((len(values), 1, 1)) < self.random_rate
        return np.where(wild, self.random.random(values.shape), values)

    def choose(
        self, worlds: Array | slice, state: Array, goal: Array, under_test: Array
    ) -> tuple[Array, Array]:
        moves, _ = super().choose(worlds, state, goal, under_test)
        return moves, self.random.random(len(moves)) < self.test_rate


class Chooser(Layer):
    learned = ("network",)
    saved = ("target", "flat", "replay", "random", "schedule", "tally", "actor", "log", "counts")

    def __init__(self, scene: Scene, settings: HacSettings, random: np.random.Generator) -> None:
        self.scene, self.settings = scene, settings
        trying, choosing = random.spawn(2)
        self.random, weights = choosing.spawn(2)
        with seeded(weights):
            self.network = perceptron(FEATURES, 2, settings.width[-1], settings.depth[-1])
        self.target, self.flat = copy.deepcopy(self.network), FlatNetwork(self.network)
        self.greedy = Choosing(scene, as_function(self.network))
        self.target_values = as_function(self.target)
        self.actor = Trying(self.greedy, settings, trying)
        self.replay, self.schedule = Moves(scene, settings), UpdateSchedule()
        self.clear = self.replay.clear
        self.tally = Tally("goals_reached", "tested_subgoals_missed", "critic_loss", "mean_q")
        # Each episode's moves so far, which are stored once it is known how it ends.
        shape, count = (settings.worlds, 3 * len(scene.objects) + 3), len(scene.objects)
        self.log = {name: np.zeros((*shape, count, 3)) for name in ("state", "next_state", "goal")}
        self.log |= {name: np.zeros(shape, bool) for name in ("reached", "tested")}
        self.log["action"] = np.zeros((*shape, 2), int)
        self.counts = np.zeros(settings.worlds, int)

    def export(self) -> Choosing:
        return self.greedy

    def copy_targets(self) -> None:
        blend(self.target, self.network, 1.0)

    def follow(self, step: Step) -> Array:
        self.schedule.earn(self.settings.updates_per_step[-1] * len(self.counts))
        return np.asarray(self.counts == self.log["tested"].shape[1])

    def observe(self, attempts: Attempts, step: Step) -> None:
        scene, worlds = self.scene, attempts.worlds
        before, after = (
            scene.look(at, attempts.goal) for at in (attempts.state, attempts.next_state)
        )
        # The task's own check may be met while the last move is still under way.
        success = step.success[worlds] & step.ended[worlds]
        places = np.where(success[:, None, None], before.goals, after.places)
        moves = self._moves(before, places, attempts.action) | {"tested": attempts.tested}
        whole = ~attempts.cut_short | success | scene.lost(after)
        whole &= self.counts[worlds] < self.log["tested"].shape[1]
        for name, column in moves.items():
            self.log[name][worlds[whole], self.counts[worlds[whole]]] = column[whole]
        self.counts[worlds[whole]] += 1

    def _moves(self, before: Sight, after: Array, subgoals: Array) -> Columns:
        """Transitions, from where the objects went (n, K, 3) when given subgoals (n, 4)."""
        lanes, moved = np.arange(len(after)), subgoals[:, 0].astype(int)
        sent = self.scene.hand.in_units(subgoals[:, 1:])
        aside = norm(sent - before.goals[lanes, moved]) > SAME_PLACE
        arrived = self.scene.placed(after, before.goals)[lanes, moved]
        return {
            "state": before.places,
            "next_state": after,
            "goal": before.goals,
            "action": np.column_stack([moved, aside]),
            "reached": np.where(aside, norm(after[lanes, moved] - sent) < 1, arrived),
        }

    def reset(self, mask: Array) -> None:
        for world in np.flatnonzero(mask & (self.counts > 0)):
            moves = {name: column[world, : self.counts[world]] for name, column in self.log.items()}
            self.record(moves, moves["tested"])
        self.counts[mask] = 0

    def learn_from(self, episodes: list[Episode]) -> None:
        scene = self.scene
        for episode in episodes:
            if not (found := shifts(scene, episode)):
                continue
            moved, firsts, ends = np.transpose(found)
            before = scene.look(episode.states[firsts], episode.goals[firsts])
            after, lanes = scene.look(episode.states[ends], None).places, np.arange(len(moved))
            arrived = scene.placed(after, before.goals)[..., None]
            sent = scene.hand.from_units(np.where(arrived, before.goals, after)[lanes, moved])
            self.record(self._moves(before, after, np.column_stack([moved, sent])), moved < 0)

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

    def update(self, episodes: int) -> None:
        """Spends what was earned in groups, so that one draw serves many small updates."""
        settings, size = self.settings, self.settings.batch_size[-1]
        if self.schedule.balance < GATHERED:
            return
        due = self.schedule.spend()
        if len(self.replay) < settings.warmup_rows[-1]:
            return
        moves = self.replay.sample(self.random, due * size)
        lanes, (moved, aside) = np.arange(due * size), moves["action"].T
        seen = self.greedy.features(moves["state"], moves["goal"])[lanes, moved].astype("f4")
        targets = moves["reward"] + moves["discount"] * self._next_values(moves)
        for batch in np.split(lanes, due):
            values = self.flat.outputs(seen[batch].T)[aside[batch], lanes[:size]]
            errors, slopes = values - targets[batch], np.zeros((2, size), np.float32)
            slopes[aside[batch], lanes[:size]] = 2 * errors / size
            self.flat.backward(slopes)
            self.flat.descend(settings.learning_rate[-1], 0.0)
            self.tally.add("critic_loss", np.square(errors).mean())
            self.tally.add("mean_q", values.mean())
        blend(self.target, self.network, 1 - (1 - settings.target_rate[-1]) ** (due / 2))

    def _next_values(self, moves: Columns) -> Array:
        after, count = (moves["next_state"], moves["goal"]), len(moves["goal"])
        seen = self.greedy.features(*after).reshape(-1, FEATURES).astype("f4")
        allowed = self.greedy.allowed(*after).reshape(count, -1)
        best = np.where(allowed, self.greedy.network(seen).reshape(count, -1), -np.inf).argmax(
            axis=1
        )
        return np.asarray(self.target_values(seen).reshape(count, -1)[np.arange(count), best])

    def metrics(self) -> dict[str, Any]:
        return self.tally.means() | {"rows": len(self.replay)}
