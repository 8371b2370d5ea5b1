"""Top layers that learn nothing. They show what a learned one adds to the layers below it."""

from dataclasses import dataclass, replace

import numpy as np

from ..arrays import Array
from ..errors import InputError
from .choosing import Choosing
from .control import Actor
from .fetching import Errand
from .goals import GoalCheck
from .handling import Handling
from .navigator import Map
from .scene import Scene, Sight
from .stack import Stack
from .wayfinding import Wayfinder

CONTROLS = ("random", "greedy")
HELD = 10  # attempts for which a random subgoal stands, where a planner's moved on after each


def with_control(stack: Stack, name: str, state_size: int) -> Stack:
    """The same lower layers and fixed rules, under one of the `CONTROLS`."""
    if name not in CONTROLS:
        raise InputError(f"`top` is {' or '.join(CONTROLS)}, or from Python a class; not {name!r}.")
    if len(stack.layers) == 1:
        raise InputError("`top` takes the place of a layer above 0, and this policy has only one.")
    *links, link, end = stack.links
    top: Actor
    if isinstance(link, Handling | Errand):
        top = AnyMove(link.scene, np.zeros_like) if name == "random" else LowestFirst(link.scene)
    elif name == "greedy":
        shared = link.space.shared_with(end.space, state_size)
        top = StraightDown(link.space, list(shared), list(shared.values()))
    elif isinstance(planner := stack.layers[-1], Map):
        top, link = AnyPlace(planner.bounds(end.space)), replace(link, horizon=HELD)
    elif isinstance(finder := stack.layers[-1], Wayfinder):  # whose subgoals are all but unbounded
        top = AnyPlace(np.array(end.space.bounds)[:, finder.from_goal])
    else:
        top = AnyPlace(np.array(link.space.bounds))
    return Stack([*stack.layers[:-1], top], [*links, link, end])


class Drawing(Actor):
    def start(self, worlds: int, seed: int) -> Actor:
        self.random = np.random.default_rng(seed)
        return self


@dataclass
class AnyPlace(Drawing):
    bounds: Array  # (2, D)

    def choose(
        self, worlds: Array | slice, state: Array, goal: Array, under_test: Array
    ) -> tuple[Array, Array]:
        low, high = self.bounds
        return self.random.uniform(low, high, (len(state), len(low))), under_test


@dataclass
class StraightDown(Actor):
    """Passes on the end goal. What else a subgoal holds is to stay as it is."""

    space: GoalCheck
    shared: list[int]
    from_goal: list[int]

    def choose(
        self, worlds: Array | slice, state: Array, goal: Array, under_test: Array
    ) -> tuple[Array, Array]:
        subgoals = self.space.project(state).copy()
        subgoals[:, self.shared] = goal[:, self.from_goal]
        return subgoals, under_test


@dataclass
class LowestFirst(Actor):
    """Of the things that are out of place, sends the one with the lowest goal to that goal."""

    scene: Scene

    def choose(
        self, worlds: Array | slice, state: Array, goal: Array, under_test: Array
    ) -> tuple[Array, Array]:
        sight = self.scene.look(state, goal)
        placed = sight.done | ~self.scene.movable
        first = np.where(placed, np.inf, sight.goals[..., 2]).argmin(axis=1)
        goals = self.scene.hand.from_units(sight.goals[np.arange(len(first)), first])
        return np.column_stack([np.where(placed.all(axis=1), -1, first), goals]), under_test


@dataclass
class AnyMove(Drawing, Choosing):
    """Takes any move that a chooser may."""

    def values(self, sight: Sight) -> Array:
        return self.random.random((*sight.heights.shape, 2))
