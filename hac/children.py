"""Child processes, and the one way of talking to them: pickles on their stdin and stdout.

Unlike multiprocessing, this does not run the user's script again in each child. The pickles come
from our own processes, never from a file.
"""

import os
import pickle
import signal
import subprocess
import sys
from collections.abc import Callable
from contextlib import suppress
from typing import IO, Any

from hac.errors import InputError, RunError
from hac.task.physics import quiet_mujoco

GREETING = b"hac\n"  # what comes before it was printed by an import


class Channel:
    def __init__(self, incoming: IO[bytes], outgoing: IO[bytes]) -> None:
        self.incoming, self.outgoing = incoming, outgoing

    def send(self, message: Any) -> None:
        content = pickle.dumps(message)
        with suppress(OSError, ValueError):  # the other end has gone, as `receive` will say
            self.outgoing.write(content)
            self.outgoing.flush()

    def receive(self) -> Any:
        """Raises EOFError once the other end has gone, however it ended."""
        try:
            return pickle.load(self.incoming)
        except pickle.UnpicklingError:
            raise EOFError from None


class Child(Channel):
    """A new interpreter that calls a module's `main` with its end of the channel, and `order`."""

    def __init__(self, main: Callable[[Channel, Any], None], order: Any) -> None:
        self.process = process = subprocess.Popen(
            [sys.executable, "-Pc", f"import {__name__} as module; module.begin()"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=os.environ | {"PYTHONPATH": os.pathsep.join(path or "." for path in sys.path)},
            # Ctrl-C reaches only the parent. The second is for Windows.
            start_new_session=True,
            creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
        )
        assert process.stdout and process.stdin
        super().__init__(process.stdout, process.stdin)
        self.greeted = False
        self.send((main, order))

    def receive(self) -> Any:
        self.greeted = self.greeted or any(line.endswith(GREETING) for line in self.incoming)
        return super().receive()

    def hang_up(self) -> None:
        with suppress(OSError):
            self.outgoing.close()

    def close(self) -> None:
        self.process.kill()
        self.process.wait()
        self.hang_up()
        self.incoming.close()


def begin() -> None:
    """A child's start. What a task prints or reads must not touch the channel."""
    parent = Channel(os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb"))
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    parent.outgoing.write(GREETING)
    with suppress(EOFError):
        main, order = parent.receive()
        main(parent, order)


class Helper(Child):
    """A copy of an object in a child, which answers calls of its methods in order."""

    def __init__(self, served: object) -> None:
        super().__init__(_serve, served)

    def ask(self, method: str, *arguments: Any) -> None:
        self.send((method, arguments))

    def answer(self) -> Any:
        try:
            answer = self.receive()
        except EOFError:
            raise RunError("A process that was stepping environments has died.") from None
        if isinstance(answer, Exception):
            raise answer
        return answer

    def call(self, method: str, *arguments: Any) -> Any:
        self.ask(method, *arguments)
        return self.answer()


def _serve(parent: Channel, served: object) -> None:
    for number in (signal.SIGINT, signal.SIGTERM, getattr(signal, "SIGUSR2", signal.SIGINT)):
        signal.signal(number, signal.SIG_IGN)  # we may get them too, while the trainer saves
    with quiet_mujoco(), suppress(EOFError):
        while True:
            method, arguments = parent.receive()
            try:
                parent.send(getattr(served, method)(*arguments))
            except (InputError, RunError) as error:
                parent.send(error)
    os._exit(0)
