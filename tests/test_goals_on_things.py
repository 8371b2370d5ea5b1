"""Goals on objects: where they are drawn, and which arrangements count as meeting them."""

import mujoco
import numpy as np
import pytest
from machines import blocks, gantry, thing
from scipy.spatial.transform import Rotation

import hac
from hac.catalog import load_task
from hac.runtime.scene import Scene


def tray(name="tray", x=0.1, half=0.06, joint="", floor=True, more=""):
    """Square, with walls 4 cm high around (x, 0)."""
    sides = [(half + 0.003, 0), (-half - 0.003, 0), (0, half + 0.003), (0, -half - 0.003)]
    wall = '<geom type="box" pos="{} {} 0.022" size="{} {} 0.02"/>'
    geoms = "".join(wall.format(a, b, 0.003 if a else half, 0.003 if b else half) for a, b in sides)
    geoms += f'<geom type="box" pos="0 0 0.004" size="{half} {half} 0.002"/>' * floor
    return f'<body name="{name}" pos="{x} 0 0">{joint}{geoms}{more}</body>'


def place(name, x=(-0.1, 0.1), y=(-0.1, 0.1), z=None):
    ranges = {"x": x, "y": y} | ({"z": z} if z else {})
    return "".join(f'"body.{name}.{axis}" = {list(ends)}\n' for axis, ends in ranges.items())


def task_of(goal, things="", count=0, start="", assets=""):
    model = gantry(things).replace("<worldbody>", f"<asset>{assets}</asset><worldbody>")
    return load_task(blocks(count, goal, start, model))


def succeeds(task, name, offset=(0, 0, 0), turn=(0, 0, 0), entry=0, speed=0.0):
    """Put a body's centre of mass at its goal, moved and turned (about x, y, z), and let it be."""
    worlds = task.worlds(1, 0)
    body, rotation = task.compiled.body(name), Rotation.from_euler("xyz", turn)
    at, origin = task.compiled.jnt_qposadr[body.jntadr[0]], worlds.goal[0, entry:][:3] + offset
    quaternion = rotation.as_quat(scalar_first=True)
    worlds.batch.qpos[0, at : at + 7] = *(origin - rotation.apply(body.ipos.copy())), *quaternion
    worlds.batch.qvel[0, body.dofadr[0]] = speed
    return bool(worlds.step(np.array([[0, 0, 1.0, 1, 0]])).success[0])


CORNERS = " ".join(f"{x} {y} {z}" for x in (0.2, 0.24) for y in (0, 0.04) for z in (0, 0.04))
LID = '<geom name="lid" type="box" size="0.07 0.07 0.002" pos="0.1 0 0.06"/>'
SLIDE = '<joint name="slide" type="slide" axis="0 1 0" range="0 0.15" damping="20"/>'
DRAWER = tray(joint=SLIDE, more='<site name="knob" pos="0 0.07 0.03"/>')
BAR = thing("bar", 'type="box" size="0.05 0.015 0.015"', z=0.015)
CAN = thing("can", 'type="cylinder" size="0.015 0.03"', x=-0.1, z=0.03)


@pytest.mark.parametrize("yaw", [0, np.pi / 2, np.pi])
def test_an_object_is_placed_and_judged_by_its_centre_wherever_its_origin_is(yaw):
    brick, mesh = (
        thing("brick", 'type="mesh" mesh="m"', z=0),
        f'<mesh name="m" vertex="{CORNERS}"/>',
    )
    start = place("brick", (-0.15, -0.14), (0, 0.01)) + '"body.brick.yaw" = [-3, 3]'
    task = task_of(place("brick"), brick, start=start, assets=mesh)
    worlds = task.worlds(5, 0)
    np.testing.assert_allclose(worlds.truth[:, -3:], [[-0.145, 0.005, 0.02]] * 5, atol=0.0051)
    np.testing.assert_allclose(worlds.truth[0, -3:], _centre_of_mass(worlds, "brick"), atol=1e-6)
    assert succeeds(task, "brick", turn=(0, 0, yaw))
    assert not succeeds(task, "brick", (0.03, 0, 0), (0, 0, yaw))


def _centre_of_mass(worlds, name):
    model, data = worlds.scene()
    mujoco.mj_kinematics(model, data)
    return data.body(name).xipos


