"""Bad input exits 2 before any work, naming the cause. Damaged files never give a traceback."""

import json
import re
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from toys import QUICK, SLIDER

import hac
from hac import storage
from hac.settings import parse_assignments


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("trian pendulum", "Did you mean train"),
        ("train", "Name a task"),
        ("train pendulum --layer 2", "--layer"),
        ("train ur5-reachr", "Did you mean ur5-reacher"),
        ("train FetchPush-v9", "Did you mean FetchPush-v"),
        ("train nowhere:Thing-v0", "nowhere"),
        ("train UR5-REACHER", "Did you mean ur5-reacher"),
        ("train Mine-v0", "module:Id-v0"),
        ("train pendulum --set max_steps=1e12", "`max_steps`"),
        ("train pendulum --wandb a/b", "`wandb`"),
        ("train pendulum --slurm --out run%j", "'%'"),
        ("sweep grid.toml --jobs 0", "`jobs`"),
        ("train gone.toml", "gone.toml"),
        ("train pendulum --agent dqm", "Did you mean dqn"),
        ("train pendulum --layers 6", "`layers`"),
        ("train pendulum --layers 0", "`layers`"),
        ("train pendulum --preset papre", "`preset`"),
        ("train pendulum --seed -1", "`seed`"),
        ("train pendulum --steps many", "`steps`"),
        ("train pendulum --until-success 95", "`until_success`"),
        ("train pendulum --until-success nan", "`until_success`"),
        ("train pendulum --processes 100000", "`processes`"),
        ("train pendulum --threads 0", "`threads`"),
        ("train pendulum --device tpu", "`device`"),
        ("train pendulum --set worlds=1000000", "`worlds`"),
        ("train pendulum --set capacity=1e11", "`capacity`"),
        ("train pendulum --set capacity=10", "`capacity`"),
        ("train pendulum --set discout=0.9", "Did you mean discount"),
        ("train pendulum --set discount=[0.9,0.9,0.9]", "each of the 2 layers"),
        ("train pendulum --set discount=2", "`discount"),
        ("train pendulum --set noise.middle=1", "`noise`"),
        ("train pendulum --set noise=nan", "finite"),
        ("train pendulum --set horizon", "NAME=VALUE"),
        ("train pendulum --set reach=[1,2,3]", "`reach`"),
        ("train pendulum --set subgoal.threshold=-1", "`threshold`"),
        ("train pendulum --set subgoal=3", "`subgoal`"),
        ("train pendulum --set blind=[99]", "`blind`"),
        ("train pendulum --set goal_threshold=[1,2,3]", "`threshold`"),
        ("train pendulum --set updates_per_step=", "NAME=VALUE"),
        ("train pendulum --freeze 0", "--init"),
        ("train pendulum --preset paper --layers 3 --set kept_episodes=20", "`warmup_rows`"),
        ("train pendulum --init pendulum --set width=7", "in any layer"),
        ("train hac/Pendulum-v0 --env task=mine.py", "paper's four"),
        ("train CartPole-v1 --agent dqn --set capacity=500", "`warmup_rows`"),
        ("train CartPole-v1 --agent dqn --set optimiser=rmsprop", "`optimiser`"),
        ("train pendulum --freeze 2", "`frozen`"),
        ("train pendulum --env g=9", "`env`"),
        ("train pendulum --init gone", "gone"),
        ("train pendulum --config gone.toml", "gone.toml"),
        ("train pendulum --slurm-time 5", "--slurm"),
        ("train pendulum --out /dev/null/run", "cannot be written"),
        ("train CartPole-v1 --agent ppo --layers 2", "`layers`"),
        ("train CartPole-v1 --agent ppo --until-success 0.9", "no goals"),
        ("train CartPole-v1 --agent ppo --env colour=red", "colour"),
        ("train CartPole-v1 --agent dqn --set actions=[5]", "`actions`"),
        ("test pendulm", "Did you mean pendulum"),
        ("test . ", "no checkpoint"),
        ("test pendulum --episodes 0", "`episodes`"),
        ("demos pendulum --scripted --out d", "no scripted expert"),
        ("plot .", "not a run folder"),
    ],
)
def test_refused_before_any_work(refused, words, cause):
    assert cause in refused(*words.split())
    assert not list(Path().iterdir())


@pytest.mark.skipif(torch.cuda.is_available(), reason="this machine has a GPU")
def test_a_missing_gpu(refused):
    assert "--device cpu" in refused("train", "pendulum", "--device", "cuda")


def test_a_path_never_becomes_a_line_of_a_job_script(refused):
    assert "'\\n'" in refused("train", "pendulum", "--slurm", "--out", "run\ntouch mine")
    assert not list(Path().iterdir())


