"""Runs that lose nothing: real processes, real signals and real files."""

import json
import os
import resource
import shutil
import signal
import subprocess
import termios
import time
from pathlib import Path

import numpy as np
import pytest
import torch
from filelock import FileLock
from forks import start
from toys import QUICK, SLIDER, Dot, checkpoints, evaluations, flags, metrics, wait_for

import hac
from hac.catalog import load_task
from hac.launch.sweep import expand, sweep
from hac.runs.job import prepare
from hac.store.folder import RunFolder

SETTINGS = QUICK | {"evaluate_every": 560, "steps": 12 * 560, "capacity": 1500}
TRAIN = ["train", SLIDER, *flags(**SETTINGS, save_every=0.01)]


@pytest.fixture(scope="module")
def undisturbed(tmp_path_factory):
    """A lone run with seed 1."""
    return Path(hac.train(SLIDER, seed=1, out=tmp_path_factory.mktemp("run"), **SETTINGS)["run"])


def brief(out="run", **settings):
    return hac.train(SLIDER, out=out, **QUICK | {"steps": 400, "evaluate_every": 200} | settings)


def test_signals_at_any_moment_change_nothing(undisturbed, cli):
    for count, number in ((2, signal.SIGKILL), (4, signal.SIGINT), (7, signal.SIGTERM)):
        process = start(*TRAIN, "--seed", 1, "--out", "run")
        wait_for(lambda count=count: evaluations("run") >= count)
        process.send_signal(number)
        _, err = process.communicate(timeout=60)
        assert process.returncode == (-9 if number == signal.SIGKILL else 130), err
        assert "Traceback" not in err
    status, _, err = cli("train", SLIDER, "--out", "run")  # stored settings win over defaults
    assert status == 0 and int(err.split("from step ")[1].split(".")[0].replace(",", "")) >= 7 * 560
    assert metrics("run") == metrics(undisturbed)
    assert checkpoints("run") == checkpoints(undisturbed)


def children(process):
    found = subprocess.run(["pgrep", "-P", str(process.pid)], capture_output=True, text=True)
    return [int(number) for number in found.stdout.split()]


def is_alive(pid):
    state = subprocess.run(["ps", "-o", "stat=", "-p", str(pid)], capture_output=True, text=True)
    return bool(state.stdout.strip()) and "Z" not in state.stdout


def test_processes_die_with_their_parent_and_match_lone_runs(undisturbed, cli, refused):
    parent = start(*TRAIN, "--processes", 2, "--out", "run", "--steps", 10**7)
    wait_for(lambda: evaluations("run"))
    workers = children(parent)
    parent.kill()
    parent.communicate()
    assert workers and wait_for(lambda: not any(map(is_alive, workers)), seconds=20)

    status, out, _ = cli(*TRAIN, "--processes", 2, "--out", "run", "--json")
    assert status == 0
    assert [(each["num"], each["seed"]) for each in json.loads(out)["processes"]] == [
        (0, 0),
        (1, 1),
    ]
    lone, second = metrics(undisturbed), metrics("run", 1)
    assert [row | {"checkpoint": 0} for row in second] == [row | {"checkpoint": 0} for row in lone]
    assert "HAC_1-" in hac.test("run", process=1, episodes=1)["checkpoint"]


def test_a_second_trainer_is_refused_and_ctrl_c_saves_every_process(refused):
    parent = start(*TRAIN, "--processes", 2, "--out", "run", "--steps", 10**7)
    try:
        wait_for(lambda: evaluations("run"))
        assert "another trainer" in refused(*TRAIN, "--out", "run", "--retrain")
    finally:
        parent.send_signal(signal.SIGINT)
        _, err = parent.communicate(timeout=60)
    assert parent.returncode == 130 and "Traceback" not in err
    assert not Path("run.old-1").exists()


