"""Inverse-probability-of-censoring weights."""

from typing import Any

import numpy as np

from skinterp._data._checks import Floats
from skinterp._data._outcome import Outcome
from skinterp._data._product_limit import censoring_survival, step_values
from skinterp._data._reading import check_outcome


class Censoring:
    """G, the chance of being uncensored, from the evaluated rows or from `y_train`."""

    def __init__(self, outcome: Outcome, weight: Floats, y_train: Any = None) -> None:
        if y_train is not None:
            outcome = check_outcome(y_train, "y_train")
            weight = np.ones(len(outcome))
        self.times, self.values = censoring_survival(outcome, weight)

    @property
    def exhausted_at(self) -> float:
        """The time from which G is 0, or infinity."""
        return float(self.times[-1]) if self.values[-1] == 0 else np.inf

    def of_events(self, outcome: Outcome) -> Floats:
        """Return 1 / G(T-) for each event, and 0 for censored rows and where G is 0."""
        chance = step_values(self.times, self.values, outcome.time, before=True)
        known = outcome.event & (chance > 0)
        return np.divide(1.0, chance, out=np.zeros(len(outcome)), where=known)

    def of_survivors(self, times: Floats) -> Floats:
        """Return 1 / G(t), the weight of a subject who is still at risk after each time."""
        return 1 / step_values(self.times, self.values, times)
