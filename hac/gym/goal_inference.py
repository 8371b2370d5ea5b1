"""Works out when a goal environment's goals are reached, by asking its own methods."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from gymnasium.spaces import Dict
from gymnasium.wrappers import FrameStackObservation

from hac.arrays import Array
from hac.errors import InputError
from hac.gym.audit import NAME_THE_RULE
from hac.gym.probes import VERDICTS, Sample
from hac.gym.wrappers import find_wrapper
from hac.task.goals import GoalSpace

Verdict = Callable[[Array, Array], bool]  # on one achieved goal and one desired goal (G,)


class Judge(NamedTuple):
    verdict: Verdict
    rewards: tuple[float, float] | None = None  # for a miss and a hit, if steps pay the same


def find_judge(name: str, environment: Any, sample: Sample) -> Judge:
    """From a sparse `compute_reward`, or else from the likes of `_is_success`."""
    shape = environment.observation_space["desired_goal"].shape
    try:
        return _by_reward(name, environment, sample, shape)
    except InputError as error:
        for method in VERDICTS:
            if judge := _by_method(environment, method, sample, shape):
                return judge
        _refuse_reshaped(name, environment, shape, error)
        raise


def _refuse_reshaped(name: str, environment: Any, shape: Any, error: InputError) -> None:
    """An environment's own methods know nothing of a wrapper that gives its goals another shape."""
    inner = getattr(environment.unwrapped, "observation_space", None)
    own = inner.spaces.get("desired_goal") if isinstance(inner, Dict) else None
    if own is None or np.prod(own.shape or ()) == np.prod(shape):
        return
    stacked = tuple(shape[1:]) == own.shape or find_wrapper(environment, FrameStackObservation)
    raise InputError(
        f"{name}: a wrapper {'stacks frames of' if stacked else 'changes'} its goals, from shape "
        f"{own.shape} to {shape}, and its compute_reward takes one goal. Remove the wrapper, or "
        "have it change only `observation`, and leave achieved_goal and desired_goal as they are."
    ) from error


def _by_method(environment: Any, name: str, sample: Sample, shape: Any) -> Judge | None:
    def verdict(achieved: Array, desired: Array) -> bool:
        return bool(method(achieved.reshape(shape), desired.reshape(shape)))

    try:
        method = environment.get_wrapper_attr(name)
        tells = not all(map(verdict, sample.achieved, sample.desired))
        return Judge(verdict) if tells and verdict(sample.desired[0], sample.desired[0]) else None
    except Exception:  # it has none, or one that takes other arguments
        return None


def _by_reward(name: str, environment: Any, sample: Sample, shape: Any) -> Judge:
    if not environment.has_wrapper_attr("compute_reward"):
        raise InputError(f"{name}: has no compute_reward. {NAME_THE_RULE}")
    compute = environment.get_wrapper_attr("compute_reward")

    def reward(achieved: Array, desired: Array) -> float:
        achieved, desired = achieved.reshape(shape), desired.reshape(shape)
        with np.errstate(all="ignore"):
            try:
                return float(np.asarray(compute(achieved, desired, {})).item())
            except (IndexError, ValueError):  # it takes batches only
                return float(np.asarray(compute(achieved[None], desired[None], [{}])).item())

    try:
        rewards = np.array(list(map(reward, sample.achieved, sample.desired)))
        best = reward(sample.desired[0], sample.desired[0])
    except Exception as error:
        raise InputError(
            f"{name}: its compute_reward needs more than two goals, such as `info` "
            f"({type(error).__name__}: {error}). {NAME_THE_RULE}"
        ) from error
    if len({*rewards, best}) > 2:
        raise InputError(
            f"{name}: its reward is dense, so it does not say when a goal is reached. "
            f"{NAME_THE_RULE} Some environments take --env reward_type=sparse."
        )
    if rewards.min() >= best:
        raise InputError(
            f"{name}: its compute_reward does not tell a reached goal from a missed one. It may "
            f"need `info`, or a wrapper may have rescaled the goals. {NAME_THE_RULE}"
        )
    miss = float(rewards.min())
    alike = np.mean(sample.rewards[rewards == miss] == miss) > 0.5
    paid = (miss, best) if alike and set(sample.rewards) <= {miss, best} else None
    return Judge(lambda achieved, desired: reward(achieved, desired) >= best, paid)


