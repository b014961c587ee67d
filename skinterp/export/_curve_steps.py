"""One patient's curves as steps of a program. Time -1 stands for the moment before time 0.

Whatever does not depend on the patient is tabulated here, at just the times that are read: a
baseline hazard, or the weights with which a method of interpolation joins two anchors.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from functools import reduce
from typing import Any

import numpy as np

from skinterp._utils._arguments import Floats, Ints
from skinterp.curves import Grid, Segments, tangent
from skinterp.export._program import Vector

BEFORE = -1.0
TINY = 1e-300
_FINE = np.union1d(np.geomspace(1e-8, 1, 400), np.linspace(0, 1, 401))


class Curve(ABC):
    """Survival, and the incidence of each cause."""

    @abstractmethod
    def survival(self, times: Floats) -> Any:
        """Return the chance of being free of every cause."""

    def incidences(self, times: Floats) -> list[Any]:
        """Return the risk of each cause."""
        return [1 - self.survival(times)]

    def hazard(self, times: Floats) -> Any:
        """Return the cumulative hazard of any event."""
        return -np.log(np.maximum(self.survival(times), TINY))

    def cause_hazard(self, cause: int, times: Floats) -> Any:
        """Return one cause's cumulative hazard."""
        return self.hazard(times)

    def alone(self, cause: int) -> "Curve | None":
        """Return survival under one cause's hazard, if the anchors were built from those."""
        return None

    def closed_form(self, cause: int) -> "Curve":
        """Return the formula for one cause that a curve without an end follows in its tail."""
        return self


class FromHazard(Curve):
    """A cumulative hazard that is known at any time."""

    def __init__(self, hazard: Callable[[Floats], Any]) -> None:
        self._hazard = hazard

    def hazard(self, times: Floats) -> Any:
        return self._hazard(times.clip(0)) * (times >= 0)

    def survival(self, times: Floats) -> Any:
        return np.exp(-self.hazard(times))


class AtAnchors(Curve):
    """Values that hold from one anchor to the next; `masses` are the causes' parts of a drop."""

    def __init__(
        self,
        anchors: Floats,
        survival: Vector,
        masses: Sequence[Any] = (),
        members: Sequence[Curve] = (),
    ) -> None:
        self._anchors, self._survival, self._masses = anchors, survival, masses
        self._members = members

    def survival(self, times: Floats) -> Any:
        return self._read(1, self._survival, times)

    def incidences(self, times: Floats) -> list[Any]:
        own = [self._read(0, mass.running(), times) for mass in self._masses]
        return own or super().incidences(times)

    def alone(self, cause: int) -> Curve | None:
        return self._members[cause] if self._members else None

    def _read(self, start: float, values: Vector, times: Floats) -> Vector:
        return values.program.join([start, values])[np.searchsorted(self._anchors, times, "right")]


def compete(members: Sequence[Curve], anchors: Floats) -> Curve:
    """Add the causes' hazards, and split each drop of survival as the rise of their sum is."""
    hazards = [member.hazard(anchors) for member in members]
    rises = [np.maximum(rise(own), 0) for own in hazards]
    survival, total = np.exp(-reduce(np.add, hazards)), np.maximum(reduce(np.add, rises), TINY)
    return AtAnchors(
        anchors, survival, [own / total * rise(1 - survival) for own in rises], members
    )


class FromCauses(Curve):
    """Causes whose hazards are known at any time, and are combined in fine steps."""

    def __init__(self, members: Sequence[Curve]) -> None:
        self._members = members

    def survival(self, times: Floats) -> Any:
        return np.exp(-reduce(np.add, (member.hazard(times) for member in self._members)))

    def incidences(self, times: Floats) -> list[Any]:
        return compete(self._members, np.union1d(times, _FINE * times.max())).incidences(times)

    def cause_hazard(self, cause: int, times: Floats) -> Any:
        return self._members[cause].hazard(times)

    def closed_form(self, cause: int) -> Curve:
        return self._members[cause].closed_form(0)


class Spliced(Curve):
    """One curve up to the time `joint`, and the rises of another after it."""

    def __init__(self, inside: Curve, tail: Curve, joint: float) -> None:
        self._inside, self._tail, self._joint = inside, tail, joint

    def survival(self, times: Floats) -> Any:
        return self._splice(lambda curve, at: [curve.survival(at)], times)[0]

    def incidences(self, times: Floats) -> list[Any]:
        return self._splice(lambda curve, at: curve.incidences(at), times)

    def cause_hazard(self, cause: int, times: Floats) -> Any:
        early, is_late = self._inside.cause_hazard(cause, times), times > self._joint
        return early * ~is_late + self._tail.cause_hazard(cause, times) * is_late

    def closed_form(self, cause: int) -> Curve:
        return self._tail.closed_form(cause)

    def _splice(self, read: Callable[[Curve, Floats], list[Any]], times: Floats) -> list[Any]:
        early = read(self._inside, times.clip(max=self._joint))
        if times.max() <= self._joint:
            return early
        late = read(self._tail, np.append(self._joint, times.clip(self._joint)))
        return [own + more[1:] - more[0] for own, more in zip(early, late, strict=True)]


