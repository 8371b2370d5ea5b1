"""Short experiments on an environment with goals. All are seeded, so their answers never vary."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np

from hac.arrays import Array
from hac.errors import InputError, RunError
from hac.gym.instance import Instance, Seen
from hac.task.spec import Spec
from hac.task.survey import random_actions

STARTS = 40
SEARCHED_STARTS = 120
SEARCHED_STEPS = 300
# Methods by which environments judge an achieved goal and a desired one.
VERDICTS = ("_is_success", "is_success")


class Sample(NamedTuple):
    """A few random steps from each of some starts."""

    episodes: list[list[Seen]]
    achieved: Array  # (T, G), like the rest without the steps that terminated
    desired: Array  # (T, G)
    rewards: Array  # (T,)

    @property
    def bounds(self) -> dict[str, Any]:
        """The `low` and `high` (G,) of the goals that were set."""
        return {"low": self.desired.min(axis=0), "high": self.desired.max(axis=0)}


def take_sample(instance: Instance, spec: Spec) -> Sample:
    assert spec.goal
    random, episodes = np.random.default_rng(0), []
    for seed in range(STARTS):
        instance.reset(spec, seed)
        steps: list[Seen] = []
        for _ in range(3):
            seen = instance.step(random_action(spec, random))
            steps += [] if seen.diverged else [seen]
            if seen.ended:
                break
        episodes.append(steps)
    if not any(episodes):
        raise InputError(f"{instance.name}: its first step always diverges, or gives a NaN.")
    # The reward of a step that terminates may hold a penalty for failing.
    rows = [seen for steps in episodes for seen in steps if not seen.terminated]
    if not rows:
        raise InputError(f"{instance.name}: every episode ends on its first step.")
    achieved = spec.goal.project(np.array([seen.state for seen in rows]))
    desired, rewards = np.array([seen.goal for seen in rows]), [seen.reward for seen in rows]
    return Sample(episodes, achieved, desired, np.array(rewards))


def random_action(spec: Spec, random: np.random.Generator) -> Array:
    return np.asarray(random_actions(spec, random, 1)[0])


def ends_at_goal(instance: Instance, spec: Spec, sample: Sample) -> bool:
    """Whether reaching the goal ends an episode."""
    steps = [seen for steps in sample.episodes for seen in steps]
    stated = _stated_ending(instance.environment, sample.desired[0])
    if stated or any(seen.terminated and seen.success for seen in steps):
        return True
    if any(seen.success for seen in steps):
        return False
    if _ends_when_told_so(instance, spec):
        return True
    return stated is None and _ends_when_steered(instance, spec)


def _stated_ending(environment: Any, goal: Array) -> bool | None:
    try:
        goal = goal.reshape(environment.observation_space["desired_goal"].shape)
        return bool(environment.get_wrapper_attr("compute_terminated")(goal, goal, {}))
    except Exception:  # it is optional, and may want an `info` that we do not have
        return None


def _ends_when_told_so(instance: Instance, spec: Spec) -> bool:
    """Take one step twice, the second time with its own judges shown the goal as achieved."""
    action = random_action(spec, np.random.default_rng(0))
    instance.reset(spec, 0)
    if spec.observations != "goal" or instance.step(action).terminated:
        return False
    instance.reset(spec, 0)
    try:
        with _judging_the_goal_itself(instance.unwrapped):
            return instance.step(action).terminated
    except RunError:  # it calls them in some other way
        return False


@contextmanager
def _judging_the_goal_itself(core: Any) -> Iterator[None]:
    def deceived(judge: Any) -> Any:
        return lambda achieved, desired, *more, **named: judge(desired, desired, *more, **named)

    names = [name for name in ("compute_reward", *VERDICTS) if callable(getattr(core, name, None))]
    own = {name: vars(core)[name] for name in names if name in vars(core)}
    vars(core).update({name: deceived(getattr(core, name)) for name in names})
    try:
        yield
    finally:
        for name in names:
            del vars(core)[name]
        vars(core).update(own)


def _ends_when_steered(instance: Instance, spec: Spec) -> bool:
    """From the starts that are nearest to their goals, keep whichever random moves get nearer."""
    space, random = spec.goal, np.random.default_rng(0)
    assert space

    def distance(seen: Seen) -> float:
        return float(np.linalg.norm(space.distances(space.project(seen.state), seen.goal)))

    distances = [distance(instance.reset(spec, seed)) for seed in range(SEARCHED_STARTS)]
    seeds = np.argsort(distances, kind="stable")[:3].tolist()
    best: dict[int, tuple[float, list[Array]]] = {seed: (np.inf, []) for seed in seeds}
    steps, limit = 0, (spec.max_steps or SEARCHED_STEPS) - 1  # an ending at the limit says nothing
    while steps < SEARCHED_STEPS and limit:
        seed = seeds[random.integers(len(seeds))]
        actions = [*best[seed][1], *[random_action(spec, random)] * 3][:limit]
        instance.reset(spec, seed)
        for count, action in enumerate(actions, 1):
            seen, steps = instance.step(action), steps + 1
            reached = space.reached(space.project(seen.state), seen.goal)
            if not seen.diverged and (reached if seen.success is None else seen.success):
                return seen.terminated
            if seen.ended:
                break
            if distance(seen) < best[seed][0]:
                best[seed] = distance(seen), actions[:count]
    return False