def find_rule(judge: Verdict, sample: Sample) -> tuple[dict[str, Any], bool]:
    """The GoalSpace fields of the ball or box that best matches the judge, and whether it is rough.

    A rough one shrinks until the judge accepts what it accepts.
    """
    goal, axes = sample.desired[0], np.eye(sample.desired.shape[1])
    spread = np.ptp(np.concatenate([sample.achieved, sample.desired]), axis=0)
    scale = float(spread.max()) or 1.0
    edges = np.array(
        [[_edge(judge, goal, sign * axis, scale) for axis in axes] for sign in (1, -1)]
    )
    ignored = np.isinf(edges).all(axis=0)
    regular = np.isfinite(edges).all(axis=0) & np.isclose(edges[0], edges[1], rtol=0.01, atol=0)
    regular &= edges.min(axis=0) > 0
    # Where there is no clean edge, a tenth of the entry's spread stands in.
    guess = np.where(ignored, 100 * scale, 0.1 * np.where(spread > 0, spread, scale))
    threshold = [float(f"{edge:.5g}") for edge in np.where(regular, edges.mean(axis=0), guess)]
    turns = [judge(goal + 2 * np.pi * axis, goal) for axis in axes]
    angles = np.flatnonzero(regular & turns & (edges[0] < np.pi)).tolist()
    rules: list[dict[str, Any]] = [{"threshold": threshold, "angles": angles}]
    if np.allclose(threshold, threshold[0], rtol=0.01, atol=0):
        rules.append({"radius": threshold[0], "angles": angles})

    spaces = [GoalSpace(low=goal.tolist(), high=goal.tolist(), **rule) for rule in rules]
    random = np.random.default_rng(0)
    desired = random.choice(sample.desired, 300)
    offsets = random.uniform(-1, 1, desired.shape) * threshold
    achieved = desired + offsets * random.uniform(0, 1.5, (300, 1))
    truth = list(map(judge, achieved, desired))
    agreement = [np.mean(space.reached(achieved, desired) == truth) for space in spaces]
    best, clean = int(np.argmax(agreement)), bool((regular | ignored).all())
    if agreement[best] >= 0.99 or not clean:
        return rules[best], agreement[best] < 0.99 or not clean
    for share in 0.9 ** np.arange(20):
        if np.mean(list(map(judge, desired + share * offsets, desired))) >= 0.98:
            return rules[0] | {"threshold": [float(f"{share * t:.3g}") for t in threshold]}, True
    return rules[best], True


def lax_share(judge: Verdict, space: GoalSpace, sample: Sample) -> float:
    """The share of the points just inside the goal check's edge that the judge rejects."""
    random = np.random.default_rng(0)
    desired = random.choice(sample.desired, 100)
    ways = random.normal(size=desired.shape)
    ways /= np.linalg.norm(ways, 2 if space.radius else np.inf, axis=1, keepdims=True)
    return 1 - float(np.mean(list(map(judge, desired + 0.9 * ways * space.tolerance, desired))))


def _edge(judge: Verdict, goal: Array, way: Array, scale: float) -> float:
    """How far from `goal` along `way` it stops being reached: infinite if it never does."""
    inside, outside = 0.0, scale * 1e-7
    while judge(goal + outside * way, goal):
        inside, outside = outside, outside * 1.5
        if outside > scale * 1e3:
            return np.inf
    for _ in range(30):
        middle = (inside + outside) / 2
        if judge(goal + middle * way, goal):
            inside = middle
        else:
            outside = middle
    return inside
