"""One contract for every agent, a few seconds in which each must learn, and users' own parts."""

import inspect
import random
import subprocess
import sys
from pathlib import Path

import gymnasium
import numpy as np
import pytest
import torch
from toys import QUICK, ROOT, SLIDER, checkpoints, metrics

import hac
from hac.catalog import load_task

CATCH = ROOT / "tests" / "catch.py"


class Bandit:
    """A user's own agent: it keeps a mean reward for each action, and ignores the state."""

    name = "bandit"
    learned = ("values",)
    saved = ("random",)

    class Settings(hac.Settings):
        worlds: int = 2
        rate: float = 0.1

    def __init__(self, spec, settings, seed, device):
        self.settings, self.random = settings, np.random.default_rng(seed)
        self.values = np.zeros(spec.choices)

    def act(self, state, goal):
        return self.random.integers(len(self.values), size=len(state))

    def observe(self, step):
        self.values[step.action] += self.settings.rate * (step.reward - self.values[step.action])

    def policy(self, worlds, seed):
        return hac.Reactive(lambda state, goal: np.full(len(state), self.values.argmax()))

    def reset(self, mask): ...

    def update(self): ...

    def metrics(self):
        return {}


def multi_agent():
    from mpe2 import simple_speaker_listener_v4

    return simple_speaker_listener_v4.parallel_env(continuous_actions=True)  # they differ in size


WARM = QUICK | {"warmup_rows": 40}
WITH_GOALS = ("pendulum", "Dot-v0")
CASES = {
    "hac": ("pendulum", WARM | {"layers": 3, "horizon": 3, "max_steps": 20, "capacity": 150}),
    "paper": (
        "pendulum",
        WARM
        | {
            "preset": "paper",
            "max_steps": 20,
        },
    ),
    "autograd": ("Dot-v0", WARM | {"fast_update": False, "noise_memory": 0.5}),
    "ddpgfd": ("Pendulum-v1", WARM | {"agent": "ddpgfd", "max_steps": 20, "target_episodes": 3}),
    "dqn": ("CartPole-v1", WARM | {"agent": "dqn", "priority_exponent": 0.5, "double": True}),
    "pixels": (str(CATCH), WARM | {"agent": "dqn", "capacity": 100}),
    "maddpg": (multi_agent, WARM | {"agent": "maddpg"}),
    "ppo": ("Hopper-v5", QUICK | {"agent": "ppo", "rollout_steps": 12, "worlds": 4, "epochs": 2}),
    "sac": ("Dot-v0", WARM | {"agent": "sac", "updates_per_step": 0.1}),
    "hiro": ("Dot-v0", WARM | {"agent": "hiro", "updates_per_step": 0.2, "horizon": 4}),
    "planner": ("Dot-v0", WARM | {"planner": True, "updates_per_step": 0.1}),
    "own": ("FrozenLake-v1", {"agent": Bandit, "rate": 0.2}),
}


