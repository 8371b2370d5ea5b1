"""What each key of a robot's task file does, measured in the simulation itself."""

import pickle
import tomllib
from pathlib import Path

import machines
import mujoco
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from msgspec.structs import replace
from toys import QUICK, ROOT, SLIDER

import hac
from hac.catalog import load_task
from hac.registration import make_env
from hac.robots.worlds import threads as physics_threads
from hac.runs.pickling import pack
from hac.task.opengl import find_backend
from hac.task.survey import random_actions

EXAMPLES = ROOT / "docs" / "examples"
ARM = f'model = "{EXAMPLES / "arm.xml"}"\nkeyframe = "home"\nsubsteps = 25\nmax_steps = 50\n'
PUCK = f'model = "{SLIDER.with_suffix(".xml")}"\nsubsteps = 5\nmax_steps = 20\n'
PAN = '[goal]\n"joint.pan.pos" = [2, 2]\nradius = 0.01\n'
ACROSS = '[goal]\n"joint.across.pos" = [0.9, 0.9]\nradius = 0.01\n'


def task_of(text):
    Path("task.toml").write_text(text)
    return load_task("task.toml")


def example(name, old="", new=""):
    text = (EXAMPLES / f"{name}.toml").read_text().replace('model = "', f'model = "{EXAMPLES}/')
    return task_of(text.replace(old, new))


def started(task):
    environment = make_env(task)
    return environment, environment.unwrapped.data, environment.reset(seed=0)[0]


def test_offsets_are_from_the_keyframe_and_do_not_add_up():
    scales = [0.1, 0.2, 0, 0, 0, 0, 1]
    environment, data, _ = started(task_of(f'{ARM}{PAN}[action]\nmode="offset"\nscale={scales}'))
    np.testing.assert_allclose(data.qpos[:3], [0, 0.3, 1.5])
    for _ in range(2):
        environment.step(np.array([1, -1, 1, 1, 1, 1, 1]))
        np.testing.assert_allclose(data.ctrl, [0.1, 0.1, 1.5, 0, 1.34, 0, 0.035])


def test_deltas_add_up_from_where_the_joints_start():
    text = f'{ARM}{PAN}[start]\n"joint.pan.pos" = 1\n[action]\nmode = "delta"\nscale = 0.05'
    environment, data, _ = started(task_of(text))
    for action in (0, 1, 1, -0.5, 0, 0, 0, 0):
        environment.step(np.array([action, 0, 0, 0, 0, 0, 0]))
    assert data.ctrl[0] == pytest.approx(1.075) and data.qpos[0] == pytest.approx(1.075, abs=1e-3)


def test_a_hand_moves_by_its_scale_keeps_its_orientation_and_stays_in_its_workspace():
    environment, data, _ = started(example("lift"))
    hand = data.site("pinch")
    place, facing = hand.xpos.copy(), hand.xmat.copy()
    for action in [[0, 1, -0.5, 1]] * 5 + [[0, 0, 0, 1]] * 5:
        environment.step(np.array(action))
    np.testing.assert_allclose(hand.xpos - place, [0, 0.1, -0.05], atol=5e-4)  # it does not sag
    np.testing.assert_allclose(hand.xmat, facing, atol=5e-3)
    assert data.joint("right_finger").qpos[0] == pytest.approx(0.035, abs=1e-3)
    for _ in range(15):
        environment.step(np.array([0, 1, -1, -1]))
    np.testing.assert_allclose(hand.xpos[1:], [0.15, 0.018], atol=1e-3)


def test_the_example_arm_can_lift_its_block():
    task = example("lift")
    environment, data, observation = started(task)
    hand, block, opening = data.site("pinch").xpos, data.body("block").xpos, 1
    state = np.concatenate([observation["observation"], observation["achieved_goal"]])
    np.testing.assert_array_equal(state[task.spec.roles.hand.place :][:3], hand)
    for step in range(60):
        aim = block + np.array([0, 0, 0.08 * (step < 12)])
        opening = 1 if step < 22 else -1
        goal = observation["desired_goal"] + [0, 0, 0.03]  # so that it is not dragged
        move = aim - hand if step < 26 else goal - block
        observation, _, ended, _, info = environment.step(np.append(move / 0.04, opening))
        if ended:
            break
    assert info["is_success"] and block[2] > 0.03


