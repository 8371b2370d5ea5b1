"""A base with an arm: its tasks, its ways round furniture, and its three layers."""

import re
from contextlib import closing
from pathlib import Path

import numpy as np
import onnxruntime
import pytest
from machines import lively, save
from toys import ROOT

import hac
from hac.catalog import load_task
from hac.runtime.control import Actor, Attempts
from hac.runtime.fetching import LEAD
from hac.runtime.floor import GRID, Floor
from hac.runtime.roles.carrier import DRIVING, Carrier, in_frame, wrapped
from hac.runtime.roles.grasp import SKILL
from hac.store.checkpoints import find_checkpoint

PORTER = (ROOT / "tasks" / "porter.xml").read_text()
TABLES = '<geom name="a" type="box" size=".2 .2 .1" pos=".9 0 .1"/>'
TABLES += '<geom name="b" type="box" size=".2 .2 {0}" pos=".9 2 {0}"/>'
SWIVEL = '<joint name="steer" axis="0 0 1" range="-1 1"/><joint name="left_wheel"/>'
KEYLESS = re.sub("<keyframe>.*</keyframe>", "", PORTER, flags=re.S)
STEERED = KEYLESS.replace('<joint name="left_wheel"/>', SWIVEL)
FENCE = [(".03 1", "-1 0"), (".03 1", "2 0"), ("1.5 .03", ".5 -1"), (".65 .03", "-.35 1")]
FENCE += [(".7 .03", "1.3 1")]  # which leaves a gap of 0.3 m


def furnished(furniture, robot=PORTER):
    return robot.replace("<worldbody>", f"<worldbody>{furniture}")


def on_slides():
    """The same robot without its wheels, on position servos as a TidyBot is."""
    text = re.sub(
        r'<body name="\w+_wheel".*?</body>|<geom class="caster".*?>', "", PORTER, flags=re.S
    )
    joints = '<joint name="x" type="slide" axis="1 0 0"/><joint name="y" type="slide"/>'
    text = text.replace('<freejoint name="chassis"/>', f'{joints}<joint name="yaw" axis="0 0 1"/>')
    servos = "".join(
        f'<position name="{n}" joint="{n}" kp="1e5" kv="1e4"/>' for n in ("x", "y", "yaw")
    )
    text = re.sub(r"<velocity name.*?>", "", text).replace("<actuator>", f"<actuator>{servos}")
    return text.replace("0 0 0.07 1 0 0 0 0 0 0", "0 0 0 0").replace('ctrl="0 0', 'ctrl="0 0 0')


class Scripted(Actor):
    """The shipped hand, with a base that goes straight for its waypoint."""

    def __init__(self, base):
        self.base, self.hand = base, find_checkpoint("porter").acting().layers[0].hand

    def choose(self, worlds, state, goal, under_test):
        way = in_frame(state[:, -3:], goal[:, :2]) / self.base.stride
        speeds = np.column_stack([way, wrapped(goal[:, 2] - state[:, -1]) / self.base.swing]) / 4
        drives = state[:, SKILL, None] == DRIVING
        hand = self.hand.choose(worlds, state, goal, under_test)[0] * ~drives
        return np.hstack([hand[:, :4], speeds.clip(-1, 1) * drives, hand[:, 4:]]), under_test


def test_the_shipped_policy_carries_round_a_wall_with_its_arm_tucked():
    task, policy = load_task("porter"), hac.load("porter").agent.policy(2)
    hand, base = task.spec.roles.hand, task.spec.roles.carrier
    going, won, furthest, west = np.ones(2, bool), np.zeros(2, bool), 0.0, -1.0
    with closing(task.worlds(2, 0, test=True)) as worlds:
        while going.any():
            actions = policy.act(worlds.state, worlds.goal)
            step, pose = worlds.step(actions, going), base.locate(worlds.state)
            out = in_frame(pose, worlds.state[:, hand.place :][:, :3]) - base.tuck
            drives = actions[:, base.actions].any(axis=1) & going
            furthest = np.linalg.norm(out[drives], axis=1).max(initial=furthest)
            west = max(west, pose[np.abs(pose[:, 1] - 1) < 0.1, 0].max(initial=-1.0))
            won, going = won | (step.success & going), going & ~step.ended
    assert won.all()
    assert 0 < furthest < 1.5 * hand.unit
    assert -1 < west < 0.2 - 0.2  # the wall's end, less the base's radius


def test_a_base_on_slides_takes_two_objects_to_a_higher_table(cli):
    model = save(furnished(TABLES.format(0.12), on_slides()), "robot.xml")
    assert cli("new", model, "--kind", "carry", "--objects", 2)[0] == 0
    task, agent = load_task("task.toml"), hac.make_agent("task.toml")
    assert task.spec.action_names[4:7] == ["base.forward", "base.sideways", "base.turning"]
    assert task.spec.goal.low[2] == pytest.approx(0.24 + 0.018, abs=2e-3)
    stack = agent.export()
    stack.layers[0] = Scripted(task.spec.roles.carrier)
    policy, legs = stack.policy(1), 0
    with closing(task.worlds(1, 0, test=True)) as worlds:
        while not (step := worlds.step(policy.act(worlds.state, worlds.goal))).ended[0]:
            legs += policy.control.due[1, 0] and policy.subgoals[0][0, 0] == 2
    assert step.success[0] and legs >= 4