@pytest.mark.slow
@pytest.mark.parametrize("case", CASES)
def test_contract(case, cli):
    """Trains, repeats, resumes exactly, tests, loads and plots, with no global random state."""
    task, settings = CASES[case]
    settings = settings | {"evaluate_every": 120, "keep_checkpoints": 0}
    own = {"agent": Bandit} if case == "own" else {}
    states = random.getstate(), np.random.get_state()[1], torch.get_rng_state()  # noqa: NPY002
    (process,) = hac.train(task, out="whole", steps=360, **settings)["processes"]
    assert random.getstate() == states[0] and torch.equal(torch.get_rng_state(), states[2])
    assert (np.random.get_state()[1] == states[1]).all()  # noqa: NPY002
    assert process["steps"] == 360 and Path(process["checkpoint"]).is_absolute()

    for steps in (120, 240, 360):
        hac.train(task, out="parts", steps=steps, **settings)
    assert metrics("parts") == metrics("whole") and len(metrics("whole")) == 3
    assert checkpoints("parts") == checkpoints("whole")
    first, *_, last = (hac.load(path, **own).agent for path in sorted(Path("whole").glob("[A-Z]*")))
    assert weights(first) != weights(last)
    hac.train(task, out="other", steps=120, seed=1, **settings)
    assert metrics("other")[0] != metrics("whole")[0]

    before = {path: path.read_bytes() for path in Path("whole").rglob("*") if path.is_file()}
    score = hac.test("whole", episodes=3, task=task, **own)
    assert score["episodes"] == 3 and (score["success_rate"] is None) == (task not in WITH_GOALS)
    assert score == hac.test("whole", episodes=3, task=task, **own)
    assert all(path.read_bytes() == content for path, content in before.items())

    environment = (
        gymnasium.make("hac/Pendulum-v0") if task == "pendulum" else load_task(task).make()
    )
    environment.step(hac.load("whole", **own).act(environment.reset(seed=0)[0]))
    assert cli("plot", "whole", "other", "--out", "curves.png")[0] == 0


def weights(agent):
    from hac.learn import snapshot

    return [array.tobytes() for array in snapshot.capture(agent, snapshot.WEIGHTS).arrays.values()]


@pytest.mark.parametrize("layers", [2, *(pytest.param(k, marks=pytest.mark.slow) for k in (1, 3))])
def test_hac_learns_in_seconds(layers):
    hac.train(SLIDER, layers=layers, steps=2400, evaluate_every=800, width=32, threads=1, out="run")
    assert hac.test("run")["success_rate"] >= 0.9


@pytest.mark.slow
@pytest.mark.parametrize("hindsight", [0.75, 0])
def test_the_sparse_reward_is_learned_with_hindsight_and_not_without(hindsight):
    settings = {"preset": "sparse", "hindsight_share": hindsight, "evaluate_every": 2000}
    hac.train(SLIDER, layers=1, steps=4000, width=32, batch_size=128, out="run", **settings)
    success = hac.test("run")["success_rate"]
    assert success >= 0.9 if hindsight else success <= 0.3


@pytest.mark.slow
@pytest.mark.parametrize("agent", ["sac", "hiro"])
def test_baselines_with_goals_learn_in_seconds(agent):
    quick = {
        "width": 32,
        "batch_size": 64,
        "warmup_rows": 400,
        "discount": 0.9,
        "target_rate": 0.05,
    }
    quick |= {"horizon": 3, "reach": 0.5} if agent == "hiro" else {}
    quick |= {"evaluate_every": 500, "on_evaluation": lambda row: row["success_rate"] >= 0.9}
    hac.train("Dot-v0", agent=agent, steps=8000, out="run", **quick)
    assert hac.test("run", episodes=40)["success_rate"] >= 0.7


@pytest.mark.slow
def test_sacs_fast_update_equals_autograd():
    def trained(fast):
        agent = hac.make_agent("Dot-v0", "sac", warmup_rows=60, width=16, fast_update=fast)
        worlds = load_task("Dot-v0").worlds(4, seed=0)
        for _ in range(19):
            agent.observe(worlds.step(agent.act(worlds.state, worlds.goal), meanwhile=agent.update))
        return agent.policy(4).act(worlds.state, worlds.goal), agent.tally.means()

    (fast, fast_metrics), (plain, plain_metrics) = trained(True), trained(False)
    np.testing.assert_allclose(fast, plain, atol=1e-4)
    assert fast_metrics == pytest.approx(plain_metrics, rel=1e-3) and plain_metrics["mean_q"]


