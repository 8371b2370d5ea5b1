"""The one place where what an older release stored becomes what this one reads.

Old values and old conventions are kept here, and nowhere else.
"""

from typing import Any

from hac.arrays import Columns
from hac.upgrades import format_1, layers, tasks

Facts = dict[str, Any]


def upgrade(kind: str, version: int, arrays: Columns, facts: Facts) -> tuple[Columns, Facts]:
    if version == 1:
        arrays, facts = format_1.upgrade(kind, arrays, facts)
    if kind in ("config", "checkpoint"):
        facts = tasks.upgrade(kind, version, facts)
    return layers.upgrade(kind, version, arrays, facts) if version < 4 else (arrays, facts)