def test_one_crash_does_not_stop_the_others(cli):
    brief(processes=1)
    Path("run/resume_1.safetensors").write_bytes(b"rubbish")
    status, out, err = cli(
        "train", SLIDER, "--out", "run", "--processes", 2, "--steps", 800, "--json"
    )
    first, second = json.loads(out)["processes"]
    assert status == 1 and first["steps"] == 800 and "resume_1.safetensors" in second["error"]
    assert "Process 1 of" in err


def test_a_full_disk_keeps_the_last_good_state(undisturbed):
    hac.train(SLIDER, seed=1, out="run", **SETTINGS | {"steps": 3 * 560})

    def little_room():
        resource.setrlimit(resource.RLIMIT_FSIZE, (60_000, 60_000))

    process = start(*TRAIN, "--out", "run", preexec_fn=little_room)
    _, err = process.communicate(timeout=120)
    assert process.returncode == 1 and "Could not write" in err and "Traceback" not in err
    assert not list(Path("run").rglob("*.partial"))
    hac.train(SLIDER, out="run")
    assert checkpoints("run") == checkpoints(undisturbed)


def test_buffers_are_saved_in_increments_and_old_segments_go():
    brief(capacity=300, updates_per_step=0.01)
    first = {path: path.stat().st_mtime_ns for path in Path("run/resume_0.rows").iterdir()}
    brief(steps=600)
    assert all(path.stat().st_mtime_ns == time for path, time in first.items())
    brief(steps=4800, evaluate_every=10**6)
    assert not any(path.exists() for path in first)


def test_an_environment_that_does_not_repeat_is_warned_of(cli):
    train = "train", "Dot-v0", "--out", "run", "--env", "oddity=unseeded", *flags(**QUICK)
    assert cli(*train, "--steps", 80)[0] == 0
    status, _, err = cli(*train, "--steps", 400)
    assert status == 0 and "did not repeat" in err


def test_a_nan_loss_stops_the_run_and_keeps_the_last_checkpoint():
    class Spoils(torch.nn.Linear):
        def forward(self, inputs):
            spoiled = Path("run/metrics_0.jsonl").stat().st_size > 0
            return super().forward(inputs) * (torch.nan if spoiled else 1)

    def networks(layer, inputs, actions):
        return torch.nn.Linear(inputs, actions), Spoils(inputs + actions, 1)

    with pytest.raises(hac.RunError, match="critic loss became nan"):
        brief(networks=networks, warmup_rows=10)
    assert len(checkpoints("run")) == 1
    assert hac.test("run", networks=networks, episodes=1)["episodes"] == 1


def test_checkpoints_are_pruned_and_test_says_which_it_took(undisturbed, cli, refused):
    rows = metrics(undisturbed)
    best = max(rows, key=lambda row: (row["success_rate"], row["steps"]))["checkpoint"]
    assert set(checkpoints(undisturbed)) == {best, *(row["checkpoint"] for row in rows[-3:])}
    number = rows[-2]["checkpoint"].split("-")[1].split(".")[0]
    for which, name in (
        ("best", best),
        ("latest", rows[-1]["checkpoint"]),
        (number, f"-{number}."),
    ):
        status, out, err = cli(
            "test", undisturbed, "--checkpoint", which, "--episodes", 2, "--json"
        )
        assert status == 0 and name in err and name in json.loads(out)["checkpoint"]
    assert number in refused("test", undisturbed, "--checkpoint", 1)


def test_the_best_checkpoint_outlives_later_ones():
    def worsening():
        game = Dot()
        game.near = lambda achieved, desired: evaluations("run") == 0
        return game

    rule = {"goal_radius": 0.1, "max_steps": 5, "steps": 400, "evaluate_every": 80}
    hac.train(worsening, out="run", keep_checkpoints=1, **QUICK, **rule)
    assert list(RunFolder("run").checkpoints(0)) == [16, 80]
    assert hac.load("run").checkpoint.name == "HAC_0-16.safetensors"


def test_evaluations_within_one_episode_keep_a_checkpoint_each():
    brief(steps=24, evaluate_every=8)
    assert [row["episodes"] for row in metrics("run")] == [0] * 3 and len(checkpoints("run")) == 3


