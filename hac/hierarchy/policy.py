"""The hierarchy in test mode: no noise, no learning, and no limit on the top layer."""

from collections.abc import Callable

import numpy as np

from hac.arrays import Array
from hac.hierarchy.control import Attempts, Control
from hac.hierarchy.layer import Layer


class HierarchyPolicy:
    """See `BatchPolicy`. `listener`, if set, is told of every attempt that ends."""

    def __init__(self, layers: list[Layer], control: Control) -> None:
        self.layers, self.control = layers, control
        self.listener: Callable[[int, Attempts], None] | None = None
        self.open = control.never  # the worlds with an action whose outcome is not yet seen

    @property
    def subgoals(self) -> list[Array]:
        """What each layer is aiming at (N, G), from layer 0 up to the end goal."""
        return [goals.copy() for goals in self.control.goals]

    def reset(self, mask: Array) -> None:
        self.open = self.open & ~mask

    def act(self, state: Array, goal: Array) -> Array:
        self.finish(state, self.control.never)
        self.open = self.control.always
        return self.control.descend(state, goal, self._choose)

    def finish(self, state: Array, ended: Array) -> None:
        """Close the attempts that end at `state`. `act` does this too, but sees no last state."""
        if self.open.any():
            closed, _ = self.control.ascend(state, ended)
            if self.listener:
                for layer, attempts in enumerate(closed):
                    self.listener(layer, attempts)
        self.control.reset(~self.open)
        self.open = self.control.never

    def _choose(
        self, layer: int, worlds: Array | slice, state: Array, goal: Array, quiet: Array
    ) -> tuple[Array, Array]:
        return self.layers[layer].act(state, goal), np.zeros(len(state), bool)
