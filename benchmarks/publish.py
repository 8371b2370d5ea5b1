"""Rewrites docs/curves.png and the tables of docs/results.md and the README, from results/.

    python benchmarks/publish.py

A table stands between `<!-- KIND: experiment, experiment… -->`, `<!-- speed -->` or
`<!-- headlines -->`, and `<!-- end -->`.
"""

import json
import re
from itertools import filterfalse
from pathlib import Path
from statistics import median
from typing import Any

from experiments import EXPERIMENTS
from learning import HERE, is_stale, read_results
from matplotlib.figure import Figure
from speed_rows import SPEED_ROWS

from hac.display.plots import finish, render

DOCS, SPEED = HERE.parent / "docs", HERE / "results" / "speed.json"
CURVES = {
    "pendulum": "pendulum",
    "go1": "Go1, from hac new",
    "ant-reacher": "ant-reacher",
    "four-rooms": "ant-four-rooms",
    "ant-maze": "ant-maze",
    "large-maze": "point-maze-large",
    "push": "fetch-push",
    "pick": "fetch-pick-and-place",
    "slide": "fetch-slide",
}
HEADLINES = {
    "ur5e-reach-k2": "a UR5e reaches a point and holds it, from `hac new`",
    "ur5e-push-k2": "a UR5e pushes a block, from `hac new`",
    "go1-k2": "a Go1 walks to a point, from `hac new`",
    "pick-k2": "`fetch-pick-and-place`, with no demonstrations",
    "four-rooms-planner": "`ant-four-rooms`, with the planner",
    "ant-maze-planner": "Gymnasium's `ant-maze`, with the planner",
    "ogbench-giant": "OGBench's giant ant maze, with the planner",
}

Result = dict[str, Any]


def seeds_of(name: str) -> list[Result]:
    return [row for (experiment, _), row in sorted(read_results().items()) if experiment == name]


def thousands(steps: float) -> str:
    if steps >= 1e6:
        return f"{steps / 1e6:.1f}".removesuffix(".0") + "M"
    return f"{steps / 1000:,.1f}".removesuffix(".0") + "k"


def tested(results: list[Result]) -> str:
    tests = [result["test"] for result in results]
    if tests[0]["success_rate"] is None:
        return ", ".join(
            f"{test['mean_return']:,.{1 + (abs(test['mean_return']) < 2)}f}" for test in tests
        )
    return ", ".join(f"{test['success_rate']:.0%}" for test in tests)


def stopping_row(name: str, results: list[Result]) -> list[str]:
    steps = [result["steps"] if result["stopped"] else float("inf") for result in results]
    each = (thousands(count) if count < float("inf") else "no stop" for count in steps)
    middle = thousands(median(steps)) if median(steps) < float("inf") else None
    seconds = median(result["train_seconds"] * result.get("core_share", 1) for result in results)
    makers = {re.split(r"\W", result.get("processor", "AMD"))[0] for result in results}
    return [
        f"**{middle}**" if middle else f"over {thousands(EXPERIMENTS[name].settings['steps'])}",
        ", ".join(each),
        f"{seconds:.0f} ({', '.join(sorted(makers))})",
        tested(results),
    ]


def motion_row(name: str, results: list[Result]) -> list[str]:
    def each(key: str, form: str, test: str = "test") -> str:
        return ", ".join(format(result[test][key], form) for result in results if test in result)

    shares = [each(key, ".0%") for key in ("failure_rate", "contact_rate", "saturated_share")]
    return [*shares, each("peak_joint_speed", ".1f"), each("success_rate", ".0%", "disturbed_test")]


def fixed_row(name: str, results: list[Result]) -> list[str]:
    steps = thousands(results[0]["steps"]) if results[0].get("steps") else "none"
    return [Path(EXPERIMENTS[name].task).name, steps, tested(results)]


KINDS = {
    "stopping": (["median steps", "steps, each seed", "seconds", "fresh test"], stopping_row),
    "motion": (["failures", "contacts", "saturated", "peak rad/s", "disturbed"], motion_row),
    "fixed": (["task", "steps", "fresh test, each seed"], fixed_row),
}


def learning_rows(kind: str, names: list[str]) -> list[list[str]]:
    heads, row = KINDS[kind]
    rows = [["experiment", *heads]]
    for name in names:
        results = seeds_of(name)
        cells = row(name, results) if results else ["not run", *[""] * (len(heads) - 1)]
        rows.append([f"`{name}`" + " †" * any(map(is_stale, results)), *cells])
    return rows


def headline_rows() -> list[list[str]]:
    heads, *rows = learning_rows("stopping", list(HEADLINES))
    named = zip(["task", *HEADLINES.values()], [heads, *rows], strict=True)
    return [[task, *cells[2:]] for task, cells in named]


def speed_rows() -> list[list[str]]:
    rows = [["what", "measured", "ratio", "target"]]
    for name, found in json.loads(SPEED.read_text()).items():
        mark = "" if found.pop("commit", None) else " †"
        rows += [[what + mark, *cells] for what, *cells in SPEED_ROWS[name](found)]
    return rows


def table(match: re.Match[str]) -> str:
    kind, *names = re.split(r"[:,] ", match[1])
    whole = {"speed": speed_rows, "headlines": headline_rows}
    heads, *rows = whole[kind]() if kind in whole else learning_rows(kind, names)
    lines = (f"| {' | '.join(cells)} |" for cells in (heads, ["---"] * len(heads), *rows))
    return "\n".join([f"<!-- {match[1]} -->", *lines, "<!-- end -->"])


def curves() -> bytes:
    figure, legend = Figure((10, 7.5), layout="constrained"), {}
    for axes, (prefix, task) in zip(figure.subplots(3, 3).ravel(), CURVES.items(), strict=True):
        for index, (suffix, label) in enumerate(
            {
                "k1": "1 layer",
                "k2": "2 layers",
                "k3": "3 layers",
                "planner": "1 layer under the planner",
            }.items()
        ):
            for result in filterfalse(is_stale, seeds_of(f"{prefix}-{suffix}")):
                points = list(zip(*result["curve"], strict=True))[:2]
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
    pattern = re.compile(r"<!-- (.*?) -->.*?<!-- end -->", re.S)
    for page in (DOCS / "results.md", HERE.parent / "README.md"):
        page.write_text(pattern.sub(table, page.read_text()))
    (DOCS / "curves.png").write_bytes(curves())
