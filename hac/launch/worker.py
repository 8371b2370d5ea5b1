"""A child of `processes.py`: reads its job from stdin, and reports in JSON lines on stdout.

After the job, stdin carries single letters: a request to stop, or the answer to a row of metrics.
They stand in for signals, which on Windows can only kill.
"""

import json
import logging
import os
import pickle
import queue
import signal
import threading
import traceback
from typing import Any, BinaryIO

from hac.errors import InputError, RunError
from hac.runs.stopping import catching_signals

STOP, GO_ON, ENOUGH = b"s", b"g", b"e"


def main() -> None:
    # On Windows a thread that waits on descriptor 0 blocks whatever else so much as looks at it.
    orders = os.fdopen(os.dup(0), "rb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    channel = os.fdopen(os.dup(1), "w", buffering=1)
    os.dup2(2, 1)  # whatever the task prints must not be taken for a report

    def send(**message: Any) -> None:
        channel.write(json.dumps(message) + "\n")

    class Forward(logging.Handler):
        def emit(self, record: logging.LogRecord) -> None:
            send(log=[record.levelno, record.getMessage()])

    log = logging.getLogger("hac")
    log.handlers, log.propagate = [Forward()], False
    log.setLevel(logging.INFO)

    def listen(row: Any) -> bool:
        send(row=row)
        return answers.get() == ENOUGH

    order = orders.read(int.from_bytes(orders.read(8)))
    answers: queue.Queue[bytes] = queue.Queue()
    done = threading.Event()
    reader = threading.Thread(target=_obey, args=(orders, answers, done), daemon=True)
    with catching_signals() as stop:
        reader.start()
        try:
            from hac.runs.process import train_process

            # From our parent's memory, never from a file.
            job, num, threads, listening = pickle.loads(order)
            hooks: Any = lambda *now: send(progress=now), None, listen if listening else None
            outcome: dict[str, Any] = {"result": train_process(job, num, threads, stop, *hooks)}
        except KeyboardInterrupt:
            outcome = {"error": "It was told to stop.", "bad_input": False}
        except (InputError, RunError) as error:
            outcome = {"error": str(error), "bad_input": isinstance(error, InputError)}
        except Exception as error:
            traceback.print_exc()
            outcome = {"error": f"{type(error).__name__}: {error}", "bad_input": False}
        done.set()
        send(**outcome)
        reader.join()  # the parent now closes the pipe


def _obey(orders: BinaryIO, answers: queue.Queue[bytes], done: threading.Event) -> None:
    """The pipe closes however the parent ends. The files on disk are whole at every moment."""
    while letter := orders.read(1):
        if letter == STOP:
            signal.raise_signal(signal.SIGTERM)
        else:
            answers.put(letter)
    if not done.is_set():
        os._exit(1)
