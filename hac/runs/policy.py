"""A trained policy for one environment: what `hac.load` returns."""

from typing import Any

import numpy as np

from hac.arrays import Array
from hac.errors import InputError
from hac.store.checkpoints import Checkpoint


class Policy:
    """Noise-free actions for Gymnasium observations. It needs none of the task's code.

    Attributes:
        checkpoint: the path of the file that it came from.
        agent: the agent that holds its networks.
    """

    def __init__(self, checkpoint: Checkpoint, agent: Any, seed: int) -> None:
        self.checkpoint, self.agent = checkpoint.path, agent
        self._spec, self._policy = checkpoint.facts.spec, agent.policy(1, seed)
        self.reset()

    def reset(self) -> None:
        """Call before each episode."""
        self._policy.reset(np.ones(1, bool))
        self._goal: Array | None = None  # the last that it acted on

    def act(self, observation: Any, info: Any = None) -> Any:
        """The action for an observation, in the form that the environment takes.

        Where the goal comes in `info`, pass that too, at least on an episode's first step.
        An observation with a NaN raises an InputError, and leaves the policy as it was.
        """
        state, goal = self._spec.read(observation, info, self._goal)
        if fault := self._spec.not_finite(state, goal):
            raise InputError(f"The observation has {fault}, so there is no action for it.")
        self._goal = goal
        return self._spec.write(self._policy.act(state[None], goal[None])[0])

    @property
    def subgoals(self) -> list[Array]:
        """What each layer is aiming at, from layer 0 up to the end goal.

        Empty before an episode's first action, and for agents without layers.
        """
        if self._goal is None:
            return []
        return [goals[0] for goals in getattr(self._policy, "subgoals", [])]
