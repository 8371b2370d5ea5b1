"""`python controller.py GOAL…`: runs a bundle in its own scene."""

import argparse
import time
from contextlib import ExitStack

import numpy as np

from ..arrays import Array
from ..errors import InputError
from .controller import Controller


def main(controller: Controller) -> None:
    about = controller.description
    parser = argparse.ArgumentParser(
        description=f"Run the policy for {about['task']} in its scene."
    )
    parser.add_argument(
        "goal", nargs="*", type=float, help=" ".join(about["goal"]).replace("%", "%%")
    )
    parser.add_argument("--seconds", type=float, help="by default, until it is done or stuck")
    parser.add_argument("--show", action="store_true", help="watch it in a window")
    arguments = parser.parse_args()
    goal = np.array(arguments.goal or about.get("example_goal", []))
    try:
        achieved, seconds = run(controller, goal, arguments.seconds, arguments.show)
    except InputError as error:
        parser.error(str(error))
    there = controller.contents.space.reached(achieved, goal)
    print(f"After {seconds:.3g} s it {'has reached' if there else 'is short of'} the goal:")
    for name, got, wanted in zip(about["goal"], achieved, goal, strict=True):
        print(f"  {name} = {got:.3f}, for {wanted:.3f}")


def run(
    controller: Controller, goal: Array, seconds: float | None, show: bool
) -> tuple[Array, float]:
    """Returns what is achieved at the end (G,), and when that is."""
    robot, space, about = controller.robot, controller.contents.space, controller.description
    model, data = controller.simulation()
    assert robot
    controller.reset()
    if seconds is None and not about["hold"]:
        seconds = about["episode_seconds"]
    with ExitStack() as stack:
        if show:
            from mujoco import viewer

            window = stack.enter_context(viewer.launch_passive(model, data))
        while controller.status == "working" if seconds is None else data.time < seconds:
            data.ctrl[:] = controller.step(controller.read(model, data), goal)
            controller.advance(model, data)
            if show:
                window.sync()
                time.sleep(controller.period)
                if not window.is_running():
                    break
    return space.project(robot.sense(model, data)), float(data.time)
