"""The planner over things, in training: it tries moves, and learns what they depend on."""

from operator import itemgetter
from pathlib import Path
from typing import Any

import numpy as np
from scipy.special import xlogy

from hac import storage
from hac.arrays import Array, Columns
from hac.hierarchy.layer import Layer
from hac.hierarchy.settings import HacSettings
from hac.learn.table import Table, select
from hac.learn.tally import Tally
from hac.runtime.control import Attempts
from hac.runtime.dependencies import Dependencies, bits
from hac.runtime.imagining import Imagination, Move, State, condition_names, fact_names
from hac.runtime.kinds import GRIPPING, PRESSING, PULLING
from hac.runtime.planning import Costs, Knowledge, Planning
from hac.runtime.scene import Scene
from hac.runtime.things import NONE
from hac.task.spec import Roles
from hac.task.worlds import Step

REFIT_EVERY = 20  # moves
RECENT, RECENTLY_HINDERED = 200, 30  # moves under one condition. Older ones tell of a clumsier hand
EVIDENCE = 6.0  # the log of the likelihood ratio at which a need is believed
HOPELESS = 0.2  # the share of the usual success below which something is taken to stop a move
DOUBTED = 0.15  # how often a move that is expected to fail is practised, beside one that is not
BAFFLING = 0.5  # the chance below which a button or a joint may have a need that is yet to be found
SLOTS, MOST_WAYS = 1021, 32  # for counts of tries, by a hash of the facts; states to experiment in


def is_needed(roles: Roles) -> bool:
    """Whether a task has things that a chooser cannot move, or cannot tell the order of."""
    things = roles.objects
    special = any(
        each.switch or each.inside or each.goal == NONE or each.yaw != NONE for each in things
    )
    return special or len({bool(each.axis) for each in things}) > 1


def find_needs(facts: Array, succeeded: Array) -> tuple[Array, Array]:
    """What moves fail without (F,), as in `Dependencies`; and which of the n had all of it.

    It takes the fact (n, F) that best explains the failures, and looks among the rest for another.
    """
    needs, kept = np.zeros(facts.shape[1], np.int8), np.ones(len(facts), bool)
    literals = np.hstack([facts, ~facts])
    while facts.size and kept.any():
        holds, wins = literals[kept], succeeded[kept]
        tries, won = holds.sum(axis=0), holds[wins].sum(axis=0)
        others, won_by_others = len(wins) - tries, wins.sum() - won
        gains = _fit(won, tries) + _fit(won_by_others, others) - _fit(wins.sum(), len(wins))
        gains *= won_by_others * tries < HOPELESS * won * others
        if gains.max() < EVIDENCE:
            break
        best = int(gains.argmax())
        needs[best % len(needs)] = 1 if best < len(needs) else -1
        kept &= literals[:, best]
    return needs, kept


def _fit(won: Any, tries: Any) -> Array:
    """The log-likelihood of so many successes, at the rate that they suggest."""
    rate = won / np.maximum(tries, 1)
    return np.asarray(xlogy(won, rate) + xlogy(tries - won, 1 - rate))


class Trials:
    """The layer's replay buffer. A row is one move: what held before it, and what came of it."""

    saved = ("table",)

    def __init__(self, known: Dependencies, capacity: int) -> None:
        (conditions, facts), count = known.needs.shape, len(known.flips)
        layout: dict[str, Any] = {"action": ((4,), "f4"), "facts": ((facts,), bool)}
        layout |= {"conditions": ((conditions,), bool), "flipped": ((count,), bool)}
        # Of the loose things that lay on a joint: how many there were, and how many went along.
        layout |= {"reached": ((), bool), "tested": ((), bool), "riders": ((2,), np.int64)}
        self.table = Table(capacity, layout)
        self.rows, self.clear = self.table.rows, self.table.clear

    def __len__(self) -> int:
        return len(self.table)

    def save(self, path: str | Path) -> None:
        storage.save(Path(path), "trials", self.rows(), {})

    def load(self, path: str | Path) -> None:
        rows = storage.load(Path(path), "trials")[0]
        self.clear()
        self.table.add(rows)


