"""A task in which an arm puts objects into a tray, a bin, or a drawer that starts and ends shut."""

import itertools

import mujoco
import numpy as np

from hac.arrays import Array
from hac.errors import InputError
from hac.mjcf.anatomy import corners, find, joints_above, moved_by, posed, subtree
from hac.mjcf.model import solid
from hac.mjcf.shapes import BOX, Surfaces, solid_geoms
from hac.robots.scenes.solids import Container
from hac.scaffold.arms.gripping import PERIOD
from hac.scaffold.arms.handles import Opener, buttons, openable
from hac.scaffold.arms.objects import Objects
from hac.scaffold.arms.table import DOWN, WOOD, Table
from hac.scaffold.draft import Draft

WALL = 0.6  # the height of a new tray's walls, in objects' widths
CLEARANCE = 0.75  # objects' widths between a rim and the highest that a load can be carried
# A move takes so many actions to grip and to let go, and crosses the workspace so many times.
HANDLING, CROSSINGS = 30, 2.5


def draft_put(draft: Draft, site: str | None, count: int | None, into: str | None) -> None:
    body = -1 if into is None else find(draft.model, "body", into, f"{draft.name}: --into")
    if into is not None and (draft.robot[body] or not body):
        raise InputError(f"{draft.name}: --into {into} must be a tray, a bin or a drawer.")
    objects = Objects(draft, site, 1 if count is None else count, but=body)
    into = _add_tray(objects) if into is None else into
    hand, model, unit = objects.hand, draft.model, objects.hand.width
    body, data = model.body(into).id, posed(model, draft.key)
    container = Container(model, data, body, f"{draft.name}: --into")
    for name, each in objects.solids.items():
        if container.holds(each, data.qpos[None], data.xpos[None], data.xmat[None]):
            raise InputError(f"{draft.name}: {name} is in {into} already. Lay it on the table.")
    own = [*joints_above(model, body), *np.flatnonzero(subtree(model, body)[model.jnt_bodyid])]
    own += [joint for joint in openable(draft) if _is_a_lid(model, data, joint, container)]
    opener = next((Opener(hand, joint, np.pi) for joint in own if joint in openable(draft)), None)
    model, opened = draft.model, opener.opened if opener else data.qpos
    data = posed(model, qpos=opened)
    middle, axes = container.frame(data.xpos, data.xmat)
    aim = np.append(container.uncovered.mean(axis=0), container.depth + max(objects.heights))
    over = middle + axes @ aim
    parts = subtree(model, body) | (moved_by(model, opener.joint) if opener else False)
    swept = corners(model, data, solid_geoms(model, parts))
    highest = max(over[2], swept[..., 2].max() + unit) if opener and opener.hinged else over[2]
    area = objects.lay_out(highest + CLEARANCE * unit, absolute=True, avoid=swept)

    pose = area.pose.copy()
    if opener:
        pose[opener.position] = opened[opener.position]
    if hand.solve(pose, over, DOWN) is None:
        raise InputError(
            f"{draft.name}: the gripper cannot point down over {into} without a touch, at "
            f"{over.round(2).tolist()}, {np.linalg.norm(over - hand.arm.shoulder):.2g} m from its "
            f"shoulder. It reaches {hand.arm.reach:.2g} m at most. Move {into}, or clear the way."
        )
    inside = np.abs(axes[:, :2]) @ container.half
    tops = [data.xipos[model.jnt_bodyid[joint]] for joint in buttons(draft)]
    tops = [at for at in tops if hand.solve(area.pose, at - 2 * unit * DOWN, DOWN) is not None]
    places = np.vstack([middle - inside, middle + inside, *tops, *(opener.path if opener else ())])
    objects.cover(places[:, :2], unit)
    objects.prove()
    if opener:
        pull = opener.prove_from_above(area.pose, objects.action, objects.fixes)

    moves = len(objects.names) + 2 * bool(opener) + len(tops) + 1
    crossing = np.linalg.norm(np.ptp(objects.workspace, axis=0)) / objects.action["scale"]
    summary = f"An arm puts {{}} into {into}" + ", which starts and ends shut" * bool(opener)
    objects.write(summary + ".", moves * round(HANDLING + CROSSINGS * crossing, -1) * PERIOD)
    if opener:
        draft.write(f"joint.{opener.name}.pos", [opener.values[0]] * 2, "shut")
        opener.write_handle()
    draft.section("goal")
    draft.write("in", dict.fromkeys(objects.names, into), "at rest within its walls, under its rim")
    if opener:
        shut = [opener.values[0]] * 2
        angle = {"range": shut, "threshold": opener.radius(pull)}  # the task's radius is a length
        draft.write(f"joint.{opener.name}.pos", angle if opener.hinged else shut, "shut again")
    objects.write_success(released=True)


def _is_a_lid(model: mujoco.MjModel, data: mujoco.MjData, joint: int, under: Container) -> bool:
    moved = Surfaces(model, moved_by(model, joint), data)
    return bool(np.isfinite(moved.distance(under.frame(data.xpos, data.xmat)[0], -DOWN)))


def _add_tray(objects: Objects) -> str:
    """To one side of where the hand works, with room for the objects and the fingers."""
    hand, draft, unit = objects.hand, objects.hand.draft, objects.hand.width
    seeds, bodies = hand.seeds(), [each.body for each in objects.solids.values()]
    data = posed(draft.model, qpos=seeds[0])
    lying = solid_geoms(draft.model, np.isin(draft.model.body_rootid, draft.loose))
    table = Table(hand.arm, seeds[0], bodies, corners(draft.model, data, lying))
    columns = np.ceil(np.sqrt(objects.count))
    cells = np.array([columns, np.ceil(objects.count / columns)])
    for spare, side in itertools.product((1, 0.5, 0.2), range(4)):
        half = (cells * (objects.radius + 0.25 * spare * unit) + 0.6 * spare * unit).round(3)
        half = half[::-1] if abs(table.sides[side, 1]) > 0.5 else half  # its long side points out
        aside = (half.min() + 0.5 * unit) * np.array([1, -1, 1.5, -1.5, 2, -2])
        for places, height in table.level(side, half, aside):
            above = np.column_stack([places, np.full(len(places), height + 2.5 * unit)])
            if all(hand.point(seeds, place, DOWN) is not None for place in above):
                return _build_tray(draft, np.append(places[-1], height), half, unit)
    raise InputError(
        f"{draft.name}: no level place within the gripper's reach was found for a tray of "
        f"{2 * half[0]:.2g} by {2 * half[1]:.2g} m. Use fewer objects, or name one with --into."
    )


def _build_tray(draft: Draft, place: Array, half: Array, unit: float) -> str:
    name, (x, y), thin, low = draft.unused("body", "tray"), half, 0.05 * unit, WALL * unit / 2
    boxes = [([0.0] * 3, [x, y, thin])]
    for sign in (1, -1):
        boxes.append(([sign * (x + thin), 0, low], [thin, y + 2 * thin, low]))
        boxes.append(([0, sign * (y + thin), low], [x, thin, low]))
    look = {"type": BOX, "rgba": WOOD, **solid(draft.model)}
    with draft.editing(f"the body {name}, {2 * x:.2g} by {2 * y:.2g} m inside") as spec:
        tray = spec.worldbody.add_body(name=name, pos=place.round(4))
        for middle, size in np.round(boxes, 4):
            tray.add_geom(pos=middle, size=size, **look)
    return name
