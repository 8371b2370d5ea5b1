"""Calls a task's hooks once on a small batch, so that a slip in one is reported by name."""

import traceback
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import mujoco
import numpy as np
from mujoco.batch import Batch, SimulationError

from hac.errors import InputError
from hac.mjcf.quantities import entry_names
from hac.robots.description import Description
from hac.robots.scenes.starts import Ranges
from hac.robots.worlds.variation import StartHook, direct_changes


def try_hooks(task: Description, start: StartHook | None) -> tuple[list[str], list[str]]:
    """The names of what a MujocoTask observes, and the model's own fields that `start` writes."""
    name, model = task.name, task.compiled
    try:
        batch = Batch(model, 2, 1)
    except ValueError as error:
        raise InputError(f"{name}: `model` cannot run in a batch: {error}") from error
    random, direct = np.random.default_rng(0), []

    def call(key: str, hook: Callable[..., Any] | None, *arguments: Any) -> Any:
        try:
            with np.errstate(all="ignore"):
                return hook(*arguments) if hook else None
        except Exception as error:
            frame = traceback.extract_tb(error.__traceback__)[:2][-1]
            raise InputError(
                f"{name}: `{key}`, line {frame.lineno}: {type(error).__name__}: {error}"
            ) from error

    def begin() -> None:
        batch.reset(None, task.key, stage=mujoco.mjtStage.mjSTAGE_NONE)
        call("start", start, batch, np.arange(2), random)

    if start and not isinstance(start, Ranges):
        direct = direct_changes(model, begin, f"{name}: `start`")
    else:
        begin()
    if batch.models is not None:
        raise InputError(
            f"{name}: `start` calls set_models, and whole models cannot be saved with a "
            "run. Change their fields instead, through batch.expand."
        )
    observed = np.shape(call("observe", task.observe, batch))
    achieved = np.shape(call("achieve", task.achieve, batch))
    if len(observed) != 2 or observed[0] != 2:
        raise InputError(f"{name}: `observe` gave shape {observed} for a batch of 2.")
    if achieved != (2, task.goal.size):
        raise InputError(
            f"{name}: `achieve` gave shape {achieved} for a batch of 2, "
            f"and `goal` has {task.goal.size} entries."
        )
    with suppress(SimulationError):  # the environments report it, with the fix
        batch.forward()
    for test in (False, True):
        call("draw_goals", task.draw_goals, call("achieve", task.achieve, batch), random, test)
    return entry_names(model, task.observe, "observation", observed[1]), direct
