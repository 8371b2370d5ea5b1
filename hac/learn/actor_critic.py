"""The deterministic actor-critic update (Lillicrap et al., 2016), in plain autograd.

This is the version to read and to extend. `fast_actor_critic.py` is tested to give the same result.
"""

import copy
import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from hac.arrays import Array
from hac.learn.networks import as_function, blend, descend


class Batch(NamedTuple):
    """B rows in float32. Reached, penalised, timed-out and n-step rows differ only in discount."""

    inputs: Array  # (B, F)
    actions: Array  # (B, A), where the actor's range is [−1, 1]
    rewards: Array  # (B,)
    discounts: Array  # (B,)
    next_inputs: Array  # (B, F)
    weights: Array | None = None  # (B,) of each row in the critic's loss
    demonstrations: int = 0  # the first so many rows are a teacher's


class Report(NamedTuple):
    critic_loss: float
    mean_q: float
    errors: Array  # (B,) Q less its target, before the update


@dataclass(frozen=True)
class Hyperparameters:
    """The constants of an update."""

    learning_rate: float = 1e-3
    target_rate: float = 0.05  # τ. 1 is the same as having no target networks
    floor: float = -math.inf  # targets are clipped to [floor, ceiling]
    ceiling: float = math.inf
    bounded: bool = False  # the critic is squashed into (floor, 0), and starts at −0.067
    action_cost: float = 0.0  # on the mean square of the actor's output before tanh
    weight_decay: float = 0.0
    cloning_weight: float = 0.0  # on the distance to a teacher's actions
    cloning_only: bool = False  # the actor copies the teacher and ignores the critic
    actor_inputs: int | None = None  # the actor sees only the first so many inputs
    action_frame: tuple[Array, Array] | None = None  # the critic sees centre + half-range · action

    @property
    def sigmoid_shift(self) -> float:
        return math.log(-self.floor / 0.067 - 1)


class ActorCritic:
    """An actor, inputs (B, F) to outputs before tanh (B, A), and a critic, (B, F + A) to (B, 1)."""

    learned = ("actor", "critic")
    saved = ("target_actor", "target_critic", "actor_adam", "critic_adam")
    actor_adam: Any
    critic_adam: Any

    def __init__(
        self, actor: nn.Module, critic: nn.Module, constants: Hyperparameters, device: str
    ) -> None:
        self.actor, self.critic = actor.to(device), critic.to(device)
        self.target_actor, self.target_critic = copy.deepcopy(actor), copy.deepcopy(critic)
        self.constants, self.device = constants, device
        self._prepare()
        self._actor_function = as_function(self.actor)

    def _prepare(self) -> None:
        self.actor_adam, self.critic_adam = (
            torch.optim.Adam(
                network.parameters(),
                self.constants.learning_rate,
                weight_decay=self.constants.weight_decay,
            )
            for network in (self.actor, self.critic)
        )

    def act(self, inputs: Array) -> Array:
        """Actions (N, A) in [−1, 1] for the actor's inputs."""
        return np.tanh(self._actor_function(inputs))

    def copy_targets(self, share: float = 1.0) -> None:
        blend(self.target_actor, self.actor, share)
        blend(self.target_critic, self.critic, share)

    def _tensor(self, array: Array) -> Tensor:
        return torch.tensor(array, dtype=torch.float32, device=self.device)

    def _value(self, critic: nn.Module, inputs: Tensor, actions: Tensor) -> Tensor:
        if self.constants.action_frame:
            centre, half_range = map(self._tensor, self.constants.action_frame)
            actions = centre + half_range * actions
        output: Tensor = critic(torch.cat([inputs, actions], dim=1)).reshape(-1)
        if self.constants.bounded:
            return self.constants.floor * torch.sigmoid(output - self.constants.sigmoid_shift)
        return output

    def update(self, batch: Batch) -> Report:
        """One step of the critic, then one of the actor, then the targets."""
        constants, seen = self.constants, slice(self.constants.actor_inputs)
        inputs, actions, rewards, discounts, next_inputs = map(self._tensor, batch[:5])

        with torch.no_grad():
            next_actions = self.target_actor(next_inputs[:, seen]).tanh()
            next_values = self._value(self.target_critic, next_inputs, next_actions)
            targets = (rewards + discounts * next_values).clamp(constants.floor, constants.ceiling)
        values = self._value(self.critic, inputs, actions)
        errors = values - targets
        weights = 1.0 if batch.weights is None else self._tensor(batch.weights)
        critic_loss = (weights * errors.square()).mean()
        descend(self.critic_adam, critic_loss)

        outputs = self.actor(inputs[:, seen])
        chosen = outputs.tanh()
        chosen_values = self._value(self.critic, inputs, chosen)
        actor_loss = constants.action_cost * outputs.square().mean()
        if not constants.cloning_only:
            actor_loss = actor_loss - chosen_values.mean()
        if batch.demonstrations:
            # Copy the teacher only where the critic prefers it (Nair et al., 2018).
            copied = (values > chosen_values) | constants.cloning_only
            distances = copied * (chosen - actions).square().sum(dim=1)
            actor_loss = (
                actor_loss + constants.cloning_weight * distances[: batch.demonstrations].mean()
            )
        descend(self.actor_adam, actor_loss)

        self.copy_targets(constants.target_rate)
        return Report(critic_loss.item(), values.mean().item(), errors.detach().cpu().numpy())
