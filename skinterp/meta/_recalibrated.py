"""A model's ranking, with its level and spread of risk estimated again.

Cox recalibration fits ``H(t | x) = H0(t) * exp(slope * z(x))``, where ``z`` is the log of the
model's mean cumulative hazard over the deciles of event time. That score, which any curve has, is
this package's own.
"""

from dataclasses import replace
from functools import partial
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.exceptions import ConvergenceWarning
from sklearn.frozen import FrozenEstimator

from skinterp._cox import fit_unpenalised, log_baseline_hazard
from skinterp._nesting import (
    descendants,
    layers,
    predict_survival_function,
    refuse_frozen_on_training_rows,
    survival_tags,
    with_stand_ins,
)
from skinterp._outcome._cohort import merge_rows
from skinterp._outcome._record import Outcome
from skinterp._outcome._times import weighted_quantile
from skinterp._utils._arguments import Floats, Ints, check_choice, check_weights
from skinterp._utils._warnings import ignoring, warn
from skinterp.curves import ProportionalHazards, SurvivalCurves, combine_causes, thin_risk_sets
from skinterp.exceptions import DataError, DataQualityWarning
from skinterp.meta._base import SurvivalWrapper
from skinterp.model_selection import cross_fit, fit_rows, held_out_curves, inner_sample

_DECILES = np.arange(1, 10) / 10
LEAST_HAZARD = 1e-6
MOST_HAZARD = 690.0  # a little more, and survival rounds to 0


