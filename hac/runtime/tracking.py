"""Where loose objects are, from a tracker that is noisy, late, stale, or blinded by the hand.

A held object is where the hand is. A reading may be of any age, so it corrects the past estimate
that it is nearest to. Exact readings pass through as they are.
"""

from collections import deque

import mujoco
import numpy as np

from ..arrays import Array
from .scene import Scene

POSE = ("x", "y", "z", "quat.w", "quat.x", "quat.y", "quat.z")
LATEST = 0.3  # seconds by which a reading of an object that is not held may be late
TRAIL = 500  # steps that are remembered of one that is
BLIND = 0.4  # seconds for which the hand may grope at a pose that is not renewed
LOOSE = 0.1  # of the fingers' stroke: once they move so far, they no longer hold it
# In the gripper's units: how far an object may shift in a step, near the hand and away from it.
NUDGE, CREEP, NEAR, PRESENT = 0.05, 0.005, 1.5, 0.1


def composed(first: Array, second: Array) -> Array:
    """Of poses (7,): the second, which is given in the frame of the first."""
    pose = np.empty(7)
    mujoco.mju_mulPose(pose[:3], pose[3:], first[:3], first[3:], second[:3], second[3:])
    return pose


def inverse(pose: Array) -> Array:
    result = np.empty(7)
    mujoco.mju_negPose(result[:3], result[3:], pose[:3], pose[3:])
    return result


class Track:
    """One object's.

    Attributes:
        trail: (n, 7) its estimated poses, up to the present one.
        reading: the last new one, and `steps` (3,) between recent ones, which show their noise.
        age, groping: the steps since that came, and how many of them the hand spent at it in vain.
        worth: how many readings the estimate is as good as.
    """

    def __init__(self, reading: Array, unit: float) -> None:
        self.trail, self.reading, self.unit = reading[None].copy(), reading, unit
        self.steps: deque[Array] = deque(maxlen=30)
        self.worth, self.doubted, self.age, self.groping = 1.0, False, 0, 0

    def correct(self, reading: Array, held: bool, near: bool) -> None:
        if np.isnan(reading).any() or (reading == self.reading).all():
            self.age += 1
            return
        self.age = self.groping = 0
        if not held:
            self.steps.append(np.abs(reading - self.reading)[:3])
        self.reading, noise = reading, 1.05 * np.median(self.steps or 0) + 1e-12
        gaps = np.linalg.norm(self.trail[:, :3] - reading[:3], axis=1)
        then = -1 if gaps[-1] < PRESENT * self.unit else gaps.argmin()
        self.doubted = held and gaps[then] > self.unit and not self.doubted
        if self.doubted:  # one stray frame must not make the hand let go
            return
        drift = self.unit * (NUDGE if near and not held else CREEP)
        self.worth = 0 if gaps[then] > 5 * noise else 1 / (1 / self.worth + (drift / noise) ** 2)
        self.worth += 1
        turn = np.empty(3)
        mujoco.mju_subQuat(turn, reading[3:], self.trail[then, 3:])
        # A tracker may give any of a symmetric object's turns, and those have no mean.
        share = 1 if np.linalg.norm(turn) > 0.5 else 1 / self.worth
        self.trail[:, :3] += (reading - self.trail[then])[:3] / self.worth
        for pose in self.trail:
            mujoco.mju_quatIntegrate(pose[3:], turn, share)


class Tracker:
    """Of the loose objects whose poses are among the readings `names`.

    Attributes:
        entries: (K, 7) of their poses in the readings.
        held: which is, and `grip` the fingers' opening on it.
        looking: whether the hand should back off, so that an object which it missed can be seen.
    """

    def __init__(self, scene: Scene, names: list[str], period: float) -> None:
        poses = [[f"body.{each.name}.{part}" for part in POSE] for each in scene.objects]
        kept = [number for number, pose in enumerate(poses) if set(pose) <= set(names)]
        self.entries = np.array([[*map(names.index, poses[n])] for n in kept], int).reshape(-1, 7)
        self.hand, self.objects = scene.hand, [scene.objects[number] for number in kept]
        self.recent = 1 + int(np.ceil(LATEST / period))
        self.patience, self.looking = int(np.ceil(BLIND / period)), False
        self.tracks: dict[int, Track] = {}
        self.held: int | None = None
        self.grip, self.before = 0.0, np.zeros(7)

    def estimate(self, readings: Array, state: Array) -> Array:
        """The readings with the objects' likeliest poses, or NaN for one that is yet to be seen.

        Only the hand's entries of the `state` (S,) are used.
        """
        hand, readings = self.hand, readings.copy()
        half = np.arctan2(state[hand.yaw + 1], state[hand.yaw]) / 2
        pose = np.array([*state[hand.place :][:3], np.cos(half), 0, 0, np.sin(half)])
        opening = (state[hand.opening] - hand.shut) / (hand.open - hand.shut)
        if squeezes := state[hand.squeeze] > 0.5:
            self.grip = opening
        elif self.held is not None and abs(opening - self.grip) > LOOSE:
            if opening < self.grip:  # it slipped out, so the hand never told where it is
                self.tracks[self.held].trail = self.tracks[self.held].reading[None].copy()
            self.held = None
        for number, entries in enumerate(self.entries):
            if number not in self.tracks and not np.isnan(readings[entries]).any():
                self.tracks[number] = Track(readings[entries], hand.unit)
            if number in self.tracks:
                self._follow(number, readings[entries], pose)
        offsets = {number: self._offset(number, pose) for number in self.tracks}
        gaps = {n: np.abs(each).max() - max(self.objects[n].half) for n, each in offsets.items()}
        nearest = min(gaps, key=gaps.__getitem__, default=0)
        if gaps.get(nearest, np.inf) > hand.unit / 2:
            self.held = None
        elif self.held is None and squeezes and abs(offsets[nearest][2]) < 0.4 * hand.unit:
            self.held = nearest
            if self.tracks[nearest].age:  # unseen, it was swept in between the fingers
                self.tracks[nearest].trail[-1, :2] -= offsets[nearest][:2]
        self.looking = False
        for number, track in self.tracks.items():
            gropes = self.held is None and (gaps[number] < 0 or track.groping > self.patience)
            track.groping += gropes
            readings[self.entries[number]] = track.trail[-1]
            self.looking |= gropes and self.patience < track.groping <= 3 * self.patience
        self.before = pose
        return readings

    def _follow(self, number: int, reading: Array, hand: Array) -> None:
        track = self.tracks[number]
        now, held, thing = track.trail[-1], number == self.held, self.objects[number]
        if held:
            now = composed(composed(hand, inverse(self.before)), now)
            now[2] += max(self.hand.table + min(thing.half) - self._centre(number, now)[2], 0)
        track.trail = np.vstack([track.trail, now])[-(TRAIL if held else self.recent) :]
        near = np.linalg.norm(self._offset(number, hand)) < NEAR * self.hand.unit
        track.correct(reading, held, bool(near))

    def _centre(self, number: int, pose: Array) -> Array:
        return composed(pose, np.array([*self.objects[number].centre, 1, 0, 0, 0]))[:3]

    def _offset(self, number: int, hand: Array) -> Array:
        """(3,) from the hand to where an object is gripped."""
        rise = [0, 0, self.objects[number].grip]
        return np.asarray(self._centre(number, self.tracks[number].trail[-1]) + rise - hand[:3])
