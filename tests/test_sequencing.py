"""The planner over things: what it learns by trying, what it plans, and the routes below it."""

import json
from dataclasses import replace
from itertools import product
from pathlib import Path

import numpy as np
import pytest
from machines import lively
from toys import ROOT, checkpoints

import hac
from hac.catalog import load_task
from hac.hierarchy.sequencer import Sequencer, find_needs
from hac.hierarchy.settings import HacSettings
from hac.runtime import planning, route
from hac.runtime.control import Attempts
from hac.runtime.dependencies import Parity
from hac.runtime.handling import Handling
from hac.runtime.leading import Memory
from hac.runtime.roles.grasp import Gripper
from hac.runtime.scene import Scene
from hac.runtime.solids import Layout
from hac.runtime.things import NONE, Box, Object

LOCKED = ROOT / "docs" / "examples" / "locked-drawer.toml"
LEVEL = np.eye(3).tolist()
HAND = Gripper(0, 3, 5, 6, 0, 1, 3, 1, 1.0, 0.5, 0.0, [[-6, -6], [6, -2]], released=True)


class Room:
    """A block, a drawer under a lid, a door and switches, whose moves are played out by rules.

    Lengths are in blocks. The drawer's floor is at x = 10 when it is shut, and at 5 when open.
    """

    def __init__(self, switches, holds, flips=(), needs=(), slips=0.15):
        self.holds, self.flips, self.needs, self.slips = (
            dict(holds),
            dict(flips),
            dict(needs),
            slips,
        )
        self.names, self.random = ["block", "drawer", "door", *switches], np.random.default_rng(0)
        joint = {"half": [0.5] * 3, "place": NONE, "orientation": NONE, "limits": [0, 5]}
        things = [Object("block", 0, 11, 7, [0.5] * 3)]
        for n, name in enumerate(self.names[1:]):
            own = {"value": 14 + n, "goal": 3 + n, "pose": [6, 3 * n, 1, 1, 0, 0, 0]}
            own |= {"axis": [-1, 0, 0]} if n < 2 else {"axis": [0, 0, -1], "limits": [0, 0.5]}
            things.append(Object(name, **joint | own, switch=n > 1))
        boxes = [Box("drawer", [10, 0, 0.1], [2, 2, 0.1], LEVEL, 1)]
        boxes.append(Box("lid", [10, 0, 3], [2.5, 2.5, 0.1], LEVEL))
        size, groups = 2 + len(self.names), [3] + [1] * (len(self.names) - 1)
        space = hac.GoalSpace(low=[-20] * size, high=[20] * size, threshold=0.5, groups=groups)
        self.scene = Scene(HAND, things, space, boxes, skilled=True)
        settings = HacSettings(worlds=1, random_rate=[0, 0.3])
        self.layer = Sequencer(self.scene, settings, np.random.default_rng(1))

    def state(self, block=(0, -4, 0.5), **values):
        own = [values.get(name, 0.0) for name in self.names[1:]]
        return np.array([[0, 0, 5, 1, 0, 1, 0, 1, 0, 0, 0, *block, *own]], float)

    def moved(self, state, move):
        after, name = state.copy(), self.names[int(move[0])]
        values = dict(zip(self.names[1:], state[0, 14:], strict=True))
        block, floor = after[0, 11:14], 10 - values["drawer"]
        if self.random.random() < self.slips or not values.get(self.needs.get(name), 1):
            return after
        if name == "block" and max(block[0], move[1]) < 7:
            block[:] = *move[1:3], 0.5 + 0.2 * (abs(move[1] - floor) < 2 and abs(move[2]) < 2)
        elif name in ("drawer", "door") and values.get(self.holds.get(name), 1):
            after[0, 13 + int(move[0])] = 6 - move[1]
            block[0] -= (6 - move[1] - values[name]) * (name == "drawer" and block[2] > 0.6)
        elif name not in ("block", "drawer", "door"):
            for each in (name, *self.flips.get(name, ())):
                after[0, 13 + self.names.index(each)] = 1 - values[each]
        return after

    def play(self, actor, state, goal, most=30):
        one, goal = np.ones(1, bool), goal[:, 11:]
        actor.reset(one)
        for _ in range(most):
            move, _ = actor.choose(np.zeros(1, int), state, goal, ~one)
            if move[0, 0] < 0:
                break
            after = self.moved(state, move[0])
            there = self.scene.look(after, None).places[0, int(move[0, 0])]
            flags = ~one, one & np.allclose(there, move[0, 1:], atol=0.3), one, ~one, ~one, ~one
            if actor is self.layer.actor:
                self.layer.observe(Attempts(0 * one, state, goal, move, after, *flags), None)
                self.layer.update(0)
            state = after
        return np.abs(state[:, 11:] - goal).max() < 0.5

    def practise(self, episodes):
        for _ in range(episodes):
            ends = [
                {
                    n: self.random.integers(2) * (5 if n in self.names[1:3] else 1)
                    for n in self.names
                }
                for _ in range(2)
            ]
            start, goal = ({**end, "block": (0, -4, 0.5)} for end in ends)
            goal["block"] = (10 - goal["drawer"], 0, 0.7)
            self.play(self.layer.actor, self.state(**start), self.state(**goal))
        return self.layer.export().start(1, 0)

    def plan(self, actor, state, goal):
        self.play(actor, state, goal, most=1)
        return ", ".join(actor.plan(0))


