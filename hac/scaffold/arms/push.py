"""A task in which an arm pushes a block to a point."""

import itertools
from collections.abc import Iterator
from typing import NamedTuple

import mujoco
import numpy as np

from hac.arrays import Array
from hac.errors import InputError
from hac.mjcf.anatomy import (
    PLANE,
    corners,
    free_joint,
    outline,
    posed,
    solid_geoms,
    subtree,
)
from hac.mjcf.model import solid
from hac.scaffold.arms.arm import Kinematics, closed_fingers, find_hand, give_servos
from hac.scaffold.arms.reach import is_usable, write_start
from hac.scaffold.draft import Draft, rounded
from hac.scaffold.importing import limbs, mending

PERIOD, SECONDS = 0.1, 6.0
# Lengths, in units of about the arm's reach.
BLOCK = np.array([0.04, 0.04, 0.03])  # half sizes: low, so that it slides and does not tumble
STARTS, GOALS, WORKSPACE = 0.12, 0.14, 0.24  # half widths
STRIDE, RADIUS = 0.03, 0.05
DOWN = np.array([0, 0, -1.0])


class Area(NamedTuple):
    pose: Array  # with the hand low, in the middle
    hand: Array  # (3,) where the hand then is
    surface: float
    unit: float
    height: float  # of the block's middle, above the surface


def draft_push(draft: Draft, asked_site: str | None) -> None:
    site, why = find_hand(draft, asked_site)
    hand = draft.model.site(site).name
    give_servos(draft, site, throughout=True)
    mending.free_jammed_links(draft)
    arm = Kinematics(draft, site)
    if not (arm.plain and all(mending.has_servo(draft.model, joint) for joint in arm.joints)):
        raise InputError(
            f"{draft.name}: pushing moves {hand} by position servos, and not every joint above it "
            "has an actuator of its own. Use --kind reach, or name another site with --site."
        )
    if len(arm.joints) < 2 or not {0, 1} <= set(arm.axes):
        raise InputError(f"{draft.name}: {hand} cannot move over a floor. Use --kind reach.")
    arm = _furnish(draft, arm)
    keys = [key for key in draft.keyframes() if is_usable(arm, draft.model.key_qpos[key])][:1]
    key, block = keys[0] if keys else -1, _own_block(draft)
    area = next(_areas(arm, key, block), None)
    if area is None:
        raise InputError(
            f"{draft.name}: no area of floor or table was found over which {hand} can sweep "
            "low. Put a table within its reach in the MJCF, or use --kind reach."
        )
    unit, middle, substeps = area.unit, area.hand[:2], draft.substeps(PERIOD)
    name = draft.unused("body geom joint", "block") if block is None else draft.named("body", block)
    period = substeps * draft.model.opt.timestep
    draft.summary = f"An arm pushes {name} to a point with its hand, {hand} ({why})."
    if keys:
        draft.write("keyframe", draft.named("key", key), "for all that [start] does not set")
    draft.write("substeps", substeps, f"{1 / period:.3g} actions a second")
    draft.write("max_steps", round(SECONDS / period), f"{SECONDS:g} seconds")

    def around(half: float) -> Array:
        return (middle[:, None] + np.array([-half, half]) * unit).round(3)

    draft.section("[action]")
    draft.write("mode", "hand", "actions move the hand, which keeps its orientation")
    draft.write("site", hand)
    stride = rounded(STRIDE * unit)
    draft.write("scale", stride, f"metres, so {stride / period:.2g} m/s at most")
    heights = (area.hand[2] + np.array([0, area.height / 2])).round(3)
    reason = "x, y and z: low and near the block, or exploring would seldom touch it"
    draft.write("workspace", [*around(WORKSPACE), heights], reason)
    if block is None:
        size = (BLOCK * unit).round(3)
        draft.section("[[box]]")
        draft.write("name", name)
        draft.write("size", size, "half sizes: low, so that it slides and does not tumble")
        draft.write("pos", [*around(STARTS)[:, 1], area.surface + size[2]])
        draft.write("mass", max(rounded(8 * size.prod() * 500), 0.001), "as of wood")
    write_start(draft, arm, key, area.pose, 0, always=True)
    draft.remark("Anywhere around the hand. A start in which they overlap is drawn again.")
    for axis, ends in zip("xy", around(STARTS), strict=True):
        draft.write(f"body.{name}.{axis}", ends)
    draft.section("[goal]", "the hand can get behind the block anywhere in this")
    for axis, ends in zip("xy", around(GOALS), strict=True):
        draft.write(f"body.{name}.{axis}", ends)
    draft.write("radius", rounded(RADIUS * unit), "metres")
    draft.write("min_distance", rounded(2 * RADIUS * unit), "so the block must always be moved")


