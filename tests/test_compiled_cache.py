"""Numba's cache only saves time, so no state of it may stop a run."""

import errno
from pathlib import Path

import numba
import numpy as np
import pytest

from hac.learn.compiling import compiled


def double(values):
    values[0] *= 2


def runs_from_the_cache():
    kernel, values = compiled(double), np.ones(1)
    kernel(values)
    assert values[0] == 2
    return bool(kernel.stats.cache_hits)


@pytest.fixture(autouse=True)
def own_cache(monkeypatch):
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(Path("cache").resolve()))


@pytest.mark.parametrize("suffix", ["nbi", "nbc"])
def test_a_damaged_cache_is_made_again(suffix):
    assert not runs_from_the_cache()
    (file,) = Path("cache").rglob(f"*.{suffix}")
    content = file.read_bytes()
    middle = len(content) // 4
    file.write_bytes(content[:middle] + bytes(40) + content[middle + 40 :])
    assert [runs_from_the_cache(), runs_from_the_cache()] == [False, True]


@pytest.mark.parametrize(
    ("writer", "code"), [("tempfile.TemporaryFile", errno.EROFS), ("os.replace", errno.ENOSPC)]
)
def test_a_disk_that_is_read_only_or_full_is_done_without(monkeypatch, writer, code):
    def refuse(*_, **__):
        raise OSError(code, "cannot write")

    monkeypatch.setattr(writer, refuse)
    assert [runs_from_the_cache(), runs_from_the_cache()] == [False, False]
