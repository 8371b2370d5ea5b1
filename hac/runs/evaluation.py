"""One evaluation of a run, as rounds of episodes that may be played anywhere and in any order."""

import threading
from collections.abc import Iterable

from hac.arrays import Array
from hac.runs.evaluate import Score
from hac.runs.settings import RunSettings, derive_seed
from hac.runs.target import later_round, next_round
from hac.store.folder import Row
from hac.task.worlds import Step

Played = Iterable[tuple[Step, Array]]  # a round, as `play` gives it

TELLING_EPISODES = 4  # so many successes are seldom luck


class Evaluation:
    """Rounds are scored in their own order, and those that turn out not to be needed are dropped.

    So the score does not depend on who played which. Two threads may call `claim` and `hand_in`.
    """

    def __init__(
        self, score: Score, rows: list[Row], steps: int, settings: RunSettings, seed: int
    ) -> None:
        self.score, self.rows, self.steps = score, rows, steps
        self.settings, self.seed = settings, seed
        self.opening = next_round(score, rows, steps, settings)
        self.claimed = 0  # episodes
        self.early: dict[int, Played] = {}  # by the number of their first episode
        self.over = False
        self.lock = threading.Lock()

    @property
    def is_promising(self) -> bool:
        """Whether it looks as if it will end the run."""
        target, score = self.settings.until_success, self.score
        told = score.episodes >= TELLING_EPISODES
        return bool(target and told and score.successes >= target * score.episodes)

    def claim(self) -> tuple[int, int, int] | None:
        """The next round that may be needed: its first episode, how many it has, and its seed."""
        with self.lock:
            first, most = self.claimed, len(self.score.reached)
            episodes = later_round(first, most, self.settings) if first else self.opening
            if self.over or not episodes:
                return None
            self.claimed += episodes
            return first, episodes, derive_seed(self.seed, "evaluation", self.steps, first)

    def hand_in(self, first: int, played: Played) -> None:
        with self.lock:
            self.early[first] = played
            while not self.over and self.score.episodes in self.early:
                for step, active in self.early.pop(self.score.episodes):
                    self.score.add(step, active)
                if not next_round(self.score, self.rows, self.steps, self.settings):
                    self.over = True
