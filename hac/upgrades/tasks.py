"""The settings of a task, as older releases stored them."""

from typing import Any

Facts = dict[str, Any]


def upgrade(kind: str, version: int, facts: Facts) -> Facts:
    """Of a "config", whose `settings` hold the task's, or a "checkpoint", whose `options` do."""
    table = "settings" if kind == "config" else "options"
    options = dict(facts[table])
    # Before its third way of reading environments, hac found no goals in some of OGBench's.
    reading = options.pop("conventions", 1 if version == 1 else 3)
    if reading in (1, 2) and isinstance(spec := facts.get("spec"), dict) and not spec.get("goal"):
        options["goal_entries"] = []
    return facts | {table: options}
