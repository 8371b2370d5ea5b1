"""A HAC policy as a folder or a file that runs without hac. See docs/export.md."""

import json
import logging
from pathlib import Path
from typing import Any

from hac import storage
from hac.catalog import TaskSource, builtin_tasks
from hac.deploy import bundle
from hac.errors import InputError, import_extra
from hac.robots.task import MujocoTask
from hac.runs.played_task import task_for
from hac.runtime.controls import Drawing
from hac.runtime.navigator import AHEAD, Map
from hac.runtime.planning import Knowledge
from hac.runtime.stack import Absent, Stack
from hac.runtime.standing import Standing
from hac.settings import Values, plain
from hac.store.checkpoints import Checkpoint
from hac.store.outputs import writable

log = logging.getLogger("hac")


def export(found: Checkpoint, out: str | Path, task: TaskSource | None, **parts: Any) -> Path:
    suffix, path = Path(out).suffix.lower(), Path(out).expanduser().absolute()
    if suffix not in ("", ".onnx"):
        raise InputError(
            f"{out}: an export is a bundle, which is a folder with no suffix, or an .onnx file."
        )
    if found.facts.agent != "hac":
        raise InputError(f"{found.path}: only HAC policies can be exported. Use hac.load.")
    whole, description, spec = found.acting(**parts), describe(found), found.facts.spec
    stack, top = whole, whole.layers[-1]
    stands = any(isinstance(layer, Standing) for layer in whole.layers)
    plans = stands or isinstance(top, Map | Knowledge)
    if isinstance(top, Absent | Drawing) or (suffix and plans):
        cut = Stack(whole.layers[:2], whole.links[:2]) if suffix and stands else whole
        stack = _without_the_top(cut, description)
    if not suffix:
        bundle.require_free(path)
        policy = bundle.Exported(stack, whole, spec, description)
        bundle.write(policy, _with_a_scene(found, task), path)
        return path
    import_extra("onnx", "onnx")
    from hac.deploy import graph

    description["outside_the_graph"] = ["the state", "the step from actions to controls"]
    description["outside_the_graph"] += ["the planner"] * plans
    storage.write_atomically(
        writable(path, "graph"), graph.pack(stack, spec, json.dumps(description))
    )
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


def _without_the_top(whole: Stack, description: Values) -> Stack:
    """A graph cannot search, and no export holds a user's code. The caller then gives subgoals."""
    stack, top = whole.below(len(whole.layers) - 1), whole.layers[-1]
    names = [description["state"][entry] for entry in stack.space.entries]
    if moves := any(link.translates for link in stack.links):
        names = ["number", "x", "y", "z"]
    description["goal"] = [
        f"{'waypoint' if isinstance(top, Map) else 'subgoal'}.{n}" for n in names
    ]
    wanted = "moves, as [number, x, y, z]" if moves else "subgoals"
    if isinstance(top, Standing):
        wanted += f", and legs, as [{len(top.scene.objects)}, x, y, heading]"
    if isinstance(top, Map):
        description["waypoint_distance"] = AHEAD * top.side
        wanted = f"waypoints, about {AHEAD * top.side:.3g} ahead on your own route"
    if isinstance(top, Map | Knowledge | Standing):
        log.warning("Only a bundle holds the planner. As `goal`, give this graph %s.", wanted)
    else:
        log.warning("The export holds the layers below your `top`. Give it that one's %s.", wanted)
    return stack
