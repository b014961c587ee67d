"""The model without covariates, for competing causes."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from skinterp._nesting import SurvivalTags
from skinterp._outcome._product_limit import cumulative_incidence, kaplan_meier
from skinterp.base import SurvivalEstimator
from skinterp.curves import Shared, SurvivalCurves, censored_at, thin_risk_sets


class AalenJohansen(SurvivalEstimator):
    """The cumulative incidence of each cause in the training rows, predicted for every subject.

    ``S(t)`` is the Kaplan-Meier curve of events of any cause, and the incidence of a cause is
    the sum of ``S(u-) * events of that cause / at risk`` over the times ``u`` up to ``t``. It is
    the baseline that any model of competing causes has to beat; without causes it is
    `KaplanMeier`. ``X`` is checked like any model's, then ignored. With entry times, a row is
    at risk only after its entry.

    Where a few early entrants have an event before the others enter, the curve cannot be read
    across that time, but its `conditional` curves can. The attributes leave such events out.

    Attributes
    ----------
    unique_times_ : ndarray of shape (n_times,)
        The distinct training times.
    causes_ : tuple of str
        Names of the causes; empty for one kind of event.
    survival_ : ndarray of shape (n_times,)
        The chance of being free of every cause at those times.
    incidence_ : ndarray of shape (n_causes, n_times)
        The incidence of each cause; one row for one kind of event.
    n_features_in_ : int
        Number of columns seen in `fit`.
    feature_names_in_ : ndarray of shape (n_features,)
        Their names, if ``X`` had string names.

    Examples
    --------
    >>> from skinterp import AalenJohansen, make_target
    >>> status = ["relapse", "death", "alive", "relapse"]
    >>> y = make_target([1, 2, 3, 4], status, causes=["relapse", "death"], censored_value="alive")
    >>> curves = AalenJohansen().fit([[0]] * 4, y).predict_survival_function([[0]])
    >>> curves.incidence([2, 4]), curves.incidence([2, 4], cause="death")
    (array([[0.25, 0.75]]), array([[0.25, 0.25]]))
    """

    _survival_tags = SurvivalTags({"causes", "entry", "subject"})

    def fit(self, X: Any, y: Any, sample_weight: ArrayLike | None = None) -> Self:
        """Estimate the incidences.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            Training rows.
        y : structured array of shape (n_samples,) or table of shape (n_samples, 2)
            Their times and causes; see `make_target`.
        sample_weight : array-like of shape (n_samples,), default=None
            Case weights; a weight of 2 is a repeated row.

        Returns
        -------
        self
        """
        cohort = self._validate_cohort(X, y, sample_weight)
        self._gaps = thin_risk_sets(cohort.outcome, cohort.weight)
        outcome, weight = censored_at(cohort.outcome, self._gaps), cohort.weight
        self.causes_ = outcome.causes
        each = [outcome.focus(cause) for cause in outcome.causes] or [outcome]
        self.incidence_ = np.stack([cumulative_incidence(one, weight)[1] for one in each])
        self.unique_times_, self.survival_ = kaplan_meier(outcome, weight)
        return self

    def _curves(self, X: Any) -> SurvivalCurves:
        n_rows = len(self._validate_rows(X))
        source = Shared(self.survival_, n_rows, self.incidence_)
        return SurvivalCurves._from_source(
            self.unique_times_, source, causes=self.causes_, gaps=self._gaps
        )
