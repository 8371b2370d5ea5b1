"""A task on a MuJoCo model, made of a few batched hooks and the tables of a task file."""

import traceback
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from numbers import Integral, Real
from typing import Any

import msgspec
import mujoco
import numpy as np
from mujoco.batch import Batch, SimulationError

from hac.arrays import Array
from hac.errors import InputError
from hac.robots.actions import Direct, choose_mode, remembered_actions
from hac.robots.actuators import Controls, activation_entries
from hac.robots.anatomy import find
from hac.robots.diagnosis import diagnose
from hac.robots.failures import Failures
from hac.robots.model import ModelSource, build
from hac.robots.motion import Motion
from hac.robots.parts import Action, Box, Maze, Randomise, read_part
from hac.robots.quantities import Reader, joint_entries
from hac.robots.rules import Rules
from hac.robots.starts import MazeStart, Ranges
from hac.robots.variation import StartHook, Variation, direct_changes, require_scalable
from hac.robots.worlds import MujocoWorlds
from hac.sim.goals import GoalSpace
from hac.sim.spec import Spec
from hac.sim.task import Findings, Task, TaskOptions
from hac.sim.worlds import Worlds

Table = Mapping[str, Any]

FOR_ENVIRONMENTS = (
    *("env", "goal_entries", "goal_target", "moving_goal"),
    *("goal_offset", "goal_info", "desired_entries", "ignored_keys"),
)
positions_and_velocities = Reader([], ("qpos", "qvel"))


