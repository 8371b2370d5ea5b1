"""What a controller refuses to believe, and how fast it lets its controls move."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..arrays import Array
from ..errors import InputError

NEARLY_UNIT = 0.25  # how far the length of a quaternion or a direction may be from 1


@dataclass
class Held:
    """The H joints that are read, and that a position servo holds.

    Attributes:
        readings, controls: (H,) indices.
        slope, intercept: (H,) the control that keeps a joint at a position.
    """

    readings: Array
    controls: Array
    slope: Array
    intercept: Array

    def keeping(self, readings: Array, controls: Array) -> Array:
        """The `controls` (..., nu), with each servo's target where its joint is."""
        controls = controls.copy()
        controls[..., self.controls] = self.slope * readings[..., self.readings] + self.intercept
        return controls


class Guards:
    """Holds one robot to the limits in its description. A null there is NaN here, and no limit.

    Attributes:
        last: the readings that were last believed, and `ages` the steps since each was.
        sent: the last controls.
    """

    def __init__(self, about: Mapping[str, Any], held: Held) -> None:
        self.names, self.held = about["readings"], held
        self.ranges, self.starts = (
            np.array(about[field], float).reshape(-1, 2).T
            for field in ("reading_ranges", "start_ranges")
        )
        self.jumps = np.array(about["reading_jumps"], float)
        self.wraps = np.isin(self.names, about["endless_angles"])
        self.units = [[*map(self.names.index, group)] for group in about["unit_vectors"]]
        self.places = [[*map(self.names.index, group)] for group in about["never_zero"]]
        self.bounds = np.transpose(about["control_ranges"])
        self.strides = np.multiply(about["control_rates"], about["control_period"])
        self.last, self.ages = np.full(len(self.names), np.nan), np.zeros(len(self.names))
        self.sent: Array | None = None

    def named(self, missing: Iterable[str]) -> Array:
        """A mask (R,) of the readings that have these names, or begin with them."""
        mask = np.zeros(len(self.names), bool)
        for name in missing:
            if not any(own := [f"{each}.".startswith(f"{name}.") for each in self.names]):
                raise InputError(
                    f"`missing` has {name!r}, and no reading begins so: {', '.join(self.names)}."
                )
            mask |= own
        return mask

    def require_recent(self, absent: Array, steps: float) -> None:
        """The last values can stand for those that are `absent` (R,), for so many steps."""
        overdue = absent & (np.isnan(self.last) | (self.ages > steps))
        if overdue.any():
            name = self.names[overdue.argmax()]
            raise InputError(f"{name} is missing, and there is no recent value. Stop the robot.")

    def check(self, readings: Array) -> Array:
        """The readings, with their unit vectors made exact. Those that are missing are NaN."""
        readings = readings.copy()
        self._require(readings, self.ranges, "can only be")
        for group in self.units:
            if abs((length := np.linalg.norm(readings[group])) - 1) > NEARLY_UNIT:
                first, last = self.names[group[0]], self.names[group[-1]]
                raise InputError(
                    f"In the readings, {first} to {last} have a length of {length:.3g}, not 1."
                )
            readings[group] /= length
        for place in self.places:
            if not readings[place].any():
                raise InputError(
                    f"In the readings, {self.names[place[0]]}, y and z are all 0, as when a "
                    "tracker has lost its object. Name it in `missing`."
                )
        if self.sent is None:
            advice = "Check its unit, or move the robot to the start that README.md gives."
            self._require(readings, self.starts, "must begin", advice)
        else:
            advice = "Check its sensor. If the robot was put there, call `reset`."
            self._require(readings, self._within_reach(readings), "can by now only be", advice)
        return readings

    def _within_reach(self, readings: Array) -> Array:
        """A servo's joint stays between where it was and its target. The rest go on moving."""
        assert self.sent is not None
        held, turns = self.held, np.rint((readings - self.last) / (2 * np.pi))
        last = self.last + 2 * np.pi * np.where(self.wraps, turns, 0)
        target, reach = last.copy(), self.jumps * self.ages
        target[held.readings] = (self.sent[held.controls] - held.intercept) / held.slope
        reach[held.readings] = self.jumps[held.readings]
        return np.array([np.minimum(last, target) - reach, np.maximum(last, target) + reach])

    def _require(
        self, readings: Array, bounds: Array, rule: str, advice: str = "Check its unit."
    ) -> None:
        low, high = bounds
        if (outside := (readings < low) | (readings > high)).any():
            at = int(outside.argmax())
            ends = f"from {low[at]:.3g} to {high[at]:.3g}".replace("to nan", "up")
            raise InputError(
                f"In the readings, {self.names[at]} is {readings[at]:.4g}. "
                f"It {rule} {ends}. {advice}"
            )

    def believe(self, readings: Array, controls: Array) -> None:
        """Take readings that passed `check`. The first controls move from `controls`."""
        measured = ~np.isnan(readings)
        self.last[measured], self.ages[measured] = readings[measured], 0
        if self.sent is None:
            self.sent = self.held.keeping(readings, controls).clip(*self.bounds)

    def limit(self, wanted: Array) -> Array:
        """The controls (nu,) that are as near to those `wanted` as their rates allow."""
        assert self.sent is not None
        change = np.nan_to_num(wanted - self.sent).clip(-self.strides, self.strides)
        self.sent = (self.sent + change).clip(*self.bounds)
        return np.array(self.sent)
