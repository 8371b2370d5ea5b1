"""A top layer that has no networks. What it learns is a map."""

from typing import Any

import numpy as np

from hac.arrays import Array
from hac.hierarchy.layer import Layer
from hac.hierarchy.layer_spec import LayerSpec
from hac.hierarchy.settings import HacSettings
from hac.learn.tally import Tally
from hac.runtime.grid import Grid, Route
from hac.runtime.navigator import AHEAD, Journey, Map, Navigator
from hac.runtime.roles.role import fallen
from hac.task.worlds import Step

EXPLORING_COST = 1.3  # of a new cell. Only training seeks short cuts
STEADY = 0.85  # the cosine of the tilt within which a robot that failed was not falling
STALLS_TO_GIVE_UP = 8  # in one cell


class Planner(Layer):
    learned = ("grid",)
    saved = ("navigator",)

    def __init__(self, settings: HacSettings, spec: LayerSpec) -> None:
        assert spec.subgoals and settings.cell
        self.grid, places = Grid(spec.subgoals.size), spec.subgoals
        from_goal = list(places.shared_with(spec.space, spec.state_size).values())
        self.map = Map(self.grid, settings.cell, places, from_goal, [*spec.roles])
        self.navigator = Surveyor(self.map, settings.worlds, spec.index in settings.frozen)
        self.actor = self.navigator

    def export(self) -> Map:
        return self.map

    def follow(self, step: Step) -> Array:
        self.navigator.note_failures(step.failed, step.next_state)
        return np.array(
            [bool(j and j.stalls >= STALLS_TO_GIVE_UP) for j in self.navigator.journeys]
        )

    def metrics(self) -> dict[str, Any]:
        cells = {"visited_cells": self.grid.visited, "failed_cells": self.grid.failures}
        counts = {name: int(np.count_nonzero(marks)) for name, marks in cells.items()}
        return self.navigator.tally.means() | counts


class Surveyor(Navigator):
    """The navigator in training. Unless the map is frozen, all worlds draw on that one map."""

    def __init__(self, plan: Map, worlds: int, frozen: bool) -> None:
        super().__init__(plan, worlds)
        self.frozen, self.tally = frozen, Tally("tested_subgoals_missed")
        if not frozen:
            self.unknown_cost, self.reliability = EXPLORING_COST, 0.5

    def _episodes_grid(self) -> Grid:
        return self.map.grid.copy() if self.frozen else self.map.grid

    def _count(self, stalled: bool) -> None:
        self.tally.add("tested_subgoals_missed", stalled)
        if not self.frozen:  # the share of recent tries that made progress
            self.reliability += 0.01 * ((not stalled) - self.reliability)

    def note_failures(self, failed: Array, state: Array) -> None:
        """Episodes (N,) have failed. If the robot did not fall, it hit something or went astray."""
        for world in np.flatnonzero(failed & ~fallen(self.map.roles, state, STEADY)):
            journey = self.journeys[world]
            if journey and (ahead := journey.route.cells(journey.cell, AHEAD)):
                journey.grid.fail(journey.cell, ahead, self.reliability)
                journey.grid.avoid(journey.cell, self.reliability)

    def save_state(self) -> dict[str, Any]:
        journeys = {
            str(world): vars(journey)
            | {
                "route": journey.route._asdict(),
                "grid": journey.grid.save_state() if self.frozen else {},
            }
            for world, journey in enumerate(self.journeys)
            if journey
        }
        return {"journeys": journeys, "reliability": self.reliability, "tally": vars(self.tally)}

    def load_state(self, state: dict[str, Any]) -> None:
        self.reliability = state["reliability"]
        vars(self.tally).update(state["tally"])
        for world, fields in state["journeys"].items():
            grid = self._episodes_grid()
            if self.frozen:
                grid.load_state(fields["grid"])
            parts = {"grid": grid, "route": Route(**fields["route"])}
            self.journeys[int(world)] = Journey(**fields | parts)
