"""The Cox model with a ridge penalty."""

from collections.abc import Callable
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import Tags

from skinterp._cox import (
    TIES,
    Folds,
    RidgeProblem,
    Trial,
    best_trial,
    require_baseline,
)
from skinterp._nesting import SurvivalTags
from skinterp._outcome._cohort import Cohort
from skinterp._utils._arguments import Floats, check_choice, check_number
from skinterp._utils._blocks import row_blocks
from skinterp._utils._warnings import warn
from skinterp.base import SurvivalEstimator
from skinterp.curves import ProportionalHazards, SurvivalCurves, thin_risk_sets
from skinterp.linear._penalty_search import COX_FIELDS, check_folds, read_alpha, validate_training


class RidgeCox(SurvivalEstimator):
    """Cox proportional-hazards model with a ridge penalty, cross-validated by default.

    It minimises ``-log partial likelihood + alpha / 2 * ||coef||^2``, with the likelihood
    summed over events, as in scikit-survival. The columns are penalised as given, so put
    them on one scale first, for example with ``tabular_pipeline``.

    Parameters
    ----------
    alpha : float, sequence of floats or "auto", default="auto"
        A number is used as it is, and 0 gives the classical fit. A sequence is searched by
        cross-validated partial likelihood; unlike in scikit-survival, it is never one penalty
        per column. ``"auto"`` searches a path scaled to the data.
    ties : {"auto", "efron", "breslow"}, default="auto"
        Rule for tied event times, in the likelihood and in the baseline hazard. ``"auto"`` is
        Efron's, with a whole-number weight counted as that many rows. ``"efron"`` is R's
        weighted form, which ``"auto"`` also takes if any weight is fractional. ``"breslow"``,
        scikit-survival's default, understates effects and risks where many times are tied.
    cv : int, splitter or list of (train, test) indices, default=10
        Folds of the search. An integer assigns fixed folds by event and time, no more than
        there are events, and keeps a subject's rows together. scikit-learn's stratified
        splitters stratify on the event.
    tol : float, default=1e-6
        The fit ends after a step that changes the log-risks by less than this, as a
        root mean square within risk sets. The folds of a search use its square root.
    max_iter : int, default=1000
        Most steps of the solver per penalty.

    Attributes
    ----------
    coef_ : ndarray of shape (n_features,)
        Log hazard ratios.
    mean_ : ndarray of shape (n_features,)
        Weighted mean of the training rows, where the log-risk is 0. A subject's
        (start, stop] rows share its weight, by their lengths.
    alpha_ : float
        The penalty used.
    cv_results_ : dict of ndarrays or None
        For each penalty tried, from the largest down: ``alpha``, the held-out log partial
        likelihood in ``split<k>_test_score``, ``mean_test_score`` and ``std_test_score``,
        and ``converged``. None if `alpha` is a number.
    log_likelihood_ : float
        Log partial likelihood of the training rows, without the penalty.
    unique_times_ : ndarray of shape (n_times,)
        The distinct training times.
    log_baseline_ : ndarray of shape (n_times,)
        Log of the cumulative hazard of ``mean_`` at those times.
    n_iter_ : int
        Steps of the final fit.
    n_features_in_ : int
    feature_names_in_ : ndarray of shape (n_features,)
        Only if `X` has column names that are all strings.

    Examples
    --------
    >>> from skinterp import RidgeCox, make_target
    >>> X = [[1], [1], [1], [0], [0], [0]]
    >>> y = make_target([1, 1, 6, 6, 8, 9], [1, 0, 1, 1, 0, 1])
    >>> model = RidgeCox(alpha=0).fit(X, y)
    >>> model.coef_.round(4)
    array([1.6769])
    >>> model.predict_survival_function([[0]], times=[1, 6]).round(3)
    array([[0.949, 0.694]])
    """

    _survival_tags = SurvivalTags(COX_FIELDS, cox_type=True, coefficients=True)

    def __init__(
        self,
        alpha: float | ArrayLike | str = "auto",
        *,
        ties: str = "auto",
        cv: Any = 10,
        tol: float = 1e-6,
        max_iter: int = 1000,
    ) -> None:
        self.alpha = alpha
        self.ties = ties
        self.cv = cv
        self.tol = tol
        self.max_iter = max_iter

    def fit(self, X: Any, y: Any, sample_weight: ArrayLike | None = None) -> Self:
        """Choose the penalty, and fit the coefficients and the baseline hazard.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            Numeric features.
        y : structured array of shape (n_samples,) or table of shape (n_samples, 2)
            Times and events, perhaps with entry times and subjects; see ``make_target``.
        sample_weight : array-like of shape (n_samples,), default=None
            Case weights.

        Returns
        -------
        self
            The fitted model.
        """
        self._check_params()
        return self._fit_cohort(*validate_training(self, X, y, sample_weight))

    def predict(self, X: Any) -> Floats:
        """Predict the log-risk ``(X - mean_) @ coef_``.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            Rows to predict.

        Returns
        -------
        ndarray of shape (n_samples,)
            Log hazard ratio against the mean training row; higher means an earlier event.
        """
        return self._log_risk(self._validate_rows(X))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def _curves(self, X: Any) -> SurvivalCurves:
        return self._curves_of(self.predict(X))

    def _log_risks(self, X: Any) -> Floats:
        return self.predict(X)[None]

    def _check_params(self) -> None:
        read_alpha(self.alpha)
        check_choice("ties", self.ties, TIES)
        check_folds(self.cv)
        check_number("tol", self.tol, low=0, high=1, closed="neither")
        check_number("max_iter", self.max_iter, low=1, integer=True)

    def _fit_cohort(self, cohort: Cohort, make_folds: Callable[[], Folds]) -> Self:
        """Fit validated rows, whose features it may overwrite."""
        problem = RidgeProblem(cohort, self.ties, self.tol, self.max_iter)
        alpha, guess, trials = read_alpha(self.alpha), None, []
        if not isinstance(alpha, float):
            trials = problem.search(alpha, make_folds())
            alpha, _, guess, _ = best_trial(trials)
        solution = problem.solve(alpha, guess)

        self.n_features_in_ = cohort.X.shape[1]
        self.alpha_ = float(alpha)
        self.cv_results_ = _tabulate(trials) if trials else None
        self.coef_, self.mean_ = solution.coef, solution.mean
        self.log_likelihood_, self.n_iter_ = solution.log_likelihood, solution.n_iter
        self.log_baseline_, self.unique_times_ = solution.log_baseline, solution.times
        if not solution.converged:
            self._warn_unconverged(f"The Cox fit at alpha={alpha:.3g}", alpha)
        elif failed := [trial.alpha for trial in trials if not trial.converged]:
            self._warn_unconverged(f"A fold of the search at alpha={failed[0]:.3g}", failed[0])
        self._gaps = thin_risk_sets(cohort.outcome, cohort.weight)
        return self

    def _warn_unconverged(self, what: str, alpha: float) -> None:
        advice = (
            "A coefficient may be infinite, because some columns order the events perfectly. "
            "Use a positive alpha, or alpha='auto'."
            if alpha == 0
            else f"Raise max_iter (now {self.max_iter}) or alpha, scale the columns, and check "
            "that none of them gives away the outcome."
        )
        warn(f"{what} did not converge. {advice}", ConvergenceWarning)

    def _log_risk(self, X: Floats) -> Floats:
        with np.errstate(over="ignore", invalid="ignore"):
            if sparse.issparse(X):
                log_risk = X @ self.coef_ - self.mean_ @ self.coef_
            else:
                blocks = (X[rows] for rows in row_blocks(*X.shape))
                log_risk = np.concatenate([(block - self.mean_) @ self.coef_ for block in blocks])
        if not np.isfinite(log_risk).all():
            raise ValueError("X holds values so far from the training rows that a risk overflows.")
        return log_risk

    def _curves_of(self, log_risk: Floats) -> SurvivalCurves:
        require_baseline(self.log_baseline_)
        source = ProportionalHazards(self.log_baseline_, log_risk)
        return SurvivalCurves._from_source(self.unique_times_, source, gaps=self._gaps)


def _tabulate(trials: list[Trial]) -> dict[str, Any]:
    scores = np.array([trial.scores for trial in trials])
    return {
        "alpha": np.array([trial.alpha for trial in trials]),
        **{f"split{fold}_test_score": column.copy() for fold, column in enumerate(scores.T)},
        "mean_test_score": scores.mean(axis=1),
        "std_test_score": scores.std(axis=1),
        "converged": np.array([trial.converged for trial in trials]),
    }
