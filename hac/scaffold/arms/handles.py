"""A task in which an arm opens a drawer or a door by its handle."""

import itertools
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import mujoco
import numpy as np

from hac.arrays import Array
from hac.errors import InputError
from hac.mjcf import anatomy
from hac.mjcf.anatomy import HINGE, SLIDE, corners, find, label, moved_by, names, posed
from hac.mjcf.shapes import describe_geom, extent, solid_geoms
from hac.robots.scenes.scenery import is_knob
from hac.runtime.roles.role import rotated
from hac.scaffold.arms.gripping import PERIOD, Gripping
from hac.scaffold.draft import Draft, rounded
from hac.scaffold.importing import limbs

SECONDS = 6.4
HANDLE_WORDS = ("handle", "knob", "pull", "grip")
MOST_SWING = 1.0  # radians
AJAR = 0.35  # how far the fingers are shut, to come down between a handle and its cabinet
BUTTON = 0.05  # metres: the longest travel of one
BACK = 2.5  # how far from the handle the hand starts, in halves of the gripper's span


class Pull(NamedTuple):
    """A way to open a drawer or a door."""

    pose: Array  # in which the open hand starts
    values: Array  # (n,) of the joint, from shut to open
    path: Array  # (n, 3) of the handle
    turns: Array  # (n,) of the hand about the vertical
    action: dict[str, Any]


class Opener:
    """A drawer or a door, and the gripper that is to move it.

    Attributes:
        values, path: (n,) of its joint from shut to open, and (n, 3) of its `handle`.
        opened: the model's pose (nq,) when it is open.
    """

    def __init__(self, hand: Gripping, joint: int, swing: float = MOST_SWING) -> None:
        self.hand, self.joint, self.name = hand, joint, hand.draft.named("joint", joint)
        model = hand.draft.model
        self.hinged, self.position = model.jnt_type[joint] == HINGE, model.jnt_qposadr[joint]
        self.opened = limbs.within_limits(model, posed(model, hand.draft.key).qpos)
        shut = self.opened[self.position]
        travel = 0.85 * max(model.jnt_range[joint] - shut, key=abs)
        travel = float(np.clip(travel, -swing, swing) if self.hinged else travel)
        self.handle = _find_handle(hand, joint, travel)
        self.values = shut + np.linspace(0, travel, 9)
        self.path, self.opened[self.position] = self.follow(self.values)[0], shut + travel

    def follow(self, values: Array) -> tuple[Array, Array]:
        """At values (n,) of the joint: the handle's place (n, 3), and a hand's turn (n,)."""
        model, poses = self.hand.draft.model, np.tile(self.opened, (len(values), 1))
        poses[:, self.position], upward = values, posed(model).xaxis[self.joint, 2]
        path = np.array([posed(model, qpos=each).site(self.handle).xpos for each in poses])
        return path, (values - values[0]) / 2 * upward * (self.hinged and abs(upward) > 0.9)

    def radius(self, pull: Pull) -> float:
        """Within which the joint is at a goal."""
        lever = np.linalg.norm(pull.path[1] - pull.path[0]) / abs(pull.values[1] - pull.values[0])
        return rounded(min(0.4 * self.hand.width / lever, np.ptp(pull.values) / 8))

    def prove(self, pulls: list[Pull], fixes: Iterable[None], from_above: bool = False) -> Pull:
        """The first with which a script opens it."""
        for _, pull in ((fix, pull) for fix in fixes for pull in pulls):
            if self._opens(pull, from_above):
                return pull
        _require_unblocked(self.hand.draft, self.joint, self.values)
        raise InputError(
            f"{self.hand.draft.name}: a scripted pull on {self.handle}{' from above' * from_above} "
            f"does not open {self.name} without a bump. Check the joint's friction and damping, "
            f"the force limit of {self.hand.actuator}, and the room around the handle."
        )

    def prove_from_above(self, pose: Array, action: dict[str, Any], fixes: Iterator[None]) -> Pull:
        """With a hand that points down in a pose (nq,), and grips as a policy will."""
        turns, way = self.follow(self.values)[1], self.path[1] - self.path[0]
        closing, model = self.hand.closing(pose), self.hand.draft.model
        knob = is_knob(model, posed(model), self.joint, self.handle, self.hand.width)
        along = np.arctan2(way[1], way[0]) - np.arctan2(closing[1], closing[0])
        angle = (along + np.pi / 2 * (1 + knob)) % np.pi - np.pi / 2
        pull = Pull(pose, self.values, self.path, turns + angle, action)
        return self.prove([pull], itertools.chain([None], fixes), from_above=True)

    def _opens(self, pull: Pull, from_above: bool) -> bool:
        goal, path = {f"joint.{self.name}.pos": [pull.values[-1]] * 2}, pull.path[:, None]
        tables = {"action": pull.action, "handles": {self.name: self.handle}}
        script, first = self.hand.script(1, pull.pose, goal, **tables), pull.turns[0]
        if from_above:
            script.go(np.column_stack([path[0, :, :2], script.place[:, 2]]), 30, False, turn=first)
        script.go(path[0], 10 + 10 * from_above, shut=AJAR * from_above, speed=0.7, turn=first)
        script.go(path[0], 4, shut=True, turn=first)
        for place, turn in zip(path, pull.turns, strict=True):
            script.go(place, 3, shut=True, speed=0.7, turn=turn)
        script.go(path[-1], 4, shut=True, turn=pull.turns[-1])
        miss = abs(script.batch.qpos[0, self.position] - pull.values[-1])
        return bool(miss < self.radius(pull) and not script.bumped[0])

    def write_handle(self) -> None:
        self.hand.draft.section("handles", "the site by which each joint is moved")
        self.hand.draft.write(self.name, self.handle)


