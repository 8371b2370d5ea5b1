"""Says why a run is not learning, once for each kind of reason."""

import logging
from statistics import mean
from typing import Any

from hac.arrays import Array
from hac.gym.task import FALLBACK_STEP_LIMIT
from hac.store.folder import Row
from hac.task.task import Task
from hac.task.worlds import Step

log = logging.getLogger("hac")

FEW_STEPS = 5
ENOUGH_EPISODES = 20


class Troubles:
    """Nothing here is saved, so a resumed run says again what still holds."""

    def __init__(self, task: Task, budget: int) -> None:
        self.task, self.spec = task, task.spec
        self.patience = min(max(budget // 3, 10_000), 150_000)  # steps before a stall counts
        self.said: set[str] = set()
        self.episodes = self.brief = 0

    def count(self, step: Step, ended: Array, lengths: Array) -> None:
        """The training episodes in `ended` (N,) are over, after `lengths` (N,) steps."""
        self.episodes += int(ended.sum())
        self.brief += int(((step.failed | step.diverged) & (lengths <= FEW_STEPS)).sum())

    def review(self, agent: Any, rows: list[Row]) -> None:
        """Called after each evaluation, with all of them so far."""
        found = self._brief_episodes(rows[-1])
        if hasattr(agent, "troubles"):
            found |= agent.troubles()
        if not found and hasattr(agent, "when_stalled"):
            found |= self._stall(agent, rows)
        for kind, message in found.items():
            if kind not in self.said:
                log.warning("%s", message)
        self.said.update(found)

    def _stall(self, agent: Any, rows: list[Row]) -> dict[str, str]:
        """Means are compared, since an evaluation that is going badly ends after few episodes."""
        third, scores = len(rows) // 3, [row["success_rate"] or 0 for row in rows]
        if not third or rows[-1]["steps"] < self.patience:
            return {}
        before, lately = mean(scores[-2 * third : -third]), mean(scores[-third:])
        if lately > min(before + 0.05, 0.8) or not (advice := agent.when_stalled(self.task)):
            return {}
        since = rows[-2 * third]["steps"]
        return {"stall": f"Success has stayed near {lately:.0%} since step {since:,}. {advice}"}

    def _brief_episodes(self, row: Row) -> dict[str, str]:
        if self.episodes < ENOUGH_EPISODES:
            return {}
        share, self.episodes, self.brief = self.brief / self.episodes, 0, 0
        # Without goals an early end may be the noise's doing, or the way of a game with no limit.
        limit = self.spec.max_steps or FALLBACK_STEP_LIMIT
        meant = row["mean_steps"] > FEW_STEPS or limit == FALLBACK_STEP_LIMIT
        if share <= 0.5 or limit <= 2 * FEW_STEPS or (meant and not self.spec.goal):
            return {}
        return {
            "brief episodes": f"{share:.0%} of training episodes fail within their first "
            f"{FEW_STEPS} steps, which leaves little to learn from. Start them further from "
            "failing, loosen the rule that ends them ([fail] in a task file), or make the actions "
            "smaller ([action] scale)."
        }