def test_a_goal_is_drawn_as_written_under_a_lid_and_never_in_the_table():
    goals = (
        task_of(place("c0", (0.09, 0.11), (0, 0), (0.025, 0.027)), LID + tray(), 1, "")
        .worlds(30, 0)
        .goal
    )
    assert (abs(goals[:, 2] - 0.026) <= 0.001).all()
    heights = task_of(place("c0", z=(0, 0.1)), count=1).worlds(200, 0).goal[:, 2]
    assert heights.min() > 0.0199 and heights.max() > 0.095
    assert np.isclose(heights, 0.02).mean() == pytest.approx(1 / 3, abs=0.1)
    assert task_of(place("c0", z=(0.024, 0.1)), count=1).worlds(50, 0).goal[:, 2].min() >= 0.024


def test_no_goal_is_drawn_in_a_wall():
    wall = '<geom type="box" size="0.005 0.3 0.3" pos="0.2 0 0"/>'
    goals = task_of(place("c0", (0.1, 0.19)), wall, 1).worlds(60, 0).goal
    assert 0.175 < goals[:, 0].max() < 0.185


# A valley between two ridges, as one mesh.
VALLEY = np.array([(-0.1, 0), (0.1, 0), (0.1, 0.08), (0, 0.01), (-0.1, 0.08)])
ENDS = [(0, 1, 3), (1, 2, 3), (0, 3, 4)]
FACES = ENDS + [(c + 5, b + 5, a + 5) for a, b, c in ENDS]
FACES += [f for a in range(5) for b in [(a + 1) % 5] for f in [(a, a + 5, b), (b, a + 5, b + 5)]]
BOWL = '<mesh name="bowl" vertex="{}" face="{}"/>'.format(
    " ".join(f"{x} {y + 0.3} {z}" for y in (-0.1, 0.1) for x, z in VALLEY),
    " ".join(map(str, np.ravel(FACES))),
)


def test_goals_in_the_hollow_of_a_mesh_are_refused_with_the_cause():
    bowl, over = '<geom name="bowl" type="mesh" mesh="bowl"/>', ((-0.01, 0.01), (0.25, 0.35))
    with pytest.raises(hac.InputError, match=r"geom bowl, a concave mesh.*convex hull"):
        task_of(place("can", *over), bowl + CAN, assets=BOWL)
    for height, refused in ((0.04, True), (0.12, False)):
        goal = place("palm", *over, (height, height)).replace("body.palm", "site.grasp")
        problems = task_of(goal, bowl, assets=BOWL).diagnose().problems
        assert ("convex hull" in " ".join(problems)) == refused


@pytest.mark.parametrize(
    ("offset", "speed", "expected"),
    [
        ((0.038, -0.038, 0), 0, True),  # in a corner, far from the goal's point
        ((0.09, 0, -0.006), 0, False),  # beside it
        ((0.063, 0, 0.036), 0, False),  # on its wall
        ((0, 0, 0), 1.5, False),
    ],
)
def test_in_is_at_rest_within_the_walls_and_under_the_rim(offset, speed, expected):
    task = task_of('in = { c0 = "tray" }', tray(x=0.25), 1)
    np.testing.assert_allclose(task.worlds(1, 0).goal, [[0.25, 0, 0.026]], atol=1e-6)
    assert succeeds(task, "c0", offset, speed=speed) == expected


STAVE = (
    '<frame euler="0 0 {}"><geom type="box" size="0.002 0.017 0.02" pos="0.062 0 0.02"/></frame>'
)
STAVES = "".join(STAVE.format(turn) for turn in np.arange(12) * np.pi / 6)
PLANKS = [(0.2, 0.3, -0.215), (0.01, 0.3, 0.025)]  # half sizes, and the middle's x
HOLE = "".join(f'<geom type="box" size="{a} {b} 0.02" pos="{x} 0 0.02"/>' for a, b, x in PLANKS)
HOLE += "".join(
    f'<geom type="box" size="0.015 0.1 0.02" pos="0 {y} 0.02"/>' for y in (0.115, -0.115)
)
POST = '<geom type="box" size="0.01 0.01 0.3" pos="0.08 0 0.3"/>'


