"""A body that travels: on legs, wheels or rotors, or on slide joints that stand for them."""

from dataclasses import dataclass, replace
from typing import Any, Literal, NamedTuple

import numpy as np

from ...arrays import Array, Columns
from ..goals import NEAR, GoalCheck
from . import stride
from .role import Role, length, rotated

# What `BaseSenses` adds to the state, counted from the role's `first`.
HEIGHT, YAW, GRAVITY, GYRO, VELOCITY = 2, 3, slice(4, 7), slice(7, 10), slice(10, 14)
LIFT, SLIP, SENSES = 14, 15, 16
VELOCITIES = ("forward", "sideways", "climbing", "turning")
MOTIONS = ("forward", "sideways", "turning")
FAR = 5.0  # thresholds: the most that a layer above 0 is shown of the way over open floor


class Weights(NamedTuple):
    """In each step's reward. Speeds count in paces, and lengths in standing heights."""

    progress: float
    tilt: float
    alive: float = 0.0
    gait: float = 0.0


WEIGHTS = {
    "wheels": Weights(progress=0.5, tilt=2.0),
    "rotors": Weights(progress=0.5, tilt=0.5),
    "stride": Weights(progress=1.0, tilt=8.0, alive=0.5, gait=0.2),
    "biped": Weights(progress=1.0, tilt=4.0, alive=1.0, gait=0.3),
    # Legs that have no stride must be paid more to take a step, and to stay up.
    "legs": Weights(progress=1.0, tilt=4.0, alive=1.0, gait=0.6),
}
WOBBLE, JERK, FACING, TURNING = 0.005, 0.2, 0.3, 0.3
SLIPPING, CROUCHING, FIDGETING = 0.1, 4.0, 0.3
TRACKING, TRACKING_TURNS = 1.5, 0.75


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

    @property
    def _weights(self) -> Weights:
        return WEIGHTS[("biped" if self.posture else "stride") if self.stride else self.kind]

    def settings(self) -> dict[str, Any]:
        """Hindsight teaches standing still, and wild noise trips it. Balance needs calm critics."""
        values = {"discount": 0.95, "n_step": 3, "noise": 0.3, "random_rate": 0.0}
        bottom: dict[str, Any] = {"hindsight_share": 0.2, "noise_memory": 0.5}
        if self.kind == "legs":
            bottom |= {"twin_critics": True, "target_rate": 0.02}
        if self.suggests:  # free corrections soon undo the stride. The cost is of their mean
            bottom |= {"action_cost": round(len(self.stride[0]) / 6, 2)}
            values["noise"] = 0.2
        if self.posture:
            bottom = {"action_cost": round(len(self.actions) / 48, 2)} | bottom
            bottom["noise_memory"], values["noise"] = 0.0, 0.15 if self.suggests else 0.2
        return values | {name: {"bottom": value} for name, value in bottom.items()}

    def in_layer(self, index: int, space: GoalCheck, state_size: int) -> "Base":
        return replace(self, above=index > 0, goal=self.goal[: space.size])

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

    def hide(self, state_seen: Array, goal_seen: Array) -> None:
        if self.above and self.roams:
            state_seen[:], goal_seen[:] = False, self.obstacles
            state_seen[self._entries(0, 1)] = self.obstacles
        if self.above or not self.goal:
            return
        state_seen[:], goal_seen[:] = False, self.steers
        seen = [*self.joints, *self.speeds, *self.actions, *self.clock]
        seen += self._entries(GRAVITY, GYRO) if self.free or self.kind == "legs" else []
        if self.kind == "rotors" or not self.onboard:
            seen += self._entries(VELOCITY)
        if self.kind == "legs" and not self.onboard:
            seen += self._entries(HEIGHT)
        state_seen[seen] = True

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

    def critic_inputs(self, state: Array, way: Array, space: GoalCheck) -> list[Array]:
        if self.above:
            return []
        senses = self._senses(state)
        parts = [senses[:, VELOCITY], *[way] * self.steers]
        return parts + [senses[:, [HEIGHT, LIFT, SLIP]]] * (self.kind == "legs")

    def uprightness(self, state: Array) -> Array | float:
        if not (self.free or self.kind == "legs"):
            return 1.0
        return self._senses(state)[:, GRAVITY] @ np.array(self.upright, state.dtype)

    def distance(self, state: Array, way: Array, space: GoalCheck, usual: Array) -> Array:
        """Layer 0 is paid for its speed, in `reward`. Any further entries count as usual."""
        if self.above or not self.goal:
            return usual
        return length((way / space.tolerance)[:, len(self.goal) :])[:, 0]

    def reward(self, transitions: Columns, space: GoalCheck) -> Array | float:
        if self.above:
            return 0.0
        state, goal = transitions["next_state"], transitions["goal"]
        senses, reward = self._senses(state), np.zeros(len(state), state.dtype)
        moving = np.ones(len(state), bool)
        if self.steers:
            reward, moving = self._for_tracking(state, goal, space)
        elif self.goal:
            reward, moving = self._for_travel(transitions, space)
        last, before = np.split(state[:, self.actions], 2, axis=1)
        reward -= JERK * np.square(last - before).mean(axis=1)
        reward -= self._weights.tilt * (1 - self.uprightness(state))
        reward -= WOBBLE * np.square(senses[:, GYRO]).sum(axis=1)
        if self.kind != "legs":
            return reward
        reward -= CROUCHING * np.square((senses[:, HEIGHT] - self.height) / self.stature)
        reward -= SLIPPING * np.minimum(senses[:, SLIP] / self.pace, 2)
        reward -= FIDGETING * ~moving * np.tanh(np.abs(state[:, self.speeds]).mean(axis=1))
        if self.posture:  # or it braces itself, with its legs twisted or split, and never steps
            stance, costs = np.array(self.posture, state.dtype)
            strain = np.square(state[:, self.joints[: len(stance)]] - stance) @ costs
            reward -= np.minimum(strain, 1)
        if self.clock:  # one half of its feet is to rise over the other, in turn
            gap = moving * state[:, self.clock[0]] - senses[:, LIFT] / (0.1 * self.stature)
            reward -= self._weights.gait * np.minimum(np.square(gap), 4)
        return reward + self._weights.alive

    def augment(self, transitions: Columns, space: GoalCheck, random: np.random.Generator) -> None:
        """Half of them change left for right."""
        if self.above or not self.mirror or space.size > len(self.goal):
            return
        (entries, signs), chosen = self.mirror, random.random(len(transitions["goal"])) < 0.5
        lateral = ("y", "sideways", "turning") if self.front[0] else ("x", "forward", "turning")
        flips = np.where(np.isin(self.goal, lateral), -1, 1)
        action, size = transitions["action"][chosen], len(entries) - len(self.actions) // 2
        for name in ("state", "next_state"):
            state = transitions[name][chosen]
            mirrored = np.hstack([state[:, :size], action])[:, entries] * signs
            achieved = flips * space.project(state)
            state[:, :size], state[:, space.entries] = mirrored[:, :size], achieved
            transitions[name][chosen] = state
        transitions["action"][chosen] = mirrored[:, size:]
        transitions["goal"][chosen] *= flips

    def _for_travel(self, transitions: Columns, space: GoalCheck) -> tuple[Array, Array]:
        """The reward (n,), and where it has yet to arrive (n,)."""
        before, way = (
            self._way(state, space.difference(space.project(state), transitions["goal"]))
            for state in (transitions["state"], transitions["next_state"])
        )
        distance, radius = length(way)[:, 0], float(space.tolerance[0])
        speed = (length(before)[:, 0] - distance) / (self.pace * self.period)
        reward = self._weights.progress * np.minimum(speed, 2 - speed).clip(-2)
        if self.front:
            front = np.array(self.front, way.dtype)
            was, now = (
                np.arccos((each[:, :2] @ front / (length(each)[:, 0] + 1e-6)).clip(-1, 1))
                for each in (before, way)
            )
            turned = ((was - now) / (stride.TURN_RATE * self.period)).clip(-1, 1)
            facing = TURNING * turned - FACING * (1 - np.cos(now))
            reward += facing * (distance / radius - 1).clip(0, 1)
        # At the goal, it is to stop well inside.
        velocity = length(self._senses(transitions["next_state"])[:, VELOCITY][:, :3])[:, 0]
        arrived = self._weights.progress * (
            1.5 - distance / radius - np.minimum(velocity / self.pace, 1)
        )
        return np.where(distance > radius, reward, arrived), distance > radius

    def _for_tracking(self, state: Array, goal: Array, space: GoalCheck) -> tuple[Array, Array]:
        """The reward (n,), and where the command is not to stand (n,)."""
        errors = space.difference(space.project(state), goal) / space.tolerance
        turns = np.array([name == "turning" for name in self.goal])
        reward = np.zeros(len(state), state.dtype)
        for weight, part in ((TRACKING, ~turns), (TRACKING_TURNS, turns)):
            reward += weight * np.exp(-length(errors[:, : len(turns)][:, part])[:, 0] / 3)
        reward -= self._flies_level * np.abs(self._senses(state)[:, HEIGHT] - self.height)
        return reward, np.asarray((np.abs(goal) > space.tolerance / 2).any(axis=1))
