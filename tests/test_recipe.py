"""The default recipe: what it works out about a task, and what it says when it cannot learn."""

import shutil

import gymnasium
import numpy as np
import pytest
from scipy.spatial.transform import Rotation
from toys import QUICK, ROOT, SLIDER, Dot, flags, make_step

import hac
from hac.catalog import builtin_tasks, load_task

OLD = ROOT / "tests" / "data" / "format_1"


@pytest.mark.parametrize("name", builtin_tasks())
def test_built_in_tasks_recommend_no_learning_settings(name):
    facts = {"steps", "evaluate_every", "evaluation_episodes", "layers", "planner"}
    assert set(load_task(name).recommended("hac", "hac-k1", "hac-k2", "hac-k3")) <= facts


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "identifier"), [("fetch-push", "FetchPush-v4"), ("point-maze", "PointMaze_UMaze-v3")]
)
def test_a_bare_id_gets_the_settings_of_the_built_in_that_wraps_it(name, identifier):
    env = dict(load_task(name).arguments)
    assert hac.make_agent(identifier, env=env).settings == hac.make_agent(name).settings


class Puck(Dot):
    """The goal is a puck's place. The dot is the hand, and comes after its velocity."""

    def __init__(self, touch=0.2):
        super().__init__()
        self.touch = touch
        self.observation_space["observation"] = gymnasium.spaces.Box(-9, 9, (5,), np.float64)

    def observe(self):
        seen = np.array([1.0, *self.velocity, *self.place])
        return {"observation": seen, "achieved_goal": self.puck, "desired_goal": self.goal}

    def reset(self, *, seed=None, options=None):
        self.puck, self.velocity = np.random.default_rng(seed).uniform(-0.5, 0.5, 2), np.zeros(2)
        return super().reset(seed=seed)

    def step(self, action):
        self.velocity = 0.15 * action
        self.puck = self.puck + self.velocity * (
            np.linalg.norm(self.puck - self.place) < self.touch
        )
        return super().step(action)


def test_the_hand_is_found_wherever_it_stands_in_the_state():
    assert hac.make_agent(Puck, max_steps=30).settings.hand == [3, 4]
    assert hac.make_agent("Dot-v0").settings.hand == []


def test_an_objects_rows_score_the_hands_progress_too():
    scoring = hac.make_agent(Puck, max_steps=30, layers=1).layers[0].spec.scoring
    rows = {"state": np.array([[1, 0, 0, 0.6, 0, 0, 0]]), "goal": np.array([[0.0, 0.9]])}
    rows |= {"next_state": np.array([[1, 0, 0, 0.3, 0, 0, 0]])}
    rows |= dict.fromkeys(("missed", "failed"), np.zeros(1, bool))
    assert scoring(rows)[0] == pytest.approx([3 * np.log((3 + 4) / (3 + 2))], rel=1e-3)
    # With the object at its goal the hand is free, and the row scores 1 for being there.
    assert scoring(rows | {"goal": np.zeros((1, 2))})[0] == pytest.approx([1])
    # An object that is struck towards its goal gains more than the hand's way loses.
    struck = rows | {"state": rows["next_state"], "goal": np.array([[-0.9, 0.0]])}
    struck["next_state"] = np.array([[1, 0, 0, 0.3, 0, -0.3, 0]])
    assert scoring(struck)[0] == pytest.approx([2 - 3 * np.log(7 / 5)], rel=1e-3)


@pytest.mark.slow
@pytest.mark.parametrize("layers", [1, 2])
@pytest.mark.parametrize(("at_goal", "share"), [(0.05, 0), (0.15, 0.05), (0.5, 0.1)])
def test_knocks_are_scored_as_losses_once_an_object_spends_time_at_its_goal(layers, at_goal, share):
    sizes = {"worlds": 1000, "batch_size": 4096, "hindsight_share": 0.0, "noise": 0.0}
    agent = hac.make_agent(Puck, max_steps=30, layers=layers, **sizes)
    state, goal = np.zeros((1000, 7)), np.tile([0.9, 0.0], (1000, 1))
    lying = np.arange(1000) < 1000 * at_goal
    state[lying, 5] = 0.9
    knocked = state + np.outer(~lying, [0, 0, 0, 0, 0, 0.6, 0])  # towards its own goal
    agent.observe(make_step(state, goal, agent.act(state, goal), knocked))
    rewards = agent.layers[0].experience.next_batch().rewards
    assert (rewards < -1).mean() == pytest.approx(share * (1 - at_goal), abs=share / 4)


