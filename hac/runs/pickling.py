"""Packs a job for another interpreter, with any classes and functions from the user's script."""

import io
import sys
from typing import Any

import cloudpickle
import msgspec


def pack(value: Any) -> bytes:
    """Bytes for `pickle.loads`. They go to our own workers, and are no part of a run's files."""
    content = io.BytesIO()
    _Pickler(content).dump(value)
    return content.getvalue()


class _Pickler(cloudpickle.Pickler):
    """cloudpickle cannot copy a Struct class, such as the Settings of a user's own agent."""

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, type) and issubclass(value, msgspec.Struct):
            local = "<locals>" in value.__qualname__
            if local or value.__module__ == "__main__" or value.__module__ not in sys.modules:
                fields = [
                    (field.name, field.type, field.default, field.default_factory)
                    for field in msgspec.structs.fields(value)
                ]
                return _rebuild, (value.__name__, fields)
        return super().reducer_override(value)


def _rebuild(name: str, fields: list[Any]) -> type:
    described = [
        (field, kind, msgspec.field(default_factory=factory) if callable(factory) else default)
        for field, kind, default, factory in fields
    ]
    return msgspec.defstruct(name, described, forbid_unknown_fields=True)
