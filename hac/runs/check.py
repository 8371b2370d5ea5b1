"""The contract that every task should keep."""

import copy
import time
from contextlib import closing
from typing import Any

import numpy as np

from hac.agents import AGENTS, DEFAULT, check_recommendations, find_agent
from hac.catalog import TaskSource, load_task
from hac.environments.task import GymnasiumTask
from hac.errors import InputError
from hac.learn.reactive import Reactive
from hac.runs.cores import steady_libraries
from hac.runs.evaluate import Score, play
from hac.runs.settings import RECOMMENDABLE, only, require_known
from hac.settings import Values, check
from hac.sim.survey import Survey, random_actions, survey
from hac.sim.task import Task, TaskOptions

RANDOM_STEPS = 2000  # about how many are spent on whole episodes of random actions


def check_task(source: TaskSource, /, **settings: Any) -> Values:
    """`problems` would spoil training; `warnings` may be meant; `facts` describe the task."""
    agent = find_agent(DEFAULT)
    require_known(settings, agent)
    task = load_task(source, check(only(settings, TaskOptions), TaskOptions))
    check_recommendations(task, agent, RECOMMENDABLE)
    spec = task.spec
    fitting = [name for name in AGENTS if not find_agent(name).refuse(spec, {})]
    facts = {
        "state": " × ".join(map(str, spec.state_shape)),
        "actions": f"{spec.choices} discrete" if spec.choices else f"{spec.action_size} continuous",
        "max steps": spec.max_steps,
        "agents": ", ".join(fitting) or "none",
    }
    with steady_libraries():
        problems, warnings = task.diagnose()
        first, second = survey(task, steps=50), survey(task, steps=50)
        for column in ("state", "goal", "next_state", "reward"):
            if not np.array_equal(first.column(column), second.column(column), equal_nan=True):
                problems.append(f"the same seed and actions gave another {column}.")
                break
        problems += _unsound(task, first)
        states, goals = _starts(task, test=False)
        if len(np.unique(np.hstack([states.reshape(len(states), -1), goals]), axis=0)) == 1:
            warnings.append("every episode starts from the same state, with the same goal.")
        score, speed = _play_at_random(task)
        if score["diverged_episodes"] and not first.column("diverged").any():
            problems.append(DIVERGES)
        if spec.goal:
            facts["success"] = spec.describe_goal()
            if score["success_rate"] > 0.25:
                warnings.append(
                    f"random actions already succeed in {score['success_rate']:.0%} of "
                    f"{score['episodes']} episodes, so success will say little."
                )
            goals = np.vstack([goals, _starts(task, test=True)[1]])
            if DEFAULT in fitting and not problems:
                warnings += _advice(agent, task, goals, settings)
    found = {"task": task.name, "problems": problems, "warnings": warnings, "facts": facts}
    return found | {"steps_per_second": speed}


DIVERGES = (
    "the simulation diverges, or gives a NaN, under random actions. "
    "Try a smaller timestep, more damping or weaker actuators."
)


def _unsound(task: Task, rollouts: Survey) -> list[str]:
    problems, space = [], task.spec.goal
    starts = rollouts.column("state"), rollouts.column("goal")
    if rollouts.column("diverged").any() or not all(np.isfinite(part).all() for part in starts):
        problems.append(DIVERGES)
    elif space:
        reached = space.reached(space.project(rollouts.column("next_state")), starts[1])
        if differing := int((reached != rollouts.column("success")).sum()):
            problems.append(
                f"the goal check and the environment's own success differ on {differing} of "
                f"{reached.size} steps. Set `goal_threshold` or `goal_radius` to match it."
            )
    if isinstance(task, GymnasiumTask) and not task.spec.players:
        with closing(task.make()) as environment:
            seen = [environment.reset(seed=0)[0]]
            for step in rollouts.steps:
                observation, _, *ends, _ = environment.step(task.spec.write(step.action[0]))
                seen.append(copy.deepcopy(observation))
                if any(ends):
                    seen.append(environment.reset()[0])
            if not all(_within(environment.observation_space, each) for each in seen):
                problems.append("an observation lies outside the bounds of `observation_space`.")
    return problems


def _within(space: Any, value: Any) -> bool:
    """Like `space.contains`, but with no complaint about float64."""
    if isinstance(value, dict):
        return all(_within(space[key], value[key]) for key in space)
    if not hasattr(space, "low"):
        return bool(space.contains(value))
    value = np.asarray(value).astype(space.dtype)
    return value.shape == space.shape and not ((value < space.low) | (value > space.high)).any()


def _starts(task: Task, test: bool) -> tuple[Any, Any]:
    with closing(task.worlds(1, seed=1, test=test)) as worlds:
        starts = []
        for _ in range(30):
            starts.append((worlds.state[0], worlds.goal[0]))
            worlds.reset(np.ones(1, bool))
    states, goals = zip(*starts, strict=True)
    return np.array(states), np.array(goals)


def _play_at_random(task: Task) -> tuple[Values, float]:
    """The score of random actions, and steps a second."""
    spec, random = task.spec, np.random.default_rng(0)
    count = int(np.clip(RANDOM_STEPS // (spec.max_steps or RANDOM_STEPS), 4, 40))
    policy = Reactive(lambda state, goal: random_actions(spec, random, len(state)))
    score = Score(spec, 4)
    with closing(task.worlds(4, seed=2)) as worlds:
        started = time.perf_counter()
        for step, active in play(policy, worlds, count, seed=2):
            if score.steps > 5 * RANDOM_STEPS:  # episodes may be very long, or never end
                step.truncated = active
            score.add(step, active)
        return score.summary(), score.steps / (time.perf_counter() - started)


def _advice(agent: Any, task: Task, goals: Any, settings: Values) -> list[str]:
    """The agent's own warnings about these end goals (n, G)."""
    try:
        return list(agent.warnings(task, settings, goals))
    except InputError as error:
        raise InputError(f"{task.name}: {error}") from error
