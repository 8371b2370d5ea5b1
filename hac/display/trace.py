"""Every attempt of every layer, as JSON Lines."""

import json
from pathlib import Path
from typing import Any

from hac.errors import InputError
from hac.storage import format_of
from hac.task.worlds import Step, Worlds


class Trace:
    """A Watcher, for a policy that plays one world."""

    def __init__(self, agent: Any, path: Path) -> None:
        if not hasattr(agent.policy(1, 0), "trace"):
            raise InputError(f"--trace follows the layers of HAC, and {agent.name} has none.")
        self.file = path.open("w", encoding="utf-8")
        self.episode = self.step = 0

    def __call__(self, worlds: Worlds, policy: Any, step: Step) -> None:
        self.step += 1
        when = {"format": format_of("trace"), "episode": self.episode, "step": self.step}
        for attempt in policy.trace(step.next_state, step.goal, step.ended):
            self.file.write(json.dumps(when | attempt) + "\n")
        if step.ended[0]:
            self.episode, self.step = self.episode + 1, 0

    def close(self) -> None:
        self.file.close()
