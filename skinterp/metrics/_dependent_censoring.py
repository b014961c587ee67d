"""Censoring that depends on the predicted risks: a test for it, and strata that remove it.

A Cox model of the time to censoring, ``log hazard = sum_m b_m z_m``, takes the normal score
``z_m`` of each model's risk. Its robust score test says whether censoring depends on them, and
its linear predictor is the *propensity* to be censored. The censoring curve is then estimated
within quantiles of that. So the model only has to order the rows: dropout on top of a common
closing date, whose hazards are not proportional, is weighted rightly, and the weights of a
stratum sum to its size.

Source: ``ipcw`` of R's riskRegression, for weights that are conditional on predictors.
"""

from collections.abc import Iterable

import numpy as np
from scipy.special import chdtrc, ndtri

from skinterp._cox import Derivatives, fit_unpenalised
from skinterp._outcome._record import Outcome
from skinterp._utils._arguments import Floats, Ints
from skinterp.metrics._ranks import mass_below, rank_risks
from skinterp.metrics._risk_groups import risk_groups

CENSORING = ("auto", "marginal", "conditional")
# Conditional weights are right either way, so a false alarm costs little.
_CLEARLY = 0.01
# Ten strata remove over 95% of the variance of a normal propensity; Uno's score costs a pass each.
_MOST_STRATA = 16


def censoring_propensity(
    outcome: Outcome,
    weight: Floats,
    risks: Iterable[Floats],
    time: float,
    fold: Ints | None = None,
    *,
    force: bool = False,
) -> Floats | None:
    """Return each row's propensity to be censored by `time`; None if the risks do not tell it.

    Risks are ranked within their `fold`, whose model has a baseline of its own.
    """
    fold = np.zeros(len(outcome), dtype=np.intp) if fold is None else fold
    scores = (_normal_scores(risk, weight, fold) for risk in risks)
    z = np.array(list({one.tobytes(): one for one in scores if one.any()}.values())).T
    # At a tie, events leave before censorings, and so were not at risk of them.
    step = 2.0 * np.unique(outcome.time, return_inverse=True)[1] + ~outcome.ended
    censored = Outcome(step + 1, ~outcome.ended & (outcome.time <= time))
    if not (z.size and weight[censored.event].any()):
        return np.zeros(len(outcome)) if force else None
    if not force and _pvalue(z, censored, weight) >= _CLEARLY:
        return None
    coef = fit_unpenalised(z, censored, weight / weight.mean(), ties="breslow").coef
    return z @ coef


def censoring_strata(outcome: Outcome, weight: Floats, propensity: Floats, time: float) -> Ints:
    """Label quantiles of the propensity from 0, such that each has a censoring curve to `time`."""
    counted = np.flatnonzero(weight > 0)
    n_bins = min(round(len(counted) ** (1 / 3)), _MOST_STRATA)
    past = float(np.nextafter(time, np.inf))
    groups = risk_groups(outcome[counted], weight[counted], propensity[counted], past, n_bins)
    stratum = np.zeros(len(outcome), dtype=np.intp)
    for label, rows in enumerate(groups):
        stratum[counted[rows]] = label
    return stratum


def _normal_scores(risk: Floats, weight: Floats, fold: Ints) -> Floats:
    """Return the normal quantile of each risk's mid-rank; 0 where a fold's risks are all equal."""
    scores = np.zeros(len(risk))
    for label in np.unique(fold[weight > 0]):
        rows = np.flatnonzero((fold == label) & (weight > 0))
        if (rank := rank_risks(risk[rows])).any():
            scores[rows] = ndtri(mass_below(rank, weight[rows])[rank] / weight[rows].sum())
    return scores


def _pvalue(z: Floats, censored: Outcome, weight: Floats) -> float:
    """Test the scores, and the square of their mean for censoring at both extremes of risk."""
    columns = np.column_stack([z, z.mean(axis=1) ** 2])
    derivatives = Derivatives(columns, censored, weight, np.zeros(len(z)), "breslow")
    residuals = weight[:, None] * derivatives.score_residuals
    # U' V^-1 U is the sum of squares that the residuals explain of a column of ones.
    axes, lengths, _ = np.linalg.svd(residuals, full_matrices=False)
    axes = axes[:, lengths > 1e-8 * np.linalg.norm(weight)]
    return float(chdtrc(axes.shape[1], np.sum(axes.sum(axis=0) ** 2))) if axes.size else 1.0
