"""Real processes that start at once, as forks of this one, with torch already imported.

Tests of what a fresh interpreter does use `subprocess` and `toys.PROGRAM` instead.
"""

import gc
import logging
import os
import signal
import subprocess
import sys
import threading
import traceback
from types import SimpleNamespace

from tqdm import tqdm

from hac import children
from hac.cli import main


def fork(function, preexec_fn=None, **options):
    """A Popen whose child calls `function` at the point where it would have started a program."""

    def become():
        status = 1
        try:
            gc.freeze()  # or the parent's files would be closed again, under reused numbers
            os.closerange(3, 4096)
            gc.enable()
            tqdm.set_lock(threading.RLock())  # a child that is killed may be holding its parent's
            logging.root.handlers = logging.getLogger("hac").handlers = []
            signal.set_wakeup_fd(-1)
            signal.signal(signal.SIGINT, signal.default_int_handler)
            signal.signal(signal.SIGTERM, signal.SIG_DFL)
            sys.stdout, sys.stderr = (os.fdopen(each, "w", 1, closefd=False) for each in (1, 2))
            if preexec_fn:
                preexec_fn()
            status = function() or 0
        except BaseException:
            traceback.print_exc()
        finally:
            os._exit(status)

    return subprocess.Popen([sys.executable], preexec_fn=become, restore_signals=False, **options)


def start(*words, **options):
    """The program, with these arguments."""
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    return fork(lambda: main([str(word) for word in words]), **pipes | options)


def fork_children(monkeypatch):
    """hac's own workers and helpers are forked too."""
    forking = {"Popen": lambda command, **options: fork(children.begin, **options)}
    monkeypatch.setattr(children, "subprocess", SimpleNamespace(**vars(subprocess) | forking))
