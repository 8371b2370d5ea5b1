"""Every learning experiment in docs/results.md. What is not named here is a task's default.

Settings were tuned on seed 100 and up. Results are measured on seeds 0 and up.
"""

import tomllib
from pathlib import Path
from typing import Any, NamedTuple


class Experiment(NamedTuple):
    task: str  # or, for what `hac new` writes, "new:KIND [FLAGS]:MODEL"
    settings: dict[str, Any]
    seeds: int
    teacher: dict[str, Any] | None = None  # how to record scripted demonstrations, if any
    test_episodes: int = 100
    first_seed: int = 0
    start: str | None = None  # the experiment whose run of the same seed it starts from
    controls: tuple[str, ...] = ()  # also tested with these in the top layer's place


def goals(task: str, layers: int, steps: int, seeds: int = 3, **more: Any) -> Experiment:
    """Train until 100 evaluation episodes reach 95%, since stopping at 90% would flatter."""
    settings = {"layers": layers, "until_success": 0.95, "steps": steps, **more}
    return Experiment(task, settings, seeds)


def baseline(task: str, agent: str, steps: int, seeds: int, **more: Any) -> Experiment:
    return Experiment(task, {"agent": agent, "steps": steps, **more}, seeds)


PICK = "fetch-pick-and-place"
GO1 = "menagerie:unitree_go1"

EXPERIMENTS = {
    "ur5-k3": goals("ur5-reacher", 3, 25_000),
    "ur5-paper": goals(
        "ur5-reacher", 3, 400_000, 1, preset="paper", until_success=0.9, evaluate_every=10_000
    ),
    "pendulum-k2": goals("pendulum", 2, 50_000),
    "reach-k2": goals("fetch-reach", 2, 5000),
    "push-k2": goals("fetch-push", 2, 60_000)._replace(first_seed=5),  # it was tuned on 0 to 4
    "push-k1": goals("fetch-push", 1, 60_000),
    "pick-k2": goals(PICK, 2, 150_000),
    "pick-demos": Experiment(PICK, {"steps": 50_000, "until_success": 0.95}, 3, {"episodes": 100}),
    "slide-k2": goals("fetch-slide", 2, 200_000),
    "ant-reacher-k2": goals("ant-reacher", 2, 100_000),
    "ant-reacher-k1": goals("ant-reacher", 1, 100_000),
    "maze-k2": goals("point-maze", 2, 50_000),
    "dqn-cartpole": baseline("CartPole-v1", "dqn", 100_000, 3),
    "ppo-pendulum": baseline("InvertedPendulum-v5", "ppo", 50_000, 3, evaluate_every=10_000),
}

# Long mazes: actor-critic layers, the planner, and one layer.
EXPERIMENTS |= {
    "large-maze-k2": goals("point-maze-large", 2, 80_000),
    "four-rooms-k2": goals("ant-four-rooms", 2, 80_000),
    "ant-maze-k2": goals("ant-maze", 2, 120_000, planner=False),
    "large-maze-planner": goals("point-maze-large", 2, 50_000, planner=True),
    "four-rooms-planner": goals("ant-four-rooms", 2, 100_000, planner=True),
    "ant-maze-planner": goals("ant-maze", 2, 100_000)._replace(first_seed=3),
    "large-maze-k1": goals("point-maze-large", 1, 100_000),
    "four-rooms-k1": goals("ant-four-rooms", 1, 150_000),
    "ant-maze-k1": goals("ant-maze", 1, 80_000),
    "ogbench-medium": goals("ogbench-antmaze-medium", 2, 200_000),
    "ogbench-large": goals("ogbench-antmaze-large", 2, 250_000),
    "ogbench-giant": goals("ogbench-antmaze-giant", 2, 400_000),
}

# Objects. An experiment with one layer gets the steps at which the hierarchy's seed 0 stopped.
PANDA = "menagerie:franka_emika_panda"
CONTROLS = "greedy", "random"
OFTEN, SELDOM = {"evaluate_every": 10_000}, {"evaluate_every": 20_000}
EXPERIMENTS |= {
    "panda-pick": goals(f"new:pick:{PANDA}", 2, 60_000, until_success=0.98),
    "panda-stack": goals(f"new:stack --objects 3:{PANDA}", 2, 150_000, **OFTEN)._replace(
        controls=CONTROLS
    ),
    "panda-drawer": goals(f"new:open --joint drawer:{PANDA}+cabinet", 2, 60_000),
    "so101-pick": goals("new:pick:menagerie:robotstudio_so101", 2, 150_000),
    **{
        f"cube-{count}": goals(f"ogbench-cube-{count}", 2, 150_000)
        for count in ("single", "double", "triple", "quadruple")
    },
    "cube-octuple": Experiment(
        "ogbench-cube-octuple", {"steps": 0, "evaluation_episodes": 1}, 3, start="cube-quadruple"
    ),
    "panda-stack-k1": goals(f"new:stack --objects 3:{PANDA}", 1, 40_000, 1, **OFTEN),
}


