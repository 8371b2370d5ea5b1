"""A HAC policy as a file that runs without hac. docs/export.md gives both kinds."""

import json
import logging
from pathlib import Path
from typing import Any

from hac import storage
from hac.acting.navigator import AHEAD
from hac.deploy import archive
from hac.errors import InputError, import_extra
from hac.settings import Values, plain
from hac.store.checkpoints import Checkpoint, find_checkpoint

log = logging.getLogger("hac")


def export(
    what: str | Path,
    out: str | Path,
    process: int = 0,
    checkpoint: str | int = "best",
    **parts: Any,
) -> Path:
    suffix = Path(out).suffix.lower()
    if suffix not in (".npz", ".onnx"):
        raise InputError(f"{out}: an export's name must end in .npz, for NumPy, or in .onnx.")
    found = find_checkpoint(what, process, checkpoint)
    if found.facts.agent != "hac":
        raise InputError(f"{found.path}: only HAC policies can be exported. Use hac.load.")
    agent, path = found.build_agent(**parts), storage.writable(out)
    description = describe(found)
    if suffix == ".npz":
        content = archive.pack(agent, json.dumps(description))
    else:
        import_extra("onnxscript", "onnx")
        from hac.deploy import graph

        if agent.planner:
            _ask_for_waypoints(agent, description)
        content = graph.pack(agent, json.dumps(description))
    storage.write_atomically(path, content)
    return path


def describe(checkpoint: Checkpoint) -> Values:
    """What each entry of a policy's inputs and outputs is, and how it drives its robot."""
    spec = checkpoint.facts.spec
    assert spec.goal
    achieved = spec.goal_size if spec.observations == "goal" else 0
    numbered = _numbered("observation", spec.state_size - achieved)
    drive = plain(spec.drive) or {}
    return {
        "task": Path(checkpoint.facts.task).name,
        "state": spec.state_names or numbered + _numbered("achieved_goal", achieved),
        "goal": spec.goal_names or _numbered("desired_goal", spec.goal_size),
        "action": spec.action_names or _numbered("action", spec.action_size),
        "action_low": spec.action_low,
        "action_high": spec.action_high,
        "control_period": drive.get("period"),
        "action_mode": drive.get("mode", "direct"),
        "action_scale": drive.get("scale", []),
        "starting_controls": drive.get("starting_controls", []),
        **drive.get("details", {}),
        "fixed_goal": spec.fixed_goal,
        "goal_source": plain(spec.goal_source),
        "observation_parts": plain(spec.parts),
    }


def _numbered(name: str, count: int) -> list[str]:
    return [f"{name}.{index}" for index in range(count)]


def _ask_for_waypoints(agent: Any, description: Values) -> None:
    entries = agent.settings.subgoal.entries
    description["goal"] = [f"waypoint.{description['state'][entry]}" for entry in entries]
    description["waypoint_distance"] = AHEAD * agent.settings.cell
    log.warning(
        "The planner stays outside the graph, which holds the layers below it. Give it as `goal` a "
        "waypoint about %.3g ahead on your own route. An .npz export holds the planner too.",
        description["waypoint_distance"],
    )
