"""Where loose objects are, from a tracker that is noisy, late, stale, or blinded by the hand.

A held object is where the hand is. A noisy reading may also be late, so it corrects the recent
estimate that it is nearest to. New readings that have no noise pass through as they are.
"""

import statistics
from collections import deque

import mujoco
import numpy as np

from ..arrays import Array
from .roles.grasp import Gripper
from .scene import Scene
from .things import Object

POSE = ("x", "y", "z", "quat.w", "quat.x", "quat.y", "quat.z")
LATEST = 0.25  # seconds by which a reading may be late
BLIND = 0.4  # seconds for which the hand may grope at a pose that is not renewed
LOOSE = 0.1  # of the fingers' stroke: once they open by this, they have let go
# In the gripper's units: how far an object may shift in a step, when the hand is near and when not.
NUDGE, CREEP, NEAR = 0.05, 0.005, 1.5


class Track:
    """One object's.

    Attributes:
        trail: (n, 7) its recent estimated poses, up to the present one.
        reading: the last new one, and `steps` between recent ones, which show their noise.
        age, groping: the steps since that came, and how many of them the hand spent at it in vain.
        worth: how many readings the estimate is as good as.
    """

    def __init__(self, thing: Object, unit: float, reading: Array) -> None:
        self.thing, self.unit, self.reading, self.trail = thing, unit, reading, np.array([reading])
        self.steps: deque[float] = deque(maxlen=60)
        self.worth, self.age, self.groping = 1.0, 0, 0
        self.precise = self.doubted = False

    @property
    def centre(self) -> Array:
        offset = np.empty(3)
        mujoco.mju_rotVecQuat(offset, np.array(self.thing.centre, float), self.trail[-1, 3:])
        return np.asarray(self.trail[-1, :3] + offset)

    def offset(self, hand: Array) -> Array:
        """(3,) from the hand to where it is gripped."""
        return np.asarray(self.centre - hand[:3] + [0, 0, self.thing.grip])

    def correct(self, reading: Array, held: bool, near: bool) -> None:
        if np.isnan(reading).any() or (reading == self.reading).all():
            self.age += 1
            return
        step, self.reading = np.abs(reading - self.reading)[:3], reading
        self.age = self.groping = 0
        self.precise |= step.max() < CREEP * self.unit
        if not (held or near):
            self.steps.extend(step.tolist())
        if self.precise or not self.steps:
            self.trail = np.array([reading])
            return
        gaps = np.linalg.norm(self.trail[:, :3] - reading[:3], axis=1)
        then, noise = gaps.argmin(), 1.05 * statistics.median(self.steps) + 1e-12
        self.doubted = held and gaps[then] > self.unit and not self.doubted
        if self.doubted:  # one stray frame must not make the hand let go
            return
        drift = self.unit * (NUDGE if near else CREEP)
        self.worth = 0 if gaps[then] > 5 * noise else 1 / (1 / self.worth + (drift / noise) ** 2)
        self.worth += 1
        turn = np.empty(3)
        mujoco.mju_subQuat(turn, reading[3:], self.trail[then, 3:])
        # A tracker may give any of a symmetric object's turns, and those have no mean.
        share = 1 if np.linalg.norm(turn) > 0.5 else 1 / self.worth
        self.trail[:, :3] += (reading - self.trail[then])[:3] / self.worth
        for pose in self.trail:
            mujoco.mju_quatIntegrate(pose[3:], turn, share)

    def carry(self, before: Array, hand: Array, table: float) -> None:
        """Move it with the hand, whose x, y, z and yaw (4,) are given, but not into the table."""
        pose, turn, half = self.trail[-1], np.zeros(4), (hand[3] - before[3]) / 2
        turn[[0, 3]] = np.cos(half), np.sin(half)
        mujoco.mju_mulPose(
            pose[:3], pose[3:], hand[:3], turn, pose[:3] - before[:3], pose[3:].copy()
        )
        pose[2] += max(table + min(self.thing.half) - self.centre[2], 0)


