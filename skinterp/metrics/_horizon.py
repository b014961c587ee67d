"""The risks of some rows by one time, as the scores of `at_horizon` are given them."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from skinterp._utils._arguments import Bools, Floats, Ints
from skinterp.metrics._brier import brier_over_time
from skinterp.metrics._follow_up import FollowUp
from skinterp.metrics._score import Score
from skinterp.metrics._smooth import calibration_errors


@dataclass
class Horizon:
    """The risks of some rows by one time, and what several scores of them share."""

    rows: FollowUp
    time: float
    risk: Floats
    fold: Ints | None
    influence: bool
    survival: Floats | None = None  # with the digits that a risk near 1 has lost

    @property
    def passed(self) -> Bools:
        """Whether each row's follow-up ended by the horizon."""
        return self.rows.outcome.time <= self.time

    @cached_property
    def brier(self) -> Score:
        """The Brier score of the risks."""
        return self._brier_of(self.risk)

    @property
    def null_brier(self) -> Score:
        """The Brier score of the null model.

        The cohort's own risk minimises it, so estimating that risk adds no influence.
        """
        return self._brier_of(np.full(len(self.rows), self.rows.observed(self.time)))

    @cached_property
    def errors(self) -> list[Score]:
        """ICI, E50 and E90."""
        return calibration_errors(self.rows, self.risk, self.time, influence=self.influence)

    def _brier_of(self, risk: Floats) -> Score:
        survival, times = 1 - risk[:, None], np.array([self.time])
        return brier_over_time(self.rows, survival, times, influence=self.influence)[0]
