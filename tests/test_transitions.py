"""The rows that HAC stores: against an independent recursion, and in tables for the edges."""

import random
from functools import partial
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from recursive_hac import RecursiveHac
from toys import make_step

import hac
from hac.hierarchy.agent import HAC
from hac.hierarchy.recipes import configure
from hac.hierarchy.settings import RECIPE
from hac.runs.settings import Config
from hac.task.task import Task

GAMMA = 0.98


class Line(Task):
    """The tests move the point themselves. Its worlds only serve the recipe's random rollouts."""

    evaluation_worlds = None

    def worlds(self, count, seed):
        here = np.zeros((count, 1))
        methods = dict.fromkeys(("scene", "close"), lambda: None)
        return SimpleNamespace(step=lambda moves: make_step(here, here, moves, moves), **methods)

    @property
    def spec(self):
        goal = hac.GoalSpace(low=[-99], high=[99], threshold=0.5)
        ends = self.options.ends_at_goal is not False
        actions = {"action_low": [-2], "action_high": [2]}
        return hac.Spec(state_shape=[1], **actions, max_steps=100, goal=goal, ends_at_goal=ends)


def line_agent(choose, ends_at_goal=True, **given):
    """The paper's HAC on the line, with its actions from `choose`."""
    task = Line(subgoal=hac.GoalSpace(low=[-999], high=[999], threshold=1))
    task.options.ends_at_goal = ends_at_goal
    given = {"task": "line", "preset": "paper", "capacity": 9999, "width": 1, "depth": 1} | given
    recipe = {name: given.pop(name) for name in RECIPE if name in given}
    if given.get("layers") == 1:  # these have no effect on it
        given = {name: given[name] for name in given.keys() - {"reach"}}
        given |= {} if given["preset"] == "paper" else {"horizon": None}
    task.settings = dict.fromkeys(("hac", "hac-paper"), recipe)
    given = {name: value for name, value in given.items() if value is not None}
    config = Config.from_values(configure(task, {"warmup_rows": 1} | given), HAC)
    agent = HAC(task.spec, config.agent, seed=0)

    def explore(layer, worlds, states, goals, under_test):
        rows = zip(states[:, 0], goals[:, 0], under_test, strict=True)
        chosen = [choose(layer, int(state), int(goal), bool(flag)) for state, goal, flag in rows]
        actions, tested = zip(*chosen, strict=True)
        return np.array(actions, float)[:, None], np.array(tested)

    for index, actor in enumerate(agent.control.actors):
        actor.choose = partial(explore, index)
    return agent


def drive(agent, episodes, max_steps, fails_at=None):
    """Each world plays its list of (start, goal) in lockstep. Finished worlds' steps are void."""
    queues = [list(queue) for queue in episodes]
    state, goal = np.array([queue.pop(0) for queue in queues], float).T[:, :, None]
    steps, idle = np.zeros(len(queues), int), np.zeros(len(queues), bool)
    while not idle.all():
        action = agent.act(state, goal)
        after, steps = state + action, steps + 1
        success = (after == goal)[:, 0]
        fell = (after[:, 0] == fails_at) & ~success
        ends = {
            "terminated": (success & agent.spec.ends_at_goal) | fell,
            "truncated": steps == max_steps,
        }
        step = make_step(state, goal, action, after, success=success, diverged=idle.copy(), **ends)
        ended = step.ended | agent.observe(step)
        agent.reset(ended)
        state, goal = after.copy(), goal.copy()
        for world in np.flatnonzero(ended):
            idle[world] = not queues[world]
            state[world], goal[world] = queues[world].pop(0) if queues[world] else (0, 0)
            steps[world] = 0


def stored(agent, layer):
    """(state, action, next state, goal, reward, discount) for each row."""
    rows = agent.layers[layer].replay.rows()
    names = "state", "action", "next_state", "goal", "reward", "discount"
    return [
        tuple(row)
        for row in np.column_stack([rows[n] for n in names]).astype(float).round(3).tolist()
    ]


@settings(max_examples=200)
@given(
    layers=st.integers(1, 4),
    worlds=st.sampled_from([1, 2, 5]),
    horizon=st.integers(1, 4),
    max_steps=st.integers(1, 40),
    preset=st.sampled_from(["paper", "sparse", "default"]),
    ends_at_goal=st.booleans(),
    cliff=st.integers(-12, 12),
    seed=st.integers(0, 10**6),
)
def test_lockstep_gives_the_rows_of_the_recursion(
    layers, worlds, horizon, max_steps, preset, ends_at_goal, cliff, seed
):
    def choose(layer, state, goal, under_test):
        dice = random.Random(f"{seed} {layer} {state} {goal} {under_test}")
        span, towards = 2 * (layer + 1), np.sign(goal - state)
        move = dice.randint(-span, span) if dice.random() < 0.6 else int(towards) * (layer + 1)
        return (state + move, dice.random() < 0.4) if layer else (move, False)

    dice = random.Random(seed)
    episodes = [
        [(dice.randint(-5, 5), dice.randint(-9, 9)) for _ in range(3)] for _ in range(worlds)
    ]
    reference = RecursiveHac(layers, horizon, max_steps, choose, preset, ends_at_goal, cliff)
    for queue in episodes:
        for episode in queue:
            reference.episode(*episode)
    shape = {"layers": layers, "worlds": worlds, "horizon": horizon}
    recipe = {"hindsight_copies": 1} if preset == "paper" else {"preset": preset, "reach": 9}
    agent = line_agent(choose, ends_at_goal, **shape, **recipe)
    drive(agent, episodes, max_steps, cliff)
    for layer in range(layers):
        assert sorted(stored(agent, layer)) == sorted(reference.rows[layer])


