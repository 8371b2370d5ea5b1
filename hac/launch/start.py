"""Starts checked requests: in this process, in several, or on a cluster."""

import logging
from contextlib import ExitStack
from typing import Any

from hac.errors import InputError
from hac.launch.processes import run_here, run_side_by_side
from hac.launch.slurm import Slurm
from hac.runs.job import Request
from hac.runs.trainer import Watcher, finished_result

log = logging.getLogger("hac")


def launch(
    requests: list[Request], slurm: Slurm | None = None, watch: Watcher | None = None
) -> list[dict[str, Any]]:
    """For each request, its folder and the results of its processes."""
    jobs = [request.job for request in requests]
    work = [(job, num) for job in jobs for num in range(job.config.run.processes)]
    if slurm:
        slurm.check()
    with ExitStack() as claims:
        for request in requests:
            claims.enter_context(request.claim())
        if len(work) == 1 and not slurm:
            results = [run_here(jobs[0], watch)]
        else:
            known = [finished_result(*item) for item in work]
            waiting = [item for item, result in zip(work, known, strict=True) if not result]
            if len(waiting) < len(work):
                log.info("Skipping %d finished processes.", len(work) - len(waiting))
            fresh = iter((slurm.run if slurm else run_side_by_side)(waiting) if waiting else ())
            results = [result or next(fresh) for result in known]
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
