"""A child of `processes.py`: trains one process of a job, and sends (kind, content) reports.

After the job, the parent sends a request to stop, or its answer to an evaluation. They stand in
for signals, which on Windows can only kill.
"""

import logging
import os
import pickle
import queue
import signal
import threading
import traceback
from contextlib import suppress
from typing import Any

from hac.children import Channel
from hac.errors import InputError, RunError
from hac.launch.imports import import_for_good
from hac.runs.stopping import catching_signals

STOP = "stop"


def main(parent: Channel, order: bytes) -> None:
    class Forward(logging.Handler):
        def emit(self, record: logging.LogRecord) -> None:
            parent.send(("log", (record.levelno, record.getMessage())))

    log = logging.getLogger("hac")
    log.handlers, log.propagate = [Forward()], False
    log.setLevel(logging.INFO)

    def listen(row: Any) -> bool:
        parent.send(("evaluation", row))
        return answers.get()

    def obey() -> None:
        """The channel closes however the parent ends. The files are whole at every moment."""
        with suppress(EOFError):
            while True:
                if (message := parent.receive()) == STOP:
                    signal.raise_signal(signal.SIGTERM)
                else:
                    answers.put(message)
        if not done.is_set():
            os._exit(1)

    answers: queue.Queue[bool] = queue.Queue()
    done, reader = threading.Event(), threading.Thread(target=obey, daemon=True)
    outcome: tuple[str, Any]
    with catching_signals() as stop:
        reader.start()
        try:
            import_for_good("hac.runs.process")
            from hac.runs.process import train_process

            job, num, threads, listening = pickle.loads(order)
            hooks: Any = lambda *now: parent.send(("progress", now)), None, listening and listen
            outcome = "result", train_process(job, num, threads, stop, *hooks)
        except KeyboardInterrupt:
            outcome = "failure", ("It was told to stop.",)
        except (InputError, RunError) as error:
            outcome = "failure", (str(error), isinstance(error, InputError))
        except Exception as error:
            traceback.print_exc()
            outcome = "failure", (f"{type(error).__name__}: {error}",)
        done.set()
        parent.send(outcome)
        reader.join()  # the parent now closes the channel
