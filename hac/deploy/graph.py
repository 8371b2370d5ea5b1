"""The learned layers of a hierarchy as one ONNX graph, for one robot.

This is `Encoder` and `Control` again, in torch and without branches. Tests hold it to them.
"""

import copy
import logging
import math
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from hac.hierarchy.agent import HAC
from hac.hierarchy.encoder import NEAR
from hac.hierarchy.layer import Layer
from hac.sim.goals import GoalSpace


def pack(agent: HAC, description: str) -> bytes:
    graph = Hierarchy(agent).eval()
    sizes = agent.spec.state_size, graph.sizes[-1], graph.memory_size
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


def _floats(values: Any) -> Tensor:
    return torch.tensor(np.asarray(values, np.float32))


def _indices(entries: Any, size: int) -> Tensor:
    return torch.tensor(np.asarray(entries, np.int64) % size)


class Space(nn.Module):
    """See `GoalSpace`."""

    def __init__(self, space: GoalSpace, state_size: int) -> None:
        super().__init__()
        positions = np.arange(space.size)
        clipped = np.isin(positions, space.clipped)
        self.entries, self.is_round = _indices(space.entries, state_size), space.radius is not None
        self.low, self.high = map(_floats, space.bounds)
        self.least = _floats(np.where(clipped, space.low, -np.inf))
        self.most = _floats(np.where(clipped, space.high, np.inf))
        self.turns = _floats(2 * np.pi * np.isin(positions, space.angles))
        self.tolerance = _floats(space.tolerance)

    def project(self, state: Tensor) -> Tensor:
        return state.index_select(0, self.entries).clamp(self.least, self.most)

    def wrap(self, values: Tensor) -> Tensor:
        return values - self.turns * (values / math.tau).round()

    def reached(self, state: Tensor, goal: Tensor) -> Tensor:
        squares = (self.wrap(goal - self.project(state)) / self.tolerance).square()
        return (squares.sum() if self.is_round else squares.amax(0)) <= 1


class Actor(nn.Module):
    """One layer's choice, in the units of an action or of a subgoal."""

    def __init__(self, layer: Layer) -> None:
        super().__init__()
        encoder, seen = layer.encoder, slice(layer.encoder.actor_size)
        self.network = copy.deepcopy(layer.learner.tested_actor)
        for parameter in self.network.parameters():  # the fast update's are views of one buffer
            parameter.data = parameter.data.contiguous().clone()
        self.space = Space(encoder.space, layer.spec.state_size)
        self.walker, self.differences = encoder.walker, encoder.differences
        self.relative, self.limit = encoder.relative, _floats(encoder.limits[seen])
        goal_entries = layer.spec.state_size + encoder.goal_entries
        self.seen = torch.tensor(np.concatenate([encoder.state_entries, goal_entries]))
        self.near, self.frequencies = _floats(encoder.near), _floats(encoder.frequencies)
        self.mean = _floats(encoder.normaliser.mean[seen])
        self.scale = _floats(encoder.normaliser.scale[seen])
        self.centre, self.half_range = _floats(encoder.centre), _floats(encoder.half_range)
        self.skip = torch.zeros(layer.spec.action_size, encoder.actor_size)
        self.skip[encoder.skip] = 1

    def forward(self, state: Tensor, goal: Tensor) -> Tensor:
        achieved, parts = self.space.project(state), [torch.cat([state, goal])[self.seen]]
        difference = self.space.wrap(goal - achieved)
        if self.walker:
            parts += self._from_the_body(state, difference / self.near)
        elif self.differences:
            parts += [difference, (difference / self.near).tanh()]
        for place in (achieved, goal) if len(self.frequencies) and not self.walker else ():
            phases = (place * self.frequencies).flatten()
            parts += [phases.sin(), phases.cos()]
        inputs = ((torch.cat(parts) - self.mean) * self.scale).clamp(-self.limit, self.limit)
        outputs: Tensor = self.network(inputs[None])[0] + self.skip @ inputs
        return self.centre + self.half_range * outputs.tanh()

    def _from_the_body(self, state: Tensor, way: Tensor) -> list[Tensor]:
        assert self.walker
        w, x, y, z = state[self.walker.orientation :][:4]
        parts = [torch.stack([2 * (x * z - w * y), 2 * (y * z + w * x), 1 - 2 * (x * x + y * y)])]
        cosine, sine = w * w - z * z, 2 * w * z
        turn = torch.stack([cosine, sine, -sine, cosine]).reshape(2, 2) / (w * w + z * z + 1e-9)
        if self.walker.velocity is not None:
            parts.append(turn @ state[self.walker.velocity :][:2])
        ahead = turn @ way[:2]
        distance = ahead.square().sum(0, keepdim=True).sqrt()
        parts += [ahead / distance.clamp(min=1 / NEAR), distance.clamp(max=1)]
        return [*parts, way[2:].tanh()] if len(way) > 2 else parts


class Hierarchy(nn.Module):
    """Memory: 1 once an episode has begun, each lower layer's attempts, then each layer's goal."""

    def __init__(self, agent: HAC) -> None:
        super().__init__()
        self.actors: Any = nn.ModuleList(Actor(layer) for layer in agent.learned_layers)
        self.sizes = [layer.spec.space.size for layer in agent.learned_layers]
        self.horizon, self.memory_size = agent.settings.horizon, len(self.sizes) + sum(self.sizes)

    def forward(self, state: Tensor, end_goal: Tensor, memory: Tensor) -> tuple[Tensor, Tensor]:
        top = len(self.sizes) - 1
        counts, *goals = memory.split([top + 1, *self.sizes])
        begun, *attempts = counts.unbind()
        reached = [actor.space.reached(state, goals[n]) for n, actor in enumerate(self.actors)]
        hands_back, closes = [], torch.tensor(True)
        for layer in range(top):  # upwards, for as long as layers hand back
            attempts[layer] = attempts[layer] + closes.float()
            done = attempts[layer] >= self.horizon
            for flag in reached[layer:]:
                done = done | flag
            closes = (closes & done) | (begun == 0)
            hands_back.append(closes)
        goals[top] = end_goal
        for layer in range(top, 0, -1):  # downwards, setting new subgoals
            actor, below = self.actors[layer], self.actors[layer - 1].space
            subgoal = actor(state, goals[layer]) + actor.relative * below.project(state)
            subgoal = below.wrap(subgoal).clamp(below.low, below.high)
            goals[layer - 1] = torch.where(hands_back[layer - 1], subgoal, goals[layer - 1])
            attempts[layer - 1] = torch.where(hands_back[layer - 1], 0.0, attempts[layer - 1])
        counts = torch.stack([torch.ones(()), *attempts])
        return self.actors[0](state, goals[0]), torch.cat([counts, *goals])
