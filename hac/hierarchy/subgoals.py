"""Settles the space in which layers set subgoals, and how far each may reach."""

from typing import Any

import numpy as np

from hac.errors import InputError
from hac.gym.guessing import Facts
from hac.hierarchy import moves
from hac.hierarchy.settings import HacSettings
from hac.settings import Values, check, plain
from hac.task.goals import GoalSpace
from hac.task.task import Task

WAYPOINT_REACH = 10.0  # widths of an object
DETOUR = 10.0  # how far a way may lead from every start and goal, in widths of their bounds
# The settings that `choose` reads or fills in.
SHAPE = (
    *("layers", "horizon", "subgoal", "reach", "corrections", "relative_subgoals", "planner"),
    *("roles", "walker", "scale_inputs", "goal_difference", "wayfinding"),
)


def amend(space: Values, change: Values) -> Values:
    rule = {"threshold": None, "radius": None} if {"threshold", "radius"} & set(change) else {}
    return space | rule | change


def choose(facts: Facts, values: Values) -> Values:
    """With `subgoal` and `reach` filled in, from random rollouts where nobody gave them."""
    task, layers = facts.task, values["layers"]
    horizon = check({"horizon": values["horizon"]}, HacSettings).horizon
    if layers == 1 or (values["roles"] and facts.stated and facts.stated.hand):
        values["wayfinding"] = False
        return _between(values) if layers > 2 else values | {"subgoal": None, "reach": []}
    fields = named = values["subgoal"] or {}
    if isinstance(fields, dict) and "entries" not in fields:
        found = _around_goals(facts) if facts.travels and facts.base else None
        found = found or facts.rollouts.subgoal_space(facts.goal)
        fields = amend(plain(_floor_plan(found) if values["walker"] else found), fields)
    space = check({"subgoal": fields}, HacSettings).subgoal
    assert space
    require_entries("subgoal.entries", space.entries, task)
    values["subgoal"] = plain(space)

    # The step towards the goal is one of the scaled inputs, and says nothing of other quantities.
    shared = len(space.shared_with(facts.goal, task.spec.state_size)) == space.size
    needs = "scale_inputs", "goal_difference", "relative_subgoals"
    if not (shared and all(values[name] for name in needs)):
        values["corrections"] = False
    is_place = values["corrections"] and space.size > 1 and not {0, 1} & set(space.angles)
    values["wayfinding"] = bool(values["wayfinding"] and is_place and not values["planner"])

    if not values["relative_subgoals"]:
        values["reach"] = []
    elif values["reach"] != []:
        values["reach"] = _spread_reach(values["reach"], layers, space.size)
    else:
        durations = [horizon**layer for layer in range(1, layers)]
        if task.speed is not None and task.subgoal and space.entries == task.subgoal.entries:
            travel = [np.multiply(task.speed, duration) for duration in durations]
        elif facts.travels and facts.base:
            travel = [facts.base.pace * facts.base.period * steps for steps in durations]
        else:
            travel = [facts.rollouts.travel(space, duration) for duration in durations]
        values["reach"] = [_reach(distances, space, values, facts) for distances in travel]
        if values["wayfinding"]:  # layer 1 finds its way to any place, so any may be asked of it
            values["reach"][1:] = [np.ptp(space.bounds, axis=0).tolist()] * (layers - 2)

    if values["wayfinding"] and not {"low", "high"} & set(named):
        margin = DETOUR * np.ptp(space.bounds, axis=0).max()
        margins = np.where(np.isin(np.arange(space.size), space.angles), 0, margin)
        low, high = space.bounds[0] - margins, space.bounds[1] + margins
        values["subgoal"] |= {"low": low.tolist(), "high": high.tolist()}
    return values


def _between(values: Values) -> Values:
    """Over objects, the layers between 0 and the top set waypoints, in widths of an object."""
    space = amend(plain(moves.places(1)) | {"groups": []}, values["subgoal"] or {})
    reach = _spread_reach(values["reach"] or WAYPOINT_REACH, values["layers"], 3)
    return values | {"subgoal": space, "reach": reach}


def _around_goals(facts: Facts) -> GoalSpace:
    """The place of a base, and any heading that it is to have, with a margin around its goals."""
    assert facts.base
    goal, kept = facts.goal, slice(None if facts.goal.angles else len(facts.base.goal))
    margin = np.maximum(0.25 * np.ptp(goal.bounds, axis=0), 5 * goal.tolerance)
    low, high = goal.bounds[0] - margin, goal.bounds[1] + margin
    low[goal.angles], high[goal.angles] = -np.pi, np.pi
    rule: Any = {"radius": goal.radius} if goal.radius else {"threshold": goal.tolerance[kept]}
    shape: Any = {"low": low[kept], "high": high[kept], "entries": goal.entries[kept]}
    return GoalSpace(**shape, **rule, angles=goal.angles)


def _floor_plan(space: GoalSpace) -> GoalSpace:
    """A walker's x and y, unless it must also face a given way."""
    if space.angles:
        return space
    rule: Any = {"radius": space.radius} if space.radius else {"threshold": space.tolerance[:2]}
    return GoalSpace(low=space.low[:2], high=space.high[:2], entries=space.entries[:2], **rule)


def _reach(travel: Any, space: GoalSpace, values: Values, facts: Facts) -> list[float]:
    """At least a few thresholds, so that a subgoal asks for something; at most half the range."""
    half_range = np.ptp(space.bounds, axis=0) / 2
    if not values["corrections"]:
        return list(np.maximum(np.minimum(travel, half_range), 2 * space.tolerance).tolist())
    travels = values["planner"] or values["wayfinding"] or facts.travels
    # Part of a journey is a task of its own. Part of a swing or a throw is not.
    travel = np.minimum(travel, half_range) if travels else 2 * half_range
    return list(np.maximum(travel, 5 * space.tolerance).tolist())


def _spread_reach(reach: Any, layers: int, size: int) -> list[Any]:
    rows = reach if isinstance(reach, list) else [reach] * (layers - 1)
    rows = [row if isinstance(row, list) else [row] * size for row in rows]
    if len(rows) != layers - 1 or any(len(row) != size for row in rows):
        raise InputError(
            f"`reach` takes one number, or one for each of the {layers - 1} layers above layer 0; "
            f"in place of each number, a list of {size} gives one for each subgoal entry."
        )
    return rows


def require_entries(name: str, entries: list[int], task: Task) -> None:
    size = task.spec.state_size
    if not all(-size <= entry < size for entry in entries):
        raise InputError(f"`{name}` must be among the {size} entries of the state of {task.name}.")