@pytest.mark.parametrize(
    ("body", "half", "floor"),
    [
        (f'<body name="tray" pos="0.1 0 0">{STAVES}</body>', 0.06, 0),  # round, with no floor
        (f'<body name="tray" pos="0.1 0 0">{HOLE}</body>', 0.015, 0),  # off a wide plate's middle
        (tray(more=POST).replace('"tray"', '"tray" euler="0 0 0.5"'), 0.06, 0.006),
        (tray(joint="<freejoint/>").replace("0.1 0 0", "0.1 0 -0.002"), 0.06, 0.004),
    ],
)
def test_the_hollow_of_any_container_is_found(body, half, floor):
    pin = thing("pin", 'type="cylinder" size="0.01 0.03"', x=-0.1, z=0.03).replace(
        "0.1 0.03", "0.35 0.03"
    )
    task = task_of('in = { pin = "tray" }', body + pin)
    np.testing.assert_allclose(task.worlds(1, 0).goal, [[0.1, 0, floor + 0.03]], atol=1e-3)
    assert task.spec.roles.objects[0].inside.half[:2] == pytest.approx([half] * 2, abs=1e-3)
    assert succeeds(task, "pin")


def test_beside_a_round_bin_is_not_in_it():
    task = task_of('in = { can = "tray" }', f'<body name="tray" pos="0.1 0 0">{STAVES}</body>{CAN}')
    assert succeeds(task, "can", (0.03, 0.03, 0)) and not succeeds(task, "can", (0.058, 0.058, 0))


def test_a_peg_counts_in_its_hole_and_not_across_it():
    task = task_of('in = { can = "tray" }\nupright = []', tray(half=0.017, floor=False) + CAN)
    assert succeeds(task, "can")
    assert not succeeds(task, "can", (0, 0, 0.027), (np.pi / 2, 0, 0))


def test_goals_in_a_drawer_are_where_its_own_goal_leaves_it_and_apart():
    goal = 'in = { c0 = "tray", c1 = "tray" }\n"joint.slide.pos" = [0, 0.15]\n'
    task = task_of(goal + '[handles]\nslide = "knob"', DRAWER, 2)
    slide, *both = np.split(goals := task.worlds(40, 0).goal, [1, 4], axis=1)
    for each in both:
        assert (abs(each[:, :2] - np.hstack([0.1 + 0 * slide, slide])) < 0.0401).all()
    assert np.ptp(slide) > 0.1 and np.linalg.norm(both[0] - both[1], axis=1).min() > 0.04
    np.testing.assert_array_equal(goals, task.spec.goal.confine(goals))


def test_the_policy_knows_where_a_loose_tray_has_started():
    start = place("tray", (0.05, 0.2), (-0.15, 0.15))
    task = task_of('in = { c0 = "tray" }', tray(joint="<freejoint/>"), 1, start)
    roles, worlds = task.spec.roles, task.worlds(5, 0)
    scene = Scene(roles.hand, roles.objects, task.spec.goal, roles.boxes, skilled=True)
    sight = scene.look(worlds.state, worlds.goal)
    trays = worlds.batch.xpos[:, task.compiled.body("tray").id, :2]
    assert np.ptp(trays, axis=0).min() > 0.04
    told = sight.solids.centres[..., :2].mean(axis=1) * roles.hand.unit
    np.testing.assert_allclose(told, trays, atol=0.002)
    sizes = sight.heights[:, 0], sight.values, sight.goals
    assert scene.is_inside(0, sight.goals[:, 0], *sizes).all() and not sight.done.any()


@pytest.mark.parametrize(("words", "fallen"), [("", False), ("upright = []", True)])
def test_what_stands_must_end_standing_unless_the_task_says_otherwise(words, fallen):
    task = task_of(place("can") + words, CAN)
    assert succeeds(task, "can", turn=(0, 0, 2))
    assert succeeds(task, "can", (0, 0, -0.015), (np.pi / 2, 0, 0)) == fallen


YAW = '"body.{}.yaw" = {{ range = [0.5, 0.5], threshold = 0.1 }}\n'
HEAD = '<geom type="box" size="0.01 0.015 0.015" pos="0.04 0 0" mass="0.2"/></body>'