def test_the_state_can_be_rebuilt_from_its_names():
    task = task_of(f'{ARM}{PAN}[action]\nmode="delta"\nscale=0.1\n[randomise]\ndelay=[2, 2]')
    environment, data, _ = started(task)
    actions = np.random.default_rng(0).uniform(-1, 1, (3, 7))
    for action in actions:
        observation = environment.step(action)[0]
    assert data.ctrl[0] == pytest.approx(0.1 * actions[0, 0])  # the later two are still waiting

    def value(kind, name, part=None):
        if kind == "joint":
            return getattr(data.joint(name), f"q{part}")[0]
        if kind == "target":
            return data.actuator(name).ctrl[0]
        return actions[-int(name), task.spec.action_names.index(part)]

    state = np.concatenate([observation["observation"], observation["achieved_goal"]])
    np.testing.assert_array_equal(state, [value(*n.split(".")) for n in task.spec.state_names])
    assert len(state) == 16 + 7 + 14 + 1 and task.spec.drive.period == pytest.approx(0.1)


def test_a_free_body_starts_where_it_is_told_and_is_a_walker():
    start = '"body.trunk.yaw" = [1, 2]\nbody.trunk.x = [0.5, 0.6]\n"body.trunk.z" = 0.3'
    task = example("walk", '"body.trunk.yaw" = [-3.14, 3.14]', start)
    worlds = task.worlds(50, seed=0)
    x, _, z, w, _, _, turn = worlds.truth[:, :7].T
    yaws = 2 * np.arctan2(turn, w)
    assert 1 <= yaws.min() < 1.2 and 1.8 < yaws.max() <= 2
    assert (abs(x - 0.55) <= 0.05).all() and (z == 0.3).all()
    assert np.linalg.norm(worlds.goal - worlds.truth[:, :2], axis=1).min() >= 1
    assert task.spec.base.kind == "legs" and task.navigation


@pytest.mark.parametrize("name", ["walk", "maze", "lift"])
def test_no_key_and_no_version_changes_what_another_means(name):
    plain = example(name).spec
    assert example(name, "substeps", "version = 1\nsubsteps").spec == plain
    assert example(name, "substeps", "version = 2\nsubsteps").spec == plain
    change = ("[randomise]", "[randomise]\npush = 0.0")
    change = change if name == "walk" else ("substeps", "randomise.push = 0.0\nsubsteps")
    assert example(name, *change).spec == plain and plain.roles


@pytest.mark.parametrize("named", [True, False])
def test_an_old_policy_is_given_the_entries_that_it_was_trained_on(named):
    goal = "".join(f'"body.trunk.{a}" = {{ range = [-1, 1], threshold = 0.1 }}\n' for a in "yx")
    task = task_of(f'model = "{EXAMPLES}/quadruped.xml"\nsubsteps=1\nmax_steps=9\n[goal]\n{goal}')
    names = [*task.spec.state_names[: 19 + 18], "body.trunk.y", "body.trunk.x"]
    known = {"state_names": names * named, "goal_names": names[-2:] * named}
    old = task.observing(replace(task.spec, state_shape=[39], roles=None, **known))
    assert old.spec.state_names == names and old.spec.roles is None
    whole, part = (each.worlds(2, 0).step(np.ones((2, 12))).next_state for each in (task, old))
    np.testing.assert_array_equal(part, whole[:, [task.spec.state_names.index(n) for n in names]])


def test_what_a_gripper_cannot_take_is_pushed_and_that_is_told_of():
    task = example("lift", "size = [0.02, 0.02, 0.02]", "size = [0.04, 0.04, 0.02]")
    assert task.spec.roles is None and "too wide" in task.diagnose().warnings[0]
    assert [task.spec.state_names[entry] for entry in task.hand] == [
        f"site.pinch.{a}" for a in "xyz"
    ]


def test_a_hold_counts_actions_in_a_row():
    worlds = task_of(f'{PUCK}[goal]\n"body.puck.x" = 0\nradius = 0.05\nhold = 3').worlds(1, 0)
    steps = [worlds.step(np.array([[push, 0.0]])) for push in (0, 0, 1, -1, 0, 0)]
    assert [step.success[0] for step in steps] == [False] * 5 + [True]
    assert [step.terminated[0] for step in steps] == [False] * 5 + [True]


WALL = '[[box]]\nname = "wall"\nsize = [0.1, 1, 1]\npos = [0.4, 0, 0]\n'