class Tracker:
    """Of the loose objects whose poses are among the readings `names`.

    Attributes:
        entries: (K, 7) of their poses in the readings.
        span: how wide the fingers open.
        held: which object is, and `grip` the opening at which it was last squeezed.
        looking: whether the hand should back off, so that an object which it missed can be seen.
    """

    def __init__(self, scene: Scene, names: list[str], period: float, span: float) -> None:
        poses = [[f"body.{each.name}.{part}" for part in POSE] for each in scene.objects]
        kept = [number for number, pose in enumerate(poses) if set(pose) <= set(names)]
        self.entries = np.array([[*map(names.index, poses[n])] for n in kept], int).reshape(-1, 7)
        self.hand: Gripper = scene.hand
        self.objects, self.span = [scene.objects[number] for number in kept], span
        self.recent, self.patience = (int(np.ceil(each / period)) for each in (LATEST, BLIND))
        self.tracks: dict[int, Track] = {}
        self.held: int | None = None
        self.grip, self.before, self.looking = 0.0, np.zeros(4), False

    def estimate(self, readings: Array, state: Array) -> Array:
        """The readings with the objects' likeliest poses, or NaN for one that is yet to be seen.

        Only the hand's entries of the `state` (S,) are used.
        """
        hand, readings, was = self.hand, readings.copy(), self.held
        pose = np.array([*state[hand.place :][:3], np.arctan2(*state[[hand.yaw + 1, hand.yaw]])])
        self._feel(state, pose)
        self.looking = False
        for number, entries in enumerate(self.entries):
            if number not in self.tracks and not np.isnan(readings[entries]).any():
                self.tracks[number] = Track(self.objects[number], hand.unit, readings[entries])
            if not (track := self.tracks.get(number)):
                continue
            held, (*_, last) = number == self.held, track.trail
            track.trail = np.vstack([track.trail[-self.recent :], last])
            if held:
                track.carry(self.before, pose, hand.table)
            if held and number != was:  # the fingers swept it in, and cannot have pushed it down
                track.trail[-1, :2] -= track.offset(pose)[:2]
                track.trail[-1, 2] = max(track.trail[-1, 2], last[2])
            gap = np.abs(track.offset(pose)).max()
            track.correct(readings[entries], held, gap < NEAR * hand.unit)
            readings[entries] = track.trail[-1]
            if held and state[hand.squeeze] > 0.5:
                track.groping = 0
            elif gap < max(track.thing.half) or track.groping > self.patience:
                track.groping += 1
                self.looking |= self.patience < track.groping <= 3 * self.patience
        self.before = pose
        return readings

    def _feel(self, state: Array, pose: Array) -> None:
        """Find which object the fingers have held since the last step."""
        hand, was = self.hand, self.held
        offsets = {number: track.offset(self.before) for number, track in self.tracks.items()}
        if not offsets:
            return
        number = (
            min(offsets, key=lambda each: np.linalg.norm(offsets[each])) if was is None else was
        )
        track, squeezes = self.tracks[number], state[hand.squeeze] > 0.5
        opening = (state[hand.opening] - hand.shut) / (hand.open - hand.shut)
        width, rise = 2 * min(track.thing.half) / self.span, offsets[number][2]
        there = np.abs(offsets[number]).max() < max(track.thing.half) + hand.unit / 2
        widest = 2 * np.linalg.norm(np.sort(track.thing.half)[:2]) / self.span + LOOSE / 2
        there &= opening < widest  # fingers that press on its top seem to squeeze, too
        if was is None:
            there &= min(abs(rise), abs(rise + self.before[2] - pose[2])) < 0.4 * hand.unit
            self.grip = 0.0
        self.grip = opening if squeezes else self.grip
        slipped = opening < width / 5  # soft fingers sink a long way in
        holds = there and not slipped and opening < max(width, self.grip + LOOSE)
        self.held = number if holds else None
        if was is not None and slipped:  # so the hand never told where it is
            track.trail = np.array([track.reading])
