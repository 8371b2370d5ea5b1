"""The planner: over a scripted walker among walls that it cannot see, and in real runs."""

import json
from functools import partial
from itertools import islice
from pathlib import Path

import numpy as np
import pytest
from toys import QUICK, checkpoints, flags, make_step, metrics

import hac
from hac.catalog import load_task
from hac.hierarchy.mapping import BASE_BERTH
from hac.learn import snapshot
from hac.runs.evaluate import play
from hac.runtime.grid import Grid


def scripted(worlds=1, **settings):
    """Layer 0 heads straight for its waypoint, a third of a cell at a time. Cells are 1 wide."""
    agent = hac.make_agent("Dot-v0", planner=True, cell=1.0, worlds=worlds, **settings)

    def choose(worlds, state, waypoint, under_test):
        way = waypoint - state[:, 2:]
        return way / np.maximum(3 * np.linalg.norm(way, axis=1, keepdims=True), 1), under_test

    agent.layers[0].greedy.choose = agent.layers[0].explorer.choose = choose
    return agent


def walk(actor, start, goal, stopped, limit=3000):
    """The steps that it takes, or None. `stopped(place, wanted)` says where the walls are."""
    place, goal, one = np.array(start, float), np.array([goal], float), np.ones(1, bool)
    actor.reset(one)
    for steps in range(1, limit):
        state = np.tile(place, 2)[None]
        action = actor.act(state, goal)
        for move in (action[0], action[0] * [1, 0], action[0] * [0, 1]):  # it slides along walls
            if not stopped(place, place + move):
                place = place + move
                break
        if hasattr(actor, "observe"):
            actor.observe(make_step(state, goal, action, np.tile(place, 2)[None]))
        if np.linalg.norm(place - goal) < 0.15:
            return steps
    return None


def thick_wall(place, wanted):
    return 3 < wanted[0] < 5 and abs(wanted[1]) < 9


@pytest.mark.parametrize(
    "stopped",
    [
        thick_wall,
        pytest.param(lambda a, b: (a[0] < 4) != (b[0] < 4) and abs(b[1]) < 9, id="between cells"),
        pytest.param(lambda a, b: (a[0] < 4.5) != (b[0] < 4.5) and abs(b[1]) < 9, id="in a cell"),
    ],
)
def test_it_learns_a_way_round_that_lies_far_outside_every_start_and_goal(stopped):
    agent, ends = scripted(), ([0.5, 0.5], [8.5, 0.5])
    first, *_ = [walk(agent, *ends[:: 1 - 2 * (turn % 2)], stopped) for turn in range(8)]
    assert walk(agent.policy(1), *ends, stopped) < 110 < first  # the shortest way takes about 60


def test_it_recovers_from_a_wrong_belief():
    agent, ends = scripted(), ([0.5, 0.5], [8.5, 0.5])
    walk(agent, *ends, thick_wall)

    def boxed_in(place, wanted):  # now the wall is gone, and it is the only way
        return abs(wanted[1]) > 3 or wanted[0] < -2

    assert walk(agent, *ends, boxed_in) and walk(agent.policy(1), *ends, boxed_in) < 40


def test_a_test_learns_within_an_episode_and_leaves_the_map_alone():
    agent, ends = scripted(), ([0.5, 0.5], [8.5, 0.5])
    policy = agent.policy(1)
    assert 110 < walk(policy, *ends, thick_wall) == walk(policy, *ends, thick_wall)
    assert not agent.layers[-1].grid.visited.any()


def test_a_goal_that_cannot_be_reached_does_no_harm():
    agent = scripted()

    def caged(place, wanted):
        return np.abs(wanted).max() > 2

    assert walk(agent, [0.5, 0.5], [8.5, 0.5], caged, limit=1500) is None
    assert agent.layers[-1].grid.visited.size < 400
    assert walk(agent.policy(1), [-1.5, -1.5], [1.5, 1.5], caged) < 30


def test_a_fall_is_not_a_wall():
    agent = hac.make_agent("ant-four-rooms", planner=True)
    state, marks = load_task("ant-four-rooms").worlds(1, seed=0).state, []
    for orientation in ([1, 0, 0, 0], [0, 1, 0, 0]):
        policy, state[0, 3:7] = agent.policy(1), orientation
        for _ in range(50):
            policy.act(state, np.zeros((1, 3)))
        marks.append(policy.control.actors[-1].journeys[0].grid.failures.any())
    assert marks == [True, False]


def test_routes_in_three_dimensions_go_round_what_has_failed():
    grid, start, goal = Grid(3), np.zeros(3, int), np.array([0, 0, 4])
    grid.enter(start, None)
    assert len(grid.route(start, goal, 1.3).cells(start, 99)) == 4
    grid.fail(start, [np.array([0, 0, 2])], weight=3)
    cells = [cell.tolist() for cell in grid.route(start, goal, 1.3).cells(start, 99)]
    assert [0, 0, 2] not in cells and cells[-1] == [0, 0, 4]


