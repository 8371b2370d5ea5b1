"""Gives an environment its own copy of the global random generators of NumPy and Python."""

# ruff: noqa: NPY002

import pickle
import random
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from numpy.random.mtrand import get_bit_generator, set_bit_generator

WATCHED_CALLS = 4  # making it, a reset and two steps


class Chance:
    """Within `with`, `np.random.*` and `random.*` draw from here. Outside, nothing has changed.

    Changing NumPy's generator is free. Changing Python's costs as much as a cheap step, so that
    stops if an environment has not used it in its first few calls.
    """

    def __init__(self) -> None:
        self.users_state: Any = np.random.get_state(legacy=False)
        self.bits, self.python = np.random.MT19937(0), random.Random(0).getstate()
        self.calls, self.uses_python = 0, False

    @property
    def _keeps_python(self) -> bool:
        return self.uses_python or self.calls < WATCHED_CALLS

    def seed(self, seed: int) -> None:
        """Call it within `with`."""
        np.random.seed(seed % 2**32)
        if self._keeps_python:
            random.seed(seed)
            self.python = random.getstate()

    def __enter__(self) -> None:
        self.users_bits = get_bit_generator()
        set_bit_generator(self.bits)
        if self._keeps_python:
            self.users_python = random.getstate()
            random.setstate(self.python)

    def __exit__(self, *_: object) -> None:
        set_bit_generator(self.users_bits)
        if self._keeps_python:
            before, self.python = self.python, random.getstate()
            self.uses_python |= before != self.python
            random.setstate(self.users_python)
        self.calls += 1

    @contextmanager
    def for_the_last_time(self) -> Iterator[None]:
        """NumPy draws normals in pairs, and drops the spare one when its generator changes.

        This gives it back, unless the user has drawn since.
        """
        before, now = self.users_state, np.random.get_state(legacy=False)
        with self:
            yield
        untouched = pickle.dumps(before["state"]) == pickle.dumps(now["state"])
        np.random.set_state(before if untouched and before["has_gauss"] else now)
