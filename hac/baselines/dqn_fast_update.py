"""DQN's gradient step with explicit gradients, for ReLU perceptrons on a CPU."""

import numpy as np
from torch import nn

from hac.arrays import Array, Columns
from hac.learn.flat_network import FlatNetwork


class FastQ:
    """Tested equal to `DQN._descend`, which is the one to read."""

    def __init__(
        self, network: nn.Module, target: nn.Module, rate: float, max_norm: float, double: bool
    ) -> None:
        self.network, self.target = FlatNetwork(network), FlatNetwork(target)
        self.rate, self.max_norm, self.double = rate, max_norm, double

    def descend(self, rows: Columns) -> tuple[float, Array, Array]:
        """Returns the loss, and the values (B,) and targets (B,) from before the step."""
        network, size = self.network, len(rows["choice"])
        each = np.arange(size)
        last_values = self.target.outputs(rows["last_state"].T)  # (choices, B)
        judged = network.outputs(rows["last_state"].T) if self.double else last_values
        targets = rows["return"] + rows["last_discount"] * last_values[judged.argmax(0), each]
        q_values = network.outputs(rows["state"].T)
        values = q_values[rows["choice"], each]
        errors = values - targets
        slopes = errors.clip(-1, 1)  # of the Huber loss
        delta = np.zeros_like(q_values)
        delta[rows["choice"], each] = weighted = rows["weight"] * slopes / size
        network.backward(delta)
        network.gradient *= min(self.max_norm / (float(np.linalg.norm(network.gradient)) + 1e-6), 1)
        network.descend(self.rate, weight_decay=0.0)
        return float(weighted @ (errors - slopes / 2)), values, targets
