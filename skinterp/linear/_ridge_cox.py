"""The Cox model with a ridge penalty."""

from collections.abc import Callable
from typing import Any, Self

from numpy.typing import ArrayLike

from skinterp._cox import Folds, RidgeProblem, best_trial
from skinterp._outcome._cohort import Cohort
from skinterp._utils._arguments import Bools
from skinterp.linear._penalised_cox import PenalisedCox
from skinterp.linear._penalty_search import check_folds, read_alpha


class RidgeCox(PenalisedCox):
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
    unpenalized : list of str or int, default=()
        Columns that the penalty leaves alone, by name or position. Behind ``tabular_pipeline``
        they are those of your own table, and each stands for all of its terms.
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

    def __init__(
        self,
        alpha: float | ArrayLike | str = "auto",
        *,
        unpenalized: Any = (),
        ties: str = "auto",
        cv: Any = 10,
        tol: float = 1e-6,
        max_iter: int = 1000,
    ) -> None:
        self.alpha = alpha
        self.unpenalized = unpenalized
        self.ties = ties
        self.cv = cv
        self.tol = tol
        self.max_iter = max_iter

    def _check_params(self) -> None:
        super()._check_params()
        check_folds(self.cv)

    def _fit_cohort(self, cohort: Cohort, make_folds: Callable[[], Folds], exempt: Bools) -> Self:
        problem = RidgeProblem(cohort, self.ties, self.tol, self.max_iter, exempt)
        alpha, guess, trials = 0.0 if exempt.all() else read_alpha(self.alpha), None, []
        if not isinstance(alpha, float):
            trials = problem.search(alpha, make_folds())
            alpha, _, guess, _ = best_trial(trials)
        return self._keep(problem, alpha, problem.solve(alpha, guess), trials)