@pytest.mark.parametrize(
    ("robot", "furniture", "message"),
    [
        (PORTER, TABLES.format(0.6), r"geom b is 1\.20 m high.* tables from 0\.\d+ to 0\.\d+ m"),
        (
            PORTER,
            TABLES.format(0.1)
            + "".join(f'<geom type="box" size="{s} .3" pos="{at} .3"/>' for s, at in FENCE),
            r"gap on the way is about 0\.(29|3\d) m, and the robot needs 0\.[45]\d m",
        ),
        (STEERED, "", "not steered"),
    ],
    ids=["a high table", "a narrow gap", "a steered wheel"],
)
def test_what_cannot_be_done_is_refused_with_the_figures(cli, robot, furniture, message):
    status, _, error = cli("new", save(furnished(furniture, robot), "robot.xml"), "--kind", "carry")
    assert status == 2 and re.search(message, error), error
    assert [path.name for path in Path().iterdir()] == ["robot.xml"]


def test_a_long_base_docks_where_it_could_not_turn_and_backs_out(cli):
    tail = '<geom type="box" size=".2 .1 .02" pos="-.3 0 .02" mass="1"/><body name="turret"'
    robot = PORTER.replace('<body name="turret"', tail)
    assert (
        cli("new", save(furnished(TABLES.format(0.1), robot), "a.xml"), "--kind", "carry")[0] == 0
    )
    task, stack = load_task("task.toml"), hac.make_agent("task.toml").export()
    hand, base = task.spec.roles.hand, task.spec.roles.carrier
    stack.layers[0] = find_checkpoint("porter").acting().layers[0]
    policy, floor, rooms = stack.policy(1), Floor(base, hand.unit), []
    with closing(task.worlds(1, 0, test=True)) as worlds:
        while not (step := worlds.step(policy.act(worlds.state, worlds.goal))).ended[0]:
            rooms.append(floor.room(base.locate(worlds.state))[0])
            assert not worlds.state[0, hand.bumped]
    assert step.success[0] and (np.min(rooms, axis=0) < -0.05).all()  # too near either, to turn


def test_goals_are_refused_if_only_their_middle_is_out_of_reach(cli):
    wide = '<geom name="a" type="box" size=".2 .2 .1" pos=".9 0 .1"/>'
    wide += '<geom name="b" type="box" size=".7 .7 .1" pos=".9 2 .1"/>'
    assert cli("new", save(furnished(wide), "robot.xml"), "--kind", "carry")[0] == 0
    starts, goal = Path("task.toml").read_text().split("\n[goal]\n")
    goal = re.sub(r'y" = .*', 'y" = [1.4, 2.6]', re.sub(r'x" = .*', 'x" = [0.3, 1.5]', goal))
    Path("task.toml").write_text(f"{starts}\n[goal]\n{goal}")
    with pytest.raises(hac.InputError, match=r"goal of block1 at .* is out of reach"):
        _ = load_task("task.toml").spec


def test_an_object_is_taken_down_from_a_higher_table(cli):
    block = '<body name="die" pos=".8 2 .34"><freejoint/><geom type="box" size=".018 .018 .018"/>'
    model = save(furnished(f"{TABLES.format(0.16)}{block}</body>", KEYLESS), "robot.xml")
    assert cli("new", model, "--kind", "carry")[0] == 0
    assert load_task("task.toml").spec.goal.low[2] == pytest.approx(0.2 + 0.018, abs=2e-3)


def test_a_parked_pick_leaves_its_base_and_starts_the_hand_of_a_carrier(cli):
    assert cli("new", save(PORTER, "robot.xml"), "--kind", "pick")[0] == 0
    task = load_task("task.toml")
    with closing(task.worlds(1, 0)) as worlds:
        for sign in (1, -1, -1, 1) * 3:
            worlds.step(np.array([[sign, sign, 0.2, 1, sign]]))
            assert not worlds.state[0, task.spec.roles.hand.bumped]
        assert np.abs(worlds.batch.qpos[0, :2]).max() < 0.01
    parked = find_checkpoint(lively("task.toml", "pick")).weights.arrays
    hac.train("porter", init="pick", steps=0, max_steps=10, evaluation_episodes=1, out="carry")
    taken = find_checkpoint("carry").weights.arrays
    names = [name for name in parked if name.startswith("layers.0.")]
    assert names and all((parked[name] == taken[name]).all() for name in names)
    with pytest.raises(hac.InputError, match="takes 3 `layers`"):
        hac.make_agent("porter", layers=2)