@pytest.mark.parametrize(
    "fail", ['"body.puck.x" = [-inf, 0.24]', 'contacts = ["puck"]', 'contacts = ["wall"]']
)
def test_a_failure_ends_the_episode_and_costs_the_steps_left(fail):
    worlds = task_of(f"{PUCK}{ACROSS}{WALL}[fail]\n{fail}").worlds(2, 0)
    steps = [worlds.step(np.array([[1.0, 0], [0, 1]])) for _ in range(3)]
    assert [step.failed.tolist() for step in steps] == [[0, 0], [0, 0], [1, 0]]
    assert sum(step.reward[0] for step in steps) == -20


def test_tilt_and_yaw_are_measured_and_angles_wrap():
    task = example("walk", '"body.trunk.x" = [-2, 2]', '"body.trunk.yaw" = 3.1')
    environment, data, _ = started(task)
    for lean, fails in ((0.9, False), (1.1, True)):
        mujoco.mju_euler2Quat(data.qpos[3:7], np.array([-3.1, lean, 0]), "zxy")
        data.qpos[2], data.qvel[:] = 1, 0
        observation, _, terminated, _, info = environment.step(np.zeros(12))
        assert (terminated, info["failed"]) == (fails, fails)
    assert observation["achieved_goal"][1] == pytest.approx(-3.1, abs=0.01)
    assert task.spec.goal.reached(observation["achieved_goal"], np.array([0, 3.1]))
    whole_turn = hac.GoalSpace(low=[0], high=[6.28], threshold=0.1, angles=[0])
    assert whole_turn.confine(np.array([-1.0])) == pytest.approx(2 * np.pi - 1)


def test_each_episode_draws_its_factors_from_the_model_as_written():
    ranges = "".join(f"{name} = [1.5, 2]\n" for name in ("mass", "friction", "gain"))
    task = task_of(f"{ARM}{PAN}[randomise]\n{ranges}")
    environment, drawn = make_env(task), []
    for seed in range(3):
        environment.reset(seed=seed)
        for field in ("body_mass", "body_inertia", "geom_friction", "actuator_biasprm"):
            before, after = (
                getattr(m, field) for m in (task.compiled, environment.unwrapped.model)
            )
            factors = after[before != 0] / before[before != 0]
            assert (abs(factors - 1.75) <= 0.25).all()
            drawn.append(factors[0])
    assert len(set(np.round(drawn, 9))) == 9  # inertia goes with mass


def test_a_hand_allows_for_the_masses_as_written_and_not_as_drawn():
    def controls(table):
        worlds = example("lift", "[start]", f"{table}\n[start]").worlds(1, 0)
        worlds.step(np.zeros((1, 4)))
        return worlds.batch.ctrl

    np.testing.assert_allclose(controls("[randomise]\nmass = 3"), controls(""), atol=1e-12)


def test_damping_slows_a_servo():
    def turned(table):
        worlds = task_of(f"{ARM}{PAN}{table}").worlds(1, 0)
        return worlds.step(np.array([[0.05, 0.3, 1.5, 0, 1.34, 0, 0]])).next_state[0, 0]

    assert turned("[randomise]\ndamping = 20") < 0.6 * turned("")


def test_noise_blurs_the_state_but_not_the_goal_check():
    text = f'{PUCK}[goal]\n"body.puck.x" = 0\nradius = 0.01\n[randomise]\nnoise = 0.5'
    step = task_of(text).worlds(200, 0).step(np.zeros((200, 2)))
    assert step.success.all() and step.next_state.std() == pytest.approx(0.5, rel=0.1)


def test_a_maze_gives_starts_goals_and_walls():
    task, walk = example("maze"), example("walk")
    assert walk.spec.mismatch(task.spec) is None and task.recommended("hac") == {"planner": True}
    worlds = task.worlds(30, 0)
    assert (abs(worlds.state[:, -2:] - [-1.5, 1.5]) < 0.4).all()
    assert (abs(worlds.goal - [-1.5, -1.5]) < 0.4).all()
    model, data = worlds.scene()
    mujoco.mj_forward(model, data)
    for direction, distance in (([0, -1, 0], 0.75), ([1, 0, 0], 3.75)):
        eye, direction = np.array([-1.5, 1.5, 0.45]), np.array(direction, float)
        assert mujoco.mj_ray(model, data, eye, direction, None, 1, -1, None) == distance


def test_an_unmarked_maze_pairs_cells_that_are_joined():
    maze = '[maze]\nbody = "puck"\ncell = 0.3\nmap = """\r\n  ..#..  \r\n  ##### \r\n  """'
    worlds = task_of(f"{PUCK}[goal]\nradius = 0.05\n{maze}").worlds(100, 0)
    columns = np.rint(np.array([worlds.state[:, -2], worlds.goal[:, 0]]) / 0.3)
    assert set(zip(*columns, strict=True)) == {(-2, -1), (-1, -2), (1, 2), (2, 1)}


