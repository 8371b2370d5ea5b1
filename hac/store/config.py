"""A run's config.json."""

import importlib.metadata
import json
import os
import platform
from contextlib import suppress
from pathlib import Path

from hac import storage
from hac.catalog import is_file
from hac.errors import InputError
from hac.settings import Settings, Values, check, plain, read_file
from hac.store.fingerprint import Fingerprint
from hac.task.spec import Spec
from hac.upgrades import places, upgrade

LIBRARIES = ("hac-robotics", "mujoco", "gymnasium", "gymnasium-robotics", "torch", "numpy")


def write(path: Path, values: Values, spec: Spec, fingerprint: Fingerprint) -> None:
    versions = {"python": platform.python_version()}
    for library in LIBRARIES:
        with suppress(importlib.metadata.PackageNotFoundError):
            versions[library] = importlib.metadata.version(library)
    # One line for each setting, so that two runs can be compared with diff.
    settings = ",\n".join(f"    {json.dumps(k)}: {json.dumps(v)}" for k, v in values.items())
    head = f'"format": {storage.format_of("config")},\n  "versions": {json.dumps(versions)}'
    if fingerprint:  # on a line of its own, which a user may delete
        head += f',\n  "fingerprint": {json.dumps(fingerprint)}'
    if is_file(values["task"]):
        with suppress(ValueError):  # on Windows, it may be on another drive
            way = Path(os.path.relpath(values["task"], path.parent)).as_posix()
            head += f',\n  "task_from_here": {json.dumps(way)}'
    head += f',\n  "spec": {json.dumps(plain(spec))}'
    text = f'{{\n  {head},\n  "settings": {{\n{settings}\n  }}\n}}\n'
    storage.write_atomically(path, text.encode())


class Trained(Settings):
    """The task as it was when the run was trained."""

    spec: Spec
    fingerprint: Fingerprint = {}


def read(path: Path) -> Values:
    """Its settings. A run that has been copied or moved with its task file has that one."""
    table = _table(path)
    settings, folder = dict(table["settings"]), path.resolve().parent
    if isinstance(task := settings.get("task"), str) and is_file(task):
        way = table.get("task_from_here")
        beside = folder / way if isinstance(way, str) else places.task_beside(folder, Path(task))
        if beside.is_file() and is_file(beside.name):
            settings["task"] = str(beside.resolve())
    return settings


def read_task(path: Path) -> Trained:
    table = _table(path)
    names = set(Trained.__struct_fields__) & set(table)
    return check({name: table[name] for name in names}, Trained, str(path))


def _table(path: Path) -> Values:
    table = read_file(path)
    storage.check_format(path, table.get("format"))
    if not isinstance(table.get("settings"), dict):
        raise InputError(f"{path}: is damaged: it has no table of `settings`.")
    return upgrade("config", table["format"], {}, table)[1]
