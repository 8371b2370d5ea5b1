"""A hierarchy over objects, as it acts. The top layer chooses moves, and layer 0 makes them.

A move takes one object to its goal, or aside. Two things are fixed rules: the route by which the
object's waypoint leads there (`Scene.waypoint`), and letting go afterwards.
"""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from ..arrays import Array
from .layer import Greedy
from .scene import ABOVE, Scene, Sight, highest, norm, only

OPENING_STEPS, FEWEST_STEPS, MOST_STEPS = 2, 5, 14  # of letting go: open, then back off


class Memory(NamedTuple):
    """Each is (n, ·) in floats, and all are zero as an episode begins."""

    begun: Array
    steps: Array  # of the present move
    settled: Array  # steps in a row with the object at its destination
    letting_go: Array  # steps since that began
    aside: Array
    spot: Array  # (n, 2) where aside is
    hand: Array  # (n, 3) where it last was
    chosen: Array  # (n, K) a mask, which is empty once there is nothing to do

    @classmethod
    def split(cls, memory: Array) -> "Memory":
        firsts = [0, 1, 2, 3, 4, 5, 7, 10, None]
        return cls(*(memory[:, first:last] for first, last in pairwise(firsts)))


class Plan(NamedTuple):
    """What one step holds for layer 0."""

    memory: Memory
    view: Array  # (n, V) its state
    waypoint: Array  # (n, 3) its goal
    destination: Array  # (n, 3) of the whole move
    due: Array  # (n,) a move has just been chosen, or there is none to make
    ruled: Array  # (n,) the hand is letting go, so layer 0's action is not used
    sight: Sight


@dataclass
class Arrangement:
    """A trained policy as data. Without a `chooser`, layer 0 is shown every object at once.

    Attributes:
        chooser: the value (m, 2) of sending an object to its goal, and aside, from its features.
        horizon: the most steps that a move may take.
    """

    scene: Scene
    layer: Greedy
    chooser: Callable[[Array], Array] | None
    horizon: int

    @property
    def memory_size(self) -> int:
        return 10 + len(self.scene.objects)

    def policy(self, worlds: int) -> "ArrangingPolicy":
        return ArrangingPolicy(self, worlds)

    def reads(self) -> list[int]:
        return self.scene.reads()

    def values(self, sight: Sight) -> Array:
        """(n, K, 2) of each move."""
        assert self.chooser
        features = self.scene.features(sight.places, sight.goals).astype(np.float32)
        return self.chooser(features.reshape(-1, features.shape[2])).reshape(len(features), -1, 2)

    def view(self, state: Array, sight: Sight, memory: Memory) -> Array:
        hand = self.scene.hand
        before = np.where(memory.begun > 0, memory.hand, hand.locate(state))
        if self.chooser:
            things = [only(memory.chosen, sight.shapes), only(memory.chosen, sight.places)]
        else:
            things = [each.reshape(len(state), -1) for each in (sight.shapes, sight.places)]
        skyline = np.amax((1 - memory.chosen) * self.scene.tops(sight), axis=1)
        return np.concatenate([hand.view(state, before, skyline), *things], axis=1)

    def destination(self, sight: Sight, memory: Memory, destinations: Array) -> Array:
        height = np.sum(memory.chosen * sight.heights, axis=1, keepdims=True)
        aside = np.concatenate([memory.spot, height], axis=1)
        return np.where(memory.aside > 0, aside, only(memory.chosen, destinations))

    def plan(
        self, state: Array, goal: Array, memory: Memory, values: Callable[[Sight], Array]
    ) -> Plan:
        """End the moves that are over, and choose the next by their `values`."""
        scene, sight = self.scene, self.scene.look(state, goal)
        hand = scene.hand.locate(state)
        if self.chooser:
            destinations = scene.destinations(sight)
            destination = self.destination(sight, memory, destinations)
            memory, due = self._follow(sight, hand, memory, destination)
            if due.any():
                memory = self._choose(sight, memory, due, values)
                destination = self.destination(sight, memory, destinations)
            waypoint = scene.waypoint(sight, memory.chosen, destination)
            ruled = (memory.letting_go > 0) | (np.sum(memory.chosen, axis=1, keepdims=True) == 0)
        else:
            destination = waypoint = sight.goals.reshape(len(state), -1)
            due = ruled = memory.begun < 0
        view = self.view(state, sight, memory)
        memory = memory._replace(begun=0 * memory.begun + 1, hand=hand)
        return Plan(memory, view, waypoint, destination, due[:, 0], ruled[:, 0], sight)

    def _follow(
        self, sight: Sight, hand: Array, memory: Memory, destination: Array
    ) -> tuple[Memory, Array]:
        scene, chosen = self.scene, memory.chosen
        off = norm(destination - only(chosen, sight.places))[:, None]
        tolerance = np.sum(chosen * scene.tolerances(sight.places), axis=1, keepdims=True)
        there = off < np.where(memory.aside > 0, 2 * ABOVE, 0.6 * tolerance)
        settled, steps = np.where(there, memory.settled + 1, 0.0), memory.steps + 1
        over = (settled >= 2) | (steps > self.horizon)
        if not scene.hand.released:  # the last may be wanted in the air
            placed = scene.placed(sight.places, sight.goals)
            over = over & ~np.logical_and.reduce(placed, axis=1)[:, None]
        letting_go = np.where(over | (memory.letting_go > 0), memory.letting_go + 1, 0.0)
        above = hand[:, 2] > np.amax(scene.tops(sight), axis=1) + 1
        stopped = hand[:, 2] < memory.hand[:, 2] + 0.05  # at the top of its workspace
        clear = (letting_go > FEWEST_STEPS) & (above | stopped)[:, None]
        due = clear | (letting_go > MOST_STEPS) | (np.sum(chosen, axis=1, keepdims=True) == 0)
        return memory._replace(steps=steps, settled=settled, letting_go=letting_go), due

    def _choose(
        self, sight: Sight, memory: Memory, due: Array, values: Callable[[Sight], Array]
    ) -> Memory:
        placed, count = self.scene.placed(sight.places, sight.goals), len(due)
        scores = np.where(self.scene.allowed(sight.places, sight.goals), values(sight), -100.0)
        best = highest(scores.reshape(count, -1).astype(float)).reshape(count, -1, 2)
        best = np.where(np.logical_and.reduce(placed, axis=1)[:, None, None], 0.0, best)
        chosen, aside = np.sum(best, axis=2), np.sum(best[:, :, 1], axis=1, keepdims=True)
        spot = self.scene.free_spot(sight, chosen) if aside.any() else memory.spot
        none = 0 * aside
        fresh = Memory(memory.begun, none, none, none, aside, spot, memory.hand, chosen)
        return Memory(*(np.where(due, new, old) for new, old in zip(fresh, memory, strict=True)))

    def overrule(self, plan: Plan, actions: Array) -> Array:
        """Layer 0's actions (n, A), but for where the hand is letting go."""
        if not plan.ruled.any():
            return actions
        hand, size = self.scene.hand, actions.shape[1]
        opens, backs = hand.opens * np.eye(size)[hand.grip], hand.retreat @ np.eye(3, size)
        steps = plan.memory.letting_go
        rule = np.where((steps > 0) & (steps <= OPENING_STEPS), opens, opens + backs)
        return np.where(plan.ruled[:, None], rule, actions)

    def step(self, state: Array, goal: Array, memory: Array) -> tuple[Array, Array, Plan]:
        """The actions (n, A), and the next memory (n, M)."""
        plan = self.plan(state, goal, Memory.split(memory), self.values)
        unit = self.layer.unit(plan.view, plan.waypoint)
        actions = self.overrule(plan, self.layer.encoding.from_unit(plan.view, unit))
        return actions, np.concatenate(list(plan.memory), axis=1), plan

    def subgoals(self, plan: Plan | None, goal: Array) -> list[Array]:
        """The choice (n, 4), as an object's number or −1 and its x, y and z; then the end goal."""
        if not self.chooser:
            return [goal]
        if plan is None:
            return [np.tile([-1.0, 0, 0, 0], (len(goal), 1)), goal]
        chosen = plan.memory.chosen
        number = np.where(chosen.any(axis=1), chosen.argmax(axis=1), -1)
        return [np.column_stack([number, self.scene.hand.from_units(plan.destination)]), goal]


