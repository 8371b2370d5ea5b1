"""A bundle's README, from its description."""

from collections.abc import Iterable
from typing import Any

from hac.settings import Values

LOOP = """```python
from controller import Controller

controller = Controller(".")
model, data = controller.simulation()  # {scene}, as an episode starts
controller.reset()  # before each episode
while controller.status == "working" and data.time < {seconds:g}:
    readings = controller.read(model, data)  # or your robot's own, in the order below
    data.ctrl[:] = controller.step(readings, {goal})
    controller.advance(model, data)
```

`python controller.py {words}` runs that loop, and `--show` opens a window."""
ENVIRONMENT_LOOP = """```python
from controller import Controller

controller = Controller(".")
observation, info = environment.reset()
controller.reset()  # before each episode
observation, *_, info = environment.step(controller.step(observation, info=info))
```"""
SERVOS = (
    "Figures are at the joint, tendon or site, after any gear. A servo's force or torque is kp × "
    "(position target − position) + kv × (speed target − speed), where a target that is not sent "
    "is 0, and `ki` times the integral of the first error, up to `most_integral`. It stays between "
    "`least` and `most`. A control comes `delay` seconds late, and passes a filter of `lag` "
    "seconds. A target moves at `slew` a second at most."
)
GUARDS = (
    "`step` raises `InputError` for a reading that is out of its range, that jumps, or that "
    "begins far from its start. Keep sending the last controls, and stop the robot if that goes "
    'on. Name a pose that was not measured, as in `missing=["body.NAME"]`.'
)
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
    numpy, mujoco = (about["tried_with"][name] for name in ("numpy", "mujoco"))
    if simulated:
        goal = about["example_goal"]
        parts += [
            f"It needs NumPy and MuJoCo, and was tried with NumPy {numpy} and MuJoCo {mujoco}.",
            "It was trained in simulation, and has never run on "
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
            f"It needs its Gymnasium environment and NumPy, and was tried with NumPy {numpy}.",
            ENVIRONMENT_LOOP,
        ]
    sources = ["needs more" if name in outside else "yes" for name in about["readings"]]
    headings = ["reading", "unit", "frame", "from the robot's own sensors"]
    read = [about["readings"], about["reading_units"], about["reading_frames"], sources]
    if simulated:
        starts = zip(about["start_readings"], about["start_ranges"], strict=True)
        headings += ["range", "start"]
        read += [map(_range, about["reading_ranges"])]
        read += [["" if None in ends else f"{at:g} ({_range(ends)})" for at, ends in starts]]
    parts += ["## What to measure", _table(headings, *read), *[GUARDS] * simulated]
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
        gains = [each and "{kp:.6g}, {kv:.6g}".format(**each) for each in about["servo_gains"]]
        details = [
            [f"{name} {n:.6g}" for name, n in each.items()] for each in about["control_details"]
        ]
        headings += ["unit", "servo gains: kp, kv", "acts on", "also", "most change in a second"]
        sent += [about["control_units"], [each or "" for each in gains]]
        sent += [map(_code, about["control_parts"]), map(", ".join, details)]
        sent += [map("{:.4g}".format, about["control_rates"])]
    parts += [_table(headings, *sent), *[SERVOS] * simulated]
    if measured := about.get("measured"):
        lines = [
            f"- {text.format(measured[name])}" for name, text in FIGURES.items() if name in measured
        ]
        parts += ["## Measured", f"In {measured['episodes']} simulated episodes of its task:"]
        parts.append("\n".join(lines))
    return "\n\n".join(parts) + "\n"


def _range(ends: list[Any]) -> str:
    if ends[1] is None:
        return "" if ends[0] is None else f"{ends[0]:.4g} or more"
    return f"{ends[0]:.4g} to {ends[1]:.4g}"


def _code(name: str) -> str:
    """A name from the user's model, which stays text whatever is in it."""
    printable = "".join(mark if mark.isprintable() else " " for mark in name)
    return "`" + printable.replace("`", "'").replace("|", "\\|") + "`"


def _table(headings: list[str], names: list[str], *columns: Iterable[Any]) -> str:
    rows = [headings, ["---"] * len(headings), *zip(map(_code, names), *columns, strict=True)]
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)
