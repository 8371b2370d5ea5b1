"""A task on a MuJoCo model, made of a few batched hooks and the tables of a task file."""

from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import mujoco

from hac.errors import InputError
from hac.mjcf.model import text_of
from hac.robots.checks.diagnosis import diagnose
from hac.robots.description import Description
from hac.robots.scenes.casting import Cast
from hac.robots.scenes.layout import lay_out
from hac.robots.worlds.batch import MujocoWorlds
from hac.robots.worlds.motion import Motion
from hac.robots.worlds.rules import Rules
from hac.task.physics import SOURCE
from hac.task.spec import Spec
from hac.task.task import Findings, TaskOptions
from hac.task.worlds import Worlds

OPTIONS = ("max_steps", "goal_threshold", "goal_radius", "ends_at_goal", "success")  # that apply


@dataclass(kw_only=True)
class MujocoTask(Description):
    """A goal-reaching task. Each step costs −1 until the end goal is reached, which ends it.

    `Description` lists its keywords. It is `laid_out`, which turns the tables that name quantities
    into hooks; those give its `rules`; and the rules run its `worlds`.
    """

    cast: Cast | None = field(default=None, repr=False)  # its roles, once it is laid out
    written: "MujocoTask | None" = field(default=None, repr=False)  # and what it was before

    def __getstate__(self) -> dict[str, Any]:
        """For worker processes. An MjSpec cannot be pickled, so it goes compiled."""
        state = {name: value for name, value in vars(self).items() if name != "rules"}
        return state | ({"model": self.compiled} if isinstance(self.model, mujoco.MjSpec) else {})

    def described(self) -> mujoco.MjSpec | None:
        """The scene with its boxes and walls, unless the task has it only in compiled form."""
        source = (self.written or self).model
        if isinstance(source, mujoco.MjModel) and (text := text_of(source, SOURCE)):
            source = mujoco.MjSpec.from_string(text)
        return self.assemble(source)[0]

    def laid_out(self) -> "MujocoTask":
        """The same task with hooks in place of a table of goals, and with its roles."""
        if self.cast:
            return self
        return replace(self, model=self.compiled, written=self, **lay_out(self))

    def observing(self, spec: Spec) -> "MujocoTask":
        if (self.spec.state_names, self.spec.roles) == (spec.state_names, spec.roles):
            return self
        task = replace(self.written or self, name=self.name, options=self.options, trained=spec)
        with suppress(InputError):
            if spec.goal and not spec.mismatch((fitted := task.laid_out()).spec):
                return fitted
        return self

    @cached_property
    def rules(self) -> Rules:
        task = self.laid_out()
        assert task.cast
        return Rules(task, task.cast)

    @property
    def spec(self) -> Spec:
        return self.rules.spec

    @property
    def evaluation_worlds(self) -> int:
        return 100

    def worlds(self, count: int, seed: int, test: bool = False, threads: int = 1) -> MujocoWorlds:
        return MujocoWorlds(self.rules, count, seed, test, threads)

    def diagnose(self) -> Findings:
        for name in TaskOptions.__struct_fields__:
            if name not in OPTIONS and getattr(self.options, name) != getattr(TaskOptions(), name):
                raise InputError(f"`{name}` is for Gymnasium environments; {self.name} is not one.")
        return diagnose(self.rules)

    screen = diagnose  # all of it is quick

    def meter(self, worlds: Worlds) -> Motion:
        assert isinstance(worlds, MujocoWorlds)
        return Motion(worlds)
