"""Why a hierarchy is not learning, with a fix for each reason."""

import shlex
from typing import Any

import numpy as np

from hac.arrays import Array
from hac.hierarchy import recipes
from hac.hierarchy.actor_critic import ReplayLayer
from hac.hierarchy.mapping import could_plan
from hac.hierarchy.settings import HacSettings, flat, settled
from hac.settings import Values
from hac.task.task import Task

ENOUGH_STEPS = 10_000  # before which little is expected
ALMOST_NONE = 0.02


def find(layers: list[ReplayLayer], metrics: list[dict[str, Any]]) -> dict[str, str]:
    """`layers` are those that learn, and `metrics` every layer's since the last evaluation."""
    found = {}
    for layer in layers:
        index, figures = layer.index, metrics[layer.index]
        if abs(figures["mean_q"] or 0) > 3 * _largest_return(layer):
            found["values"] = (
                f"Layer {index}'s values have diverged, to {figures['mean_q']:,.0f} on average, "
                "which no episode could earn. Lower `learning_rate`, `discount` or "
                "`updates_per_step`; with your own `networks`, normalise the critic's layers."
            )
        if layer.replay.steps.table.added < ENOUGH_STEPS:
            continue
        if index == 0 and len(layer.replay) and _moved_share(layer) < ALMOST_NONE / 20:
            found["still"] = _of_stillness(layer)
    return found


def _of_stillness(layer: ReplayLayer) -> str:
    if (roles := layer.spec.task.roles) and roles.grasp:
        return (
            "The objects almost never move. Run `hac check` on the task, and see that "
            "[action] workspace lets the hand get down to them."
        )
    hand = layer.settings.hand
    return (
        "The object, or whatever the goal is about, almost never moves, so there is nothing to "
        "learn from. Start the hand nearer to it, or make the actions larger. "
        + (
            f"hac takes entries {hand} of the state for the hand"
            if hand
            else "hac knows of no hand"
        )
        + ": if that is wrong, name its x, y and z, as in --set hand=0,1,2."
    )


def of_a_stall(task: Task, settings: HacSettings, metrics: list[dict[str, Any]]) -> str | None:
    """What to try when success has stopped rising, if anything is known to help."""
    base, advice = task.spec.base, []
    if task.spec.roles and task.spec.roles.hand:
        return None
    if not settings.planner and (base.obstacles if base else could_plan(task, settings)):
        advice.append(
            "If a wall or another obstacle is in the way, the planner usually finds a route much "
            f"sooner. Start a new run with `hac train {shlex.quote(task.name)} --planner`."
        )
    # A base, or a robot that is shown the way, is mostly given a new subgoal first.
    below = range(0 if base or settings.recipe.wayfinding else settings.layers - 1)
    if failing := [index for index in below if _out_of_reach(settings, metrics, index)]:
        advice.append(
            f"{'If not: layer' if advice else 'Layer'} {failing[0]} reaches almost none of its "
            "subgoals. Try --layers 1 to see whether the robot can learn at all. If it can, raise "
            "`subgoal.threshold` or `horizon`, or lower `reach`."
        )
    return " ".join(advice) or None


def _out_of_reach(settings: HacSettings, metrics: list[dict[str, Any]], index: int) -> bool:
    if settings.planner:  # its waypoints move on before they are reached, so it counts stalls
        return bool((metrics[-1].get("tested_subgoals_missed") or 0) > 0.8)
    reached, succeeded = metrics[index]["goals_reached"], metrics[-1].get("goals_reached")
    return reached is not None and reached < ALMOST_NONE and (succeeded or 0) < 5 * ALMOST_NONE


def _moved_share(layer: ReplayLayer) -> float:
    """Of recent steps, those in which the achieved goal moved by a hundredth of a threshold."""
    table, space = layer.replay.table, layer.spec.end_space
    recent = np.arange(max(table.added - ENOUGH_STEPS, table.oldest), table.added)
    before, after = (space.project(table.column(n, recent)) for n in ("state", "next_state"))
    return float((np.abs(space.difference(before, after)) > space.tolerance / 100).any(1).mean())


def _largest_return(layer: ReplayLayer) -> float:
    settings, index, table, space = (
        layer.settings,
        layer.index,
        layer.replay.table,
        layer.spec.space,
    )
    steps = (1 + settings.miss_penalty[index]) / max(1 - settings.discount[index], 1e-4)
    if not len(table):
        return np.inf
    rows = table.take(np.linspace(table.oldest, table.added - 1, 1000).astype(int))
    places = np.vstack([space.project(rows["state"]), rows["goal"]])
    across = float(np.linalg.norm(np.ptp(places, axis=0) / space.tolerance))
    return steps - settings.floor[index] + 2 * settings.progress[index] * across


def unreachable_goals(task: Task, given: Values, goals: Array) -> list[str]:
    """Warnings for end goals (n, G) that no subgoal could ask for."""
    space = task.spec.goal
    assert space
    if task.spec.roles and (task.spec.roles.hand or task.spec.roles.base):
        return []
    subgoals = settled(flat(recipes.configure(task, {"layers": 2} | given))).subgoal or space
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
