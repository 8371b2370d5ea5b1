"""From actions to controls: the four modes, and what they remember."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from ..arrays import Array, Columns
from .hand import Arm
from .sensing import QuickBatch

MOST_TURN = 1.9  # radians about the vertical, either way from where the hand starts


@dataclass
class Servos:
    """Arrays (nu,) about each control.

    Attributes:
        low, high: its range, from `ctrlrange` or else from what the model implies.
        servo: whether it is a position target.
        given: its value in the keyframe.
        start: the same, but if the keyframe gives no controls, servos hold its pose.
        preload: how far that is from where the servo would rest, as against gravity.
        output, slope, intercept: the length that it holds, and its control for that length.
    """

    names: list[str]
    low: Array
    high: Array
    servo: Array
    given: Array
    start: Array
    preload: Array
    output: Array
    slope: Array
    intercept: Array

    def holding(self, lengths: Array) -> Array:
        """The targets (..., nu) at which servos rest, for actuators' lengths (..., nout)."""
        return np.asarray(self.slope * lengths[..., self.output] + self.intercept)

    def follow_start(self, batch: QuickBatch, worlds: Array) -> None:
        """Move each servo's target as far as the start moved its joint, so that nothing jumps."""
        moved = self.holding(batch.actuator_length[worlds]) + self.preload
        untouched = batch.ctrl[worlds] == self.given
        batch.ctrl[worlds] = np.where(untouched, moved, batch.ctrl[worlds]).clip(
            self.low, self.high
        )


@dataclass
class Direct:
    """Actions are the controls. A mode keeps what it must remember of each world in `memory`.

    Attributes:
        names, low, high: (A,) of the actions. `idle` is the one that changes nothing.
    """

    reads: ClassVar[tuple[str, ...]] = ()  # computed fields, which are zero unless bound early
    derived: ClassVar[bool] = False  # whether it reads them after every step, or only at a start

    controls: Any  # `Servos`
    names: list[str]
    low: Array
    high: Array
    idle: Array

    @property
    def target_names(self) -> list[str]:
        return []

    def memory(self, count: int) -> Columns:
        """Its `target` (N, T) is observed."""
        return {"target": np.zeros((count, len(self.target_names)))}

    def begin(self, batch: QuickBatch, worlds: Array, memory: Columns) -> None:
        """Called once the worlds are in their first state, and its fields are computed."""

    def apply(self, batch: QuickBatch, actions: Array, memory: Columns) -> None:
        batch.ctrl[:] = actions


@dataclass
class Offset(Direct):
    """Actions in ±1 are offsets from the starting controls."""

    scale: Array

    def _write(self, batch: QuickBatch, values: Array) -> None:
        batch.ctrl[:] = np.minimum(np.maximum(values, self.controls.low), self.controls.high)

    def begin(self, batch: QuickBatch, worlds: Array, memory: Columns) -> None:
        batch.ctrl[worlds] = self.controls.start

    def apply(self, batch: QuickBatch, actions: Array, memory: Columns) -> None:
        self._write(batch, self.controls.start + self.scale * actions)


@dataclass
class Delta(Offset):
    """Actions change the servos' targets. Any other control is offset."""

    reads = ("actuator_length",)

    @property
    def target_names(self) -> list[str]:
        return [f"target.{name}" for name in np.array(self.names)[self.controls.servo]]

    def begin(self, batch: QuickBatch, worlds: Array, memory: Columns) -> None:
        self.controls.follow_start(batch, worlds)
        memory["target"][worlds] = batch.ctrl[worlds][:, self.controls.servo]

    def apply(self, batch: QuickBatch, actions: Array, memory: Columns) -> None:
        servo = self.controls.servo
        self._write(batch, np.where(servo, batch.ctrl, self.controls.start) + self.scale * actions)
        memory["target"] = batch.ctrl[:, servo]


