"""Recording demonstrations, reading them, and learning from them."""

import dataclasses
import json
from pathlib import Path

import gymnasium
import numpy as np
import pytest
from toys import QUICK, SLIDER, checkpoints, flags

import hac


def straight(start, goal, steps=12):
    """An episode of Dot-v0 that heads for its goal."""
    places, actions = [np.array(start, float)], []
    for _ in range(steps):
        actions.append(((goal - places[-1]) / 0.15).clip(-1, 1))
        places.append(places[-1] + 0.15 * actions[-1])
    rewards = (np.linalg.norm(np.array(places[1:]) - goal, axis=1) <= 0.15) - 1.0
    return hac.Episode(np.tile(places, 2), np.array(actions), rewards, goals=np.array(goal))


def lessons(count=30):
    pairs = np.random.default_rng(0).uniform(-0.8, 0.8, (count, 2, 2))
    return hac.Demonstrations(straight(*pair) for pair in pairs)


@pytest.mark.slow
@pytest.mark.parametrize("task", ["fetch-reach", "fetch-push", "fetch-pick-and-place"])
def test_scripted_experts_succeed(cli, task):
    status, out, _ = cli(
        "demos", task, "--scripted", "--episodes", 3, "--out", "d.safetensors", "--json"
    )
    assert status == 0 and json.loads(out)["teacher"]["success_rate"] == 1
    episodes = hac.Demonstrations.load("d.safetensors").episodes
    assert [len(episode.actions) for episode in episodes] == [50] * 3
    assert all(episode.rewards[-1] == 0 for episode in episodes)


@pytest.mark.slow
def test_only_successes_are_kept_unless_asked():
    noisy = {"scripted": True, "noise": 1.5, "episodes": 6, "out": "d.safetensors"}
    for keep_failures in (False, True):
        teacher = hac.record("fetch-reach", keep_failures=keep_failures, **noisy)["teacher"]
        ends = [
            episode.rewards[-1] for episode in hac.Demonstrations.load("d.safetensors").episodes
        ]
        assert len(ends) == 6 and teacher["success_rate"] < 1
        assert (min(ends) == -1) == keep_failures


def test_a_hopeless_teacher_is_given_up_on():
    hac.train(SLIDER, steps=0, out="run")
    with pytest.raises(hac.RunError, match="--keep-failures"):
        hac.record("run", out="d.safetensors")


def test_demonstrations_survive_a_file():
    lessons(3).save("d.safetensors")
    for loaded, made in zip(
        hac.Demonstrations.load("d.safetensors").episodes, lessons(3).episodes, strict=True
    ):
        np.testing.assert_equal(dataclasses.asdict(loaded), dataclasses.asdict(made))


def test_each_layer_cuts_demonstrations_at_its_own_time_scale():
    agent = hac.make_agent("Dot-v0", layers=3, horizon=2, pretraining_updates=0)
    agent.learn_from(hac.Demonstrations([straight([0, 0], [9, 0], steps=6)]))
    expected = [
        {"action": [1 / 0.15] * 6, "next_state": [1, 2, 3, 4, 5, 6], "goal": [2, 2, 4, 4, 6, 6]},
        {
            "action": [2, 3, 4, 5, 6, 6],
            "next_state": [2, 3, 4, 5, 6, 6],
            "goal": [4, 4, 4, 4, 6, 6],
        },
        {"action": [4, 5, 6, 6, 6, 6], "next_state": [4, 5, 6, 6, 6, 6], "goal": [60] * 6},
    ]
    for layer, columns in zip(agent.layers, expected, strict=True):
        layer.clear()  # which leaves the imitation buffer alone
        for name, steps in columns.items():
            np.testing.assert_allclose(layer.imitation.rows()[name][:, 0] / 0.15, steps, rtol=1e-5)


@pytest.mark.slow
def test_pretraining_alone_teaches_the_hierarchy():
    settings = {"steps": 0, "evaluation_episodes": 50}
    (taught,) = hac.train("Dot-v0", demos=lessons(), pretraining_updates=400, out="a", **settings)[
        "processes"
    ]
    (untaught,) = hac.train("Dot-v0", out="b", **settings)["processes"]
    assert untaught["success_rate"] < 0.2 and taught["success_rate"] > 0.6


