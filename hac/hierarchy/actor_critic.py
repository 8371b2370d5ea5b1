"""The paper's kind of layer: something that acts, its experience, and what updates weights."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from torch import nn

from hac.arrays import Array
from hac.hierarchy.encoder import Encoder
from hac.hierarchy.experience import Experience
from hac.hierarchy.explorer import Explorer
from hac.hierarchy.layer import Layer
from hac.hierarchy.layer_spec import LayerSpec
from hac.hierarchy.settings import HacSettings
from hac.learn.actor_critic import ActorCritic, Hyperparameters
from hac.learn.demonstrations import Episode
from hac.learn.fast_actor_critic import make_learner
from hac.learn.networks import as_function, perceptron, seeded
from hac.learn.schedule import UpdateSchedule
from hac.learn.steps import Steps
from hac.learn.tally import Tally
from hac.runtime.control import Attempts
from hac.runtime.layer import Greedy
from hac.runtime.roles.grasp import SKILL
from hac.task.worlds import Step

# (layer, input size F, action size A) -> an actor, (B, F) to (B, A) before tanh, and a critic,
# (B, F + A) to (B, 1).
Networks = Callable[[int, int, int], tuple[nn.Module, nn.Module]]


class ReplayLayer(Layer):
    """A layer that keeps its hindsight and its subgoal tests, and learns as steps go by."""

    saved: tuple[str, ...] = ("explorer", "experience", "schedule", "tally")
    skill: int | None = None  # if it is one of several `Skills`

    def __init__(
        self,
        settings: HacSettings,
        spec: LayerSpec,
        steps: tuple[Steps, Steps],
        random: np.random.Generator,
    ) -> None:
        self.settings, self.spec, self.index = settings, spec, spec.index
        shares = *settings.hindsight_share, *settings.recipe.window_share
        self.keeps_steps = any(shares) or settings.n_step > 1
        self.encoder = Encoder(spec.task, settings, spec)
        self.experience = Experience(spec, settings, self.encoder, steps, random)
        self.replay, self.imitation = self.experience.replay, self.experience.imitation
        self.schedule = UpdateSchedule()
        self.tally = Tally("goals_reached", "tested_subgoals_missed", "critic_loss", "mean_q")

    def takes(self, state: Array) -> bool:
        """Whether a demonstration that begins so is for it, and not for another skill."""
        return self.skill is None or bool(state[SKILL] == self.skill)

    def follow(self, step: Step) -> bool:
        self.schedule.earn(self.settings.updates_per_step[self.index] * len(step.state))
        return False

    def observe(self, attempts: Attempts, step: Step) -> None:
        worlds, steps, count = attempts.worlds, self.replay.steps, np.count_nonzero
        places = steps.table.added - steps.worlds + worlds if self.keeps_steps else 0 * worlds - 1
        self.experience.record(attempts, step.failed[worlds], places)
        stretches = attempts.hands_back
        self.tally.add("goals_reached", count(attempts.reached & stretches), count(stretches))
        if self.index:
            self.tally.add("tested_subgoals_missed", count(attempts.missed), count(attempts.tested))

    def reset(self, mask: Array) -> None:
        self.experience.hindsight.reset(mask)
        self.schedule.earn(self.settings.recipe.updates_per_episode * int(mask.sum()))

    def update(self, episodes: int) -> None:
        due, settings = self.schedule.spend(), self.settings
        warm = len(self.replay) >= settings.warmup_rows[self.index]
        if due and warm and episodes >= settings.warmup_episodes:
            self.learn(due)

    def learn(self, updates: int) -> None:
        raise NotImplementedError

    def metrics(self) -> dict[str, Any]:
        return self.tally.means() | {"rows": len(self.replay)}

    def clear(self) -> None:
        """Forget the layer's own experience. Weights and demonstrations stay."""
        self.experience.clear()


class ActorCriticLayer(ReplayLayer):
    learned = ("encoder", "learner")

    def __init__(
        self,
        settings: HacSettings,
        spec: LayerSpec,
        steps: tuple[Steps, Steps],
        random: np.random.Generator,
        device: str,
        networks: Networks | None,
    ) -> None:
        exploring, sampling, weights = random.spawn(3)
        super().__init__(settings, spec, steps, sampling)
        with seeded(weights):
            self.learner = self._make_learner(networks or self._perceptrons, device)
        self.greedy = self.encoder.actor(as_function(self.learner.tested_actor))
        learning = self.encoder.actor(as_function(self.learner.actor))
        self.explorer = Explorer(learning, spec, settings, exploring)
        self.actor = self.greedy if spec.index in settings.frozen else self.explorer

    def _perceptrons(self, index: int, inputs: int, actions: int) -> tuple[nn.Module, nn.Module]:
        shape = self.settings.width[index], self.settings.depth[index]
        actor, normalised = perceptron(inputs, actions, *shape), self.settings.layer_norm[index]
        return actor, perceptron(inputs + actions, 1, *shape, normalised=normalised)

    def _make_learner(self, networks: Networks, device: str) -> ActorCritic:
        settings, index, encoder = self.settings, self.index, self.encoder
        actions, sparse = self.spec.action_size, not settings.progress[index]
        actor, critic = networks(index, encoder.size, actions)
        if encoder.actor_size < encoder.size:
            actor = networks(index, encoder.actor_size, actions)[0]
        twin = networks(index, encoder.size, actions)[1] if settings.twin_critics[index] else None
        frame = encoder.encoding.centre, encoder.encoding.half_range
        constants = Hyperparameters(
            learning_rate=settings.learning_rate[index],
            target_rate=settings.target_rate[index],
            floor=settings.floor[index] if sparse else -math.inf,
            ceiling=0.0 if sparse else math.inf,
            bounded=settings.recipe.bounded_critic,
            action_cost=settings.action_cost[index],
            cloning_weight=settings.recipe.cloning_weight,
            cloning_only=settings.cloning_only,
            actor_inputs=encoder.actor_size,
            actor_every=1 if sparse else 2,
            averaged=settings.averaged_actor[index],
            skip=encoder.skip,
            action_frame=None if settings.recipe.scale_inputs else frame,
        )
        return make_learner(actor, critic, constants, device, settings.fast_update, twin)

    def export(self) -> Greedy:
        return self.greedy

    def learn(self, updates: int) -> None:
        for _ in range(updates):
            report = self.learner.update(self.experience.next_batch())
            self.tally.add("critic_loss", report.critic_loss)
            self.tally.add("mean_q", report.mean_q)

    def learn_from(self, episodes: list[Episode]) -> None:
        """Copy the teacher outright. A critic that has seen nothing else is no judge of it."""
        constants = self.learner.constants
        self.learner.constants = replace(constants, cloning_only=True)
        self.learn(self.settings.pretraining_updates if episodes else 0)
        self.learner.constants = constants
