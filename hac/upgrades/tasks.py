"""How older releases read a task, and the settings of it that they stored."""

from typing import Any

Facts = dict[str, Any]

OLD_READING = {"conventions": 1}  # of an environment's observations and endings


def upgrade(kind: str, version: int, facts: Facts) -> Facts:
    """Of a "config", whose `settings` hold the task's, or a "checkpoint", whose `options` do."""
    table = "settings" if kind == "config" else "options"
    return facts | {table: OLD_READING | facts[table]} if version == 1 else facts
