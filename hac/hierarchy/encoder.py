"""Between a layer and its networks: inputs from states and goals, and actions in [−1, 1]."""

import numpy as np

from hac.arrays import Array
from hac.hierarchy import walking
from hac.hierarchy.layer_spec import LayerSpec, shared_entries
from hac.hierarchy.settings import HacSettings
from hac.hierarchy.transitions import hand_offset
from hac.learn.normaliser import LIMIT, Normaliser
from hac.sim.spec import Spec

NEAR = 4.0  # thresholds: within this, one input tells exactly how far off the goal is


class Encoder:
    """The actor sees the first `actor_size` inputs, and the critics all `size` of them."""

    learned = ("normaliser",)

    def __init__(self, spec: Spec, settings: HacSettings, layer: LayerSpec) -> None:
        self.layer, self.space, self.subgoals = layer, layer.space, layer.subgoals
        self.scales, self.differences = settings.scale_inputs, settings.goal_difference
        self.walker = settings.walker if settings.body_frame and layer.index == 0 else None
        self.shaped = bool(settings.progress[layer.index]) and not self.walker
        self._choose_entries(spec, settings)
        self.near = (NEAR * self.space.tolerance).astype(np.float32)
        # Radians for each unit of a goal's entries. The longest wave spans the bounds twice.
        spans = np.maximum(np.ptp(self.space.bounds, axis=0), self.near)
        octaves = 2.0 ** np.arange(settings.octaves[layer.index])
        self.frequencies = (np.pi * octaves[:, None] / spans).astype(np.float32)

        self.relative = bool(self.subgoals) and settings.relative_subgoals
        if self.relative:
            self.centre = np.zeros(layer.action_size)
            self.half_range = np.array(settings.reach[layer.index - 1])
        elif self.subgoals:
            low, high = self.subgoals.bounds
            self.centre, self.half_range = (high + low) / 2, (high - low) / 2
        else:
            self.centre, half_range = spec.action_frame
            self.half_range = settings.action_scale * half_range

        blank = np.zeros((1, spec.state_size)), np.zeros((1, self.space.size))
        self.actor_size = sum(part.shape[1] for part in self._features(*blank))
        self.size = self.actor_size + sum(part.shape[1] for part in self._distances(*blank))
        self.normaliser = Normaliser(self.size, memory=1e6)
        self.skip: tuple[list[int], list[int]] = [], []
        if settings.corrections and self.subgoals and self.relative:
            shared = shared_entries(self.subgoals, self.space, spec.state_size)
            first = len(self.state_entries) + len(self.goal_entries)
            self.skip = list(shared), [first + position for position in shared.values()]
            self._fix_skipped_scale()

    def _choose_entries(self, spec: Spec, settings: HacSettings) -> None:
        seen = np.ones(spec.state_size, bool)
        if self.layer.index == 0 and not self.layer.is_top:
            seen[settings.blind] = False
        self.goal_entries = np.flatnonzero(seen[self.space.entries] | (not self.differences))
        if not settings.see_achieved_goal and spec.observations == "goal":
            seen[-spec.goal_size :] = False
        if self.layer.hand and self.differences:
            self.goal_entries = self.goal_entries[:0]
        if walker := self.walker:
            self.goal_entries = self.goal_entries[:0]
            seen[walker.hidden] = seen[self.layer.end_space.entries] = False
            seen[walker.orientation :][:4] = False
            if walker.velocity is not None:
                seen[walker.velocity :][:2] = False
        self.state_entries = np.flatnonzero(seen)

    def _fix_skipped_scale(self) -> None:
        """The way to the goal comes in units of reach, so that it is itself the obvious subgoal."""
        outputs, inputs = self.skip
        self.normaliser.mean[inputs] = 0
        self.normaliser.scale[inputs] = 1 / self.half_range[outputs]

    def _features(self, state: Array, goal: Array) -> list[Array]:
        parts = [state.take(self.state_entries, axis=1), goal.take(self.goal_entries, axis=1)]
        achieved = self.space.project(state)
        difference = self.space.difference(achieved, goal)
        if walker := self.walker:
            parts.append(walking.vertical(walker, state))
            if walker.velocity is not None:
                velocity = state[:, walker.velocity :][:, :2]
                parts.append(walking.from_heading(walker, state, velocity))
            way = walking.from_heading(walker, state, difference[:, :2] / self.near[:2])
            distance = np.linalg.norm(way, axis=1, keepdims=True)
            parts += [way / np.maximum(distance, 1 / NEAR), np.minimum(distance, 1)]
            return [*parts, np.tanh(difference[:, 2:] / self.near[2:])]
        if self.differences:
            parts += [difference, np.tanh(difference / self.near)]
        for place in (achieved, goal) if self.frequencies.size else ():
            # Walls make values jump between near places, which is slow to learn from x and y.
            phases = (place[:, None] * self.frequencies).reshape(len(place), -1)
            parts += [np.sin(phases), np.cos(phases)]
        return parts

    def _distances(self, state: Array, goal: Array) -> list[Array]:
        """What a reward for progress is made of, which the critics would be slow to work out."""
        if not self.shaped:
            return []
        way = self.space.difference(self.space.project(state), goal) / self.near
        distance = np.linalg.norm(way, axis=1, keepdims=True)
        parts = [np.tanh(distance), way / (distance + 1 / NEAR)]
        if self.layer.hand:
            way = hand_offset(self.layer.end_space, self.layer.hand, state).astype(state.dtype) / 2
            parts += [way, np.tanh(way), np.tanh(np.linalg.norm(way, axis=1, keepdims=True))]
        return parts

    def inputs(self, state: Array, goal: Array, learn_scale: bool = False) -> Array:
        """Network inputs (n, F) in float32, for states (n, S) and goals (n, G)."""
        features = np.concatenate(self._features(state, goal) + self._distances(state, goal), 1)
        if not self.scales:
            return features.astype(np.float32)
        if learn_scale:
            self.normaliser.observe(features[:1024])
            self._fix_skipped_scale()
        inputs = self.normaliser(features)
        if skipped := self.skip[1]:
            inputs[:, skipped] = inputs[:, skipped].clip(-1, 1)
        return inputs

    @property
    def limits(self) -> Array:
        """(F,) how far from 0 each input may lie.

        One that is skipped stops at 1, or a far goal would leave tanh too flat to be corrected.
        """
        limits = np.full(self.size, LIMIT if self.scales else np.inf)
        limits[self.skip[1]] = 1
        return limits

    def from_unit(self, state: Array, unit: Array) -> Array:
        """Motor actions or subgoals (n, A), from an actor's choices in [−1, 1]."""
        if self.relative and self.subgoals:
            return self.subgoals.project(state) + self.half_range * unit
        return self.centre + self.half_range * unit

    def to_unit(self, state: Array, action: Array) -> Array:
        """The inverse of `from_unit`, in float32. A hindsight action may lie beyond ±1."""
        if self.relative and self.subgoals:
            offset = self.subgoals.difference(self.subgoals.project(state), action)
        else:
            offset = action - self.centre
        unit = offset / np.where(self.half_range > 0, self.half_range, 1)
        return (unit.clip(-2, 2) if self.relative else unit).astype(np.float32)
