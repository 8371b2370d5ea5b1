"""Legs, wheels and rotors: telling them apart, what they sense, and what disturbs them."""

import json
import re
import tomllib
from pathlib import Path

import gymnasium
import machines
import mujoco
import numpy as np
import pytest
from machines import lively, save
from toys import ROOT, checkpoints

import hac
from hac.catalog import load_task
from hac.hierarchy.roles.base import BaseLessons
from hac.task.stage import points_of

GYMNASIUM = Path(gymnasium.__file__).parent / "envs/mujoco/assets"
BIPED = (ROOT / "docs/examples/biped.xml").read_text()


@pytest.fixture
def new(cli):
    def run(text, *flags):
        status, out, err = cli("new", save(text), "--json", *flags)
        assert status == 0, err
        return json.loads(out)["kind"], load_task("task.toml")

    return run


def edit(pattern, text):
    path = Path("task.toml")
    path.write_text(re.sub(pattern, text, path.read_text(), flags=re.M))
    return load_task("task.toml")


def test_a_drone_gets_its_hover_and_a_goal_with_a_height(new):
    kind, task = new(machines.drone())
    assert kind == "fly" and task.spec.goal_names[2] == "body.hull.z"
    np.testing.assert_allclose(task.spec.drive.starting_controls, 9.81 / 4, rtol=1e-3)


def test_a_drone_that_cannot_lift_itself_is_refused_with_the_figures(refused):
    message = refused("new", save(machines.drone(thrust=2)))
    assert "9.81 N" in message and "8 N" in message and not Path("task.toml").exists()


@pytest.mark.parametrize("version", ["", "version = 2"])
def test_a_drones_action_depends_on_the_height_of_its_goal(version):
    ranges = "".join(f'"body.hull.{axis}" = [0.5, 2]\n' for axis in "xyz")
    text = f'{version}\nmodel = "{save(machines.drone())}"\nsubsteps = 2\nmax_steps = 99\n'
    agent = hac.load(lively(save(f"{text}[goal]\nradius = 0.2\n{ranges}", "task.toml"))).agent
    state = load_task("task.toml").worlds(1, 0).state
    low, high = (agent.policy(1).act(state, np.array([[1, 1, z]])) for z in (0.5, 2.0))
    assert np.abs(low - high).max() > 1e-3


@pytest.mark.parametrize("model", [machines.cart(), machines.sledge()], ids=["wheels", "slides"])
def test_wheels_and_slides_are_driven_by_speed(new, model):
    assert new(model)[0] == "drive"
    worlds = edit(r"(?s)^\[randomise\].*", "").worlds(1, 0)
    for _ in range(40):
        step = worlds.step(np.ones((1, 2)))
    speed = np.linalg.norm((step.next_state - step.state)[0, -2:]) / worlds.period
    assert speed > 0.5  # position servos would long since have stopped


@pytest.mark.parametrize(("axle", "along"), [("0 1 0", "forward"), ("1 0 0", "sideways")])
def test_steering_leaves_out_what_the_base_cannot_do(new, axle, along):
    _, task = new(machines.cart(axle), "--kind", "steer")
    assert task.spec.goal_names == [f"body.hull.{along}", "body.hull.turning"]


def test_a_commanded_velocity_is_not_drawn_as_a_place(new):
    assert points_of(new(machines.sledge(), "--kind", "steer")[1]) == []


@pytest.mark.slow
def test_steering_is_learned_and_judged_by_its_mean_velocity(new):
    new(machines.sledge(), "--kind", "steer")
    hac.train("task.toml", out="idle", steps=0, evaluation_episodes=1)
    hac.train("task.toml", out="run", steps=6000, width=32, evaluation_episodes=1, threads=1)
    idle, trained = (hac.test(run, episodes=20, threads=1) for run in ("idle", "run"))
    assert idle["success_rate"] < 0.5 < 0.8 < trained["success_rate"]
    assert max(trained["velocity_error"]) < min(idle["velocity_error"]) / 2


def test_the_wrong_kind_names_the_right_one(refused):
    assert "--kind drive" in refused("new", save(machines.cart()), "--kind", "fly")


