"""Settings mean what they say, and programs for earlier releases go on working."""

import json
from pathlib import Path

import numpy as np
import pytest
from toys import QUICK, SLIDER

import hac
from hac.hierarchy.settings import HacSettings
from hac.settings import plain

NO_STEPS = {"steps": 0, "max_steps": 5, "evaluation_episodes": 1}


def test_the_declared_defaults_are_what_a_run_gets():
    declared, got = plain(HacSettings()), plain(hac.make_agent("pendulum", layers=2).settings)
    changed = {name for name in declared if declared[name] and declared[name] != got[name]}
    # The rules size these for the layer that sets subgoals.
    assert changed <= {"random_rate", "updates_per_step"}
    assert all(declared[name][0] == got[name][0] for name in changed)


def test_a_setting_that_implies_the_sparse_preset_says_so_and_stores_it(caplog):
    hac.train(SLIDER, out="run", floor=-10, **NO_STEPS)
    assert "`floor` chooses the sparse preset" in caplog.text
    assert json.loads(Path("run/config.json").read_text())["settings"]["preset"] == "sparse"


@pytest.mark.parametrize("setting", ["goal_offset=1", "goal_info=aim", "ignored_keys=a"])
def test_a_mujoco_task_refuses_what_is_only_for_environments(refused, setting):
    assert setting.partition("=")[0] in refused("train", SLIDER, "--set", setting)


def test_the_ant_maze_has_a_buffer_on_top_and_takes_subgoals_that_are_no_places():
    assert len(hac.make_agent("ant-maze").layers[1].replay) == 0
    subgoal = {"entries": [0, 1, 2, 3], "low": [-1] * 4, "high": [1] * 4, "threshold": 0.3}
    settings = hac.make_agent("ant-maze", subgoal=subgoal).settings
    assert settings.subgoal.size == 4 and not settings.planner


def test_a_planners_buffer_holds_its_attempts():
    agent = hac.make_agent("point-maze", planner=True, width=QUICK["width"], worlds=2)
    random, never = np.random.default_rng(0), np.zeros(2, bool)
    for _ in range(agent.settings.horizon):
        state, goal = random.normal(size=(2, agent.spec.state_size)), np.ones((2, 2))
        agent.observe(hac.Step(state, goal, agent.act(state, goal), never, state, *[never] * 5))
    assert len(agent.layers[1].replay.rows()["action"]) >= 2


def test_a_frozen_map_refuses_another_cell():
    with pytest.raises(hac.InputError, match="`cell`"):
        hac.train(
            "point-maze-large",
            init="point-maze-large-planner",
            planner=True,
            frozen=[0, 1],
            cell=0.123,
            **NO_STEPS,
        )
