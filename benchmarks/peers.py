"""Stable-Baselines3 and SBX, its port to JAX, set up for the comparisons in speed.py."""

import importlib
import time
from typing import Any

import numpy as np
import stable_baselines3
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.noise import NormalActionNoise
from stable_baselines3.common.vec_env import VecNormalize


def _steps_per_second(model: Any, steps: int) -> float:
    started = time.perf_counter()
    model.learn(steps)
    return float(model.num_timesteps / (time.perf_counter() - started))


def dqn(task: str, settings: Any, steps: int) -> float:
    model = stable_baselines3.DQN(
        "MlpPolicy",
        make_vec_env(task, settings.worlds, seed=0),
        learning_rate=settings.learning_rate,
        buffer_size=settings.capacity,
        learning_starts=settings.warmup_rows,
        batch_size=settings.batch_size,
        gamma=settings.discount,
        train_freq=settings.update_every // settings.worlds,  # it counts steps of all the worlds
        n_steps=settings.n_step,
        target_update_interval=settings.target_every,
        exploration_fraction=settings.exploration_steps / steps,
        policy_kwargs={"net_arch": [settings.width] * settings.depth},
        device="cpu",
    )
    return _steps_per_second(model, steps)


def ppo(task: str, settings: Any, steps: int) -> float:
    model = stable_baselines3.PPO(
        "MlpPolicy",
        VecNormalize(make_vec_env(task, settings.worlds, seed=0)),
        learning_rate=settings.learning_rate,
        n_steps=settings.rollout_steps,
        batch_size=settings.batch_size,
        n_epochs=settings.epochs,
        ent_coef=settings.entropy_bonus,
        policy_kwargs={"net_arch": [settings.width] * settings.depth},
        device="cpu",
    )
    return _steps_per_second(model, steps)


def sac(task: str, settings: Any, steps: int, looks: int) -> tuple[list[float], float]:
    """The score of 20 episodes at each of so many looks, and the seconds of training."""
    environment = VecNormalize(make_vec_env(task, settings.worlds, seed=0), norm_reward=False)
    goals = hasattr(environment.observation_space, "spaces")
    model = stable_baselines3.SAC(
        "MultiInputPolicy" if goals else "MlpPolicy",
        environment,
        learning_rate=settings.learning_rate,
        learning_starts=settings.warmup_rows,
        batch_size=settings.batch_size,
        gamma=settings.discount,
        gradient_steps=-1,  # one for each step of each world
        replay_buffer_class=stable_baselines3.HerReplayBuffer if goals else None,
        policy_kwargs={"net_arch": [settings.width] * settings.depth},
        seed=0,
        device="cpu",
    )
    judges, curve, seconds = make_vec_env(task, 20, seed=10_000), [], 0.0
    for _ in range(looks):
        started = time.perf_counter()
        model.learn(steps // looks, reset_num_timesteps=False)
        seconds += time.perf_counter() - started
        returns, successes = _play(model, environment, judges)
        curve.append(float(np.mean(successes if goals else returns)))
    return curve, seconds


HINDSIGHT = ("stable_baselines3.DDPG", "sbx.DDPG", "sbx.SAC")


def her(name: str, task: str, target: float, seed: int, every: int, cap: float) -> list[Any]:
    """[steps, seconds of training, success], with the RL Zoo's settings for FetchReach.

    Those are 2×64, scaled inputs, a rate of 1e-3 and four future goals. `cap` is in seconds.
    """
    environment = VecNormalize(make_vec_env(task, seed=seed), norm_reward=False)
    library, kind = name.split(".")
    size = environment.action_space.shape
    noise = NormalActionNoise(np.zeros(size), np.full(size, 0.2)) if "DDPG" in name else None
    algorithm = getattr(importlib.import_module(library), kind)
    model = algorithm(
        # SBX's DDPG has no such name, but its one policy takes these observations.
        algorithm.policy_aliases.get("MultiInputPolicy", algorithm.policy_aliases["MlpPolicy"]),
        environment,
        replay_buffer_class=stable_baselines3.HerReplayBuffer,
        replay_buffer_kwargs={"n_sampled_goal": 4, "goal_selection_strategy": "future"},
        buffer_size=200_000,
        learning_starts=1000,
        learning_rate=1e-3,
        gamma=0.95,
        train_freq=10,  # still one update a step, but SBX makes them in one compiled call
        gradient_steps=10,
        action_noise=noise,
        policy_kwargs={"net_arch": [64, 64]},
        seed=seed,
        device="cpu",
    )
    judges, seconds = make_vec_env(task, 10, seed=10_000 + seed), 0.0
    while True:
        started = time.perf_counter()
        model.learn(every, reset_num_timesteps=False)
        seconds += time.perf_counter() - started
        success = _success(model, environment, judges, target if seconds < cap else 0)
        if success >= target or seconds >= cap:
            return [model.num_timesteps, seconds, success]


def _success(model: Any, scaler: Any, judges: Any, target: float) -> float:
    """The share of 100 episodes that succeed, or 0 once that can hardly reach the target."""
    successes = 0
    for played in range(10, 101, 10):
        successes += int(_play(model, scaler, judges)[1].sum())
        if (100 - played + successes) / 100 < target or successes / played < target - 0.15:
            return 0.0
    return successes / 100


def _play(model: Any, scaler: Any, judges: Any) -> Any:
    """The return and the success (2, N) of one episode in each of the judges' environments."""
    observations, playing = judges.reset(), np.ones(judges.num_envs, bool)
    scores = np.zeros((2, judges.num_envs))
    while playing.any():
        actions, _ = model.predict(scaler.normalize_obs(observations), deterministic=True)
        observations, rewards, ended, infos = judges.step(actions)
        scores += [rewards * playing, ended * playing * [i.get("is_success", 0) for i in infos]]
        playing &= ~ended
    return scores
