"""The fields of a Spec that an environment's declared spaces settle."""

from collections.abc import Iterator
from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces

from hac.errors import InputError, suggest
from hac.gym.wrappers import Team, find_wrapper
from hac.runtime.observations import Part
from hac.task.spec import Player

GOAL_KEYS = ("achieved_goal", "desired_goal")
NUMBERS = (spaces.Box, spaces.Discrete, spaces.MultiBinary, spaces.MultiDiscrete)


def step_limit(environment: Any) -> int | None:
    limits = []
    while limit := find_wrapper(environment, gymnasium.wrappers.TimeLimit):
        limits.append(int(limit._max_episode_steps))
        environment = limit.env
    return min(limits, default=None)


def action_fields(name: str, environment: Any) -> dict[str, Any]:
    space = _declared(name, environment, "action_space")
    if isinstance(space, spaces.Discrete):
        return {"choices": int(space.n), "first_choice": int(space.start)}
    if not isinstance(space, spaces.Box) or len(space.shape) != 1:
        raise InputError(f"{name}: its actions must be a flat Box or a Discrete: {space}.")
    if not space.is_bounded() and (
        clip := find_wrapper(environment, gymnasium.wrappers.ClipAction)
    ):
        space = clip.env.action_space  # it declares that it takes anything
    if not space.is_bounded():
        raise InputError(
            f"{name}: its actions are unbounded, so there is no range to explore. "
            "Give `action_space` finite bounds."
        )
    bounds = {"action_low": space.low.tolist(), "action_high": space.high.tolist()}
    return bounds | {"double_actions": space.dtype == np.float64}


def observation_fields(name: str, environment: Any, ignored: list[str]) -> dict[str, Any]:
    space = _declared(name, environment, "observation_space")
    if isinstance(environment, Team):
        players = [Player(*sizes) for sizes in environment.sizes]
        size = sum(player.observation_size for player in players)
        return {"observations": "players", "state_shape": [size], "players": players}
    if isinstance(space, spaces.Dict | spaces.Tuple):
        return _composite(name, space, ignored)
    if ignored:
        raise InputError(f"{name}: its observations are not a Dict, so it has no `ignored_keys`.")
    if isinstance(space, spaces.Discrete):
        size, first = int(space.n), int(space.start)
        return {"observations": "discrete", "state_shape": [size], "first_observation": first}
    if _is_picture(space):
        stacked = find_wrapper(environment, gymnasium.wrappers.FrameStackObservation) is not None
        shape = list(space.shape)
        return {"observations": "pixels", "state_shape": shape, "stacked_frames": stacked}
    if isinstance(space, NUMBERS):
        return {"observations": "box", "state_shape": [_size(space)]}
    raise InputError(
        f"{name}: its observations are a {type(space).__name__}, which is no fixed count of "
        "numbers. Wrap it in a task file, with gymnasium.wrappers.TransformObservation."
    )


def leaves(space: Any, path: tuple[Any, ...] = ()) -> Iterator[tuple[Part, Any]]:
    """Each space within nested Dicts and Tuples."""
    if isinstance(space, spaces.Dict | spaces.Tuple):
        for key, inner in space.items() if isinstance(space, spaces.Dict) else enumerate(space):
            yield from leaves(inner, (*path, key))
    elif isinstance(space, spaces.Discrete):
        yield Part(list(path), int(space.n), int(space.start)), space
    else:
        yield Part(list(path)), space


def is_under(name: str, keys: list[str]) -> bool:
    """Whether a dotted name is one of these keys, or lies within one."""
    return any(f"{name}.".startswith(f"{key}.") for key in keys)


def _composite(name: str, space: Any, ignored: list[str]) -> dict[str, Any]:
    has_goals = isinstance(space, spaces.Dict) and set(GOAL_KEYS) <= set(space.spaces)
    if has_goals and not all(isinstance(space[key], spaces.Box) for key in GOAL_KEYS):
        raise InputError(
            f"{name}: achieved_goal and desired_goal must each be one Box. Wrap it in a task "
            "file, with gymnasium.wrappers.TransformObservation."
        )
    if has_goals and space["achieved_goal"].shape != space["desired_goal"].shape:
        raise InputError(f"{name}: achieved_goal and desired_goal must be of one shape.")
    found = [leaf for leaf in leaves(space) if not (has_goals and leaf[0].name in GOAL_KEYS)]
    names = [part.name for part, _ in found]
    for key in ignored:
        if not any(is_under(each, [key]) for each in names):
            raise InputError(f"{name}: `ignored_keys`: cannot ignore {key}.{suggest(key, names)}")
    kept = [leaf for leaf in found if not is_under(leaf[0].name, ignored)]
    unfit = [part.name for part, leaf in kept if _is_picture(leaf) or not isinstance(leaf, NUMBERS)]
    if unfit and not has_goals:
        raise InputError(
            f"{name}: hac cannot observe pictures or text within a Dict or a Tuple. "
            f"To do without them, pass --set ignored_keys={','.join(unfit)}"
        )
    # Those of a goal environment are left out with a warning, since it may well do without.
    kept = [leaf for leaf in kept if leaf[0].name not in unfit or leaf[0].name == "observation"]
    kept.sort(key=lambda leaf: leaf[0].path[0] != "observation")
    if has_goals:
        kept.append((Part(["achieved_goal"]), space["achieved_goal"]))
    if not kept:
        raise InputError(f"{name}: there is nothing in its observations to observe.")
    usual = kept[0][0] == Part(["observation"]) and len(kept) == 2 and has_goals
    return {
        "observations": "goal" if has_goals else "box",
        "state_shape": [sum(_size(leaf) for _, leaf in kept)],
        "parts": [] if usual else [part for part, _ in kept],
    }


def _declared(name: str, environment: Any, attribute: str) -> Any:
    space = getattr(environment, attribute, None)
    if not isinstance(space, gymnasium.Space):
        kind = f"{type(space).__module__}.{type(space).__name__}"
        has = "none" if space is None else f"a {kind}"
        raise InputError(f"{name}: needs an `{attribute}` from gymnasium.spaces, and has {has}.")
    return space


def _is_picture(space: Any) -> bool:
    return isinstance(space, spaces.Box) and space.dtype == np.uint8 and len(space.shape) == 3


def _size(space: Any) -> int:
    return int(space.n if isinstance(space, spaces.Discrete) else np.prod(space.shape))
