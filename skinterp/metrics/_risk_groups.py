"""Groups of similar risk, each of which is followed up to some time."""

import numpy as np

from skinterp._outcome._record import Outcome
from skinterp._outcome._times import weighted_quantile
from skinterp._utils._arguments import Floats, Ints, check_number
from skinterp.metrics._ranks import rank_risks


def risk_groups(
    outcome: Outcome, weight: Floats, risk: Floats, time: float, n_bins: int
) -> list[Ints]:
    """Split rows of positive weight by quantiles of risk; one that ends early joins the next."""
    check_number("n_bins", n_bins, low=1, integer=True)
    rank = rank_risks(risk).astype(np.float64)
    edges = weighted_quantile(rank, weight, np.arange(1, n_bins) / n_bins)
    bins = np.searchsorted(edges, rank)
    groups: list[Ints] = []
    waiting = np.empty(0, dtype=np.intp)
    # From the top down, as it is the groups at high risk that run out of subjects.
    for label in np.unique(bins)[::-1]:
        waiting = np.append(waiting, np.flatnonzero(bins == label))
        if _is_followed(outcome[waiting], time):
            groups.append(waiting)
            waiting = waiting[:0]
    return [np.append(groups[-1], waiting), *groups[-2::-1]] if groups else [waiting]


def _is_followed(outcome: Outcome, time: float) -> bool:
    """Whether the Kaplan-Meier curve reaches `time`, or has fallen to 0 before it."""
    end = outcome.time.max()
    return bool(end >= time or outcome.ended[outcome.time == end].all())
