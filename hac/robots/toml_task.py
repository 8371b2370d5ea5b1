"""A MujocoTask from a TOML file that names quantities of a model."""

from pathlib import Path
from typing import Annotated, Any

import msgspec
import mujoco
import numpy as np

from hac.arrays import Array
from hac.errors import InputError
from hac.robots.anatomy import find, free_joint, hand_sites, posed, robot_bodies
from hac.robots.maze import FloorPlan
from hac.robots.model import locate
from hac.robots.parts import Maze, read_part, require_order
from hac.robots.quantities import AXES, FORMS, Quantity, Reader, parse_quantity, read_section
from hac.robots.task import MujocoTask, build_model
from hac.settings import NonNegative, Positive, Settings, check, merge, read_file
from hac.sim.goals import GoalSpace
from hac.sim.task import Point, Walker

Steps = Annotated[int, msgspec.Meta(ge=1, le=1_000_000)]
Table = dict[str, Any]


class TaskFile(Settings):
    model: str
    substeps: Annotated[int, msgspec.Meta(ge=1, le=10_000)]
    max_steps: Steps
    goal: Table
    start: Table = {}
    subgoal: Table = {}
    settings: dict[str, Table] = {}
    keyframe: str | None = None
    action: Table | None = None
    fail: Table | None = None
    randomise: Table | None = None
    box: Annotated[list[Table], msgspec.Meta(max_length=1000)] = []
    maze: Table | None = None


class Nearness(Settings):
    """The keys of [subgoal] that are not quantities."""

    radius: Positive | None = None


class Success(Nearness):
    """And those of [goal]."""

    min_distance: NonNegative | None = None
    hold: Steps | None = None


class Target(Settings):
    range: tuple[float, float]
    threshold: Positive | None = None

    def __post_init__(self) -> None:
        require_order(self.range)


Targets = dict[Quantity, Target]


def read_toml_task(path: Path) -> MujocoTask:
    name, values = str(path), read_file(path)
    fail = values.get("fail")  # apart, since its ranges may be endless
    file = check(values | ({"fail": {}} if isinstance(fail, dict) else {}), TaskFile, name)
    source = locate(file.model, path.parent, f"{name}: `model`")
    model = build_model(source, file.box, file.maze, name)
    goals, success = _targets(model, file.goal, Success, f"{name}: [goal]")
    subgoals, nearness = _targets(model, file.subgoal, Nearness, f"{name}: [subgoal]")
    starts = list(read_section(model, file.start, f"{name}: [start]", lambda *_: None))
    if file.maze is not None:
        goals = _maze_goals(model, file.maze, [*starts, *goals], success, name) | goals
    if not goals:
        raise InputError(f"{name}: [goal] must name at least one quantity: {FORMS}.")

    # A file with none of the later keys keeps the state that its runs were trained on.
    later = bool(
        set(values) - {"model", "substeps", "max_steps", "goal", "start", "subgoal", "settings"}
        or (success, nearness) != (Success(), Nearness())
        or file.model.startswith("menagerie:")
        or any(quantity.kind != "joint" for quantity in starts)
        or any(quantity.part in ("yaw", "tilt") for quantity in [*goals, *subgoals])
    )
    body = _placed_body(goals) if later else None
    goals = dict(sorted(goals.items(), key=lambda item: _rank(item[0], body)))
    robot = robot_bodies(model)
    is_object = body is not None and not robot[body]
    hand = _hand(model, file, robot, name) if is_object or "site" in (file.action or {}) else []
    extra = [] if list(goals) == hand else list(hand)
    if is_object:
        extra.append(parse_quantity(model, f"body.{model.body(body).name}.z", name))
    extra += [quantity for quantity in starts if quantity.derived]  # such as a mocap body's place
    extra = [q for q in dict.fromkeys([*extra, *subgoals]) if q not in goals or q in hand]
    # Targets and delayed actions come between what is observed and what is achieved.
    first = model.nq + model.nv if later else -len(extra) - len(goals)
    entries = {quantity: first + index for index, quantity in enumerate(extra)}
    entries |= {quantity: index - len(goals) for index, quantity in enumerate(goals)}

    task = MujocoTask(
        name=name,
        model=model,
        substeps=file.substeps,
        max_steps=file.max_steps,
        start=file.start,
        observe=Reader(extra, ("qpos", "qvel")),
        achieve=Reader(list(goals)),
        derived=any(quantity.derived for quantity in entries),
        goal=_space(model, goals, success, entries),
        subgoal=_space(model, subgoals, nearness, entries) if subgoals else None,
        keyframe=file.keyframe,
        hold=success.hold,
        min_distance=success.min_distance,
        action=file.action or ({} if later else None),
        fail=fail,
        randomise=file.randomise,
        boxes=file.box,
        maze=file.maze,
        settings=merge({"hac": {"planner": True}} if file.maze else {}, file.settings),
        points=_points({quantity: entries[quantity] for quantity in [*goals, *subgoals]}),
        joints={entry: q.name for q, entry in entries.items() if q.part == "pos"},
    )
    if is_object and body is not None:
        task.camera = _facing_the_robot(model, task.goal, robot, body)
    if is_object and hand:
        placed = [q for q in goals if (q.kind, q.owner) == ("body", body) and q.part in AXES]
        task.hand = [entries[quantity] for quantity in hand[: len(placed)]]
    elif body is not None and robot[body]:
        task.navigation = True
        if (joint := free_joint(model, body)) is not None:
            task.walker = _walker(model, joint, entries)
    return task


