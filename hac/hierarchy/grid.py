"""A map of a goal space that is learned by bumping into things, and routes across it.

After BEAG (Yoon et al., 2024), which plans on a grid and raises the cost of what fails.
"""

import copy
import itertools
from functools import cache, lru_cache
from typing import Any, NamedTuple

import numpy as np
from scipy import ndimage, sparse
from scipy.sparse.csgraph import dijkstra

from hac.arrays import Array
from hac.errors import InputError

MAX_CELLS = 500_000
MARGIN = 3  # cells beyond anything seen, so that a route can go round what has been found
FAILURE_FACTOR, MOST_FAILURES = 4.0, 6.0  # each multiplies a cost by the first, up to the second
CLEARANCE = 3.0  # the further cost of a cell with nothing but failed cells around it
FORGIVEN = 0.25  # failures of a move, each time that it is made


class Route(NamedTuple):
    """The way to one goal from every cell of the grid as it was."""

    origin: Array  # (D,) the grid's first cell
    remaining: Array  # (...) the cost from each cell
    move: Array  # (...) the first move from each cell, as an index into `moves`

    def holds(self, cell: Array) -> bool:
        return bool(((cell >= self.origin) & (cell < self.origin + self.move.shape)).all())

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
        blocked: (..., M) how often it failed to make each move, less a little for each time it did.
        pace: how many steps it takes to get a cell nearer to its goal, when it does.
    """

    def __init__(self, dimensions: int) -> None:
        self.origin, empty = np.zeros(dimensions, int), (0,) * dimensions
        self.visited: Array = np.zeros(empty, bool)
        self.failures: Array = np.zeros(empty, np.float32)
        self.blocked = np.zeros((*empty, len(moves(dimensions))), np.float32)
        self.pace = 5.0

    def copy(self) -> "Grid":
        return copy.deepcopy(self)

    def save_state(self) -> dict[str, Any]:
        return dict(vars(self))

    def load_state(self, state: dict[str, Any]) -> None:
        if len(state["origin"]) != len(self.origin):
            raise ValueError(f"its map has {len(state['origin'])} dimensions")
        vars(self).update(state)

    def include(self, cell: Array) -> tuple[int, ...]:
        """Make room for a cell and a margin around it, and give its index in the arrays."""
        if not self.visited.size:
            self.origin = cell.copy()
        before = np.maximum(self.origin - cell + MARGIN, 0)
        after = np.maximum(cell + MARGIN + 1 - self.origin - self.visited.shape, 0)
        if before.any() or after.any():
            require_room(before + after + self.visited.shape)
            widths = np.column_stack([before, after]).tolist()
            self.visited, self.failures = (
                np.pad(self.visited, widths),
                np.pad(self.failures, widths),
            )
            self.blocked = np.pad(self.blocked, [*widths, (0, 0)])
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

    def _blame(self, cell: Array, which: Array, amount: float) -> None:
        """Add to the failures of the moves `which` (M,) from a visited cell, in both directions."""
        at, steps = cell - self.origin, moves(len(cell))
        for move in np.flatnonzero(which):
            for index in ((*at, move), (*at + steps[move], -1 - move)):
                self.blocked[index] = min(max(self.blocked[index] + amount, 0), MOST_FAILURES)

    def route(self, start: Array, goal: Array, unknown_cost: float) -> Route:
        """Every cost is finite, so there always is one, if need be through what has failed."""
        self.include(start)
        target, shape = self.include(goal), self.visited.shape
        around = np.ones((3,) * len(shape))
        walls = ndimage.correlate(1.0 * (self.failures > 0), around, mode="constant") / around.size
        entering = np.where(
            self.visited, 1.0, unknown_cost * FAILURE_FACTOR ** self.failures.astype(float)
        )
        neighbours, lengths = _neighbours(shape)
        costs: Array = (entering + CLEARANCE * walls).ravel()[neighbours] * lengths
        blocked: Array = self.blocked.reshape(costs.shape)
        dearer = blocked.nonzero()
        costs[dearer] *= FAILURE_FACTOR ** blocked[dearer].astype(float)
        # Whole numbers add up exactly, so that an exported policy breaks ties in the same way.
        costs = np.rint(100 * costs)
        starts = np.arange(0, costs.size + 1, costs.shape[1])
        graph = sparse.csr_array((costs.ravel(), neighbours.ravel(), starts), (len(costs),) * 2)
        remaining: Array = dijkstra(graph.T, indices=np.ravel_multi_index(target, shape))
        move = (costs + remaining[neighbours]).argmin(axis=1).astype(np.int8)
        return Route(self.origin, remaining.reshape(shape), move.reshape(shape))


@lru_cache(maxsize=4)
def _neighbours(shape: tuple[int, ...]) -> tuple[Array, Array]:
    """For each cell and move (cells, M): the cell that it leads to, and its length.

    A move over the edge stays where it is, and is endlessly long.
    """
    steps = moves(len(shape))
    cells = np.indices(shape).reshape(len(shape), -1).T[:, None]
    inside = np.asarray(((cells + steps >= 0) & (cells + steps < shape)).all(axis=2))
    reached = np.moveaxis(cells + steps * inside[..., None], 2, 0)
    numbers = np.ravel_multi_index(tuple(reached), shape).astype(np.int32)
    return numbers, np.where(inside, np.linalg.norm(steps, axis=1), np.inf)


def require_room(shape: Array) -> None:
    if np.prod(shape, dtype=float) > MAX_CELLS:
        raise InputError(
            f"The planner's map would have {' × '.join(f'{side:,.0f}' for side in shape)} cells, "
            f"past the limit of {MAX_CELLS:,}. Make them larger, with --set cell=SIDE."
        )
