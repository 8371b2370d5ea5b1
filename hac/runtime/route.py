"""The route: the fixed rule by which a move's waypoint leads past whatever is in the way.

It knows the scene's shapes, and nothing of what depends on what. Lengths are in the gripper's
units, `chosen` (n, K) marks the thing of each move, and nothing here branches on a value.
"""

import numpy as np

from ..arrays import Array
from .kinds import Slide, Switch, norm
from .roles.role import rotated
from .scene import ABOVE, Scene, Sight, each, only
from .things import NONE

CLEARANCE = 0.5  # over what is in the way
ARC = 1.5  # how far ahead of a handle its waypoint lies
FINGER = 0.4  # half the width of shut fingers
NEARBY = 1.5
ROOM = 2.0  # beside a load, beyond which walls are of no concern
TRIMMING = 0.2  # of an error, on each step
MOST_WINDING = 2.0  # radians from where the hand starts, beyond which it turns the other way
FACING = 0.1  # the cosine of twice the angle within which a palm points at something
LEVEL = np.array([1, 1, 0.0])
RING = np.array([[x, y, 0] / np.hypot(x or not y, y) for x in (0, -1, 1) for y in (0, -1, 1)])


def highest(scores: Array) -> Array:
    """A mask (n, M) of 1 at the best of each row, and at the first of any that nearly tie."""
    scores = scores - 1e-4 * np.arange(scores.shape[1])
    return (scores == np.amax(scores, axis=1, keepdims=True)).astype(scores.dtype)


def waypoint(scene: Scene, sight: Sight, chosen: Array, destination: Array, hand: Array) -> Array:
    """Where (n, 3) the thing is to go next. To press a button, that is the `hand` (n, 3) itself."""
    here, loose = only(chosen, sight.places), each(chosen, 1 - scene.fixed)
    half = each(chosen, np.linalg.norm(scene.half[:, :2], axis=1)), each(chosen, sight.heights)
    lowered = _may_be_lowered(scene, sight, chosen, destination) if scene.skilled else None
    point = loose * _carried(scene, sight, chosen, here, destination, *half, lowered)
    units, state_units = scene.hand.in_units, scene.hand.from_units
    for index, kind in enumerate(scene.kinds):
        if isinstance(kind, Slide):
            led = kind.lead(state_units(here), state_units(destination), ARC * scene.hand.unit)
            point = point + chosen[:, index, None] * units(led)
    if scene.presses:
        top, axis, travel = button(scene, chosen)
        tips = scene.hand.tips / scene.hand.unit + 0 * loose
        before = top - axis * (tips + 2 * CLEARANCE)
        way = _carried(scene, sight, chosen, hand, before, FINGER + 0 * tips, tips, None)
        depth, off = along(hand - top, axis)
        lined_up = (off < ABOVE) & (depth < ROOM)
        point = np.where(travel > 0, np.where(lined_up, destination, way), point)
    return point


def trimmed(scene: Scene, sight: Sight, chosen: Array, destination: Array, trim: Array) -> Array:
    """A learned layer stops a little off its waypoint. This (n, 3) sums up a load's level error."""
    error = (destination - only(chosen, sight.places)) * LEVEL
    near = (norm(error)[:, None] < 2 * ABOVE) * each(chosen, 1 - scene.fixed)
    return (near * (trim + TRIMMING * error)).clip(-2 * ABOVE, 2 * ABOVE)


def reaching(scene: Scene, sight: Sight, chosen: Array, hand: Array) -> tuple[Array, ...]:
    """The empty hand's waypoint (n, 3) to just above the thing.

    Also how far (n, 1) it is beside that place, and whether it is down to it.
    """
    tips = scene.hand.tips / scene.hand.unit + 0 * hand[:, :1]
    rise = each(chosen, sight.heights) + tips + CLEARANCE
    above = only(chosen, sight.places) + rise * np.array([0, 0, 1.0])
    way = _carried(scene, sight, 0 * chosen, hand, above, 2 * FINGER + 0 * tips, tips, None)
    beside = norm((above - hand)[:, :2])[:, None]
    return way, beside, hand[:, 2:] < above[:, 2:] + CLEARANCE


