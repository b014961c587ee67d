"""Areas and incidences of Cox curves, without a term for each row and anchor.

With continuous times a Cox model has an anchor per training row, so direct sums are quadratic.
From 3,000 rows on, these shortcuts are over ten times as fast (`benchmarks.curves.causes`).

An area is ``sum of c_j T_j(x)`` on each unit of log-risk ``x``, with Chebyshev's ``T_j``. An
incidence expands ``exp(-r . A)`` around the centre of each run of anchors.

Source: our own use of Chebyshev interpolation, as in NumPy's ``chebinterpolate``, and of Taylor
series; `CoxSums` names the source of its integral.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.polynomial import chebyshev

from skinterp._utils._arguments import Floats, Ints
from skinterp._utils._blocks import row_blocks

_N_NODES = 18
# Over one run, no cause's 1 + cumulative hazard grows by more than this share of itself.
_GROWTH = 0.02
_GAUSS = 0.5 + np.array([-0.5, 0.5]) / np.sqrt(3)


def is_large(n_rows: int, n_anchors: int) -> bool:
    """Tell whether direct sums would take longer than setting up a shortcut."""
    return n_anchors > 256 and n_rows * n_anchors > 2e6


def falling_in_risk(
    exact: Callable[[Floats], Floats], log_risk: Floats, scale: float, tolerance: float = 3e-13
) -> Floats:
    """Evaluate a smooth, falling function of the log-risk, of size `scale`, from a few values.

    Each unit of log-risk gets a Chebyshev interpolant, good to `tolerance`. One with few rows,
    or whose last coefficients show a kink, is evaluated row by row.
    """
    risks, position = np.unique(log_risk, return_inverse=True)
    values = np.empty(len(risks))
    nodes = chebyshev.chebpts1(_N_NODES)
    to_coefficients = np.linalg.inv(chebyshev.chebvander(nodes, _N_NODES - 1))
    units, starts = np.unique(np.floor(risks), return_index=True)
    direct = np.ones(len(risks), dtype=bool)
    for unit, start, stop in zip(units, starts, [*starts[1:], len(risks)], strict=True):
        if stop - start <= 2 * _N_NODES:
            continue
        known = exact(unit + (nodes + 1) / 2)
        coefficients = to_coefficients @ (known - known[0])
        if np.abs(coefficients[-2:]).max() <= tolerance * scale:
            x = 2 * (risks[start:stop] - unit) - 1
            values[start:stop] = known[0] + chebyshev.chebval(x, coefficients)
            direct[start:stop] = False
    values[direct] = exact(risks[direct])
    # Round-off must not put two subjects out of order.
    falling = np.fmin.accumulate(values)
    return np.where(values - falling <= 4 * tolerance * scale, falling, values)[position]


class DropWeights(NamedTuple):
    """The drop onto anchor j counts ``middle[j] + slope[j] * (h - 1/2)``; h is as in `Method`."""

    key: tuple[Any, ...]
    middle: Floats
    slope: Floats


class CoxSums:
    """Cumulative incidence under cause-specific Cox models, by Taylor series over runs of anchors.

    With baselines ``A(t)`` and a row's hazard ratios ``r``, a vector over the causes each, the
    incidence of cause k is ``F_k(t) = r_k * integral of exp(-r . A) dA_k`` (riskRegression's
    ``predict.CauseSpecificCox`` with ``product.limit=FALSE``), here with ``A`` linear across each
    jump. In a run of anchors with centre ``c``, and ``d = c - A``,

        exp(-r . A) = exp(-r . c) * (1 + r . d + (r . d)^2 / 2 + ...).

    The integrals of 1, ``d`` and ``d d'`` belong to the run, and serve all rows. Runs grow
    geometrically, so their number does not depend on the anchors. The error is below 1e-7.

    Parameters
    ----------
    log_baselines : ndarray of shape (n_causes, n_anchors)
    log_risks : ndarray of shape (n_rows, n_causes)
        All that will be asked about.
    """

    def __init__(self, log_baselines: Floats, log_risks: Floats) -> None:
        # Baselines are those of the highest risks, so that every r is at most 1.
        self.highest = log_risks.max(axis=0, initial=-1e300)
        self.log_baselines = log_baselines + self.highest[:, None]
        self.applies = is_large(len(log_risks), log_baselines.shape[1]) and bool(
            self.log_baselines.max() < 60
        )
        self._runs: dict[tuple[Any, ...], _Runs] = {}

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_runs": {}}

    def total(
        self,
        cause: int,
        log_risk: Floats,
        first: Ints,
        stop: Ints,
        weights: DropWeights | None = None,
    ) -> Floats:
        """Sum a cause's drops onto the anchors ``first:stop``, into shape (n_rows, m).

        `first` has shape (1,) or (n_rows, 1), and `stop` (m,) or (n_rows, m).
        """
        risk = np.exp(log_risk - self.highest)
        first = np.broadcast_to(first, (len(risk), 1))
        before = np.exp(self.log_baselines.T[first[:, 0] - 1]) * (first > 0)
        # A sum that starts late is divided by a small survival, and needs shorter runs.
        halvings = np.log2(1 + (risk * before).sum(axis=1)).clip(max=6).astype(np.intp)
        total = np.empty((len(risk), stop.shape[-1]))
        for count in np.unique(halvings):
            key = (cause, count, weights and weights.key)
            if key not in self._runs:
                self._runs[key] = _Runs(self.log_baselines, cause, _GROWTH / 2**count, weights)
            runs, chosen = self._runs[key], np.flatnonzero(halvings == count)
            width = len(runs.centres) + stop.shape[-1] * runs.whole.shape[1]
            for block in row_blocks(len(chosen), width):
                rows = chosen[block]
                ends = stop if stop.ndim == 1 else stop[rows]
                total[rows] = runs.total(risk[rows], first[rows], ends)
        # Matrix products round by position, and equal rows must get equal risks.
        mantissa, exponent = np.frexp(total * risk[:, [cause]])
        return np.ldexp(mantissa.round(11), exponent)


class _Runs:
    """The terms of the series, for each run (`whole`) and from its start to each anchor."""

    def __init__(
        self, log_baselines: Floats, cause: int, growth: float, weights: DropWeights | None
    ):
        levels = np.pad(np.exp(log_baselines), [(0, 0), (1, 0)])
        # Along this axis, the jump onto anchor j takes from j to j + 1. A cut may fall inside it.
        axis = np.arange(levels.shape[1], dtype=np.float64)
        marks = [np.expm1(np.arange(0, np.log1p(level[-1]), growth)) for level in levels]
        cuts = [np.interp(mark, level, axis) for mark, level in zip(marks, levels, strict=True)]
        edges = np.unique(np.hstack([axis[[0, -1]], *cuts]))

        def levels_at(places: Floats) -> Floats:
            return np.column_stack([np.interp(places, axis, level) for level in levels])

        # A step is the part of one of this cause's jumps that lies in one run.
        nodes, jumps = np.union1d(edges, axis), np.diff(levels[cause])
        steps = np.union1d(0, np.flatnonzero(jumps[nodes[:-1].astype(np.intp)]))
        start, length = nodes[steps], np.diff(nodes)[steps]
        anchor = start.astype(np.intp)
        used, opening, run = np.unique(
            np.searchsorted(edges, start, side="right"), return_index=True, return_inverse=True
        )
        self.centres = (levels_at(edges[used - 1]) + levels_at(edges[used])) / 2
        terms = np.zeros(1)
        for point in start + length * _GAUSS[:, None]:  # Two points integrate a cubic exactly.
            mass = jumps[anchor] * length / 2
            if weights is not None:
                mass *= weights.middle[anchor] + weights.slope[anchor] * (point - anchor - 0.5)
            terms = terms + mass[:, None] * _products(self.centres[run] - levels_at(point), 0.5)
        self.whole = np.add.reduceat(terms, opening)
        running, passed = np.cumsum(np.pad(terms, [(1, 0), (0, 0)]), 0), start.searchsorted(axis)
        self.run = np.append(run, run[-1])[passed]
        self.partial = running[passed] - running[opening[self.run]]

    def total(self, risk: Floats, first: Ints, stop: Ints) -> Floats:
        """Add the whole runs from that of `first` on, and correct for both ends."""
        powers, runs = _products(risk), np.arange(self.run[first.min()], self.run[stop.max()] + 1)
        if not runs.size:
            return np.zeros((len(risk), stop.shape[-1]))
        survival = np.exp(-risk @ self.centres[runs].T)
        whole = survival * (powers @ self.whole[runs].T) * (runs >= self.run[first])
        earlier = np.zeros_like(whole)
        np.cumsum(whole[:, :-1], axis=1, out=earlier[:, 1:])

        def up_to(anchors: Ints) -> Floats:
            run = np.atleast_2d(self.run[anchors] - runs[0]).clip(0, len(runs) - 1)
            terms = self.partial[anchors]
            part = powers @ terms.T if terms.ndim == 2 else np.einsum("nt,nmt->nm", powers, terms)
            return np.take_along_axis(earlier, run, 1) + np.take_along_axis(survival, run, 1) * part

        return np.where(stop > first, np.maximum(up_to(stop) - up_to(first), 0.0), 0.0)


def _products(vectors: Floats, squares: float = 1.0) -> Floats:
    """Return, for each row, 1, its entries, and their products in pairs, each pair once."""
    padded = np.pad(vectors, [(0, 0), (1, 0)], constant_values=1.0)
    left, right = np.triu_indices(padded.shape[1])
    return padded[:, left] * padded[:, right] * np.where((left == right) & (left > 0), squares, 1)
