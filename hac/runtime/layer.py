"""A learned layer as it acts: inputs from a state and a goal, its actor, and what that chose."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ..arrays import Array
from .control import Actor
from .goals import GoalCheck
from .roles.role import Role


@dataclass
class Perceptron:
    """Inputs (n, F) to outputs (n, A). Weights are (outputs, inputs)."""

    weights: list[Array]
    biases: list[Array]
    rectified: bool = True  # or else its activation is tanh

    def __call__(self, inputs: Array) -> Array:
        for weight, bias in zip(self.weights[:-1], self.biases, strict=False):
            inputs = inputs @ weight.T
            inputs += bias
            inputs = np.maximum(inputs, 0) if self.rectified else np.tanh(inputs)
        return inputs @ self.weights[-1].T + self.biases[-1]


def standardised(features: Array, mean: Array, scale: Array, limit: Array | float) -> Array:
    """(n, F) in float32."""
    kind = np.result_type(features.dtype, np.float32)
    scaled = (features - mean.astype(kind, copy=False)) * scale.astype(kind, copy=False)
    return np.minimum(np.maximum(scaled, -limit), limit).astype(np.float32, copy=False)


@dataclass
class Encoding:
    """What an actor sees, and what its choices in [−1, 1] stand for.

    Attributes:
        space: of the layer's goals.
        state_entries, goal_entries: those that it sees as they are.
        differences: whether it sees the way to the goal, where no role frames that.
        frequencies: (octaves, G) radians for each unit of a goal's entries.
        centre, half_range: (A,) of its actions.
        origin: the space of its subgoals, if they are offsets from where it is.
    """

    space: GoalCheck
    roles: list[Role]
    state_entries: Array
    goal_entries: Array
    differences: bool
    frequencies: Array
    centre: Array
    half_range: Array
    origin: GoalCheck | None

    def reads(self) -> list[int]:
        entries = [entry for role in self.roles for entry in role.reads()]
        sees = all(role.sees_achieved for role in self.roles)
        return self.state_entries.tolist() + entries + self.space.entries * sees

    def features(self, state: Array, goal: Array) -> list[Array]:
        """Blocks (n, ·) of the actor's inputs, before scaling."""
        parts = [state.take(self.state_entries, axis=1), goal.take(self.goal_entries, axis=1)]
        achieved = self.space.project(state)
        way = self.space.difference(achieved, goal)
        parts += [part for role in self.roles for part in role.inputs(state, way, self.space)]
        if any(role.frames_goal for role in self.roles):
            return parts
        if self.differences:
            parts += [way, np.tanh(way / self.space.near)]
        for place in (achieved, goal) if self.frequencies.size else ():
            # Walls make values jump between near places, which is slow to learn from x and y.
            phases = (place[:, None] * self.frequencies).reshape(len(place), -1)
            parts += [np.sin(phases), np.cos(phases)]
        return parts

    def from_unit(self, state: Array, unit: Array) -> Array:
        """Motor actions or subgoals (n, A)."""
        for role in self.roles:
            unit = role.to_world(state, unit)
        return (self.origin.project(state) if self.origin else self.centre) + self.half_range * unit

    def to_unit(self, state: Array, action: Array) -> Array:
        """The inverse of `from_unit`, in float32. A hindsight action may lie beyond ±1."""
        if self.origin:
            offset = self.origin.difference(self.origin.project(state), action)
        else:
            offset = action - self.centre
        unit = offset / np.where(self.half_range > 0, self.half_range, 1)
        for role in self.roles:
            unit = role.from_world(state, unit)
        return (unit.clip(-2, 2) if self.origin else unit).astype(np.float32)


@dataclass
class Greedy(Actor):
    """An actor-critic layer's actor. It tests nothing of its own accord.

    Attributes:
        scaling: the mean, scale and limit (F,) of its inputs, unless they go in as they are.
        skip: these outputs have those inputs added to them.
    """

    encoding: Encoding
    scaling: list[Array]
    network: Callable[[Array], Array]
    skip: tuple[list[int], list[int]]

    def unit(self, state: Array, goal: Array) -> Array:
        """Its choices (n, A) in [−1, 1]."""
        features = np.concatenate(self.encoding.features(state, goal), axis=1)
        inputs = standardised(features, *self.scaling) if self.scaling else features.astype("f4")
        outputs, (added_to, added) = self.network(inputs), self.skip
        if added:
            outputs[:, added_to] += inputs[:, added]
        unit = np.tanh(outputs)
        for role in self.encoding.roles:
            unit = role.overrule(state, goal, self.encoding.space, unit)
        return unit

    def choose(
        self, worlds: Array | slice, state: Array, goal: Array, under_test: Array
    ) -> tuple[Array, Array]:
        return self.encoding.from_unit(state, self.unit(state, goal)), under_test

    @property
    def roams(self) -> bool:
        return any(role.roams for role in self.encoding.roles)

    def reads(self) -> list[int]:
        return self.encoding.reads()