class Practising(Planning):
    """It follows its plan, but for some moves that it takes at random or as experiments."""

    saved = (*Planning.saved, "random", "counts")

    def __init__(self, knowledge: Knowledge, settings: HacSettings, random: np.random.Generator):
        super().__init__(knowledge, settings.worlds)
        self.settings, self.random = settings, random
        self.counts = np.zeros((SLOTS, len(self.scene.objects)), np.int32)  # by facts and by thing

    def choose(
        self, worlds: Array | slice, state: Array, goal: Array, under_test: Array
    ) -> tuple[Array, Array]:
        moves, _ = super().choose(worlds, state, goal, under_test)
        return moves, self.random.random(len(moves)) < self.settings.test_rate

    def _next_move(self, imagined: Imagination, world: int) -> Move | None:
        if not imagined.left(imagined.start):
            self.plans[world] = []
            return None
        wild = self.random.random() < self.settings.random_rate[-1]
        planned = None if wild else super()._next_move(imagined, world)
        self.plans[world] = plan = (planned and self.plans[world]) or []
        skills = self.scene.skills
        baffling = (self.known.chances[: len(skills)] < BAFFLING) & (skills != GRIPPING)
        baffled = any(baffling[each.thing] and self.failures[world, each.thing] for each in plan)
        if (baffled and not plan[0].place) or not (wild or plan):
            planned = self._experiment(imagined, baffling)
        move = planned or self._any_move(imagined)
        if move and (move.to_goal or not move.place):
            self.counts[imagined.facts(imagined.start) % SLOTS, move.thing] += 1
        return move

    def _experiment(self, imagined: Imagination, baffling: Array) -> Move | None:
        """Make for the facts under which one of those things (K,) has been tried least.

        With no such thing, it tries the moves that something bars. Random moves alone would seldom
        get past a lock that lies behind another.
        """
        costs, flips = Costs(imagined, np.zeros(imagined.count)), self.known.flips
        ways: list[tuple[State, list[Move]]] = [(imagined.start, [])]
        seen, trials = {imagined.facts(imagined.start)}, []
        for state, way in ways:  # breadth first, so the list grows
            facts = imagined.facts(state)
            for move in imagined.moves(state):
                believed = costs(state, facts, move) < np.inf
                barred = not self.known.chances[imagined.conditions(state, move)].all()
                if (baffling[move.thing] and believed) or (barred and not baffling.any()):
                    tries = self.counts[facts % SLOTS, move.thing] + self.random.random()
                    trials.append((tries + len(way), [*way, move][0]))
                elif believed and not move.place and len(ways) < MOST_WAYS:
                    after = imagined.after(state, move, bits(flips[move.thing]))
                    if (new := imagined.facts(after)) not in seen:
                        seen.add(new)
                        ways.append((after, [*way, move]))
        return min(trials, key=itemgetter(0), default=(0, None))[1]

    def _any_move(self, imagined: Imagination) -> Move | None:
        """Each skill has a share that grows with how often it fails."""
        start, moves = imagined.start, list(imagined.moves(imagined.start))
        for thing in imagined.loose:
            moves.append(imagined.aside(thing, self.random.choice(imagined.free_spots(thing))))
        if not moves:
            return None
        costs, facts = Costs(imagined, np.zeros(imagined.count)), imagined.facts(start)
        things = np.array([move.thing for move in moves])
        weights = np.array(
            [1.0 if costs(start, facts, move) < np.inf else DOUBTED for move in moves]
        )
        skills = self.scene.skills[things]
        weights *= (1.3 - self.known.chances[things]) / (skills[:, None] == skills).sum(axis=1)
        return moves[self.random.choice(len(moves), p=weights / weights.sum())]