STOWED = {"block": (10, 0, 0.7)}


@pytest.mark.parametrize(
    ("wiring", "plan", "found"),
    [
        (
            {"holds": {"drawer": "a"}},
            "press a, open drawer, block into drawer, shut drawer, press a",
            ["drawer needs a"],
        ),
        (
            {"holds": {"drawer": "b"}, "needs": {"b": "a"}},
            "press a, press b, open drawer, block into drawer, shut drawer, press b, press a",
            ["drawer needs b", "b needs a"],
        ),
        (
            {"holds": {"drawer": "door"}, "flips": {"a": ["b"]}},
            "open door, open drawer, block into drawer, shut drawer, shut door",
            ["drawer needs door", "a also flips b"],
        ),
    ],
    ids=["a lock", "a lock behind a lock", "a door in the way"],
)
def test_it_finds_the_order_of_any_wiring_by_trying(wiring, plan, found):
    room = Room(["a", "b"], **wiring)
    assert room.plan(room.layer.export().start(1, 0), room.state(), room.state(**STOWED)) != plan
    actor = room.practise(40)
    assert room.plan(actor, room.state(), room.state(**STOWED)) == plan
    findings = [each.removesuffix(" open").removesuffix(" not shut") for each in actor.findings()]
    assert sorted(findings) == sorted([*found, "a move under lid fails"])
    assert all(room.play(actor, room.state(), room.state(**STOWED)) for _ in range(10))


def test_it_works_through_a_chain_of_locks_that_chance_would_not_open():
    room = Room(["a", "b", "c", "idle"], {"drawer": "a"}, needs={"a": "b", "b": "c"})
    for _ in range(20):  # always from all off, and with few moves
        room.play(room.layer.actor, room.state(), room.state(**STOWED), most=14)
    assert {"drawer needs a", "a needs b", "b needs c"} <= set(room.layer.export().findings())


def test_a_need_is_remembered_however_long_it_is_met():
    room = Room(["a"], {"door": "a"})
    room.practise(25)
    trials = room.layer.replay.rows()
    opened = np.flatnonzero(trials["reached"] & (trials["action"][:, 0] == 2))
    rows = np.append(np.arange(len(trials["reached"])), np.resize(opened, 2000))
    room.layer.fit({name: column[rows] for name, column in trials.items()})
    assert "door needs a" in room.layer.export().findings()


def test_a_goal_that_no_plan_reaches_is_stuck_and_is_searched_for_once(monkeypatch):
    room = Room(["a", "b"], {}, flips={"a": ["b"], "b": ["a"]})
    actor, searches, search = room.practise(10), [], planning.search
    monkeypatch.setattr(planning, "search", lambda *given: searches.append(1) or search(*given))
    goal = room.state(a=1)
    assert not room.play(actor, room.state(), goal) and actor.is_stuck(0)
    move, _ = actor.choose(np.zeros(1, int), room.state(), goal[:, 11:], np.zeros(1, bool))
    assert move[0, 0] == -1 and len(searches) == 1
    assert room.play(actor, room.state(), room.state(a=1, b=1)) and not actor.is_stuck(0)


