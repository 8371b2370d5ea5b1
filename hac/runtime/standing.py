"""Layer 1 of a base with an arm, as it acts: it chooses where to stand, and the legs there."""

from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np

from ..arrays import Array
from .control import Actor
from .fetching import LEAD, Room
from .floor import GRID, ahead
from .kinds import norm
from .roles.carrier import ASKEW, PRECISION, in_frame, wrapped

# What a stand's chance of success is weighed against.
STEP_COST, MOVING_COST = 0.002, 0.08  # for each step on the way there, and for moving at all
RIM_COST = 0.02  # for a thing at the edge of the workspace
DOUBT = 0.05  # for each time that the episode has tried it already


@dataclass
class Standing(Actor):
    """`chances` (2, P) are the arm's, of picking up and of setting down at `Floor.spots`."""

    scene: Room
    chances: Array

    saved: ClassVar[tuple[str, ...]] = ("leanings",)

    def __post_init__(self) -> None:
        self.leanings = np.zeros((0, *self.chances.shape))  # what each world's episode adds to them

    def start(self, worlds: int, seed: int) -> "Standing":
        started = replace(self)
        started.leanings = np.zeros((worlds, *self.chances.shape))
        return started

    def reset(self, mask: Array) -> None:
        self.leanings[mask] = 0

    def nearness(self, pose: Array, place: Array) -> Array:
        """How nearly (P,) a place (2,) lies at each spot, as seen from a pose (3,): 1 at most."""
        floor = self.scene.floor
        offset = (in_frame(pose[None], place[None])[0] - floor.middle) / floor.half
        return np.exp(-np.square(norm(GRID - offset.clip(-1, 1)) / 0.6))

    def choose(
        self, worlds: Array | slice, state: Array, goal: Array, under_test: Array
    ) -> tuple[Array, Array]:
        scene, sight = self.scene, self.scene.look(state, None)
        held, poses = scene.held(sight, scene.hand.locate(state)), scene.base.locate(state)
        places, subgoals = scene.hand.from_units(sight.places), goal.copy()
        for row, world in enumerate(np.arange(len(self.leanings))[worlds]):
            if (thing := round(goal[row, 0])) >= 0:
                work = poses[row], places[row, thing], int(held[row, thing])
                subgoals[row] = self._next(world, goal[row], *work)
        return subgoals, under_test

    def _next(self, world: int, move: Array, pose: Array, place: Array, held: int) -> Array:
        """A leg towards the best stand, or the arm's part of the move if it stands there."""
        scene, floor, base = self.scene, self.scene.floor, self.scene.base
        wanted, values = (move[1:3] if held else place[:2]), self.chances[held]
        values = values + self.leanings[world, held] - RIM_COST * norm(GRID) ** 2
        stands, spots = floor.stands(wanted, pose[2])
        turns = np.abs(wrapped(stands[:, 2] - pose[2]))
        lengths, legs = self._legs(pose, stands, turns)
        steps = lengths / base.stride + turns / base.swing
        scores = values[spots] - STEP_COST * steps - MOVING_COST
        near, best = self.nearness(pose, wanted), scores.max(initial=-np.inf)
        there = (lengths < 2 * PRECISION * base.margin) & (turns < 2 * ASKEW) & (scores == best)
        if self._reaches(pose, wanted) and (there.any() or near @ values / near.sum() >= best):
            self.leanings[world, held] -= DOUBT * near
            whole = held or scene.fixed[round(move[0])] or self._reaches(pose, move[1:3])
            return move if whole else np.append(move[0], self._lift(world, pose, place))
        if best == -np.inf:
            return np.array([-1.0, 0, 0, 0])
        return np.append(len(scene.objects), legs[scores.argmax()])

    def _legs(self, pose: Array, stands: Array, turns: Array) -> tuple[Array, Array]:
        """The lengths (n,) of the ways to stands, and the pose (n, 3) that each first leads to."""
        floor, base = self.scene.floor, self.scene.base
        backs, near = floor.backings(stands), 2 * PRECISION * base.margin
        berths = ahead(stands, -backs)
        lengths, firsts = floor.ways(pose[:2], berths)
        x, y = (firsts - pose[:2]).T
        last = base.sideways | (firsts == berths).all(axis=1)
        legs = np.column_stack([firsts, np.where(last, stands[:, 2], np.arctan2(y, x))])
        if floor.room(pose[None]).min() < 0 and (back := floor.backings(pose[None])):
            # It is docked. Wheels would turn round for a place that lies further behind.
            out = ahead(pose[None], -np.minimum(back, (LEAD - 1) * base.stride))
            legs[:] = np.append(out, pose[2])
        along, aside = in_frame(stands, pose[:2] + 0 * berths).T
        docks = (backs > 0) & (turns < 2 * ASKEW) & (np.abs(aside) < near)
        docks &= (-backs - near < along) & (along < near)
        straight = np.column_stack([ahead(pose + 0 * stands, -along), stands[:, 2]])
        lengths = np.where(docks, np.abs(along), lengths + backs)
        return lengths, np.where(docks[:, None], straight, legs)

    def _reaches(self, pose: Array, place: Array) -> bool:
        (low, high), rim = np.array(self.scene.base.workspace), self.scene.hand.unit / 2
        local = in_frame(pose[None], place[None])[0]
        within = (low + rim <= local).all() and (local <= high - rim).all()
        return bool(within and self.scene.floor.is_open(pose[None], place)[0])

    def _lift(self, world: int, pose: Array, place: Array) -> Array:
        """Where (3,) a thing at a place (3,) is lifted to: straight up."""
        return self.scene.hand.from_units(np.array([0, 0, self.scene.carrying])) + place * [1, 1, 0]
