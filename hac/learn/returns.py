"""Returns over several steps: an n-step queue, and generalised advantage estimation."""

import numpy as np

from hac.arrays import Array, Columns


class StepQueue:
    """Holds each world's last n steps until their n-step returns are known."""

    saved = ("waiting", "held", "returns", "discounts", "clock")

    def __init__(self, worlds: int, steps: int, discount: float) -> None:
        self.steps, self.discount, self.clock = steps, discount, 0
        self.waiting: Columns = {}
        self.held = np.zeros((steps, worlds), bool)
        self.returns, self.discounts = np.zeros((2, steps, worlds))

    def reset(self, mask: Array) -> None:
        self.held[:, mask] = False

    def push(
        self,
        rows: Columns,
        reward: Array,
        next_state: Array,
        terminal: Array,
        ended: Array,
        diverged: Array,
    ) -> Columns:
        """Take one step of N worlds, and give back the rows that are complete, oldest first.

        They gain `return`, `last_state` and `last_discount`: the target is return + last_discount
        · V(last_state). An episode's end completes all its rows, with shorter returns; only
        `terminal` zeroes their discount, so a time-out is bootstrapped through.
        """
        slot = self.clock % self.steps
        self.clock += 1
        for name, column in rows.items():
            if name not in self.waiting:
                self.waiting[name] = np.zeros((self.steps, *column.shape), column.dtype)
            self.waiting[name][slot] = column
        self.held[slot], self.returns[slot], self.discounts[slot] = True, 0, 1
        self.held &= ~diverged
        self.returns += self.discounts * reward
        self.discounts *= self.discount * ~terminal

        by_age = (self.clock + np.arange(self.steps)) % self.steps
        complete = self.held[by_age]
        complete[1:] &= ended
        ages, worlds = complete.nonzero()
        where = by_age[ages], worlds
        self.held[where] = False
        return {name: column[where] for name, column in self.waiting.items()} | {
            "return": self.returns[where],
            "last_state": next_state[worlds],
            "last_discount": self.discounts[where],
        }


def advantages(
    rewards: Array,
    values: Array,
    next_values: Array,
    terminated: Array,
    ended: Array,
    *,
    discount: float,
    trace: float,
) -> Array:
    """GAE(γ, λ) (Schulman et al., 2016). Every array is (T, N): T steps of N worlds.

    A true end has no value after it. A time-out has `next_values`. Neither passes advantage back.
    """
    result: Array = rewards + discount * next_values * ~terminated - values
    for step in range(len(result) - 2, -1, -1):
        result[step] += discount * trace * ~ended[step] * result[step + 1]
    return result
