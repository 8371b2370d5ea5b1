"""The HAC agent: layers, and the control that passes goals down and outcomes up."""

import math
from typing import Any

import numpy as np

from hac.arrays import Array
from hac.hierarchy import advice, inheriting, recipes, transitions, troubles
from hac.hierarchy.arranging import Arranging
from hac.hierarchy.imitation import add_demonstration
from hac.hierarchy.layer import Layer, Networks
from hac.hierarchy.layer_spec import LayerSpec, step_layout
from hac.hierarchy.planner import Planner
from hac.hierarchy.settings import HacSettings
from hac.learn.demonstrations import MAX_DEMONSTRATION_STEPS, Demonstrations
from hac.learn.steps import Steps
from hac.runtime.control import Attempts, Control, Ladder
from hac.runtime.policy import Hierarchy, HierarchyPolicy
from hac.runtime.roles.role import fallen
from hac.settings import Values
from hac.task.spec import Spec
from hac.task.task import Task
from hac.task.worlds import Step


class HAC:
    """See `Agent`. With one layer this is DDPG with hindsight replay."""

    name = "hac"
    Settings = HacSettings
    learned = ("layers",)
    saved = ("control", "steps", "taught_steps", "episodes")
    configure = staticmethod(recipes.configure)
    leading = staticmethod(recipes.leading)
    start_from = staticmethod(inheriting.start_from)
    warnings = staticmethod(advice.unreachable_goals)

    @staticmethod
    def refuse(spec: Spec, given: Values) -> str | None:
        if spec.choices or spec.players or spec.observations == "pixels":
            return "it needs one agent with continuous actions and a vector observation"
        if spec.roles and spec.roles.objects and given.get("layers") in (3, 4, 5):
            return "objects take two layers: one to move an object, and one to choose which"
        if not spec.goal:
            return (
                "it needs goals, and this task's observation has none. Name the entries to bring "
                "to a target, as in --set goal_entries=0 --set goal_target=0.5 "
                "--set goal_threshold=0.05. If it has a goal of its own, say where, with "
                "`desired_entries` or `goal_info`"
            )
        return None

    def __new__(
        cls,
        spec: Any = None,
        settings: Any = None,
        seed: int = 0,
        device: str = "cpu",
        networks: Networks | None = None,
    ) -> Any:
        """Where there are objects to choose among, the top layer is of another kind."""
        if spec and spec.roles and spec.roles.objects:
            return Arranging(HAC, spec, settings, seed, device, networks)
        return super().__new__(cls)

    def __init__(
        self,
        spec: Spec,
        settings: HacSettings,
        seed: int,
        device: str = "cpu",
        networks: Networks | None = None,
    ) -> None:
        self.spec, self.settings = spec, settings
        specs = [LayerSpec(spec, settings, index) for index in range(settings.layers)]
        top = specs.pop() if settings.planner else None
        unfrozen = [layer for layer in specs if layer.index not in settings.frozen]
        layout = step_layout(unfrozen or specs, spec.action_size)
        steps = (
            Steps(settings.capacity[0], settings.worlds, layout),
            Steps(MAX_DEMONSTRATION_STEPS, 1, layout),
        )
        self.planner = Planner(settings, top, steps) if top else None
        randoms = np.random.default_rng(seed).spawn(len(specs))
        self.learned_layers = [
            Layer(spec, settings, layer, steps, random, device, networks)
            for layer, random in zip(specs, randoms, strict=True)
        ]
        self.layers: list[Layer | Planner] = [*self.learned_layers, *filter(None, [self.planner])]
        self.learning = [layer for layer in self.learned_layers if not layer.frozen]
        actors: list[Any] = [
            layer.greedy if layer.frozen else layer.explorer for layer in self.learned_layers
        ]
        actors += [self.planner.navigator] if self.planner else []
        self.control = Control(actors, self._ladder(settings.limit_top_layer), settings.worlds)
        self.keeps_steps = (
            any(settings.hindsight_share) or any(settings.window_share) or settings.n_step > 1
        )
        self.episodes = 0
        self.last_metrics: list[dict[str, Any]] = []

    @property
    def steps(self) -> Steps:
        """What the layers share. One whose experience was cleared or loaded has its own."""
        return (self.learning or self.learned_layers)[0].replay.steps

    @property
    def taught_steps(self) -> Steps:
        return (self.learning or self.learned_layers)[0].imitation.steps

    def _ladder(self, limit_top_layer: bool = False) -> Ladder:
        spaces: list[Any] = [layer.spec.space for layer in self.layers]
        horizons: list[float] = [self.settings.horizon] * len(spaces)
        if self.planner:
            horizons[-2] = 1  # its waypoint moves on with every attempt
        if not limit_top_layer:
            horizons[-1] = math.inf
        sizes = self.spec.state_size, self.spec.action_size
        return Ladder(spaces, horizons, *sizes, self.layers[0].spec.roams)

    def export(self) -> Hierarchy:
        """All that acting needs. It follows the weights as they are trained."""
        layers = [layer.greedy for layer in self.learned_layers]
        return Hierarchy(layers, self._ladder(), self.planner.map if self.planner else None)

    def policy(self, worlds: int, seed: int = 0) -> HierarchyPolicy:
        return self.export().policy(worlds)

    @property
    def subgoals(self) -> list[Array]:
        """What each layer is aiming at (N, G), from layer 0 up to the end goal."""
        return self.control.goals

    def act(self, state: Array, goal: Array) -> Array:
        return self.control.descend(state, goal)

    def observe(self, step: Step) -> Array:
        down = fallen(self.layers[0].spec.roles, step.next_state) & ~step.success
        given_up = down | self.planner.observe(step) if self.planner else down
        if self.settings.restart_at_goal:
            given_up = given_up | step.success
        closed, out_of_attempts = self.control.ascend(step.next_state, step.ended | given_up)
        failed, diverged = step.failed | down, step.diverged if step.diverged.any() else None
        places = self._store(step, failed, diverged)
        for layer in self.learning:
            if layer.index < len(closed):
                attempts = closed[layer.index]
                if diverged is not None:
                    sound = ~diverged[attempts.worlds]
                    attempts = Attempts(*(column[sound] for column in attempts))
                worlds = attempts.worlds
                layer.record(attempts, failed[worlds], places[layer.replay.steps][worlds])
            layer.schedule.earn(self.settings.updates_per_step[layer.index] * len(failed))
        if self.planner and len(closed) == len(self.layers):
            worlds = closed[-1].worlds
            rows = transitions.hindsight_actions(closed[-1], failed[worlds], self.settings.subgoal)
            self.planner.replay.table.add(rows | {"place": np.full(len(worlds), -1)})
        return np.asarray(out_of_attempts | given_up)

    def _store(self, step: Step, failed: Array, diverged: Array | None) -> dict[Steps, Array]:
        """Record the step once, and say at which places (N,)."""
        columns = {"state": step.state, "action": step.action, "next_state": step.next_state}
        columns["failed"] = failed
        for layer in self.learning:
            columns[layer.spec.goal_column] = self.control.goals[layer.index]
        return {
            steps: steps.add(columns, diverged) if self.keeps_steps else np.full(len(failed), -1)
            for steps in {layer.replay.steps for layer in self.learning}
        }

    def reset(self, mask: Array) -> None:
        self.control.reset(mask)
        self.episodes += int(mask.sum())
        for steps in {layer.replay.steps for layer in self.learning}:
            steps.reset(mask)
        for layer in self.learning:
            layer.experience.hindsight.reset(mask)
            layer.schedule.earn(self.settings.updates_per_episode * int(mask.sum()))

    def update(self) -> None:
        settings = self.settings
        for layer in self.learning:
            due = layer.schedule.spend()
            warm = len(layer.replay) >= settings.warmup_rows[layer.index]
            if due and warm and self.episodes >= settings.warmup_episodes:
                layer.learn(due)

    def learn_from(self, demonstrations: Demonstrations) -> None:
        """Fill every layer's imitation buffer, and make the updates before the first step."""
        demonstrations.check(self.spec)
        buffers = [layer.imitation for layer in self.learning]
        for episode in demonstrations.episodes:
            failed = episode.terminated and not episode.succeeded(self.spec)
            add_demonstration(buffers, episode, self.settings.horizon, failed)
        for layer in self.learning:
            layer.pretrain(self.settings.pretraining_updates)

    def metrics(self) -> dict[str, Any]:
        self.last_metrics = [layer.metrics() for layer in self.layers]
        return {"exploration_rate": self.settings.random_rate[0], "layers": self.last_metrics}

    def troubles(self) -> dict[str, str]:
        return troubles.find(self.learning, self.last_metrics)

    def when_stalled(self, task: Task) -> str | None:
        return troubles.of_a_stall(task, self.settings, self.last_metrics)
