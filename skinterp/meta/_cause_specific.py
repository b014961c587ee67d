"""Competing causes, with one model of any kind for each."""

from collections.abc import Iterator
from typing import Any, Self

from numpy.typing import ArrayLike
from sklearn.exceptions import ConvergenceWarning

from skinterp._nesting import (
    InnerFit,
    SurvivalTags,
    descendants,
    first_row,
    innermost,
    is_frozen,
    model_curves,
    survival_tags,
    unwrap,
)
from skinterp._outcome._record import Outcome
from skinterp._utils._arguments import Floats, check_weights
from skinterp._utils._warnings import warn, warn_once
from skinterp.base import SurvivalEstimator
from skinterp.curves import SurvivalCurves, combine_causes, sums_every_anchor, thin_anchors
from skinterp.exceptions import DataQualityWarning
from skinterp.meta._base import SurvivalWrapper
from skinterp.meta._fine_gray import FineGray
from skinterp.meta._stratified import within_strata
from skinterp.model_selection import fit_rows, run_tasks


class CauseSpecific(SurvivalWrapper):
    """Predict the incidence of competing causes from one model of each cause's hazard.

    A clone of `estimator` is fitted for each cause, with the other causes counted as
    censorings. With ``H`` the sum of their cumulative hazards, survival free of every cause is
    ``exp(-H)``, and each of its drops is split between the causes as the rise of ``H`` is. So
    the incidences stay in [0, 1] and sum with survival to 1.

    The anchors are those of all members. A discrete member is read with a constant hazard
    between its own, as steps on unlike anchors would favour the cause that steps first.
    The curves end where the first member's do, and have the members' `extrapolation`; those of
    `ParametricSurvival` have no end.
    `predict` is the share of follow-up lost to the first cause.

    Where members such as `DeepSurv` have over 4,000 anchors, about 1,000 are kept, at quantiles
    of the event times; else every prediction would cost rows times training rows. Single Cox
    models, which have a shortcut, and scikit-survival's models keep all of theirs.

    Parameters
    ----------
    estimator : estimator, default=None
        Any model that gives survival curves, scikit-survival's and `LifelinesSurvival`
        included, or a Pipeline or search around one; a search tunes each cause by itself.
        It gets ``X`` untouched. None is ``RidgeCox()``.
    n_jobs : int, default=None
        Number of causes fitted at once. None is 1, and -1 uses all processors.

    Attributes
    ----------
    estimators_ : dict of estimator
        The fitted clone for each cause, by name. It is None for a cause without events, whose
        hazard is 0. An outcome without causes has one, under ``"event"``.
    causes_ : tuple of str
        Names of the causes; empty for one kind of event.
    unique_times_ : ndarray of shape (n_times,)
        The anchors.
    n_features_in_ : int
        Number of columns seen in `fit`.
    feature_names_in_ : ndarray of shape (n_features,)
        Their names, if ``X`` had string names.

    See Also
    --------
    FineGray : Models the incidence of one cause directly.

    Examples
    --------
    >>> from skinterp import CauseSpecific, RidgeCox
    >>> from skinterp.datasets import make_competing_survival
    >>> X, y = make_competing_survival(300, random_state=0)
    >>> curves = CauseSpecific(RidgeCox(alpha=1)).fit(X, y).predict_survival_function(X[:2])
    >>> curves.causes
    ('1', '2')
    >>> curves([5]) + curves.incidence([5], cause=1) + curves.incidence([5], cause=2)
    array([[1.],
           [1.]])
    """

    _survival_tags = SurvivalTags({"causes", "entry", "stratum", "subject"}, keeps_effects=True)

    def __init__(self, estimator: Any = None, *, n_jobs: int | None = None) -> None:
        self.estimator = estimator
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: Any, sample_weight: ArrayLike | None = None) -> Self:
        """Fit a model for each cause.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            Training rows, as the inner estimator takes them.
        y : structured array of shape (n_samples,) or table of shape (n_samples, 2)
            Their times and causes; see `make_target`.
        sample_weight : array-like of shape (n_samples,), default=None
            Case weights, for the last step of an inner Pipeline.

        Returns
        -------
        self
        """
        X, outcome, given_weight = self._validate_wrapped(X, y, sample_weight)
        weight = check_weights(given_weight, len(outcome))
        self._check_inner(outcome)
        each = {cause: outcome.censor_others(cause) for cause in outcome.causes}
        each = each or {"event": outcome}
        seen = _with_events(each, weight)
        estimator = within_strata(self._inner(), X)
        tasks = ((estimator, X, each[cause], given_weight, cause) for cause in seen)
        fitted, raised = zip(*run_tasks(_fit_cause, tasks, self.n_jobs), strict=True)
        warn_once(
            (kind, f"{text} {_whose(cause, each[cause])}")
            if kind is ConvergenceWarning and len(each) > 1
            else (kind, text)
            for cause, of_cause in zip(seen, raised, strict=True)
            for kind, text in of_cause
        )
        self.causes_ = outcome.causes
        self.estimators_ = dict.fromkeys(each) | dict(zip(seen, fitted, strict=True))
        first = self._combine(first_row(X, weight), None)
        ours = isinstance(innermost(fitted[0]), SurvivalEstimator)
        times = first._anchors
        if len(each) > 1 and ours and sums_every_anchor(first._batch):
            times = thin_anchors(times, outcome, weight)
        self._is_thinned, self.unique_times_ = len(times) < len(first._anchors), times
        return self

    def _inner_fits(self, X: Any, outcome: Outcome) -> Iterator[InnerFit]:
        if not outcome.causes and len(self.estimators_) == 1:
            yield InnerFit(next(iter(self.estimators_.values())), X, outcome)
            return
        if set(outcome.causes) != set(self.causes_):
            raise ValueError(
                f"The model has the causes {list(self.causes_)}, and y has "
                f"{list(outcome.causes)}. Pass the y that it was fitted to."
            )
        for cause, model in self.estimators_.items():
            yield InnerFit(model, X, outcome.censor_others(cause), cause)

    def _curves(self, X: Any) -> SurvivalCurves:
        X = self._wrapped_rows(X)
        return self._combine(X, self.unique_times_ if self._is_thinned else None)

    def _combine(self, X: Any, times: Floats | None) -> SurvivalCurves:
        if len(self.estimators_) == 1:
            (only,) = self.estimators_.values()
            return model_curves(*unwrap(only, X))._with_causes(self.causes_)
        members = {cause: _hazard_curves(self.estimators_[cause], X) for cause in self.causes_}
        return combine_causes(members, times)

    def _check_inner(self, outcome: Outcome) -> None:
        if len(outcome.causes) < 2:
            return
        if any(isinstance(part, FineGray) for part in descendants(self._inner())):
            raise ValueError(
                "CauseSpecific(FineGray(...)) has no meaning: a cause-specific model censors the "
                "other causes, and FineGray must see them. Use one of the two."
            )
        if is_frozen(self._inner()):
            raise ValueError(
                "CauseSpecific fits a model for each cause, but estimator is frozen, so all "
                "causes would get the same one. Freeze the fitted CauseSpecific instead."
            )


def _with_events(each: dict[str, Outcome], weight: Floats) -> list[str]:
    seen = [cause for cause, outcome in each.items() if outcome.event[weight > 0].any()]
    if absent := [cause for cause in each if cause not in seen]:
        warn(
            f"y holds no event of the cause(s) {absent}, so their hazard and incidence are "
            "predicted as 0. If that is not just a rare cause in a small fold, check the codes in "
            "make_target(..., causes=...).",
            DataQualityWarning,
        )
    return seen


def _fit_cause(estimator: Any, X: Any, outcome: Outcome, weight: Floats | None, cause: str) -> Any:
    try:
        return fit_rows(estimator, X, outcome, weight)
    except Exception as error:
        error.add_note(_whose(cause, outcome))
        raise


def _whose(cause: str, outcome: Outcome) -> str:
    return f"This was the model of {cause!r}, with {outcome.event.sum()} event(s)."


def _hazard_curves(estimator: Any, X: Any) -> SurvivalCurves | None:
    if estimator is None:
        return None
    model, features = unwrap(estimator, X)
    curves = model_curves(model, features)
    is_discrete = survival_tags(model).discrete and curves.method.startswith("step")
    return curves.with_method("pwe") if is_discrete else curves
