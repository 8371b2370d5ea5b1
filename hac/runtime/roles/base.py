"""A body that travels: on legs, wheels or rotors, or on slide joints that stand for them."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from ...arrays import Array
from ..goals import NEAR, GoalCheck
from . import stride
from .role import Role, length, rotated

# What `BaseSenses` adds to the state, counted from the role's `first`.
HEIGHT, YAW, GRAVITY, GYRO, VELOCITY = 2, 3, slice(4, 7), slice(7, 10), slice(10, 14)
LIFT, SLIP, SENSES = 14, 15, 16
VELOCITIES = ("forward", "sideways", "climbing", "turning")
MOTIONS = ("forward", "sideways", "turning")
FAR = 5.0  # thresholds: the most that a layer above 0 is shown of the way over open floor


@dataclass
class Base(Role):
    """Attributes:
    first: the entry of the state at which its senses begin.
    joints, speeds: the entries for its joints' positions, where they are bounded, and speeds.
    actions: the entries for its last action, and then for the one before.
    clock: the entries for the sine and cosine of its gait's phase, if it has feet to pair.
    goal: what the first entries of the layer's goal are: among x, y and z, or `VELOCITIES`.
    upright: (3,) the direction of gravity in its own frame, at rest.
    front: (2,) the direction in which it travels best, from its heading. Empty if it has none.
    height: of its origin at the start, and `stature` of that above the floor, in metres.
    pace: a comfortable speed, in m/s. `period` is the seconds that an action lasts.
    free: whether it is on a free joint, so that its actions turn with it.
    onboard: whether layer 0's actor sees only what the robot itself can measure.
    obstacles: whether there is anything to go round.
    stride: (5, A) of a plain gait, as `strides.stride_of` gives it. Empty if it has none.
    posture: for a biped, the stance of its first J `joints` and the cost of leaving it: (2, J).
    mirror: for a symmetric biped, (2, S + A) as `mirrors.mirror_of` gives it.
    """

    kind: Literal["legs", "wheels", "rotors"]
    first: int
    joints: list[int]
    speeds: list[int]
    actions: list[int]
    clock: list[int]
    goal: list[str]
    upright: list[float]
    front: list[float]
    height: float
    stature: float
    pace: float
    period: float
    free: bool
    onboard: bool
    obstacles: bool
    stride: list[list[float]]
    posture: list[list[float]]
    mirror: list[list[int]]
    above: bool = False  # it is the role of a layer above 0

    @property
    def steers(self) -> bool:
        return bool(self.goal) and self.goal[0] in VELOCITIES

    @property
    def roams(self) -> bool:
        return bool(self.goal) and not self.steers

    @property
    def frames_goal(self) -> bool:
        return bool(self.goal) and not (self.above and (self.obstacles or self.steers))

    @property
    def sees_achieved(self) -> bool:
        return not self.steers

    @property
    def suggests(self) -> bool:
        return bool(self.stride and self.goal) and not self.above

    def _entries(self, *parts: int | slice) -> list[int]:
        entries = np.arange(self.first, self.first + SENSES)
        return [int(entry) for part in parts for entry in np.atleast_1d(entries[part])]

    def _senses(self, state: Array) -> Array:
        return state[:, self.first : self.first + SENSES]

    @property
    def _flies_level(self) -> bool:
        """Its goals have no height, so it keeps the one that it starts at."""
        return self.kind == "rotors" and bool(self.goal) and "z" not in self.goal

    def reads(self) -> list[int]:
        entries = self._entries(GRAVITY) if self.free or self.kind == "legs" else []
        if self.above:
            return entries
        headed = self.roams if self.free else self.steers
        return entries + self._entries(*[YAW] * headed, *[HEIGHT] * self._flies_level)

    def _way(self, state: Array, way: Array) -> Array:
        """To a place (n, 3), in the frame in which it acts. It is level, unless the robot flies."""
        senses = self._senses(state)
        chosen = np.array([[axis == each for axis in "xyz"] for each in self.goal], np.float32)
        ahead = way[:, : len(self.goal)] @ chosen
        if self._flies_level:
            ahead[:, 2] = self.height - senses[:, HEIGHT]
        yaw = senses[:, YAW]
        return rotated(ahead, np.cos(yaw), -np.sin(yaw)) if self.free else ahead

    def inputs(self, state: Array, way: Array, space: GoalCheck) -> list[Array]:
        if not self.frames_goal:
            return []
        if self.above:  # however far off the goal is, the subgoal lies straight towards it
            way = way / np.maximum(length(way / space.tolerance) / FAR, 1)
            return [way, np.tanh(way / space.near)]
        if self.steers:
            yaw, height = (self._senses(state)[:, [part]] for part in (YAW, HEIGHT))
            parts = [np.tanh(self.height - height)] * self._flies_level
            parts += [np.cos(yaw), np.sin(yaw)] * (not self.free)
            return parts + self._stepping(state, way, space)
        ahead, rest = self._way(state, way) / space.near[0], slice(len(self.goal), None)
        distance = length(ahead)
        parts = [ahead / np.maximum(distance, 1 / NEAR), np.minimum(distance, 1)]
        parts.append(np.tanh(way[:, rest] / space.near[rest]))
        return parts + self._stepping(state, way, space)

    def _effort(self, state: Array, way: Array, space: GoalCheck) -> Array:
        """How much (n, 1) of its stride it takes."""
        if self.steers:
            return (2 * length((way + space.project(state)) / space.tolerance) - 0.5).clip(0, 1)
        last = state[:, self.actions[: len(self.actions) // 2]]
        return stride.going(length(way / space.tolerance), last)

    def _stepping(self, state: Array, way: Array, space: GoalCheck) -> list[Array]:
        """The stride at this phase of the clock, for a command or for the way to a place."""
        if not self.suggests:
            return []
        if self.steers:
            chosen = np.array([[name == each for each in MOTIONS] for name in self.goal], "f4")
            velocity = (way + space.project(state))[:, : len(chosen)] @ chosen
        else:
            ahead, radius = self._way(state, way)[:, :2], float(space.tolerance[0])
            velocity = stride.velocity_towards(ahead, radius, self.pace, self.front)
        effort = self._effort(state, way, space)
        return [stride.actions(self.stride, state[:, self.clock], effort, velocity)]

    def overrule(self, state: Array, goal: Array, space: GoalCheck, unit: Array) -> Array:
        """Where it takes no stride it holds its stance, since corrections would only fidget."""
        if not self.suggests or self.posture:  # a biped must go on balancing
            return unit
        way = space.difference(space.project(state), goal)
        return np.where(self._effort(state, way, space) > 0, unit, 0 * unit)

    def uprightness(self, state: Array) -> Array | float:
        if not (self.free or self.kind == "legs"):
            return 1.0
        return self._senses(state)[:, GRAVITY] @ np.array(self.upright, state.dtype)
