"""Draws goals into a MuJoCo scene, as points or as ghost poses. The physics never sees them."""

from collections.abc import Iterable, Sequence
from contextlib import closing, suppress
from typing import Any, NamedTuple

import mujoco
import numpy as np

from hac.arrays import Array
from hac.errors import InputError
from hac.task.goals import GoalSpace
from hac.task.opengl import open_renderer
from hac.task.task import Point, Task
from hac.task.worlds import Worlds

# From Okabe and Ito's palette, which stays distinct under colour blindness.
END_GOAL_COLOUR = (0.94, 0.89, 0.26)
VISITED_COLOUR, FAILED_COLOUR, ROUTE_COLOUR = (0.0, 0.42, 0.3), (0.84, 0.37, 0.0), (1.0, 1.0, 1.0)
# An environment's own marker of its goal would be out of date.
OWN_MARKERS = [("site", "target"), ("site", "target0"), ("site", "goal"), ("geom", "target")]
MARK_COLOUR = (0.75, 0.3, 0.9)


class Aim(NamedTuple):
    label: str
    colour: tuple[float, float, float]
    space: GoalSpace
    goal: Array
    places: Array | None = None  # (n, 4) balls to draw in its stead: x, y, z and a radius


class Chart(NamedTuple):
    """A planner's map: the centres (n, D) of cells, in the goal's units."""

    visited: Array
    failed: Array
    route: Array
    side: float
    marks: Sequence[tuple[Array, str]] = ()  # where it means to change a thing, and how


def points_of(task: Task) -> list[Point]:
    """Where the task says goals are. Failing that, a goal of two or three entries is a place."""
    space = task.spec.goal
    if task.spec.steers:
        return []
    if task.points or task.joints or not space or space.groups or space.size not in (2, 3):
        return list(task.points)
    return [Point(*space.entries)]


def by_entry(entries: Iterable[int], values: Iterable[Any], state: Array) -> dict[int, Any]:
    """The value for each of these entries of the state (S,), counted from its start."""
    return {entry % len(state): value for entry, value in zip(entries, values, strict=True)}


