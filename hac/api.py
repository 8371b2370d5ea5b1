"""The Python calls. The commands of the same names are thin covers over them."""

import inspect
import logging
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any

from hac.agents import DEFAULT, find_agent, require_fit
from hac.catalog import TaskSource, load_task
from hac.errors import InputError
from hac.launch.slurm import Slurm
from hac.launch.start import launch
from hac.learn.reactive import Reactive
from hac.runs import demos
from hac.runs.cores import steady_libraries
from hac.runs.job import prepare
from hac.runs.loop import introduce
from hac.runs.policy import Policy
from hac.runs.settings import Config, only, read_settings, require_known
from hac.runs.testing import require_episodes, run_test, task_for
from hac.settings import check, merge, plain
from hac.sim.task import TaskOptions
from hac.storage import writable
from hac.store.checkpoints import find_checkpoint

log = logging.getLogger("hac")

PathLike = str | Path

FUNCTIONS = ("networks", "network", "preprocess", "optimiser", "exploration")


def train(
    task: TaskSource | None = None,
    *,
    out: PathLike | None = None,
    config: PathLike | None = None,
    retrain: bool = False,
    show: bool = False,
    slurm: Slurm | None = None,
    **settings: Any,
) -> dict[str, Any]:
    """Train, or carry on the run in `out`. Returns the fields of `hac train --json`.

    `settings` are any of those in docs/settings.md. `agent` may also be an Agent class and `demos`
    a Demonstrations. Keywords of the agent's constructor, such as `networks`, are passed to it.
    """
    where = "Settings"
    if config is not None:
        settings, where = merge(read_settings(Path(config)), settings), f"{config} and the flags"
    named = settings.pop("task", None)
    task = named if task is None else task
    if task is None:
        raise InputError("Name a task to train on. `hac tasks` lists the built-in ones.")
    parts = _take_parts(settings)
    request = prepare(task, settings, out, retrain, parts, where)
    if not show:
        return launch([request], slurm)[0]
    if slurm or request.job.config.run.processes > 1:
        raise InputError(
            "--show watches one process on this machine: drop --processes and --slurm."
        )
    from hac.display.viewer import Viewer

    with closing(Viewer(request.job.task, stop_when_closed=False)) as viewer:
        return launch([request], watch=viewer)[0]


def _take_parts(settings: dict[str, Any]) -> dict[str, Any]:
    """Remove the keywords that belong to the agent's constructor, after its first four."""
    names = list(inspect.signature(find_agent(settings.get("agent") or DEFAULT)).parameters)[4:]
    parts = {name: settings.pop(name) for name in names if name in settings}
    for name, part in parts.items():
        if name in FUNCTIONS and not (part is None or callable(part)):
            raise InputError(f"`{name}` must be a function, passed from Python; got {part!r}.")
    return {name: part for name, part in parts.items() if part is not None}


def make_agent(task: TaskSource, agent: str | type = "hac", seed: int = 0, **settings: Any) -> Any:
    """An untrained agent with the settings that `train` would use, for a loop of your own."""
    kind, settings = find_agent(agent), settings | {"agent": agent}
    parts = _take_parts(settings)
    given = plain(settings | {"agent": kind.name, "task": ""})
    require_known(given, kind)
    loaded = load_task(task, check(only(given, TaskOptions), TaskOptions))
    require_fit(kind, loaded, given)
    config = Config.resolve(kind, loaded, given)
    made = kind(loaded.spec, config.agent, seed, config.run.device, **parts)
    introduce(made, loaded.spec, getattr(config.agent, "worlds", 1))
    return made


def load(
    what: PathLike, *, process: int = 0, checkpoint: str | int = "best", seed: int = 0, **parts: Any
) -> Policy:
    """The policy of a run folder, a checkpoint file, or a built-in task's name.

    `checkpoint` is "best", "latest" or a number. A run trained with your own `agent` or `networks`
    needs them passed again.
    """
    found = find_checkpoint(what, process, checkpoint)
    return Policy(found, found.build_agent(**parts), seed)


def test(
    what: PathLike,
    *,
    episodes: int | None = None,
    seed: int = 0,
    process: int = 0,
    checkpoint: str | int = "best",
    task: TaskSource | None = None,
    threads: int | None = None,
    show: bool = False,
    video: PathLike | None = None,
    trace: PathLike | None = None,
    **parts: Any,
) -> dict[str, Any]:
    """Play noise-free episodes: 100, or 3 for a video. Returns the fields of `hac test --json`."""
    episodes = (3 if video else 100) if episodes is None else episodes
    require_episodes(episodes, seed)
    if threads is not None and not 1 <= threads <= 1024:
        raise InputError(f"`threads` must be from 1 to 1024, not {threads}.")
    found = find_checkpoint(what, process, checkpoint)
    loaded, agent = task_for(found, task), found.build_agent(**parts)
    chosen = f"the {checkpoint} checkpoint" if checkpoint in ("best", "latest") else "checkpoint"
    chosen = chosen if Path(what).is_dir() else "the checkpoint"
    log.info("Testing %s %s, from step %s.", chosen, found.path, f"{found.facts.steps:,}")
    with ExitStack() as stack:
        watchers: list[Any] = []
        if video:
            from hac.display.video import Video

            watchers.append(stack.enter_context(Video(loaded, writable(video))))
        if show:
            from hac.display.viewer import Viewer

            watchers.append(stack.enter_context(closing(Viewer(loaded))))
        if trace:
            from hac.display.trace import Trace

            watchers.append(stack.enter_context(closing(Trace(agent, writable(trace)))))
        summary = run_test(agent, loaded, episodes, seed, watchers, threads)
    return summary | {"checkpoint": str(found.path)}


test.__test__ = False  # type: ignore[attr-defined]  # so that pytest does not collect it


def record(
    what: TaskSource,
    *,
    out: PathLike,
    episodes: int = 100,
    scripted: bool = False,
    keep_failures: bool = False,
    noise: float = 0.0,
    seed: int = 0,
    process: int = 0,
    checkpoint: str | int = "best",
    task: TaskSource | None = None,
    **parts: Any,
) -> dict[str, Any]:
    """Record demonstrations from a policy, or from the task `what`'s expert if `scripted`."""
    require_episodes(episodes, seed)
    if not 0 <= noise <= 100:
        raise InputError(f"`noise` is in half-ranges of an action, from 0 up; got {noise}.")
    path = writable(out)
    teacher: Any
    if scripted:
        loaded = load_task(what)
        if not (expert := loaded.expert):
            raise InputError(f"{loaded.name} has no scripted expert. Record from a trained run.")
        teacher = lambda worlds: Reactive(expert)  # noqa: E731
    else:
        found = find_checkpoint(str(what), process, checkpoint)
        loaded, agent = task_for(found, task, "demos"), found.build_agent(**parts)
        teacher = lambda worlds: agent.policy(worlds, seed)  # noqa: E731
    with steady_libraries():
        recorded, score = demos.record(loaded, teacher, episodes, seed, keep_failures, noise)
    recorded.save(path)
    return {"file": str(path), "episodes": episodes, "steps": recorded.steps, "teacher": score}
