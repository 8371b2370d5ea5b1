"""Evaluating for `until_success`, in about a third of a run's steps at most.

The rule counts steps, never seconds, and reads only the rows of metrics. So a run that is
stopped and resumed evaluates just as one that is left alone.
"""

import math

from hac.runs.evaluate import Score
from hac.runs.settings import RunSettings
from hac.store.folder import Row

CONFIRMING_EPISODES = 100
TRAINING_STEPS_EARNING_ONE = 2  # evaluation step
FEWEST_EPISODES = 2


def met_target(row: Row, target: float | None) -> bool:
    """Whether an evaluation ends a run with this `until_success`."""
    enough = row["evaluation_episodes"] >= CONFIRMING_EPISODES
    return bool(target and enough and row["success_rate"] >= target)


def is_final(row: Row, settings: RunSettings) -> bool:
    return row["steps"] >= settings.steps or met_target(row, settings.until_success)


def next_evaluation(rows: list[Row], settings: RunSettings) -> int:
    """The step at which one is due. With a target, it waits until the earlier ones are paid for."""
    last = rows[-1] if rows else {"steps": 0}
    earliest = last["steps"] + 1
    if rows and settings.until_success:
        # A near miss may cost more than all the training so far, and the next try may well
        # succeed. So only its first few episodes must be paid for at once.
        few = min(last["evaluation_episodes"], 2 * FEWEST_EPISODES) * last["mean_steps"]
        longest_wait = max(last["steps"] // 2, round(TRAINING_STEPS_EARNING_ONE * few))
        paid_at = TRAINING_STEPS_EARNING_ONE * _spent(rows)
        earliest = max(earliest, min(paid_at, last["steps"] + longest_wait))
    return due_from(earliest, settings)


def due_from(earliest: int, settings: RunSettings) -> int:
    """The first step from `earliest` on at which an evaluation could be due."""
    every = settings.evaluate_every
    return min(-(-earliest // every) * every, settings.steps)


def next_round(score: Score, rows: list[Row], steps: int, settings: RunSettings) -> int:
    """How many more episodes an evaluation at `steps` should play. 0 ends it.

    A round is always played out, since the episodes that end first are not a fair sample.
    """
    target, usual, played = settings.until_success, settings.evaluation_episodes, score.episodes
    last = steps >= settings.steps
    if not played:
        if last or not target:
            return usual
        # Failing episodes run to the step limit, so begin with only as many as come cheap.
        cheap = settings.evaluate_every // (10 * (score.spec.max_steps or settings.evaluate_every))
        return min(usual, max(cheap, FEWEST_EPISODES))
    wanted = max(CONFIRMING_EPISODES, usual)
    if not target or (wanted - played + score.successes) / wanted < target:
        return 0
    # Giving up wrongly costs one interval. Going on in vain may cost several, unless paid for.
    paid = TRAINING_STEPS_EARNING_ONE * (_spent(rows) + wanted * score.steps / played) <= steps
    doubt = (2 if paid else 1) * math.sqrt(played * target * (1 - target))
    if not last and target * played - score.successes >= max(doubt, 1):
        return 0
    return later_round(played, len(score.reached), settings)


def later_round(played: int, most: int, settings: RunSettings) -> int:
    """The size of the round after `played` episodes, if the evaluation goes on."""
    wanted = max(CONFIRMING_EPISODES, settings.evaluation_episodes)
    return min(played, most, wanted - played) if settings.until_success else 0


def _spent(rows: list[Row]) -> int:
    return sum(round(row["evaluation_episodes"] * row["mean_steps"]) for row in rows)
