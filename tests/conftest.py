import copy
import gc
import hashlib
import math
import mmap
import os
import pickle
from contextlib import nullcontext
from functools import lru_cache
from pathlib import Path
from types import SimpleNamespace

import gymnasium
import mujoco
import numpy as np
import pytest
from filelock import FileLock
from forks import fork_children
from hypothesis import settings
from toys import SLIDER

from hac.catalog import builtin_tasks
from hac.runs.cores import steady_libraries
from hac.task.survey import survey

gc.set_threshold(100_000)  # the tests import much, and make little cyclic garbage
settings.register_profile("quick", derandomize=True, deadline=None, database=None, max_examples=30)
settings.load_profile("quick")

# Child processes would each start a pool of threads that they never use.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

# `make quick` leaves out these files and tests, and those that are marked `slow`.
SLOW = ("display", "docs", "export", "new_copies", "planner", "releases", "new_tasks", "runs")
SLOW += ("slurm", "helper_evaluation", "lockstep_gives_the_rows_of_the_recursion")


def pytest_itemcollected(item):
    if {item.path.stem, item.name} & {f"test_{name}" for name in SLOW}:
        item.add_marker("slow")


@pytest.fixture(autouse=True, scope="session")
def one_thread():
    """Finding the libraries' thread pools takes longer than many a test, so it is done once."""
    with steady_libraries(), pytest.MonkeyPatch.context() as patch:
        patch.setattr("hac.runs.cores.threadpool_limits", nullcontext)
        yield


def pytest_collection_finish():
    gc.freeze()  # or every full collection walks through all that torch has imported


@pytest.fixture(autouse=True, scope="session")
def buffers_left_to_the_system():
    """Tests use a corner of each, and under the Makefile's settings glibc would clear it all."""

    def zeros(shape, kind):
        size = math.prod(shape) * np.dtype(kind).itemsize
        return np.ndarray(shape, kind, mmap.mmap(-1, size or 1, access=mmap.ACCESS_COPY))

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("hac.learn.table.np", SimpleNamespace(**vars(np) | {"zeros": zeros}))
        yield


@pytest.fixture(autouse=True, scope="session")
def surveys_made_once(tmp_path_factory):
    """The random rollouts of a task that no test edits are always the same, and take seconds."""
    folder = tmp_path_factory.getbasetemp()
    folder = folder.parent if "PYTEST_XDIST_WORKER" in os.environ else folder  # which all share

    def remembered(task, **how):
        if task.name not in (*builtin_tasks(), *gymnasium.registry, str(SLIDER)):
            return survey(task, **how)
        key = repr((task.name, task.options, task.spec, how))
        path = folder / f"survey-{hashlib.sha256(key.encode()).hexdigest()}"
        with FileLock(f"{path}.lock"):
            if not path.exists():
                path.write_bytes(pickle.dumps(survey(task, **how)))
        return pickle.loads(path.read_bytes())

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("hac.gym.guessing.survey", remembered)
        yield


@pytest.fixture(autouse=True, scope="session")
def models_compiled_once():
    """Each copy of a Gymnasium robot compiles its meshes and textures anew."""
    compile_model, made = mujoco.MjModel.from_xml_path, {}
    compile_text = mujoco.MjModel.from_xml_string

    def remembered(name, *assets):
        path = Path(name).resolve()
        if assets or path.is_relative_to(Path.cwd()):  # a test's own files may change
            return compile_model(name, *assets)
        key = path.parent, path.read_bytes()
        if key not in made:
            made[key] = compile_model(name)
        return copy.copy(made[key])

    @lru_cache(2)  # each takes 300 MB, which every later fork would have to map
    def with_assets(xml, assets):
        return compile_text(xml, dict(assets))

    def remembered_text(xml, assets=None):
        return copy.copy(with_assets(xml, (*assets.items(),))) if assets else compile_text(xml)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(mujoco.MjModel, "from_xml_path", staticmethod(remembered))
        patch.setattr(mujoco.MjModel, "from_xml_string", staticmethod(remembered_text))
        yield


@pytest.fixture(autouse=True)
def forked_children(request, monkeypatch):
    if not request.node.get_closest_marker("fresh_children"):
        fork_children(monkeypatch)


@pytest.fixture(autouse=True)
def no_progress(monkeypatch):
    """Or what a command prints would depend on how busy the machine is."""
    monkeypatch.setattr("hac.cli.messages.QUIET_SECONDS", 3600)


@pytest.fixture(autouse=True)
def brief_trials(monkeypatch):
    """The models here diverge at once or never, and most of `hac new` would go on waiting."""
    monkeypatch.setattr("hac.scaffold.trial.RANDOM_STEPS", 25)


@pytest.fixture(autouse=True)
def own_folder(tmp_path, monkeypatch):
    """Each test runs in an empty folder, which need not outlast a power cut."""
    monkeypatch.setattr(os, "fsync", lambda descriptor: None)
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def cli(capfd):
    """Runs the program in this process, and gives its status, stdout and stderr."""
    from hac.cli import main

    def run(*words):
        capfd.readouterr()
        try:
            status = main([str(word) for word in words])
        except SystemExit as exit:
            status = exit.code
        return (status, *capfd.readouterr())

    return run


@pytest.fixture
def refused(cli):
    """Runs the program, requires exit status 2, and gives the message."""

    def run(*words):
        status, out, err = cli(*words)
        assert (status, out) == (2, ""), err
        assert "Traceback" not in err
        return err

    return run
