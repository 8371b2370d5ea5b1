"""What is fixed about one layer: its spaces, its time scale and its share of the settings."""

from typing import Any

import numpy as np

from hac.hierarchy.casting import lessons_of
from hac.hierarchy.settings import HacSettings
from hac.hierarchy.transitions import ProgressScoring, Scoring, SparseScoring
from hac.task.spec import Spec


class LayerSpec:
    """One of the `count` layers that share a `task`: HAC's own, or the view that a link gives."""

    def __init__(
        self, spec: Spec, settings: HacSettings, index: int, count: int, horizon: int
    ) -> None:
        assert spec.goal
        self.task, self.index, self.is_top = spec, index, index == count - 1
        self.end_space = spec.goal
        self.space = spec.goal if self.is_top else settings.subgoal or spec.goal  # of its goals
        self.subgoals = settings.subgoal if index else None  # of its actions
        self.state_size = spec.state_size
        self.action_size = self.subgoals.size if self.subgoals else spec.action_size
        self.horizon = horizon
        self.span = horizon**index  # the most primitive steps in one attempt
        self.n_step = 1 if index else settings.n_step
        self.lookahead = settings.recipe.lookahead[index]
        self.hindsight_share = settings.hindsight_share[index]
        self.window_share = settings.recipe.window_share[index] if index else 0.0
        self.still_weight = settings.recipe.still_weight[index]
        lessons = lessons_of(spec, settings.recipe.goal_difference)
        parts = (each.in_layer(index, self.space, spec.state_size) for each in lessons)
        self.roles = [role for role in parts if role]
        self.scoring = self._scoring(spec, settings)
        # float32 has seven digits: too few for a fine threshold a long way from the origin.
        distant = (np.abs(spec.goal.bounds) > 1e4 * spec.goal.tolerance).any()
        self.precision = np.float64 if distant else np.float32
        self.goal_column = f"goal_{index}"  # of the steps: what this layer was aiming at
        self.end_goal_column = f"goal_{count - 1}"

    def _scoring(self, spec: Spec, settings: HacSettings) -> Scoring:
        index = self.index
        common = settings.discount[index], settings.floor[index], settings.miss_penalty[index]
        if gain := settings.progress[index]:
            return ProgressScoring(self.space, *common, gain, self.roles)
        goes_on = self.is_top and not spec.ends_at_goal
        return SparseScoring(self.space, *common, settings.recipe.miss_is_final, goes_on)


def step_layout(layers: list[LayerSpec], action_size: int) -> dict[str, Any]:
    """The columns of the steps that these layers share. Only windows need more than the first."""
    kind = layers[0].precision
    state = (layers[0].state_size,), kind
    layout = {"next_state": state, "action": ((action_size,), kind), "failed": ((), bool)}
    for layer in layers:
        if layer.window_share:
            layout |= {"state": state, layer.goal_column: ((layer.space.size,), kind)}
    return layout
