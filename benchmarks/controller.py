"""What a bundle's guards cost, and how it does with a poor tracker.

    hac export models/pick --out pick
    python benchmarks/controller.py pick models/pick --episodes 50

Every case plays the same episodes, and is judged on the simulation's own state.
"""

import argparse
from contextlib import closing
from typing import Any, NamedTuple

import mujoco
import numpy as np

from hac.arrays import Array
from hac.robots.task import MujocoTask
from hac.runs.played_task import task_for
from hac.runtime.controller import Controller
from hac.runtime.wiring import PHYSICS
from hac.store.checkpoints import find_checkpoint


class Case(NamedTuple):
    guarded: bool = True
    jitter: float = 0.0  # of every angle and speed, and a tenth of it of the robot's lengths
    noise: float = 0.0  # metres, of an object's place, and four times it of its quaternion
    delay: float = 0.0  # seconds
    stale: float = 0.0  # the share of poses that repeat the last
    hidden: float = 0.0  # metres from the hand, within which a pose freezes
    says: bool = False  # whether stale and frozen poses are named in `missing`


POOR = Case(noise=0.005, delay=0.1, stale=0.4)
CASES = {
    "unguarded": Case(guarded=False),
    "true": Case(),
    "noisy-sensors": Case(jitter=0.003),
    "poor": POOR,
    "poor-said": POOR._replace(says=True),
    "frozen": Case(hidden=0.05),
    "frozen-said": Case(hidden=0.05, says=True),
    "poor-and-frozen": POOR._replace(hidden=0.05),
}


class Camera:
    """Spoils the poses of one episode's objects."""

    def __init__(self, controller: Controller, case: Case, random: np.random.Generator) -> None:
        self.controller, self.case, self.random = controller, case, random
        self.history: list[Array] = []
        self.last: dict[str, Array] = {}

    def spoil(self, readings: Array, state: Array) -> tuple[Array, list[str]]:
        """The readings, and what is missing from them."""
        case, tracker, missing = self.case, self.controller.tracker, list[str]()
        if not tracker:
            return readings, missing
        self.history.append(readings)
        whole, part = divmod(case.delay / self.controller.period, 1)
        newer, older = (self.history[max(len(self.history) - int(whole) - n, 0)] for n in (1, 2))
        late, readings = newer + part * (older - newer), readings.copy()
        for thing, entries in zip(tracker.objects, tracker.entries, strict=True):
            gap = np.linalg.norm(readings[entries[:3]] - state[tracker.hand.place :][:3])
            if thing.name in self.last and (gap < case.hidden or self.random.random() < case.stale):
                missing += [f"body.{thing.name}"] * case.says
            else:
                late[entries[3:]] /= np.linalg.norm(late[entries[3:]])
                noise = self.random.normal(0, case.noise * np.repeat([1, 4], [3, 4]))
                self.last[thing.name] = late[entries] + noise
            readings[entries] = self.last[thing.name]
        return readings, missing


def succeeds(
    controller: Any, physics: Array, goal: Array, case: Case, random: np.random.Generator
) -> bool:
    about, space, held = controller.description, controller.contents.space, 0
    model, data = controller.simulation()
    mujoco.mj_setState(model, data, physics, PHYSICS)
    controller.reset()
    if not case.guarded:
        controller.guards.strides[:], controller.tracker = np.inf, None
    camera, state = Camera(controller, case, random), controller.robot.sense(model, data)
    jitter = case.jitter * np.where(np.equal(about["reading_units"], "m"), 0.1, 1)
    for _ in range(about["episode_steps"]):
        readings, missing = camera.spoil(controller.read(model, data), state)
        data.ctrl[:] = controller.step(random.normal(readings, jitter), goal, missing=missing)
        controller.advance(model, data)
        state = controller.robot.sense(model, data)
        held = (held + 1) * bool(space.reached(space.project(state), goal))
        if held >= about["hold"]:
            return True
    return False


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("bundle")
    parser.add_argument("run", help="that it was exported from, whose task draws the episodes")
    parser.add_argument("--episodes", type=int, default=50)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--cases", nargs="+", choices=CASES, default=CASES)
    given = parser.parse_args()
    controller, task = Controller(given.bundle), task_for(find_checkpoint(given.run), None)
    assert isinstance(task, MujocoTask)
    with closing(task.worlds(given.episodes, given.seed, test=True)) as worlds:
        episodes = list(zip(worlds.batch.state.copy(), worlds.goal, strict=True))
    for name in given.cases:
        random = np.random.default_rng(given.seed)
        successes = sum(succeeds(controller, *each, CASES[name], random) for each in episodes)
        print(f"{name}: {successes} of {given.episodes}", flush=True)


if __name__ == "__main__":
    main()
