"""What an agent knows of a task. It is data, so it travels in checkpoints."""

import math
from collections.abc import Mapping
from functools import cached_property, reduce
from operator import getitem
from typing import Any, Literal

import msgspec
import numpy as np

from hac.acting.roles.base import Base
from hac.acting.roles.grasp import Grasp, Gripper, Object
from hac.arrays import Array
from hac.errors import InputError
from hac.sim.goals import GoalSpace


class Player(msgspec.Struct, forbid_unknown_fields=True):
    """One agent of a multi-agent task. States and actions hold the players' side by side."""

    name: str
    observation_size: int
    action_size: int


class Drive(msgspec.Struct, kw_only=True, forbid_unknown_fields=True):
    """How actions become a MuJoCo model's controls."""

    period: float  # seconds for each action
    mode: str = "direct"
    scale: list[float] = []  # for each action
    starting_controls: list[float] = []
    details: dict[str, Any] = {}  # whatever else the mode needs, such as the `site` of a hand


class Part(msgspec.Struct, forbid_unknown_fields=True):
    """One leaf of an observation that is a dict or a tuple."""

    path: list[str | int]  # the keys that lead to it
    choices: int = 0  # where it is discrete, and so becomes one-hot
    first_choice: int = 0

    @property
    def name(self) -> str:
        return ".".join(map(str, self.path))

    def read(self, observation: Any) -> Array:
        try:
            value = reduce(getitem, self.path, observation)
        except (KeyError, IndexError, TypeError) as error:
            got = _keys(observation)
            raise InputError(f"The observation has no `{self.name}`: got {got}.") from error
        return _one_hot(value, self.choices, self.first_choice) if self.choices else value


class GoalSource(msgspec.Struct, kw_only=True, forbid_unknown_fields=True):
    """Where the end goal is, when there is no `desired_goal`."""

    info: str | None = None  # a key of `info`. Without it, the goal is cut out of the observation
    entries: list[int]
    offset: list[float]  # added to them

    def read(self, values: Any) -> Array:
        values = np.asarray(values, float).ravel()
        if len(values) <= max(self.entries):
            where = f"info[{self.info!r}]" if self.info else "The observation"
            raise InputError(f"{where} has {len(values)} entries, too few to hold the goal.")
        return values[self.entries] + self.offset


class Roles(msgspec.Struct, kw_only=True, forbid_unknown_fields=True):
    """What a task states of its robot and its objects. Each role is a file of `acting/roles`."""

    base: Base | None = None
    hand: Gripper | None = None
    objects: list[Object] = []  # those that the hand is to grip and move
    grasp: Grasp | None = None  # in the task that layer 0 is then given: see `Grasp`


