"""N simulations in lockstep."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from hac.arrays import Array


@dataclass(slots=True)
class Step:
    """What one action did in each of N worlds. Every field has N rows."""

    state: Array
    goal: Array  # the end goal in force when the action was chosen
    action: Array
    reward: Array  # the task's own; (N, players) on multi-agent tasks
    next_state: Array  # the true one, even at an episode's end
    success: Array  # at the end goal now, by the task's own rule
    terminated: Array  # the episode truly ended: nothing follows, so nothing is bootstrapped
    truncated: Array  # the episode ran out of steps
    diverged: Array  # the simulation blew up: the episode is over and this row must not be kept
    life_lost: Array  # Atari only

    @property
    def ended(self) -> Array:
        return self.terminated | self.truncated | self.diverged

    @property
    def failed(self) -> Array:
        return self.terminated & ~self.success


class Worlds(Protocol):
    """Nothing resets by itself, so the last observation of an episode is always seen.

    `state` and `goal` are replaced, never written into, so callers may keep them.
    """

    state: Array  # (N, ...)
    goal: Array  # (N, G)
    random: np.random.Generator  # all that starts and goals depend on
    restarted: Array  # (N,) the worlds that `load_state` could not restore, and began afresh

    def reset(self, mask: Array) -> None:
        """Start new episodes in the worlds of `mask` (N,)."""

    def step(
        self,
        actions: Array,
        active: Array | None = None,
        meanwhile: Callable[[], None] | None = None,
    ) -> Step:
        """Act in the `active` worlds, by default all. The other worlds' rows mean nothing.

        `meanwhile` is called once, beside the physics if there are threads to spare.
        """

    def scene(self) -> tuple[Any, Any] | None:
        """The MjModel and MjData of world 0, for drawing, if it is a MuJoCo simulation.

        They hold until the next step or call.
        """

    def save_state(self) -> dict[str, Any]:
        """Arrays and plain values from which `load_state` brings back the open episodes."""

    def load_state(self, state: dict[str, Any]) -> None:
        """Bring them back, and set `restarted`."""

    def close(self) -> None: ...
