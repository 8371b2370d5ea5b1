"""A ReLU perceptron with hand-written gradients and Adam, on one flat NumPy buffer."""

import numpy as np
import torch
from torch import nn

from hac.arrays import Array, Columns
from hac.learn import kernels
from hac.learn.networks import NORM_EPSILON

BETAS, EPSILON = (0.9, 0.999), 1e-8  # torch's defaults


class FlatNetwork:
    """Takes over the memory of a torch module, which goes on working and shows every update.

    Activations are (features, B), with a last row of ones, and a layer is one matrix with its bias
    as the last column. A layer's forward pass, or its whole gradient, is then a single product.
    """

    def __init__(self, module: nn.Module) -> None:
        linears = [layer for layer in module.children() if isinstance(layer, nn.Linear)]
        self.normalised = any(isinstance(layer, nn.RMSNorm) for layer in module.children())
        self.shapes = [(layer.out_features, layer.in_features + 1) for layer in linears]
        self.parameters = np.zeros(sum(rows * columns for rows, columns in self.shapes), np.float32)
        self.gradient, self.first_moment, self.second_moment = (
            np.zeros_like(self.parameters) for _ in range(3)
        )
        self.matrices, self.gradients = self._split(self.parameters), self._split(self.gradient)
        for layer, matrix in zip(linears, self.matrices, strict=True):
            for parameter, view in ((layer.weight, matrix[:, :-1]), (layer.bias, matrix[:, -1])):
                view[...] = parameter.detach().numpy()
                parameter.data = torch.from_numpy(view)
        self.steps = self.batch_size = 0

    def _split(self, flat: Array) -> list[Array]:
        ends = np.cumsum([rows * columns for rows, columns in self.shapes])
        parts = np.split(flat, ends[:-1])
        return [part.reshape(shape) for part, shape in zip(parts, self.shapes, strict=True)]

    def input(self, batch_size: int) -> Array:
        """The array (F, B) that `forward` reads, for the caller to fill."""
        if batch_size != self.batch_size:
            self.batch_size = batch_size
            self.activations = [_aligned_ones(size, batch_size) for _, size in self.shapes]
            self.hidden = [activation[:-1] for activation in self.activations[1:]]
            self.deltas = [_aligned_ones(*hidden.shape) for hidden in self.hidden]
            # Of normalised layers: their values before scaling, and the factors (B,).
            self.units = [_aligned_ones(*hidden.shape) for hidden in self.hidden]
            self.factors = [np.ones(batch_size, np.float32) for _ in self.hidden]
        return self.activations[0][:-1]

    def forward(self) -> Array:
        """The outputs (O, B)."""
        for index, hidden in enumerate(self.hidden):
            units = self.units[index] if self.normalised else hidden
            np.dot(self.matrices[index], self.activations[index], units)
            if self.normalised:
                kernels.normalise_and_rectify(units, NORM_EPSILON, self.factors[index], hidden)
            else:
                kernels.rectify(hidden)
        return np.asarray(np.dot(self.matrices[-1], self.activations[-1]))

    def outputs(self, inputs: Array) -> Array:
        """`forward` on these inputs (F, B)."""
        self.input(inputs.shape[1])[:] = inputs
        return self.forward()

    def backward(self, delta: Array, learn: bool = True) -> Array:
        """Carry the loss's gradient (O, B) by the last outputs back to the first layer's outputs.

        With `learn`, the gradient by the parameters is worked out on the way.
        """
        for index in range(len(self.matrices) - 1, -1, -1):
            if learn:
                np.matmul(delta, self.activations[index].T, out=self.gradients[index])
            if index:
                delta = self._back_through(index - 1, delta)
        return delta

    def _back_through(self, index: int, delta: Array) -> Array:
        weights, before = self.matrices[index + 1], self.deltas[index]
        if len(delta) == 1:
            kernels.spread(weights[0], delta[0].astype(np.float32), before)
        else:
            np.matmul(weights[:, :-1].T, delta, before)
        if self.normalised:
            kernels.back_through_both(before, self.units[index], self.factors[index])
        else:
            kernels.back_through_rectifier(before, self.hidden[index])
        return before

    def descend(self, learning_rate: float, weight_decay: float) -> None:
        """One step of Adam along the gradient that `backward` left."""
        first, second = self.first_moment, self.second_moment
        self.steps += 1
        if weight_decay:
            self.gradient += weight_decay * self.parameters
        first_scale, second_scale = (1 / (1 - beta**self.steps) for beta in BETAS)
        constants = [BETAS[0], 1 - BETAS[0], BETAS[1], 1 - BETAS[1], EPSILON / second_scale**0.5]
        constants.append(learning_rate * first_scale / second_scale**0.5)
        kernels.adam(self.parameters, self.gradient, first, second, np.array(constants, np.float32))
        if self.steps % 100 == 0:  # a dead unit's moments would decay into slow subnormal numbers
            first[np.abs(first) < 1e-30] = 0
            second[second < 1e-30] = 0

    def follow(self, source: "FlatNetwork", share: float) -> None:
        """Move `share` of the way to the source's weights."""
        kernels.follow(self.parameters, source.parameters, share)

    def _moments(self) -> Columns:
        """Views of Adam's state, under torch's names, so that a run can change device."""
        views = {}
        for name, flat in (("exp_avg", self.first_moment), ("exp_avg_sq", self.second_moment)):
            for index, matrix in enumerate(self._split(flat)):
                views[f"{2 * index}.{name}"] = matrix[:, :-1]
                views[f"{2 * index + 1}.{name}"] = matrix[:, -1]
        return views

    def save_state(self) -> Columns:
        steps = {
            f"{index}.step": np.array(1.0 * self.steps) for index in range(2 * len(self.shapes))
        }
        return self._moments() | steps

    def load_state(self, state: Columns) -> None:
        self.steps = int(state.get("0.step", 0))
        for name, view in self._moments().items():
            view[...] = state[name] if self.steps else 0


def _aligned_ones(rows: int, columns: int) -> Array:
    """It starts on a cache line, so that no load of 16 numbers need touch two."""
    room = np.ones(rows * columns + 16, np.float32)
    return room[-room.ctypes.data % 64 // 4 :][: rows * columns].reshape(rows, columns)
