"""One layer's experience, and how batches are drawn from it."""

from pathlib import Path
from typing import Any

import numpy as np

from hac import storage
from hac.arrays import Array, Columns
from hac.errors import InputError
from hac.hierarchy import transitions
from hac.hierarchy.layer_spec import LayerSpec
from hac.learn.steps import Steps
from hac.learn.table import Table, concatenate, select


class Replay:
    """Stored rows, whose `place` points into the agent's steps."""

    saved = ("table",)

    def __init__(self, layer: LayerSpec, capacity: int, steps: Steps) -> None:
        self.layer, self.steps = layer, steps
        sizes = dict.fromkeys(("state", "next_state"), layer.state_size)
        sizes |= {"goal": layer.space.size, "action": layer.action_size}
        layout: dict[str, Any] = {name: ((size,), layer.precision) for name, size in sizes.items()}
        layout |= {"failed": ((), bool), "missed": ((), bool), "place": ((), np.int64)}
        self.table = Table(capacity, layout)

    def __len__(self) -> int:
        return len(self.table)

    def rows(self) -> Columns:
        """A copy of the stored rows, oldest first, with their `reward` and `discount`."""
        rows = self.table.rows()
        rows["reward"], rows["discount"] = self.layer.scoring(rows)
        return rows

    def clear(self) -> None:
        """Forget everything. Steps are freed once every layer that shares them has done so."""
        self.table.clear()
        shared = self.steps.table
        layout = {name: shared.layout[name] for name in self._step_columns().values()}
        self.steps = Steps(shared.capacity, self.steps.worlds, layout)

    def sample(self, random: np.random.Generator, count: int) -> Columns:
        """`count` rows in random order: stored ones and windows, many with hindsight goals."""
        layer = self.layer
        drawn = count * (1 if layer.still_weight == 1 else 4)
        windows = self._windows(random, round(drawn * layer.window_share))
        stored = self.table.draw(random, drawn - (len(windows["place"]) if windows else 0))
        rows = (
            concatenate([self.table.take(stored), windows]) if windows else self.table.take(stored)
        )
        order = random.random(drawn)
        if layer.hindsight_share and len(self.steps.table):
            # Squaring favours near goals, whose rewards everything else builds on.
            fractions = random.random(drawn) ** 2
            places, exist = self.steps.later(rows["place"], layer.lookahead, fractions)
            futures = self.steps.table.column("next_state", places)
            chosen = exist & (random.random(drawn) < layer.hindsight_share)
            if layer.still_weight < 1:
                space = layer.end_space
                still = space.reached(space.project(rows["state"]), space.project(futures))
                order[still] /= layer.still_weight
                for role in layer.roles:
                    chosen &= role.takes_hindsight(still, random)
            goals = transitions.hindsight_goals(rows, futures, layer.space)["goal"]
            rows["goal"] = np.where(chosen[:, None], goals, rows["goal"])
        if drawn > count:
            return select(rows, random.permutation(order.argpartition(count)[:count]))
        return select(rows, order.argsort()) if windows else rows

    def time_at_goal(self) -> float:
        """The share of steps that began at the end goal, by an even sample of 2,000."""
        table, space, column = self.steps.table, self.layer.end_space, self.layer.end_goal_column
        if column not in table.layout or not len(table):  # a lone layer's rows hold it
            table, space, column = self.table, self.layer.space, "goal"
        places = np.linspace(table.oldest, table.added - 1, 2000).astype(int)
        achieved = space.project(table.column("state", places))
        return float(space.reached(achieved, table.column(column, places)).mean())

    def returns(self, rows: Columns) -> tuple[Array, Array, Array]:
        """Each row's return (n,) over `n_step` steps, the discount after them, and the last state.

        A return is cut short where its episode ends, or its steps are no longer held.
        """
        layer, steps = self.layer, self.steps
        (total, discount), state = layer.scoring(rows), rows["next_state"]
        if layer.n_step == 1 or not len(steps.table):
            return total, discount, state
        left = steps.steps_left(rows["place"])
        for ahead in range(1, layer.n_step):
            goes_on, places = left >= ahead, rows["place"] + ahead * steps.worlds
            later = {name: steps.table.column(name, places) for name in ("next_state", "failed")}
            reward, further = layer.scoring(rows | later | {"state": state})
            total = np.where(goes_on, total + discount * reward, total)
            discount = np.where(goes_on, discount * further, discount)
            state = np.where(goes_on[:, None], later["next_state"], state)
        return total, discount, state

    def _windows(self, random: np.random.Generator, count: int) -> Columns:
        """Any steps that one attempt could have spanned make a true hindsight-action row."""
        steps = self.steps.table
        if not count or not len(steps):
            return {}
        starts = steps.draw(random, count)
        ends, exist = self.steps.later(starts, self.layer.span - 1, random.random(count))
        starts, ends = starts[exist], ends[exist]
        rows = {name: steps.column(name, ends) for name in ("next_state", "failed")}
        assert self.layer.subgoals
        return rows | {
            "state": steps.column("state", starts),
            "goal": steps.column(self.layer.goal_column, ends),
            "action": self.layer.subgoals.project(rows["next_state"]),
            "missed": np.zeros(len(ends), bool),
            "place": ends,
        }

    def save(self, path: str | Path) -> None:
        """Write all of this experience to one file."""
        steps, stored = self.steps, self.steps.table.rows()
        arrays: Columns = {"last_places": steps.last_places}
        arrays |= {f"rows.{name}": column for name, column in self.table.rows().items()}
        arrays |= {f"steps.{name}": stored[own] for name, own in self._step_columns().items()}
        facts = {
            "worlds": steps.worlds,
            "oldest": steps.table.oldest,
            "episodes": steps.next_episode,
        }
        storage.save(Path(path), "experience", arrays, facts)

    def _step_columns(self) -> dict[str, str]:
        """The columns of the steps that this layer keeps, by their names in a file."""
        names = {name: name for name in ("episode", "next_state", "action", "failed")}
        windows = {"state": "state", "goal": self.layer.goal_column}
        kept = self.layer.goal_column in self.steps.table.layout  # a frozen layer cuts no windows
        return names | windows if kept else names

    def load(self, path: str | Path) -> None:
        """Replace this experience with a saved one, from a layer of the same shape."""
        arrays, facts = storage.load(Path(path), "experience")
        columns, layout = self._step_columns(), self.steps.table.layout
        shapes = {f"rows.{name}": shape for name, (shape, _) in self.table.layout.items()}
        shapes |= {f"steps.{name}": layout[own][0] for name, own in columns.items()}
        del shapes["steps.action"]  # format 1 had none
        for name, shape in shapes.items():
            if name not in arrays or arrays[name].shape[1:] != shape:
                column = name.partition(".")[2]
                raise InputError(f"{path}: its `{column}` does not fit this layer's {shape}.")
        if facts["worlds"] != self.steps.worlds:
            raise InputError(f"{path}: has `worlds` = {facts['worlds']}, not {self.steps.worlds}.")
        self.clear()
        steps = self.steps
        steps.table.added = steps.table.oldest = facts["oldest"]
        self.table.add({name: arrays[f"rows.{name}"] for name in self.table.layout})
        steps.table.add({own: arrays[f"steps.{name}"] for name, own in columns.items()})
        steps.last_places, steps.next_episode = arrays["last_places"], facts["episodes"]
        steps.reset(np.ones(steps.worlds, bool))
