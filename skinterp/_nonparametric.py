"""Product-limit estimates of the time to the event and of the time to censoring."""

import numpy as np
from numpy.typing import ArrayLike

from skinterp._checks import Floats
from skinterp._outcome import Outcome
from skinterp._risk_sets import risk_table


def kaplan_meier(outcome: Outcome, weight: Floats) -> tuple[Floats, Floats]:
    """Return the distinct times, and the Kaplan-Meier survival at each."""
    table = risk_table(outcome, weight)
    later = np.append(table.at_risk[1:], 0.0)
    return table.times, _product_limit(table.events, later + table.censored)


def censoring_survival(outcome: Outcome, weight: Floats) -> tuple[Floats, Floats]:
    """Return the distinct times, and G, the chance of being uncensored past each.

    At a tie, events leave the risk set before censorings.
    """
    table = risk_table(outcome, weight)
    return table.times, _product_limit(table.censored, np.append(table.at_risk[1:], 0.0))


def step_values(times: Floats, values: Floats, at: ArrayLike, *, before: bool = False) -> Floats:
    """Read a product-limit estimate at, or just before, some times."""
    steps = np.searchsorted(times, np.asarray(at), side="left" if before else "right")
    return np.append(1.0, values)[steps]


def _product_limit(leaving: Floats, staying: Floats) -> Floats:
    # Built from those who stay, so that it is exactly 0 when nobody does, whatever the weights.
    kept: Floats = np.divide(
        staying, staying + leaving, out=np.ones_like(staying), where=leaving > 0
    )
    return np.cumprod(kept, dtype=np.float64)
