"""The planner as it acts: it sets each subgoal a little way along a route on a map."""

from dataclasses import dataclass

import numpy as np

from ..arrays import Array
from .control import Actor
from .goals import GoalCheck
from .grid import Grid, Route
from .roles.role import Role, fallen

AHEAD = 2  # cells from the robot to its waypoint
LOOK = 0.5  # cells ahead of the robot, where it looks for walls
UNKNOWN_COST = 10.0  # of a cell that it has never stood in, where a known one costs 1
PATIENCE, FEWEST_STEPS, MOST_STEPS = 4, 10, 100  # a stall is so many paces without progress
STALLS_TO_GIVE_UP = 8  # in one cell


@dataclass
class Map(Actor):
    """A grid of cells of one `side` over `places`, which are the entries `from_goal` of a goal."""

    grid: Grid
    side: float
    places: GoalCheck
    from_goal: list[int]
    roles: list[Role]
    berth: float = 0.0  # how hard it steers away from walls, in two dimensions

    @property
    def roams(self) -> bool:
        return True

    def start(self, worlds: int, seed: int) -> "Navigator":
        return Navigator(self, worlds)

    def reads(self) -> list[int]:
        return [entry for role in self.roles for entry in role.reads()]

    def bounds(self, goals: GoalCheck) -> Array:
        """(2, D) of the end goals, and of all the ground that it has been over."""
        visited = (np.argwhere(self.grid.visited) + self.grid.origin + 0.5) * self.side
        known = np.vstack([visited, np.array(goals.bounds)[:, self.from_goal]])
        return np.array([known.min(axis=0), known.max(axis=0)])

    def cells(self, places: Array) -> Array:
        return np.floor(places / self.side).astype(int)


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
    bold: bool = True  # in training, it tries short cuts


class Navigator(Actor):
    """Each episode has a copy of the map, on which it marks what it meets."""

    unknown_cost = UNKNOWN_COST
    reliability = 1.0  # how much a stall counts as a wall

    def __init__(self, plan: Map, worlds: int) -> None:
        self.map, self.advances, self.stalls = plan, 0, 0
        self.journeys: list[Journey | None] = [None] * worlds

    def reset(self, mask: Array) -> None:
        for world in np.flatnonzero(mask):
            self.journeys[world] = None

    def _episodes_grid(self) -> Grid:
        return self.map.grid.copy()

    def watch(self, state: Array, goal: Array, paused: Array) -> None:
        cells = self.map.cells(self.map.places.project(state))
        targets = self.map.cells(goal[:, self.map.from_goal])
        down = fallen(self.map.roles, state)
        for world, (journey, cell, target) in enumerate(
            zip(self.journeys, cells, targets, strict=True)
        ):
            if journey is None or journey.target.tolist() != target.tolist():
                grid = journey.grid if journey else self._episodes_grid()
                grid.enter(cell := grid.nearest(cell), None)
                self.journeys[world] = self._begin(grid, cell, target, bold=True)
            elif not (down[world] or paused[world]):  # a fall is not a wall
                self._follow(journey, cell)

    def _begin(self, grid: Grid, cell: Array, target: Array, bold: bool) -> Journey:
        route = grid.route(cell, grid.nearest(target), self.unknown_cost if bold else UNKNOWN_COST)
        return Journey(grid, target, cell, route, route.cost(cell), bold=bold)

    def _step(self, journey: Journey, cell: Array) -> bool:
        """Whether the robot has come to another cell."""
        known = journey.cell.tolist()
        if cell.tolist() == known or (cell := journey.grid.nearest(cell)).tolist() == known:
            return False
        journey.grid.enter(cell, journey.cell)
        journey.cell, journey.stalls = cell, 0
        if not journey.route.holds(cell):
            self._plan(journey)
        return True

    def _is_late(self, journey: Journey) -> bool:
        return journey.waited >= min(max(PATIENCE * journey.grid.pace, FEWEST_STEPS), MOST_STEPS)

    def _follow(self, journey: Journey, cell: Array) -> bool:
        """Subgoal testing: a robot that gets no nearer in good time has met something.

        Returns whether it has waited that long, even if at its target.
        """
        grid = journey.grid
        journey.waited += 1
        if self._step(journey, cell) and (cost := journey.route.cost(journey.cell)) < journey.best:
            grid.pace += 0.01 * (journey.waited - grid.pace)
            journey.best, journey.waited = cost, 0
            self._count(stalled=False)
        if not self._is_late(journey):
            return False
        journey.waited = 0
        if ahead := journey.route.cells(journey.cell, AHEAD):
            # While the layers below can hardly move, their failures say little about walls.
            grid.fail(journey.cell, ahead, self.reliability)
            journey.stalls += 1
            self._plan(journey)
            self._count(stalled=True)
        return True

    def _plan(self, journey: Journey) -> None:
        fresh = self._begin(journey.grid, journey.cell, journey.target, journey.bold)
        journey.route, journey.best, journey.waited = fresh.route, fresh.best, 0

    def _count(self, stalled: bool) -> None:
        """Hears how each try went."""
        self.stalls += stalled
        self.advances += not stalled

    def tries(self) -> tuple[int, int]:
        return self.advances, self.advances + self.stalls

    def route(self, world: int, most: int = 10_000) -> Array:
        """The centres (n, D) of the cells that lie ahead of a world."""
        journey = self.journeys[world]
        ahead = journey.route.cells(journey.cell, most) if journey else []
        return (np.reshape(ahead, (-1, self.map.places.size)) + 0.5) * self.map.side

    def choose(
        self, worlds: Array | slice, state: Array, goal: Array, under_test: Array
    ) -> tuple[Array, Array]:
        waypoints = goal[:, self.map.from_goal]
        for row, world in enumerate(np.arange(len(self.journeys))[worlds]):
            waypoints[row] = self._waypoint(world, state[row], waypoints[row])
        return waypoints, under_test

    def _waypoint(self, world: int, state: Array, goal: Array) -> Array:
        journey = self.journeys[world]
        assert journey
        ahead = journey.route.cells(journey.cell, AHEAD)
        if len(ahead) < AHEAD:
            return goal  # which is that near
        if not self.map.berth or (journey.bold and self.unknown_cost < UNKNOWN_COST):
            return (ahead[-1] + 0.5) * self.map.side if journey.route.cost(ahead[-1]) else goal
        # Straight for the last of them would cut corners, so it steers between them and the walls.
        here = self.map.places.project(state) / self.map.side
        heading = np.mean(ahead, axis=0) + 0.5 - here
        heading /= np.linalg.norm(heading) + 1e-9
        away = journey.grid.away(here + LOOK * heading)
        heading += self.map.berth * (away - heading * (away @ heading))
        length = np.linalg.norm(ahead[-1] + 0.5 - here) / (np.linalg.norm(heading) + 1e-9)
        return np.asarray((here + length * heading) * self.map.side)

    def plan(self, world: int) -> list[str]:
        return ["go to the goal"]

    def is_stuck(self, world: int) -> bool:
        journey = self.journeys[world]
        return bool(journey and journey.stalls >= STALLS_TO_GIVE_UP)
