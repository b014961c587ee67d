"""Inverse-probability-of-censoring weights, and each row's influence by way of them.

G is the reverse Kaplan-Meier estimate, ``G(t) = prod_{u <= t} staying(u) / exposed(u)``, of all
rows or of each stratum. An event at T weighs 1 / G(T-), and a survivor of t weighs 1 / G(t).

Source: ``ipcw`` of R's riskRegression.
"""

from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from skinterp._outcome._product_limit import censoring_survival, step_values
from skinterp._outcome._record import Outcome
from skinterp._outcome._risk_sets import RiskSets
from skinterp._utils._arguments import Floats, Ints


class Censoring:
    """The chance of being uncensored, as some rows without entry times estimate it.

    Attributes
    ----------
    stratum : ndarray of int or None
        From 0, if each stratum has a curve of its own. Only these very rows can then be weighted.
    members : list of ndarray or slice
        The rows of each stratum.
    """

    def __init__(self, outcome: Outcome, weight: Floats, stratum: Ints | None = None) -> None:
        self.stratum = stratum
        self.members: list[Any] = [slice(None)]
        if stratum is not None:
            self.members = [np.flatnonzero(stratum == label) for label in range(stratum.max() + 1)]
        self.curves = [ReverseKaplanMeier(outcome[rows], weight[rows]) for rows in self.members]
        self.exhausted_at = min(curve.exhausted_at for curve in self.curves)

    def of_ended(self, outcome: Outcome) -> Floats:
        """Return 1 / G(T-) for an event of any cause, and 0 for censored rows and where G is 0."""
        inverse = np.empty(len(outcome))
        for rows, curve in zip(self.members, self.curves, strict=True):
            inverse[rows] = curve.of_ended(outcome[rows])
        return inverse

    def of_survivors(self, times: ArrayLike) -> Floats:
        """Return 1 / G(t) of shape (n_strata, n_times): the weight of those at risk after t."""
        return 1 / np.array([step_values(one.times, one.values, times) for one in self.curves])

    def influence(self, by_ended: Floats, times: Floats, by_survivors: Floats) -> Floats:
        """Return the influence that each of the rows behind G has on a score by way of it.

        The arguments are the score's derivatives by the log of each event's weight, and by the
        log of each weight of `of_survivors`.
        """
        influence = np.empty(len(by_ended))
        for rows, curve, own in zip(self.members, self.curves, by_survivors, strict=True):
            influence[rows] = curve.influence(by_ended[rows], times, own)
        return influence


class ReverseKaplanMeier:
    """G of one stratum."""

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

    def influence(self, by_ended: Floats, times: Floats, by_survivors: Floats) -> Floats:
        """Return this stratum's part of `Censoring.influence`."""
        steps, step, per_exposed, per_staying = self._factors
        # A censoring at one step raises the weights of all later events and survivors.
        derivative = np.append(np.bincount(step, by_ended)[1:], 0.0)
        n_passed = np.searchsorted(steps, times, side="right")
        derivative += np.bincount(n_passed, by_survivors, minlength=len(steps) + 1)[1:]
        derivative = np.cumsum(derivative[::-1])[::-1]
        # -log G sums log(exposed / staying) over the steps.
        by_staying = np.append(0.0, np.cumsum(derivative * (per_exposed - per_staying)))
        by_leaving = ~self._outcome.ended * (derivative * per_exposed)[step]
        return self._weight * (by_staying[step] + by_leaving)

    @cached_property
    def _factors(self) -> tuple[Floats, Ints, Floats, Floats]:
        sets = RiskSets(self._outcome)
        staying = sets.staying(self._weight)
        exposed = staying + sets.leaving(self._weight * ~self._outcome.ended)
        # Nothing depends on a step at which nobody stays.
        per_exposed, per_staying = (
            np.divide(1.0, mass, out=np.zeros_like(mass), where=staying > 0)
            for mass in (exposed, staying)
        )
        return sets.times, sets.stop - 1, per_exposed, per_staying