def test_hiros_correction_finds_the_subgoal_that_explains_the_actions():
    agent = hac.make_agent("Dot-v0", "hiro", reach=1.0)
    agent.lower.act = lambda inputs: inputs[:, -2:]  # it heads straight for its subgoal
    places = np.linspace([0, 0], [0.6, -0.3], 4)
    states = np.hstack([places, places])[None]
    rows = {"state": states[:, :-1], "next_state": states[:, 1:]}
    rows["action"] = (places[-1] - places[:-1])[None]
    corrected = agent.corrected(np.array([[-1.0, 1.0]]), rows, np.ones((1, 3), bool))
    np.testing.assert_allclose(corrected, [[0.6, -0.3]])


def test_ppos_first_ratio_to_the_policy_that_acted_is_one():
    once = {"rollout_steps": 16, "epochs": 1, "batch_size": 128, "clip": 1e-4}
    hac.train("CartPole-v1", agent="ppo", steps=136, out="run", **once)
    assert metrics("run")[-1]["clipped_share"] == 0


class Match(gymnasium.Env):
    """See a number, and be rewarded a step later for having answered with it."""

    observation_space = gymnasium.spaces.Box(-1, 1, (3,))

    def __init__(self, discrete=False):
        self.discrete, spaces = discrete, gymnasium.spaces
        self.action_space = spaces.Discrete(2, start=-1) if discrete else spaces.Box(-1, 1, (1,))

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.seen = np.float32([self.np_random.choice([-0.6, 0.6]), 0, 0])
        return self.seen, {}

    def step(self, action):
        if self.seen[2]:
            return self.seen, -float(abs(self.seen[0] - self.seen[1])), True, False, {}
        answer = 0.6 + 1.2 * action if self.discrete else action[0]
        self.seen = np.float32([self.seen[0], answer, 1])
        return self.seen, 0.0, False, False, {}


class Pair:
    """Two players of Match, each paid the other's reward as well as its own."""

    possible_agents = ("left", "right")

    def __init__(self):
        self.games = {name: Match() for name in self.possible_agents}

    def observation_space(self, name):
        return self.games[name].observation_space

    def action_space(self, name):
        return self.games[name].action_space

    def reset(self, seed):
        games = enumerate(self.games.items())
        return {name: game.reset(seed=seed + index)[0] for index, (name, game) in games}, {}

    def step(self, actions):
        steps = [game.step(actions[name]) for name, game in self.games.items()]
        seen, rewards, *rest = (
            dict(zip(self.games, part, strict=True)) for part in zip(*steps, strict=True)
        )
        return seen, dict.fromkeys(rewards, sum(rewards.values()) / 2), *rest

    def close(self): ...


@pytest.mark.slow
@pytest.mark.parametrize(
    ("agent", "task", "settings"),
    [
        ("ddpgfd", Match, {"warmup_rows": 200, "steps": 1500}),
        ("dqn", Match, {"env": {"discrete": True}, "warmup_rows": 200, "steps": 1500}),
        ("dqn", Match, {"actions": [[-0.6], [0.0], [0.6]], "warmup_rows": 200, "steps": 1500}),
        ("ppo", Match, {"env": {"discrete": True}, "rollout_steps": 32, "steps": 3000}),
        ("ppo", Match, {"rollout_steps": 32, "steps": 7000, "learning_rate": 0.002}),
        (
            "sac",
            Match,
            {"warmup_rows": 200, "steps": 1000, "batch_size": 64, "learning_rate": 0.01},
        ),
        (
            "maddpg",
            Pair,
            {
                "warmup_rows": 200,
                "steps": 3600,
                "batch_size": 64,
                "width": 32,
                "learning_rate": 0.003,
            },
        ),
    ],
)
def test_baselines_learn_in_seconds(agent, task, settings):
    (process,) = hac.train(task, agent=agent, out="run", **settings)["processes"]
    assert process["mean_return"] > -0.15  # ignoring the number scores −0.6


