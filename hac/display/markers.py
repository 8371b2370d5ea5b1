"""What a policy is aiming at, as marks for a Stage to draw."""

from typing import Any

import numpy as np

from hac.arrays import Array
from hac.runtime.handling import Handling, Viewing
from hac.runtime.kinds import PRESSING
from hac.runtime.leading import Memory
from hac.runtime.scene import Sight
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
    if not hasattr(actor, "control"):
        return found
    control = actor.control
    for link, memory, state in zip(control.links, control.memories, control.seen, strict=True):
        if isinstance(link, Viewing):
            return _of_objects(found[0], link, Memory.split(memory), link.look(state, step.goal))
    for layer in range(control.top - 1, -1, -1):
        aim = control.links[layer].space, control.goals[layer][0]
        found.append(Aim(f"subgoal for layer {layer}", LAYER_COLOURS[layer], *aim))
    return found


def _of_objects(end: Aim, link: Viewing, memory: Memory, sight: Sight) -> list[Aim]:
    """Each object's goal; and if one is chosen, a mark above it and where it is being taken."""
    hand = link.scene.hand

    def balls(places: Array, radius: float) -> Array:
        factor, *offset = hand.to_metres
        sizes = np.full((len(places), 1), factor * radius * hand.unit)
        return np.hstack([factor * hand.from_units(places) + offset, sizes])

    found = [end._replace(places=balls(sight.goals[0, link.scene.skills != PRESSING], 0.25))]
    chosen = memory.chosen[0] > 0
    if chosen.any() and isinstance(link, Handling):
        above = sight.places[0, chosen] + np.outer(0.5 + sight.heights[0, chosen], [0, 0, 1])
        for label, colour, places, radius in (
            ("chosen object", LAYER_COLOURS[2], above, 0.3),
            ("its place", LAYER_COLOURS[0], link.destination(memory, sight)[:1], 0.4),
        ):
            found.append(end._replace(label=label, colour=colour, places=balls(places, radius)))
    return found