def walk(subgoal, tested, goal, max_steps, fails_at=None, **given):
    """Two layers with H = 3: the point walks right from 0, and the top asks for `subgoal`."""
    given = {"layers": 2, "horizon": 3, "hindsight_copies": 0} | given
    agent = line_agent(lambda layer, *_: (subgoal, tested) if layer else (1, False), **given)
    drive(agent, [[(0, goal)]], max_steps, fails_at)
    return agent


@pytest.mark.parametrize(
    ("subgoal", "tested", "goal", "max_steps", "expected"),
    [
        # 3 is exactly one threshold from 4, on the last attempt: the proposal stands, unpunished.
        pytest.param(4, True, 50, 3, [(0, 4, 3, 50, -1, GAMMA)], id="success on the last attempt"),
        pytest.param(9, True, 50, 3, [(0, 3, 3, 50, -1, GAMMA), (0, 9, 3, 50, -3, 0)], id="missed"),
        pytest.param(9, False, 50, 3, [(0, 3, 3, 50, -1, GAMMA)], id="missed but not tested"),
        pytest.param(9, True, 2, 9, [(0, 2, 2, 2, 0, 0)], id="higher goal mid-attempt"),
        pytest.param(
            9, True, 3, 9, [(0, 3, 3, 3, 0, 0), (0, 9, 3, 3, -3, 0)], id="higher goal at H"
        ),
        pytest.param(9, True, 50, 2, [(0, 2, 2, 50, -1, GAMMA)], id="time-out"),
    ],
)
def test_top_layer_rows(subgoal, tested, goal, max_steps, expected):
    assert stored(walk(subgoal, tested, goal, max_steps), 1) == expected


def test_layer_zero_keeps_its_action_and_stops_at_its_goal():
    rows = stored(walk(4, False, 50, 3), 0)
    assert rows == [(0, 1, 1, 4, -1, GAMMA), (1, 1, 2, 4, -1, GAMMA), (2, 1, 3, 4, 0, 0)]


def test_a_miss_that_is_not_final_goes_on_from_where_it_led():
    agent = walk(9, True, 50, 3, miss_is_final=False, miss_penalty=0.5)
    assert stored(agent, 1)[1] == (0, 9, 3, 50, -1.5, GAMMA)


def test_failure_scores_the_floor_in_every_layer():
    agent = walk(9, False, 50, 9, fails_at=2, floor=[-7, -5])
    assert stored(agent, 0)[-1][-2:] == (-7, 0)
    assert stored(agent, 1)[-1][-2:] == (-5, 0)


def test_end_goal_rows_bootstrap_through_success_when_the_task_goes_on():
    rows = {"next_state": np.zeros((1, 13)), "goal": np.zeros((1, 3))}
    rows |= dict.fromkeys(("missed", "failed"), np.zeros(1, bool))
    below, top = hac.make_agent("fetch-reach", preset="sparse", discount=0.5).layers
    assert np.ravel(top.spec.scoring(rows)).tolist() == [0, 0.5]
    assert np.ravel(below.spec.scoring(rows)).tolist() == [0, 0]


def test_paper_hindsight_goals_are_the_last_state_and_random_ones_for_all_rows():
    rows = stored(walk(9, False, 50, 3, hindsight_copies=3), 0)[3:]
    goals = np.array([row[3] for row in rows]).reshape(3, 3)
    assert [row[0] for row in rows] == [0, 1, 2] * 3
    assert (goals == goals[:, :1]).all() and goals[0, 0] == 3 and set(goals[:, 0]) <= {1, 2, 3}
    assert all(row[4:] == ((0, 0) if abs(row[2] - row[3]) <= 1 else (-1, GAMMA)) for row in rows)


def walkers(**given):
    """Three worlds walk right. Each episode has 10 steps, and a hundred of the line to itself."""
    given = {"layers": 2, "horizon": 4, "worlds": 3, "hindsight_copies": 0} | given
    agent = line_agent(lambda layer, *_: (-500, False) if layer else (1, False), **given)
    episodes = [[(100 * (3 * turn + world), -50) for turn in range(3)] for world in range(3)]
    drive(agent, episodes, max_steps=10)
    return agent


