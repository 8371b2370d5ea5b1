"""A policy, which is a tree of this package's dataclasses, as JSON and named arrays."""

import dataclasses
import importlib
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from ..arrays import Array
from .goals import GoalCheck, Space

PREFIX = "stack."  # of the names that it gives to arrays


def save(path: Path, value: Any) -> None:
    arrays: dict[str, Any] = {}
    tree = pack(value, arrays)
    np.savez_compressed(path, tree=tree, **arrays)


def load(path: Path) -> Any:
    with np.load(path) as arrays:
        return unpack(str(arrays["tree"]), arrays)


def pack(value: Any, arrays: dict[str, Array]) -> str:
    """Adds to `arrays` those that it lacks. Raises TypeError if `value` holds a user's code."""
    names = {_memory(array): name for name, array in arrays.items()}

    def plain(value: Any) -> Any:
        if isinstance(value, np.ndarray):
            name = names.setdefault(_memory(value), f"{PREFIX}{len(names)}")
            arrays.setdefault(name, value)
            return {"array": name}
        # One of hac's own classes stands for the one of this package that it derives from.
        if kinds := [kind for kind in type(value).__mro__ if _is_data(kind)] or (
            [Space] * isinstance(value, GoalCheck)
        ):
            if hasattr(kinds[0], "of"):
                fields = value.save_state()
            else:
                fields = {name: getattr(value, name) for name in _fields(kinds[0])}
            where = kinds[0].__module__.removeprefix(f"{__package__}."), kinds[0].__name__
            return {"class": where, "fields": {name: plain(each) for name, each in fields.items()}}
        if isinstance(value, list | tuple):
            return [plain(each) for each in value]
        return value.item() if isinstance(value, np.generic) else value

    return json.dumps(plain(value))


def unpack(tree: str, arrays: Mapping[str, Array]) -> Any:
    """It builds this package's own data and nothing else, whatever the tree names."""

    def build(node: dict[str, Any]) -> Any:
        if set(node) == {"array"}:
            return arrays[node["array"]]
        if set(node) != {"class", "fields"}:
            return node
        module, name = node["class"]
        kind = getattr(importlib.import_module(f"{__package__}.{module}"), name)
        if not _is_data(kind):
            raise ValueError(f"{name} is no part of a policy")
        return getattr(kind, "of", kind)(**node["fields"])

    return json.loads(tree, object_hook=build)


def _is_data(kind: Any) -> bool:
    ours = isinstance(kind, type) and kind.__module__.startswith(f"{__package__}.")
    return ours and (
        dataclasses.is_dataclass(kind) or hasattr(kind, "_fields") or "of" in vars(kind)
    )


def _fields(kind: Any) -> list[str]:
    return getattr(kind, "_fields", None) or [each.name for each in dataclasses.fields(kind)]


def _memory(array: Array) -> tuple[Any, ...]:
    return array.__array_interface__["data"][0], array.shape, array.strides, array.dtype
