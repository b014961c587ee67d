"""Conditional survival, ``S(t) / S(s)``, and incidence, ``(F(t) - F(s)) / S(s)``, past a time s.

Source: ``start.time`` in the manual of R survival's ``survfit.formula``.
"""

from collections.abc import Callable, Iterator
from functools import cached_property

import numpy as np

from skinterp._outcome._times import TIED_TIMES
from skinterp._utils._arguments import Floats
from skinterp.curves._batch import Batch, Piece
from skinterp.curves._composite import by_stratum
from skinterp.curves._continued import as_steps
from skinterp.curves._piecewise import Grid
from skinterp.curves._sources import Rows
from skinterp.exceptions import DataError


class Conditional(Batch):
    """The curves of `whole`, given freedom from events at the times `since`, of shape (n, 1)."""

    whole: Batch
    since: Floats

    def __init__(self, whole: Batch, since: Floats) -> None:
        if isinstance(whole, Conditional):
            since, whole = np.maximum(since, whole.since), whole.whole
        self.whole, self.since = whole, since
        self.n_rows, self.rows_per_load = whole.n_rows, whole.rows_per_load
        self.n_members, self.n_causes = whole.n_members, whole.n_causes
        self.times, self.clock = whole.times, whole.clock
        self.method, self.extrapolation = whole.method, whole.extrapolation

    @cached_property
    def divisor(self) -> Floats:
        """Survival to the given times."""
        divisor = self.whole.survival(self.since)
        if not (divisor > 0).all():
            raise DataError(
                "survived_to is a time at which a curve is 0 or undefined "
                f"({self.since[~(divisor > 0)][0]:g}), so nothing can be said of those who "
                "reach it. Choose an earlier time."
            )
        return divisor

    def take(self, rows: Rows) -> Batch:
        return Conditional(self.whole.take(rows), self.since[rows])

    def member(self, index: int) -> Batch:
        return Conditional(self.whole.member(index), self.since)

    def reshaped(self, method: str | None, extrapolation: str | None) -> Batch:
        return Conditional(self.whole.reshaped(method, extrapolation), self.since)

    def regridded(self, change: Callable[[Grid], Grid]) -> Batch:
        return Conditional(self.whole.regridded(change), self.since)

    def pieces(self) -> Iterator[Piece]:
        for piece in self.whole.pieces():
            yield piece._replace(since=self.since[piece.rows, 0])

    def resampled(self, times: Floats, end: float) -> Batch:
        return by_stratum(self, lambda part, _: as_steps(part, times, end), times)

    def survival(self, times: Floats) -> Floats:
        values = self.whole.survival(times)
        return np.divide(np.minimum(values, self.divisor, out=values), self.divisor, out=values)

    def hazard(self, times: Floats) -> Floats:
        return np.where(times < self.since * (1 - TIED_TIMES), 0.0, self.whole.hazard(times))

    def time_at(self, level: Floats) -> Floats:
        times = np.maximum(self.whole.time_at(level * self.divisor), self.since)
        return np.where(level >= 1, self.since, times)

    def area(self, start: Floats | None, end: float) -> Floats:
        # Integrating from the given time keeps its digits when survival to it is tiny.
        begin = np.minimum(self._later(start), end)
        rest = np.clip(self.whole.area(begin, end) / self.divisor, 0, end - begin)
        return rest + (begin if start is None else begin - start)

    def incidence(self, cause: int, start: Floats | None, times: Floats) -> Floats:
        return self.whole.incidence(cause, self._later(start), times) / self.divisor

    def time_lost(self, cause: int, start: Floats | None, end: float) -> Floats:
        return self.whole.time_lost(cause, np.minimum(self._later(start), end), end) / self.divisor

    def _later(self, start: Floats | None) -> Floats:
        return self.since if start is None else np.maximum(start, self.since)
