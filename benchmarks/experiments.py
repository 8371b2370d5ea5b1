"""Every learning experiment in docs/results.md. What is not named here is a task's default.

Settings were tuned on seed 100 and up. Results are measured on seeds 0 and up.
"""

from typing import Any, NamedTuple


class Experiment(NamedTuple):
    task: str
    settings: dict[str, Any]
    seeds: int
    teacher: dict[str, Any] | None = None  # how to record scripted demonstrations, if any
    test_episodes: int = 100


def goals(task: str, layers: int, stop: float | None, steps: int, seeds: int, **more: Any) -> Experiment:
    """Train until 100 evaluation episodes reach `stop`, or for `steps`."""
    settings = {"layers": layers, "until_success": stop, "steps": steps, **more}
    return Experiment(task, settings, seeds)


def baseline(task: str, agent: str, steps: int, seeds: int, **more: Any) -> Experiment:
    return Experiment(task, {"agent": agent, "steps": steps, **more}, seeds)


PICK = "fetch-pick-and-place"

# A run stops a little above the figure that is asked of it, since stopping flatters.
EXPERIMENTS = {
    "pick-k2": goals(PICK, 2, None, 1_000_000, 1, evaluate_every=25_000),
}
