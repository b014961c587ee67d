"""A model refitted to resamples of its cohort, for an interval around each patient's risk."""

import warnings
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.frozen import FrozenEstimator
from sklearn.utils import _safe_indexing

from skinterp._nesting import layers, predict_survival_function, seeded_clone
from skinterp._utils._arguments import (
    Floats,
    check_dense_size,
    check_number,
    check_times,
    count_rows,
)
from skinterp.curves import SurvivalCurves
from skinterp.exceptions import DataQualityWarning
from skinterp.meta._base import SurvivalWrapper
from skinterp.meta._recalibrated import RecalibratedSurvival
from skinterp.model_selection._bootstrap import refit_resamples
from skinterp.model_selection._cross_fit import the_model
from skinterp.model_selection._refit import fit_rows
from skinterp.model_selection._units import Resamples

# Risks of all resamples that are held at once.
_BLOCK_VALUES = 1 << 24


class BootstrappedSurvival(SurvivalWrapper):
    """Give each patient's risk a confidence interval, by refitting to bootstrap samples.

    The curves are those of `estimator` fitted to all rows. Each resample draws subjects with
    replacement and repeats the whole fit, with its preparation and any search. A progress
    bar counts the fits; the environment variable ``TQDM_DISABLE=1`` hides it.

    Parameters
    ----------
    estimator : estimator, default=None
        A model that gives curves, or a Pipeline or search around one. None is ``RidgeCox()``.
    n_resamples : int, default=200
        Number of resamples. Each end of a 95% interval rests on a fortieth of them.
    n_jobs : int, default=None
        Fits run at once, on whichever joblib backend is active.
    random_state : int, RandomState instance or None, default=None
        Seed of the resamples, and of every part of `estimator` that has none.

    Attributes
    ----------
    estimator_ : estimator
        The clone fitted to all rows.
    estimators_ : list of estimators
        The clone of each resample that could be fitted.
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
            Their outcome; see `make_target`. The rows of a ``subject`` are drawn together.
        sample_weight : array-like of shape (n_samples,), default=None
            Case weights. If all are whole numbers, they count subjects. Otherwise they are
            sampling weights, and each row is one subject.

        Returns
        -------
        self
        """
        X, outcome, weight = self._validate_wrapped(X, y, sample_weight)
        self._refuse_frozen()
        check_number("n_resamples", self.n_resamples, low=2, integer=True)
        estimator = seeded_clone(self._inner(), self.random_state)
        self.estimator_ = fit_rows(estimator, X, outcome, weight)
        resamples = Resamples(X, outcome, weight, self.n_resamples, self.random_state)
        self.estimators_ = refit_resamples(
            estimator, X, outcome, weight, resamples, the_model, self.n_jobs
        )
        self.n_failed_ = self.n_resamples - len(self.estimators_)
        self.unique_times_ = self._first_curve(self.estimator_, X)._anchors
        return self

    def predict_interval(
        self, X: Any, times: ArrayLike, *, level: float = 0.95, cause: Any = None
    ) -> tuple[Floats, Floats]:
        """Return percentile limits of the risk of the event by each time.

        They show how much the prediction depends on which subjects were sampled. They do not
        cover a wrong form of the model, the bias of a penalty, or another population.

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

        Returns
        -------
        lower, upper : ndarray of shape (n_samples, n_times)
            Limits of the risk, not of survival.
        """
        check_number("level", level, low=0, high=1, closed="neither")
        X, grid = self._wrapped_rows(X), check_times(times)
        check_dense_size(count_rows(X), 2 * len(grid))
        # The fit to all rows checks the rows and the arguments, and gives any warning once.
        n_rows = len(self._curves(X).incidence(grid, cause))
        limits = np.empty((2, n_rows, len(grid)))
        step = max(1, _BLOCK_VALUES // (len(grid) * len(self.estimators_)))
        with warnings.catch_warnings(action="ignore", category=DataQualityWarning):
            for rows in np.array_split(np.arange(n_rows), -(-n_rows // step)):
                block = _safe_indexing(X, rows)
                risks = [
                    predict_survival_function(member, block)._held().incidence(grid, cause)
                    for member in self.estimators_
                ]
                # The k-th of B values has k / (B + 1) of the distribution below it.
                tails = [(1 - level) / 2, (1 + level) / 2]
                limits[:, rows] = np.quantile(risks, tails, axis=0, method="weibull")
        return limits[0], limits[1]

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
