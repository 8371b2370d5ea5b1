"""One self-contained HTML page about some runs. It has no scripts and fetches nothing."""

import base64
import json
import logging
from collections.abc import Iterable, Sequence
from html import escape
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from hac import storage
from hac.catalog import runs_code
from hac.display.curves import FEWEST_SEEDS, Curves, bootstrap, interquartile_mean, read_runs
from hac.display.paths import paths_from_above
from hac.display.plots import draw_pooled, finish, learning_curves, render
from hac.errors import InputError
from hac.gym.guessing import Facts
from hac.hierarchy.settings import PER_LAYER
from hac.runs.played_task import task_for
from hac.settings import Values
from hac.store.checkpoints import find_checkpoint
from hac.store.outputs import writable
from hac.task.stage import points_of

log = logging.getLogger("hac")

STYLE = """
body { font: 16px/1.5 system-ui, sans-serif; color: #1c2128; background: white;
       max-width: 62rem; margin: 2rem auto; padding: 0 1rem; }
h2 { margin-top: 2.2rem; } h3, td, th { overflow-wrap: break-word; }
img { max-width: 100%; } .wide { overflow-x: auto; } .note { color: #57606a; font-size: 0.9rem; }
table { border-collapse: collapse; font-variant-numeric: tabular-nums; }
td, th { text-align: left; vertical-align: top; padding: 0.3rem 1.2rem 0.3rem 0; max-width: 22rem;
         border-bottom: 1px solid #d8dee4; }
"""
DIAGNOSTICS = ("goals_reached", "tested_subgoals_missed", "critic_loss", "mean_q")


def report(runs: Sequence[str | Path], out: str | Path) -> Path:
    experiments, path = read_runs(runs), writable(out, "report")
    heads = ["run", "seeds", "last evaluation (IQM)", "95% interval", "steps to 90%", "each seed"]
    body = [
        "<h1>hac report</h1><h2>Results</h2>",
        _table(heads, map(_results, experiments)),
        '<p class="note">IQM is the interquartile mean over seeds, and intervals are bootstrapped '
        f"over {FEWEST_SEEDS} seeds or more. Steps to 90% is the median of the first evaluation at "
        "90% or more, however few its episodes; a seed that never got there counts as the "
        "slowest.</p>",
        "<h2>Learning curves</h2>",
        _image(learning_curves(experiments, "steps"), "Learning curves against steps"),
        _image(learning_curves(experiments, "seconds"), "Learning curves against seconds"),
        f'<p class="note">Means over seeds, in their 95% interval, or with under {FEWEST_SEEDS} '
        "seeds their range. A seed that stopped at its target keeps its last value.</p>",
        "<h2>Settings that differ</h2>",
        _differences(experiments),
    ]
    for curves in experiments:
        if details := _layers(curves) + _findings(curves) + _paths(curves):
            body.append(f"<h2>Inside {escape(curves.name)}</h2>{details}")
    page = (
        '<!doctype html><html lang="en"><meta charset="utf-8"><title>hac report</title>'
        '<meta name="viewport" content="width=device-width">'
        f"<style>{STYLE}</style><body>{''.join(body)}</body></html>\n"
    )
    storage.write_atomically(path, page.encode(errors="replace"))
    return path