def test_a_walker_takes_turns_on_diagonal_feet_and_sees_only_onboard_senses(new):
    kind, task = new(machines.crawler())
    assert kind == "walk" and task.observe.senses[0].phases.tolist() == [0.5, -0.5, -0.5, 0.5]
    assert task.spec.roles.base.front == [1, 0]  # though its only level axes point that way
    agent, worlds = hac.load(lively("task.toml")).agent, task.worlds(1, 0)
    action = agent.policy(1).act(worlds.state, worlds.goal)
    felt = set()
    for entry, name in enumerate(task.spec.state_names):
        nudged = worlds.state + 0.1 * np.eye(task.spec.state_size)[entry]
        if not np.array_equal(agent.policy(1).act(nudged, worlds.goal), action):
            felt.add(re.sub(r"\.[hk]\d|\.[12](?=\.)|\.(sin|cos)|(?<=gyro|vity)\..", "", name))
    onboard = {"joint.pos", "joint.vel", "body.hull.gyro", "body.hull.gravity", "delayed", "clock"}
    assert felt == onboard | {"body.hull.x", "body.hull.y", "body.hull.yaw"}


def test_a_stride_lifts_each_half_of_the_feet_and_swings_it_ahead(new):
    _, task = new(machines.crawler())
    model, senses, drive = task.compiled, task.observe.senses[0], task.spec.drive

    def soles(action):
        data = mujoco.MjData(model)
        mujoco.mj_resetDataKeyframe(model, data, task.key)
        data.qpos[model.jnt_qposadr[model.actuator_trnid[:, 0]]] += 0.05 * action * drive.scale
        mujoco.mj_kinematics(model, data)
        frames = data.xmat[senses.feet].reshape(-1, 3, 3)
        return data.xpos[senses.feet] + (frames @ senses.soles[..., None])[..., 0]

    first, second, forward = (
        soles(row) - soles(0 * row) for row in np.array(task.spec.roles.base.stride)[:3]
    )
    for moves in (first[:, 2], -second[:, 2], forward[:, 0]):
        assert (moves - moves.mean()) @ senses.phases > 1e-4


@pytest.mark.parametrize("knees", ["bent", "straight"])
def test_a_bipeds_stride_lifts_one_level_foot_at_a_time(new, knees):
    _, task = new(BIPED if knees == "bent" else re.sub(r"(?s)<keyframe>.*</keyframe>", "", BIPED))
    model, senses, base = task.compiled, task.observe.senses[0], task.spec.roles.base

    def feet(action):
        data = mujoco.MjData(model)
        mujoco.mj_resetDataKeyframe(model, data, task.key)
        data.qpos[7:] += action * task.spec.drive.scale
        mujoco.mj_kinematics(model, data)
        return data.xpos[senses.feet, 2], data.xmat[senses.feet, 8]

    for sign, action in zip((1, -1), np.array(base.stride)[:2], strict=True):
        heights, level = feet(action)
        assert sign * (heights - feet(0 * action)[0]) @ senses.phases > 0.02
        assert level.min() > np.cos(0.25)
    costs = dict(zip((model.joint(j).name for j in range(1, 15)), base.posture[1], strict=True))
    assert costs["left_knee"] < costs["left_hip_roll"] == costs["left_shoulder"]


@pytest.mark.parametrize("kind", ["walk", "steer"])
def test_a_mirrored_transition_is_what_the_mirrored_actions_lead_to(new, kind):
    new(BIPED, "--kind", kind)
    task = edit(r"(?s)^\[start\].*?\n\n|^\[randomise\].*", "")
    base, space = BaseLessons(**vars(task.spec.base)), task.spec.goal
    random = np.random.default_rng(0)
    entries, signs = np.array(base.mirror)[:, -14:]
    worlds = task.worlds(2, seed=0)
    for action in random.uniform(-0.3, 0.3, (6, 14)):
        step = worlds.step(np.array([action, signs * action[entries - entries.min()]]))
    drawn = {
        name: getattr(step, name)[[0] * 20] for name in ("state", "next_state", "goal", "action")
    }
    drawn["next_state"][:, base.clock] *= -1  # the other robot's is not half a turn on
    reward = base.reward(drawn, space)
    base.augment(drawn, space, random)
    mirrored = (drawn["action"] != step.action[0]).any(axis=1)
    assert 0 < mirrored.sum() < 20
    sensed = [*base.joints, *base.speeds, *range(base.first, task.spec.state_size)]
    np.testing.assert_allclose(
        drawn["next_state"][mirrored][0, sensed], step.next_state[1, sensed], atol=0.01
    )
    np.testing.assert_allclose(base.reward(drawn, space), reward, atol=1e-3)


