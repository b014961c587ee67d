"""Means over a cohort of Cox models' risks, with each row's influence on them (g-formula).

Time is cut into blocks. With ``h_c`` a row's hazard of cause ``c`` in a block, ``h`` their sum and
``S`` its survival so far, the first cause takes ``q = S * h_1 * (1 - exp(-h)) / h`` there. The risk
by a time is the sum of ``q`` so far, and the time lost the sum of ``q`` times what then remains.

A row's weight moves the mean in three ways, which add: the row is one of those averaged; it moves
the coefficients; and it moves the baseline's jumps, as an event and as one at risk. All three
are sums over rows and blocks, so the cost is linear in the rows.

Source: checked against ``ate`` of R's riskRegression, and against refits under changed weights.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from skinterp._utils._arguments import Bools, Floats, Ints
from skinterp._utils._blocks import row_blocks
from skinterp.inference._assigned import direct_influence
from skinterp.inference._table_fit import Fit

# Up to so many rows times events, each event time is a block, and the means are exact. Beyond,
# blocks end at as many even times and even quantiles, which errs by about 0.0002 in a risk.
_EXACT_VALUES, _N_CUTS = 2_000_000, 20


class CauseHazard:
    """The fit of one cause, with the jumps of its baseline after the time `start`."""

    def __init__(self, fit: Fit, start: float) -> None:
        features, coef, weight, point = fit.features, fit.coef, fit.weight, fit.derivatives.point
        self.features, self.coef, self._influence = features, coef, fit.influence
        self._point, sets = point, point.likelihood.sets
        self._per_weight = np.divide(1, weight, out=np.zeros(len(weight)), where=weight > 0)
        self.times, self.stratum = sets.times, sets.stratum
        self.jumps: Floats = np.exp(point.log_hazard_steps()[0]) * (sets.times > start)
        self._offset = point.predictor[0] - features @ coef

    def risks(self, features: Floats) -> Floats:
        """Return what multiplies the baseline, for the same rows with other features."""
        return np.exp(features @ self.coef + self._offset)

    def influence(self, features: Floats, by_log_risk: Floats, by_log_jump: Floats) -> Floats:
        """Chain derivatives by the log-risks of `features` and by the log jumps to the weights."""
        point, terms = self._point, self._point.likelihood
        parts = terms.term_weight / point.denominator
        parts /= terms.to_terms(terms.from_terms(parts)).clip(1e-300)
        at_risk = point.share_out(terms.to_terms(by_log_jump.T) * parts).T
        per_event = by_log_jump.T / np.where(terms.slot_weight > 0, terms.slot_weight, np.inf)
        by_coef = features.T @ by_log_risk - self.features.T @ at_risk
        own = (terms.to_rows(per_event) * terms.event).T - at_risk * self._per_weight[:, None]
        return np.asarray(own + self._influence @ by_coef)


class _Derivatives(NamedTuple):
    values: Floats  # (n_rows, n_times)
    by_log_risk: Floats  # (n_causes, n_rows, n_times), of the weighted sum of the values
    by_jump: Floats  # (n_causes, n_blocks, n_times), likewise


def mean_with_influence(
    causes: Sequence[CauseHazard],
    features: Sequence[Floats],
    stratum: Ints,
    weight: Floats,
    averaged: Bools,
    times: Floats,
    *,
    lost: bool,
) -> tuple[Floats, Floats]:
    """Return the mean risk of the first cause, or time `lost` to it, and each row's influence.

    `features` and `stratum` are what the rows are given, and the results have a column per time.
    """
    share = weight * averaged / (weight @ averaged)
    risks = np.array([cause.risks(own) for cause, own in zip(causes, features, strict=True)])
    values, by_log_risk = np.zeros((len(share), len(times))), np.zeros((*risks.shape, len(times)))
    by_log_jump = [np.zeros((len(cause.jumps), len(times))) for cause in causes]
    for label in np.unique(stratum):
        rows = np.flatnonzero(stratum == label)
        slots = [
            np.flatnonzero((c.stratum == label) & (c.jumps > 0) & (c.times <= times.max()))
            for c in causes
        ]
        when = [cause.times[own] for cause, own in zip(causes, slots, strict=True)]
        sizes = [cause.jumps[own] for cause, own in zip(causes, slots, strict=True)]
        ends = np.unique(times)
        if lost or len(causes) > 1:
            ends = np.union1d(ends, _block_ends(np.concatenate(when), len(share)))
        blocks = [np.searchsorted(ends, own) for own in when]
        jumps: Any = np.array(
            [np.bincount(*own, len(ends)) for own in zip(blocks, sizes, strict=True)]
        )
        worth: Any = 1.0 * (ends[:, None] <= times)
        if lost:
            middle = np.bincount(blocks[0], sizes[0] * when[0], len(ends)) / jumps[0].clip(1e-300)
            worth *= times - np.where(jumps[0] > 0, middle, ends)[:, None]
        for part in (rows[block] for block in row_blocks(len(rows), 8 * len(ends))):
            found = _derivatives(risks[:, part], share[part], jumps, worth)
            values[part], by_log_risk[:, part] = found.values, found.by_log_risk
            for c, own in enumerate(slots):
                by_log_jump[c][own] += found.by_jump[c][blocks[c]] * sizes[c][:, None]
    mean, influence = direct_influence(values, weight, averaged)
    for cause, *parts in zip(causes, features, by_log_risk, by_log_jump, strict=True):
        influence += cause.influence(*parts)
    return mean, influence


def _block_ends(events: Floats, n_rows: int) -> Floats:
    distinct = np.unique(events)
    if len(distinct) <= max(2 * _N_CUTS, _EXACT_VALUES / n_rows):
        return distinct
    cuts = np.linspace(0, 1, _N_CUTS + 1)
    return np.append(np.quantile(distinct, cuts), distinct[0] + cuts * np.ptp(distinct))


def _derivatives(risks: Floats, share: Floats, jumps: Floats, worth: Floats) -> _Derivatives:
    """Return ``q @ worth`` for some rows of one stratum, with its derivatives."""
    so_far = np.cumsum(jumps, axis=1) - jumps
    survival, hazard = np.exp(-risks.T @ so_far), risks.T @ jumps
    if len(risks) == 1:
        taken = -survival * np.expm1(-hazard)
        slopes = [survival - taken]
    else:
        hazard = hazard.clip(1e-8)  # below this the slope of `exposed` would lose its digits
        exposed, first = -np.expm1(-hazard) / hazard, np.outer(risks[0], jumps[0])
        taken = survival * exposed * first
        by_any = survival * first * ((1 - exposed) / hazard - exposed)
        slopes = [by_any + survival * exposed, *[by_any] * (len(risks) - 1)]
    by_log_risk, by_jump = [], []
    for scale, slope, own, before in zip(risks * share, slopes, jumps, so_far, strict=True):
        direct, earlier = slope @ (own[:, None] * worth), taken @ (before[:, None] * worth)
        by_log_risk.append(scale[:, None] * (direct - earlier))
        lowered = (scale @ taken)[:, None] * worth
        later = lowered.sum(axis=0) - np.cumsum(lowered, axis=0)
        by_jump.append((scale @ slope)[:, None] * worth - later)
    return _Derivatives(taken @ worth, np.array(by_log_risk), np.array(by_jump))