def test_an_environment_that_has_played_its_episodes_is_not_taken_for_stuck():
    policy = hac.make_agent("point-maze", planner=True).policy(4, 0)
    worlds = load_task("point-maze").worlds(4, seed=0)
    worlds.step = partial(without_moving, worlds.step)
    assert len(list(islice(play(policy, worlds, 1, seed=0), 30))) == 30
    playing, *waiting = policy.control.actors[-1].journeys
    assert playing.stalls and not any(journey.stalls for journey in waiting)


def without_moving(step, actions, active):
    return step(0 * actions, active)


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["pendulum"], "angles"),
        (["ur5-reacher"], "joints"),
        (["Dot-v0", "--layers", 1], "--layers 2"),
        (["Dot-v0", "--set", "cell=1e-4"], "past the limit"),
    ],
)
def test_what_it_cannot_plan_is_refused(refused, words, cause):
    assert cause in refused("train", *words, "--planner")


def test_it_solves_a_maze_in_seconds_and_its_walker_is_reused_in_another(cli):
    assert cli("train", "point-maze", "--planner", "--steps", 3000, "--set", "width=32")[0] == 0
    walker = "models/point-maze-hac-k2-planner-s0"
    assert hac.test(walker, episodes=10, trace="trace.jsonl")["success_rate"] >= 0.9
    assert {json.loads(line)["layer"] for line in Path("trace.jsonl").read_text().splitlines()} == {
        0,
        1,
    }

    reuse = "--init", walker, "--planner", "--freeze", 0, "--out", "large", "--steps", 6000
    assert cli("train", "point-maze-large", *reuse, "--set", "evaluation_episodes=5")[0] == 0
    old, new = (
        snapshot.capture(hac.load(run).agent.layers[0].learner) for run in (walker, "large")
    )
    np.testing.assert_equal(old.arrays["average.0.weight"], new.arrays["average.0.weight"])
    last = metrics("large")[-1]
    assert last["success_rate"] >= 0.8 and last["layers"][1]["failed_cells"] > 20
    assert cli("report", "large", "--out", "report.html")[0] == 0
    assert "Paths from above" in Path("report.html").read_text()


def test_over_two_learned_layers_and_frozen_it_resumes_exactly(cli):
    train = "train", "Dot-v0", "--planner", "--layers", 3, *flags(**QUICK, evaluate_every=96)
    assert cli(*train, "--out", "first", "--steps", 96)[0] == 0
    for out, steps in (("whole", 192), ("parts", 96), ("parts", 192)):
        assert cli(*train, "--init", "first", "--freeze", 2, "--out", out, "--steps", steps)[0] == 0
    assert checkpoints("whole") == checkpoints("parts")
    grids = [hac.load(run).agent.layers[-1].grid.visited for run in ("first", "whole")]
    assert grids[0].any() and np.array_equal(*grids)


def test_it_learns_to_keep_away_from_where_episodes_fail():
    agent, goal, one, outcomes = scripted(), np.array([[8.5, 0.5]]), np.ones(1, bool), []
    for _ in range(25):
        agent.reset(one)
        place, fell = np.array([[0.5, 0.5]]), False
        while not fell and np.linalg.norm(place - goal) > 0.15:
            state = np.tile(place, 2)
            place = place + (action := agent.act(state, goal))
            fell = bool(np.linalg.norm(place - [4.5, 0.5]) < 1.5)
            agent.observe(make_step(state, goal, action, np.tile(place, 2), terminated=[fell]))
        outcomes.append(fell)
    assert outcomes[0] and sum(outcomes[-10:]) <= 1


@pytest.mark.parametrize("shift", [0, 0.3, 0.6])
def test_it_keeps_clear_of_a_corner_that_it_knows(shift):
    """The wall fills x > 0 and y < 0, from the corner. It is drawn as a body would find it."""
    agent, corner, clearances = scripted(), np.full(2, shift), []
    chart = agent.layers[-1].map
    chart.berth = chart.grid.corner_cost = BASE_BERTH
    for cell in np.mgrid[-5:7, -7:5].reshape(2, -1).T:
        at = chart.grid.include(cell)
        walled = (cell[0] >= corner[0] - 0.4) & (cell[1] + 1 <= corner[1] + 0.4)
        chart.grid.visited[at], chart.grid.failures[at] = not walled, 3 * walled

    def measure(place, wanted):
        clearances.append(np.linalg.norm(np.maximum((corner - wanted) * [1, -1], 0)))

    assert walk(agent.policy(1), [5.5, 2.5], [-2.5, -5.5], measure) < 60
    assert min(clearances) > 0.6


def test_a_test_keeps_to_the_middle_though_only_one_wall_was_ever_met():
    grid = Grid(2)
    grid.corner_cost = BASE_BERTH
    for cell in np.mgrid[0:12, 0:4].reshape(2, -1).T:
        at = grid.include(cell)
        grid.visited[at], grid.failures[at] = cell[1] < 3, cell[1] == 3
    start = np.array([1, 0])
    cells = grid.route(start, np.array([10, 0]), 10.0).cells(start, 99)
    assert [y for _, y in cells[2:-3]] == [1] * 4