def _hand_geoms(arm: Kinematics) -> Array:
    """The solid geoms of the last link that has any, and of all that it carries."""
    model = arm.model
    for joint in reversed(arm.joints):
        if len(geoms := solid_geoms(model, subtree(model, model.jnt_bodyid[joint]))):
            break
    return geoms


def _furnish(draft: Draft, arm: Kinematics) -> Kinematics:
    """Add a tip to push with and a floor, where the model has none."""
    model, before = draft.model, draft.model
    if not len(_hand_geoms(arm)):
        spec = draft.edit("a tip that can touch the block")
        place, size = model.site_pos[arm.site], [rounded(0.02 * arm.reach)] * 3
        spec.bodies[arm.body].add_geom(pos=place, size=size, type=2, mass=0, **solid(model))
        model = draft.recompile()
    fixed = solid_geoms(model, model.body_treeid < 0)
    apart = fixed[model.body_rootid[model.geom_bodyid[fixed]] != model.body_rootid[arm.body]]
    data = posed(model, qpos=arm.base)
    if (
        not (model.geom_rbound[apart] > 0.3 * arm.reach).any()
        and PLANE not in model.geom_type[fixed]
    ):
        lowest = outline(model, data, arm.robot)[:, 2].min() - 0.01 * arm.reach
        level = 2 not in arm.axes  # then the floor must come up to the hand
        draft.add_floor(round(lowest if level else min(0, arm.shoulder[2] - 0.1 * arm.reach), 3))
        mending.free_jammed_links(draft)
    return arm if draft.model is before else Kinematics(draft, arm.site)


def _own_block(draft: Draft) -> int | None:
    """The scene's loose object, if it has just one."""
    model, robot = draft.model, draft.robot
    loose = [b for b in range(model.nbody) if free_joint(model, b) is not None and not robot[b]]
    return loose[0] if len(loose) == 1 else None


def _surface(arm: Kinematics, place: Array) -> float:
    """The height of the fixed thing under a place (2,), or NaN."""
    model, top = arm.model, arm.shoulder[2] + 0.5 * arm.reach
    origin, distances = np.array([*place, top]), []
    for geom in solid_geoms(model, model.body_treeid < 0):
        shape = arm.data.geom_xpos[geom], arm.data.geom_xmat[geom], model.geom_size[geom]
        if model.geom_type[geom] == PLANE:  # it has no edges, whatever its size
            distances.append(top - shape[0][2] if shape[1][8] > 0.999 else -1)
        elif model.geom_type[geom] == int(mujoco.mjtGeom.mjGEOM_MESH):
            distances.append(mujoco.mj_rayMesh(model, arm.data, geom, origin, DOWN))
        elif model.geom_dataid[geom] < 0:
            distances.append(mujoco.mju_rayGeom(*shape, origin, DOWN, model.geom_type[geom]))
    return float(top - min((each for each in distances if each >= 0), default=np.nan))


