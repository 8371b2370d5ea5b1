"""Shows a policy only the entries that it knows, of a task whose state has more."""

import dataclasses
from collections.abc import Callable
from typing import Any, cast

import numpy as np
from msgspec.structs import replace

from hac.arrays import Array
from hac.task.spec import Spec
from hac.task.task import Meter, Point, Task
from hac.task.worlds import Step


def narrowed(task: Task, spec: Spec) -> Task:
    """The task with the state of `spec`, if its own has all of that and more. Else the task."""
    wanted, names = spec.state_names, task.spec.state_names
    if not (wanted and len(wanted) < len(names) and set(wanted) <= set(names)):
        return task
    # What a hook observes is only numbered, so if it gives more, nothing is known of any of it.
    if any(name.startswith("observation.") for name in set(names) - set(wanted)):
        return task
    return cast(Task, NarrowedTask(task, spec))


class NarrowedTask:
    """See `Task`. All that does not speak of the state's entries is the whole task's."""

    def __init__(self, whole: Task, spec: Spec) -> None:
        self.whole, names, wanted = whole, whole.spec.state_names, spec.state_names
        self.kept = np.array([names.index(name) for name in wanted])
        moved: dict[int | None, int] = {
            entry - back: wanted.index(name)
            for entry, name in enumerate(names)
            for back in (0, len(names))
            if name in wanted
        }
        goal = whole.spec.goal
        if goal and spec.goal and goal.size == spec.goal.size:
            goal = replace(goal, entries=spec.goal.entries)
        self.spec = replace(whole.spec, state_shape=[len(wanted)], state_names=wanted, goal=goal)
        self.joints = {moved[entry]: name for entry, name in whole.joints.items() if entry in moved}
        self.points = [
            Point(moved.get(x), moved.get(y), moved.get(z), anchor)
            for x, y, z, anchor in whole.points
        ]

    def __getattr__(self, name: str) -> Any:
        return getattr(self.whole, name)

    def worlds(self, *arguments: Any, **named: Any) -> "NarrowedWorlds":
        return NarrowedWorlds(self.whole.worlds(*arguments, **named), self.kept)

    def meter(self, worlds: "NarrowedWorlds") -> Meter | None:
        return self.whole.meter(worlds.whole)


class NarrowedWorlds:
    """See `Worlds`. `kept` (S,) are the entries that are shown."""

    def __init__(self, whole: Any, kept: Array) -> None:
        self.whole, self.kept = whole, kept

    def __getattr__(self, name: str) -> Any:
        return getattr(self.whole, name)

    @property
    def state(self) -> Array:
        return np.asarray(self.whole.state[:, self.kept])

    @property
    def random(self) -> Any:
        return self.whole.random

    @random.setter
    def random(self, random: np.random.Generator) -> None:
        self.whole.random = random

    def step(
        self,
        actions: Array,
        active: Array | None = None,
        meanwhile: Callable[[], None] | None = None,
    ) -> Step:
        step: Step = self.whole.step(actions, active, meanwhile)
        return dataclasses.replace(
            step, state=step.state[:, self.kept], next_state=step.next_state[:, self.kept]
        )
