"""From a simulation to the entries of a state."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

import mujoco
import numpy as np
from mujoco.batch import Batch

from ..arrays import Array
from .roles.base import MOTIONS, VELOCITIES
from .roles.role import rotated

AXES = ("x", "y", "z")


class QuickBatch(Batch):
    """A plain Batch builds the view behind `batch.qpos` anew on every use. This one keeps it."""

    def __getattr__(self, name: str) -> Any:
        view = self.__dict__[name] = super().__getattr__(name)
        return view

    def nominal(self) -> Batch:
        """Its worlds as a controller takes them to be, with velocities' forces computed."""
        return self


def yaw_of(quaternions: Array) -> Array:
    """The heading (...,) of the x axis, for quaternions (..., 4)."""
    w, x, y, z = quaternions.T
    return np.asarray(np.arctan2(2 * (w * z + x * y), w * w + x * x - y * y - z * z).T)


def tilt_of(quaternions: Array) -> Array:
    """The angle (...,) between the z axis and the world's."""
    w, x, y, z = quaternions.T
    return np.asarray(2 * np.arctan2(np.hypot(x, y), np.hypot(w, z)).T)


def turned(quaternions: Array, vector: Array) -> Array:
    """A vector (3,) of a body's own frame, in the world's (..., 3)."""
    w, axis = quaternions[..., :1], quaternions[..., 1:]
    x, y, z = vector
    across = axis @ np.array([[0, -z, y], [z, 0, -x], [-y, x, 0]])
    along = (axis @ vector)[..., None] * axis
    return np.asarray((2 * w * w - 1) * vector + 2 * (along + w * across))


class Quantity(NamedTuple):
    """One number of each world: `batch.<field>[world][address]`, or an angle of that quaternion."""

    kind: str
    name: str
    part: str
    owner: int  # the index of its joint, body, site or sensor
    field: str
    address: tuple[int, ...]
    centre: tuple[float, ...] = ()  # the point of a free body that is meant, if not its origin

    def __str__(self) -> str:
        return f"{self.kind}.{self.name}.{self.part}".removesuffix(".")  # a switch has no parts

    @property
    def derived(self) -> bool:
        return self.field not in ("qpos", "qvel", "userdata")

    def read(self, batch: Batch) -> Array:
        """(N,)"""
        if self.part in MOTIONS:
            return velocities(batch, *self.address)[:, VELOCITIES.index(self.part)]
        values = getattr(batch, self.field)
        if self.centre:
            axis = AXES.index(self.part)
            pose = values[:, self.address[0] - axis :][:, :7]
            return np.asarray(pose[:, axis] + turned(pose[:, 3:], np.array(self.centre))[:, axis])
        if self.part not in ("yaw", "tilt"):
            return np.asarray(values[(slice(None), *self.address)])
        (first,) = self.address
        quaternions = values[:, first] if self.derived else values[:, first : first + 4]
        return yaw_of(quaternions) if self.part == "yaw" else tilt_of(quaternions)

    def wraps(self, model: mujoco.MjModel, ends: tuple[float, float]) -> bool:
        """Whether goals within `ends` are compared as angles."""
        if self.kind == "joint" and self.part == "pos":
            endless = (
                model.jnt_type[self.owner] == mujoco.mjtJoint.mjJNT_HINGE.value
                and not model.jnt_limited[self.owner]
            )
            return bool(endless and ends[1] - ends[0] <= 2 * np.pi + 0.02)  # as 3.15 rounds π
        return self.part == "yaw"


def point_velocities(batch: Batch, bodies: Any, root: int, points: Array) -> Array:
    """Of points (N, ..., 3) that are fixed to bodies (...) of the tree whose first is `root`."""
    spatial = batch.cvel[:, bodies]
    arms = points - batch.subtree_com[:, np.full(np.shape(bodies), root)]
    spin, rolled = spatial[..., :3], ([1, 2, 0], [2, 0, 1])
    swept = (
        spin[..., rolled[0]] * arms[..., rolled[1]] - spin[..., rolled[1]] * arms[..., rolled[0]]
    )
    return np.asarray(spatial[..., 3:] + swept)


def velocities(batch: Batch, body: int, root: int) -> Array:
    """A body's `VELOCITIES` (N, 4), in the frame of its heading."""
    yaw = yaw_of(batch.xquat[:, body])
    linear = point_velocities(batch, body, root, batch.xpos[:, body])
    return np.column_stack([rotated(linear, np.cos(yaw), -np.sin(yaw)), batch.cvel[:, body, 2]])


