"""Keeps a model's compiler settings from changing masses when something is added to it."""

import mujoco
import numpy as np


def pin_masses(spec: mujoco.MjSpec, model: mujoco.MjModel) -> None:
    """State the inertials of `model` outright, and have new bodies take theirs from their geoms.

    A spec whose compiler would do the right thing anyway is left as it is.
    """
    compiler, infer = spec.compiler, mujoco.mjtInertiaFromGeom
    if not (
        compiler.settotalmass > 0
        or compiler.inertiafromgeom == infer.mjINERTIAFROMGEOM_FALSE
        or not compiler.inertiagrouprange[0] <= 0 <= compiler.inertiagrouprange[1]
    ):
        return
    unaligned = spec.copy()  # `align` moves a free body's compiled frame away from the spec's
    for joint in unaligned.joints:
        joint.align = 0
    frames = unaligned.compile()
    for index, body in enumerate(spec.bodies[1:], 1):
        body.mass, body.inertia = model.body_mass[index], model.body_inertia[index]
        body.ipos, body.iquat = frames.body_ipos[index], frames.body_iquat[index]
        body.fullinertia[:], body.ialt.type = np.nan, mujoco.mjtOrientation.mjORIENTATION_QUAT
        body.explicitinertial = True
    for each in (compiler, *(body.compiler for body in spec.bodies)):  # attached models' differ
        each.settotalmass, each.inertiafromgeom = -1, infer.mjINERTIAFROMGEOM_AUTO
        each.boundmass = each.boundinertia = 0
        each.inertiagrouprange = [0, 5]