def test_until_success_needs_a_hundred_episodes_and_steps_extend_it():
    brief(goal_threshold=5, until_success=0.9)
    assert [(row["steps"], row["evaluation_episodes"]) for row in metrics("run")] == [(200, 100)]
    assert hac.train(SLIDER, out="run")["processes"][0]["steps"] == 200
    assert hac.train(SLIDER, out="run", steps=800)["processes"][0]["steps"] == 800
    for steps in (10**6, 400):  # whether the budget that it had was larger, or the same
        brief(f"{steps}", goal_threshold=5, until_success=0.9, steps=steps)
        assert hac.train(SLIDER, out=f"{steps}", steps=400)["processes"][0]["steps"] == 400


def test_metrics_hold_what_is_promised(undisturbed):
    row = json.loads((undisturbed / "metrics_0.jsonl").read_text().splitlines()[-1])
    assert -50 <= row["train_return"] < 0 < row["train_episode_steps"] <= 50
    assert row["train_seconds"] > 0
    top = row["layers"][1]
    assert 0 <= top["goals_reached"] <= 1 and 0 < top["tested_subgoals_missed"] < 1

    # Sparse rewards are never above 0, so there the sign of a value is known.
    brief(preset="sparse", random_rate=[0.35, 0.1], steps=1200, evaluate_every=600)
    row = metrics("run")[-1]
    assert row["exploration_rate"] == 0.35
    assert all(layer["mean_q"] < 0 < layer["critic_loss"] for layer in row["layers"])


def test_changed_settings_are_refused_by_name_and_retrain_keeps_the_old_run(cli, refused):
    brief()
    before = checkpoints("run")
    for change in ("discount=0.5", "layers=3", "seed=4", "noise.above=0.3", "max_steps=9"):
        name = change.split("=")[0].split(".")[0]
        assert f"`{name}`" in refused("train", SLIDER, "--out", "run", "--set", change)
    assert "`task`" in refused("train", "pendulum", "--out", "run")
    assert cli("train", SLIDER, "--out", "run", "--retrain", "--steps", 8, "--layers", 1)[0] == 0
    assert checkpoints("run.old-1") == before and len(metrics("run")) == 1


def test_config_files_and_config_json_reproduce_a_run(cli):
    brief(layers=3, noise=[0.1, 0.2, 0.3])
    assert cli("train", "--config", "run/config.json", "--out", "copy")[0] == 0
    assert checkpoints("copy") == checkpoints("run")
    lines = [f"{name} = {value}" for name, value in QUICK.items()]
    lines += ["steps = 4e2", "evaluate_every = 200", "layers = 1", "noise = [0.1, 0.2, 0.3]"]
    Path("mine.toml").write_bytes(("\ufeff" + "\r\n".join(lines)).encode())
    assert cli("train", SLIDER, "--config", "mine.toml", "--layers", 3)[0] == 0
    assert checkpoints("models/slider-hac-k3-s0") == checkpoints("run")


def actor(run, layer):
    return hac.load(run, checkpoint="latest").agent.layers[layer].learner.actor[0].weight.detach()


def test_init_takes_chosen_layers_and_can_freeze_them(cli, refused):
    small = flags(**QUICK, worlds=2, warmup_rows=10, max_steps=20)
    assert cli("train", "ant-reacher", *small, "--steps", 60, "--out", "walker")[0] == 0
    rooms = "train", "ant-four-rooms", *small, "--init", "walker", "--seed", 1
    assert cli(*rooms, "--steps", 0, "--out", "all", "--init-layers", 0, 1)[0] == 0
    assert "Only layers [0]" in cli(*rooms, "--steps", 0, "--out", "fitting")[2]
    assert cli(*rooms, "--steps", 200, "--out", "legs", "--init-layers", 0, "--freeze", 0)[0] == 0
    assert torch.equal(actor("all", 1), actor("walker", 1))
    assert torch.equal(actor("legs", 0), actor("walker", 0))
    assert all(hac.load(run).agent.settings.recipe.wayfinding for run in ("legs", "fitting"))
    assert "does not fit" in refused("train", "pendulum", "--init", "walker")
    assert "no layer 4" in refused(*rooms, "--init-layers", 4)
    assert "does not fit pendulum" in refused("test", "walker", "--task", "pendulum")


