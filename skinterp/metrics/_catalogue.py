"""Which scores the scorers and `at_horizon` offer, and how each calls its one computation."""

from collections.abc import Callable

import numpy as np

from skinterp._checks import read_risks
from skinterp.metrics._auc import auc_over_time
from skinterp.metrics._brier import brier_over_time, skill
from skinterp.metrics._calibration import observed_over_expected
from skinterp.metrics._concordance import risk_since_entry
from skinterp.metrics._fold import Fold, or_chance
from skinterp.metrics._horizon import Horizon
from skinterp.metrics._pairs import harrell, uno
from skinterp.metrics._predictions import predict_risk, read_ranking
from skinterp.metrics._score import Score, undefined
from skinterp.metrics._slope import calibration_slope
from skinterp.metrics._smooth import hazard_slope


def _harrell_of(fold: Fold) -> float:
    focused = fold.outcome.focus(fold.cause)
    risk = read_ranking(fold.ranking(), focused, fold.cause)
    return or_chance(harrell(focused, fold.weight, risk))


def _uno_of(fold: Fold) -> float:
    rows, tau = fold.rows, None if fold.asked_times is None else float(fold.asked_times[-1])
    # On the age scale, `predict` leaves out the age at entry, which the curves bring in.
    if rows.entry is not None and fold.curves is not None:
        risk = risk_since_entry(fold.curves, rows, tau)
    else:
        risk = read_ranking(fold.ranking(), rows.outcome, rows.cause)
    return or_chance(uno(rows, risk, rows.outcome.time < (np.inf if tau is None else tau)))


def _brier_of(fold: Fold) -> float:
    window = fold.rows.window()
    window.check(times := fold.times(window))
    return -brier_over_time(fold.rows, fold.survival(times), times)[0].value


def _auc_of(fold: Fold) -> float:
    rows, by_curves = fold.rows, fold.curves is not None
    if (window := rows.window(needs_pairs=True)).is_empty:
        return or_chance(undefined("no usable time"))
    times = fold.times(window)
    if by_curves:
        values = fold.survival(times)
    else:
        values = read_risks(predict_risk(fold.model, fold.X), len(rows))
    return or_chance(auc_over_time(rows, values, times, is_survival=by_curves)[0])


SCORERS: dict[str, Callable[[Fold], float]] = {
    "concordance": _harrell_of,
    "concordance_ipcw": _uno_of,
    "neg_integrated_brier": _brier_of,
    "cumulative_auc": _auc_of,
}


def _auc_at(at: Horizon) -> Score:
    return auc_over_time(at.rows, at.risk, np.array([at.time]), at.fold, influence=at.influence)[0]


def _uno_at(at: Horizon) -> Score:
    return uno(at.rows, at.risk, at.passed, at.fold, influence=at.influence)


def _ratio_at(at: Horizon) -> Score:
    return observed_over_expected(at.rows, at.risk, at.time, influence=at.influence)


def _logistic_slope_at(at: Horizon) -> Score:
    return calibration_slope(at.rows, at.risk, at.time, at.fold, influence=at.influence)


def _hazard_slope_at(at: Horizon) -> Score:
    return hazard_slope(at.rows, at.risk, at.survival, at.time, at.fold, influence=at.influence)


# Each score's name in plots, and its computation.
HORIZON_SCORES: dict[str, tuple[str, Callable[[Horizon], Score]]] = {
    "brier": ("Brier score", lambda at: at.brier),
    "ipa": ("IPA", lambda at: skill(at.brier, at.null_brier)),
    "auc": ("AUC", _auc_at),
    "concordance_ipcw": ("Uno's concordance", _uno_at),
    "observed_over_expected": ("Observed / expected", _ratio_at),
    "calibration_slope": ("Calibration slope", _logistic_slope_at),
    "hazard_slope": ("Hazard slope", _hazard_slope_at),
    "ici": ("ICI", lambda at: at.errors[0]),
    "e50": ("E50", lambda at: at.errors[1]),
    "e90": ("E90", lambda at: at.errors[2]),
}
HORIZON_LABELS = {name: label for name, (label, _) in HORIZON_SCORES.items()}


def horizon_score(name: str, at: Horizon) -> Score:
    """Return one of `HORIZON_SCORES`."""
    if at.rows.censoring.exhausted_at <= at.time:
        return undefined("follow-up ends before the horizon")
    if name != "brier" and not at.rows.weight[at.rows.outcome.event & at.passed].any():
        return undefined("no event by the horizon")
    return HORIZON_SCORES[name][1](at)
