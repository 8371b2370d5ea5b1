"""From actions to controls: the four modes, and the delay before an action takes effect."""

from typing import Any

import mujoco
import numpy as np
from mujoco.batch import Batch

from hac.arrays import Array, Columns
from hac.errors import InputError
from hac.robots.activations import Activations
from hac.robots.actuators import Controls
from hac.robots.anatomy import find
from hac.robots.hand import Arm
from hac.robots.parts import Action
from hac.robots.quantities import AXES
from hac.sim.spec import Drive

LEASH = 3  # how many actions' movement the hand's target may get ahead of the hand


class Direct:
    """Actions are the controls. A mode keeps what it must remember of each world in `memory`."""

    reads: tuple[str, ...] = ()  # computed fields, which are zero unless bound before a pass
    derived = False  # whether it reads them after every step, and not only at a start

    def __init__(self, controls: Controls, period: float) -> None:
        self.controls, self.drive = controls, Drive(period=period)
        self.drive.starting_controls = controls.start.tolist()
        self.names, self.low, self.high = controls.names, controls.low, controls.high
        self.idle = controls.start  # the action that changes nothing
        self.target_names: list[str] = []

    def memory(self, count: int) -> Columns:
        """Its `target` (N, T) is observed."""
        return {"target": np.zeros((count, len(self.target_names)))}

    def begin(self, batch: Batch, worlds: Array, memory: Columns) -> None:
        """Called once the worlds are in their first state, and its fields are computed."""

    def apply(self, batch: Batch, actions: Array, memory: Columns) -> None:
        batch.ctrl[:] = actions


class Offset(Direct):
    """Actions in ±1 are offsets from the starting controls."""

    def __init__(self, controls: Controls, period: float, action: Action, where: str) -> None:
        super().__init__(controls, period)
        self._size(action, controls.names, where)

    def _size(self, action: Action, names: list[str], where: str) -> None:
        if isinstance(action.scale, list) and len(action.scale) != len(names):
            raise InputError(
                f"{where}: `scale` has {len(action.scale)} numbers. Give one, or one for each of "
                f"the {len(names)} actions: {', '.join(names)}."
            )
        self.names, self.scale = names, np.full(len(names), action.scale, float)
        self.high = np.ones(len(names))
        self.low, self.idle = -self.high, 0 * self.high
        self.drive.mode, self.drive.scale = action.mode, self.scale.tolist()
        ranges = np.column_stack([self.controls.low, self.controls.high])
        self.drive.details = {"controls": self.controls.names, "control_ranges": ranges.tolist()}

    def _write(self, batch: Batch, values: Array) -> None:
        batch.ctrl[:] = np.minimum(np.maximum(values, self.controls.low), self.controls.high)

    def begin(self, batch: Batch, worlds: Array, memory: Columns) -> None:
        batch.ctrl[worlds] = self.controls.start

    def apply(self, batch: Batch, actions: Array, memory: Columns) -> None:
        self._write(batch, self.controls.start + self.scale * actions)


class Delta(Offset):
    """Actions change the servos' targets. Any other control is offset."""

    reads = ("actuator_length",)

    def __init__(self, controls: Controls, period: float, action: Action, where: str) -> None:
        super().__init__(controls, period, action, where)
        if not controls.servo.any():
            raise InputError(
                f'{where}: mode = "delta" moves the targets of position servos, and the model has '
                'none. Use mode = "offset", or `hac new`, which turns motors into servos.'
            )
        self.target_names = [f"target.{name}" for name in np.array(self.names)[controls.servo]]

    def begin(self, batch: Batch, worlds: Array, memory: Columns) -> None:
        follow_start(self.controls, batch, worlds)
        memory["target"][worlds] = batch.ctrl[worlds][:, self.controls.servo]

    def apply(self, batch: Batch, actions: Array, memory: Columns) -> None:
        servo = self.controls.servo
        self._write(batch, np.where(servo, batch.ctrl, self.controls.start) + self.scale * actions)
        memory["target"] = batch.ctrl[:, servo]


