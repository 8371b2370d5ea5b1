"""How many cores there are, and keeping libraries from taking them all."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

import torch
from threadpoolctl import threadpool_limits

from hac.task.physics import quiet_mujoco


def available_cores() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


@contextmanager
def steady_libraries() -> Iterator[None]:
    """One thread for the arithmetic, and a quiet MuJoCo.

    Small products gain nothing from more, and sums split among threads would make the result
    depend on `--threads`. Spare threads go to the physics.
    """
    before = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        with threadpool_limits(1), quiet_mujoco():
            yield
    finally:
        torch.set_num_threads(before)