class ArrangingPolicy:
    """See `BatchPolicy`."""

    def __init__(self, arrangement: Arrangement, worlds: int) -> None:
        self.arrangement = arrangement
        self.memory = np.zeros((worlds, arrangement.memory_size))
        self.plan: Plan | None = None
        self.goal = np.zeros((worlds, arrangement.scene.space.size))

    @property
    def subgoals(self) -> list[Array]:
        return self.arrangement.subgoals(self.plan, self.goal)

    def reset(self, mask: Array) -> None:
        self.memory[mask] = 0

    def act(self, state: Array, goal: Array) -> Array:
        self.actions, self.memory, self.plan = self.arrangement.step(state, goal, self.memory)
        self.goal = goal
        return self.actions

    def trace(self, state: Array, ended: Array) -> list[dict[str, Any]]:
        """Layer 0's last attempt, and any move that ends at `state`, for a policy of one world."""
        assert self.plan
        whole, plan, hand = self.arrangement, self.plan, self.arrangement.scene.hand
        after = whole.plan(state, self.goal, plan.memory, whole.values)
        places = after.sight.places
        place = only(plan.memory.chosen, places) if whole.chooser else places

        def spell(points: Array) -> list[float]:
            return list(hand.from_units(points.reshape(-1, 3)).ravel().tolist())

        outcome = "episode ended" if ended[0] else "let go" if plan.ruled[0] else "moved"
        step = {"layer": 0, "goal": spell(plan.waypoint), "proposal": self.actions[0].tolist()}
        attempts = [step | {"reached": spell(place), "outcome": outcome}]
        if plan.memory.chosen.any() and (ended[0] or after.due[0]):
            near = norm(place - plan.destination)[0] < 2 * ABOVE
            move = {"layer": 1, "goal": self.goal[0].tolist(), "reached": spell(place)}
            outcome = "subgoal reached" if near else "subgoal missed"
            attempts.append(move | {"proposal": self.subgoals[0][0].tolist(), "outcome": outcome})
        return attempts
