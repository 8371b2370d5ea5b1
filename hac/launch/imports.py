"""Imports for our own programs, which would spend a quarter of their start collecting garbage."""

import atexit
import gc
import importlib
import sys


def import_for_good(module: str) -> None:
    """What torch makes as it is imported lives to the end, so no collection need visit it."""
    if module in sys.modules:
        return
    gc.disable()
    try:
        importlib.import_module(module)
    finally:
        gc.freeze()
        gc.enable()
    atexit.register(gc.freeze)
