"""Small robots as MJCF, and tasks on them, that are quick to simulate."""

from pathlib import Path

import numpy as np

import hac
from hac.store.checkpoints import find_checkpoint

FLOOR = '<geom name="floor" type="plane" size="0 0 1"/>'


def scene(bodies, actuators="", more="", timestep=0.01):
    return f"""<mujoco><compiler angle="radian"/>
    <option timestep="{timestep}" integrator="implicitfast"/>
    <worldbody>{FLOOR}{bodies}</worldbody><actuator>{actuators}</actuator>{more}</mujoco>"""


def save(text, name="robot.xml"):
    Path(name).write_text(text)
    return name


def drone(thrust=6.0):
    spots = [(0.1, 0.1, 1), (-0.1, 0.1, -1), (-0.1, -0.1, 1), (0.1, -0.1, -1)]
    sites = "".join(f'<site name="s{n}" pos="{x} {y} 0"/>' for n, (x, y, _) in enumerate(spots))
    motors = "".join(
        f'<motor name="m{n}" site="s{n}" gear="0 0 1 0 0 {0.02 * spin}" ctrlrange="0 {thrust}"/>'
        for n, (*_, spin) in enumerate(spots)
    )
    hull = '<geom type="box" size="0.12 0.12 0.02" mass="1"/>'
    return scene(f'<body name="hull" pos="0 0 1"><freejoint/>{hull}{sites}</body>', motors)


def cart(axle="0 1 0"):
    """Two driven discs and a slippery skid. Nothing is named for what it is."""
    x, y, _ = map(int, axle.split())
    discs = "".join(
        f'<body name="b{n}" pos="{0.05 * y + side * x} {0.05 * x + side * y} 0">'
        f'<joint name="j{n}" axis="{axle}"/>'
        f'<geom type="cylinder" size="0.05 0.01" zaxis="{axle}" mass="0.2"/></body>'
        for n, side in enumerate((0.12, -0.12))
    )
    skid = f'<geom size="0.02" pos="{-0.1 * y} {-0.1 * x} -0.03" condim="1" priority="1"/>'
    hull = f'<freejoint/><geom type="box" size="0.1 0.1 0.015" mass="2"/>{skid}{discs}'
    motors = "".join(f'<motor name="a{n}" joint="j{n}" ctrlrange="-1 1"/>' for n in range(2))
    return scene(f'<body name="hull" pos="0 0 0.05">{hull}</body>', motors)


def sledge():
    joints = (
        '<joint name="a" type="slide" axis="1 0 0"/><joint name="b" type="slide" axis="0 1 0"/>'
    )
    body = f'<body name="hull" pos="0 0 0.2">{joints}<geom size="0.15" mass="5"/></body>'
    servos = "".join(f'<position name="{j}" joint="{j}" kp="500" ctrlrange="-1 1"/>' for j in "ab")
    return scene(body, servos)


def crawler(gain=30, effort=20):
    """Four legs of two joints each, splayed so that it is hard to topple."""
    legs = servos = ""
    for n, (x, y) in enumerate([(1, 1), (1, -1), (-1, 1), (-1, -1)]):
        legs += (
            f'<body pos="{0.12 * x} {0.08 * y} 0"><joint name="h{n}" axis="0 0 1" range="-1 1" '
            f'armature="0.01"/><joint name="k{n}" axis="1 0 0" range="-1 1" armature="0.01"/>'
            f'<geom type="capsule" size="0.015" fromto="0 0 0 0 {0.12 * y} -0.12" mass="0.1"/></body>'
        )
        servos += "".join(
            f'<position name="{j}{n}" joint="{j}{n}" kp="{gain}" kv="0.6" inheritrange="1" '
            f'forcerange="{-effort} {effort}"/>'
            for j in "hk"
        )
    hull = '<freejoint/><geom type="box" size="0.14 0.06 0.02" mass="2"/>'
    return scene(f'<body name="hull" pos="0 0 0.135">{hull}{legs}</body>', servos)