@pytest.mark.parametrize(("steps", "same"), [(0, True), (400, False)])
def test_the_critic_has_a_say_only_after_pretraining(steps, same):
    settings = QUICK | {"demos": lessons(3), "pretraining_updates": 20, "steps": steps}
    actions = []
    for cloning_only in (False, True):
        hac.train("Dot-v0", out="run", retrain=True, cloning_only=cloning_only, **settings)
        actions.append(hac.load("run").agent.policy(1).act(np.zeros((1, 4)), np.ones((1, 2))))
    assert np.array_equal(*actions) == same


@pytest.mark.slow
@pytest.mark.parametrize("agent", ["hac", "ddpgfd"])
def test_a_resumed_run_does_not_need_the_file(cli, agent):
    lessons(3).save("d.safetensors")
    settings = flags(
        **QUICK, pretraining_updates=5, evaluate_every=200, warmup_rows=20, capacity=100
    )
    train = "train", "Dot-v0", "--agent", agent, "--demos", "d.safetensors", *settings
    assert cli(*train, "--out", "whole", "--steps", 400)[0] == 0
    assert cli(*train, "--out", "parts", "--steps", 200)[0] == 0
    Path("d.safetensors").unlink()
    assert cli(*train, "--out", "parts", "--steps", 400)[0] == 0
    assert cli("train", "--config", "whole/config.json", "--out", "again")[0] == 0
    assert checkpoints("parts") == checkpoints("whole") == checkpoints("again")


@pytest.mark.parametrize(
    ("field", "change", "cause"),
    [
        ("states", lambda states: states[:-1], "need 13 rows"),
        ("states", lambda states: states[:, :3], "3 entries"),
        ("goals", lambda goals: goals * np.nan, "NaN"),
        ("actions", lambda actions: actions * 3, "range at step 0"),
        ("actions", lambda actions: actions[:, 0], "shape"),
        ("rewards", lambda rewards: ["x"] * 12, "not an array of numbers"),
    ],
)
def test_faults_name_the_episode_and_the_field(field, change, cause):
    episodes = [straight([0, 0], [1, 1]) for _ in range(3)]
    setattr(episodes[2], field, change(getattr(episodes[2], field)))
    with pytest.raises(hac.InputError, match=f"episode 2: `{field}`.*{cause}"):
        hac.train("Dot-v0", demos=hac.Demonstrations(episodes))
    assert not Path("models").exists()


@pytest.mark.slow
def test_demonstrations_that_do_not_belong_are_refused(refused):
    with pytest.raises(hac.InputError, match="no episodes"):
        hac.Demonstrations([])
    hac.record("fetch-push", scripted=True, episodes=1, out="d.safetensors")
    demos = "--demos", "d.safetensors"
    assert "recorded on fetch-push" in refused("train", "fetch-pick-and-place", *demos)
    assert "ppo cannot use them" in refused("train", "fetch-push", "--agent", "ppo", *demos)


@pytest.mark.filterwarnings("ignore")  # Minari asks for an author and so on
def test_a_minari_dataset(tmp_path, monkeypatch, cli):
    import minari
    from minari.data_collector import EpisodeBuffer

    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path / "datasets"))
    environment, buffers = gymnasium.make("Dot-v0"), []
    for seed in range(2):
        seen, steps = [environment.reset(seed=seed)[0]], []
        for _ in range(25):
            action = np.float32(seen[-1]["desired_goal"] - seen[-1]["achieved_goal"]).clip(-1, 1)
            observation, *outcome, _ = environment.step(action)
            seen.append(observation)
            steps.append((action, *outcome))
        names = "actions", "rewards", "terminations", "truncations"
        columns = dict(zip(names, map(np.array, zip(*steps, strict=True)), strict=True))
        observations = {key: np.array([each[key] for each in seen]) for key in seen[0]}
        buffers.append(EpisodeBuffer(observations=observations, **columns))
    minari.create_dataset_from_buffers("dot/steer-v0", buffers, env=environment)

    for out, source in (("id", "dot/steer-v0"), ("path", tmp_path / "datasets/dot/steer-v0")):
        brief = flags(**QUICK, steps=8, pretraining_updates=1)
        assert cli("train", "Dot-v0", "--demos", source, "--out", out, *brief)[0] == 0
        episode = hac.Demonstrations.load(f"{out}/demonstrations.safetensors").episodes[1]
        np.testing.assert_array_equal(episode.actions, columns["actions"])
        np.testing.assert_array_equal(episode.states[:, 2:], observations["achieved_goal"])
