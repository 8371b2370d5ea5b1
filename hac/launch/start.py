"""Starts checked requests: in this process, in several, or on a cluster."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from hac.errors import InputError
from hac.launch.processes import run_here, run_side_by_side
from hac.launch.slurm import Slurm
from hac.runs.job import Request
from hac.runs.process import finished_result
from hac.runs.trainer import Listener, Watcher
from hac.store.folder import hold_together

log = logging.getLogger("hac")


def launch(
    requests: list[Request],
    slurm: Slurm | None = None,
    watch: Watcher | None = None,
    listen: Listener | None = None,
    at_once: int | None = None,
) -> list[dict[str, Any]]:
    """For each request, its folder and the results of its processes."""
    jobs = [request.job for request in requests]
    work = [(job, num) for job in jobs for num in range(job.config.run.processes)]
    if slurm:
        slurm.check([job.folder.path for job in jobs])
    with requests[0].claim() if len(requests) == 1 else _claim_all(requests):
        if len(work) == 1 and not slurm:
            results = [run_here(jobs[0], watch, listen)]
        else:
            known = [finished_result(*item) for item in work]
            waiting = [item for item, result in zip(work, known, strict=True) if not result]
            if len(waiting) < len(work):
                log.info("Skipping %d finished processes.", len(work) - len(waiting))
            if waiting and slurm:
                fresh = slurm.run(waiting, at_once)
            else:
                fresh = run_side_by_side(waiting, listen, at_once) if waiting else []
            results = [result or fresh.pop(0) for result in known]
    bad_inputs = [result.pop("bad_input", False) for result in results]
    if all(bad_inputs):
        raise InputError(results[0]["error"])
    remaining = iter(results)
    return [
        {
            "run": str(job.folder.path),
            "processes": [next(remaining) for _ in range(job.config.run.processes)],
        }
        for job in jobs
    ]


@contextmanager
def _claim_all(requests: list[Request]) -> Iterator[None]:
    with hold_together([request.job.folder for request in requests]) as token:
        for request in requests:
            with request.claim():
                request.job.folder.mark(token)
        yield
