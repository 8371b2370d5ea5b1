"""The table that an arm works on: its level stretches, and blocks to put there."""

import itertools
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from hac.arrays import Array
from hac.mjcf.anatomy import PLANE, corners, outline, posed
from hac.mjcf.shapes import Surfaces, body_points, fixed_geoms, furniture
from hac.scaffold.arms.arm import Kinematics
from hac.scaffold.draft import Draft, rounded
from hac.scaffold.importing import mending

DOWN = np.array([0, 0, -1.0])
SQUARE = np.array(list(itertools.product((-1, 1, 0), repeat=2)))  # its middle comes last
DISTANCES = (0.55, 0.48, 0.62, 0.41, 0.7, 0.34, 0)  # from the shoulder, in reaches: the best first
DENSITY, WOOD = 500, (0.6, 0.45, 0.3, 1)  # kg/m³, and the colour


def add_table(draft: Draft) -> None:
    """A floor, unless the scene has one or a table."""
    model, arm = draft.model, Kinematics(draft)
    fixed = fixed_geoms(model)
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
        apart = ~arm.robot & (model.body_rootid != model.body_rootid[arm.body])
        self.boxes = corners(model, data, furniture(model, apart))
        self.boxes = self.boxes if avoid is None else np.vstack([self.boxes, avoid])
        highest = [body_points(model, data, model.body_rootid == b)[:, 2].max() for b in bodies]
        tops = np.column_stack([data.xipos[bodies, :2], highest])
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
        line = [shoulder + far * self.arm.reach * self.sides[side] for far in DISTANCES]
        line = self.own * (side == 0) + line
        for middle in (place + shift * np.array([-y, x]) for place in line for shift in aside):
            places = middle.round(2) + half * SQUARE
            heights = self.surfaces.heights(places, self.sky).tolist()
            level = np.ptp(heights if self.height is None else [*heights, self.height]) < 1e-3
            if level and is_clear(places, self.boxes, heights[0], self.sky):
                yield places, heights[0]


def is_clear(places: Array, boxes: Array, table: float, sky: float) -> bool:
    """Whether no box, by its corners (n, 8, 3), is in the air over a rectangle of places (m, 2)."""
    for box in boxes[(boxes[..., 2].max(1) >= table + 1e-3) & (boxes[..., 2].min(1) <= sky)]:
        edges = (box[[1, 2, 4]] - box[0])[:, :2]
        across = np.vstack([np.eye(2), edges[:, ::-1] * [1, -1]]).T  # one of these would part them
        ours, theirs = places @ across, box[:, :2] @ across
        if not ((ours.min(0) > theirs.max(0)) | (ours.max(0) < theirs.min(0))).any():
            return False
    return True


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
