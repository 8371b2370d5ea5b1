"""What all who step MuJoCo share, whether on a model of ours or inside an environment."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import gymnasium
import mujoco

GYMNASIUM_MODELS = Path(gymnasium.__file__).parent / "envs" / "mujoco" / "assets"

SOURCE = "hac.source"  # a text in which a compiled model may keep its MJCF, for exports
# Handing a world that steps faster than this to another core costs more than it saves.
WORTHWHILE_SECONDS = 3e-4

# MuJoCo's counters of bad positions, velocities, accelerations and controls.
DIVERGENCE = slice(int(mujoco.mjtWarning.mjWARN_BADQPOS), int(mujoco.mjtWarning.mjWARN_BADCTRL) + 1)

# And those of full buffers, after which it leaves contacts or constraints out.
OVERFLOW = [int(mujoco.mjtWarning.mjWARN_CONTACTFULL), int(mujoco.mjtWarning.mjWARN_CNSTRFULL)]
OVERFLOW_ADVICE = (
    "the buffer of contacts and constraints is full, and the physics is wrong without them. "
    'Give the model more room, as with <size memory="64M"/>, and remove any nconmax or njmax.'
)


@contextmanager
def quiet_mujoco() -> Iterator[None]:
    """Keep MuJoCo from printing and writing MUJOCO_LOG.TXT. We count divergences ourselves."""
    before, quiet = mujoco.MjLogConfig.get(), mujoco.MjLogConfig.get()
    quiet.logto_console = quiet.logto_file = False
    quiet.set()
    try:
        yield
    finally:
        before.set()
