"""What a policy is aiming at, as marks for a Stage to draw."""

from typing import Any

import numpy as np

from hac.arrays import Array
from hac.runtime.arranging import Plan
from hac.runtime.roles.grasp import Gripper
from hac.task.stage import END_GOAL_COLOUR, Aim
from hac.task.task import Task
from hac.task.worlds import Step

# From Okabe and Ito's palette, which stays distinct under colour blindness.
LAYER_COLOURS = [(0.34, 0.71, 0.91), (0.84, 0.37, 0.0), (0.0, 0.62, 0.45), (0.8, 0.47, 0.65)]


def aims(task: Task, actor: Any, step: Step) -> list[Aim]:
    """World 0's end goal, and the subgoals of a policy or an agent that has layers."""
    spec, label = task.spec, "end goal"
    if spec.steers:  # a velocity has no place to be drawn at
        named = zip(spec.goal_names, step.goal[0], strict=True)
        label = ", ".join(f"{name.rpartition('.')[2]} {value:.2f}" for name, value in named)
    found = [Aim(label, END_GOAL_COLOUR, spec.goal, step.goal[0])] if spec.goal else []
    if getattr(actor, "plan", None):
        return _of_objects(found[0], actor.plan, actor.arrangement.scene.hand)
    for layer, goals in reversed(list(enumerate(getattr(actor, "subgoals", [])[:-1]))):
        space = actor.control.spaces[layer]
        found.append(Aim(f"subgoal for layer {layer}", LAYER_COLOURS[layer], space, goals[0]))
    return found


def _of_objects(end: Aim, plan: Plan, hand: Gripper) -> list[Aim]:
    """Each object's goal; and if one is chosen, a mark above it and where it is being taken."""

    def balls(places: Array, radius: float) -> Array:
        factor, *offset = hand.to_metres
        sizes = np.full((len(places), 1), factor * radius * hand.unit)
        return np.hstack([factor * hand.from_units(places) + offset, sizes])

    found, chosen = (
        [end._replace(places=balls(plan.sight.goals[0], 0.25))],
        plan.memory.chosen[0] > 0,
    )
    if chosen.any():
        above = plan.sight.places[0, chosen] + np.array([0, 0, 0.5]) * (
            1 + 2 * plan.sight.heights[0, chosen, None]
        )
        for label, colour, places, radius in (
            ("chosen object", LAYER_COLOURS[2], above, 0.3),
            ("its place", LAYER_COLOURS[0], plan.destination[:1], 0.4),
        ):
            found.append(end._replace(label=label, colour=colour, places=balls(places, radius)))
    return found
