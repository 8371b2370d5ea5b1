"""The navigator in training."""

from typing import Any

import numpy as np

from hac.learn.tally import Tally
from hac.runtime.grid import Grid, Route
from hac.runtime.navigator import AHEAD, Journey, Map, Navigator
from hac.runtime.roles.role import fallen
from hac.task.worlds import Step

EXPLORING_COST = 1.3  # of a new cell. Only training seeks short cuts
STEADY = 0.85  # the cosine of the tilt within which a robot that failed was not falling


class Surveyor(Navigator):
    """Unless the map is frozen, all worlds draw on that one map."""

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

    def note_endings(self, step: Step) -> None:
        """A robot that failed and did not fall has hit something, or gone astray."""
        for world in np.flatnonzero(step.failed & ~fallen(self.map.roles, step.next_state, STEADY)):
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
