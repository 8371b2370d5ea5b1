"""The primitive steps of recent episodes, stored once for an agent. Rows point into them."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from hac.arrays import Array, Columns
from hac.learn.table import Table


class Steps:
    """One row for each step of each world. A row's number is its `place`.

    The worlds take turns, so the next step of the same episode is `worlds` places on.
    """

    saved = ("table", "episodes", "last_places", "next_episode")

    def __init__(self, capacity: int, worlds: int, layout: Mapping[str, Any]) -> None:
        self.worlds = worlds
        self.table = Table(capacity, {"episode": ((), np.int64), **layout})
        self.lanes = np.arange(worlds)
        # Episode 0 is no episode. It marks the place of a step that diverged.
        self.episodes = self.lanes + 1
        self.next_episode = worlds + 1
        self.last_places = np.full(2 * self.next_episode, -1)  # of each episode, so far

    def add(self, steps: Columns, diverged: Array | None = None) -> Array:
        """Record one step of every world, and return their places (N,)."""
        places = self.lanes + self.table.added
        episodes = self.episodes if diverged is None else np.where(diverged, 0, self.episodes)
        self.table.add(steps | {"episode": episodes})
        self.last_places[episodes] = places
        self.last_places[0] = -1
        return places

    def add_episode(self, steps: Columns) -> Array:
        """Record a whole episode in the steps of one world, and return its places."""
        count = len(steps["next_state"])
        places = np.arange(count) + self.table.added
        self.table.add(steps | {"episode": self.episodes.repeat(count)})
        self.last_places[self.episodes] = places[-1]
        self.reset(np.ones(1, bool))
        return places

    def reset(self, mask: Array) -> None:
        count = int(mask.sum())
        self.episodes[mask] = self.next_episode + np.arange(count)
        self.next_episode += count
        if self.next_episode > len(self.last_places):
            self.last_places = np.concatenate([self.last_places, self.last_places * 0 - 1])

    def steps_left(self, places: Array) -> Array:
        """How many steps of its episode follow each place: negative if the place is lost."""
        last = self.last_places[self.table.column("episode", places)]
        return np.where(places >= self.table.oldest, (last - places) // self.worlds, -1)

    def later(self, places: Array, most: int, fractions: Array) -> tuple[Array, Array]:
        """Places up to `most` steps on in the same episodes, and which of them exist.

        `fractions` (n,) in [0, 1) say how far to go, out of the steps that there are.
        """
        steps = np.minimum(self.steps_left(places), most)
        return places + (fractions * (steps + 1)).astype(int) * self.worlds, steps >= 0
