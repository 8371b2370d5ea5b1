"""A critic that is a distance between embeddings (Park, Kreiman and Levine, 2024)."""

import copy

import numpy as np
from torch import nn

from hac.arrays import Array
from hac.learn.flat_network import FlatNetwork

AVERAGING_RATE = 0.02
EXPECTILE = 0.9  # so values follow the best of the ways taken (Kostrikov et al., 2022)


class Regression:
    """A perceptron that is fitted by least squares, and a slow `average` of it to act with."""

    learned = ("network", "average")
    saved: tuple[str, ...] = ("flat",)

    def __init__(self, network: nn.Module, learning_rate: float) -> None:
        self.network, self.average = network, copy.deepcopy(network)
        self.flat, self.flat_average = FlatNetwork(network), FlatNetwork(self.average)
        self.learning_rate = learning_rate

    def fit(self, inputs: Array, targets: Array) -> None:
        """One step, on inputs (B, F) and targets (B, O)."""
        self._descend((self.flat.outputs(inputs.T) - targets.T) / len(inputs))

    def _descend(self, by_outputs: Array) -> None:
        self.flat.backward(by_outputs)
        self.flat.descend(self.learning_rate, 0.0)
        self.flat_average.follow(self.flat, max(AVERAGING_RATE, 10 / (10 + self.flat.steps)))


class Distances(Regression):
    """An embedding in which the distance between two places is the cost of the best way there."""

    saved = ("flat", "target")

    def __init__(self, network: nn.Module, learning_rate: float, discount: float, rate: float):
        """`rate` is that of the target network, τ."""
        self.target = copy.deepcopy(network)
        super().__init__(network, learning_rate)
        self.flat_target, self.discount, self.rate = FlatNetwork(self.target), discount, rate

    def copy_targets(self) -> None:
        self.flat_target.follow(self.flat, 1.0)

    def update(self, starts: Array, ends: Array, costs: Array) -> tuple[float, float]:
        """One step, on B moves between places (B, F). Returns the loss and the mean distance.

        Each move's start is a goal for all the others, so they make B² transitions.
        """
        goals, arrivals = np.hsplit(self.flat_target.outputs(np.vstack([starts, ends]).T), 2)
        targets = costs[:, None] + self.discount ** costs[:, None] * _between(arrivals, goals)
        np.fill_diagonal(targets, 0)
        shorter = targets < _between(goals, goals)
        weights = np.where(shorter, np.float32(EXPECTILE), np.float32(1 - EXPECTILE))
        embedded = self.flat.outputs(starts.T)
        distances = _between(embedded, embedded)
        weighted = weights * (distances - targets) / distances.size
        # Each pair is a spring, which pulls on both of its ends.
        pulls = (weighted + weighted.T) / distances
        self._descend(embedded * pulls.sum(axis=0) - embedded @ pulls)
        self.flat_target.follow(self.flat, self.rate)
        return float(np.vdot(weighted, distances - targets)), float(distances.mean())


def _between(first: Array, second: Array) -> Array:
    """The distances (B, B) from each of the first embeddings (E, B) to each of the second."""
    squares = np.square(first).sum(axis=0)[:, None] + np.square(second).sum(axis=0)
    return np.asarray(np.sqrt(np.maximum(squares - 2 * first.T @ second, 1e-4)))
