"""Test episodes of a navigation task, seen from above, with their subgoals."""

from contextlib import closing
from typing import Any

import mujoco
import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from hac.display.chart import chart_of
from hac.display.markers import aims
from hac.runs.cores import steady_libraries
from hac.runs.evaluate import play
from hac.task.stage import FAILED_COLOUR, MARK_COLOUR, VISITED_COLOUR, Chart, Stage, by_entry
from hac.task.task import Task

EPISODES = 3


def paths_from_above(task: Task, agent: Any) -> Figure:
    figure = Figure((9, 3.4), layout="constrained")
    stage, policy = Stage(task), agent.policy(1, 0)
    floor = np.array(stage.points[0][:2]) % task.spec.state_size  # the entries for x and y
    with steady_libraries(), closing(task.worlds(1, 0, test=True)) as worlds:
        for seed, axes in enumerate(figure.subplots(1, EPISODES)):
            _draw_walls(axes, stage)
            path, chart = [], None
            marks: dict[Any, dict[Any, None]] = {}
            for step, _ in play(policy, worlds, 1, seed):
                path.append(step.state[0, floor])
                chart = chart or chart_of(policy)  # as it was at the start
                for aim in aims(task, policy, step)[: 1 if chart else None]:
                    wanted = by_entry(aim.space.entries, aim.goal, step.state[0])
                    if set(floor) <= set(wanted):
                        place = tuple(wanted[entry] for entry in floor)
                        marks.setdefault((aim.label, aim.colour), {})[place] = None
            path.append(step.next_state[0, floor])
            if chart:
                _draw_chart(axes, chart)
            axes.plot(*np.transpose(path), color="black", linewidth=1, label="path")
            axes.plot(*path[0], "ks", markersize=5, label="start")
            for (label, colour), places in marks.items():
                look: Any = (
                    {"marker": "*", "s": 220, "zorder": 3} if label == "end goal" else {"s": 22}
                )
                axes.scatter(
                    *np.transpose(list(places)), color=colour, label=label, ec="k", lw=0.4, **look
                )
            outcome = "reached" if step.success[0] else "not reached"
            axes.set_title(f"{outcome} in {len(path) - 1} steps", fontsize=10)
    handles, labels = axes.get_legend_handles_labels()
    figure.legend(handles, labels, loc="outside lower center", ncols=len(labels), frameon=False)
    return figure


def _draw_chart(axes: Axes, chart: Chart) -> None:
    corners = chart.side * np.array([[-1, -1], [1, -1], [1, 1], [-1, 1]]) / 2
    for cells, colour, label in (
        (chart.visited, VISITED_COLOUR, "cells visited"),
        (chart.failed, FAILED_COLOUR, "cells that failed"),
    ):
        tiles: Any = np.unique(cells[:, :2], axis=0)[:, None] + corners
        axes.add_collection(PolyCollection(tiles, color=colour, alpha=0.35, lw=0, label=label))
    axes.plot(*chart.route[:, :2].T, ":", color="C0", label="first route")
    for place, move in chart.marks:
        axes.plot(*place, "D", color=MARK_COLOUR, markersize=6)
        axes.annotate(
            move, tuple(place), xytext=(4, 4), textcoords="offset points", size=6, parse_math=False
        )


def _draw_walls(axes: Axes, stage: Stage) -> None:
    model = stage.model
    walls = (model.geom_type == int(mujoco.mjtGeom.mjGEOM_BOX)) & (model.geom_bodyid == 0)
    for centre, size in zip(model.geom_pos[walls, :2], model.geom_size[walls, :2], strict=True):
        axes.add_patch(Rectangle(centre - size, *2 * size, color="0.75", linewidth=0))
    axes.set_aspect("equal")
    axes.set_axis_off()
