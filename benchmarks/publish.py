"""Rewrites the tables of docs/results.md and the README, from results/.

    python benchmarks/publish.py

A table stands between `<!-- learning: experiment, experiment… -->`, or the name of a whole table as
in `<!-- speed -->`, and `<!-- end -->`.
"""

import json
import re
from collections.abc import Callable
from statistics import median
from typing import Any

from experiments import EXPERIMENTS
from learning import HERE, read_results
from speed_rows import SPEED_ROWS

import hac

DOCS, SPEED = HERE.parent / "docs", HERE / "results" / "speed.json"
HEADLINES = {
    "panda-locked": "a Panda unlocks a drawer, stows a block, and locks up",
    "scene": "OGBench's scene: two locks, a drawer, a window and a cube",
    "puzzle-4x4": "OGBench's 4×4 Lights Out",
    "tidybot-carry": "a TidyBot carries a block to another table",
    "panda-stack": "a Panda builds a tower of three",
    "x2-fly": "a Skydio X2 drone flies to a point",
    "go1-walk": "a Go1 walks to a point, on its own senses",
    "biped-walk": "a Berkeley Humanoid walks to a point",
    "pick-k2": "`fetch-pick-and-place`",
}
# A task, and its experiments with a hierarchy and with one layer.
COMPARED = {
    "the locked drawer": ("panda-locked", ""),
    "OGBench's scene": ("scene", ""),
    "OGBench's 4×4 puzzle": ("puzzle-4x4", ""),
    "three blocks into a tray": ("panda-tray", ""),
    "a tower of five": ("panda-stack-five", ""),
    "`arm-tower`": ("arm-tower", ""),
    "a tower of three": ("panda-stack", "panda-stack-k1"),
    "`ant-four-rooms`": ("four-rooms-k2", "four-rooms-k1"),
    "`fetch-push`": ("push-k2", "push-k1"),
    "`ant-reacher`, on an open floor": ("ant-reacher-k2", "ant-reacher-k1"),
}
SPEEDS = "baselines", "reach_race", "push_race", "memory", "waiting", "cores"

Result = dict[str, Any]


def seeds_of(name: str) -> list[Result]:
    return [row for (experiment, _), row in sorted(read_results().items()) if experiment == name]


def mark(results: list[Result]) -> str:
    return " †" * any(result.get("version") != hac.__version__ for result in results)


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


def learning_rows(names: list[str]) -> list[list[str]]:
    rows = [["experiment", "steps, each seed", "time", "fresh test"]]
    for name in names:
        results = seeds_of(name)
        cells = stopping_row(name, results) if results else ["not run", "", ""]
        rows.append([f"`{name}`{mark(results)}", *cells])
    return rows


def headline_rows() -> list[list[str]]:
    heads, *rows = learning_rows(list(HEADLINES))
    tasks = (task + mark(seeds_of(name)) for name, task in HEADLINES.items())
    named = zip(["task", *tasks], [heads, *rows], strict=True)
    return [[task, *cells[1:]] for task, cells in named]


def compared_rows() -> list[list[str]]:
    def learned(results: list[Result]) -> str:
        rates = [result["test"]["success_rate"] for result in results]
        return f"{median(rates):.0%}{mark(results)}" if rates else ""

    def control(results: list[Result], top: str) -> str:
        return ", ".join(f"{result[top]:.0%}" for result in results if top in result)

    rows = [["task", "learned top layer", "`--top greedy`", "`--top random`", "one layer"]]
    for task, names in COMPARED.items():
        layered, flat = map(seeds_of, names)
        controls = (control(layered, top) for top in ("greedy_top", "random_top"))
        rows.append([task, learned(layered), *controls, learned(flat)])
    return rows


def speed_rows() -> list[list[str]]:
    rows, measured = [["what", "measured", "ratio", "target"]], json.loads(SPEED.read_text())
    for name in SPEEDS:
        found = measured[name]
        dagger = mark([found])
        found = {key: value for key, value in found.items() if key not in ("commit", "version")}
        rows += [[what + dagger, *cells] for what, *cells in SPEED_ROWS[name](found)]
    return rows


def table(match: re.Match[str]) -> str:
    kind, *names = re.split(r"[:,] ", match[1])
    whole: dict[str, Callable[[], list[list[str]]]] = {
        "speed": speed_rows,
        "headlines": headline_rows,
        "layers": compared_rows,
    }
    heads, *rows = whole[kind]() if kind in whole else learning_rows(names)
    lines = (f"| {' | '.join(cells)} |" for cells in (heads, ["---"] * len(heads), *rows))
    return "\n".join([f"<!-- {match[1]} -->", *lines, "<!-- end -->"])


if __name__ == "__main__":
    pattern = re.compile(r"<!-- (.*?) -->.*?<!-- end -->", re.S)
    for page in (DOCS / "results.md", HERE.parent / "README.md"):
        page.write_text(pattern.sub(table, page.read_text()))
