"""Noise-free episodes, and their score."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from hac.agent import BatchPolicy
from hac.arrays import Array
from hac.task.spec import Spec
from hac.task.worlds import Step, Worlds


def play(
    policy: BatchPolicy, worlds: Worlds, episodes: int, seed: int
) -> Iterator[tuple[Step, Array]]:
    """Each step, with the mask (N,) of the worlds in which it counts.

    Every world plays a number of episodes fixed beforehand. Taking the first to finish would
    favour short ones.
    """
    count = len(worlds.state)
    left = episodes // count + (np.arange(count) < episodes % count)
    worlds.random = np.random.default_rng(seed)
    starting = np.ones(count, bool)
    while (active := left > 0).any():
        if starting.any():
            worlds.reset(starting)
            policy.reset(starting)
        if hasattr(policy, "pause"):
            policy.pause(~active)
        step = worlds.step(policy.act(worlds.state, worlds.goal), active)
        yield step, active
        left -= step.ended & active
        starting = step.ended & active & (left > 0)


class Score:
    """Sums up the steps of `play`.

    An episode that fails is no success, whatever it reached before.

    Diverging must never pay. Such an episode is no success, and each step that it had left is
    charged at the worst reward that any episode got, if that is below zero.
    """

    def __init__(self, spec: Spec, worlds: int) -> None:
        self.spec = spec
        self.reached = np.zeros(worlds, bool)
        self.episodes = self.successes = self.ever_reached = self.steps = self.diverged = 0
        self.returns = np.zeros(max(len(spec.players), 1))
        self.lengths = np.zeros(worlds, int)
        self.worst_reward, self.steps_lost = np.zeros_like(self.returns), 0

    def add(self, step: Step, active: Array) -> Array:
        """Returns the mask (N,) of the episodes that have just ended in success."""
        sound = active & ~step.diverged
        self.reached |= step.success & active
        self.lengths += sound
        rewards = step.reward[sound]
        self.returns += rewards.sum(axis=0)
        self.worst_reward = np.minimum(self.worst_reward, rewards.min(axis=0, initial=0))
        self.steps += int(active.sum())
        ended = step.ended & active
        if not ended.any():
            return ended
        reached = self.reached & ~step.failed if self.spec.success == "ever" else step.success
        succeeded = ended & sound & reached
        self.episodes += int(ended.sum())
        self.successes += int(succeeded.sum())
        self.ever_reached += int((ended & sound & self.reached).sum())
        self.diverged += int((ended & ~sound).sum())
        if self.spec.max_steps:
            self.steps_lost += int((self.spec.max_steps - self.lengths[ended & ~sound]).sum())
        self.lengths[ended] = 0
        self.reached &= ~ended
        return succeeded

    def summary(self) -> dict[str, Any]:
        """On multi-agent tasks, `mean_return` is the mean of `player_returns`."""
        has_goals = self.spec.goal is not None
        returns = (self.returns + self.steps_lost * self.worst_reward) / self.episodes
        summary: dict[str, Any] = {
            "episodes": self.episodes,
            "success_rate": self.successes / self.episodes if has_goals else None,
            "ever_reached_rate": self.ever_reached / self.episodes if has_goals else None,
            "mean_return": float(returns.mean()),
            "mean_steps": self.steps / self.episodes,
            "diverged_episodes": self.diverged,
        }
        if self.spec.players:
            names = [player.name for player in self.spec.players]
            summary["player_returns"] = dict(zip(names, returns.tolist(), strict=True))
        return summary
