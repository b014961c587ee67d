"""DerSimonian and Laird's random-effects mean of k subgroups, with Student's t on k - 1.

With weights ``w = 1 / variance``, Cochran's ``Q = sum w (x - mean) ** 2`` gives the variance
between subgroups, ``tau2 = (Q - (k - 1)) / (sum w - sum w ** 2 / sum w)``. Estimates that share
units have the covariance of their influences, which changes the ``k - 1``. The part of the error
that they share does not rest on tau2, so the degrees of freedom are Satterthwaite's.

Source: statsmodels' ``combine_effects(method_re="dl", use_t=True)``, for independent subgroups.
"""

from collections.abc import Iterable
from itertools import compress
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from scipy.special import chdtrc, stdtrit

from skinterp._utils._arguments import Floats
from skinterp.metrics._confidence import (
    LEVEL,
    LINKS,
    NEGLIGIBLE,
    SCALES,
    Estimate,
    limits_on,
    link_slope,
)


class PooledScore(NamedTuple):
    """The result of `pool`; `tau2` is the variance between subgroups, on the scale of pooling."""

    estimate: float
    lower: float
    upper: float
    standard_error: float
    tau2: float
    n_pooled: int


def pool(metric: str, estimates: Iterable[Estimate]) -> PooledScore:
    """Pool the estimates; one that is undefined, or has no error to be weighed by, is left out."""
    scale = SCALES.get(metric, "plain")
    known = [one for one in estimates if np.isfinite([one.value, one.standard_error()]).all()]
    values, errors = np.array([(one.value, one.standard_error()) for one in known]).reshape(-1, 2).T
    if len(values) > 0 and not errors.any() and np.ptp(values) < NEGLIGIBLE:
        # The AUC of a model without covariates is exactly one half everywhere.
        return PooledScore(values[0], values[0], values[0], 0.0, 0.0, len(values))
    usable = (errors > 0) & (link_slope(scale, values) > 0)
    if not usable.any():
        return PooledScore(np.nan, np.nan, np.nan, np.nan, np.nan, 0)
    known, values = list(compress(known, usable)), values[usable]
    forward, back = LINKS.get(scale, (np.asarray, np.asarray))
    effects, errors = forward(values), errors[usable] / link_slope(scale, values)
    correlation, n_units = _correlation(known)
    covariance, weight, n_free = correlation * np.outer(errors, errors), errors**-2, len(known) - 1
    # Cochran's Q is a quadratic form, whose mean is linear in the variance between subgroups.
    form = np.diag(weight) - np.outer(weight, weight) / weight.sum()
    by_chance = np.sum(form * covariance)
    tau2 = max(0.0, (effects @ form @ effects - by_chance) / np.trace(form)) if n_free else 0.0
    share = 1 / (errors**2 + tau2) / np.sum(1 / (errors**2 + tau2))
    variance = share @ covariance @ share + tau2 * (share @ share)
    unshared = by_chance / max(n_free, 1) * (share**2 @ errors**2) + tau2 * (share @ share)
    df = n_units - 1.0
    if n_free and unshared > NEGLIGIBLE * variance:
        df = min(df, n_free * max(1.0, variance / unshared) ** 2)
    value = float(back(share @ effects))
    error = float(link_slope(scale, np.array(value)) * np.sqrt(variance))
    low, high = limits_on(scale, value, stdtrit(df, (1 + LEVEL) / 2) * error)
    # A mean of distances is 0 only if each is; Fisher's method combines their tests.
    with np.errstate(divide="ignore"):
        evidence = -2 * np.log([one.zero_pvalue for one in known]).sum()
    may_be_zero = chdtrc(2 * len(known), evidence) > (1 - LEVEL) / 2
    return PooledScore(value, 0.0 if may_be_zero else low, high, error, float(tau2), len(values))


def _correlation(estimates: list[Estimate]) -> tuple[Floats, int]:
    """Return the correlations that shared units give to some estimates, and the number of units."""
    sizes = [len(one.influence) for one in estimates]
    if estimates[0].unit is None:
        return np.eye(len(sizes)), sum(sizes)
    units: Any = [one.unit for one in estimates]
    labels, column = np.unique(np.concatenate(units), return_inverse=True)
    lengths = np.concatenate([one.influence / np.linalg.norm(one.influence) for one in estimates])
    influences = sparse.csr_array((lengths, column, np.cumsum([0, *sizes])))
    return (influences @ influences.T).toarray(), len(labels)
