"""Which layers and links a task and its settings make."""

import math
from typing import Any, NamedTuple

import numpy as np

from hac.errors import InputError
from hac.hierarchy import moves
from hac.hierarchy.actor_critic import ActorCriticLayer, Networks
from hac.hierarchy.casting import lessons_of
from hac.hierarchy.chooser import Chooser
from hac.hierarchy.layer import Layer
from hac.hierarchy.layer_spec import LayerSpec, step_layout
from hac.hierarchy.own_layer import Asking, OwnLayer, Spaces
from hac.hierarchy.planner import Planner
from hac.hierarchy.settings import HacSettings
from hac.learn.demonstrations import MAX_DEMONSTRATION_STEPS
from hac.learn.steps import Steps
from hac.runtime.handling import Handling, Viewing
from hac.runtime.links import EndGoal, Link
from hac.runtime.scene import Scene
from hac.task.spec import Spec

WAYPOINT_ATTEMPTS = 5  # the horizon of a layer under one that amends an object's waypoint


class Built(NamedTuple):
    layers: list[Layer]
    links: list[Link]


def build(
    spec: Spec, settings: HacSettings, seed: int, device: str, networks: Networks | None, top: Any
) -> Built:
    """Actor-critic layers from 0 up, and above them any of another kind. `spec` has been cast."""
    assert spec.goal and spec.roles
    count, hand = settings.layers, spec.roles.hand
    if top and count == 1:
        raise InputError(
            "`top` takes the place of a layer above 0: it needs `layers` of 2 or more."
        )
    scene = Scene(hand, spec.roles.objects, spec.goal) if hand else None
    if not scene:
        specs = [LayerSpec(spec, settings, n, count, settings.horizon) for n in range(count)]
        links = [_link(spec, each.space, settings.horizon) for each in specs[:-1]]
        links.append(
            EndGoal(spec.goal, settings.horizon if settings.recipe.limit_top_layer else math.inf)
        )
    else:
        specs, links = _over_objects(spec, settings, scene)
    learners = specs[: count - 1 if top or settings.planner else None]
    unfrozen = [each for each in learners if each.index not in settings.frozen]
    layout = step_layout(unfrozen or learners, spec.action_size)
    steps = (
        Steps(settings.capacity[0], settings.worlds, layout),
        Steps(MAX_DEMONSTRATION_STEPS, 1, layout),
    )
    randoms = np.random.default_rng(seed).spawn(len(learners))
    layers: list[Layer] = [
        ActorCriticLayer(settings, each, steps, random, device, networks)
        for each, random in zip(learners, randoms, strict=True)
    ]
    if top:
        subgoal: Any = links[-2].space
        spaces = Spaces(spec.goal, subgoal, spec.state_size, settings.worlds, True, spec)
        layers.append(OwnLayer(Asking(top, spaces, links[-2], settings, seed)))
    elif settings.planner:
        layers.append(Planner(settings, specs[-1], seed))
        links[-2].horizon = 1  # its waypoint moves on with every attempt
    elif scene and count > 1:
        layers.append(Chooser(scene, settings, np.random.default_rng([seed, 1])))
    return Built(layers, links)


def _link(spec: Spec, space: Any, horizon: int) -> Link:
    roams = any(role.roams for role in lessons_of(spec))
    shared = space.shared_with(spec.goal, spec.state_size) if roams else {}
    return Link(space, horizon, shared=list(shared), from_goal=list(shared.values()))


def _over_objects(
    spec: Spec, settings: HacSettings, scene: Scene
) -> tuple[list[LayerSpec], list[Link]]:
    """All but the top layer see a view of one object. A lone layer sees a view of them all."""
    count, released = settings.layers - 1, scene.hand.released
    if not count:
        view = moves.view_of(spec, len(scene.objects), released)
        return [LayerSpec(view, settings, 0, 1, 1)], [Viewing(scene.space, math.inf, scene=scene)]
    rules = {name: name not in settings.without for name in ("route", "letting_go")}
    view = moves.view_of(spec, 1, released and not rules["letting_go"])
    specs = [LayerSpec(view, settings, n, count, WAYPOINT_ATTEMPTS) for n in range(count)]
    links = [Link(each.space, WAYPOINT_ATTEMPTS) for each in specs[:-1]]
    handling: Any = {"scene": scene, **rules}
    links.append(Handling(moves.space_of_moves(scene), settings.horizon, **handling))
    return specs, [*links, EndGoal(scene.space, math.inf)]
