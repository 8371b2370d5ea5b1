"""Rewrites the tables of docs/results.md, and docs/curves.png, from the files in results/.

    python benchmarks/publish.py

A table stands between `<!-- KIND: experiment, experiment… -->`, or `<!-- speed -->`, and
`<!-- end -->`.
"""

import json
import re
from pathlib import Path
from statistics import median
from typing import Any

from experiments import EXPERIMENTS
from learning import read_results
from matplotlib.figure import Figure
from speed import RESULTS as SPEED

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


def learning_rows(kind: str, names: list[str]) -> list[list[str]]:
    heads, row = KINDS[kind]
    rows = [["experiment", *heads]]
    for name in names:
        results = seeds_of(name)
        cells = row(name, results) if results else ["not run", *[""] * (len(heads) - 1)]
        rows.append([f"`{name}`", *cells])
    return rows


def race(found: Result) -> list[str]:
    def seconds(name: str) -> str:
        middle = median(run[1] for run in found[name])
        arrived = sum(run[2] for run in found[name])
        return f"{name} {middle:.1f} s ({arrived} of {len(found[name])} got there)"

    return ["; ".join(map(seconds, ("hac", "DDPG", "SAC"))), f"{found['ratio']:.1f}×", "3×"]


def speed_rows() -> list[list[str]]:
    found = json.loads(SPEED.read_text())

    def pair(values: Result, first: str, second: str, unit: str, digits: int = 0) -> list[str]:
        measured = f"{values[first]:,.{digits}f} against {values[second]:,.{digits}f} {unit}"
        return [measured, f"{values['ratio']:.2f}×"]

    rate = "steps/s"
    rows = [
        ["what", "measured", "ratio", "target"],
        ["to 95% on `fetch-reach`", *race(found["fetch_race"])],
        ["to 90% on `ur5-reacher`", *race(found["ur5_race"])],
    ]
    update = pair(found["update"], "fast_ms", "eager_ms", "ms", 2)
    rows.append(["one update, against eager torch", *update, "2.5×"])
    for task, values in found["collect"].items():
        cells = pair(values, "ours_steps_per_second", "bare_steps_per_second", rate)
        rows.append([f"collecting on `{task}`, against `Batch.step`", *cells, "0.8×"])
    for task, values in found["cores"].items():
        verdict = "same result" if values["same_result"] else "DIFFERENT RESULT"
        cells = pair(values, "two", "one", f"{rate}, {verdict}")
        rows.append([f"two cores on `{task}`, against one", *cells, "1.6×"])
    buffer = pair(found["buffer"], "1M_ms", "100k_ms", "ms", 2)
    rows.append(["an update from 1M rows, against 100k", *buffer, "1×"])
    for name, values in found["baselines"].items():
        cells = pair(values, "hac", "peer", rate)
        rows.append([f"`{name}`, against Stable-Baselines3", *cells, "1×; aim 2×"])
    for task, values in found["shares"].items():
        measured = f"{values['evaluation']:.0%} evaluating, {values['save']:.1%} saving"
        rows.append([f"a default run on `{task}`", measured, "", "under 25% and 5%"])
    megabytes, pong = found["memory"]["peak_megabytes"], found["pong"]
    rows.append(["peak memory on `ur5-reacher`", f"{megabytes:,.0f} MB", "", "under 1 GB"])
    measured = f"{pong['steps_per_second']:.0f} {rate}; {pong['bytes_per_step']:,.0f} bytes a step"
    return [*rows, ["DQN on `ALE/Pong-v5`, while learning", measured, "", "about 7 KB"]]


def table(match: re.Match[str]) -> str:
    kind, *names = re.split(r"[:,] ", match[1])
    heads, *rows = speed_rows() if kind == "speed" else learning_rows(kind, names)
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
    pattern = re.compile(r"<!-- ((?:stopping|fixed|speed).*?) -->.*?<!-- end -->", re.S)
    page.write_text(pattern.sub(table, page.read_text()))
    (DOCS / "curves.png").write_bytes(curves())
