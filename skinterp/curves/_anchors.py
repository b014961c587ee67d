"""Where a curve is pinned in time."""

import warnings
from typing import Any

import numpy as np

from skinterp._data._checks import Floats, check_choice, check_number, check_times
from skinterp._data._outcome import Outcome
from skinterp._data._times import ROUNDING, snap, weighted_quantile

RULES = ("quantile", "uniform")


def choose_anchors(
    outcome: Outcome, weight: Floats, n_anchors: Any, anchors: Any, end: float | None = None
) -> Floats:
    """Return positive, increasing times; fewer than asked remain where they are tied.

    ``"quantile"`` gives every interval the same share of the events and ends at the last
    event. ``"uniform"`` divides the whole follow-up evenly. An array is used as given, and
    `n_anchors` is then not read. None lies past `end`, by default the end of follow-up: a
    value held from there would pass for a prediction, and switch off the tail.
    """
    observed = np.unique(outcome.time[weight > 0])
    end = observed[-1] if end is None else end
    if isinstance(anchors, str):
        times = _by_rule(outcome, weight, observed, n_anchors, anchors)
        return np.unique(times.clip(max=end))
    times = _given_anchors(anchors)
    if times[-1] > end * (1 + ROUNDING):
        warnings.warn(
            f"anchors run to {times[-1]:g}, but follow-up ends at {end:g}. The later ones were "
            "moved there, and extrapolation decides the curve beyond.",
            stacklevel=3,
        )
    return np.unique(times.clip(max=end))


def _by_rule(
    outcome: Outcome, weight: Floats, observed: Floats, n_anchors: Any, anchors: str
) -> Floats:
    check_choice("anchors", anchors, RULES)
    check_number("n_anchors", n_anchors, low=1, integer=True)
    levels = np.arange(1, n_anchors + 1) / n_anchors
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
