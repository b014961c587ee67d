"""Curves on anchors that go on, past the last, as a closed form does."""

from collections.abc import Callable

import numpy as np

from skinterp._utils._arguments import Floats
from skinterp.curves._anchored import steps_through
from skinterp.curves._batch import Batch
from skinterp.curves._piecewise import Grid
from skinterp.curves._sources import Rows


class Continued(Batch):
    """`inside` up to its last anchor and `tail`, which has the same value there, after it."""

    extrapolation = "exact"

    def __init__(self, inside: Batch, tail: Batch) -> None:
        self.inside, self.tail, self.joint = inside, tail, float(inside.times[-1])
        self.n_rows, self.rows_per_load = inside.n_rows, inside.rows_per_load
        self.n_causes = inside.n_causes
        self.times, self.clock, self.method = inside.times, inside.clock, inside.method

    def take(self, rows: Rows) -> Batch:
        return Continued(self.inside.take(rows), self.tail.take(rows))

    def reshaped(self, method: str | None, extrapolation: str | None) -> Batch:
        inside = self.inside.reshaped(method, extrapolation)
        return inside if extrapolation else Continued(inside, self.tail)

    def regridded(self, change: Callable[[Grid], Grid]) -> Batch:
        return Continued(self.inside.regridded(change), self.tail)

    def resampled(self, times: Floats, end: float) -> Batch:
        return as_steps(self, times, end)

    def survival(self, times: Floats) -> Floats:
        values = self.inside.survival(np.minimum(times, self.joint))
        if (is_later := times > self.joint).any():
            return np.where(is_later, np.minimum(self.tail.survival(times), values), values)
        return values

    def hazard(self, times: Floats) -> Floats:
        if (is_later := times > self.joint).all():
            return self.tail.hazard(times)
        return np.where(is_later, self.tail.hazard(times), self.inside.hazard(times))

    def cause_hazard(self, cause: int, times: Floats) -> Floats:
        inside = self.inside.cause_hazard(cause, np.minimum(times, self.joint))
        return np.where(times > self.joint, self.tail.cause_hazard(cause, times), inside)

    def time_at(self, level: Floats) -> Floats:
        times = self.inside.time_at(level)
        if (rows := np.flatnonzero((times > self.joint).any(axis=1))).size:
            later = np.maximum(self.tail.take(rows).time_at(level[rows]), self.joint)
            times[rows] = np.where(times[rows] > self.joint, later, times[rows])
        return times

    def area(self, start: Floats | None, end: float) -> Floats:
        area = self.inside.area(self._early(start), min(end, self.joint))
        return area + self.tail.area(self._late(start), end) if end > self.joint else area

    def incidence(self, cause: int, start: Floats | None, times: Floats) -> Floats:
        values = self.inside.incidence(cause, self._early(start), np.minimum(times, self.joint))
        if (times > self.joint).any():
            return values + self.tail.incidence(cause, self._late(start), times)
        return values

    def time_lost(self, cause: int, start: Floats | None, end: float) -> Floats:
        lost = self.inside.time_lost(cause, self._early(start), min(end, self.joint))
        if end <= self.joint:
            return lost
        early = self.inside.incidence(cause, self._early(start), self.times[-1:])
        return (
            lost + early * (end - self.joint) + self.tail.time_lost(cause, self._late(start), end)
        )

    def _early(self, start: Floats | None) -> Floats | None:
        return None if start is None else np.minimum(start, self.joint)

    def _late(self, start: Floats | None) -> Floats:
        return np.maximum(np.zeros((self.n_rows, 1)) if start is None else start, self.joint)


class Endless(Batch):
    """Curves with a value at every time; their `times` are for defaults only."""

    method = extrapolation = "exact"

    def reshaped(self, method: str | None, extrapolation: str | None) -> Batch:
        if method is None and extrapolation is None:
            return self
        return self.resampled(self.times, self.times[-1]).reshaped(method or "pwe", extrapolation)

    def resampled(self, times: Floats, end: float) -> Batch:
        return as_steps(self, times, end)


def as_steps(batch: Batch, times: Floats, end: float) -> Batch:
    """Return step curves through a batch of one stratum; a closed form stays as their tail."""
    steps = steps_through(batch, times, end)
    return Continued(steps, batch) if batch.extrapolation == "exact" else steps
