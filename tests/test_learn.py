"""The shared parts, each against a plainer way of doing the same."""

import copy
import subprocess
import sys

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from toys import make_step

import hac
from hac.baselines.dqn_frames import Frames
from hac.learn import snapshot
from hac.learn.actor_critic import ActorCritic, Batch, Hyperparameters
from hac.learn.distances import EXPECTILE, Distances
from hac.learn.fast_actor_critic import FastActorCritic
from hac.learn.networks import as_function, perceptron, seeded
from hac.learn.normaliser import Normaliser
from hac.learn.priorities import PrioritizedReplay, SumTree
from hac.learn.returns import StepQueue, advantages
from hac.learn.table import Table

SEEDS = st.integers(0, 10**6)
FRAME = np.array([1.0, -2, 0]), np.array([2.0, 3, 0.5])


def learners(constants, normalised=False, twin=False):
    with seeded(np.random.default_rng(0)):
        actor = perceptron(constants.actor_inputs or 6, 3, 16, 3, output_bound=0.3)
        critics = [perceptron(9, 1, 16, 3, output_bound=0.3, normalised=normalised) for _ in "ab"]
    kinds = ActorCritic, FastActorCritic
    copies = [copy.deepcopy((actor, critics[0], critics[1] if twin else None)) for _ in kinds]
    return [kind(*c[:2], constants, "cpu", c[2]) for kind, c in zip(kinds, copies, strict=True)]


def batch(seed, weighted=False, demonstrations=0, smoothed=False):
    random = np.random.default_rng(seed)
    shapes = (32, 6), (32, 3), 32, 32, (32, 6), 32
    *columns, weights = (random.uniform(-1, 1, shape).astype(np.float32) for shape in shapes)
    noise = columns[1][::-1].copy() if smoothed else None
    columns[3] = abs(columns[3])
    return Batch(*columns, abs(weights) if weighted else None, demonstrations, noise)


def assert_same_state(first, second):
    first, second = snapshot.capture(first).arrays, snapshot.capture(second).arrays
    assert first.keys() == second.keys()
    for name in first:
        np.testing.assert_allclose(first[name], second[name], rtol=1e-3, atol=1e-5, err_msg=name)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("constants", "extras"),
    [
        (Hyperparameters(floor=-0.5, ceiling=0, action_cost=0.1), {}),
        (
            Hyperparameters(floor=-10, ceiling=0, bounded=True, target_rate=1, action_frame=FRAME),
            {},
        ),
        (Hyperparameters(weight_decay=0.01, actor_inputs=4), {"weighted": True}),
        (Hyperparameters(cloning_weight=2), {"demonstrations": 10}),
        (Hyperparameters(cloning_weight=2, cloning_only=True), {"demonstrations": 10}),
        (Hyperparameters(actor_every=2, averaged=True), {"normalised": True}),
        (Hyperparameters(skip=([0, 2], [4, 1]), action_cost=1), {}),
        (Hyperparameters(actor_every=2), {"twin": True, "smoothed": True}),
    ],
)
def test_fast_update_equals_autograd(constants, extras):
    shape = {name: extras.pop(name, False) for name in ("normalised", "twin")}
    reference, fast = learners(constants, **shape)
    for seed in range(10):
        expected, found = (each.update(batch(seed, **extras)) for each in (reference, fast))
        for wanted, got in zip(expected, found, strict=True):
            np.testing.assert_allclose(got, wanted, rtol=1e-3, atol=1e-5)
    assert_same_state(reference, fast)


@pytest.mark.parametrize("order", [1, -1])
def test_either_update_carries_on_from_the_other(order):
    first, second = learners(Hyperparameters())[::order]
    first.update(batch(0))
    snapshot.restore(second, snapshot.capture(first))
    for learner in (first, second):
        learner.update(batch(1))
    assert_same_state(first, second)


