"""The update of `actor_critic.py` with explicit gradients.

It supports every one of the `Hyperparameters`, and a twin critic, on a CPU. The actor must be a
ReLU perceptron, and each critic such a one or a normalised one. Anything else gets autograd.
"""

import numpy as np
from torch import nn

from hac.arrays import Array
from hac.learn.actor_critic import ActorCritic, Batch, Hyperparameters, Report
from hac.learn.flat_network import FlatNetwork
from hac.learn.networks import is_normalised_perceptron, is_perceptron

Valued = tuple[Array, Array | float]  # Q (B,), and its slope by the critic's output


def make_learner(
    actor: nn.Module,
    critic: nn.Module,
    constants: Hyperparameters,
    device: str,
    fast: bool = True,
    twin: nn.Module | None = None,
) -> ActorCritic:
    """The fast learner where it applies, else the reference."""
    critics = [each for each in (critic, twin) if each is not None]
    supported = all(is_perceptron(each) or is_normalised_perceptron(each) for each in critics)
    applies = fast and device == "cpu" and is_perceptron(actor) and supported
    return (FastActorCritic if applies else ActorCritic)(actor, critic, constants, device, twin)


class FastActorCritic(ActorCritic):
    """Arrays here are (features, B), as FlatNetwork keeps them."""

    def _prepare(self) -> None:
        self.flat_actor, self.flat_target_actor = map(FlatNetwork, (self.actor, self.target_actor))
        self.critics, self.targets = (
            [FlatNetwork(each) for each in pair if each is not None]
            for pair in ((self.critic, self.twin), (self.target_critic, self.target_twin))
        )
        self.flat_average = None if self.average is None else FlatNetwork(self.average)
        self.actor_adam, self.critic_adam = self.flat_actor, self.critics[0]
        self.twin_adam = None if self.twin is None else self.critics[1]
        frame = self.constants.action_frame or ()
        self.frame = [part.astype(np.float32)[:, None] for part in frame]

    def _values(self, critic: FlatNetwork, inputs: Array | None, actions: Array) -> Valued:
        """Without `inputs`, those that the critic still holds serve."""
        constants, held = self.constants, critic.input(actions.shape[1])
        if inputs is not None:
            held[: len(inputs)] = inputs
        held[-len(actions) :] = self.frame[0] + self.frame[1] * actions if self.frame else actions
        output = critic.forward()[0]
        if not constants.bounded:
            return output, 1.0
        sigmoid = 0.5 + 0.5 * np.tanh(0.5 * (output - constants.sigmoid_shift))
        return constants.floor * sigmoid, constants.floor * sigmoid * (1 - sigmoid)

    def _choose(self, actor: FlatNetwork, inputs: Array) -> tuple[Array, Array]:
        """The actor's outputs (A, B), and its actions."""
        outputs = actor.outputs(inputs[: self.constants.actor_inputs])
        sums, (added_to, added) = outputs.copy(), self.constants.skip
        if added:
            sums[added_to] += inputs[added]
        return outputs, np.tanh(sums, out=sums)

    def _targets(self, batch: Batch) -> Array:
        inputs = batch.next_inputs.T
        _, actions = self._choose(self.flat_target_actor, inputs)
        if batch.next_noise is not None:
            actions = (actions + batch.next_noise.T).clip(-1, 1)
        values = [self._values(target, inputs, actions)[0] for target in self.targets]
        targets = batch.rewards + batch.discounts * np.minimum(values[0], values[-1])
        return np.asarray(targets.clip(self.constants.floor, self.constants.ceiling))

    def update(self, batch: Batch) -> Report:
        constants, size = self.constants, len(batch.rewards)
        inputs, actions = batch.inputs.T, batch.actions.T
        actor_moves, targets, reports = self._count_update(), self._targets(batch), list[Report]()
        for critic, target in zip(self.critics, self.targets, strict=True):
            values, slope = self._values(critic, inputs, actions)
            errors = values - targets
            weighted = errors if batch.weights is None else batch.weights * errors
            critic.backward((weighted * (slope * (2 / size)))[None])
            critic.descend(constants.learning_rate, constants.weight_decay)
            if actor_moves:
                target.follow(critic, constants.target_rate)
            if actor_moves and not reports:
                self._improve_actor(batch, values, *self._choose(self.flat_actor, inputs))
            reports.append(
                Report(float(weighted @ errors) / size, float(values.sum()) / size, errors)
            )
        return reports[0]

    def _improve_actor(self, batch: Batch, values: Array, outputs: Array, chosen: Array) -> None:
        constants, actor, critic = self.constants, self.flat_actor, self.critics[0]
        size, features = batch.inputs.shape
        chosen_values, slope = self._values(critic, None, chosen)
        by_value = np.full((1, size), 0 if constants.cloning_only else -1 / size, np.float32)
        first_layer = critic.matrices[0][:, features:-1]
        by_action = first_layer.T @ critic.backward(by_value * slope, learn=False)
        if self.frame:
            by_action *= self.frame[1]
        if taught := batch.demonstrations:
            copied = (values > chosen_values) | constants.cloning_only
            pull = (2 * constants.cloning_weight / taught) * (chosen - batch.actions.T) * copied
            by_action[:, :taught] += pull[:, :taught]
        cost = (2 * constants.action_cost / outputs.size) * outputs
        actor.backward(by_action * (1 - chosen * chosen) + cost)
        actor.descend(constants.learning_rate, constants.weight_decay)
        self.flat_target_actor.follow(actor, constants.target_rate)
        if self.flat_average:
            self.flat_average.follow(actor, self._averaging_rate)
