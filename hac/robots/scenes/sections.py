"""Reads the tables of a task that name quantities: [goal], [subgoal] and [start]."""

from collections.abc import Mapping
from typing import Any

import mujoco
import numpy as np

from hac.errors import InputError
from hac.mjcf.anatomy import HINGE
from hac.mjcf.quantities import FORMS, KINDS, parse_quantity, read_section
from hac.robots.description import Description
from hac.robots.schema import parts
from hac.robots.schema.maze import FloorPlan
from hac.robots.schema.parts import Nearness, Piles, Success, Table, Target, Targets, read_part
from hac.settings import check, plain


class Sections:
    """Attributes:
    goals, subgoals, starts: the range of each quantity, in the order in which they are written.
    success, nearness, piles: the other keys of each of those tables.
    """

    def __init__(self, task: Description, goal: Table) -> None:
        name, model = task.name, task.compiled
        own = {word: getattr(task, word) for word in ("hold", "min_distance", "on", "released")}
        goal = {word: value for word, value in own.items() if value} | dict(goal)
        self.goals, self.success = _targets(model, goal, Success, f"{name}: [goal]")
        subgoal: Any = task.subgoal or {}
        self.subgoals, self.nearness = _targets(model, subgoal, Nearness, f"{name}: [subgoal]")
        start = dict(task.start) if isinstance(task.start, Mapping) else {}
        piles = {word: start.pop(word) for word in Piles.__struct_fields__ if word in start}
        self.piles = read_part(piles, Piles, f"{name}: [start]")
        self.starts = read_section(model, start, f"{name}: [start]", parts.read_range)
        if task.floor_plan:
            self.goals = self._in_maze(task, task.floor_plan) | self.goals
        targets = {each: target.range for each, target in self.goals.items()}
        for quantity, ends in [*targets.items(), *self.starts.items()]:
            if quantity.kind == "switch" and not set(ends) <= {0, 1}:
                raise InputError(
                    f"{name}: {quantity} is 0 for off, 1 for on, or [0, 1] for either."
                )
        if not (self.goals or self.success.inside):
            raise InputError(f"{name}: [goal] must name at least one quantity: {FORMS}.")

    def _in_maze(self, task: Description, plan: FloorPlan) -> Targets:
        maze, where = plan.maze, plan.where
        place = [parse_quantity(task.compiled, f"body.{maze.body}.{axis}", where) for axis in "xy"]
        for quantity in set(place) & {*self.starts, *self.goals}:
            raise InputError(f"{where} gives {quantity}, so take it out of [start] and [goal].")
        if not self.success.radius:
            raise InputError(
                f"{task.name}: in a maze, [goal] needs a `radius`, such as {maze.cell / 4:g}."
            )
        ranges = np.transpose(plan.bounds).tolist()
        return {q: Target(range=(low, high)) for q, (low, high) in zip(place, ranges, strict=True)}


def _targets(
    model: mujoco.MjModel, table: Table, kind: type[Nearness], where: str
) -> tuple[Targets, Any]:
    """A section's quantities, and its other keys."""
    words = {key: value for key, value in table.items() if "." not in key and key not in KINDS}
    keys = read_part(words, kind, where)

    def read(value: Any, where: str) -> Target:
        value = [float(value)] * 2 if isinstance(value, int | float) else plain(value)
        return check(value if isinstance(value, dict) else {"range": value}, Target, where)

    named = {key: value for key, value in table.items() if key not in words}
    targets = read_section(model, named, where, read)
    placing = "in" in words or any(quantity.kind == "body" for quantity in targets)
    for quantity, target in targets.items():
        lid = placing and quantity.kind == "joint" and model.jnt_type[quantity.owner] == HINGE
        if quantity.kind == "switch":
            target.threshold = 0.5
        elif keys.radius and target.threshold and not (lid or quantity.part == "yaw"):
            raise InputError(
                f"{where} {quantity}: has a `threshold`, and the section a `radius`. Keep one."
            )
        if not (keys.radius or target.threshold or "in" in words):
            raise InputError(
                f"{where} {quantity}: needs a `threshold`, as in {{ range = {list(target.range)}, "
                "threshold = 0.05 }, or else the section needs a `radius`."
            )
    if keys.radius and kind is Nearness:
        targets = dict(sorted(targets.items(), key=lambda item: bool(item[1].threshold)))
    return targets, keys
