"""A policy, which is a tree of this package's dataclasses, as one .npz file."""

import dataclasses
import importlib
import json
from pathlib import Path
from typing import Any

import numpy as np

from .goals import GoalCheck, Space
from .grid import Grid


def save(path: Path, value: Any) -> None:
    arrays: dict[str, Any] = {}
    tree = json.dumps(_pack(value, arrays))
    np.savez_compressed(path, tree=tree, **arrays)


def load(path: Path) -> Any:
    with np.load(path) as arrays:
        return _unpack(json.loads(str(arrays["tree"])), arrays)


def _pack(value: Any, arrays: dict[str, Any]) -> Any:
    if isinstance(value, np.ndarray):
        arrays[name := str(len(arrays))] = np.ascontiguousarray(value)
        return {"array": name}
    if isinstance(value, Grid):
        return {"grid": {name: _pack(part, arrays) for name, part in value.save_state().items()}}
    # One of hac's own classes stands for the one of this package that it derives from.
    ours = [kind for kind in type(value).__mro__ if kind.__module__.startswith(__package__ or "")]
    if ours:
        kind: Any = Space if isinstance(value, GoalCheck) else ours[0]
        names = getattr(kind, "_fields", None) or [each.name for each in dataclasses.fields(kind)]
        where = kind.__module__.removeprefix(__package__), kind.__name__
        return {"class": where, "fields": {n: _pack(getattr(value, n), arrays) for n in names}}
    if isinstance(value, list | tuple):
        return [_pack(each, arrays) for each in value]
    return value.item() if isinstance(value, np.generic) else value


def _unpack(tree: Any, arrays: Any) -> Any:
    if isinstance(tree, list):
        return [_unpack(each, arrays) for each in tree]
    if not isinstance(tree, dict):
        return tree
    if "array" in tree:
        return arrays[tree["array"]]
    fields = {
        name: _unpack(each, arrays)
        for name, each in tree["grid" if "grid" in tree else "fields"].items()
    }
    if "grid" in tree:
        grid = Grid(len(fields["origin"]))
        grid.load_state(fields)
        return grid
    module, name = tree["class"]
    return getattr(importlib.import_module("." + module.lstrip("."), __package__), name)(**fields)
