"""A base with an arm, in training: layer 0 has each role's networks, and layer 1 finds stands."""

from typing import Any

import numpy as np
from msgspec.structs import replace

from hac.arrays import Array
from hac.hierarchy import moves
from hac.hierarchy.actor_critic import ActorCriticLayer
from hac.hierarchy.layer import Layer
from hac.hierarchy.settings import HacSettings
from hac.hierarchy.skills import Skills
from hac.learn.demonstrations import Episode
from hac.learn.tally import Tally
from hac.runtime.control import Actor, Attempts
from hac.runtime.fetching import LEAD, Room
from hac.runtime.floor import GRID
from hac.runtime.roles.carrier import (
    ASKEW,
    DRIVING,
    PRECISION,
    Carrier,
    Steering,
    in_frame,
    in_world,
)
from hac.runtime.roles.grasp import SKILL
from hac.runtime.skills import ByRole, BySkill
from hac.runtime.standing import Standing
from hac.runtime.things import NONE
from hac.task.goals import GoalSpace
from hac.task.spec import Roles, Spec
from hac.task.worlds import Step

LEGS = 16  # and moves, that layer 1 may spend on one move of the top layer
FADING = 0.99  # of what a test showed, with each later one
RECENCY = 0.15  # the weight of the last test in the recent rate of success
PRIOR = 8.0  # tests that a spot is taken to have had, with the success of all spots
CURIOSITY = 0.08  # the spread of an episode's leanings, in training
LIFT_SPREAD = 2.0  # units to either side


def space_of_errands(scene: Room) -> GoalSpace:
    """Moves, to wherever a thing starts or has its goal."""
    space, goals = moves.space_of_moves(scene), np.array(scene.space.bounds)
    ends = [goals[:, thing.goal :][:, :3] for thing in scene.objects if thing.value == NONE]
    places = np.vstack([np.array(space.bounds)[:, 1:], *ends])
    return replace(space, low=[-1, *places.min(axis=0)], high=[space.high[0], *places.max(axis=0)])


def view_for(skill: int, view: Spec, base: Carrier) -> Spec:
    """The task as one network of layer 0 sees it. It has only its own role's actions."""
    own = base.owns(view.action_size) == (skill == DRIVING)
    low, high = (np.array(ends)[own].tolist() for ends in (view.action_low, view.action_high))
    view = replace(view, action_low=low, action_high=high)
    if skill != DRIVING:
        return view
    near, far = 0.5 * PRECISION * base.margin, [100, 100, np.pi]
    poses = GoalSpace(
        low=[-100, -100, -np.pi], high=far, threshold=[near, near, ASKEW / 2], angles=[2]
    )
    return replace(view, goal=poses, roles=Roles(steering=Steering(base.stride, base.swing)))


class RoleSkills(Skills):
    """The hand's skills, and last the base's."""

    def __init__(self, skills: dict[int, ActorCriticLayer], owned: Array) -> None:
        super().__init__(skills)
        self.owned = owned
        self.actor = self._joined([skill.actor for skill in self.skills])

    def _joined(self, actors: list[Any]) -> Actor:
        return ByRole(BySkill(self.numbers[:-1], actors[:-1]), actors[-1], self.owned)

    def export(self) -> Actor:
        return self._joined([skill.export() for skill in self.skills])

    def observe(self, attempts: Attempts, step: Step) -> None:
        for drives in (False, True):
            own = attempts.where((attempts.state[:, SKILL] == DRIVING) == drives)
            super().observe(own._replace(action=own.action[:, self.owned == drives]), step)

    def learn_to_drive(self, paths: list[Array], carrier: Carrier, period: float) -> None:
        """The base copies a teacher, of which it has only the poses (T, 3)."""
        base, legs = self.skills[-1], [_retimed(path, carrier, period) for path in paths]
        legs = [leg for leg in legs if len(leg.actions)]
        for leg in legs:
            rows = {"state": leg.states[:-1], "next_state": leg.states[1:], "action": leg.actions}
            never = np.zeros(len(leg.actions), bool)
            rows |= {"goal": leg.goals, "failed": never, "missed": never, "place": never - 1}
            base.imitation.table.add(rows)
        base.learn_from(legs)