class Sequencer(Layer):
    learned = ("known",)
    saved = ("actor", "replay", "fitted", "tally")

    def __init__(self, scene: Scene, settings: HacSettings, random: np.random.Generator) -> None:
        self.scene, self.facts = scene, fact_names(scene)
        buttons = (scene.skills == PRESSING) & scene.movable
        self.known = Dependencies.untried(buttons, len(condition_names(scene)), len(self.facts))
        self.knowledge, frozen = (
            Knowledge(scene, self.known),
            settings.layers - 1 in settings.frozen,
        )
        self.actor: Planning = Practising(self.knowledge, settings, random)
        if frozen:
            self.actor = self.knowledge.start(settings.worlds, 0)
        self.replay, self.fitted = Trials(self.known, settings.capacity[-1]), 0
        self.clear = self.replay.clear
        self.tally = Tally("tested_subgoals_missed", "carried", "pulled", "pressed")

    def export(self) -> Knowledge:
        return self.knowledge

    def observe(self, attempts: Attempts, step: Step) -> None:
        attempts, scene = attempts.where(~attempts.cut_short), self.scene
        if not len(attempts.worlds):
            return
        before, after = (
            scene.look(at, attempts.goal) for at in (attempts.state, attempts.next_state)
        )
        for row, world in enumerate(attempts.worlds):
            imagined = Imagination(scene, self.known, before, row, self.actor.first[world])
            imagined.aim_at(attempts.goal[row])
            start, thing = imagined.start, int(attempts.action[row, 0])
            place = tuple(scene.hand.in_units(attempts.action[row, 1:]).tolist())
            move, reached = imagined.move_to(thing, place), attempts.subgoal_reached[row]
            conditions = imagined.conditions(start, move)
            riders = [
                n
                for n in imagined.loose
                if imagined.carrier(n, start.places[n], start.values) == thing
            ]
            shifts = np.linalg.norm(after.places[row] - before.places[row], axis=1)
            trial = {
                "action": attempts.action[row],
                "facts": [imagined.facts(start) >> n & 1 for n in range(len(self.facts))],
                "conditions": np.isin(np.arange(len(self.known.needs)), conditions),
                "flipped": (np.abs(after.values - before.values)[row] > 0.5)
                & (scene.skills == PRESSING),
                "reached": reached,
                "tested": attempts.tested[row],
                "riders": [len(riders), (shifts[riders] > shifts[thing] / 4).sum()],
            }
            self.replay.table.add({name: np.array([value]) for name, value in trial.items()})
            expected = Costs(imagined, np.zeros(imagined.count))(start, imagined.facts(start), move)
            if attempts.tested[row] and expected < np.inf:
                self.tally.add("tested_subgoals_missed", not reached)
                self.tally.add(("carried", "pulled", "pressed")[scene.kinds[thing].skill], reached)

    def update(self, episodes: int) -> None:
        if self.replay.table.added >= self.fitted + REFIT_EVERY:
            self.fitted = self.replay.table.added
            self.fit(self.replay.rows())

    def fit(self, trials: Columns) -> None:
        """Subgoal tests give each move's chance, and hindsight its effects."""
        known, count, skills = self.known, len(self.known.flips), self.scene.skills
        owners = np.array([thing for thing, *_ in self.facts], int)
        moved, hindered = (
            trials["action"][:, 0].astype(int),
            trials["conditions"][:, count:].any(axis=1),
        )
        for thing in range(count):
            # Loose things are handled alike, so what is learned of one holds for all.
            alike = skills[moved] == GRIPPING if skills[thing] == GRIPPING else moved == thing
            plain = _recent(trials, alike & ~hindered, known.needs[thing])
            eligible = (owners != thing) | (skills[thing] == PRESSING)
            self._fit_condition(thing, plain, eligible, RECENT)
            won = _recent(trials, (moved == thing) & trials["reached"])
            if len(won["reached"]):
                known.flips[thing] = won["flipped"].mean(axis=0) > 0.5
                lay, went = won["riders"].sum(axis=0)
                known.carries[thing] = skills[thing] != PULLING or 2 * went + 1 > lay
        for condition in range(count, len(known.needs)):
            tried = _recent(trials, trials["conditions"][:, condition], known.needs[condition])
            kept = self._fit_condition(condition, tried, owners >= 0, RECENTLY_HINDERED)
            usual = known.chances[tried["action"][kept, 0].astype(int)].sum()
            if usual > 2 and tried["reached"][kept].sum() < HOPELESS * usual:
                known.chances[condition] = 0

    def _fit_condition(self, condition: int, trials: Columns, eligible: Array, most: int) -> Array:
        """Gives the rows that its chance is from: the last of those that had what it needs."""
        self.known.needs[condition], met = find_needs(trials["facts"] & eligible, trials["reached"])
        kept = np.flatnonzero(met)[-most:]
        self.known.chances[condition] = (trials["reached"][kept].sum() + 1) / (len(kept) + 1)
        return kept

    def metrics(self) -> dict[str, Any]:
        return self.tally.means() | {"rows": len(self.replay)}


def _recent(trials: Columns, chosen: Array, needs: Any = ()) -> Columns:
    """The last of the chosen, less the oldest quarter, and the last that lacked each need (F,).

    A move is seldom tried without what it is believed to need, so the evidence would else expire.
    """
    rows = np.flatnonzero(chosen)
    kept = [rows[len(rows) // 4 :][-RECENT:]]
    for fact in np.flatnonzero(needs):
        kept.append(rows[trials["facts"][rows, fact] != (needs[fact] > 0)][-RECENTLY_HINDERED:])
    return select(trials, np.unique(np.concatenate(kept)))
