"""A task on any Gymnasium environment, or on a PettingZoo parallel one."""

from collections.abc import Callable, Mapping
from contextlib import closing
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import msgspec

from hac.gym import diagnosis, shapes
from hac.gym.audit import Audit, Rule
from hac.gym.goals import with_goals
from hac.gym.instance import Instance
from hac.gym.recipe import Recipe
from hac.gym.worlds import GymnasiumWorlds
from hac.task.spec import Spec
from hac.task.task import Findings, Task

FALLBACK_STEP_LIMIT = 10_000  # or a policy that goes in circles would be evaluated for ever


@dataclass(kw_only=True)
class GymnasiumTask(Task):
    """A task on an existing environment.

    Attributes:
        environment: a Gymnasium id, or a function that makes a Gymnasium environment or a
            PettingZoo parallel one.
        arguments: keyword arguments for it.
    """

    environment: str | Callable[..., Any]
    arguments: Mapping[str, Any] = field(default_factory=dict)

    @property
    def recipe(self) -> Recipe:
        return Recipe(self.name, self.environment, self.arguments, self.options)

    def make(self) -> Any:
        """A new environment with Gymnasium's interface."""
        return self.recipe.make()

    @property
    def spec(self) -> Spec:
        return self._understood[0]

    @cached_property
    def _understood(self) -> tuple[Spec, Rule | None, bool]:
        """Its Spec, what else is known of its goals, and whether it is known to be sound."""
        name, options = self.name, self.options
        ignored: Any = options.ignored_keys or []
        with closing(Instance(self.recipe)) as instance:
            environment = instance.environment
            spec = Spec(
                max_steps=options.max_steps or shapes.step_limit(environment),
                **shapes.observation_fields(name, environment, ignored),
                **shapes.action_fields(name, environment),
            )
            spec, rule = with_goals(instance, spec, options)
            known = self.recipe.is_from(environment, diagnosis.KNOWN_MODULES)
        if not (spec.max_steps or str(self.environment).startswith("ALE/")):  # Atari has its own
            spec.max_steps = FALLBACK_STEP_LIMIT
        return spec, rule, known

    def observing(self, spec: Spec) -> Self:
        """The task without those keys of its observation that a policy for `spec` never saw."""
        known = {part.name for part in spec.parts} or {"observation", "achieved_goal"}
        names = {part.name for part in self.spec.parts}
        if spec.state_shape == self.spec.state_shape or not known < names:
            return self
        ignored = [*(self.options.ignored_keys or []), *sorted(names - known)]
        return replace(self, options=msgspec.structs.replace(self.options, ignored_keys=ignored))

    @property
    def evaluation_worlds(self) -> int:
        return 10

    def worlds(
        self, count: int, seed: int, test: bool = False, threads: int = 1
    ) -> GymnasiumWorlds:
        return self._worlds("test" if test else "training", count, seed, threads)

    def worlds_to_evaluate(self, count: int, threads: int) -> GymnasiumWorlds:
        return self._worlds("evaluation", count, 0, threads)

    def _worlds(self, purpose: str, count: int, seed: int, threads: int) -> GymnasiumWorlds:
        (spec, rule, _), recipe = self._understood, replace(self.recipe, purpose=purpose)
        audit = Audit(self.name, spec, rule, count) if rule else None
        return GymnasiumWorlds(recipe, spec, audit, count, seed, threads)

    def screen(self) -> Findings:
        problems, warnings = self._screened()
        rule = self._understood[1]
        return Findings(problems, warnings + ([rule.lax] if rule and rule.lax else []))

    def diagnose(self) -> Findings:
        problems, warnings = self._screened()
        rule = self._understood[1]
        problems += [rule.lax] if rule and rule.lax else []
        if problems:  # and what follows would only echo them
            return Findings(problems, warnings)
        with closing(self.worlds(4, seed=0)) as worlds:
            if worlds.audit:
                worlds.audit.quiet = True
            found = diagnosis.audit(worlds)
        return Findings(found.problems, warnings + found.warnings)

    def _screened(self) -> Findings:
        spec, rule, known = self._understood
        problems, warnings = ([], []) if known else diagnosis.screen(self.recipe, spec)
        if rule:
            problems, warnings = problems + rule.findings[0], warnings + rule.findings[1]
        return Findings(problems, warnings)
