"""The published benchmarks of speed.py, as the rows of two tables."""

from collections.abc import Iterator
from typing import Any

Rows = Iterator[list[str]]


def wait_rows(found: Any) -> Rows:
    """What a user waits for, beside what bounds it."""
    yield [
        "task",
        "whole command ÷ training (aim: 1.25)",
        "training + evaluation + the rest",
        "two cores ÷ one (aim: 1.5)",
        "one core's time",
    ]
    for task, wait in found["waiting"].items():
        cores, shares = found["cores"][task], found["profile"][task]
        parts = wait["training"], wait["evaluation"], wait["rest"]
        rest = shares["acting"] + shares["recording"]
        yield [
            f"`{task}`",
            f"{wait['ratio']:.2f}",
            " + ".join(f"{seconds:.0f}" for seconds in parts) + " s",
            f"{cores['ratio']:.2f}" + ", DIFFERENT RESULT" * (not cores["same_result"]),
            f"simulation {shares['simulation']:.0%}, updates {shares['updates']:.0%}, "
            f"acting and recording {rest:.0%}",
        ]


def speed_rows(found: Any) -> Rows:
    yield ["what", "measured"]
    yield ["training to 90% on `fetch-push`", "; ".join(_racers(found["push_race"]["runs"]))]
    shares = found["controllers"].values()
    yield [
        f"a bundle's step at the 99th percentile, on {len(shares)} robots",
        f"{min(shares):.1%} to {max(shares):.1%} of its control period",
    ]
    share = found["planning_share"]["ogbench-scene"]
    yield ["planning on `ogbench-scene`", f"{share:.0%} of a test's time"]
    for name, what in (
        ("planning", "a route on the giant maze, and on ten times its area"),
        ("planning_among_things", "a plan through 20 situations, and through 200"),
    ):
        costs = (f"{c['ms']:.0f} ms in {c['megabytes']:.1f} MB" for c in found[name].values())
        yield [what, ", and ".join(costs)]
    yield ["peak memory on `ur5-reacher`", f"{found['memory']['peak_megabytes']:,.0f} MB"]


def _racers(runs: Any) -> Iterator[str]:
    for name, ((steps, seconds, success),) in runs.items():
        who = name.replace("stable_baselines3.", "Stable-Baselines3's ").replace("sbx.", "SBX's ")
        yield f"{who} {success:.0%} after {seconds:.0f} s ({steps / 1000:.0f}k steps)"
