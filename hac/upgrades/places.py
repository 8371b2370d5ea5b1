"""Before format 4, a run knew its task file only by an absolute path."""

from itertools import product
from pathlib import Path


def task_beside(run: Path, task: Path) -> Path:
    """The task that was copied or moved along with this run's folder, if one was. Else `task`."""
    for here, there in product(run.parents, task.parents):
        beside, original = here / task.relative_to(there), there / run.relative_to(here)
        if beside.is_file() and (original.is_dir() or not task.exists()):
            return beside
    return task
