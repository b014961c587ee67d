"""Fine and Gray's model of one cause's incidence.

It is a Cox model of the subdistribution hazard, so ``F(t | x) = 1 - exp(-H0(t) * exp(f(x)))``.
`EventSets` has the weights with which rows that ended in another cause stay at risk.

Source: the manual of R survival's ``finegray``, after Fine and Gray (1999) and Geskus (2011).
"""

from collections.abc import Iterator
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from skinterp._nesting import InnerFit, SurvivalTags, innermost, model_curves, unwrap
from skinterp._outcome._record import Outcome
from skinterp._utils._arguments import Floats, count_rows
from skinterp._utils._warnings import warn
from skinterp.curves import Shared, SurvivalCurves
from skinterp.exceptions import DataQualityWarning
from skinterp.meta._base import SurvivalWrapper
from skinterp.meta._cox_type import check_cox_type
from skinterp.meta._stratified import within_strata
from skinterp.model_selection import fit_rows


class FineGray(SurvivalWrapper):
    """Fine and Gray's model of the incidence of one cause, when others compete with it.

    The incidence is ``1 - exp(-H0(t) * exp(f(x)))``. In the Cox likelihood that fits ``f``, a
    row that ended in another cause stays at risk, and counts with its chance of still being
    under observation. That chance is estimated from all rows (of the stratum), with their case
    weights and entry times, so censoring must not depend on the features.

    The curves are *partial*: they know this cause alone, ``curves(t)`` is one minus its
    incidence, and they cannot be made conditional. `CauseSpecific` gives all causes.

    Parameters
    ----------
    estimator : estimator, default=None
        `RidgeCox` (the default), `RandomProjectionCox` or `DeepSurv`, also in a Pipeline, a
        search, `StratifiedSurvival` or `InterpolatedSurvival`.
    cause : str or int, default=None
        The cause to model; by default the first of ``y``. Without causes in ``y``, the model is
        `estimator` itself.

    Attributes
    ----------
    estimator_ : estimator or None
        The fitted model, whose effects are on the subdistribution hazard. None if the cause had
        no event, so that its incidence is 0.
    cause_ : str or None
        The name of the cause.
    unique_times_ : ndarray of shape (n_times,)
        The anchors of the curves.
    n_features_in_ : int
    feature_names_in_ : ndarray of shape (n_features,)
        Only if `X` has column names that are all strings.

    Examples
    --------
    >>> from skinterp import FineGray
    >>> from skinterp.datasets import make_competing_survival
    >>> X, y = make_competing_survival(500, random_state=0)
    >>> curves = FineGray(cause=2).fit(X, y).predict_survival_function(X[:3])
    >>> curves.causes, curves.incidence([1, 5]).shape
    (('2',), (3, 2))
    """

    _survival_tags = SurvivalTags({"causes", "entry", "stratum", "subject"}, keeps_effects=True)

    def __init__(self, estimator: Any = None, *, cause: Any = None) -> None:
        self.estimator = estimator
        self.cause = cause

    def fit(self, X: Any, y: Any, sample_weight: ArrayLike | None = None) -> Self:
        """Fit the model inside to the cause, with Fine and Gray's risk sets.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            Whatever `estimator` takes.
        y : structured array of shape (n_samples,) or table of shape (n_samples, 2)
            Times and causes, perhaps with entry times; see ``make_target``.
        sample_weight : array-like of shape (n_samples,), default=None
            Case weights.

        Returns
        -------
        self
            The fitted model.
        """
        self._forget_fit()
        check_cox_type(self._inner(), "FineGray", "competing")
        X, outcome, weight = self._validate_wrapped(X, y, sample_weight)
        self.cause_ = outcome.cause_name(self.cause)
        self._is_partial = len(outcome.causes) > 1
        outcome = outcome.focus(self.cause)
        counted = outcome if weight is None else outcome[weight > 0]
        if not counted.event.any():
            warn(
                f"The cause {self.cause_!r} has no event among the {len(counted):,} training rows, "
                "so its incidence is predicted as 0.",
                DataQualityWarning,
            )
            self.estimator_, self.unique_times_ = None, np.unique(counted.time)
            return self
        self.estimator_ = fit_rows(within_strata(self._inner(), X), X, outcome, weight)
        self.unique_times_ = innermost(self.estimator_).unique_times_
        return self

    def predict(self, X: Any) -> Floats:
        """Predict a risk score for the cause: that of the model inside.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            Rows to predict.

        Returns
        -------
        ndarray of shape (n_samples,)
            Higher means a higher incidence. For a Cox-type model it is the log-risk, and with
            strata the share of follow-up lost to the cause.
        """
        rows = self._wrapped_rows(X)
        if self.estimator_ is None:
            return np.zeros(count_rows(rows))
        return np.asarray(self.estimator_.predict(rows))

    def _inner_fits(self, X: Any, outcome: Outcome) -> Iterator[InnerFit]:
        yield InnerFit(self.estimator_, X, outcome.focus(self.cause_), self.cause_)

    def _curves(self, X: Any) -> SurvivalCurves:
        rows = self._wrapped_rows(X)
        if self.estimator_ is None:
            never = Shared(np.ones(len(self.unique_times_)), count_rows(rows))
            curves = SurvivalCurves._from_source(self.unique_times_, never)
        else:
            curves = model_curves(*unwrap(self.estimator_, rows))
        if self.cause_ is None:
            return curves
        if self._is_partial:
            return curves._as_partial(self.cause_)
        return curves._with_causes((self.cause_,))
