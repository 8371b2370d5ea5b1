"""Finds an OpenGL context that needs no screen. Training never comes here."""

import importlib
import os
import subprocess
import sys
from functools import cache

import mujoco
from mujoco.rendering.classic import gl_context

from hac.errors import InputError

TRIAL = """
import mujoco
model = mujoco.MjModel.from_xml_string("<mujoco/>")
mujoco.Renderer(model, 8, 8).render()
"""


@cache
def find_backend() -> str | None:
    """The first that works. Each is tried in its own process, since a broken driver may crash."""
    asked = os.environ.get("MUJOCO_GL", "").lower()
    native = {"linux": ["egl", "osmesa"], "darwin": ["cgl"]}.get(sys.platform, ["glfw"])
    for backend in [asked] if asked in ("egl", "osmesa", "cgl", "glfw") else native:
        environment = {name: v for name, v in os.environ.items() if name != "PYOPENGL_PLATFORM"}
        environment["MUJOCO_GL"] = backend
        trial = subprocess.run([sys.executable, "-Pc", TRIAL], env=environment, capture_output=True)
        if trial.returncode == 0:
            return backend
    return None


def open_renderer(model: mujoco.MjModel, width: int, height: int) -> mujoco.Renderer:
    backend = find_backend()
    if backend is None:
        raise InputError(
            "--video needs OpenGL, and neither EGL nor OSMesa works here. "
            "On Debian or Ubuntu: apt-get install libosmesa6. If MUJOCO_GL is set, unset it."
        )
    # MuJoCo chose its kind of context when it was imported, and by default that needs a screen.
    gl_context.GLContext = importlib.import_module(f"mujoco.{backend}").GLContext
    model.vis.global_.offwidth, model.vis.global_.offheight = width, height
    renderer = mujoco.Renderer(model, height, width)
    renderer.scene.flags[mujoco.mjtRndFlag.mjRND_SHADOW] = False  # slow without a GPU
    return renderer
