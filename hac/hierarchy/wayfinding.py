"""An upper layer for a robot that must go round things.

Hindsight teaches its critic how far apart places are. Its attempts and subgoal tests teach its
model where a subgoal leads.
"""

from itertools import product
from typing import Any

import numpy as np

from hac.arrays import Array
from hac.hierarchy.actor_critic import ReplayLayer
from hac.hierarchy.layer_spec import LayerSpec
from hac.hierarchy.replay import Replay
from hac.hierarchy.roamer import Roamer
from hac.hierarchy.settings import HacSettings
from hac.learn.demonstrations import Episode
from hac.learn.distances import Distances, Regression
from hac.learn.networks import as_function, perceptron, seeded
from hac.learn.steps import Steps
from hac.runtime.wayfinding import Places, Wayfinder
from hac.task.worlds import Step

EMBEDDING = 32
WAVELENGTHS = np.geomspace(1, 16, 32)  # in reaches of layer 1
SPAN = 10.0  # so many reaches make an input of 1
ROUND = 32  # updates whose rows are drawn at once, which spreads NumPy's overhead
POOL = 8192  # steps by which visits are counted


class WayfindingLayer(ReplayLayer):
    learned = ("features", "critic", "model", "openness")
    saved = (*ReplayLayer.saved, "owed")

    def __init__(
        self,
        settings: HacSettings,
        spec: LayerSpec,
        steps: tuple[Steps, Steps],
        random: np.random.Generator,
    ) -> None:
        exploring, self.random, weights = random.spawn(3)
        super().__init__(settings, spec, steps, self.random)
        self.keeps_steps, self.owed = True, 0
        index, space = spec.index, spec.subgoals
        assert space
        size = 3 if space.size == 3 and not space.angles else 2
        in_goal, in_end_goal = (
            list(space.shared_with(goals, spec.state_size).values())
            for goals in (spec.space, spec.end_space)
        )
        waves = weights.standard_normal((size, len(WAVELENGTHS)))
        waves *= 2 * np.pi * SPAN / WAVELENGTHS / np.linalg.norm(waves, axis=0)
        centre = np.mean(spec.end_space.bounds, axis=0)[in_end_goal[:size]]
        scale = 1 / SPAN / np.array(settings.reach[0][:size])
        self.features = Places(centre, scale, waves.astype(np.float32))

        inputs, shape = size + 2 * len(WAVELENGTHS), (settings.width[index], settings.depth[index])
        with seeded(weights):
            critic = perceptron(inputs, EMBEDDING, *shape, output_bound=None)
            model = perceptron(inputs + size, 1 + EMBEDDING, *shape)
        rate = settings.learning_rate[index]
        self.critic = Distances(critic, rate, settings.discount[index], settings.target_rate[index])
        self.model = Regression(model, rate)
        networks = (as_function(each.average) for each in (self.critic, self.model))
        offers = np.array(
            [each for each in product(np.linspace(-1, 1, 5), repeat=size) if any(each)]
        )
        reach = np.array(settings.reach[index - 1][:size])
        self.openness = np.ones(1)
        parts: Any = self.features, *networks, self.openness
        self.greedy = Wayfinder(space, in_goal, reach, offers, *parts)
        self.explorer = Roamer(self.greedy, index, settings, exploring)
        self.actor = self.greedy if index in settings.frozen else self.explorer

    def export(self) -> Wayfinder:
        return self.greedy

    def follow(self, step: Step) -> bool:
        if self.actor is self.explorer:
            self.explorer.end_straight(np.flatnonzero(step.failed), stopped=True)
        return super().follow(step)

    def learn(self, updates: int) -> None:
        rounds, self.owed = divmod(self.owed + updates, ROUND)
        size = self.settings.batch_size[self.index]
        for _ in range(rounds):
            share = self.settings.demonstration_share if len(self.replay) else 1
            taught = len(self.imitation) and self.random.random() < share
            buffer = self.imitation if taught else self.replay
            windows = self._windows(buffer.steps, ROUND * size)
            attempts = self._attempts(buffer, ROUND * size)
            for batch in np.arange(ROUND * size).reshape(ROUND, size):
                loss, distance = self.critic.update(*(column[batch] for column in windows))
                self.model.fit(*(column[batch] for column in attempts))
                self.tally.add("critic_loss", loss)
                self.tally.add("mean_q", -distance)

    def learn_from(self, episodes: list[Episode]) -> None:
        self.learn(self.settings.pretraining_updates if episodes else 0)

    def _windows(self, steps: Steps, count: int) -> tuple[Array, Array, Array]:
        """Runs of H/2 to H steps: the features (n, F) of both ends, and their cost in attempts.

        They are drawn evenly over the places visited, however often the robot was at each.
        """
        random, place, horizon = self.random, self.greedy.place, self.settings.horizon
        pool = steps.table.draw(random, POOL)
        places, left = place(steps.table.column("next_state", pool)), steps.steps_left(pool)
        cells = np.floor(2 * SPAN * (places - self.features.centre) * self.features.scale)
        keys = cells @ POOL ** np.arange(cells.shape[1])
        _, cell, visits = np.unique(keys, return_inverse=True, return_counts=True)
        rarity = np.where(left < 0, 1e-9, 1 / visits[cell])  # a step that diverged was nowhere
        self.explorer.rare = random.choice(places, 16, p=rarity**2 / (rarity**2).sum())
        drawn = random.choice(POOL, count, p=rarity / rarity.sum())
        spans = random.integers((horizon + 1) // 2, horizon + 1, count).clip(0, left[drawn].clip(0))
        ends = place(steps.table.column("next_state", pool[drawn] + spans * steps.worlds))
        costs = (spans / horizon).astype(np.float32)
        return self.features(places[drawn]), self.features(ends), costs

    def _attempts(self, buffer: Replay, count: int) -> tuple[Array, Array]:
        """The model's inputs and targets, mostly of recent rows, as the layer below improves."""
        greedy, table = self.greedy, buffer.table
        ages = (len(table) * self.random.random(count) ** 2).astype(int)
        rows = table.take(table.added - 1 - ages)
        here, there = greedy.place(rows["state"]), greedy.place(rows["next_state"])
        offers = (rows["action"][:, : here.shape[1]] - here) / greedy.reach
        inputs = np.hstack([self.features(here), offers], dtype=np.float32)
        return inputs, np.column_stack([rows["failed"], greedy.embed(there) - greedy.embed(here)])
