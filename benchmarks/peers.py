"""Stable-Baselines3, set up for the comparisons in speed.py."""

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


def her(
    name: str, task: str, target: float, seed: int, every: int, cap: float, discount: float
) -> list[Any]:
    """[steps, seconds of training, got there], with the RL Zoo's settings for FetchReach.

    Those are 2×64, scaled inputs, a rate of 1e-3 and four future goals. `cap` is in seconds.
    """
    environment = VecNormalize(make_vec_env(task, seed=seed), norm_reward=False)
    size = environment.action_space.shape
    noise = NormalActionNoise(np.zeros(size), np.full(size, 0.2)) if name == "DDPG" else None
    model = getattr(stable_baselines3, name)(
        "MultiInputPolicy",
        environment,
        replay_buffer_class=stable_baselines3.HerReplayBuffer,
        replay_buffer_kwargs={"n_sampled_goal": 4, "goal_selection_strategy": "future"},
        buffer_size=200_000,
        learning_starts=1000,
        learning_rate=1e-3,
        gamma=discount,
        action_noise=noise,
        policy_kwargs={"net_arch": [64, 64]},
        seed=seed,
        device="cpu",
    )
    judges, seconds = make_vec_env(task, 10, seed=10_000 + seed), 0.0
    while seconds < cap:
        started = time.perf_counter()
        model.learn(every, reset_num_timesteps=False)
        seconds += time.perf_counter() - started
        if _succeeds(model, environment, judges, target):
            return [model.num_timesteps, seconds, True]
    return [model.num_timesteps, seconds, False]


def _succeeds(model: Any, scaler: Any, judges: Any, target: float) -> bool:
    """Whether 100 episodes reach the target. It gives up as early as hac's trainer does."""
    successes = 0
    for played in range(10, 101, 10):
        observations, playing = judges.reset(), np.ones(10, bool)
        while playing.any():
            actions, _ = model.predict(scaler.normalize_obs(observations), deterministic=True)
            observations, _, ended, infos = judges.step(actions)
            successes += sum(
                bool(infos[at]["is_success"]) for at in np.flatnonzero(ended & playing)
            )
            playing &= ~ended
        if (100 - played + successes) / 100 < target or successes / played < target - 0.15:
            return False
    return True
