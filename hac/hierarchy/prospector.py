"""The planner among things in training: it explores, and notes what changes them."""

import math
from typing import Any

import numpy as np

from hac.arrays import Array
from hac.hierarchy.surveyor import EXPLORING_COST, Surveyor
from hac.runtime.atlas import NONE, Atlas, Move, Situation, score
from hac.runtime.seeker import Errand, MapOfThings, Seeker
from hac.task.worlds import Step

LANDMARK_REACH = 5.0  # cells from a landmark, within which a change may be its doing
SAME_PLACE = 2.0  # cells, within which changes that were met the same way are one move
FAMILIAR_COST = 5.0  # in cells: a cell is less worth a visit if it is known from other situations
FAILURES_TO_GIVE_UP = 4  # of moves, in one episode
LEAST_TOUR = 2.5  # cells to the next one that it explores


class Prospector(Seeker, Surveyor):
    """All worlds draw on one atlas.

    An errand's purpose is the "goal", by the best moves that are known, or else to explore some
    situation: to "probe" for a way to the goal, to "tour" new cells, or to follow a "hunch". If
    there is no way back to that situation, it asks for a "restart".
    """

    def __init__(self, plan: MapOfThings, worlds: int, frozen: bool, seed: int) -> None:
        super().__init__(plan, worlds, frozen)
        self.random, self.learns = np.random.default_rng([seed, 2]), not frozen
        self.success = 0.0  # of recent errands to the goal

    def _episodes_atlas(self) -> Atlas:
        return self.map.atlas.copy() if self.frozen else self.map.atlas

    def _rethink(self, world: int) -> None:
        errand, random = self.errands[world], self.random
        if self.frozen:
            return super()._rethink(world)
        keen = errand.purpose == "goal" and self.journeys[world] and not errand.stalls
        moves = None
        if keen or random.random() < 0.2 + 0.6 * self.success:
            errand.purpose, moves = "goal", self._search(errand)
        if moves is None:
            situations, reachable = errand.atlas.situations, _reachable(errand.atlas, errand.first)
            weights = np.array([1 / (1 + situations[n].tours) ** 2 for n in reachable])
            chosen = random.choice(reachable, p=weights / weights.sum())
            purposes = ["tour", "hunch", *["probe"] * self._will_do(situations[chosen], errand)]
            errand.purpose = str(random.choice(purposes))
            moves = self._search(errand, np.arange(len(situations)) == chosen)
            situations[chosen].tours += moves is not None
            errand.purpose = "restart" if moves is None else errand.purpose
        errand.moves, errand.stalls = moves or [], 0
        self._set_out(world)

    def _destination(self, errand: Errand) -> Array:
        if errand.purpose not in ("tour", "hunch"):
            return super()._destination(errand)
        plan, atlas, state = self.map, errand.atlas, errand.state
        # What changed the things in another situation may do so in this one.
        values = np.array([each.values for each in atlas.situations])
        same = values == values[errand.situation]
        undone = (move for move in atlas.moves if (same[move.start] >= same[move.end]).all())
        others = [move for move in undone if move.landmark == NONE]
        hunches = [state[first:][:2] for first in plan.landmarks]
        hunches += [2 * np.array(move.place) - move.lead for move in others]
        follows, errand.purpose = errand.purpose == "hunch" and hunches, "tour"
        if follows:
            return hunches[self.random.integers(len(hunches))]
        situation, common = atlas.situations[errand.situation], atlas.common
        cell = situation.nearest(plan.cells(plan.places.project(state)))
        costs, grid = situation.route(cell, cell, EXPLORING_COST).remaining, situation.informed()
        costs = costs / 100 + FAMILIAR_COST * (common.visited + 4**grid.failures)
        cells = np.moveaxis(np.indices(costs.shape), 0, -1) + grid.origin
        costs[grid.visited | (np.linalg.norm(cells - cell, axis=-1) < LEAST_TOUR)] = np.inf
        best = (costs * self.random.uniform(1, 1.5, costs.shape)).argmin()
        return np.asarray((cells.reshape(-1, 2)[best] + 0.5) * plan.side)

    def _pursue(self, world: int, place: Array) -> None:
        errand = self.errands[world]
        there = np.linalg.norm(place - errand.aim) < self.map.side / 2
        if there and errand.purpose == "tour" and not errand.moves:
            return self._set_out(world)
        super()._pursue(world, place)

    def _held_up(self, world: int, arrived: bool) -> None:
        errand = self.errands[world]
        if errand.purpose == "tour":
            self._set_out(world)
        elif arrived and not self.frozen:  # being there was not enough, or it has long been done
            score(errand.atlas.situations[errand.situation], False)
            errand.purpose = "probe"
            self._rethink(world)

    def _score(self, errand: Errand, tried: Move | Situation, worked: bool) -> None:
        """An episode's later failures are likely to have the cause of its first."""
        if worked or self.frozen or not errand.failures:
            score(tried, worked)
        errand.failures += not worked

    def is_stuck(self, world: int) -> bool:
        errand = self.errands.get(world)
        over = errand and (errand.purpose == "restart" or errand.failures >= FAILURES_TO_GIVE_UP)
        return bool(over) or super().is_stuck(world)

    def _changed(self, errand: Errand, old: int) -> bool:
        if self.frozen:
            return False
        plan, state, moves = self.map, errand.state, errand.atlas.moves
        lead, place = errand.trail[0], plan.places.project(state)
        # Where they lay before, since a key may vanish once it is taken, or go along.
        gaps = {first: math.dist(errand.entered[first:][:2], place) for first in plan.landmarks}
        gaps[NONE] = LANDMARK_REACH * plan.side
        kind = old, errand.situation, min(gaps, key=lambda first: gaps[first])

        def is_same(move: Move) -> bool:
            gap = np.linalg.norm([lead, place] - move.ends(state), axis=1).max() / plan.side
            near = move.landmark != NONE or gap < SAME_PLACE
            return bool((move.start, move.end, move.landmark) == kind and near)

        if not (move := next(filter(is_same, moves), None)):
            moves.append(move := Move(*kind, lead.tolist(), place.tolist()))
        move.count += 1
        ends = np.array([move.lead, move.place])
        move.lead, move.place = (ends + ([lead, place] - ends) / min(move.count, 20)).tolist()
        if not errand.moves or move is not moves[errand.moves[0]]:
            score(move, True)
        return move.landmark != NONE

    def note_endings(self, step: Step) -> None:
        super().note_endings(step)
        for world in np.flatnonzero((step.ended | step.success) & ~step.diverged).tolist():
            if self.frozen or not (errand := self.errands.get(world)):
                continue
            if step.ended[world]:  # the last state is never watched, and may show a change
                self._notice(world, step.next_state[world])
            won, meant = bool(step.success[world]), errand.purpose == "goal"
            if errand.moves and not won:
                self._score(errand, errand.atlas.moves[errand.moves[0]], False)
            elif won or meant:
                self._score(errand, errand.atlas.situations[errand.situation], won)
            self.success += 0.1 * meant * (won - self.success)

    def save_state(self) -> dict[str, Any]:
        errands = {
            str(world): vars(errand) | {"atlas": errand.atlas.save_state() if self.frozen else {}}
            for world, errand in self.errands.items()
        }
        own = {"errands": errands, "random": self.random.bit_generator.state}
        return super().save_state() | own | {"success": self.success}

    def load_state(self, state: dict[str, Any]) -> None:
        super().load_state(state)
        self.success, self.random.bit_generator.state = state["success"], state["random"]
        for world, fields in state["errands"].items():
            atlas = Atlas.of(**fields["atlas"]) if self.frozen else self.map.atlas
            errand = self.errands[int(world)] = Errand(**fields | {"atlas": atlas})
            self._journey(int(world)).grid = atlas.situations[errand.situation]


def _reachable(atlas: Atlas, first: int) -> list[int]:
    """The situations to which known moves lead from the `first`, which is among them."""
    found = [first]
    for start in found:
        found += sorted({m.end for m in atlas.moves if m.start == start} - set(found))
    return found
