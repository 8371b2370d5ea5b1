"""Figures of learning curves. They are drawn without pyplot, so they need no display."""

import csv
import io
import warnings
from collections.abc import Callable, Sequence
from operator import itemgetter
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, PercentFormatter

from hac import storage
from hac.display.curves import Curves, read_runs, spread
from hac.errors import InputError
from hac.store.folder import Row
from hac.store.trackers import numbers

AXES = {"steps": ("steps", "steps"), "seconds": ("train_seconds", "seconds of training")}
STYLES = ("-", "--", ":", "-.")


def plot(runs: Sequence[str | Path], out: str | Path, x: str = "steps") -> Path:
    kind = Path(out).suffix.lower().lstrip(".")
    if x not in AXES:
        raise InputError(f"--x must be steps or seconds, not {x!r}.")
    if kind not in ("png", "svg", "pdf", "csv"):
        raise InputError(f"{out}: a plot's name must end in .png, .svg, .pdf or .csv.")
    experiments, path = read_runs(runs), storage.writable(out)
    content = table(experiments) if kind == "csv" else render(learning_curves(experiments, x), kind)
    storage.write_atomically(path, content)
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
        figure.savefig(content, format=kind, dpi=110)
    return content.getvalue()


def learning_curves(experiments: list[Curves], x: str) -> Figure:
    """One line for each experiment. Success and return have a panel each, if both occur."""
    scores = sorted({curves.score for curves in experiments}, reverse=True)
    height = 3.6 * len(scores) + 0.22 * len(experiments)
    figure, lines, names = Figure((7.5, height), layout="constrained"), [], []
    for axes, score in zip(figure.subplots(len(scores), squeeze=False)[:, 0], scores, strict=True):
        for index, curves in enumerate(experiments):
            if curves.score == score:
                look = {"color": f"C{index % 10}", "linestyle": STYLES[index // 10 % 4]}
                lines.append(draw_pooled(axes, curves, x, itemgetter(score), **look))
                count = len(curves.seeds)
                names.append(f"{curves.name} ({count} seed{'s' * (count > 1)})")
        finish(axes, x, score.replace("_", " "), share=score == "success_rate")
    legend = figure.legend(
        lines, [" " + n for n in names], loc="outside lower center", frameon=False
    )
    for text in legend.get_texts():
        text.set_parse_math(False)  # a name with dollar signs stays as it was typed
    return figure


def draw_pooled(
    axes: Axes, curves: Curves, x: str, read: Callable[[Row], float | None], **look: Any
) -> Any:
    """The mean over seeds, in the band of their `spread`."""
    axis, values = curves.pooled(AXES[x][0], read)
    (line,) = axes.plot(
        axis, np.nanmean(values, axis=0), marker="." if len(axis) < 30 else "", **look
    )
    if len(values) > 1:
        low, high = spread(values)
        axes.fill_between(axis, low, high, color=line.get_color(), alpha=0.18, linewidth=0)
    return line


def finish(axes: Axes, x: str, label: str, share: bool = False) -> None:
    axes.set(xlabel=AXES[x][1], ylabel=label)
    axes.set_xlim(left=0)
    axes.xaxis.set_major_formatter(EngFormatter(sep="") if x == "steps" else "{x:g}")
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(alpha=0.25)
    if share:
        axes.set_ylim(-0.02, 1.02)
        axes.yaxis.set_major_formatter(PercentFormatter(1))
