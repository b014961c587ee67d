"""The model without covariates."""

from typing import Any, Self

from numpy.typing import ArrayLike

from skinterp._nesting import SurvivalTags
from skinterp._outcome._product_limit import kaplan_meier
from skinterp.base import SurvivalEstimator
from skinterp.curves import Shared, SurvivalCurves, censored_at, thin_risk_sets


class KaplanMeier(SurvivalEstimator):
    """The Kaplan-Meier curve of the training rows, predicted for every subject.

    ``S(t)`` is the product of ``1 - events / at risk`` over the times up to ``t``. It is
    the baseline that any model has to beat. ``X`` is checked like any model's, then ignored.
    With entry times, a row is at risk only after its entry.

    Where a few early entrants have an event before the others enter, the curve cannot be read
    across that time, but its `conditional` curves can. The attributes leave such events out.

    Attributes
    ----------
    unique_times_ : ndarray of shape (n_times,)
        The distinct training times.
    survival_ : ndarray of shape (n_times,)
        Survival at those times.
    n_features_in_ : int
        Number of columns seen in `fit`.
    feature_names_in_ : ndarray of shape (n_features,)
        Their names, if ``X`` had string names.

    Examples
    --------
    >>> from skinterp import KaplanMeier, make_target
    >>> y = make_target([1, 2, 3, 4], [1, 0, 1, 0])
    >>> model = KaplanMeier().fit([[0], [0], [0], [0]], y)
    >>> model.predict_survival_function([[0]], times=[1, 3])
    array([[0.75 , 0.375]])
    """

    _survival_tags = SurvivalTags({"entry", "subject"})

    def fit(self, X: Any, y: Any, sample_weight: ArrayLike | None = None) -> Self:
        """Estimate the curve.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            Training rows.
        y : structured array of shape (n_samples,) or table of shape (n_samples, 2)
            Their times and events; see `make_target`.
        sample_weight : array-like of shape (n_samples,), default=None
            Case weights; a weight of 2 is a repeated row.

        Returns
        -------
        self
        """
        cohort = self._validate_cohort(X, y, sample_weight)
        self._gaps = thin_risk_sets(cohort.outcome, cohort.weight)
        outcome = censored_at(cohort.outcome, self._gaps)
        self.unique_times_, self.survival_ = kaplan_meier(outcome, cohort.weight)
        return self

    def _curves(self, X: Any) -> SurvivalCurves:
        n_rows = len(self._validate_rows(X))
        source = Shared(self.survival_, n_rows)
        return SurvivalCurves._from_source(self.unique_times_, source, gaps=self._gaps)
