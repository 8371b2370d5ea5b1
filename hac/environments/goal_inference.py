"""Works out a Gymnasium environment's goal space by asking its own reward."""

import logging
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from hac.arrays import Array
from hac.environments.hosts import reported_success
from hac.errors import InputError
from hac.sim.goals import GoalSpace
from hac.sim.spec import Spec
from hac.sim.task import TaskOptions

log = logging.getLogger("hac")

NAME_THE_RULE = (
    "Say when a goal counts as reached, with --set goal_radius=DISTANCE or "
    "--set goal_threshold=PER_ENTRY."
)


class Sample(NamedTuple):
    """A few random steps from each of some starts."""

    achieved: Array  # (T, G)
    desired: Array  # (T, G)
    rewards: Array  # (T,)
    ends_at_goal: bool  # whether a success was seen to end an episode


def goal_of_observation(name: str, spec: Spec, options: TaskOptions) -> dict[str, Any]:
    """The Spec's goal fields, for a plain observation and a fixed goal that the user named."""
    entries, target = options.goal_entries or [], options.goal_target or []
    if len(entries) != len(target) or not (options.goal_threshold or options.goal_radius):
        raise InputError(
            f"{name}: needs `goal_entries` and `goal_target` of one length, "
            "and a `goal_threshold` or a `goal_radius`."
        )
    if spec.observations != "box" or not all(0 <= entry < spec.state_size for entry in entries):
        raise InputError(f"{name}: `goal_entries` must lie in a Box of {spec.state_size} entries.")
    rule: dict[str, Any] = {"threshold": options.goal_threshold, "radius": options.goal_radius}
    space = GoalSpace(low=target, high=target, entries=entries, **rule)
    return {"goal": space, "fixed_goal": target, "ends_at_goal": True}


def goal_of_environment(
    name: str, environment: Any, spec: Spec, options: TaskOptions
) -> dict[str, Any]:
    """The Spec's goal fields, for an environment with `achieved_goal` and `desired_goal`."""
    sample = _sample(name, environment, spec)
    bounds = {"low": sample.desired.min(axis=0), "high": sample.desired.max(axis=0)}
    if options.goal_threshold or options.goal_radius:
        rule: dict[str, Any] = {"threshold": options.goal_threshold, "radius": options.goal_radius}
    else:
        rule = _find_rule(name, _judge(name, environment, sample), sample)
    goal = sample.desired[0].reshape(environment.observation_space["desired_goal"].shape)
    try:
        ends = bool(environment.get_wrapper_attr("compute_terminated")(goal, goal, {}))
    except Exception:  # it is optional, and may want an `info` that we do not have
        ends = False
    return {"goal": GoalSpace(**bounds, **rule), "ends_at_goal": ends or sample.ends_at_goal}


def _sample(name: str, environment: Any, spec: Spec) -> Sample:
    random, rows, ends_at_goal = np.random.default_rng(0), [], False
    for seed in range(40):
        environment.reset(seed=seed)
        for _ in range(3):
            action = spec.from_unit(random.uniform(-1, 1, spec.action_size))
            action = np.array(random.integers(spec.choices)) if spec.choices else action
            observation, reward, terminated, truncated, info = environment.step(spec.write(action))
            goals = [np.array(observation[key], float) for key in ("achieved_goal", "desired_goal")]
            if goals[0].shape != goals[1].shape or not np.isfinite(goals).all():
                raise InputError(
                    f"{name}: achieved_goal and desired_goal must be finite and of one shape."
                )
            ends_at_goal |= bool(terminated and reported_success(info))
            if terminated:  # its reward may hold a penalty for failing
                break
            rows.append((goals[0].ravel(), goals[1].ravel(), float(reward)))
            if truncated:
                break
    if not rows:
        raise InputError(f"{name}: every episode ends on its first step.")
    achieved, desired, rewards = map(np.array, zip(*rows, strict=True))
    return Sample(achieved, desired, rewards, ends_at_goal)


def _judge(name: str, environment: Any, sample: Sample) -> Callable[[Array, Array], bool]:
    """The environment's verdict on one achieved goal and one desired goal (G,)."""
    shape = environment.observation_space["desired_goal"].shape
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
    if not np.allclose(rewards, sample.rewards):
        log.info("%s: its steps' rewards differ from compute_reward, which hac follows.", name)
    if rewards.min() >= best:
        raise InputError(
            f"{name}: its compute_reward does not tell a reached goal from a missed one "
            f"without `info`. {NAME_THE_RULE}"
        )
    return lambda achieved, desired: reward(achieved, desired) >= best


def _find_rule(name: str, judge: Callable[[Array, Array], bool], sample: Sample) -> dict[str, Any]:
    """The GoalSpace fields of the ball or box that best matches the judge."""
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

    random = np.random.default_rng(0)
    desired = random.choice(sample.desired, 300)
    offsets = random.uniform(-1, 1, desired.shape) * random.uniform(0, 1.5, (300, 1))
    achieved = desired + offsets * threshold
    truth = list(map(judge, achieved, desired))
    spaces = [GoalSpace(low=goal.tolist(), high=goal.tolist(), **rule) for rule in rules]
    agreement = [np.mean(space.reached(achieved, desired) == truth) for space in spaces]
    if max(agreement) < 0.99 or not (regular | ignored).all():
        log.warning(
            "%s: its goals are not reached within a ball or a box, so hac learns with a rough "
            "rule. Success is still the environment's own. %s",
            name,
            NAME_THE_RULE,
        )
    return rules[int(np.argmax(agreement))]


def _edge(judge: Callable[[Array, Array], bool], goal: Array, way: Array, scale: float) -> float:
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
