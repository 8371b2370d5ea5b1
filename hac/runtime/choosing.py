"""The chooser as it acts: it values each object's moves, to its goal and aside, and takes the best.

Arrays are (n, K, ...) for K objects, in the gripper's units. Nothing here branches on a value.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..arrays import Array
from .control import Actor
from .kinds import norm
from .route import highest
from .scene import Scene, Sight, only

FEATURES = 31
ROOM = 2.5  # widths, around an object that is set aside


@dataclass
class Choosing(Actor):
    """`network` gives the values (m, 2) of an object's two moves from its `features`."""

    scene: Scene
    network: Callable[[Array], Array]

    def values(self, sight: Sight) -> Array:
        """(n, K, 2) of each move."""
        features = self.features(sight.places, sight.goals).astype(np.float32)
        return self.network(features.reshape(-1, FEATURES)).reshape(len(features), -1, 2)

    def choose(
        self, worlds: Array | slice, state: Array, goal: Array, under_test: Array
    ) -> tuple[Array, Array]:
        scene, sight, count = self.scene, self.scene.look(state, goal), len(state)
        scores = np.where(self.allowed(sight.places, sight.goals), self.values(sight), -100.0)
        best = highest(scores.reshape(count, -1).astype(float)).reshape(count, -1, 2)
        done = np.logical_and.reduce(scene.placed(sight.places, sight.goals), axis=1)
        best = np.where(done[:, None, None], 0.0, best)
        chosen, aside = np.sum(best, axis=2), np.sum(best[:, :, 1], axis=1, keepdims=True)
        destination = only(chosen, sight.goals)
        if aside.any():
            height = np.sum(chosen * sight.heights, axis=1, keepdims=True)
            spot = np.concatenate([self.free_spot(sight, chosen), height], axis=1)
            destination = np.where(aside > 0, spot, destination)
        number = chosen @ np.arange(1.0, len(scene.objects) + 1)[:, None] - 1
        return np.concatenate([number, scene.hand.from_units(destination)], axis=1), under_test

    def features(self, places: Array, goals: Array) -> Array:
        """What the top layer sees of each object (n, K, FEATURES). It fits any K.

        That is whether it is placed, its height and its goal's, and how near the others and their
        goals are to it and to its goal: above, level or below, and placed or not.
        """
        placed, count = (
            self.scene.placed(places, goals).astype(places.dtype),
            len(self.scene.objects),
        )
        others = 1 - np.eye(count, dtype=places.dtype)
        own = [placed, np.tanh(places[..., 2] / 3), np.tanh(goals[..., 2] / 3)]
        own += [np.tanh(norm(goals - places) / 2), self.scene.fixed + 0 * placed]
        left = np.sum(1 - placed, axis=1, keepdims=True) + 0 * placed
        parts = [np.stack([*own, np.tanh(left / 3), np.minimum(left - 1 + placed, 1)], axis=2)]
        for mine in (places, goals):
            for theirs in (places, goals):
                apart = theirs[:, None] - mine[:, :, None]  # (n, K, K, 3)
                near = others * np.exp(-np.square(np.sum(np.square(apart[..., :2]), axis=3)))
                rise = apart[..., 2]
                levels = np.stack([rise > 0.5, np.abs(rise) <= 0.5, rise < -0.5], axis=3)
                near = near[..., None] * levels.astype(places.dtype)
                done = placed[:, None, :, None]
                parts += [np.amax(near * done, axis=2), np.amax(near * (1 - done), axis=2)]
        return np.concatenate(parts, axis=2)

    def allowed(self, places: Array, goals: Array) -> Array:
        """(n, K, 2): whether each can be sent to its goal, and whether it can be set aside.

        One that is near no other, and no other's goal, is aside already.
        """
        gaps = [norm((each[:, None] - places[:, :, None])[..., :2]) for each in (places, goals)]
        nearest = np.amin(np.minimum(*gaps) + 100 * np.eye(len(self.scene.objects)), axis=2)
        crowded = (nearest < 0.7 * self._room) & (self.scene.fixed == 0)
        return np.stack([~self.scene.placed(places, goals), crowded], axis=2)

    @cached_property
    def _room(self) -> float:
        return float(ROOM * 2 * self.scene.half[:, :2].max())

    @cached_property
    def _spots(self) -> Array:
        low, high = np.array(self.scene.hand.area) / self.scene.hand.unit
        sides = (np.linspace(*ends, 9) for ends in zip(low, high, strict=True))
        return np.stack(np.meshgrid(*sides), axis=-1).reshape(-1, 2)

    def free_spot(self, sight: Sight, chosen: Array) -> Array:
        """The nearest x and y (n, 2) with room around it, or else that with the most."""
        taken = np.concatenate([sight.places, sight.goals], axis=1)[:, None, :, :2]
        room = np.amin(norm(taken - self._spots[:, None]), axis=2)
        far = norm(only(chosen, sight.places)[:, None, :2] - self._spots)
        best = highest(np.minimum(room, self._room) - 0.02 * far)
        return best @ self._spots
