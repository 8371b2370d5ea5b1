"""The update of `actor_critic.py` with explicit gradients, for ReLU perceptrons on a CPU."""

import numpy as np
from torch import nn

from hac.arrays import Array
from hac.learn.actor_critic import ActorCritic, Batch, Hyperparameters, Report
from hac.learn.flat_network import FlatNetwork
from hac.learn.networks import is_perceptron


def make_learner(
    actor: nn.Module, critic: nn.Module, constants: Hyperparameters, device: str, fast: bool = True
) -> ActorCritic:
    """The fast learner where it applies, else the reference."""
    applies = fast and device == "cpu" and is_perceptron(actor) and is_perceptron(critic)
    return (FastActorCritic if applies else ActorCritic)(actor, critic, constants, device)


class FastActorCritic(ActorCritic):
    """Arrays here are (features, B), as FlatNetwork keeps them."""

    def _prepare(self) -> None:
        networks = (self.actor, self.critic, self.target_actor, self.target_critic)
        self.flat_actor, self.flat_critic, self.flat_target_actor, self.flat_target_critic = map(
            FlatNetwork, networks
        )
        self.actor_adam, self.critic_adam = self.flat_actor, self.flat_critic
        self.frame = [
            part.astype(np.float32)[:, None] for part in self.constants.action_frame or ()
        ]

    def _values(self, critic: FlatNetwork, actions: Array) -> tuple[Array, Array | float]:
        """Q (B,) on the inputs that the critic holds, and its slope by the critic's output."""
        seen = self.frame[0] + self.frame[1] * actions if self.frame else actions
        critic.input(actions.shape[1])[-len(actions) :] = seen
        output = critic.forward()[0]
        if not self.constants.bounded:
            return output, 1.0
        sigmoid = 0.5 + 0.5 * np.tanh(0.5 * (output - self.constants.sigmoid_shift))
        return self.constants.floor * sigmoid, self.constants.floor * sigmoid * (1 - sigmoid)

    def update(self, batch: Batch) -> Report:
        constants, actor, critic = self.constants, self.flat_actor, self.flat_critic
        size, features = batch.inputs.shape
        inputs = critic.input(size)[:features]
        next_inputs = self.flat_target_critic.input(size)[:features]
        inputs[:], next_inputs[:], actions = batch.inputs.T, batch.next_inputs.T, batch.actions.T

        next_actions = np.tanh(
            self.flat_target_actor.outputs(next_inputs[: constants.actor_inputs])
        )
        next_values, _ = self._values(self.flat_target_critic, next_actions)
        targets = (batch.rewards + batch.discounts * next_values).clip(
            constants.floor, constants.ceiling
        )
        values, slope = self._values(critic, actions)
        errors = values - targets
        weighted = errors if batch.weights is None else batch.weights * errors
        critic.backward((weighted * (slope * (2 / size)))[None])
        critic.descend(constants.learning_rate, constants.weight_decay)

        outputs = actor.outputs(inputs[: constants.actor_inputs])
        chosen = np.tanh(outputs)
        chosen_values, slope = self._values(critic, chosen)
        by_value = (
            np.full((1, size), 0 if constants.cloning_only else -1 / size, np.float32) * slope
        )
        first_layer = critic.matrices[0][:, features:-1]
        by_action = first_layer.T @ critic.backward(by_value, learn=False)
        if self.frame:
            by_action *= self.frame[1]
        if taught := batch.demonstrations:
            copied = (values > chosen_values) | constants.cloning_only
            pull = (2 * constants.cloning_weight / taught) * (chosen - actions) * copied
            by_action[:, :taught] += pull[:, :taught]
        cost = (2 * constants.action_cost / outputs.size) * outputs
        actor.backward(by_action * (1 - chosen * chosen) + cost)
        actor.descend(constants.learning_rate, constants.weight_decay)

        self.flat_target_actor.follow(actor, constants.target_rate)
        self.flat_target_critic.follow(critic, constants.target_rate)
        return Report(float(weighted @ errors) / size, float(values.sum()) / size, errors)
