"""What HAC has to say about a task."""

import numpy as np

from hac.arrays import Array
from hac.hierarchy import recipes
from hac.settings import Values
from hac.task.task import Task


def unreachable_goals(task: Task, given: Values, goals: Array) -> list[str]:
    """Warnings for end goals (n, G) that no subgoal could ask for."""
    space = task.spec.goal
    assert space
    if task.spec.roles and (task.spec.roles.hand or task.spec.roles.base):
        return []
    subgoals = recipes.own_settings(recipes.configure(task, {"layers": 2} | given)).subgoal or space
    size, warnings = task.spec.state_size, []
    bounds = dict(zip(np.mod(subgoals.entries, size), np.transpose(subgoals.bounds), strict=True))
    for position, entry in enumerate(np.mod(space.entries, size)):
        low, high = bounds.get(entry, (-np.inf, np.inf))
        values_seen = goals[:, position]
        if values_seen.min() < low or values_seen.max() > high:
            warnings.append(
                f"goal entry {position} runs from {values_seen.min():.4g} to "
                f"{values_seen.max():.4g}, outside the subgoal bounds of {low:.4g} to {high:.4g}."
            )
    return warnings
