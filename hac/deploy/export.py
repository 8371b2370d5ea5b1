"""A HAC policy as a folder or a file that runs without hac. See docs/export.md."""

import json
import logging
from pathlib import Path
from typing import Any

from hac import storage
from hac.catalog import TaskSource, builtin_tasks
from hac.deploy import archive, bundle
from hac.errors import InputError, import_extra
from hac.robots.task import MujocoTask
from hac.runs.played_task import task_for
from hac.runtime.navigator import AHEAD
from hac.settings import Values, plain
from hac.store.checkpoints import Checkpoint

log = logging.getLogger("hac")


def export(found: Checkpoint, out: str | Path, task: TaskSource | None, **parts: Any) -> Path:
    suffix, path = Path(out).suffix.lower(), Path(out).expanduser().absolute()
    if suffix not in ("", ".npz", ".onnx"):
        raise InputError(
            f"{out}: an export is a folder with no suffix, or a file that ends in .npz or .onnx."
        )
    if found.facts.agent != "hac":
        raise InputError(f"{found.path}: only HAC policies can be exported. Use hac.load.")
    agent, description, roles = found.build_agent(**parts), describe(found), found.facts.spec.roles
    if not suffix:
        bundle.require_free(path)
        bundle.write(agent, _with_a_scene(found, task), description, path)
        return path
    if suffix == ".npz" and roles and (roles.base or roles.hand):
        raise InputError(
            f"{out}: an .npz cannot hold this policy, which grips objects or drives a moving base. "
            "Leave the suffix out for a bundle, which also needs no hac, or use .onnx."
        )
    if suffix == ".npz":
        content = archive.pack(agent, json.dumps(description))
    else:
        import_extra("onnx", "onnx")
        from hac.deploy import graph

        description["outside_the_graph"] = ["the state", "the step from actions to controls"]
        if agent.settings.planner:
            _ask_for_waypoints(agent, description)
        content = graph.pack(agent, json.dumps(description))
    storage.write_atomically(storage.writable(path), content)
    return path


def _with_a_scene(found: Checkpoint, task: TaskSource | None) -> MujocoTask | None:
    """The policy's task, if it is on a MuJoCo model. Format 1 did not store which were."""
    facts = found.facts
    may_be = facts.spec.observations == "goal" and (
        facts.task in builtin_tasks() or facts.task.lower().endswith(".toml")
    )
    loaded = task_for(found, task, "export") if facts.spec.drive or task or may_be else None
    if loaded and loaded.spec.state_shape != facts.spec.state_shape:
        raise InputError(f"{loaded.name} has another state than {found.path} was trained on.")
    return loaded if isinstance(loaded, MujocoTask) else None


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
    description["outside_the_graph"].append("the planner")
    description["waypoint_distance"] = AHEAD * agent.settings.cell
    log.warning(
        "The planner stays outside the graph, which holds the layers below it. Give it as `goal` a "
        "waypoint about %.3g ahead on your own route. A bundle holds the planner too.",
        description["waypoint_distance"],
    )
