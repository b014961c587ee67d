"""Curves that a formula gives at every time, for one cause or for several.

With cause-specific cumulative hazards ``H_k``, survival is ``exp(-sum of H_k)``, and cause k has
the density ``f_k = S h_k``. Incidences and areas are its integrals:

    F_k(t) = int f_k,    time lost by T = int (T - t) f_k,    area to T = T S(T) + int t f.

They come from adaptive Gauss-Legendre quadrature in log time. The integral of all densities over
a panel is known, being the drop of S, so a panel is halved until the rule reproduces that drop.

Source: the rule of SciPy's ``fixed_quad``; halving by the known drop is our own.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import reduce

import numpy as np

from skinterp._outcome._times import ROUNDING
from skinterp._utils._arguments import Floats, Ints
from skinterp._utils._blocks import row_blocks
from skinterp.curves._batch import Batch
from skinterp.curves._continued import Continued, Endless
from skinterp.curves._cox_shortcuts import falling_in_risk
from skinterp.curves._sources import Rows, as_shares

_NODES, _NODE_WEIGHTS = np.polynomial.legendre.leggauss(8)
_TOL, _WIDEST, _MAX_HALVINGS = 1e-10, 2.0, 60
# The log times that stand for 0 and for infinity.
_EARLIEST, _LATEST = -700.0, 600.0


class Formula(ABC):
    """The hazard of one cause for some rows, at log times of shape (m,) or (n_rows, m)."""

    @abstractmethod
    def take(self, rows: Rows) -> "Formula":
        """Return some of the rows."""

    @abstractmethod
    def hazards(self, log_time: Floats) -> tuple[Floats, Floats]:
        """Return the cumulative hazard H, and its derivative by log time, ``t h(t)``."""

    @abstractmethod
    def cumulative_hazard(self, log_time: Floats) -> Floats:
        """Return H alone."""

    @property
    def corners(self) -> Floats:
        """The times at which the formula changes."""
        return np.zeros(0)

    @property
    def log_risk(self) -> Floats | None:
        """The one number by which the rows differ, if H rises smoothly with it."""
        return None

    def with_log_risk(self, log_risk: Floats) -> "Formula":
        """Return the formula of rows with other values of `log_risk`."""
        raise NotImplementedError


class Multiple(Formula):
    """Another formula's hazard, times a `factor` of shape (n_rows, 1)."""

    def __init__(self, formula: Formula, factor: Floats) -> None:
        self.formula, self.factor = formula, factor

    def take(self, rows: Rows) -> Formula:
        return Multiple(self.formula.take(rows), self.factor[rows])

    def hazards(self, log_time: Floats) -> tuple[Floats, Floats]:
        cumulative, rate = np.minimum(self.formula.hazards(log_time), 1e200)
        return cumulative * self.factor, rate * self.factor

    def cumulative_hazard(self, log_time: Floats) -> Floats:
        return np.minimum(self.formula.cumulative_hazard(log_time), 1e200) * self.factor


class HazardOf(Formula):
    """The hazard of any smooth curves without an end, such as a mixture of formulas."""

    def __init__(self, batch: Batch) -> None:
        self.batch = batch

    def take(self, rows: Rows) -> Formula:
        return HazardOf(self.batch.take(rows))

    def hazards(self, log_time: Floats) -> tuple[Floats, Floats]:
        times = np.exp(log_time)
        return self.cumulative_hazard(log_time), times * self.batch.hazard(times)

    def cumulative_hazard(self, log_time: Floats) -> Floats:
        with np.errstate(divide="ignore"):
            return np.abs(np.log(self.batch.survival(np.exp(log_time))))


