"""The controller of a bundle."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from ..arrays import Array
from ..errors import InputError
from . import packing
from .goals import GoalCheck
from .observations import Observations

LARGEST = 1e9  # of a reading or a goal, in any unit


@dataclass
class Contents:
    """Attributes:
    policy: a `Stack`.
    limits: (2, G) of the goals that it takes.
    wiring: on a MuJoCo task. On a Gymnasium task there are `observations` instead.
    """

    policy: Any
    space: GoalCheck
    limits: Array
    wiring: Any
    observations: Observations | None


class Controller:
    """From one robot's readings to its controls. The README beside it lists both.

    Attributes:
        description: the contents of description.json.
        period, substeps: the seconds, and the steps of the scene, that each call of `step` is for.
    """

    def __init__(self, folder: str | Path) -> None:
        folder = Path(folder).resolve()
        self.description = json.loads((folder / "description.json").read_bytes())
        self.period, self.substeps = (
            self.description["control_period"],
            self.description["substeps"],
        )
        self.contents: Contents = packing.load(folder / "policy.npz")
        self.policy, self.robot = self.contents.policy.policy(1), None
        if self.contents.wiring:
            from .wiring import Robot  # only this needs MuJoCo

            self.robot = Robot(self.contents.wiring, folder)
        self.reset()

    def reset(self) -> None:
        """Call before each episode."""
        self.policy.reset(np.ones(1, bool))
        self.goal: Array | None = None
        if self.robot:
            self.robot.reset()

    @property
    def subgoals(self) -> list[Array]:
        """What each layer is aiming at, from layer 0 up to the end goal."""
        return [] if self.goal is None else [goals[0] for goals in self.policy.subgoals]

    def simulation(self) -> tuple[Any, Any]:
        """The scene's MjModel, and an MjData at the start of an episode."""
        if not self.robot:
            raise InputError("A policy for a Gymnasium environment has no scene. See README.md.")
        return self.robot.simulation()

    def read(self, model: Any, data: Any) -> Array:
        """The readings of a simulation of the scene. It changes nothing."""
        if not self.robot:
            raise InputError("This policy has no scene. Give `step` the environment's observation.")
        if unknown := self.description["unknown_readings"]:
            raise InputError(
                f"The task's own Python worked out {', '.join(unknown)}, so `read` cannot. "
                "Give `step` the readings yourself."
            )
        return self.robot.read(model, data)

    def step(self, readings: Any, goal: Any = None, info: Any = None) -> Any:
        """The controls (nu,), to be held for one `period`. After an error, all is as it was.

        On a Gymnasium task it takes the observation, and any `info`, and gives the action.
        """
        if self.robot:
            readings, self.goal = self._numbers(readings, "readings"), self._goal(goal)
            return self.robot.controls(self.policy.act(self.robot.state(readings), self.goal[None]))
        observations = self.contents.observations
        assert observations
        goal, info = (None, goal) if isinstance(goal, Mapping) else (goal, info)
        if goal is None or isinstance(readings, Mapping):
            readings, own = observations.read(readings, info, self.goal)
            goal = own if goal is None else goal
        state, self.goal = self._numbers(readings, "readings"), self._goal(goal)
        return observations.write(self.policy.act(state[None], self.goal[None])[0])

    def _numbers(self, values: Any, field: str) -> Array:
        names = self.description[field]
        try:
            numbers = np.array(values, float, ndmin=1)
        except (TypeError, ValueError) as error:
            raise InputError(f"The {field} must be {len(names)} numbers: {error}") from error
        if values is None or numbers.shape != (len(names),):
            got = None if values is None else " × ".join(map(str, numbers.shape))
            listed = ", ".join(names)
            raise InputError(f"The {field} must be {len(names)} numbers, not {got}: {listed}.")
        if not (sound := np.abs(numbers) < LARGEST).all():
            raise InputError(
                f"In the {field}, {names[sound.argmin()]} is {numbers[sound.argmin()]}."
            )
        return numbers

    def _goal(self, values: Any) -> Array:
        goal, space = self._numbers(values, "goal"), self.contents.space
        low, high = self.contents.limits
        if (outside := (goal < low) | (goal > high)).any():
            beyond = np.abs(space.difference(space.confine(goal), goal)) > space.tolerance
            if (outside := outside & beyond).any():  # an angle may be in another turn
                at = int(outside.argmax())
                raise InputError(
                    f"In the goal, {self.description['goal'][at]} is {goal[at]:g}. The policy was "
                    f"trained for {space.low[at]:.4g} to {space.high[at]:.4g}."
                )
        return goal
