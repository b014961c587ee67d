"""The curve at which training starts, and the smooth ways in which a network may bend it."""

import numpy as np

from skinterp._data._checks import Floats
from skinterp._data._outcome import Outcome
from skinterp._data._product_limit import kaplan_meier, step_values
from skinterp.neural._labels import Labels

# An interval without events needs a finite logit. Summed over the most anchors allowed,
# this floor moves a curve by 1e-5.
_SMALLEST_HAZARD = 1e-9


def starting_hazard(outcome: Outcome, weight: Floats, anchors: Floats) -> Floats:
    """Return the Kaplan-Meier chance of an event in each interval, strictly inside (0, 1)."""
    times, survival = kaplan_meier(outcome, weight)
    if survival[-1] == 0:
        # No finite output gives a survival of 0, so half a subject outlives the last events.
        last_events = weight[outcome.time == times[-1]].sum()
        survival[-1] = np.append(1.0, survival)[-2] * 0.5 / max(last_events, 1.0)
    after = step_values(times, survival, anchors)
    hazard = 1 - after / np.append(1.0, after[:-1])
    return np.clip(hazard, _SMALLEST_HAZARD, 1 - _SMALLEST_HAZARD)


def cosine_basis(labels: Labels, n_intervals: int, n_terms: int) -> Floats:
    """Return damped cosines over event-rank time, of shape (n_terms, n_intervals).

    Event-rank time u runs from 0 to 1 with the share of the events that have happened, so
    the basis is finest where the data are. Term j is the mean of cos(pi j u) / (1 + j) over
    each interval, which makes a coarse grid and a fine one describe the same functions.
    """
    events = np.bincount(labels.interval, labels.weight * labels.event, minlength=n_intervals)
    width = events / events.sum()
    middle = np.cumsum(width) - width / 2
    order = np.arange(n_terms)[:, None]
    return np.cos(np.pi * order * middle) * np.sinc(order * width / 2) / (1 + order)
