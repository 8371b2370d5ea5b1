"""A policy as a folder that runs with NumPy and MuJoCo alone. docs/export.md lists its files."""

import json
import shutil
import tempfile
from contextlib import closing
from pathlib import Path

import mujoco
import numpy as np

from hac.arrays import Array
from hac.deploy.manual import manual
from hac.deploy.readings import Reading, control_units, describe, wire
from hac.errors import InputError
from hac.learn.networks import ThroughTorch
from hac.mjcf.actuators import servo_gains
from hac.mjcf.copying import write_scene
from hac.robots.task import MujocoTask
from hac.runs.testing import run_test
from hac.runtime import packing
from hac.runtime.controller import Contents
from hac.runtime.goals import GoalCheck
from hac.runtime.observations import Observations
from hac.runtime.stack import Stack
from hac.settings import Values
from hac.task.spec import Spec

PACKAGE = Path(__file__).resolve().parent.parent
RUNTIME = "hac_runtime"
MEASURED_EPISODES = 20
CONTROLLER = f'''"""From sensor readings to motor commands. README.md says how to use it."""

import sys
from pathlib import Path

FOLDER = Path(__file__).resolve().parent
sys.path.insert(0, str(FOLDER))

from {RUNTIME}.runtime.controller import Controller
from {RUNTIME}.errors import InputError

__all__ = ["Controller", "InputError"]

if __name__ == "__main__":
    from {RUNTIME}.runtime.demonstration import main

    main(Controller(FOLDER))
'''


def require_free(out: Path) -> None:
    if out.exists() or out.is_symlink():
        raise InputError(f"{out} is there already. Remove it, or give another --out.")


def write(
    stack: Stack, whole: Stack, spec: Spec, task: MujocoTask | None, about: Values, out: Path
) -> None:
    """`stack` is the `whole` policy, or what lies below a user's top layer.

    `about` is the description that every export has. Without a task, there is no scene.
    """
    if any(isinstance(getattr(each, "network", None), ThroughTorch) for each in stack.layers):
        raise InputError("A bundle holds actors of Linear and ReLU alone. Export to .onnx.")
    beside = next(parent for parent in out.parents if parent.exists())
    try:
        with tempfile.TemporaryDirectory(prefix=f".{out.name}.", dir=beside) as scratch:
            (folder := Path(scratch, "bundle")).mkdir()
            _fill(folder, stack, whole, task.spec if task else spec, task, about)
            out.parent.mkdir(parents=True, exist_ok=True)
            require_free(out)
            folder.rename(out)
    except OSError as error:
        raise InputError(f"{out}: cannot be written: {error.strerror}.") from error


def _fill(
    folder: Path, policy: Stack, whole: Stack, spec: Spec, task: MujocoTask | None, about: Values
) -> None:
    space = spec.goal if policy is whole else policy.space
    assert space
    contents = Contents(policy, space, _limits(spec, space, whole, bool(task)), None, None)
    description = {"task": about["task"], "control_period": None, "substeps": None}
    if task:
        scene, example, start = _write_scene(task, folder)
        contents.wiring, readings, unknown = wire(task.rules, policy.reads(), scene, start)
        goal = [describe(task.compiled, name) for name in spec.goal_names]
        if policy is not whole:
            goal = [describe(None, name) for name in about["goal"]]
            example = np.mean(space.bounds, axis=0).round(4).tolist()
        description |= _of_the_robot(task) | {"scene": scene, "example_goal": example}
        description |= {"unknown_readings": unknown}
        description["measured"] = run_test(whole, task, MEASURED_EPISODES, seed=0)
    else:
        fields = Observations.__dataclass_fields__
        contents.observations = Observations(**{name: getattr(spec, name) for name in fields})
        readings, goal = (
            [describe(None, name) for name in about[key]] for key in ("state", "goal")
        )
        ranges = np.transpose([spec.action_low, spec.action_high]).tolist()
        description |= {"controls": about["action"], "control_ranges": ranges}
    description |= _listed("readings", "reading", readings) | _listed("goal", "goal", goal)
    description["needs_more_than_onboard"] = [each.name for each in readings if not each.onboard]
    description["goal_bounds"] = np.transpose(space.bounds).tolist()
    description["goal_unbounded"] = np.isinf(contents.limits[1]).tolist()
    packing.save(folder / "policy.npz", contents)
    (folder / "description.json").write_text(json.dumps(description, indent=1) + "\n")
    (folder / "README.md").write_text(manual(description), "utf-8")
    (folder / "controller.py").write_text(CONTROLLER)
    for source in [
        *(PACKAGE / "runtime").rglob("*.py"),
        PACKAGE / "arrays.py",
        PACKAGE / "errors.py",
    ]:
        (copy := folder / RUNTIME / source.relative_to(PACKAGE)).parent.mkdir(
            parents=True, exist_ok=True
        )
        shutil.copyfile(source, copy)
    (folder / RUNTIME / "__init__.py").write_text('"""The code that hac acts with, copied."""\n')


