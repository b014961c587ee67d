"""Scorers for scikit-learn's searches, which give a number for every fold."""

import warnings
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils.metadata_routing import MetadataRequest

from skinterp._data._checks import Floats, check_choice, check_times
from skinterp._data._migration import Migrating
from skinterp._data._outcome import Outcome, spell_code
from skinterp._data._times import snap
from skinterp._wrappers import model_curves, unwrap
from skinterp.curves import SurvivalCurves
from skinterp.exceptions import EvaluationWindowWarning
from skinterp.metrics._auc import auc_over_time
from skinterp.metrics._brier import brier_over_time
from skinterp.metrics._concordance import ranking_since_entry
from skinterp.metrics._follow_up import FollowUp, resolve_cause
from skinterp.metrics._inputs import read_outcome, read_risks
from skinterp.metrics._pairs import harrell, uno
from skinterp.metrics._plausibility import warn_if_subjects_split
from skinterp.metrics._predictions import (
    model_ranking,
    predict_risk,
    read_ranking,
    refuse_strata,
    survival_of,
)
from skinterp.metrics._score import Score
from skinterp.metrics._window import Window, default_times

_CHANCE = 0.5


def make_survival_scorer(
    name: str, *, times: ArrayLike | None = None, cause: Any = None
) -> "SurvivalScorer":
    """Make a scorer for ``scoring=``; higher is better.

    A scorer never loses a fold. Where a fold's follow-up does not reach all of `times`, it
    narrows the window to what the fold supports; where a fold holds no pair to rank, the
    ranking scores are 0.5 for every model. Both raise an ``EvaluationWindowWarning``.
    Censoring is estimated on the scored rows. With entry times, all but Harrell's concordance
    count time from entry; with (start, stop] rows, only Harrell's is defined.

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
    cause : str or int, default=None
        With competing causes, the one to score. None is the first, or the one that a
        ``FineGray`` model knows. Other causes than that of ``predict`` are ranked by the time
        that the curves lose to them.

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
    grid = None if times is None else np.unique(check_times(times)).tolist()
    return SurvivalScorer(name, grid, None if cause is None else spell_code(cause))


class SurvivalScorer(Migrating):
    """What `make_survival_scorer` returns. It holds plain values, so that it can be saved."""

    def __init__(self, name: str, times: list[float] | None, cause: str | None = None) -> None:
        self.name = name
        self.times = times
        self.cause = cause
        self.weight_request: bool | str | None = True

    def __call__(
        self, estimator: Any, X: Any, y: Any, sample_weight: ArrayLike | None = None
    ) -> float:
        """Score a fitted estimator on some rows."""
        outcome, weight = read_outcome(y, sample_weight)
        times = None if self.times is None else np.array(self.times)
        return _SCORES[self.name](_Fold(*unwrap(estimator, X), outcome, weight, self.cause, times))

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
        arguments = [repr(self.name)]
        if self.times is not None:
            times = np.array2string(np.array(self.times), threshold=6, edgeitems=2, separator=", ")
            arguments.append(f"times={times}")
        if self.cause is not None:
            arguments.append(f"cause={self.cause!r}")
        return f"make_survival_scorer({', '.join(arguments)})"


@dataclass
class _Fold:
    """A model that is not wrapped, and the rows on which it is scored."""

    model: Any
    X: Any
    outcome: Outcome
    weight: Floats
    asked_cause: str | None
    times: Floats | None

    @cached_property
    def curves(self) -> SurvivalCurves | None:
        return model_curves(self.model, self.X) if _has_curves(self.model) else None

    @cached_property
    def cause(self) -> str | None:
        return resolve_cause(self.outcome, self.asked_cause, self._curves_if_causes)

    @cached_property
    def rows(self) -> FollowUp:
        return FollowUp(self.outcome, self.weight, self.cause, self.times)

    def ranking(self) -> Any:
        return model_ranking(self.model, self.X, self._curves_if_causes, self.cause)

    @property
    def _curves_if_causes(self) -> SurvivalCurves | None:
        # Only our own models know causes, and their curves cost nothing until they are read.
        return self.curves if self.outcome.causes and hasattr(self.model, "_curves") else None


def _harrell(fold: _Fold) -> float:
    warn_if_subjects_split(fold.outcome)
    focused = fold.outcome.focus(fold.cause)
    return _or_chance(
        harrell(focused, fold.weight, read_ranking(fold.ranking(), focused, fold.cause))
    )


def _uno(fold: _Fold) -> float:
    rows, tau = fold.rows, None if fold.times is None else float(fold.times[-1])
    # On the age scale, `predict` leaves out the age at entry, which the curves bring in.
    by_curves = rows.entry is not None and rows.outcome.stratum is None and fold.curves is not None
    risk = ranking_since_entry(
        fold.curves if by_curves else fold.ranking(), rows, tau, lenient=True
    )
    return _or_chance(uno(rows, risk, rows.outcome.time < (np.inf if tau is None else tau)))


def _brier(fold: _Fold) -> float:
    rows = fold.rows
    refuse_strata(rows.outcome)
    curves = model_curves(fold.model, fold.X) if fold.curves is None else fold.curves
    outcome, window = rows.outcome, rows.window()
    if fold.times is not None:
        times = _narrow(fold.times, window)
    else:
        if not (outcome.event & (rows.weight > 0) & (outcome.time < window.stop)).any():
            _warn(
                "The scored rows hold no event before the end of their follow-up, so the window "
                "was taken from their follow-up times."
            )
            outcome = Outcome(outcome.time.clip(max=window.last), np.ones_like(outcome.event))
        times = snap(default_times(outcome, rows.weight, window), curves.times)
    window.check(times)
    survival = survival_of(curves, rows, times, asked=False, lenient=True)
    return -brier_over_time(rows, survival, times)[0].value


def _auc(fold: _Fold) -> float:
    rows = fold.rows
    # Within a stratum, the curves of a Cox-type model are in the order of its `predict`.
    curves = fold.curves if rows.outcome.stratum is None else None
    window = rows.window(needs_pairs=True)
    if window.is_empty:
        return _chance()
    if fold.times is not None:
        times = _narrow(fold.times, window)
    else:
        times = default_times(rows.outcome, rows.weight, window)
        times = times if curves is None else snap(times, curves.times)
    if curves is None:
        values = read_risks(predict_risk(fold.model, fold.X), len(rows))
    else:
        values = survival_of(curves, rows, times, asked=False, lenient=True)
    return _or_chance(auc_over_time(rows, values, times, is_survival=curves is not None)[0])


def _has_curves(model: Any) -> bool:
    """Whether a model gives curves; scikit-survival's keep the method when set up without."""
    if type(model).__module__.startswith("sksurv.") and (
        getattr(model, "low_memory", False)
        or not getattr(model, "fit_baseline_model", True)
        or getattr(model, "loss", "coxph") != "coxph"
    ):
        return False
    return hasattr(model, "predict_survival_function")


def _or_chance(score: Score) -> float:
    return score.value if score.reason is None else _chance()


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
