"""How the base of an arm is rewarded for nearing its waypoint."""

from typing import Any

import numpy as np

from hac.arrays import Array, Columns
from hac.hierarchy.roles.lessons import Lessons
from hac.runtime.goals import GoalCheck
from hac.runtime.roles.carrier import Steering
from hac.runtime.roles.role import length


class SteeringLessons(Steering, Lessons):
    def hide(self, state_seen: Array, goal_seen: Array) -> None:
        state_seen[3:] = goal_seen[:] = False

    def distance(self, state: Array, way: Array, space: GoalCheck, usual: Array) -> Array:
        """In steps at top speed. The logarithms make the last centimetres count."""
        left = np.hstack([length(way[:, :2]) / self.stride, np.abs(way[:, 2:]) / self.swing])
        return np.asarray((0.6 * left + 0.5 * np.log1p(2.5 * left)).sum(axis=1))

    def takes_hindsight(self, still: Array, random: np.random.Generator) -> bool:
        """A base that veered would be told that it meant to."""
        return False

    def relabel(self, transitions: Columns, buffer: Any, random: np.random.Generator) -> None:
        """Any waypoint gives a reward, so half are drawn anew, from very near to some steps off."""
        poses, steps = transitions["state"][:, -3:], np.array([self.stride] * 2 + [self.swing])
        scales = steps * 2 ** random.uniform(-2, 2.5, poses.shape)
        drawn = random.random((len(poses), 1)) < 0.5
        transitions["goal"][:] = np.where(drawn, random.normal(poses, scales), transitions["goal"])
