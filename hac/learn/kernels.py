"""The elementwise work of `FlatNetwork`, in one pass each. Arrays are float32, and (units, B).

NumPy would take a pass for every operation, which costs as much as the matrix products do.
"""

import numpy as np

from hac.arrays import Array
from hac.learn.compiling import compiled

ZERO, ONE = np.float32(0), np.float32(1)


@compiled
def rectify(hidden: Array) -> None:
    for unit in range(hidden.shape[0]):
        for row in range(hidden.shape[1]):
            hidden[unit, row] = ZERO if hidden[unit, row] < 0 else hidden[unit, row]


@compiled
def normalise_and_rectify(units: Array, epsilon: float, factors: Array, hidden: Array) -> None:
    """Fills `factors` (B,) with one over each root mean square, and `hidden` with the results."""
    count, size = units.shape
    factors[:] = 0
    for unit in range(count):
        for row in range(size):
            factors[row] += units[unit, row] * units[unit, row]
    for row in range(size):
        factors[row] = ONE / np.sqrt(factors[row] / np.float32(count) + np.float32(epsilon))
    for unit in range(count):
        for row in range(size):
            hidden[unit, row] = (ZERO if units[unit, row] < 0 else units[unit, row]) * factors[row]


@compiled
def spread(weights: Array, delta: Array, out: Array) -> None:
    """The outer product of `weights` (units,) and `delta` (B,)."""
    for unit in range(out.shape[0]):
        for row in range(out.shape[1]):
            out[unit, row] = weights[unit] * delta[row]


@compiled
def back_through_rectifier(delta: Array, hidden: Array) -> None:
    for unit in range(delta.shape[0]):
        for row in range(delta.shape[1]):
            delta[unit, row] = delta[unit, row] if hidden[unit, row] > 0 else ZERO


@compiled
def back_through_both(delta: Array, units: Array, factors: Array) -> None:
    """Scaling a layer's units together changes nothing, so that part of `delta` drops out."""
    count, size = units.shape
    along = np.zeros(size, np.float32)
    for unit in range(count):
        for row in range(size):
            along[row] += delta[unit, row] * (ZERO if units[unit, row] < 0 else units[unit, row])
    for row in range(size):
        along[row] *= factors[row] * factors[row] / np.float32(count)
    for unit in range(count):
        for row in range(size):
            passed = delta[unit, row] * (ONE if units[unit, row] > 0 else ZERO)
            delta[unit, row] = (passed - along[row] * units[unit, row]) * factors[row]


@compiled
def adam(parameters: Array, gradient: Array, first: Array, second: Array, constants: Array) -> None:
    """On flat arrays. The `constants` are β₁, 1 − β₁, β₂, 1 − β₂, ε and the rate."""
    keep, take, keep_square, take_square, epsilon, rate = constants
    for at in range(len(parameters)):
        first[at] = first[at] * keep + gradient[at] * take
        second[at] = second[at] * keep_square + gradient[at] * gradient[at] * take_square
        parameters[at] -= first[at] / (np.sqrt(second[at]) + epsilon) * rate


@compiled
def follow(parameters: Array, source: Array, share: float) -> None:
    for at in range(len(parameters)):
        parameters[at] += (source[at] - parameters[at]) * np.float32(share)
