"""Numba's compiler, with a cache that never stops a run. Compiling again takes only seconds."""

import pickle
import zlib
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numba
from numba.core.caching import CompileResultCacheImpl, FunctionCache
from numba.core.serialize import dumps


class Checksummed(CompileResultCacheImpl):
    """Damaged machine code would crash the process, where nothing could catch it."""

    def reduce(self, result: Any) -> tuple[int, bytes]:
        content = dumps(super().reduce(result))
        return zlib.crc32(content), content

    def rebuild(self, context: Any, entry: tuple[int, bytes]) -> Any:
        if zlib.crc32(entry[1]) != entry[0]:
            raise ValueError("the cache is damaged")
        return super().rebuild(context, pickle.loads(entry[1]))


class OptionalCache(FunctionCache):
    _impl_class = Checksummed

    def load_overload(self, signature: Any, context: Any) -> Any:
        try:
            return super().load_overload(signature, context)
        except Exception:  # a damaged pickle may raise anything
            with suppress(OSError):
                self.flush()  # so that a sound entry can be saved
            return None

    def save_overload(self, signature: Any, result: Any) -> None:
        with suppress(Exception):  # the disk is full, or the damage could not be removed
            super().save_overload(signature, result)


def compiled(function: Callable[..., None]) -> Any:
    kernel = numba.njit(nogil=True, error_model="numpy")(function)
    with suppress(RuntimeError, OSError):  # no folder can be written
        kernel._cache = OptionalCache(function)
    return kernel