@pytest.mark.parametrize(
    ("body", "counted"),
    [
        (BAR, [0.05, np.pi]),
        (BAR.replace("0.05 0.015", "0.015 0.015"), [0.05, np.pi / 2, np.pi]),
        (BAR.replace("</body>", HEAD), [0.05]),  # one end is heavier
    ],
)
def test_a_yaw_has_its_own_threshold_and_a_symmetric_turn_counts(body, counted):
    task = task_of(place("bar") + YAW.format("bar"), body)
    assert task.spec.goal.tolerance.tolist() == [0.02, 0.02, 0.02, 0.1]
    for turn in (0.05, 0.15, np.pi / 2, np.pi):
        weight = Rotation.from_euler("z", 0.5 + turn).apply(task.compiled.body("bar").ipos.copy())
        assert succeeds(task, "bar", weight, (0, 0, 0.5 + turn)) == (turn in counted)


@pytest.mark.parametrize(
    ("goal", "things", "count", "words"),
    [
        ('in = { c0 = "trey" }', tray(), 1, "no body 'trey'. Did you mean tray"),
        ('in = { c9 = "tray" }', tray(), 1, "no body 'c9'"),
        ('in = { tray = "c0" }', tray(), 1, "tray is not loose"),
        ('in = { c0 = "bar" }', BAR, 1, "bar has no hollow"),
        ('in = { c0 = "tray" }', tray(half=0.018), 1, "too small for c0: it is 0.036 by 0.036"),
        ('in = { bar = "tray" }', tray(half=0.03) + BAR, 0, "too small for bar"),
        ('in = { c0 = "tray", c1 = "tray" }', tray(half=0.03), 2, "too small for c0, c1"),
        ('in = { can = "tray" }', tray() + CAN + LID.replace("0.06", "0.046"), 0, "in geom lid"),
        ('in = { c0 = "tray" }\n' + place("c0"), tray(), 1, "Keep one"),
        (place("c0", z=(-0.2, -0.1)), "", 1, "deep in geom floor"),
        (place("c0") + 'upright = ["c7"]', "", 1, "c7 is no loose object"),
        (place("can") + YAW.format("can"), CAN, 0, "it is round"),
        (place("c0") + '"body.c0.yaw" = 1', "", 1, "its own `threshold`"),
        (place("c0") + '[handles]\nslid = "knob"', DRAWER, 1, "Did you mean slide"),
    ],
)
def test_what_cannot_be_asked_is_refused_with_its_cause(goal, things, count, words):
    with pytest.raises(hac.InputError, match=words):
        task_of(goal, things, count)


def test_a_joint_that_the_goal_does_not_name_may_have_a_handle():
    case = LID.replace("0.07 0.07", "0.07 0.11").replace("0.1 0 0.06", "0.1 0.04 0.06")
    far = '<geom type="box" size="0.1 0.1 0.1" pos="3 0 0"/>'
    goal = 'in = { c0 = "tray" }\n[handles]\nslide = "knob"'
    task = task_of(goal, DRAWER + case + far, 1, '"joint.slide.pos" = 0.02')
    # Fully open, only the outer half of it is out of its case.
    np.testing.assert_allclose(task.worlds(1, 0).goal, [[0.1, 0.02 + 0.03, 0.026]], atol=0.004)
    (block, drawer), names = task.spec.roles.objects, task.spec.state_names
    assert (drawer.goal, drawer.limits, names[drawer.place]) == (-1, [0, 0.15], "site.knob.x")
    assert names[drawer.value] == "joint.slide.pos" and block.inside.carrier == 1
    shape = [block.inside.centre, block.inside.half]
    np.testing.assert_allclose(shape, [[0.1, 0, 0.024], [0.06, 0.06, 0.018]], atol=5e-4)
    assert sorted(box.carrier for box in task.spec.roles.boxes) == [-1, 1, 1, 1, 1, 1]


def test_a_tall_object_is_held_where_the_palm_clears_its_top():
    roles = task_of(
        place("can"), thing("can", 'type="cylinder" size="0.015 0.08"', z=0.08)
    ).spec.roles
    assert roles.hand.tips == pytest.approx(0.012, abs=1e-3)
    assert roles.hand.palm == pytest.approx([0.048, 0.05, 0.015], abs=1e-3)
    assert 0.08 - roles.hand.palm[0] < roles.objects[0].grip < 0.07
    assert roles.objects[0].upright == [0, 0, 1]
