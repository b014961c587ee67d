"""What the Cox models with a penalty on their coefficients share."""

from abc import abstractmethod
from collections.abc import Callable
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import Tags

from skinterp._cox import TIES, Folds, RidgeProblem, Solution, Trial, require_baseline
from skinterp._nesting import SurvivalTags
from skinterp._outcome._cohort import Cohort
from skinterp._utils._arguments import Bools, Floats, check_choice, check_number
from skinterp._utils._blocks import row_blocks
from skinterp._utils._warnings import warn
from skinterp.base import SurvivalEstimator
from skinterp.curves import ProportionalHazards, SurvivalCurves, thin_risk_sets
from skinterp.linear._penalty_search import COX_FIELDS, read_alpha, validate_training
from skinterp.preprocessing import NamesColumns


class PenalisedCox(NamesColumns, SurvivalEstimator):
    """A linear Cox model. A subclass chooses its penalty in `_fit_cohort`, and calls `_keep`."""

    _survival_tags = SurvivalTags(COX_FIELDS, cox_type=True, coefficients=True)
    alpha: Any
    unpenalized: Any
    ties: str
    tol: float
    max_iter: int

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
        cohort, make_folds = validate_training(self, X, y, sample_weight)
        exempt = self._named_terms(self.unpenalized, "unpenalized")
        return self._fit_cohort(cohort, make_folds, exempt)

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
        check_number("tol", self.tol, low=0, high=1, closed="neither")
        check_number("max_iter", self.max_iter, low=1, integer=True)

    @abstractmethod
    def _fit_cohort(self, cohort: Cohort, make_folds: Callable[[], Folds], exempt: Bools) -> Self:
        """Fit validated rows, whose features it may overwrite."""

    def _keep(
        self, problem: RidgeProblem, alpha: float, solution: Solution, trials: list[Trial]
    ) -> Self:
        """Store the fit at the chosen penalty, and warn of whatever did not converge."""
        self.n_features_in_ = len(solution.coef)
        self.alpha_ = float(alpha)
        self.cv_results_ = _tabulate(trials) if trials else None
        self.coef_, self.mean_ = solution.coef, problem.mean
        self.log_likelihood_, self.n_iter_ = -float(solution.point.loss[0]), solution.n_iter
        self._gaps = thin_risk_sets(problem.cohort.outcome, problem.cohort.weight)
        self.unique_times_, self.log_baseline_ = problem.baseline(solution)
        if alpha > 0 and not problem.exempt_are_finite():
            warn(
                "The Cox fit did not converge. A coefficient may be infinite, because some "
                "unpenalized columns order the events perfectly, as a level without events does. "
                "Penalise that column too, or merge the level with another.",
                ConvergenceWarning,
            )
        elif not solution.converged:
            self._warn_unconverged(f"The Cox fit at alpha={alpha:.3g}", alpha)
        elif failed := [trial.alpha for trial in trials if not trial.converged]:
            self._warn_unconverged(f"A fold of the search at alpha={failed[0]:.3g}", failed[0])
        return self

    def _warn_unconverged(self, what: str, alpha: float) -> None:
        advice = (
            "A coefficient may be infinite, because some columns order the events perfectly, as a "
            "level without events does. hazard_ratios names such terms: merge the level or drop "
            "the column. To predict, use a positive alpha, or alpha='auto'."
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