class Stage:
    """A copy of world 0's simulation, which can be posed and drawn without disturbing it."""

    def __init__(self, task: Task) -> None:
        self.task, self.points = task, points_of(task)
        with closing(task.worlds(1, seed=0)) as worlds:
            if not (scene := worlds.scene()):
                raise InputError(f"{task.name} is no MuJoCo simulation, so it has no scene.")
            self.model = scene[0].__copy__()
            self.data, self.ghost = mujoco.MjData(self.model), mujoco.MjData(self.model)
            self.follow(worlds)
            self.corners = np.zeros((0, 3))  # of the robot as it starts, and of the goals
            self._widen(worlds.state[0])
        self.options = mujoco.MjvOption()
        self.model.mat_reflectance[:] = 0
        for kind, name in OWN_MARKERS if task.spec.goal else ():
            with suppress(KeyError):
                getattr(self.model, kind)(name).rgba[3] = 0

    def _widen(self, state: Array) -> None:
        """MuJoCo sizes a scene by its resting pose. Make it hold the start and every goal too."""
        space, statistics = self.task.spec.goal, self.model.stat
        if not space:
            return
        places = [statistics.center + side * statistics.extent / 2 for side in (-1, 1)]
        places.extend(self.data.xpos[1:])
        for corner in (space.low, space.high):
            wanted = by_entry(space.entries, corner, state)
            places.extend(point.locate(self.data, wanted, state) for point in self.points)
        low, high = np.min(places, axis=0), np.max(places, axis=0)
        self.corners = np.array(places[2:])
        statistics.center, statistics.extent = (low + high) / 2, (high - low).max()

    def follow(self, worlds: Worlds) -> float:
        """Copy world 0, and return the simulated seconds since the last call."""
        scene = worlds.scene()
        assert scene
        elapsed = scene[1].time - self.data.time
        for name in ("time", "qpos", "qvel", "mocap_pos", "mocap_quat"):
            setattr(self.data, name, getattr(scene[1], name))
        mujoco.mj_forward(self.model, self.data)
        return float(elapsed)

    def aim_camera(self, camera: mujoco.MjvCamera) -> None:
        """Take in the whole task: from above for navigation, else from a corner."""
        model, data = self.model, self.data
        mujoco.mjv_defaultFreeCamera(model, camera)
        solid = model.geom_type != int(mujoco.mjtGeom.mjGEOM_PLANE)
        if self.task.navigation:
            edges = [(data.geom_xpos + side * model.geom_size)[solid] for side in (-1, 1)]
            places = np.vstack([*edges, self.corners])
            low, high = places.min(axis=0), places.max(axis=0)
            camera.lookat[:], camera.azimuth, camera.elevation = (low + high) / 2, 90, -75
            camera.lookat[1] -= 0.04 * (high - low)[1]
            camera.distance = 1.4 * max((high - low)[1], 0.75 * (high - low)[0])
        elif self.task.camera:
            *camera.lookat[:], camera.distance, camera.azimuth, camera.elevation = self.task.camera
        else:
            camera.azimuth, camera.elevation, camera.distance = 120, -35, 1.8 * model.stat.extent
            wanders = not self.task.spec.goal or self.task.spec.steers
            if wanders and model.nbody > 1:  # it may run anywhere, so go with it
                camera.type, camera.trackbodyid = mujoco.mjtCamera.mjCAMERA_TRACKING, 1
                camera.azimuth, camera.elevation = 90, -15

    def draw(self, scene: mujoco.MjvScene, targets: list[Aim], state: Array) -> None:
        """Add the markers of each aim to `scene`. `state` (S,) fills in what a goal leaves open."""
        for aim in targets:
            if aim.places is not None:
                for *place, size in aim.places:
                    self._draw_point(scene, np.array(place), size, aim.colour)
                continue
            wanted = by_entry(aim.space.entries, aim.goal, state)
            radius = max(np.median(aim.space.tolerance), np.median(targets[0].space.tolerance) / 2)
            joints = by_entry(self.task.joints, self.task.joints.values(), state)
            if pose := {name: wanted[entry] for entry, name in joints.items() if entry in wanted}:
                self._draw_ghost(scene, pose, aim.colour)
            for point in self.points:
                if any(entry is not None and entry % len(state) in wanted for entry in point[:3]):
                    place = point.locate(self.data, wanted, state)
                    self._draw_point(scene, place, radius, aim.colour)

    def draw_chart(self, scene: mujoco.MjvScene, chart: Chart | None) -> None:
        """Tiles on the floor. A map in three dimensions would hide the robot, so it shows less."""
        if chart is None:
            return
        flat, half = chart.route.shape[1] == 2, chart.side / 2
        planes = self.data.geom_xpos[self.model.geom_type == int(mujoco.mjtGeom.mjGEOM_PLANE)]
        floor = planes[0, 2] if len(planes) else 0.0
        for cells, colour, size, height in (
            (chart.route, ROUTE_COLOUR, 0.45 * half, 0.3 * half),
            (chart.failed, FAILED_COLOUR, 0.9 * half, 0.05 * half),
            (chart.visited[: None if flat else 0], VISITED_COLOUR, 0.9 * half, 0.05 * half),
        ):
            for centre in cells:
                place = np.append(centre, floor + height) if flat else centre
                sizes = [size, size, height if flat else size]
                _add(scene, mujoco.mjtGeom.mjGEOM_BOX, sizes, place, [*colour, 1])
        for place, _ in chart.marks:
            post = [0.5 * half, 0.5 * half, 4 * half]
            _add(scene, mujoco.mjtGeom.mjGEOM_BOX, post, np.append(place, floor), [*MARK_COLOUR, 1])

    def _draw_point(self, scene: Any, place: Array, radius: float, colour: Any) -> None:
        opacity = 0.3 if self.task.spec.base else 0.75  # a base stops inside its goal
        _add(scene, mujoco.mjtGeom.mjGEOM_SPHERE, [radius] * 3, place, [*colour, opacity], 0.4)

    def _draw_ghost(self, scene: Any, joints: dict[str, float], colour: Any) -> None:
        self.ghost.qpos[:] = self.data.qpos
        for name, angle in joints.items():
            self.ghost.joint(name).qpos[:] = angle
        mujoco.mj_kinematics(self.model, self.ghost)
        first, moving = scene.ngeom, mujoco.mjtCatBit.mjCAT_DYNAMIC
        mujoco.mjv_addGeoms(
            self.model, self.ghost, self.options, mujoco.MjvPerturb(), moving, scene
        )
        for geom in scene.geoms[first : scene.ngeom]:
            geom.rgba[:], geom.emission, geom.matid = [*colour, 0.45], 0.4, -1
            geom.size[:] *= [0.9, 0.9, 0.98]  # inside the real link, so that the two do not flicker
            geom.category = mujoco.mjtCatBit.mjCAT_DECOR  # and no shadow


def _add(scene: Any, kind: Any, sizes: Any, place: Array, rgba: Any, glow: float = 0.0) -> None:
    if scene.ngeom < scene.maxgeom:
        geom, scene.ngeom = scene.geoms[scene.ngeom], scene.ngeom + 1
        mujoco.mjv_initGeom(geom, kind, np.array(sizes), place, np.eye(3).ravel(), np.float32(rgba))
        geom.emission = glow


class Camera:
    """Renders a Stage off screen, at a `size` of width and height."""

    def __init__(self, task: Task, size: tuple[int, int]) -> None:
        self.stage, self.view = Stage(task), mujoco.MjvCamera()
        self.renderer = open_renderer(self.stage.model, *size)
        self.stage.aim_camera(self.view)

    def shoot(self, targets: list[Aim], state: Array, chart: Chart | None = None) -> Array:
        """A picture (height, width, 3) in uint8."""
        self.renderer.update_scene(self.stage.data, self.view, self.stage.options)
        self.stage.draw(self.renderer.scene, targets, state)
        self.stage.draw_chart(self.renderer.scene, chart)
        return np.asarray(self.renderer.render())

    def close(self) -> None:
        self.renderer.close()
