"""The geoms that collide: which they are, as points and in words; and what a ray meets."""

import copy
import itertools

import mujoco
import numpy as np

from hac.arrays import Array
from hac.mjcf.anatomy import CORNERS, HEIGHTS, PLANE, label, posed, unattached

Geom = mujoco.mjtGeom
BOX = Geom.mjGEOM_BOX
_TURNS = np.linspace(0, 2 * np.pi, 24, endpoint=False)
_RING = np.column_stack([np.cos(_TURNS), np.sin(_TURNS), 0 * _TURNS])
UP = np.array([0, 0, 1.0])
_BALL = np.vstack([np.cos(rise) * _RING + np.sin(rise) * UP for rise in _TURNS[:13] - np.pi / 2])


def solid_geoms(model: mujoco.MjModel, bodies: Array) -> Array:
    """The indices of the geoms that can collide, on the bodies of a mask (nbody,)."""
    solid = (model.geom_contype | model.geom_conaffinity) != 0
    solid[model.pair_geom1] = solid[model.pair_geom2] = True
    return np.flatnonzero(solid & bodies[model.geom_bodyid])


def fixed_geoms(model: mujoco.MjModel) -> Array:
    """The same, on all that cannot move."""
    return solid_geoms(model, model.body_treeid < 0)


def furniture(model: mujoco.MjModel, bodies: Array) -> Array:
    """The solid geoms of some bodies (nbody,), but for the ground and whatever is loose."""
    geoms = solid_geoms(model, bodies & ~unattached(model))
    return np.asarray(geoms[~np.isin(model.geom_type[geoms], (PLANE, HEIGHTS))])


def geom_points(model: mujoco.MjModel, geom: int) -> Array:
    """Points (n, 3) that span a geom, in its own frame."""
    kind, size = Geom(model.geom_type[geom]), model.geom_size[geom]
    if kind == Geom.mjGEOM_MESH:
        mesh = model.geom_dataid[geom]
        return np.asarray(model.mesh_vert[model.mesh_vertadr[mesh] :][: model.mesh_vertnum[mesh]])
    if kind in (Geom.mjGEOM_SPHERE, Geom.mjGEOM_ELLIPSOID):
        return np.asarray(_BALL * (size[0] if kind == Geom.mjGEOM_SPHERE else size))
    if kind in (Geom.mjGEOM_CAPSULE, Geom.mjGEOM_CYLINDER):
        end = size[0] * (_BALL if kind == Geom.mjGEOM_CAPSULE else _RING)
        return np.vstack([end + size[1] * UP, end - size[1] * UP])
    return np.asarray(model.geom_aabb[geom, :3] + CORNERS * model.geom_aabb[geom, 3:])


def points(model: mujoco.MjModel, data: mujoco.MjData, geom: int) -> Array:
    """The same points, in the world's frame."""
    axes = data.geom_xmat[geom].reshape(3, 3)
    return np.asarray(data.geom_xpos[geom] + geom_points(model, geom) @ axes.T)


def body_points(model: mujoco.MjModel, data: mujoco.MjData, bodies: Array) -> Array:
    """Those of all that collides on the bodies of a mask (nbody,)."""
    each = [points(model, data, geom) for geom in solid_geoms(model, bodies)]
    return np.vstack([np.zeros((0, 3)), *each])


def extent(places: Array, margin: float = 0) -> Array:
    """The least and the most (2, D) of places (n, D), with a margin around them."""
    return np.array([places.min(axis=0) - margin, places.max(axis=0) + margin])


def level_ways(bearings: Array) -> Array:
    """Unit vectors (n, 3) at angles (n,) about the vertical."""
    return np.column_stack([np.cos(bearings), np.sin(bearings), 0 * bearings])


def concave_hull(model: mujoco.MjModel, geom: int) -> Array | None:
    """The planes (n, 4) of a mesh's hull, in its geom's frame, if that is far fuller than it is."""
    if model.geom_type[geom] != int(Geom.mjGEOM_MESH):
        return None
    from scipy.spatial import ConvexHull  # slow to import

    mesh, vertices = model.geom_dataid[geom], geom_points(model, geom).astype(float)
    faces = model.mesh_face[model.mesh_faceadr[mesh] :][: model.mesh_facenum[mesh]]
    hull, volume = ConvexHull(vertices), abs(np.linalg.det(vertices[faces]).sum()) / 6
    return np.asarray(hull.equations) if volume < 0.9 * hull.volume else None


def describe_obstacle(model: mujoco.MjModel, geom: int) -> tuple[str, bool]:
    """A geom that a goal is inside, to the end of a sentence, and whether it is a concave mesh."""
    if concave_hull(model, geom) is None:
        return f"{describe_geom(model, geom)}.", False
    return (
        f"{describe_geom(model, geom)}, a concave mesh, which MuJoCo collides as its convex hull. "
        "To open it, build it of convex pieces, as CoACD or obj2mjcf do."
    ), True


def describe_geom(model: mujoco.MjModel, geom: int) -> str:
    if geom < 0:
        return "a flex"
    if model.geom(geom).name:
        return f"geom {model.geom(geom).name}"
    shape = mujoco.mjtGeom(model.geom_type[geom]).name.removeprefix("mjGEOM_").lower()
    return f"geom #{geom} (a {shape} on body {label(model, 'body', model.geom_bodyid[geom])})"


def grid(ends: Array, count: int) -> Array:
    """Places (count², 2) that fill a rectangle (2, 2)."""
    return np.array([*itertools.product(*np.linspace(ends[0], ends[1], count).T)])


class Surfaces:
    """What rays meet: all that is fixed, or else some `bodies` (nbody,) as `data` poses them."""

    def __init__(
        self, model: mujoco.MjModel, bodies: Array | None = None, data: mujoco.MjData | None = None
    ) -> None:
        self.model = model = copy.copy(model)
        model.geom_group[:], model.geom_matid[:], model.geom_rgba[:] = 1, -1, 1
        model.geom_group[fixed_geoms(model) if bodies is None else solid_geoms(model, bodies)] = 0
        model.geom_size[model.geom_type == PLANE, :2] = 0  # a plane has no edges
        self.data, self.groups = data or posed(model), np.array([1, 0, 0, 0, 0, 0], np.uint8)
        self.met = np.zeros(1, np.int32)  # the geom that the last ray met

    def distance(self, place: Array, way: Array) -> float:
        """From a place (3,) to the first along a unit vector (3,), or NaN."""
        ray = np.asarray(place, float), way
        distance = mujoco.mj_ray(self.model, self.data, *ray, self.groups, True, -1, self.met)
        return float(distance) if distance >= 0 else np.nan

    def under(self, place: Array) -> float:
        """The height of the first below a place (3,), or NaN."""
        return float(place[2] - self.distance(place, -UP))

    def heights(self, places: Array, sky: float) -> Array:
        """The same (n,), from one height over places (n, 2)."""
        return np.array([self.under(np.append(place, sky)) for place in places])
