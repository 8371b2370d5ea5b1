"""Rewrites the tables of docs/results.md and the README, from results/.

    python benchmarks/publish.py

A table stands between `<!-- learning: experiment, experiment… -->`, or the name of a whole table as
in `<!-- speed -->`, and `<!-- end -->`.
"""

import json
import re
from collections.abc import Callable, Iterable
from statistics import mean, median
from typing import Any

from experiments import EXPERIMENTS
from learning import HERE, read_results
from speed_rows import speed_rows, wait_rows

DOCS, SPEED = HERE.parent / "docs", HERE / "results" / "speed.json"
HEADLINES = {
    "panda-locked": "a Panda unlocks a drawer, stows a block, and locks up",
    "scene": "OGBench's scene: two locks, a drawer, a window and a cube",
    "puzzle-4x5": "OGBench's 4×5 Lights Out",
    "ant-double-key-chest": "an ant fetches two keys in order, and then finds the chest",
    "go1-gate": "a Go1 fetches a key, and walks through its gate",
    "tidybot-three": "a TidyBot carries three blocks to another table",
    "panda-stack": "a Panda builds a tower of three",
    "go1-walk": "a Go1 walks to a point, on its own senses",
}
PUBLISHED = {
    "scene": "94% (ASO); 51% (GCIQL)",
    "puzzle-3x3": "100% (IQL); 95% (GCIQL)",
    "puzzle-4x4": "92% (QSO); 26% (GCIQL)",
    "puzzle-4x5": "96% (DQC); 14% (GCIQL)",
    "cube-quadruple": "92% (DQC); 0% (all six)",
    "antmaze-large": "91% (HIQL)",
    "ant-key-chest": "solved at 1.4M (SSE)",
    "ant-double-key-chest": "solved at about 3M (SSE)",
    "ant-push": "92% within 10M (HIRO)",
    "ant-fall": "66% within 10M (HIRO)",
    "fetch-push": "100% at 1M (TQC)",
    "fetch-pick": "100% at 1M (TQC)",
}

Result = dict[str, Any]


def seeds_of(name: str) -> list[Result]:
    return [row for (experiment, _), row in sorted(read_results().items()) if experiment == name]


def thousands(steps: float) -> str:
    if steps >= 1e6:
        return f"{steps / 1e6:.1f}".removesuffix(".0") + "M"
    return f"{steps / 1000:,.1f}".removesuffix(".0") + "k"


def shares(results: list[Result]) -> str:
    return ", ".join(f"{result['test']['success_rate']:.0%}" for result in results)


def learned(name: str) -> list[str]:
    """Its steps, its median time and its fresh tests."""
    results = seeds_of(name)
    aims = "until_success" in EXPERIMENTS[name].settings
    steps = [thousands(r["steps"]) + "+" * (aims and not r["stopped"]) for r in results]
    seconds = median(result["cpu_seconds"] for result in results)
    time = f"{seconds:.0f} s" if seconds < 100 else f"{seconds / 60:.1f} min"
    return [", ".join(steps) if aims else steps[0], time, shares(results)]


def learning_rows(names: list[str]) -> list[list[str]]:
    rows = [["experiment", "steps", "time", "fresh test", "contacts", "best published"]]
    for name in names:
        rates = [r["test"]["contact_rate"] for r in seeds_of(name) if "contact_rate" in r["test"]]
        contacts = f"{mean(rates):.0%}" if rates else ""
        rows.append([f"`{name}`", *learned(name), contacts, PUBLISHED.get(name, "")])
    return [*map(list, zip(*(c for c in zip(*rows, strict=True) if any(c[1:])), strict=True))]


def headline_rows() -> list[list[str]]:
    rows = [[task, *learned(name)] for name, task in HEADLINES.items()]
    return [["task", "steps", "time", "fresh test, each seed"], *rows]


def compared_rows(names: list[str]) -> list[list[str]]:
    rows = [["experiment", "learned top layer", "`--top greedy`", "`--top random`", "one layer"]]
    for name in names:
        first = seeds_of(name)[0]
        tops = (f"{first[top]:.0%}" for top in ("greedy_top", "random_top"))
        rows.append([f"`{name}`", shares([first]), *tops, shares(seeds_of(f"{name}-k1"))])
    return rows


def speeds() -> Result:
    found = json.loads(SPEED.read_text())
    for benchmark in found.values():
        del benchmark["commit"]
    return dict(found)


def table(match: re.Match[str]) -> str:
    kind, *names = re.split(r"[:,] ", match[1])
    whole: dict[str, Callable[[], Iterable[list[str]]]] = {
        "waiting": lambda: wait_rows(speeds()),
        "speed": lambda: speed_rows(speeds()),
        "headlines": headline_rows,
        "layers": lambda: compared_rows(names),
        "learning": lambda: learning_rows(names),
    }
    heads, *rows = whole[kind]()
    lines = (f"| {' | '.join(cells)} |" for cells in (heads, ["---"] * len(heads), *rows))
    return "\n".join([f"<!-- {match[1]} -->", *lines, "<!-- end -->"])


if __name__ == "__main__":
    pattern = re.compile(r"<!-- (.*?) -->.*?<!-- end -->", re.S)
    for page in (DOCS / "results.md", HERE.parent / "README.md"):
        page.write_text(pattern.sub(table, page.read_text()))