@dataclass
class BaseSenses:
    """The entries that the role `Base` reads.

    Attributes:
        feet: (F,) bodies, and `soles` (F, 3) points in their frames, `radii` above the floor.
        phases: (F,) weights that add up one half of the feet less the other.
        floor: (F,) the height of each sole when it is on the floor, and `step` how far above
            that it is off it.
    """

    name: str
    body: int
    root: int
    feet: Array
    soles: Array
    phases: Array
    floor: Array
    radii: Array
    step: float

    @property
    def names(self) -> list[str]:
        vectors = [f"{kind}.{axis}" for kind in ("gravity", "gyro") for axis in AXES]
        own = [f"body.{self.name}.{part}" for part in (*AXES, "yaw", *vectors, *VELOCITIES)]
        return [*own, "feet.lift", "feet.slip"]

    def __call__(self, batch: Batch) -> Array:
        axes = batch.xmat[:, self.body].reshape(-1, 3, 3)
        gyro = (batch.cvel[:, self.body, None, :3] @ axes)[:, 0]
        frames = batch.xmat[:, self.feet].reshape(len(axes), -1, 3, 3)
        soles = batch.xpos[:, self.feet] + (frames @ self.soles[..., None])[..., 0]
        heights = soles[..., 2] - self.floor
        down = (1 - heights / self.step).clip(0, 1)
        soles[..., 2] -= self.radii  # a round foot that rolls does not slip
        speeds = np.linalg.norm(
            point_velocities(batch, self.feet, self.root, soles)[..., :2], axis=2
        )
        slip = (down * speeds).sum(axis=1) / np.maximum(down.sum(axis=1), 1)
        place = batch.xpos[:, self.body], yaw_of(batch.xquat[:, self.body])
        motion = velocities(batch, self.body, self.root)
        return np.column_stack([*place, -axes[:, 2], gyro, motion, heights @ self.phases, slip])


@dataclass
class HandSenses:
    """The entries that a `Gripper` reads. An arm's own encoders give them all.

    Attributes:
        closing: (3,) the direction in which the fingers close, in the site's frame.
        control, output: of the fingers' actuator.
        controls, lengths: (2,) its control and its length, when shut and when open.
    """

    name: str
    site: int
    closing: Array
    control: int
    output: int
    controls: Array
    lengths: Array

    @property
    def names(self) -> list[str]:
        own = ["hand.yaw.cos", "hand.yaw.sin", "hand.opening", "hand.squeeze"]
        return [f"site.{self.name}.{axis}" for axis in AXES] + own

    def __call__(self, batch: Batch) -> Array:
        axes = batch.site_xmat[:, self.site].reshape(-1, 3, 3)
        level = (axes @ self.closing)[:, :2]
        level = level / (np.linalg.norm(level, axis=1, keepdims=True) + 1e-9)
        stroke = self.lengths[1] - self.lengths[0]
        opening = (batch.actuator_length[:, self.output] - self.lengths[0]) / stroke
        wanted = (batch.ctrl[:, self.control] - self.controls[0]) / np.diff(self.controls)
        stopped = np.abs(batch.actuator_velocity[:, self.output] / stroke) < 0.8  # a second
        squeeze = stopped & (opening > np.maximum(wanted, 0) + 0.06)
        return np.column_stack([batch.site_xpos[:, self.site], level, opening, squeeze])


@dataclass
class Pose:
    """A site's place and its quaternion, as w, x, y, z."""

    name: str
    site: int

    @property
    def names(self) -> list[str]:
        return [f"site.{self.name}.{part}" for part in (*AXES, *(f"quat.{c}" for c in "wxyz"))]

    def __call__(self, batch: Batch) -> Array:
        return np.hstack([batch.site_xpos[:, self.site], batch.site_xquat[:, self.site]])


@dataclass(eq=False)
class Reader:
    """A hook that gives whole `fields` such as qpos, then quantities, then the roles' `senses`."""

    quantities: list[Quantity]
    fields: tuple[str, ...] = ()
    senses: list[Any] = field(default_factory=list)
    kept: list[int] | None = None  # which of all those entries, if not every one

    def __call__(self, batch: Batch) -> Array:
        columns = [getattr(batch, name) for name in self.fields]
        columns += [quantity.read(batch)[:, None] for quantity in self.quantities]
        entries = np.concatenate(columns + [sense(batch) for sense in self.senses], axis=1)
        return entries if self.kept is None else entries[:, self.kept]
