"""A plain way to reach, grip and carry, which some of layer 0's exploring follows.

Left to noise, a hand may never find a grip, as when all that it touches topples. The guide only
adds to the experience that layer 0 learns from: no test and no exported policy uses it.
"""

from dataclasses import dataclass

import numpy as np

from hac.arrays import Array
from hac.runtime.control import Actor
from hac.runtime.kinds import PRESSING, PULLING, norm
from hac.runtime.roles.carrier import DRIVING
from hac.runtime.roles.grasp import (
    HAND,
    HAND_ENTRIES,
    HELD,
    MOTION,
    OPENING,
    SKILL,
    SQUEEZE,
    TURNED,
    Gripper,
)
from hac.runtime.route import unwound

EVERY = 4  # one environment in so many is guided
OWN_SHARE = 0.3  # of its motions, which are still layer 0's, noise and all
GAIN = 0.7  # of an error, that one action asks for
THIN = 0.2  # of their opening, within which fingers may be round a handle that they cannot feel
AT_HAND, CLEAR = 0.3, 1.2  # units from a thing


@dataclass
class Guided(Actor):
    """Stands before the exploring `actor` of a hand, in so many `worlds`."""

    actor: Actor
    hand: Gripper
    worlds: int

    def choose(
        self, worlds: Array | slice, state: Array, goal: Array, under_test: Array
    ) -> tuple[Array, Array]:
        actions, tested = self.actor.choose(worlds, state, goal, under_test)
        led = np.arange(self.worlds)[worlds] % EVERY == 1
        led &= ~under_test & (state[:, SKILL] != DRIVING)
        if led.any():
            actions[led] = guide(self.hand, state[led], goal[led], actions[led])
        return actions, tested

    def reset(self, mask: Array) -> None:
        self.actor.reset(mask)


def guide(hand: Gripper, view: Array, goal: Array, own: Array) -> Array:
    """Actions (n, A) for views and waypoints (n, 3), with a little of layer 0's `own` (n, A)."""
    offset, way, skill = view[:, -3:] - view[:, HAND], goal - view[:, -3:], view[:, SKILL, None]
    away, back = norm(offset)[:, None], np.array(hand.retreat)
    beside = norm(offset - np.outer(offset @ back, back))[:, None]
    approach = offset + back * (3 * (beside - AT_HAND / 2)).clip(0, CLEAR)
    hooked = (skill == PULLING) & (view[:, OPENING, None] < THIN)
    holds = ((view[:, SQUEEZE, None] > 0.5) | hooked) & (away < HELD)
    error = np.where(holds | (skill >= PRESSING), way + offset * (skill == PULLING), approach)
    motion = GAIN * (error * hand.unit / hand.stride - view[:, MOTION][:, 3:])
    motion /= np.maximum(np.abs(motion).max(axis=1, keepdims=True), 1)
    actions = own.copy()
    actions[:, :3] += (1 - OWN_SHARE) * (motion - own[:, :3])
    shuts = np.where(skill >= PRESSING, skill == PRESSING, holds | (away < AT_HAND))
    actions[:, hand.grip] = np.where(shuts[:, 0], -hand.opens, hand.opens)
    if hand.turn is not None:
        turn = (GAIN * _askew(view) / hand.twist).clip(-1, 1)
        actions[:, hand.turn] += (1 - OWN_SHARE) * (turn - own[:, hand.turn])
    return actions


def _askew(view: Array) -> Array:
    """The radians (n,) to turn, for the fingers to close on a thing's narrow side, or on any."""
    sides, length = (view[:, HAND_ENTRIES:][:, :4].reshape(-1, 2, 2) @ [1, 1j]).T
    oblong = np.abs(length) > 0.15
    period = np.where(oblong, np.pi, np.pi / 2)
    angle = np.angle(np.where(oblong, -length, sides + 1e-3)) * period / (2 * np.pi)
    return unwound(view[:, TURNED], angle, period)
