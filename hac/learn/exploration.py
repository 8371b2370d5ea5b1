"""Noise on continuous actions."""

import numpy as np

from hac.arrays import Array


def perturb(unit: Array, noise: Array, random_rate: float, random: np.random.Generator) -> Array:
    """Actions (n, A) in [−1, 1] plus `noise`; or, for a share `random_rate` of rows, uniform."""
    dice = random.random((len(unit), unit.shape[1] + 1))
    noisy = np.minimum(np.maximum(unit + noise, -1), 1)
    return np.where(dice[:, :1] < random_rate, 2 * dice[:, 1:] - 1, noisy)