def test_init_takes_the_layers_that_fit_and_says_so(cli):
    stored = SLIDER.parent / "format_3"
    shutil.unpack_archive(stored / "walker.tar.xz", "walker", filter="data")
    maze = stored / "robots" / "walker-maze.toml", *flags(planner=False, evaluation_episodes=1)
    status, _, err = cli("train", *maze, "--init", "walker", "--steps", 0, "--out", "run")
    assert status == 0 and "Only layers [0]" in err
    assert torch.equal(actor("run", 0), actor("walker", 0))
    assert hac.load("run").agent.settings.recipe.wayfinding


def test_init_carries_the_critics_values_on_even_into_its_own_folder(undisturbed):
    shutil.copytree(undisturbed, "run")
    brief(init="run", retrain=True, steps=400, evaluate_every=400)
    learner = hac.load("run.old-1").agent.layers[0].learner
    assert torch.equal(learner.target_critic[0].weight, learner.critic[0].weight)
    carried, first, last = (
        row["layers"][0]["mean_q"] for row in (metrics("run")[0], *metrics(undisturbed)[::11])
    )
    assert abs(carried - last) < 0.25 * abs(first - last)


def test_a_part_of_a_layers_setting_keeps_the_rest(cli):
    assert (
        cli(
            "train",
            SLIDER,
            "--out",
            "run",
            *flags(steps=0, layers=3.0, noise=0.5, **{"noise.above": 0.3}),
        )[0]
        == 0
    )
    assert hac.load("run").agent.settings.noise == [0.5, 0.3, 0.3]


def test_a_run_is_not_resumed_without_its_python_parts():
    settings = {"agent": "dqn", "out": "run", "evaluation_episodes": 1}
    hac.train("CartPole-v1", steps=8, preprocess=lambda states: -states, **settings)
    with pytest.raises(hac.InputError, match="preprocess"):
        hac.train("CartPole-v1", steps=16, **settings)


def test_a_run_resumes_after_its_files_have_moved():
    shutil.copytree(SLIDER.parent, "here", ignore=shutil.ignore_patterns("format_*"))
    hac.train("here/slider.toml", out="here/run", steps=8, **QUICK)
    Path("here").rename("there")
    assert hac.train("there/slider.toml", out="there/run", steps=16)["processes"][0]["steps"] == 16
    assert hac.test("there/run", episodes=1)["episodes"] == 1


def test_tensorboard_has_no_doubled_steps_after_a_resume():
    from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

    brief(tensorboard=True)
    for name in ("resume_0.safetensors", "resume_0.rows"):
        (shutil.copytree if name.endswith("rows") else shutil.copy)(f"run/{name}", name)
    brief(steps=800)
    shutil.rmtree("run/resume_0.rows")  # as though killed before it saved again
    for name in ("resume_0.safetensors", "resume_0.rows"):
        shutil.move(name, f"run/{name}")
    brief(steps=1000)
    events = EventAccumulator("run/tensorboard/0", purge_orphaned_data=False).Reload()
    assert [event.step for event in events.Scalars("success_rate")] == [200, 400, 600, 800, 1000]
    expected = metrics("run")[-1]["layers"][0]["mean_q"]
    assert events.Scalars("layers/0/mean_q")[-1].value == pytest.approx(expected)


SWEEP = f"""
tasks = ["{SLIDER}"]
seeds = [3]

[settings]
steps = 200
width = 8

[grid]
layers = [1, 2]
noise.bottom = [0.5]
"""


