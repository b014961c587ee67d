"""Outcomes as the losses see them: a few numbers per row, whatever the number of anchors."""

from typing import Any, NamedTuple

import numpy as np

from skinterp._data._checks import Floats
from skinterp._data._outcome import Outcome
from skinterp._data._product_limit import kaplan_meier, step_values


class Labels(NamedTuple):
    """Arrays of shape (n_rows,) or, in a batch, tensors of shape (n_members, n_rows, 1).

    Attributes
    ----------
    interval
        The interval in which follow-up ends, counted from 0.
    fraction
        The part of that interval that was observed.
    event
        1 for an event and 0 for a censoring.
    weight
        The case weight. Rows that only fill up a batch have 0.
    """

    interval: Any
    fraction: Any
    event: Any
    weight: Any


def interval_labels(outcome: Outcome, weight: Floats, anchors: Floats) -> Labels:
    """Place each time in ``(previous anchor, anchor]``; the first interval includes time 0.

    Whoever is followed past the last anchor is censored there.
    """
    time = np.minimum(outcome.time, anchors[-1])
    edges = np.append(0.0, anchors)
    interval = np.searchsorted(anchors, time)
    fraction = (time - edges[interval]) / np.diff(edges)[interval]
    event = outcome.event & (outcome.time <= anchors[-1])
    censored_first = (interval == 0) & ~event
    fraction[censored_first] += _share_at_zero(outcome, weight, anchors[0]) * (
        1 - fraction[censored_first]
    )
    return Labels(interval, fraction, event.astype(np.float64), weight)


def rank_labels(outcome: Outcome, weight: Floats) -> Labels:
    """Give each distinct time an interval of its own."""
    rank = np.unique(outcome.time, return_inverse=True)[1]
    return Labels(rank, np.ones(len(rank)), outcome.event.astype(np.float64), weight)


def _share_at_zero(outcome: Outcome, weight: Floats, first_anchor: float) -> float:
    """Return the part of the first interval's hazard that falls at time 0 itself.

    Where times are completed years it is large, and whoever is censored has lived through it.
    """
    at_zero, at_anchor = step_values(*kaplan_meier(outcome, weight), [0, first_anchor])
    return float(np.log(at_zero) / np.log(at_anchor)) if at_anchor > 0 and at_zero < 1 else 0.0
