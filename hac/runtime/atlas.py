"""A map for each state of the things, and the moves that lead from one such state to another."""

import heapq
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..arrays import Array
from .grid import MAX_CELLS, Grid, Route

MAX_SITUATIONS = 200
NONE = -1
CELLS = ("visited", "failures", "blocked")  # the arrays of a map
GAP_COST = 30.0  # in cells, of each cell on a way that it has never stood in with the things so
MOVE_COST = 3.0  # in cells, of a move that always works. It is divided by the chance squared
HINT, MOST_HINT = 0.5, 1.5  # what failures with the things otherwise count for, each and in all
STIRRED = 0.5  # failures
LEAST_CHANCE, CHANCE_RATE = 0.02, 0.2


class Situation(Grid):
    """The map while the things are as in `values` (T,). What it meets marks the `common` one too.

    Attributes:
        chance: that going to the goal succeeds.
        tours: how often it was explored.
    """

    def __init__(self, common: Grid, values: Array) -> None:
        super().__init__(len(common.origin))
        self.common, self.values, self.pace = common, values, common.pace
        self.chance, self.tours = 0.5, 0

    def save_state(self) -> dict[str, Any]:
        return {name: part for name, part in super().save_state().items() if name != "common"}

    def nearest(self, cell: Array) -> Array:
        return self.common.nearest(cell)

    def include(self, cell: Array) -> tuple[int, ...]:
        self.common.include(cell)
        return super().include(cell)

    def enter(self, cell: Array, left: Array | None) -> None:
        at = self.include(cell)
        mark = self.failures[at] * self.visited[at]
        super().enter(cell, left)
        self.failures[at] = mark
        self.common.enter(cell, left)
        self.common.pace = self.pace

    def fail(self, cell: Array, ahead: list[Array], weight: float) -> None:
        for each in ahead:
            self.include(each)
        super().fail(cell, ahead, weight)
        self.common.fail(cell, ahead, weight)

    def stir(self, cell: Array) -> None:
        """From this cell it has moved a thing. The mark stays, so that routes keep clear of it."""
        at = self.include(cell)
        self.visited[at], self.failures[at] = True, STIRRED

    def informed(self) -> Grid:
        """This map, with the walls of the other situations as hints where it has not been."""
        grid = self.common.copy()
        corner = self.origin - grid.origin
        own = tuple(map(slice, corner, corner + self.visited.shape))
        grid.visited[:], grid.blocked = False, self.blocked
        grid.failures = np.minimum(HINT * grid.failures, MOST_HINT)
        grid.visited[own] = self.visited & (self.failures == 0)
        grid.failures[own] = np.maximum(grid.failures[own], self.failures)
        return grid

    def route(self, start: Array, goal: Array, unknown_cost: Any) -> Route:
        """Ground that is known only from other situations costs less than the unknown."""
        self.include(start)
        self.common.include(goal)
        costs = np.where(self.common.visited, unknown_cost**0.5, unknown_cost)
        return self.informed().route(start, goal, costs)

    def costs(self, start: Array, cells: Array) -> Array:
        """Of the ways from a cell to others (n, D), by what is known of this situation alone."""
        route = Grid.route(self, start, start, GAP_COST)
        within = cells.clip(self.origin, self.origin + self.visited.shape - 1)
        beyond = GAP_COST * np.linalg.norm(cells - within, axis=1)
        return np.asarray(route.remaining[tuple((within - self.origin).T)] / 100 + beyond)


@dataclass
class Move:
    """Walking from `lead` through `place` turns the situation `start` into `end`.

    If it has a `landmark`, which is the first of two entries of the state, going there does.
    """

    start: int
    end: int
    landmark: int
    lead: list[float]
    place: list[float]
    chance: float = 0.5
    count: int = 0

    def ends(self, state: Array) -> Array:
        """Its lead and its place (2, 2), in an episode with this state (S,)."""
        if self.landmark == NONE:
            return np.array([self.lead, self.place])
        return np.tile(state[self.landmark :][:2], (2, 1))


def score(tried: Move | Situation, worked: bool) -> None:
    tried.chance = max(tried.chance + CHANCE_RATE * (worked - tried.chance), LEAST_CHANCE)