def heavier_in_the_batch(batch, worlds, random):
    batch.expand("body_mass")[worlds, 1] *= 100


def heavier_by_name(batch, worlds, random):
    batch.body("puck").mass = 10


def heavier_in_the_model(batch, worlds, random):
    batch.model.body_mass[1] *= 100


def puck_task(**parts):
    goal = hac.GoalSpace(low=[0.9], high=[0.9], threshold=0.01)
    given = {"model": SLIDER.with_suffix(".xml"), "substeps": 5, "max_steps": 9, "goal": goal}
    return hac.MujocoTask(achieve=lambda batch: batch.qpos[:, :1], **given | parts)


@pytest.mark.parametrize("start", [heavier_in_the_batch, heavier_by_name, heavier_in_the_model])
def test_a_start_that_changes_the_model_reaches_every_world(start, monkeypatch):
    monkeypatch.setattr(physics_threads, "WORTHWHILE_SECONDS", 0)
    heavy = mujoco.MjSpec.from_file(str(SLIDER.with_suffix(".xml")))
    heavy.geoms[0].mass = 10
    expected = puck_task(model=heavy).worlds(1, 0).step(np.ones((1, 2))).next_state[0]
    task = puck_task(start=start)
    worlds, active = task.worlds(5, 0, threads=2), np.arange(5) > 0
    for _ in range(8):
        moved = worlds.step(np.ones((5, 2)), active).next_state[active]
        np.testing.assert_allclose(moved, [expected] * 4)
        worlds.reset(active)
    worlds.close()
    assert task.compiled.body_mass[1] == 0.1


EVERYTHING = "[randomise]\nmass=[0.8,1.2]\ngain=[0.8,1.2]\ndamping=[1,2]\ndelay=[0,2]\nnoise=0.01\n"


@pytest.mark.parametrize("name", ["lift", "maze"])
def test_neither_threads_nor_a_meter_nor_a_resume_change_anything(name, monkeypatch):
    monkeypatch.setattr(physics_threads, "WORTHWHILE_SECONDS", 0)
    last = "[start]" if name == "lift" else "[maze]"
    task, ends = example(name, last, EVERYTHING + last), []
    for way in ("plain", "threads", "meter", "resume"):
        worlds, random = (
            task.worlds(4, 0, threads=1 + 2 * (way == "threads")),
            np.random.default_rng(0),
        )
        if way == "meter":
            task.meter(worlds)
        for step in range(14):
            worlds.step(random_actions(task.spec, random, 4))
            worlds.reset(np.arange(4) == step % 5)
            if way == "resume" and step == 11:
                saved, worlds = worlds.save_state(), task.worlds(4, 1)
                worlds.load_state(saved)
        ends.append(worlds.state)
        worlds.close()
    np.testing.assert_array_equal(ends, [ends[0]] * 4)


@pytest.mark.slow
def test_a_run_with_every_part_resumes_exactly():
    example("lift", "min_distance = 0.08", f"hold = 2\n{EVERYTHING}[fail]\ncontacts = ['palm']")
    settings = QUICK | {"worlds": 2, "layers": 1, "max_steps": 12, "warmup_rows": 20}
    hac.train("task.toml", out="whole", steps=60, **settings)
    for steps in (30, 60):
        hac.train("task.toml", out="parts", steps=steps, **settings)
    whole, parts = (
        hac.storage.load(Path(run, "resume_0.safetensors"), "resume")[0]
        for run in ("whole", "parts")
    )
    assert any("body_mass" in name for name in whole) and whole.keys() == parts.keys()
    for name, array in whole.items():
        np.testing.assert_array_equal(array, parts[name], name)


def test_a_python_task_takes_the_tables_and_an_mjspec_and_can_be_sent_to_a_worker():
    tables = tomllib.loads(f'{WALL}[fail]\ncontacts = ["wall"]\n[action]\nmode="offset"\nscale=0.5')
    spec = mujoco.MjSpec.from_file(str(SLIDER.with_suffix(".xml")))
    task = puck_task(
        model=spec, boxes=tables.pop("box"), start={"body.puck.x": (0.22, 0.23)}, **tables
    )
    sent = load_task(pickle.loads(pack(task)))
    assert sent.worlds(1, 0).step(np.ones((1, 2))).failed[0]
    assert spec.body("wall") is None  # the user's own is left alone


