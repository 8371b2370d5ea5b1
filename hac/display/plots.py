"""Figures of learning curves. They are drawn without pyplot, so they need no display."""

import csv
import io
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, PercentFormatter

from hac import storage
from hac.display.curves import Curves, read_runs, spread
from hac.errors import InputError, suggest
from hac.store.outputs import mark, writable
from hac.store.trackers import numbers

AXES = {"steps": ("steps", "steps"), "seconds": ("train_seconds", "seconds of training")}
STYLES = ("-", "--", ":", "-.")
SHARES = ("success_rate", "reached_rate", "goals_reached", "tested_subgoals_missed")


def plot(
    runs: Sequence[str | Path],
    out: str | Path,
    x: str = "steps",
    y: Sequence[str] = (),
    seeds: bool = False,
) -> Path:
    """`y` names metrics as the table's columns do. With `seeds`, each has a line of its own."""
    kind = Path(out).suffix.lower().lstrip(".")
    if x not in AXES:
        raise InputError(f"--x must be steps or seconds, not {x!r}.")
    if kind not in ("png", "svg", "pdf", "csv"):
        raise InputError(f"{out}: a plot's name must end in .png, .svg, .pdf or .csv.")
    experiments, path = read_runs(runs), writable(out, "table" if kind == "csv" else "plot")
    if kind == "csv":
        storage.write_atomically(path, table(experiments))
    else:
        storage.write_atomically(path, render(learning_curves(experiments, x, y, seeds), kind))
    return path


def table(experiments: list[Curves]) -> bytes:
    """CSV, with a line for each evaluation of each seed, and a column for each number in it."""
    lines = [
        {"run": _as_text(curves.name), "seed": seed}
        | {_as_text(name): value for name, value in numbers(row).items() if name != "format"}
        for curves in experiments
        for seed, rows in sorted(curves.seeds.items())
        for row in rows
    ]
    content = io.StringIO()
    writer = csv.DictWriter(content, list(dict.fromkeys(name for line in lines for name in line)))
    writer.writeheader()
    writer.writerows(lines)
    return content.getvalue().encode(errors="replace")


def _as_text(cell: str) -> str:
    """A spreadsheet would run a cell that begins like a formula."""
    return "'" + cell if cell.startswith(tuple("=+-@\t\r")) else cell


def render(figure: Figure, kind: str = "png") -> bytes:
    content = io.BytesIO()
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # a run may be named in any script
        figure.savefig(content, format=kind, dpi=110, metadata={"Creator": mark("plot")})
    return content.getvalue()


def learning_curves(
    experiments: list[Curves], x: str, y: Sequence[str] = (), seeds: bool = False
) -> Figure:
    """A line for each experiment, and a panel for each of `y`: by default, success or return."""
    metrics = list(y) or sorted({curves.score for curves in experiments}, reverse=True)
    known = [curves.metrics for curves in experiments]
    for metric in set(metrics).difference(*known):
        names = sorted(set().union(*known))
        raise InputError(
            f"--y: no run has a `{metric}`.{suggest(metric, names)} They have {', '.join(names)}."
        )
    height = 3.6 * len(metrics) + 0.22 * len(experiments)
    figure, lines = Figure((7.5, height), layout="constrained"), {}
    panels = figure.subplots(len(metrics), squeeze=False)[:, 0]
    for axes, metric in zip(panels, metrics, strict=True):
        for index, curves in enumerate(experiments):
            if metric in (known[index] if y else [curves.score]):
                look = {"color": f"C{index % 10}", "linestyle": STYLES[index // 10 % 4]}
                count = len(curves.seeds)
                name = f" {curves.name} ({count} seed{'s' * (count > 1)})"
                lines[index, name] = draw_pooled(axes, curves, x, metric, seeds, **look)
        finish(axes, x, metric)
    names = [name for _, name in lines]
    legend = figure.legend(lines.values(), names, loc="outside lower center", frameon=False)
    for text in legend.get_texts():
        text.set_parse_math(False)  # a name with dollar signs stays as it was typed
    return figure


def draw_pooled(
    axes: Axes, curves: Curves, x: str, metric: str, seeds: bool = False, **look: Any
) -> Any:
    """The mean over seeds, among their own faint lines or in the band of their `spread`."""
    axis, values = curves.pooled(AXES[x][0], metric)
    look["marker"] = "." if len(axis) < 30 else ""
    (line,) = axes.plot(axis, np.nanmean(values, axis=0), **look)
    if seeds:
        for points, _ in curves.series(AXES[x][0], metric):
            axes.plot(*points, color=line.get_color(), alpha=0.35, linewidth=0.8)
    elif len(values) > 1:
        axes.fill_between(axis, *spread(values), color=line.get_color(), alpha=0.18, linewidth=0)
    return line


def finish(axes: Axes, x: str, metric: str) -> None:
    axes.set_xlabel(AXES[x][1])
    axes.set_ylabel(metric.replace("_", " "), parse_math=False)
    axes.set_xlim(left=0)
    axes.xaxis.set_major_formatter(EngFormatter(sep="") if x == "steps" else "{x:g}")
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(alpha=0.25)
    if metric.endswith(SHARES):
        axes.set_ylim(-0.02, 1.02)
        axes.yaxis.set_major_formatter(PercentFormatter(1))
