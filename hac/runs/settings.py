"""The settings of a run, resolved once before anything is built."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from msgspec import Meta

from hac import agents
from hac.catalog import is_file
from hac.errors import InputError, suggest
from hac.settings import Count, Positive, Settings, Values, Whole, check, plain, read_file
from hac.store import config as config_file
from hac.store.folder import RunFolder
from hac.task.task import Task, TaskOptions

MAX_PROCESSES = 1000


class RunSettings(Settings):
    """The settings that every agent has."""

    task: str
    agent: str = agents.DEFAULT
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
    wandb: str | None = None  # a Weights & Biases project
    init: str | None = None
    init_layers: list[int] | None = None  # by default, all
    demos: str | None = None
    parts: list[str] = []  # filled in by hac: the Python objects that the agent was given


# These may differ when a run is resumed, since nothing that is learned depends on them.
CHANGEABLE = {
    *("steps", "until_success", "processes", "threads", "device", "tensorboard", "wandb"),
    *("evaluate_every", "evaluation_episodes", "keep_checkpoints", "save_every"),
}
RECOMMENDABLE = set(RunSettings.__struct_fields__) - {"task", "agent", "parts"}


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

    @classmethod
    def resolve(cls, agent: Any, task: Task, given: Values, where: str = "Settings") -> "Config":
        """Every setting of a run, from the user's. Nothing reads a default after this."""
        agents.check_recommendations(task, agent, RECOMMENDABLE)
        return cls.from_values(agents.configure(agent, task, given), agent, where)

    def values(self) -> Values:
        return {**plain(self.run), **plain(self.options), **plain(self.agent)}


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
    values = config_file.read(path)
    check(only(values, RunSettings), RunSettings, str(path))
    return values


def read_settings(path: Path) -> Values:
    """The settings in a user's file: a flat table, or a run's config.json."""
    table = read_file(path)
    if "format" not in table:
        return relative_to(table, path.parent)
    values, copies = read_config(path), RunFolder(path.parent).copies.items()
    return values | {name: str(copy) for name, copy in copies if values.get(name) and copy.exists()}


def relative_to(table: Values, folder: Path) -> Values:
    """Paths that a file names are relative to that file."""
    table = dict(table)
    for name in ("task", "init", "demos"):
        value = table.get(name)
        if isinstance(value, str):
            path = folder / value.replace("\\", "/")
            if is_file(value) or (name != "task" and path.exists()):
                table[name] = str(path)
    return table


def derive_seed(seed: int, purpose: str, *counters: int) -> int:
    """Training, evaluation and testing draw from separate streams, whatever the seeds."""
    entropy = [seed, int.from_bytes(purpose.encode()), *counters]
    return int(np.random.SeedSequence(entropy).generate_state(1, np.uint64)[0])
