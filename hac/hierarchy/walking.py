"""A walker's view of the world: whether it stands, and what things look like from its heading."""

import numpy as np

from hac.arrays import Array
from hac.hierarchy.settings import HacSettings
from hac.sim.task import Walker

FALLEN = 0.5  # the cosine of the tilt past which a walker is down


def vertical(walker: Walker, state: Array) -> Array:
    """The world's z axis (n, 3) in the walker's own frame. Its heading has no part in this."""
    w, x, y, z = state[:, walker.orientation :][:, :4].T
    return np.stack([2 * (x * z - w * y), 2 * (y * z + w * x), 1 - 2 * (x * x + y * y)], axis=1)


def uprightness(walker: Walker, upright: list[float], state: Array) -> Array:
    """The cosine (n,) of its tilt away from how it stands at the start."""
    return np.asarray(vertical(walker, state) @ np.array(upright, state.dtype))


def from_heading(walker: Walker, state: Array, vectors: Array) -> Array:
    """Vectors (n, 2) on the floor, as forwards and leftwards."""
    w, z = state[:, walker.orientation], state[:, walker.orientation + 3]
    length = w * w + z * z + 1e-9
    cosine, sine = (w * w - z * z) / length, 2 * w * z / length
    x, y = vectors.T
    return np.stack([cosine * x + sine * y, cosine * y - sine * x], axis=1)


def fallen(settings: HacSettings, state: Array, limit: float = FALLEN) -> Array:
    """Where (n,) the task's walker, if it has one, is down."""
    if not settings.walker:
        return np.zeros(len(state), bool)
    return uprightness(settings.walker, settings.upright, state) < limit
