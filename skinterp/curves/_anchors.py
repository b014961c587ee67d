"""Where a curve is pinned in time."""

from typing import Any

import numpy as np

from skinterp._outcome._record import Outcome
from skinterp._outcome._risk_sets import risk_table
from skinterp._outcome._times import ROUNDING, TIED_TIMES, snap, weighted_quantile
from skinterp._utils._arguments import Floats, Ints, check_choice, check_number, check_times
from skinterp._utils._warnings import warn

RULES = ("quantile", "uniform")
# The rows at risk from which a cohort's curve is known well enough to call a gap in it too wide.
_WELL_KNOWN = 100
_MOST_KEPT, _THINNED = 4000, 1000


def choose_anchors(
    outcome: Outcome, weight: Floats, n_anchors: Any, anchors: Any, end: float | None = None
) -> Floats:
    """Return positive, increasing times; fewer than asked only if there are no more event times.

    ``"quantile"`` gives every interval the same share of the events, of any cause, and ends at
    the last event; see `_by_events` for where that fails. ``"uniform"`` divides the whole
    follow-up evenly. An array is used as given, and `n_anchors` is then not read. None lies
    past `end`, by default the end of follow-up: a value held from there would pass for a
    prediction, and switch off the tail. Where everyone enters late, the earliest entry is the
    first anchor, so that no curve falls before anyone is at risk.
    """
    outcome, weight = outcome[weight > 0].any_cause(), weight[weight > 0]
    end = outcome.time.max() if end is None else end
    origin = earliest_entry(outcome, weight)
    if isinstance(anchors, str):
        check_choice("anchors", anchors, RULES)
        check_number("n_anchors", n_anchors, low=1, integer=True)
        rule = _evenly if anchors == "uniform" else _by_events
        times = rule(outcome, weight, n_anchors)
        if n_anchors > 1 and is_late(origin, times[0]):
            times = rule(outcome, weight, n_anchors - 1)
            return np.unique(np.append(origin, times).clip(max=end))
    else:
        times = _given_anchors(anchors)
        if times[-1] > end * (1 + TIED_TIMES):
            warn(
                f"anchors run to {times[-1]:g}, but follow-up ends at {end:g}. The later ones "
                "were moved there, which is where the curves end."
            )
    if is_late(origin, times[0]):
        times = np.append(origin, times)
    return np.unique(times.clip(max=end))


def earliest_entry(outcome: Outcome, weight: Floats) -> float:
    """Return the time from which anyone is at risk."""
    return 0.0 if outcome.entry is None else float(outcome.entry[weight > 0].min())


def is_late(origin: float, first_anchor: float) -> bool:
    """Tell whether enough of the first interval passes before `origin` to give that an anchor."""
    return first_anchor / 20 < origin < first_anchor * (1 - TIED_TIMES)


def _evenly(outcome: Outcome, weight: Floats, n_anchors: int) -> Floats:
    observed, origin = np.unique(outcome.time), earliest_entry(outcome, weight)
    levels = np.arange(1, n_anchors + 1) / n_anchors
    return snap(origin + levels * (observed[-1] - origin), observed)


def _by_events(outcome: Outcome, weight: Floats, n_anchors: int) -> Floats:
    """Return quantiles of the event times, unless ties merge some or they leave a wide gap.

    Then the anchors are spread by events and by cumulative hazard together, so that no
    interval hides more than three times its share of either.
    """
    table = risk_table(outcome, weight)
    counted = (table.events > 0) & (table.times > 0)
    times, events, at_risk = table.times[counted], table.events[counted], table.at_risk[counted]
    if len(times) <= n_anchors:
        # With every event at time 0 there is no positive quantile, but there is follow-up.
        return times if len(times) else table.times[-1:]
    levels = np.arange(1, n_anchors + 1) / n_anchors
    quantiles = np.unique(weighted_quantile(outcome.time, weight * outcome.event, levels))
    quantiles = quantiles[quantiles > 0]
    if len(quantiles) == n_anchors:
        known = np.append(0.0, np.cumsum(events / at_risk * (at_risk >= _WELL_KNOWN)))
        places = np.searchsorted(times, quantiles)
        hidden = known[places] - known[np.append(0, places[:-1] + 1)]
        if n_anchors < 10 or hidden.max() <= max(9 / n_anchors, 0.3, 2 * known[-1] / n_anchors):
            return quantiles
    # The last few rows at risk would otherwise draw anchors to their noise.
    hazard = events / np.maximum(at_risk, table.at_risk.max() / 50)
    # Ties make the early intervals exact; without them, those need more of the anchors.
    emphasis = 1 if len(quantiles) < n_anchors else 2
    return times[_spread(emphasis * events / events.sum() + hazard / hazard.sum(), n_anchors)]


def _spread(mass: Floats, n_picks: int) -> Ints:
    """Pick positions, the last among them, that leave the least mass between any two."""
    before = np.append(0.0, np.cumsum(mass))

    def sweep(gap: float) -> list[int]:
        # Backwards, as the last is fixed. The margin keeps equal drops equal after rounding.
        picks = [len(mass) - 1]
        while len(picks) <= n_picks and (floor := before[picks[-1]] - gap) > ROUNDING:
            picks.append(int(before.searchsorted(floor - ROUNDING)) - 1)
        return picks

    low, high = 0.0, before[-1] / n_picks
    for _ in range(12):
        middle = (low + high) / 2
        low, high = (low, middle) if len(sweep(middle)) <= n_picks else (middle, high)
    picks = np.array(sweep(high)[:n_picks])
    unused = np.delete(np.arange(len(mass)), picks)
    heaviest = unused[np.argsort(-mass[unused].round(12), kind="stable")]
    return np.union1d(picks, heaviest[: n_picks - len(picks)])


def nearest_anchors(own: Floats, wanted: Floats) -> Floats:
    """Return those of a model's own anchors that lie nearest the wanted ones."""
    if len(own) == 1:
        return own
    midpoints = (own[:-1] + own[1:]) / 2
    return own[np.unique(np.searchsorted(midpoints, snap(wanted, midpoints)))]


def thin_anchors(own: Floats, outcome: Outcome, weight: Floats) -> Floats:
    """Cut an anchor per training row down to one per thousandth of the events, and both ends."""
    if len(own) <= _MOST_KEPT:
        return own
    wanted = choose_anchors(outcome, weight, _THINNED, "quantile", own[-1])
    return np.union1d(nearest_anchors(own, wanted), own[[0, -1]])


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
