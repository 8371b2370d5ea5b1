"""Rewrites the tables of docs/results.md, and docs/curves.png, from the files in results/.

    python benchmarks/publish.py

A table stands between `<!-- KIND: experiment, experiment… -->` and `<!-- end -->`.
"""

import re
from pathlib import Path
from statistics import median
from typing import Any

from experiments import EXPERIMENTS
from learning import read_results
from matplotlib.figure import Figure

from hac.display.plots import finish, render

DOCS = Path(__file__).resolve().parent.parent / "docs"
CURVES = {
    "ur5": "ur5-reacher",
    "pendulum": "pendulum",
    "reach": "fetch-reach",
    "ant-reacher": "ant-reacher",
    "four-rooms": "ant-four-rooms",
    "large-maze": "point-maze-large",
    "push": "fetch-push",
    "pick": "fetch-pick-and-place",
    "slide": "fetch-slide",
}

Result = dict[str, Any]


def seeds_of(name: str) -> list[Result]:
    return sorted((r for r in read_results() if r["experiment"] == name), key=lambda r: r["seed"])


def thousands(steps: float) -> str:
    return f"{steps / 1000:,.1f}".removesuffix(".0") + "k"


def tested(results: list[Result]) -> str:
    tests = [result["test"] for result in results]
    if tests[0]["success_rate"] is None:
        return ", ".join(
            f"{test['mean_return']:,.{1 + (abs(test['mean_return']) < 2)}f}" for test in tests
        )
    return ", ".join(f"{test['success_rate']:.0%}" for test in tests)


def stopping_row(name: str, results: list[Result]) -> list[str]:
    settings = EXPERIMENTS[name].settings
    steps = [result["steps"] if result["stopped"] else float("inf") for result in results]
    each = (thousands(count) if count < float("inf") else "never" for count in steps)
    middle = thousands(median(steps)) if median(steps) < float("inf") else None
    return [
        f"{settings['until_success']:.0%}",
        f"**{middle}**" if middle else f"not by {thousands(settings['steps'])}",
        ", ".join(each),
        f"{median(result['train_seconds'] for result in results):.0f}",
        tested(results),
    ]


def fixed_row(name: str, results: list[Result]) -> list[str]:
    steps = thousands(results[0]["steps"]) if results[0].get("steps") else "none"
    return [Path(EXPERIMENTS[name].task).name, steps, tested(results)]


KINDS = {
    "stopping": (["stops at", "median steps", "each seed", "seconds", "fresh test"], stopping_row),
    "fixed": (["task", "steps", "fresh test, each seed"], fixed_row),
}


def table(match: re.Match[str]) -> str:
    heads, row = KINDS[match[1]]
    rows = [["experiment", *heads], ["---"] * (len(heads) + 1)]
    for name in match[2].replace(",", " ").split():
        results = seeds_of(name)
        cells = row(name, results) if results else ["not run", *[""] * (len(heads) - 1)]
        rows.append([f"`{name}`", *cells])
    lines = "\n".join(f"| {' | '.join(cells)} |" for cells in rows)
    return f"<!-- {match[1]}: {match[2]} -->\n{lines}\n<!-- end -->"


def curves() -> bytes:
    figure, legend = Figure((10, 7.5), layout="constrained"), {}
    for axes, (prefix, task) in zip(figure.subplots(3, 3).ravel(), CURVES.items(), strict=True):
        for index, (suffix, label) in enumerate(
            {
                "k1": "1 layer",
                "k2": "2 layers",
                "k3": "3 layers",
                "demos": "2 layers, with demonstrations",
            }.items()
        ):
            for result in seeds_of(f"{prefix}-{suffix}"):
                points = zip(*result["curve"], strict=True)
                (legend[label],) = axes.plot(
                    *points, ".-", color=f"C{index}", lw=1, ms=3, alpha=0.8
                )
        finish(axes, "steps", "success", share=True)
        axes.set_title(task)
        axes.locator_params(axis="x", nbins=5)
    labels = sorted(legend)
    figure.legend(
        [legend[n] for n in labels], labels, loc="outside lower center", ncols=4, frameon=False
    )
    return render(figure)


if __name__ == "__main__":
    page = DOCS / "results.md"
    pattern = re.compile(r"<!-- (stopping|fixed): (.*?) -->.*?<!-- end -->", re.S)
    page.write_text(pattern.sub(table, page.read_text()))
    (DOCS / "curves.png").write_bytes(curves())
