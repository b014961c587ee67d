"""A ridge Cox model on random non-linear projections."""

from dataclasses import replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import Tags

from skinterp._nesting import SurvivalTags
from skinterp._outcome._cohort import canonical
from skinterp._utils._arguments import Floats
from skinterp.base import SurvivalEstimator
from skinterp.curves import SurvivalCurves
from skinterp.linear._penalty_search import COX_FIELDS, validate_training
from skinterp.linear._ridge_cox import RidgeCox
from skinterp.preprocessing import RandomNonlinearProjection, check_projected_size

# Past a gigabyte, the training projections are stored to seven digits, in half the memory.
_MOST_DOUBLES = 1 << 27


class RandomProjectionCox(SurvivalEstimator):
    """Cox model for non-linear effects, after Branders, Frénay and Dupont.

    The hazard is ``h0(t) * exp(coef @ activation(x @ W + b))``, with ``x`` standardised.
    ``W`` and ``b`` are drawn at random and kept, so only ``coef`` is fitted: a convex
    problem with one penalty to tune, which the model does itself.

    Parameters
    ----------
    n_components : int, default=1000
        Number of projections, at most 100,000. More cost time but do not overfit.
    activation : {"sigmoid", "tanh", "relu"}, default="sigmoid"
        The non-linear function.
    projection : {"mixed", "uniform"}, default="mixed"
        The draw of the weights; ``"uniform"`` is the published one. See
        `RandomNonlinearProjection`.
    alpha : float, sequence of floats or "auto", default="auto"
        The ridge penalty, penalties to search, or a path scaled to the data. See `RidgeCox`.
    ties : {"auto", "efron", "breslow"}, default="auto"
        Rule for tied event times; see `RidgeCox`.
    cv : int, splitter or list of (train, test) indices, default=10
        Folds of the search for `alpha`.
    tol : float, default=1e-6
        Change of the log-risks below which the fit ends.
    max_iter : int, default=1000
        Most steps of the solver per penalty.
    random_state : int, RandomState or None, default=None
        Seed of the draw.

    Attributes
    ----------
    projection_ : RandomNonlinearProjection
        The fitted projection.
    cox_ : RidgeCox
        The model on the projections. Its coefficients do not belong to features.
    alpha_ : float
        The penalty used.
    cv_results_ : dict of ndarrays or None
        The search, as in `RidgeCox`.
    unique_times_ : ndarray of shape (n_times,)
        The distinct training times.
    n_iter_ : int
        Steps of the final fit.
    n_features_in_ : int
    feature_names_in_ : ndarray of shape (n_features,)
        Only if `X` has column names that are all strings.

    Examples
    --------
    >>> from skinterp import RandomProjectionCox, RidgeCox
    >>> from skinterp.datasets import make_nonlinear_survival
    >>> X, y = make_nonlinear_survival(function="f1", random_state=0)
    >>> for model in RidgeCox(), RandomProjectionCox(random_state=0):
    ...     print(round(model.fit(X[:200], y[:200]).score(X[200:], y[200:]), 1))
    0.5
    0.8
    """

    _survival_tags = SurvivalTags(COX_FIELDS, cox_type=True)

    def __init__(
        self,
        n_components: int = 1000,
        *,
        activation: str = "sigmoid",
        projection: str = "mixed",
        alpha: float | ArrayLike | str = "auto",
        ties: str = "auto",
        cv: Any = 10,
        tol: float = 1e-6,
        max_iter: int = 1000,
        random_state: int | np.random.RandomState | None = None,
    ) -> None:
        self.n_components = n_components
        self.activation = activation
        self.projection = projection
        self.alpha = alpha
        self.ties = ties
        self.cv = cv
        self.tol = tol
        self.max_iter = max_iter
        self.random_state = random_state

    def fit(self, X: Any, y: Any, sample_weight: ArrayLike | None = None) -> Self:
        """Draw the projections, choose the penalty and fit the Cox model.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            Numeric features, on any scale.
        y : structured array of shape (n_samples,) or table of shape (n_samples, 2)
            Times and events, perhaps with entry times and subjects; see ``make_target``.
        sample_weight : array-like of shape (n_samples,), default=None
            Case weights.

        Returns
        -------
        self
            The fitted model.
        """
        projection = RandomNonlinearProjection(
            self.n_components,
            activation=self.activation,
            projection=self.projection,
            random_state=self.random_state,
        )
        cox = RidgeCox(self.alpha, ties=self.ties, cv=self.cv, tol=self.tol, max_iter=self.max_iter)
        projection._check_params()
        cox._check_params()
        cohort, make_folds = validate_training(self, X, y, sample_weight)
        check_projected_size(len(cohort), "rows", self.n_components)

        self.projection_ = projection._fit_rows(cohort.X, cohort.subject_weight())
        large = len(cohort) * self.n_components > _MOST_DOUBLES and len(cohort) > self.n_components
        projected = projection._project(cohort.X, np.float32 if large else np.float64)
        exempt = np.zeros(self.n_components, dtype=np.bool_)
        self.cox_ = cox._fit_cohort(replace(cohort, X=projected), make_folds, exempt)
        if hasattr(self, "feature_names_in_"):
            projection.feature_names_in_ = self.feature_names_in_
        self.alpha_, self.cv_results_, self.n_iter_ = cox.alpha_, cox.cv_results_, cox.n_iter_
        self.unique_times_ = cox.unique_times_
        return self

    def predict(self, X: Any) -> Floats:
        """Predict the log-risk, centred on the training rows.

        Rows are projected in chunks, so memory does not grow with rows times projections.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            Rows to predict.

        Returns
        -------
        ndarray of shape (n_samples,)
            Higher means an earlier event; differences are log hazard ratios.
        """
        features = canonical(self._validate_rows(X))
        project, chunks = self.projection_._project, self.projection_._chunks(features)
        return np.concatenate([self.cox_._log_risk(project(features[rows])) for rows in chunks])

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def _log_risks(self, X: Any) -> Floats:
        return self.predict(X)[None]

    def _curves(self, X: Any) -> SurvivalCurves:
        log_risk = self.predict(X)  # first, as it refuses a model that is not fitted
        return self.cox_._curves_of(log_risk)