def draft_open(draft: Draft, asked_site: str | None, asked_joint: str | None) -> None:
    joint = _find_joint(draft, asked_joint)
    (hand := Gripping(draft, asked_site)).fit([hand.width])
    opener, seeds = Opener(hand, joint), hand.seeds()
    name, shut = opener.name, opener.values[0]
    ways = [shut + share * (opener.values - shut) for share in (1, 0.75, 0.5)]
    found = (pull for values in ways for pull in _pulls(opener, seeds, values))
    if not (pulls := list(itertools.islice(found, 6))):
        _require_unblocked(draft, joint, opener.values)
        raise InputError(
            f"{draft.name}: the open gripper cannot get around {opener.handle} and follow it, from "
            "the front or from above, without touching something. Move it nearer, or let it stand "
            "out."
        )
    pull = opener.prove(pulls, hand.fixes())
    draft.summary = f"An arm opens {name} to a position, by {opener.handle}."
    hand.write_action(pull.pose, "the open hand before the handle", SECONDS, pull.action)
    opener.write_handle()
    for section, shares in (("start", [0, 0.1]), ("goal", [0.5, 1])):
        ends = np.interp(shares, [0, 1], pull.values[[0, -1]])
        draft.section(section)
        draft.write(f"joint.{name}.pos", np.sort(ends).round(3))
    draft.write("radius", opener.radius(pull), "radians" if opener.hinged else "metres")
    draft.write_hold(5 * PERIOD)


def buttons(draft: Draft) -> list[int]:
    """The scene's short, sprung slides."""
    model = draft.model
    short = (model.jnt_type == SLIDE) & (np.ptp(model.jnt_range, axis=1) < BUTTON)
    sprung = np.flatnonzero(short & (model.jnt_stiffness > 0)).tolist()
    return [joint for joint in sprung if not draft.robot[model.jnt_bodyid[joint]]]


def openable(draft: Draft) -> list[int]:
    """Its other slides and hinges that have a range."""
    found = anatomy.simple_joints(draft.model, ~draft.robot)
    return [j for j in found if draft.model.jnt_limited[j] and j not in buttons(draft)]


def _find_joint(draft: Draft, asked: str | None) -> int:
    model, found = draft.model, openable(draft)
    if asked is not None and find(model, "joint", asked, f"{draft.name}: --joint") in found:
        return int(model.joint(asked).id)
    choices = ", ".join(label(model, "joint", joint) for joint in found)
    if len(found) > 1 or (found and asked is not None):
        raise InputError(f"{draft.name}: name the drawer or the door with --joint: {choices}.")
    if not found:
        raise InputError(
            f"{draft.name} has no drawer or door: a slide or a hinge with a range, which no "
            "actuator drives and which is no sprung button. Add one to the scene."
        )
    return found[0]


def _find_handle(hand: Gripping, joint: int, travel: float) -> str:
    """A site that is named as a handle or lies on one, or else a new one on the foremost."""
    draft, model, data = hand.draft, hand.draft.model, posed(hand.draft.model)
    moved, known = moved_by(model, joint), names(model, "site")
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
        geoms, boxes, places = slim, corners(model, data, slim), data.site_xpos[:, None]
        gaps = np.abs(places.clip(boxes.min(1), boxes.max(1)) - places).max(axis=2).min(axis=1)
        sites = [site for site in sites if gaps[site] < hand.width / 4]
    if sites:
        return known[max(sites, key=lambda site: data.site_xpos[site] @ way)]
    geom = geoms[np.argmax(corners(model, data, geoms).mean(axis=1) @ way)]
    where = f"where {label(model, 'joint', joint)} stands out"
    return draft.add_site("handle", model.geom_bodyid[geom], model.geom_pos[geom], where)


def _require_unblocked(draft: Draft, joint: int, values: Array) -> None:
    """Name what stops a joint in the first half of its way (n,), as a latch or a wall would."""
    model, data = draft.model, posed(draft.model, draft.key)
    ours = moved_by(model, joint)[model.geom_bodyid]
    scenery = ~(draft.robot | np.isin(model.body_rootid, draft.loose))[model.geom_bodyid]
    for value in np.linspace(values[0], values.mean(), 100):
        data.qpos[model.jnt_qposadr[joint]] = value
        mujoco.mj_fwdPosition(model, data)
        for pair in data.contact.geom[data.contact.dist < -2e-3]:
            if ours[pair].sum() == 1 and scenery[pair].all():
                first, second = (describe_geom(model, g) for g in pair[np.argsort(~ours[pair])])
                raise InputError(
                    f"{draft.name}: {label(model, 'joint', joint)} cannot open: at {value:.2g}, "
                    f"{first} meets {second}. hac only pulls a handle, and turns no lever. Take "
                    "the latch out, or add a keyframe in which it is undone and stays so."
                )


def _pulls(opener: Opener, seeds: Array, values: Array) -> Iterator[Pull]:
    """Holds of the handle in which the arm can follow it: aslant, from the front, from above."""
    hand, unit, (path, turns) = opener.hand, opener.hand.width, opener.follow(values)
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
                pose, ways = pose.copy(), np.array([approach, closing])
                pose[opener.position] = value
                pose = hand.solve(pose, place, *rotated(ways, np.cos(turn), np.sin(turn)))
                pose = pose if pose is not None and hand.arm.is_clear(pose) else None
        if pose is not None and first is not None:
            ends = extent(np.vstack([path, start, path[-1] - unit * approach]), unit)
            inward = int(np.abs(front).argmax())  # no deeper than the handle, on the cabinet's side
            ends[int(front[inward] > 0), inward] -= 0.8 * unit * np.sign(front[inward])
            yield Pull(first, values, path, turns, hand.action(ends, bool(turns.any())))
