"""The learned layers of a hierarchy as one ONNX graph, for one robot, traced from `hac.acting`."""

import copy
import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from hac.acting.arranging import Arrangement
from hac.deploy.tracing import Traced
from hac.hierarchy.agent import HAC


def pack(agent: HAC, description: str) -> bytes:
    graph = (ObjectGraph if isinstance(agent.export(), Arrangement) else Graph)(agent).eval()
    sizes = agent.spec.state_size, graph.goal_size, graph.memory_size
    with _quiet_exporter():
        program = torch.onnx.export(
            graph,
            tuple(torch.zeros(size) for size in sizes),
            input_names=["state", "goal", "memory"],
            output_names=["action", "next_memory"],
            opset_version=18,
            dynamo=True,
            verbose=False,
        )
    assert program
    model = program.model_proto
    for node in model.graph.node:  # these hold stack traces, with the paths of this machine
        del node.metadata_props[:]
    model.metadata_props.add(key="description", value=description)
    return bytes(model.SerializeToString())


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


class Actors(nn.Module):
    """The learned layers as they act, each with a copy of its torch actor."""

    goal_size: int
    memory_size: int

    def __init__(self, agent: HAC) -> None:
        super().__init__()
        learned = agent.learned_layers
        self.actors = nn.ModuleList(copy.deepcopy(layer.learner.tested_actor) for layer in learned)
        for parameter in self.parameters():  # the fast update's are views of one buffer
            parameter.data = parameter.data.contiguous().clone()
        self.layers = [
            replace(layer.greedy, network=partial(_traced, actor))
            for layer, actor in zip(learned, self.actors, strict=True)
        ]


def _traced(actor: nn.Module, inputs: Any) -> Any:
    return Traced(actor(inputs.tensor))


class ObjectGraph(Actors):
    """Both layers and the rules between them. Its memory is an `arranging.Memory`."""

    def __init__(self, agent: Any) -> None:
        super().__init__(agent)
        self.whole = replace(agent.export(), layer=self.layers[0])
        self.goal_size, self.memory_size = agent.spec.goal_size, self.whole.memory_size

    def forward(self, state: Tensor, end_goal: Tensor, memory: Tensor) -> tuple[Tensor, Tensor]:
        action, after, _ = self.whole.step(
            *(Traced(each[None]) for each in (state, end_goal, memory))
        )
        return action.tensor[0], after.tensor[0]


class Graph(Actors):
    """Memory: 1 once an episode has begun, each lower layer's attempts, then each layer's goal."""

    def __init__(self, agent: HAC) -> None:
        super().__init__(agent)
        policy = agent.export()
        ladder, count = policy.ladder, len(self.layers)  # which leaves out any planner
        self.ladder = replace(
            ladder, spaces=ladder.spaces[:count], horizons=ladder.horizons[:count]
        )
        self.sizes = [space.size for space in self.ladder.spaces]
        self.goal_size, self.memory_size = self.sizes[-1], count + sum(self.sizes)

    def forward(self, state: Tensor, end_goal: Tensor, memory: Tensor) -> tuple[Tensor, Tensor]:
        arrays: list[Any] = [Traced(each[None]) for each in (state, end_goal, memory)]
        (seen, wanted, kept), top = arrays, len(self.sizes) - 1
        fresh, counts = kept[:, 0] == 0, [kept[:, layer + 1] for layer in range(top + 1)]
        firsts = top + 1 + np.cumsum([0, *self.sizes])
        goals = [kept[:, first:last] for first, last in pairwise(firsts)]
        ends = self.ladder.hand_back(self.ladder.check_goals(seen, goals), counts, fresh)
        goals[top] = wanted
        for layer in range(top, 0, -1):
            below = layer - 1
            proposed = self.layers[layer].choose(seen, seen, goals[layer], fresh)[0]
            subgoal = self.ladder.confine(below, proposed, wanted)
            goals[below] = np.where(ends[layer][:, None], subgoal, goals[below])
            counts[below] = np.where(ends[layer], 0.0, counts[below] + ends[below].astype("f4"))
        action: Any = self.layers[0].choose(seen, seen, goals[0], fresh)[0]
        parts = [(fresh | ~fresh).astype("f4"), *counts[:top]]
        after: Any = np.concatenate([np.stack(parts, axis=1), *goals], axis=1)
        return action.tensor[0], after.tensor[0]
