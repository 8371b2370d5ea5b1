"""`hac new`, for an arm with a gripper and the things in its scene."""

import tomllib
from pathlib import Path

import numpy as np
import pytest
from machines import DRAWER, gantry, save, thing

from hac.catalog import load_task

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


def test_a_bottle_longer_than_the_fingers_is_taken_by_its_top(new):
    bottle = thing("bottle", 'type="box" size="0.034 0.034 0.08" mass="0.3"', z=0.08)
    tall = gantry(bottle).replace('pos="0 0 0.22"', 'pos="0 0 0.35"')
    assert new(tall, "pick")[2].spec.goal_names[0] == "body.bottle.x"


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
    magnet = gantry().replace(
        '<position name="g0"', '<adhesion name="magnet" body="palm" ctrlrange="0 1"/><!--'
    )
    magnet = magnet.replace("</actuator>", "--></actuator>")
    assert "magnet holds things by adhesion" in refused("new", save(magnet), "--kind", "pick")
