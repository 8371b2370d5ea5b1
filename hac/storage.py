"""Files that are whole or absent: atomic writes, and safetensors with a version and a checksum."""

import json
import os
import time
import zlib
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import safetensors
import safetensors.numpy

from hac.arrays import Columns
from hac.errors import InputError
from hac.upgrades import upgrade

FORMAT = 4

# A file bears the format in which its kind last changed, so older releases read what they can.
CHANGED_IN = {"config": 4, "checkpoint": 4, "resume": 4, "rows": 4, "experience": 2}


def format_of(kind: str) -> int:
    return CHANGED_IN.get(kind, 1)


def write_atomically(path: Path, content: bytes) -> None:
    """Replace `path` in one step, so that a kill or a full disk leaves the old file whole."""
    partial = path.with_name(f".{path.name}.partial")
    try:
        with partial.open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        replace(partial, path)
    except OSError as error:
        if partial.is_file():
            partial.unlink()
        raise OSError(error.errno, error.strerror, str(path)) from error


def replace(source: Path, path: Path) -> None:
    """Windows refuses to replace a file while it is being read, so wait a while for the reader."""
    for pause in (0.01, 0.03, 0.1, 0.3, 1.0, 3.0):
        with suppress(PermissionError):
            source.replace(path)
            return
        time.sleep(pause)
    source.replace(path)


def discard(path: Path) -> None:
    """Remove a file that is no longer needed. If it is open on Windows, a later call will."""
    with suppress(PermissionError):
        path.unlink(missing_ok=True)


def check_format(path: Path, version: object) -> None:
    """Refuse a file whose format this release cannot read."""
    if not isinstance(version, int) or version < 1:
        raise InputError(f"{path}: has no format version, so it is damaged or not from hac.")
    if version > FORMAT:
        raise InputError(
            f"{path}: has format {version}, and this hac reads up to {FORMAT}. Upgrade hac."
        )


def save(path: Path, kind: str, arrays: Columns, facts: dict[str, Any]) -> None:
    """Write arrays, and facts that fit in JSON, as a file of the given kind."""
    # safetensors writes the memory of a transposed array as it lies, without a word.
    arrays = {name: np.asarray(array, order="C") for name, array in arrays.items()}
    header = {"format": format_of(kind), "kind": kind, "facts": facts}
    # One metadata entry, since several are written in an order that varies.
    text = json.dumps(header | {"checksum": _checksum(arrays, facts)})
    write_atomically(path, safetensors.numpy.save(arrays, {"hac": text}))


def load(path: Path, kind: str) -> tuple[Columns, dict[str, Any]]:
    """The arrays and facts that `save` wrote, in today's format."""
    if not path.is_file():
        raise InputError(f"{path}: there is no such file.")
    try:
        with safetensors.safe_open(path, "numpy") as file:
            header = dict(json.loads((file.metadata() or {}).get("hac", "{}")))
            arrays = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
    except (safetensors.SafetensorError, OSError, ValueError, TypeError) as error:
        raise InputError(f"{path}: is damaged, cut off or not a {kind} file ({error}).") from error
    check_format(path, header.get("format"))
    if header.get("kind") != kind:
        raise InputError(f"{path}: is a {header.get('kind')} file, not a {kind} file.")
    if header.get("checksum") != _checksum(arrays, header.get("facts")):
        raise InputError(f"{path}: is damaged: its checksum does not match its contents.")
    return upgrade(kind, header["format"], arrays, header["facts"])


def _checksum(arrays: Columns, facts: object) -> int:
    checksum = zlib.crc32(json.dumps(facts).encode())
    for name, array in sorted(arrays.items()):
        checksum = zlib.crc32(f"{name}{array.dtype}{array.shape}".encode(), checksum)
        checksum = zlib.crc32(array.reshape(-1).view(np.uint8).data, checksum)
    return checksum
