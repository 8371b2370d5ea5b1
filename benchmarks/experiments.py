"""Every learning experiment in docs/results.md. What is not named here is a task's default.

Settings and lengths were chosen on other seeds than the ones here. $SCENES is a folder
with the Panda's four scenes, the TidyBot's room with a wall, and keydoor.py.
"""

from typing import Any, NamedTuple


class Experiment(NamedTuple):
    task: str  # or, for what `hac new` writes, "new:KIND [FLAGS]:MODEL"
    settings: dict[str, Any]
    seeds: range = range(10, 13)
    controls: bool = False  # its first seed is also tested with each in the top layer's place
    teacher: dict[str, Any] | None = None  # how to record scripted demonstrations, if any
    test_episodes: int = 100


def until(task: str, steps: int, **more: Any) -> Experiment:
    """Train until 100 evaluation episodes reach 95%, since stopping at 90% would flatter."""
    return Experiment(task, {"until_success": 0.95, "steps": steps, **more})


def fixed(task: str, steps: int, controls: bool = False, **more: Any) -> Experiment:
    """Train for so many steps, and test what that leaves. Nothing is chosen by a score."""
    settings = {"steps": steps, "evaluate_every": steps, "evaluation_episodes": 1, **more}
    return Experiment(task, settings, controls=controls)


PANDA, GO1 = "menagerie:franka_emika_panda", "menagerie:unitree_go1"
TIDYBOT, DRAWER = "menagerie:stanford_tidybot", "new:put --into drawer:$SCENES/panda_drawer.xml"
CONTROL_EPISODES = 20  # those that fail run to the step limit

EXPERIMENTS = {
    # Jobs with an order to find
    "panda-locked": fixed(f"{DRAWER}+button", 50_000, controls=True),
    "scene": fixed("ogbench-scene", 90_000, controls=True),
    "puzzle-3x3": fixed("ogbench-puzzle-3x3", 15_000),
    "puzzle-4x4": fixed("ogbench-puzzle-4x4", 15_000, controls=True),
    "puzzle-4x5": fixed("ogbench-puzzle-4x5", 20_000, controls=True),
    "panda-stow": fixed(DRAWER, 40_000),
    # Picking, placing and stacking
    "panda-pick": fixed(f"new:pick:{PANDA}", 20_000),
    "so101-pick": fixed("new:pick:menagerie:robotstudio_so101", 30_000),
    "panda-bin": fixed("new:put --into bin:$SCENES/panda_bin.xml", 30_000),
    "panda-tray": fixed(f"new:put --objects 3:{PANDA}", 40_000, controls=True),
    "panda-bar": fixed("new:turn --objects 1:$SCENES/panda_bar.xml", 50_000),
    "panda-peg": fixed("new:put --into plate:$SCENES/panda_peg.xml", 40_000),
    "panda-stack": until(f"new:stack --objects 3:{PANDA}", 150_000, evaluate_every=10_000)._replace(
        controls=True
    ),
    "panda-stack-five": fixed(f"new:stack --objects 5:{PANDA}", 60_000, controls=True),
    "arm-tower": fixed("arm-tower", 100_000),
    "tutorial-tower": fixed("new:stack --objects 3:../docs/examples/arm.xml", 40_000),
    "cube-quadruple": fixed("ogbench-cube-quadruple", 40_000),
    # A base with an arm
    "tidybot-pick": fixed(f"new:pick:{TIDYBOT}", 40_000),
    "tidybot-carry": fixed(f"new:carry:{TIDYBOT}", 60_000, controls=True),
    "tidybot-three": fixed(f"new:carry --objects 3:{TIDYBOT}", 90_000, controls=True),
    "tidybot-wall": until("new:carry:$SCENES/tidybot_wall.xml", 300_000, evaluate_every=20_000),
    "porter": fixed("porter", 40_000),
    # Keys, gates and blocks
    "keydoor": until("keydoor:KeyDoor-v0", 100_000)._replace(seeds=range(10, 15), controls=True),
    "ant-key-chest": until("ant-key-chest", 300_000, evaluate_every=30_000)._replace(controls=True),
    "ant-double-key-chest": fixed("ant-double-key-chest", 150_000, controls=True),
    "ant-push": fixed("ant-push", 100_000, controls=True),
    "ant-fall": fixed("ant-fall", 1_000_000, controls=True)._replace(seeds=range(10, 12)),
    "go1-gate": fixed(f"new:gate:{GO1}", 80_000, controls=True),
    # Mazes, under actor-critic layers and under the planner
    "point-maze-large": until("point-maze-large", 80_000)._replace(controls=True),
    "ant-four-rooms": fixed("ant-four-rooms", 80_000, controls=True),
    "ant-maze": until("ant-maze", 120_000, planner=False),
    "ant-maze-planner": until("ant-maze", 100_000),
    "antmaze-large": fixed("ogbench-antmaze-large", 200_000),
    # Moving bases
    "go1-walk": until(f"new:walk:{GO1}", 200_000, until_success=0.98, evaluate_every=10_000),
    "biped-walk": fixed("new:walk:menagerie:berkeley_humanoid", 300_000),
    "x2-fly": until("new:fly:menagerie:skydio_x2", 50_000),
    # Standard tasks that need no hierarchy
    "ur5-reacher": until("ur5-reacher", 25_000, layers=3),
    "ur5-paper": until(
        "ur5-reacher", 400_000, layers=3, preset="paper", until_success=0.9, evaluate_every=10_000
    ),
    "ant-reacher": until("ant-reacher", 100_000),
    "fetch-push": until("fetch-push", 60_000)._replace(controls=True),
    "fetch-pick": until("fetch-pick-and-place", 150_000),
    "fetch-pick-demos": until("fetch-pick-and-place", 50_000)._replace(teacher={"episodes": 100}),
    # Other agents
    "sac-four-rooms": fixed("ant-four-rooms", 80_000, agent="sac"),
    "hiro-four-rooms": fixed("ant-four-rooms", 80_000, agent="hiro"),
}

# One layer is a further control, with the same limit of steps.
EXPERIMENTS |= {
    f"{name}-k1": Experiment(
        whole.task, whole.settings | {"layers": 1}, whole.seeds[:1], test_episodes=CONTROL_EPISODES
    )
    for name, whole in EXPERIMENTS.items()
    if whole.controls
}
