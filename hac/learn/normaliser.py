"""Scales network inputs by their running mean and deviation."""

import numpy as np

from hac.arrays import Array
from hac.runtime.layer import standardised

LIMIT = 5.0  # deviations
SMALLEST_DEVIATION = 1e-3  # so that an entry that has not yet varied is not blown up


class Normaliser:
    """Until it has observed anything, it changes nothing but the dtype and what is past LIMIT."""

    learned = ("mean", "variance", "scale", "count")

    def __init__(self, size: int, memory: float = np.inf) -> None:
        """Rows beyond about the last `memory` fade out."""
        self.mean, self.variance, self.scale = np.zeros(size), np.ones(size), np.ones(size)
        self.count, self.memory = 0.0, memory

    def observe(self, rows: Array) -> None:
        """Take in rows (B, F), by the pairwise formula of Chan, Golub and LeVeque."""
        self.count = min(self.count, self.memory) + len(rows)
        share = len(rows) / self.count
        shift = rows.mean(axis=0, dtype=float) - self.mean
        variance = rows.var(axis=0, dtype=float)
        self.variance += share * (variance - self.variance + (1 - share) * shift**2)
        self.mean += share * shift
        self.scale[:] = 1 / np.maximum(np.sqrt(self.variance), SMALLEST_DEVIATION)

    def __call__(self, rows: Array) -> Array:
        """Scaled rows (B, F), in float32."""
        return standardised(rows, self.mean, self.scale, LIMIT)
