"""Readies a base that carries an arm: it stands on the floor, and holds still unless driven."""

import numpy as np

from hac.errors import InputError
from hac.mjcf.anatomy import joints_above
from hac.scaffold.arms.hands import finger_actuators, wrists
from hac.scaffold.bases.wheels import powered, ready_wheels
from hac.scaffold.draft import Draft


def could_carry(draft: Draft, trunk: int) -> bool:
    """Whether it rolls or slides, has a gripper, and has something loose in its scene."""
    grips = any(finger_actuators(draft.model, wrist) for wrist in wrists(draft))
    return grips and bool(draft.loose) and powered(draft, trunk).kind == "wheels"


def park(draft: Draft, trunk: int, kind: str) -> None:
    """From here on, an arm's joints are those beyond the trunk."""
    if (moves_by := powered(draft, trunk).kind) != "wheels":
        raise InputError(
            f"{draft.name} travels on {moves_by}, and --kind {kind} is for an arm on a fixed base, "
            f"on wheels or on slides. Use --kind {'walk' if moves_by == 'legs' else 'fly'}, or fix "
            "its base to the world."
        )
    draft.trunk = trunk
    arm = [joint for wrist in wrists(draft) for joint in draft.chain(wrist)]
    if (key := ready_wheels(draft, trunk, arm).key) < 0:
        return
    model = draft.model
    at = model.jnt_qposadr[joints_above(model, trunk)[0]] + 2
    height = model.key_qpos[key, at]
    if not np.allclose([model.qpos0[at], *model.key_qpos[:, at]], height, atol=1e-3):
        with draft.editing("its base set down on the floor") as spec:
            spec.bodies[trunk].pos[2] = height
            for each, pose in zip(spec.keys, model.key_qpos.copy(), strict=True):
                pose[at] = height
                each.qpos = pose