@pytest.mark.slow
def test_a_walker_is_found_made_gentle_and_sees_the_same_whichever_way_it_faces():
    agent = hac.make_agent("ant-maze")
    settings, encoder = agent.settings, agent.layers[0].encoder
    assert (agent.spec.roles.walker.orientation, agent.spec.roles.walker.velocity) == (1, 13)
    assert settings.action_scale == 0.17 and settings.planner

    random, turn = np.random.default_rng(0), Rotation.from_euler("z", 2.0)
    state, goal = random.normal(size=(1, 107)), random.normal(size=(1, 2))
    tilt = Rotation.from_rotvec([0.3, -0.2, 0.5])
    state[0, 1:5] = tilt.as_quat(scalar_first=True)
    moved, flat = state.copy(), turn.as_matrix()[:2, :2].T
    moved[0, 1:5] = (turn * tilt).as_quat(scalar_first=True)
    moved[:, 13:15], moved[:, -2:] = state[:, 13:15] @ flat, state[:, -2:] @ flat + 5
    inputs = encoder.inputs(state, goal)
    np.testing.assert_allclose(encoder.inputs(moved, goal @ flat + 5), inputs, atol=1e-5)
    assert not np.allclose(encoder.inputs(moved, goal + 5), inputs, atol=0.1)


@pytest.mark.slow
def test_a_fall_fails_and_ends_a_training_episode():
    agent = hac.make_agent("ant-reacher", worlds=2)
    state, goal = load_task("ant-reacher").worlds(2, seed=0).state, np.full((2, 3), 99.0)
    after = state.copy()
    after[1, 3:7] = [0, 1, 0, 0]
    assert agent.observe(make_step(state, goal, agent.act(state, goal), after)).tolist() == [0, 1]
    assert agent.layers[0].replay.rows()["reward"] == pytest.approx([0, -10], abs=0.01)


@pytest.mark.parametrize("layers", [2, 3])
def test_an_untrained_hierarchy_passes_the_goal_down(layers):
    policy = hac.make_agent("ur5-reacher", layers=layers).policy(1)
    policy.act(np.zeros((1, 9)), goal := np.array([[1.0, -0.5, 0.2]]))
    np.testing.assert_allclose(policy.subgoals[0], goal, atol=0.1)


@pytest.mark.parametrize(
    ("given", "floor"),
    [
        ({}, [-30, -15]),
        ({"discount": 0.99}, [-100] * 2),
        ({"discount": 0.9, "floor": -3}, [-3] * 2),
    ],
)
def test_the_floor_follows_a_changed_discount(given, floor):
    assert hac.make_agent("pendulum", preset="sparse", **given).settings.floor == floor


def test_correlated_noise_starts_anew_in_each_episode():
    agent = hac.make_agent("pendulum", layers=1, worlds=500, noise_memory=1.0, random_rate=0)
    state, goal, everyone = np.zeros((500, 5)), np.zeros((500, 2)), np.ones(500, bool)
    agent.reset(everyone)
    first, second = agent.act(state, goal), agent.act(state, goal)
    agent.reset(everyone)
    assert np.array_equal(first, second)
    assert abs(np.corrcoef(first[:, 0], agent.act(state, goal)[:, 0])[0, 1]) < 0.15


@pytest.mark.slow
def test_init_from_format_1_takes_its_networks_and_acts_as_it_did():
    shutil.copytree(OLD / "three-layers", "old")
    hac.train("pendulum", layers=3, init="old", steps=0, max_steps=5, out="new")
    state, goal = np.linspace(-1, 1, 5)[None], np.zeros((1, 2))
    old, new = (hac.load(run).agent.policy(1).act(state, goal) for run in ("old", "new"))
    np.testing.assert_array_equal(old, new)
    hac.train("pendulum", init="old", init_layers=[0], steps=400, max_steps=20, out="mixed")
    assert hac.load("mixed").agent.settings.width == [4, 64]


