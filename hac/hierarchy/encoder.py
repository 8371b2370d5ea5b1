"""Between a layer and its networks: inputs from states and goals, and actions in [−1, 1]."""

import numpy as np

from hac.arrays import Array
from hac.hierarchy.layer_spec import LayerSpec
from hac.hierarchy.settings import HacSettings
from hac.learn.normaliser import Normaliser
from hac.sim.spec import Spec

NEAR = 4.0  # thresholds: within this, one input tells exactly how far off the goal is


class Encoder:
    learned = ("normaliser",)

    def __init__(self, spec: Spec, settings: HacSettings, layer: LayerSpec) -> None:
        self.space, self.subgoals = layer.space, layer.subgoals
        self.scales, self.differences = settings.scale_inputs, settings.goal_difference
        seen = np.ones(spec.state_size, bool)
        if layer.index == 0 and not layer.is_top:
            seen[settings.blind] = False
        self.goal_entries = np.flatnonzero(seen[self.space.entries] | (not self.differences))
        if not settings.see_achieved_goal and spec.observations == "goal":
            seen[-spec.goal_size :] = False
        self.state_entries = np.flatnonzero(seen)
        self.near = (NEAR * self.space.tolerance).astype(np.float32)
        self.size = len(self.state_entries) + len(self.goal_entries)
        self.size += 2 * self.space.size * self.differences
        # Radians for each unit of a goal's entries. The longest wave spans the bounds twice.
        spans = np.maximum(np.ptp(self.space.bounds, axis=0), self.near)
        octaves = 2.0 ** np.arange(settings.octaves[layer.index])
        self.frequencies = (np.pi * octaves[:, None] / spans).astype(np.float32)
        self.size += 4 * self.frequencies.size
        self.normaliser = Normaliser(self.size, memory=1e6)

        self.relative = bool(self.subgoals) and settings.relative_subgoals
        if self.relative:
            self.centre = np.zeros(layer.action_size)
            self.half_range = np.array(settings.reach[layer.index - 1])
        elif self.subgoals:
            low, high = self.subgoals.bounds
            self.centre, self.half_range = (high + low) / 2, (high - low) / 2
        else:
            self.centre, self.half_range = spec.action_frame

    def inputs(self, state: Array, goal: Array, learn_scale: bool = False) -> Array:
        """Network inputs (n, F) in float32, for states (n, S) and goals (n, G)."""
        parts = [state.take(self.state_entries, axis=1), goal.take(self.goal_entries, axis=1)]
        achieved = self.space.project(state)
        if self.differences:
            difference = self.space.difference(achieved, goal)
            parts += [difference, np.tanh(difference / self.near)]
        for place in (achieved, goal) if self.frequencies.size else ():
            # Walls make values jump between near places, which is slow to learn from x and y.
            phases = (place[:, None] * self.frequencies).reshape(len(place), -1)
            parts += [np.sin(phases), np.cos(phases)]
        features = np.concatenate(parts, axis=1)
        if not self.scales:
            return features.astype(np.float32)
        if learn_scale:
            self.normaliser.observe(features[:1024])
        return self.normaliser(features)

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
