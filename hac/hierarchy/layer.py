"""The one protocol by which HAC trains a layer, whatever its kind."""

from typing import Any

from hac.arrays import Array
from hac.learn.demonstrations import Episode
from hac.runtime.control import Actor, Attempts
from hac.task.worlds import Step


class Layer:
    """A layer in training. Its `actor` explores, and it is shown what came of that.

    It lists the attributes that a checkpoint holds in `learned`, and the others that a resume
    needs in `saved`. A frozen layer only acts: it is not asked to `observe` or to `update`.
    """

    actor: Actor

    def export(self) -> Actor:
        """The layer as it acts in a test, as data. It follows the weights as they are trained."""
        raise NotImplementedError

    def follow(self, step: Step) -> Array | bool:
        """Hears of every step. Returns where (N,) the episode has nothing more to teach it."""
        return False

    def observe(self, attempts: Attempts, step: Step) -> None:
        """Its attempts that ended with this step."""

    def update(self, episodes: int) -> None:
        """Learn from what was observed, now that so many episodes are over."""

    def reset(self, mask: Array) -> None:
        """The worlds in `mask` (N,) are starting new episodes."""

    def learn_from(self, episodes: list[Episode]) -> None:
        """Demonstrations, in the states and goals that it sees, before the first step."""

    def metrics(self) -> dict[str, Any]:
        """Figures for the time since the last call."""
        return {}
