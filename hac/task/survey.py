"""Short random rollouts, from which to size subgoals and to check a task."""

from contextlib import closing
from dataclasses import dataclass
from typing import Any

import msgspec
import numpy as np

from hac.arrays import Array
from hac.task.goals import GoalSpace
from hac.task.spec import Spec
from hac.task.task import Task
from hac.task.worlds import Step


@dataclass
class Survey:
    """T random steps in each of N worlds."""

    steps: list[Step]
    joints: list[tuple[Array, Array]]  # qpos and qvel of world 0 after each step, if it has them
    model: Any  # its MjModel, or None

    def column(self, name: str) -> Array:
        """One field of every step: (T, N, ...)."""
        return np.stack([getattr(step, name) for step in self.steps])

    def subgoal_space(self, goal: GoalSpace) -> GoalSpace:
        """The end goal's quantities, within bounds that hold all that was seen, with a margin."""
        achieved = goal.project(self.column("next_state")).reshape(-1, goal.size)
        seen = np.concatenate([achieved, self.column("goal").reshape(-1, goal.size), goal.bounds])
        margin = np.maximum(0.25 * np.ptp(seen, axis=0), goal.tolerance)
        low, high = seen.min(axis=0) - margin, seen.max(axis=0) + margin
        low[goal.angles], high[goal.angles] = -np.pi, np.pi
        return msgspec.structs.replace(goal, low=low.tolist(), high=high.tolist(), clipped=[])

    def travel(self, space: GoalSpace, duration: int) -> Array:
        """How far (G,) each entry moves within `duration` steps, when it moves well."""
        before = space.project(self.column("state"))
        after = space.project(self.column("next_state"))
        ended = self.column("ended")
        episode = ended.cumsum(axis=0) - ended
        travel = np.zeros(space.size)
        for lag in np.unique(np.linspace(0, min(duration, len(before)) - 1, 8).astype(int)):
            starts = slice(len(before) - lag)
            moves = space.difference(before[starts], after[lag:])[episode[starts] == episode[lag:]]
            if len(moves):
                travel = np.maximum(travel, np.quantile(np.abs(moves), 0.95, axis=0))
        return travel


def random_actions(
    spec: Spec, random: np.random.Generator, count: int, scale: float = 1.0
) -> Array:
    """Uniform actions for `count` worlds."""
    if spec.choices:
        return random.integers(spec.choices, size=count)
    return spec.from_unit(random.uniform(-scale, scale, (count, spec.action_size)))


def survey(
    task: Task, seed: int = 0, steps: int = 200, count: int = 4, hold: int = 10, scale: float = 1.0
) -> Survey:
    """Act at random. Each action is held for about `hold` steps, since jitter goes nowhere.

    Continuous actions use the share `scale` of their range.
    """
    random, record, joints = np.random.default_rng(seed), [], []
    actions = random_actions(task.spec, random, count, scale)
    with closing(task.worlds(count, seed)) as worlds:
        for _ in range(steps):
            record.append(worlds.step(actions))
            if scene := worlds.scene():
                joints.append((scene[1].qpos.copy(), scene[1].qvel.copy()))
            if record[-1].ended.any():
                worlds.reset(record[-1].ended)
            change = random.random(count) < 1 / hold
            actions = actions.copy()
            actions[change] = random_actions(task.spec, random, count, scale)[change]
    return Survey(record, joints, scene[0] if scene else None)
