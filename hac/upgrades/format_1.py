"""The names and columns under which format 1 stored experience."""

import re
from typing import Any

import numpy as np

from hac.arrays import Columns

Facts = dict[str, Any]


def upgrade(kind: str, arrays: Columns, facts: Facts) -> tuple[Columns, Facts]:
    if kind == "experience":
        return _with_new_columns(arrays), facts
    if kind == "rows":
        return _with_new_columns(_renamed(arrays, _layer_with_steps(facts))), _renamed(facts, None)
    if kind == "resume":
        facts = facts | {"values": _with_update_counts(facts["values"])}
    if kind == "resume" and "agent.control.quiet" in arrays:
        return _hac_resume(arrays, facts)
    if kind == "resume":
        names = {"agent.allowance.balance": "agent.schedule.balance"}
        values = {names.get(name, name): value for name, value in facts["values"].items()}
        return arrays, facts | {"values": values}
    return arrays, facts


def _with_update_counts(values: Facts) -> Facts:
    """Learners did not count their updates, and nothing in their runs depends on the count."""
    learners = (
        name.removesuffix(".critic_adam") for name in values if name.endswith(".critic_adam")
    )
    return {f"{learner}.updates": 0 for learner in learners} | values


# In format 1 every learning layer of HAC held its own copy of the steps, as its `trail`.
TRAIL = re.compile(r"agent\.layers\.(\d)\.(replay|imitation)\.trail\.(.*)")
SHARED = {"replay": "agent.steps", "imitation": "agent.taught_steps"}
MOVED = {
    r"^(agent\.layers\.\d)\.(replay|imitation|gathered|cursor)\b": r"\1.experience.\2",
    r"^(agent\.layers\.\d)\.stretches\b": r"\1.experience.hindsight",
    r"^(agent\.layers\.\d)\.sampler\b": r"\1.experience.random",
    r"^(agent\.layers\.\d)\.random\b": r"\1.explorer.random",
    r"^(agent\.layers\.\d)\.drift$": r"\1.explorer.last_noise",
    r"^(agent\.layers\.\d)\.allowance\b": r"\1.schedule",
    r"^agent\.control\.quiet$": "agent.control.under_test",
}


def _hac_resume(arrays: Columns, facts: Facts) -> tuple[Columns, Facts]:
    layer = _layer_with_steps(facts["tables"])
    return _renamed(arrays, layer), {
        "values": _renamed(facts["values"], layer),
        "tables": _renamed(facts["tables"], layer),
        "segments": {file: _renamed(spans, None) for file, spans in facts["segments"].items()},
    }


def _layer_with_steps(spans: dict[str, list[int]]) -> str | None:
    """A layer that was not frozen, if it shows. The copies of all such layers are the same."""
    trails = (TRAIL.fullmatch(name) for name, (_, end) in spans.items() if end)
    return next((trail[1] for trail in trails if trail), None)


def _renamed(items: dict[str, Any], layer: str | None) -> dict[str, Any]:
    """Under today's names. Where the layers' trails differ, that of `layer` is kept."""
    renamed: dict[str, Any] = {}
    for name, item in items.items():
        if trail := TRAIL.fullmatch(name):
            part = f"table.goal_{trail[1]}" if trail[3] == "table.goal" else trail[3]
            name = f"{SHARED[trail[2]]}.{part}"
            if name in renamed and trail[1] != layer:
                continue
        for old, new in MOVED.items():
            name = re.sub(old, new, name)
        renamed[name] = item
    return renamed


def _with_new_columns(arrays: Columns) -> Columns:
    """Steps had no actions, and marked failures only where windows needed them."""
    added: Columns = {}
    for table in ("steps", *(f"{steps}.table" for steps in SHARED.values())):
        if (episodes := arrays.get(f"{table}.episode")) is not None:
            # A column of width one fills a row of any width.
            added[f"{table}.action"] = np.full((len(episodes), 1), np.nan, np.float32)
            added[f"{table}.failed"] = np.zeros(len(episodes), bool)
    return added | arrays
