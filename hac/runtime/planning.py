"""The planner over things, as it acts: it searches what it has learned for an order of moves."""

import heapq
import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache

import numpy as np

from ..arrays import Array
from .control import Actor
from .dependencies import Dependencies, Parity, bits
from .imagining import Imagination, Move, State, condition_names, fact_names
from .scene import Scene

BUDGET = 2000  # states that one search may expand
MOST_FAILURES = 8  # in a row with one thing, after which an episode tries it no more
DEAREST = 5.0  # the cost of a move that seldom succeeds, where a sure one costs 1


@dataclass
class Knowledge(Actor):
    """The planner as a checkpoint holds it."""

    scene: Scene
    known: Dependencies

    def start(self, worlds: int, seed: int) -> "Planning":
        return Planning(self, worlds)

    def findings(self) -> list[str]:
        known, things = self.known, [thing.name for thing in self.scene.objects]
        facts, found = fact_names(self.scene), []
        for name, needs, chance in zip(
            condition_names(self.scene), known.needs, known.chances, strict=True
        ):
            needed = [
                f"{things[thing]} {holds if sign > 0 else fails}".removesuffix(" on")
                for (thing, holds, fails), sign in zip(facts, needs, strict=True)
                if sign
            ]
            if needed or not chance:
                found.append(f"{name} needs {' and '.join(needed)}" if chance else f"{name} fails")
        for thing, flips in enumerate(known.flips):
            if others := [things[other] for other in np.flatnonzero(flips) if other != thing]:
                found.append(f"{things[thing]} also flips {', '.join(others)}")
        return found


class Planning(Actor):
    """It plans anew before each move, so it is never led far by a surprise."""

    saved: tuple[str, ...] = ("first", "failures", "last", "expected")

    def __init__(self, knowledge: Knowledge, worlds: int) -> None:
        self.knowledge, self.scene, self.known = knowledge, knowledge.scene, knowledge.known
        count = len(self.scene.objects)
        self.first = np.full((worlds, count), np.nan)  # the values as the episode began
        self.failures = np.zeros((worlds, count), int)
        # The thing that was last moved, and where that should have left it.
        self.last, self.expected = np.full(worlds, -1), np.zeros((worlds, 3))
        self.plans: list[list[Move] | None] = [[] for _ in range(worlds)]
        self.stuck_at: dict[int, Array] = {}

    def reset(self, mask: Array) -> None:
        self.first[mask], self.failures[mask], self.last[mask] = np.nan, 0, -1
        for world in np.flatnonzero(mask):
            self.plans[world] = []

    def plan(self, world: int) -> list[str]:
        return [move.words for move in self.plans[world] or []]

    def is_stuck(self, world: int) -> bool:
        return self.plans[world] is None

    def findings(self) -> list[str]:
        return self.knowledge.findings()

    def choose(
        self, worlds: Array | slice, state: Array, goal: Array, under_test: Array
    ) -> tuple[Array, Array]:
        scene, sight = self.scene, self.scene.look(state, goal)
        subgoals, leeway = np.tile([-1.0, 0, 0, 0], (len(state), 1)), scene.leeway(sight.places)
        for row, world in enumerate(np.arange(len(self.last))[worlds].tolist()):
            places, last = sight.places[row], self.last[world]
            seen = np.vstack([places, sight.goals[row]])
            if self.is_stuck(world) and np.abs(seen - self.stuck_at[world]).max() < 0.1:
                continue  # the same search would fail again
            self.stuck_at[world] = seen
            if np.isnan(self.first[world, 0]):
                self.first[world] = sight.values[row]
            if last >= 0:
                missed = math.dist(places[last], self.expected[world]) > leeway[row, last]
                self.failures[world, last] = (self.failures[world, last] + 1) * missed
            imagined = Imagination(scene, self.known, sight, row, self.first[world])
            imagined.aim_at(goal[row])
            self.plans[world] = None
            move = None if sight.toppled[row].any() else self._next_move(imagined, world)
            self.last[world] = move.thing if move else -1
            if move:
                self.expected[world] = imagined.outcome(move)
                subgoals[row] = move.thing, *scene.hand.from_units(self.expected[world])
        return subgoals, under_test

    def _next_move(self, imagined: Imagination, world: int) -> Move | None:
        self.plans[world] = plan = search(imagined, self.failures[world])
        return plan[0] if plan else None


class Costs:
    """Of moves: 1 ÷ the chance of success, and infinite for one that lacks what it needs."""

    def __init__(self, imagined: Imagination, failures: Array) -> None:
        known = imagined.known
        self.imagined, self.chances = imagined, known.chances.tolist()
        self.needs = [(bits(needs > 0), bits(needs < 0)) for needs in known.needs]
        self.wariness = np.where(failures < MOST_FAILURES, 1 + failures / 2, np.inf).tolist()

    def of_chance(self, chance: float) -> float:
        return min(1 / chance, DEAREST) if chance else math.inf

    def __call__(self, state: State, facts: int, move: Move) -> float:
        chance = 1.0
        for condition in self.imagined.conditions(state, move):
            wanted, unwanted = self.needs[condition]
            met = facts & wanted == wanted and not facts & unwanted
            chance = min(chance, self.chances[condition] * met)
        return float(self.wariness[move.thing] * self.of_chance(chance))


def search(imagined: Imagination, failures: Array) -> list[Move] | None:
    """The moves that lead to the goal, cheapest first (A*), or None if `BUDGET` finds none."""
    costs, flips = Costs(imagined, failures), [bits(row) for row in imagined.known.flips]
    parity = Parity([each & imagined.cared for each in flips])
    each_cost = [costs.of_chance(chance) for chance in costs.chances[: imagined.count]]
    press = max((each_cost[index] for index in imagined.switches), default=0)

    @cache
    def rest(state: State) -> float:
        return sum(each_cost[n] for n in imagined.left(state) if n not in imagined.switches)

    def estimate(state: State) -> float:
        presses = parity((state.switches ^ imagined.on) & imagined.cared)
        return 1.05 * ((presses and press * presses) + rest(state._replace(switches=0)))

    closed: set[State] = set()
    order = itertools.count()
    frontier: list[tuple[float, int, float, State, list[Move]]] = [(0, 0, 0, imagined.start, [])]
    while frontier and len(closed) < BUDGET:
        *_, spent, state, plan = heapq.heappop(frontier)
        if state in closed:
            continue
        if not estimate(state):
            return plan
        closed.add(state)
        facts = imagined.facts(state)
        for move in _offered(imagined, state):
            after = imagined.after(state, move, flips[move.thing])
            if after not in closed:
                cost = spent + costs(state, facts, move)
                if (total := cost + estimate(after)) < math.inf:
                    heapq.heappush(frontier, (total, next(order), cost, after, [*plan, move]))
    return None


def _offered(imagined: Imagination, state: State) -> Iterator[Move]:
    yield from imagined.moves(state)
    for thing in imagined.loose if len(imagined.loose) > 1 or imagined.joints else ():
        if state.places[thing] == imagined.start.places[thing]:
            yield imagined.aside(thing)
