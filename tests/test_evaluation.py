"""What evaluations cost, when they stop a run, and what they report."""

import json
import logging

import gymnasium
import numpy as np
import pytest
from toys import QUICK, SLIDER, Dot, flags, metrics

import hac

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


@pytest.mark.parametrize("share", [0.0, 0.8])
def test_evaluating_for_a_target_takes_at_most_a_third(share):
    settings = {"share": share, "until_success": 0.97, "evaluate_every": 100}
    result = home(steps=2000, **settings)
    rows = metrics("run")
    assert result["target_met"] is False and 2 < len(rows) < 20
    assert all(cost(rows[:index]) <= row["steps"] / 2 for index, row in enumerate(rows[:-1]))
    assert rows[-1]["evaluation_episodes"] >= 20
    if not share:
        assert {row["evaluation_episodes"] for row in rows[:-1]} == {4}


def test_a_good_policy_stops_at_the_first_evaluation_that_sees_it():
    result = home(from_step=1400, steps=9000, until_success=0.9, evaluate_every=500)
    assert (result["steps"], result["target_met"]) == (1500, True)
    assert [row["evaluation_episodes"] for row in metrics("run")] == [4, 4, 100]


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
    (message,) = warnings(caplog)
    assert "fail within their first 5 steps" in message and "[fail]" in message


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
