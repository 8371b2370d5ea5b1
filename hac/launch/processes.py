"""Runs numbered trainers side by side, each in a fresh interpreter."""

import logging
import pickle
import queue
import time
from contextlib import closing, suppress
from threading import Thread
from typing import Any

from hac.children import Child
from hac.launch.worker import STOP, main
from hac.runs.cores import available_cores
from hac.runs.job import Job
from hac.runs.process import train_process
from hac.runs.progress import Progress
from hac.runs.stopping import catching_signals
from hac.runs.trainer import Listener, Watcher, is_yes

log = logging.getLogger("hac")

Work = tuple[Job, int]  # a job, and the number of one of its processes
Result = dict[str, Any]

SECONDS_TO_STOP = 120.0


def failure(work: Work, error: str, bad_input: bool = False) -> Result:
    """The result of a process that did not finish."""
    job, num = work
    missing = dict.fromkeys(("steps", "episodes", "train_seconds", "success_rate", "checkpoint"))
    seed = job.config.run.seed + num
    return {"num": num, "seed": seed, **missing, "error": error, "bad_input": bad_input}


def run_here(job: Job, watch: Watcher | None, listen: Listener | None) -> Result:
    """Train process 0 in this interpreter."""
    run = job.config.run
    threads = run.threads or min(available_cores(), 4)
    with catching_signals() as stop, closing(Progress(job.folder.path.name, run.steps)) as progress:
        return train_process(job, 0, threads, stop, progress, watch, listen)


def run_side_by_side(
    work: list[Work], listen: Listener | None = None, at_once: int | None = None
) -> list[Result]:
    """By default, no more at once than there are cores. One that fails does not stop the others."""
    cores = available_cores()
    threads = max(job.config.run.threads or 0 for job, _ in work)
    slots = min(len(work), at_once or max(cores // max(threads, 1), 1))
    waiting, free = list(enumerate(work)), list(range(slots))
    running: dict[int, Worker] = {}
    results: dict[int, Result] = {}
    messages: queue.Queue[tuple[int, str, Any]] = queue.Queue()
    raised: Exception | None = None  # by `listen`. It waits until every process has saved
    with catching_signals() as stop:
        try:
            while running or (waiting and not (stop.signal or raised)):
                while waiting and free and not (stop.signal or raised):
                    index, item = waiting.pop(0)
                    share = item[0].config.run.threads or max(min(cores // slots, 4), 1)
                    worker = running[index] = Worker(item, share, bool(listen), free.pop(0))
                    Thread(target=worker.relay, args=(index, messages), daemon=True).start()
                for worker in running.values() if stop.signal or raised else ():
                    worker.stop()
                try:
                    index, kind, content = messages.get(timeout=0.2)
                except queue.Empty:
                    continue
                if kind == "ended":
                    worker = running.pop(index)
                    results[index] = worker.finish()
                    free.append(worker.progress.position)
                elif listen and kind == "evaluation":
                    try:
                        enough = bool(raised) or is_yes(listen(content))
                    except Exception as error:
                        enough, raised = True, error
                    running[index].send(enough)
                else:
                    running[index].hear(kind, content)
        finally:
            for worker in running.values():
                worker.process.kill()
                worker.finish()
    if raised or stop.signal:
        raise raised or KeyboardInterrupt
    return [results[index] for index in range(len(work))]


class Worker(Child):
    """The parent's end of `hac.launch.worker`."""

    def __init__(self, work: Work, threads: int, listening: bool, position: int) -> None:
        # Packed apart, so that the child can be stopped while it imports what the job needs.
        super().__init__(main, pickle.dumps((*work, threads, listening)))
        job, num = self.work = work
        self.label = f"{job.folder.path.name} #{num}"
        self.progress = Progress(self.label, job.config.run.steps, position)
        self.result: Result | None = None
        self.deadline: float | None = None

    def relay(self, index: int, messages: queue.Queue[Any]) -> None:
        with suppress(Exception):  # its end, or a message that was cut off
            while True:
                messages.put((index, *self.receive()))
        messages.put((index, "ended", None))

    def stop(self) -> None:
        """Ask once. One that is too stuck even to give up by itself is killed."""
        if self.deadline is None:
            self.send(STOP)
            self.deadline = time.monotonic() + SECONDS_TO_STOP
        elif time.monotonic() > self.deadline:
            self.process.kill()

    def hear(self, kind: str, content: Any) -> None:
        if kind == "progress":
            self.progress(*content)
        elif kind == "log":
            level, text = content
            log.log(level, "%s", f"{self.label}: {text}" if level >= logging.WARNING else text)
        else:
            self.result = content if kind == "result" else failure(self.work, *content)
            self.hang_up()

    def finish(self) -> Result:
        self.hang_up()
        status = self.process.wait()
        self.close()
        self.progress.close()
        how = f"was killed by signal {-status}" if status < 0 else f"exited with status {status}"
        return self.result or failure(self.work, f"It {how}.")