def _table(heads: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    def line(tag: str, cells: Sequence[object]) -> str:
        return f"<tr>{''.join(f'<{tag}>{escape(str(cell))}</{tag}>' for cell in cells)}</tr>"

    lines = line("th", heads) + "".join(line("td", row) for row in rows)
    return f'<div class="wide"><table>{lines}</table></div>'


def _image(figure: Figure, description: str) -> str:
    content = base64.b64encode(render(figure)).decode()
    return f'<img alt="{escape(description)}" src="data:image/png;base64,{content}">'


def _results(curves: Curves) -> list[object]:
    (finals, step), has_goals = curves.finals(), curves.score == "success_rate"
    show = "{:.0%}".format if has_goals else "{:,.1f}".format
    unfinished = "" if step is None else f" at step {step:,}, unfinished"
    row = [curves.name, len(finals), show(interquartile_mean(finals)) + unfinished]
    low, high = map(show, bootstrap(finals, interquartile_mean))
    if len(finals) == 1:
        row.append("one seed")
    elif len(finals) < FEWEST_SEEDS or low == high:
        row.append("none; the seeds have " + ", ".join(map(show, sorted(finals))))
    else:
        row.append(f"{low} to {high}")
    if not has_goals:
        return [*row, "no goals", ""]
    steps = curves.steps_to(0.9)
    median = np.median([np.inf if count is None else count for count in steps.values()])
    each = (f"{seed}: {'never' if n is None else f'{n:,}'}" for seed, n in sorted(steps.items()))
    return [*row, "never" if np.isinf(median) else f"{median:,.0f}", "; ".join(each)]


def _differences(experiments: list[Curves]) -> str:
    rows = []
    for name in dict.fromkeys(name for curves in experiments for name in curves.settings):
        values = [_setting(curves.settings, name) for curves in experiments]
        if len(set(values) - {""}) > 1:
            rows.append([name, *values])
    return _table(["setting", *(c.name for c in experiments)], rows) if rows else "<p>None.</p>"


def _setting(settings: Values, name: str) -> str:
    """Blank if the run's agent has no such setting. One value if all its layers share it."""
    if name not in settings:
        return ""
    value = settings[name]
    if name in PER_LAYER and isinstance(value, list) and value.count(value[0]) == len(value):
        value = value[0]
    rounded = json.loads(json.dumps(value), parse_float=lambda text: float(f"{float(text):.6g}"))
    return value if isinstance(value, str) else json.dumps(rounded, ensure_ascii=False)


def _layers(curves: Curves) -> str:
    """A panel for each figure that any layer gave. A lone layer, for one, tests no subgoals."""
    layers = range(len(next(iter(curves.seeds.values()))[0].get("layers", [])))
    known = {metric.rpartition("/")[2] for metric in curves.metrics if metric.startswith("layers/")}
    shown = [name for name in DIAGNOSTICS if name in known]
    if not shown:
        return ""
    figure = Figure((2.25 * max(len(shown), 2), 2.8), layout="constrained")
    for axes, name in zip(figure.subplots(1, len(shown), squeeze=False)[0], shown, strict=True):
        lines = [draw_pooled(axes, curves, "steps", f"layers/{n}/{name}") for n in layers]
        finish(axes, "steps", name)
        axes.locator_params(axis="x", nbins=3)
    names = [f"layer {layer}" for layer in layers]
    figure.legend(lines, names, loc="outside lower center", ncols=len(layers), frameon=False)
    return _image(figure, "Each layer's " + ", ".join(shown).replace("_", " "))


def _findings(curves: Curves) -> str:
    """What a planner has learned, for the first seed."""
    if not curves.settings.get("planner") or curves.settings.get("parts"):
        return ""
    try:
        stack = find_checkpoint(curves.folder.path, curves.folder.processes()[0]).acting()
    except InputError as error:
        log.warning("What the planner of %s has learned is left out: %s", curves.name, error)
        return ""
    items = "".join(f"<li>{escape(each)}</li>" for each in stack.policy(1).top.findings())
    return f"<h3>What the planner has learned</h3><ul>{items}</ul>" if items else ""


def _paths(curves: Curves) -> str:
    if runs_code(curves.settings["task"]):  # opening a run never imports the user's Python
        return ""
    try:
        checkpoint = find_checkpoint(curves.folder.path, curves.folder.processes()[0])
        task = task_for(checkpoint, None)
        if not (task.spec.goal and points_of(task) and (task.navigation or Facts(task).travels)):
            return ""
        return _image(paths_from_above(task, checkpoint.acting()), "Paths from above")
    except InputError as error:
        log.warning("No paths are drawn for %s: %s", curves.name, error)
        return ""