class ClosedForm(Endless):
    """The curves of a formula for each cause; None has no hazard."""

    def __init__(self, formulas: Sequence[Formula | None], n_rows: int, times: Floats) -> None:
        self.formulas, self.n_rows, self.times = formulas, n_rows, times
        self.present = [formula for formula in formulas if formula is not None]
        self.n_causes = len(formulas)

    def take(self, rows: Rows) -> "ClosedForm":
        n_rows = len(range(self.n_rows)[rows]) if isinstance(rows, slice) else len(rows)
        formulas = [formula and formula.take(rows) for formula in self.formulas]
        return ClosedForm(formulas, n_rows, self.times)

    def survival(self, times: Floats) -> Floats:
        values = np.empty((self.n_rows, times.shape[-1]))
        for rows in row_blocks(self.n_rows, 4 * times.shape[-1]):
            own = times if times.ndim == 1 else times[rows]
            values[rows] = np.exp(-self.take(rows)._total(_log(own)))
        return values

    def hazard(self, times: Floats) -> Floats:
        def at(log_time: Floats) -> Floats:
            rate = reduce(np.add, (formula.hazards(log_time)[1] for formula in self.present))
            with np.errstate(over="ignore"):
                return np.asarray(rate * np.exp(-log_time))

        if times.all():
            return at(_log(times))
        # Towards time 0 the hazard is constant, or it goes to 0 or to infinity.
        earliest, early = np.hsplit(at(_EARLIEST + np.array([0.0, 100.0])), 2)
        limit = np.select(
            [earliest > early * 1.000001, earliest < early / 1.000001], [np.inf, 0], early
        )
        return np.where(times > 0, at(_log(times)), limit)

    def cause_hazard(self, cause: int, times: Floats) -> Floats:
        formula = self.formulas[cause]
        if formula is None:
            return np.zeros((self.n_rows, len(times)))
        return formula.cumulative_hazard(_log(times)) * (times > 0)

    def time_at(self, level: Floats) -> Floats:
        with np.errstate(divide="ignore"):
            wanted = -np.log(level)
        low, high = np.full(level.shape, _EARLIEST), np.full(level.shape, _LATEST)
        for _ in range(64):
            middle = (low + high) / 2
            is_past = self._total(middle) >= wanted
            low, high = np.where(is_past, low, middle), np.where(is_past, middle, high)
        is_never = (level == 0) | (high == _LATEST)
        return np.select([level >= 1 - ROUNDING, is_never], [0.0, np.inf], np.exp(high))

    def area(self, start: Floats | None, end: float) -> Floats:
        (first, *others), log_risk = self.present, self.present[0].log_risk
        if start is not None or others or log_risk is None or end == np.inf or not self.n_rows:
            return self._area(start, end)

        def exact(log_risk: Floats) -> Floats:
            some = ClosedForm([first.with_log_risk(log_risk)], len(log_risk), self.times)
            return some._area(None, end)[:, 0]

        return falling_in_risk(exact, log_risk, end, 10 * _TOL)[:, None]

    def incidence(self, cause: int, start: Floats | None, times: Floats) -> Floats:
        return self._integrals(start, times)[0, cause]

    def time_lost(self, cause: int, start: Floats | None, end: float) -> Floats:
        drop, moment = self._integrals(start, np.array([end]))[:, cause]
        return np.asarray((end if start is None else end - start) * drop - moment)

    def _total(self, log_time: Floats) -> Floats:
        total = reduce(np.add, (formula.cumulative_hazard(log_time) for formula in self.present))
        return np.where(log_time > _EARLIEST, total, 0.0)

    def _area(self, start: Floats | None, end: float) -> Floats:
        last = np.array([min(end, np.exp(_LATEST))])
        left = self.survival(last) * (last if start is None else last - start)
        if end == np.inf:
            # From there on S falls like a power of time, and has an area if that is below -1.
            power = last * self.hazard(last)
            with np.errstate(divide="ignore", invalid="ignore"):
                rest = np.where(power > 1, left / (power - 1), np.inf)
            left += np.where(left > 0, rest, 0.0)
        return np.asarray(self._integrals(start, last)[1].sum(axis=0) + left)

    def _integrals(self, start: Floats | None, times: Floats) -> Floats:
        """Integrate each ``f_k`` and ``(t - start) f_k``; the shape is (2, n_causes, n_rows, m)."""
        origin = np.zeros((self.n_rows, 1)) if start is None else start
        corners = reduce(np.union1d, (formula.corners for formula in self.present))
        # Time 0 is far off in log time, and an edge at which little has happened saves halvings.
        corners = np.append(corners, self.times[-1] * np.exp([-30.0, -15, -8, -4, -2]))
        result = np.empty((2, self.n_causes, self.n_rows, times.shape[-1]))
        for rows in row_blocks(self.n_rows, 2 * len(_NODES) * (times.shape[-1] + len(corners))):
            begin = origin[rows]
            asked = np.maximum(times if times.ndim == 1 else times[rows], begin)
            edges = np.hstack([asked, begin, corners.clip(begin, asked.max(1, keepdims=True))])
            order = np.argsort(edges, axis=1, kind="stable")
            panels = self.take(rows)._over_panels(np.take_along_axis(edges, order, 1))
            running = np.cumsum(np.pad(panels, [(0, 0)] * 3 + [(1, 0)]), axis=3)
            places = np.argsort(order, axis=1)[None, None, :, : asked.shape[1]]
            result[:, :, rows] = np.take_along_axis(running, places, axis=3)
        return result

    def _over_panels(self, edges: Floats) -> Floats:
        """Return the same between each row's increasing `edges`, the first being its start."""
        log_edges, n_panels = _log(edges), edges.shape[1] - 1
        totals = self._total(log_edges)
        sums = np.zeros((2, self.n_causes, self.n_rows * n_panels))
        panel = np.flatnonzero((np.diff(edges) > 0) & (totals[:, :-1] < np.inf))
        low, high, before, after = (
            values[:, side].ravel()[panel]
            for values in (log_edges, totals)
            for side in (slice(-1), slice(1, None))
        )
        for halvings in range(_MAX_HALVINGS + 1):
            rows = panel // n_panels
            drop, at_start = np.exp(-before) * -np.expm1(before - after), np.exp(-totals[rows, 0])
            found = self._gauss(rows, low, high, edges[rows, :1])
            mass = found[0].sum(axis=0)
            # A late event weighs more in an area.
            late = np.exp(high) / self.times[-1]
            allowed = _TOL * np.maximum(drop, at_start / np.maximum(late, 1))
            is_narrow = (high - low <= _WIDEST) | (drop * late <= _TOL * at_start)
            done = (is_narrow & (np.abs(mass - drop) <= allowed)) | (halvings == _MAX_HALVINGS)
            drops = as_shares(found[0]) * drop
            mean = np.divide(found[1], found[0], out=np.zeros_like(drops), where=found[0] > 0)
            np.add.at(sums.T, panel[done], np.stack([drops, drops * mean]).T[done])
            panel, low, high, before, after = (v[~done] for v in (panel, low, high, before, after))
            if not panel.size:
                break
            middle = (low + high) / 2
            between = self.take(panel // n_panels)._total(middle[:, None])[:, 0].clip(before, after)
            is_open = np.append(before, between) < np.inf
            panel, low, high, before, after = (
                np.append(*pair)[is_open]
                for pair in (
                    (panel, panel),
                    (low, middle),
                    (middle, high),
                    (before, between),
                    (between, after),
                )
            )
        return sums.reshape(2, self.n_causes, self.n_rows, n_panels)

    def _gauss(self, rows: Ints, low: Floats, high: Floats, origin: Floats) -> Floats:
        """Apply the rule once to some panels; the shape is (2, n_causes, n_panels)."""
        half = (high - low)[:, None] / 2
        nodes = low[:, None] + half * (_NODES + 1)
        hazards = np.zeros((self.n_causes, 2, *nodes.shape))
        for own, formula in zip(hazards, self.formulas, strict=True):
            if formula is not None:
                own[:] = formula.take(rows).hazards(nodes)
        survival = np.exp(-hazards[:, 0].sum(axis=0))
        mass = np.where(survival > 0, hazards[:, 1], 0.0) * (survival * half * _NODE_WEIGHTS)
        return np.stack([mass.sum(axis=2), (mass * (np.exp(nodes) - origin)).sum(axis=2)])


def formula_of(batch: Batch, cause: int = 0) -> Formula | None:
    """Return the formula of one cause in the tail of curves without an end, if it has one."""
    while isinstance(batch, Continued):
        batch = batch.tail
    if isinstance(batch, ClosedForm):
        return batch.formulas[cause]
    return HazardOf(batch) if batch.n_causes == 1 else None


def continued_like(batch: Batch, formula: Formula) -> Batch:
    """Go on past the last anchor with a hazard in proportion to that of `formula`."""
    with np.errstate(divide="ignore"):
        reached = -np.log(batch.survival(batch.times[-1:]))
    factor = np.minimum(reached, 1e3) / formula.cumulative_hazard(np.log(batch.times[-1:]))
    return Continued(batch, ClosedForm([Multiple(formula, factor)], batch.n_rows, batch.times))


def _log(times: Floats) -> Floats:
    with np.errstate(divide="ignore"):
        return np.maximum(np.log(times), _EARLIEST)
