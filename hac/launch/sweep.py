"""A grid of tasks, settings and seeds from one TOML file."""

import hashlib
import itertools
import json
import logging
import math
import re
from pathlib import Path
from typing import Annotated, Any

import msgspec

from hac.catalog import short_name
from hac.errors import InputError
from hac.launch.slurm import Slurm
from hac.launch.start import launch
from hac.runs.job import Request, prepare
from hac.runs.settings import relative_to
from hac.settings import Settings, Values, check, merge, nested, read_file, whole

log = logging.getLogger("hac")

MAX_RUNS = 1000
MAX_PROCESSES = 10_000  # over all its runs

SOME = msgspec.Meta(min_length=1)


class SweepFile(Settings):
    tasks: Annotated[list[str], SOME]
    seeds: Annotated[list[int], SOME] = msgspec.field(default_factory=lambda: [0])
    settings: dict[str, Any] = msgspec.field(default_factory=dict)  # the same in every run
    grid: dict[str, Any] = msgspec.field(default_factory=dict)  # a list of values for each


def sweep(
    file: Path,
    out: Path | None = None,
    retrain: bool = False,
    slurm: Slurm | None = None,
    jobs: int | None = None,
) -> dict[str, Any]:
    """Check every run, then train those that are not finished, `jobs` processes at a time."""
    at_once = None if jobs is None else whole("jobs", jobs, 1, MAX_PROCESSES)
    requests = expand(file, out or Path("models") / file.stem, retrain, slurm is not None)
    return {"runs": launch(requests, slurm, at_once=at_once)}


def expand(file: Path, out: Path, retrain: bool, elsewhere: bool = False) -> list[Request]:
    plan = check(read_file(file), SweepFile, str(file))
    axes = _axes(plan.grid, file)
    size = len(plan.tasks) * len(plan.seeds) * math.prod(map(len, axes.values()))
    if size > MAX_RUNS:
        raise InputError(f"{file}: makes {size:,} runs, past the limit of {MAX_RUNS:,}.")
    if clash := {"task", "seed"} & {*plan.settings, *axes}:
        raise InputError(f"{file}: list each `{min(clash)}` at the top, as `{min(clash)}s`.")
    counts = axes.get("processes", [plan.settings.get("processes", 1)])
    processes = max(whole("processes", count, 1, MAX_PROCESSES) for count in counts)
    if size * processes > MAX_PROCESSES:
        raise InputError(
            f"{file}: makes {size * processes:,} processes, past the limit of {MAX_PROCESSES:,}."
        )
    requests: dict[str, Request] = {}
    seeds = _apart(plan.seeds, processes)
    for task, seed, *point in itertools.product(plan.tasks, seeds, *axes.values()):
        varied = dict(zip(axes, point, strict=True))
        given = merge(plan.settings, *map(nested, varied, point), {"task": task, "seed": seed})
        given = relative_to(given, file.parent)
        name = "-".join([short_name(task), *map(_label, varied, point), f"s{seed}"])
        if name in requests:
            raise InputError(f"{file}: makes the run {name} twice. Remove the repeated value.")
        try:
            requests[name] = prepare(
                given.pop("task"), given, out / name, retrain, elsewhere=elsewhere
            )
        except InputError as error:
            raise InputError(f"{file}: {name}: {error}") from error
    return list(requests.values())


def _apart(seeds: list[int], processes: int) -> list[int]:
    """A run's processes take its seed and the next ones, so two runs could repeat each other."""
    moved: dict[int, int] = {}
    for seed in sorted(set(seeds)):
        moved[seed] = max([seed, *(taken + processes for taken in moved.values())])
    if (apart := [moved[seed] for seed in seeds]) != seeds:
        log.info("Each run takes %d seeds, so their first seeds become %s.", processes, apart)
    return apart


def _axes(grid: Values, file: Path, prefix: str = "") -> dict[str, list[Any]]:
    """The grid's lists by dotted name."""
    axes: dict[str, list[Any]] = {}
    for name, values in grid.items():
        if isinstance(values, dict):
            axes |= _axes(values, file, f"{prefix}{name}.")
        elif isinstance(values, list) and values:
            axes[prefix + name] = values
        else:
            raise InputError(f"{file}: [grid] {prefix}{name} must be a list of values to try.")
    return axes


def _label(name: str, value: Any) -> str:
    """`name=value`, fit for a folder's name. A hash keeps apart values that had to be changed."""
    text = (
        value if isinstance(value, str) else json.dumps(value, separators=(",", ":"), default=str)
    )
    label = f"{name}={text.strip('[]') if text.count('[') == 1 else text}"
    safe = re.sub(r"[^\w.,=+-]", "_", label)[:60]
    return safe if safe == label else f"{safe}_{hashlib.sha256(label.encode()).hexdigest()[:6]}"
