"""Where the training rows support a curve: up to its end, and not across a gap.

A curve *ends* at its last anchor, or at the end of follow-up if no event lies between the two.
A *gap* comes of late entry: an event in a tiny risk set, before most rows have entered. The
product-limit factor there, ``1 - events / at risk``, multiplies every later value, and rests on
a handful of rows. Survival conditional on a later time does not hold that factor.
"""

from dataclasses import dataclass, field, replace

import numpy as np

from skinterp._outcome._record import Outcome
from skinterp._outcome._risk_sets import RiskSets, risk_table
from skinterp._outcome._times import TIED_TIMES, weighted_quantile
from skinterp._utils._arguments import Floats, Ints

# A risk set is thin if it has at most _THIN rows, loses _LOST of them at once, and a later one
# is _GROWTH times as large.
_THIN, _LOST, _GROWTH = 10, 0.25, 20
_POOLED_POINTS = 32


@dataclass(frozen=True, eq=False)
class Support:
    """What the training rows of some curves can answer.

    Attributes
    ----------
    end : float
        Where the tail starts; ``inf`` if the model does not record it.
    gaps : ndarray
        Increasing times, from `thin_risk_sets`.
    stratum : str or None
        The name of the stratum, for messages.
    pooled : ndarray of shape (2, n_times) or None
        From `pooled_hazard`, so that strata which end apart can be ranked together.
    """

    end: float
    gaps: Floats = field(default_factory=lambda: np.zeros(0))
    stratum: str | None = None
    pooled: Floats | None = None


def curve_end(anchors: Floats, outcome: Outcome, weight: Floats) -> float:
    """Return the last anchor, or the end of follow-up if no event lies between the two."""
    time, ended = outcome.time[weight > 0], outcome.ended[weight > 0]
    if (time[ended] > anchors[-1] * (1 + TIED_TIMES)).any():
        return float(anchors[-1])
    return float(max(anchors[-1], time.max()))


def thin_risk_sets(outcome: Outcome, weight: Floats) -> Floats:
    """Return the times at which the events of a few early entrants would decide every curve."""
    if outcome.entry is None:
        return np.zeros(0)
    outcome, weight = outcome[weight > 0], weight[weight > 0]
    assert outcome.entry is not None
    table = risk_table(outcome, weight)
    ended, left = table.events + table.competing, table.staying + table.censored
    is_count = (weight % 1 == 0).all()
    n_rows = table.at_risk if is_count else RiskSets(outcome).at_risk(np.ones(len(weight)))
    growth = np.maximum.accumulate(table.at_risk[::-1])[::-1] / table.at_risk
    is_thin = (n_rows <= _THIN) & (ended >= _LOST * (1 - TIED_TIMES) * table.at_risk)
    # The oldest few often enter after the last risk set has emptied, as any last one may.
    bulk_entered = weighted_quantile(outcome.entry, weight, 0.95)
    is_emptied = (left <= 0) & ((table.times <= bulk_entered) | (growth >= 5))
    return table.times[(is_thin & (growth >= _GROWTH)) | is_emptied]


def thin_risk_sets_by_stratum(outcome: Outcome, weight: Floats) -> tuple[Ints, Floats]:
    """Return the stratum and time of each gap. Matched sets always empty, and have none."""
    stratum = np.zeros(len(weight), np.intp) if outcome.stratum is None else outcome.stratum
    found = {0: np.zeros(0)}
    if outcome.entry is not None:
        order = np.argsort(stratum, kind="stable")
        for rows in np.split(order, np.flatnonzero(np.diff(stratum[order])) + 1):
            if max(len(rows), weight[rows].sum()) > _THIN:
                found[stratum[rows[0]]] = thin_risk_sets(outcome[rows], weight[rows])
    return np.repeat(list(found), list(map(len, found.values()))), np.hstack(list(found.values()))


def censored_at(outcome: Outcome, gaps: Floats) -> Outcome:
    """Censor the events in the gaps, so that a product limit goes on past them."""
    kept = ~np.isin(outcome.time, gaps)
    cause = None if outcome.cause is None else outcome.cause * kept
    return replace(outcome, event=outcome.event & kept, cause=cause)


def pooled_hazard(outcome: Outcome, weight: Floats, log_risk: Floats) -> Floats:
    """Return some times and, in a second row, the cumulative baseline that all strata share best.

    It is Breslow's estimate in the model where each stratum multiplies one baseline, fitted by
    setting each multiple in turn to its observed over its expected events.
    """
    stratum = np.zeros(len(weight), np.intp) if outcome.stratum is None else outcome.stratum
    if outcome.competing is not None:  # In Fine and Gray's risk sets they stay to the end.
        ends = np.zeros(stratum.max() + 1)
        np.maximum.at(ends, stratum, outcome.time)
        outcome = replace(outcome, time=np.where(outcome.competing, ends[stratum], outcome.time))
    sets, events = RiskSets(outcome), weight * outcome.event
    risk, observed = weight * np.exp(log_risk - log_risk.max()), np.bincount(stratum, events)
    multiple, failed = np.ones(len(observed)), sets.leaving(events)
    one_event = events.sum() / max(np.count_nonzero(events), 1) or 1.0
    for _ in range(10):
        at_risk = sets.at_risk(risk * multiple[stratum])
        jumps = np.divide(failed, at_risk, out=np.zeros_like(failed), where=at_risk > 0)
        expected = np.bincount(stratum, risk * sets.while_at_risk(jumps))
        multiple = (observed + one_event) / (expected + one_event)
    levels = np.linspace(0, 1, _POOLED_POINTS + 1)
    times = np.union1d(levels * sets.times[-1], weighted_quantile(outcome.time, weight, levels))
    return np.stack([times, np.interp(times, sets.times, np.cumsum(jumps), left=0.0)])
