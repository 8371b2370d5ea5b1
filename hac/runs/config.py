"""The settings of a run, and its config.json."""

import importlib.metadata
import json
import platform
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from msgspec import Meta

from hac import storage
from hac.errors import InputError, suggest
from hac.runs.folder import RunFolder
from hac.settings import Count, Positive, Settings, Values, Whole, check, plain, read_file
from hac.sim.spec import Spec
from hac.sim.task import TaskOptions

MAX_PROCESSES = 1000
LIBRARIES = ("hac-robotics", "mujoco", "gymnasium", "gymnasium-robotics", "torch", "numpy")


class RunSettings(Settings):
    """The settings that every agent has."""

    task: str
    agent: str = "hac"
    seed: Annotated[int, Meta(ge=0, lt=2**62)] = 0  # process `num` is seeded seed + num
    steps: Whole = 200_000  # for each process, over all its worlds
    until_success: Annotated[float, Meta(gt=0, le=1)] | None = None
    processes: Annotated[int, Meta(ge=1, le=MAX_PROCESSES)] = 1
    threads: Annotated[int, Meta(ge=1, le=1024)] | None = None  # by default, a share of the cores
    device: str = "cpu"
    evaluate_every: Count = 5000  # steps
    evaluation_episodes: Annotated[int, Meta(ge=1, le=10_000)] = 20
    keep_checkpoints: Whole = 3  # the last so many, and the best. 0 keeps all
    save_every: Positive = 30.0  # seconds
    tensorboard: bool = False
    init: str | None = None
    init_layers: list[int] | None = None  # by default, all
    demos: str | None = None
    parts: list[str] = []  # filled in by hac: the Python objects that the agent was given


# These may differ when a run is resumed, since nothing that is learned depends on them.
CHANGEABLE = {
    *("steps", "until_success", "processes", "threads", "device", "tensorboard"),
    *("evaluate_every", "evaluation_episodes", "keep_checkpoints", "save_every"),
}


@dataclass
class Config:
    """Users see one flat table of settings. It falls into three groups."""

    run: RunSettings
    options: TaskOptions
    agent: Any

    @classmethod
    def from_values(cls, values: Values, agent: Any, where: str = "Settings") -> "Config":
        require_known(values, agent, where)
        kinds: Any = (RunSettings, TaskOptions, agent.Settings)
        return cls(*(check(only(values, kind), kind, where) for kind in kinds))

    def values(self) -> Values:
        return {**plain(self.run), **plain(self.options), **plain(self.agent)}

    def write(self, path: Path, spec: Spec) -> None:
        versions = {"python": platform.python_version()}
        for library in LIBRARIES:
            with suppress(importlib.metadata.PackageNotFoundError):
                versions[library] = importlib.metadata.version(library)
        # One line for each setting, so that two runs can be compared with diff.
        lines = [f"    {json.dumps(k)}: {json.dumps(v)}" for k, v in self.values().items()]
        settings = ",\n".join(lines)
        head = f'"format": {storage.FORMAT},\n  "versions": {json.dumps(versions)}'
        head += f',\n  "spec": {json.dumps(plain(spec))}'
        text = f'{{\n  {head},\n  "settings": {{\n{settings}\n  }}\n}}\n'
        storage.write_atomically(path, text.encode())


def only(values: Values, kind: Any) -> Values:
    """The values that belong to one group of settings."""
    return {name: values[name] for name in kind.__struct_fields__ if name in values}


def require_known(values: Values, agent: Any, where: str = "Settings") -> None:
    kinds = (RunSettings, TaskOptions, agent.Settings)
    known = [name for kind in kinds for name in kind.__struct_fields__]
    for name in values:
        if name not in known:
            raise InputError(
                f"{where}: the agent {agent.name} has no setting `{name}`.{suggest(name, known)}"
            )


def read_config(path: Path) -> Values:
    """The settings in a run's config.json."""
    table = read_file(path)
    storage.check_format(path, table.get("format"))
    if not isinstance(table.get("settings"), dict):
        raise InputError(f"{path}: is damaged: it has no table of `settings`.")
    check(only(table["settings"], RunSettings), RunSettings, str(path))
    return dict(table["settings"])


def read_settings(path: Path) -> Values:
    """The settings in a user's file: a flat table, or a run's config.json."""
    table = read_file(path)
    if "format" not in table:
        return relative_to(table, path.parent)
    folder = RunFolder(path.parent)
    copies = {"demos": folder.demonstrations, "init": folder.init}
    values = read_config(path)
    return values | {
        name: str(copy) for name, copy in copies.items() if values.get(name) and copy.exists()
    }


def relative_to(table: Values, folder: Path) -> Values:
    """Paths that a file names are relative to that file."""
    table = dict(table)
    for name in ("task", "init", "demos"):
        value = table.get(name)
        if isinstance(value, str):
            path = folder / value.replace("\\", "/")
            if value.lower().endswith((".py", ".toml")) or (name != "task" and path.exists()):
                table[name] = str(path)
    return table


def derive_seed(seed: int, purpose: str, *counters: int) -> int:
    """Training, evaluation and testing draw from separate streams, whatever the seeds."""
    entropy = [seed, int.from_bytes(purpose.encode()), *counters]
    return int(np.random.SeedSequence(entropy).generate_state(1, np.uint64)[0])
