"""The interface between layers: `below`, a user's own top, the controls, and the fixed rules."""

import json
from pathlib import Path

import machines
import numpy as np
import pytest
from machines import blocks, lively, save
from toys import QUICK, SLIDER, checkpoints, metrics

import hac
from hac.runtime.controller import Controller
from hac.store.checkpoints import Checkpoint, find_checkpoint


class Halfway:
    """Asks for half of the way, and learns how many attempts it has made."""

    learned = ("attempts",)
    saved = ("updates",)

    def __init__(self, spec, settings, seed):
        self.spec, self.attempts, self.updates = spec, np.zeros(1), 0

    def choose(self, state, goal):
        return (self.spec.subgoal.project(state) + goal) / 2

    def observe(self, attempts):
        assert self.spec.training and attempts.action.shape[1] == self.spec.subgoal.size
        self.attempts += len(attempts.worlds)

    def update(self):
        self.updates += 1

    def metrics(self):
        return {"updates": self.updates}


def play(policy, task, steps, **goal):
    environment = hac.make_env(task)
    observation, _ = environment.reset(seed=0)
    for _ in range(steps):
        observation, *_ = environment.step(policy.act(observation, **goal))
    return observation


def test_layer_0_goes_to_the_subgoal_that_it_is_given():
    lower, subgoal = hac.load("ur5-reacher").below(1), [1.0, -0.5, 0.3]
    reached = play(lower, "ur5-reacher", 150, goal=subgoal)["achieved_goal"]
    np.testing.assert_allclose(reached, subgoal, atol=0.2)
    assert np.array_equal(lower.subgoals, [subgoal])


def test_two_layers_take_a_new_subgoal_at_once():
    lower, observation = hac.load("ur5-reacher").below(2), hac.make_env("ur5-reacher").reset()[0]
    for side in (1, -1):
        lower.act(observation, goal=observation["achieved_goal"] + side * np.array([0.5, 0, 0]))
        assert side * (lower.subgoals[0] - observation["achieved_goal"])[0] > 0.1


def test_an_arm_takes_the_object_that_it_is_told_to_a_place_that_is_no_goal():
    lower = hac.load("arm-tower").below(1)
    places = play(lower, "arm-tower", 70, goal=[2, 0.3, 0.15, 0.018])["achieved_goal"]
    np.testing.assert_allclose(places[6:], [0.3, 0.15, 0.018], atol=0.015)


@pytest.mark.parametrize(
    ("layer", "goal", "cause"),
    [
        (0, None, "from 1 to 1"),
        (2, None, "from 1 to 1"),
        (1, None, "pass it as `goal=`"),
        (1, [0, 0.3, 0.1], "4 finite numbers"),
        (1, [0, np.nan, 0, 0], "4 finite numbers"),
        (1, [3, 0.3, 0, 0], "names object 3"),
    ],
)
def test_a_wrong_layer_or_subgoal_is_refused(layer, goal, cause):
    with pytest.raises(hac.InputError, match=cause):
        play(hac.load("arm-tower").below(layer), "arm-tower", 1, goal=goal)


def test_a_users_top_layer_trains_resumes_loads_and_exports():
    settings = QUICK | {"top": Halfway, "evaluate_every": 200}
    for out, steps in (("whole", 400), ("parts", 200), ("parts", 400)):
        hac.train(SLIDER, out=out, steps=steps, **settings)
    assert checkpoints("whole") == checkpoints("parts")
    assert metrics("parts")[-1]["layers"][1] == {"updates": 50}
    policy = hac.load("whole", checkpoint="latest", top=Halfway)
    assert policy.agent.layers[1].own.attempts > 0
    with pytest.raises(hac.InputError, match=r"top=\.\.\."):
        hac.load("whole")
    assert hac.test("whole", top="greedy", episodes=1)["episodes"] == 1

    controller = Controller(hac.export("whole", "bundle", checkpoint="latest", top=Halfway))
    assert controller.description["goal"][0].startswith("subgoal.")
    controller.step(controller.read(*controller.simulation()), [0.1, 0.1])
    assert np.array_equal(controller.subgoals, [[0.1, 0.1]])


