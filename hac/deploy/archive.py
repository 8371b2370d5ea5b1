"""A HAC policy as plain arrays, which docs/examples/run_exported.py runs.

Layout 1 is that of the first release, whose copies of that script must go on working. A policy that
does not fit it gets layout 2, which has no `layers`, so that those copies fail at once.
"""

import io
from typing import Any

import numpy as np

from hac.arrays import Array
from hac.errors import InputError
from hac.hierarchy.agent import HAC
from hac.hierarchy.layer import Layer
from hac.learn.networks import is_perceptron
from hac.runtime import grid, navigator
from hac.runtime.goals import GoalCheck

Arrays = dict[str, Any]


def pack(agent: HAC, description: str) -> bytes:
    layers = agent.learned_layers
    second = bool(agent.planner or agent.settings.body_frame)
    arrays: Arrays = {
        "format": 2 if second else 1,
        "learned_layers" if second else "layers": len(layers),
        "horizon": agent.settings.horizon,
        "fixed_goal": agent.spec.fixed_goal,
        "description": description,
    }
    parts = {str(index): _layer(layer) for index, layer in enumerate(layers)}
    if agent.planner:
        parts["planner"] = _planner(agent)
    for prefix, part in parts.items():
        arrays |= {f"{prefix}/{name}": value for name, value in part.items()}
    content = io.BytesIO()
    np.savez_compressed(content, **arrays)
    return content.getvalue()


def _layer(layer: Layer) -> Arrays:
    encoder, encoding, actor = layer.encoder, layer.encoder.encoding, layer.learner.tested_actor
    if not is_perceptron(actor):
        raise InputError(
            f"An .npz holds actors of Linear and ReLU alone, and that of layer {layer.index} has "
            "more. Export to .onnx."
        )
    arrays = _space(layer.spec.space) | {
        "seen_state": encoding.state_entries,
        "seen_goal": encoding.goal_entries,
        "differences": encoding.differences,
        "frequencies": encoding.frequencies,
        "near": encoding.space.near,
        "mean": encoder.normaliser.mean[: encoder.actor_size],
        "scale": encoder.normaliser.scale[: encoder.actor_size],
        "limit": encoder.limits[: encoder.actor_size].astype(float),
        "relative": bool(encoding.origin),
        "centre": encoding.centre,
        "half_range": encoding.half_range,
    }
    if (walker := layer.settings.walker) and layer.settings.body_frame and layer.index == 0:
        velocity = [] if walker.velocity is None else [walker.velocity, walker.velocity + 1]
        arrays |= {"orientation": walker.orientation + np.arange(4)}
        arrays |= {"velocity": np.array(velocity, int)}
    parameters = [parameter.detach().numpy() for parameter in actor.parameters()]
    linears = list(zip(parameters[::2], parameters[1::2], strict=True))
    if encoder.skip[0]:
        linears = _carrying(linears, *encoder.skip)
    for index, (weight, bias) in enumerate(linears):
        arrays |= {f"weight{index}": weight, f"bias{index}": bias}
    return arrays | {"linear_layers": len(linears)}


def _carrying(
    linears: list[tuple[Array, Array]], outputs: list[int], inputs: list[int]
) -> list[tuple[Array, Array]]:
    """The same network with these inputs added to these outputs, since x = ReLU(x) − ReLU(−x)."""
    taken = np.eye(linears[0][0].shape[1], dtype=np.float32)[inputs]  # (K, the layer's inputs)
    given = np.eye(len(linears[-1][1]), dtype=np.float32)[:, outputs]
    widened = []
    for weight, bias in linears[:-1]:
        weight = np.pad(weight, [(0, 0), (0, taken.shape[1] - weight.shape[1])])
        widened.append((np.vstack([weight, taken, -taken]), np.pad(bias, (0, 2 * len(inputs)))))
        units = np.eye(len(widened[-1][1]), dtype=np.float32)[len(bias) :]
        taken = units[: len(inputs)] - units[len(inputs) :]
    weight, bias = linears[-1]
    weight = np.pad(weight, [(0, 0), (0, taken.shape[1] - weight.shape[1])])
    return [*widened, (weight + given @ taken, bias)]


def _space(space: GoalCheck) -> Arrays:
    positions = np.arange(space.size)
    return {
        "entries": space.entries,
        "low": space.low,
        "high": space.high,
        "threshold": space.tolerance,
        "round": space.radius is not None,
        "clipped": np.isin(positions, space.clipped),
        "angles": np.isin(positions, space.angles),
    }


def _planner(agent: HAC) -> Arrays:
    top, walker = agent.planner, agent.settings.walker
    assert top
    return {
        **_space(top.spec.space),
        **top.grid.save_state(),
        "cell": agent.settings.cell,
        "from_goal": top.map.from_goal,
        "moves": grid.moves(len(top.grid.origin)),
        "orientation": walker.orientation + np.arange(4) if walker else np.zeros(0, int),
        "upright": agent.settings.upright,
        "ahead": navigator.AHEAD,
        "unknown_cost": navigator.UNKNOWN_COST,
        "patience": [navigator.PATIENCE, navigator.FEWEST_STEPS, navigator.MOST_STEPS],
        "margin": grid.MARGIN,
        "clearance": grid.CLEARANCE,
        "failure": [grid.FAILURE_FACTOR, grid.MOST_FAILURES, grid.FORGIVEN],
    }
