"""The tasks on MuJoCo Menagerie's robots: what `hac new` writes, unedited but for the maze."""

import re
from pathlib import Path

from hac.cli import main

MAZE = '''
[goal]
radius = 0.3

[maze]
body = "trunk"
cell = 1.5
map = """
#####
#S..#
###.#
#G..#
#####
"""
'''
MAZE_SECONDS = 3  # times those of a walk in the open


def new_task(kind: str, model: str, path: Path) -> Path:
    path.unlink(missing_ok=True)
    if main(["new", model, "--out", str(path), *["--kind", "push"] * (kind == "push")]):
        raise SystemExit(f"hac new failed on {model}")
    if kind == "maze":
        text = re.sub(r"^\[goal\].*?(?=^\[|\Z)", "", path.read_text(), flags=re.M | re.S)
        text = re.sub(
            r"(?<=max_steps = )\d+", lambda steps: str(MAZE_SECONDS * int(steps[0])), text
        )
        path.write_text(text + MAZE)
    return path


def disturbed(path: Path) -> Path:
    """The same task with one step of delay, and masses off by up to a fifth."""
    other = path.with_suffix(".disturbed.toml")
    other.write_text(path.read_text() + "\n[randomise]\ndelay = [1, 1]\nmass = [0.8, 1.2]\n")
    return other