def gantry(things="", grip=400, tied=True):
    """Three slides and a wrist that point a parallel gripper, 8 cm wide, down at the floor."""
    fingers = "".join(
        f'<body name="f{n}" pos="0 {0.005 * side} -0.01"><joint name="f{n}" type="slide" '
        f'axis="0 {side} 0" range="0 0.04" armature="0.2"/><geom type="box" size="0.012 0.005 0.03" '
        'pos="0 0 -0.03" mass="0.05" solimp="0.98 0.999 0.001" priority="1"/></body>'
        for n, side in enumerate((1, -1))
    )
    axes = {"x": "1 0 0", "y": "0 1 0", "z": "0 0 1"}
    ranges = {"x": "-0.45 0.45", "y": "-0.45 0.45", "z": "-0.3 0.3"}
    body = (
        f'<body name="palm" gravcomp="1"><joint name="w" range="-3 3" armature="0.01"/>'
        f'<geom type="box" size="0.015 0.05 0.01" mass="0.5"/><site name="grasp" pos="0 0 -0.058"/>{fingers}</body>'
    )
    for name in "zyx":
        body = (
            f'<body name="{name}" pos="0 0 {0.22 * (name == "x")}"><joint name="{name}" type="slide" '
            f'axis="{axes[name]}" range="{ranges[name]}"/><inertial pos="0 0 0" mass="0.3" '
            f'diaginertia="0.01 0.01 0.01"/>{body}</body>'
        )
    servos = "".join(
        f'<position name="{n}" joint="{n}" kp="3000" kv="150" inheritrange="1"/>' for n in "xyz"
    )
    servos += '<position name="w" joint="w" kp="20" kv="1" inheritrange="1"/>'
    servos += "".join(
        f'<position name="g{n}" joint="f{n}" kp="{grip}" kv="{grip / 20}" inheritrange="1"/>'
        for n in range(2 - tied)
    )
    tie = '<equality><joint joint1="f1" joint2="f0"/></equality>' * tied
    text = scene(body + things, servos, tie)
    return text.replace("<option ", '<option cone="elliptic" impratio="10" ')


def thing(name, geom, x=0.1, z=0.02):
    return f'<body name="{name}" pos="{x} 0.1 {z}"><freejoint/><geom {geom}/></body>'


DRAWER = """<body name="tray" pos="0.25 0 0.1"><joint name="tray" type="slide" axis="-1 0 0"
    range="0 0.15" damping="2"/><geom type="box" size="0.03 0.05 0.01" pos="0.09 0 -0.04" mass="0.3"/>
    <geom type="box" size="0.01 0.01 0.02" mass="0.02"/></body>"""


def blocks(count=2, goal="", start="", model=None, steps=40, name="task.toml", spread=0.12):
    """A task file for the gantry, with `count` cubes. `goal` replaces a place for each."""
    names = [f"c{n}" for n in range(count)]
    boxes = "".join(
        f'[[box]]\nname = "{name}"\nsize = [0.02, 0.02, 0.02]\npos = [{0.1 * n}, 0.3, 0.02]\nmass = 0.05\n'
        for n, name in enumerate(names)
    )
    places = "".join(f'"body.{n}.{axis}" = [{-spread}, {spread}]\n' for n in names for axis in "xy")
    return save(
        f"""version = 2
model = "{save(model or gantry(), "gantry.xml")}"
substeps = 8
max_steps = {steps}
[action]
mode = "hand"
site = "grasp"
gripper = "g0"
scale = 0.025
turn = 0.2
workspace = [[-0.18, 0.18], [-0.18, 0.18], [0.017, 0.2]]
{boxes}
[start]
{places}{start}
[goal]
radius = 0.02
{goal or places}
""",
        name,
    )


TOWER = '"body.c0.x" = [-0.1, 0.1]\n"body.c0.y" = [-0.1, 0.1]\non = { c1 = "c0" }\nreleased = true'


def lively(task, out="run", **settings):
    """A run whose networks are random enough that every input shows in its actions."""
    small = {"steps": 0, "width": 16, "evaluation_episodes": 1, "threads": 1}
    hac.train(task, out=out, **small | settings)
    found, random = find_checkpoint(out), np.random.default_rng(0)
    for name, array in found.weights.arrays.items():
        if any(part in name for part in (".actor.", ".average.", ".network.")):
            array += random.normal(0, 0.15, array.shape).astype(array.dtype)
    found.write()
    return out
