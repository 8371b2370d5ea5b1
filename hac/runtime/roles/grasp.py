"""A hand that grips, the objects that it moves, and the view of them that layer 0 learns from.

Layer 0 never sees the state. It sees a view: the hand and one object, with no joint angles, and
lengths in `unit`s above the table. So it cannot tell which object that is, or how many there are.
"""

from dataclasses import dataclass, field

import numpy as np

from ...arrays import Array
from ..goals import GoalCheck
from .role import Role, length, rotated

# A view holds these, then each object's `SHAPE` entries, then each one's place.
YAW, HAND, MOTION, OPENING, SQUEEZE, BUMPED = slice(0, 2), slice(2, 5), slice(5, 11), 11, 12, 13
TURNED, SKYLINE, HAND_ENTRIES, SHAPE = 14, 15, 16, 8
OBLONG, ASKEW, HEIGHT, SKILL = (HAND_ENTRIES + n for n in (2, 4, 6, 7))  # of the first object
PRECISION = 0.375  # units: layer 0 is at its goal within this
HELD = 0.75  # units from the hand, within which it may be a load that stops the fingers
FUNNEL = 2.5  # how steeply the hand is to come down on an object that has others around it


@dataclass
class Gripper:
    """Lengths are in the state's own unit.

    Attributes:
        place, yaw: where its x, y and z begin in the state, and the cosine and sine of the
            direction in which its fingers close.
        opening, squeeze, bumped: entries of the state. It `squeeze`s when something stops its
            fingers, and has `bumped` when the robot touches itself or anything fixed.
        shut, open: the values of the `opening` entry.
        target: where the target of its place begins in the state, if there is one.
        grip, opens: which action works its fingers, and the value that opens them.
        retreat: (3,) the direction in which it backs off from an object.
        turned: the entry for how far it has turned, if it can turn only so far.
        unit, stride: the width of a typical object, and how far an action moves the hand.
        table, area: the height of the surface, and the least and the most x and y (2, 2) on it.
        released: whether the task wants every object let go of.
        to_metres: a factor, and then an offset (3,), that give a place in the scene, for drawing.
        turn, twist: which action turns it about the vertical, and by how many radians.
        tips: how far its fingertips reach below its place.
        palm: (3,) how far above its place it grows wider than its fingers, and its half sizes
            there: along the direction in which they close, and across it.
        crosswise: its `yaw` is a quarter turn from that direction.
    """

    place: int
    yaw: int
    opening: int
    squeeze: int
    shut: float
    open: float
    grip: int
    opens: float
    unit: float
    stride: float
    table: float
    area: list[list[float]]
    bumped: int | None = None
    target: int | None = None
    turned: int | None = None
    retreat: list[float] = field(default_factory=lambda: [0.0, 0.0, 1.0])
    released: bool = False
    to_metres: list[float] = field(default_factory=lambda: [1.0, 0.0, 0.0, 0.0])
    turn: int | None = None
    twist: float = 0.0
    tips: float = 0.0
    palm: list[float] = field(default_factory=list)
    crosswise: bool = False

    def reads(self) -> list[int]:
        firsts = [self.place, *([] if self.target is None else [self.target])]
        entries = [first + axis for first in firsts for axis in range(3)]
        return [*entries, self.yaw, self.yaw + 1, self.opening, self.squeeze]

    def in_units(self, places: Array) -> Array:
        return (places - np.array([0, 0, self.table])) / self.unit

    def from_units(self, places: Array) -> Array:
        return places * self.unit + np.array([0, 0, self.table])

    def locate(self, state: Array) -> Array:
        """(n, 3) in units."""
        return self.in_units(state[:, self.place : self.place + 3])

    def closing(self, state: Array) -> Array:
        """(n, 2) the direction in which its fingers close."""
        yaw = state[:, self.yaw : self.yaw + 2]
        return yaw @ np.array([[0, 1.0], [-1, 0]]) if self.crosswise else yaw

    def view(self, state: Array, before: Array, skyline: Array) -> Array:
        """Its `HAND_ENTRIES`, given where it was (n, 3) one action `before`.

        The `skyline` (n,) is the top of the highest of the other objects.
        """
        hand, yaw = self.locate(state), self.closing(state)
        ahead = hand if self.target is None else self.in_units(state[:, self.target :][:, :3])
        opening = (state[:, self.opening] - self.shut) / (self.open - self.shut)
        bumped = 0 * opening if self.bumped is None else state[:, self.bumped]
        turned = 0 * opening if self.turned is None else state[:, self.turned]
        feel = np.stack([opening, state[:, self.squeeze], bumped, turned, skyline], axis=1)
        motion = np.concatenate([hand - before, ahead - hand], axis=1) * (self.unit / self.stride)
        return np.concatenate([yaw, hand, motion, feel], axis=1)


