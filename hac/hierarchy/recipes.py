"""Settles HAC's settings for a task. Later sources win: defaults, preset, roles, task, user."""

import json
import logging
from typing import Any

from hac.errors import InputError
from hac.gym.guessing import Facts
from hac.hierarchy import effects, mapping, rules, subgoals
from hac.hierarchy.casting import cast
from hac.hierarchy.presets import PAPER, SPARSE
from hac.hierarchy.settings import PER_LAYER, RECIPE, HacSettings, flat, settled
from hac.settings import LAYER_PARTS, Values, check, merge, plain, require_room
from hac.task.task import Task
from hac.upgrades.layers import recommended

log = logging.getLogger("hac")


def configure(
    task: Task, given: Values, inherited: Values | None = None, report: bool = True
) -> Values:
    """All the settings, and whatever else the task recommends, such as its `steps`.

    `inherited` is what a checkpoint's weights need. Only the user's settings win over it.
    """
    whole = "recipe" in given  # as from a run's config.json
    if whole and not (isinstance(given["recipe"], dict) and set(given["recipe"]) == set(RECIPE)):
        raise InputError("`recipe` is what hac works out for a run. It cannot be set.")
    given, facts = flat(given), Facts(task)
    if isinstance(without := given.get("without"), str):
        given["without"] = [name.strip() for name in without.split(",") if name.strip()]
    values = _settle(facts, given, inherited or {})
    settings = settled(values)
    _check_against_task(settings, task, "top" in given.get("parts", []))
    if given.get("demos") and facts.stated and facts.stated.carrier and settings.layers > 1:
        raise InputError("`demos` cannot be cut into the legs and moves of a base with an arm.")
    _refuse_idle(facts, settings, given, inherited or {}, whole)
    if report and "rollouts" in vars(facts):
        _report(settings)
        if settings.preset == "default" and not settings.planner and facts.goes_round:
            log.info("There are obstacles to go round: --planner usually learns that much sooner.")
    return {name: value for name, value in values.items() if name not in RECIPE} | plain(settings)


def _settle(facts: Facts, given: Values, inherited: Values) -> Values:
    """One flat table: the declared defaults, then the preset or the rules, then what was chosen."""
    task, steps = facts.task, facts.task.spec.max_steps or 1
    choice = {name: given[name] for name in ("layers", "preset") if name in given}
    head = check({"layers": task.recommended("hac").get("layers", 2)} | choice, HacSettings)
    layers, preset = head.layers, head.preset
    section = "hac-paper" if preset == "paper" else "hac"
    chosen = [recommended(task.recommended(name)) for name in (section, f"{section}-k{layers}")]
    chosen += [inherited, given]
    if layers == 1 or "top" in given.get("parts", []) or not mapping.could_be_places(task, given):
        chosen[0].pop("planner", None)
    else:
        chosen.insert(0, mapping.recommend(facts, merge(*chosen)))
    if preset == "default" and not any(inherited.get("progress", [1])):
        preset = "sparse"
    asked = {name: value for source in chosen for name, value in source.items()}
    natural = max(round(steps ** (1 / layers)), 2)  # H, for the top layer to span an episode
    if preset == "default":
        recipe = rules.by_task(facts, asked, layers > 1 and "top" not in given.get("parts", []))
    elif preset == "paper":
        recipe = PAPER | {"horizon": natural}
    else:
        recipe = SPARSE | {"horizon": min(natural, 20)}
    defaults = flat(plain(HacSettings(layers=layers))) | {"subgoal": plain(task.subgoal)}
    defaults |= {name: [None] * layers for name in PER_LAYER if not defaults[name]}

    # The shape of the hierarchy comes first, since the upper layers' settings are sized by it.
    shape = subgoals.choose(facts, _overlay(defaults, [recipe, *chosen], subgoals.SHAPE))
    recipe = merge(recipe, rules.by_shape(settled(shape), facts, preset))
    if preset == "default" and layers > 1:
        recipe = merge(recipe, rules.by_reach(settled(shape), facts))

    values = _overlay(defaults, [recipe])
    for source in chosen:
        before, values = values, _overlay(values, [source])
        if preset == "sparse" and "floor" not in source:
            pairs = enumerate(zip(before["discount"], values["discount"], strict=True))
            _let_floor_follow(values, [n for n, (old, new) in pairs if old != new], steps)
    values |= shape | {"preset": preset}
    settings = settled(values)
    if preset == "default" and "floor" not in asked:
        _let_floor_follow(values, [n for n in range(layers) if not settings.progress[n]], steps)
    over_objects = layers > 1 and settings.recipe.roles and facts.stated and facts.stated.hand
    if settings.planner and not over_objects:
        mapping.lay_out_map(facts, values, asked)
    if settings.kept_episodes and "capacity" not in given:
        rows = (1 + settings.hindsight_copies) * settings.kept_episodes
        values["capacity"] = [rows * settings.horizon ** (layers - n) for n in range(layers)]
    return values