def _areas(arm: Kinematics, key: int, block: int | None) -> Iterator[Area]:
    """Level squares that the hand can sweep, the largest first, and first where it faces."""
    given = posed(arm.model, key)
    seeds = [given.qpos.copy()] if key >= 0 else []
    for pose in arm.easy_poses(4):
        seeds.append(arm.base.copy() if key < 0 else given.qpos.copy())
        seeds[-1][arm.positions] = pose[arm.positions]
    if not seeds:
        raise arm.unsound()
    fingers, shut = closed_fingers(arm, seeds[0])
    for seed in seeds:
        seed[fingers] = shut
    ahead = (arm.place(seeds[0]) if block is None else given.xpos[block]) - arm.shoulder
    bearing = np.pi / 2 * np.rint(np.arctan2(ahead[1], ahead[0]) / (np.pi / 2))
    middles = [
        arm.shoulder[:2] + distance * arm.reach * np.array([np.cos(turn), np.sin(turn)])
        for turn in bearing + np.pi / 2 * np.array([0, 1, -1, 2])
        for distance in (0.55, 0.48, 0.62, 0.41, 0.7, 0.34, 0)
    ]
    floor = None
    if block is not None:  # it stays on whatever it lies on
        middles.insert(0, given.xpos[block, :2])
        floor = _surface(arm, middles[0])
    square = np.array(list(itertools.product((-1, 1, 0), repeat=2)))
    shares = 1, 0.85, 0.7, 0.55, 0.4, 0.3
    for strict, share, middle in itertools.product((True, False), shares, middles):
        unit = rounded(share * arm.reach)
        places = middle.round(2) + WORKSPACE * unit * square
        heights = [_surface(arm, place) for place in places]
        if np.ptp([*heights, heights[0] if floor is None else floor]) < 1e-3:
            height = BLOCK[2] * unit if floor is None else given.xipos[block, 2] - floor
            for seed in seeds:
                if area := _sweep(arm, seed, places, heights[0], unit, height, strict):
                    yield area


def _sweep(
    arm: Kinematics,
    seed: Array,
    places: Array,
    surface: float,
    unit: float,
    height: float,
    strict: bool,
) -> Area | None:
    """The area, if the hand can be low at each of `places` (n, 2), whose last is their middle.

    With `strict`, it must point straight down all the while.
    """
    model, geoms, arm.table = arm.model, _hand_geoms(arm), -np.inf
    tool = arm.place(seed) - arm.data.xanchor[arm.joints[-1]]
    if np.linalg.norm(tool) < 0.01 * arm.reach:
        tool = limbs.far_end(model, arm.data, arm.body) - arm.data.xanchor[arm.joints[-1]]
    if np.linalg.norm(tool) < 0.01 * arm.reach:
        tool = arm.data.site_xmat[arm.site, 2::3]
    tool = arm.data.site_xmat[arm.site].reshape(3, 3).T @ tool / np.linalg.norm(tool)
    aim = (tool, DOWN) if 2 in arm.axes else None
    pose: Array | None = seed
    hand, clearance = np.array([*places[-1], surface + 0.1 * unit]), 0.5 * height
    for _ in range(3):  # lower it until its lowest point is just clear
        if pose is None or (pose := arm.solve(pose, hand, aim)) is None:
            return None
        hand = arm.place(pose)
        gap = _lowest(arm, geoms) - surface
        hand[2] -= gap - clearance
    if pose is None or not 0 < gap < 1.5 * height or arm.ease(pose) < 0.002:
        return None
    hand = arm.place(pose)
    facing = arm.data.site_xmat[arm.site].reshape(3, 3) @ tool
    if aim and facing @ DOWN < (0.99 if strict else -0.1):
        return None
    # A little beyond each, since at the edge of its reach an arm moves fast for no gain.
    for place in places[-1] + 1.15 * (places - places[-1]):
        found = arm.solve(pose, np.array([*place, hand[2]]), aim and (tool, facing))
        if found is None or not arm.is_sound(found):
            return None
        if strict and aim and arm.data.site_xmat[arm.site].reshape(3, 3) @ tool @ facing < 0.999:
            return None
    return Area(pose, hand, surface, unit, height)


def _lowest(arm: Kinematics, geoms: Array) -> float:
    return float(corners(arm.model, arm.data, geoms)[..., 2].min())
