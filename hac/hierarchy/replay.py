"""One layer's experience, and how batches are drawn from it."""

from pathlib import Path
from typing import Any

import numpy as np

from hac import storage
from hac.arrays import Array, Columns
from hac.errors import InputError
from hac.hierarchy import transitions
from hac.hierarchy.plan import Plan
from hac.hierarchy.trail import Trail
from hac.learn.table import Table, concatenate, select


class Replay:
    """Stored rows, and the trail of steps that their `place` points into."""

    saved = ("table", "trail")

    def __init__(self, plan: Plan, capacity: int, steps: int, worlds: int) -> None:
        """Room for `capacity` rows, and for `steps` primitive steps of `worlds` worlds."""
        self.plan = plan
        state, goal = ((plan.state_size,), plan.precision), ((plan.space.size,), plan.precision)
        step: dict[str, Any] = {"state": state, "next_state": state, "goal": goal}
        step["failed"] = ((), bool)
        action = ((plan.action_size,), plan.precision)
        self.table = Table(
            capacity, step | {"action": action, "missed": ((), bool), "place": ((), np.int64)}
        )
        self.trail = Trail(steps, worlds, step if plan.window_share else {"next_state": state})

    def __len__(self) -> int:
        return len(self.table)

    def rows(self) -> Columns:
        """A copy of the stored rows, oldest first, with their `reward` and `discount`."""
        rows = self.table.rows()
        rows["reward"], rows["discount"] = self.plan.scoring(rows)
        return rows

    def clear(self) -> None:
        """Forget everything, and give the memory back."""
        self.table.clear()
        self.trail.table.clear()

    def sample(self, random: np.random.Generator, count: int) -> Columns:
        """`count` rows in random order: stored ones and windows, many with hindsight goals."""
        plan = self.plan
        drawn = count * (1 if plan.still_weight == 1 else 4)
        windows = self._windows(random, round(drawn * plan.window_share))
        stored = self.table.draw(random, drawn - (len(windows["place"]) if windows else 0))
        rows = (
            concatenate([self.table.take(stored), windows]) if windows else self.table.take(stored)
        )
        order = random.random(drawn)
        if plan.hindsight_share and len(self.trail.table):
            # Squaring favours near goals, whose rewards everything else builds on.
            fractions = random.random(drawn) ** 2
            places, exist = self.trail.later(rows["place"], plan.lookahead, fractions)
            futures = self.trail.table.column("next_state", places)
            chosen = exist & (random.random(drawn) < plan.hindsight_share)
            goals = transitions.hindsight_goals(rows, futures, plan.space)["goal"]
            rows["goal"] = np.where(chosen[:, None], goals, rows["goal"])
            if plan.still_weight < 1:
                start, end = plan.end_space.project(rows["state"]), plan.end_space.project(futures)
                order[plan.end_space.reached(start, end)] /= plan.still_weight
        if drawn > count:
            return select(rows, random.permutation(order.argpartition(count)[:count]))
        return select(rows, order.argsort()) if windows else rows

    def _windows(self, random: np.random.Generator, count: int) -> Columns:
        """Any steps that one attempt could have spanned make a true hindsight-action row."""
        steps = self.trail.table
        if not count or not len(steps):
            return {}
        starts = steps.draw(random, count)
        ends, exist = self.trail.later(starts, self.plan.span - 1, random.random(count))
        starts, ends = starts[exist], ends[exist]
        rows = {name: steps.column(name, ends) for name in ("next_state", "goal", "failed")}
        assert self.plan.subgoals
        return rows | {
            "state": steps.column("state", starts),
            "action": self.plan.subgoals.project(rows["next_state"]),
            "missed": np.zeros(len(ends), bool),
            "place": ends,
        }

    def save(self, path: str | Path) -> None:
        """Write all of this experience to one file."""
        trail = self.trail
        arrays: Columns = {"last_places": trail.last_places}
        for prefix, table in (("rows", self.table), ("steps", trail.table)):
            arrays |= {f"{prefix}.{name}": column for name, column in table.rows().items()}
        facts = {
            "worlds": trail.worlds,
            "oldest": trail.table.oldest,
            "episodes": trail.next_episode,
        }
        storage.save(Path(path), "experience", arrays, facts)

    def load(self, path: str | Path) -> None:
        """Replace this experience with a saved one, from a layer of the same shape."""
        arrays, facts = storage.load(Path(path), "experience")
        trail = self.trail
        tables = {"rows": self.table, "steps": trail.table}
        for prefix, table in tables.items():
            for name, (shape, _) in table.layout.items():
                found = arrays.get(f"{prefix}.{name}")
                if found is None or found.shape[1:] != shape:
                    raise InputError(f"{path}: its `{name}` does not fit this layer's {shape}.")
        if facts["worlds"] != trail.worlds:
            raise InputError(f"{path}: comes from {facts['worlds']} worlds, not {trail.worlds}.")
        self.clear()
        shift = trail.table.added - facts["oldest"]
        arrays["rows.place"] = arrays["rows.place"] + shift
        for prefix, table in tables.items():
            table.add({name: arrays[f"{prefix}.{name}"] for name in table.layout})
        last_places: Array = arrays["last_places"]
        trail.last_places = np.where(last_places < 0, -1, last_places + shift)
        trail.next_episode = facts["episodes"]
        trail.reset(np.ones(trail.worlds, bool))
