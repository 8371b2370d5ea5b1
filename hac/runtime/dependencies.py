"""What a planner has learned of moves: which succeed from which state, and what they change."""

from dataclasses import dataclass

import numpy as np

from ..arrays import Array


@dataclass
class Dependencies:
    """For K things, F facts of a state, and R conditions under which a move may be made.

    A fact is that a switch is on, or that a joint is at one of its ends. The first K conditions are
    that a move is of that thing. The others are what may lie in its way. Untried, all of them are
    taken to be harmless.

    Attributes:
        needs: (R, F) 1 where moves under a condition fail without a fact, and −1 where with it.
        chances: (R,) that one succeeds, if it has what it needs. 0 if none does.
        flips: (K, K) which switches change when a thing is moved.
        carries: (K,) whether what lies on a thing goes along with it.
    """

    needs: Array
    chances: Array
    flips: Array
    carries: Array

    learned = ("needs", "chances", "flips", "carries")

    @classmethod
    def untried(cls, switches: Array, conditions: int, facts: int) -> "Dependencies":
        """`switches` (K,) marks those that have buttons."""
        needs = np.zeros((conditions, facts), np.int8)
        return cls(needs, np.ones(conditions), np.diag(switches), np.ones(len(switches), bool))


def bits(flags: Array) -> int:
    return sum(1 << int(index) for index in np.flatnonzero(flags))


class Parity:
    """The fewest moves that flip just some switches, if nothing stood in the way of any.

    Flips add up modulo 2, so that is a linear system. It guides the search, which would otherwise
    have a million states to visit for twenty switches.
    """

    MOST_SPARE = 8  # sets of moves that change nothing, all of whose sums are tried

    def __init__(self, flips: list[int]) -> None:
        self.basis: list[tuple[int, int]] = []  # switches, and the moves that flip just those
        self.spare = [0]
        for move, switches in enumerate(flips):
            left, moves = self._reduce(switches)
            moves ^= 1 << move
            if left:
                self.basis.append((left, moves))
            elif switches and len(self.spare) < 2**self.MOST_SPARE:
                self.spare += [other ^ moves for other in self.spare]

    def _reduce(self, switches: int) -> tuple[int, int]:
        moves = 0
        for flipped, by in self.basis:
            if switches ^ flipped < switches:
                switches, moves = switches ^ flipped, moves ^ by
        return switches, moves

    def __call__(self, switches: int) -> float:
        left, moves = self._reduce(switches)
        return np.inf if left else min((moves ^ other).bit_count() for other in self.spare)
