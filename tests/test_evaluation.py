"""What evaluations cost, when they stop a run, and what they report."""

import json
import logging
import runpy
from itertools import pairwise
from pathlib import Path

import gymnasium
import numpy as np
import pytest
from toys import QUICK, ROOT, SLIDER, Dot, flags, metrics

import hac
from hac.cli.summaries import of_test
from hac.runs.settings import RunSettings
from hac.runs.target import next_evaluation
from hac.store.checkpoints import Checkpoint, merit
from hac.store.folder import RunFolder
from hac.task.task import TaskOptions

RULE = {"goal_radius": 0.15, "max_steps": 25, "threads": 1}


class Homing:
    """Learns nothing. From step `from_step` on, it steers the dot home in `share` of the goals."""

    name, learned, saved = "homing", (), ("steps",)

    class Settings(hac.Settings):
        worlds: int = 1
        from_step: int = 0
        share: float = 1.0

    def __init__(self, spec, settings, seed, device):
        self.settings, self.steps = settings, 0

    def act(self, state, goal):
        able = (goal[:, :1] * 1000 % 1 < self.settings.share) & (
            self.steps >= self.settings.from_step
        )
        return np.where(able, ((goal - state[:, :2]) / 0.15).clip(-1, 1), 1.0)

    def observe(self, step):
        self.steps += len(step.state)

    def policy(self, worlds, seed):
        return hac.Reactive(self.act)

    def metrics(self):
        return {}

    update = reset = lambda *_: None


def home(out="run", task="Dot-v0", **settings):
    return hac.train(task, out=out, **{"agent": Homing} | RULE | settings)["processes"][0]


def cost(rows):
    return sum(row["evaluation_episodes"] * row["mean_steps"] for row in rows)


@pytest.mark.slow
@pytest.mark.parametrize("share", [0.0, 0.3])
def test_evaluating_for_a_target_takes_at_most_a_third(share):
    settings = {"share": share, "until_success": 0.97, "evaluate_every": 50}
    result = home(steps=2000, **settings)
    rows = metrics("run")
    assert result["target_met"] is False and 2 < len(rows) <= 21  # of 40
    assert all(cost(rows[:index]) <= row["steps"] / 2 for index, row in enumerate(rows[:-1]))
    assert rows[-1]["evaluation_episodes"] >= 20
    if not share:
        assert {row["evaluation_episodes"] for row in rows[:-1]} == {2}


@pytest.mark.slow
def test_near_misses_are_given_up_on_and_put_the_next_evaluation_off():
    home(steps=4000, share=0.8, until_success=0.97, evaluate_every=100)
    *rows, _ = metrics("run")
    assert 4 < max(row["evaluation_episodes"] for row in rows) < 50
    for index, (row, following) in enumerate(pairwise(rows), 1):
        assert following["steps"] >= min(2 * cost(rows[:index]), 1.5 * row["steps"])
    assert cost(rows) < 4000 / 2 + max(cost([row]) for row in rows)


def test_a_near_miss_holds_the_next_evaluation_up_by_only_half():
    settings = RunSettings(task="", until_success=0.9, evaluate_every=1000, steps=10**7)
    miss = {"steps": 12_000, "evaluation_episodes": 90, "mean_steps": 400}
    assert next_evaluation([miss], settings) == 18_000
    assert next_evaluation([miss | {"steps": 60_000}], settings) == 72_000  # paid for in full


@pytest.mark.slow
def test_a_good_policy_stops_at_the_first_evaluation_that_sees_it():
    result = home(from_step=1400, steps=9000, until_success=0.9, evaluate_every=500)
    assert (result["steps"], result["target_met"]) == (1500, True)
    assert [row["evaluation_episodes"] for row in metrics("run")] == [2, 2, 100]


def test_a_run_that_ends_short_of_its_target_says_so(cli):
    train = "train", SLIDER, *flags(**QUICK), "--steps", 8
    assert "short of --until-success 0.9" in cli(*train, "--until-success", 0.9)[1]
    assert json.loads(cli(*train, "--json")[1])["processes"][0]["target_met"] is False
    assert "short of" not in cli(*train, "--out", "other")[1]


def warnings(caplog):
    return [each.getMessage() for each in caplog.records if each.levelno == logging.WARNING]


def test_each_kind_of_trouble_is_said_once(caplog):
    class Troubled(Homing):
        def troubles(self):
            return {"early": f"Stuck at {self.steps}."} | (
                {"late": "100% lost."} if self.steps > 100 else {}
            )

    home(agent=Troubled, steps=300, evaluate_every=100, evaluation_episodes=1)
    assert warnings(caplog) == ["Stuck at 100.", "100% lost."]


def test_episodes_that_fail_at_once_are_warned_of(caplog):
    class Brittle(gymnasium.Wrapper):
        def step(self, action):
            seen, reward, _, truncated, info = self.env.step(action)
            return seen, reward, self.env.steps == 3, truncated, info

    brief = {"steps": 300, "evaluate_every": 100, "evaluation_episodes": 1, "share": 0.0}
    home(task=lambda: Brittle(Dot()), **brief)
    (message,) = [each for each in warnings(caplog) if "training episodes" in each]
    assert "fail within their first 5 steps" in message and "[fail]" in message
    caplog.clear()
    hac.train("Blackjack-v1", agent="dqn", steps=80, evaluation_episodes=2)  # whose games are short
    assert not warnings(caplog)


