"""Settles what a layer's networks see, and learns the scale of each input."""

from collections.abc import Callable

import numpy as np

from hac.arrays import Array
from hac.hierarchy.layer_spec import LayerSpec
from hac.hierarchy.settings import HacSettings
from hac.learn.normaliser import LIMIT, Normaliser
from hac.runtime.goals import NEAR
from hac.runtime.layer import Encoding, Greedy, standardised
from hac.runtime.roles.role import length
from hac.task.spec import Spec


class Encoder:
    """The actor sees the first `actor_size` inputs, and the critics all `size` of them.

    Attributes:
        limits: (F,) how far from 0 each input may lie. One that is skipped stops at 1, or a far
            goal would leave tanh too flat to be corrected.
    """

    learned = ("normaliser",)

    def __init__(self, spec: Spec, settings: HacSettings, layer: LayerSpec) -> None:
        self.encoding = encoding = _encoding(spec, settings, layer)
        self.roles = layer.roles
        self.scales, self.shaped = (
            settings.recipe.scale_inputs,
            bool(settings.progress[layer.index]),
        )
        blank = np.zeros((1, spec.state_size)), np.zeros((1, layer.space.size))
        self.actor_size = sum(part.shape[1] for part in encoding.features(*blank))
        self.size = self.actor_size + sum(part.shape[1] for part in self._for_critics(*blank))
        self.normaliser = Normaliser(self.size, memory=1e6)
        self.skip: tuple[list[int], list[int]] = [], []
        if settings.corrections and encoding.origin:
            shared = encoding.origin.shared_with(layer.space, spec.state_size)
            first = len(encoding.state_entries) + len(encoding.goal_entries)
            self.skip = list(shared), [first + position for position in shared.values()]
            self._fix_skipped_scale()
        self.limits = np.full(self.size, LIMIT if self.scales else np.inf, np.float32)
        self.limits[self.skip[1]] = 1
        if any(role.suggests for role in layer.roles):
            actions = range(layer.action_size)
            self.skip = list(actions), [self.actor_size - len(actions) + each for each in actions]
            self._fix_skipped_scale()

    def _fix_skipped_scale(self) -> None:
        """The way to the goal comes in units of reach, so that it is itself the obvious subgoal."""
        outputs, inputs = self.skip
        self.normaliser.mean[inputs] = 0
        reach = self.encoding.half_range[outputs] if self.encoding.origin else 1
        self.normaliser.scale[inputs] = 1 / reach

    def _for_critics(self, state: Array, goal: Array) -> list[Array]:
        """What a reward for progress is made of, which the critics would be slow to work out."""
        space, roles, parts = self.encoding.space, self.roles, []
        if not self.shaped:
            return []
        way = space.difference(space.project(state), goal)
        if not any(role.frames_goal for role in roles):
            distance = length(way / space.near)
            parts = [np.tanh(distance), way / space.near / (distance + 1 / NEAR)]
        return parts + [part for role in roles for part in role.critic_inputs(state, way, space)]

    def inputs(self, state: Array, goal: Array, learn_scale: bool = False) -> Array:
        """Network inputs (n, F) in float32, for states (n, S) and goals (n, G)."""
        parts = self.encoding.features(state, goal) + self._for_critics(state, goal)
        features = np.concatenate(parts, axis=1)
        if not self.scales:
            return features.astype(np.float32)
        if learn_scale:
            self.normaliser.observe(features[:1024])
            self._fix_skipped_scale()
        return standardised(features, self.normaliser.mean, self.normaliser.scale, self.limits)

    def actor(self, network: Callable[[Array], Array]) -> Greedy:
        """It follows the scales as they are learned."""
        scaling = [self.normaliser.mean, self.normaliser.scale, self.limits] * self.scales
        return Greedy(
            self.encoding, [each[: self.actor_size] for each in scaling], network, self.skip
        )


def _encoding(spec: Spec, settings: HacSettings, layer: LayerSpec) -> Encoding:
    space, subgoals, seen = layer.space, layer.subgoals, np.ones(spec.state_size, bool)
    if layer.index == 0 and not layer.is_top:
        seen[settings.blind] = False
    goal_seen = seen[space.entries] | (not settings.recipe.goal_difference)
    if not settings.see_achieved_goal and spec.observations == "goal":
        seen[-spec.goal_size :] = False
    for role in layer.roles:
        role.hide(seen, goal_seen)
    # The longest wave spans the bounds twice.
    spans = np.maximum(np.ptp(space.bounds, axis=0), space.near)
    octaves = 2.0 ** np.arange(settings.recipe.octaves[layer.index])
    frequencies = (np.pi * octaves[:, None] / spans).astype(np.float32)
    origin = subgoals if settings.recipe.relative_subgoals else None
    if origin:
        centre, half_range = np.zeros(origin.size), np.array(settings.reach[layer.index - 1])
    elif subgoals:
        low, high = subgoals.bounds
        centre, half_range = (high + low) / 2, (high - low) / 2
    else:
        centre, half_range = spec.action_frame[0], settings.action_scale * spec.action_frame[1]
    entries, differences = (
        (np.flatnonzero(seen), np.flatnonzero(goal_seen)),
        settings.recipe.goal_difference,
    )
    return Encoding(
        space, [*layer.roles], *entries, differences, frequencies, centre, half_range, origin
    )