def test_the_motion_figures():
    task = task_of(f'{PUCK}{ACROSS}{WALL}[fail]\n"body.puck.y" = [-0.5, 0.5]')
    worlds, going = task.worlds(4, 0), np.ones(4, bool)
    meter = task.meter(worlds)
    for count in range(20):
        step = worlds.step(np.array([[1, 0], [0, 0.5], [0, 0], [0, 0.5 * (-1) ** count]]), going)
        meter.add(step, going)
        going = going & ~step.ended
    steps = 20 + 11 + 20 + 20  # the second world leaves its range after 0.55 m
    assert meter.summary() == pytest.approx(
        {
            "failure_rate": 0.25,
            "peak_joint_speed": 1,
            "saturated_share": 0.5 * 20 / steps,
            "action_change": 0.5 * 19 / (steps - 4),
            "contact_rate": 0.25,
        },
        rel=0.02,
    )


@pytest.mark.parametrize(
    ("text", "action", "hits"),
    [
        (f'{ARM}{PAN}[action]\nmode="offset"\nscale=1', [0, 1, 0, 0, -1, 0, 0], True),  # the floor
        (f'{ARM}{PAN}[action]\nmode="offset"\nscale=1', [1, 0, 0, 0, 0, 0, -1], False),
        ("maze", [0] * 12, False),  # a walker's feet are meant to be on the floor
    ],
)
def test_what_counts_as_a_contact(text, action, hits):
    task = example("maze", "600", "10") if text == "maze" else task_of(text.replace("= 50", "= 10"))
    worlds = task.worlds(1, 0)
    meter = task.meter(worlds)
    for _ in range(10):
        meter.add(worlds.step(np.array([action], float)), np.ones(1, bool))
    assert meter.summary()["contact_rate"] == hits


def metered(model, actions, velocity=0.0):
    """The figures of a crawler that stands, and is slid along x."""
    goal = {"body.hull.x": [5, 6], "body.hull.y": [0, 1], "radius": 0.1}
    sizes = {"substeps": 2, "max_steps": actions}
    task = hac.MujocoTask(model=mujoco.MjSpec.from_string(model), goal=goal, **sizes)
    meter = task.meter(worlds := task.worlds(1, 0))
    for _ in range(actions):
        worlds.batch.qvel[:, 0] = velocity
        meter.add(worlds.step(np.zeros((1, 8))), np.ones(1, bool))
    return meter.summary()


def test_feet_slip_as_much_on_a_floor_with_a_margin():
    icy = machines.crawler().replace(
        "<worldbody>", '<default><geom friction="0.01"/></default><worldbody>'
    )
    padded = icy.replace('"plane"', '"plane" margin="0.01"').replace("0 0 0.135", "0 0 0.145")
    for model in (icy, padded):
        assert metered(model, 20, 0.5)["foot_slip"] == pytest.approx(0.5, abs=0.05)


@pytest.mark.parametrize(("height", "y", "hits"), [(0.03, 0.2, 0), (0.4, 0.21, 1)])
def test_a_foot_against_a_bump_is_no_contact_but_against_a_wall_it_is(height, y, hits):
    block = f'<geom type="box" size="0.02 0.02 {height}" pos="0.2 {y} 0"/></worldbody>'
    assert (
        metered(machines.crawler().replace("</worldbody>", block), 10, 0.5)["contact_rate"] == hits
    )


@pytest.mark.filterwarnings("ignore:.*(infinity|alternative render modes|unwrapped)")
def test_make_env_keeps_gymnasiums_contract():
    environment = make_env(example("walk", "250", "6"))
    check_env(environment.unwrapped, skip_render_check=True)
    environment.reset(seed=1)
    assert [environment.step(np.zeros(12))[3] for _ in range(6)] == [False] * 5 + [True]
    if find_backend():
        picture = environment.render()
        yellow = (picture[..., :2] > 150).all(axis=2) & (picture[..., 2] < 110)
        assert picture.shape == (360, 480, 3) and yellow.sum() > 20  # the goal
    environment.close()


def test_make_env_gives_a_built_in_of_gymnasiums_the_same_info():
    environment = make_env("point-maze")
    environment.reset(seed=0)
    info = environment.step(np.zeros(2))[4]
    assert (info["is_success"], info["failed"]) == (False, False)
    assert environment.unwrapped.data.time > 0 and environment.render_mode == "rgb_array"
