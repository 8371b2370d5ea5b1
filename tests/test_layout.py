"""The shape of the code, and the names under which it stores things."""

import ast
import json
import re

import numpy as np
import pytest
from toys import ROOT

import hac
from hac.catalog import builtin_tasks
from hac.learn import snapshot
from hac.store.checkpoints import weights_of

TABLE = (ROOT / "docs" / "code.md").read_text().split("\n\n")[1].splitlines()[2:]
ORDER = [name for row in TABLE for name in re.findall(r"`(\w+)", row.split("|")[1])]


def imports(path):
    """The dotted names that a file imports, wherever in it they stand."""
    for node in ast.walk(ast.parse(path.read_bytes())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def test_imports_run_one_way_and_the_runner_knows_no_agent():
    """Each part imports only what stands before it in the docs' map, which leaves none out."""
    parts = {
        path: path.relative_to(ROOT / "hac").parts[0].removesuffix(".py")
        for path in (ROOT / "hac").rglob("*.py")
        if path.parent.name != "hac" or not path.name.startswith("__")
    }
    assert set(parts.values()) == set(ORDER)
    for path, part in parts.items():
        used = {name.split(".")[1] for name in imports(path) if name.startswith("hac.")}
        assert used <= set(ORDER[: ORDER.index(part) + 1]), path
        assert "TYPE_CHECKING" not in path.read_text(), path
        if part in ("store", "runs", "launch"):
            assert not used & {"hierarchy", "baselines"}, path


@pytest.mark.parametrize("name", builtin_tasks())
def test_built_in_tasks_use_only_the_public_api(name):
    used = {each for each in imports(builtin_tasks()[name]) if each.startswith("hac.")}
    assert used <= {f"hac.{public}" for public in hac.__all__}


STORED_NAMES = ROOT / "tests" / "data" / "stored_names.json"
AGENTS = {
    "hac": ("pendulum", {}),
    "hac with a planner": ("point-maze", {"planner": True}),
    "hac among walls": ("point-maze", {}),
    "hac with objects": ("arm-tower", {}),
    "hiro": ("pendulum", {}),
    "sac": ("pendulum", {}),
    "ddpgfd": ("Pendulum-v1", {}),
    "dqn": ("CartPole-v1", {}),
    "maddpg": ("simple-spread", {}),
    "ppo": ("CartPole-v1", {}),
}


def stored_names(case):
    """Those of attributes and of tables' columns. Torch chooses the names within its objects."""
    task, settings = AGENTS[case]
    state = snapshot.capture(hac.make_agent(task, case.partition(" ")[0], **settings))
    dicts = tuple(f"{name}." for name, value in state.values.items() if isinstance(value, dict))
    names = [name for name in (*state.arrays, *state.values) if not name.startswith(dicts)]
    names += [f"{name}.{key}" for name, table in state.tables.items() for key in table.layout]
    if case.startswith("hac"):
        stack = weights_of(hac.make_agent(task, **settings)).values["stack"]
        names += {
            f"stack: {'.'.join(kind)}" for kind in re.findall(r'"class": \["(.*?)", "(.*?)"', stack)
        }
    return sorted(names)


@pytest.mark.parametrize("case", AGENTS)
def test_stored_names_are_pinned(case):
    """If this fails, the format has changed: add a step to hac/upgrades, then pin anew."""
    assert stored_names(case) == json.loads(STORED_NAMES.read_text())[case]


def test_a_restored_dict_keeps_keys_that_were_added_since():
    class Owner:
        saved = ("totals",)

    old, new = Owner(), Owner()
    old.totals, new.totals = {"a": {"x": 1}}, {"a": {"x": 0, "y": 2}, "b": 3}
    snapshot.restore(new, snapshot.capture(old))
    assert new.totals == {"a": {"x": 1, "y": 2}, "b": 3}


def test_a_loop_drives_an_agent_that_keeps_no_attributes_but_those_promised():
    class Counter:
        name, learned, saved, Settings = "counter", (), (), hac.Settings

        def __init__(self, spec, settings, seed, device):
            self.seen = []

        def act(self, state, goal):
            return np.ones(1, int)

        def observe(self, step):
            self.seen.append((step.reward[0], step.terminated[0]))

        update = reset = policy = metrics = lambda *_: None

    agent = hac.make_agent("CartPole-v1", Counter)
    loop = hac.Loop(agent)
    assert loop.act(np.zeros(4)) == 1
    loop.end_episode(np.zeros(4), 3.0, terminated=True)
    assert agent.seen == [(3.0, True)]
