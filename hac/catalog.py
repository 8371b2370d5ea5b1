"""From what the user calls a task to the task itself."""

import dataclasses
import hashlib
import importlib.util
import sys
import traceback
from collections.abc import Callable
from pathlib import Path
from typing import Any

import gymnasium
import msgspec

from hac.errors import InputError, suggest
from hac.gym.task import GymnasiumTask
from hac.mjcf.model import LIBRARIES
from hac.robots.task import MujocoTask
from hac.robots.toml_task import read_toml_task
from hac.settings import merge
from hac.task.task import Task, TaskOptions

TaskSource = str | Path | Task | Callable[..., Any]

_PACKAGE = Path(__file__).resolve().parent
# A wheel carries tasks/ and models/pretrained/ inside the package; a clone has them beside it.
ROOT = _PACKAGE / "bundled" if (_PACKAGE / "bundled").is_dir() else _PACKAGE.parent

OBJECT_PREFIX = "python:"
NAMELESS = {OBJECT_PREFIX + name for name in ("task", "environment", "lambda")}


def builtin_tasks() -> dict[str, Path]:
    """The file of each built-in task, by name."""
    files = sorted((ROOT / "tasks").glob("*.py"), key=lambda file: file.stem)
    return {file.stem.replace("_", "-"): file for file in files}


def reference(source: TaskSource) -> str:
    """The text by which a run remembers its task: a name, an id, or an absolute path."""
    if isinstance(source, Task):
        return OBJECT_PREFIX + (source.name or "task")
    if callable(source):
        return OBJECT_PREFIX + getattr(source, "__name__", "environment").strip("<>")
    if not isinstance(source, str | Path):
        raise InputError(
            "A task is a name, an id, a path, a hac task, or a function that makes an "
            f"environment, not a {type(source).__name__}."
        )
    return str(Path(source).expanduser().resolve()) if is_file(str(source)) else str(source)


def short_name(text: str) -> str:
    """A reference, as it goes in the name of a folder."""
    name = Path(text).stem if is_file(text) else text.rpartition(":")[2]
    return name.replace("/", "-")


def is_file(text: str) -> bool:
    """Whether a reference is the path of a task file."""
    return text.lower().endswith((".py", ".toml"))


def runs_code(text: str) -> bool:
    """Whether loading the task behind a reference would import the user's Python."""
    module, colon, _ = text.rpartition(":")
    return text.lower().endswith(".py") if is_file(text) else bool(colon) and module != "ogbench"


def load_task(source: TaskSource, options: TaskOptions | None = None) -> Task:
    """Build a task from anything that `train` takes as one."""
    text = reference(source)
    task: Task
    if isinstance(source, Task):
        task = source
    elif callable(source):
        task = GymnasiumTask(environment=source)
    elif text in builtin_tasks():
        task = _run_task_file(builtin_tasks()[text])
    elif text.lower().endswith(".py"):
        task = _run_task_file(Path(text))
    elif text.lower().endswith(".toml"):
        task = read_toml_task(Path(text))
    elif text.startswith(OBJECT_PREFIX):
        raise InputError(f"The task {text} was a Python object. Pass it again, from Python.")
    elif ":" in text or text.startswith("ALE/") or text in gymnasium.registry:
        task = GymnasiumTask(environment=text)
    else:
        raise InputError(
            f"There is no task {text!r}.{suggest(text, [*builtin_tasks(), *gymnasium.registry])} "
            "A task is a name from `hac tasks`, a Gymnasium id, or a .toml or .py file. "
            "If a module of yours or another package registers the id, write module:Id-v0."
        )
    task = dataclasses.replace(task, name=text.removeprefix(OBJECT_PREFIX))
    return with_options(task.laid_out() if isinstance(task, MujocoTask) else task, options)


def with_options(task: Task, options: TaskOptions | None) -> Task:
    """The task, with whatever options the user gave laid over its own."""
    blank, own = (msgspec.structs.asdict(each) for each in (TaskOptions(), task.options))
    given = msgspec.structs.asdict(options) if options else {}
    given = {name: value for name, value in given.items() if value != blank[name]}
    if given.keys() & {"goal_threshold", "goal_radius"}:  # each stands in place of the other
        given = {"goal_threshold": None, "goal_radius": None} | given
    merged = TaskOptions(**merge(own, given))
    return task if merged == task.options else dataclasses.replace(task, options=merged)


def _run_task_file(path: Path) -> Task:
    """The `task` that a Python file defines. Its model's path is relative to the file."""
    if not path.is_file():
        raise InputError(f"{path}: there is no such task file.")
    name = "hac_task_" + hashlib.sha256(bytes(path)).hexdigest()[:12]
    module = importlib.util.module_from_spec(importlib.machinery.ModuleSpec(name, None))
    module.__file__ = str(path)
    sys.modules[name] = module
    sys.path.insert(0, str(path.parent))  # as for a script, so that it can import its neighbours
    try:
        exec(compile(path.read_bytes(), path, "exec"), module.__dict__)
    except Exception as error:
        frames = traceback.extract_tb(error.__traceback__)
        lines = [f", line {frame.lineno}" for frame in frames if frame.filename == str(path)]
        where = f"{path}{lines[-1] if lines else ''}"
        raise InputError(f"{where}: {type(error).__name__}: {error}") from error
    finally:
        sys.path.remove(str(path.parent))
    task = getattr(module, "task", None)
    if not isinstance(task, Task):
        raise InputError(f"{path}: must set `task` to a hac.MujocoTask or a hac.GymnasiumTask.")
    if isinstance(task, MujocoTask) and isinstance(model := task.model, str | Path):
        task.model = model if str(model).startswith(LIBRARIES) else path.parent / model
    return task
