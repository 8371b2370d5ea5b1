"""Reads out of a task the things that its gripper is to move, and what is asked of each."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from hac.arrays import Array
from hac.errors import InputError, suggest
from hac.mjcf.anatomy import find, free_joint, lineage, posed, robot_bodies
from hac.mjcf.quantities import body_of, parse_quantity
from hac.mjcf.shapes import UP, Surfaces
from hac.robots.description import Description
from hac.robots.scenes.sections import Sections
from hac.robots.scenes.solids import Container, Solid
from hac.robots.schema.parts import Range, Target, Targets
from hac.runtime.sensing import AXES, Quantity

MAX_OBJECTS = 32
PARTS = {"body": (*AXES, "yaw"), "joint": ("pos",), "switch": ("",)}


@dataclass
class Load:
    """A loose body of the goal.

    Attributes:
        entry, term: where its x, y and z begin in the goal, and which of the goal's terms they are.
        turned: whether its yaw follows them.
        lifted: whether its z is given. If not, it is to rest on whatever is there.
        spot: (3,) its goal, in the frame of the container that it is to be `inside`.
    """

    solid: Solid
    entry: int = 0
    term: int = 0
    turned: bool = False
    lifted: bool = False
    upright: bool = False
    inside: Container | None = None
    spot: Array | None = None


class Things:
    """Attributes:
    named: the kind and the name of each thing in the goal: those of quantities, `on`, then `in`.
    loads: the loose ones. `on` has the one under each that rests on another, from the bottom up.
    goals, groups: the entries of the goal, and how many each of its terms has.
    ceiling: the height from which the surface under a goal is looked for.
    """

    def __init__(self, task: Description, sections: Sections) -> None:
        self.model, self.key, self.name = model, *_ = task.compiled, task.key, task.name
        self.action, self.sections = task.action_table, sections
        self.data, self.surfaces = posed(model, self.key), Surfaces(model)
        self.where, keys = f"{task.name}: [goal]", sections.success
        self.site = find(model, "site", self.action.site or "", f"{task.name}: [action] `site`")
        top = self.action.workspace[2][1] if self.action.workspace else np.inf
        self.ceiling = min(top, self.data.site_xpos[self.site, 2] + 1)
        self.named = self._named()
        self.loads = {
            name: Load(Solid.measure(model, self.data, model.body(name).id, self.where))
            for kind, name in self.named
            if kind == "body"
        }
        self.on = _read_on(keys.on, list(self.loads), f"{self.where} `on`")
        for name in dict.fromkeys(keys.inside.values()):
            self._fill(name, [load for load, into in keys.inside.items() if into == name])
        self.goals: Targets = {}
        self.groups: list[int] = []
        for kind, name in self.named:
            self._add_terms(kind, name)
        standing = [name for name, load in self.loads.items() if load.solid.stands or load.turned]
        for name in standing if keys.upright is None else keys.upright:
            if name not in self.loads:
                raise InputError(
                    f"{self.where} `upright`: {name} is no loose object of the goal."
                    + suggest(name, list(self.loads))
                )
            self.loads[name].upright = True

    def _named(self) -> list[tuple[str, str]]:
        model, where, keys = self.model, self.where, self.sections.success
        for each, target in self.sections.goals.items():
            fixed = each.kind == "body" and free_joint(model, each.owner) is None
            if fixed or each.part not in PARTS.get(each.kind, ()):
                raise InputError(
                    f"{where} {each}: a gripper brings loose bodies to an x, y, z and yaw, joints "
                    "to a position, and switches to 0 or 1. Take this out."
                )
            if target.threshold and each.part not in ("yaw", "") and not keys.radius:
                raise InputError(f"{where} needs a `radius`, which holds for each object.")
        named = list(dict.fromkeys(each[:2] for each in self.sections.goals))
        for word, table in (("on", keys.on), ("in", keys.inside)):
            for name in table:
                body = find(model, "body", name, f"{where} `{word}`")
                if free_joint(model, body) is None or robot_bodies(model)[body]:
                    raise InputError(f"{where} `{word}`: {name} is not loose. Give it a freejoint.")
                if set(self._asked(name)) - {"yaw"} or (word == "in" and name in keys.on):
                    raise InputError(f"{where}: {name} has a place, and is `{word}` too. Keep one.")
                named += [("body", name)] * (("body", name) not in named)
        if len(named) > MAX_OBJECTS:
            raise InputError(f"{where} has {len(named)} objects. The limit is {MAX_OBJECTS}.")
        return named

    def _asked(self, name: str, kind: str = "body") -> dict[str, Target]:
        return {q.part: each for q, each in self.sections.goals.items() if q[:2] == (kind, name)}

    def _fill(self, name: str, loads: list[str]) -> None:
        """Give some objects their container, and each a spot in it."""
        where, solids = f"{self.where} `in`", [self.loads[load].solid for load in loads]
        if name in self.sections.success.inside or name in self.on:
            raise InputError(f"{where}: {name} holds others, so it cannot be `in` or `on` itself.")
        container = Container(self.model, self.data, find(self.model, "body", name, where), where)
        (narrow, wide), spots = np.sort(2 * container.half), container.lay_out(solids)
        if spots is None or any(solid.width > narrow or solid.length > wide for solid in solids):
            sizes = ", ".join(f"{solid.width:.3g} by {solid.length:.3g}" for solid in solids)
            raise InputError(
                f"{where}: {name} is too small for {', '.join(loads)}: it is {narrow:.3g} by "
                f"{wide:.3g} m inside, and must hold {sizes} m on its floor. Use a larger one."
            )
        for load, spot in zip(loads, spots, strict=True):
            self.loads[load].inside, self.loads[load].spot = container, spot

    def _add_terms(self, kind: str, name: str) -> None:
        asked, model, where = self._asked(name, kind), self.model, self.where
        if kind != "body":
            self.goals |= {q: t for q, t in self.sections.goals.items() if q[:2] == (kind, name)}
            self.groups.append(1)
            return
        load = self.loads[name]
        load.entry, load.term, load.lifted = len(self.goals), len(self.groups), "z" in asked
        centre = tuple(load.solid.centre.tolist()) if load.solid.centre.any() else ()
        for axis, (low, high) in zip(AXES, self._ranges(name).tolist(), strict=True):
            quantity = parse_quantity(model, f"body.{name}.{axis}", where)._replace(centre=centre)
            self.goals[quantity] = Target(range=(low, high))
        self.groups.append(3)
        if "yaw" not in asked:
            return
        for fault, reason in (
            (load.solid.round, "it is round, so every yaw is the same. Take this out"),
            (not self.action.turn, "the hand cannot turn. Give [action] a `turn`, such as 0.2"),
            (not asked["yaw"].threshold, "it needs its own `threshold`, in radians, such as 0.1"),
            (abs(load.solid.up[0]) > 0.9, "its x axis is vertical. Turn its frame in the MJCF"),
        ):
            if fault:
                raise InputError(f"{where} body.{name}.yaw: {reason}.")
        load.turned = True
        self.goals[parse_quantity(model, f"body.{name}.yaw", where)] = asked["yaw"]
        self.groups.append(1)

    def rise(self, upper: str, lower: str) -> Array:
        """From the centre of an object (3,) to that of another, which rests on it."""
        over, under = self.loads[upper].solid, self.loads[lower].solid
        return np.array([0, 0, under.height - under.lift + over.lift])

    def _ranges(self, name: str) -> Array:
        """The least and the most x, y and z (3, 2) of an object's goal."""
        asked, load = self._asked(name), self.loads[name]
        if name in self.on:
            return self._ranges(self.on[name]) + self.rise(name, self.on[name])[:, None]
        if load.inside:
            middle, axes = load.inside.frame(self.data.xpos, self.data.xmat)
            reach = np.abs(axes[:, :2]) @ load.inside.half + self._travel(load.inside)
            return np.asarray((middle + load.solid.lift * UP)[:, None] + np.outer(reach, [-1, 1]))
        if not {"x", "y"} <= set(asked):
            raise InputError(f"{self.where}: {name} needs both an x and a y.")
        x, y = asked["x"].range, asked["y"].range
        under = self.surfaces.heights(np.array([(a, b) for a in x for b in y]), self.ceiling)
        rests = np.nan_to_num(under) + load.solid.lift
        return np.array([x, y, asked["z"].range if "z" in asked else (min(rests), max(rests))])

    def _travel(self, container: Container) -> float:
        """At most how far a start or a goal takes a container from where the keyframe has it."""
        ranges: list[tuple[Quantity, Range]] = [*self.sections.starts.items()]
        ranges += [(each, target.range) for each, target in self.sections.goals.items()]
        above = lineage(self.model, container.body)
        moving = [r for r in ranges if body_of(self.model, r[0]) in above and r[0].part != "yaw"]
        here = [getattr(self.data, quantity.field)[quantity.address] for quantity, _ in moving]
        ends = [ends for _, ends in moving]
        return float(np.abs(np.reshape(ends, (-1, 2)).T - here).max(initial=0))


def _read_on(on: Mapping[str, str], names: list[str], where: str) -> dict[str, str]:
    """The same table, from the bottom up."""
    for upper, lower in on.items():
        if lower not in names:
            raise InputError(
                f"{where}: {upper} is on {lower}, which has no place.{suggest(lower, names)} Give "
                f'it one, as "body.{lower}.x" and "body.{lower}.y", or put it on another.'
            )
        if sum(each == lower for each in on.values()) > 1:
            raise InputError(f"{where}: two objects are on {lower}, centre over centre. One fits.")
    ordered: dict[str, str] = {}
    while waiting := [upper for upper in on if upper not in ordered]:
        if not (ready := [upper for upper in waiting if on[upper] not in waiting]):
            raise InputError(f"{where} loops: {', '.join(waiting)} would each rest on another.")
        ordered |= {upper: on[upper] for upper in ready}
    return ordered