@pytest.mark.parametrize("activation", [torch.nn.ReLU, torch.nn.Tanh, torch.nn.GELU])
def test_acting_follows_the_module(activation):
    network = perceptron(4, 2, 8, 2, activation)
    function, inputs = as_function(network), torch.linspace(-2, 2, 20).reshape(5, 4)
    with torch.no_grad():
        network[0].weight += 1
        np.testing.assert_allclose(function(inputs.numpy()), network(inputs), atol=1e-6)


@given(capacity=st.integers(1, 9), counts=st.lists(st.integers(0, 20), max_size=8))
def test_table_holds_the_last_rows(capacity, counts):
    table = Table(capacity, {"number": ((), int)})
    for count in counts:
        table.add({"number": table.added + np.arange(count)})
    assert table.rows()["number"].tolist() == list(range(sum(counts)))[-capacity:]


@pytest.mark.skipif(sys.platform != "linux", reason="it reads /proc")
def test_a_table_takes_memory_only_as_it_fills():
    """In a new process, since these ones allocate in their own way."""
    program = """
import re, numpy as np
from hac.learn.table import Table
table = Table(10**7, {"state": ((50,), np.float32)})  # 2 GB when full
table.add({"state": np.ones((1000, 50))})
print(re.search(r"VmHWM:(.*)kB", open("/proc/self/status").read())[1])
"""
    assert int(subprocess.check_output([sys.executable, "-c", program])) < 200_000


def test_normaliser_matches_the_statistics_of_all_rows():
    rows, normaliser = np.random.default_rng(0).normal(1e6, 3, (100, 2)), Normaliser(2)
    for part in np.split(rows, [1, 30]):
        normaliser.observe(part)
    np.testing.assert_allclose(normaliser(rows), (rows - rows.mean(0)) / rows.std(0), atol=1e-5)


def random_episodes(seed, steps=25, worlds=3):
    random = np.random.default_rng(seed)
    ended = random.random((steps, worlds)) < 0.2
    ended[-1] = True
    return random.normal(size=ended.shape), ended & (random.random(ended.shape) < 0.5), ended


@given(seed=SEEDS, n=st.integers(1, 6))
def test_n_step_returns_match_a_plain_loop(seed, n):
    rewards, terminal, ended = random_episodes(seed)
    queue, found = StepQueue(3, n, 0.9), {}
    for time in range(25):
        ends = terminal[time], ended[time], np.zeros(3, bool)
        named = {"time": np.full(3, time), "world": np.arange(3)}
        rows = queue.push(named, rewards[time], np.full(3, time + 1), *ends)
        for start, world, *target in zip(*rows.values(), strict=True):
            assert (start, world) not in found
            found[start, world] = target
    for start, world in np.ndindex(25, 3):
        total, time = 0.0, start
        while True:
            total += 0.9 ** (time - start) * rewards[time, world]
            if ended[time, world] or time - start == n - 1:
                break
            time += 1
        discount = 0 if terminal[time, world] else 0.9 ** (time - start + 1)
        assert found[start, world] == pytest.approx([total, time + 1, discount])


@given(seed=SEEDS)
def test_advantages_match_their_definition(seed):
    rewards, terminated, ended = random_episodes(seed)
    values, next_values = np.random.default_rng(seed + 1).normal(size=(2, 25, 3))
    found = advantages(rewards, values, next_values, terminated, ended, discount=0.9, trace=0.8)
    errors = rewards + 0.9 * np.where(terminated, 0, next_values) - values
    for start, world in np.ndindex(25, 3):
        span = errors[start : start + ended[start:, world].argmax() + 1, world]
        assert found[start, world] == pytest.approx(span @ 0.72 ** np.arange(len(span)))


