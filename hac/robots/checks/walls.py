"""Whether a maze's walls stop its robot. Contacts can be off in many ways, so it is tried."""

from contextlib import closing

import mujoco
import numpy as np

from hac.arrays import Array
from hac.mjcf.anatomy import label, solid_geoms, subtree
from hac.robots.worlds.batch import MujocoWorlds
from hac.robots.worlds.rules import Rules
from hac.task.task import Findings

SECONDS, TRIALS = 3, 8


def leaky_walls(rules: Rules) -> Findings:
    if not (rules.maze and len(walls := rules.maze.walls)):
        return Findings([], [])
    model, body = rules.model, rules.maze.place[0].owner
    name = label(model, "body", body)
    with closing(MujocoWorlds(rules, TRIALS, 2, False, 1)) as worlds:
        worlds.warns = False
        if not _collides(worlds, body, walls[0]):
            return Findings([f"the maze's walls do not stop {name}: {_cause(model, body)}"], [])
        problem = (
            f"under steady actions, {name} goes through the maze's walls. Make the contacts "
            "stiffer (solref and solimp), the timestep smaller, or the actuators weaker."
        )
        return Findings([problem] * _trespasses(worlds, body, walls), [])


def _collides(worlds: MujocoWorlds, body: int, wall: int) -> bool:
    """Whether the solver gets a contact with a wall, anywhere on the robot's way into it."""
    model, maze, batch = worlds.task.model, worlds.task.maze, worlds.batch
    assert maze
    (x, y, _), half, ours = model.geom_pos[wall], model.geom_size[wall, 1], subtree(model, body)
    places = np.full(TRIALS, x), y + np.linspace(0, half, TRIALS)
    for setter, values in zip(maze.setters, places, strict=True):
        setter.write(batch, worlds.everyone, values)
    data, ours = mujoco.MjData(model), np.append(ours[model.geom_bodyid], True)  # the last: a flex
    for world in worlds.everyone:
        mujoco.mj_fwdPosition(model, batch.get_data(int(world), data))
        pairs = data.contact.geom[data.contact.efc_address >= 0]
        if ((pairs == wall) & ours[pairs[:, ::-1]]).any():
            return True
    return False


def _cause(model: mujoco.MjModel, body: int) -> str:
    for flag in ("contact", "constraint"):
        if model.opt.disableflags & int(getattr(mujoco.mjtDisableBit, f"mjDSBL_{flag.upper()}")):
            return f'the model has <flag {flag}="disable"/>. Remove that.'
    geoms = solid_geoms(model, subtree(model, body))
    if not (model.geom_contype | model.geom_conaffinity)[geoms].any():
        return 'none of its geoms collides with them. Give one contype="1".'
    return (
        "its contacts with them are left out. Remove any <exclude> of it and the world, or `gap`."
    )


def _trespasses(worlds: MujocoWorlds, body: int, walls: Array) -> bool:
    """Whether held actions take the body well inside a wall's outline."""
    rules, random = worlds.task, np.random.default_rng(0)
    model, spec = rules.model, rules.spec
    assert spec.drive
    middles, halves = model.geom_pos[walls, :2], model.geom_size[walls, :2]
    halves = halves - halves.min() / 2
    actions = spec.from_unit(random.uniform(-2, 2, (TRIALS, spec.action_size)).clip(-1, 1))
    places, going = worlds.batch.xpos[:, body], ~worlds.nobody
    worlds.reset(going)
    for _ in range(min(rules.max_steps, int(np.ceil(SECONDS / spec.drive.period)))):
        step = worlds.step(actions, going)
        if not (going := going & ~step.ended).any():
            break
        inside = (np.abs(places[:, None, :2] - middles) < halves).all(axis=2).any(axis=1)
        if (inside & going).any():
            return True
    return False
