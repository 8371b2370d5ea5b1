"""A MujocoTask from a TOML file that names quantities of a model."""

from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, NamedTuple

import msgspec
import mujoco
import numpy as np
from mujoco.batch import Batch

from hac.arrays import Array
from hac.errors import InputError, suggest
from hac.robots.task import MujocoTask, compile_model
from hac.settings import Positive, Settings, check, read_file
from hac.sim.goals import GoalSpace
from hac.sim.physics import GYMNASIUM_MODELS
from hac.sim.task import Point

FORMS = "joint.NAME.pos|vel, body.NAME.x|y|z, site.NAME.x|y|z or sensor.NAME.INDEX"


class TaskFile(Settings):
    model: str
    substeps: Annotated[int, msgspec.Meta(ge=1, le=10_000)]
    max_steps: Annotated[int, msgspec.Meta(ge=1, le=1_000_000)]
    goal: dict[str, Any]
    start: dict[str, Any] = msgspec.field(default_factory=dict)
    subgoal: dict[str, Any] = msgspec.field(default_factory=dict)
    settings: dict[str, dict[str, Any]] = msgspec.field(default_factory=dict)


class Start(Settings):
    range: tuple[float, float]

    def __post_init__(self) -> None:
        if self.range[0] > self.range[1]:
            raise ValueError(f"the range {list(self.range)} is reversed: put the lower end first")


class Target(Start):
    threshold: Positive


class Quantity(NamedTuple):
    """One number of the simulation: `batch.<field>[world][address]`."""

    kind: str
    name: str
    part: str
    field: str
    address: tuple[int, ...]

    def view(self, batch: Batch) -> Array:
        return batch.bind(self.field)[(slice(None), *self.address)]


def read_toml_task(path: Path) -> MujocoTask:
    file = check(read_file(path), TaskFile, str(path))
    name = file.model.replace("\\", "/")
    folder = GYMNASIUM_MODELS if name.startswith("gymnasium:") else path.parent
    model = compile_model(folder / name.removeprefix("gymnasium:"), str(path))
    starts = _section(path, model, "start", file.start, Start)
    goals = _section(path, model, "goal", file.goal, Target)
    subgoals = _section(path, model, "subgoal", file.subgoal, Target)
    if not goals:
        raise InputError(f"{path}: [goal] must name at least one quantity: {FORMS}.")
    for quantity in starts:
        if quantity.kind != "joint":
            raise InputError(f"{path}: [start] {'.'.join(quantity[:3])}: only joints can be set.")

    def start(batch: Batch, worlds: Array, random: np.random.Generator) -> None:
        for quantity, entry in starts.items():
            quantity.view(batch)[worlds] = random.uniform(
                entry.range[0], entry.range[1], len(worlds)
            )

    extra = [quantity for quantity in subgoals if quantity not in goals]
    named = [*extra, *goals]
    entries = {quantity: index - len(named) for index, quantity in enumerate(named)}
    return MujocoTask(
        model=model,
        substeps=file.substeps,
        max_steps=file.max_steps,
        start=start,
        observe=lambda batch: np.column_stack([batch.qpos, batch.qvel, *_views(extra)(batch)]),
        achieve=lambda batch: np.column_stack(_views(list(goals))(batch)),
        goal=_space(goals, entries),
        subgoal=_space(subgoals, entries) if subgoals else None,
        settings=file.settings,
        points=_points(entries),
        joints={entry: key.name for key, entry in entries.items() if key.field == "qpos"},
    )


def _views(quantities: list[Quantity]) -> Callable[[Batch], list[Array]]:
    return lambda batch: [quantity.view(batch) for quantity in quantities]


def _space(targets: dict[Quantity, Target], entries: dict[Quantity, int]) -> GoalSpace:
    return GoalSpace(
        low=[target.range[0] for target in targets.values()],
        high=[target.range[1] for target in targets.values()],
        threshold=[target.threshold for target in targets.values()],
        entries=[entries[quantity] for quantity in targets],
    )


def _points(entries: dict[Quantity, int]) -> list[Point]:
    places: dict[str, dict[str, int]] = {}
    for quantity, entry in entries.items():
        if quantity.kind in ("body", "site"):
            places.setdefault(f"{quantity.kind}.{quantity.name}", {})[quantity.part] = entry
    return [Point(at.get("x"), at.get("y"), at.get("z"), name) for name, at in places.items()]


def _section(
    path: Path, model: mujoco.MjModel, section: str, table: dict[str, Any], kind: type[Start]
) -> dict[Quantity, Any]:
    entries = {}
    for key, value in _flatten(table):
        where = f"{path}: [{section}] {key}"
        quantity = _quantity(model, key, where)
        if quantity in entries:
            raise InputError(f"{where}: is given twice.")
        entries[quantity] = check(
            value if isinstance(value, dict) else {"range": value}, kind, where
        )
    return entries


def _flatten(table: dict[str, Any], prefix: str = "") -> list[tuple[str, Any]]:
    """TOML reads a dotted key without quotes as tables within tables."""
    pairs = []
    for key, value in table.items():
        name = prefix + key
        last = name.rpartition(".")[2]
        complete = name.count(".") >= 2 and (last in ("pos", "vel", *"xyz") or last.isdigit())
        if isinstance(value, dict) and value and not complete and "range" not in value:
            pairs += _flatten(value, name + ".")
        else:
            pairs.append((name, value))
    return pairs


def _quantity(model: mujoco.MjModel, key: str, where: str) -> Quantity:
    kind, _, rest = key.partition(".")
    name, _, part = rest.rpartition(".")
    counts = {"joint": model.njnt, "body": model.nbody, "site": model.nsite}
    counts["sensor"] = model.nsensor
    if kind not in counts or not name:
        raise InputError(f"{where}: a quantity is {FORMS}.")
    find = getattr(model, kind)
    names = [find(index).name for index in range(counts[kind]) if find(index).name]
    if name not in names:
        raise InputError(
            f"{where}: the model has no {kind} {name!r}.{suggest(name, names)} "
            f"It has: {', '.join(names) or 'none'}."
        )
    found = find(name)
    if kind == "joint" and part in ("pos", "vel"):
        if int(found.type[0]) < int(mujoco.mjtJoint.mjJNT_SLIDE):
            raise InputError(f"{where}: only a hinge or a slide has one {part}. Name its body.")
        address = found.qposadr if part == "pos" else found.dofadr
        return Quantity(kind, name, part, f"q{part}", (int(address[0]),))
    if kind in ("body", "site") and part in ("x", "y", "z"):
        field = "xpos" if kind == "body" else "site_xpos"
        return Quantity(kind, name, part, field, (found.id, "xyz".index(part)))
    if kind == "sensor" and part.isdecimal():
        if int(part) >= found.dim[0]:
            raise InputError(f"{where}: this sensor's indices run from 0 to {found.dim[0] - 1}.")
        return Quantity(kind, name, part, "sensordata", (int(found.adr[0]) + int(part),))
    raise InputError(f"{where}: a quantity is {FORMS}.")
