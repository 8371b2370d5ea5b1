"""A map of a goal space that is learned by bumping into things, and routes across it.

After BEAG (Yoon et al., 2024), which plans on a grid and raises the cost of what fails.
"""

import copy
import itertools
from functools import cache
from typing import Any, NamedTuple, Self

import numpy as np

from ..arrays import Array

MAX_CELLS = 500_000
MARGIN = 3  # cells beyond anything seen, so that a route can go round what has been found
FAILURE_FACTOR, MOST_FAILURES = 4.0, 6.0  # each multiplies a cost by the first, up to the second
CLEARANCE = 3.0  # the further cost of a cell with nothing but failed cells around it
STRANGENESS = 2.0  # in tests, the share that is added if it has stood in none around it
FELT = 2.2  # cells from the middle of a wall's cell, within which it is shied from
AROUND = np.array(list(itertools.product(range(-2, 3), repeat=2)))
BAND = 1000  # of costs that a search takes at once. A plain cell costs 100
FORGIVEN = 0.25  # failures of a move, each time that it is made


class Route(NamedTuple):
    """The way to one goal from every cell that was searched."""

    origin: Array  # (D,) the first cell of a box around them
    remaining: Array  # (...) the cost from each cell, which is infinite where not searched
    move: Array  # (...) the first move from each cell, as an index into `moves`

    def holds(self, cell: Array) -> bool:
        inside = ((cell >= self.origin) & (cell < self.origin + self.move.shape)).all()
        return bool(inside and self.cost(cell) < np.inf)

    def cost(self, cell: Array) -> float:
        return float(self.remaining[tuple(cell - self.origin)])

    def cells(self, cell: Array, most: int) -> list[Array]:
        """Up to `most` cells that follow `cell`. The goal's own is the last there can be."""
        ahead: list[Array] = []
        while len(ahead) < most and self.cost(cell):
            cell = cell + moves(len(cell))[self.move[tuple(cell - self.origin)]]
            ahead.append(cell)
        return ahead


@cache
def moves(dimensions: int) -> Array:
    """From a cell to each of its neighbours (M, D), diagonal ones included."""
    return np.array(
        [move for move in itertools.product((-1, 0, 1), repeat=dimensions) if any(move)]
    )


