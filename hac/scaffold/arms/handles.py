"""A task in which an arm opens a drawer or a door by its handle."""

import itertools
from collections.abc import Iterator
from typing import Any

import numpy as np

from hac.arrays import Array
from hac.errors import InputError
from hac.mjcf.anatomy import HINGE, find, label, names, posed, solid_geoms, subtree
from hac.mjcf.shapes import points
from hac.robots.task import MujocoTask
from hac.scaffold.arms.gripping import PERIOD, Gripping, write_action
from hac.scaffold.arms.script import Script
from hac.scaffold.draft import Draft, rounded
from hac.scaffold.importing import limbs, mending

STEPS = 80
HANDLE_WORDS = ("handle", "knob", "pull", "grip")
MOST_SWING = 1.0  # radians
BACK = 2.5  # how far from the handle the hand starts, in halves of the gripper's span


def draft_open(draft: Draft, asked_site: str | None, asked_joint: str | None) -> None:
    joint = _find_joint(draft, asked_joint)
    hand, name = Gripping(draft, asked_site), draft.named("joint", joint)
    hand.fit(hand.width, hand.width)
    model = draft.model
    hinged, shut = model.jnt_type[joint] == HINGE, hand.seeds()[0][model.jnt_qposadr[joint]]
    travel = max(model.jnt_range[joint] - shut, key=abs)
    travel = float(np.clip(0.85 * travel, -MOST_SWING, MOST_SWING) if hinged else 0.85 * travel)
    handle = _find_handle(draft, joint, travel)
    hand.look_again()
    plans = [
        plan
        for share in (1, 0.75, 0.5)
        for plan in _plans(hand, joint, handle, shut, share * travel)
    ]
    if not plans:
        raise InputError(
            f"{draft.name}: the open gripper cannot get around {handle} and follow it, from the "
            "front or from above, without touching something. Move it nearer, or let it stand out."
        )
    for _ in hand.fixes():
        if plan := next((plan for plan in plans[:6] if _opens(hand, name, handle, plan)), None):
            break
    else:
        raise InputError(
            f"{draft.name}: a scripted pull on {handle} does not open {name}. Check the joint's "
            f"friction and damping, the force limit of {hand.actuator}, and the handle's width."
        )
    keyframe, substeps = mending.add_keyframe(draft, plan["pose"], "ready"), draft.substeps(PERIOD)
    period = substeps * model.opt.timestep
    draft.summary = f"An arm opens {name} to a position, by {handle}."
    draft.write("keyframe", keyframe, "the open hand before the handle")
    draft.write("substeps", substeps, f"{1 / period:.3g} actions a second")
    draft.write("max_steps", STEPS, f"{STEPS * period:.3g} seconds")
    write_action(draft, plan["action"])
    draft.section("[handles]", "the site by which each joint is moved")
    draft.write(name, handle)
    draft.section("[start]")
    draft.write(f"joint.{name}.pos", np.sort(shut + plan["travel"] * np.array([0, 0.1])).round(3))
    draft.section("[goal]")
    draft.write(f"joint.{name}.pos", np.sort(shut + plan["travel"] * np.array([0.5, 1])).round(3))
    draft.write("radius", plan["radius"], "radians" if hinged else "metres")
    draft.write("hold", 5, f"for {5 * period:.2g} s")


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


def _path(draft: Draft, joint: int, site: int, pose: Array, values: Array) -> Array:
    """Where a site is (n, 3) at each of a joint's values."""
    poses = np.tile(pose, (len(values), 1))
    poses[:, draft.model.jnt_qposadr[joint]] = values
    return np.array([posed(draft.model, qpos=each).site_xpos[site] for each in poses])


