"""A command replaces its own earlier output, and nothing else."""

import os
import shutil
import signal
from pathlib import Path

import pytest
from forks import start
from toys import QUICK, SLIDER, flags

import hac
from hac.display.video import Video
from hac.task.opengl import find_backend

FILM = "test run --episodes 1 --video"
WRITERS = {
    "a.safetensors": "demos run --episodes 1 --keep-failures --out",
    "a.jsonl": "test run --episodes 1 --trace",
    **dict.fromkeys(("a.png", "a.svg", "a.pdf", "a.csv"), "plot run --out"),
    **{"a.html": "report run --out", "a.gif": FILM, "a.mp4": FILM},
    "a.onnx": "export run --out",
}


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    return hac.train(SLIDER, out=tmp_path_factory.mktemp("run"), steps=0, max_steps=2, **QUICK)


@pytest.fixture(autouse=True)
def checkpoint(original, own_folder):
    shutil.copytree(original["run"], "run")
    return Path("run", Path(original["processes"][0]["checkpoint"]).name)


@pytest.mark.parametrize("name", WRITERS)
def test_an_output_replaces_only_its_own_kind(cli, refused, checkpoint, name):
    if WRITERS[name] == FILM and not find_backend():
        pytest.skip("needs EGL or OSMesa")
    words, path = [*WRITERS[name].split(), name], Path(name)
    for other in (checkpoint, SLIDER, Path("run/metrics_0.jsonl")):
        shutil.copy(other, path)
        assert "Choose another name" in refused(*words)
        assert path.read_bytes() == other.read_bytes()
    path.write_bytes(b"")
    assert cli(*words)[0] == cli(*words)[0] == 0 and path.stat().st_size


def test_a_run_and_the_demonstrations_beside_it_spare_each_other(cli, refused):
    record = "demos", "run", "--episodes", 1, "--keep-failures", "--out"
    train = "train", SLIDER, *flags(**QUICK, steps=0, pretraining_updates=1, max_steps=2)
    for name in ("mine/demonstrations.safetensors", "other.safetensors"):
        assert cli(*record, name)[0] == 0
    assert "would replace" in refused(*train, "--demos", "other.safetensors", "--out", "mine")
    assert cli(*train, "--demos", "mine/demonstrations.safetensors", "--out", "mine")[0] == 0
    assert "Choose another name" in refused(*record, "mine/demonstrations.safetensors")


def test_a_command_that_is_told_to_end_leaves_nothing_half_written(cli, monkeypatch):
    if not find_backend():
        pytest.skip("needs EGL or OSMesa")
    append = Video._append

    def append_and_end(video, picture):
        append(video, picture)
        signal.raise_signal(signal.SIGTERM)

    monkeypatch.setattr(Video, "_append", append_and_end)
    assert cli(*FILM.split(), "a.mp4")[0] == 130 and list(Path().iterdir()) == [Path("run")]


@pytest.mark.parametrize("streams", [("stdout",), ("stdout", "stderr")])
def test_a_reader_that_has_gone_is_no_error(streams):
    reader, writer = os.pipe()
    os.close(reader)
    process = start("test", "run", "--episodes", 1, **dict.fromkeys(streams, writer))
    os.close(writer)
    assert "Error" not in (process.communicate()[1] or "") and process.returncode == 0
