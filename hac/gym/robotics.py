"""Imports gymnasium-robotics quietly, and mends it where it is broken."""

import contextlib
import io
from typing import Any

import mujoco
import numpy as np


def prepare() -> None:
    """Register its environments, without the notice about Adroit that it prints."""
    with contextlib.redirect_stderr(io.StringIO()):
        from gymnasium_robotics.utils import mujoco_utils
    for field in ("qpos", "qvel"):
        _replace_helpers(mujoco_utils, field)


def _replace_helpers(helpers: Any, field: str) -> None:
    """Release 1.4.2 looks for a NumPy integer among enums, which fails from mujoco 3.12 on."""

    def read(model: mujoco.MjModel, data: mujoco.MjData, name: str) -> Any:
        return np.array(getattr(data.joint(name), field))

    def write(model: mujoco.MjModel, data: mujoco.MjData, name: str, value: Any) -> None:
        getattr(data.joint(name), field)[:] = value

    setattr(helpers, f"get_joint_{field}", read)
    setattr(helpers, f"set_joint_{field}", write)
