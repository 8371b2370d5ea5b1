"""World 0 and its goals in MuJoCo's passive viewer, in real time."""

import os
import subprocess
import sys
import threading
import time
from typing import Any

from hac.display.chart import chart_of
from hac.display.markers import aims
from hac.errors import InputError
from hac.task.stage import Stage
from hac.task.task import Task
from hac.task.worlds import Step, Worlds

TRIAL = """
import glfw
assert glfw.init()
glfw.window_hint(glfw.VISIBLE, False)
assert glfw.create_window(8, 8, "", None, None)
"""


class Viewer:
    """A Watcher. Closing its window ends a test, and lets training go on at full speed."""

    def __init__(self, task: Task, stop_when_closed: bool = True) -> None:
        import mujoco.viewer

        _require_display(mujoco.viewer)
        self.task, self.stop_when_closed, self.stage = task, stop_when_closed, Stage(task)
        before = set(threading.enumerate())
        self.window = mujoco.viewer.launch_passive(
            self.stage.model, self.stage.data, show_left_ui=False, show_right_ui=False
        )
        self.threads = set(threading.enumerate()) - before
        with self.window.lock():
            self.stage.aim_camera(self.window.cam)
        self.due = time.monotonic()

    def __call__(self, worlds: Worlds, actor: Any, step: Step) -> None:
        if not self.window.is_running():
            if self.stop_when_closed:
                raise KeyboardInterrupt
            return
        with self.window.lock():
            seconds = self.stage.follow(worlds)
            self.window.user_scn.ngeom = 0
            self.stage.draw(self.window.user_scn, aims(self.task, actor, step), step.next_state[0])
            self.stage.draw_chart(self.window.user_scn, chart_of(actor))
        self.window.sync()
        self.due = max(self.due + max(seconds, 0), time.monotonic())
        time.sleep(max(self.due - time.monotonic(), 0))

    def close(self) -> None:
        self.window.close()
        for thread in self.threads:  # the interpreter crashes if it exits while they still draw
            thread.join(timeout=10)


def _require_display(viewer: Any) -> None:
    instead = "Write a video instead: hac test WHAT --video FILE.gif"
    if sys.platform == "darwin":
        if getattr(viewer, "_MJPYTHON", None) is None:
            raise InputError("On macOS the viewer needs mjpython: run `mjpython -m hac test ...`.")
    elif sys.platform == "linux" and not {"DISPLAY", "WAYLAND_DISPLAY"} & set(os.environ):
        raise InputError(f"--show needs a display, and there is none. {instead}")
    # MuJoCo ends the whole process if it cannot open a window, so try one elsewhere first.
    elif subprocess.run([sys.executable, "-Pc", TRIAL], capture_output=True).returncode:
        raise InputError(f"--show could not open an OpenGL window on this display. {instead}")
