"""Between a robot and a policy: from readings to the state, and from actions to controls."""

import copy
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import mujoco
import numpy as np
from mujoco.batch import Batch

from ..arrays import Array
from ..errors import InputError
from .driving import Driver, Drivetrain, Hand
from .guards import Held
from .sensing import QuickBatch
from .switches import Switches

PHYSICS = int(mujoco.mjtState.mjSTATE_INTEGRATION)
FORMS: dict[str, Callable[[Array], Array]] = {
    "itself": lambda values: values,
    "cosine": np.cos,
    "sine": np.sin,
    "wrapped": lambda values: np.pi - (np.pi - values) % (2 * np.pi),
    "remainder": lambda values: np.fmod(values, 2 * np.pi),
}


@dataclass
class Recognised:
    """A Python hook, as far as its entries are each one number of the simulation, simply changed.

    For each: the field of the batch, or "" if there is none; an index into it; one of the `FORMS`;
    and the limits (2, n) that it is clipped to.
    """

    fields: list[str]
    indices: list[int]
    forms: list[str]
    limits: Array

    def __call__(self, batch: Batch) -> Array:
        values = np.full((batch.nsim, len(self.fields)), np.nan)
        for entry, (name, index) in enumerate(zip(self.fields, self.indices, strict=True)):
            if name:
                column = getattr(batch, name).reshape(batch.nsim, -1)[:, index]
                values[:, entry] = FORMS[self.forms[entry]](column)
        return values.clip(*self.limits)


class Feeling:
    """Stands for a batch, with measured values (N, F) in some entries (F,) of its sensordata."""

    def __init__(self, batch: Batch, entries: Any, values: Array) -> None:
        self.batch, self.sensordata = batch, batch.sensordata.copy()
        self.sensordata[:, entries] = values

    def __getattr__(self, name: str) -> Any:
        return getattr(self.batch, name)


@dataclass
class Wiring:
    """Attributes:
    scene: the name of the model's file, and `start` the physics' state as one episode begins.
    observe, achieve: the first and the last entries of the state. Before the last come any
        `act`, and before that `unread` entries, which only training needs.
    sources: for each reading, its index in qpos, qvel, the `felt` and the state, side by side.
    felt: the entries of sensordata that depend on forces.
    copies: (2, n) entries of the state, and the readings that they are.
    computed: the entries that follow from the readings by the model's kinematics.
    switches: the scene's own physics, for simulating it. The policy never sees them.
    """

    scene: str
    start: Array
    observe: Callable[[Batch], Array]
    achieve: Callable[[Batch], Array]
    unread: int
    sees_activations: bool
    drivetrain: Drivetrain
    switches: Switches | None
    sources: Array = field(default_factory=lambda: np.zeros(0, int))
    felt: Array = field(default_factory=lambda: np.zeros(0, int))
    copies: Array = field(default_factory=lambda: np.zeros((2, 0), int))
    computed: Array = field(default_factory=lambda: np.zeros(0, int))
    held: Held = field(default_factory=lambda: Held(*np.zeros((4, 0), int)))

    def sense(self, batch: Batch) -> Array:
        """The state (N, S), with zeros for all that is remembered."""
        unread, past = (
            np.zeros((batch.nsim, n)) for n in (self.unread, len(self.drivetrain.names))
        )
        activations = [batch.act] * self.sees_activations
        return np.hstack([self.observe(batch), unread, *activations, past, self.achieve(batch)])

    def readings(self, batch: Batch, state: Array) -> Array:
        """(N, R), given the whole state (N, S)."""
        felt = [batch.sensordata[:, self.felt]] if len(self.felt) else []
        return np.hstack([batch.qpos, batch.qvel, *felt, state])[:, self.sources]


