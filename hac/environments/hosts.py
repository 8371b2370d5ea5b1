"""Gymnasium environments by world number: in this process, or in a helper process."""

import os
import pickle
import signal
import subprocess
import sys
from contextlib import suppress
from typing import Any

from hac.arrays import Array
from hac.environments.instance import Instance, Seen
from hac.environments.recipe import Recipe
from hac.errors import InputError, RunError
from hac.sim.physics import quiet_mujoco
from hac.sim.spec import Spec


class Environments:
    """Makes each world's environment when it is first reset."""

    def __init__(self, recipe: Recipe, spec: Spec) -> None:
        self.recipe, self.spec = recipe, spec
        self.made: dict[int, Instance] = {}

    def reset(self, world: int, seed: int) -> Seen:
        if world not in self.made:
            self.made[world] = Instance(self.recipe, world)
        return self.made[world].reset(self.spec, seed)

    def step(self, actions: dict[int, Array]) -> dict[int, Seen]:
        return {world: self.made[world].step(action) for world, action in actions.items()}

    def close(self) -> None:
        for instance in self.made.values():
            instance.close()


class Helper:
    """Environments in another process. A thread would spend its time waiting for the GIL."""

    def __init__(self, environments: Environments) -> None:
        self.process = subprocess.Popen(
            [sys.executable, "-Pc", f"import {__name__} as module; module.serve()"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=child_environment(),
            start_new_session=True,  # Ctrl-C is the trainer's to handle
        )
        self.send(environments)

    def send(self, message: Any) -> None:
        assert self.process.stdin
        with suppress(BrokenPipeError):  # `receive` will say so
            pickle.dump(message, self.process.stdin)
            self.process.stdin.flush()

    def receive(self) -> Any:
        assert self.process.stdout
        try:
            answer = pickle.load(self.process.stdout)  # from our own child, never from a file
        except (EOFError, pickle.UnpicklingError):
            raise RunError("A process that was stepping environments has died.") from None
        if isinstance(answer, Exception):
            raise answer
        return answer

    def reset(self, world: int, seed: int) -> Any:
        self.send(("reset", world, seed))
        return self.receive()

    def close(self) -> None:
        self.process.kill()
        self.process.communicate()


def child_environment() -> dict[str, str]:
    """Environment variables with which a new interpreter imports what this one does."""
    return os.environ | {"PYTHONPATH": os.pathsep.join(path or "." for path in sys.path)}


def serve() -> None:
    """A helper's life. It ends when its parent's pipe closes, however the parent ends."""
    for name in ("SIGINT", "SIGTERM", "SIGUSR2"):  # we may get them too, while the trainer saves
        if hasattr(signal, name):
            signal.signal(getattr(signal, name), signal.SIG_IGN)
    answers = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    with quiet_mujoco(), suppress(EOFError, BrokenPipeError):
        environments = pickle.load(sys.stdin.buffer)
        while True:
            method, *arguments = pickle.load(sys.stdin.buffer)
            try:
                answer = getattr(environments, method)(*arguments)
            except (InputError, RunError) as error:
                answer = error
            pickle.dump(answer, answers)
            answers.flush()
    os._exit(0)
