"""Upper layers that learn distances, in mazes that say nothing of themselves."""

import floors
import gymnasium
import numpy as np
import pytest
from toys import QUICK, checkpoints, flags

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
