"""Rewrites docs/curves.png and the tables of docs/results.md and the README, from results/.

    python benchmarks/publish.py

A table stands between `<!-- KIND: experiment, experiment… -->`, or the name of a whole table as in
`<!-- speed -->`, and `<!-- end -->`.
"""

import json
import re
from collections.abc import Callable
from functools import partial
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
    "ur5": "ur5-reacher",
    "ant-reacher": "ant-reacher",
    "four-rooms": "ant-four-rooms",
    "ant-maze": "ant-maze",
    "large-maze": "point-maze-large",
    "push": "fetch-push",
    "pick": "fetch-pick-and-place",
    "slide": "fetch-slide",
}
HEADLINES = {
    "panda-pick": "a Panda picks a block up",
    "panda-stack": "a Panda builds a tower of three",
    "cube-quadruple": "OGBench's four cubes",
    "x2-fly": "a Skydio X2 drone flies to a point",
    "go1-walk": "a Go1 walks to a point, on its own senses",
    "go1-maze-frozen": "that Go1 then crosses a maze",
    "biped-walk": "a Berkeley Humanoid walks to a point",
    "pick-k2": "`fetch-pick-and-place`",
    "ant-maze-planner": "Gymnasium's `ant-maze`",
}
# A task, and its experiments with a hierarchy and with one layer.
COMPARED = {
    "a Panda's tower of three": ("panda-stack", "panda-stack-k1"),
    "OGBench's three cubes": ("cube-triple", "cube-triple-k1"),
    "`ant-four-rooms`, with two learned layers": ("four-rooms-k2", "four-rooms-k1"),
    "`ant-maze`, with the planner": ("ant-maze-planner", "ant-maze-k1"),
    "`fetch-push`": ("push-k2", "push-k1"),
    "`ant-reacher`, on an open floor": ("ant-reacher-k2", "ant-reacher-k1"),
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


def waited(results: list[Result]) -> str:
    """The median time of training and evaluating, had each run had a core to itself."""
    seconds = median(
        result.get("command_seconds", result["train_seconds"] + result["evaluation_seconds"])
        * result.get("core_share", 1)
        for result in results
    )
    slower = any("Intel" in result["processor"] for result in results)
    return (f"{seconds:.0f} s" if seconds < 100 else f"{seconds / 60:.1f} min") + " ‡" * slower


def stopping_row(name: str, results: list[Result]) -> list[str]:
    aims = "until_success" in EXPERIMENTS[name].settings
    each = (thousands(r["steps"]) + "+" * (aims and not r["stopped"]) for r in results)
    return [", ".join(each), waited(results), tested(results)]


def gait_row(name: str, results: list[Result]) -> list[str]:
    tests = [result["test"] for result in results]
    errors = ([f"{each:.2f}" for each in test.get("velocity_error") or []] for test in tests)
    late = (result["disturbed_test"] for result in results if "disturbed_test" in result)
    return [
        ", ".join(f"{test['failure_rate']:.0%}" for test in tests),
        ", ".join(f"{test['foot_slip']:.2f}" for test in tests),
        ", ".join(f"{test['success_rate']:.0%}" for test in late),
        ", ".join(" / ".join(each) for each in errors if each),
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
    "stopping": (["steps to 95%, each seed", "time", "fresh test"], stopping_row),
    "gait": (["falls", "foot slip, m/s", "late and weak", "velocity errors"], gait_row),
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
    return [[task, *cells[1:]] for task, cells in named]


def compared_rows(at_random: bool) -> list[list[str]]:
    def cell(results: list[Result], test: str = "test") -> str:
        rates = [result[test]["success_rate"] for result in results if test in result]
        if not rates:
            return "" if test != "test" else "not run"
        return f"{median(rates):.0%} after {thousands(median(r['steps'] for r in results))} steps"

    rows = [["task", "hierarchy", "one layer", *["top layer at random"] * at_random]]
    for task, names in COMPARED.items():
        layered, flat = map(seeds_of, names)
        rows.append(
            [task, cell(layered), cell(flat), *[cell(layered, "random_top_test")] * at_random]
        )
    return rows


def speed_rows() -> list[list[str]]:
    rows = [["what", "measured", "ratio", "target"]]
    for name, found in json.loads(SPEED.read_text()).items():
        mark = "" if found.pop("commit", None) else " †"
        rows += [[what + mark, *cells] for what, *cells in SPEED_ROWS[name](found)]
    return rows


def table(match: re.Match[str]) -> str:
    kind, *names = re.split(r"[:,] ", match[1])
    whole: dict[str, Callable[[], list[list[str]]]] = {
        "speed": speed_rows,
        "headlines": headline_rows,
        "layers": partial(compared_rows, at_random=False),
        "layers and chance": partial(compared_rows, at_random=True),
    }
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
        finish(axes, "steps", "success_rate")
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