class Hand(Offset):
    """Actions move a site's target. One more sets the gripper, over the whole of its range."""

    reads = ("actuator_length", "site_xpos", "site_xmat", "qfrc_bias", "qfrc_gravcomp")
    derived = True

    def __init__(
        self, model: mujoco.MjModel, controls: Controls, period: float, action: Action, where: str
    ) -> None:
        Direct.__init__(self, controls, period)
        site = find(model, "site", action.site or "", f"{where} `site`")
        self.arm, self.gripper = Arm(model, controls, site, period, where), None
        names = [f"hand.{axis}" for axis in AXES]
        if action.gripper is not None:
            actuator = find(model, "actuator", action.gripper, f"{where} `gripper`")
            self.gripper = int(model.actuator_ctrladr[actuator])
            if self.gripper in self.arm.controls:
                raise InputError(
                    f"{where}: `gripper`: {action.gripper} moves the site {action.site}. Name the "
                    "actuator of the fingers, and a site that is not on one of them."
                )
            names.append(action.gripper)
        self._size(action, names, where)
        if self.gripper is not None:
            low, high = controls.low[self.gripper], controls.high[self.gripper]
            self.scale[3] = self.scale[3] if isinstance(action.scale, list) else 1
            self.middle, self.stroke = (low + high) / 2, self.scale[3] * (high - low) / 2
            opening = controls.start[self.gripper] - self.middle
            self.idle[3] = np.clip(opening / (self.stroke or 1), -1, 1)
        self.bounds = np.array(action.workspace or [[-np.inf, np.inf]] * 3).T
        self.target_names = [f"target.{name}" for name in names[:3]]
        self.drive.scale = self.scale.tolist()
        self.drive.details |= {"site": action.site, "gripper": action.gripper}
        self.drive.details["workspace"] = action.workspace and self.bounds.T.tolist()

    def memory(self, count: int) -> Columns:
        home = np.zeros((count, len(self.arm.dofs)))
        return super().memory(count) | {"facing": np.zeros((count, 9)), "home": home}

    def begin(self, batch: Batch, worlds: Array, memory: Columns) -> None:
        follow_start(self.controls, batch, worlds)
        memory["target"][worlds] = batch.site_xpos[worlds, self.arm.site]
        memory["facing"][worlds] = batch.site_xmat[worlds, self.arm.site]
        memory["home"][worlds] = batch.qpos[worlds][:, self.arm.positions]

    def apply(self, batch: Batch, actions: Array, memory: Columns) -> None:
        here, leash = batch.site_xpos[:, self.arm.site], LEASH * self.scale[:3].max()
        target = np.clip(memory["target"] + self.scale[:3] * actions[:, :3], *self.bounds)
        memory["target"] = target = np.clip(target, here - leash, here + leash)
        values = batch.ctrl.copy()
        values[:, self.arm.controls] = self.arm.targets(
            batch, target, memory["facing"], memory["home"]
        )
        if self.gripper is not None:
            values[:, self.gripper] = self.middle + self.stroke * actions[:, 3]
        self._write(batch, values)


def follow_start(controls: Controls, batch: Batch, worlds: Array) -> None:
    """Move each servo's target as far as the start moved its joint, so that nothing jumps."""
    moved = controls.holding(batch.actuator_length[worlds]) + controls.preload
    untouched = batch.ctrl[worlds] == controls.given
    values = np.where(untouched, moved, batch.ctrl[worlds])
    batch.ctrl[worlds] = values.clip(controls.low, controls.high)


def choose_mode(
    model: mujoco.MjModel, controls: Controls, period: float, action: Action, where: str
) -> Direct:
    if action.mode == "hand":
        return Hand(model, controls, period, action, where)
    if action.mode == "direct":
        return Direct(controls, period)
    return {"offset": Offset, "delta": Delta}[action.mode](controls, period, action, where)


def remembered_actions(mode: Direct, delay: tuple[int, int]) -> int:
    """The last action is kept even without a delay, so that a policy can be tested with one."""
    return max(delay[1], int(isinstance(mode, Offset)))


class Driver:
    """Passes the actions of N worlds through their delays, and then through a mode."""

    def __init__(self, mode: Direct, delay: tuple[int, int], batch: Batch) -> None:
        self.mode, self.delays, self.batch = mode, delay, batch
        self.length, count = remembered_actions(mode, delay), batch.nsim
        self.memory = mode.memory(count)
        self.memory["delayed"] = np.zeros((count, self.length, len(mode.names)))  # newest first
        self.memory["delay"] = np.full(count, delay[0])
        self.activations = Activations(batch.model)
        for field in (*mode.reads, *self.activations.reads):
            batch.bind(field)

    def begin(self, worlds: Array, random: np.random.Generator) -> None:
        self.mode.begin(self.batch, worlds, self.memory)
        self.activations.begin(self.batch, worlds)
        self.memory["delayed"][worlds] = self.mode.idle
        if self.delays[0] < self.delays[1]:
            self.memory["delay"][worlds] = random.integers(*self.delays, len(worlds), endpoint=True)

    def apply(self, actions: Array) -> None:
        if self.length:
            actions = np.minimum(np.maximum(actions, self.mode.low), self.mode.high)
            queue = np.concatenate([actions[:, None], self.memory["delayed"]], axis=1)
            self.memory["delayed"] = queue[:, :-1]
            if self.delays[1]:
                actions = queue[np.arange(len(queue)), self.memory["delay"]]
        self.mode.apply(self.batch, actions, self.memory)

    def observe(self) -> list[Array]:
        return [self.memory["target"], self.memory["delayed"].reshape(self.batch.nsim, -1)]

    def save_state(self) -> dict[str, Any]:
        return {name: np.ascontiguousarray(part) for name, part in self.memory.items() if part.size}

    def load_state(self, state: dict[str, Any]) -> None:
        self.memory |= {name: part.copy() for name, part in state.items()}