@dataclass
class Hand(Offset):
    """Actions move a site's target. One more may set the gripper, and one more turn the hand.

    Attributes:
        bounds: (2, 3) of the target. It stays within `leash` of the hand, too.
        gripper: its control, which goes `stroke` either way from `middle`.
    """

    reads: ClassVar[tuple[str, ...]] = (
        "actuator_length",
        "site_xpos",
        "site_xmat",
        "qfrc_bias",
        "qfrc_gravcomp",
    )
    derived = True

    arm: Arm
    bounds: Array
    leash: float
    gripper: int | None
    middle: float
    stroke: float
    turns: bool

    @property
    def target_names(self) -> list[str]:
        return [f"target.hand.{part}" for part in ("x", "y", "z", *["turn"] * self.turns)]

    def memory(self, count: int) -> Columns:
        home = np.zeros((count, len(self.arm.dofs)))
        return super().memory(count) | {"facing": np.zeros((count, 9)), "home": home}

    def begin(self, batch: QuickBatch, worlds: Array, memory: Columns) -> None:
        self.controls.follow_start(batch, worlds)
        memory["target"][worlds] = 0
        memory["target"][worlds, :3] = batch.site_xpos[worlds, self.arm.site]
        memory["facing"][worlds] = batch.site_xmat[worlds, self.arm.site]
        memory["home"][worlds] = batch.qpos[worlds][:, self.arm.positions]

    def apply(self, batch: QuickBatch, actions: Array, memory: Columns) -> None:
        here, facing = batch.site_xpos[:, self.arm.site], memory["facing"]
        target = self._bounded(memory["target"][:, :3] + self.scale[:3] * actions[:, :3], memory)
        place = target = np.clip(target, here - self.leash, here + self.leash)
        if self.turns:
            turn = self._turn(batch, memory, self.scale[-1] * actions[:, -1])
            cosine, sine = np.cos(turn), np.sin(turn)
            x, y = facing[:, :3], facing[:, 3:6]
            facing = np.hstack([cosine * x - sine * y, cosine * y + sine * x, facing[:, 6:]])
            target = np.hstack([place, turn])
        memory["target"], values = target, batch.ctrl.copy()
        values[:, self.arm.controls] = self.arm.targets(batch, place, facing, memory["home"])
        if self.gripper is not None:
            values[:, self.gripper] = self.middle + self.stroke * actions[:, 3]
        self._write(batch, values)

    def _bounded(self, target: Array, memory: Columns) -> Array:
        return target.clip(*self.bounds)

    def _turn(self, batch: QuickBatch, memory: Columns, change: Array) -> Array:
        """(N, 1) from where the hand now points, so that a wrist at its limit is not wound up."""
        start = memory["facing"].reshape(-1, 3, 3)
        since = batch.site_xmat[:, self.arm.site].reshape(-1, 3, 3) @ start.mT
        turned = np.arctan2(since[:, 1, 0] - since[:, 0, 1], since[:, 0, 0] + since[:, 1, 1])
        slack = self.scale[-1]
        wanted = np.clip(memory["target"][:, 3] + change, turned - slack, turned + slack)
        return wanted.clip(-MOST_TURN, MOST_TURN)[:, None]


@dataclass
class Drivetrain:
    """A mode, and what the state shows of the past.

    Attributes:
        remembered: how many past actions.
        clock: the radians that a gait's phase gains with each action, or 0 for no clock.
    """

    mode: Direct
    remembered: int
    clock: float = 0.0

    @property
    def names(self) -> list[str]:
        """Of the targets, the last actions from the newest, and the clock."""
        ages, mode = range(1, self.remembered + 1), self.mode
        past = [f"delayed.{age}.{name}" for age in ages for name in mode.names]
        return mode.target_names + past + ["clock.sin", "clock.cos"] * bool(self.clock)


class Driver:
    """Passes the actions of N worlds through their delays, and then through a mode."""

    def __init__(self, drivetrain: Drivetrain, batch: QuickBatch, longest_delay: int = 0) -> None:
        self.drivetrain, self.mode, self.batch = drivetrain, drivetrain.mode, batch
        self.length, count = max(drivetrain.remembered, longest_delay), batch.nsim
        self.memory = self.mode.memory(count)
        self.memory["delayed"] = np.zeros((count, self.length, len(self.mode.names)))
        self.memory["delay"] = np.zeros(count, int)  # in actions
        self.memory["phase"] = np.zeros((count, int(bool(drivetrain.clock))))
        for field in self.mode.reads:
            batch.bind(field)

    def begin(self, worlds: Array) -> None:
        self.mode.begin(self.batch, worlds, self.memory)
        self.memory["delayed"][worlds], self.memory["phase"][worlds] = self.mode.idle, 0

    def apply(self, actions: Array) -> None:
        if self.length:
            actions = np.minimum(np.maximum(actions, self.mode.low), self.mode.high)
            queue = np.concatenate([actions[:, None], self.memory["delayed"]], axis=1)
            self.memory["delayed"] = queue[:, :-1]
            if self.memory["delay"].any():
                actions = queue[np.arange(len(queue)), self.memory["delay"]]
        self.memory["phase"] += self.drivetrain.clock
        self.mode.apply(self.batch, actions, self.memory)

    def observe(self) -> list[Array]:
        past, phase = self.memory["delayed"][:, : self.drivetrain.remembered], self.memory["phase"]
        return [self.memory["target"], past.reshape(len(past), -1), np.sin(phase), np.cos(phase)]

    def save_state(self) -> dict[str, Any]:
        return {name: np.ascontiguousarray(part) for name, part in self.memory.items() if part.size}

    def load_state(self, state: dict[str, Any]) -> None:
        self.memory |= {name: part.copy() for name, part in state.items()}