def fixed(task: str, steps: int, *controls: str) -> Experiment:
    """Train for so many steps, and test what that leaves. Nothing is chosen by a score."""
    settings = {"steps": steps, "evaluate_every": steps, "evaluation_episodes": 1}
    return Experiment(task, settings, 3, controls=controls)


# Jobs with an order to find. $SCENES is a folder with the Panda's four scenes.
EXPERIMENTS |= {
    "puzzle-3x3": fixed("ogbench-puzzle-3x3", 15_000, *CONTROLS),
    "puzzle-4x4": fixed("ogbench-puzzle-4x4", 15_000, "greedy"),
    "puzzle-4x5": fixed("ogbench-puzzle-4x5", 20_000, "greedy"),
    "scene": fixed("ogbench-scene", 200_000, *CONTROLS),
    "panda-bin": fixed("new:put --into bin:$SCENES/panda_bin.xml", 30_000),
    "panda-tray": fixed(f"new:put --objects 3:{PANDA}", 40_000, *CONTROLS),
    "panda-stow": fixed("new:put --into drawer:$SCENES/panda_drawer.xml", 50_000, "greedy"),
    "panda-locked": fixed(
        "new:put --into drawer:$SCENES/panda_drawer.xml+button", 60_000, *CONTROLS
    ),
    "panda-bar": fixed("new:turn --objects 1:$SCENES/panda_bar.xml", 30_000),
    "panda-peg": fixed("new:put --into plate:$SCENES/panda_peg.xml", 30_000),
    "panda-stack-five": fixed(f"new:stack --objects 5:{PANDA}", 60_000, *CONTROLS),
    "arm-tower": fixed("arm-tower", 100_000, *CONTROLS),
}
# A base with an arm. $SCENES has the TidyBot's room with a wall.
TIDYBOT = "menagerie:stanford_tidybot"
EXPERIMENTS |= {
    "tidybot-pick": fixed(f"new:pick:{TIDYBOT}", 40_000),
    "tidybot-carry": fixed(f"new:carry:{TIDYBOT}", 60_000),
    "tidybot-carry-three": fixed(f"new:carry --objects 3:{TIDYBOT}", 60_000, *CONTROLS),
    "tidybot-wall": fixed("new:carry:$SCENES/tidybot_wall.xml", 60_000),
    "wheeled-carry": fixed("porter", 30_000),
    "wheeled-carry-k1": goals("porter", 1, 30_000, 1, evaluate_every=30_000, evaluation_episodes=1),
}
# Moving bases
EXPERIMENTS |= {
    "x2-fly": goals("new:fly:menagerie:skydio_x2", 2, 50_000),
    "go1-walk": goals(f"new:walk:{GO1}", 2, 200_000, until_success=0.98, **OFTEN),
    "biped-walk": goals(
        "new:walk:menagerie:berkeley_humanoid", 2, 500_000, until_success=0.98, **SELDOM
    ),
    "go1-maze-frozen": goals(f"new:maze:{GO1}", 2, 40_000, frozen=[0])._replace(start="go1-walk"),
}
# Keys, gates and blocks. One layer gets the hierarchy's whole budget.
THINGS = {"ant-key-chest": 300_000, "ant-double-key-chest": 500_000}
THINGS |= {"ant-push": 1_000_000, "ant-fall": 1_000_000}
for name, steps in THINGS.items():
    EXPERIMENTS |= {name: goals(name, 2, steps), f"{name}-k1": goals(name, 1, steps, 1)}
EXPERIMENTS["go1-gate"] = goals(f"new:gate:{GO1}", 2, 150_000, **OFTEN)
# The other agents of the sweep in baselines.toml, so that their results stand beside the rest.
SWEEP = tomllib.loads(Path(__file__).with_name("baselines.toml").read_text())
EXPERIMENTS |= {
    f"{agent}-{task}": Experiment(task, SWEEP["settings"] | {"agent": agent}, len(SWEEP["seeds"]))
    for task in SWEEP["tasks"]
    for agent in ("sac", "hiro")
}

# The default with one of its parts taken away
for base, name, change in (
    ("ur5-k3", "sparse-reward", {"progress": 0}),
    ("ur5-k3", "no-corrections", {"corrections": False}),
    ("push-k2", "no-hand", {"hand": [], "steps": 40_000}),
):
    whole = EXPERIMENTS[base]
    EXPERIMENTS[f"{base}-{name}"] = whole._replace(settings=whole.settings | change)