@dataclass(kw_only=True)
class MujocoTask(Task):
    """A goal-reaching task. Each step costs −1 until the end goal is reached, which ends it.

    Attributes:
        model: the path of an MJCF or .mjb file, an MjSpec, or a compiled model.
        substeps: physics steps per action.
        max_steps: actions per episode.
        goal: the space of end goals.
        achieve: `(batch) -> (N, G)`, the goal that each world achieves now.
        observe: `(batch) -> (N, O)`. By default qpos and qvel.
        start: `(batch, worlds, random)` writes the first state of the worlds with those indices,
            and may change their models. Or a table of ranges, as [start] is.
        draw_goals: `(achieved (n, G), random, test) -> (n, G)`, end goals for worlds that start
            at `achieved`. By default they are uniform within the bounds of `goal`.
        derived: whether hooks read computed fields (xpos, sensors). False saves a physics pass.
        keyframe, hold, min_distance, action, fail, randomise, boxes, maze: as in a TOML file.
    """

    model: ModelSource
    substeps: int
    max_steps: int
    goal: GoalSpace
    achieve: Callable[[Batch], Array]
    observe: Callable[[Batch], Array] = positions_and_velocities
    start: StartHook | Table | None = None
    draw_goals: Callable[[Array, np.random.Generator, bool], Array] | None = None
    derived: bool = True
    keyframe: str | None = None
    hold: int | None = None
    min_distance: float | None = None
    action: Table | None = None
    fail: Table | None = None
    randomise: Table | None = None
    boxes: Sequence[Table] = ()
    maze: Table | None = None

    def __getstate__(self) -> dict[str, Any]:
        """For worker processes. An MjSpec cannot be pickled, so it goes compiled."""
        state = {name: value for name, value in vars(self).items() if name != "rules"}
        return state | ({"model": self.compiled} if isinstance(self.model, mujoco.MjSpec) else {})

    @cached_property
    def compiled(self) -> mujoco.MjModel:
        return build_model(self.model, self.boxes, self.maze, self.name)

    @property
    def spec(self) -> Spec:
        return self.rules.spec

    @cached_property
    def rules(self) -> Rules:
        self._check_numbers()
        name, model = self.name, self.compiled
        key = (
            -1
            if self.keyframe is None
            else find(model, "key", self.keyframe, f"{name}: `keyframe`")
        )
        action = read_part(self.action or {}, Action, f"{name}: [action]")
        controls, period = (
            Controls(model, key, f"{name}: `model`"),
            self.substeps * model.opt.timestep,
        )
        mode = choose_mode(model, controls, period, action, f"{name}: [action]")
        randomise = read_part(self.randomise or {}, Randomise, f"{name}: [randomise]")
        require_scalable(model, randomise, f"{name}: [randomise]")
        failures = Failures(model, self.fail, f"{name}: [fail]") if self.fail else None
        start, maze = self.start, None
        if isinstance(start, Mapping):
            start = Ranges(model, key, start, f"{name}: [start]")
        if self.maze is not None:
            where = f"{name}: [maze]"
            maze = MazeStart(model, key, read_part(self.maze, Maze, where), where)
        sees_activations = bool(model.na) and self._has_later_parts  # older runs did not
        observed, direct = self._try_hooks(start, key)
        own = activation_entries(model) if sees_activations else []
        return Rules(
            name=name,
            model=model,
            spec=self._spec(mode, observed + own + _remembered(mode, randomise)),
            substeps=self.substeps,
            key=key,
            start=None if isinstance(start, Ranges) else start,
            variation=Variation(start, randomise, direct),
            maze=maze,
            mode=mode,
            randomise=randomise,
            failures=failures,
            observe=self.observe,
            achieve=self.achieve,
            draw_goals=self.draw_goals,
            sees_activations=sees_activations,
            derived=self.derived or mode.derived or bool(failures and failures.derived),
            hold=self.hold or 1,
            min_distance=self.min_distance or 0.0,
        )

    def _check_numbers(self) -> None:
        options, defaults = self.options, TaskOptions()
        for name in FOR_ENVIRONMENTS:
            if getattr(options, name) != getattr(defaults, name):
                raise InputError(f"`{name}` is for Gymnasium environments; {self.name} is not one.")
        if self.substeps < 1 or self.max_steps < 1:
            raise InputError(f"{self.name}: `substeps` and `max_steps` must be at least 1.")
        hold, distance = 1 if self.hold is None else self.hold, self.min_distance or 0
        if not (isinstance(hold, Integral) and 1 <= hold <= self.max_steps):
            raise InputError(
                f"{self.name}: `hold` must be a count of actions from 1 to `max_steps`, "
                f"{self.max_steps}, not {hold}."
            )
        if not (isinstance(distance, Real) and 0 <= distance < np.inf):
            raise InputError(f"{self.name}: `min_distance` must be 0 or more, not {distance}.")
        if self.maze is not None and self.goal.size < 2:
            raise InputError(f"{self.name}: in a maze, `goal` must begin with an x and a y.")

    def _spec(self, mode: Direct, observed: list[str]) -> Spec:
        goal, options = self.goal, self.options
        if options.goal_threshold or options.goal_radius:
            goal = msgspec.structs.replace(
                goal, threshold=options.goal_threshold, radius=options.goal_radius
            )
        names = observed + self._entries(self.achieve, "achieved", goal.size)
        if not all(-len(names) <= entry < len(names) for entry in goal.entries):
            raise InputError(f"{self.name}: `goal` has `entries` past the state's {len(names)}.")
        return Spec(
            state_shape=[len(names)],
            observations="goal",
            action_low=mode.low.tolist(),
            action_high=mode.high.tolist(),
            max_steps=options.max_steps or self.max_steps,
            goal=goal,
            ends_at_goal=options.ends_at_goal is not False,
            success=options.success or "last",
            state_names=names,
            goal_names=[names[entry] for entry in goal.entries],
            action_names=mode.names,
            drive=mode.drive,
        )

    def _entries(self, hook: Callable[[Batch], Array], word: str, count: int) -> list[str]:
        if not isinstance(hook, Reader):
            return [f"{word}.{index}" for index in range(count)]
        joints = joint_entries(self.compiled) if hook.fields else []
        return joints + [str(quantity) for quantity in hook.quantities]

    def _try_hooks(self, start: StartHook | None, key: int) -> tuple[list[str], list[str]]:
        """The names of what is observed, and the fields of the model itself that `start` writes."""
        try:
            batch = Batch(self.compiled, 2, 1)
        except ValueError as error:
            raise InputError(f"{self.name}: `model` cannot run in a batch: {error}") from error
        random, direct = np.random.default_rng(0), []

        def begin() -> None:
            batch.reset(None, key, stage=mujoco.mjtStage.mjSTAGE_NONE)
            self._try("start", start, batch, np.arange(2), random)

        if start and not isinstance(start, Ranges):
            direct = direct_changes(self.compiled, begin, f"{self.name}: `start`")
        else:
            begin()
        if batch.models is not None:
            raise InputError(
                f"{self.name}: `start` calls set_models, and whole models cannot be saved with a "
                "run. Change their fields instead, through batch.expand."
            )
        observed = np.shape(self._try("observe", self.observe, batch))
        achieved = np.shape(self._try("achieve", self.achieve, batch))
        if len(observed) != 2 or observed[0] != 2:
            raise InputError(f"{self.name}: `observe` gave shape {observed} for 2 worlds.")
        if achieved != (2, self.goal.size):
            raise InputError(
                f"{self.name}: `achieve` gave shape {achieved} for 2 worlds, "
                f"and `goal` has {self.goal.size} entries."
            )
        with suppress(SimulationError):  # the worlds tell of it, with the mend
            batch.forward()
        for test in (False, True):
            achieved = self._try("achieve", self.achieve, batch)
            self._try("draw_goals", self.draw_goals, achieved, random, test)
        return self._entries(self.observe, "observation", observed[1]), direct

    def _try(self, name: str, hook: Callable[..., Any] | None, *arguments: Any) -> Any:
        """A hook's first call, so that a slip in it is told of by name."""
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
        return MujocoWorlds(self.rules, count, seed, test, threads)

    def diagnose(self) -> Findings:
        return diagnose(self.rules, self.subgoal)

    def screen(self) -> Findings:
        """A task with none of the later parts was once trained whatever its starts were."""
        return diagnose(self.rules, self.subgoal, lenient=not self._has_later_parts)

    @property
    def _has_later_parts(self) -> bool:
        parts = self.keyframe, self.hold, self.min_distance, self.action, self.fail, self.randomise
        return bool(self.boxes) or any(part is not None for part in (*parts, self.maze))

    def meter(self, worlds: Worlds) -> Motion:
        assert isinstance(worlds, MujocoWorlds)
        return Motion(worlds)


def build_model(
    source: ModelSource, boxes: Sequence[Table], maze: Table | None, name: str
) -> mujoco.MjModel:
    checked = [read_part(box, Box, f"{name}: [[box]] {n}") for n, box in enumerate(boxes, 1)]
    walls = None if maze is None else read_part(maze, Maze, f"{name}: [maze]")
    return build(source, checked, walls, name)


def _remembered(mode: Direct, randomise: Randomise) -> list[str]:
    """The names of the targets, and of the last actions, newest first."""
    ages = range(1, remembered_actions(mode, randomise.delay) + 1)
    return mode.target_names + [f"delayed.{age}.{name}" for age in ages for name in mode.names]