def unlike(values: Array, others: Array, width: float) -> Array:
    """How far apart (...,) the things' values (..., T) are. Whole numbers are 1 or more apart."""
    whole = (values % 1 == 0) & (others % 1 == 0)
    gaps = np.abs(values - others) / np.where(whole, min(width, 1), width)
    return np.asarray(gaps.max(axis=-1, initial=0))


class Atlas:
    """A graph whose nodes are the cells of its `situations`, which its `moves` join."""

    def __init__(self, common: Grid) -> None:
        self.common = common
        self.situations: list[Situation] = []
        self.moves: list[Move] = []

    def copy(self) -> "Atlas":
        other = Atlas(self.common.copy())
        other.situations = [each.copy() for each in self.situations]
        other.moves = [replace(move) for move in self.moves]
        for each in other.situations:
            each.common = other.common
        return other

    def save_state(self) -> dict[str, Any]:
        """The maps' `CELLS` are joined end to end, so that its arrays' names never change."""
        grids = [grid.save_state() for grid in (self.common, *self.situations)]
        cells = {name: np.concatenate([grid[name].ravel() for grid in grids]) for name in CELLS}
        for grid in grids:
            grid |= {name: grid[name].shape for name in CELLS}
        rest = [{name: np.asarray(part).tolist() for name, part in grid.items()} for grid in grids]
        return cells | {"grids": rest, "moves": [{**vars(move)} for move in self.moves]}

    @classmethod
    def of(cls, **state: Any) -> "Atlas":
        atlas = cls(Grid(2))
        atlas.load_state(state)
        return atlas

    def load_state(self, state: dict[str, Any]) -> None:
        self.moves = [Move(**fields) for fields in state["moves"]]
        self.situations = [Situation(self.common, np.zeros(0)) for _ in state["grids"][1:]]
        left = {name: state[name] for name in CELLS}
        for grid, rest in zip([self.common, *self.situations], state["grids"], strict=True):
            parts = {name: np.array(p) if isinstance(p, list) else p for name, p in rest.items()}
            for name in CELLS:
                own, left[name] = np.split(left[name], [np.prod(rest[name])])
                parts[name] = own.reshape(rest[name]).copy()
            grid.load_state(parts)

    def find(self, values: Array, width: float, adds: bool) -> int:
        """The situation that is most like the things' values (T,). It `adds` one if none is."""
        known = np.reshape([each.values for each in self.situations], (-1, len(values)))
        gaps, nodes = unlike(known, values, width), (each.visited.size for each in self.situations)
        adds = adds and len(known) < MAX_SITUATIONS and sum(nodes) < MAX_CELLS
        if len(known) and (gaps.min() < 1 or not adds):
            return int(gaps.argmin())
        self.situations.append(Situation(self.common, values))
        return len(known)

    def search(
        self, start: int, state: Array, cells: Array, side: float, ends: Array, arrive: bool
    ) -> list[int] | None:
        """The cheapest moves from the situation `start` to one of `ends`, which is a mask.

        `cells` (2, 2) are the robot's and the goal's. To `arrive`, it must then reach the goal.
        """
        leaving: dict[int, list[int]] = {}
        for number, move in enumerate(self.moves):
            leaving.setdefault(move.start, []).append(number)
        queue, settled = [(0.0, start, [], cells[0].tolist())], set()  # type: ignore[var-annotated]
        while queue:
            cost, at, way, cell = heapq.heappop(queue)
            if at == NONE or (ends[at] and not arrive):
                return way
            if at in settled:
                continue
            settled.add(at)
            situation, numbers = self.situations[at], leaving.get(at, [])
            spots = np.reshape([self.moves[n].ends(state) for n in numbers], (-1, 2, 2))
            spots = np.floor(spots / side).astype(int)
            here = situation.nearest(np.array(cell))
            *leads, last = cost + situation.costs(here, np.vstack([spots[:, 0], cells[1]]))
            if ends[at]:
                heapq.heappush(queue, (last + MOVE_COST / situation.chance**2, NONE, way, cell))
            for number, lead, place in zip(numbers, leads, spots[:, 1].tolist(), strict=True):
                move = self.moves[number]
                total = lead + MOVE_COST / move.chance**2
                heapq.heappush(queue, (total, move.end, [*way, number], place))
        return None
