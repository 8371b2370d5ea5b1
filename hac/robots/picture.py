"""Off-screen pictures of one world and its goal, for Gymnasium's `render`."""

import mujoco
import numpy as np

from hac.arrays import Array
from hac.mjcf.anatomy import outline
from hac.robots.task import MujocoTask
from hac.task.opengl import open_context

WIDTH, HEIGHT = 480, 360
GOAL_COLOUR = np.array([0.94, 0.89, 0.26, 0.75], np.float32)


class Picture:
    def __init__(self, task: MujocoTask, model: mujoco.MjModel, data: mujoco.MjData) -> None:
        assert task.spec.goal
        self.model, self.data, self.space, self.points = model, data, task.spec.goal, task.points
        self.opengl = open_context(WIDTH, HEIGHT)
        model.vis.global_.offwidth, model.vis.global_.offheight = WIDTH, HEIGHT
        self.context = mujoco.MjrContext(model, mujoco.mjtFontScale.mjFONTSCALE_100)
        mujoco.mjr_setBuffer(mujoco.mjtFramebuffer.mjFB_OFFSCREEN, self.context)
        self.scene, self.camera = mujoco.MjvScene(model, 10_000), mujoco.MjvCamera()
        self.scene.flags[mujoco.mjtRndFlag.mjRND_SHADOW] = False  # slow without a GPU
        self.view: tuple[float, ...] | None = task.camera
        self.steep = task.navigation

    def _places(self, goal: Array, state: Array) -> list[Array]:
        """Where the points are that the goal speaks of."""
        wanted = dict(zip(np.mod(self.space.entries, len(state)), goal, strict=True))
        return [
            point.locate(self.data, wanted, state)
            for point in self.points
            if any(entry is not None and entry % len(state) in wanted for entry in point[:3])
        ]

    def take(self, goal: Array, state: Array) -> Array:
        model, data, scene, camera = self.model, self.data, self.scene, self.camera
        if self.view is None:  # take in the scene as it first is, and every goal
            ends = [place for end in self.space.bounds for place in self._places(end, state)]
            seen = np.vstack([outline(model, data, np.ones(model.nbody, bool)), *ends])
            middle, size = (seen.min(axis=0) + seen.max(axis=0)) / 2, np.ptp(seen, axis=0).max()
            self.view = (*middle, 2 * size, *((90, -70) if self.steep else (120, -35)))
        *camera.lookat[:], camera.distance, camera.azimuth, camera.elevation = self.view
        model.stat.extent = max(model.stat.extent, camera.distance / 2)  # it sets how far one sees
        everything = mujoco.mjtCatBit.mjCAT_ALL
        mujoco.mjv_updateScene(model, data, mujoco.MjvOption(), None, camera, everything, scene)
        for place in self._places(goal, state)[: scene.maxgeom - scene.ngeom]:
            ball = mujoco.mjtGeom.mjGEOM_SPHERE, np.full(3, np.median(self.space.tolerance))
            mujoco.mjv_initGeom(
                scene.geoms[scene.ngeom], *ball, place, np.eye(3).ravel(), GOAL_COLOUR
            )
            scene.ngeom += 1
        pixels, viewport = (
            np.empty((HEIGHT, WIDTH, 3), np.uint8),
            mujoco.MjrRect(0, 0, WIDTH, HEIGHT),
        )
        self.opengl.make_current()
        mujoco.mjr_render(viewport, scene, self.context)
        mujoco.mjr_readPixels(pixels, None, viewport, self.context)
        return pixels[::-1].copy()

    def close(self) -> None:
        self.opengl.make_current()
        self.context.free()
        self.opengl.free()