def test_a_users_top_layer_takes_the_place_of_a_trained_one():
    policy = hac.load("fetch-reach", top=Halfway)
    seen = {"observation": np.ones(10), "achieved_goal": np.array([1.3, 0.7, 0.5])}
    policy.act(seen | {"desired_goal": np.array([1.4, 0.8, 0.6])})
    np.testing.assert_allclose(policy.subgoals[0], [1.35, 0.75, 0.55])


@pytest.mark.parametrize(
    ("answer", "cause"), [([[0.0]], r"shape \(8, 4\)"), ([[7, 0, 0, 0]] * 8, "names object 7")]
)
def test_a_subgoal_that_means_nothing_is_refused(answer, cause):
    kind = type("Wrong", (Halfway,), {"choose": lambda *_: answer})
    agent, worlds = hac.make_agent(blocks(2), top=kind), hac.catalog.load_task("task.toml").worlds
    with pytest.raises(hac.InputError, match=cause):
        agent.act(worlds(8, 0).state, worlds(8, 0).goal)


@pytest.mark.parametrize(("task", "episodes"), [("arm-tower", 8), ("fetch-reach", 5)])
def test_the_greedy_control_solves_what_has_no_hidden_order_and_the_random_one_does_not(
    cli, task, episodes
):
    greedy, random = (
        json.loads(cli("test", task, "--top", top, "--episodes", episodes, "--json")[1])
        for top in ("greedy", "random")
    )
    assert greedy["success_rate"] >= 0.6 and random["success_rate"] <= 0.4
    low, top = greedy["layers"]
    assert 0.5 < low["goals_reached"] <= 1 and top == {"goals_reached": greedy["success_rate"]}


def test_a_control_needs_a_layer_to_replace(refused):
    assert "random or greedy" in refused("test", "pendulum", "--top", "best")
    assert "only one" in refused("test", lively(SLIDER, layers=1), "--top", "greedy")


def test_three_layers_over_objects_all_name_the_object():
    policy = hac.load(lively(blocks(2), layers=3))
    play(policy, "task.toml", 3)
    waypoint, move, goal = policy.subgoals
    assert waypoint.shape == move.shape == (4,) and waypoint[0] == move[0] and len(goal) == 6
    for layer in (1, 2):
        play(lower := policy.below(layer), "task.toml", 3, goal=move)
        assert len(lower.subgoals) == layer


@pytest.mark.parametrize("rule", ["", "route", "letting_go"])
def test_a_fixed_rule_over_objects_can_be_left_out(rule):
    hac.test(lively(blocks(2), horizon=4, without=rule), episodes=1, trace="trace.jsonl")
    lines = [json.loads(line) for line in Path("trace.jsonl").read_text().splitlines()]
    assert any(line["outcome"] == "let go" for line in lines) == (rule != "letting_go")
    move = next(line for line in lines if line["layer"] == 1)
    assert np.allclose(lines[0]["goal"], move["proposal"][1:], atol=1e-3) == (rule == "route")


def test_the_stride_can_be_left_out_and_the_paper_has_no_fixed_rule(cli):
    assert cli("new", save(machines.crawler()), "--out", "walk.toml")[0] == 0
    for settings, strides in (({}, True), ({"without": "stride"}, False), ({"preset": "paper"}, 0)):
        agent = hac.make_agent("walk.toml", **settings)
        assert any(role.suggests for role in agent.layers[0].spec.roles) == strides
    paper = hac.make_agent("arm-tower", preset="paper")
    assert not any(link.translates for link in paper.links)
    assert (
        paper.layers[1].learner.actor and paper.layers[0].spec.state_size == paper.spec.state_size
    )


def test_a_checkpoint_acts_from_its_own_data_which_names_no_code(monkeypatch):
    found = find_checkpoint(lively(SLIDER))
    monkeypatch.delattr(Checkpoint, "build_agent")
    assert hac.test("run", episodes=1)["episodes"] == 1 and hac.export("run", "policy.onnx")
    code = {"class": ["packing", "Path"], "fields": {}}
    found.weights.values["stack"] = json.dumps(code)
    found.write()
    with pytest.raises(hac.InputError, match="no part of a policy"):
        hac.load("run")
