"""A task on a MuJoCo model, made of a few batched hooks."""

import traceback
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import msgspec
import mujoco
import numpy as np
from mujoco.batch import Batch

from hac.arrays import Array
from hac.errors import InputError
from hac.robots.worlds import MujocoWorlds
from hac.sim.goals import GoalSpace
from hac.sim.spec import Spec
from hac.sim.task import Task, TaskOptions


def positions_and_velocities(batch: Batch) -> Array:
    return np.concatenate([batch.qpos, batch.qvel], axis=1)


@dataclass(kw_only=True)
class MujocoTask(Task):
    """A goal-reaching task. Each step costs −1 until the end goal is reached, which ends it.

    Attributes:
        model: the path of an MJCF file, or a compiled model. Actions are its controls.
        substeps: physics steps per action.
        max_steps: actions per episode.
        goal: the space of end goals.
        achieve: `(batch) -> (N, G)`, the goal that each world achieves now.
        observe: `(batch) -> (N, O)`. By default qpos and qvel.
        start: `(batch, worlds, random)` writes the first state of the worlds with those indices.
        draw_goals: `(achieved (n, G), random, test) -> (n, G)`, end goals for worlds that start
            at `achieved`. By default they are uniform within the bounds of `goal`.
        derived: whether hooks read computed fields (xpos, sensors). False saves a physics pass.
    """

    model: str | Path | mujoco.MjModel
    substeps: int
    max_steps: int
    goal: GoalSpace
    achieve: Callable[[Batch], Array]
    observe: Callable[[Batch], Array] = positions_and_velocities
    start: Callable[[Batch, Array, np.random.Generator], None] | None = None
    draw_goals: Callable[[Array, np.random.Generator, bool], Array] | None = None
    derived: bool = True

    @cached_property
    def compiled(self) -> mujoco.MjModel:
        model = self.model
        if isinstance(model, str | Path):
            model = compile_model(Path(model), self.name)
        if not model.nu:
            raise InputError(f"{self.name}: `model` has no actuators, so there is nothing to do.")
        for index in np.flatnonzero(model.actuator_ctrllimited == 0):
            name = model.actuator(index).name or f"number {index}"
            raise InputError(
                f"{self.name}: `model`: actuator {name} has no control range. "
                'Give it one in the MJCF, such as ctrlrange="-1 1".'
            )
        return model

    @cached_property
    def spec(self) -> Spec:
        options, defaults = self.options, TaskOptions()
        for name in ("env", "goal_entries", "goal_target", "moving_goal"):
            if getattr(options, name) != getattr(defaults, name):
                raise InputError(f"`{name}` is for Gymnasium environments; {self.name} is not one.")
        if self.substeps < 1 or self.max_steps < 1:
            raise InputError(f"{self.name}: `substeps` and `max_steps` must be at least 1.")
        goal = self.goal
        if options.goal_threshold or options.goal_radius:
            goal = msgspec.structs.replace(
                goal, threshold=options.goal_threshold, radius=options.goal_radius
            )
        batch = Batch(self.compiled, 2, 1)
        random = np.random.default_rng(0)
        self._try("start", batch, np.arange(2), random)
        observed, achieved = (np.shape(self._try(hook, batch)) for hook in ("observe", "achieve"))
        if len(observed) != 2 or observed[0] != 2:
            raise InputError(f"{self.name}: `observe` gave shape {observed} for 2 worlds.")
        if achieved != (2, goal.size):
            raise InputError(
                f"{self.name}: `achieve` gave shape {achieved} for 2 worlds, "
                f"and `goal` has {goal.size} entries."
            )
        batch.forward()
        for test in (False, True):
            self._try("draw_goals", self._try("achieve", batch), random, test)
        low, high = self.compiled.actuator_ctrlrange.T.tolist()
        return Spec(
            state_shape=[observed[1] + goal.size],
            observations="goal",
            action_low=low,
            action_high=high,
            max_steps=options.max_steps or self.max_steps,
            goal=goal,
            ends_at_goal=options.ends_at_goal is not False,
            success=options.success or "last",
        )

    def _try(self, name: str, *arguments: Any) -> Any:
        """A hook's first call, so that a slip in it is told of by name."""
        hook = getattr(self, name)
        try:
            with np.errstate(all="ignore"):
                return hook(*arguments) if hook else None
        except Exception as error:
            frame = traceback.extract_tb(error.__traceback__)[:2][-1]
            raise InputError(
                f"{self.name}: `{name}`, line {frame.lineno}: {type(error).__name__}: {error}"
            ) from error

    @property
    def evaluation_worlds(self) -> int:
        return 100

    def worlds(self, count: int, seed: int, test: bool = False, threads: int = 1) -> MujocoWorlds:
        return MujocoWorlds(self, count, seed, test, threads)


def compile_model(path: Path, task: str) -> mujoco.MjModel:
    """Load an MJCF file, blaming the `model` field of `task` if that fails."""
    if not path.is_file():
        raise InputError(f"{task}: `model`: there is no file {path}.")
    try:
        return mujoco.MjModel.from_xml_path(str(path))
    except ValueError as error:
        reason = " ".join(str(error).split())
        raise InputError(f"{task}: `model`: {path} does not load: {reason}") from error
