"""What acts for a learned layer: its actor network, with noise or without."""

from collections.abc import Callable

import numpy as np

from hac.arrays import Array
from hac.hierarchy.encoder import Encoder
from hac.hierarchy.layer_spec import LayerSpec
from hac.hierarchy.settings import HacSettings
from hac.learn.exploration import perturb

Network = Callable[[Array], Array]  # inputs (n, F) to choices (n, A) in [−1, 1]


class Greedy:
    """See `Actor`. It tests nothing of its own accord."""

    def __init__(self, encoder: Encoder, network: Network) -> None:
        self.encoder, self.network = encoder, network

    def choose(
        self, worlds: Array | slice, state: Array, goal: Array, under_test: Array
    ) -> tuple[Array, Array]:
        unit = self.network(self.encoder.inputs(state, goal))
        return self.encoder.from_unit(state, unit), under_test

    def reset(self, mask: Array) -> None:
        """There is nothing to forget."""

    def watch(self, state: Array, end_goal: Array) -> None:
        """It looks only when it must choose."""


class Explorer:
    """See `Actor`. It adds noise, takes random actions, and tests some of its subgoals."""

    saved = ("random", "last_noise")

    def __init__(
        self,
        encoder: Encoder,
        network: Network,
        layer: LayerSpec,
        settings: HacSettings,
        random: np.random.Generator,
    ) -> None:
        self.encoder, self.network, self.random = encoder, network, random
        self.index, self.settings = layer.index, settings
        self.last_noise = np.zeros((settings.worlds, layer.action_size))

    def choose(
        self, worlds: Array | slice, state: Array, goal: Array, under_test: Array
    ) -> tuple[Array, Array]:
        settings, index, random = self.settings, self.index, self.random
        unit = self.network(self.encoder.inputs(state, goal))
        noise = random.standard_normal(unit.shape)
        if memory := settings.noise_memory[index]:
            noise = memory * self.last_noise[worlds] + (1 - memory**2) ** 0.5 * noise
            self.last_noise[worlds] = noise
        noisy = perturb(unit, settings.noise[index] * noise, settings.random_rate[index], random)
        action = self.encoder.from_unit(state, np.where(under_test[:, None], unit, noisy))
        return action, random.random(len(unit)) < settings.test_rate if index else under_test

    def reset(self, mask: Array) -> None:
        if self.settings.fresh_noise and self.settings.noise_memory[self.index]:
            self.last_noise[mask] = self.random.standard_normal(self.last_noise[mask].shape)

    def watch(self, state: Array, end_goal: Array) -> None:
        """It looks only when it must choose."""