def _refuse_idle(
    facts: Facts, settings: HacSettings, given: Values, inherited: Values, whole: bool
) -> None:
    """A `whole` table of an earlier run holds every setting, so only a changed value counts."""
    task, spec = facts.task, cast(facts.task.spec, settings)
    if settings.without and not set(settings.without) & set(effects.rules_of(settings, task.spec)):
        raise InputError(f"`without`: this run of {task.name} has no such fixed rule to leave out.")
    idle = {n: why for n, why in effects.idle_settings(settings, spec).items() if n in given}
    doubted = set() if whole else set(given) & set(PER_LAYER)
    if not idle and not doubted:
        return
    rest = {name: value for name, value in given.items() if name not in {*idle, *doubted}}
    if whole and not any(settings.progress) and settings.preset == "default":
        rest["preset"] = "sparse"  # which the default recipe once was
    usual = _settle(facts, rest, inherited)
    wanted = _overlay(usual, [{name: given[name] for name in idle}])
    changed = {name: why for name, why in idle.items() if wanted[name] != usual[name]}
    if whole:  # rules that size these may have been other ones
        changed = {name: why for name, why in changed.items() if not _is_by_rule(name, given[name])}
    else:
        changed |= effects.unread(settings, spec, given, usual)
    for name, why in changed.items():
        raise InputError(f"`{name}` can have no effect on {task.name}: {why}. Leave it out.")


def _is_by_rule(name: str, value: Any) -> bool:
    """Whether it has the form in which a rule would have stored it."""
    rows = name == "reach" and isinstance(value, list) and all(isinstance(r, list) for r in value)
    return rows or name in ("horizon", "blind", "miss_penalty")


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
    if settings.recipe.walker:
        lines["action_scale"] = settings.action_scale
    if settings.cell:
        lines["cell"] = settings.cell
    elif space := settings.subgoal:
        names = "low", "high", "radius" if space.radius else "threshold"
        lines |= {f"subgoal.{name}": getattr(space, name) for name in names}
        lines |= {"reach": settings.reach, "horizon": settings.horizon}
    if lines:
        log.info("Chosen from random rollouts (--set NAME=VALUE overrides any of them):")
        log.info("\n".join(f"  {name} = {_short(value)}" for name, value in lines.items()))


def _overlay(values: Values, sources: list[Values], names: tuple[str, ...] = ()) -> Values:
    """Merge, giving each layer's setting one value for each layer. Keep just any `names`."""
    layers = values["layers"]
    for whole in sources:
        source = {name: whole[name] for name in names or whole if name in whole}
        merged = merge(values, source) | {"layers": layers}
        for name in set(PER_LAYER) & set(source):
            merged[name] = _per_layer(name, source[name], values[name], layers)
        change = source.get("subgoal")
        if isinstance(change, dict) and "entries" in change:
            merged["subgoal"] = change  # another space, which owes nothing to the last
        elif isinstance(change, dict):
            merged["subgoal"] = subgoals.amend(values.get("subgoal") or {}, change)
        values = merged
    return {name: values[name] for name in names or values}


def _per_layer(name: str, value: Any, before: list[Any], layers: int) -> list[Any]:
    if isinstance(value, dict):
        if not set(value) <= LAYER_PARTS:
            raise InputError(f"`{name}` has only the parts `bottom`, `above` and `top`.")
        if "all" in value:
            before = _per_layer(name, value["all"], before, layers)
        each = [value.get("above" if layer else "bottom", before[layer]) for layer in range(layers)]
        return [*each[:-1], value.get("top", each[-1])] if layers > 1 else each
    if isinstance(value, list) and len(value) != layers:
        raise InputError(
            f"`{name}` takes one value, or one for each of the {layers} layers; got {len(value)}."
        )
    return value if isinstance(value, list) else [value] * layers


def _check_against_task(settings: HacSettings, task: Task, own_top: bool) -> None:
    subgoals.require_entries("blind", settings.blind, task)
    subgoals.require_entries("hand", settings.hand, task)
    if len(settings.hand) > task.spec.goal_size:
        raise InputError("`hand` has an entry for each of the object's, and the goal has fewer.")
    roles = task.spec.roles if settings.recipe.roles and settings.layers > 1 else None
    if roles and any(each.switch for each in roles.objects) and not (settings.planner or own_top):
        raise InputError(
            f"Only the planner presses switches, as {task.name} needs: set planner=true."
        )
    if roles and roles.carrier and settings.layers != 3:
        raise InputError(
            f"{task.name} has a base with an arm, which takes 3 `layers`: what goes where, where "
            "to stand, and how to move. Only 1 can be had besides, as a baseline."
        )
    if settings.recipe.bounded_critic and any(settings.progress):
        raise InputError(
            "The paper's bounded critic needs the sparse reward: `progress` must be 0."
        )
    if not all(0 <= layer < settings.layers for layer in settings.frozen):
        raise InputError(f"`frozen` must list layers from 0 to {settings.layers - 1}.")
    for capacity, rows in zip(settings.capacity, settings.warmup_rows, strict=True):
        require_room(capacity, rows)
    if settings.capacity[0] < settings.worlds:
        raise InputError("`capacity` must be at least `worlds`, to hold one step of each.")


def _short(values: Any) -> str:
    rounded = json.loads(json.dumps(values), parse_float=lambda text: float(f"{float(text):.6g}"))
    return json.dumps(rounded, separators=(",", ":"))
