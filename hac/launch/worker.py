"""A child of `processes.py`: reads its job from stdin, and reports in JSON lines on stdout."""

import json
import logging
import os
import pickle
import sys
import threading
import traceback
from typing import Any

from hac.errors import InputError, RunError
from hac.runs.stopping import catching_signals


def main() -> None:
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

    order = sys.stdin.buffer.read(int.from_bytes(sys.stdin.buffer.read(8)))
    threading.Thread(target=_die_with_parent, daemon=True).start()
    with catching_signals() as stop:
        try:
            from hac.runs.trainer import train_process

            job, num, threads = pickle.loads(order)  # from our parent's memory, never from a file
            send(result=train_process(job, num, threads, stop, lambda *now: send(progress=now)))
        except KeyboardInterrupt:
            send(error="It was told to stop, and saved.", bad_input=False)
        except (InputError, RunError) as error:
            send(error=str(error), bad_input=isinstance(error, InputError))
        except Exception as error:
            traceback.print_exc()
            send(error=f"{type(error).__name__}: {error}", bad_input=False)


def _die_with_parent() -> None:
    """The pipe closes however the parent ends. The files on disk are whole at every moment."""
    os.read(0, 1)
    os._exit(1)


if __name__ == "__main__":
    main()