def test_a_humanoid_with_no_keyframe_starts_upright_and_not_on_all_fours(cli):
    assert cli("new", GYMNASIUM / "humanoid.xml", "--out", "task.toml")[0] == 0
    base = load_task("task.toml").spec.roles.base
    assert np.abs(base.posture[0]).max() < 0.1 and base.mirror


@pytest.mark.parametrize(("name", "biped"), [("walker2d", True), ("half_cheetah", False)])
def test_a_front_and_a_hind_leg_make_no_biped(cli, name, biped):
    assert cli("new", GYMNASIUM / f"{name}.xml", "--out", "task.toml")[0] == 0
    base = load_task("task.toml").spec.roles.base
    assert bool(base.posture) == bool(base.stride) == biped


def test_a_lopsided_biped_is_not_mirrored(new):
    _, task = new(BIPED.replace('pos="0 0.15 0.2"', 'pos="0 0.15 0.05"'))
    assert task.spec.roles.base.stride
    assert not task.spec.roles.base.mirror


def test_only_a_robot_that_need_not_balance_holds_still_at_its_goal(new):
    for text, still in ((machines.crawler(), True), (BIPED, False)):
        Path("task.toml").unlink(missing_ok=True)
        Path("task.model.xml").unlink(missing_ok=True)
        _, task = new(text)
        agent, worlds = hac.make_agent("task.toml", layers=1), task.worlds(1, seed=0)
        here = task.spec.goal.project(worlds.state)
        there, away = (agent.policy(1).act(worlds.state, goal) for goal in (here, here + 2))
        assert away.any()
        assert there.any() != still


@pytest.mark.slow
def test_a_walker_learns_from_scratch_and_has_no_fence(new):
    new(machines.crawler())
    task = edit(r"(?s)^\[randomise\].*", "")
    edit(r"^hold = \d+", "hold = 1")
    small = {"width": 64, "batch_size": 64, "evaluation_episodes": 1, "evaluate_every": 10**6}
    hac.train("task.toml", out="run", steps=24_000, threads=1, **small)
    score = hac.test("run", episodes=20, threads=1)
    assert score["success_rate"] >= 0.7 and 0 < score["foot_slip"] < 1
    policy, worlds = hac.load("run").agent.policy(2), task.worlds(2, 0)
    far = np.array([[20.0, 0], [-14, 14]])
    for _ in range(1200):
        worlds.step(policy.act(worlds.state, far))
    fence = hac.load("run").agent.settings.subgoal.high[0]
    assert (np.abs(worlds.state[:, -2]) > 1.5 * fence).all()


def test_soft_servos_are_stiffened_and_weak_ones_refused(new, refused, cli):
    assert "joint k" in refused("new", save(machines.crawler(effort=0.1)))
    new(machines.crawler(gain=0.3))
    assert "stiffer servos" in Path("task.toml").read_text().replace("\n# ", " ")


def test_a_buried_keyframe_is_raised_and_a_model_on_its_side_is_refused(new, refused):
    quadruped = (ROOT / "docs" / "examples" / "quadruped.xml").read_text()
    side = re.sub(r"(?s)<keyframe>.*</keyframe>", "", quadruped)
    side = side.replace('<body name="trunk"', '<body name="trunk" quat="1 1 0 0"')
    assert "on its side" in refused("new", save(side))
    key = '<keyframe><key name="home" qpos="0 0 0.122 1 0 0 0 0 0 0 0 0 0 0 0"/></keyframe>'
    _, task = new(machines.crawler().replace("</mujoco>", key + "</mujoco>"))
    assert task.worlds(1, 0).batch.qpos[0, 2] > 0.133


