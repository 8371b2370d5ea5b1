"""`hac new`, for an arm with a gripper and the things in its scene."""

import tomllib
from pathlib import Path

import numpy as np
import pytest
from machines import DRAWER, gantry, save, thing
from toys import ROOT

from hac.catalog import load_task
from hac.runtime.roles.grasp import ASKEW, HAND_ENTRIES
from hac.runtime.scene import Scene
from hac.scaffold.arms.script import Script

pytestmark = pytest.mark.slow


@pytest.fixture
def new(cli):
    def run(model, *flags):
        status, out, err = cli("new", save(model), "--kind", *flags)
        assert status == 0, err
        return out, tomllib.loads(Path("task.toml").read_text()), load_task("task.toml")

    return run


def test_light_fingers_get_a_stiffer_tie(new):
    light = gantry().replace('armature="0.2"', 'armature="0"').replace('mass="0.05"', 'mass="0.01"')
    assert "a stiffer tie" in new(light, "pick")[0]


def test_fingers_that_are_given_more_gain_open_together(new):
    arm = (ROOT / "docs" / "examples" / "arm.xml").read_text()
    out, _, task = new(arm, "pick")
    script, model = Script(task, 1), task.compiled
    above, block = script.place.copy(), script.read(task.spec.roles.objects[0].place).copy()
    script.go(np.column_stack([block[:, :2], above[:, 2]]), 12, shut=False)
    for steps, shut in ((12, False), (4, True), (1, False)):
        script.go(block, steps, shut)
    left, right = (
        script.batch.qpos[0, model.joint(f"{n}_finger").qposadr] for n in ("left", "right")
    )
    assert "ten times the gain" in out and left > 0.022 and abs(left - right) < 0.002


def test_a_bottle_longer_than_the_fingers_is_taken_by_its_top(new):
    bottle = thing("bottle", 'type="box" size="0.034 0.034 0.08" mass="0.3"', z=0.08)
    tall = gantry(bottle).replace('pos="0 0 0.22"', 'pos="0 0 0.35"')
    assert new(tall, "pick")[1]["goal"]["upright"] == ["bottle"]


def test_objects_whose_origins_lie_far_off_are_stacked(new):
    far = 'type="box" size="0.02 0.02 0.02" pos="0.3 0.2 0.02" mass="0.05"'
    scene = gantry(thing("a", far, x=-0.35, z=0) + thing("b", far, x=-0.25, z=0))
    assert new(scene, "stack")[1]["goal"]["on"] == {"b": "a"}


CHEST = """<body name="chest" pos="0.3 0.15 0">
<geom type="box" size="0.07 0.08 0.003" pos="0 0 0.06"/>
<body name="drawer"><joint name="slide" type="slide" axis="-1 0 0" range="0 0.15" damping="3"/>
<geom type="box" size="0.065 0.07 0.002" pos="0 0 0.005"/><geom size="0.012" pos="-0.14 0 0.03"/>
<geom type="box" size="0.002 0.07 0.012" pos="0.065 0 0.02"/>
<geom type="box" size="0.002 0.07 0.012" pos="-0.065 0 0.02"/>
<geom type="box" size="0.065 0.002 0.012" pos="0 0.07 0.02"/>
<geom type="box" size="0.065 0.002 0.012" pos="0 -0.07 0.02"/></body></body>
<body pos="-0.3 0.3 0.03"><joint name="button" type="slide" range="-0.01 0" stiffness="200"
damping="5"/><geom type="cylinder" size="0.015 0.005"/></body>"""


WALLS = "".join(
    f'<geom type="box" pos="{x} {y} .02" size="{0.002 if x else 0.05} {0.002 if y else 0.05} .02"/>'
    for x, y in ((0.05, 0), (-0.05, 0), (0, 0.05), (0, -0.05))
)


def test_the_hand_can_follow_a_hinged_lid_until_it_stands_open_and_pass_over_it(new):
    things = f"""<body name="bin" pos="0.15 0 0">{WALLS}<body pos="0.052 0 0.044">
    <joint name="lid" axis="0 1 0" range="0 110" damping="0.02" frictionloss="0.05"/>
    <geom type="box" size="0.052 0.05 0.003" pos="-0.052 0 0" mass="0.03"/>
    <geom size="0.012" pos="-0.095 0 0.035" mass="0.01"/></body></body>"""
    _, written, task = new(gantry(things), "put", "--into", "bin")
    (_, far), _, (_, top) = written["action"]["workspace"]
    lid = task.spec.goal_names.index("joint.lid.pos")
    assert 0.1 * task.spec.goal.tolerance[lid] == pytest.approx(0.016, rel=0.1)  # at its knob
    assert far > 0.202 + 0.035 + 0.02 and top > 0.044 + 0.104 + 0.04


@pytest.mark.parametrize(
    ("handle", "turns"), [('size="0.012"', True), ('type="box" size="0.005 0.05 0.005"', False)]
)
def test_a_knob_is_gripped_from_its_sides_and_a_bar_along_the_pull(new, handle, turns):
    task = new(gantry(CHEST.replace('size="0.012"', handle)), "put", "--into", "drawer")[2]
    roles = task.spec.roles
    scene = Scene(roles.hand, roles.objects, task.spec.goal, skilled=True)
    state = task.worlds(1, 0).state
    state[0, roles.hand.yaw :][:2] = 1, 0  # it closes along the pull
    assert (scene.look(state, None).shapes[0, 0, ASKEW - HAND_ENTRIES] > 1) == turns