def button(scene: Scene, chosen: Array) -> tuple[Array, Array, Array]:
    """The chosen button's top (n, 3), the way (n, 3) that it is pressed, and how far (n, 1)."""
    rows = np.zeros((len(scene.kinds), 7))
    for row, kind in zip(rows, scene.kinds, strict=True):
        if isinstance(kind, Switch):
            row[:] = *scene.hand.in_units(kind.pose[:3]), *kind.axis, kind.travel / scene.hand.unit
    found = chosen @ rows
    return found[:, :3], found[:, 3:6], found[:, 6:]


def along(vectors: Array, axis: Array) -> tuple[Array, Array]:
    """Their parts (n, 1) along an axis (n, 3), and away from it."""
    depth = np.sum(vectors * axis, axis=1, keepdims=True)
    return depth, norm(vectors - depth * axis)[:, None]


def _carried(
    scene: Scene,
    sight: Sight,
    chosen: Array,
    here: Array,
    destination: Array,
    width: Array,
    height: Array,
    lowered: Array | None,
) -> Array:
    """Up, across over what is in the way, or down, for a load of these half sizes (n, 1)."""
    way, others = (destination - here)[:, None, :2], (sight.places - here[:, None])[..., :2]
    across = norm(way)
    share = (np.sum(others * way, axis=2) / (np.square(across) + 1e-6)).clip(0, 1)
    reach = np.linalg.norm(scene.half[:, :2], axis=1) + width
    blocks = (norm(others - share[..., None] * way) < reach).astype(here.dtype)
    top = np.amax(blocks * (1 - chosen) * scene.tops(sight), axis=1, keepdims=True)
    if sight.solids:
        top = np.maximum(top, sight.solids.highest(here, destination, width + ABOVE))
    level = top + height
    cruise = np.maximum(level + CLEARANCE, destination[:, 2:])
    low = (top > 1e-3) & (here[:, 2:] < level + CLEARANCE / 3)
    up = np.concatenate([here[:, :2], level + 2 * CLEARANCE], axis=1)
    over = np.concatenate([destination[:, :2], cruise], axis=1)
    lowered = across < ABOVE if lowered is None else lowered
    return np.where(lowered, destination, np.where(low, up, over))


def _may_be_lowered(scene: Scene, sight: Sight, chosen: Array, destination: Array) -> Array:
    """(n, 1) it has turned as it must, and would go down past the walls around its destination."""
    here, nearly = only(chosen, sight.places), ABOVE + 0 * destination[:, :1]
    if solids := sight.solids:
        height, width = each(chosen, sight.heights), each(chosen, scene.half[:, :2].min(axis=1))
        walls = solids.tops > destination[:, 2:] - height + ABOVE
        gaps = np.where(walls, solids.gaps(destination[:, None])[:, 0] - width, ROOM)
        play = np.maximum(np.amin(gaps, axis=1, keepdims=True), 0.05)
        # Once it is down between them, they guide it.
        sunk = here[:, 2:] - height < solids.highest(destination, destination, width + ABOVE) - 0.1
        nearly = np.where(sunk, nearly, np.minimum(nearly, play))
    turned = np.abs(each(chosen, sight.twists)) < 2 * each(chosen, scene.twist_tolerances)
    lowered: Array = turned & (norm((destination - here)[:, :2])[:, None] < nearly)
    return lowered