class RecalibratedSurvival(SurvivalWrapper):
    """Keep a model's ranking of patients, and fit how high and how spread their risks are.

    Each row gets a score z: the log of its mean cumulative hazard over the deciles of event
    time, which for a Cox model is the linear predictor plus a constant. The new cumulative
    hazard is ``H0(t) * exp(slope * z)``, a Cox model on z alone, so the curves are
    proportional whatever the model's were. With competing causes each has a fit of its own;
    a `FineGray` model gets a Fine-Gray fit.

    Around a ``FrozenEstimator`` this updates a finished model for a new cohort; its own
    training rows are refused. Otherwise the slope comes from out-of-fold scores, compared within
    folds, and corrects overfitting.

    Parameters
    ----------
    estimator : estimator, default=None
        A model that gives curves, or a Pipeline, search or ``FrozenEstimator`` around one.
        None is ``RidgeCox()``.
    method : {"slope", "baseline"}, default="slope"
        ``"baseline"`` holds the slope at 1 and fits ``H0`` alone, which needs fewer events.
    cv : int, splitter or iterable of splits, default=5
        Folds for the slope of a model that is not frozen.
    n_jobs : int, default=None
        Folds fitted at once, on whichever joblib backend is active.

    Attributes
    ----------
    estimator_ : estimator
        The model, frozen or fitted to all rows.
    slope_ : float, or dict of float by cause
        Below 1, the model's risks were too extreme. At 0, the least, these rows show no use in
        its ranking, and all get one curve. It is 1 where z does not vary.
    unique_times_ : ndarray of shape (n_times,)
        The distinct times in ``y``.
    n_features_in_ : int
    feature_names_in_ : ndarray of shape (n_features,)
        Only if `X` has column names that are all strings.

    Examples
    --------
    >>> from sklearn.frozen import FrozenEstimator
    >>> from sksurv.datasets import load_gbsg2
    >>> from skinterp import RecalibratedSurvival, RidgeCox, tabular_pipeline
    >>> X, y = load_gbsg2()
    >>> model = tabular_pipeline(RidgeCox(0)).fit(X[:150], y[:150])
    >>> updated = RecalibratedSurvival(FrozenEstimator(model)).fit(X[150:], y[150:])
    >>> updated.slope_ < 1
    True
    """

    def __init__(
        self,
        estimator: Any = None,
        *,
        method: str = "slope",
        cv: Any = 5,
        n_jobs: int | None = None,
    ) -> None:
        self.estimator = estimator
        self.method = method
        self.cv = cv
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: Any, sample_weight: ArrayLike | None = None) -> Self:
        """Fit the model unless it is frozen, then the slope and the baseline hazard.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            Rows of the population to calibrate for, as the inner estimator takes them.
        y : structured array of shape (n_samples,) or table of shape (n_samples, 2)
            Their outcome, on the model's clock and in its unit; see `make_target`. With
            ``entry``, a row counts from its entry on.
        sample_weight : array-like of shape (n_samples,), default=None
            Case weights.

        Returns
        -------
        self
        """
        X, outcome, weight = self._validate_wrapped(X, y, sample_weight)
        check_choice("method", self.method, ("slope", "baseline"))
        refuse_frozen_on_training_rows(self._inner(), outcome, weight, "The model to recalibrate")
        self.estimator_ = fit_rows(self._inner(), X, outcome, weight)
        curves = predict_survival_function(self.estimator_, with_stand_ins(X, weight))
        self._partial_cause = curves._partial_cause
        self._causes = _shared_causes(curves, outcome)

        case_weight = np.ones(len(outcome)) if weight is None else weight
        views = [self._view(outcome, cause) for cause in self._causes]
        # The scores compare rows at times that nearly all of their curves reach.
        without_gaps = curves._with_support(lambda own: replace(own, gaps=np.zeros(0)))
        reached = weighted_quantile(without_gaps._ends(), case_weight, 0.05)
        self._deciles = np.minimum([_deciles(view, case_weight) for view in views], reached)
        self._gaps = thin_risk_sets(outcome, case_weight)
        scores = _scores(self.estimator_, curves, self._causes, self._deciles)
        if (scores <= np.log(LEAST_HAZARD)).all():
            raise DataError(
                f"The model gives none of the {len(outcome):,} rows any risk by time "
                f"{self._deciles.max():g}, when nine tenths of the events in y have happened, so "
                "it has no ranking to keep. Give y on the model's clock and in its unit."
            )
        rows, counts, fold, judged = self._fair_scores(X, outcome, weight, scores)
        slopes, baselines = [], []
        for cause, view, z, z_judged in zip(self._causes, views, scores, judged, strict=True):
            slope = 1.0
            if self.method == "slope":
                within_folds = replace(view[rows], stratum=fold)
                slope = _fit_slope(z_judged, within_folds, counts, cause)
            slopes.append(slope)
            # Merged rows have a fixed order, so that rounding does not depend on that of y.
            merged = merge_rows(slope * z[:, None], view, case_weight)
            times, baseline = log_baseline_hazard(merged, merged.X[:, 0], "auto")
            baselines.append(baseline)

        self._slopes, self._log_baselines = np.array(slopes), np.array(baselines)
        by_cause = outcome.causes and self._partial_cause is None
        self.slope_: Any = dict(zip(self._causes, slopes, strict=True)) if by_cause else slopes[0]
        self.unique_times_ = times
        return self

    def _curves(self, X: Any) -> SurvivalCurves:
        X = self._wrapped_rows(X)
        curves = predict_survival_function(self.estimator_, X)
        scores = _scores(self.estimator_, curves, self._causes, self._deciles)
        parts = [
            SurvivalCurves._from_source(
                self.unique_times_, ProportionalHazards(baseline, b * z), gaps=self._gaps
            )._continued_like(curves, cause)
            for baseline, b, z, cause in zip(
                self._log_baselines, self._slopes, scores, self._causes, strict=True
            )
        ]
        if self._partial_cause is not None:
            return parts[0]._as_partial(self._partial_cause)
        if self._causes == [None]:
            return parts[0]
        return combine_causes(dict(zip(map(str, self._causes), parts, strict=True)))

    def _view(self, outcome: Outcome, cause: str | None) -> Outcome:
        """Return the outcome as the fit for one cause sees it."""
        if self._partial_cause is not None:
            return outcome.focus(cause)
        return outcome.censor_others(cause) if outcome.causes else outcome

    def _fair_scores(
        self, X: Any, outcome: Outcome, weight: Floats | None, scores: Floats
    ) -> tuple[Ints, Floats, Ints | None, Floats]:
        """Return rows, their weights and folds, and scores from models that have not seen them.

        Each fold's model has a level of its own, which is low just where the fold's risk is
        high. Comparing rows across folds would pull the slope towards 0.
        """
        frozen = any(isinstance(layer, FrozenEstimator) for layer in layers(self._inner()))
        apparent = np.arange(len(outcome)), check_weights(weight, len(outcome)), None, scores
        if self.method != "slope" or frozen:
            return apparent
        X, outcome, weight, splits, source = inner_sample(self.cv, X, outcome, weight)
        if not any(len(train) for train, _ in splits):  # all rows are of one unit
            return apparent
        if not all(outcome.event[train].any() for train, _ in splits):
            raise ValueError(
                "One fold holds every event in y, which leaves none to train on. A slope needs "
                "more events; method='baseline' needs no folds."
            )
        ask = partial(_held_out_scores, self._causes, self._deciles)
        # A fold lacks rare levels and causes; the fit to all rows has judged the table.
        with ignoring(DataQualityWarning):
            jobs = [(self._inner(), X)]
            (fits,) = cross_fit(jobs, outcome, weight, splits, ask, n_jobs=self.n_jobs)
        tests = [test for _, test in splits]
        fold = np.repeat(np.arange(len(tests)), [len(test) for test in tests])
        rows = np.concatenate(tests)
        return (
            source[rows],
            check_weights(weight, len(outcome))[rows],
            fold,
            np.hstack(fits.answers),
        )


