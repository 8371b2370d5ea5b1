"""An upper layer that tries subgoals in a model of the layer below, and takes the best."""

from dataclasses import dataclass

import numpy as np

from ..arrays import Array
from .control import Actor
from .goals import GoalCheck
from .layer import Perceptron

# Of an offer's score, which counts attempts.
FAILURE_COST = 10.0
MOVING_BONUS = 0.3  # for each attempt's worth of travel, or it may lean on a wall for ever
GOAL_BONUS = 0.1  # for the goal itself, once that is within reach
# For each reach by which it leaves the straight line. Where nothing has been in the way, that
# line is a better guide than a critic is.
SWERVING_COST, OPEN_FLOOR_COST = 0.1, 2.0


@dataclass
class Places:
    """A place as the networks see it: in waves too, since values jump across a wall.

    Attributes:
        centre, scale: (D,) of the offset that stands for it.
        frequencies: (D, W) radians for each unit of that offset.
    """

    centre: Array
    scale: Array
    frequencies: Array

    learned = ("centre", "scale", "frequencies")

    def __call__(self, places: Array) -> Array:
        """(n, D + 2W) in float32, of places (n, D)."""
        offsets = ((places - self.centre) * self.scale).astype(np.float32)
        phases = offsets @ self.frequencies
        return np.concatenate([offsets, np.sin(phases), np.cos(phases)], axis=1)


@dataclass
class Wayfinder(Actor):
    """Its subgoal is whichever offer would leave it the fewest attempts from its goal.

    Attributes:
        subgoals: their space, which begins with a place of D entries.
        from_goal: their positions in its goal. What follows the place is passed down as it is.
        reach: (D,) the largest offset.
        offers: (K, D) offsets in units of reach. The step straight to the goal is offered too.
        critic: from a place's features to its embedding, where distances count attempts.
        model: from those and an offer to the chance of a failure, and the embedding's change.
        openness: (1,) the share of straight journeys that nothing has stopped.
    """

    subgoals: GoalCheck
    from_goal: list[int]
    reach: Array
    offers: Array
    features: Places
    critic: Perceptron
    model: Perceptron
    openness: Array

    def place(self, state: Array) -> Array:
        return state.take(self.reads(), axis=1)

    def embed(self, places: Array) -> Array:
        return self.critic(self.features(places))

    def best(self, here: Array, target: Array) -> tuple[Array, Array]:
        """The best offers (n, D) for going between places (n, D), and their scores (n,)."""
        way, offered = (target - here) / self.reach, len(self.offers) + 1
        beyond = np.amax(np.abs(way), axis=1, keepdims=True)
        straight = (way / np.maximum(beyond, 1))[:, None]
        offers = np.concatenate([straight, 0 * straight + self.offers], axis=1)
        each = np.arange(len(here)).repeat(offered)
        inputs = self.features(here).take(each, axis=0), offers.reshape(len(each), -1)
        outcomes = self.model(np.concatenate(inputs, axis=1).astype(np.float32))
        failures, changes = outcomes[:, 0].clip(0, 1), outcomes[:, 1:]
        gaps = (self.embed(here) - self.embed(target)).take(each, axis=0) + changes
        scores = np.linalg.norm(gaps, axis=1) - MOVING_BONUS * np.linalg.norm(changes, axis=1)
        scores = (scores + FAILURE_COST * failures).reshape(-1, offered)
        scores -= GOAL_BONUS * (beyond <= 1) * (np.arange(offered) == 0)
        cost = SWERVING_COST + OPEN_FLOOR_COST * self.openness**16
        scores += cost * np.linalg.norm(offers - straight, axis=2)
        least = np.amin(scores, axis=1, keepdims=True)
        chosen = (scores <= least)[:, :, None]
        return (chosen * offers).sum(axis=1) / chosen.sum(axis=1), least[:, 0]

    def choose(
        self, worlds: Array | slice, state: Array, goal: Array, under_test: Array
    ) -> tuple[Array, Array]:
        here, subgoal = self.place(state), goal.take(self.from_goal, axis=1)
        size = len(self.reach)
        subgoal[:, :size] = here + self.reach * self.best(here, subgoal[:, :size])[0]
        return subgoal, under_test

    def reads(self) -> list[int]:
        return self.subgoals.entries[: len(self.reach)]
