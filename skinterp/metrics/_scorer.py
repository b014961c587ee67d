"""Scorers for scikit-learn's searches, which give a number for every fold."""

import warnings
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils.metadata_routing import MetadataRequest

from skinterp._data._checks import Floats, check_choice, check_times
from skinterp._data._outcome import Outcome
from skinterp._data._times import snap
from skinterp._wrappers import model_curves, unwrap
from skinterp.exceptions import EvaluationWindowWarning
from skinterp.metrics._auc import cumulative_dynamic_auc
from skinterp.metrics._brier import integrated_brier_score
from skinterp.metrics._concordance import concordance_index, concordance_index_ipcw, leads_a_pair
from skinterp.metrics._inputs import read_outcome
from skinterp.metrics._window import Window, default_times, find_window

_CHANCE = 0.5


def make_survival_scorer(name: str, *, times: ArrayLike | None = None) -> "SurvivalScorer":
    """Make a scorer for ``scoring=``; higher is better.

    A scorer never loses a fold. Where a fold's follow-up does not reach all of `times`, it
    narrows the window to what the fold supports; where a fold holds no pair to rank, the
    ranking scores are 0.5 for every model. Both raise an ``EvaluationWindowWarning``.
    Censoring is estimated on the scored rows.

    Parameters
    ----------
    name : {"concordance", "concordance_ipcw", "neg_integrated_brier", "cumulative_auc"}
        Harrell's or Uno's concordance of ``predict``, minus the integrated Brier score of
        the curves, or their mean cumulative/dynamic AUC (that of ``predict`` for a model
        without curves).
    times : array-like of shape (n_times,), default=None
        Times of the Brier score and the AUC. By default, 100 even steps from the 10th to the
        90th percentile of the scored event times. Uno's concordance takes the largest as
        its ``tau``; Harrell's does not use them.

    Returns
    -------
    callable
        ``scorer(estimator, X, y, sample_weight=None)``. It can be pickled, and put in a
        dict with others. Under metadata routing it requests ``sample_weight``, unless
        ``scorer.set_score_request(sample_weight=False)`` is called.

    Examples
    --------
    >>> from sklearn.model_selection import cross_val_score
    >>> from sksurv.datasets import load_gbsg2
    >>> from skinterp import RidgeCox, tabular_pipeline
    >>> from skinterp.metrics import make_survival_scorer
    >>> X, y = load_gbsg2()
    >>> scorer = make_survival_scorer("neg_integrated_brier", times=range(365, 1826, 73))
    >>> cross_val_score(tabular_pipeline(RidgeCox(10)), X, y, scoring=scorer).shape
    (5,)
    """
    check_choice("name", name, _SCORES)
    return SurvivalScorer(name, None if times is None else np.unique(check_times(times)).tolist())


class SurvivalScorer:
    """What `make_survival_scorer` returns. It holds plain values, so that it can be saved."""

    def __init__(self, name: str, times: list[float] | None) -> None:
        self.name = name
        self.times = times
        self.weight_request: bool | str | None = True

    def __call__(
        self, estimator: Any, X: Any, y: Any, sample_weight: ArrayLike | None = None
    ) -> float:
        """Score a fitted estimator on some rows."""
        outcome, weight = read_outcome(y, sample_weight)
        times = None if self.times is None else np.array(self.times)
        return _SCORES[self.name](*unwrap(estimator, X), outcome, weight, times)

    def set_score_request(self, *, sample_weight: bool | str | None) -> "SurvivalScorer":
        """Say whether, or under which name, metadata routing passes weights to this scorer."""
        self.weight_request = sample_weight
        return self

    def get_metadata_routing(self) -> MetadataRequest:
        """Tell scikit-learn what to route here."""
        request = MetadataRequest(owner=self)
        request.score.add_request(param="sample_weight", alias=self.weight_request)
        return request

    def _accept_sample_weight(self) -> bool:
        # Without routing, scikit-learn asks this of each scorer in a dict.
        return True

    def __repr__(self) -> str:
        if self.times is None:
            return f"make_survival_scorer({self.name!r})"
        times = np.array2string(np.array(self.times), threshold=6, edgeitems=2, separator=", ")
        return f"make_survival_scorer({self.name!r}, times={times})"


def _harrell(model: Any, X: Any, outcome: Outcome, weight: Floats, times: Floats | None) -> float:
    risk = predict_risk(model, X)
    if not leads_a_pair(outcome, weight).any():
        return _chance()
    return concordance_index(outcome, risk, sample_weight=weight)


def _uno(model: Any, X: Any, outcome: Outcome, weight: Floats, times: Floats | None) -> float:
    risk = predict_risk(model, X)
    tau = None if times is None else float(times[-1])
    first = outcome.time[leads_a_pair(outcome, weight)].min(initial=np.inf)
    if first >= (np.inf if tau is None else tau):
        return _chance()
    return concordance_index_ipcw(outcome, risk, tau=tau, sample_weight=weight)


def _brier(model: Any, X: Any, outcome: Outcome, weight: Floats, times: Floats | None) -> float:
    curves = model_curves(model, X)
    window = find_window(outcome, weight)
    if times is not None:
        times = _narrow(times, window)
    elif (outcome.event & (weight > 0) & (outcome.time < window.stop)).any():
        times = snap(default_times(outcome, weight, window), curves.times)
    else:
        _warn(
            "The scored rows hold no event before the end of their follow-up, so the window was "
            "taken from their follow-up times."
        )
        as_events = Outcome(outcome.time.clip(max=window.last), np.ones_like(outcome.event))
        times = snap(default_times(as_events, weight, window), curves.times)
    return -integrated_brier_score(outcome, curves, times, sample_weight=weight)


def _auc(model: Any, X: Any, outcome: Outcome, weight: Floats, times: Floats | None) -> float:
    has_curves = hasattr(model, "predict_survival_function")
    risk: Any = model_curves(model, X) if has_curves else predict_risk(model, X)
    window = find_window(outcome, weight, needs_pairs=True)
    if window.is_empty:
        return _chance()
    if times is not None:
        times = _narrow(times, window)
    else:
        times = default_times(outcome, weight, window)
        times = snap(times, risk.times) if has_curves else times
    return cumulative_dynamic_auc(outcome, risk, times, sample_weight=weight)[1]


def predict_risk(model: Any, X: Any) -> Floats:
    """Return the ranking by a model that is not wrapped; higher means an earlier event."""
    prediction = np.asarray(model.predict(X))
    # Some of scikit-survival's models predict a time, and say so by this attribute alone.
    return prediction if getattr(model, "_predict_risk_score", True) else -prediction


def _narrow(times: Floats, window: Window) -> Floats:
    narrowed = window.narrow(times)
    if not np.array_equal(narrowed, times):
        _warn(
            f"The scored rows do not support all times from {times[0]:g} to {times[-1]:g}, so "
            f"the window was narrowed to {narrowed[0]:g} to {narrowed[-1]:g}."
        )
    return narrowed


def _chance() -> float:
    _warn("The scored rows hold no pair that can be ranked, so every model scores 0.5 on them.")
    return _CHANCE


def _warn(message: str) -> None:
    warnings.warn(message, EvaluationWindowWarning, stacklevel=5)


_SCORES = {
    "concordance": _harrell,
    "concordance_ipcw": _uno,
    "neg_integrated_brier": _brier,
    "cumulative_auc": _auc,
}