IDLE = {"width": 4, "updates_per_step": 0.002, "evaluation_episodes": 1, "worlds": 50}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("task", "settings", "words"),
    [
        (lambda: Puck(touch=0), IDLE | {"max_steps": 30}, "almost never moves"),
        (
            SLIDER,
            IDLE | {"subgoal": {"threshold": 1e-5}, "reach": 1},
            "almost none of its subgoals",
        ),
        ("point-maze", IDLE | {"max_steps": 20, "worlds": 4}, "hac train point-maze --planner"),
        (SLIDER, QUICK | {"learning_rate": 30, "layer_norm": False, "steps": 800}, "have diverged"),
        (SLIDER, QUICK | {"steps": 1000}, None),
    ],
)
def test_it_says_once_why_it_does_not_learn(task, settings, words, caplog):
    settings = {"steps": 10_800, "evaluate_every": 400} | settings
    hac.train(task, out="run", **settings)
    warnings = [record.message for record in caplog.records if record.levelname == "WARNING"]
    assert [words in warning for warning in warnings] == [True] * bool(words)


@pytest.mark.parametrize("setting", ["hand=7,8", "hand=0,1,2"])
def test_facts_that_cannot_hold_are_refused(refused, setting):
    assert setting.partition("=")[0] in refused("train", SLIDER, "--set", setting, *flags(**QUICK))


BRIEF = {"steps": 0, "max_steps": 20, "evaluation_episodes": 1}


def settings_of(run):
    return hac.load(run).agent.settings


@pytest.mark.slow
def test_init_on_the_same_task_changes_no_setting_and_takes_the_users():
    hac.train("point-maze", out="first", **BRIEF)
    hac.train("point-maze", init="first", out="all", **BRIEF)
    hac.train("point-maze", init="first", init_layers=[0], out="bottom", **BRIEF)
    assert settings_of("all") == settings_of("bottom") == settings_of("first")
    hac.train("point-maze", init="first", subgoal={"threshold": 0.3}, out="finer", **BRIEF)
    assert settings_of("finer").subgoal.tolerance.tolist() == [0.3, 0.3]


def test_a_paper_runs_bottom_layer_can_start_another():
    hac.train(SLIDER, preset="paper", out="paper", **BRIEF)
    hac.train(SLIDER, init="paper", init_layers=[0], out="run", **BRIEF)
    assert settings_of("run").recipe.bounded_critic and settings_of("run").progress == [0, 0]


def test_a_config_of_format_1_begins_the_run_that_it_did():
    hac.train(config=OLD / "three-layers" / "config.json", out="run")
    assert settings_of("run") == settings_of(OLD / "three-layers")


@pytest.mark.parametrize(
    "given",
    [
        {"corrections": False},
        {"subgoal": {"entries": [3, 4], "low": [-1, -1], "high": [1, 1], "threshold": 0.1}},
    ],
)
def test_without_corrections_an_upper_layer_is_free_to_ask_and_sees_its_goal(given):
    agent = hac.make_agent(Puck, max_steps=30, **given)
    assert not agent.settings.corrections and agent.settings.action_cost[1] < 0.1
    encoder = agent.layers[1].encoder
    inputs = encoder.inputs(np.zeros((2, 7)), np.eye(2))[:, : encoder.actor_size]
    assert not np.array_equal(*inputs)


def test_a_layer_that_is_given_the_sparse_reward_gets_its_floor():
    assert hac.make_agent("pendulum", progress=[0, 1]).settings.floor == [-50, -10]


def test_a_frozen_layers_experience_can_be_saved_and_cleared():
    layer = hac.make_agent(SLIDER, frozen=[1]).layers[1]
    layer.replay.save("empty.safetensors")
    layer.clear()
    layer.replay.load("empty.safetensors")
    assert len(layer.replay) == 0


@pytest.mark.parametrize(
    ("task", "planner", "suggested"),
    [("point-maze", False, True), ("point-maze", True, False), ("pendulum", False, False)],
)
def test_the_planner_is_suggested_among_obstacles(task, planner, suggested, cli):
    words = ["--planner"] * planner + flags(evaluation_episodes=1, max_steps=20)
    status, _, err = cli("train", task, "--steps", 0, *words)
    assert status == 0 and ("--planner usually" in err) == suggested


def test_a_longer_journey_gets_longer_attempts_unless_a_planner_leads():
    long, short = (hac.make_agent(name).settings for name in ("point-maze-large", "point-maze"))
    led = hac.make_agent("point-maze-large", planner=True).settings
    assert (long.horizon, short.horizon, led.horizon) == (25, 10, 10)