class Grid:
    """Cells are named by whole numbers (D,), and the arrays grow to hold whatever is asked of them.

    Attributes:
        visited: whether the robot has stood in each cell.
        failures: how often it failed to enter each cell that it has never stood in.
        blocked: by cell, how often (M,) it failed to make each move, less a little for each time
            that it did. Most cells have none.
        pace: how many steps it takes to get a cell nearer to its goal, when it does.
        corner_cost: of a diagonal move past the corner of a failed cell, in cells. It is above 1
            for a robot with a body, which must not touch walls.
    """

    def __init__(self, dimensions: int) -> None:
        self.origin, empty = np.zeros(dimensions, int), (0,) * dimensions
        self.visited: Array = np.zeros(empty, bool)
        self.failures: Array = np.zeros(empty, np.float32)
        self.blocked: dict[tuple[int, ...], Array] = {}
        self.pace, self.corner_cost = 5.0, 0.0

    def copy(self) -> Self:
        other = copy.copy(self)
        other.visited, other.failures = self.visited.copy(), self.failures.copy()
        other.blocked = dict(self.blocked)  # its values are replaced, never written into
        return other

    def save_state(self) -> dict[str, Any]:
        blocked = np.zeros((*self.visited.shape, len(moves(len(self.origin)))), np.float32)
        for cell, counts in self.blocked.items():
            blocked[tuple(cell - self.origin)] = counts
        return vars(self) | {"blocked": blocked}

    @classmethod
    def of(cls, **state: Any) -> "Grid":
        grid = cls(len(state["origin"]))
        grid.load_state(state)
        return grid

    def load_state(self, state: dict[str, Any]) -> None:
        if len(state["origin"]) != len(self.origin):
            raise ValueError(f"its map has {len(state['origin'])} dimensions")
        vars(self).update(state)
        dense = state["blocked"]
        self.blocked = {
            tuple((at + self.origin).tolist()): dense[tuple(at)].copy()
            for at in np.argwhere(dense.any(axis=-1))
        }

    def _growth(self, cell: Array) -> tuple[Array, Array]:
        before = np.maximum(self.origin - cell + MARGIN, 0)
        return before, np.maximum(cell + MARGIN + 1 - self.origin - self.visited.shape, 0)

    def nearest(self, cell: Array) -> Array:
        """The cell itself, unless the map cannot grow to hold it."""
        shape = np.array(self.visited.shape)
        if not shape.any() or np.prod(sum(self._growth(cell), shape), dtype=float) <= MAX_CELLS:
            return cell
        return cell.clip(self.origin + MARGIN, self.origin + shape - MARGIN - 1)

    def include(self, cell: Array) -> tuple[int, ...]:
        """Make room for a cell and a margin around it, and give its index in the arrays."""
        if not self.visited.size:
            self.origin = cell.copy()
        before, after = self._growth(cell)
        if before.any() or after.any():
            widths = np.column_stack([before, after]).tolist()
            self.visited, self.failures = (
                np.pad(self.visited, widths),
                np.pad(self.failures, widths),
            )
            self.origin = self.origin - before
        return tuple(cell - self.origin)

    def enter(self, cell: Array, left: Array | None) -> None:
        """The robot has come to `cell`, from the cell `left` unless its episode has just begun."""
        at = self.include(cell)
        self.visited[at], self.failures[at] = True, 0
        if left is not None and np.abs(cell - left).max() == 1:
            self._blame(left, (moves(len(cell)) == cell - left).all(axis=1), -FORGIVEN)

    def fail(self, cell: Array, ahead: list[Array], weight: float) -> None:
        """It got no further than `cell`, on its way through the cells `ahead`."""
        # A thin wall has no cell of its own, so every move in that direction is blamed as well.
        self._blame(cell, moves(len(cell)) @ (ahead[0] - cell) > 0, weight)
        for wanted in ahead:
            if not self.visited[at := tuple(wanted - self.origin)]:
                self.failures[at] = min(self.failures[at] + weight, MOST_FAILURES)
                return

    def avoid(self, cell: Array, weight: float) -> None:
        """Something ended an episode in this visited cell, so every move to it is blamed."""
        self._blame(cell, np.ones(len(moves(len(cell))), bool), weight)

    def away(self, point: Array) -> Array:
        """The way (2,) from the failed cells near a point (2,). The nearer they are, the longer."""
        cells = np.floor(point).astype(int) + AROUND
        at = tuple((cells - self.origin).clip(0, np.array(self.failures.shape) - 1).T)
        ways = point - (cells[self.failures[at] > 0] + 0.5)
        lengths = np.linalg.norm(ways, axis=1, keepdims=True) + 1e-9
        pushes = ways / lengths * (FELT - lengths).clip(0, 1)
        return np.asarray(pushes.max(axis=0, initial=0) + pushes.min(axis=0, initial=0))

    def _blame(self, cell: Array, which: Array, amount: float) -> None:
        """Add to the failures of the moves `which` (M,) from a visited cell, in both directions."""
        steps = moves(len(cell))
        for move in np.flatnonzero(which):
            for start, index in ((cell, move), (cell + steps[move], -1 - move)):
                key = tuple(start.tolist())
                counts = self.blocked.pop(key, np.zeros(len(steps), np.float32)).copy()
                counts[index] = min(max(counts[index] + amount, 0), MOST_FAILURES)
                if counts.any():
                    self.blocked[key] = counts

    def route(self, start: Array, goal: Array, unknown_cost: Any) -> Route:
        """Every cost is finite, so there always is one, if need be through what has failed.

        In three dimensions, only a corridor along the straight way is searched, and the ground
        that is known if that has obstacles. The corridor widens while the route meets one.
        `unknown_cost` is of a cell that it has never stood in: a number, or one for each cell.
        """
        self.include(start)
        self.include(goal)
        width = MARGIN - 1
        while len(start) > 2 and width < max(self.visited.shape) / 2:
            region = self._corridor(start, goal, width)
            if self.failures[region].any():
                region |= self.visited
            route = self._search(region, goal, unknown_cost)
            if not self._meets_failure([start, *route.cells(start, MAX_CELLS)]):
                return route
            width *= 2
        return self._search(np.ones_like(self.visited), goal, unknown_cost)

    def _corridor(self, start: Array, goal: Array, width: int) -> Array:
        region = np.zeros_like(self.visited)
        line = np.linspace(start, goal, np.abs(goal - start).max() + 1).round().astype(int)
        for at in (line - self.origin).tolist():
            region[tuple(slice(max(each - width, 0), each + width + 1) for each in at)] = True
        return region

    def _meets_failure(self, cells: list[Array]) -> bool:
        steps = moves(len(self.origin)).tolist()
        for here, there in itertools.pairwise(cells):
            counts = self.blocked.get(tuple(here.tolist()))
            blocked = 0 if counts is None else counts[steps.index((there - here).tolist())]
            if blocked + self.failures[tuple(there - self.origin)] >= 1:
                return True
        return False

    def _search(self, region: Array, goal: Array, unknown_cost: Any) -> Route:
        """The routes from the K cells of a mask, through those cells alone."""
        steps, cells = moves(region.ndim), np.argwhere(region)
        # Cells are numbered in a box with a rim. K stands for any that is outside the region.
        numbers = np.full(np.add(region.shape, 2), len(cells), np.int32)
        strides = np.array(numbers.strides) // numbers.itemsize
        flat, places = numbers.ravel(), (cells + 1) @ strides
        flat[places] = np.arange(len(cells))
        neighbours = flat[places[:, None] + steps @ strides]
        failures = np.append(self.failures[region], 0).astype(float)
        failed = failures > 0
        walls = (failed[neighbours].sum(axis=1) + failed[:-1]) / (len(steps) + 1)
        unknown = np.broadcast_to(unknown_cost, region.shape)[region]
        entering = np.where(self.visited[region], 1.0, unknown * FAILURE_FACTOR ** failures[:-1])
        # A wall that it only ever slid along is not marked. For a point, a known cell may hold one.
        if self.corner_cost > 1:
            strange = np.append(~self.visited[region] & (unknown > CLEARANCE), False)
            entering = entering * (1 + STRANGENESS * strange[neighbours].mean(axis=1))
        costs = np.append(entering + CLEARANCE * walls, np.inf)[neighbours]
        costs *= np.linalg.norm(steps, axis=1)
        if self.corner_cost:
            beside = (steps @ steps.T == 1) & (np.abs(steps).sum(axis=1) == 2)
            costs += self.corner_cost * (failed[neighbours] @ beside)
        if self.blocked:
            rows = flat[(np.array(list(self.blocked)) - self.origin + 1) @ strides]
            counts, inside = np.array(list(self.blocked.values()), float), rows < len(cells)
            costs[rows[inside]] *= FAILURE_FACTOR ** counts[inside]
        # Whole numbers add up exactly, so ties break in the same way whatever does the adding.
        costs = np.rint(100 * costs)
        left = _costs_to(flat[(goal - self.origin + 1) @ strides], neighbours, costs)
        corner = cells.min(axis=0)
        shape, at = cells.max(axis=0) - corner + 1, tuple((cells - corner).T)
        route = Route(self.origin + corner, np.full(shape, np.inf), np.zeros(shape, np.int8))
        route.remaining[at], route.move[at] = left[:-1], (costs + left[neighbours]).argmin(axis=1)
        return route


def _costs_to(target: int, neighbours: Array, costs: Array) -> Array:
    """The least cost (K + 1,) from each cell, for each one's `neighbours` and `costs` (K, M).

    A wave spreads from the target, and goes over a cell again whenever it finds a cheaper way. Its
    dearer parts wait, so that is seldom: delta-stepping (Meyer and Sanders, 2003).
    """
    count, ways = costs.shape
    inward = np.vstack([costs, np.full(ways, np.inf)])[neighbours, np.arange(ways)[::-1]]
    left, waiting = np.full(count + 1, np.inf), np.array([target])
    left[target] = 0
    while len(waiting):
        due = left[waiting] <= left[waiting].min() + BAND
        wave = waiting[due]
        offers, takers = left[wave, None] + inward[wave], neighbours[wave]
        better = offers < left[takers]
        np.minimum.at(left, takers[better], offers[better])
        waiting = np.unique(np.append(waiting[~due], takers[better]))
    return left