def _find_handle(draft: Draft, joint: int, travel: float) -> str:
    """A site that the joint moves, or a new one on the geom that stands out the most."""
    model, data = draft.model, posed(draft.model)
    moved = subtree(model, model.jnt_bodyid[joint])
    sites = [
        name for n, name in enumerate(names(model, "site")) if name and moved[model.site_bodyid[n]]
    ]
    named = [name for name in sites if any(word in name.lower() for word in HANDLE_WORDS)]
    if named or len(sites) == 1:
        return (named or sites)[0]
    geoms = solid_geoms(model, moved)
    if not len(geoms):
        raise InputError(f"{draft.name}: no part of {label(model, 'joint', joint)} collides.")
    way = data.xaxis[joint]
    if model.jnt_type[joint] == HINGE:
        way = np.cross(way, data.subtree_com[model.jnt_bodyid[joint]] - data.xanchor[joint])
    fronts = [
        np.sign(travel) * points(model, data, geoms[[n]]).mean(axis=0) @ way
        for n in range(len(geoms))
    ]
    geom, name = geoms[np.argmax(fronts)], draft.unused("site", "handle")
    spec = draft.edit(f"the site {name}, where {label(model, 'joint', joint)} stands out")
    spec.bodies[model.geom_bodyid[geom]].add_site(name=name, pos=model.geom_pos[geom], group=4)
    draft.recompile()
    return name


def _plans(
    hand: Gripping, joint: int, handle: str, shut: float, travel: float
) -> Iterator[dict[str, Any]]:
    """Holds of the handle in which the arm can follow it: aslant, from the front, from above."""
    draft, seeds, unit = hand.draft, hand.seeds(), hand.width
    model, values = draft.model, shut + travel * np.linspace(0, 1, 9)
    path = _path(draft, joint, model.site(handle).id, seeds[0], values)
    hinged, axis = model.jnt_type[joint] == HINGE, posed(model).xaxis[joint]
    swings = (values - shut) * axis[2] * (hinged and abs(axis[2]) > 0.9)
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
        pointing = (hand.solve(seed, start, approach, closing, turned=False) for seed in seeds)
        pose = next((each for each in pointing if each is not None), None)
        pose = first = None if pose is None else hand.solve(pose, start, approach, closing)
        for place, value, swing in zip(path[::2], values[::2], swings[::2], strict=True):
            if pose is not None:
                pose, spin = pose.copy(), _spin(swing / 2)
                pose[model.jnt_qposadr[joint]] = value
                pose = hand.solve(pose, place, spin @ approach, spin @ closing)
                pose = pose if pose is not None and hand.arm.is_clear(pose) else None
        if pose is not None and first is not None:
            seen = np.vstack([path, start, path[-1] - unit * approach])
            ends = np.array([seen.min(axis=0) - unit, seen.max(axis=0) + unit])
            inward = int(np.abs(front).argmax())  # no deeper than the handle, on the cabinet's side
            ends[int(front[inward] > 0), inward] -= 0.8 * unit * np.sign(front[inward])
            lever = np.linalg.norm(path[1] - path[0]) / abs(values[1] - values[0])
            plan = {
                "pose": first,
                "path": path,
                "swings": swings / 2,
                "travel": travel,
                "goal": values[-1],
            }
            yield plan | {
                "action": hand.action(ends, bool(swings.any())),
                "radius": rounded(min(0.4 * unit / lever, abs(travel) / 8)),
            }


def _spin(angle: float) -> Array:
    cosine, sine = np.cos(angle), np.sin(angle)
    return np.array([[cosine, -sine, 0], [sine, cosine, 0], [0, 0, 1]])


def _opens(hand: Gripping, joint: str, handle: str, plan: dict[str, Any]) -> bool:
    draft, spec = hand.draft, hand.draft.spec.copy()  # type: ignore[union-attr]
    spec.add_key(name=(keyframe := draft.unused("key", "trial")), qpos=plan["pose"])
    task = MujocoTask(
        name=draft.name,
        model=spec,
        keyframe=keyframe,
        substeps=draft.substeps(PERIOD),
        max_steps=1000,
        action=plan["action"],
        handles={joint: handle},
        goal={f"joint.{joint}.pos": [plan["goal"]] * 2, "radius": 1e-6},
    ).laid_out()
    script, path = Script(task, 1), plan["path"][:, None]
    script.go(path[0], 10, shut=False, speed=0.7)
    script.go(path[0], 4, shut=True)
    for place, swing in zip(path, plan["swings"], strict=True):
        script.go(place, 3, shut=True, speed=0.7, turn=swing)
    script.go(path[-1], 4, shut=True, turn=plan["swings"][-1])
    return bool(
        abs(script.worlds.truth[0, -1] - plan["goal"]) < plan["radius"] and not script.bumped[0]
    )
