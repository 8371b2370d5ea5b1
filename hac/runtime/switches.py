"""The physics of switches: buttons and keys that work them, and the locks and gates that they work.

This belongs to the world. No policy may read it, since what depends on what is learned by trying.
"""

from collections.abc import Callable
from dataclasses import dataclass
from types import SimpleNamespace
from typing import Any

import mujoco
import numpy as np

from ..arrays import Array

PRESSED = 0.5  # of a button's travel
SLACK = 0.01  # metres or radians: a held joint that is further off has been put there
STIFF = (0.999, 0.9999, 1e-4, 0.5, 2.0)  # the impedance of a lock
GHOST = 0.1  # the opacity of an open gate
LOCK_FIELDS = ("jnt_limited", "jnt_range", "jnt_solimp")
GATE_FIELDS = ("geom_contype", "geom_conaffinity", "geom_rgba")


@dataclass
class Switches:
    """K switches. From `first`, `userdata` holds whether each is on, then whether each is pressed.

    Attributes:
        buttons, rest, travel: (K,) each one's entry of qpos, and where and how far that moves. The
            travel is infinite if it has no button.
        released: (K,) the share of that to which it must come back. With one mark it would chatter.
        sites, radii: (K,) where the body `base` turns it on. The radius is 0 if nowhere does.
        flips, needs: (K, K) masks of those that flip with each, and that must be on for it to work.
        joints, positions, locks: (J,) indices of joints and into qpos, and a mask (K, J).
        geoms, gates: (M,) indices, and a mask (K, M).
        unlocked, shut: the model's own `LOCK_FIELDS` of those joints, and `GATE_FIELDS` of geoms.
    """

    first: int
    buttons: Array
    rest: Array
    travel: Array
    released: Array
    base: int
    sites: Array
    radii: Array
    flips: Array
    needs: Array
    joints: Array
    positions: Array
    locks: Array
    geoms: Array
    gates: Array
    unlocked: list[Array]
    shut: list[Array]

    def _flags(self, state: Any) -> tuple[Array, Array]:
        """Views (N, K) of which are on, and which pressed."""
        flags, count = state.userdata[:, self.first :], len(self.buttons)
        return flags[:, :count], flags[:, count : 2 * count]

    def work(self, state: Any) -> None:
        """In a batch, flip those whose buttons have gone down, or that the base has come to."""
        on, pressed = self._flags(state)
        depth = (state.qpos[:, self.buttons] - self.rest) / self.travel
        down = depth > np.where(pressed > 0, self.released, PRESSED)
        worked = down & (pressed == 0)
        if self.radii.any():
            ways = state.site_xpos[:, self.sites, :2] - state.xpos[:, self.base, None, :2]
            worked |= (np.linalg.norm(ways, axis=2) < self.radii) & (on == 0)
        ready = (1 - on) @ self.needs.T == 0
        flips = (worked & ready).astype(float) @ (np.eye(len(self.buttons)) + self.flips)
        on[:], pressed[:] = (on + flips * ready) % 2, down

    def enforce(self, state: Any, field: Callable[[str], Array]) -> Array:
        """Hold joints and open gates, in each world's `field` of the model. Which (N,) changed."""
        on = self._flags(state)[0]
        changed = np.zeros(len(on), bool)

        def write(name: str, indices: Array, where: Array, value: Any, otherwise: Array) -> None:
            values = np.where(where[..., None] if otherwise.ndim > 1 else where, value, otherwise)
            changed[:] |= (field(name)[:, indices] != values).reshape(len(on), -1).any(axis=1)
            field(name)[:, indices] = values

        if len(self.joints):  # a joint is held by limits that meet, where it was when it was locked
            ends, now = field("jnt_range")[:, self.joints], state.qpos[:, self.positions, None]
            stays = (np.ptp(ends, axis=2, keepdims=True) == 0) & (np.abs(now - ends) < SLACK)
            held, values = (1 - on) @ self.locks > 0, (True, np.where(stays, ends, now), STIFF)
            for name, value, own in zip(LOCK_FIELDS, values, self.unlocked, strict=True):
                write(name, self.joints, held, value, own)
        if len(self.geoms):
            faded = (self.shut[2] * [1, 1, 1, GHOST]).astype(np.float32)
            for name, value, own in zip(GATE_FIELDS, (0, 0, faded), self.shut, strict=True):
                write(name, self.geoms, on @ self.gates > 0, value, own)
        return changed

    def advance(self, model: mujoco.MjModel, data: mujoco.MjData, substeps: int) -> None:
        """Step one simulation for one action. It changes the model's locks and gates."""
        fields = ("userdata", "qpos", "xpos", "site_xpos")
        state = SimpleNamespace(**{name: getattr(data, name)[None] for name in fields})
        self.enforce(state, lambda name: getattr(model, name)[None])
        mujoco.mj_step(model, data, substeps)
        mujoco.mj_kinematics(model, data)
        self.work(state)
