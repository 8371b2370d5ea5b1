"""Evaluating in a helper while training goes on changes no result, and slow commands say so."""

import os
import re
import select
import shutil
import signal
import termios
import threading
from concurrent.futures import wait
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from forks import start
from toys import QUICK, SLIDER, Dot, checkpoints, metrics

import hac
from hac.hierarchy.agent import HAC
from hac.runs.evaluator import Evaluator
from hac.runs.trainer import Trainer

BRIEF = QUICK | {"steps": 800, "evaluate_every": 200, "keep_checkpoints": 0}


@pytest.fixture
def overlap(monkeypatch):
    """Every evaluation but the first goes to a helper, which lets training get well ahead of it."""
    seen, joined = SimpleNamespace(rounds=0, steps=0, meanwhile=None), threading.Event()
    begin, finish, help_, step = Evaluator.begin, Evaluator.finish, Evaluator._help, Trainer._step

    def begin_when_ready(self, *arguments):
        wait([self.opening] if self.opening else [])
        joined.clear()
        return begin(self, *arguments)

    def help_late(self, evaluation, weights):
        joined.wait()
        help_(self, evaluation, weights)

    def finish_second(self, evaluation, stop):
        joined.set()
        while self.helping and not evaluation.claimed:
            wait([self.helping], 0.001)
        seen.rounds += bool(self.helping)
        return finish(self, evaluation, stop)

    def counted_step(self):
        if self.bookmark and seen.meanwhile:
            seen.meanwhile(self)
        taken, seen.steps = step(self), self.steps
        return taken

    monkeypatch.setattr("hac.runs.evaluator.SLOW_SECONDS", 0)
    monkeypatch.setattr("hac.runs.evaluator.PATIENCE_SECONDS", np.inf)
    monkeypatch.setattr(Evaluator, "begin", begin_when_ready)
    monkeypatch.setattr(Evaluator, "_help", help_late)
    monkeypatch.setattr(Evaluator, "finish", finish_second)
    monkeypatch.setattr(Trainer, "_step", counted_step)
    return seen


def train(out, task=SLIDER, **settings):
    threads = {"alone": 1, "shared": 2}[out]
    return hac.train(task, out=out, **BRIEF | settings | {"threads": threads})["processes"][0]


def assert_same_runs():
    assert metrics("shared") == metrics("alone")
    assert checkpoints("shared") == checkpoints("alone")
    states = []
    for run in ("shared", "alone"):
        arrays, facts = hac.storage.load(Path(run, "resume_0.safetensors"), "resume")
        values = {name: value for name, value in facts["values"].items() if "seconds" not in name}
        values["rows"] = [row["checkpoint"] for row in values["rows"]]
        states.append([arrays, values, facts["tables"]])
    np.testing.assert_equal(*states)


WARM = {"warmup_rows": 40, "max_steps": 20, "steps": 240, "evaluate_every": 80}


@pytest.mark.parametrize(
    ("task", "settings"),
    [
        pytest.param(SLIDER, WARM | {"layers": 3}, marks=pytest.mark.fresh_children),
        ("point-maze", WARM | {"planner": True}),
        ("arm-tower", WARM | {"horizon": 4, "worlds": 2}),
        ("Hopper-v5", {"agent": "ppo", "rollout_steps": 8, "steps": 240, "evaluate_every": 80}),
        (SLIDER, WARM | {"agent": "sac", "updates_per_step": 0.1}),
        (SLIDER, WARM | {"agent": "hiro", "updates_per_step": 0.1}),
        (SLIDER, WARM | {"agent": "ddpgfd"}),
        (SLIDER, WARM | {"agent": "dqn", "actions": [[1, 0], [0, 1]], "test_random_rate": 0.3}),
        ("simple-spread", WARM | {"agent": "maddpg", "max_steps": 5}),
    ],
)
def test_every_agent_scores_the_same_in_a_helper(overlap, task, settings):
    for out in ("alone", "shared"):
        train(out, task, **settings)
    assert overlap.rounds == 2
    assert_same_runs()


def test_a_run_stops_where_it_met_its_target_and_resumes_from_there(overlap):
    settings = {"layers": 1, "width": 32, "depth": 2, "batch_size": 128, "capacity": 600}
    settings |= {"until_success": 0.9, "steps": 8000, "evaluate_every": 400}
    settings |= {"evaluation_episodes": 20}
    alone, shared = (train(out, **settings) for out in ("alone", "shared"))
    assert shared["target_met"] and shared["steps"] == alone["steps"] == overlap.steps - 400
    assert_same_runs()
    for out in ("alone", "shared"):
        hac.train(SLIDER, out=out, steps=alone["steps"] + 200, until_success=None, threads=1)
    assert_same_runs()


