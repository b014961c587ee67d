"""Refitting a model to bootstrap samples, of which a few may fail."""

import warnings
from typing import Any

from skinterp._outcome._record import Outcome
from skinterp._utils._arguments import Floats
from skinterp._utils._warnings import ignoring, warn_once
from skinterp.exceptions import DataQualityWarning, EvaluationWindowWarning, ModelFailedWarning
from skinterp.model_selection._cross_fit import Question, cross_fit
from skinterp.model_selection._units import Resamples


def refit_resamples(
    estimator: Any,
    X: Any,
    outcome: Outcome,
    weight: Floats | None,
    resamples: Resamples,
    ask: Question,
    n_jobs: int | None,
) -> list[Any]:
    """Return the answer of each resample that could be fitted, and report the others."""
    # The fit to all rows has judged the table. A resample has ties and lacks rare levels.
    with ignoring(DataQualityWarning, EvaluationWindowWarning):
        jobs = [(estimator, X)]
        (fits,) = cross_fit(
            jobs,
            outcome,
            weight,
            resamples,
            ask,
            n_jobs=n_jobs,
            progress="Resampling",
            keep_going=True,
        )
        warn_once(fits.raised)
    if fits.failures:
        report = (
            f"{len(fits.failures)} of {len(resamples)} resamples failed, the first with "
            f"{fits.failures[0]}"
        )
        if len(fits.answers) < 2:
            raise ValueError(report)
        warnings.warn(
            f"{report} They are left out, so the result understates how unstable the model is.",
            ModelFailedWarning,
            stacklevel=3,
        )
    return fits.answers
