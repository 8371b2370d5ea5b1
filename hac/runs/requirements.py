"""What a request must satisfy, beyond the bounds of each setting."""

import re
from typing import Any

import torch

from hac import agents
from hac.errors import InputError, import_extra
from hac.runs.settings import Config
from hac.store.checkpoints import Checkpoint
from hac.task.task import Task

MAX_EPISODE_STEPS = 1_000_000
MAX_STATE_SIZE = 100_000


def require_size(task: Task) -> None:
    spec = task.spec
    if (spec.max_steps or 0) > MAX_EPISODE_STEPS:
        raise InputError(
            f"`max_steps`: {spec.max_steps:,} is past the limit of {MAX_EPISODE_STEPS:,} for an "
            "episode, so an evaluation might never end. Lower it with --set max_steps=N."
        )
    if spec.observations != "pixels" and spec.state_size > MAX_STATE_SIZE:
        raise InputError(
            f"{task.name}: its state has {spec.state_size:,} entries, past the limit of "
            f"{MAX_STATE_SIZE:,}. Observe coordinates in place of a grid's cells, or a picture as "
            "uint8 with three axes."
        )


def require_sense(config: Config, task: Task) -> None:
    run = config.run
    if not task.spec.goal and run.until_success:
        raise InputError(f"`until_success`: {task.name} has no goals, so it has no success rate.")
    if run.init_layers is not None and not run.init:
        raise InputError("`init_layers` chooses among the layers of `init`, which is not given.")
    if not re.fullmatch(r"(cpu|cuda|mps)(:\d+)?", run.device):
        raise InputError(f"`device`: {run.device!r} is none of cpu, cuda, cuda:N and mps.")
    if run.tensorboard:
        import_extra("tensorboard", "tensorboard")
    if run.wandb is not None:
        if not re.fullmatch(r"[^/\\#?%:]{1,128}", run.wandb):
            raise InputError("`wandb`: a project's name has 1 to 128 characters, and no /\\#?%:")
        import_extra("wandb", "wandb")


def require_same_parts(init: Checkpoint, task: Task, bottom: bool) -> None:
    """Another robot's weights may be meant, unless the `bottom` layer has other actions to give.

    The same robot's, with its parts shuffled, are not.
    """
    old_spec, spec = init.facts.spec, task.spec
    sizes = {spec.action_size}
    if spec.roles and spec.roles.carrier and old_spec.roles and old_spec.roles.hand:
        sizes.add(spec.action_size - len(spec.roles.carrier.actions))  # its base was parked
    if bottom and (old_spec.action_size not in sizes or old_spec.choices != spec.choices):
        raise InputError(
            f"`init`: {init.path} does not fit {task.name}: {old_spec.mismatch(spec)}."
        )
    for part in ("action", "state"):
        old, new = (getattr(each, f"{part}_names") for each in (old_spec, spec))
        if old != new and sorted(old) == sorted(new):
            raise InputError(
                f"`init`: {init.path} has the entries of the {part} in another order than "
                f"{task.name}. Put them back as {', '.join(old)}."
            )


def require_pupil(agent: Any) -> None:
    if not hasattr(agent, "learn_from"):
        able = [name for name in agents.AGENTS if hasattr(agents.find_agent(name), "learn_from")]
        raise InputError(f"`demos`: {agent.name} cannot use them; {' and '.join(able)} can.")


def require_device(device: str) -> None:
    try:
        torch.zeros(1, device=device)
    except (AssertionError, RuntimeError) as error:
        reason = str(error).splitlines()[0][:120]
        raise InputError(
            f"`device`: torch finds no {device} GPU here ({reason}). Pass --device cpu."
        ) from error
