"""Where a controller takes its objects to be, and what it says of its progress."""

import contextlib

import numpy as np
import pytest
from machines import lively

import hac
from hac.runtime.controller import Controller

LEVEL = [1, 0, 0, 0]


@pytest.fixture(scope="module")
def tower(tmp_path_factory):
    with contextlib.chdir(tmp_path_factory.mktemp("tower")), pytest.MonkeyPatch.context() as patch:
        patch.setattr("hac.deploy.bundle.MEASURED_EPISODES", 2)
        return hac.export("arm-tower", "bundle")


class Table:
    """A tracker, with a scripted hand over its first block."""

    def __init__(self, folder):
        controller = Controller(folder)
        self.tracker = controller.tracker
        self.readings, self.size = controller.read(*controller.simulation()), controller.robot.size

    def see(self, place, hand=(0, 0, 1), opening=1, squeeze=0, yaw=0):
        entries, own, state = self.tracker.entries[0], self.tracker.hand, np.zeros(self.size)
        state[own.place :][:3], state[own.yaw :][:2] = hand, (np.cos(yaw), np.sin(yaw))
        state[[own.opening, own.squeeze]], self.readings[entries] = (
            (opening, squeeze),
            [*place, *LEVEL],
        )
        return self.tracker.estimate(self.readings, state)[entries]


def test_noise_is_averaged_and_a_move_is_followed_at_once(tower):
    table, random = Table(tower), np.random.default_rng(0)
    for place in np.array([[0.6, 0, 0.018], [0.6, 0.1, 0.018]]):
        errors = [table.see(random.normal(place, 0.005))[:3] - place for _ in range(40)]
        assert np.abs(errors).max() < 0.02 and np.std(errors[10:]) < 0.002


@pytest.mark.parametrize("fault", ["none", "frozen", "missing", "late", "stray"])
def test_a_held_object_is_where_the_hand_is(tower, fault):
    table, first = Table(tower), np.array([0.6, 0, 0.018])
    path = [first + n * np.array([0, 0.01, 0.02]) for n in range(8)]
    for noise in (0.005, -0.005) * (fault in ("late", "stray")):  # an exact tracker is believed
        table.see(first + noise)
    table.see(first, first)
    table.see(first, first, 0.5, squeeze=1)
    for step, hand in enumerate(path):
        given = {"frozen": first, "missing": np.nan * first, "late": path[max(step - 2, 0)]}
        given["stray"] = hand + 0.3 * (step == 4)
        place = table.see(given.get(fault, hand), hand, 0.5, squeeze=1)[:3]
        np.testing.assert_allclose(place, hand, atol=0.001)
    turned = table.see(np.nan * first, hand, 0.5, squeeze=1, yaw=1)[3:]
    np.testing.assert_allclose(turned, [np.cos(0.5), 0, 0, np.sin(0.5)], atol=1e-9)


def test_after_a_slip_or_a_miss_the_hand_backs_off_to_look(tower):
    table, first = Table(tower), np.array([0.6, 0, 0.018])
    above = first + np.array([0, 0, 0.03])
    (
        table.see(first, first),
        table.see(first, first, 0.5, squeeze=1),
        table.see(first, above, 0.5, 1),
    )
    np.testing.assert_allclose(table.see(first, above, 0)[:3], first)
    looks = [(table.see(first, first, 0), table.tracker.looking)[1] for _ in range(20)]
    assert looks == [False] * 5 + [True] * 10 + [False] * 5  # and it does not try for ever


def test_a_tower_is_built_with_the_poses_near_the_hand_missing(tower):
    controller = Controller(tower)
    (model, data), goal = controller.simulation(), controller.description["example_goal"]
    blocks = ["block1", "block2", "block3"]
    while controller.status == "working":
        readings = controller.read(model, data)
        gaps = [np.linalg.norm(data.body(n).xpos - data.site("pinch").xpos) for n in blocks]
        hidden = [n for n in range(3) if 0 < gaps[n] < 0.04]
        readings[controller.tracker.entries[hidden]] = np.nan
        data.ctrl[:] = controller.step(
            readings, goal, missing=[f"body.{blocks[n]}" for n in hidden]
        )
        controller.advance(model, data)
    assert controller.status == "done"
    np.testing.assert_allclose(np.ravel([data.body(n).xpos for n in blocks]), goal, atol=0.018)


@pytest.mark.parametrize("trouble", ["lost", "unseen"])
def test_without_its_object_the_hand_stays_still(tower, trouble):
    controller = Controller(tower)
    (model, data), goal = controller.simulation(), controller.description["example_goal"]
    joint, missing = model.body("block2").jntadr[0], ["body.block2"] * (trouble == "unseen")
    data.qpos[model.jnt_qposadr[joint]] += trouble == "lost"
    first = data.qpos[:6].copy()
    for _ in range(5):
        data.ctrl[:] = controller.step(controller.read(model, data), goal, missing=missing)
        controller.advance(model, data)
    np.testing.assert_allclose(data.qpos[:6], first, atol=0.005)
    assert controller.status == {"lost": "stuck", "unseen": "working"}[trouble]
    assert controller.plan == []


def test_what_is_not_tracked_may_be_missing_only_briefly(tower):
    controller = Controller(tower)
    readings, goal = (
        controller.read(*controller.simulation()),
        controller.description["example_goal"],
    )
    for name, words in (("body.block", "no reading begins so"), ("joint.pan", "no recent value")):
        with pytest.raises(hac.InputError, match=words):
            controller.step(readings, goal, missing=[name])
    for step in range(13):  # a second
        controller.step(readings, goal, missing=["joint.pan"] * bool(step))
    with pytest.raises(hac.InputError, match="no recent value"):
        controller.step(readings, goal, missing=["joint.pan"])


def test_it_is_stuck_once_its_time_is_up_and_a_new_goal_gets_more():
    controller = Controller(hac.export(lively("ur5-reacher", max_steps=6), "bundle"))
    readings, goal = (
        controller.read(*controller.simulation()),
        controller.description["example_goal"],
    )
    for given in (goal, np.mean(controller.description["goal_bounds"], axis=1)):
        statuses = [(controller.step(readings, given), controller.status)[1] for _ in range(8)]
        assert statuses == ["working"] * 6 + ["stuck"] * 2
