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


def metaworld(name: str, steps: int, entries: list[int], **more: Any) -> Experiment:
    where = {"goal_entries": entries, "desired_entries": [36, 37, 38], "goal_radius": 0.05}
    settings = {"env": {"env_name": name}, "success": "ever", **where, **more}
    return goals("metaworld:Meta-World/MT1", 2, steps, **settings)


def baseline(task: str, agent: str, steps: int, seeds: int, **more: Any) -> Experiment:
    return Experiment(task, {"agent": agent, "steps": steps, **more}, seeds)


def taught(task: str, seeds: int, teacher: dict[str, Any], **settings: Any) -> Experiment:
    return Experiment(task, settings, seeds, teacher)


PICK = "fetch-pick-and-place"
UR5E, GO1 = "menagerie:universal_robots_ur5e", "menagerie:unitree_go1"
HUMANOID = "dm_control/suite/humanoid.xml"  # of the installed package
HUNDRED = {"episodes": 100}
NOISY = {"episodes": 100, "noise": 1.5, "keep_failures": True}
CLONING = {"cloning_only": True, "steps": 0, "pretraining_updates": 10_000}
RARELY = {"evaluate_every": 50_000}
REACH = {"steps": 10_000, "evaluate_every": 2000, "evaluation_episodes": 10}

# name: the task, its layers, and the most steps. Each is also run with one layer.
RECIPE = {
    "ur5": ("ur5-reacher", 3, 25_000),
    "pendulum": ("pendulum", 3, 50_000),
    "reach": ("fetch-reach", 2, 5000),
    "ant-reacher": ("ant-reacher", 2, 100_000),
    "four-rooms": ("ant-four-rooms", 2, 150_000),
    "maze": ("point-maze", 2, 50_000),
    "large-maze": ("point-maze-large", 2, 200_000),
    "push": ("fetch-push", 2, 60_000),
    "pick": (PICK, 2, 150_000),
    "slide": ("fetch-slide", 2, 200_000),
    "hand": ("HandReach-v3", 2, 100_000),
    "panda-push": ("panda_gym:PandaPush-v3", 2, 100_000),
    "ur5e-reach": (f"new:reach:{UR5E}", 2, 30_000),
    "ur5e-push": (f"new:push:{UR5E}", 2, 80_000),
}
EXPERIMENTS = {
    f"{name}-k{count}": goals(task, count, steps)
    for name, (task, layers, steps) in RECIPE.items()
    for count in (layers, 1)
}
EXPERIMENTS |= {
    # Seeds that the recipe was tuned on are skipped.
    "push-k2": EXPERIMENTS["push-k2"]._replace(first_seed=5),
    "large-maze-k2": EXPERIMENTS["large-maze-k2"]._replace(first_seed=1),
    "large-maze-k1": goals("point-maze-large", 1, 100_000),
    "pendulum-k2": goals("pendulum", 2, 50_000),
    "maze-by-id-k2": Experiment("PointMaze_Medium-v3", {"steps": 300_000}, 1),
    "pick-stays-k2": goals(PICK, 2, 150_000, 1, until_success=None),
    "ur5-paper": goals(
        "ur5-reacher", 3, 400_000, 1, preset="paper", until_success=0.9, evaluate_every=10_000
    ),
    # The planner
    "large-maze-planner": goals("point-maze-large", 2, 50_000, planner=True),
    "four-rooms-planner": goals("ant-four-rooms", 2, 100_000, planner=True),
    "ant-maze-planner": goals("ant-maze", 2, 100_000)._replace(first_seed=3),
    "ant-maze-k2": goals("ant-maze", 2, 80_000, planner=False),
    "ant-maze-k1": goals("ant-maze", 1, 80_000),
    "ogbench-medium": goals("ogbench-antmaze-medium", 2, 200_000),
    "ogbench-large": goals("ogbench-antmaze-large", 2, 250_000),
    "ogbench-giant": goals("ogbench-antmaze-giant", 2, 400_000),
    # Tasks that nothing was tuned on
    "own-toml": goals("../docs/examples/reacher.toml", 2, 100_000),
    "own-gymnasium": goals("../docs/examples/boat.py", 2, 100_000),
    # Other suites
    "metaworld-reach": metaworld("reach-v3", 50_000, [0, 1, 2], goal_offset=[0, 0, 0.045]),
    "metaworld-push": metaworld("push-v3", 100_000, [4, 5, 6], hand=[0, 1, 2]),
    "parking": goals("highway_env:parking-v0", 2, 50_000, 2, max_steps=100),
    # Demonstrations
    "pick-demos": taught(PICK, 3, HUNDRED, steps=50_000, until_success=0.95),
    "pick-hac-cloning": taught(PICK, 2, HUNDRED, **CLONING),
    "noisy-demos": taught("fetch-reach", 3, NOISY, steps=3000, evaluate_every=1000),
    "noisy-hac-cloning": taught("fetch-reach", 3, NOISY, **CLONING),
    "ddpgfd-demos": Experiment("fetch-reach", {"agent": "ddpgfd", **REACH}, 8, {"episodes": 10}),
    "ddpgfd-alone": Experiment("fetch-reach", {"agent": "ddpgfd", **REACH}, 8),
}
EXPERIMENTS |= {
    "dqn-cartpole": baseline("CartPole-v1", "dqn", 100_000, 3),
    "dqn-acrobot": baseline("Acrobot-v1", "dqn", 50_000, 3),
    "dqn-catch": baseline("catch.py", "dqn", 30_000, 3),
    "ppo-cartpole": baseline("CartPole-v1", "ppo", 50_000, 3, evaluate_every=10_000),
    "ppo-pendulum": baseline("InvertedPendulum-v5", "ppo", 50_000, 3, evaluate_every=10_000),
    "ppo-acrobot": baseline("Acrobot-v1", "ppo", 50_000, 3, evaluate_every=10_000),
    "ppo-hopper": baseline("Hopper-v5", "ppo", 1_000_000, 3, evaluation_episodes=10, **RARELY),
    "maddpg-spread": baseline("simple-spread", "maddpg", 160_000, 1),
    "maddpg-cheetah": baseline("cheetah-halves", "maddpg", 200_000, 3),
    "random-spread": Experiment("simple-spread", {"agent": "random"}, 1),
    "random-cheetah": Experiment("cheetah-halves", {"agent": "random"}, 1, test_episodes=20),
    "random-catch": Experiment("catch.py", {"agent": "random"}, 1),
    "random-acrobot": Experiment("Acrobot-v1", {"agent": "random"}, 1),
}

