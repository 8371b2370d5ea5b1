"""Runs numbered trainers side by side, each in a fresh interpreter."""

import json
import logging
import pickle
import queue
import subprocess
import sys
import threading
import time
from contextlib import closing, suppress
from typing import Any

from hac.environments.hosts import child_environment
from hac.launch.worker import ENOUGH, GO_ON, STOP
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
    messages: queue.Queue[tuple[int, Result | None]] = queue.Queue()
    raised: Exception | None = None  # by `listen`. It waits until every process has saved
    with catching_signals() as stop:
        try:
            while running or (waiting and not (stop.signal or raised)):
                while waiting and free and not (stop.signal or raised):
                    index, item = waiting.pop(0)
                    share = item[0].config.run.threads or max(min(cores // slots, 4), 1)
                    worker = Worker(item, free.pop(0))
                    worker.start(share, listen is not None, index, messages)
                    running[index] = worker
                for worker in running.values() if stop.signal or raised else ():
                    worker.stop()
                try:
                    index, message = messages.get(timeout=0.2)
                except queue.Empty:
                    continue
                if message is None:
                    worker = running.pop(index)
                    results[index] = worker.finish()
                    free.append(worker.progress.position)
                elif listen and "row" in message:
                    try:
                        enough = bool(raised) or is_yes(listen(message["row"]))
                    except Exception as error:
                        enough, raised = True, error
                    running[index].tell(ENOUGH if enough else GO_ON)
                else:
                    running[index].hear(message)
        finally:
            for worker in running.values():
                worker.process.kill()
                worker.finish()
    if raised or stop.signal:
        raise raised or KeyboardInterrupt
    return [results[index] for index in range(len(work))]


class Worker:
    """The parent's end of `hac.launch.worker`.

    Unlike multiprocessing, this does not run the user's script again in each child.
    """

    def __init__(self, work: Work, position: int) -> None:
        job, num = self.work = work
        self.label = f"{job.folder.path.name} #{num}"
        self.progress = Progress(self.label, job.config.run.steps, position)
        self.result: Result | None = None
        self.ordered = threading.Event()  # its job has been sent, so letters may follow
        self.deadline: float | None = None

    def start(self, threads: int, listening: bool, index: int, messages: queue.Queue[Any]) -> None:
        order = pickle.dumps((*self.work, threads, listening))
        self.process = subprocess.Popen(
            [sys.executable, "-Pc", "from hac.launch.worker import main; main()"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=child_environment(),
            # Ctrl-C reaches only the parent, which passes it on. The second is for Windows.
            start_new_session=True,
            creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
        )

        def converse() -> None:
            assert self.process.stdout
            self.tell(len(order).to_bytes(8) + order)
            self.ordered.set()
            with self.process.stdout as lines:
                for line in lines:
                    with suppress(ValueError, TypeError):  # cut off, or printed by an import
                        messages.put((index, dict(json.loads(line))))
            messages.put((index, None))

        threading.Thread(target=converse, daemon=True).start()

    def tell(self, content: bytes) -> None:
        assert self.process.stdin
        with suppress(OSError, ValueError):  # it has ended, and `finish` will say how
            self.process.stdin.write(content)
            self.process.stdin.flush()

    def stop(self) -> None:
        """Ask once. One that is too stuck even to give up by itself is killed."""
        if self.deadline is None and self.ordered.is_set():
            self.tell(STOP)
            self.deadline = time.monotonic() + SECONDS_TO_STOP
        elif self.deadline and time.monotonic() > self.deadline:
            self.process.kill()

    def hear(self, message: Result) -> None:
        if "progress" in message:
            self.progress(*message["progress"])
        elif "log" in message:
            level, text = message["log"]
            log.log(level, "%s", f"{self.label}: {text}" if level >= logging.WARNING else text)
        elif "error" in message or "result" in message:
            self.result = message.get("result") or failure(self.work, **message)
            self._hang_up()

    def _hang_up(self) -> None:
        assert self.process.stdin
        with suppress(OSError):
            self.process.stdin.close()

    def finish(self) -> Result:
        status = self.process.wait()
        self._hang_up()
        self.progress.close()
        how = f"was killed by signal {-status}" if status < 0 else f"exited with status {status}"
        return self.result or failure(self.work, f"It {how}.")
