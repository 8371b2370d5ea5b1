"""Figures of learning curves. They are drawn without pyplot, so they need no display."""

import io
import warnings
from collections.abc import Callable, Sequence
from operator import itemgetter
from pathlib import Path
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, PercentFormatter

from hac import storage
from hac.display.curves import Curves, bootstrap, read_runs
from hac.errors import InputError
from hac.store.folder import Row

AXES = {"steps": ("steps", "steps"), "seconds": ("train_seconds", "seconds of training")}
STYLES = ("-", "--", ":", "-.")


def plot(runs: Sequence[str | Path], out: str | Path, x: str = "steps") -> Path:
    kind = Path(out).suffix.lower().lstrip(".")
    if x not in AXES:
        raise InputError(f"--x must be steps or seconds, not {x!r}.")
    if kind not in ("png", "svg", "pdf"):
        raise InputError(f"{out}: a plot's name must end in .png, .svg or .pdf.")
    figure, path = learning_curves(read_runs(runs), x), storage.writable(out)
    storage.write_atomically(path, render(figure, kind))
    return path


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
    """The mean over seeds, in a band of its 95% bootstrap interval."""
    axis, values = curves.pooled(AXES[x][0], read)
    (line,) = axes.plot(axis, values.mean(axis=0), marker="." if len(axis) < 30 else "", **look)
    if len(values) > 1:
        low, high = bootstrap(values, lambda sample: sample.mean(axis=0))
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