def axes_of(quaternions: Array) -> Array:
    """Rotation matrices (n, K, 3, 3), whose columns are a frame's axes."""
    w, x, y, z = (quaternions[..., index] for index in range(4))
    xx, yy, zz, xy, xz, yz, wx, wy, wz = (
        x * x,
        y * y,
        z * z,
        x * y,
        x * z,
        y * z,
        w * x,
        w * y,
        w * z,
    )
    entries = [0.5 - yy - zz, xy - wz, xz + wy]
    entries += [xy + wz, 0.5 - xx - zz, yz - wx]
    entries += [xz - wy, yz + wx, 0.5 - xx - yy]
    return 2 * np.stack(entries, axis=-1).reshape(-1, quaternions.shape[1], 3, 3)


def shapes_of(
    axes: Array, half: Array, edged: Array, squared: Array, skills: Array, yaw: Array
) -> Array:
    """How K objects lie to the fingers (n, K, SHAPE), from their axes (n, K, 3, 3).

    An axis counts as a complex number, by its level part. Its fourth power is the same on each face
    of a cube, and its square shows which way an oblong points. Either survives a tumble.
    """
    cosine, sine = yaw[:, 0, None, None], yaw[:, 1, None, None]
    along = cosine * axes[:, :, 0] + sine * axes[:, :, 1]
    across = cosine * axes[:, :, 1] - sine * axes[:, :, 0]
    real, imaginary = along * along - across * across, 2 * along * across
    oblong = half / half.mean(axis=1, keepdims=True) - 1
    terms = [real * real - imaginary * imaginary, 2 * real * imaginary]
    terms += [oblong * real, oblong * imaginary]
    parts = [edged * np.sum(term, axis=2) for term in terms]
    height = np.sum(half * np.abs(axes[:, :, 2]), axis=2)
    narrowest = np.amin(half + 10 * np.square(axes[:, :, 2]), axis=2)
    askew = edged * (np.sum(half * np.abs(along), axis=2) / narrowest - 1).clip(0, 2)
    return np.stack([*parts, askew * squared, narrowest, height, skills + 0 * height], axis=2)


@dataclass
class Grasp(Role):
    """Layer 0's role. Its states are views of `count` objects, and its goals their places.

    The count is 1 in a hierarchy. A lone layer is shown all of them, and is led to the first that
    is not yet in place.
    """

    count: int
    released: bool  # a lone layer must learn to let go
    upright: bool = False  # some object is to stay so
    careful: bool = False  # it is paid for how well it grips
    presses: bool = False  # its moves are presses of buttons

    @property
    def frames_goal(self) -> bool:
        return True

    def _place(self, view: Array, index: int) -> Array:
        return view[:, HAND_ENTRIES + SHAPE * self.count + 3 * index :][:, :3]

    def _gripped(self, view: Array, offset: Array) -> Array:
        return ((view[:, SQUEEZE] > 0.5) & (length(offset)[:, 0] < HELD)).astype(view.dtype)

    def _too_low(self, view: Array, offset: Array) -> Array:
        """How far (n,) the hand is under a funnel that clears the others and ends at its object."""
        clear = view[:, SKYLINE] + np.minimum(view[:, SKYLINE], 1.0) - view[:, HAND.stop - 1]
        funnel = FUNNEL * (length(offset[:, :2])[:, 0] - 0.4) + offset[:, 2]
        return np.maximum(np.minimum(clear, funnel), 0)

    def inputs(self, state: Array, way: Array, space: GoalCheck) -> list[Array]:
        motion = state[:, MOTION]
        parts = [self.from_world(state, motion[:, :3]), self.from_world(state, motion[:, 3:])]
        for index in range(self.count):
            place = self._place(state, index)
            offset = place - state[:, HAND]
            for vector in (offset, way[:, 3 * index : 3 * index + 3]):
                vector = self.from_world(state, vector)
                both = np.concatenate([vector, length(vector)], axis=1)
                parts += [np.tanh(both / 0.75), np.tanh(both / 3.75)]
            parts += [place[:, 2:], self._gripped(state, offset)[:, None]]
            parts.append(np.tanh(self._too_low(state, offset))[:, None])
        return parts

    def to_world(self, state: Array, unit: Array) -> Array:
        return rotated(unit, state[:, 0], state[:, 1]).clip(-1, 1)

    def from_world(self, state: Array, unit: Array) -> Array:
        return rotated(unit, state[:, 0], -state[:, 1])
