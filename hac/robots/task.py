"""A task on a MuJoCo model, made of a few batched hooks and the tables of a task file."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from numbers import Integral, Real
from typing import Any

import msgspec
import mujoco
import numpy as np
from mujoco.batch import Batch

from hac.arrays import Array
from hac.errors import InputError
from hac.mjcf.actuators import Controls, activation_entries
from hac.mjcf.anatomy import find
from hac.mjcf.model import ModelSource, text_of
from hac.mjcf.quantities import Reader
from hac.robots.checks.diagnosis import diagnose
from hac.robots.checks.hooks import entry_names, try_hooks
from hac.robots.scenes.assembly import assemble, build
from hac.robots.scenes.casting import Cast
from hac.robots.scenes.layout import as_table, lay_out
from hac.robots.scenes.starts import MazeStart, Ranges
from hac.robots.schema.parts import Action, Box, Maze, Randomise, read_part
from hac.robots.worlds.actions import choose_mode, describe
from hac.robots.worlds.batch import MujocoWorlds
from hac.robots.worlds.disturbances import pushed_dofs
from hac.robots.worlds.failures import Failures
from hac.robots.worlds.motion import Motion
from hac.robots.worlds.rules import Rules
from hac.robots.worlds.variation import StartHook, Variation, require_scalable
from hac.runtime.driving import Direct, Drivetrain, Offset
from hac.task.goals import GoalSpace
from hac.task.physics import SOURCE
from hac.task.spec import Spec
from hac.task.task import Findings, Task, TaskOptions
from hac.task.worlds import Worlds

Table = Mapping[str, Any]

positions_and_velocities = Reader([], ("qpos", "qvel"))


@dataclass(kw_only=True)
class MujocoTask(Task):
    """A goal-reaching task. Each step costs −1 until the end goal is reached, which ends it.

    Attributes:
        model: the path of an MJCF or .mjb file, an MjSpec, or a compiled model.
        substeps: physics steps per action.
        max_steps: actions per episode.
        goal: a table, as [goal] is. Or the space of end goals, with `achieve`.
        achieve: `(batch) -> (N, G)`, the goal that each world achieves now.
        observe: `(batch) -> (N, O)`. By default qpos and qvel.
        start: `(batch, worlds, random)` writes the first state of the worlds with those indices,
            and may change their models. Or a table of ranges, as [start] is.
        draw_goals: `(achieved (n, G), random, test) -> (n, G)`, end goals for worlds that start
            at `achieved`. By default they are uniform within the bounds of `goal`.
        derived: whether hooks read computed fields (xpos, sensors). False saves a physics pass.
        version, keyframe, hold, min_distance, on, released, action, fail, randomise, senses,
            handles, boxes, maze: as in a TOML file.
    """

    model: ModelSource
    substeps: int
    max_steps: int
    goal: Any
    achieve: Any = None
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
    version: int | None = None
    on: Mapping[str, str] | None = None
    released: bool = False
    senses: Table | None = None
    handles: Mapping[str, str] | None = None
    cast: Cast | None = field(default=None, repr=False)  # `laid_out` fills it in
    source: ModelSource | None = field(default=None, repr=False)  # of a `model` that it compiled

    def __getstate__(self) -> dict[str, Any]:
        """For worker processes. An MjSpec cannot be pickled, so it goes compiled."""
        state = {name: value for name, value in vars(self).items() if name != "rules"}
        return (
            state
            | {"source": None}
            | ({"model": self.compiled} if isinstance(self.model, mujoco.MjSpec) else {})
        )

    @cached_property
    def compiled(self) -> mujoco.MjModel:
        return build(self.model, *_checked(self.boxes, self.maze, self.name), self.name)

    def described(self) -> mujoco.MjSpec | None:
        """The scene with its boxes and walls, unless the task has it only in compiled form."""
        source = self.model if self.source is None else self.source
        if isinstance(source, mujoco.MjModel) and (text := text_of(source, SOURCE)):
            source = mujoco.MjSpec.from_string(text)
        return assemble(source, *_checked(self.boxes, self.maze, self.name), self.name)[0]

    @property
    def spec(self) -> Spec:
        return self.rules.spec

    @property
    def states_roles(self) -> bool:
        """Whether it is of version 2, or has a key that only those have."""
        new = {"turn", "opening", "delay_seconds", "push"}
        tables = [each for each in (self.action, self.randomise) if isinstance(each, Mapping)]
        keys = self.on, self.released, self.senses, self.handles, new & set().union(*tables)
        if self.version == 1 and any(keys):
            raise InputError(f"{self.name}: has keys of version 2. Set its `version` to 2.")
        if self.version not in (None, 1, 2):
            raise InputError(f"{self.name}: `version` is 1 or 2, not {self.version!r}.")
        return self.version == 2 or any(keys)

    @property
    def key(self) -> int:
        where = f"{self.name}: `keyframe`"
        return -1 if self.keyframe is None else find(self.compiled, "key", self.keyframe, where)

    def laid_out(self) -> "MujocoTask":
        """The same task with hooks in place of a table of goals, and with its roles."""
        task = self
        if isinstance(self.goal, GoalSpace) and self.achieve is None:
            raise InputError(f"{self.name}: a `goal` that is a GoalSpace needs `achieve`.")
        if isinstance(self.goal, GoalSpace) and self.states_roles and not self.cast:
            plain = self.observe is positions_and_velocities and not (self.subgoal or self.maze)
            if plain and (table := as_table(self, self.compiled)):
                task = replace(self, goal=table)
            elif self.on or self.released or self.senses or self.handles:
                raise InputError(
                    f"{self.name}: `on`, `released`, `senses` and `handles` need to know what the "
                    "goal is about. Give `goal` as a table, as in TOML, and leave out the hooks."
                )
        if isinstance(task.goal, GoalSpace):
            return task
        if not isinstance(task.goal, Mapping):
            raise InputError(f"{self.name}: `goal` is a table or a hac.GoalSpace.")
        return replace(
            task, model=self.compiled, source=self.model, **lay_out(task, self.compiled, self.key)
        )

    @cached_property
    def rules(self) -> Rules:
        if (task := self.laid_out()) is not self:
            return task.rules
        self._check_numbers()
        name, model, key = self.name, self.compiled, self.key
        tabletop = self.cast.tabletop if self.cast else None
        action = read_part(self.action or {}, Action, f"{name}: [action]")
        controls, period = (
            Controls(model, key, f"{name}: `model`"),
            self.substeps * model.opt.timestep,
        )
        mode = choose_mode(model, controls, period, action, f"{name}: [action]", bool(tabletop))
        randomise = read_part(self.randomise or {}, Randomise, f"{name}: [randomise]")
        require_scalable(model, randomise, f"{name}: [randomise]")
        failures = Failures(model, self.fail, f"{name}: [fail]") if self.fail else None
        start, maze = self.start, None
        if isinstance(start, Mapping):
            start = Ranges(model, key, start, f"{name}: [start]")
        if self.maze is not None:
            where = f"{name}: [maze]"
            maze = MazeStart(model, key, read_part(self.maze, Maze, where), where)
        sees_activations = bool(model.na) and self.has_later_parts  # older runs did not
        observed, direct = try_hooks(self, start)
        own = ["hand.bumped"] * bool(tabletop) + activation_entries(model) * sees_activations
        # The last action is kept even without a delay, so that a policy can be tested with one.
        drivetrain = Drivetrain(mode, max(randomise.delay[1], int(isinstance(mode, Offset))))
        if cast := self.cast:
            drivetrain = Drivetrain(mode, cast.remembered, 2 * np.pi * cast.cadence * period)
        spec = self._spec(mode, observed + own + drivetrain.names)
        spec.drive, spec.roles = (
            describe(mode, period, action),
            cast.roles(spec.state_names, mode) if cast else None,
        )
        if drivetrain.clock:  # the radians that it gains with each action
            spec.drive.details["clock"] = drivetrain.clock
        if steers := spec.steers:
            spec.ends_at_goal = False
        return Rules(
            name=name,
            model=model,
            spec=spec,
            substeps=self.substeps,
            key=key,
            start=None if isinstance(start, Ranges) else start,
            variation=Variation(start, randomise, direct),
            maze=maze,
            drivetrain=drivetrain,
            tabletop=tabletop,
            steers=steers,
            pushed=pushed_dofs(model, f"{name}: [randomise]") if randomise.push else [],
            randomise=randomise,
            failures=failures,
            observe=self.observe,
            achieve=self.achieve,
            draw_goals=self.draw_goals or (tabletop.draw_goals if tabletop else None),
            sees_activations=sees_activations,
            derived=self.derived or mode.derived or bool(failures and failures.derived),
            hold=self.hold or 1,
            min_distance=self.min_distance or 0.0,
        )

    def _check_numbers(self) -> None:
        options, defaults = self.options, TaskOptions()
        for name in ("env", "goal_entries", "goal_target", "moving_goal"):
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
        names = observed + entry_names(self.compiled, self.achieve, "achieved", goal.size)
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
        )

    @property
    def evaluation_worlds(self) -> int:
        return 100

    def worlds(self, count: int, seed: int, test: bool = False, threads: int = 1) -> MujocoWorlds:
        return MujocoWorlds(self.rules, count, seed, test, threads)

    def diagnose(self) -> Findings:
        self._refuse_unused_options()
        return diagnose(self.rules, self.laid_out().subgoal)

    def _refuse_unused_options(self) -> None:
        """Only in a new run, since those of earlier releases may have stored them."""
        for name in ("goal_offset", "goal_info", "desired_entries", "ignored_keys"):
            if getattr(self.options, name) is not None:
                raise InputError(f"`{name}` is for Gymnasium environments; {self.name} is not one.")

    def screen(self) -> Findings:
        """A task with none of the later parts was once trained whatever its starts were."""
        self._refuse_unused_options()
        return diagnose(self.rules, self.subgoal, lenient=not self.has_later_parts)

    @property
    def has_later_parts(self) -> bool:
        parts = self.keyframe, self.hold, self.min_distance, self.action, self.fail, self.randomise
        return bool(self.boxes or self.cast) or any(
            part is not None for part in (*parts, self.maze)
        )

    def meter(self, worlds: Worlds) -> Motion:
        assert isinstance(worlds, MujocoWorlds)
        return Motion(worlds)


def _checked(
    boxes: Sequence[Table], maze: Table | None, name: str
) -> tuple[list[Box], Maze | None]:
    checked = [read_part(box, Box, f"{name}: [[box]] {n}") for n, box in enumerate(boxes, 1)]
    walls = None if maze is None else read_part(maze, Maze, f"{name}: [maze]")
    return checked, walls