def _targets(
    model: mujoco.MjModel, table: Table, kind: type[Nearness], where: str
) -> tuple[Targets, Any]:
    """A section's quantities, and its other keys."""
    kinds = ("joint", "body", "site", "sensor")
    plain = {key: value for key, value in table.items() if "." not in key and key not in kinds}
    keys = check(plain, kind, where)

    def read(value: Any, where: str) -> Target:
        value = [value] * 2 if isinstance(value, int | float) else value
        target = check(value if isinstance(value, dict) else {"range": value}, Target, where)
        if keys.radius and target.threshold:
            raise InputError(f"{where}: has a `threshold`, and the section a `radius`. Keep one.")
        if not (keys.radius or target.threshold):
            raise InputError(
                f"{where}: needs a `threshold`, as in {{ range = {list(target.range)}, "
                "threshold = 0.05 }, or else the section needs a `radius`."
            )
        return target

    named = {key: value for key, value in table.items() if key not in plain}
    return read_section(model, named, where, read), keys


def _maze_goals(
    model: mujoco.MjModel, table: Table, named: list[Quantity], success: Success, name: str
) -> Targets:
    where = f"{name}: [maze]"
    maze = read_part(table, Maze, where)
    place = [parse_quantity(model, f"body.{maze.body}.{axis}", where) for axis in "xy"]
    for quantity in set(place) & set(named):
        raise InputError(f"{where} gives {quantity}, so take it out of [start] and [goal].")
    if not success.radius:
        raise InputError(f"{name}: in a maze, [goal] needs a `radius`, such as {maze.cell / 4:g}.")
    ranges = np.transpose(FloorPlan(maze, where).bounds).tolist()
    return {q: Target(range=(low, high)) for q, (low, high) in zip(place, ranges, strict=True)}


def _placed_body(goals: Targets) -> int | None:
    """The first body that is free to travel, and whose x and y are both in the goal."""
    for quantity in goals:
        parts = {other.part for other in goals if other[:2] == quantity[:2]}
        if quantity.kind == "body" and not quantity.derived and parts >= {"x", "y"}:
            return quantity.owner
    return None


def _rank(quantity: Quantity, body: int | None) -> int:
    """That body's x, y and z begin the goal, in this order."""
    own = (quantity.kind, quantity.owner) == ("body", body) and quantity.part in AXES
    return AXES.index(quantity.part) if own else 3


def _hand(model: mujoco.MjModel, file: TaskFile, robot: Array, name: str) -> list[Quantity]:
    """The x, y and z of the hand, if it is known."""
    where, site = f"{name}: [action] `site`", (file.action or {}).get("site")
    sites = hand_sites(model, robot) if site is None else [find(model, "site", str(site), where)]
    if len(sites) != 1:
        return []
    return [parse_quantity(model, f"site.{model.site(sites[0]).name}.{a}", where) for a in AXES]


def _facing_the_robot(
    model: mujoco.MjModel, goal: GoalSpace, robot: Array, body: int
) -> tuple[float, float, float, float, float, float]:
    """A camera on the far side of an object's goals, where the arm does not hide them."""
    data, (x, y) = posed(model), np.mean(goal.bounds, axis=0)[:2]
    east, north, _ = data.xpos[robot.argmax()] - [x, y, 0]
    distance = 2.2 * np.hypot(east, north) + 2 * np.ptp(goal.bounds, axis=0).max()
    return x, y, data.xpos[body, 2], distance, np.degrees(np.arctan2(north, east)) + 30, -35


def _walker(model: mujoco.MjModel, joint: int, entries: dict[Quantity, int]) -> Walker:
    tree = model.body_treeid[model.jnt_bodyid[joint]]
    position, velocity = int(model.jnt_qposadr[joint]), model.nq + int(model.jnt_dofadr[joint])
    joint_of = np.searchsorted(model.jnt_qposadr, np.arange(model.nq), side="right") - 1
    trees = np.concatenate([model.body_treeid[model.jnt_bodyid[joint_of]], model.dof_treeid])
    hidden = [position, position + 1, *np.flatnonzero(trees != tree).tolist()]
    bodies = {"joint": model.jnt_bodyid, "site": model.site_bodyid, "body": range(model.nbody)}
    for quantity, entry in entries.items():
        if (
            quantity.kind == "sensor"
            or quantity.part in ("x", "y", "yaw")
            or model.body_treeid[bodies[quantity.kind][quantity.owner]] != tree
        ):
            hidden.append(entry)
    return Walker(orientation=position + 3, velocity=velocity, hidden=hidden)


def _space(
    model: mujoco.MjModel, targets: Targets, keys: Nearness, entries: dict[Quantity, int]
) -> GoalSpace:
    return GoalSpace(
        low=[target.range[0] for target in targets.values()],
        high=[target.range[1] for target in targets.values()],
        threshold=None if keys.radius else [target.threshold or 0 for target in targets.values()],
        radius=keys.radius,
        entries=[entries[quantity] for quantity in targets],
        angles=[n for n, q in enumerate(targets) if q.wraps(model, targets[q].range)],
    )


def _points(entries: dict[Quantity, int]) -> list[Point]:
    places: dict[str, dict[str, int]] = {}
    for quantity, entry in entries.items():
        if quantity.part in AXES:
            places.setdefault(f"{quantity.kind}.{quantity.name}", {})[quantity.part] = entry
    return [Point(at.get("x"), at.get("y"), at.get("z"), name) for name, at in places.items()]
