"""Inverse-probability-of-censoring weights, and each row's influence by way of them."""

from functools import cached_property

import numpy as np

from skinterp._outcome._product_limit import censoring_survival, step_values
from skinterp._outcome._record import Outcome
from skinterp._outcome._risk_sets import RiskSets
from skinterp._utils._arguments import Floats, Ints


class Censoring:
    """G, the chance of being uncensored, as some rows without entry times estimate it."""

    def __init__(self, outcome: Outcome, weight: Floats) -> None:
        self._outcome, self._weight = outcome, weight
        self.times, self.values = censoring_survival(outcome, weight)

    @property
    def exhausted_at(self) -> float:
        """The time from which G is 0, or infinity."""
        return float(self.times[-1]) if self.values[-1] == 0 else np.inf

    def of_ended(self, outcome: Outcome) -> Floats:
        """Return 1 / G(T-) for an event of any cause, and 0 for censored rows and where G is 0."""
        # In order, the search stays in the cache and is several times as fast.
        rows = np.flatnonzero(outcome.ended)
        rows = rows[np.argsort(outcome.time[rows])]
        chance = np.zeros(len(outcome))
        chance[rows] = step_values(self.times, self.values, outcome.time[rows], before=True)
        return np.divide(1.0, chance, out=chance, where=chance > 0)

    def of_survivors(self, times: Floats) -> Floats:
        """Return 1 / G(t), the weight of a subject who is still at risk after each time."""
        return 1 / step_values(self.times, self.values, times)

    def influence(
        self, by_ended: Floats, times: Floats | None = None, by_survivors: Floats | None = None
    ) -> Floats:
        """Return the influence that each of the rows behind G has on a score by way of it.

        The arguments are the score's derivatives by the log of each event's weight 1 / G(T-),
        and by the log of the survivors' weight 1 / G(t) at each of `times`.
        """
        steps, step, per_exposed, per_staying = self._factors
        # A censoring at one step raises the weights of all later events and survivors.
        pull = np.append(np.bincount(step, by_ended)[1:], 0.0)
        if times is not None:
            reached = np.searchsorted(steps, times, side="right")
            pull += np.bincount(reached, by_survivors, minlength=len(steps) + 1)[1:]
        pull = np.cumsum(pull[::-1])[::-1]
        # -log G sums log(exposed / staying) over the steps.
        by_staying = np.append(0.0, np.cumsum(pull * (per_exposed - per_staying)))
        by_leaving = ~self._outcome.ended * (pull * per_exposed)[step]
        return self._weight * (by_staying[step] + by_leaving)

    @cached_property
    def _factors(self) -> tuple[Floats, Ints, Floats, Floats]:
        sets = RiskSets(self._outcome)
        staying = sets.staying(self._weight)
        exposed = staying + sets.leaving(self._weight * ~self._outcome.ended)
        # Nothing pulls where nobody stays.
        per_exposed, per_staying = (
            np.divide(1.0, mass, out=np.zeros_like(mass), where=staying > 0)
            for mass in (exposed, staying)
        )
        return sets.times, sets.stop - 1, per_exposed, per_staying