def test_a_lid_that_is_no_part_of_its_bin_is_found(new):
    things = f"""<body name="bin" pos="0.2 0 0">{WALLS}</body><body pos="0.2 0 0.046">
    <joint name="lid" type="slide" axis="0 1 0" range="0 0.12" damping="3"/>
    <geom type="box" size="0.05 0.05 0.003"/><geom size="0.012" pos="0 0.03 0.025"/></body>"""
    _, written, _ = new(gantry(things), "put", "--into", "bin")
    assert list(written["handles"]) == ["lid"] and written["goal"]["joint.lid.pos"] == [0, 0]


@pytest.mark.parametrize(
    ("things", "flags"),
    [("", ["--objects", 2]), (CHEST, ["--into", "drawer"])],
    ids=["tray", "drawer"],
)
def test_a_script_can_put_things_away_in_time(new, things, flags):
    _, written, task = new(gantry(things), "put", *flags)
    script = Script(task, 1)
    batch, model, (x, y, _) = script.batch, task.compiled, written["action"]["workspace"]
    successes, step = [], script.worlds.step
    script.worlds.step = lambda actions: (made := step(actions), successes.append(made.success[0]))[
        0
    ]

    def move(here, there, lift, turn=0):
        up, way = np.array([0, 0, lift]), np.array([here, there])[:, None]
        script.go(way[0] + [0, 0, 0.1], 18, shut=0, turn=turn)
        for place, steps, shut in ((way[0], 7, 0), (way[0], 3, 1), (way[0] + up, 5, 1)):
            script.go(place, steps, shut, speed=0.7, turn=turn)
        for place, steps, shut in ((way[1] + up, 24, 1), (way[1], 6, 1), (way[1], 3, 0)):
            script.go(place, steps, shut, speed=0.7, turn=turn)
        script.go(way[1] + [0, 0, 0.1], 5, shut=0, turn=turn)

    travel = np.array([-0.135, 0, 0]) * bool(things)
    if things:
        handle = batch.site_xpos[0, model.site(written["handles"]["slide"]).id].copy()
        move(handle, handle + travel, 0)
    for name in written["goal"]["in"]:
        first = task.spec.goal_names.index(f"body.{name}.x")
        at = model.jnt_qposadr[model.body(name).jntadr[0]]
        batch.qpos[0, at + 3 : at + 7] = 1, 0, 0, 0  # square to the fingers
        move(batch.qpos[0, at : at + 3].copy(), script.worlds.goal[0, first:][:3] + travel, 0.08)
    if things:
        assert not any(successes)
        move(handle + travel, handle, 0)
        assert x[0] < -0.3 and y[1] > 0.3  # the button, in case it is wired to a lock
    script.go(script.place, 10, shut=0)
    assert any(successes) and len(successes) < written["max_steps"]
    assert set(written["goal"]["in"].values()) == {"drawer" if things else "tray"}


def test_no_object_is_drawn_where_something_stands(new):
    post = '<geom type="box" size="0.003 0.003 0.01" pos="0.03 0.04 0.01"/>'
    start = new(gantry(post + thing("cube", 'type="box" size=".02 .02 .02"')), "pick")[1]["start"]
    (left, right), (near, far) = start["body.cube.x"], start["body.cube.y"]
    assert not (left - 0.04 < 0.03 < right + 0.04 and near - 0.04 < 0.04 < far + 0.04)


def test_a_site_inside_a_drawer_is_no_handle(new):
    drawer = DRAWER.replace('size="0.03 0.05 0.01"', 'size="0.05 0.05 0.01"')
    drawer = drawer.replace("</body>", '<site name="middle" pos="0.09 0 -0.02"/></body>')
    _, written, task = new(gantry(drawer), "open")
    np.testing.assert_allclose(task.compiled.site(written["handles"]["tray"]).pos, 0)


def test_a_refusal_names_its_true_cause(refused):
    stop = '<geom name="catch" type="box" size="0.005 0.05 0.01" pos="0.295 0 0.06"/>'
    latched = gantry(DRAWER.replace("<geom ", '<geom name="front" ', 1) + stop)
    assert "geom front meets geom catch" in refused("new", save(latched), "--kind", "open")
    far = save(gantry(CHEST.replace('pos="0.3 0.15 0"', 'pos="0.9 0 0"')))
    assert "cannot point down over drawer" in refused(
        "new", far, "--kind", "put", "--into", "drawer"
    )
    assert "no hollow" in refused("new", far, "--kind", "put", "--into", "chest")
    magnet = gantry().replace(
        '<position name="g0"', '<adhesion name="magnet" body="palm" ctrlrange="0 1"/><!--'
    )
    magnet = magnet.replace("</actuator>", "--></actuator>")
    assert "magnet holds things by adhesion" in refused("new", save(magnet), "--kind", "pick")
