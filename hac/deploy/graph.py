"""The learned layers of a hierarchy as one ONNX graph, for one robot, traced from `hac.runtime`."""

import logging
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from copy import deepcopy
from dataclasses import replace
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np
import torch
from onnx import TensorProto, helper

from hac.deploy.tracing import OPSET, Recording, Traced
from hac.errors import import_extra
from hac.hierarchy.agent import HAC
from hac.hierarchy.layer import Layer
from hac.runtime.arranging import Arrangement
from hac.runtime.control import Ladder
from hac.runtime.layer import Greedy, Perceptron

IR_VERSION = 8  # the one that came with OPSET, so that older runtimes can read the file


def pack(agent: HAC, description: str) -> bytes:
    whole: Any = agent.export()
    layers, recording = [_traceable(layer) for layer in agent.learned_layers], Recording()
    step: Callable[..., Any]
    if isinstance(whole, Arrangement):  # both layers, and the rules between them
        step = replace(whole, layer=layers[0]).step
        goal_size, memory_size = agent.spec.goal_size, whole.memory_size
    else:
        ladder, count = whole.ladder, len(layers)  # which leaves out any planner
        ladder = replace(ladder, spaces=ladder.spaces[:count], horizons=ladder.horizons[:count])
        step, goal_size = partial(_step, ladder, layers), ladder.spaces[-1].size
        memory_size = count + sum(space.size for space in ladder.spaces)
    inputs = {"state": agent.spec.state_size, "goal": goal_size, "memory": memory_size}
    traced = [Traced(recording, name, [size])[None] for name, size in inputs.items()]
    results: tuple[Any, ...] = step(*traced)
    outputs = {"action": agent.spec.action_size, "next_memory": memory_size}
    for name, result in zip(outputs, results, strict=False):
        recording.add("Identity", result[0], output=name)
    vectors = [
        [helper.make_tensor_value_info(name, TensorProto.FLOAT, [n]) for name, n in sizes.items()]
        for sizes in (inputs, outputs)
    ]
    graph = helper.make_graph(recording.nodes, "hac", vectors[0], vectors[1], recording.constants)
    opsets = [helper.make_opsetid("", OPSET)]
    model = helper.make_model(graph, opset_imports=opsets, ir_version=IR_VERSION)
    model.metadata_props.add(key="description", value=description)
    return bytes(model.SerializeToString())


def _step(ladder: Ladder, layers: list[Greedy], state: Any, end_goal: Any, memory: Any) -> Any:
    """The action and the next memory, each (1, ·).

    Memory: 1 once an episode has begun, each lower layer's attempts, then each layer's goal.
    """
    top = len(layers) - 1
    fresh, counts = memory[:, 0] == 0, [memory[:, layer + 1] for layer in range(top + 1)]
    firsts = top + 1 + np.cumsum([0, *(space.size for space in ladder.spaces)])
    goals = [memory[:, first:last] for first, last in pairwise(firsts)]
    ends = ladder.hand_back(ladder.check_goals(state, goals), counts, fresh)
    goals[top] = end_goal
    for layer in range(top, 0, -1):
        below = layer - 1
        proposed = layers[layer].choose(state, state, goals[layer], fresh)[0]
        subgoal = ladder.confine(below, proposed, end_goal)
        goals[below] = np.where(ends[layer][:, None], subgoal, goals[below])
        counts[below] = np.where(ends[layer], 0.0, counts[below] + ends[below])
    action = layers[0].choose(state, state, goals[0], fresh)[0]
    counters = np.stack([fresh | ~fresh, *counts[:top]], axis=1)
    return action, np.concatenate([counters, *goals], axis=1)


def _traceable(layer: Layer) -> Greedy:
    if isinstance(layer.greedy.network, Perceptron):
        return layer.greedy
    return replace(layer.greedy, network=partial(_through_torch, layer.learner.tested_actor))


def _through_torch(actor: torch.nn.Module, inputs: Any) -> Any:
    """A user's own network, which torch exports."""
    import_extra("onnxscript", "onnx")
    with _quiet_exporter():
        example = (torch.zeros(inputs.shape),)
        program = torch.onnx.export(
            deepcopy(actor).eval(), example, opset_version=OPSET, dynamo=True, verbose=False
        )
    assert program
    model = program.model_proto
    for node in model.graph.node:  # these hold stack traces, with the paths of this machine
        del node.metadata_props[:]
    return inputs.recording.include(model, inputs)


@contextmanager
def _quiet_exporter() -> Iterator[None]:
    """It warns of libraries that are not installed, and of its own insides."""
    log = logging.getLogger("torch.onnx")
    level = log.level
    log.setLevel(logging.ERROR)
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        log.setLevel(level)
