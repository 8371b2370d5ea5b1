"""One bar for each process on a terminal; an occasional plain line anywhere else."""

import sys
import time

from tqdm import tqdm

from hac.store.folder import Row

SECONDS_BETWEEN_LINES = 15.0


class Progress:
    def __init__(self, label: str, total: int, position: int = 0) -> None:
        self.label, self.total, self.position = label, total, position
        self.bar: tqdm | None = None
        self.last: tuple[float, int] | None = None  # when the last line was due, and its steps

    def __call__(self, steps: int, row: Row | None) -> None:
        score = describe(row) if row else ""
        now = time.monotonic()
        if sys.stderr.isatty():
            if self.bar is None:
                self.bar = tqdm(
                    desc=self.label,
                    total=self.total,
                    initial=steps,
                    position=self.position,
                    unit=" steps",
                    unit_scale=True,
                    dynamic_ncols=True,
                    smoothing=0.05,
                    leave=False,
                )
            self.bar.set_postfix_str(score, refresh=False)
            self.bar.update(min(steps, self.total) - self.bar.n)
        elif self.last is None:
            self.last = now, steps
        elif now - self.last[0] >= SECONDS_BETWEEN_LINES:
            speed = (steps - self.last[1]) / (now - self.last[0])
            line = f"{self.label}: {steps:,} of {self.total:,} steps, {speed:,.0f} a second"
            print(line + (f", {score}" if score else ""), file=sys.stderr, flush=True)
            self.last = now, steps

    def close(self) -> None:
        if self.bar is not None:
            self.bar.close()


def describe(scored: Row) -> str:
    if scored["success_rate"] is None:
        return f"return {scored['mean_return']:,.1f}"
    return f"success {scored['success_rate']:.0%}"