@pytest.mark.parametrize(
    "settings", [{}, {"double": True, "priority_exponent": 0.6}, {"max_gradient_norm": 0.01}]
)
def test_dqns_fast_update_equals_autograd(settings):
    def trained(fast):
        agent = hac.make_agent(
            "CartPole-v1", "dqn", worlds=1, warmup_rows=50, target_every=20, width=16,
            learning_rate=0.003, last_random_rate=1, fast_update=fast, **settings,
        )  # fmt: skip
        assert bool(agent.fast) == fast
        loop, environment = hac.Loop(agent), gymnasium.make("CartPole-v1")
        for seed in range(8):
            (observation, _), reward, ended = environment.reset(seed=seed), 0.0, False
            while not ended:
                observation, reward, ended, _, _ = environment.step(loop.act(observation, reward))
            loop.end_episode(observation, reward, terminated=True)
        return agent.q_values(np.eye(4)), agent.metrics()

    (fast, fast_metrics), (plain, plain_metrics) = trained(True), trained(False)
    np.testing.assert_allclose(fast, plain, atol=1e-4)
    assert fast_metrics == pytest.approx(plain_metrics, rel=1e-3) and plain_metrics["loss"] > 0


@pytest.mark.slow
def test_dqn_learns_from_pixels():
    quick = {
        "warmup_rows": 1500,
        "exploration_steps": 1000,
        "learning_rate": 3e-3,
        "target_every": 100,
        "discount": 0.9,
        "n_step": 5,
        "batch_size": 64,
        "width": 64,
        "evaluation_episodes": 40,
        "on_evaluation": lambda row: row["mean_return"] > 0.6,
    }
    hac.train(CATCH, agent="dqn", steps=8000, evaluate_every=500, out="run", **quick)
    assert hac.test("run", task=CATCH)["mean_return"] > 0.4  # chance is about −0.5


@pytest.mark.slow
def test_atari_trains_and_resumes():
    settings = {"agent": "dqn", "worlds": 1, "warmup_rows": 50, "width": 8, "batch_size": 2}
    settings |= {"max_steps": 70, "evaluate_every": 50, "evaluation_episodes": 1}
    for out, steps in (("whole", 100), ("parts", 50), ("parts", 100)):
        hac.train("ALE/Pong-v5", out=out, steps=steps, **settings)
    assert checkpoints("whole") == checkpoints("parts")
    stored = sum(path.stat().st_size for path in Path("whole/resume_0.rows").iterdir())
    assert 7056 < stored / 100 < 7500
    worlds = load_task("ALE/Pong-v5").worlds(1, seed=0)
    frame = worlds.local.made[0].unwrapped.ale.getEpisodeFrameNumber
    before = frame()
    assert worlds.step(np.zeros(1, int)).next_state.shape == (1, 4, 84, 84)
    assert frame() - before == 4


def test_atari_rewards_are_clipped_and_lives_end_the_bootstrap_in_training_only():
    agent = hac.make_agent("ALE/Breakout-v5", "dqn", worlds=1, n_step=1, width=8)
    worlds, lost = load_task("ALE/Breakout-v5").worlds(1, seed=0), []
    for _ in range(60):
        step = worlds.step(agent.act(worlds.state, worlds.goal) * 0 + 1)
        step.reward[:] = 7
        agent.observe(step)
        lost.append(step.life_lost[0])
        assert not step.ended[0] and step.reward[0] == 7
    rows = agent.replay.own.rows()
    assert (
        any(lost) and ((rows["last_discount"] == 0) == lost).all() and (rows["return"] == 1).all()
    )


@pytest.mark.parametrize(
    ("task", "agent", "fitting"),
    [
        ("pendulum", "dqn", "hac, ddpgfd, hiro, ppo, sac"),
        ("CartPole-v1", "hac", "dqn, ppo"),
        ("CartPole-v1", "maddpg", "dqn, ppo"),
        ("simple-spread", "ppo", "maddpg"),
    ],
)
def test_the_wrong_kind_of_task_names_the_agents_that_fit(refused, task, agent, fitting):
    assert f": {fitting} (" in refused("train", task, "--agent", agent)


