"""Gymnasium environments by world number: in this process, or in a helper process."""

import os
import pickle
import signal
import subprocess
import sys
from contextlib import suppress
from typing import Any, NamedTuple

import mujoco
import numpy as np

from hac.arrays import Array
from hac.environments.recipe import Recipe
from hac.errors import RunError
from hac.sim.physics import DIVERGENCE, quiet_mujoco
from hac.sim.spec import Spec


class Seen(NamedTuple):
    """What one environment answered to a reset or a step."""

    state: Array
    goal: Array
    lives: int
    reward: Any = 0.0
    terminated: bool = False
    truncated: bool = False
    success: bool | None = None
    diverged: bool = False


def reported_success(info: dict[str, Any]) -> bool | None:
    """The environment's own verdict, if it gives one."""
    verdict = info.get("is_success", info.get("success"))
    return None if verdict is None else bool(verdict)


class Environments:
    """Makes each world's environment when it is first reset."""

    def __init__(self, recipe: Recipe, spec: Spec) -> None:
        self.recipe, self.spec = recipe, spec
        self.made: dict[int, Any] = {}

    def reset(self, world: int, seed: int) -> Seen:
        if world not in self.made:
            self.made[world] = self.recipe.make()
        observation, info = self.made[world].reset(seed=seed)
        return Seen(*self.spec.read(observation), info.get("lives", 0))

    def step(self, actions: dict[int, Array]) -> dict[int, Seen]:
        return {world: self._step(self.made[world], action) for world, action in actions.items()}

    def _step(self, environment: Any, action: Array) -> Seen:
        observation, reward, terminated, truncated, info = environment.step(self.spec.write(action))
        state, goal = self.spec.read(observation)
        data = getattr(environment.unwrapped, "data", None)
        diverged = not (np.isfinite(state).all() and np.isfinite(reward).all()) or (
            isinstance(data, mujoco.MjData) and bool(data.warning.number[DIVERGENCE].any())
        )
        ends = bool(terminated), bool(truncated), reported_success(info), diverged
        return Seen(state, goal, info.get("lives", 0), reward, *ends)

    def close(self) -> None:
        for environment in self.made.values():
            environment.close()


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
            return pickle.load(self.process.stdout)  # from our own child, never from a file
        except (EOFError, pickle.UnpicklingError):
            raise RunError("A process that was stepping environments has died.") from None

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
    for name in ("SIGTERM", "SIGUSR2"):  # a cluster signals us too, while the trainer is saving
        if hasattr(signal, name):
            signal.signal(getattr(signal, name), signal.SIG_IGN)
    answers = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    with quiet_mujoco(), suppress(EOFError, BrokenPipeError):
        environments = pickle.load(sys.stdin.buffer)
        while True:
            method, *arguments = pickle.load(sys.stdin.buffer)
            pickle.dump(getattr(environments, method)(*arguments), answers)
            answers.flush()
    os._exit(0)
