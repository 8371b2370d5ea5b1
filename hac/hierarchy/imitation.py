"""Cuts flat demonstrations into rows at each layer's time scale."""

import numpy as np

from hac.hierarchy.replay import Replay
from hac.learn.demonstrations import Episode


def add_demonstration(buffer: Replay, episode: Episode, horizon: int, failed: bool) -> None:
    """One row from every step: the attempt that would have done what the teacher did next.

    Below the top, its goal is where the teacher was when the layer above would have chosen again.
    """
    plan, states, length = buffer.plan, episode.states, len(episode.actions)
    starts = np.arange(length)
    ends = np.minimum(starts + plan.span, length)
    if plan.is_top:
        goals = episode.goals
    else:
        stretch = plan.span * horizon
        goals = plan.space.project(states[np.minimum((starts // stretch + 1) * stretch, length)])
    steps = {"state": states[:-1], "next_state": states[1:], "goal": goals}
    places = buffer.trail.add_episode(steps | {"failed": failed & (starts == length - 1)})
    buffer.table.add(
        {
            "state": states[starts],
            "action": plan.subgoals.project(states[ends]) if plan.subgoals else episode.actions,
            "next_state": states[ends],
            "goal": goals,
            "missed": np.zeros(length, bool),
            "failed": failed & (ends == length),
            "place": places[ends - 1],
        }
    )
