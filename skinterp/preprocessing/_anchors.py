"""Where a curve is pinned in time."""

from typing import Any

import numpy as np

from skinterp._checks import Floats, check_choice, check_number, check_times
from skinterp._outcome import Outcome
from skinterp._risk_sets import snap, weighted_quantile

RULES = ("quantile", "uniform")


def choose_anchors(outcome: Outcome, weight: Floats, n_anchors: Any, anchors: Any) -> Floats:
    """Return positive, increasing times; fewer than asked remain where they are tied.

    ``"quantile"`` gives every interval the same share of the events and ends at the last
    event. ``"uniform"`` divides the whole follow-up evenly. An array is used as given, and
    `n_anchors` is then not read.
    """
    if not isinstance(anchors, str):
        return _given_anchors(anchors)
    check_choice("anchors", anchors, RULES)
    check_number("n_anchors", n_anchors, low=1, integer=True)
    levels = np.arange(1, n_anchors + 1) / n_anchors
    observed = np.unique(outcome.time[weight > 0])
    if anchors == "uniform":
        return snap(levels * observed[-1], observed)
    times = np.unique(weighted_quantile(outcome.time, weight * outcome.event, levels))
    # With every event at time 0 there is no positive quantile, but there is follow-up.
    return times[times > 0] if times[-1] > 0 else observed[-1:]


def nearest_anchors(own: Floats, wanted: Floats) -> Floats:
    """Return those of a model's own anchors that lie nearest the wanted ones."""
    if len(own) == 1:
        return own
    midpoints = (own[:-1] + own[1:]) / 2
    return own[np.unique(np.searchsorted(midpoints, snap(wanted, midpoints)))]


def _given_anchors(anchors: Any) -> Floats:
    if np.ndim(anchors) == 0:
        raise ValueError(
            f"anchors must be 'quantile', 'uniform' or an array of times; got {anchors!r}. "
            "A number of anchors goes in n_anchors."
        )
    times = np.unique(check_times(anchors, "anchors"))
    if times[-1] == 0:
        raise ValueError("anchors must hold at least one positive time; got only 0.")
    return times[times > 0]
