"""What a move remembers, and the parts of its route that depend on that.

Lengths are in the gripper's units, and nothing here branches on a value.
"""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from ..arrays import Array
from . import route
from .kinds import norm
from .roles.grasp import ASKEW, HAND_ENTRIES
from .scene import ABOVE, Scene, Sight, each, only

MOST_WAITING = 10  # steps beside a thing, for the hand to get above it. Twice as many to turn
SQUARE = 0.75  # how much wider than its narrowest a thing may lie to the fingers that come down
FAR = 1000.0


class Memory(NamedTuple):
    """Each is (n, ·) in floats, and all are zero as an episode begins."""

    begun: Array
    steps: Array  # of the present move, or of its second part
    reaching: Array  # above 0 while the hand is on its way to the thing, and counting once near
    least: Array  # the nearest that the hand, and then the thing, has come to where it is led
    settled: Array  # steps in a row with the object at its destination
    letting_go: Array  # steps since that began
    to_goal: Array  # the destination is the object's goal, and follows it
    on_table: Array  # or else it is as low as the object lies
    value: Array  # of the thing, as the move began
    turn: Array  # (n, 2) whether the route turns the hand, and by what action
    trim: Array  # (n, 3) added to the waypoint, against an error that lasts, or drift on the way up
    shift: Array  # (n, 3) from the destination to where it is let go of
    spot: Array  # (n, 3) the destination as it was given
    hand: Array  # (n, 3) where it last acted
    before: Array  # (n, 3) and one action before the present state
    chosen: Array  # (n, K) a mask, which is empty when there is nothing to do

    @classmethod
    def split(cls, memory: Array) -> "Memory":
        firsts = [*range(10), *range(11, 27, 3), None]
        return cls(*(memory[:, first:last] for first, last in pairwise(firsts)))

    def joined(self) -> Array:
        return np.concatenate(list(self), axis=1)


def steady(
    scene: Scene, sight: Sight, memory: Memory, state: Array, point: Array, destination: Array
) -> Memory:
    """Sets the `trim` and the `turn` of a load that is led to a point (n, 3) on its way."""
    chosen, hand = memory.chosen, scene.hand.locate(state)
    grips = route.as_held(scene, sight, sight.places)
    near, here = norm(only(chosen, grips) - hand)[:, None] < 1, only(chosen, sight.places)
    held = near * (state[:, scene.hand.squeeze, None] > 0.5) * each(chosen, 1 - scene.fixed)
    ahead, away = (norm((at - here)[:, :2])[:, None] for at in (point, destination))
    rises = (ahead < 1e-4) & (away > 2 * ABOVE)  # its waypoint is above it, and would drift with it
    undrifted = (memory.trim + memory.before - hand) * route.LEVEL * held
    trim = route.trimmed(scene, sight, chosen, destination, memory.trim)
    memory = memory._replace(trim=np.where(rises, undrifted, trim))
    if scene.hand.turn is None:
        return memory
    turn = memory.to_goal * route.turning(scene, sight, chosen, state)
    return memory._replace(turn=np.concatenate([held, turn], axis=1))


def reach(scene: Scene, sight: Sight, memory: Memory, state: Array) -> tuple[Memory, Array]:
    """Also gives the empty hand's waypoint (n, 3). It stops `reaching` once it can come down.

    What stands by a thing may keep the hand from above it, and layer 0 must then manage.
    """
    chosen = memory.chosen
    way, beside, low = route.reaching(scene, sight, chosen, scene.hand.locate(state))
    askew = only(chosen, sight.shapes)[:, ASKEW - HAND_ENTRIES, None]
    square = (askew < SQUARE) | (scene.hand.turn is None)
    patience = (beside < route.NEARBY) * np.where(square, 1.0, 0.5)
    waited = memory.reaching + patience * (memory.reaching > 0)
    ready = (beside < ABOVE) & low & square
    if scene.hand.palm and scene.hand.turn is not None and (scene.fixed == 0).sum() > 1:
        turn = route.sidling(scene, sight, chosen, state) * (memory.reaching > 0)
        sidles = np.concatenate([np.abs(turn), turn], axis=1)
        memory = memory._replace(turn=np.where(turn == 0, memory.turn, sidles))
        ready = ready & (turn == 0)
    arrived = (memory.reaching > 0) & (ready | (waited > MOST_WAITING))
    steps, least = memory.steps * ~arrived, np.where(arrived, FAR, memory.least)
    return memory._replace(reaching=waited * ~arrived, steps=steps, least=least), way