def test_an_agents_hook_chooses_the_layers_that_init_gives():
    from hac.hierarchy.agent import HAC

    class Choosy(HAC):
        @staticmethod
        def start_from(task, given, origin):
            return given | {"init_layers": [0]}

    hac.train(SLIDER, out="first", layers=3, steps=0, seed=5, **QUICK)
    for steps in (0, 8):  # the same command carries on
        hac.train(SLIDER, agent=Choosy, out="run", init="first", steps=steps, **QUICK)
    first, second = (hac.load(run).agent.layers for run in ("first", "run"))
    same = [
        all(map(np.array_equal, *(layer.learner.actor.state_dict().values() for layer in pair)))
        for pair in zip(first, second, strict=False)
    ]
    assert same == [True, False]


def test_the_best_checkpoint_has_proved_the_most():
    home(steps=50, evaluate_every=25, evaluation_episodes=10, keep_checkpoints=0)
    folder = RunFolder("run")
    rows = folder.read_metrics(0)
    for row, (rate, count) in zip(rows, [(0.92, 100), (1.0, 10)], strict=True):
        row |= {"success_rate": rate, "evaluation_episodes": count}
        found = Checkpoint.read(folder.path / row["checkpoint"])
        found.facts.success_rate, found.facts.evaluation_episodes = rate, None  # as in format 1
        found.write()
    folder.write_metrics(0, rows)
    assert hac.load("run", agent=Homing).checkpoint.name == rows[0]["checkpoint"]
    assert max(rows, key=merit) is rows[0]


class Blows(gymnasium.Wrapper):
    """Gives NaN from its fifth step."""

    def step(self, action):
        seen, *rest = self.env.step(action)
        return seen | {
            "observation": seen["observation"] * (np.nan if self.env.steps > 4 else 1)
        }, *rest


def test_diverging_never_improves_a_score():
    home(steps=0, share=0.0)
    sound = hac.test("run", agent=Homing, episodes=10)
    home("homing", steps=0)
    blowing = hac.GymnasiumTask(
        environment=lambda: Blows(Dot()), options=TaskOptions(max_steps=25, success="ever")
    )
    score = hac.test("run", agent=Homing, episodes=10, task=blowing)
    assert score["diverged_episodes"] == 10 and score["mean_return"] <= sound["mean_return"] < -20
    assert "10 diverged" in of_test(score).text
    assert hac.test("homing", agent=Homing, episodes=10, task=blowing)["success_rate"] == 0


def test_on_evaluation_hears_each_row_and_only_true_stops_the_run():
    heard, brief = [], {"steps": 100, "evaluate_every": 25, "evaluation_episodes": 1}

    def listen(row):
        heard.append((row["steps"], row["seed"]))
        row.clear()
        return np.True_ if len(heard) == 2 else 7

    assert home(on_evaluation=listen, seed=3, **brief)["steps"] == 50
    with pytest.raises(ZeroDivisionError):
        home(on_evaluation=lambda row: 1 / 0)
    assert home(on_evaluation=listen)["steps"] == 100
    assert heard == [(25, 3), (50, 3), (100, 3)]
    home("alone", seed=3, **brief)
    assert metrics("run") == metrics("alone")
    with pytest.raises(hac.InputError, match="cluster"):
        home(on_evaluation=listen, slurm=True)


def test_the_optuna_example_prunes():
    import optuna

    objective = runpy.run_path(ROOT / "docs/examples/tune.py")["objective"]
    study = optuna.create_study(direction="maximize", pruner=optuna.pruners.ThresholdPruner(0))
    study.optimize(lambda trial: objective(trial, SLIDER, 160, 80), n_trials=1)
    assert study.trials[0].state == optuna.trial.TrialState.PRUNED
    assert [row["steps"] for row in metrics("models/tune/0")] == [80]


@pytest.mark.slow
def test_wandb_gets_each_row_once_and_resumes_with_the_run(monkeypatch):
    import wandb
    from wandb.proto.wandb_internal_pb2 import Record

    for name in ("CONFIG", "CACHE", "DATA"):
        monkeypatch.setenv(f"WANDB_{name}_DIR", str(Path(name).resolve()))
    monkeypatch.setenv("WANDB_MODE", "offline")
    monkeypatch.setenv("WANDB_ERROR_REPORTING", "false")
    home(steps=25, evaluate_every=25, evaluation_episodes=1)
    try:
        home(steps=50, wandb="dots")
        home(steps=75)
    finally:
        wandb.teardown()
    files, sent = sorted(Path("run/wandb").glob("offline-*/*.wandb")), []
    assert len({file.name for file in files}) == 1  # one id
    for (
        file
    ) in files:  # a header, then records, each after 4 bytes of checksum, a length and a kind
        content = file.read_bytes()[7:]
        while content:
            size = int.from_bytes(content[4:6], "little")
            items = Record.FromString(content[7 : 7 + size]).history.item
            row = {"/".join(item.nested_key) or item.key: item.value_json for item in items}
            sent += [(int(row["_step"]), float(row["mean_return"]))] if row else []
            content = content[7 + size :]
    assert sent == [(row["steps"], row["mean_return"]) for row in metrics("run")]


@pytest.mark.parametrize(("episodes", "opening"), [(1, "1 episode: "), (2, "2 episodes: ")])
def test_the_summary_opens_with_the_number_of_episodes(cli, episodes, opening):
    assert cli("test", "pendulum", "--episodes", episodes)[1].startswith(opening)
