"""Worlds for a MujocoTask, on `mujoco.batch.Batch`."""

import logging
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import mujoco
import numpy as np
from mujoco.batch import SimulationError

from hac.arrays import Array, Columns
from hac.errors import InputError
from hac.robots.actions import Driver, Hand
from hac.robots.anatomy import robot_bodies
from hac.robots.contacts import Collider, geom_mask
from hac.robots.rules import Rules
from hac.robots.threads import PhysicsThreads
from hac.robots.variation import VariedBatch
from hac.sim.physics import DIVERGENCE, OVERFLOW, OVERFLOW_ADVICE
from hac.sim.worlds import Step

log = logging.getLogger("hac")

DRAWS = 200  # of a goal or a start, before the best is taken as it is


class MujocoWorlds:
    """See `Worlds`.

    Attributes:
        truth: `state` without its noise.
        overflowed: whether a buffer of contacts or constraints has been full.
        trace: fields to record at every substep, as (N, substeps, ...). Empty, unless a meter asks.
    """

    def __init__(self, rules: Rules, count: int, seed: int, test: bool, threads: int) -> None:
        assert rules.spec.goal
        self.task, self.test, self.space = rules, test, rules.spec.goal
        self.random = np.random.default_rng(seed)
        self.batch = VariedBatch(rules.model, count)
        self.driver = Driver(rules.mode, rules.randomise.delay, self.batch)
        self.collider = Collider(self.batch)
        self.threads = PhysicsThreads(threads)
        self.local = threading.local()
        self.everyone = self.stepping = np.arange(count)
        self.nobody = np.zeros(count, bool)
        self.diverged = self.restarted = self.nobody
        self.overflowed, self.warns = False, True
        self.trace: Columns = {}
        self.steps, self.held = np.zeros((2, count), int)
        self.goal = np.zeros((count, self.space.size))
        if isinstance(rules.mode, Hand):
            robot = robot_bodies(rules.model)
            loose = ~robot & (rules.model.body_treeid >= 0)
            self.sides = geom_mask(rules.model, robot) + 2 * geom_mask(rules.model, loose)
        # A computed field is zero until the call after its first use, so use them all once.
        with np.errstate(all="ignore"):
            self.state = self.truth = self.observe()
            if rules.failures:
                rules.failures.find(self.batch, self.collider, self.everyone[:0])
        self.reset(~self.nobody)

    def observe(self) -> Array:
        """The true state (N, S) of the batch as it now is."""
        rules, batch = self.task, self.batch
        activations = [batch.act] if rules.sees_activations else []
        parts = [rules.observe(batch), *activations, *self.driver.observe(), rules.achieve(batch)]
        return np.concatenate(parts, axis=1, dtype=float)

    def _blur(self, truth: Array) -> Array:
        noise = self.task.randomise.noise
        return truth + self.random.normal(0, noise, truth.shape) if noise else truth

    def reset(self, mask: Array) -> None:
        worlds = np.flatnonzero(mask)
        try:
            self._start(worlds)
        except SimulationError as error:
            reason = " ".join(self.batch.error(int(error.ids[0])).split())
            advice = f" So {OVERFLOW_ADVICE}" * _is_overflow(reason)
            raise InputError(f"{self.task.name}: MuJoCo cannot start: {reason}.{advice}") from error
        self.driver.begin(worlds, self.random)
        self.steps[worlds] = self.held[worlds] = 0
        truth = self.observe()
        self.truth = np.where(mask[:, None], truth, self.truth)
        self.state = np.where(mask[:, None], self._blur(truth), self.state)
        self.goal = self.goal.copy()
        self.goal[worlds] = self._far_goals(self.space.project(truth[worlds]))

    def _start(self, worlds: Array) -> None:
        rules, waiting = self.task, worlds
        for _ in range(DRAWS // 10):
            self.batch.reset(waiting, rules.key, stage=mujoco.mjtStage.mjSTAGE_NONE)
            if rules.start:  # a hook may read where things are
                self.batch.forward(waiting)
            rules.variation.begin(self.batch, waiting, self.random)
            if rules.maze:
                rules.maze(self.batch, waiting, self.random)
            if not isinstance(rules.mode, Hand):
                break
            # An object's range may lie all around the hand, but it cannot start inside it.
            clashes = [3 in self.sides[self.collider.touching(w)].sum(axis=1) for w in waiting]
            if not len(waiting := waiting[np.array(clashes, bool)]):
                break
        self.batch.forward(worlds)

    def _far_goals(self, achieved: Array) -> Array:
        """Goals (n, G) at least `min_distance` away, or else the farthest that were drawn."""
        goals = self._draw_goals(achieved)
        for _ in range(DRAWS if self.task.min_distance else 0):
            distances = self.space.distance(achieved, goals)
            near = np.flatnonzero(distances < self.task.min_distance)
            if not len(near):
                break
            others = self._draw_goals(achieved[near])
            better = self.space.distance(achieved[near], others) > distances[near]
            goals[near[better]] = others[better]
        return goals

    def _draw_goals(self, achieved: Array) -> Array:
        rules = self.task
        if rules.draw_goals:
            goals = np.array(rules.draw_goals(achieved, self.random, self.test), float)
        else:
            goals = self.random.uniform(*self.space.bounds, achieved.shape)
            if rules.maze:
                goals[:, :2] = rules.maze.plan.draw_goals(achieved[:, :2], self.random)
        if goals.shape != achieved.shape:
            raise InputError(
                f"{rules.name}: `draw_goals` gave shape {goals.shape}, not {achieved.shape}."
            )
        return goals

    def step(
        self,
        actions: Array,
        active: Array | None = None,
        meanwhile: Callable[[], None] | None = None,
    ) -> Step:
        rules = self.task
        worlds = self.stepping = self.everyone if active is None else np.flatnonzero(active)
        self.driver.apply(actions)
        self.diverged = diverged = self.nobody.copy()
        self.threads.run(self._advance, worlds, meanwhile)
        if rules.derived:
            with suppress(SimulationError):  # the next step meets it again, and ends the episode
                self.batch.forward(worlds)
        if self.overflowed and self.warns and not rules.warned:
            rules.warned = True
            log.warning("%s: %s", rules.name, OVERFLOW_ADVICE)
        self.steps[worlds] += 1
        state, truth = self.state, self.observe()
        if not np.isfinite(truth).all():
            diverged |= ~np.isfinite(truth).all(axis=1)
        sound = ~diverged
        if not sound.all():
            truth[diverged], worlds = self.truth[diverged], worlds[sound[worlds]]
        self.truth, self.state = truth, self._blur(truth)
        failed = self.nobody
        if rules.failures:
            failed = rules.failures.find(self.batch, self.collider, worlds) & sound
            sound &= ~failed
        success = at_goal = self.space.reached(self.space.project(truth), self.goal) & sound
        if rules.hold > 1:
            self.held[worlds] = (self.held[worlds] + 1) * at_goal[worlds]
            success = (self.held >= rules.hold) & sound
        terminated = success | failed if rules.spec.ends_at_goal else failed
        # A failure costs the steps that were left, or falling over would be the best policy.
        reward = at_goal - 1.0 - failed * (rules.max_steps - self.steps)
        return Step(
            state=state,
            goal=self.goal,
            action=actions,
            reward=reward,
            next_state=self.state,
            success=success,
            terminated=terminated,
            truncated=(self.steps >= rules.max_steps) & ~terminated,
            diverged=diverged,
            life_lost=self.nobody,
        )

    def _advance(self, worlds: Array) -> None:
        if worlds is self.stepping:
            self._simulate(self.batch, worlds)
            return
        # A Batch serves one thread at a time, so each thread steps its worlds in one of its own.
        if not hasattr(self.local, "batch"):
            self.local.batch = VariedBatch(self.task.model, len(self.everyone))
        own = self.local.batch
        own.copy_worlds(self.batch, worlds)
        own.warning[worlds] = self.batch.warning[worlds]
        self._simulate(own, worlds)
        self.batch.state[worlds] = own.state[worlds]
        self.batch.warning[worlds] = own.warning[worlds]

    def _simulate(self, batch: VariedBatch, worlds: Array) -> None:
        """Step, and note which worlds blew up. MuJoCo would restart those without a word."""
        ids = None if len(worlds) == batch.nsim else worlds
        try:
            if self.trace:
                recorded = batch.rollout(self.task.substeps, record=list(self.trace), ids=ids)
                for field, values in recorded.items():
                    self.trace[field][worlds] = values
            else:
                batch.step(ids, self.task.substeps)
        except SimulationError as error:
            self.diverged[error.ids] = True
            if any(_is_overflow(batch.error(int(world))) for world in error.ids):
                self.overflowed = True
        if (counts := batch.warning[:, :, 1]).any():
            self.diverged[worlds] |= counts[worlds, DIVERGENCE].any(axis=1)
            if counts[worlds][:, OVERFLOW].any():
                self.overflowed = True

    def scene(self) -> tuple[mujoco.MjModel, mujoco.MjData]:
        model = self.batch.get_model(0) if self.batch.varied else self.task.model
        return model, self.batch.get_data(0)

    def save_state(self) -> dict[str, Any]:
        return {
            "physics": self.batch.state,
            "state": self.state,
            "goal": self.goal,
            "steps": self.steps,
            "random": self.random.bit_generator.state,
            "truth": self.truth,
            "held": self.held,
            "driver": self.driver.save_state(),
            "model": {name: values.copy() for name, values in self.batch.varied.items()},
        }

    def load_state(self, state: dict[str, Any]) -> None:
        self.random.bit_generator.state = state["random"]
        if state["physics"].shape != self.batch.state.shape:  # another release of MuJoCo
            self.restarted = ~self.nobody
            self.reset(self.restarted)
            return
        for name, values in state.get("model", {}).items():
            self.batch.expand(name)[:] = values
        if self.batch.varied:
            self.batch.settle(self.everyone)
        self.batch.state[:] = state["physics"]
        if self.task.mode.derived:
            self.batch.forward()
        self.state, self.goal, self.steps = state["state"], state["goal"], state["steps"]
        self.truth, self.held = state.get("truth", self.state), state.get("held", self.held)
        self.driver.load_state(state.get("driver", {}))

    def close(self) -> None:
        self.threads.close()


def _is_overflow(message: str) -> bool:
    return any(word in message.lower() for word in ("memory", "overflow", "arena"))