def setting_down(scene: Scene, sight: Sight, chosen: Array, destination: Array) -> Array:
    """How far (n, 3) from its destination a load is let go of.

    That is as far from walls as its radius allows, and high enough for the palm to clear them.
    """
    solids, hand, height = sight.solids, scene.hand, each(chosen, sight.heights)
    shifts = RING * each(chosen, 0.5 * np.minimum(scene.radii, 2))[..., None]
    walls = solids.tops > destination[:, 2:] - height + ABOVE
    gaps = np.where(walls[:, None], solids.gaps(destination[:, None] + shifts), ROOM)
    room = np.minimum(np.amin(gaps, axis=2), ROOM) - 0.1 * norm(RING)
    shift = only(highest(room), shifts)
    if hand.palm:
        rise, length, _ = np.array(hand.palm) / hand.unit
        spot, grip = destination + shift, each(chosen, grips(scene, sight))
        lift = solids.highest(spot, spot, length) + 0.1 - rise - grip - spot[:, 2:]
        shift = shift + lift.clip(0, ROOM) * np.array([0, 0, 1.0])
    return shift * each(chosen, 1 - scene.fixed)


def grips(scene: Scene, sight: Sight) -> Array:
    """(n, K) how far above its centre each is held. A tall one that has fallen is held there."""
    above = np.array([thing.grip for thing in scene.objects]) / scene.hand.unit
    return np.where(sight.heights > 0.85 * scene.half.max(axis=1), above, 0.0)


def as_held(scene: Scene, sight: Sight, places: Array) -> Array:
    """Where the hand is (n, K, 3), when it has each thing at one of these places."""
    if not any(thing.grip for thing in scene.objects):
        return places
    return places + grips(scene, sight)[..., None] * np.array([0, 0, 1.0])


def unwound(turned: Array, left: Array, period: Array) -> Array:
    """The radians `left` to turn, or a `period` fewer if they would wind the wrist too far."""
    end = turned + left
    wound = np.abs(end) > np.maximum(period / 2, MOST_WINDING)
    return left - np.where(wound, np.where(end > 0, period, -period), 0.0)


def turning(scene: Scene, sight: Sight, chosen: Array, state: Array) -> Array:
    """The action (n, 1) that turns a held thing to any heading, without winding the wrist."""
    hand, space, left = scene.hand, scene.space, each(chosen, sight.twists)
    if hand.turned is not None:
        folds = dict(zip(space.angles, space.symmetries, strict=False))
        periods = [2 * np.pi / folds.get(t.yaw, 1) * (t.yaw != NONE) for t in scene.objects]
        left = unwound(state[:, hand.turned, None], left, each(chosen, np.array(periods)))
    return (0.5 * left / hand.twist).clip(-1, 1)


def sidling(scene: Scene, sight: Sight, chosen: Array, state: Array) -> Array:
    """The action (n, 1) that turns an empty hand whose palm would strike a taller object, or 0.

    It turns to the next side of a thing that has four. Directions are complex numbers in the
    fingers' frame, squared, since half a turn changes nothing.
    """
    hand, (rise, length, _) = scene.hand, np.array(scene.hand.palm) / scene.hand.unit
    here, shape = only(chosen, sight.places), only(chosen, sight.shapes)
    apart = (sight.places - here[:, None])[..., :2]
    reach = length + np.linalg.norm(scene.half[:, :2], axis=1) + ABOVE
    strikes = (scene.tops(sight) > here[:, 2:] + rise - ABOVE) & (norm(apart) < reach)
    strikes = strikes * (1 - chosen)
    way = only(highest(strikes * scene.tops(sight)) * strikes, apart)
    yaw = hand.closing(state)
    way = rotated(way, yaw[:, 0], -yaw[:, 1]) / (norm(way)[:, None] + 1e-6)
    other = np.square(way[:, :1]) - np.square(way[:, 1:]), 2 * way[:, :1] * way[:, 1:]
    side = np.concatenate(
        [norm(shape[:, :2])[:, None] + shape[:, :1] + 1e-3, shape[:, 1:2]], axis=1
    )
    side = side / norm(side)[:, None]
    facing = side[:, :1] * other[0] + side[:, 1:] * other[1] > FACING
    leftward = side[:, 1:] * other[0] > side[:, :1] * other[1]
    square = norm(shape[:, 2:4])[:, None] < 0.1
    return np.where(facing & square, np.where(leftward, 1.0, -1.0), 0.0)
