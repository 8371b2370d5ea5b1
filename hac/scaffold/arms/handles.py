"""A task in which an arm opens a drawer or a door by its handle."""

import itertools
from collections.abc import Iterator
from typing import Any, NamedTuple

import mujoco
import numpy as np

from hac.arrays import Array
from hac.errors import InputError
from hac.mjcf.anatomy import HINGE, corners, find, label, names, posed, solid_geoms, subtree
from hac.robots.worlds.contacts import describe_geom
from hac.scaffold.arms.gripping import PERIOD, Gripping
from hac.scaffold.draft import Draft, rounded
from hac.scaffold.importing import limbs

SECONDS = 6.4
HANDLE_WORDS = ("handle", "knob", "pull", "grip")
MOST_SWING = 1.0  # radians
BACK = 2.5  # how far from the handle the hand starts, in halves of the gripper's span


class Pull(NamedTuple):
    """A way to open a drawer or a door."""

    pose: Array  # with the open hand before the handle
    values: Array  # (n,) of the joint, from shut to open
    path: Array  # (n, 3) of the handle
    turns: Array  # (n,) of the hand about the vertical
    action: dict[str, Any]
    radius: float  # within which the joint is at a goal


def draft_open(draft: Draft, asked_site: str | None, asked_joint: str | None) -> None:
    joint = _find_joint(draft, asked_joint)
    hand, name, model = Gripping(draft, asked_site), draft.named("joint", joint), draft.model
    hand.fit([hand.width])
    hinged = model.jnt_type[joint] == HINGE
    shut = limbs.within_limits(model, posed(model, draft.key).qpos)[model.jnt_qposadr[joint]]
    travel = 0.85 * max(model.jnt_range[joint] - shut, key=abs)
    travel = float(np.clip(travel, -MOST_SWING, MOST_SWING) if hinged else travel)
    handle, seeds = _find_handle(hand, joint, travel), hand.seeds()
    ways = [shut + share * travel * np.linspace(0, 1, 9) for share in (1, 0.75, 0.5)]
    found = (pull for values in ways for pull in _pulls(hand, seeds, joint, handle, values))
    if not (pulls := list(itertools.islice(found, 6))):
        require_unblocked(draft, joint, ways[0])
        raise InputError(
            f"{draft.name}: the open gripper cannot get around {handle} and follow it, from the "
            "front or from above, without touching something. Move it nearer, or let it stand out."
        )
    working = (pull for _ in hand.fixes() for pull in pulls if _opens(hand, name, handle, pull))
    if (pull := next(working, None)) is None:
        require_unblocked(draft, joint, ways[0])
        raise InputError(
            f"{draft.name}: a scripted pull on {handle} does not open {name}. Check the joint's "
            f"friction and damping, the force limit of {hand.actuator}, and the handle's width."
        )
    draft.summary = f"An arm opens {name} to a position, by {handle}."
    hand.write_action(pull.pose, "the open hand before the handle", SECONDS, pull.action)
    draft.section("handles", "the site by which each joint is moved")
    draft.write(name, handle)
    for section, shares in (("start", [0, 0.1]), ("goal", [0.5, 1])):
        ends = np.interp(shares, [0, 1], pull.values[[0, -1]])
        draft.section(section)
        draft.write(f"joint.{name}.pos", np.sort(ends).round(3))
    draft.write("radius", pull.radius, "radians" if hinged else "metres")
    draft.write_hold(5 * PERIOD)


def _find_joint(draft: Draft, asked: str | None) -> int:
    model = draft.model
    found = [j for j in limbs.simple_joints(model, ~draft.robot) if model.jnt_limited[j]]
    if asked is not None and find(model, "joint", asked, f"{draft.name}: --joint") in found:
        return int(model.joint(asked).id)
    choices = ", ".join(label(model, "joint", joint) for joint in found)
    if len(found) > 1 or (found and asked is not None):
        raise InputError(f"{draft.name}: name the drawer or the door with --joint: {choices}.")
    if not found:
        raise InputError(
            f"{draft.name} has no drawer or door: a slide or a hinge with a range, which no "
            "actuator drives. Add one to the scene."
        )
    return found[0]


def _find_handle(hand: Gripping, joint: int, travel: float) -> str:
    """A site that is named as a handle or lies on one, or else a new one on the foremost."""
    draft, model, data = hand.draft, hand.draft.model, posed(hand.draft.model)
    moved, known = subtree(model, model.jnt_bodyid[joint]), names(model, "site")
    sites = [n for n, name in enumerate(known) if name and moved[model.site_bodyid[n]]]
    for site in (n for word in HANDLE_WORDS for n in sites if word in known[n].lower()):
        return known[site]
    if not len(geoms := solid_geoms(model, moved)):
        raise InputError(f"{draft.name}: no part of {label(model, 'joint', joint)} collides.")
    way = np.sign(travel) * data.xaxis[joint]
    if model.jnt_type[joint] == HINGE:
        way = np.cross(way, data.subtree_com[model.jnt_bodyid[joint]] - data.xanchor[joint])
    # A knob or a bar fits between the fingers in two directions, and a panel in one.
    if len(slim := geoms[2 * np.sort(model.geom_aabb[geoms, 3:])[:, 1] < hand.fingers.span]):
        geoms, boxes = slim, corners(model, data, slim)
        gaps = [
            data.site_xpos[n].clip(boxes.min(1), boxes.max(1)) - data.site_xpos[n] for n in sites
        ]
        sites = [
            n
            for n, gap in zip(sites, gaps, strict=True)
            if np.abs(gap).max(1).min() < hand.width / 4
        ]
    if sites:
        return known[max(sites, key=lambda site: data.site_xpos[site] @ way)]
    geom = geoms[np.argmax(corners(model, data, geoms).mean(axis=1) @ way)]
    where = f"where {label(model, 'joint', joint)} stands out"
    return draft.add_site("handle", model.geom_bodyid[geom], model.geom_pos[geom], where)


