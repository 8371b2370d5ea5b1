"""Runs numbered trainers side by side, each in a fresh interpreter."""

import json
import logging
import pickle
import queue
import subprocess
import sys
import threading
from contextlib import closing, suppress
from typing import Any

from hac.environments.hosts import child_environment
from hac.runs.cores import available_cores
from hac.runs.job import Job
from hac.runs.progress import Progress
from hac.runs.stopping import catching_signals
from hac.runs.trainer import Watcher, train_process

log = logging.getLogger("hac")

Work = tuple[Job, int]  # a job, and the number of one of its processes
Result = dict[str, Any]


def failure(work: Work, error: str, bad_input: bool = False) -> Result:
    """The result of a process that did not finish."""
    job, num = work
    missing = dict.fromkeys(("steps", "episodes", "train_seconds", "success_rate", "checkpoint"))
    seed = job.config.run.seed + num
    return {"num": num, "seed": seed, **missing, "error": error, "bad_input": bad_input}


def run_here(job: Job, watch: Watcher | None = None) -> Result:
    """Train process 0 in this interpreter."""
    run = job.config.run
    with catching_signals() as stop, closing(Progress(job.folder.path.name, run.steps)) as progress:
        return train_process(
            job, 0, run.threads or min(available_cores(), 4), stop, progress, watch
        )


def run_side_by_side(work: list[Work]) -> list[Result]:
    """No more at once than there are cores. One that fails does not stop the others."""
    cores = available_cores()
    threads = max(job.config.run.threads or 0 for job, _ in work)
    slots = min(len(work), max(cores // max(threads, 1), 1))
    waiting, free = list(enumerate(work)), list(range(slots))
    running: dict[int, Worker] = {}
    results: dict[int, Result] = {}
    messages: queue.Queue[tuple[int, Result | None]] = queue.Queue()
    with catching_signals() as stop:
        try:
            while running or (waiting and not stop.signal):
                while waiting and free and not stop.signal:
                    index, item = waiting.pop(0)
                    share = item[0].config.run.threads or min(cores // slots, 4)
                    running[index] = Worker(item, share, free.pop(0), index, messages)
                for worker in running.values() if stop.signal else ():
                    worker.process.terminate()
                with suppress(queue.Empty):
                    index, message = messages.get(timeout=0.2)
                    if message is not None:
                        running[index].hear(message)
                        continue
                    worker = running.pop(index)
                    results[index] = worker.finish()
                    free.append(worker.progress.position)
        finally:
            for worker in running.values():
                worker.process.kill()
                worker.finish()
    if stop.signal:
        raise KeyboardInterrupt
    return [results[index] for index in range(len(work))]


class Worker:
    """The parent's end of `hac.launch.worker`.

    Unlike multiprocessing, this does not run the user's script again in each child.
    """

    def __init__(
        self, work: Work, threads: int, position: int, index: int, messages: queue.Queue[Any]
    ) -> None:
        job, num = self.work = work
        self.label = f"{job.folder.path.name} #{num}"
        self.progress = Progress(self.label, job.config.run.steps, position)
        self.result: Result | None = None
        order = pickle.dumps((job, num, threads))
        self.process = subprocess.Popen(
            [sys.executable, "-P", "-m", "hac.launch.worker"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=child_environment(),
            start_new_session=True,  # Ctrl-C reaches the parent, which passes it on
        )

        def converse() -> None:
            assert self.process.stdin and self.process.stdout
            with suppress(BrokenPipeError):
                self.process.stdin.write(len(order).to_bytes(8) + order)
                self.process.stdin.flush()
            with self.process.stdout as lines:
                for line in lines:
                    with suppress(ValueError):  # cut off by a kill, or printed by an import
                        messages.put((index, dict(json.loads(line))))
            messages.put((index, None))

        threading.Thread(target=converse, daemon=True).start()

    def hear(self, message: Result) -> None:
        if "progress" in message:
            self.progress(*message["progress"])
        elif "log" in message:
            log.log(*message["log"])
        elif "error" in message:
            self.result = failure(self.work, message["error"], message["bad_input"])
        else:
            self.result = message.get("result")

    def finish(self) -> Result:
        status = self.process.wait()
        assert self.process.stdin
        with suppress(BrokenPipeError):
            self.process.stdin.close()
        self.progress.close()
        how = f"was killed by signal {-status}" if status < 0 else f"exited with status {status}"
        return self.result or failure(self.work, f"It {how}.")
