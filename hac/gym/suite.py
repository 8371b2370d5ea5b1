"""A benchmark's own evaluation tasks are played by a test, and by nothing else."""

from typing import Any

import gymnasium
import numpy as np


class Suite(gymnasium.Wrapper[Any, Any, Any, Any]):
    """One of OGBench's environments (Park et al., 2025), which take a task among their `options`.

    Training, and the evaluations that stop a run and choose its best checkpoint, `draw` theirs.

    Attributes:
        test: whether it plays the evaluation tasks. An episode's seed picks among them.
        cases: how many it takes in turn.
    """

    def __init__(self, environment: Any, test: bool) -> None:
        super().__init__(environment)
        self.test, self.cases = test, environment.unwrapped.num_tasks if test else 1

    def draw(self, random: np.random.Generator) -> dict[str, Any]:
        """The `task_info` of a fresh task, which is none of the evaluation tasks."""
        raise NotImplementedError

    def reset(self, *, seed: int | None = None, options: Any = None) -> Any:
        if options is None and not self.test:
            options = {"task_info": self.draw(np.random.default_rng(seed))}
        elif options is None and seed is not None:
            options = {"task_id": seed % self.cases + 1}
        return self.env.reset(seed=seed, options=options)