@given(seed=SEEDS, size=st.integers(1, 5000))
def test_sum_tree_finds_what_a_running_sum_finds(seed, size):
    random, tree = np.random.default_rng(seed), SumTree(size)
    weights = random.random(size) * (random.random(size) < 0.5)
    weights[size // 2] = 1
    tree.set(np.arange(size), weights)
    fractions = random.random(50)
    expected = np.searchsorted(weights.cumsum(), fractions * weights.sum(), side="right")
    np.testing.assert_array_equal(tree.find(fractions), expected)
    assert weights[tree.find(np.array([0.0, 1.0]))].all()


def test_sampling_follows_the_priorities_and_keeps_demonstrations():
    replay = PrioritizedReplay(3, {"name": ((), int)}, exponent=0.3, bonus=2.0)
    replay.add({"name": np.array([3])}, demonstration=True)
    replay.add({"name": np.arange(30) % 3})  # ten times the capacity
    errors = np.array([0.1, 1.0, 30.0, 1.0])
    replay.reprioritize({"slot": np.arange(4), "demonstration": np.arange(4) == 3}, errors)
    rows = replay.sample(np.random.default_rng(0), 20_000, correction=0.5)
    chances = (errors + np.array([0, 0, 0, 2]) + 1e-3) ** 0.3
    np.testing.assert_allclose(
        np.bincount(rows["name"]) / 20_000, chances / chances.sum(), atol=1e-3
    )
    np.testing.assert_allclose(rows["weight"], ((chances[0] / chances) ** 0.5)[rows["name"]], 1e-5)
    np.testing.assert_array_equal(rows["demonstration"], rows["name"] == 3)


def test_frames_are_stored_once_and_never_stack_across_episodes():
    spec = hac.Spec(state_shape=[4, 2, 2], observations="pixels", stacked_frames=True, choices=2)
    frames, seen = Frames(spec, capacity=100, worlds=1), []
    for first in (10, 50):
        frames.reset(np.ones(1, bool))
        state = np.full((1, 4, 2, 2), first, np.uint8)
        for _ in range(6):
            after = np.concatenate([state[:, 1:], state[:, -1:] + 1], axis=1)
            seen += zip(
                frames.add(make_step(state, None, None, after)), (state, after), strict=True
            )
            state = after
    assert frames.table.added == 2 * (6 + 1)
    for numbers, pixels in seen:
        np.testing.assert_array_equal(frames.pixels(numbers), pixels)


@pytest.mark.slow
def test_importing_hac_is_quiet_brings_no_torch_and_mends_fetch():
    program = """
import sys, gymnasium, hac
environment = gymnasium.make("FetchPush-v4")
environment.reset(seed=0)
environment.step(environment.action_space.sample())
assert "torch" not in sys.modules
"""
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert (done.returncode, done.stdout, done.stderr) == (0, "", "")


def test_the_gradient_of_distances_is_that_of_autograd():
    random = np.random.default_rng(0)
    with seeded(random):
        network, target = (perceptron(5, 4, 16, 2, output_bound=1.0) for _ in "ab")
    learner = Distances(copy.deepcopy(network), 1e-3, 0.9, 0.1)
    learner.target.load_state_dict(target.state_dict())
    rows = [random.random(shape, np.float32) / 2 for shape in ((12, 5), (12, 5), 12)]
    starts, ends, costs = map(torch.tensor, rows)
    loss = 0
    for move, goal in np.argwhere(~np.eye(12, dtype=bool)):
        with torch.no_grad():
            before, after = (
                torch.dist(target(s[move]), target(starts[goal])) for s in (starts, ends)
            )
        wanted = costs[move] + 0.9 ** costs[move] * after
        error = torch.dist(network(starts[move]), network(starts[goal])) - wanted
        loss += (EXPECTILE if wanted < before else 1 - EXPECTILE) * error**2 / 144
    (loss / 2).backward()
    assert learner.update(*rows)[0] == pytest.approx(loss.item(), rel=1e-3)
    for found, layer in zip(learner.flat.gradients, network[::2], strict=True):
        np.testing.assert_allclose(found[:, :-1], layer.weight.grad, atol=1e-5)
