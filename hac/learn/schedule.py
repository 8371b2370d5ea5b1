"""Turns a rate of updates into whole updates."""


class UpdateSchedule:
    """Updates are earned in fractions, by steps or episodes, and spent whole."""

    saved = ("balance",)

    def __init__(self) -> None:
        self.balance = 0.0

    def earn(self, updates: float) -> None:
        self.balance += updates

    def spend(self) -> int:
        """How many updates are due now."""
        due = int(self.balance + 1e-9)
        self.balance -= due
        return due


def ramp(start: float, end: float, elapsed: float, duration: float) -> float:
    """A straight line from `start` to `end` over `duration`, and `end` from then on."""
    return start + (end - start) * min(elapsed / duration, 1.0)
