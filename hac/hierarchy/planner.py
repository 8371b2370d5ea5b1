"""A top layer that has no networks: it sets each subgoal a little way along a route on a map."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from hac.arrays import Array
from hac.hierarchy import walking
from hac.hierarchy.grid import Grid, Route
from hac.hierarchy.layer_spec import LayerSpec, shared_entries
from hac.hierarchy.settings import HacSettings
from hac.learn.tally import Tally

AHEAD = 2  # cells from the robot to its waypoint
UNKNOWN_COST = {
    "training": 1.3,
    "test": 10.0,
}  # of a new cell. Only training seeks short cuts
PATIENCE, FEWEST_STEPS, MOST_STEPS = (
    4,
    10,
    100,
)  # a stall is so many paces without progress
STEADY = 0.85  # the cosine of the tilt within which a walker that failed was not falling
STALLS_TO_GIVE_UP = 8  # in one cell, in training


class Planner:
    """A layer with only the part that acts. What it learns is its map."""

    learned = ("grid",)
    saved = ("navigator",)

    def __init__(self, settings: HacSettings, spec: LayerSpec) -> None:
        assert spec.subgoals
        self.settings, self.spec, self.frozen = settings, spec, spec.index in settings.frozen
        self.grid = Grid(spec.subgoals.size)
        self.navigator = Navigator(self.grid, spec, settings, settings.worlds, not self.frozen)

    @property
    def waypoint_distance(self) -> float:
        return AHEAD * self.navigator.side

    def actor(self, worlds: int, training: bool) -> "Navigator":
        if training:
            return self.navigator
        return Navigator(self.grid, self.spec, self.settings, worlds, training=False)

    def metrics(self) -> dict[str, Any]:
        cells = {"visited_cells": self.grid.visited, "failed_cells": self.grid.failures}
        counts = {name: int(np.count_nonzero(marks)) for name, marks in cells.items()}
        return self.navigator.tally.means() | counts


@dataclass
class Journey:
    """One world's way to its end goal."""

    grid: Grid
    target: Array  # (D,) the goal's cell
    cell: Array  # (D,) the robot's
    route: Route
    best: float  # the lowest cost to the goal since the route was made
    waited: int = 0  # steps since that fell
    stalls: int = 0  # in the present cell


