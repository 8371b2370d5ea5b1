"""The hierarchy in test mode: no noise, no learning, and no limit on the top layer."""

from hac.arrays import Array
from hac.hierarchy.control import Attempts, Control


class HierarchyPolicy:
    """See `BatchPolicy`."""

    def __init__(self, control: Control) -> None:
        self.control = control
        self.fresh = control.always  # the worlds whose episodes have had no action yet
        self.open = False  # the outcome of the last action is not yet seen

    @property
    def subgoals(self) -> list[Array]:
        """What each layer is aiming at (N, G), from layer 0 up to the end goal."""
        return [goals.copy() for goals in self.control.goals]

    def reset(self, mask: Array) -> None:
        self.fresh = self.fresh | mask

    def act(self, state: Array, goal: Array) -> Array:
        self.finish(state, self.control.never)
        if self.fresh.any():
            self.control.reset(self.fresh)
        self.fresh, self.open = self.control.never, True
        return self.control.descend(state, goal)

    def finish(self, state: Array, ended: Array) -> list[Attempts]:
        """The attempts that end at `state`. `act` closes them too, but sees no last state."""
        closed = self.control.ascend(state, ended)[0] if self.open else []
        self.open = False
        return closed
