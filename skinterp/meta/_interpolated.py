"""Any model's curves, pinned at anchors and interpolated between them."""

import os
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn import get_config
from sklearn.frozen import FrozenEstimator
from sklearn.utils.validation import check_is_fitted, check_memory

from skinterp._nesting import (
    SurvivalTags,
    final_step,
    first_row,
    model_curves,
    seeded_clone,
    survival_tags,
    unwrap,
)
from skinterp._outcome._product_limit import kaplan_meier
from skinterp._outcome._record import Outcome
from skinterp._utils._arguments import Floats, check_choice, check_number, check_weights
from skinterp._utils._environment import library_versions
from skinterp._utils._held_out import scoring_held_out
from skinterp.curves import (
    RULES,
    Clock,
    SurvivalCurves,
    check_shape,
    choose_anchors,
    curve_end,
    nearest_anchors,
    sums_every_anchor,
    thin_anchors,
)
from skinterp.meta._base import SurvivalWrapper
from skinterp.meta._stratified import within_strata
from skinterp.metrics import make_survival_scorer
from skinterp.model_selection import fit_rows
from skinterp.neural import NeuralDiscreteSurvival


class InterpolatedSurvival(SurvivalWrapper):
    """Interpolate a model's survival curves between anchors, as a choice that can be tuned.

    A discrete-time model, also at the end of a Pipeline, is *trained* with `n_anchors`
    outputs. A continuous model (Cox, a forest, a lifelines fitter) has its curve *read* at
    that many times. A discrete model that cannot be retrained, being frozen or inside its
    own search, keeps those of its anchors that lie nearest the ones asked for. Competing
    causes, entry times and subjects go to the model inside, and its causes stay in the curves.

    Unlike any other estimator here, its `score` is minus the integrated Brier score,
    because concordance can hardly see interpolation.

    Parameters
    ----------
    estimator : estimator, default=None
        A model that gives curves, or a Pipeline, search or ``FrozenEstimator`` around one.
        It gets ``X`` untouched. None is ``NeuralDiscreteSurvival()``.
    method : {"step_fwd", "step_bwd", "linear", "pwe", "spline", "kaplan_meier"}
        The shape between anchors, by default "linear"; see `SurvivalCurves`. The last one
        follows the Kaplan-Meier curve of the training rows, for events of any cause.
    n_anchors : int, default=None
        Number of positive anchor times; fewer remain if there are fewer event times. None
        leaves the model's own number, except that a stack with over 4,000 keeps about 1,000.
    anchors : {"quantile", "uniform"} or array-like of shape (n_anchors,), default=None
        Quantiles of the event times, even steps to the end of follow-up, or the times
        themselves (then leave `n_anchors` at None). None is the model's own rule, or
        quantiles if it has none.
    extrapolation : {"raise", "hold", "exponential", "to_zero", "nan"}, default="raise"
        The shape past `end_`; see `SurvivalCurves`. Under the default, a parametric model
        keeps its own curve past the last anchor.
    memory : str, path or joblib.Memory, default=None
        Caches the inner fit, so that a search over `method` and `extrapolation` does not
        repeat it. A fit is reused for the same data, weights, inner arguments and library
        versions, even if it was not seeded.
    random_state : int or numpy.random.RandomState, default=None
        Seeds every part of `estimator` that has ``random_state=None``.

    Attributes
    ----------
    estimator_ : estimator
        The fitted clone of `estimator`.
    anchors_ : ndarray of shape (n_anchors,)
        The positive anchor times.
    unique_times_ : ndarray of shape (n_anchors,) or (n_anchors + 1,)
        The same, after time 0 if the model has a value of its own there.
    end_ : float
        The last anchor, or the end of follow-up if no training event lies between the two.
        A stratum, or a frozen model, may end earlier.
    clock_times_, clock_survival_ : ndarray of shape (n_event_times,)
        The steps of the training rows' Kaplan-Meier curve. The curves carry it under every
        `method`, so that ``curves.with_method("kaplan_meier")`` works.
    n_features_in_ : int
        Number of columns seen in `fit`.
    feature_names_in_ : ndarray of shape (n_features,)
        Their names, if ``X`` had string names.

    Examples
    --------
    >>> from sksurv.datasets import load_gbsg2
    >>> from skinterp import InterpolatedSurvival, RidgeCox, tabular_pipeline
    >>> X, y = load_gbsg2()
    >>> model = InterpolatedSurvival(tabular_pipeline(RidgeCox()), method="spline", n_anchors=4)
    >>> model.fit(X, y).anchors_
    array([ 426.,  646., 1105., 2456.])
    >>> model.predict_survival_function(X[:2])([365, 1825]).shape
    (2, 2)
    """

    _default = NeuralDiscreteSurvival
    _survival_tags = SurvivalTags(
        {"causes", "competing", "entry", "stratum", "subject"}, discrete=True, keeps_effects=True
    )

    def __init__(
        self,
        estimator: Any = None,
        *,
        method: str = "linear",
        n_anchors: int | None = None,
        anchors: str | ArrayLike | None = None,
        extrapolation: str = "raise",
        memory: Any = None,
        random_state: Any = None,
    ) -> None:
        self.estimator = estimator
        self.method = method
        self.n_anchors = n_anchors
        self.anchors = anchors
        self.extrapolation = extrapolation
        self.memory = memory
        self.random_state = random_state

    def fit(self, X: Any, y: Any, sample_weight: ArrayLike | None = None) -> Self:
        """Fit the inner model and place the anchors.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            Training rows, as the inner estimator takes them.
        y : structured array of shape (n_samples,) or table of shape (n_samples, 2)
            Their times and events; see `make_target`.
        sample_weight : array-like of shape (n_samples,), default=None
            Case weights, for the anchors and for the last step of an inner Pipeline.

        Returns
        -------
        self
        """
        self._forget_fit()
        self._check_arguments()
        X, outcome, given_weight = self._validate_wrapped(X, y, sample_weight)
        weight = check_weights(given_weight, len(outcome))

        estimator = seeded_clone(self._inner(), self.random_state)
        retrained = self._ask_for_anchors(final_step(estimator))
        self.estimator_ = self._fit_inner(within_strata(estimator, X), X, outcome, given_weight)
        times, survival = kaplan_meier(outcome.any_cause(), weight)
        drops = np.diff(survival, prepend=1.0) < 0
        self.clock_times_, self.clock_survival_ = times[drops], survival[drops]

        with scoring_held_out():  # a frozen model may find that one row unfamiliar
            model, row = unwrap(self.estimator_, first_row(X, weight))
            first = _own_curve(model, row)
        own = first._anchors
        own = thin_anchors(own, outcome, weight) if sums_every_anchor(first._batch) else own
        self.anchors_ = own[own > 0]
        if not retrained and (self.n_anchors is not None or _is_array(self.anchors)):
            end = np.inf if first.extrapolation == "exact" else own[-1]
            self.anchors_ = self._place_anchors(model, outcome, weight, end)
        self.end_: float | None = curve_end(self.anchors_, outcome, weight)
        self.unique_times_ = np.concatenate([own[own == 0], self.anchors_])
        return self

    def score(self, X: Any, y: Any, sample_weight: ArrayLike | None = None) -> float:
        """Return minus the integrated Brier score of the interpolated curves.

        With competing causes it is that of the cause of interest.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            Rows to score.
        y : structured array of shape (n_samples,) or table of shape (n_samples, 2)
            Their times and events. The score runs from the 10th to the 90th percentile of
            these event times.
        sample_weight : array-like of shape (n_samples,), default=None
            Case weights.

        Returns
        -------
        float
            0 is perfect, and -0.25 is what a constant 0.5 gets.
        """
        check_is_fitted(self)
        scorer = make_survival_scorer("neg_integrated_brier")
        return scorer(self, X, y, sample_weight=sample_weight)

    def _curves(self, X: Any) -> SurvivalCurves:
        check_is_fitted(self)
        curves = model_curves(*unwrap(self.estimator_, X))
        if self.end_ is None:
            curves = curves._resample_as_stored(self.unique_times_)
        else:
            curves = curves._resample(self.unique_times_, self.end_)
        if self.clock_times_ is not None:
            curves = curves._with_clock(Clock(self.clock_times_, self.clock_survival_))
        keeps_tail = curves.extrapolation == "exact" and self.extrapolation == "raise"
        return curves.with_method(
            self.method, extrapolation=None if keeps_tail else self.extrapolation
        )

    def _upgrade(self, state: dict[str, Any]) -> dict[str, Any]:
        # Formats 1 and 2 record no end, and format 1 no clock.
        unrecorded = dict.fromkeys(("end_", "clock_times_", "clock_survival_"))
        return unrecorded | state if "unique_times_" in state else state

    def _check_arguments(self) -> None:
        check_shape(self.method, self.extrapolation)
        if isinstance(self.anchors, str):
            check_choice("anchors", self.anchors, RULES)
        if self.n_anchors is not None:
            check_number("n_anchors", self.n_anchors, low=1, integer=True)
            if _is_array(self.anchors):
                raise ValueError(
                    f"anchors is an array of times and n_anchors={self.n_anchors}; give only one."
                )

    def _ask_for_anchors(self, model: Any) -> bool:
        """Pass the anchors on to a discrete model, and say whether it is one."""
        if not survival_tags(model).discrete:
            return False
        if self.n_anchors is not None and self.anchors is None and _is_array(model.anchors):
            raise ValueError(
                f"n_anchors={self.n_anchors}, but the inner model has an array of anchors. Remove "
                "one of the two, or set anchors='quantile' or 'uniform' to replace the array."
            )
        asked = {"n_anchors": self.n_anchors, "anchors": self.anchors}
        model.set_params(**{name: value for name, value in asked.items() if value is not None})
        return True

    def _fit_inner(self, estimator: Any, X: Any, outcome: Outcome, weight: Floats | None) -> Any:
        if isinstance(estimator, FrozenEstimator):
            return estimator.fit(X, None)
        memory = os.fspath(self.memory) if isinstance(self.memory, os.PathLike) else self.memory
        fit = check_memory(memory).cache(_fit_under)
        return fit((library_versions(), get_config()), estimator, X, outcome, weight)

    def _place_anchors(self, model: Any, outcome: Outcome, weight: Floats, end: float) -> Floats:
        rule, is_discrete = self.anchors, survival_tags(model).discrete
        if rule is None:
            rule = model.anchors if is_discrete and isinstance(model.anchors, str) else "quantile"
        wanted = choose_anchors(outcome, weight, self.n_anchors, rule, end)
        return nearest_anchors(model.anchors_, wanted) if is_discrete else wanted


def _fit_under(setting: object, estimator: Any, X: Any, y: Outcome, weight: Floats | None) -> Any:
    """Fit; `setting` is only there to be part of the cache key."""
    return fit_rows(estimator, X, y, weight)


def _own_curve(model: Any, row: Any) -> SurvivalCurves:
    """Ask a fitted model for one curve, as some have the method but lack the means."""
    try:
        return model_curves(model, row)
    except ValueError as error:
        raise ValueError(f"{type(model).__name__} cannot give survival curves: {error}") from error


def _is_array(anchors: Any) -> bool:
    return anchors is not None and not isinstance(anchors, str)
