"""A top layer that has no networks. What it learns is a map, or among things an atlas of them."""

from typing import Any

import numpy as np

from hac.arrays import Array
from hac.hierarchy.layer import Layer
from hac.hierarchy.layer_spec import LayerSpec
from hac.hierarchy.prospector import Prospector
from hac.hierarchy.settings import HacSettings
from hac.hierarchy.surveyor import Surveyor
from hac.runtime.atlas import Atlas
from hac.runtime.grid import Grid
from hac.runtime.navigator import Map
from hac.runtime.seeker import MapOfThings
from hac.task.worlds import Step


class Planner(Layer):
    learned = ("grid", "atlas")
    saved = ("navigator",)

    def __init__(self, settings: HacSettings, spec: LayerSpec, seed: int) -> None:
        assert spec.subgoals and settings.cell
        self.grid, places = Grid(spec.subgoals.size), spec.subgoals
        from_goal = list(places.shared_with(spec.space, spec.state_size).values())
        self.grid.corner_cost = berth = settings.recipe.berth
        self.map = Map(self.grid, settings.cell, places, from_goal, [*spec.roles], berth)
        frozen, things = spec.index in settings.frozen, settings.recipe.things
        self.atlas = Atlas(self.grid) if things else None
        self.navigator = Surveyor(self.map, settings.worlds, frozen)
        if self.atlas:
            known, entries = spec.task.state_names, np.mod(spec.space.entries, spec.state_size)
            asked = [n for n, entry in enumerate(entries) if entry in things]
            self.map = MapOfThings(
                **vars(self.map),
                atlas=self.atlas,
                things=things,
                names=[_name(known, entry) for entry in things],
                landmarks=settings.recipe.landmarks,
                asked=[things.index(entries[n]) for n in asked],
                asked_in_goal=asked,
            )
            self.navigator = Prospector(self.map, settings.worlds, frozen, seed)
        self.actor = self.navigator

    def export(self) -> Map:
        return self.map

    def follow(self, step: Step) -> Array:
        self.navigator.note_endings(step)
        return np.array([self.navigator.is_stuck(world) for world in range(len(step.state))])

    def metrics(self) -> dict[str, Any]:
        cells = {"visited_cells": self.grid.visited, "failed_cells": self.grid.failures}
        counts = {name: int(np.count_nonzero(marks)) for name, marks in cells.items()}
        if self.atlas:
            counts |= {"situations": len(self.atlas.situations), "moves": len(self.atlas.moves)}
        return self.navigator.tally.means() | counts


def _name(names: list[str], entry: int) -> str:
    told = names and not names[entry].startswith(("observation.", "achieved."))
    return names[entry].removeprefix("switch.") if told else f"state entry {entry}"
