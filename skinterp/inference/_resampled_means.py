"""Standardised means of any model, with errors from the bootstrap.

Two variances add: that of the mean over refits, with the rows held fixed, and that of a mean of
these rows, with the fit held fixed.

    variance = var(mean of each refit) + var(prediction of each row) / n

Source: our variant of the bootstrap of the g-formula, in the manual of R riskRegression's ``ate``.
"""

from typing import Any

import numpy as np

from skinterp._nesting import is_frozen
from skinterp._utils._arguments import Floats
from skinterp._utils._warnings import recording
from skinterp.exceptions import DataError
from skinterp.inference._assigned import Question, direct_influence
from skinterp.inference._means import Moments
from skinterp.inference._sampling import Sampling
from skinterp.model_selection import FEWEST_UNITS, Resamples, fit_rows, refit_resamples


def check_refits(
    model: Any, template: Any, X: Any, resamples: Resamples, question: Question, *, exact: bool
) -> None:
    """Refuse a model whose refits would not tell its errors."""
    if is_frozen(model):
        raise ValueError(
            "The model holds a frozen one, which no resample can refit, so its errors are unknown. "
            "Pass the model without FrozenEstimator, and the rows that it was fitted to."
        )
    if not exact:
        return
    if question.assigned.has_gaps:
        raise DataError(
            "X has blanks, and filling each with one value would bias the differences. They are "
            "imputed for RidgeCox(alpha=0) and ParametricSurvival() in tabular_pipeline, also with "
            "strata or causes: standardize one of those, or fit this model to complete rows."
        )
    if resamples.n_units < FEWEST_UNITS:
        raise DataError(
            f"{resamples.n_units} groups are too few to resample. Standardize "
            "tabular_pipeline(RidgeCox(alpha=0)), whose limits allow for few."
        )
    with recording():
        again = fit_rows(template, X, resamples.outcome, resamples.weight)
    if not np.allclose(question(again), question(model), rtol=1e-4):
        raise ValueError(
            "X, y and sample_weight are not what the model was fitted to: a fit to them gives "
            "other means. Errors come from all of the training rows, with the weights of the fit."
        )


def means_by_resampling(
    model: Any,
    template: Any,
    X: Any,
    resamples: Resamples,
    question: Question,
    robust: bool | None,
    n_jobs: int | None,
) -> Moments:
    """Return the means of `model`, with the errors of refits of `template`."""
    weight, sampling = question.weight, Sampling.of(resamples.outcome, question.weight, robust)

    def of_rows(values: Floats) -> tuple[Floats, Floats]:
        mean, influence = direct_influence(values, weight, question.averaged)
        return mean, sampling.totals(influence)

    own = Moments.from_totals(map(of_rows, question.each_value(model)), np.inf)
    means = np.array(refit_resamples(template, X, resamples, question, n_jobs))
    n_units = max(resamples.n_units, 2)
    moved = (means - means.mean(axis=0)) * np.sqrt(n_units / (n_units - 1) / (len(means) - 1))
    df = 1 / (1 / (n_units - 1) + 1 / (len(means) - 1))
    variance, covariance = np.sum(moved**2, axis=0), np.sum(moved * moved[:, :1], axis=0)
    return Moments(own.mean, own.variance + variance, own.covariance + covariance, df, df)
