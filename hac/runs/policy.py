"""A trained policy for one environment: what `hac.load` returns."""

from typing import Any

import numpy as np

from hac.arrays import Array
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
        self._acted = False

    def act(self, observation: Any) -> Any:
        """The action for an observation, in the form that the environment takes."""
        state, goal = self._spec.read(observation)
        self._acted = True
        return self._spec.write(self._policy.act(state[None], goal[None])[0])

    @property
    def subgoals(self) -> list[Array]:
        """What each layer is aiming at, from layer 0 up to the end goal.

        Empty before an episode's first action, and for agents without layers.
        """
        return [goals[0] for goals in getattr(self._policy, "subgoals", []) if self._acted]