# Objects. An experiment with one layer gets the steps at which the hierarchy's seed 0 stopped.
PANDA = "menagerie:franka_emika_panda"
OFTEN, SELDOM = {"evaluate_every": 10_000}, {"evaluate_every": 20_000}
EXPERIMENTS |= {
    "panda-pick": goals(f"new:pick:{PANDA}", 2, 60_000, until_success=0.98),
    "panda-stack": goals(f"new:stack --objects 3:{PANDA}", 2, 150_000, **OFTEN),
    "panda-arrange": goals(f"new:arrange --objects 4:{PANDA}", 2, 150_000, **OFTEN),
    "panda-cylinder": goals(f"new:pick:{PANDA}+cylinder", 2, 100_000, 1),
    "panda-oblong": goals(f"new:pick:{PANDA}+oblong", 2, 100_000, 1),
    "panda-drawer": goals(f"new:open --joint drawer:{PANDA}+cabinet", 2, 60_000),
    "panda-door": goals(f"new:open --joint door:{PANDA}+cabinet", 2, 60_000),
    "so101-pick": goals("new:pick:menagerie:robotstudio_so101", 2, 150_000),
    **{
        f"cube-{count}": goals(f"ogbench-cube-{count}", 2, 150_000)
        for count in ("single", "double", "triple", "quadruple")
    },
    "cube-octuple": Experiment(
        "ogbench-cube-octuple", {"steps": 0, "evaluation_episodes": 1}, 3, start="cube-quadruple"
    ),
    "panda-stack-k1": goals(f"new:stack --objects 3:{PANDA}", 1, 40_000, 1, **OFTEN),
    "cube-triple-k1": goals("ogbench-cube-triple", 1, 30_000, 1)._replace(test_episodes=30),
}