def test_on_evaluation_stops_a_run_at_the_step_that_it_heard_of(overlap):
    for out in ("alone", "shared"):
        train(out, on_evaluation=lambda row: row["steps"] == 400)
    assert overlap.steps == 600
    assert_same_runs()
    for out in ("alone", "shared"):
        with pytest.raises(ZeroDivisionError):
            train(out, steps=1200, on_evaluation=lambda row: 0 / (row["steps"] - 800))
    assert overlap.steps == 1000
    assert_same_runs()


@pytest.mark.parametrize("last", [200, 400])
def test_slow_training_has_its_first_evaluation_in_the_helper_too(overlap, monkeypatch, last):
    monkeypatch.setattr("hac.runs.evaluator.PATIENCE_SECONDS", -1)
    for out in ("alone", "shared"):
        train(out, on_evaluation=lambda row: row["steps"] == last)
    assert (overlap.rounds, overlap.steps) == (last // 200, last + 200)
    assert_same_runs()


def test_thrown_away_training_is_not_counted(overlap):
    def dawdle(trainer):
        trainer.seconds["train"] += 1000

    overlap.meanwhile = dawdle
    assert train("shared", on_evaluation=lambda row: row["steps"] == 400)["train_seconds"] < 1000
    overlap.meanwhile = None
    assert train("shared")["train_seconds"] < 1000


def test_a_signal_during_an_evaluation_changes_nothing(overlap):
    def interrupt(trainer):
        if trainer.steps == 480:
            signal.raise_signal(signal.SIGINT)

    overlap.meanwhile = interrupt
    with pytest.raises(KeyboardInterrupt):
        train("shared")
    overlap.meanwhile = None
    for out in ("alone", "shared"):
        train(out)
    assert_same_runs()


def test_an_error_in_training_counts_only_if_the_run_gets_that_far(overlap):
    def fail(trainer):
        raise hac.RunError("It broke.")

    overlap.meanwhile = fail
    assert train("shared", on_evaluation=lambda row: row["steps"] == 400)["steps"] == 400
    with pytest.raises(hac.RunError, match="It broke"):
        train("shared", steps=1000)
    train("alone")
    assert_same_runs()


def test_a_helper_that_dies_is_done_without(overlap):
    overlap.meanwhile = lambda trainer: trainer.evaluator.helper.process.kill()
    for out in ("alone", "shared"):
        train(out)
    assert overlap.rounds == 1
    assert_same_runs()


def test_a_helper_does_not_play_a_task_that_has_been_edited_meanwhile(overlap):
    for suffix in (".toml", ".xml"):
        shutil.copy(SLIDER.with_suffix(suffix), ".")
    train("alone", "slider.toml")

    def edit(row):
        Path("slider.toml").write_text(SLIDER.read_text().replace("0.04", "5"))

    train("shared", "slider.toml", on_evaluation=edit)
    assert_same_runs()


def networks(layer, inputs, actions):
    return torch.nn.Linear(inputs, actions), torch.nn.Linear(inputs + actions, 1)


@pytest.mark.parametrize(
    "own",
    [
        {"agent": type("Mine", (HAC,), {})},
        {"networks": networks},
        {"task": Dot, "max_steps": 9},
        {"task": "Dot-v0"},
    ],
)
def test_users_code_stays_in_its_own_process(overlap, own):
    train("shared", steps=80, evaluate_every=40, **own)
    assert overlap.rounds == 0


def test_slow_commands_show_progress_and_quick_ones_do_not(cli, monkeypatch):
    test = "test", "pendulum", "--episodes", 20, "--json"
    assert "hac test:" not in cli(*test)[2]
    monkeypatch.setattr("hac.cli.messages.QUIET_SECONDS", 0)
    monkeypatch.setattr("hac.cli.messages.SECONDS_BETWEEN_LINES", 0.001)
    _, out, err = cli(*test)
    assert re.search(r"hac test: \d+ of 20 episodes", err) and out.startswith("{")
    assert "hac check: playing at random" in cli("check", SLIDER)[2]
    assert "hac new: " in cli("new", SLIDER.with_suffix(".xml"))[2]

    reader, writer = os.openpty()
    termios.tcsetwinsize(writer, (24, 120))
    command, screen = start("test", "pendulum", "--episodes", 10**6, stderr=writer), b""
    written_over = re.compile(rb"\rhac test: [^\n]*\rhac test: ")
    while not written_over.search(screen) and select.select([reader], [], [], 60)[0]:
        screen += os.read(reader, 4096)
    command.kill()
    command.communicate()
    os.close(reader), os.close(writer)
    assert written_over.search(screen)
