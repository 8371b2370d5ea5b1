"""Shares two independent pieces of an update between two threads, for as long as that pays."""

import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from statistics import median
from typing import TypeVar

First = TypeVar("First")
Second = TypeVar("Second")

TRIAL_UPDATES, UPDATES_BETWEEN_TRIALS = 60, 2000


class SecondThread:
    """The other core may be busy with physics, so now and then both ways are timed."""

    def __init__(self, available: bool = False) -> None:
        self.pool = ThreadPoolExecutor(1) if available else None
        self.sharing, self.updates, self.started = False, 0, 0.0
        self.seconds: tuple[list[float], list[float]] = [], []  # alone, and shared

    def both(
        self, first: Callable[[], First], second: Callable[[], Second]
    ) -> tuple[First, Second]:
        if not (self.pool and self.sharing):
            return first(), second()
        job = self.pool.submit(second)
        return first(), job.result()

    def __enter__(self) -> None:
        """Around each update."""
        if self.updates < TRIAL_UPDATES:
            self.sharing = self.updates % 4 >= 2  # by twos, since every second update is longer
        self.started = time.perf_counter()

    def __exit__(self, *details: object) -> None:
        if self.updates < TRIAL_UPDATES:
            self.seconds[self.sharing].append(time.perf_counter() - self.started)
        self.updates = (self.updates + 1) % UPDATES_BETWEEN_TRIALS
        if self.updates == TRIAL_UPDATES:
            alone, shared = (median(each[::2]) + median(each[1::2]) for each in self.seconds)
            self.sharing, self.seconds = shared < alone, ([], [])
