"""Product-limit estimates of the time to the event, of each cause, and of the time to censoring.

With ``n`` the weight at risk at a time, ``d`` that of its events and ``d_k`` that of cause k::

    S(t) = prod(1 - d / n)           Kaplan-Meier
    F_k(t) = sum(S(u-) * d_k / n)    Aalen-Johansen

over the times ``u <= t``. Source: the manual of R survival's ``survfit.formula``.
"""

import numpy as np
from numpy.typing import ArrayLike

from skinterp._outcome._record import Outcome
from skinterp._outcome._risk_sets import RiskTable, risk_table
from skinterp._utils._arguments import Floats


def kaplan_meier(outcome: Outcome, weight: Floats) -> tuple[Floats, Floats]:
    """Return the distinct times, and the chance of being free of every cause at each."""
    table = risk_table(outcome, weight)
    return table.times, _survival(table)


def cumulative_incidence(outcome: Outcome, weight: Floats) -> tuple[Floats, Floats]:
    """Return the distinct times, and Aalen and Johansen's chance of `outcome.event` by each."""
    table = risk_table(outcome, weight)
    survival = _survival(table)
    if outcome.competing is None:
        return table.times, 1 - survival
    ended = table.events + table.competing
    share = np.divide(table.events, ended, out=np.zeros_like(ended), where=ended > 0)
    return table.times, np.cumsum(-np.diff(survival, prepend=1.0) * share)


def censoring_survival(outcome: Outcome, weight: Floats) -> tuple[Floats, Floats]:
    """Return the distinct times, and G, the chance of being uncensored past each.

    At a tie, events of every cause leave the risk set before censorings.
    """
    table = risk_table(outcome, weight)
    return table.times, _product_limit(table.censored, table.staying)


def step_values(
    times: Floats, values: Floats, at: ArrayLike, *, before: bool = False, start: float = 1.0
) -> Floats:
    """Read a product-limit estimate at, or just before, some times; it begins at `start`."""
    steps = np.searchsorted(times, np.asarray(at), side="left" if before else "right")
    return np.append(start, values)[steps]


def _survival(table: RiskTable) -> Floats:
    return _product_limit(table.events + table.competing, table.staying + table.censored)


def _product_limit(leaving: Floats, staying: Floats) -> Floats:
    # Built from those who stay, so that it is exactly 0 when nobody does, whatever the weights.
    kept: Floats = np.divide(
        staying, staying + leaving, out=np.ones_like(staying), where=leaving > 0
    )
    return np.cumprod(kept, dtype=np.float64)
