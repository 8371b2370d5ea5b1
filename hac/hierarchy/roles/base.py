"""How a base is rewarded for travelling, and what its networks are not shown."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from hac.arrays import Array, Columns
from hac.hierarchy.roles.lessons import Lessons
from hac.runtime.goals import GoalCheck
from hac.runtime.roles import stride
from hac.runtime.roles.base import GRAVITY, GYRO, HEIGHT, LIFT, SLIP, VELOCITY, Base
from hac.runtime.roles.role import length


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


class BaseLessons(Base, Lessons):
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

    def in_layer(self, index: int, space: GoalCheck, state_size: int) -> "BaseLessons":
        return replace(self, above=index > 0, goal=self.goal[: space.size])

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

    def critic_inputs(self, state: Array, way: Array, space: GoalCheck) -> list[Array]:
        if self.above:
            return []
        senses = self._senses(state)
        parts = [senses[:, VELOCITY], *[way] * self.steers]
        return parts + [senses[:, [HEIGHT, LIFT, SLIP]]] * (self.kind == "legs")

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
