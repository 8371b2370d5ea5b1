"""A planner's map and route, as shapes for the video, the viewer and the report to draw."""

from typing import Any

import numpy as np

from hac.runtime.navigator import Navigator
from hac.runtime.seeker import Seeker
from hac.task.stage import Chart


def chart_of(actor: Any) -> Chart | None:
    """World 0's, if the policy or agent has a planner."""
    navigator = actor.control.actors[-1] if hasattr(actor, "control") else None
    if not isinstance(navigator, Navigator):
        return None
    journey = navigator.journeys[0]
    grid = journey.grid if journey else navigator.map.grid
    visited, failed = (
        (np.argwhere(marks) + grid.origin + 0.5) * navigator.map.side
        for marks in (grid.visited, grid.failures)
    )
    marks = navigator.marks(0) if isinstance(navigator, Seeker) else []
    return Chart(visited, failed, navigator.route(0), navigator.map.side, marks)
