"""Lets a trainer go on during an evaluation, and still stop at the step that was evaluated."""

import copy
from pathlib import Path
from typing import Any

from hac import storage
from hac.learn import snapshot


class Bookmark:
    """A trainer's state but for its buffers, which must be in the resume file at `path` already."""

    def __init__(self, trainer: Any, path: Path) -> None:
        state, self.path = snapshot.capture(trainer), path
        self.arrays, self.values = copy.deepcopy((state.arrays, state.values))

    def save(self, trainer: Any) -> None:
        """Until the evaluation has ended, the resume file is right as it is."""
        if len(trainer.rows) > len(self.values["rows"]):
            later = {"rows": trainer.rows, "seconds.evaluation": trainer.seconds["evaluation"]}
            facts = storage.load(self.path, "resume")[1] | {"values": self.values | later}
            storage.save(self.path, "resume", self.arrays, facts)