def test_a_way_goes_round_a_turned_wall_and_stands_keep_clear():
    wall = [0, 0, 1, 0.05, np.cos(0.5), np.sin(0.5), 1, 0.2]
    shape = [[0.2, -0.1], [0.6, 0.1]], [0.2, 0, 0.4], 0.05, [wall], ["wall"]
    floor = Floor(Carrier(0, [], False, True, 0.05, 0.1, *shape), 0.04)
    here, end, travelled = np.array([0.1, -1]), np.array([[0.0, 1]]), 0.0
    total = floor.ways(here, end)[0][0]
    while (here != end[0]).any():
        there = floor.ways(here, end)[1][0]
        assert floor.room(np.linspace(here, there)).min() > 0.02
        here, travelled = there, travelled + np.linalg.norm(there - here)
    assert 2.5 < travelled == pytest.approx(total)
    place = np.array([-0.1, 0.2])
    stands, spots = floor.stands(place, 0.0)
    np.testing.assert_allclose(
        in_frame(stands, place + 0 * stands[:, :2]), floor.spots[spots], atol=1e-9
    )
    across = in_frame(np.array([[0, 0, 0.5]]), stands[:, :2])[:, 1]
    assert len(stands) and across.min() > 0.25  # none reaches over the wall


@pytest.mark.parametrize("side", [-1, 1])
def test_it_learns_to_stand_where_the_arm_passed_its_tests(side):
    agent, task = hac.make_agent("porter"), load_task("porter")
    stander, base, thing = agent.layers[1], task.spec.roles.carrier, task.spec.roles.objects[0]
    with closing(task.worlds(1, 0)) as worlds:
        state, move = worlds.state.copy(), np.column_stack([[0], worlds.goal])
    place, yes = state[:, thing.place :][:, :2], np.ones(1, bool)
    for spot, (_, left) in [*zip(stander.scene.floor.spots, GRID, strict=True)] * 3:
        there = state.copy()
        there[:, base.pose :][:, :3] = np.append(place - spot, 0)
        for tested, won in ((yes, side * left > 0), (~yes, side * left < 0)):
            flags = ~yes, yes & won, tested, ~yes, ~yes, ~yes
            stander.observe(Attempts(np.zeros(1, int), there, move, move, there, *flags), None)
    leg = stander.export().start(1, 0).choose(slice(None), state, move, yes)[0]
    assert leg[0, 0] == 1 and side * in_frame(leg[:, 1:], place)[0, 1] > 0.02


def test_a_graph_of_layer_0_drives_a_leg_as_hac_does():
    session = onnxruntime.InferenceSession(hac.export("porter", "porter.onnx"))
    policy, leg = (
        find_checkpoint("porter").acting().below(1).policy(1),
        np.array([[1, -0.6, 0.3, 1]]),
    )
    memory = np.zeros(session.get_inputs()[2].shape, "f4")
    with closing(load_task("porter").worlds(1, 0)) as worlds:
        for _ in range(25):
            inputs = {"state": np.float32(worlds.state[0]), "goal": np.float32(leg[0])}
            action, memory = session.run(None, inputs | {"memory": memory})
            worlds.step(actions := policy.act(worlds.state, leg))
            np.testing.assert_allclose(action, actions[0], atol=2e-3)


def test_a_far_waypoint_is_led_to_at_full_speed_on_slides(cli):
    assert cli("new", save(on_slides(), "robot.xml"), "--kind", "carry")[0] == 0
    task, policy = load_task("task.toml"), hac.make_agent("task.toml").export().below(1).policy(1)
    base = task.spec.roles.carrier
    with closing(task.worlds(1, 0)) as worlds:
        policy.act(worlds.state, np.array([[1, 0, -50, 0.0]]))
        lead = policy.control.goals[0][0, :2] - base.locate(worlds.state)[0, :2]
    assert np.linalg.norm(lead) == pytest.approx(LEAD * base.stride)


def test_a_run_that_only_drives_starts_the_base_of_a_carrier(cli):
    assert cli("new", save(PORTER, "robot.xml"), "--kind", "drive")[0] == 0
    hac.train("task.toml", steps=3000, evaluate_every=3000, evaluation_episodes=1, out="drive")
    brief = {"steps": 0, "max_steps": 10, "evaluation_episodes": 1, "pretraining_updates": 1000}
    hac.train("porter", init="drive", out="carry", **brief)
    policy, task = find_checkpoint("carry").acting().below(1).policy(2), load_task("porter")
    legs = np.array([[1, -1, 0.4, 0], [1, -0.6, -0.9, 0]])
    with closing(task.worlds(2, 0)) as worlds:
        for _ in range(60):
            worlds.step(policy.act(worlds.state, legs))
        poses = task.spec.roles.carrier.locate(worlds.state)
    assert np.abs(poses[:, :2] - legs[:, 1:3]).max() < 0.2
    assert cli("new", save(on_slides(), "other.xml"), "--kind", "carry", "--out", "b.toml")[0] == 0
    with pytest.raises(hac.InputError, match="drives another robot"):
        hac.train("b.toml", init="drive", out="other", **brief)
