"""One layer: an actor, a critic, and its own experience."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from torch import nn

from hac.arrays import Array, Columns
from hac.hierarchy import transitions
from hac.hierarchy.control import Attempts
from hac.hierarchy.encoder import Encoder
from hac.hierarchy.plan import Plan
from hac.hierarchy.replay import Replay
from hac.hierarchy.settings import HacSettings
from hac.hierarchy.stretches import Stretches
from hac.learn.actor_critic import Batch, Rule
from hac.learn.demonstrations import MAX_DEMONSTRATION_STEPS
from hac.learn.exploration import perturb
from hac.learn.fast_actor_critic import make_learner
from hac.learn.networks import perceptron, seeded
from hac.learn.schedule import Allowance
from hac.learn.table import concatenate
from hac.learn.tally import Tally
from hac.sim.spec import Spec

# (layer, input size F, action size A) -> an actor, (B, F) to (B, A) before tanh, and a critic,
# (B, F + A) to (B, 1).
Networks = Callable[[int, int, int], tuple[nn.Module, nn.Module]]

GATHERED_ROWS = 4096  # drawn and encoded at once, which spreads NumPy's overhead over many batches


class Layer:
    learned = ("encoder", "learner")
    saved = (
        *("replay", "imitation", "stretches", "allowance", "tally"),
        *("random", "sampler", "drift", "gathered", "cursor"),
    )

    def __init__(
        self,
        spec: Spec,
        settings: HacSettings,
        index: int,
        random: np.random.Generator,
        device: str,
        networks: Networks | None,
    ) -> None:
        self.settings, self.index, self.frozen = settings, index, index in settings.frozen
        self.plan = plan = Plan(spec, settings, index)
        self.encoder = encoder = Encoder(spec, settings, plan)
        self.random, self.sampler, weights = random.spawn(3)
        with seeded(weights):
            actor, critic = (networks or self._perceptrons)(index, encoder.size, plan.action_size)
        rule = Rule(
            learning_rate=settings.learning_rate[index],
            target_rate=settings.target_rate[index],
            floor=settings.floor[index],
            ceiling=0.0,
            bounded=settings.bounded_critic,
            action_cost=settings.action_cost[index],
            cloning_weight=settings.cloning_weight,
            cloning_only=settings.cloning_only,
            action_frame=None if settings.scale_inputs else (encoder.centre, encoder.half_range),
        )
        self.learner = make_learner(actor, critic, rule, device, settings.fast_update)
        self.replay = Replay(plan, settings.capacity[index], settings.capacity[0], settings.worlds)
        self.imitation = Replay(plan, MAX_DEMONSTRATION_STEPS, MAX_DEMONSTRATION_STEPS, worlds=1)
        self.stretches = Stretches(settings.worlds, settings.hindsight_copies, plan.space)
        self.allowance = Allowance()
        self.tally = Tally("goals_reached", "tested_subgoals_missed", "critic_loss", "mean_q")
        self.drift = np.zeros((settings.worlds, plan.action_size))  # the last noise of each world
        self.gathered: Columns = {}
        self.cursor = 0

    def _perceptrons(self, index: int, inputs: int, actions: int) -> tuple[nn.Module, nn.Module]:
        shape = self.settings.width[index], self.settings.depth[index]
        return perceptron(inputs, actions, *shape), perceptron(inputs + actions, 1, *shape)

    def act(self, state: Array, goal: Array) -> Array:
        """Noise-free motor actions or subgoals (n, A)."""
        return self.encoder.from_unit(state, self.learner.act(self.encoder.inputs(state, goal)))

    def explore(
        self, worlds: Array | slice, state: Array, goal: Array, quiet: Array
    ) -> tuple[Array, Array]:
        """Actions (n, A), noisy except where `quiet`, and which of them to test (n,)."""
        if self.frozen:
            return self.act(state, goal), quiet
        settings, index, random = self.settings, self.index, self.random
        unit = self.learner.act(self.encoder.inputs(state, goal))
        noise = random.standard_normal(unit.shape)
        if memory := settings.noise_memory[index]:
            noise = self.drift[worlds] = (
                memory * self.drift[worlds] + (1 - memory**2) ** 0.5 * noise
            )
        noisy = perturb(unit, settings.noise[index] * noise, settings.random_rate[index], random)
        action = self.encoder.from_unit(state, np.where(quiet[:, None], unit, noisy))
        return action, random.random(len(unit)) < settings.test_rate if index else quiet

    def reset(self, mask: Array) -> None:
        self.replay.trail.reset(mask)
        self.stretches.reset(mask)

    def record(self, attempts: Attempts, failed: Array, places: Array) -> None:
        """Store the rows of ended attempts. `failed` and `places` (n,) are of their last steps."""
        table, tally = self.replay.table, self.tally
        rows = transitions.hindsight_actions(attempts, failed, self.plan.subgoals)
        rows["place"] = places
        if self.stretches.copies:
            self.stretches.extend(attempts.worlds, table.added + np.arange(len(places)))
        table.add(rows)
        if self.index:
            misses = np.count_nonzero(attempts.missed)
            tally.add("tested_subgoals_missed", misses, np.count_nonzero(attempts.tested))
            if misses:
                table.add(transitions.subgoal_tests(attempts, rows))
        stretches = np.count_nonzero(attempts.hands_back)
        tally.add("goals_reached", np.count_nonzero(attempts.reached), stretches)
        if self.stretches.copies:
            for world in attempts.worlds[attempts.hands_back]:
                for copy in self.stretches.finish(world, table, self.sampler):
                    table.add(copy)

    def learn(self, updates: int) -> None:
        """Make so many updates, from the replay and imitation buffers."""
        size = self.settings.batch_size[self.index]
        for _ in range(updates):
            if not self.gathered or self.cursor == len(self.gathered["rewards"]):
                self._gather(size)
            batch = {name: column[self.cursor] for name, column in self.gathered.items()}
            self.cursor += 1
            taught = int(batch.pop("demonstrations"))
            report = self.learner.update(Batch(**batch, demonstrations=taught))
            self.tally.add("critic_loss", report.critic_loss)
            self.tally.add("mean_q", report.mean_q)

    def pretrain(self, updates: int) -> None:
        """Copy the teacher outright. A critic that has seen nothing else is no judge of it."""
        rule = self.learner.rule
        self.learner.rule = replace(rule, cloning_only=True)
        self.learn(updates)
        self.learner.rule = rule

    def _gather(self, size: int) -> None:
        """Draw the next several batches. The teacher's rows come first in each."""
        batches, taught = max(GATHERED_ROWS // size, 1), 0
        if len(self.imitation):
            taught = round(size * self.settings.demonstration_share) if len(self.replay) else size
        parts = []
        for buffer, count in ((self.replay, size - taught), (self.imitation, taught)):
            if count:
                parts.append(buffer.sample(self.sampler, batches * count))
        rows = parts[0] if len(parts) == 1 else concatenate(parts)
        rewards, discounts = self.plan.scoring(rows)
        columns = {
            "inputs": self.encoder.inputs(rows["state"], rows["goal"], learn_scale=True),
            "actions": self.encoder.to_unit(rows["state"], rows["action"]),
            "rewards": rewards,
            "discounts": discounts,
            "next_inputs": self.encoder.inputs(rows["next_state"], rows["goal"]),
        }
        self.gathered, self.cursor = {"demonstrations": np.full(batches, taught)}, 0
        for name, column in columns.items():
            own, teacher = np.split(column, [batches * (size - taught)])
            own = own.reshape(batches, size - taught, *column.shape[1:])
            teacher = teacher.reshape(batches, taught, *column.shape[1:])
            self.gathered[name] = np.concatenate([teacher, own], axis=1) if taught else own

    def clear(self) -> None:
        """Forget the layer's own experience. Weights and demonstrations stay."""
        self.replay.clear()
        self.gathered = {}
