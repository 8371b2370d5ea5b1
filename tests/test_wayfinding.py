"""Upper layers that learn distances, in mazes that say nothing of themselves."""

from itertools import pairwise

import floors
import gymnasium
import numpy as np
import pytest
from toys import QUICK, checkpoints, flags, make_step

import hac


class Maze(floors.Floor):
    def observe(self):
        return super().observe() | {"observation": self.place}


def maze(layout, steps=150):
    return hac.GymnasiumTask(environment=lambda: gymnasium.wrappers.TimeLimit(Maze(layout), steps))


@pytest.mark.parametrize(
    ("task", "settings", "finds"),
    [
        (maze("S.G"), {}, True),
        ("PointMaze_UMaze-v3", {}, True),
        ("ant-maze", {"planner": False}, True),
        ("ant-maze", {}, False),
        ("point-maze", {"corrections": False}, False),
        ("point-maze", {"preset": "sparse"}, False),
        *[(name, {}, False) for name in ("PointMaze_Open-v3", "ant-reacher", "fetch-push")],
        *[(name, {}, False) for name in ("ur5-reacher", "pendulum", "Dot-v0")],
    ],
)
def test_it_is_the_default_wherever_a_traveller_may_meet_a_wall(task, settings, finds):
    assert hac.make_agent(task, **settings).settings.recipe.wayfinding == finds


def test_a_setting_for_an_actor_that_it_lacks_is_refused(refused):
    assert "has no actor" in refused("train", "point-maze", "--set", "action_cost.above=1")


@pytest.mark.slow
def test_it_learns_to_go_far_from_a_goal_that_is_just_behind_a_wall():
    task = maze("S../##./G..")
    hac.train(task, out="run", steps=5000, evaluate_every=5000, evaluation_episodes=1, threads=1)
    assert hac.test("run", task=task, episodes=10, threads=1)["success_rate"] >= 0.9
    assert hac.test("run", task=task, episodes=2, top="greedy", threads=1)["success_rate"] == 0


def test_where_nothing_has_stopped_it_it_keeps_to_the_straight_line():
    layer = hac.make_agent(maze("S.G")).layers[1]
    here, goal = np.random.default_rng(0).uniform(-9, 9, (2, 20, 2))
    way = (goal - here) / layer.greedy.reach
    straight = way / np.abs(way).max(axis=1, keepdims=True).clip(1)
    layer.greedy.model.weights[0][:, -2:] *= 10  # a model that is all noise
    layer.greedy.model.weights[-1][1:] *= 100
    assert np.abs(layer.greedy.best(here, goal)[0] - straight).mean() < 0.05
    layer.explorer.end_straight(np.arange(8), stopped=True)
    assert np.abs(layer.greedy.best(here, goal)[0] - straight).mean() > 0.2


@pytest.mark.parametrize("frozen", [[], [1]])
def test_a_failure_is_something_in_the_way_unless_it_is_frozen(frozen):
    agent, place = hac.make_agent(maze("S.G"), frozen=frozen), np.zeros((8, 2))
    state, ended = np.hstack([place, place]), np.ones(8, bool)
    agent.observe(make_step(state, place + 4, agent.act(state, place + 4), state, terminated=ended))
    assert (agent.layers[1].openness == 1) == bool(frozen)


def test_demonstrations_alone_teach_it_the_way_round():
    corners = np.array([[0, 0], [4, 0], [4, 4], [0, 4]])
    places = np.vstack([np.linspace(*pair, 20, endpoint=False) for pair in pairwise(corners)])
    moves, goals = 5 * np.diff(places, axis=0), np.tile(corners[-1], (59, 1))
    episode = hac.Episode(np.hstack([places, places]), moves, np.zeros(59), goals=goals)
    agent = hac.make_agent(maze("S../##./G.."), pretraining_updates=320, width=32, batch_size=32)
    agent.learn_from(hac.Demonstrations([episode]))
    start, corner, goal = agent.layers[1].greedy.embed(corners[[0, 1, 3]])
    assert np.linalg.norm(goal - start) > 1.2 * np.linalg.norm(goal - corner)


def test_three_layers_keep_their_own_rows_and_resume_exactly(cli):
    train = "train", "point-maze", "--layers", 3, *flags(**QUICK, max_steps=40, horizon=3)
    for out, steps in (("whole", 1200), ("halves", 800), ("halves", 1200)):
        assert cli(*train, *flags(evaluate_every=400), "--steps", steps, "--out", out)[0] == 0
    assert checkpoints("whole") == checkpoints("halves")
    agent, worlds = hac.make_agent("point-maze", layers=3), hac.catalog.load_task("point-maze")
    worlds = worlds.worlds(8, seed=0)
    for _ in range(100):
        agent.observe(worlds.step(agent.act(worlds.state, worlds.goal)))
    for layer in agent.layers[1:]:
        assert set(layer.replay.rows()["missed"]) == {False, True}
