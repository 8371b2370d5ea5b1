"""One environment. Whatever it answers is made regular here, or refused with its true cause."""

import logging
import math
import re
import traceback
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import reduce
from pathlib import Path
from typing import Any, NamedTuple

import gymnasium
import mujoco
import numpy as np

from hac.arrays import Array
from hac.errors import InputError, RunError
from hac.gym.chance import Chance
from hac.gym.recipe import Recipe
from hac.task.physics import DIVERGENCE
from hac.task.spec import Spec

log = logging.getLogger("hac")

SIGNATURES = {
    "reset": "`reset(self, *, seed=None, options=None)` must return (observation, info)",
    "step": "`step` must return (observation, reward, terminated, truncated, info)",
}
# What Python says when a wrapper of Gymnasium's meets Gym's old API.
OLD_API = re.compile(
    r"reset\(\) got an unexpected keyword argument '(seed|options)'|values to unpack|cannot unpack"
)
SEEDS = {"training": 0, "test": 1, "evaluation": 2**31}
# Where an environment that resets itself leaves the last observation of an episode.
FINAL_KEYS = ("final_obs", "final_observation", "terminal_observation")


class Seen(NamedTuple):
    """What one environment answered to a reset or a step."""

    state: Array
    goal: Array
    lives: int
    reward: Any = 0.0
    terminated: bool = False
    truncated: bool = False
    success: bool | None = None  # its own verdict, if `info` has one
    diverged: bool = False

    @property
    def ended(self) -> bool:
        return self.terminated or self.truncated or self.diverged


