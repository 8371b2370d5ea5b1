"""The plain gait that a walker's layer 0 corrects, and when it stands."""

import numpy as np

from ...arrays import Array
from .role import length

LEAD = 0.9  # radians of the clock by which a stride is sent early, since servos lag
TURN_RATE = 1.5  # rad/s, when it faces well away from its goal
# In the goal's radius. With one bound, it would lean across it and fall back, for ever.
STOPS, STARTS = 0.5, 0.9
AT_REST = 0.05  # the length of an action that is taken for none


def going(distance: Array, last_action: Array) -> Array:
    """1 (n, 1) where it walks and 0 where it stands, for distances (n, 1) in the goal's radius."""
    bound = np.where(length(last_action) < AT_REST, STARTS, STOPS)
    return (distance > bound).astype(distance.dtype)


def velocity_towards(way: Array, radius: float, pace: float, front: list[float]) -> Array:
    """Forward, sideways and turning (n, 3), for the way (n, 2) to a place from its heading."""
    distance = length(way)
    direction, turning = way / (distance + 1e-6), 0 * distance
    speed = pace * (distance / (2 * radius)).clip(0, 1)
    if front:
        x, y = front
        cosine, sine = (direction @ np.array([axis], np.float32).T for axis in ([x, y], [-y, x]))
        far = (distance / radius - 1).clip(0, 1)
        turning = far * TURN_RATE * (2 * sine / (1.02 + cosine)).clip(-1, 1)
        speed = speed * (1 - far * (1 - cosine) / 2)
    return np.concatenate([speed * direction, turning], axis=1)


def actions(stride: list[list[float]], clock: Array, effort: Array, velocity: Array) -> Array:
    """Before tanh (n, A), for a clock's sine and cosine (n, 2) and an `effort` (n, 1) up to 1."""
    sine, cosine = clock[:, :1], clock[:, 1:]
    early = np.cos(LEAD).item(), np.sin(LEAD).item()
    rise, back = sine * early[0] + cosine * early[1], cosine * early[0] - sine * early[1]
    parts = np.concatenate([np.maximum(rise, 0), np.maximum(-rise, 0), -back * velocity], axis=1)
    unit = ((effort * parts) @ np.array(stride, np.float32)).clip(-1, 1)
    return unit * (1 + 0.5 * unit * unit)  # nearly the inverse of tanh
