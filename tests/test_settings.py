"""HAC's settings mean what they say, and one that can have no effect is refused."""

import json
from pathlib import Path

import pytest
from machines import blocks
from toys import ROOT, SLIDER

import hac
from hac.hierarchy.settings import HacSettings, flat
from hac.settings import plain

NO_STEPS = {"steps": 0, "max_steps": 5, "evaluation_episodes": 1}


def test_the_declared_defaults_are_what_a_run_gets():
    declared = flat(plain(HacSettings()))
    got = flat(plain(hac.make_agent("pendulum", layers=2).settings))
    by_rule = {"subgoal", "reach", "noise", "progress", "discount", "action_cost", "lookahead"}
    assert {name for name in declared if declared[name] != got[name]} == by_rule
    assert not any(declared[name] for name in by_rule)
    assert len(HacSettings.__struct_fields__) <= 45


@pytest.mark.parametrize(
    ("task", "settings", "cause"),
    [
        ("arm-tower", {"corrections": False}, "`corrections` can have no effect"),
        ("arm-tower", {"reach": 0.01}, "`reach` can have no effect"),
        ("arm-tower", {"hand": [0, 1, 2]}, "`hand` can have no effect"),
        ("arm-tower", {"noise": {"above": 0.1}}, "has no actor"),
        ("arm-tower", {"without": "stride"}, "no such fixed rule"),
        ("Dot-v0", {"cell": 0.3}, "for the planner"),
        ("Dot-v0", {"planner": True, "test_rate": 0.9}, "tests every subgoal"),
        ("Dot-v0", {"planner": True, "width": {"above": 8}}, "no networks"),
        ("Dot-v0", {"layers": 1, "horizon": 3}, "no subgoals"),
        ("Dot-v0", {"layers": 1, "width": {"above": 8}}, "no layer above"),
        ("Dot-v0", {"preset": "paper", "reach": 2}, "not offsets"),
        ("Dot-v0", {"recipe": {"octaves": 1}}, "cannot be set"),
        ("Dot-v0", {"fresh_noise": False}, "no setting `fresh_noise`"),
    ],
)
def test_a_changed_setting_that_can_have_no_effect_is_refused(task, settings, cause):
    with pytest.raises(hac.InputError, match=cause):
        hac.make_agent(task, **settings)


def test_a_runs_config_begins_another_and_only_a_changed_value_is_refused(refused):
    hac.train(blocks(2), out="first", corrections=True, width=8, **NO_STEPS)
    hac.train(config="first/config.json", out="second")
    assert hac.load("first").agent.settings == hac.load("second").agent.settings
    config = json.loads(Path("first/config.json").read_text())
    config["settings"]["corrections"] = False
    Path("first/config.json").write_text(json.dumps(config))
    assert "`corrections`" in refused("train", "--config", "first/config.json", "--out", "third")


def test_a_task_file_keeps_what_it_recommends_of_retired_settings():
    text = SLIDER.read_text().replace("slider.xml", str(ROOT / "tests/data/slider.xml"))
    old = "[settings.hac-k2]\nlookahead = 7\nrestart_at_goal = true\nfresh_noise = false\n"
    Path("task.toml").write_text(text + old)
    recipe = hac.make_agent("task.toml").settings.recipe
    assert recipe.lookahead == [7, 7]


@pytest.mark.parametrize("setting", ["goal_offset=1", "goal_info=aim", "ignored_keys=a"])
def test_a_mujoco_task_refuses_what_is_only_for_environments(refused, setting):
    assert setting.partition("=")[0] in refused("train", SLIDER, "--set", setting)


def test_the_ant_maze_takes_subgoals_that_are_no_places():
    subgoal = {"entries": [0, 1, 2, 3], "low": [-1] * 4, "high": [1] * 4, "threshold": 0.3}
    settings = hac.make_agent("ant-maze", subgoal=subgoal).settings
    assert settings.subgoal.size == 4 and not settings.planner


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
