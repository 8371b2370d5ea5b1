"""Running means, for metrics."""

import math
from typing import SupportsFloat, SupportsInt

from hac.errors import RunError


class Tally:
    """Every loss passes through here, so this is also where a NaN stops a run."""

    saved = ("totals", "counts")

    def __init__(self, *names: str) -> None:
        self.totals = dict.fromkeys(names, 0.0)
        self.counts = dict.fromkeys(names, 0)

    def add(self, name: str, total: SupportsFloat, count: SupportsInt = 1) -> None:
        """Add `count` measurements that sum to `total`."""
        if not math.isfinite(total):
            raise RunError(f"The {name.replace('_', ' ')} became {total}.")
        self.totals[name] += float(total)
        self.counts[name] += int(count)

    def means(self) -> dict[str, float | None]:
        """Each mean since the last call: None where nothing was measured."""
        means = {name: self.totals[name] / n if n else None for name, n in self.counts.items()}
        self.totals, self.counts = dict.fromkeys(means, 0.0), dict.fromkeys(means, 0)
        return means