def rise(values: Any) -> Any:
    """Return each value less the one before it; the first, less 0."""
    return values - values.program.join([0, values])[:-1]


class BetweenAnchors(Curve):
    """Another curve's values at the anchors of a grid, joined by its method.

    It holds its last value, unless the grid has one more knot, that of a ``to_zero`` tail.
    """

    def __init__(self, source: Curve, grid: Grid) -> None:
        self._source, self._grid = source, grid

    def survival(self, times: Floats) -> Any:
        intervals, u = self._locate(times)
        left, right = (self._source.survival(self._knots(intervals + k, times)) for k in (0, 1))
        in_tail = intervals == self._grid.end_knot
        right = right * ~in_tail if in_tail.any() else right
        if self._grid.method == "spline":
            return self._spline(intervals, u, left, right, times)
        # How far the method has gone towards two right ends shows the scale on which it is linear.
        far, near = (self._trial(intervals, u, end) for end in (0.25, 0.5))
        straight, curved = (1 - near) / 0.5, np.log(near) / np.log(0.5)
        is_curved = np.abs((1 - far) / 0.75 - straight) > 1e-12
        # No finite hazard reaches 0, so there a method has another shape.
        straight = np.where(in_tail, 1 - self._trial(intervals, u, 0), straight)
        is_curved &= ~in_tail
        values = left + straight * (right - left)
        if not is_curved.any():
            return values
        log_left, log_right = (np.log(np.maximum(end, TINY)) for end in (left, right))
        return values * ~is_curved + np.exp(log_left + curved * (log_right - log_left)) * is_curved

    def incidences(self, times: Floats) -> list[Any]:
        intervals, _ = self._locate(times)
        ends = [self._knots(intervals + k, times) for k in (0, 1)]
        before, after = map(self._source.incidences, ends)
        if len(before) == 1:
            return super().incidences(times)
        left, right = map(self._source.survival, ends)
        if (in_tail := intervals == self._grid.end_knot).any():
            # The tail is split as the whole drop before it is, and evenly if there was none.
            parts = [np.maximum(own, TINY) for own in before]
            rest, right = left * in_tail / reduce(np.add, parts), right * ~in_tail
            after = [own + part * rest for own, part in zip(after, parts, strict=True)]
        done = np.minimum((left - self.survival(times)) / np.maximum(left - right, TINY), 1)
        return [a + np.maximum(done, 0) * (b - a) for a, b in zip(before, after, strict=True)]

    def cause_hazard(self, cause: int, times: Floats) -> Any:
        if (alone := self._source.alone(cause)) is not None:
            return BetweenAnchors(alone, self._grid).hazard(times)
        fine = np.union1d(self._grid.times[self._grid.times < times.max()], times)
        drops = [np.maximum(rise(own), 0) for own in self.incidences(fine)]
        share = drops[cause] / np.maximum(reduce(np.add, drops), TINY)
        return (share * rise(self.hazard(fine))).running()[np.searchsorted(fine, times)]

    def _locate(self, times: Floats) -> tuple[Ints, Floats]:
        at = self._grid.locate(times.clip(0))
        return at.interval, at.u

    def _knots(self, knots: Ints, times: Floats) -> Floats:
        """Return the time at which the source gives each knot's value."""
        grid = self._grid
        anchor = np.minimum(knots, grid.last_anchor) - grid.first_anchor
        return np.where((anchor < 0) | (times < 0), BEFORE, grid.times[anchor])

    def _trial(self, intervals: Ints, u: Floats, right: float, *slopes: float) -> Floats:
        """Return the method's values on intervals that fall from 1 to `right`."""
        ones = np.ones((1, len(u)))
        segments = Segments(ones, right * ones, intervals, tuple(each * ones for each in slopes))
        return np.asarray(self._grid.shape.value(segments, u)[0])

    def _spline(self, intervals: Ints, u: Floats, left: Any, right: Any, times: Floats) -> Any:
        widths, last = self._grid.widths, self._grid.last_anchor
        previous, following = np.maximum(intervals - 1, 0), np.minimum(intervals + 1, last - 1)
        secant = (right - left) / widths[intervals]
        before = (left - self._source.survival(self._knots(previous, times))) / widths[previous]
        after = (self._source.survival(self._knots(following + 1, times)) - right) / widths[
            following
        ]
        start = secant + (tangent(before, secant) - secant) * (intervals > 0)
        if (in_tail := intervals == self._grid.end_knot).any():
            # The tail goes on with the last slope, as far as it then still falls throughout.
            start = start + (np.maximum(before, 3 * secant) - start) * in_tail
        end = secant + (tangent(secant, after) - secant) * (intervals < last - 1)
        level, by_start, by_end = (
            self._trial(intervals, u, 0, *slopes) for slopes in [(0, 0), (-1, 0), (0, -1)]
        )
        bend = start * (level - by_start) + end * (level - by_end)
        return right + level * (left - right) + bend * widths[intervals]