def require_unblocked(draft: Draft, joint: int, values: Array) -> None:
    """Name what stops a joint in the first half of its way (n,), as a latch or a wall would."""
    model, data = draft.model, posed(draft.model, draft.key)
    ours = subtree(model, model.jnt_bodyid[joint])[model.geom_bodyid]
    scenery = ~(draft.robot | np.isin(model.body_rootid, draft.loose))[model.geom_bodyid]
    for value in np.linspace(values[0], values.mean(), 100):
        data.qpos[model.jnt_qposadr[joint]] = value
        mujoco.mj_fwdPosition(model, data)
        for pair in data.contact.geom[data.contact.dist < -2e-3]:
            if ours[pair].sum() == 1 and scenery[pair].all():
                first, second = (
                    describe_geom(model, g) for g in sorted(pair, key=lambda g: not ours[g])
                )
                raise InputError(
                    f"{draft.name}: {label(model, 'joint', joint)} cannot open: at {value:.2g}, "
                    f"{first} meets {second}. hac only pulls a handle, and turns no lever. Take "
                    "the latch out, or add a keyframe in which it is undone and stays so."
                )


def _pulls(hand: Gripping, seeds: Array, joint: int, handle: str, values: Array) -> Iterator[Pull]:
    """Holds of the handle in which the arm can follow it: aslant, from the front, from above."""
    model, unit, poses = hand.draft.model, hand.width, np.tile(seeds[0], (len(values), 1))
    poses[:, model.jnt_qposadr[joint]] = values
    path = np.array([posed(model, qpos=each).site(handle).xpos for each in poses])
    hinged, axis = model.jnt_type[joint] == HINGE, posed(model).xaxis[joint]
    turns = (values - values[0]) / 2 * axis[2] * (hinged and abs(axis[2]) > 0.9)
    lever = np.linalg.norm(path[1] - path[0]) / abs(values[1] - values[0])
    radius = rounded(min(0.4 * unit / lever, np.ptp(values) / 8))
    front = np.append((path[0] - path[1])[:2], 0)
    away = np.append((path[0] - hand.arm.shoulder)[:2], 0)
    if np.linalg.norm(front) < 0.5 * np.linalg.norm(path[0] - path[1]):  # a lid
        front = away
    fronts = [front / np.linalg.norm(front)]
    if abs(fronts[0] @ away) < 0.5 * np.linalg.norm(away):  # it slides across, as a window does
        fronts.insert(0, np.cross(fronts[0], [0, 0, 1]))
        fronts[0] *= np.sign(fronts[0] @ away)
    for front, dip, quarter in itertools.product(fronts, (np.pi / 4, 0, np.pi / 2), range(4)):
        approach, level = np.cos(dip) * front - [0, 0, np.sin(dip)], np.cross(front, [0, 0, 1])
        closing = [level, np.cross(approach, level)][quarter % 2] * (-1) ** (quarter // 2)
        start = path[0] - BACK * unit * approach
        pose = hand.point(seeds, start, approach)
        pose = first = None if pose is None else hand.solve(pose, start, approach, closing)
        for place, value, turn in zip(path[::2], values[::2], turns[::2], strict=True):
            if pose is not None:
                pose, spin = pose.copy(), _spin(turn)
                pose[model.jnt_qposadr[joint]] = value
                pose = hand.solve(pose, place, spin @ approach, spin @ closing)
                pose = pose if pose is not None and hand.arm.is_clear(pose) else None
        if pose is not None and first is not None:
            seen = np.vstack([path, start, path[-1] - unit * approach])
            ends = np.array([seen.min(axis=0) - unit, seen.max(axis=0) + unit])
            inward = int(np.abs(front).argmax())  # no deeper than the handle, on the cabinet's side
            ends[int(front[inward] > 0), inward] -= 0.8 * unit * np.sign(front[inward])
            yield Pull(first, values, path, turns, hand.action(ends, bool(turns.any())), radius)


def _spin(angle: float) -> Array:
    cosine, sine = np.cos(angle), np.sin(angle)
    return np.array([[cosine, -sine, 0], [sine, cosine, 0], [0, 0, 1]])


def _opens(hand: Gripping, joint: str, handle: str, pull: Pull) -> bool:
    goal, path = {f"joint.{joint}.pos": [pull.values[-1]] * 2}, pull.path[:, None]
    script = hand.script(1, pull.pose, goal, action=pull.action, handles={joint: handle})
    script.go(path[0], 10, shut=False, speed=0.7)
    script.go(path[0], 4, shut=True)
    for place, turn in zip(path, pull.turns, strict=True):
        script.go(place, 3, shut=True, speed=0.7, turn=turn)
    script.go(path[-1], 4, shut=True, turn=pull.turns[-1])
    miss = abs(script.worlds.truth[0, -1] - pull.values[-1])
    return bool(miss < pull.radius and not script.bumped[0])
