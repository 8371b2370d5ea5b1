"""Layer 0 as several actors. Its view says which one is to act."""

from dataclasses import dataclass

import numpy as np

from ..arrays import Array
from .control import Actor
from .kinds import PRESSING
from .roles.carrier import DRIVING
from .roles.grasp import SKILL


@dataclass
class BySkill(Actor):
    """An actor for each of a hand's skills."""

    skills: list[int]
    actors: list[Actor]

    def choose(
        self, worlds: Array | slice, state: Array, goal: Array, under_test: Array
    ) -> tuple[Array, Array]:
        actions, _ = self.actors[0].choose(worlds, state, goal, under_test)
        for skill, actor in zip(self.skills[1:], self.actors[1:], strict=True):
            if (own := np.minimum(state[:, SKILL, None], PRESSING) == skill).any():
                actions = np.where(own, actor.choose(worlds, state, goal, under_test)[0], actions)
        return actions, under_test

    def reset(self, mask: Array) -> None:
        for actor in self.actors:
            actor.reset(mask)


@dataclass
class ByRole(Actor):
    """The `hand`'s actor and the `base`'s. While one acts, the other's actions are 0.

    `owned` (A,) marks the base's.
    """

    hand: Actor
    base: Actor
    owned: Array

    def choose(
        self, worlds: Array | slice, state: Array, goal: Array, under_test: Array
    ) -> tuple[Array, Array]:
        axes, drives = np.eye(len(self.owned)), state[:, SKILL, None] == DRIVING
        hand = self.hand.choose(worlds, state, goal, under_test)[0] @ axes[~self.owned]
        base = self.base.choose(worlds, state, goal, under_test)[0] @ axes[self.owned]
        return np.where(drives, base, hand), under_test

    def reset(self, mask: Array) -> None:
        self.hand.reset(mask)
        self.base.reset(mask)
