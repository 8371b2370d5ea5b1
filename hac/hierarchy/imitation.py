"""Cuts flat demonstrations into rows at each layer's time scale."""

import numpy as np

from hac.arrays import Array
from hac.hierarchy.layer_spec import LayerSpec
from hac.hierarchy.replay import Replay
from hac.learn.demonstrations import Episode


def add_demonstration(buffers: list[Replay], episode: Episode, failed: bool) -> None:
    """One row from every step, in each buffer: the attempt that does what the teacher did next."""
    states, length = episode.states, len(episode.actions)
    starts = np.arange(length)
    columns = {"state": states[:-1], "next_state": states[1:], "action": episode.actions}
    columns["failed"] = failed & (starts == length - 1)
    for buffer in buffers:
        columns[buffer.layer.goal_column] = _goals(buffer.layer, episode)
    places = {steps: steps.add_episode(columns) for steps in {each.steps for each in buffers}}
    for buffer in buffers:
        layer = buffer.layer
        ends = np.minimum(starts + layer.span, length)
        actions = layer.subgoals.project(states[ends]) if layer.subgoals else episode.actions
        buffer.table.add(
            {
                "state": states[starts],
                "action": actions,
                "next_state": states[ends],
                "goal": columns[layer.goal_column],
                "missed": np.zeros(length, bool),
                "failed": failed & (ends == length),
                "place": places[buffer.steps][ends - 1],
            }
        )


def _goals(layer: LayerSpec, episode: Episode) -> Array:
    """(T, G). Below the top: where the teacher was when the layer above would choose again."""
    if layer.is_top:
        return np.asarray(episode.goals)
    length, stretch = len(episode.actions), layer.span * layer.horizon
    ends = np.minimum((np.arange(length) // stretch + 1) * stretch, length)
    return layer.space.project(episode.states[ends])
