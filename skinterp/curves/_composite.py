"""Curves made of others: rows put together, or the mixture ``S = sum of w_i S_i``.

Each part keeps its own anchors, shape, tail and clock.
"""

from abc import abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import reduce

import numpy as np

from skinterp._outcome._times import ROUNDING, TIED_TIMES, snap
from skinterp._utils._arguments import Floats, Ints
from skinterp.curves._batch import Batch, Piece
from skinterp.curves._continued import as_steps
from skinterp.curves._piecewise import TAILS, Grid
from skinterp.curves._sources import Rows, blocks_of

# Asks a part one question, given that part's rows of the times or levels.
Question = Callable[[Batch, Rows], Floats]


class Composite(Batch):
    """Answers each question from the answers of its `parts`."""

    def __init__(self, parts: Sequence[Batch], times: Floats) -> None:
        self.parts, self.times = parts, times
        self.n_causes = parts[0].n_causes
        self.rows_per_load = min(part.rows_per_load for part in parts)
        self.method = _common(part.method for part in parts)
        self.extrapolation = _common(part.extrapolation for part in parts)

    @abstractmethod
    def _with(self, change: Callable[[Batch], Batch]) -> Batch:
        """Return the same arrangement of changed parts."""

    @abstractmethod
    def _gather(self, ask: Question) -> Floats:
        """Put together answers that are linear in the curves."""

    def member(self, index: int) -> Batch:
        return self._with(lambda part: part.member(index))

    def reshaped(self, method: str | None, extrapolation: str | None) -> Batch:
        return self._with(lambda part: part.reshaped(method, extrapolation))

    def regridded(self, change: Callable[[Grid], Grid]) -> Batch:
        return self._with(lambda part: part.regridded(change))

    def survival(self, times: Floats) -> Floats:
        return self._gather(lambda part, rows: part.survival(_own(times, rows)))

    def area(self, start: Floats | None, end: float) -> Floats:
        return self._gather(lambda part, rows: part.area(_start(start, rows), end))

    def incidence(self, cause: int, start: Floats | None, times: Floats) -> Floats:
        return self._gather(
            lambda part, rows: part.incidence(cause, _start(start, rows), _own(times, rows))
        )

    def time_lost(self, cause: int, start: Floats | None, end: float) -> Floats:
        return self._gather(lambda part, rows: part.time_lost(cause, _start(start, rows), end))


class Joined(Composite):
    """The rows of all parts; row ``order[i]`` is the i-th of them, counted part after part."""

    def __init__(self, parts: Sequence[Batch], order: Ints, times: Floats) -> None:
        super().__init__(parts, times)
        self.order, self.n_rows = order, len(order)
        self.edges = np.cumsum([0, *(part.n_rows for part in parts)])
        self.place = np.empty_like(order)
        self.place[order] = np.arange(len(order))
        sizes = {part.n_members for part in parts}
        self.n_members = sizes.pop() if len(sizes) == 1 else 1

    def take(self, rows: Rows) -> Batch:
        places = self.place[rows]
        if not places.size:
            return Joined([self.parts[0].take(places)], places, self.times)
        order = np.argsort(places, kind="stable")
        owners = np.searchsorted(self.edges, places[order], side="right") - 1
        used, starts = np.unique(owners, return_index=True)
        parts = [
            self.parts[owner].take(own - self.edges[owner])
            for owner, own in zip(used, np.split(places[order], starts[1:]), strict=True)
        ]
        return Joined(parts, order, self.times)

    def pieces(self) -> Iterator[Piece]:
        for part, start in zip(self.parts, self.edges, strict=False):
            for piece in part.pieces():
                yield piece._replace(rows=self.order[start + piece.rows])

    def resampled(self, times: Floats, end: float) -> Batch:
        return Joined([part.resampled(times, end) for part in self.parts], self.order, times)

    def hazard(self, times: Floats) -> Floats:
        return self._gather(lambda part, rows: part.hazard(_own(times, rows)))

    def cause_hazard(self, cause: int, times: Floats) -> Floats:
        return self._gather(lambda part, _: part.cause_hazard(cause, times))

    def time_at(self, level: Floats) -> Floats:
        return self._gather(lambda part, rows: part.time_at(level[rows]))

    def _with(self, change: Callable[[Batch], Batch]) -> Batch:
        return Joined([change(part) for part in self.parts], self.order, self.times)

    def _gather(self, ask: Question) -> Floats:
        result = None
        for part, rows in zip(self.parts, np.split(self.order, self.edges[1:-1]), strict=True):
            answer = ask(part, rows)
            result = np.empty((self.n_rows, answer.shape[1])) if result is None else result
            result[rows] = answer
        assert result is not None
        return result