@pytest.mark.slow
def test_hac_takes_the_users_networks():
    def networks(layer, inputs, actions):
        def network(size, outputs):
            hidden = torch.nn.Linear(size, 7), torch.nn.LayerNorm(7), torch.nn.GELU()
            return torch.nn.Sequential(*hidden, torch.nn.Linear(7, outputs))

        return network(inputs, actions), network(inputs + actions, 1)

    for out in ("first", "second"):
        hac.train(SLIDER, networks=networks, steps=400, out=out, warmup_rows=10, batch_size=8)
    assert checkpoints("first") == checkpoints("second")
    assert metrics("first")[0]["layers"][1]["critic_loss"] > 0
    assert hac.load("first", networks=networks).agent.layers[0].learner.actor[0].out_features == 7
    with pytest.raises(hac.InputError, match="networks="):
        hac.load("first")


def test_dqn_takes_the_users_parts_and_the_users_loop():
    calls = []

    def exploration(q_values, steps, random):
        calls.append(steps)
        return random.integers(2, size=len(q_values))

    agent = hac.make_agent(
        lambda: Match(discrete=True),
        "dqn",
        worlds=1,
        warmup_rows=20,
        update_every=1,
        network=lambda shape, choices: torch.nn.Sequential(
            torch.nn.Linear(shape[0], 5), torch.nn.Tanh(), torch.nn.Linear(5, choices)
        ),
        preprocess=lambda states: states[:, [0, 2]],
        optimiser=lambda parameters: torch.optim.SGD(parameters, 0.3),
        exploration=exploration,
    )
    loop, game = hac.Loop(agent), Match(discrete=True)
    for seed in range(150):
        observation, reward, ended = game.reset(seed=seed)[0], 0.0, False
        while not ended:
            observation, reward, ended, _, _ = game.step(loop.act(observation, reward))
        loop.end_episode(observation, reward, terminated=True)
    states = np.array([[-0.6, 0, 0], [0.6, 0, 0]])
    assert calls == list(range(300))
    np.testing.assert_allclose(agent.q_values(states), [[0, -1.19], [-1.19, 0]], atol=0.15)
    assert agent.features(states).shape == (2, 5)


def test_the_paper_preset_is_the_published_recipe():
    agent = hac.make_agent("ur5-reacher", layers=3, preset="paper")
    settings, top = agent.settings, agent.layers[2]
    assert (settings.worlds, settings.horizon, settings.test_rate) == (1, 10, 0.3)
    assert settings.capacity == [4 * 1000 * 500, 4 * 100 * 500, 4 * 10 * 500]
    assert settings.noise == [0.1, 0.03, 0.03] and settings.random_rate == [0.2] * 3
    assert settings.floor == [-10] * 3 and settings.miss_penalty == [10] * 3
    assert settings.discount == [0.98] * 3 and settings.batch_size == [1024] * 3
    assert [layer.encoder.size for layer in agent.layers] == [12, 12, 9]
    assert [module.out_features for module in top.learner.actor[::2]] == [64, 64, 64, 6]
    value = top.learner._value(top.learner.critic, torch.zeros(1, 9), torch.zeros(1, 6))
    assert value.item() == pytest.approx(-0.067, abs=0.001)
    assert hac.make_agent("ur5-reacher", layers=1, preset="paper").settings.floor == [-600]


@pytest.mark.slow
def test_an_agent_from_a_plain_script_runs_in_several_processes():
    script = f"""
import numpy as np
import hac

{inspect.getsource(Bandit)}
run = hac.train("FrozenLake-v1", agent=Bandit, rate=0.5, steps=100, processes=2)
print([process["steps"] for process in run["processes"]])
"""
    Path("script.py").write_text(script)
    done = subprocess.run([sys.executable, "script.py"], capture_output=True, text=True)
    assert done.stdout == "[100, 100]\n", done.stderr