def _retimed(path: Array, base: Carrier, period: float) -> Episode:
    """As the base of an arm would see it, at its own top speeds, with a waypoint just ahead."""
    path[:, 2], tops = np.unwrap(path[:, 2]), np.array([base.stride, base.stride, base.swing])
    pace = np.abs(np.diff(path, axis=0, prepend=path[:1]) / tops).max(axis=1)
    times = np.arange(0, len(path), 1 / max(np.quantile(pace, 0.9), 1))
    poses = np.column_stack([np.interp(times, np.arange(len(path)), each) for each in path.T])
    moves = np.column_stack([in_frame(poses[:-1], poses[1:, :2]), np.diff(poses[:, 2])])
    speeds = np.vstack([np.zeros(3), moves / period])
    views = np.hstack([speeds, np.full((len(poses), SKILL - 2), DRIVING), poses])
    actions = (moves / tops).clip(-1, 1)[:, [True, base.sideways, base.turns]]
    ahead = poses[np.minimum(np.arange(len(moves)) + LEAD, len(moves))]
    return Episode(views, actions, np.zeros(len(moves)), ahead)


class Exploring(Standing):
    """It leans to other stands in each episode, lifts things aslant, and tests some subgoals."""

    saved = ("leanings", "random")

    def __init__(self, greedy: Standing, settings: HacSettings, random: np.random.Generator):
        super().__init__(greedy.scene, greedy.chances)
        self.random, self.test_rate = random, settings.test_rate
        self.leanings = greedy.start(settings.worlds, 0).leanings
        self.reset(np.ones(settings.worlds, bool))

    def reset(self, mask: Array) -> None:
        slopes = self.random.normal(0, CURIOSITY, (mask.sum(), 2, 2))
        self.leanings[mask] = slopes @ GRID.T

    def choose(
        self, worlds: Array | slice, state: Array, goal: Array, under_test: Array
    ) -> tuple[Array, Array]:
        subgoals, _ = super().choose(worlds, state, goal, under_test)
        return subgoals, self.random.random(len(subgoals)) < self.test_rate

    def _lift(self, world: int, pose: Array, place: Array) -> Array:
        """Or the hand would practise moving a load sideways only once it had driven with one."""
        point, floor = super()._lift(world, pose, place), self.scene.floor
        point[:2] += self.random.uniform(-1, 1, 2) * LIFT_SPREAD * floor.unit
        local = in_frame(pose[None], point[None, :2]).clip(floor.spots[0], floor.spots[-1])
        return np.append(in_world(pose[None], local), point[2])


class Stander(Layer):
    """Counts the arm's tested moves by where the thing lay in the base's frame."""

    learned = ("rates", "gains", "tries", "chances")
    saved = ("actor", "tally")

    def __init__(self, scene: Room, settings: HacSettings, random: np.random.Generator) -> None:
        self.rates = np.zeros(2)
        self.gains, self.tries, self.chances = (np.zeros((2, len(GRID))) for _ in range(3))
        self.scene, self.greedy = scene, Standing(scene, self.chances)
        frozen = 1 in settings.frozen
        self.actor = (
            self.greedy.start(settings.worlds, 0)
            if frozen
            else Exploring(self.greedy, settings, random)
        )
        self.tally = Tally("goals_reached", "tested_subgoals_missed", "driven", "lifted", "placed")

    def export(self) -> Standing:
        return self.greedy

    def observe(self, attempts: Attempts, step: Step) -> None:
        scene, over = self.scene, attempts.hands_back & (attempts.goal[:, 0] >= 0)
        self.tally.add("goals_reached", (attempts.reached & over).sum(), over.sum())
        dropped = scene.lost(scene.look(attempts.next_state, None))
        tests = attempts.where(attempts.tested & (dropped | ~attempts.cut_short))
        if not len(tests.worlds):
            return
        before = scene.look(tests.state, None)
        loads = scene.held(before, scene.hand.locate(tests.state))
        for row, (number, *spot) in enumerate(tests.action):
            thing, won = round(number), tests.subgoal_reached[row]
            self.tally.add("tested_subgoals_missed", not won)
            if thing == len(scene.objects):
                self.tally.add("driven", won)
                continue
            held = int(loads[row, thing])
            self.tally.add(("lifted", "placed")[held], won)
            place = np.array(spot) if held else scene.hand.from_units(before.places[row, thing])
            near = self.greedy.nearness(scene.base.locate(tests.state)[row], place[:2])
            self._count(held, near, won)

    def _count(self, held: int, near: Array, won: bool) -> None:
        """Against the recent rate, or the spots of a clumsier hand would seem the worse ones."""
        gains = self.gains[held] = FADING * self.gains[held] + near * (won - self.rates[held])
        tries = self.tries[held] = FADING * self.tries[held] + near
        self.rates[held] += RECENCY * (won - self.rates[held])
        self.chances[held] = self.rates[held] + gains / (tries + PRIOR)

    def metrics(self) -> dict[str, Any]:
        return self.tally.means()
