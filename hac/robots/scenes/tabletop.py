"""A task's objects: their shapes, where they start and are to go, and whether they are let go."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import mujoco
import numpy as np
from mujoco.batch import Batch

from hac.arrays import Array
from hac.errors import InputError, suggest
from hac.mjcf.anatomy import free_joint, posed, robot_bodies, subtree
from hac.mjcf.shapes import Surfaces, body_points
from hac.robots.worlds.contacts import Collider, geom_mask
from hac.runtime.things import Object
from hac.task.placing import pile, scatter

ROOM = 0.35  # of an object's width, left around it for the fingers
RESTING_SHARE = 1 / 3  # of goals whose range of heights begins on the table


@dataclass
class Solid:
    """A loose body as it stands at the start. Lengths are in metres.

    Attributes:
        centre, half: (3,) of a box around it, in its own frame.
        below, above: how far it reaches from its origin, and `radius` how far sideways.
        width: the least that fingers can take it by from above, along the bearing `narrow`.
    """

    body: int
    centre: Array
    half: Array
    below: float
    above: float
    radius: float
    width: float
    narrow: float
    round: bool

    @classmethod
    def measure(cls, model: mujoco.MjModel, data: mujoco.MjData, body: int, where: str) -> "Solid":
        cloud = body_points(model, data, subtree(model, body)) - data.xpos[body]
        if not len(cloud):
            raise InputError(f"{where}: {model.body(body).name} has no geom that collides.")
        own = cloud @ data.xmat[body].reshape(3, 3)
        turns = np.linspace(0, np.pi, 36, endpoint=False)
        widths = np.ptp(cloud[:, :2] @ [np.cos(turns), np.sin(turns)], axis=0)
        box = (own.max(axis=0) + own.min(axis=0)) / 2, np.ptp(own, axis=0) / 2
        reach = -cloud[:, 2].min(), cloud[:, 2].max(), np.linalg.norm(cloud[:, :2], axis=1).max()
        is_round = bool(widths.max() < 1.1 * widths.min())
        sizes: Any = *map(float, reach), float(widths.min()), turns[widths.argmin()], is_round
        return cls(body, *box, *sizes)

    def require_grip(self, span: float, who: str) -> None:
        if self.width > 0.92 * span:
            raise InputError(
                f"{who} is too wide for the gripper: {self.width:.3g} m at its narrowest, where "
                f"the fingers open {span:.3g} m. Use a smaller object."
            )


def read_on(on: Mapping[str, str], names: list[str], where: str) -> dict[int, int]:
    """For each object that rests on another, that other, from the bottom up."""
    for upper, lower in on.items():
        if lower not in names:
            raise InputError(
                f"{where}: {upper} is on {lower}, which has no place.{suggest(lower, names)} Give "
                f'it one, as "body.{lower}.x" and "body.{lower}.y", or put it on another.'
            )
        if sum(each == lower for each in on.values()) > 1:
            raise InputError(f"{where}: two objects are on {lower}, centre over centre. One fits.")
    ordered: dict[int, int] = {}
    while waiting := [upper for upper in on if names.index(upper) not in ordered]:
        ready = [u for u in waiting if on[u] not in on or names.index(on[u]) in ordered]
        if not ready:
            raise InputError(f"{where} loops: {', '.join(waiting)} would each rest on another.")
        ordered |= {names.index(upper): names.index(on[upper]) for upper in ready}
    return ordered


@dataclass
class Tabletop:
    """Attributes:
    objects: all K, and `solids` the loose ones, by their place among those.
    on: see `read_on`. `lifted` lists those whose goal has a range of heights.
    dofs: (D, 2) each entry of qvel that moves an object, and the most that is at rest.
    bounds: (2, G) of the goal.
    starts: (2, 2) the least and most x and y, for each loose object whose start is drawn.
    on_another, on_a_goal: the shares of objects that start so.
    ceiling: the height from which the surface under a goal is looked for.
    """

    model: mujoco.MjModel
    key: int
    objects: list[Object]
    solids: dict[int, Solid]
    dofs: Array
    on: dict[int, int]
    lifted: list[int]
    bounds: Array
    starts: dict[int, Array]
    on_another: float
    on_a_goal: float
    released: bool
    ceiling: float
    palm: int

    def __post_init__(self) -> None:
        model, robot = self.model, robot_bodies(self.model)
        self.surfaces = Surfaces(model)
        self.hand = geom_mask(model, subtree(model, self.palm))
        data = posed(model, self.key)
        mujoco.mj_collision(model, data)
        self.resting = np.zeros((model.ngeom + 1,) * 2, bool)  # what touches by design
        self.resting[tuple(data.contact.geom.T)] = True
        self.resting[self.hand] = self.hand
        ours = [solid.body for solid in self.solids.values()]
        clutter = [  # loose bodies that are no part of the goal
            (*data.xpos[body, :2], np.linalg.norm(cloud[:, :2] - data.xpos[body, :2], axis=1).max())
            for body in np.flatnonzero(~robot).tolist()
            if body not in ours and free_joint(model, body) is not None
            if len(cloud := body_points(model, data, subtree(model, body)))
        ]
        self.clutter = np.reshape(clutter, (-1, 3))

    def _address(self, index: int) -> int:
        return int(self.model.jnt_qposadr[free_joint(self.model, self.solids[index].body)])

    def _room(self, indices: list[int], share: float) -> Array:
        return np.array([self.solids[n].radius + share * self.solids[n].width for n in indices])

    def rest(self, index: int, place: Array) -> float:
        """The height of an object's origin when it lies on whatever is at an x and y."""
        return self.surfaces.under(np.array([*place[:2], self.ceiling])) + self.solids[index].below

    def _scatter(
        self, ranges: dict[int, Array], others: list[tuple[int, Array]], random: np.random.Generator
    ) -> dict[int, Array] | None:
        """With room for the fingers if there is any, and else only clear of each other."""
        for share in (ROOM, ROOM / 2, 0):
            taken = np.column_stack(
                [
                    np.reshape([at for _, at in others], (-1, 2)),
                    self._room([n for n, _ in others], share),
                ]
            )
            ends = np.reshape([*ranges.values()], (-1, 2, 2))
            if (
                places := scatter(
                    ends, self._room([*ranges], share), np.vstack([taken, self.clutter]), random
                )
            ) is not None:
                return dict(zip(ranges, places, strict=True))
        return None

    def arrange(self, qpos: Array, random: np.random.Generator) -> bool:
        """Draw the starts anew, in one world's qpos. False if they do not fit."""
        at = {index: self._address(index) for index in self.solids}
        others = [(n, qpos[at[n] :][:2]) for n in self.solids if n not in self.starts]
        if (places := self._scatter(self.starts, others, random)) is None:
            return False
        for index, place in places.items():
            qpos[at[index] :][:2] = place
        drawn = list(self.starts)
        piles = pile(len(drawn), self.on_another, 2, random) if self.on_another else {}
        for upper, lower in ((drawn[upper], drawn[lower]) for upper, lower in piles.items()):
            rise = self.solids[lower].above + self.solids[upper].below
            qpos[at[upper] :][:3] = qpos[at[lower] :][:3] + np.array([0, 0, rise])
        return True

    def start(self, batch: Batch, worlds: Array, random: np.random.Generator) -> None:
        for world in worlds:
            self.arrange(batch.qpos[world], random)

    def draw_goal(self, achieved: Array, random: np.random.Generator) -> Array | None:
        """A goal (G,) for a world that starts at `achieved` (G,), or None if none fits."""
        goal = np.asarray(random.uniform(*self.bounds))
        first = [each.goal for each in self.objects]
        ranges = {n: self.bounds[:, first[n] :][:, :2] for n in self.solids if n not in self.on}
        starts = {n: achieved[first[n] :][:2] for n in self.solids}
        fixed: dict[int, Array] = {}
        for index in list(ranges) if self.on_a_goal else ():
            other = list(starts)[random.integers(len(starts))]
            inside = (starts[other].clip(*ranges[index]) == starts[other]).all()
            used = any((starts[other] == place).all() for place in fixed.values())
            apart = (starts[other] != starts[index]).any()
            if random.random() < self.on_a_goal and inside and apart and not used:
                fixed[index] = starts[other]
                del ranges[index]
        in_the_way = [*starts.items()] if len(starts) > 1 else []
        places = self._scatter(ranges, [*fixed.items(), *in_the_way], random)
        if (
            places := self._scatter(ranges, [*fixed.items()], random) if places is None else places
        ) is None:
            return None
        for index, place in (places | fixed).items():
            low, wanted = self.bounds[0, first[index] + 2], goal[first[index] + 2]
            rest = self.rest(index, place)
            lies = low < rest + self.solids[index].width / 4 and random.random() < RESTING_SHARE
            height = max(wanted, rest) if index in self.lifted and not lies else rest
            goal[first[index] :][:3] = *place, height
        for upper, lower in self.on.items():
            rise = self.solids[lower].above + self.solids[upper].below
            goal[first[upper] :][:3] = goal[first[lower] :][:3] + np.array([0, 0, rise])
        return goal

    def draw_goals(self, achieved: Array, random: np.random.Generator, test: bool) -> Array:
        goals = []
        for each in achieved:
            while (goal := self.draw_goal(each, random)) is None:  # it is known that they can fit
                pass
            goals.append(goal)
        return np.reshape(goals, achieved.shape)

    def feel(self, collider: Collider, world: int) -> tuple[bool, bool]:
        """Whether the robot touches itself or anything fixed, and whether all is let go of."""
        pairs = collider.touching(world)
        ours = collider.robot[pairs].sum(axis=1)
        hard = (ours == 2) | collider.fixed[pairs].any(axis=1)
        bumped = ((ours > 0) & hard & ~self.resting[pairs[:, 0], pairs[:, 1]]).any()
        speeds = np.abs(collider.batch.qvel[world, self.dofs[:, 0].astype(int)])
        return bool(bumped), not collider.handles_anything(pairs) and (
            speeds < self.dofs[:, 1]
        ).all()

    def require_possible(self, radius: float, where: str) -> None:
        """Refuse objects that do not fit, goals over nothing, and towers that cannot stand."""
        model, random = self.model, np.random.default_rng(0)
        data, count = posed(model, self.key), len(self.solids)
        for _ in range(10):
            if not self.arrange(data.qpos, random):
                raise InputError(
                    f"{where}: [start]: {count} objects do not fit in their ranges without "
                    "overlapping. Widen the ranges, or use fewer objects."
                )
            achieved = np.zeros(self.bounds.shape[1])
            for index in self.solids:
                achieved[self.objects[index].goal :][:3] = data.qpos[self._address(index) :][:3]
            if (goal := self.draw_goal(achieved, random)) is None:
                raise InputError(
                    f"{where}: [goal]: {count} objects do not fit in their ranges without "
                    "overlapping. Widen the ranges, use fewer objects, or stack them with `on`."
                )
            if not np.isfinite(goal).all():
                raise InputError(f"{where}: [goal] reaches over the edge of the table. Narrow it.")
        if self.on:
            self._require_standing(data, np.asarray(goal), radius, f"{where}: [goal] `on`")

    def _require_standing(
        self, data: mujoco.MjData, goal: Array, radius: float, where: str
    ) -> None:
        model, wanted = copy_without_robot(self.model), {}
        for index in self.solids:
            wanted[index] = goal[self.objects[index].goal :][:3]
            # No hand is exact, and a ball would balance on a ball if it were.
            error = 0.05 * self.solids[index].width * (index in self.on) * (-1) ** index
            data.qpos[self._address(index) :][:3] = wanted[index] + [error, 0, 0]
        for upper in self.on:
            if (top := wanted[upper][2]) > self.ceiling:
                raise InputError(
                    f"{where}: {self.objects[upper].name} would be {top:.3g} m high, and the "
                    f"hand goes up to {self.ceiling:.3g}. Build lower, or raise the `workspace`."
                )
        mujoco.mj_step(model, data, round(1.5 / model.opt.timestep))
        for upper, lower in self.on.items():
            if np.linalg.norm(data.qpos[self._address(upper) :][:3] - wanted[upper]) > radius:
                raise InputError(
                    f"{where}: the tower cannot stand: {self.objects[upper].name} falls "
                    f"off {self.objects[lower].name}. Put flat, wide objects at the bottom."
                )


def copy_without_robot(model: mujoco.MjModel) -> mujoco.MjModel:
    """One in which the robot touches nothing."""
    model = model.__copy__()
    robot = robot_bodies(model)
    for masks, bodies in (("geom", model.geom_bodyid), ("body", np.arange(model.nbody))):
        getattr(model, f"{masks}_contype")[robot[bodies]] = 0
        getattr(model, f"{masks}_conaffinity")[robot[bodies]] = 0
    return model
