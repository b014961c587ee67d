"""Refitting a model to bootstrap samples, of which a few may fail."""

from typing import Any

from skinterp._nesting import survival_tags
from skinterp._utils._warnings import ignoring, warn, warn_once
from skinterp.exceptions import DataQualityWarning, EvaluationWindowWarning, ModelFailedWarning
from skinterp.model_selection._cross_fit import Question, cross_fit
from skinterp.model_selection._resamples import Resamples


def is_regression(model: Any) -> bool:
    """Tell whether a model has a coefficient per column, and a penalty ``alpha`` on them."""
    from sksurv.linear_model import CoxPHSurvivalAnalysis

    return survival_tags(model).coefficients or isinstance(model, CoxPHSurvivalAnalysis)


def refit_resamples(
    estimator: Any, X: Any, resamples: Resamples, ask: Question, n_jobs: int | None
) -> list[Any]:
    """Return the answer of each resample that could be fitted, and report the others."""
    # The fit to all rows has judged the table. A resample has ties and lacks rare levels.
    with ignoring(DataQualityWarning, EvaluationWindowWarning):
        rows = [(estimator, X)], resamples.outcome, resamples.weight, resamples
        (fits,) = cross_fit(*rows, ask, n_jobs=n_jobs, progress="Resampling", keep_going=True)
        warn_once(fits.raised)
    if fits.failures:
        report = (
            f"{len(fits.failures)} of {len(resamples)} resamples failed, the first with "
            f"{fits.failures[0]}"
        )
        if len(fits.answers) < 2:
            raise ValueError(report)
        warn(
            f"{report} They are left out, so the result understates how unstable the model is.",
            ModelFailedWarning,
        )
    return fits.answers
