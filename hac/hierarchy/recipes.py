"""Settles HAC's settings for a task. Later sources win: defaults, preset, roles, task, user."""

import json
import logging
from typing import Any

from hac.errors import InputError
from hac.gym.guessing import Facts
from hac.hierarchy import rules, subgoals
from hac.hierarchy.settings import PER_LAYER, HacSettings
from hac.settings import LAYER_PARTS, Values, check, merge, plain, require_room
from hac.task.task import Task
from hac.upgrades import IMPLY_SPARSE, SPARSE

log = logging.getLogger("hac")

# The published algorithm. Its floor and penalty are H, and tasks add their own H, ε and noise.
PAPER: Values = SPARSE | {
    "fresh_noise": False,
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


def _sources(task: Task, given: Values) -> tuple[HacSettings, list[Values]]:
    """The number of layers and the preset as asked for; and the task's settings, and the user's."""
    choice = {name: given[name] for name in ("layers", "preset") if name in given}
    head = check({"layers": task.recommended("hac").get("layers", 2)} | choice, HacSettings)
    section = "hac-paper" if head.preset == "paper" else "hac"
    chosen = [task.recommended(section), task.recommended(f"{section}-k{head.layers}"), given]
    return head, chosen


def _implying_sparse(chosen: list[Values]) -> list[str]:
    """The settings that bring the sparse preset with them. A run's whole table brings nothing."""
    whole = {*IMPLY_SPARSE, "lookahead", "capacity", "preset"} <= set(chosen[-1])
    return [] if whole else sorted(IMPLY_SPARSE & set().union(*chosen))


def leading(task: Task, given: Values) -> Values:
    """The preset that a run with these settings truly has."""
    head, chosen = _sources(task, given)
    implied = head.preset == "default" and _implying_sparse(chosen)
    return {"preset": "sparse" if implied else head.preset}


def configure(
    task: Task, given: Values, inherited: Values | None = None, report: bool = True
) -> Values:
    """All the settings, and whatever else the task recommends, such as its `steps`.

    `inherited` is what a checkpoint's weights need. Only the user's settings win over it.
    """
    (head, chosen), inherited = _sources(task, given), inherited or {}
    layers, preset, steps = head.layers, leading(task, given)["preset"], task.spec.max_steps or 1
    if layers == 1 or not subgoals.could_be_places(task, given):
        chosen[0].pop("planner", None)
    if report and preset != head.preset:
        log.warning(
            "Setting `%s` chooses the sparse preset, which changes other settings too: see "
            "docs/hac.md#presets.",
            _implying_sparse(chosen)[0],
        )
    if preset == "default" and not any(inherited.get("progress", [1])):
        preset = "sparse"
    shaped = preset == "default" and not IMPLY_SPARSE & set(given)
    chosen.insert(2, inherited)
    asked = {name: value for source in chosen for name, value in source.items()}
    facts, natural = Facts(task), max(round(steps ** (1 / layers)), 2)
    if shaped:
        recipe = rules.by_task(facts, asked)
    elif preset == "paper":
        recipe = PAPER | {"horizon": natural}
    else:
        recipe = SPARSE | {"horizon": min(natural, 20)}
    defaults = plain(HacSettings(layers=layers)) | {"subgoal": plain(task.subgoal)}
    defaults |= {name: [None] * layers for name in PER_LAYER if not defaults[name]}

    # The shape of the hierarchy comes first, since the upper layers' settings are sized by it.
    shape = defaults
    for source in (recipe, *chosen):
        shape = _overlay(
            shape, {name: source[name] for name in subgoals.SHAPE if name in source}, 0
        )
    shape |= {
        "layers": layers,
        "horizon": check({"horizon": shape["horizon"]}, HacSettings).horizon,
    }
    subgoals.choose(facts, shape)
    horizon, shape = shape["horizon"], {name: shape[name] for name in ("layers", *subgoals.SHAPE)}
    recipe["lookahead"] = [min(3 * horizon**layer, steps) for layer in range(1, layers)] + [steps]
    if shaped and not (asked.get("planner") or facts.travels):
        recipe["lookahead"] = steps
    if shaped and layers > 1:
        recipe = merge(recipe, rules.by_reach(check(shape, HacSettings), facts))
    if preset == "paper":
        recipe |= {"floor": -horizon, "miss_penalty": horizon}

    values = _overlay(defaults, recipe, layers)
    for source in chosen:
        before, values = values, _overlay(values, source, layers)
        if preset != "paper" and not shaped and "floor" not in source:
            pairs = enumerate(zip(before["discount"], values["discount"], strict=True))
            _let_floor_follow(values, [n for n, (old, new) in pairs if old != new], steps)
    values |= shape | {"preset": preset}
    if shaped and "floor" not in asked:
        gains = own_settings(values).progress
        _let_floor_follow(values, [layer for layer in range(layers) if not gains[layer]], steps)
    if check({"planner": values["planner"]}, HacSettings).planner:
        subgoals.lay_out_map(task, values)
    settings = own_settings(values)
    if settings.kept_episodes and "capacity" not in given:
        rows = (1 + settings.hindsight_copies) * settings.kept_episodes
        settings.capacity = [rows * horizon ** (layers - layer) for layer in range(layers)]
    _check_against_task(settings, task)
    if report and "rollouts" in vars(facts):
        _report(settings)
        if shaped and not settings.planner and facts.goes_round:
            log.info("There are obstacles to go round: --planner usually learns that much sooner.")
    return values | plain(settings)


def _let_floor_follow(values: Values, layers: list[int], steps: int) -> None:
    """The floor of these layers becomes the sparse return of never reaching the goal."""
    discounts = check({"discount": values["discount"]}, HacSettings).discount
    values["floor"] = list(values["floor"])
    for layer in layers:
        values["floor"][layer] = -round(1 / max(1 - discounts[layer], 1 / steps), 6)


def _report(settings: HacSettings) -> None:
    lines: Values = {}
    if settings.hand:
        lines["hand"] = settings.hand
    if settings.walker:
        lines["action_scale"] = settings.action_scale
    if settings.planner:
        lines["cell"] = settings.cell
    elif space := settings.subgoal:
        names = "low", "high", "radius" if space.radius else "threshold"
        lines |= {f"subgoal.{name}": getattr(space, name) for name in names}
        lines |= {"reach": settings.reach, "horizon": settings.horizon}
    if lines:
        log.info("Chosen from random rollouts (--set NAME=VALUE overrides any of them):")
        log.info("\n".join(f"  {name} = {_short(value)}" for name, value in lines.items()))


def own_settings(values: Values) -> HacSettings:
    return check({name: values[name] for name in HacSettings.__struct_fields__}, HacSettings)


def _overlay(values: Values, source: Values, layers: int) -> Values:
    """Merge, giving each layer's setting one value for each layer."""
    merged = merge(values, source)
    for name in set(PER_LAYER) & set(source):
        merged[name] = _per_layer(name, source[name], values.get(name, []), layers)
    change = source.get("subgoal")
    if isinstance(change, dict) and "entries" in change:
        merged["subgoal"] = change  # another space, which owes nothing to the last
    elif isinstance(change, dict):
        merged["subgoal"] = subgoals.amend(values.get("subgoal") or {}, change)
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


def _check_against_task(settings: HacSettings, task: Task) -> None:
    subgoals.require_entries("blind", settings.blind, task)
    subgoals.require_entries("hand", settings.hand, task)
    if len(settings.hand) > task.spec.goal_size:
        raise InputError("`hand` has an entry for each of the object's, and the goal has fewer.")
    if settings.body_frame and not settings.walker:
        raise InputError(f"`body_frame` is for a robot on a free joint, and {task.name} has none.")
    if settings.body_frame:
        settings.octaves[0] = 0  # they are waves over the place that it does not see
    if settings.bounded_critic and any(settings.progress):
        raise InputError("`bounded_critic` needs the sparse reward: `progress` must be 0.")
    if not all(0 <= layer < settings.layers for layer in settings.frozen):
        raise InputError(f"`frozen` must list layers from 0 to {settings.layers - 1}.")
    for capacity, rows in zip(settings.capacity, settings.warmup_rows, strict=True):
        require_room(capacity, rows)
    if settings.capacity[0] < settings.worlds:
        raise InputError("`capacity` must be at least `worlds`, to hold one step of each.")


def _short(values: Any) -> str:
    rounded = json.loads(json.dumps(values), parse_float=lambda text: float(f"{float(text):.6g}"))
    return json.dumps(rounded, separators=(",", ":"))
