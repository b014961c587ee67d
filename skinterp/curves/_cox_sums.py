"""Sums over the anchors of proportional-hazards curves, without a term for each row and anchor.

With continuous times a Cox model has an anchor per training row, so the plain sums would make
every area and incidence quadratic. Both routines here agree with them to about 1e-13.
"""

from collections.abc import Callable
from functools import cached_property
from itertools import combinations_with_replacement
from math import comb
from typing import Any, NamedTuple

import numpy as np
from numpy.polynomial import chebyshev
from scipy.special import factorial

from skinterp._utils._arguments import Floats, Ints
from skinterp.curves._sources import slices

# Below this many rows times anchors, the plain sums are as quick.
_PLAIN_TERMS = 1 << 21
_N_NODES = 18
_DEGREE = 7
_MAX_HAZARD = 0.2  # over one run of anchors: the series then errs by 0.1**8 / 8!
_LEAF_BITS = 3  # the shortest run holds 2**3 anchors


def is_large(n_rows: int, n_anchors: int) -> bool:
    """Tell whether the plain sums are worth avoiding."""
    return n_anchors > 256 and n_rows * n_anchors > _PLAIN_TERMS


def falling_in_risk(exact: Callable[[Floats], Floats], log_risk: Floats, scale: float) -> Floats:
    """Evaluate a smooth, falling function of the log-risk, of size `scale`, from a few values.

    Each unit of log-risk gets a Chebyshev polynomial. One that holds few rows, or whose last
    coefficients show a kink, is evaluated row by row.
    """
    risks, position = np.unique(log_risk, return_inverse=True)
    values = np.empty(len(risks))
    nodes = chebyshev.chebpts1(_N_NODES)
    to_coefficients = np.linalg.inv(chebyshev.chebvander(nodes, _N_NODES - 1))
    units, starts = np.unique(np.floor(risks), return_index=True)
    plain = np.ones(len(risks), dtype=bool)
    for unit, start, stop in zip(units, starts, [*starts[1:], len(risks)], strict=True):
        if stop - start <= 2 * _N_NODES:
            continue
        known = exact(unit + (nodes + 1) / 2)
        coefficients = to_coefficients @ (known - known[0])
        if np.abs(coefficients[-2:]).max() <= 3e-13 * scale:
            x = 2 * (risks[start:stop] - unit) - 1
            values[start:stop] = known[0] + chebyshev.chebval(x, coefficients)
            plain[start:stop] = False
    values[plain] = exact(risks[plain])
    # Round-off must not put two subjects out of order.
    falling = np.fmin.accumulate(values)
    return np.where(values - falling <= 1e-12 * scale, falling, values)[position]


class Timing(NamedTuple):
    """The drop onto anchor j happens at ``middle[j] + slope[j] * (h - 1/2)``; see `Method`."""

    name: str
    middle: Floats
    slope: Floats


