"""The table that an arm works on: its level stretches, and blocks to put there."""

import itertools
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from hac.arrays import Array
from hac.mjcf.anatomy import HEIGHTS, PLANE, corners, free_joint, outline, posed, solid_geoms
from hac.mjcf.shapes import Surfaces, body_points
from hac.scaffold.arms.arm import Kinematics
from hac.scaffold.draft import Draft, rounded
from hac.scaffold.importing import mending

DOWN = np.array([0, 0, -1.0])
SQUARE = np.array(list(itertools.product((-1, 1, 0), repeat=2)))  # its middle comes last
DISTANCES = (0.55, 0.48, 0.62, 0.41, 0.7, 0.34, 0)  # from the shoulder, in reaches: the best first
DENSITY = 500  # kg/m³, as of wood


def add_table(draft: Draft) -> None:
    """A floor, unless the scene has one or a table."""
    model, arm = draft.model, Kinematics(draft)
    fixed = solid_geoms(model, model.body_treeid < 0)
    apart = fixed[model.body_rootid[model.geom_bodyid[fixed]] != model.body_rootid[arm.body]]
    if (model.geom_rbound[apart] > 0.2 * arm.reach).any() or PLANE in model.geom_type[fixed]:
        return
    height = min(0, arm.shoulder[2] - 0.05 * arm.reach)
    if 2 not in arm.axes:  # the floor must come up to the hand
        height = outline(model, posed(model, qpos=arm.base), arm.robot)[:, 2].min()
        height -= 0.01 * arm.reach
    elif arm.places[:, 2].mean() < arm.shoulder[2] - 0.3 * arm.reach:  # it hangs
        height = arm.shoulder[2] - 0.7 * arm.reach
    draft.add_floor(round(height, 3))
    mending.free_jammed_links(draft)


class Table:
    """What is fixed around an arm in a pose (nq,), and the loose `bodies` that lie on it.

    Attributes:
        sides: (4, 2) the directions in which to look: first where the bodies or the hand are.
        boxes: (n, 8, 3) the corners of a box around each geom of furniture, and those to `avoid`.
        height: of what the bodies lie on, or None.
    """

    def __init__(
        self, arm: Kinematics, pose: Array, bodies: list[int], avoid: Array | None = None
    ) -> None:
        model, data = arm.model, posed(arm.model, qpos=pose)
        self.arm, self.surfaces = arm, Surfaces(model)
        fittings = [
            b != model.body_rootid[arm.body] and free_joint(model, b) is None
            for b in model.body_rootid
        ]
        geoms = solid_geoms(model, np.array(fittings) & ~arm.robot)
        self.boxes = corners(model, data, geoms[~np.isin(model.geom_type[geoms], (PLANE, HEIGHTS))])
        self.boxes = self.boxes if avoid is None else np.vstack([self.boxes, avoid])
        clouds = [body_points(model, data, model.body_rootid == body) for body in bodies]
        tops = [
            np.append(data.xipos[b, :2], c[:, 2].max()) for b, c in zip(bodies, clouds, strict=True)
        ]
        self.own = [np.mean(tops, axis=0)[:2]] if bodies else []
        self.sky = tops[0][2] if bodies else arm.shoulder[2] + 0.5 * arm.reach
        self.height = self.surfaces.under(tops[0]) if bodies else None
        x, y = (self.own or [arm.place(pose)[:2]])[0] - arm.shoulder[:2]
        bearings = np.pi / 2 * (np.rint(np.arctan2(y, x) / (np.pi / 2)) + np.array([0, 1, -1, 2]))
        self.sides = np.column_stack([np.cos(bearings), np.sin(bearings)])

    def level(
        self, side: int, half: Array | float, aside: Iterable[float] = (0,)
    ) -> Iterator[tuple[Array, float]]:
        """Level rectangles with a half size (2,): the places (9, 2) of `SQUARE`, and a height.

        Their middles lie each of so many metres `aside` from a line out of the shoulder.
        """
        shoulder, (x, y) = self.arm.shoulder[:2], self.sides[side]
        line = self.own * (side == 0) + [
            shoulder + far * self.arm.reach * self.sides[side] for far in DISTANCES
        ]
        for middle in (place + shift * np.array([-y, x]) for place in line for shift in aside):
            places = middle.round(2) + half * SQUARE
            heights = [self.surfaces.under(np.append(place, self.sky)) for place in places]
            level = np.ptp(heights if self.height is None else [*heights, self.height]) < 1e-3
            if level and not any(
                stands_on(box, places, heights[0], self.sky) for box in self.boxes
            ):
                yield places, heights[0]


def stands_on(box: Array, places: Array, table: float, sky: float) -> bool:
    """Whether a box, by its corners (8, 3), is in the air over a rectangle of places (n, 2)."""
    if box[:, 2].max() < table + 1e-3 or box[:, 2].min() > sky:
        return False
    edges = (box[[1, 2, 4]] - box[0])[:, :2]
    across = np.vstack([np.eye(2), edges[:, ::-1] * [1, -1]]).T  # one of these would part them
    ours, theirs = places @ across, box[:, :2] @ across
    return not ((ours.min(0) > theirs.max(0)) | (ours.max(0) < theirs.min(0))).any()


def block(draft: Draft, name: str, half: Array, place: Array, table: float) -> dict[str, Any]:
    """A [[box]] of wood with half sizes (3,), which lies at a place (2,)."""
    return {
        "name": draft.unused("body geom joint", name),
        "size": half.tolist(),
        "pos": np.round([*place, table + half[2]], 4).tolist(),
        "mass": max(rounded(DENSITY * 8 * half.prod()), 0.001),
    }


def write_boxes(draft: Draft, boxes: list[dict[str, Any]], why: str) -> None:
    for box in boxes:
        draft.section("box", repeated=True)
        for key, value in box.items():
            draft.write(key, value, f"half sizes: {why}" * (key == "size"))
