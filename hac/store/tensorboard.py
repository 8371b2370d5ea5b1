"""The rows of metrics, for TensorBoard."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from hac.store.folder import Row


class Board:
    """Starts by writing the rows so far afresh, so that no step appears twice after a resume."""

    def __init__(self, folder: Path, rows: list[Row]) -> None:
        from torch.utils.tensorboard import SummaryWriter

        for stale in folder.glob("events.out.tfevents.*"):
            stale.unlink()
        self.writer = SummaryWriter(str(folder))
        for row in rows:
            self.add(row)

    def add(self, row: Row) -> None:
        for name, value in _numbers(row):
            self.writer.add_scalar(name, value, row["steps"])
        self.writer.flush()

    def close(self) -> None:
        self.writer.close()


def _numbers(value: Any, path: str = "") -> Iterator[tuple[str, float]]:
    if isinstance(value, dict | list):
        for key, inner in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _numbers(inner, f"{path}/{key}" if path else str(key))
    elif isinstance(value, int | float):
        yield path, value