class CoxSums:
    """Sums of one cause's drops, where cause k has the cumulative hazard ``r[k] * A[k]``.

    Over a run of anchors in which a subject gains little hazard, the sum is ``exp(-r . A)`` at
    the run's centre times a short power series in ``r``, whose coefficients belong to the run.
    They are kept for runs of 8, 16, 32, ... anchors. Each subject crosses its range by the
    longest runs that its own hazard allows, so in a number of steps that is logarithmic in the
    anchors. A range that all rows share is joined into one run first.

    Parameters
    ----------
    log_baselines : ndarray of shape (n_causes, n_anchors)
    log_risks : ndarray of shape (n_rows, n_causes)
        All that will be asked about; they decide `pays`.
    """

    def __init__(self, log_baselines: Floats, log_risks: Floats) -> None:
        self.log_baselines = log_baselines
        n_causes, self.n_anchors = log_baselines.shape
        last = log_baselines[:, -1]
        self.shift = np.where(np.isfinite(last), last, 0.0)
        n_terms = comb(_DEGREE + n_causes, n_causes)
        self.pays = (
            is_large(len(log_risks), self.n_anchors)
            and min(len(log_risks) // 2, self.n_anchors // 16) > n_terms
            and self.n_anchors * n_terms < 250_000_000  # a table of 1 GB
            and bool((last < np.inf).all() and (log_risks + self.shift).max() < 60)
        )
        self._tables: dict[tuple[int, str | None], Floats] = {}

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_tables": {}}

    def total(
        self, cause: int, log_risk: Floats, first: Ints, stop: Ints, timing: Timing | None = None
    ) -> Floats:
        """Sum the drops onto anchors ``first:stop``; with `timing`, also the drops times when.

        Each row of `log_risk` has its own range. The result has shape (n_rows, 1 or 2).
        """
        table = self._table(cause, timing)
        total = np.zeros((len(first), table.shape[1]))
        order = np.argsort(first)  # so that a part reads one stretch of the table, from the cache
        for part in slices(len(first), (1 << 18) // table.shape[2]):
            rows = order[part]
            risk = np.exp(log_risk[rows] + self.shift)
            total[rows] = self._walk(cause, table, timing, risk, first[rows], stop[rows])
        return total

    def between(self, cause: int, log_risk: Floats, edges: Ints) -> Floats:
        """Sum the drops from each of some sorted anchors, the same for all rows, to the next.

        Each range gets one series, whatever its length. The result has shape (n_rows, n_ranges),
        and is NaN where a row gains too much hazard for that.
        """
        risk, levels = np.exp(log_risk + self.shift), self._levels[edges]
        centres = (levels[:-1] + levels[1:]) / 2
        series = np.zeros((len(centres), len(self._exponents)))
        ranges, start, bits = _runs_within(edges[:-1], edges[1:])
        runs, lone = np.empty((1, series.shape[1], len(start))), bits == 0
        runs[:, :, lone] = self._series_of_drops(cause, None, start[lone])
        runs[0][:, ~lone] = self._table(cause, None)[self._place(start[~lone], bits[~lone]), 0].T
        move = (self._levels[start] + self._levels[start + (1 << bits)]) / 2 - centres[ranges]
        np.add.at(series, ranges, self._moved(runs, move)[0].T)
        sums = self._monomials(risk) @ series.T * risk[:, [cause]] * np.exp(-risk @ centres.T)
        return np.where(risk @ np.diff(levels, axis=0).T <= _MAX_HAZARD, sums, np.nan)

    def _table(self, cause: int, timing: Timing | None) -> Floats:
        key = (cause, None if timing is None else timing.name)
        if key not in self._tables:
            self._tables[key] = self._tabulate(cause, timing)
        return self._tables[key]

    def _place(self, start: Ints, bits: Ints) -> Ints:
        """Return where the table keeps the runs of ``2**bits`` anchors from `start`."""
        return self._offsets[bits - _LEAF_BITS] + (start >> bits)

    def _walk(
        self, cause: int, table: Floats, timing: Timing | None, risk: Floats, at: Ints, stop: Ints
    ) -> Floats:
        total = np.zeros((len(at), table.shape[1]))
        powers, origin = self._monomials(risk), _dot(risk, self._levels[at])
        bits = np.full(len(at), 62)
        rows = np.flatnonzero(at < stop)
        while rows.size:
            r, here = risk[rows], at[rows]
            size = _longest_run(here, stop[rows], bits[rows])
            before, after = _dot(r, self._levels[here]), _dot(r, self._levels[here + (1 << size)])
            # Once little survival is left, a coarser series loses no more of the sum.
            spent = np.minimum(before - origin[rows], 40.0)
            fits = (size > 0) & (after - before <= _MAX_HAZARD * np.exp(spent / 10))
            run = self._place(here[fits], size[fits])
            series = np.einsum("not,nt->no", table.take(run, 0), powers.take(rows[fits], 0))
            scale = r[fits, cause] * np.exp(-(before[fits] + after[fits]) / 2)
            total[rows[fits]] += series * scale[:, None]
            if (lone := size == 0).any():
                total[rows[lone]] += self._one_drop(
                    cause, timing, r[lone], here[lone], before[lone]
                )
            moved = fits | lone
            at[rows] = here + moved * (1 << size)
            bits[rows] = np.where(moved, np.maximum(size + 1, _LEAF_BITS), size - 1)
            rows = rows[(at[rows] < stop[rows]) & (spent < 40)]
        return total

    def _one_drop(
        self, cause: int, timing: Timing | None, risk: Floats, at: Ints, before: Floats
    ) -> Floats:
        jumps = risk * (self._levels[at + 1] - self._levels[at])
        x = jumps.sum(axis=1)
        drop = np.exp(-before) * -np.expm1(-x) * jumps[:, cause] / np.where(x > 0, x, 1.0)
        if timing is None:
            return drop[:, None]
        # The mean of h - 1/2 under the density exp(-x h); a drop to 0 is spread evenly.
        wide = np.maximum(x, 1e-2)
        lean = np.where(x < 1e-2, x**3 / 720 - x / 12, 1 / wide + 1 / np.expm1(-wide) + 0.5)
        lean = np.where(np.exp(-before - x) > 0, lean, 0.0)
        return np.column_stack([drop, drop * (timing.middle[at] + timing.slope[at] * lean)])

    @cached_property
    def _levels(self) -> Floats:
        """The cumulative baselines, scaled to end at 1, before each anchor and after the last."""
        return np.vstack([np.zeros(len(self.shift)), np.exp(self.log_baselines.T - self.shift)])

    @cached_property
    def _offsets(self) -> Ints:
        counts = self.n_anchors >> np.arange(_LEAF_BITS, self.n_anchors.bit_length())
        return np.cumsum(counts) - counts

    @cached_property
    def _exponents(self) -> Ints:
        """The power of each cause's risk in each term, of shape (n_terms, n_causes)."""
        size = len(self.shift) + 1
        terms = combinations_with_replacement(range(size), _DEGREE)
        return np.array([np.bincount(term, minlength=size)[1:] for term in terms])

    @cached_property
    def _raises(self) -> list[list[tuple[Ints, Ints]]]:
        """For each cause and power, the terms that it multiplies, and those that they become."""
        exponents = self._exponents
        place = {tuple(term): position for position, term in enumerate(exponents)}
        lower = [np.flatnonzero(exponents.sum(axis=1) + m <= _DEGREE) for m in range(_DEGREE + 1)]
        return [
            [
                (lower[m], np.array([place[tuple(term)] for term in exponents[lower[m]] + m * one]))
                for m in range(1, _DEGREE + 1)
            ]
            for one in np.eye(len(self.shift), dtype=np.intp)
        ]

    def _monomials(self, values: Floats) -> Floats:
        terms = np.ones((len(values), len(self._exponents)))
        for column, exponent in zip(values.T, self._exponents.T, strict=True):
            terms *= np.vander(column, _DEGREE + 1, increasing=True)[:, exponent]
        return terms

    def _tabulate(self, cause: int, timing: Timing | None) -> Floats:
        """Return the coefficients of every run, of shape (n_runs, 1 or 2, n_terms)."""
        shortest = []
        for part in slices(self.n_anchors >> _LEAF_BITS << _LEAF_BITS, 1 << 12):
            series = self._series_of_drops(cause, timing, np.arange(part.start, part.stop))
            for bits in range(_LEAF_BITS):
                series = self._merge(series, part.start, 1 << bits)
            shortest.append(series)
        runs = [np.concatenate(shortest, axis=2)]
        for bits in range(_LEAF_BITS, self.n_anchors.bit_length() - 1):
            runs.append(self._merge(runs[-1], 0, 1 << bits))
        return np.ascontiguousarray(np.concatenate(runs, axis=2).transpose(2, 0, 1))

    def _series_of_drops(self, cause: int, timing: Timing | None, at: Ints) -> Floats:
        """Expand ``dA[cause] * integral of exp(-s r . dA)`` over s in (-1/2, 1/2), by anchor."""
        jumps = self._levels[at + 1] - self._levels[at]
        terms = self._monomials(-jumps).T * jumps[:, cause]
        terms /= factorial(self._exponents).prod(axis=1, keepdims=True)
        order = np.arange(_DEGREE + 2)
        moments = np.where(order % 2, 0.0, 0.5**order / (order + 1))
        degree = self._exponents.sum(axis=1, keepdims=True)
        if timing is None:
            return (terms * moments[degree])[None]
        when = moments[degree] * timing.middle[at] + moments[degree + 1] * timing.slope[at]
        return np.stack([terms * moments[degree], terms * when])

    def _merge(self, series: Floats, start: int, length: int) -> Floats:
        """Join runs of `length` anchors in pairs, by moving each series to the pair's centre."""
        n_runs = series.shape[2] // 2 * 2
        edges = self._levels[start : start + n_runs * length + 1 : length]
        centres = (edges[:-1] + edges[1:]) / 2
        move = centres - np.repeat((edges[:-2:2] + edges[2::2]) / 2, 2, axis=0)
        series = self._moved(series[:, :, :n_runs], move)
        return series[:, :, 0::2] + series[:, :, 1::2]

    def _moved(self, series: Floats, move: Floats) -> Floats:
        """Expand each run's series about a point that lies `move` before its centre."""
        for distance, raises in zip(move.T, self._raises, strict=True):
            moved, factor = series.copy(), np.ones(len(move))
            for power, (lower, higher) in enumerate(raises, start=1):
                factor *= -distance / power
                moved[:, higher] += series[:, lower] * factor
            series = moved
        return series


def _longest_run(at: Ints, stop: Ints, limit: Ints | int = 62) -> Ints:
    """Return the bits of the longest run from `at` that ends by `stop`; 0 for a lone anchor."""
    # A run starts at a multiple of its length.
    longest = np.minimum(np.where(at > 0, at & -at, stop), stop - at)
    bits = np.minimum(np.frexp(longest)[1].astype(np.intp) - 1, limit)
    return np.where(bits < _LEAF_BITS, 0, bits)


def _runs_within(first: Ints, stop: Ints) -> Ints:
    """Cut ranges into runs; return the range, first anchor and bits of each, as three rows."""
    found, at = [np.empty((3, 0), dtype=np.intp)], first.copy()
    while (ranges := np.flatnonzero(at < stop)).size:
        bits = _longest_run(at[ranges], stop[ranges])
        found.append(np.stack([ranges, at[ranges], bits]))
        at[ranges] += 1 << bits
    return np.hstack(found)


def _dot(left: Floats, right: Floats) -> Floats:
    products: Floats = np.einsum("nk,nk->n", left, right)
    return products
