"""What a command says on stderr while it works: hac's log, and how far it has got."""

import logging
import os
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TextIO

from tqdm import tqdm

QUIET_SECONDS = 2.0
SECONDS_BETWEEN_LINES = 5.0  # anywhere but on a terminal


def say(text: str, stream: TextIO) -> None:
    """One line, whatever its characters. A reader that has gone, as `head` does, is no error."""
    encoding = stream.encoding or "utf-8"  # a path need not be valid text in it
    try:
        tqdm.write(text.encode(encoding, "backslashreplace").decode(encoding), file=stream)
        stream.flush()
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


class Messages(logging.Handler):
    """Writes without tearing the progress bars. A debug message says what is now being done."""

    activity = "working"

    def emit(self, record: logging.LogRecord) -> None:
        if record.levelno < logging.INFO:
            self.activity = record.getMessage()
            return
        prefix = "warning: " if record.levelno >= logging.WARNING else ""
        say(prefix + record.getMessage(), sys.stderr)

    @contextmanager
    def showing_progress(self, command: str) -> Iterator[None]:
        started, done = time.monotonic(), threading.Event()

        def line() -> str:
            return f"hac {command}: {self.activity} ({time.monotonic() - started:.0f} s)"

        def show() -> None:
            if done.wait(QUIET_SECONDS):
                return
            if sys.stderr.isatty():
                with tqdm(desc=line(), bar_format="{desc}", leave=False) as bar:
                    while not done.wait(0.2):
                        bar.set_description_str(line())
                return
            while not done.is_set():
                say(line(), sys.stderr)
                done.wait(SECONDS_BETWEEN_LINES)

        thread = threading.Thread(target=show, daemon=True)
        thread.start()
        try:
            yield
        finally:
            done.set()
            thread.join()
