"""The tasks on other people's robots: what `hac new` writes, and the few lines added to some."""

import os
import re
import shutil
from pathlib import Path

import mujoco

from hac.cli import main
from hac.mjcf.copying import write_scene
from hac.mjcf.model import load, locate

HERE = Path(__file__).resolve().parent
MAZE = '''
[goal]
radius = 0.3

[maze]
body = "trunk"
cell = 1.5
map = """
{}
"""
'''
LOCK = '\n[[switch]]\nname = "latch"\nbutton = "button"\nunlocks = ["drawer"]\n'
HEADING = '"body.bar.yaw" = { range = [-3.14, 3.14], threshold = 0.1 }'
GATED = "###### #S..a# ##A### #G..## ######"
BUTTON = """<mujoco><worldbody><body name="lock" pos="0.42 0.26 0">
<geom type="box" size="0.03 0.03 0.01" pos="0 0 0.01"/><body name="button" pos="0 0 0.045">
<joint name="button" type="slide" axis="0 0 -1" range="0 0.015" stiffness="100" damping="2"/>
<geom type="cylinder" size="0.018 0.005" mass="0.02"/></body></body></worldbody></mujoco>"""


def new_task(words: str, model: str, path: Path) -> Path:
    """`words` are a kind and any further flags. `model` may end in +button, to add a lock."""
    (kind, *flags), (model, _, added) = words.split(), model.partition("+")
    model = str(HERE / model) if model.startswith("../") else os.path.expandvars(model)
    if added:
        spec = load(locate(model, HERE, model), model)
        furniture = mujoco.MjSpec.from_string(BUTTON)
        spec.worldbody.add_frame().attach_body(furniture.worldbody.bodies[0], "", "")
        shutil.rmtree(path.with_suffix(".scene"), ignore_errors=True)
        write_scene(spec, folder := path.with_suffix(".scene"))
        model = str(folder / "scene.xml")
    for old in (path, path.with_suffix(".model.xml")):
        old.unlink(missing_ok=True)
    chosen = ["--kind", "arrange" if kind == "turn" else kind] * (
        kind not in ("gate", "walk", "drive", "fly")
    )
    if main(["new", model, "--out", str(path), *chosen, *flags]):
        raise SystemExit(f"hac new failed on {model}")
    if kind == "gate":  # with four times as long as a walk in the open
        text = re.sub(r"^\[goal\].*?(?=^\[|\Z)", "", path.read_text(), flags=re.M | re.S)
        text = re.sub(r"(?<=max_steps = )\d+", lambda steps: str(4 * int(steps[0])), text)
        path.write_text(text + MAZE.format(GATED.replace(" ", "\n")))
    if added:  # the drawer starts and ends locked
        path.write_text(path.read_text().replace("[goal]\n", '[goal]\n"switch.latch" = 0\n') + LOCK)
    if kind == "turn":
        path.write_text(path.read_text().replace("[goal]\n", f"[goal]\n{HEADING}\n"))
    return path
