"""Threads that step worlds while the caller learns. MuJoCo's physics releases the GIL."""

import itertools
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait

from hac.arrays import Array
from hac.task.physics import WORTHWHILE_SECONDS


class PhysicsThreads:
    """Shares out worlds among at most `threads` threads, the caller's included.

    Worlds are independent, so the result does not depend on who steps which.
    """

    def __init__(self, threads: int) -> None:
        self.helpers = threads - 1
        self.pool = ThreadPoolExecutor(self.helpers) if self.helpers else None
        self.timings: list[float] = []

    def run(
        self, step: Callable[[Array], None], worlds: Array, meanwhile: Callable[[], None] | None
    ) -> None:
        """Call `meanwhile` once, and `step` on groups of indices that together make `worlds`."""
        if self.pool is None or len(self.timings) < 5 or min(self.timings) < WORTHWHILE_SECONDS:
            started = time.perf_counter()
            step(worlds)
            if len(self.timings) < 5:
                self.timings.append((time.perf_counter() - started) / max(len(worlds), 1))
            if meanwhile:
                meanwhile()
            return
        # A helper takes an even share in one call, which needs no GIL. The rest go one by one to
        # whoever is free, since the caller may be busy for a while.
        share = len(worlds) // (self.helpers + 1)
        waiting = iter(list(worlds[self.helpers * share :, None]))

        def work(first: Array) -> None:
            for group in itertools.chain([first] if len(first) else [], waiting):
                step(group)

        jobs = [self.pool.submit(work, worlds[n * share :][:share]) for n in range(self.helpers)]
        try:
            if meanwhile:
                meanwhile()
            work(worlds[:0])
        finally:
            wait(jobs)
        for job in jobs:
            job.result()

    def close(self) -> None:
        if self.pool:
            self.pool.shutdown()
