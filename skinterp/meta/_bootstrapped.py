"""A model refitted to resamples of its cohort, for an interval around each patient's risk."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.exceptions import ConvergenceWarning
from sklearn.frozen import FrozenEstimator
from sklearn.utils import _safe_indexing

from skinterp._nesting import descendants, layers, predict_survival_function, seeded_clone
from skinterp._outcome._record import Outcome, spell_code
from skinterp._utils._arguments import (
    Floats,
    check_choice,
    check_dense_size,
    check_number,
    check_times,
    count_rows,
)
from skinterp._utils._blocks import row_blocks
from skinterp._utils._held_out import scoring_held_out
from skinterp._utils._warnings import recording, warn_once
from skinterp.curves import SurvivalCurves
from skinterp.exceptions import DataError, ModelFailedWarning
from skinterp.meta._base import SurvivalWrapper
from skinterp.meta._limits import confidence_limits, percentile_limits
from skinterp.meta._recalibrated import RecalibratedSurvival
from skinterp.meta._without_penalty import BiasedModelError, unpenalised
from skinterp.model_selection import (
    FEWEST_UNITS,
    Resamples,
    fit_rows,
    is_regression,
    refit_resamples,
    the_model,
)

# With fewer, the fit without a penalty is itself too far out.
_EVENTS_PER_TERM = 5


class BootstrappedSurvival(SurvivalWrapper):
    """Give each patient's risk a confidence interval, by refitting to bootstrap samples.

    The curves are those of `estimator` fitted to all rows. Each resample draws subjects or
    groups with replacement and repeats the whole fit, with its preparation and any search. A
    penalised regression is also refitted without its penalty, for limits that cover the truth.
    A progress bar counts the fits; the environment variable ``TQDM_DISABLE=1`` hides it.

    Parameters
    ----------
    estimator : estimator, default=None
        A model that gives curves, or a Pipeline or search around one. None is ``RidgeCox()``.
    n_resamples : int, default=200
        Number of resamples, at most 100,000.
    n_jobs : int, default=None
        Fits run at once, on whichever joblib backend is active.
    random_state : int, RandomState instance or None, default=None
        Seed of the resamples, and of every part of `estimator` that has none.

    Attributes
    ----------
    estimator_ : estimator
        The clone fitted to all rows.
    estimators_ : list of estimators
        The clone of each resample that could be fitted. Its times are blurred over about ten
        rows, in their order, so that it does not tell who was drawn.
    n_failed_ : int
        Resamples that could not, for example for lack of events. A warning gives the cause.
    unique_times_ : ndarray of shape (n_times,)
        The anchors of the curves.
    n_features_in_ : int
    feature_names_in_ : ndarray of shape (n_features,)
        Only if `X` has column names that are all strings.

    Examples
    --------
    >>> from sksurv.datasets import load_gbsg2
    >>> from skinterp import BootstrappedSurvival, RidgeCox, tabular_pipeline
    >>> X, y = load_gbsg2()
    >>> model = BootstrappedSurvival(tabular_pipeline(RidgeCox(1)), n_resamples=20, random_state=0)
    >>> lower, upper = model.fit(X, y).predict_interval(X[:3], [365, 1825])
    >>> lower.shape, bool((lower < upper).all())
    ((3, 2), True)
    """

    def __init__(
        self,
        estimator: Any = None,
        *,
        n_resamples: int = 200,
        n_jobs: int | None = None,
        random_state: Any = None,
    ) -> None:
        self.estimator = estimator
        self.n_resamples = n_resamples
        self.n_jobs = n_jobs
        self.random_state = random_state

    def fit(self, X: Any, y: Any, sample_weight: ArrayLike | None = None) -> Self:
        """Fit the model to all rows, and to each resample.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            Training rows, as the inner estimator takes them.
        y : structured array of shape (n_samples,) or table of shape (n_samples, 2)
            Their outcome; see `make_target`. A ``subject`` or ``group`` is drawn whole.
        sample_weight : array-like of shape (n_samples,), default=None
            Case weights. If all are whole numbers, they count subjects. Otherwise they are
            sampling weights, and each row is one subject.

        Returns
        -------
        self
        """
        X, outcome, weight = self._validate_wrapped(X, y, sample_weight)
        self._refuse_frozen()
        resamples = Resamples(
            X, outcome, weight, self.n_resamples, self.random_state, blur_times=True
        )
        estimator = seeded_clone(self._inner(), self.random_state)
        self.estimator_ = fit_rows(estimator, X, outcome, weight)
        self.estimators_ = refit_resamples(estimator, X, resamples, the_model, self.n_jobs)
        self.n_failed_ = self.n_resamples - len(self.estimators_)
        self._unpenalised: list[Any] | None = []
        self._why_no_limits = None
        try:
            self._fit_unpenalised(estimator, X, outcome, weight, resamples)
        except BiasedModelError as reason:
            self._why_no_limits = str(reason)
        self.unique_times_ = self._first_curve(self.estimator_, X, weight)._anchors
        return self

    def predict_interval(
        self,
        X: Any,
        times: ArrayLike,
        *,
        level: float = 0.95,
        cause: Any = None,
        kind: str = "confidence",
    ) -> tuple[Floats, Floats]:
        """Return limits of the risk of the event by each time.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            Rows to predict.
        times : float or array-like of shape (n_times,)
            In any order, on the clock of ``y``.
        level : float, default=0.95
            Between 0 and 1.
        cause : str or int, default=None
            With competing causes, the one whose risk is meant; None is the first.
        kind : {"confidence", "stability"}, default="confidence"
            Confidence limits cover the true risk, if the form of the model is right. They come
            from the refits without a penalty, and are widened to hold the model's own risk.
            Stability limits are percentiles of the model's own refits: they show how much a
            prediction depends on who was sampled, and need not be near the truth.

        Returns
        -------
        lower, upper : ndarray of shape (n_samples, n_times)
            Limits of the risk, not of survival.

        Raises
        ------
        skinterp.exceptions.DataError
            If confidence limits would not cover: for a model other than a regression or a
            product limit, after a selection of columns, or with under 5 events per term or
            under 10 groups.
        """
        check_number("level", level, low=0, high=1, closed="neither")
        check_choice("kind", kind, ("confidence", "stability"))
        X, grid = self._wrapped_rows(X), check_times(times)
        check_dense_size(count_rows(X), 2 * len(grid))
        # The fit to all rows checks the rows and the arguments, and gives any warning once.
        curves = self._curves(X)
        risk = curves.incidence(grid, cause)
        if kind == "stability" or self._unpenalised is None:
            limits = np.empty((2, *risk.shape))
            for rows in row_blocks(len(risk), len(grid)):
                hazards = _hazards(self.estimators_, _safe_indexing(X, rows), grid, cause)
                limits[:, rows] = percentile_limits(-np.expm1(-hazards), level)
            return limits[0], limits[1]
        name = next(iter(curves.causes), "event") if cause is None else spell_code(cause)
        if reason := self._why_no_limits or self._too_few(self._n_events[name]):
            raise DataError(
                f"Confidence limits of this model would miss the true risk too often: {reason}. "
                "To see how much its predictions depend on who was sampled, use "
                'predict_interval(X, times, kind="stability").'
            )
        # No resample shows a risk before its row's first event, so the limit there is that event's.
        first = _first_rise(curves, risk, grid, cause)
        asked = np.append(grid, np.unique(first[first > 0]))
        limits = np.empty((2, len(risk), len(asked)))
        for rows in row_blocks(len(risk), len(asked)):
            hazards = _hazards(self._unpenalised, _safe_indexing(X, rows), asked, cause)
            limits[:, rows] = confidence_limits(hazards[0], hazards[1:], level, self._n_units)
        lower, upper = limits[..., : len(grid)]
        at_first = np.where(asked == first[:, None], limits[1], 0).max(axis=1, keepdims=True)
        upper = np.where((risk == 0) & (grid > 0), at_first, upper)
        return np.minimum(lower, risk), np.maximum(upper, risk)

    def _upgrade(self, state: dict[str, Any]) -> dict[str, Any]:
        # Release 0.1 kept nothing for confidence limits, and its models keep their percentiles.
        return {"_unpenalised": None} | state if "estimators_" in state else state

    def _fit_unpenalised(
        self, estimator: Any, X: Any, outcome: Outcome, weight: Floats | None, resamples: Resamples
    ) -> None:
        """Keep the fit to all rows and then those to the resamples, without a penalty."""
        cause = outcome.event if outcome.cause is None else outcome.cause
        counts = np.bincount(cause, resamples.row_counts, 1 + len(outcome.causes))[1:]
        self._n_events = dict(zip(outcome.causes or ["event"], counts.tolist(), strict=True))
        self._n_units = resamples.n_units
        parts = filter(is_regression, descendants(self.estimator_, fitted=True, thaw=False))
        self._n_terms = max((vars(part).get("n_features_in_", 0) for part in parts), default=0)
        plain = unpenalised(estimator)
        if self._n_units < FEWEST_UNITS:
            raise BiasedModelError(f"{self._n_units} subjects or groups are too few to resample")
        if reason := self._too_few(counts.max()):
            raise BiasedModelError(reason)
        with recording() as raised:
            try:
                fits = [fit_rows(plain, X, outcome, weight)]
                converged = all(category is not ConvergenceWarning for category, _ in raised)
                if converged and plain is not estimator:
                    fits += refit_resamples(plain, X, resamples, the_model, self.n_jobs)
            except ValueError as error:
                raise BiasedModelError(f"it cannot be fitted without a penalty ({error})") from None
        if not converged:
            raise BiasedModelError("a coefficient is infinite unless it is penalised")
        warn_once(one for one in raised if one[0] is ModelFailedWarning)
        self._unpenalised = [self.estimator_, *self.estimators_] if plain is estimator else fits

    def _too_few(self, n_events: float) -> str | None:
        per_term = f"under {_EVENTS_PER_TERM} for each of its {self._n_terms} terms"
        few = n_events < _EVENTS_PER_TERM * self._n_terms
        return f"{n_events:.0f} events are {per_term}" if few else None

    def _curves(self, X: Any) -> SurvivalCurves:
        X = self._wrapped_rows(X)
        curves: SurvivalCurves = predict_survival_function(self.estimator_, X)
        return curves

    def _refuse_frozen(self) -> None:
        for layer in layers(self._inner()):
            if isinstance(layer, RecalibratedSurvival):
                return
            if isinstance(layer, FrozenEstimator):
                raise ValueError(
                    "The model is frozen, so every resample would give the same curves and an "
                    "interval of no width. Pass the unfitted model and its training rows; or "
                    "RecalibratedSurvival(FrozenEstimator(model)), for an update's uncertainty."
                )


def _hazards(models: list[Any], X: Any, times: Floats, cause: Any) -> Floats:
    """Return each model's ``-log(1 - risk)``, which keeps its digits where a risk is nearly 1."""

    def read(curves: SurvivalCurves) -> Floats:
        if len(curves.causes) < 2:
            return curves.cumulative_hazard(times)
        return -np.log1p(-curves.incidence(times, cause).clip(0, 1))

    # A resample may lack a level, or end before the cohort does.
    with recording(), scoring_held_out(), np.errstate(divide="ignore"):
        return np.array([read(predict_survival_function(model, X)) for model in models])


def _first_rise(curves: SurvivalCurves, risk: Floats, times: Floats, cause: Any) -> Floats:
    """Return the first anchor with a risk, for the rows that have none at a time asked; else 0."""
    first, early = np.zeros(len(risk)), np.flatnonzero(((risk == 0) & (times > 0)).any(axis=1))
    anchors = curves._anchors
    for block in row_blocks(len(early), len(anchors)):
        with scoring_held_out():
            risen = curves[early[block]].incidence(anchors, cause) > 0
        if not risen[:, -1].all():
            raise DataError(
                f"{np.sum(~risen[:, -1])} rows have a risk of 0 throughout, as in a stratum "
                "without events, and no resample can give that an upper limit. Merge the stratum "
                "with another, or use survival_table(y, times, by=...)."
            )
        first[early[block]] = anchors[risen.argmax(axis=1)]
    return first
