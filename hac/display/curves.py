"""Learning curves read from run folders, and statistics over their seeds."""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from hac.arrays import Array
from hac.errors import InputError
from hac.runs.settings import CHANGEABLE, RunSettings, only, read_config
from hac.runs.target import is_final
from hac.settings import Values, check
from hac.store import config
from hac.store.fingerprint import Fingerprint, difference
from hac.store.folder import Row, RunFolder
from hac.store.trackers import numbers

RESAMPLES = 2000
FEWEST_SEEDS = 5  # for a bootstrap interval. With fewer it is far too narrow


@dataclass
class Curves:
    """One experiment: the processes of a run, and of any runs that differ from it only in seed."""

    name: str
    folder: RunFolder
    settings: Values
    seeds: dict[int, list[Row]]
    fingerprint: Fingerprint

    @property
    def score(self) -> str:
        """The metric by which it is judged."""
        rows = next(iter(self.seeds.values()))
        return "mean_return" if rows[0].get("success_rate") is None else "success_rate"

    def is_finished(self, rows: list[Row]) -> bool:
        return is_final(rows[-1], check(only(self.settings, RunSettings), RunSettings))

    @property
    def metrics(self) -> set[str]:
        """The names of its numbers, such as `layers/0/mean_q`."""
        names = {name for rows in self.seeds.values() for row in rows for name in numbers(row)}
        return names - {"format"}

    def series(self, x: str, metric: str) -> list[tuple[Array, bool]]:
        """The points (2, T) of each seed that has any, and whether it is finished."""
        return [
            (np.array(points, float).T, self.is_finished(rows))
            for rows in self.seeds.values()
            if (points := [(row[x], row[metric]) for row in map(numbers, rows) if metric in row])
        ]

    def pooled(self, x: str, metric: str) -> tuple[Array, Array]:
        """A common axis (T,), and each seed's values on it (seeds, T).

        A finished seed keeps its last value. One that is not has NaN beyond where it has got to.
        """
        series = [(points, None if done else np.nan) for points, done in self.series(x, metric)]
        if not series:
            return np.zeros(0), np.zeros((1, 0))
        axis = np.unique(np.concatenate([points[0] for points, _ in series]))
        if len(axis) > 300:
            axis = np.linspace(axis[0], axis[-1], 300)
        return axis, np.array([np.interp(axis, at, y, right=after) for (at, y), after in series])

    def finals(self) -> tuple[Array, int | None]:
        """Each seed's last score. While one is unfinished: their scores at its step, and that."""
        behind = [rows[-1]["steps"] for rows in self.seeds.values() if not self.is_finished(rows)]
        step = min(behind, default=None)
        curves = (
            np.array([(row["steps"], row[self.score]) for row in rows], float).T
            for rows in self.seeds.values()
        )
        return np.array([np.interp(np.inf if step is None else step, *c) for c in curves]), step

    def steps_to(self, success: float) -> dict[int, int | None]:
        """For each seed, the steps at its first evaluation this good: None if there was none."""
        return {
            seed: next((r["steps"] for r in rows if (r["success_rate"] or 0) >= success), None)
            for seed, rows in self.seeds.items()
        }


def read_runs(paths: Sequence[str | Path]) -> list[Curves]:
    """Run folders, or folders of them such as a sweep's. They may still be training."""
    folders: dict[Path, RunFolder] = {}
    for path in map(Path, paths):
        found = [*path.glob("config.json")] or sorted(path.glob("*/config.json"))
        if not found:
            raise InputError(f"{path}: is not a run folder, and holds none: no config.json.")
        folders |= {file.resolve(): RunFolder(file.parent) for file in found}
    experiments: list[Curves] = []
    for folder in folders.values():
        settings, task = read_config(folder.config), config.read_task(folder.config).fingerprint
        first = settings.get("seed", 0)
        seeds = {first + num: folder.read_metrics(num) for num in folder.processes()}
        if not (seeds := {seed: rows for seed, rows in seeds.items() if rows}):
            continue
        for other in experiments:
            alike = _same(other.settings, settings) and not difference(other.fingerprint, task)
            if alike and not set(seeds) & set(other.seeds):
                other.name = other.name.removesuffix(f"-s{other.settings.get('seed', 0)}")
                other.seeds |= seeds
                break
        else:
            clash = any(other.name == folder.path.name for other in experiments)
            name = "/".join(folder.path.parts[-1 - clash :])
            name = os.fsencode(name).decode(errors="replace")  # a name need not be valid text
            experiments.append(Curves(name, folder, settings, seeds, task))
    if not experiments:
        raise InputError(f"{', '.join(map(str, paths))}: no evaluation has been written yet.")
    return experiments


def _same(first: Values, second: Values) -> bool:
    names = {*first, *second} - (CHANGEABLE - {"steps", "until_success"}) - {"seed"}
    return all(first.get(name) == second.get(name) for name in names)


def interquartile_mean(values: Array) -> Array:
    """The mean of the middle half along the first axis (Agarwal et al., 2021)."""
    cut = len(values) // 4
    return np.asarray(np.sort(values, axis=0)[cut : len(values) - cut].mean(axis=0))


def spread(values: Array) -> Array:
    """About the mean (2, T) of (seeds, T): the 95% interval, or with few seeds their range."""
    band = np.array([np.nanmin(values, axis=0), np.nanmax(values, axis=0)])
    present = ~np.isnan(values)
    for seeds in np.unique(present, axis=1).T:
        if seeds.sum() >= FEWEST_SEEDS:
            where = (present == seeds[:, None]).all(axis=0)
            band[:, where] = bootstrap(values[seeds][:, where], lambda sample: sample.mean(axis=0))
    return band


def bootstrap(values: Array, statistic: Callable[[Array], Array]) -> Array:
    """The 95% percentile interval (2, ...) of a statistic over seeds, the first axis."""
    draws = np.random.default_rng(0).integers(len(values), size=(len(values), RESAMPLES))
    parts = [statistic(values[part]) for part in np.array_split(draws, 20, axis=1)]
    return np.asarray(np.percentile(np.concatenate(parts), [2.5, 97.5], axis=0))
