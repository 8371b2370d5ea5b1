"""The planner among things: it searches for the moves that open a way, and then makes them."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from ..arrays import Array
from .atlas import NONE, Atlas, Move, Situation, score, unlike
from .navigator import AHEAD, Journey, Map, Navigator
from .roles.role import fallen

WIDTH = 1.5  # cells: a thing that has moved so far makes another situation
OVERSHOOT = 2.0  # cells past a move's place, by when it should have worked
STALLS_TO_RETHINK = 3


@dataclass(kw_only=True)
class MapOfThings(Map):
    """Attributes:
    things: (T,) the entries of the state that tell situations apart, and `names` what they are.
    landmarks: the first of each two entries that may be a place, which differs between episodes.
    asked, asked_in_goal: positions in `things`, and in the goal, that are the same quantity.
    """

    atlas: Atlas
    things: list[int]
    names: list[str]
    landmarks: list[int]
    asked: list[int]
    asked_in_goal: list[int]

    def start(self, worlds: int, seed: int) -> "Seeker":
        return Seeker(self, worlds)

    def reads(self) -> list[int]:
        return super().reads() + self.things + [n + axis for n in self.landmarks for axis in (0, 1)]

    def spell(self, move: Move) -> str:
        """What a move does, in words."""
        before, after = (self.atlas.situations[n].values for n in (move.start, move.end))
        gaps = unlike(before[:, None], after[:, None], WIDTH * self.side)
        flipped = [n for n in range(len(gaps)) if {before[n], after[n]} == {0, 1}]
        flipped = [n for n in flipped if n not in self.asked] or flipped  # the goal's are copies
        flips = (f"switch {'on' if after[n] else 'off'} {self.names[n]}" for n in flipped)
        most = gaps.argmax()
        return " and ".join(flips) or f"move {self.names[most]} to {after[most]:.3g}"

    def findings(self) -> list[str]:
        """For each change of the things, the move that has most often made it."""
        found = {}
        for move in sorted(self.atlas.moves, key=lambda move: move.count):
            place = "({:.1f}, {:.1f})".format(*move.place)
            if move.landmark != NONE:
                place = f"the place in state entries {move.landmark} and {move.landmark + 1}"
            found[self.spell(move)] = f"go to {place}"
        return [f"to {change}, {how}" for change, how in sorted(found.items())]


@dataclass
class Errand:
    """What one world is about. Its `Journey` is the way to the `aim`."""

    atlas: Atlas
    situation: int
    state: Array  # (S,) the latest, and `goal` (G,)
    goal: Array
    entered: Array  # (S,) the state as its situation began
    aim: Array  # (2,) a place
    trail: Array  # (2, 2) where it was between one and two cells ago, and since
    moves: list[int] = field(default_factory=list)  # those that are left
    progress: float = -np.inf  # in cells past the first move's place, once it has left its lead
    stalls: int = 0  # since it last planned
    first: int = 0  # the situation in which its episode began
    failures: int = 0  # of its moves
    purpose: str = "goal"  # after the moves. Only training has others


class Seeker(Navigator):
    """Each episode has a copy of the atlas, in which it notes what fails."""

    map: MapOfThings
    learns = False  # of new situations. Else it takes each for the likest that it knows

    @cached_property
    def errands(self) -> dict[int, Errand]:
        return {}

    def reset(self, mask: Array) -> None:
        super().reset(mask)
        self.errands = {world: each for world, each in self.errands.items() if not mask[world]}

    def _episodes_atlas(self) -> Atlas:
        return self.map.atlas.copy()

    def watch(self, state: Array, goal: Array, paused: Array) -> None:
        places, down = self.map.places.project(state), fallen(self.map.roles, state)
        for world, place in enumerate(places):
            if not (errand := self.errands.get(world)):
                atlas = self._episodes_atlas()
                values = state[world, self.map.things]
                now = atlas.find(values, WIDTH * self.map.side, self.learns)
                trail = np.array([place, place])
                seen = state[world], goal[world], state[world]
                self.errands[world] = Errand(atlas, now, *seen, place, trail, first=now)
                self._rethink(world)
            elif not (down[world] or paused[world]):
                moved = np.abs(goal[world] - errand.goal).max() > self.map.side
                errand.goal = goal[world] if moved else errand.goal
                if self._notice(world, state[world]) or moved:
                    self._rethink(world)
                else:
                    self._pursue(world, place)

    def _notice(self, world: int, state: Array) -> bool:
        """Take in the latest state. Returns whether the things changed in a way not planned."""
        errand, journey, plan = self.errands[world], self._journey(world), self.map
        place, values = plan.places.project(state), state[plan.things]
        stirred = np.abs(values - errand.state[plan.things]).max() > 1e-3 * plan.side
        errand.state, old = state, errand.situation
        if np.linalg.norm(place - errand.trail[1]) > plan.side:
            errand.trail = np.array([errand.trail[1], place])
        if not stirred:
            return False
        errand.situation = errand.atlas.find(values, WIDTH * plan.side, self.learns)
        if errand.situation == old:
            errand.atlas.situations[old].stir(journey.cell)
            return False
        at_landmark, errand.entered = self._changed(errand, old), state
        if errand.moves:
            move = errand.atlas.moves[errand.moves.pop(0)]
            self._score(errand, move, move.end == errand.situation)
            if move.end == errand.situation:
                self._set_out(world)
                return False
        elif errand.purpose == "goal" and not at_landmark:
            self._score(errand, errand.atlas.situations[old], False)
        if not at_landmark and (ahead := journey.route.cells(journey.cell, AHEAD)):
            journey.grid.fail(journey.cell, ahead, 1.0)  # no way for one who would leave them be
        return True

    def _score(self, errand: Errand, tried: Move | Situation, worked: bool) -> None:
        score(tried, worked)

    def _changed(self, errand: Errand, old: int) -> bool:
        """Hears of a change from the situation `old`. Returns whether it was at a landmark."""
        return False

    def _pursue(self, world: int, place: Array) -> None:
        errand, journey = self.errands[world], self._journey(world)
        move = errand.atlas.moves[errand.moves[0]] if errand.moves else None
        if move and move.landmark == NONE:
            along, aside, _ = self._bearings(move, place)
            near = not journey.route.cost(journey.cell) or (aside < 0.7 and -AHEAD < along < 1)
            if near and errand.progress == -np.inf:
                errand.progress, journey.waited = along, 0
        if errand.progress > -np.inf:
            self._step(journey, self.map.cells(place))
            journey.waited += 1
            if along > errand.progress + 0.25:
                errand.progress, journey.waited = along, 0
            failed = along > OVERSHOOT or self._is_late(journey)
        else:
            if not self._follow(journey, self.map.cells(place)):
                return
            failed = not journey.route.cost(journey.cell)
            errand.stalls += not failed
        if move and failed:
            self._score(errand, move, False)
        if (move and failed) or errand.stalls >= STALLS_TO_RETHINK:
            self._rethink(world)
        elif not move:
            self._held_up(world, arrived=failed)

    def _held_up(self, world: int, arrived: bool) -> None:
        """Hears that it has stalled after its last move, or has waited at its destination."""

    def _bearings(self, move: Move, place: Array) -> tuple[float, float, Array]:
        """How many cells the robot is past a move's place and off its line, and its heading."""
        heading = np.subtract(move.place, move.lead)
        heading /= np.linalg.norm(heading) + 1e-9
        offset = (place - move.place) / self.map.side
        along = float(offset @ heading)
        return along, float(np.linalg.norm(offset - along * heading)), heading

    def _journey(self, world: int) -> Journey:
        journey = self.journeys[world]
        assert journey
        return journey

    def _search(self, errand: Errand, ends: Array | None = None) -> list[int] | None:
        """The moves that lead to the goal, or else just to one of the situations in a mask."""
        plan, arrive = self.map, ends is None
        if ends is None:
            ends = np.array([self._will_do(each, errand) for each in errand.atlas.situations])
        places = plan.places.project(errand.state), errand.goal[plan.from_goal]
        cells = plan.cells(np.array(places))
        return errand.atlas.search(errand.situation, errand.state, cells, plan.side, ends, arrive)

    def _will_do(self, situation: Situation, errand: Errand) -> bool:
        """Whether the things are as the goal wants them, if it says."""
        values, wanted = situation.values[self.map.asked], errand.goal[self.map.asked_in_goal]
        return bool(unlike(values, wanted, WIDTH * self.map.side) < 1)

    def _rethink(self, world: int) -> None:
        errand = self.errands[world]
        errand.moves, errand.stalls = self._search(errand) or [], 0
        self._set_out(world)

    def _destination(self, errand: Errand) -> Array:
        """Where it goes once the moves are made."""
        return errand.goal[self.map.from_goal]

    def _set_out(self, world: int) -> None:
        errand, plan, before = self.errands[world], self.map, self.journeys[world]
        grid = errand.atlas.situations[errand.situation]
        cell = grid.nearest(plan.cells(plan.places.project(errand.state)))
        grid.enter(cell, None)
        errand.progress, moves = -np.inf, [errand.atlas.moves[n] for n in errand.moves]
        errand.aim = moves[0].ends(errand.state)[0] if moves else self._destination(errand)
        bold = errand.purpose != "goal" and not moves
        journey = self.journeys[world] = self._begin(grid, cell, plan.cells(errand.aim), bold)
        journey.stalls = before.stalls if before else 0

    def _waypoint(self, world: int, state: Array, goal: Array) -> Array:
        errand = self.errands[world]
        if errand.progress == -np.inf:
            last = not errand.moves and errand.purpose == "goal"
            return super()._waypoint(world, state, goal if last else errand.aim)
        move = errand.atlas.moves[errand.moves[0]]
        along, aside, heading = self._bearings(move, self.map.places.project(state))
        return np.asarray(move.place + heading * self.map.side * max(along + AHEAD - aside, 0))

    def marks(self, world: int) -> list[tuple[Array, str]]:
        """The place (2,) of each move that is left, and what it does."""
        if not (errand := self.errands.get(world)):
            return []
        moves = [errand.atlas.moves[number] for number in errand.moves]
        return [(move.ends(errand.state)[1], self.map.spell(move)) for move in moves]

    def plan(self, world: int) -> list[str]:
        return [move for _, move in self.marks(world)] + super().plan(world)

    def findings(self) -> list[str]:
        return self.map.findings()