def test_an_arm_on_a_free_joint_is_asked_about(refused):
    arm = (ROOT / "docs" / "examples" / "arm.xml").read_text()
    arm = re.sub(r'(?s)<(keyframe|equality)>.*?</\1>|<position name="grip"[^>]*>', "", arm)
    arm = re.sub(r'(?s)<body name="(left|right)_finger".*?</body>', "", arm)
    message = refused(
        "new", save(arm.replace('<body name="base">', '<body name="base"><freejoint/>'))
    )
    assert "may be an arm" in message and "free joint" in message


def test_late_controls_arrive_at_the_physics_step_that_they_should(new):
    new(machines.sledge())
    task = edit(r"(?s)^\[randomise\].*", "[randomise]\ndelay_seconds = 0.07")
    worlds, model = task.worlds(1, 0), task.compiled
    data, scale = mujoco.MjData(model), task.spec.drive.scale
    actions = np.random.default_rng(0).uniform(-1, 1, (4, 2))
    for action in actions:
        worlds.step(action[None])
    for data.ctrl in np.vstack([np.zeros((7, 2)), np.repeat(actions * scale, 5, axis=0)])[:20]:
        mujoco.mj_step(model, data)
    np.testing.assert_allclose(worlds.batch.qpos[0], data.qpos, atol=1e-12)


def test_pushes_come_every_few_seconds_and_leave_the_state_as_it_was(new):
    _, plain = new(machines.sledge())
    task = edit(r"(?s)^\[randomise\].*", "[randomise]\npush = 2\ndelay = [0, 3]")
    assert task.spec.state_names == plain.spec.state_names
    worlds = task.worlds(50, 0)
    speeds = [
        np.abs(worlds.step(np.zeros((50, 2))).next_state[:, 2:4]).max(axis=1) for _ in range(60)
    ]
    assert 30 < (np.diff(np.array(speeds) > 0.4, axis=0) & (np.array(speeds[1:]) > 0.4)).sum() < 70


def test_a_disturbed_run_resumes_bit_for_bit_on_any_number_of_threads(new):
    new(machines.crawler(), "--kind", "steer")
    quick = {"width": 16, "batch_size": 16, "evaluation_episodes": 1, "evaluate_every": 10**6}
    hac.train("task.toml", out="whole", steps=640, threads=1, **quick)
    for steps in (320, 640):
        hac.train("task.toml", out="parts", steps=steps, threads=2, **quick)
    whole, parts = (hac.load(run, checkpoint="latest").agent for run in ("whole", "parts"))
    assert checkpoints("whole") and whole.settings.layers == 1
    for ours, theirs in zip(
        *(each.layers[0].greedy.network.weights for each in (whole, parts)), strict=True
    ):
        np.testing.assert_array_equal(ours, theirs)


@pytest.mark.slow
def test_a_base_from_the_open_floor_crosses_a_maze_frozen(new):
    new(machines.sledge())
    small = {"evaluation_episodes": 1, "threads": 1}
    hac.train("task.toml", out="open", steps=4000, width=32, **small)
    plan = "\n".join(["#####", "#S..#", "###.#", "#G..#", "#####"])
    maze = f'[goal]\nradius = 0.2\n[maze]\nbody = "hull"\ncell = 1.0\nmap = """\n{plan}\n"""\n'
    edit(r"(?s)^\[goal\].*?(?=^\[)", maze)
    edit(r"max_steps = \d+", "max_steps = 300")
    hac.train("task.toml", out="maze", init="open", frozen=[0], steps=6000, **small)
    assert hac.test("maze", episodes=10, threads=1)["success_rate"] >= 0.8


def test_python_offers_what_a_task_file_does(new):
    _, task = new(machines.cart())
    tables = tomllib.loads(Path("task.toml").read_text())
    goal = tables.pop("goal")
    space = hac.GoalSpace(low=task.spec.goal.low, high=task.spec.goal.high, radius=goal["radius"])
    for own in ({"goal": goal}, {"goal": space, "achieve": lambda batch: batch.qpos[:, :2]}):
        assert hac.MujocoTask(**tables, **own).spec.roles == task.spec.roles
