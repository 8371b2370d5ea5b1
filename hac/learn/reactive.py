"""A policy that remembers nothing."""

from collections.abc import Callable

import numpy as np

from hac.arrays import Array


class Reactive:
    """A BatchPolicy from a function of states and goals."""

    def __init__(self, choose: Callable[[Array, Array], Array]) -> None:
        self.choose = choose

    def reset(self, mask: Array) -> None:
        """There is nothing to forget."""

    def act(self, state: Array, goal: Array) -> Array:
        return self.choose(state, goal)


def with_goal(state: Array, goal: Array) -> Array:
    """States (N, S) with their end goals (N, G) beside them, for agents that take one vector."""
    return np.concatenate([state, goal], axis=1) if goal.shape[1] else state
