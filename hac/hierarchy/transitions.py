"""The three kinds of transition, as pure functions on rows.

A row is `state`, `action`, `next_state` and `goal`, with `missed` for a failed subgoal test and
`failed` for an episode that ended badly. A `Scoring` gives any row its reward and discount.
"""

from dataclasses import dataclass

import numpy as np

from hac.arrays import Array, Columns
from hac.hierarchy import walking
from hac.hierarchy.control import Attempts
from hac.learn.table import select
from hac.sim.goals import GoalSpace
from hac.sim.task import Walker

TILT_COST = 0.5  # for lying on its side
NEAR_HAND = 3.0  # thresholds from the object, past which the hand's way counts less and less


def hindsight_actions(attempts: Attempts, failed: Array, subgoals: GoalSpace | None) -> Columns:
    """A row for every attempt, as though the layer had asked for what the layer below did.

    `subgoals` is None for layer 0, which keeps its real action.
    """
    action = attempts.action
    if subgoals:
        achieved = subgoals.project(attempts.next_state)
        action = np.where(attempts.subgoal_reached[:, None], action, achieved)
    return {
        "state": attempts.state,
        "action": action,
        "next_state": attempts.next_state,
        "goal": attempts.goal,
        "missed": np.zeros(len(action), bool),
        "failed": failed,
    }


def subgoal_tests(attempts: Attempts, rows: Columns) -> Columns:
    """From the attempts' hindsight-action rows, one for each tested subgoal that was missed."""
    return select(rows | {"action": attempts.action, "missed": attempts.missed}, attempts.missed)


def hindsight_goals(rows: Columns, states: Array, space: GoalSpace) -> Columns:
    """The same rows, as though their goals had been these reached states: (n, S), or one (S,)."""
    return rows | {"goal": np.broadcast_to(space.project(states), rows["goal"].shape)}


def holding_goals(rows: Columns, space: GoalSpace, random: np.random.Generator) -> Array:
    """Goals (n, G) that the rows meet as they begin, each a little way towards another row's."""
    achieved = space.project(rows["state"])
    way = space.difference(achieved, np.roll(rows["goal"], 1, axis=0))
    way /= np.linalg.norm(way / space.tolerance, axis=1, keepdims=True).clip(1)
    return np.asarray(achieved + way * random.random((len(way), 1)))


@dataclass(frozen=True)
class SparseScoring:
    """The paper's: −1 until the goal is reached. Running out of time is no terminal."""

    space: GoalSpace
    discount: float
    floor: float
    miss_penalty: float
    miss_is_final: bool
    goes_on: bool  # reaching the goal does not end the episode, so the goal must be held

    def __call__(self, rows: Columns) -> tuple[Array, Array]:
        """The reward (n,) and discount (n,) of each row, for the goal that it has now."""
        reached = self.space.reached(self.space.project(rows["next_state"]), rows["goal"])
        missed, failed = rows["missed"], rows["failed"]
        reward = reached - np.float32(1)
        stops = failed if self.goes_on else failed | reached
        if self.miss_is_final:
            reward[missed] = 0
            stops = stops | missed
        reward[missed] -= self.miss_penalty
        reward[failed] = self.floor  # so that ending early never looks better than going on
        return reward, np.float32(self.discount) * ~stops


@dataclass(frozen=True)
class ProgressScoring:
    """`gain` for each threshold by which a row nears its goal, and 1 for ending there.

    Reaching the goal stops nothing, so a layer learns to arrive and to stay. An object's rows also
    score the hand's progress towards it, and a walker's lose a little for tilting.
    """

    space: GoalSpace
    discount: float
    floor: float
    miss_penalty: float
    gain: float
    end_space: GoalSpace
    hand: list[int]
    walker: Walker | None
    upright: list[float]

    def __call__(self, rows: Columns) -> tuple[Array, Array]:
        """The reward (n,) and discount (n,) of each row, for the goal that it has now."""
        after, goal = rows["next_state"], rows["goal"]
        reward = self.gain * (self._distance(rows["state"], goal) - self._distance(after, goal))
        reward += self.space.reached(self.space.project(after), goal)
        reward -= self.miss_penalty * rows["missed"]
        if self.walker:
            reward -= TILT_COST * (1 - walking.uprightness(self.walker, self.upright, after))
        reward[rows["failed"]] = self.floor
        return reward.astype(np.float32), np.float32(self.discount) * ~rows["failed"]

    def _distance(self, state: Array, goal: Array) -> Array:
        offset = self.space.difference(self.space.project(state), goal) / self.space.tolerance
        distance: Array = np.linalg.norm(offset, axis=1)
        if self.hand:
            away = np.linalg.norm(hand_offset(self.end_space, self.hand, state), axis=1)
            # Counted in full, it would cancel the progress of an object that is struck or thrown.
            away = NEAR_HAND * np.log1p(away / NEAR_HAND)
            # It fades at the goal, or the hand would go on fidgeting with the object there.
            distance += away * (distance - 1).clip(0, 1)
        return distance


Scoring = SparseScoring | ProgressScoring


def hand_offset(space: GoalSpace, hand: list[int], state: Array) -> Array:
    """The way (n, len(hand)) from the hand to the object, in thresholds."""
    size = len(hand)
    return np.asarray((space.project(state)[:, :size] - state[:, hand]) / space.tolerance[:size])
