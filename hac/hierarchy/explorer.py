"""What acts for a learned layer in training."""

import numpy as np

from hac.arrays import Array
from hac.hierarchy.layer_spec import LayerSpec
from hac.hierarchy.settings import HacSettings
from hac.learn.exploration import perturb
from hac.runtime.control import Actor
from hac.runtime.layer import Greedy


class Explorer(Actor):
    """It adds noise, takes random actions, and tests some of its subgoals."""

    saved = ("random", "last_noise")

    def __init__(
        self, greedy: Greedy, layer: LayerSpec, settings: HacSettings, random: np.random.Generator
    ) -> None:
        self.greedy, self.random = greedy, random
        self.index, self.settings = layer.index, settings
        self.last_noise = np.zeros((settings.worlds, layer.action_size))

    def choose(
        self, worlds: Array | slice, state: Array, goal: Array, under_test: Array
    ) -> tuple[Array, Array]:
        settings, index, random = self.settings, self.index, self.random
        unit = self.greedy.unit(state, goal)
        noise = random.standard_normal(unit.shape)
        if memory := settings.noise_memory[index]:
            noise = memory * self.last_noise[worlds] + (1 - memory**2) ** 0.5 * noise
            self.last_noise[worlds] = noise
        noisy = perturb(unit, settings.noise[index] * noise, settings.random_rate[index], random)
        action = self.greedy.encoding.from_unit(state, np.where(under_test[:, None], unit, noisy))
        return action, random.random(len(unit)) < settings.test_rate if index else under_test

    def reset(self, mask: Array) -> None:
        if self.settings.noise_memory[self.index]:
            self.last_noise[mask] = self.random.standard_normal(self.last_noise[mask].shape)
