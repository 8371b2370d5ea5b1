"""The rows of metrics, for TensorBoard and for Weights & Biases."""

import json
import secrets
from pathlib import Path

from hac import storage
from hac.errors import InputError
from hac.settings import Settings, Values, check, flattened, plain, read_file
from hac.store.folder import Row


class Board:
    """Starts by writing the rows so far afresh, so that no step appears twice after a resume."""

    def __init__(self, folder: Path, rows: list[Row]) -> None:
        from torch.utils.tensorboard import SummaryWriter

        for stale in folder.glob("events.out.tfevents.*"):
            storage.discard(stale)
        self.writer = SummaryWriter(str(folder))
        for row in rows:
            self.add(row)

    def add(self, row: Row) -> None:
        for name, value in numbers(row).items():
            self.writer.add_scalar(name, value, row["steps"])
        self.writer.flush()

    def close(self) -> None:
        self.writer.close()


class Sent(Settings):
    """Which W&B run a process is, and the steps of the last row that it was sent."""

    project: str
    id: str
    steps: int = -1


class Wandb:
    """One W&B run for each process, however often it is resumed. No row is sent twice."""

    def __init__(
        self, project: str, folder: Path, num: int, settings: Values, rows: list[Row]
    ) -> None:
        import wandb

        self.path = folder / f"wandb_{num}.json"
        fresh = Sent(project=project, id=secrets.token_hex(8))
        sent = check(read_file(self.path), Sent, str(self.path)) if self.path.exists() else None
        self.sent = sent if sent and sent.project == project else fresh
        try:
            self.run = wandb.init(
                project=project,
                id=self.sent.id,
                resume="allow",
                reinit="create_new",  # a tuner may have a run of its own open
                name=f"{folder.name} #{num}",
                group=folder.name,
                config=settings,
                allow_val_change=True,
                dir=folder,
                settings=wandb.Settings(console="off", quiet=True),
            )
        except wandb.Error as error:
            raise InputError(
                f"`wandb`: {str(error).rstrip('.')}. Run `wandb login`, or set WANDB_MODE=offline."
            ) from error
        self._note()
        for row in rows:
            self.add(row)

    def add(self, row: Row) -> None:
        if row["steps"] > self.sent.steps:
            self.run.log(numbers(row), step=row["steps"], commit=True)
            self.sent.steps = row["steps"]
            self._note()

    def _note(self) -> None:
        storage.write_atomically(self.path, json.dumps(plain(self.sent)).encode())

    def close(self) -> None:
        self.run.finish()


def numbers(row: Row) -> dict[str, float]:
    """Each number in a row, by a name such as `layers/0/mean_q`."""
    return {name: value for name, value in flattened(row, "/") if isinstance(value, int | float)}
