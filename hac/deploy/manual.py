"""A bundle's README, from its description."""

from collections.abc import Iterable
from typing import Any

from hac.settings import Values

LOOP = """```python
import mujoco
from controller import Controller

controller = Controller(".")
model, data = controller.simulation()  # {scene}, as an episode starts
controller.reset()  # before each episode
while data.time < {seconds:g}:
    readings = controller.read(model, data)  # or your robot's own, in the order below
    data.ctrl[:] = controller.step(readings, {goal})
    mujoco.mj_step(model, data, controller.substeps)
```

`python controller.py {words}` runs that loop, and `--show` opens a window."""
ENVIRONMENT_LOOP = """```python
from controller import Controller

controller = Controller(".")
observation, info = environment.reset()
controller.reset()  # before each episode
observation, *_, info = environment.step(controller.step(observation, info=info))
```"""
FIGURES = {
    "success_rate": "episodes that succeeded: {:.0%}",
    "failure_rate": "episodes that ended in a fall or a crash: {:.0%}",
    "contact_rate": "episodes in which it hit itself or something fixed: {:.0%}",
    "peak_joint_speed": "peak joint speed: {:.2g} rad/s, or m/s for a slide",
    "saturated_share": "controls at a limit: {:.0%}",
    "action_change": "mean change of an action in one step: {:.2g} half-ranges",
    "foot_slip": "mean slip of the feet: {:.2g} m/s",
}


def manual(about: Values) -> str:
    simulated, outside = "scene" in about, about["needs_more_than_onboard"]
    parts = [f"# A controller for {_code(about['task'])}"]
    if simulated:
        goal = about["example_goal"]
        parts += [
            "It needs NumPy and MuJoCo. It was trained in simulation, and has never run on "
            "hardware: limit the robot's speed and force, and keep a stop within reach.",
            LOOP.format(
                scene=about["scene"],
                seconds=about["episode_seconds"],
                goal=goal,
                words=" ".join(map(str, goal)),
            ),
            f"Call `step` every {1000 * about['control_period']:.4g} ms, and hold its controls "
            "until the next call. The world's frame is that of the scene, with z up.",
        ]
    else:
        parts += [
            "It needs NumPy, and the Gymnasium environment of its training.",
            ENVIRONMENT_LOOP,
        ]
    sources = ["needs more" if name in outside else "yes" for name in about["readings"]]
    parts += [
        "## What to measure",
        _table(
            ["reading", "unit", "frame", "from the robot's own sensors"],
            about["readings"],
            about["reading_units"],
            about["reading_frames"],
            sources,
        ),
    ]
    if simulated and outside:
        parts.append(
            'Those marked "needs more" need more than the robot\'s own sensors: odometry or motion '
            "capture for its place and heading, and a camera or motion capture for an object's."
        )
    if about.get("unknown_readings"):
        listed = ", ".join(map(_code, about["unknown_readings"]))
        parts.append(f"The task's own Python worked out {listed}, so `read` cannot give them.")
    ranges = [
        _range(ends) + ", or any distance away" * endless
        for ends, endless in zip(about["goal_bounds"], about["goal_unbounded"], strict=True)
    ]
    columns = about["goal"], about["goal_units"], about["goal_frames"], ranges
    parts += ["## The goal", _table(["entry", "unit", "frame", "trained for"], *columns)]
    parts += ["It may change at any step.", "## What to send"]
    headings = ["control", "range"]
    sent: list[Any] = [about["controls"], map(_range, about["control_ranges"])]
    if simulated:
        gains = [each and "{kp:.4g}, {kv:.4g}".format(**each) for each in about["servo_gains"]]
        headings += ["unit", "servo gains: kp, kv"]
        sent += [about["control_units"], [each or "" for each in gains]]
    parts.append(_table(headings, *sent))
    if measured := about.get("measured"):
        lines = [
            f"- {text.format(measured[name])}" for name, text in FIGURES.items() if name in measured
        ]
        parts += ["## Measured", f"In {measured['episodes']} simulated episodes of its task:"]
        parts.append("\n".join(lines))
    return "\n\n".join(parts) + "\n"


def _range(ends: list[float]) -> str:
    return f"{ends[0]:.4g} to {ends[1]:.4g}"


def _code(name: str) -> str:
    """A name from the user's model, which stays text whatever is in it."""
    printable = "".join(mark if mark.isprintable() else " " for mark in name)
    return "`" + printable.replace("`", "'").replace("|", "\\|") + "`"


def _table(headings: list[str], names: list[str], *columns: Iterable[Any]) -> str:
    rows = [headings, ["---"] * len(headings), *zip(map(_code, names), *columns, strict=True)]
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)
