"""One process of a run, from its lock to its result."""

import traceback
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

from hac.errors import InputError, RunError, allocating
from hac.runs.cores import steady_libraries
from hac.runs.job import Job
from hac.runs.stopping import Stop
from hac.runs.target import is_final, met_target
from hac.runs.trainer import Listener, Report, Trainer, Watcher
from hac.store.folder import Row


def train_process(
    job: Job,
    num: int,
    threads: int,
    stop: Stop,
    report: Report,
    watch: Watcher | None = None,
    listen: Listener | None = None,
) -> dict[str, Any]:
    """Train process `num` from wherever it got to. If stopped, save and raise KeyboardInterrupt."""
    with (
        job.folder.lock(num),
        steady_libraries(),
        stop.insisting(),
        allocating(RunError),
        closing(Trainer(job, num, threads)) as trainer,
    ):
        try:
            trainer.start()
            trainer.run(stop, report, watch, listen)
        except OSError as error:
            raise RunError(_explain(error, job.folder.path)) from error
        except RunError as error:
            raise RunError(
                f"{error} Stopped at step {trainer.steps:,}; the last good checkpoint is kept."
            ) from error
        return _result(job, num, trainer.rows[-1])


def _explain(error: OSError, folder: Path) -> str:
    if Path(str(error.filename)).is_relative_to(folder):
        cause, fix = f"Could not write {error.filename}: {error.strerror}", "make room"
    else:  # not our own writing, but a task's hook, say, or a user's agent
        frame = traceback.extract_tb(error.__traceback__)[-1]
        cause = f"{type(error).__name__}: {error} ({frame.filename}, line {frame.lineno})"
        fix = "fix that"
    return f"{cause}. The last saved state is whole: {fix}, then run the same command to carry on."


def finished_result(job: Job, num: int) -> dict[str, Any] | None:
    """The result of a process that has nothing left to do, judging by its files."""
    with suppress(InputError):  # the process itself writes the metrics afresh
        rows = job.folder.read_metrics(num)
        if rows and is_final(rows[-1], job.config.run):
            result = _result(job, num, rows[-1])
            return result if Path(result["checkpoint"]).is_file() else None
    return None


def _result(job: Job, num: int, row: Row) -> dict[str, Any]:
    names = ["steps", "episodes", "train_seconds", "divergences"]
    names += ["success_rate", "mean_return", "evaluation_episodes"]
    who = {"num": num, "seed": job.config.run.seed + num}
    checkpoint = str(job.folder.path / row["checkpoint"])
    target = job.config.run.until_success
    goal = {"until_success": target, "target_met": met_target(row, target) if target else None}
    return who | {name: row[name] for name in names} | goal | {"checkpoint": checkpoint}
