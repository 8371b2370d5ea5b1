"""Turns signals into a request to stop at the next whole step."""

import _thread
import logging
import os
import signal
import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from types import FrameType

log = logging.getLogger("hac")

PATIENCE_SECONDS = 10.0  # for the step to end, and then again for tidying up


class Stop:
    """`signal` is the first one that arrived, if any has."""

    def __init__(self, numbers: tuple[int, ...] = ()) -> None:
        self.numbers = numbers
        self.signal: int | None = None
        self.heeded = threading.Event()  # the trainer is between steps, and about to save
        self.overdue = False

    def __call__(self, number: int, frame: FrameType | None) -> None:
        again = self.signal == number == signal.SIGINT
        self.signal = self.signal or number
        if again or self.overdue:
            self.overdue = False
            raise KeyboardInterrupt  # without waiting; the last save is still whole

    @contextmanager
    def insisting(self) -> Iterator[None]:
        """Leave without saving if a signal is not heeded, as when an environment hangs."""
        if not self.numbers:
            yield
            return
        # A handler does not run while a library's C code does, but this socket still gets a byte.
        heard, told = socket.socketpair()
        told.setblocking(False)
        before, left = signal.set_wakeup_fd(told.fileno()), threading.Event()
        guard = threading.Thread(target=self._guard, args=(heard, left), daemon=True)
        guard.start()
        try:
            yield
        finally:
            signal.set_wakeup_fd(before)
            self.heeded.set()
            left.set()
            told.send(b"\0")
            guard.join()
            heard.close()
            told.close()

    def _guard(self, heard: socket.socket, left: threading.Event) -> None:
        while (number := heard.recv(1)[0]) and number not in self.numbers:
            pass
        if not number or self.heeded.wait(PATIENCE_SECONDS):
            return
        log.warning("The present step has not ended, so the work since the last save is lost.")
        self.overdue = True
        if hasattr(signal, "pthread_kill"):  # which also breaks into a sleep or a read
            signal.pthread_kill(threading.main_thread().ident or 0, number)
        else:
            _thread.interrupt_main()
        # Ctrl-C may come from a notebook, whose kernel is not ours to end.
        if not left.wait(PATIENCE_SECONDS) and number != signal.SIGINT:
            os._exit(130)


if hasattr(os, "register_at_fork"):  # or a signal to an environment's child would seem to be ours
    os.register_at_fork(after_in_child=lambda: signal.set_wakeup_fd(-1))


@contextmanager
def catching_signals(*further: int) -> Iterator[Stop]:
    in_main = threading.current_thread() is threading.main_thread()
    stop = Stop((signal.SIGINT, signal.SIGTERM, *further) if in_main else ())
    before = {number: signal.signal(number, stop) for number in stop.numbers}
    try:
        yield stop
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
