"""Settles HAC's settings for a task. Later sources win: defaults, preset, task, user."""

import logging
from functools import cache
from typing import Any

import msgspec
import numpy as np

from hac.errors import InputError
from hac.hierarchy.settings import PER_LAYER, HacSettings
from hac.settings import LAYER_PARTS, Values, check, merge, plain, require_room
from hac.sim.goals import GoalSpace
from hac.sim.survey import survey
from hac.sim.task import Task

log = logging.getLogger("hac")

# The published algorithm. Its floor and penalty are H, and tasks add their own H, ε and noise.
PAPER: Values = {
    "worlds": 1,
    "limit_top_layer": True,
    "relative_subgoals": False,
    "noise": 0.1,
    "discount": 0.98,
    "miss_is_final": True,
    "hindsight_share": 0.0,
    "hindsight_copies": 3,
    "window_share": 0.0,
    "kept_episodes": 500,
    "scale_inputs": False,
    "goal_difference": False,
    "see_achieved_goal": False,
    "bounded_critic": True,
    "target_rate": 1.0,
    "action_cost": 0.0,
    "batch_size": 1024,
    "updates_per_step": 0.0,
    "updates_per_episode": 40,
    "warmup_rows": 1024,
}


def configure(task: Task, given: Values) -> Values:
    """All the settings, and whatever else the task recommends, such as its `steps`."""
    choice = {name: given[name] for name in ("layers", "preset") if name in given}
    recommended = task.recommended("hac")
    head = check({"layers": recommended.get("layers", 2)} | choice, HacSettings)
    layers, paper, steps = head.layers, head.preset == "paper", task.spec.max_steps or 1
    section = "hac-paper" if paper else "hac"
    chosen = [task.recommended(section), task.recommended(f"{section}-k{layers}"), given]

    natural = max(round(steps ** (1 / layers)), 2)
    asked = [source["horizon"] for source in chosen if "horizon" in source]
    horizon = asked[-1] if asked else natural if paper else min(natural, 20)
    horizon = check({"horizon": horizon}, HacSettings).horizon
    derived: Values = {
        "layers": layers,
        "horizon": horizon,
        "lookahead": [min(3 * horizon**layer, steps) for layer in range(1, layers)] + [steps],
    }
    if paper:
        derived |= PAPER | {"floor": -horizon, "miss_penalty": horizon}
    if task.subgoal:
        derived["subgoal"] = plain(task.subgoal)

    values: Values = {}
    for source in (plain(HacSettings(layers=layers)), derived, *chosen):
        values = _overlay(values, source, layers)
    values |= {"layers": layers, "horizon": horizon}  # as checked: a user may have typed 2.0
    _choose_subgoals(task, values)
    settings = own_settings(values)
    if settings.kept_episodes and "capacity" not in given:
        rows = (1 + settings.hindsight_copies) * settings.kept_episodes
        settings.capacity = [rows * horizon ** (layers - layer) for layer in range(layers)]
    _check_against_task(settings, task)
    return values | plain(settings)


def own_settings(values: Values) -> HacSettings:
    return check({name: values[name] for name in HacSettings.__struct_fields__}, HacSettings)


def start_from(task: Task, given: Values, origin: Values | None) -> Values:
    """The user's settings for a new run, whose `init` has the settings `origin`."""
    chosen = check({"frozen": merge(task.recommended("hac"), given).get("frozen", [])}, HacSettings)
    frozen = set(chosen.frozen)
    if frozen and not (origin and frozen <= set(given.get("init_layers") or frozen)):
        raise InputError("`frozen` layers would stay random. Load them with --init.")
    return given


def _overlay(values: Values, source: Values, layers: int) -> Values:
    """Merge, giving each layer's setting one value for each layer."""
    merged = merge(values, source)
    for name in set(PER_LAYER) & set(source):
        merged[name] = _per_layer(name, source[name], values.get(name, []), layers)
    change = source.get("subgoal")
    if isinstance(change, dict) and "entries" in change:
        merged["subgoal"] = change  # another space, which owes nothing to the last
    elif isinstance(change, dict):
        merged["subgoal"] = _amend(values.get("subgoal") or {}, change)
    return merged


