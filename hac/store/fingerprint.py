"""Tells by content whether a user's task has been edited since a run was trained on it.

A fingerprint is a table of digests. Two are compared on the parts that both have, so a task that
has none (a built-in, or one from a run that stored none) is never held to one.
"""

import ast
import hashlib
import json
import sys
from contextlib import closing
from pathlib import Path
from typing import Any

import gymnasium
import mujoco
import numpy as np

from hac.catalog import builtin_tasks
from hac.gym.task import GymnasiumTask
from hac.robots.task import MujocoTask
from hac.settings import flattened, read_file
from hac.task.task import Task

Fingerprint = dict[str, str]

# What the MJCF states outright, which every release of MuJoCo compiles alike.
STATED = """opt.timestep opt.gravity body_parentid body_pos body_quat body_gravcomp jnt_type
    jnt_bodyid jnt_pos jnt_axis jnt_range jnt_stiffness dof_armature dof_damping dof_frictionloss
    geom_type geom_bodyid geom_contype geom_conaffinity geom_friction site_pos qpos0 qpos_spring
    key_qpos key_ctrl actuator_trntype actuator_trnid actuator_gear actuator_ctrlrange
    actuator_forcerange"""
# What it works out from meshes and densities, or fills with defaults. These may differ by release.
DERIVED = """opt.integrator opt.solver opt.cone opt.iterations opt.impratio opt.density
    opt.viscosity opt.wind opt.disableflags opt.enableflags body_mass body_ipos body_inertia
    jnt_limited jnt_actfrcrange jnt_solref jnt_solimp geom_pos geom_size geom_condim geom_margin
    geom_solref geom_solimp site_quat actuator_dyntype actuator_dynprm actuator_gainprm
    actuator_biasprm tendon_range tendon_stiffness tendon_damping wrap_prm eq_data eq_active0
    pair_friction exclude_signature sensor_type sensor_objid hfield_size hfield_data"""


def fingerprint(task: Task) -> Fingerprint:
    if task.name in builtin_tasks():
        return {}
    parts = text_fingerprint(task.name)
    if (model := _model(task, users_own=bool(parts))) is not None:
        # A mesh's frame is an eigenvector's, whose sign may differ between machines.
        plain = model.geom_type != mujoco.mjtGeom.mjGEOM_MESH
        shapes = [getattr(model, f"geom_{name}")[plain] for name in ("size", "pos", "quat")]
        parts["model"] = _digest_numbers([*_fields(model, STATED), *shapes])
        parts[f"model in MuJoCo {mujoco.__version__}"] = _digest_numbers(_fields(model, DERIVED))
    return parts


def text_fingerprint(name: str) -> Fingerprint:
    """Of the task's files alone. Comments, layout and recommended settings do not count."""
    if name.lower().endswith(".toml"):
        table = read_file(Path(name))
        table = {key: table[key] for key in table if key not in ("model", "settings")}
        return {"file": _digest(sorted((f".{k}", _spelling(v)) for k, v in flattened(table)))}
    trees = _syntax_trees(_sources(name))
    return {"code": _digest(sorted(map(_digest, trees)))} if trees else {}


def difference(stored: Fingerprint, present: Fingerprint) -> str | None:
    """What has been edited, in words, if anything has."""
    parts = {part.split()[0] for part in stored if present.get(part, stored[part]) != stored[part]}
    return f"its {' and its '.join(sorted(parts))}" if parts else None


def _model(task: Task, users_own: bool) -> mujoco.MjModel | None:
    if isinstance(task, MujocoTask):
        return task.compiled
    if not isinstance(task, GymnasiumTask):
        return None
    if not (users_own or any(str(value).endswith(".xml") for value in task.options.env.values())):
        return None
    with closing(task.make()) as environment:
        model = getattr(environment.unwrapped, "model", None)
    return model if isinstance(model, mujoco.MjModel) else None


def _fields(model: mujoco.MjModel, names: str) -> list[Any]:
    paths = (name.rpartition(".") for name in names.split())
    return [getattr(model.opt if within else model, name) for within, _, name in paths]


def _digest_numbers(arrays: list[Any]) -> str:
    """In single precision, so that rounding in the compiler does not count."""
    wide = (np.asarray(array, float).ravel() for array in arrays)
    return _digest([np.where(abs(each) < 1e-12, 0, each).astype("f4").tolist() for each in wide])


def _digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(value).encode()).hexdigest()[:16]


def _spelling(value: Any) -> str:
    """Indentation does not count, and 1 and 1.0 are one number."""
    if isinstance(value, str):
        return "\n".join(line.strip() for line in value.strip().splitlines())
    return repr(float(value) if type(value) is int and abs(value) < 2**53 else value)


def _sources(name: str) -> list[Path]:
    """A task's .py file, or the modules behind `module:Id-v0` unless they were installed."""
    if name.lower().endswith(".py"):
        return [Path(name)]
    module, colon, identifier = name.partition(":")
    if not colon:
        return []
    entry = getattr(gymnasium.registry.get(identifier), "entry_point", None)
    maker = entry.partition(":")[0] if isinstance(entry, str) else getattr(entry, "__module__", "")
    files = [getattr(sys.modules.get(each), "__file__", None) or "" for each in (module, maker)]
    paths = [Path(file) for file in files if file.endswith(".py")]
    installed = {"site-packages", "dist-packages"}
    return [path for path in paths if not installed & set(path.parts)]


def _syntax_trees(paths: list[Path]) -> list[Any]:
    """Of these files, and of the neighbours that they import."""
    trees: dict[Path, Any] = {}
    while paths:
        path = paths.pop()
        if path in trees or not path.is_file():
            continue
        try:
            tree = ast.parse(path.read_bytes())
        except (SyntaxError, ValueError):  # a neighbour that was never really imported
            continue
        trees[path] = _syntax(tree)
        for node in ast.walk(tree):
            names = [alias.name for alias in node.names] if isinstance(node, ast.Import) else []
            if isinstance(node, ast.ImportFrom):
                names = [node.module] if node.module else [alias.name for alias in node.names]
            paths += [path.parent / f"{name.replace('.', '/')}.py" for name in names]
    return list(trees.values())


def _syntax(node: Any) -> Any:
    """Unlike `ast.dump`, this is the same in every Python, since it leaves out empty fields."""
    if isinstance(node, list):
        return [_syntax(item) for item in node if not _is_aside(item)]
    if isinstance(node, ast.Constant):
        return ascii(node.value)
    if not isinstance(node, ast.AST):
        return node
    if isinstance(node, ast.JoinedStr):  # some releases pad an f-string with empty pieces
        node.values = [piece for piece in node.values if getattr(piece, "value", None) != ""]
    fields = {name: _syntax(value) for name, value in ast.iter_fields(node)}
    if isinstance(node, ast.Call) and ast.unparse(node.func).endswith("Task"):
        asides = ("settings", "camera")
        fields["keywords"] = _syntax([word for word in node.keywords if word.arg not in asides])
    return [type(node).__name__, *([name, value] for name, value in fields.items() if value)]


def _is_aside(node: Any) -> bool:
    """A docstring, or what runs only when the file is a script."""
    if isinstance(node, ast.If):
        return ast.unparse(node.test) == "__name__ == '__main__'"
    return isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)
