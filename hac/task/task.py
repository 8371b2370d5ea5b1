"""What every kind of task has in common."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple, Protocol, Self

import msgspec
import numpy as np

from hac.arrays import Array
from hac.settings import Count, Positive, Settings, Values, merge, plain
from hac.task.goals import GoalSpace
from hac.task.meters import ObjectsPlaced
from hac.task.spec import Spec
from hac.task.worlds import Step, Worlds

LISTS = ("goal_entries", "goal_target", "desired_entries", "goal_offset", "ignored_keys")


class TaskOptions(Settings):
    """Settings that change the task itself, or tell hac what it could not work out."""

    env: dict[str, Any] = msgspec.field(default_factory=dict)  # keywords for the environment
    max_steps: Count | None = None  # actions per episode
    goal_threshold: Positive | list[Positive] | None = None  # one number, or one per entry
    goal_radius: Positive | None = None  # in place of goal_threshold
    goal_entries: int | list[int] | None = None  # those of a plain observation that achieve goals
    goal_target: float | list[float] | None = None  # the values that they must reach, if fixed
    goal_info: str | None = None  # or the key of `info` that holds those values
    desired_entries: int | list[int] | None = None  # or their entries: there, or in the observation
    goal_offset: float | list[float] | None = None  # added to a goal that is found in those ways
    ignored_keys: str | list[str] | None = None  # of a dict observation, such as "sensors.clock"
    moving_goal: bool = False  # the end goal may change within an episode
    ends_at_goal: bool | None = None  # whether reaching the end goal ends the episode
    success: Literal["last", "ever"] | None = None  # at the goal on the last step, or on any

    def __post_init__(self) -> None:
        """One value stands for a list of one, which a shell would want quoted."""
        for name in LISTS:
            if not isinstance(value := getattr(self, name), list | None):
                setattr(self, name, value.split(",") if isinstance(value, str) else [value])


class Point(NamedTuple):
    """A place in the scene that goals speak of, by the state's entries for its x, y and z.

    A coordinate with no entry is that of `anchor`: "body.NAME", "site.NAME", or a number.
    """

    x: int | None
    y: int | None
    z: int | None = None
    anchor: str | float = 0.0

    def locate(self, data: Any, wanted: dict[int, float], state: Array) -> Array:
        """Where it is (3,) in an MjData if the state's entries took their `wanted` values."""
        if isinstance(self.anchor, str):
            kind, _, name = self.anchor.partition(".")
            place = np.array(getattr(data, kind)(name).xpos)
        else:
            place = np.full(3, self.anchor)
        for axis, entry in enumerate(self[:3]):
            if entry is not None:
                place[axis] = wanted.get(entry % len(state), state[entry])
        return place


class Walker(Settings):
    """Where the state speaks of a body on a free joint, whose own x and y begin the goal."""

    orientation: int  # the first of four entries: its quaternion, as w, x, y, z
    velocity: int | None = None  # the first of two: its x and y velocity, in the world's frame
    hidden: list[int] = []  # the entries that tell its place or heading, or of things around it
    heading: bool = True  # if not, `orientation` begins three: the world's z axis in its own frame


class Findings(NamedTuple):
    problems: list[str]  # these would spoil training
    warnings: list[str]  # these may be meant


class Meter(Protocol):
    """Further figures about a test."""

    def add(self, step: Step, active: Array) -> None:
        """Called after each step, before any reset. It counts in the `active` worlds (N,)."""

    def summary(self) -> dict[str, Any]: ...


@dataclass(kw_only=True)
class Task(ABC):
    """A problem to learn.

    Attributes:
        subgoal: the space in which layers set subgoals. By default the end goal's quantities.
        speed: how far each subgoal entry can move in one action. By default it is measured.
        hand: where the goal is an object's place, the state's entries for the hand that moves it,
            in the order of the goal's first entries. By default they are looked for.
        walker: whether it is a robot on a free joint whose goal is its own x and y.
        settings: recommended settings, in sections named "hac", "hac-k1", "hac-paper", "ppo"…
        points: where in the scene to draw goals.
        joints: which joint each entry of the state turns, to draw goals as ghost poses.
        navigation: whether the whole robot travels over a floor plan to the first point. It is
            then drawn from above, and learns as a traveller does (docs/hac.md).
        camera: x, y and z to look at, then distance, azimuth and elevation (degrees).
        expert: scripted actions (N, A) for states (N, S) and end goals (N, G).
    """

    name: str = ""
    subgoal: GoalSpace | None = None
    speed: Sequence[float] | None = None
    hand: Sequence[int] | None = None
    walker: bool | Walker | None = None
    settings: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    points: Sequence[Point] = ()
    joints: Mapping[int, str] = field(default_factory=dict)
    navigation: bool = False
    camera: tuple[float, float, float, float, float, float] | None = None
    expert: Callable[[Array, Array], Array] | None = None
    options: TaskOptions = field(default_factory=TaskOptions)

    @property
    @abstractmethod
    def spec(self) -> Spec: ...

    @abstractmethod
    def worlds(self, count: int, seed: int, test: bool = False, threads: int = 1) -> Worlds:
        """`count` simulations, each at the start of an episode. `test` chooses the test goals."""

    @property
    @abstractmethod
    def evaluation_worlds(self) -> int:
        """How many worlds it is worth making for an evaluation."""

    def worlds_to_evaluate(self, count: int, threads: int) -> Worlds:
        """Those by which a run stops and chooses a checkpoint. They play no suite's fixed tasks."""
        return self.worlds(count, 0, True, threads)

    def observing(self, spec: Spec) -> Self:
        """The task with the state that a policy for `spec` was trained on, if it can give that."""
        return self

    def diagnose(self) -> Findings:
        """What `hac check` says of this kind of task, beyond the contract that all of them keep."""
        return Findings([], [])

    def screen(self) -> Findings:
        """The quick part of `diagnose`, for a new run. A problem here stops it from starting."""
        return Findings([], [])

    def meter(self, worlds: Worlds) -> Meter | None:
        """What measures a test in these worlds, if anything more than the score does."""
        goal, roles = self.spec.goal, self.spec.roles
        return ObjectsPlaced(goal) if goal and roles and roles.objects else None

    def recommended(self, *sections: str) -> Values:
        """The named sections of `settings`, merged in order."""
        return merge(*(plain(self.settings.get(section, {})) for section in sections))
