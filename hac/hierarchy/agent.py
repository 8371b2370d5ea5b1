"""The HAC agent: layers, and the control that passes goals down and outcomes up."""

from typing import Any

import numpy as np

from hac.arrays import Array
from hac.hierarchy import recipes
from hac.hierarchy.control import Attempts, Control
from hac.hierarchy.imitation import add_demonstration
from hac.hierarchy.layer import Layer, Networks
from hac.hierarchy.policy import HierarchyPolicy
from hac.hierarchy.settings import HacSettings
from hac.learn.demonstrations import Demonstrations
from hac.settings import Values
from hac.sim.spec import Spec
from hac.sim.worlds import Step


class HAC:
    """See `Agent`. With one layer this is DDPG with hindsight replay."""

    name = "hac"
    Settings = HacSettings
    learned = ("layers",)
    saved = ("control", "episodes")
    configure = staticmethod(recipes.configure)

    @staticmethod
    def refuse(spec: Spec, given: Values) -> str | None:
        if spec.choices or spec.players or spec.observations == "pixels":
            return "it needs one agent with continuous actions and a vector observation"
        if not spec.goal:
            return (
                "it needs goals, and this task's observation has none. Name the entries to bring "
                "to a target, as in --set goal_entries=[0] --set goal_target=[0.5] "
                "--set goal_threshold=0.05"
            )
        return None

    def __init__(
        self,
        spec: Spec,
        settings: HacSettings,
        seed: int,
        device: str = "cpu",
        networks: Networks | None = None,
    ) -> None:
        self.spec, self.settings = spec, settings
        self.layers = [
            Layer(spec, settings, index, random, device, networks)
            for index, random in enumerate(np.random.default_rng(seed).spawn(settings.layers))
        ]
        self.learning = [layer for layer in self.layers if not layer.frozen]
        self.control = self._control(settings.worlds, settings.limit_top_layer)
        self.keeps_trail = any(settings.hindsight_share) or any(settings.window_share)
        self.episodes = 0

    def _control(self, worlds: int, limit_top_layer: bool) -> Control:
        spaces = [layer.plan.space for layer in self.layers]
        sizes = self.spec.state_size, self.spec.action_size
        return Control(spaces, self.settings.horizon, worlds, *sizes, limit_top_layer)

    def policy(self, worlds: int, seed: int = 0) -> HierarchyPolicy:
        return HierarchyPolicy(self.layers, self._control(worlds, limit_top_layer=False))

    @property
    def subgoals(self) -> list[Array]:
        """What each layer is aiming at (N, G), from layer 0 up to the end goal."""
        return self.control.goals

    def act(self, state: Array, goal: Array) -> Array:
        return self.control.descend(state, goal, self._explore)

    def _explore(
        self, layer: int, worlds: Array | slice, state: Array, goal: Array, quiet: Array
    ) -> tuple[Array, Array]:
        return self.layers[layer].explore(worlds, state, goal, quiet)

    def observe(self, step: Step) -> Array:
        closed, out_of_attempts = self.control.ascend(step.next_state, step.ended)
        failed, diverged = step.failed, step.diverged if step.diverged.any() else None
        steps = {"state": step.state, "next_state": step.next_state, "failed": failed}
        places = np.full(len(failed), -1)
        for layer in self.learning:
            index = layer.index
            if self.keeps_trail:
                steps["goal"] = self.control.goals[index]
                places = layer.replay.trail.add(steps, diverged)
            if index < len(closed):
                attempts = closed[index]
                if diverged is not None:
                    sound = ~diverged[attempts.worlds]
                    attempts = Attempts(*(column[sound] for column in attempts))
                layer.record(attempts, failed[attempts.worlds], places[attempts.worlds])
            layer.allowance.earn(self.settings.updates_per_step[index] * len(failed))
        return out_of_attempts

    def reset(self, mask: Array) -> None:
        self.control.reset(mask)
        self.episodes += int(mask.sum())
        for layer in self.learning:
            layer.reset(mask)
            layer.allowance.earn(self.settings.updates_per_episode * int(mask.sum()))

    def update(self) -> None:
        settings = self.settings
        for layer in self.learning:
            due = layer.allowance.spend()
            warm = len(layer.replay) >= settings.warmup_rows[layer.index]
            if due and warm and self.episodes >= settings.warmup_episodes:
                layer.learn(due)

    def learn_from(self, demonstrations: Demonstrations) -> None:
        """Fill every layer's imitation buffer, and make the updates before the first step."""
        demonstrations.check(self.spec)
        for layer in self.learning:
            for episode in demonstrations.episodes:
                failed = episode.terminated and not episode.succeeded(self.spec)
                add_demonstration(layer.imitation, episode, self.settings.horizon, failed)
            layer.pretrain(self.settings.pretraining_updates)

    def metrics(self) -> dict[str, Any]:
        return {
            "exploration_rate": self.settings.random_rate[0],
            "layers": [layer.tally.means() | {"rows": len(layer.replay)} for layer in self.layers],
        }