def _shared_causes(curves: SurvivalCurves, outcome: Outcome) -> list[str | None]:
    """List the causes to recalibrate; None stands for the one kind of event."""
    if not outcome.causes:
        return [None]
    if curves._partial_cause is not None:
        return [outcome.cause_name(curves._partial_cause)]
    if set(curves.causes) != set(outcome.causes):
        known = f"the causes {list(curves.causes)}" if curves.causes else "one kind of event"
        raise ValueError(
            f"y has the causes {list(outcome.causes)}, but the model predicts {known}. Build y "
            "with the model's own causes, or develop the model with CauseSpecific or FineGray."
        )
    return list(outcome.causes)


def _deciles(view: Outcome, weight: Floats) -> Floats:
    events = weight * view.event
    return weighted_quantile(view.time, events if events.any() else weight, _DECILES)


def _scores(
    model: Any, curves: SurvivalCurves, causes: list[str | None], deciles: Floats
) -> Floats:
    """Return z, of shape (n_causes, n_rows)."""
    scores, curves = np.empty((len(causes), len(curves))), curves._held()
    # A forest can reach a survival of 0, and one huge score would decide the fit. Any other
    # model's 0 is a hazard too large to hold, which must not rank below the smaller ones.
    certain = -np.log(LEAST_HAZARD) if _reaches_zero(model) else MOST_HAZARD
    for z, cause, times in zip(scores, causes, deciles, strict=True):
        whole = cause is None or curves._partial_cause is not None
        hazard = curves.cumulative_hazard(times) if whole else curves._cause_hazard(times, cause)
        hazard = np.maximum.accumulate(np.where(hazard > MOST_HAZARD, certain, hazard), axis=1)
        z[:] = np.log(np.maximum(hazard.mean(axis=1), LEAST_HAZARD))
    return scores


def _reaches_zero(model: Any) -> bool:
    foreign = ("sksurv.tree.", "sksurv.ensemble.forest")
    return any(
        survival_tags(part).reaches_zero or type(part).__module__.startswith(foreign)
        for part in descendants(model, fitted=True)
    )


def _held_out_scores(causes: list[str | None], deciles: Floats, *fit: Any) -> Floats:
    return _scores(fit[0], held_out_curves(*fit), causes, deciles)


def _fit_slope(z: Floats, view: Outcome, weight: Floats, cause: str | None) -> float:
    # Scores that differ by rounding alone must not be magnified into a ranking.
    fit = fit_unpenalised(z.round(12)[:, None], view, weight)
    slope, of = float(fit.coef[0]), "" if cause is None else f" of cause {cause!r}"
    if not fit.converged:
        warn(
            f"The slope{of} is infinite, as the scores order the few events perfectly. It is "
            "held at 1, as method='baseline' does.",
            ConvergenceWarning,
        )
        return 1.0
    # A negative slope would reverse the ranking; 0 is the best of those that do not.
    return max(slope or 1.0, 0.0)
