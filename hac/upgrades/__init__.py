"""The one place where what an older release stored becomes what this one reads.

Old values and old conventions are kept here, and nowhere else.
"""

from typing import Any

from hac.arrays import Columns
from hac.upgrades import format_1, tasks

Facts = dict[str, Any]

# HAC's defaults in format 1, where they differ from today's. They are the sparse preset.
SPARSE: Facts = {
    "corrections": False,
    "random_rate": 0.2,
    "noise": 0.2,
    "noise_memory": 0.0,
    "progress": 0.0,
    "discount": {"bottom": 0.98, "above": 0.95},
    "floor": {"bottom": -30.0, "above": -15.0},
    "miss_penalty": {"bottom": 0.0, "above": 1.0},
    "hindsight_share": 0.75,
    "width": 64,
    "depth": 3,
    "layer_norm": False,
    "averaged_actor": False,
    "action_cost": 0.01,
    "batch_size": 256,
    "updates_per_step": {"bottom": 0.2, "above": 0.1},
}
# Whoever names one of these has tuned for that preset, as tasks of the first release were.
IMPLY_SPARSE = {"floor", "bounded_critic", "miss_is_final"}
# For each format, the settings that the next added, as they behaved before. [x] is each layer's.
ADDED_AFTER: dict[int, dict[str, Facts]] = {
    1: {
        "hac": {"planner": False, "fresh_noise": False, "corrections": False, "progress": [0.0]}
        | {"noise_memory": [0.0], "layer_norm": [False], "averaged_actor": [False]},
        "ppo": {"early_scaling": True},
    },
    2: {"hac": {"corridors": False, "restart_at_goal": False, "twin_critics": [False]}},
}


def upgrade(kind: str, version: int, arrays: Columns, facts: Facts) -> tuple[Columns, Facts]:
    if version == 1:
        arrays, facts = format_1.upgrade(kind, arrays, facts)
    if kind in ("config", "checkpoint"):
        facts = tasks.upgrade(kind, version, facts)
    for old in range(version, len(ADDED_AFTER) + 1) if kind in ("config", "checkpoint") else ():
        settings = facts["settings"]
        added = ADDED_AFTER[old].get(str(settings.get("agent", facts.get("agent"))), {})
        layers = settings.get("layers")
        count = layers if isinstance(layers, int) and layers < 100 else 1  # it is checked later
        kept = {name: v * count if isinstance(v, list) else v for name, v in added.items()}
        facts = facts | {"settings": kept | settings}
    return arrays, facts