def test_a_sweep_expands_skips_what_is_finished_and_ends_with_a_table(cli):
    Path("grid.toml").write_text(SWEEP)
    status, table, _ = cli("sweep", "grid.toml")
    names = [f"slider-layers={layers}-noise.bottom=0.5-s3" for layers in (1, 2)]
    assert status == 0 and [line.split()[0] for line in table.splitlines()] == ["run", *names]
    files = list(Path("models/grid").rglob("*.safetensors"))
    times = [path.stat().st_mtime_ns for path in files]
    status, again, err = cli("sweep", "grid.toml")
    assert (status, again) == (0, table) and "2 finished" in err
    assert [path.stat().st_mtime_ns for path in files] == times
    above = hac.make_agent(SLIDER).settings.noise[1]
    assert hac.load(f"models/grid/{names[1]}").agent.settings.noise == [0.5, above] != [0.5, 0.5]


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("[1, 2]", "[1, 9]", "`layers`"),
        ("[1, 2]", "[1, 1]", "twice"),
        ("[1, 2]", "2", "must be a list"),
        ("seeds", "seed", "Did you mean seeds"),
        ("[3]", str(list(range(600))), "past the limit"),
        ("[3]\n\n[settings]", f"{list(range(500))}\n[settings]\nprocesses=1000", "past the limit"),
    ],
)
def test_a_sweep_is_checked_whole_before_any_of_it_starts(refused, old, new, cause):
    Path("grid.toml").write_text(SWEEP.replace(old, new))
    assert cause in refused("sweep", "grid.toml")
    assert not Path("models").exists()


def test_a_sweeps_processes_share_no_seed():
    Path("grid.toml").write_text(
        SWEEP.replace("[3]", "[1, 0, 9]").replace("layers = [1, 2]", "processes = [2]")
    )
    runs = [request.job.config.run for request in expand(Path("grid.toml"), Path("out"), False)]
    assert [run.seed for run in runs] == [2, 0, 9]


def test_a_sweep_holds_all_its_runs_with_a_few_open_files(monkeypatch, refused):
    Path("grid.toml").write_text(
        f'tasks = ["CartPole-v1"]\nseeds = {list(range(12))}\nsettings.agent = "ppo"'
    )
    before = len(os.listdir("/dev/fd"))  # noqa: PTH208

    def look(work, listen, at_once):
        assert (len(work), at_once) == (12, 3)
        assert len(os.listdir("/dev/fd")) < before + 5  # noqa: PTH208
        assert "another trainer" in refused(
            "train", "CartPole-v1", "--agent", "ppo", "--out", work[-1][0].folder.path
        )
        raise KeyboardInterrupt

    monkeypatch.setattr("hac.launch.start.run_side_by_side", look)
    with pytest.raises(KeyboardInterrupt):
        sweep(Path("grid.toml"), jobs=3)
    assert not [*Path().rglob(".claim*"), *Path().rglob(".held*")]


def test_on_evaluation_stops_one_process_of_several():
    heard = []

    def listen(row):
        heard.append((row["num"], row["steps"]))
        return row["num"] == 1

    run = brief(processes=2, on_evaluation=listen)
    assert [process["steps"] for process in run["processes"]] == [400, 200]
    assert sorted(heard) == [(0, 200), (0, 400), (1, 200)]


def faulty(fault):
    """Makes a dot whose step calls `fault` once the run has been evaluated."""

    class Faulty(Dot):
        def step(self, action):
            if evaluations("run"):
                fault()
            return super().step(action)

    rule = {"goal_radius": 0.15, "max_steps": 5, "steps": 160, "evaluate_every": 80}
    return hac.train(Faulty, out="run", **QUICK, **rule)


def test_a_signal_ends_a_run_whose_environment_hangs(monkeypatch):
    def hang():
        signal.raise_signal(signal.SIGTERM)
        time.sleep(20)

    monkeypatch.setattr("hac.runs.stopping.PATIENCE_SECONDS", 0.5)
    started = time.monotonic()
    with pytest.raises(KeyboardInterrupt):
        faulty(hang)
    assert time.monotonic() < started + 15
    assert faulty(lambda: None)["processes"][0]["steps"] == 160