def _per_layer(name: str, value: Any, before: list[Any], layers: int) -> list[Any]:
    if isinstance(value, dict):
        if not set(value) <= LAYER_PARTS:
            raise InputError(f"`{name}` has only the parts {name}.bottom and {name}.above.")
        if "all" in value:
            before = _per_layer(name, value["all"], before, layers)
        return [value.get("above" if layer else "bottom", before[layer]) for layer in range(layers)]
    if isinstance(value, list) and len(value) != layers:
        raise InputError(
            f"`{name}` takes one value, or one for each of the {layers} layers; got {len(value)}."
        )
    return value if isinstance(value, list) else [value] * layers


def _amend(space: Values, change: Values) -> Values:
    rule = {"threshold": None, "radius": None} if {"threshold", "radius"} & set(change) else {}
    return space | rule | change


def _choose_subgoals(task: Task, values: Values) -> None:
    """Fill in the subgoal space and the reach, from random rollouts where nobody gave them."""
    layers, horizon, goal = values["layers"], values["horizon"], task.spec.goal
    assert goal
    if layers == 1:
        values["subgoal"], values["reach"] = None, []
        return
    rollouts = cache(lambda: survey(task))
    fields = values["subgoal"] or {}
    if isinstance(fields, dict) and "entries" not in fields:
        fields = _amend(plain(rollouts().subgoal_space(goal)), fields)
    space = check({"subgoal": fields}, HacSettings).subgoal
    assert space
    _require_entries("subgoal.entries", space.entries, task)
    values["subgoal"] = plain(space)

    if not values["relative_subgoals"]:
        values["reach"] = []
    elif values["reach"] != []:
        values["reach"] = _spread_reach(values["reach"], layers, space.size)
    else:
        durations = [horizon**layer for layer in range(1, layers)]
        if task.speed is not None and task.subgoal and space.entries == task.subgoal.entries:
            travel = [np.multiply(task.speed, duration) for duration in durations]
        else:
            travel = [rollouts().travel(space, duration) for duration in durations]
        values["reach"] = [_bounded_reach(distances, space) for distances in travel]
    if rollouts.cache_info().currsize:
        log.info("Chosen from random rollouts (--set NAME=VALUE overrides any of them):")
        rule = "radius" if space.radius else "threshold"
        for name in ("low", "high", rule):
            log.info("  subgoal.%s = %s", name, _short(getattr(space, name)))
        log.info("  reach = %s\n  horizon = %d", _short(values["reach"]), horizon)


def _bounded_reach(travel: Any, space: GoalSpace) -> list[float]:
    """At least two thresholds, so that a subgoal can ask for something; at most half the range."""
    low, high = space.bounds
    return list(np.maximum(np.minimum(travel, (high - low) / 2), 2 * space.tolerance).tolist())


def _spread_reach(reach: Any, layers: int, size: int) -> list[Any]:
    rows = reach if isinstance(reach, list) else [reach] * (layers - 1)
    rows = [row if isinstance(row, list) else [row] * size for row in rows]
    if len(rows) != layers - 1 or any(len(row) != size for row in rows):
        raise InputError(
            f"`reach` takes one number, or one for each of the {layers - 1} layers above layer 0; "
            f"in place of each number, a list of {size} gives one for each subgoal entry."
        )
    return rows


def _check_against_task(settings: HacSettings, task: Task) -> None:
    _require_entries("blind", settings.blind, task)
    if not all(0 <= layer < settings.layers for layer in settings.frozen):
        raise InputError(f"`frozen` must list layers from 0 to {settings.layers - 1}.")
    for capacity, rows in zip(settings.capacity, settings.warmup_rows, strict=True):
        require_room(capacity, rows)
    if settings.capacity[0] < settings.worlds:
        raise InputError("`capacity` must be at least `worlds`, to hold one step of each.")


def _require_entries(name: str, entries: list[int], task: Task) -> None:
    size = task.spec.state_size
    if not all(-size <= entry < size for entry in entries):
        raise InputError(f"`{name}` must be among the {size} entries of the state of {task.name}.")


def _short(values: Any) -> str:
    rounded = np.vectorize(lambda value: float(f"{value:.6g}"), otypes=[float])(values)
    return msgspec.json.encode(rounded.tolist()).decode()