class Navigator:
    """See `Actor`. In training, all worlds draw on one map. In a test, each episode has a copy."""

    def __init__(
        self, grid: Grid, spec: LayerSpec, settings: HacSettings, worlds: int, training: bool
    ) -> None:
        assert spec.subgoals and settings.cell
        self.grid, self.places, self.side = grid, spec.subgoals, settings.cell
        self.settings, self.training = settings, training
        self.from_goal = list(shared_entries(self.places, spec.space, spec.state_size).values())
        self.unknown_cost = UNKNOWN_COST["training" if training else "test"]
        self.journeys: list[Journey | None] = [None] * worlds
        self.tally = Tally("tested_subgoals_missed")
        self.reliability = 0.5 if training else 1.0  # the share of recent tries that made progress

    @property
    def given_up(self) -> Array:
        """(N,) where the robot is so stuck that its episode can teach nothing more."""
        return np.array([bool(j and j.stalls >= STALLS_TO_GIVE_UP) for j in self.journeys])

    def reset(self, mask: Array) -> None:
        for world in np.flatnonzero(mask):
            self.journeys[world] = None

    def _cells(self, places: Array) -> Array:
        return np.floor(places / self.side).astype(int)

    def watch(self, state: Array, end_goal: Array) -> None:
        cells = self._cells(self.places.project(state))
        targets = self._cells(end_goal[:, self.from_goal])
        down = walking.fallen(self.settings, state)
        for world, (journey, cell, target) in enumerate(
            zip(self.journeys, cells, targets, strict=True)
        ):
            if journey is None or journey.target.tolist() != target.tolist():
                grid = journey.grid if journey else self.grid if self.training else self.grid.copy()
                grid.enter(cell, None)
                route = grid.route(cell, target, self.unknown_cost)
                self.journeys[world] = Journey(grid, target, cell, route, route.cost(cell))
            elif not down[world]:  # a fall is not a wall
                self._follow(journey, cell)

    def _follow(self, journey: Journey, cell: Array) -> None:
        """Subgoal testing: a robot that gets no nearer in good time has met something."""
        grid = journey.grid
        journey.waited += 1
        if cell.tolist() != journey.cell.tolist():
            grid.enter(cell, journey.cell)
            journey.cell, journey.stalls = cell, 0
            if not journey.route.holds(cell):
                self._plan(journey)
            elif (cost := journey.route.cost(cell)) < journey.best:
                grid.pace += 0.01 * (journey.waited - grid.pace)
                journey.best, journey.waited = cost, 0
                self._count(stalled=False)
        if journey.waited >= min(max(PATIENCE * grid.pace, FEWEST_STEPS), MOST_STEPS):
            journey.waited = 0
            if ahead := journey.route.cells(cell, AHEAD):
                # While the layers below can hardly move, their failures say little about walls.
                grid.fail(cell, ahead, self.reliability)
                journey.stalls += 1
                self._plan(journey)
                self._count(stalled=True)

    def note_failures(self, failed: Array, state: Array) -> None:
        """Episodes (N,) have failed. If the robot did not fall, it hit something or went astray."""
        for world in np.flatnonzero(failed & ~walking.fallen(self.settings, state, STEADY)):
            journey = self.journeys[world]
            if journey and (ahead := journey.route.cells(journey.cell, AHEAD)):
                journey.grid.fail(journey.cell, ahead, self.reliability)
                journey.grid.avoid(journey.cell, self.reliability)

    def _plan(self, journey: Journey) -> None:
        journey.route = journey.grid.route(journey.cell, journey.target, self.unknown_cost)
        journey.best, journey.waited = journey.route.cost(journey.cell), 0

    def _count(self, stalled: bool) -> None:
        self.tally.add("tested_subgoals_missed", stalled)
        if self.training:
            self.reliability += 0.01 * ((not stalled) - self.reliability)

    def route(self, world: int, most: int = 10_000) -> Array:
        """The centres (n, D) of the cells that lie ahead of a world."""
        journey = self.journeys[world]
        ahead = journey.route.cells(journey.cell, most) if journey else []
        return (np.reshape(ahead, (-1, self.places.size)) + 0.5) * self.side

    def choose(
        self, worlds: Array | slice, state: Array, goal: Array, under_test: Array
    ) -> tuple[Array, Array]:
        waypoints = goal[:, self.from_goal]
        for row, world in enumerate(np.arange(len(self.journeys))[worlds]):
            journey = self.journeys[world]
            ahead = journey.route.cells(journey.cell, AHEAD)
            if ahead and journey.route.cost(ahead[-1]):  # else the goal itself is that near
                waypoints[row] = (ahead[-1] + 0.5) * self.side
        return waypoints, under_test

    def save_state(self) -> dict[str, Any]:
        journeys = {
            str(world): vars(journey)
            | {
                "route": journey.route._asdict(),
                "grid": {} if self.training else vars(journey.grid),
            }
            for world, journey in enumerate(self.journeys)
            if journey
        }
        return {"journeys": journeys, "reliability": self.reliability, "tally": vars(self.tally)}

    def load_state(self, state: dict[str, Any]) -> None:
        self.reliability = state["reliability"]
        vars(self.tally).update(state["tally"])
        for world, fields in state["journeys"].items():
            grid = self.grid if self.training else Grid(self.places.size)
            vars(grid).update(fields["grid"])
            parts = {"grid": grid, "route": Route(**fields["route"])}
            self.journeys[int(world)] = Journey(**fields | parts)