def fixed(task: str, steps: int, *controls: str) -> Experiment:
    """Train for so many steps, and test what that leaves. Nothing is chosen by a score."""
    settings = {"steps": steps, "evaluate_every": steps, "evaluation_episodes": 1}
    return Experiment(task, settings, 3, controls=controls)


# Jobs with an order to find. $SCENES is a folder with the Panda's four scenes.
CONTROLS = "greedy", "random"
EXPERIMENTS |= {
    "puzzle-3x3": fixed("ogbench-puzzle-3x3", 15_000, *CONTROLS),
    "puzzle-4x4": fixed("ogbench-puzzle-4x4", 15_000, "greedy"),
    "puzzle-4x5": fixed("ogbench-puzzle-4x5", 20_000, "greedy"),
    "scene": fixed("ogbench-scene", 100_000, *CONTROLS),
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
# Moving bases. $ROBOTS is a folder with the two models that are in no package.
EXPERIMENTS |= {
    "x2-fly": goals("new:fly:menagerie:skydio_x2", 2, 50_000),
    "rover-drive": goals("new:drive:$ROBOTS/wheeled_robot.urdf", 2, 40_000),
    "planar-drive": goals("new:drive:$ROBOTS/planar_base.xml", 2, 40_000),
    "go1-walk": goals(f"new:walk:{GO1}", 2, 200_000, until_success=0.98, **OFTEN),
    "go2-walk": goals("new:walk:menagerie:unitree_go2", 2, 200_000, until_success=0.98, **OFTEN),
    "go1-steer": Experiment(f"new:steer:{GO1}", {"steps": 100_000, **RARELY}, 3),
    "biped-walk": goals(
        "new:walk:menagerie:berkeley_humanoid", 2, 500_000, until_success=0.98, **SELDOM
    ),
    "own-biped-walk": goals("new:walk:../docs/examples/biped.xml", 2, 500_000, 2, **SELDOM),
    "humanoid-walk": goals(f"new:walk:{HUMANOID}", 2, 400_000, 1, **SELDOM),
    "go1-maze-frozen": goals(f"new:maze:{GO1}", 2, 40_000, frozen=[0])._replace(start="go1-walk"),
}
# The other agents of the sweep in baselines.toml, so that their results stand beside the rest.
SWEEP = tomllib.loads(Path(__file__).with_name("baselines.toml").read_text())
EXPERIMENTS |= {
    f"{agent}-{task}": Experiment(task, SWEEP["settings"] | {"agent": agent}, len(SWEEP["seeds"]))
    for task in SWEEP["tasks"]
    for agent in ("sac", "hiro")
}

# The default with one of its parts taken away, on the experiments where that part should matter.
BASES = ["x2-fly", "go1-walk"]
ABLATED = ["ur5-k3", "push-k2", "pick-k2", "panda-pick", *BASES]
ABLATIONS: dict[str, tuple[list[str], dict[str, Any]]] = {
    "sparse-reward": (["ur5-k3", "four-rooms-planner"], {"progress": 0, "steps": 25_000}),
    "no-corrections": (["ur5-k3"], {"corrections": False}),
    "no-layer-norm": (ABLATED, {"layer_norm": False}),
    "no-average": (ABLATED, {"averaged_actor": False}),
    "no-hand": (["push-k2"], {"hand": [], "steps": 40_000}),
    "one-step": (["four-rooms-planner", *BASES], {"n_step": 1, "steps": 40_000}),
}
EXPERIMENTS |= {
    f"{base}-{name}": EXPERIMENTS[base]._replace(settings=EXPERIMENTS[base].settings | change)
    for name, (bases, change) in ABLATIONS.items()
    for base in bases
}
for base, steps in (("biped-walk", 500_000), ("own-biped-walk", 200_000)):
    settings = EXPERIMENTS[base].settings | {"n_step": 1, "steps": steps}
    EXPERIMENTS[f"{base}-one-step"] = EXPERIMENTS[base]._replace(settings=settings)
