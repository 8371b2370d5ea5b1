"""Every learning experiment in docs/results.md. What is not named here is a task's default.

Settings were tuned on seed 100 and up. Results are measured on seeds 0 and up.
"""

from typing import Any, NamedTuple


class Experiment(NamedTuple):
    task: str
    settings: dict[str, Any]
    seeds: int
    teacher: dict[str, Any] | None = None  # how to record scripted demonstrations, if any
    test_episodes: int = 100
    first_seed: int = 0


def goals(
    task: str, layers: int, stop: float | None, steps: int, seeds: int, **more: Any
) -> Experiment:
    """Train until 100 evaluation episodes reach `stop`, or for `steps`."""
    settings = {"layers": layers, "until_success": stop, "steps": steps, **more}
    return Experiment(task, settings, seeds)


def baseline(task: str, agent: str, steps: int, seeds: int, **more: Any) -> Experiment:
    return Experiment(task, {"agent": agent, "steps": steps, **more}, seeds)


def taught(task: str, seeds: int, teacher: dict[str, Any], **settings: Any) -> Experiment:
    return Experiment(task, settings, seeds, teacher, first_seed=5)  # 0 to 2 prompted a change


PICK = "fetch-pick-and-place"
HUNDRED = {"episodes": 100}
NOISY = {"episodes": 100, "noise": 1.5, "keep_failures": True}
CLONING = {"cloning_only": True, "steps": 0, "pretraining_updates": 10_000}
RARELY = {"evaluate_every": 50_000}
REACH = {"steps": 10_000, "evaluate_every": 2000, "evaluation_episodes": 10}

# A run stops a little above the figure that is asked of it, since stopping flatters.
EXPERIMENTS = {
    "ur5-k3": goals("ur5-reacher", 3, 0.95, 50_000, 5),
    "ur5-k1": goals("ur5-reacher", 1, 0.95, 50_000, 5),
    "ur5-paper": goals("ur5-reacher", 3, 0.9, 400_000, 1, preset="paper", evaluate_every=10_000),
    "pendulum-k2": goals("pendulum", 2, 0.95, 80_000, 5),
    # These two were tuned again after seeds 0 to 4 had been seen.
    "pendulum-k3": goals("pendulum", 3, 0.95, 80_000, 5)._replace(first_seed=5),
    "pendulum-k1": goals("pendulum", 1, 0.95, 80_000, 5)._replace(first_seed=5),
    "ant-reacher-k2": goals("ant-reacher", 2, 0.93, 250_000, 5),
    "ant-reacher-k1": goals("ant-reacher", 1, 0.93, 250_000, 2),
    "four-rooms-k2": goals("ant-four-rooms", 2, 0.88, 500_000, 2),
    "four-rooms-k1": goals("ant-four-rooms", 1, 0.88, 500_000, 2, **RARELY),
    "maze-k2": goals("point-maze", 2, 0.98, 50_000, 5),
    "large-maze-k2": goals("point-maze-large", 2, 0.96, 400_000, 5),
    "large-maze-k1": goals("point-maze-large", 1, 0.96, 400_000, 2),
    "ant-maze-k2": goals("ant-maze", 2, None, 500_000, 1, **RARELY),
    "reach-k2": goals("fetch-reach", 2, 0.98, 5000, 5),
    "reach-k1": goals("fetch-reach", 1, 0.98, 5000, 5),
    "push-k2": goals("fetch-push", 2, 0.93, 500_000, 2),
    "push-k1": goals("fetch-push", 1, 0.93, 500_000, 2, evaluate_every=25_000),
    "pick-k2": goals(PICK, 2, None, 1_000_000, 1, evaluate_every=25_000),
    "slide-k2": goals("fetch-slide", 2, None, 500_000, 1),
    # Tasks that nothing was tuned on
    "own-toml": goals("../docs/examples/reacher.toml", 2, 0.95, 100_000, 3),
    "own-gymnasium": goals("../docs/examples/boat.py", 2, 0.95, 100_000, 3),
    "unlisted-maze": goals("PointMaze_Open-v3", 2, 0.95, 100_000, 3),
    # Demonstrations
    "pick-demos": taught(PICK, 2, HUNDRED, steps=150_000),
    "pick-demos-stop": taught(PICK, 5, HUNDRED, steps=150_000, until_success=0.95),
    "pick-cloning-k2": taught(PICK, 2, HUNDRED, layers=2, **CLONING),
    "pick-cloning-k1": taught(PICK, 2, HUNDRED, layers=1, **CLONING),
    "noisy-demos": taught("fetch-reach", 3, NOISY, steps=3000, evaluate_every=1000),
    "noisy-cloning": taught("fetch-reach", 3, NOISY, **CLONING),
    "ddpgfd-demos": Experiment("fetch-reach", {"agent": "ddpgfd", **REACH}, 8, {"episodes": 10}),
    "ddpgfd-alone": Experiment("fetch-reach", {"agent": "ddpgfd", **REACH}, 8),
    "ddpgfd-cloning": taught("fetch-reach", 3, {"episodes": 10}, layers=1, **CLONING),
    # The other baselines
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

# The default with one of its parts taken away.
ABLATIONS: dict[str, dict[str, Any]] = {
    "absolute-subgoals": {"relative_subgoals": False},
    "no-windows": {"window_share": 0},
    "final-misses": {"miss_is_final": True, "miss_penalty": 15},
    "no-difference": {"goal_difference": False},
    "stored-hindsight": {"hindsight_share": 0, "hindsight_copies": 3, "capacity": 1_000_000},
    "no-targets": {"target_rate": 1},
}
for name, change in ABLATIONS.items():
    EXPERIMENTS[f"ur5-{name}"] = goals("ur5-reacher", 3, 0.95, 30_000, 3, **change)