def test_another_programs_config_is_left_alone(refused):
    Path("config.json").write_text('{"mine": 1}')
    assert "config.json" in refused("train", "pendulum", "--out", ".", "--retrain")
    assert Path("config.json").read_text() == '{"mine": 1}'


def test_values_as_people_type_them():
    typed = ["a=.5", "b=True", "c=1,2", "d.e = 1e3", "f=sparse", "g=none", "h=[1, -.5]", "i=e5"]
    expected = {"a": 0.5, "b": True, "c": [1, 2], "d": {"e": 1000}, "f": "sparse", "g": None}
    assert parse_assignments(typed) == expected | {"h": [1, -0.5], "i": "e5"}


def test_transposed_arrays_are_stored_truly():
    array = np.arange(6.0).reshape(2, 3).T
    storage.save(Path("file"), "test", {"array": array}, {})
    np.testing.assert_array_equal(storage.load(Path("file"), "test")[0]["array"], array)


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    """A task, a run on it, and demonstrations from that."""
    folder = tmp_path_factory.mktemp("original")
    for suffix in (".toml", ".xml"):
        shutil.copy(SLIDER.with_suffix(suffix), folder)
    hac.train(SLIDER, out=folder / "run", steps=80, **QUICK)
    hac.record(folder / "run", out=folder / "demos.safetensors", episodes=2, keep_failures=True)
    return folder


BRIEFLY = "--steps 16 --set evaluation_episodes=1"
READERS = {
    "run/HAC_0-*": "test run --episodes 1",
    "run/resume_0.safetensors": f"train {SLIDER} --out run --steps 88",
    "run/resume_0.rows/*": f"train {SLIDER} --out run --steps 88",
    "run/config.json": f"train {SLIDER} --out run --steps 88",
    "run/metrics_0.jsonl": "plot run",
    "demos.safetensors": f"train {SLIDER} {BRIEFLY} --demos demos.safetensors",
    "slider.toml": f"train slider.toml {BRIEFLY}",
}


def fresh_copy(original, pattern):
    shutil.rmtree("models", ignore_errors=True)
    shutil.rmtree("run", ignore_errors=True)
    shutil.copytree(original, ".", dirs_exist_ok=True)
    return next(Path().glob(pattern))


@pytest.mark.slow
@pytest.mark.parametrize("pattern", READERS)
@settings(max_examples=15, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(seed=st.integers(0, 10**6))
def test_damaged_files_are_named(original, cli, pattern, seed):
    path, random = fresh_copy(original, pattern), np.random.default_rng(seed)
    content = bytearray(path.read_bytes())
    place = int(len(content) * random.random() ** 3)  # mostly near the start, in the header
    if seed % 3 == 0:
        del content[place : None if seed % 2 else place + 3]
    else:
        content[place] ^= 1 << int(random.integers(8))
    path.write_bytes(content)
    status, _, err = cli(*READERS[pattern].split())
    if path.suffix == ".safetensors":
        assert status == 2 and path.name in err, err
    else:  # text may still be valid after a change
        assert status in (0, 2), err


@pytest.mark.parametrize("pattern", [name for name in READERS if name != "slider.toml"])
def test_a_newer_format_is_refused(original, refused, pattern):
    path = fresh_copy(original, pattern)
    content = path.read_bytes()
    path.write_bytes(re.sub(rb'(format\\?": )\d', rb"\g<1>%d" % (storage.FORMAT + 1), content))
    assert "Upgrade hac" in refused(*READERS[pattern].split())


@pytest.mark.parametrize(
    "pattern", ["run/resume_0.safetensors", "run/resume_0.rows/*", "run/config.json"]
)
def test_a_missing_part_is_named_and_nothing_is_overwritten(original, refused, pattern):
    path = fresh_copy(original, pattern)
    path.unlink()
    assert path.name in refused(*READERS[pattern].split())
    assert len(Path("run/metrics_0.jsonl").read_text().splitlines()) == 1


def test_a_checkpoint_cannot_name_code_to_import(original, refused):
    path = fresh_copy(original, "run/HAC_0-*")
    Path("trap.py").write_text("open('imported', 'w')")
    arrays, facts = storage.load(path, "checkpoint")
    for change in ({"agent": "trap:Agent"}, {"task": "trap:Trap-v0"}, {"task": "trap.py"}):
        storage.save(path, "checkpoint", arrays, facts | change)
        refused("test", path)
    config = json.loads(Path("run/config.json").read_text())
    config["settings"]["agent"] = "trap:Agent"
    Path("run/config.json").write_text(json.dumps(config))
    refused("train", SLIDER, "--out", "run")
    assert not Path("imported").exists()
