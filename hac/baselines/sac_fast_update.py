"""SAC's update with explicit gradients, for a CPU."""

import math
from collections.abc import Sequence

import numpy as np
from torch import nn

from hac.arrays import Array
from hac.learn.actor_critic import Batch
from hac.learn.flat_network import FlatNetwork

LOG_DEVIATIONS = -20.0, 2.0


class FastSoftUpdate:
    """Tested equal to `SAC._descend`, which is the one to read. Arrays are (features, B)."""

    def __init__(
        self,
        networks: Sequence[nn.Module],
        targets: Sequence[nn.Module],
        rate: float,
        target_rate: float,
    ) -> None:
        self.networks, self.targets = [*map(FlatNetwork, networks)], [*map(FlatNetwork, targets)]
        self.actor, *self.critics, self.log_temperature = self.networks
        self.rate, self.target_rate = rate, target_rate

    def _sample(self, inputs: Array, noise: Array) -> tuple[Array, Array, Array]:
        """Actions (A, B), their log densities (B,), and the log deviations before clipping."""
        means, raw = np.split(self.actor.outputs(inputs), 2)
        logs = raw.clip(*LOG_DEVIATIONS)
        actions = np.tanh(means + np.exp(logs) * noise)
        squeeze = np.log(1 - actions * actions + 1e-6)
        return actions, (-0.5 * (noise * noise + math.log(math.tau)) - logs - squeeze).sum(0), raw

    def descend(self, batch: Batch, noises: Array) -> tuple[float, float, float]:
        inputs, next_inputs, size = batch.inputs.T, batch.next_inputs.T, len(batch.rewards)
        noise, temperature = noises[0].T, math.exp(self.log_temperature.parameters[1])

        next_actions, densities, _ = self._sample(next_inputs, noises[1].T)
        seen = np.vstack([next_inputs, next_actions])
        soft = (
            np.minimum(*(each.outputs(seen)[0] for each in self.targets)) - temperature * densities
        )
        targets, seen = batch.rewards + batch.discounts * soft, np.vstack([inputs, batch.actions.T])
        for critic, target in zip(self.critics, self.targets, strict=True):
            present = critic.outputs(seen)[0]
            weighted = batch.weights * (present - targets) / size
            critic.backward(2 * weighted[None])
            critic.descend(self.rate, 0.0)
            target.follow(critic, self.target_rate)

        chosen, densities, raw = self._sample(inputs, noise)
        seen[len(inputs) :] = chosen
        first, second = (critic.outputs(seen) for critic in self.critics)
        squeeze = 1 - chosen * chosen
        by_action = 2 * temperature * chosen / (squeeze + 1e-6)
        for critic, lowest in zip(self.critics, (first <= second, first > second), strict=True):
            by_units = critic.backward(lowest.astype(np.float32), learn=False)
            by_action -= critic.matrices[0][:, len(inputs) : -1].T @ by_units
        by_mean, logs = by_action * squeeze, raw.clip(*LOG_DEVIATIONS)
        by_log = (by_mean * np.exp(logs) * noise - temperature) * (logs == raw)
        self.actor.backward(np.vstack([by_mean, by_log]) / size)
        self.actor.descend(self.rate, 0.0)

        self.log_temperature.gradient[1] = len(chosen) - densities.mean()
        self.log_temperature.descend(self.rate, 0.0)
        return float(weighted @ (present - targets)), float(present.mean()), temperature
