"""Worlds for a MujocoTask, on `mujoco.batch.Batch`."""

import threading
from collections.abc import Callable
from contextlib import suppress
from typing import Any, Protocol

import mujoco
import numpy as np
from mujoco.batch import Batch, SimulationError

from hac.arrays import Array
from hac.errors import InputError
from hac.robots.threads import PhysicsThreads
from hac.sim.physics import DIVERGENCE
from hac.sim.spec import Spec
from hac.sim.worlds import Step


class Simulation(Protocol):
    """What the worlds need of a `MujocoTask`."""

    name: str
    substeps: int
    derived: bool
    start: Callable[[Batch, Array, np.random.Generator], None] | None
    draw_goals: Callable[[Array, np.random.Generator, bool], Array] | None

    def achieve(self, batch: Batch, /) -> Array: ...

    def observe(self, batch: Batch, /) -> Array: ...

    @property
    def compiled(self) -> mujoco.MjModel: ...

    @property
    def spec(self) -> Spec: ...


class ViewKeepingBatch(Batch):
    """A plain Batch builds the view behind `batch.qpos` anew on every use."""

    def __getattr__(self, name: str) -> Any:
        view = self.__dict__[name] = super().__getattr__(name)
        return view


class MujocoWorlds:
    """See `Worlds`."""

    def __init__(self, task: Simulation, count: int, seed: int, test: bool, threads: int) -> None:
        assert task.spec.goal and task.spec.max_steps
        self.task, self.test = task, test
        self.space, self.max_steps = task.spec.goal, task.spec.max_steps
        self.random = np.random.default_rng(seed)
        self.batch = ViewKeepingBatch(task.compiled, count, 1)
        self.threads = PhysicsThreads(threads)
        self.local = threading.local()
        self.everyone = np.arange(count)
        self.nobody = np.zeros(count, bool)
        self.diverged = self.restarted = self.nobody
        self.steps = np.zeros(count, int)
        self.goal = np.zeros((count, self.space.size))
        # A computed field is zero until the call after its first use, so use them all once.
        with np.errstate(all="ignore"):
            self.state = self._observe()
        self.reset(~self.nobody)

    def _observe(self) -> Array:
        parts = [self.task.observe(self.batch), self.task.achieve(self.batch)]
        return np.concatenate(parts, axis=1, dtype=float)

    def reset(self, mask: Array) -> None:
        worlds = np.flatnonzero(mask)
        self.batch.reset(worlds)
        if self.task.start:
            self.task.start(self.batch, worlds, self.random)
        self.batch.forward(worlds)
        self.steps[worlds] = 0
        self.state = np.where(mask[:, None], self._observe(), self.state)
        achieved = self.space.project(self.state[worlds])
        if self.task.draw_goals:
            goals = self.task.draw_goals(achieved, self.random, self.test)
        else:
            goals = self.random.uniform(*self.space.bounds, achieved.shape)
        if np.shape(goals) != achieved.shape:
            raise InputError(
                f"{self.task.name}: `draw_goals` gave shape {np.shape(goals)}, "
                f"not {achieved.shape}."
            )
        self.goal = self.goal.copy()
        self.goal[worlds] = goals

    def step(
        self,
        actions: Array,
        active: Array | None = None,
        meanwhile: Callable[[], None] | None = None,
    ) -> Step:
        worlds = self.everyone if active is None else np.flatnonzero(active)
        self.batch.ctrl[:] = actions
        self.diverged = self.nobody.copy()
        self.threads.run(self._advance, worlds, meanwhile)
        if self.task.derived:
            self.batch.forward(worlds)
        self.steps[worlds] += 1
        state, self.state = self.state, self._observe()
        diverged = self.diverged
        if not np.isfinite(self.state).all():
            diverged |= ~np.isfinite(self.state).all(axis=1)
        if diverged.any():
            self.state[diverged] = state[diverged]
        success = self.space.reached(self.space.project(self.state), self.goal) & ~diverged
        terminated = success if self.task.spec.ends_at_goal else self.nobody
        truncated = (self.steps >= self.max_steps) & ~terminated
        return Step(
            state=state,
            goal=self.goal,
            action=actions,
            reward=success - 1.0,
            next_state=self.state,
            success=success,
            terminated=terminated,
            truncated=truncated,
            diverged=diverged,
            life_lost=self.nobody,
        )

    def _advance(self, worlds: Array) -> None:
        if len(worlds) == len(self.everyone):
            self.diverged[:] = self._simulate(self.batch, worlds)
            return
        # A Batch serves one thread at a time, so each thread steps its worlds in one of its own.
        if not hasattr(self.local, "batch"):
            self.local.batch = Batch(self.task.compiled, len(self.everyone), 1)
        own = self.local.batch
        own.state[worlds] = self.batch.state[worlds]
        self.diverged[worlds] = diverged = self._simulate(own, worlds)
        self.batch.state[worlds] = own.state[worlds]
        if diverged.any():
            own.reset()

    def _simulate(self, batch: Batch, worlds: Array) -> Array:
        """Step, and say which worlds blew up. MuJoCo would restart those without a word."""
        with suppress(SimulationError):  # it shows in `status`
            batch.step(None if len(worlds) == batch.nsim else worlds, self.task.substeps)
        return np.logical_or(batch.warning[:, DIVERGENCE, 1].any(axis=1), batch.status)[worlds]

    def scene(self) -> tuple[mujoco.MjModel, mujoco.MjData]:
        return self.task.compiled, self.batch.get_data(0)

    def save_state(self) -> dict[str, Any]:
        return {
            "physics": self.batch.state,
            "state": self.state,
            "goal": self.goal,
            "steps": self.steps,
            "random": self.random.bit_generator.state,
        }

    def load_state(self, state: dict[str, Any]) -> None:
        self.random.bit_generator.state = state["random"]
        if state["physics"].shape != self.batch.state.shape:  # another release of MuJoCo
            self.restarted = ~self.nobody
            self.reset(self.restarted)
            return
        self.batch.state[:] = state["physics"]
        self.state, self.goal, self.steps = state["state"], state["goal"], state["steps"]

    def close(self) -> None:
        self.threads.close()