def _listed(field: str, each: str, entries: list[Reading]) -> Values:
    names, units, frames, _ = map(list, zip(*entries, strict=True)) if entries else ([],) * 4
    return {field: names, f"{each}_units": units, f"{each}_frames": frames}


def _limits(spec: Spec, space: GoalCheck, policy: Stack, known: bool) -> Array:
    """Of goals (2, G). Those of an environment are `known` only from a sample."""
    margin = space.tolerance + (not known) * 0.25 * np.ptp(space.bounds, axis=0)
    limits = np.array([space.bounds[0] - margin, space.bounds[1] + margin])
    if policy.roams:
        base = spec.base
        for entry, axis in enumerate(base.goal if base else "xy"):
            limits[:, entry] = limits[0, entry] if axis == "z" else -np.inf, np.inf
    return limits


def _write_scene(task: MujocoTask, folder: Path) -> tuple[str, list[float], Array]:
    """Returns the file's name, and the goal and the first state of the physics of one episode."""
    with closing(task.worlds(1, seed=0, test=True)) as worlds:
        data, state = worlds.batch.get_data(0), worlds.batch.state[0].copy()
        goal = worlds.goal[0].round(4).tolist()
    if (spec := task.described()) is None:  # there is no way back from a compiled model to MJCF
        mujoco.mj_saveModel(task.compiled, str(folder / "scene.mjb"))
        return "scene.mjb", goal, state
    for text in [text for text in spec.texts if text.name.startswith("hac.")]:
        spec.delete(text)
    if (key := spec.key("start")) is not None:
        key.name = "start of the model"
    mocap = {"mpos": data.mocap_pos.ravel(), "mquat": data.mocap_quat.ravel()}
    spec.add_key(
        name="start", qpos=data.qpos, qvel=data.qvel, act=data.act, ctrl=data.ctrl, **mocap
    )
    write_scene(spec, folder)
    mujoco.MjModel.from_xml_path(str(folder / "scene.xml"))  # better to fail here than there
    return "scene.xml", goal, state


def _of_the_robot(task: MujocoTask) -> Values:
    rules, controls = task.rules, task.rules.mode.controls
    period = rules.substeps * rules.model.opt.timestep
    gains = [servo_gains(rules.model, actuator) for actuator in controls.actuator]
    return {
        "control_period": period,
        "substeps": rules.substeps,
        "episode_seconds": rules.max_steps * period,
        "hold": 0 if rules.steers else rules.hold * (3 if rules.tabletop else 1),
        "controls": controls.names,
        "control_units": control_units(rules),
        "control_ranges": np.column_stack([controls.low, controls.high]).tolist(),
        "servo_gains": [each and {"kp": float(each[1]), "kv": float(each[2])} for each in gains],
    }