def test_hindsight_goals_stay_in_their_episode_after_the_ring_has_wrapped():
    replay = walkers(capacity=41, hindsight_share=1.0, lookahead=99).layers[0].replay
    assert replay.table.added == 90 and len(replay) == 41
    rows = replay.sample(np.random.default_rng(0), 3000)
    ahead = (rows["goal"] - rows["next_state"])[:, 0]
    assert (rows["goal"] // 100 == rows["state"] // 100).all()
    assert set(ahead) == set(range(10))  # past the end of a stretch of 4, too


def test_a_row_whose_steps_are_overwritten_keeps_its_own_goal():
    replay = walkers(capacity=[30, 999], hindsight_share=1.0).layers[1].replay
    rows = replay.sample(np.random.default_rng(0), 500)
    old = rows["state"][:, 0] < 600
    assert old.any() and (rows["goal"][old] == -50).all()
    assert (rows["goal"][~old] >= rows["next_state"][~old]).all()


def test_windows_are_true_hindsight_actions_of_at_most_one_attempt():
    rows = walkers(window_share=1.0).layers[1].replay.sample(np.random.default_rng(0), 500)
    assert set((rows["next_state"] - rows["state"])[:, 0]) == {1, 2, 3, 4}
    assert (rows["action"] == rows["next_state"]).all()


def test_experience_can_be_saved_cleared_and_loaded(tmp_path):
    layer = walkers(capacity=41, hindsight_share=1.0, window_share=0.5).layers[1]
    before = layer.replay.sample(np.random.default_rng(0), 200)
    layer.replay.save("experience.safetensors")
    layer.clear()
    assert len(layer.replay) == len(layer.replay.rows()["state"]) == 0
    layer.replay.load("experience.safetensors")
    after = layer.replay.sample(np.random.default_rng(0), 200)
    for name in ("state", "action", "next_state", "goal"):
        np.testing.assert_array_equal(before[name], after[name])
    with pytest.raises(hac.InputError, match="does not fit"):
        hac.make_agent("pendulum").layers[1].replay.load("experience.safetensors")


def test_a_tested_subgoal_silences_every_layer_below():
    agent = hac.make_agent("ur5-reacher", layers=3, worlds=200, test_rate=0.3)
    state, goal = np.zeros((200, 9)), np.ones((200, 3))
    actions = agent.act(state, goal)
    under_test, goals = agent.control.under_test, agent.control.goals
    assert 40 < under_test[1].sum() < 80 and under_test[0][under_test[1]].all()
    for layer, chosen in ((0, actions), (1, goals[0])):
        greedy, _ = agent.layers[layer].greedy.choose(slice(None), state, goals[layer], None)
        noise_free = np.isclose(chosen, greedy).all(axis=1)
        np.testing.assert_array_equal(noise_free, under_test[layer])


@pytest.mark.parametrize(
    ("rule", "achieved", "reached"),
    [
        ({"threshold": 0.25}, [0.25, -0.25], True),
        ({"threshold": 0.25}, [np.nextafter(0.25, 1), 0], False),
        ({"threshold": [0.25, 2]}, [0.25, 2], True),
        ({"threshold": [0.25, 2]}, [2, 0.25], False),
        ({"radius": 5}, [3, 4], True),
        ({"radius": 5}, [4, 4], False),
        ({"threshold": 0.25, "angles": [1]}, [0, 2 * np.pi - 0.1], True),
        ({"threshold": 0.25, "angles": [1]}, [2 * np.pi - 0.1, 0], False),
    ],
)
def test_goal_check(rule, achieved, reached):
    space = hac.GoalSpace(low=[-9, -9], high=[9, 9], **rule)
    assert space.reached(np.array(achieved, float), np.zeros((3, 2))).tolist() == [reached] * 3


def test_projection_picks_and_clips():
    space = hac.GoalSpace(low=[-1, -1], high=[1, 1], threshold=0.1, entries=[2, 0], clipped=[1])
    assert space.project(np.array([5.0, 6, 7])).tolist() == [7, 1]


def test_layers_share_one_copy_of_the_steps_with_their_actions():
    layers = walkers(layers=3, hindsight_share=0.5, window_share=0.5).layers
    (steps,) = {layer.replay.steps for layer in layers}
    rows = steps.table.rows()
    assert len(steps.table) == 90 and (rows["state"] + rows["action"] == rows["next_state"]).all()
    layers[2].clear()
    assert len(layers[0].replay.steps.table) == 90 and not len(layers[2].replay.steps.table)


@pytest.mark.parametrize("fails_at", [None, 7])
def test_returns_over_several_steps_match_a_plain_loop(fails_at):
    given = {"layers": 1, "worlds": 3, "preset": "default", "n_step": 3}
    agent = line_agent(lambda *_: (1, False), ends_at_goal=False, **given)
    drive(agent, [[(0, 4), (100, 103)], [(3, 5)], [(200, 0)]], max_steps=9, fails_at=fails_at)
    replay = agent.layers[0].replay
    rows = replay.rows()
    places = {place: row for row, place in enumerate(rows["place"])}
    for row, found in enumerate(zip(*replay.returns(rows), strict=True)):
        total, discount = 0.0, 1.0
        for ahead in range(3):
            later = places.get(rows["place"][row] + 3 * ahead)
            if later is None or rows["state"][later] != rows["state"][row] + ahead:
                break
            total, last = total + discount * rows["reward"][later], rows["next_state"][later]
            discount *= rows["discount"][later]
        assert found == (pytest.approx(total), pytest.approx(discount), last)
