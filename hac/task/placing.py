"""Draws arrangements of objects on a table, none of which overlap."""

import numpy as np

from hac.arrays import Array

TRIES = 200


def scatter(ranges: Array, radii: Array, taken: Array, random: np.random.Generator) -> Array | None:
    """Places (K, 2) within `ranges` (K, 2, 2), each clear of the others, or None if none is found.

    `radii` (K,) are the room that each needs, and `taken` (M, 3) the x, y and radius of others.
    Those with the least freedom go first.
    """
    for _ in range(20):
        places, others = np.zeros((len(radii), 2)), taken
        for index in np.argsort(np.ptp(ranges, axis=1).prod(axis=1), kind="stable"):
            tries = random.uniform(ranges[index, 0], ranges[index, 1], (TRIES, 2))
            gaps = np.linalg.norm(tries[:, None] - others[:, :2], axis=2) - others[:, 2]
            clear = (gaps >= radii[index]).all(axis=1)
            if not clear.any():
                break
            places[index] = tries[clear.argmax()]
            others = np.vstack([others, [*places[index], radii[index]]])
        else:
            return places
    return None


def pile(count: int, share: float, tallest: int, random: np.random.Generator) -> dict[int, int]:
    """Which object is on which: each, with chance `share`, goes on top of an earlier pile."""
    on: dict[int, int] = {}
    heights: dict[int, int] = {}  # of each pile, by the object on top
    for index in random.permutation(count).tolist():
        tops = [top for top, height in heights.items() if height < tallest]
        if tops and random.random() < share:
            on[index] = tops[random.integers(len(tops))]
        heights[index] = heights.pop(on[index]) + 1 if index in on else 1
    return on