class Mixed(Composite):
    """The mean of the parts' curves for the same rows, with positive weights that sum to 1."""

    def __init__(self, parts: Sequence[Batch], weights: Floats, times: Floats) -> None:
        super().__init__(parts, times)
        self.weights, self.n_rows = weights, parts[0].n_rows
        self.clock = next((part.clock for part in parts if part.clock), None)

    def take(self, rows: Rows) -> Batch:
        return self._with(lambda part: part.take(rows))

    def pieces(self) -> Iterator[Piece]:
        for part in self.parts:
            yield from part.pieces()

    def resampled(self, times: Floats, end: float) -> Batch:
        return by_stratum(self, lambda part, _: as_steps(part, times, end), times)

    def reshaped(self, method: str | None, extrapolation: str | None) -> Batch:
        if method in (None, self.method):
            # In a mix with others, a closed form keeps its own tail.
            own = "exact" if self.extrapolation != "exact" else None
            return self._with(
                lambda part: (
                    part if part.extrapolation == own else part.reshaped(None, extrapolation)
                )
            )
        # A new shape passes through the mean at all anchors, not through each part at its own.
        tail = self.extrapolation if self.extrapolation in TAILS else None
        return self.resampled(self.times, np.inf).reshaped(method, extrapolation or tail)

    def survival(self, times: Floats) -> Floats:
        # Dividing by the weights' sum, rounded in the same way, keeps a survival of 1 exact.
        return super().survival(times) / reduce(np.add, self.weights)

    def hazard(self, times: Floats) -> Floats:
        def density(part: Batch, _: Rows) -> Floats:
            survival = part.survival(times)
            return survival * np.where(survival == 0, 0.0, part.hazard(times))

        survival = self.survival(times)
        never = np.full_like(survival, np.inf)
        return np.divide(self._gather(density), survival, out=never, where=survival != 0)

    def time_at(self, level: Floats) -> Floats:
        times = np.empty(level.shape)
        for rows, block in blocks_of(self.held(), level.shape[1]):
            times[rows] = block._bisect(level[rows])
        return times

    def _bisect(self, level: Floats) -> Floats:
        """Search between the times at which the first and the last part get there."""
        each = np.stack([part.time_at(level) for part in self.parts])
        earliest, latest = each.min(axis=0), each.max(axis=0)
        far = self.times[-1] / ROUNDING
        # Floats that are 0 or more are ordered as their bits are.
        low = np.minimum(earliest, far).view(np.int64) - 1
        high = np.minimum(latest, far).view(np.int64)
        while (high - low > 1).any():
            middle = low + (high - low + 1) // 2
            reached = self.survival(middle.view(np.float64)) <= level * (1 + ROUNDING)
            low, high = np.where(reached, low, middle), np.where(reached, middle, high)
            low = np.minimum(low, high - 1)
        times = snap(high.view(np.float64), np.append(0.0, self.times), 2 * TIED_TIMES)
        return np.where((level == 0) | (times >= far), latest, times)

    def _with(self, change: Callable[[Batch], Batch]) -> Batch:
        return Mixed([change(part) for part in self.parts], self.weights, self.times)

    def _gather(self, ask: Question) -> Floats:
        answers = (ask(part, slice(None)) for part in self.parts)
        return reduce(np.add, map(np.multiply, answers, self.weights))


def by_stratum(batch: Batch, change: Callable[[Batch, Ints], Batch], times: Floats) -> Batch:
    """Change the rows of each stratum by themselves, and join them under the anchors `times`."""
    label = np.zeros(batch.n_rows, dtype=np.intp)
    for position, piece in enumerate(batch.pieces()):
        if len(piece.rows) < batch.n_rows:
            within = np.unique(label[piece.rows], return_inverse=True)[1]
            label[piece.rows] = (position + 1) * batch.n_rows + within
    order = np.argsort(label, kind="stable")
    groups = np.split(order, np.flatnonzero(np.diff(label[order])) + 1)
    parts = [change(batch if len(groups) == 1 else batch.take(rows), rows) for rows in groups]
    if len(parts) == 1 and np.array_equal(parts[0].times, times):
        return parts[0]
    return Joined(parts, order, times)


def _common(names: Iterable[str]) -> str:
    distinct = set(names)
    return distinct.pop() if len(distinct) == 1 else "mixed"


def _own(times: Floats, rows: Rows) -> Floats:
    return times if times.ndim == 1 else times[rows]


def _start(start: Floats | None, rows: Rows) -> Floats | None:
    return None if start is None else start[rows]
