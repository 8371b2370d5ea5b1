"""The planner among keys, gates and blocks: over a scripted ball, and in real runs."""

import floors  # noqa: F401
import numpy as np
import pytest
from toys import QUICK, checkpoints, flags

import hac
from hac.runtime import atlas
from hac.runtime.grid import Grid

ONE = np.ones(1, bool)


def floor(**keywords):
    return hac.GymnasiumTask(environment="floors:Floor-v0", arguments=keywords)


def taught(task, steps):
    """An agent whose layer 0 heads for its waypoint, unsteadily, after so many steps."""
    agent = hac.make_agent(task, seed=0, worlds=2, updates_per_step=0)
    random, worlds = np.random.default_rng(0), task.worlds(2, seed=0)

    def choose(_, state, waypoint, under_test):
        way = waypoint - agent.settings.subgoal.project(state)
        way /= np.maximum(np.linalg.norm(way, axis=1, keepdims=True), 0.2)
        return (way + random.normal(0, 0.2, way.shape)).clip(-1, 1), under_test

    agent.layers[0].greedy.choose = agent.layers[0].explorer.choose = choose
    for _ in range(steps // 2):
        step = worlds.step(agent.act(worlds.state, worlds.goal))
        if (ended := step.ended | agent.observe(step)).any():
            worlds.reset(ended)
            agent.reset(ended)
    return agent


@pytest.mark.parametrize(
    ("keywords", "steps", "first"),
    [
        ({"layout": "a.#./S.AG", "scattered": True}, 2000, ["switch on state entry 2"]),
        ({"layout": "a.SG"}, 2000, ["switch on state entry 0"]),  # only success tells of the key
        (
            {"layout": "aSb/#G#", "asks": True},
            3000,
            [f"switch on state entry {n}" for n in (0, 1)],
        ),
        (
            {"layout": "a.#b#./S.A.BG", "scattered": True, "carried": True},
            4000,
            [f"switch on state entry {n}" for n in (4, 5)],
        ),
        ({"layout": "push"}, 6000, ["move state entry 0 to"]),
    ],
    ids=["a key that moves", "a chest", "two keys in order", "keys that go along", "a block"],
)
def test_it_finds_what_opens_the_way_and_says_so(keywords, steps, first):
    task = floor(**keywords)
    agent, worlds = taught(task, steps), task.worlds(1, seed=1, test=True)
    policy, before = agent.policy(1), agent.layers[-1].atlas.copy().save_state()
    seeker = policy.control.actors[-1]
    for _ in range(4):
        worlds.reset(ONE)
        policy.reset(ONE)
        step, plan = worlds.step(policy.act(worlds.state, worlds.goal)), seeker.plan(0)
        while not step.ended[0]:
            step = worlds.step(policy.act(worlds.state, worlds.goal))
        assert step.success[0] and plan[-1] == "go to the goal"
        assert all(map(str.startswith, plan, first)) and len(plan) > len(first)
    assert any(line.startswith(f"to {first[0]}") for line in seeker.findings())
    np.testing.assert_equal(agent.layers[-1].atlas.save_state(), before)


@pytest.mark.parametrize(
    ("task", "things", "landmarks", "blind"),
    [
        (floor(scattered=True), [2], [0], [0, 1, 2, 3, 4]),
        (floor(layout="chest", asks=True), [0, 3], [], [0, 1, 2, 3]),
        (floor(layout="push"), [0, 1], [], [0, 1, 2, 3]),
    ],
)
def test_it_is_the_default_among_things_which_layer_0_does_not_see(task, things, landmarks, blind):
    settings = hac.make_agent(task).settings
    assert settings.planner and settings.subgoal.size == 2 and settings.blind == blind
    assert (settings.recipe.things, settings.recipe.landmarks) == (things, landmarks)
    assert not hac.make_agent(task, planner=False).settings.planner


@pytest.mark.parametrize("task", ["Dot-v0", "point-maze", "AntMaze_UMaze-v5", "ant-reacher"])
def test_neither_speeds_nor_contact_forces_nor_joints_at_their_limits_are_things(task):
    assert not hac.make_agent(task).settings.planner


def test_past_its_limit_a_situation_is_taken_for_the_likest():
    known = atlas.Atlas(Grid(2))
    found = [known.find(np.array([n + 0.5]), 1.0, adds=True) for n in range(300)]
    assert found == [min(n, atlas.MAX_SITUATIONS - 1) for n in range(300)]


def test_it_resumes_exactly_whether_it_learns_or_is_frozen(cli):
    train = "train", "floors:Floor-v0", "--env", "layout=aS.A.G", *flags(**QUICK, max_steps=40)
    train += *flags(evaluate_every=400), "--steps"
    for name, more in (("first", ()), ("frozen", ("--init", "first", "--freeze", 1))):
        for out, steps in ((name, 800), ("in " + name, 400), ("in " + name, 800)):
            assert cli(*train, steps, *more, "--out", out)[0] == 0
        assert checkpoints(name) == checkpoints("in " + name)
        assert hac.load(name).agent.layers[-1].atlas.moves
