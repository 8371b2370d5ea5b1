"""Every attempt of every layer, as JSON Lines."""

import json
from pathlib import Path
from typing import Any

from hac.errors import InputError
from hac.hierarchy.control import Attempts
from hac.sim.worlds import Step, Worlds
from hac.storage import format_of


class Trace:
    """A Watcher, for a policy that plays one world."""

    def __init__(self, agent: Any, path: Path) -> None:
        if not hasattr(agent.policy(1, 0), "finish"):
            raise InputError(f"--trace follows the layers of HAC, and {agent.name} has none.")
        self.file = path.open("w", encoding="utf-8")
        self.episode = self.step = 0

    def __call__(self, worlds: Worlds, policy: Any, step: Step) -> None:
        self.step += 1
        for layer, attempts in enumerate(policy.finish(step.next_state, step.ended)):
            space = policy.control.spaces[layer]
            below = policy.control.spaces[layer - 1] if layer else None
            row = {
                "format": format_of("trace"),
                "episode": self.episode,
                "step": self.step,
                "layer": layer,
                "goal": attempts.goal[0].tolist(),
                "proposal": attempts.action[0].tolist(),
                "reached": (below or space).project(attempts.next_state[0]).tolist(),
                "outcome": _outcome(attempts, layer, bool(step.ended[0])),
            }
            self.file.write(json.dumps(row) + "\n")
        if step.ended[0]:
            self.episode, self.step = self.episode + 1, 0

    def close(self) -> None:
        self.file.close()


def _outcome(attempts: Attempts, layer: int, ended: bool) -> str:
    if attempts.reached[0]:
        return "goal reached"
    if ended:
        return "episode ended"
    if layer:
        return "subgoal reached" if attempts.subgoal_reached[0] else "subgoal missed"
    return "handed back" if attempts.hands_back[0] else "moved"