def test_it_gives_up_a_move_that_keeps_failing():
    room = Room(["a"], {}, slips=1)
    actor = room.layer.export().start(1, 0)
    assert not room.play(actor, room.state(), room.state(door=5)) and actor.is_stuck(0)


def test_failures_that_depend_on_nothing_are_blamed_on_nothing():
    random = np.random.default_rng(0)
    for rate in np.repeat([0.3, 0.6, 0.9], 20):
        assert not find_needs(random.random((150, 20)) < 0.5, random.random(150) < rate)[0].any()
    facts = random.random((150, 20)) < 0.5
    needs, _ = find_needs(facts, facts[:, 3] & ~facts[:, 7] & (random.random(150) < 0.7))
    assert {index: sign for index, sign in enumerate(needs) if sign} == {3: 1, 7: -1}


@pytest.mark.parametrize("seed", range(5))
def test_parity_counts_the_fewest_presses(seed):
    flips = np.random.default_rng(seed).integers(64, size=7).tolist()
    fewest = dict.fromkeys(range(64), np.inf)
    for pressed in product((0, 1), repeat=7):
        total = np.bitwise_xor.reduce(np.multiply(pressed, flips))
        fewest[total] = min(fewest[total], sum(pressed))
    assert {switches: Parity(flips)(switches) for switches in fewest} == fewest


@pytest.mark.parametrize(
    ("start", "end", "top"),
    [([0, -3], [0, 3], 2), ([3, -3], [3, 3], 0), ([-3, 3], [3, 3], 0), ([0, 0], [0, 0], 2)],
)
def test_a_way_meets_a_wall_that_stands_at_an_angle(start, end, top):
    turn = np.array([[1, -1, 0], [1, 1, 0], [0, 0, 2**0.5]]) / 2**0.5
    wall = Layout([Box("wall", [0, 0, 1], [3, 0.1, 1], turn.tolist())], [], HAND)
    points = np.array([[*start, 0]], float), np.array([[*end, 0]], float)
    assert wall.at(np.zeros((1, 0))).highest(*points, 0.2)[0, 0] == pytest.approx(top)


def test_a_lid_rises_as_it_opens():
    hinge = Object("lid", 0, NONE, NONE, [1] * 3, axis=[0, 1, 0], anchor=[2, 0, 1])
    lid = Layout([Box("lid", [0, 0, 1], [2, 3, 0.1], LEVEL, 0)], [hinge], HAND)
    solids = lid.at(np.array([[0], [np.pi / 2]]))
    np.testing.assert_allclose(solids.tops[:, 0], [1.1, 5])
    np.testing.assert_allclose(solids.gaps(np.zeros((2, 1, 3)))[:, 0, 0], [-2, 1.9], atol=1e-6)


def test_a_load_is_led_over_the_lid_and_not_through_it():
    scene, block = Room([], {}).scene, np.eye(3)[:1]
    for here, waypoint in (([3, 0, 0.5], [3, 0, 4.6]), ([3, 0, 4], [14, 0, 4.1])):
        sight = scene.look(Room([], {}).state(block=here), None)
        found = route.waypoint(scene, sight, block, np.array([[14, 0, 0.5]]), np.zeros((1, 3)))
        np.testing.assert_allclose(found[0], waypoint)


def test_no_wiring_reaches_the_policy(refused):
    text = LOCKED.read_text().replace("locked-drawer.xml", str(LOCKED.with_suffix(".xml")))
    Path("free.toml").write_text(text.replace('unlocks = ["drawer"]', ""))
    assert load_task("free.toml").spec == load_task(LOCKED).spec
    assert "Only the planner" in refused("train", LOCKED, "--set", "planner=false")


def test_a_run_resumes_bit_for_bit_and_tells_its_plan(cli):
    quick = {"width": 8, "batch_size": 16, "warmup_rows": 8, "horizon": 3, "max_steps": 40}
    quick |= {"worlds": 4, "evaluation_episodes": 1, "evaluate_every": 200, "threads": 1}
    for out, steps in (("whole", 400), ("parts", 200), ("parts", 400)):
        hac.train(LOCKED, out=out, steps=steps, **quick)
    assert checkpoints("whole") == checkpoints("parts")

    policy = hac.load(lively(LOCKED, max_steps=30, horizon=3))
    policy.act(hac.make_env(LOCKED).reset(seed=0)[0])
    assert policy.plan == ["block into drawer"] and not policy.stuck and not policy.findings
    hac.test("run", episodes=1, trace="trace.jsonl")
    lines = map(json.loads, Path("trace.jsonl").read_text().splitlines())
    assert next(line for line in lines if line["layer"])["plan"] == policy.plan