class Instance:
    """Each episode depends on its seed alone, wherever the environment takes its randomness from.

    Attributes:
        environment, unwrapped: with Gymnasium's interface, and without its wrappers.
        observation, info: the last of each, as it gave them.
        data: its MjData, if it has one and has been reset.
    """

    def __init__(self, recipe: Recipe, world: int = 0) -> None:
        self.name, self.chance = recipe.name, Chance()
        self.observation: Any = None
        self.info: Mapping[str, Any] = {}
        self.goal: Any = None
        self.data: mujoco.MjData | None = None
        self.way_to_data: list[str] | None = None
        with self.chance:
            # Some draw their goals as they are made, so each purpose has seeds of its own.
            self.chance.seed(2 * world + SEEDS[recipe.purpose])
            self.environment = recipe.make()
        self.unwrapped = self.environment.unwrapped

    def start(self, seed: int) -> None:
        """Reset it, without reading the answer."""
        if self.data:  # some never call mj_resetData, and one divergence would count for ever
            self.data.warning.number[DIVERGENCE] = 0
        self.observation, info = self._call("reset", self._seeded_reset, seed)
        self.info = self._info("reset", info)
        if self.way_to_data is None:
            self.way_to_data = _way_to_data(self.unwrapped)
        if self.way_to_data:  # a reset may compile another model
            self.data = reduce(getattr, self.way_to_data, self.unwrapped)

    def _seeded_reset(self, seed: int) -> Any:
        self.chance.seed(seed)
        # Some ignore the seed, and some wrappers draw before they pass it on.
        with suppress(AttributeError):
            if isinstance(self.environment.np_random, np.random.Generator):
                self.environment.np_random = np.random.default_rng(seed)
        self.environment.action_space.seed(seed)
        return self.environment.reset(seed=seed)

    def reset(self, spec: Spec, seed: int) -> Seen:
        self.start(seed)
        self.spec, self.goal = spec, None
        state, goal = self._read("reset")
        if fault := spec.not_finite(state, goal):
            raise InputError(
                f"{self.name}: its reset(seed={seed}) gave {fault}. Every entry must be a finite "
                "number from the start."
            )
        return Seen(state, goal, self._lives())

    def step(self, action: Array) -> Seen:
        answer = self._call("step", self.environment.step, self.spec.write(action))
        self.observation, reward, terminated, truncated, info = answer
        self.info = info = self._info("step", info)
        terminated = self._flag("terminated", terminated)
        truncated = self._flag("truncated", truncated)
        if terminated and info.get("TimeLimit.truncated"):  # Gym's way of saying it
            terminated, truncated = False, True
        if terminated or truncated:
            finals = (info[key] for key in FINAL_KEYS if info.get(key) is not None)
            self.observation = next(finals, self.observation)
            self.info = info = info.get("final_info") or info
        (state, goal), reward = self._read("step"), self._reward(reward)
        diverged = not math.isfinite(reward.sum() if self.spec.players else reward)
        diverged |= state.dtype.kind == "f" and not np.isfinite(state).all()
        diverged |= bool(self.data and np.count_nonzero(self.data.warning.number[DIVERGENCE]))
        if not (diverged or all(map(math.isfinite, goal.tolist()))):
            raise InputError(
                f"{self.name}: its step gave {self.spec.not_finite(state, goal)}. "
                "A goal must be finite."
            )
        success = info.get("is_success", info.get("success"))
        if success is not None:
            success = self._flag("success", success) if goal.size else bool(np.all(success))
        return Seen(state, goal, self._lives(), reward, terminated, truncated, success, diverged)

    def close(self) -> None:
        try:
            with self.chance.for_the_last_time():
                self.environment.close()
        except Exception as error:  # it must not hide what went wrong before, or undo a whole run
            log.warning("%s: its close raised %s: %s", self.name, type(error).__name__, error)

    def _call(self, method: str, function: Callable[[Any], Any], argument: Any) -> Any:
        try:
            with self.chance:
                answer = function(argument)
        except InputError:
            raise
        except Exception as error:
            frame = traceback.extract_tb(error.__traceback__)[-1]
            path, words = Path(frame.filename), f"{type(error).__name__}: {error}".rstrip(". :")
            callers = Path(gymnasium.__file__).parent, Path(__file__).parent
            if OLD_API.search(words) and any(map(path.is_relative_to, callers)):
                raise self._old_api(method, words) from error
            raise RunError(
                f"{self.name}: its {method} raised {words} ({path}, line {frame.lineno})."
            ) from error
        if not isinstance(answer, (tuple, list)):
            raise self._old_api(method, f"it gave one {type(answer).__name__}")
        if len(answer) != (5 if method == "step" else 2):
            raise self._old_api(method, f"it gave {len(answer)} values")
        return answer

    def _old_api(self, method: str, evidence: str) -> InputError:
        return InputError(
            f"{self.name}: seems to follow Gym's old API ({evidence}). "
            f"In Gymnasium's, {SIGNATURES[method]}."
        )

    def _info(self, method: str, info: Any) -> Mapping[str, Any]:
        if isinstance(info, (dict, Mapping)):
            return info
        if info is None:
            return {}
        raise self._old_api(method, f"its `info` is a {type(info).__name__}, not a dict")

    def _read(self, method: str) -> tuple[Array, Array]:
        try:
            state, self.goal = self.spec.read(self.observation, self.info, self.goal)
        except InputError as error:
            raise InputError(f"{self.name}: after its {method}: {error}") from error
        return state, self.goal

    def _reward(self, reward: Any) -> Any:
        if isinstance(reward, float) or self.spec.players:
            return reward
        try:
            return float(np.asarray(reward).item())
        except (TypeError, ValueError):
            raise InputError(
                f"{self.name}: its reward must be one number, not {reward!r:.80}. Make it one "
                "with gymnasium.wrappers.TransformReward."
            ) from None

    def _flag(self, name: str, value: Any) -> bool:
        if value is True or value is False:
            return value
        try:
            return bool(np.asarray(value))
        except ValueError:
            raise InputError(
                f"{self.name}: its `{name}` must be one truth value, not {value!r:.80}."
            ) from None

    def _lives(self) -> int:
        lives = self.info.get("lives", 0)
        return lives if isinstance(lives, int) else int(np.sum(lives))


def _way_to_data(core: Any) -> list[str]:
    """The attributes that lead to the nearest MjData, through inner environments and simulators."""
    if isinstance(getattr(core, "data", None), mujoco.MjData):
        return ["data"]
    level: list[tuple[list[str], Any]] = [([], core)]
    for _ in range(4):
        level = [
            ([*way, name], value)
            for way, owner in level[:200]
            for name, value in vars(owner).items()
            if isinstance(value, mujoco.MjData)
            or (hasattr(value, "__dict__") and not callable(value))
        ]
        if found := [way for way, value in level if isinstance(value, mujoco.MjData)]:
            return found[0]
    return []