@pytest.mark.parametrize(
    ("error", "words"),
    [
        (ConnectionResetError("no simulator"), "ConnectionResetError: no simulator"),
        (FileNotFoundError(2, "No such file", "/mesh.stl"), "^FileNotFoundError.*mesh.stl"),
        (MemoryError(), "too little memory"),
    ],
)
def test_an_error_that_is_not_ours_is_not_taken_for_a_full_disk(error, words):
    def fail(row):
        raise error

    with pytest.raises(hac.RunError, match=words):
        brief(on_evaluation=fail)
    assert brief()["processes"][0]["steps"] == 400


def test_a_deleted_checkpoint_is_made_again_or_its_loss_is_told():
    last = Path(brief()["processes"][0]["checkpoint"])
    content = last.read_bytes()
    last.unlink()
    brief()
    assert last.read_bytes() == content
    for path in Path("run").glob("*.safetensors"):
        path.unlink()
    with pytest.raises(hac.InputError, match=r"resume_0\.safetensors: is missing"):
        brief()


def test_files_that_are_open_are_left_alone_as_windows_requires(monkeypatch):
    brief()
    rename, replace, refusals = Path.rename, Path.replace, [True, True]

    def rename_if_closed(path, target):
        with FileLock(path / ".lock", timeout=0):
            return rename(path, target)

    def replace_once_read(path, target):
        if refusals and refusals.pop():
            raise PermissionError(13, "Access is denied")
        return replace(path, target)

    monkeypatch.setattr(Path, "rename", rename_if_closed)
    monkeypatch.setattr(Path, "replace", replace_once_read)
    brief(retrain=True)
    assert checkpoints("run") == checkpoints("run.old-1") and not refusals


def test_python_calls_take_what_people_pass():
    run = brief()
    score = hac.test(run, episodes=1e1, seed=np.int64(1), process=0.0)
    assert score == hac.test("run", episodes=10, seed=1)
    assert hac.load(run).checkpoint == Path(score["checkpoint"])
    assert hac.export(run, "policy.onnx").is_file()
    assert brief("next", init=run, steps=0)["processes"][0]["steps"] == 0
    for wrong in ({"episodes": 1.5}, {"episodes": "ten"}, {"seed": None}, {"video": True}):
        with pytest.raises(hac.InputError, match=next(iter(wrong))):
            hac.test(run, **wrong)
    for wrong in ({"slurm": "gpu"}, {"slurm": hac.Slurm(minutes="1:00")}, {"out": 3}):
        with pytest.raises(hac.InputError, match=next(iter(wrong))):
            brief(**wrong)


def test_a_job_for_a_cluster_needs_no_gpu_here():
    request = prepare(SLIDER, {"device": "cuda"}, "run", elsewhere=True)
    assert request.job.config.run.device == "cuda"


def test_a_terminal_gets_a_bar_for_each_process():
    reader, writer = os.openpty()
    termios.tcsetwinsize(writer, (24, 120))
    process = start(*TRAIN, "--steps", 2000, "--processes", 2, "--out", "run", stderr=writer)
    os.close(writer)
    screen = b""
    try:
        while chunk := os.read(reader, 4096):
            screen += chunk
    except OSError:  # Linux says so when the other end closes
        pass
    process.communicate()
    assert all(part in screen for part in (b"run #0", b"run #1", b"steps/s", b"success"))


def test_policy_acts_as_the_test_command_does(undisturbed):
    policy = hac.load(undisturbed)
    assert policy.subgoals == []
    worlds = load_task(SLIDER).worlds(1, seed=0)
    batched = policy.agent.policy(1)
    for _ in range(20):
        state, goal = worlds.state[0], worlds.goal[0]
        action = policy.act(
            {"observation": state[:-2], "achieved_goal": state[-2:], "desired_goal": goal}
        )
        np.testing.assert_allclose(action, batched.act(worlds.state, worlds.goal)[0], atol=1e-6)
        worlds.step(action[None])
    assert len(policy.subgoals) == 2 and (policy.subgoals[1] == goal).all()
    with pytest.raises(hac.InputError, match="achieved_goal"):
        policy.act(np.zeros(4))