class Robot:
    """One robot's wiring at work. It has a simulation of its own, for kinematics alone."""

    def __init__(self, wiring: Wiring, folder: Path) -> None:
        self.wiring, self.scene = wiring, folder / wiring.scene
        kind = mujoco.MjModel
        read = kind.from_binary_path if self.scene.suffix == ".mjb" else kind.from_xml_path
        self.model = model = read(str(self.scene))
        self.batch, self.probe = QuickBatch(model, 1, 1), QuickBatch(model, 1, 1)
        self.driver = Driver(wiring.drivetrain, self.batch)
        with np.errstate(all="ignore"):  # a computed field is zero until it has been asked for
            self.size = wiring.sense(self.batch).shape[1]
            wiring.readings(self.probe, wiring.sense(self.probe))
            last = self.size - wiring.achieve(self.batch).shape[1]
        self.past = slice(last - len(wiring.drivetrain.names), last)
        self.joints = np.zeros(model.nq + model.nv + len(wiring.felt))
        self.of_joints = np.flatnonzero(wiring.sources < len(self.joints))
        self.checked: mujoco.MjModel | None = None
        self.reset()

    def reset(self) -> None:
        self.begun, self.joints[: self.model.nq] = False, self.model.qpos0
        self.batch.ctrl[:] = self.driver.mode.controls.given

    def simulation(self) -> tuple[mujoco.MjModel, mujoco.MjData]:
        model, data = copy.copy(self.model), mujoco.MjData(self.model)
        mujoco.mj_setState(model, data, self.wiring.start, PHYSICS)
        return model, data

    def advance(self, model: mujoco.MjModel, data: mujoco.MjData, substeps: int) -> None:
        (self.wiring.switches.advance if self.wiring.switches else mujoco.mj_step)(
            model, data, substeps
        )

    def sense(self, model: mujoco.MjModel, data: mujoco.MjData) -> Array:
        """The whole state (S,) of someone's simulation, less what is remembered."""
        if model is not self.checked:
            self._require_like(model)
        mujoco.mj_getState(model, data, self.probe.state[0], PHYSICS)
        self.probe.forward()
        return np.asarray(self.wiring.sense(self.probe)[0])

    def read(self, model: mujoco.MjModel, data: mujoco.MjData) -> Array:
        return np.asarray(self.wiring.readings(self.probe, self.sense(model, data)[None])[0])

    def _require_like(self, model: mujoco.MjModel) -> None:
        for name in ("jnt_type", "actuator_trnid", "actuator_biastype", "actuator_actnum"):
            if not np.array_equal(getattr(model, name), getattr(self.model, name)):
                raise InputError(
                    f"This model's {'joints' if 'jnt' in name else 'actuators'} are not those "
                    f"that the policy was trained with. Load {self.scene}."
                )
        self.checked = model

    def state(self, readings: Array) -> Array:
        """(1, S). The entries that the policy does not use are zero."""
        wiring, batch, count = self.wiring, self.batch, self.model.nq
        state = np.zeros((1, self.size))
        if len(wiring.computed) or self.driver.mode.derived or not self.begun:
            self.joints[wiring.sources[self.of_joints]] = readings[self.of_joints]
            batch.qpos[0], batch.qvel[0], felt = np.split(
                self.joints, [count, count + self.model.nv]
            )
            batch.forward(stage=mujoco.mjtStage.mjSTAGE_VEL)
        if not self.begun:
            self.driver.begin(np.zeros(1, int))
            self.begun = True
        if len(wiring.computed):
            sensed = wiring.sense(Feeling(batch, wiring.felt, felt) if len(felt) else batch)
            state[:, wiring.computed] = sensed[:, wiring.computed]
        state[0, wiring.copies[0]] = readings[wiring.copies[1]]
        state[:, self.past] = np.hstack(self.driver.observe())
        return state

    def require_level(self, vertical: list[float], most: float) -> None:
        """A hand keeps the tilt that it begins with. `vertical` (3,) is in its own frame."""
        site = self.driver.mode.arm.site  # type: ignore[attr-defined]
        if (tilt := np.arccos(np.clip(self.batch.site_xmat[0, site, 6:] @ vertical, -1, 1))) > most:
            self.reset()
            raise InputError(
                f"The hand is tilted by {tilt:.2f} rad, and must begin within {most:.2f}. Move the "
                "robot to the start that README.md gives."
            )

    def controls(self, actions: Array | None) -> Array:
        """(nu,) for one world's actions (1, A). With none it rests, and its fingers stay."""
        mode, before = self.driver.mode, self.batch.ctrl[0].copy()
        self.driver.apply(mode.idle[None] if actions is None else actions)
        controls = np.array(self.batch.ctrl[0])
        if actions is None and isinstance(mode, Hand) and mode.gripper is not None:
            controls[mode.gripper] = before[mode.gripper]
        return controls