@pytest.mark.slow
@pytest.mark.parametrize("name", ["ogbench:scene-v0", "ogbench:puzzle-3x3-v0"])
def test_ogbench_draws_none_of_its_five_tasks_and_its_things_are_where_they_are_said_to_be(name):
    pytest.importorskip("ogbench")
    task = load_task(name)
    worlds = task.worlds(1, 0)
    _, data = worlds.scene()
    scene = hac.make_agent(task).links[0].scene
    places = scene.hand.from_units(scene.look(worlds.state, None).places[0]) / 10 + [0.425, 0, 0]
    for thing, place in zip(scene.objects, places, strict=True):
        if thing.name in ("drawer", "window"):
            np.testing.assert_allclose(
                place, data.site(f"{thing.name}_handle_center").xpos, atol=1e-3
            )
        elif thing.switch:
            np.testing.assert_allclose(
                place[:2], data.site(f"btntop_{thing.name[-1]}").xpos[:2], atol=1e-3
            )
    pads = np.subtract(*(data.body(f"ur5e/robotiq/{side}_pad").xpos for side in ("left", "right")))
    assert abs(scene.hand.closing(worlds.state)[0] @ pads[:2]) > 0.99 * np.linalg.norm(pads)
    suite, random = worlds.hosts[0].made[0].environment, np.random.default_rng(0)
    suite.core.task_infos = [suite.draw(np.random.default_rng(0))]
    assert repr(suite.draw(random)) != repr(suite.core.task_infos[0])
    worlds.close()


def beside_a_tower(bearing, yaw):
    """A cube at the origin, a high one two widths away, and a hand with a long palm over them."""
    hand = replace(HAND, turn=4, twist=0.2, palm=[0.8, 2.5, 1.0])
    things = [Object(f"cube{n}", 3 * n, 11 + 3 * n, 7, [0.5] * 3) for n in range(2)]
    space = hac.GoalSpace(low=[-9] * 6, high=[9] * 6, radius=0.4, groups=[3, 3])
    high = [2 * np.cos(bearing), 2 * np.sin(bearing), 2.5]
    state = np.array([[0, 0, 4, np.cos(yaw), np.sin(yaw), 1, 0, 1, 0, 0, 0, 0, 0, 0.5, *high]])
    return Scene(hand, things, space, skilled=True), state


@pytest.mark.parametrize("bearing", [0, 0.4, -0.6, 1.3, 2.9, -2])
@pytest.mark.parametrize("yaw", [0, 0.5, -1.2])
def test_a_hand_takes_the_side_of_a_cube_that_keeps_its_palm_off_a_tower(bearing, yaw):
    for _ in range(12):
        scene, state = beside_a_tower(bearing, yaw)
        yaw += 0.2 * route.sidling(scene, scene.look(state, None), np.eye(2)[:1], state).item()
    side = np.round(yaw / (np.pi / 2)) * np.pi / 2
    assert abs(np.sin(side - bearing)) > 0.7
    assert route.sidling(scene, scene.look(state, None), np.eye(2)[1:], state).item() == 0


def test_a_load_that_drifts_as_it_rises_is_led_back():
    scene, state = beside_a_tower(0, np.pi / 2)
    state[0, [2, 6]] = 0.5, 1  # the hand has it
    link, goal = Handling(scene=scene, space=scene.space, horizon=30), state[:, 11:] + 4
    memory = link.aim(np.zeros((1, link.memory_size)), state, goal)[0]
    memory = link.begin(memory, state, np.array([[0, 4, 0, 0.5]]), goal)
    memory = Memory.split(memory)._replace(reaching=np.zeros((1, 1))).joined()
    for _ in range(3):
        state = state + 0.1 * np.isin(np.arange(17), [0, 2, 11, 13])
        memory, point = link.aim(link.judge(memory, state, goal, np.ones(1)).memory, state, goal)
    assert point[0, :2] == pytest.approx([0, 0]) and point[0, 2] > 3.5
