"""Imports for our own programs, which would spend a third of their start on collecting garbage."""

import atexit
import gc
import importlib
import sys


def import_for_good(module: str) -> None:
    """Torch makes some 300,000 objects that live to the end, so no collection need visit them."""
    if module in sys.modules:
        return
    gc.disable()
    try:
        importlib.import_module(module)
    finally:
        gc.freeze()
        gc.enable()
    atexit.register(gc.freeze)
