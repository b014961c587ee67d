"""The infinitesimal jackknife error of Aalen and Johansen's incidence, at all times at once.

A row's influence on the incidence ``F(t)`` is ``A(t) - F(t) B(t)``. While the row is at risk, A
and B fall along two curves that all rows share; then they jump, if it ends in an event, and stay.
So between two entries or exits of its rows, a unit has ``(A, B) = constant - mass * fall(t)``,
with `mass` its weight at risk, and each sum of products over the units is a few running sums.

Source of the method, though not of the running sums: the manual of R survival's
``residuals.survfit``.
"""

import numpy as np

from skinterp._outcome._record import Outcome
from skinterp._outcome._risk_sets import RiskSets, risk_table
from skinterp._utils._arguments import Floats
from skinterp.inference._sampling import Sampling
from skinterp.inference._shared import sum_over_spans


def incidence_error(
    outcome: Outcome, weight: Floats, sampling: Sampling, survival: Floats, incidence: Floats
) -> tuple[Floats, Floats]:
    """Return the error, and the effective number of units observed, at each distinct time."""
    table, sets = risk_table(outcome, weight), RiskSets(outcome)
    size, last = len(table.times), sets.stop - 1
    before, left = np.append(1.0, survival[:-1]), table.staying + table.censored
    # What one more event adds to (A, B): as an event of any cause, and as one of this cause.
    of_any = np.array([incidence, np.ones(size)]) / np.where(left > 0, left, np.inf)
    of_cause = np.array([before / table.at_risk, np.zeros(size)])
    expected = (of_any * (table.events + table.competing) + of_cause * table.events) / table.at_risk
    fall = np.cumsum(np.column_stack([np.zeros(2), expected]), axis=1)
    jump = of_any[:, last] * outcome.ended + of_cause[:, last] * outcome.event

    unit = np.tile(np.arange(len(outcome)) if sampling.unit is None else sampling.unit, 2)
    start, ones = np.append(sets.first, last), np.ones(len(outcome))
    entries, exits = [*fall[:, sets.first], ones], [*(jump - fall[:, sets.stop]), -ones]
    order = np.argsort(unit * size + start, kind="stable")
    unit, start = unit[order], start[order]
    changes = (np.hstack([entries, exits]) * np.tile(sampling.multiplier, 2))[:, order]
    running = np.cumsum(changes, axis=1)
    *constant, mass = running - (running - changes)[:, np.searchsorted(unit, unit)]
    stop = np.append(np.where(unit[1:] == unit[:-1], start[1:], size), size)

    def summed(values: Floats) -> Floats:
        return sum_over_spans(start, stop, values, size)

    squared_mass, moments = summed(mass**2), [summed(mass * each) for each in constant]

    def products(i: int, j: int) -> Floats:
        total: Floats = (
            summed(constant[i] * constant[j])
            - fall[i, 1:] * moments[j]
            - fall[j, 1:] * moments[i]
            + fall[i, 1:] * fall[j, 1:] * squared_mass
        )
        return total

    variance = products(0, 0) - 2 * incidence * products(0, 1) + incidence**2 * products(1, 1)
    # Kish's size of the risk set; whoever had another cause is known to be free of this one too.
    leaving = order >= len(outcome)
    squares = squared_mass + np.bincount(
        start, leaving * ((mass - changes[2]) ** 2 - mass**2), size
    )
    observed = table.at_risk**2 / (squares * before).clip(1e-300)
    return np.sqrt(np.where(incidence > 0, variance.clip(0), 0.0)), observed