class Spec(msgspec.Struct, kw_only=True, forbid_unknown_fields=True, dict=True):
    """The shapes and rules of a task. A goal environment's state ends with `achieved_goal`."""

    state_shape: list[int]
    observations: Literal["box", "goal", "discrete", "pixels", "players"] = "box"
    parts: list[Part] = []  # what the state is made of, if not `observation` and `achieved_goal`
    stacked_frames: bool = False  # the first axis of pixels is time
    action_low: list[float] = []  # empty when actions are discrete
    action_high: list[float] = []
    double_actions: bool = False  # the environment takes float64, not float32
    choices: int = 0  # how many discrete actions there are; 0 when they are continuous
    first_choice: int = 0
    first_observation: int = 0
    max_steps: int | None = None
    goal: GoalSpace | None = None
    fixed_goal: list[float] = []  # the end goal, where observations carry none
    goal_source: GoalSource | None = None
    ends_at_goal: bool = False
    success: Literal["last", "ever"] = "last"  # when in an episode the goal must be reached
    players: list[Player] = []
    # What each entry is. They are empty where the task does not say.
    state_names: list[str] = []
    goal_names: list[str] = []
    action_names: list[str] = []
    drive: Drive | None = None
    roles: Roles | None = None  # where the task states none, they are guessed

    @property
    def state_size(self) -> int:
        return math.prod(self.state_shape)

    @property
    def goal_size(self) -> int:
        return self.goal.size if self.goal else 0

    @property
    def action_size(self) -> int:
        return len(self.action_low)

    @cached_property
    def action_frame(self) -> tuple[Array, Array]:
        """The centre and half-range (A,) of continuous actions."""
        low, high = np.array(self.action_low), np.array(self.action_high)
        return (high + low) / 2, (high - low) / 2

    def from_unit(self, actions: Array) -> Array:
        """Actions (..., A) in [−1, 1], in the task's own range."""
        centre, half_range = self.action_frame
        return centre + half_range * actions

    def to_unit(self, actions: Array) -> Array:
        """The inverse of `from_unit`."""
        centre, half_range = self.action_frame
        return (actions - centre) / np.where(half_range > 0, half_range, 1)

    def read(
        self, observation: Any, info: Any = None, last_goal: Array | None = None
    ) -> tuple[Array, Array]:
        """One Gymnasium or PettingZoo observation, as a new state and an end goal (G,).

        A goal that comes in `info` may come only once, and then `last_goal` stands.
        """
        try:
            state, goal = self._state(observation), np.array(self.fixed_goal)
            if self.observations == "goal":
                goal = _join(observation, ["desired_goal"])
            elif (source := self.goal_source) and not source.info:
                state, goal = np.delete(state, source.entries), source.read(state)
            elif source and info and source.info in info:
                goal = source.read(info[source.info])
            elif source and last_goal is None:
                raise InputError(
                    f"The goal comes in info[{source.info!r}], so an episode's first observation "
                    "needs the `info` that `reset` gave with it."
                )
            elif source:
                goal = np.array(last_goal)
        except InputError:
            raise
        except (TypeError, ValueError) as error:
            raise InputError(
                f"The observation, a {type(observation).__name__}, is not made of the numbers that "
                f"`observation_space` declares ({error})."
            ) from error
        if list(state.shape) != self.state_shape or len(goal) != self.goal_size:
            raise InputError(
                f"The observation gives a state of shape {list(state.shape)} and a goal of "
                f"{len(goal)}, where {self.state_shape} and {self.goal_size} are expected."
            )
        return state, goal

    def _state(self, observation: Any) -> Array:
        if self.parts:
            leaves = [part.read(observation) for part in self.parts]
            return np.concatenate(leaves, axis=None, dtype=float)
        if self.observations == "pixels":
            return np.array(observation, np.uint8)
        if self.observations == "discrete":
            return _one_hot(observation, self.state_size, self.first_observation)
        if self.observations == "goal":
            return _join(observation, ["observation", "achieved_goal"])
        if self.observations == "players":
            return _join(observation, [player.name for player in self.players])
        return np.asarray(observation, float).flatten()

    def not_finite(self, state: Array, goal: Array) -> str | None:
        """The first entry of a state or its goal (G,) that is NaN or infinite, in words."""
        for name, values in (("state", state), ("goal", goal)):
            if values.dtype.kind == "f" and not (finite := np.isfinite(values)).all():
                entry = int(finite.argmin())
                names = getattr(self, f"{name}_names")
                known = f" ({names[entry]})" if names else ""
                return f"{values[entry]} in entry {entry}{known} of the {name}"
        return None

    def write(self, action: Array) -> Any:
        """One action, as the environment takes it."""
        if self.choices:
            return int(action) + self.first_choice
        if self.double_actions:
            action = np.clip(action, self.action_low, self.action_high)  # against rounding
        else:
            action = action.astype(np.float32)
        if not self.players:
            return action
        ends = np.cumsum([player.action_size for player in self.players])
        names = [player.name for player in self.players]
        return dict(zip(names, np.split(action, ends[:-1]), strict=True))

    def describe_goal(self) -> str:
        """The rule of success, in words."""
        assert self.goal
        goal = self.goal
        within = f"a radius of {goal.radius}" if goal.radius else goal.tolerance.round(6).tolist()
        if len(goal.groups) > 1:
            within = f"{within} for each of {len(goal.groups)} objects"
        when = "on the last step" if self.success == "last" else "on any step"
        if self.ends_at_goal and self.success == "last":
            when = "which ends the episode"
        if self.roles and self.roles.base and self.roles.base.steers:
            when = "on average after the first second"
        return f"{goal.size} entries within {within}, {when}"

    def mismatch(self, other: "Spec") -> str | None:
        """Why a policy for this spec cannot act on `other`, if it cannot."""
        for field in ("state_shape", "action_size", "choices", "goal_size"):
            if getattr(self, field) != getattr(other, field):
                mine, theirs = getattr(self, field), getattr(other, field)
                return f"its {field.replace('_', ' ')} is {mine}, and the task's is {theirs}"
        for part in ("action", "goal", "state"):
            names = getattr(self, f"{part}_names"), getattr(other, f"{part}_names")
            for entry, (mine, theirs) in enumerate(zip(*names, strict=False)):
                if mine != theirs and _is_telling(mine) and _is_telling(theirs):
                    return f"entry {entry} of its {part} is {mine}, and the task's is {theirs}"
        return None


def _join(observation: Any, keys: list[str]) -> Array:
    try:
        return np.concatenate([observation[key] for key in keys], axis=None, dtype=float)
    except (KeyError, IndexError, TypeError) as error:
        got = _keys(observation)
        raise InputError(f"The observation must be a dict with {keys}, got {got}.") from error


def _is_telling(name: str) -> bool:
    """Entries that come from a hook, or from an unnamed part of a model, are only numbered."""
    return not (name.startswith(("observation.", "achieved.")) or "#" in name)


def _keys(observation: Any) -> Any:
    return list(observation) if isinstance(observation, Mapping) else type(observation).__name__


def _one_hot(value: Any, choices: int, first: int) -> Array:
    return 1.0 * (np.arange(choices) == int(np.asarray(value).item()) - first)
