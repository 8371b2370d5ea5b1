"""The three kinds of transition, as pure functions on rows.

A row is `state`, `action`, `next_state` and `goal`, with `missed` for a failed subgoal test and
`failed` for an episode that ended badly. A `Scoring` gives any row its reward and discount.
"""

from dataclasses import dataclass

import numpy as np

from hac.arrays import Array, Columns
from hac.hierarchy.roles.lessons import Lessons
from hac.learn.table import select
from hac.runtime.control import Attempts
from hac.task.goals import GoalSpace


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

    Reaching the goal stops nothing, so a layer learns to arrive and to stay. Roles add their terms.
    """

    space: GoalSpace
    discount: float
    floor: float
    miss_penalty: float
    gain: float
    roles: list[Lessons]

    def __call__(self, rows: Columns) -> tuple[Array, Array]:
        """The reward (n,) and discount (n,) of each row, for the goal that it has now."""
        after, goal = rows["next_state"], rows["goal"]
        reward = self.gain * (self._distance(rows["state"], goal) - self._distance(after, goal))
        reward += self.space.reached(self.space.project(after), goal)
        reward -= self.miss_penalty * rows["missed"]
        for role in self.roles:
            reward += role.reward(rows, self.space)
        reward[rows["failed"]] = self.floor
        return reward.astype(np.float32), np.float32(self.discount) * ~rows["failed"]

    def _distance(self, state: Array, goal: Array) -> Array:
        way = self.space.difference(self.space.project(state), goal)
        distance: Array = np.linalg.norm(way / self.space.tolerance, axis=1)
        for role in self.roles:
            distance = role.distance(state, way, self.space, distance)
        return distance


Scoring = SparseScoring | ProgressScoring
