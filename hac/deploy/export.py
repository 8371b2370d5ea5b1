"""A HAC policy as plain arrays. docs/export.md gives the layout."""

import io
from pathlib import Path
from typing import Any

import numpy as np

from hac import storage
from hac.errors import InputError
from hac.hierarchy.layer import Layer
from hac.learn.normaliser import LIMIT
from hac.sim.goals import GoalSpace
from hac.store.checkpoints import find_checkpoint


def export(what: str | Path, out: str | Path, process: int = 0, checkpoint: str = "best") -> Path:
    found = find_checkpoint(what, process, checkpoint)
    if found.facts.agent != "hac" or found.facts.parts:
        raise InputError(
            f"{found.path}: only HAC policies with the built-in networks can be exported. "
            "Use hac.load for the others."
        )
    agent = found.build_agent()
    arrays: dict[str, Any] = {
        "format": storage.format_of("export"),
        "layers": len(agent.layers),
        "horizon": agent.settings.horizon,
        "fixed_goal": agent.spec.fixed_goal,
    }
    for index, layer in enumerate(agent.layers):
        arrays |= {f"{index}/{name}": value for name, value in _layer_arrays(layer).items()}
    content, path = io.BytesIO(), storage.writable(out)
    np.savez_compressed(content, **arrays)
    storage.write_atomically(path, content.getvalue())
    return path


def _layer_arrays(layer: Layer) -> dict[str, Any]:
    encoder = layer.encoder
    arrays = _space_arrays(layer.spec.space) | {
        "seen_state": encoder.state_entries,
        "seen_goal": encoder.goal_entries,
        "differences": encoder.differences,
        "frequencies": encoder.frequencies,
        "near": encoder.near,
        "mean": encoder.normaliser.mean,
        "scale": encoder.normaliser.scale,
        "limit": LIMIT if encoder.scales else np.inf,
        "relative": encoder.relative,
        "centre": encoder.centre,
        "half_range": encoder.half_range,
    }
    parameters = [parameter.detach().numpy() for parameter in layer.learner.actor.parameters()]
    for index, (weight, bias) in enumerate(zip(parameters[::2], parameters[1::2], strict=True)):
        arrays |= {f"weight{index}": weight, f"bias{index}": bias}
    return arrays | {"linear_layers": len(parameters) // 2}


def _space_arrays(space: GoalSpace) -> dict[str, Any]:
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
