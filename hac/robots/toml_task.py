"""A MujocoTask from a TOML file that names quantities of a model."""

from pathlib import Path
from typing import Annotated, Any

import msgspec

from hac.errors import InputError
from hac.mjcf.model import locate
from hac.robots.schema.parts import Steps
from hac.robots.task import MujocoTask
from hac.settings import Settings, check, read_file

Table = dict[str, Any]
LATEST_VERSION = 2


class TaskFile(Settings):
    model: str
    substeps: Annotated[int, msgspec.Meta(ge=1, le=10_000)]
    max_steps: Steps
    goal: Table
    start: Table = {}
    subgoal: Table = {}
    settings: dict[str, Table] = {}
    keyframe: str | None = None
    action: Table | None = None
    fail: Table | None = None
    randomise: Table | None = None
    box: Annotated[list[Table], msgspec.Meta(max_length=1000)] = []
    switch: Annotated[list[Table], msgspec.Meta(max_length=100)] = []
    maze: Table | None = None
    senses: Table | None = None
    handles: dict[str, str] | None = None
    version: Annotated[int, msgspec.Meta(ge=1)] | None = None


def read_toml_task(path: Path) -> MujocoTask:
    name, values = str(path), read_file(path)
    if isinstance(version := values.get("version"), int) and version > LATEST_VERSION:
        raise InputError(
            f"{name}: has version {version}. This hac reads up to {LATEST_VERSION}. Upgrade hac."
        )
    fail = values.get("fail")  # apart, since its ranges may be endless
    file = check(values | ({"fail": {}} if isinstance(fail, dict) else {}), TaskFile, name)
    tables: Table = msgspec.structs.asdict(file) | {"fail": fail}
    tables["boxes"], tables["switches"] = tables.pop("box"), tables.pop("switch")
    tables["model"] = locate(file.model, path.parent, f"{name}: `model`")
    return MujocoTask(name=name, **tables).laid_out()
