"""What acts for a wayfinding layer in training."""

import numpy as np

from hac.arrays import Array
from hac.hierarchy.settings import HacSettings
from hac.learn.exploration import perturb
from hac.runtime.control import Actor
from hac.runtime.wayfinding import Wayfinder

ERRAND_SHARE = 0.5  # of its journeys, which are to a rarely visited place and not to the goal
PATIENCE = 3  # attempts that bring it no nearer
WANDERING = 6  # attempts
FADING = 5  # `openness` is of about the last fifth of the episodes
LITTLE = 0.1  # of an attempt, or of its reach


class Roamer(Actor):
    """It sets out for a place, wanders once it is there or stuck, and sets out again.

    An episode's first journey is straight for the goal, to find out if anything is in the way.

    Attributes:
        rare: (n, D) rarely visited places, of which its layer keeps it told.
        errands: (N, D) where each world is bound, or NaN if for its goal.
        nearest: (N,) the least that has been left of each journey.
    """

    saved = (
        *("random", "rare", "errands", "straight", "straight_journeys"),
        *("nearest", "stalls", "wandering", "headings", "last"),
    )

    def __init__(
        self, greedy: Wayfinder, index: int, settings: HacSettings, random: np.random.Generator
    ) -> None:
        self.greedy, self.index, self.settings, self.random = greedy, index, settings, random
        shape = settings.worlds, len(greedy.reach)
        self.rare, self.errands = np.full((1, shape[1]), np.nan), np.full(shape, np.nan)
        self.headings, self.last = np.zeros((2, *shape))
        self.stalls, self.wandering = np.zeros((2, settings.worlds), int)
        self.nearest = np.full(settings.worlds, np.inf)
        self.straight, self.straight_journeys = np.ones(settings.worlds, bool), 0

    def reset(self, mask: Array) -> None:
        self.end_straight(np.flatnonzero(mask), stopped=False)
        self._set_out(np.flatnonzero(mask))
        self.straight[mask], self.errands[mask] = True, np.nan

    def end_straight(self, worlds: Array, stopped: bool) -> None:
        """Count the straight journeys of these worlds. Early ones fade, being a novice's."""
        for _ in worlds[self.straight[worlds]]:
            self.straight_journeys += 1
            rate = FADING / (FADING + self.straight_journeys)
            self.greedy.openness += rate * ((not stopped) - self.greedy.openness)
        self.straight[worlds] = False

    def _set_out(self, worlds: Array) -> None:
        self.nearest[worlds], self.stalls[worlds], self.wandering[worlds] = np.inf, 0, 0
        sent = self.random.random((len(worlds), 1)) < ERRAND_SHARE
        self.errands[worlds] = np.where(sent, self.random.choice(self.rare, len(worlds)), np.nan)

    def choose(
        self, worlds: Array | slice, state: Array, goal: Array, under_test: Array
    ) -> tuple[Array, Array]:
        greedy, settings, index, random = self.greedy, self.settings, self.index, self.random
        here, subgoal, size = greedy.place(state), goal[:, greedy.from_goal], len(greedy.reach)
        self.straight[worlds] &= ~under_test
        errands, straight = self.errands[worlds], self.straight[worlds]
        target = np.where(np.isnan(errands) | under_test[:, None], subgoal[:, :size], errands)
        best, left = greedy.best(here, target)
        noise = settings.noise[index] * random.standard_normal(best.shape)
        offers = perturb(best, noise, settings.random_rate[index], random)
        way = (target - here) / greedy.reach
        offers[straight] = (way / np.abs(way).max(axis=1, keepdims=True).clip(1))[straight]
        left[straight] = np.linalg.norm(way, axis=1)[straight]
        arrived = (np.abs(target - here) <= greedy.subgoals.tolerance[:size]).all(axis=1)
        wanders = self._wander(np.asarray(worlds), here, left, arrived)
        offers[wanders] = self.headings[worlds][wanders]
        subgoal[:, :size] = here + greedy.reach * np.where(under_test[:, None], best, offers)
        return subgoal, random.random(len(here)) < settings.test_rate

    def _wander(self, worlds: Array, here: Array, left: Array, arrived: Array) -> Array:
        """Which of these worlds (n,) wander. Each keeps its heading until something stops it."""
        self.stalls[worlds] = (self.stalls[worlds] + 1) * (left > self.nearest[worlds] - LITTLE)
        self.nearest[worlds] = np.minimum(left, self.nearest[worlds])
        stuck = self.stalls[worlds] >= PATIENCE
        self.end_straight(worlds[arrived], stopped=False)
        self.end_straight(worlds[stuck], stopped=True)
        begins = (self.wandering[worlds] == 0) & (arrived | stuck)
        self.wandering[worlds[begins]] = WANDERING
        moves = (here - self.last[worlds]) / self.greedy.reach
        gained = (moves * self.headings[worlds]).sum(axis=1)
        turning, self.last[worlds] = worlds[begins | (gained < LITTLE)], here
        headings = self.random.standard_normal(self.headings[turning].shape)
        self.headings[turning] = headings / np.abs(headings).max(axis=1, keepdims=True)
        wanders: Array = self.wandering[worlds] > 0
        self.wandering[worlds] -= wanders
        self._set_out(worlds[wanders & (self.wandering[worlds] == 0)])
        return wanders
