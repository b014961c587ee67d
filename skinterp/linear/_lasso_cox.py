"""The Cox model with a lasso or elastic-net penalty."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from skinterp._cox import Folds, LassoProblem, RidgeProblem, best_trial
from skinterp._outcome._cohort import Cohort
from skinterp._utils._arguments import Bools, check_number
from skinterp.linear._penalised_cox import PenalisedCox
from skinterp.linear._penalty_search import check_folds, read_alpha


class LassoCox(PenalisedCox):
    """Cox model that selects a few columns, by a lasso penalty that it cross-validates.

    It minimises ``-log partial likelihood + alpha * (l1_ratio * |coef|_1 + (1 - l1_ratio) / 2 *
    ||coef||^2)``, with the likelihood summed over events. So `alpha` is glmnet's ``lambda``
    times the number of rows. The columns are penalised as given, so put them on one scale
    first, for example with ``tabular_pipeline``.

    Parameters
    ----------
    alpha : float, sequence of floats or "auto", default="auto"
        A number is used as it is, and 0 gives the classical fit. A sequence is searched by
        cross-validated partial likelihood. ``"auto"`` searches up to 100 penalties, from the
        smallest that selects nothing until the score has clearly fallen.
    l1_ratio : float, default=1.0
        1 is the lasso and 0 is `RidgeCox`. Between them, the elastic net tends to keep
        correlated columns together.
    unpenalized : list of str or int, default=()
        Columns that the penalty leaves alone, by name or position. Behind ``tabular_pipeline``
        they are those of your own table, and each stands for all of its terms.
    ties : {"auto", "efron", "breslow"}, default="auto"
        Rule for tied event times; see `RidgeCox`.
    cv : int, splitter, list of (train, test) indices or None, default=10
        Folds of the search; see `RidgeCox`. A fold's lasso penalty is scaled by its share of the
        events. None fits the path of a sequence `alpha` without a search, and keeps its smallest.
    tol : float, default=1e-6
        Each column's optimality condition holds within ``tol / 100`` standard errors of its
        gradient; in the folds, within ``sqrt(tol)``.
    max_iter : int, default=1000
        Most steps of the solver per penalty.

    Attributes
    ----------
    coef_ : ndarray of shape (n_features,)
        Log hazard ratios at ``alpha_``; exactly 0 for a column that was not selected.
    alpha_ : float
        The penalty used.
    alphas_ : ndarray of shape (n_alphas,)
        The penalties of the path, from the largest down; one if `alpha` is a number.
    coef_path_ : ndarray of shape (n_features, n_alphas)
        The coefficients of all training rows at each, laid out as by scikit-learn's ``lasso_path``.
    cv_results_ : dict of ndarrays or None
        The search over ``alphas_``, as in `RidgeCox`; None if there was none.
    mean_ : ndarray of shape (n_features,)
        Weighted mean of the training rows, where the log-risk is 0.
    log_likelihood_ : float
        Log partial likelihood of the training rows, without the penalty.
    unique_times_ : ndarray of shape (n_times,)
        The distinct training times.
    log_baseline_ : ndarray of shape (n_times,)
        Log of the cumulative hazard of ``mean_`` at those times.
    n_iter_ : int
        Steps of the solver on all rows, down to ``alpha_``.
    n_features_in_ : int
    feature_names_in_ : ndarray of shape (n_features,)
        Only if `X` has column names that are all strings.

    Examples
    --------
    >>> import numpy as np
    >>> from skinterp import LassoCox, make_target
    >>> rng = np.random.default_rng(0)
    >>> X = rng.normal(size=(200, 50))
    >>> time = rng.exponential(np.exp(X[:, 1] - X[:, 0]))
    >>> y = make_target(time.clip(max=2), time <= 2)
    >>> np.flatnonzero(LassoCox(40, unpenalized=[7]).fit(X, y).coef_)
    array([0, 1, 7])
    """

    _survival_tags = replace(PenalisedCox._survival_tags, selects=True)

    def __init__(
        self,
        alpha: float | ArrayLike | str = "auto",
        *,
        l1_ratio: float = 1.0,
        unpenalized: Any = (),
        ties: str = "auto",
        cv: Any = 10,
        tol: float = 1e-6,
        max_iter: int = 1000,
    ) -> None:
        self.alpha = alpha
        self.l1_ratio = l1_ratio
        self.unpenalized = unpenalized
        self.ties = ties
        self.cv = cv
        self.tol = tol
        self.max_iter = max_iter

    def _check_params(self) -> None:
        super()._check_params()
        check_number("l1_ratio", self.l1_ratio, low=0, high=1)
        if self.cv is not None:
            check_folds(self.cv)
        elif read_alpha(self.alpha) is None:
            raise ValueError("cv must be given to choose alpha='auto'; with cv=None, give alpha.")

    def _fit_cohort(self, cohort: Cohort, make_folds: Callable[[], Folds], exempt: Bools) -> Self:
        settings = cohort, self.ties, self.tol, self.max_iter, exempt
        problem = (
            LassoProblem(*settings, self.l1_ratio) if self.l1_ratio else RidgeProblem(*settings)
        )
        asked, trials = 0.0 if exempt.all() else read_alpha(self.alpha), []
        if isinstance(asked, float) or (self.cv is None and asked is not None):
            guesses: dict[float, Any] = dict.fromkeys(np.atleast_1d(asked).tolist())
            chosen = min(guesses)
        else:
            trials = problem.search(asked, make_folds())
            guesses = {trial.alpha: trial.coef for trial in trials}
            chosen = best_trial(trials).alpha

        path, failed = np.empty((len(guesses), len(exempt))), []
        for coef, (alpha, guess) in zip(path, guesses.items(), strict=True):
            solution = problem.solve(alpha, guess)
            coef[:] = solution.coef
            if alpha == chosen:
                kept = solution
            elif not solution.converged:
                failed.append(alpha)
        self.alphas_, self.coef_path_ = np.array(list(guesses)), np.ascontiguousarray(path.T)
        if failed and kept.converged:
            self._warn_unconverged(f"The path at alpha={failed[0]:.3g}", failed[0])
        return self._keep(problem, chosen, kept, trials)
