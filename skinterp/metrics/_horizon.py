"""The scores of the risks by one horizon. A new one is a function and a row of the table."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np

from skinterp._data._checks import Bools, Floats, Ints
from skinterp.metrics._auc import auc_over_time
from skinterp.metrics._brier import brier_over_time, skill
from skinterp.metrics._calibration import observed_over_expected
from skinterp.metrics._follow_up import FollowUp
from skinterp.metrics._pairs import uno
from skinterp.metrics._score import Score, undefined
from skinterp.metrics._slope import calibration_slope
from skinterp.metrics._smooth import calibration_errors, hazard_slope


@dataclass
class Horizon:
    """The risks of some rows by one time, and what several scores of them share."""

    rows: FollowUp
    time: float
    risk: Floats
    fold: Ints | None
    null_risk: Floats | None
    influence: bool

    def score(self, name: str) -> Score:
        """Return one of `HORIZON_SCORES`."""
        outcome = self.rows.outcome
        if self.rows.censoring.exhausted_at <= self.time:
            return undefined("follow-up ends before the horizon")
        if name != "brier" and not self.rows.weight[outcome.event & self.passed].any():
            return undefined("no event by the horizon")
        return HORIZON_SCORES[name].compute(self)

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
        if self.null_risk is not None:
            return self._brier_of(self.null_risk)
        return self._brier_of(np.full(len(self.rows), self.rows.observed(self.time)))

    @cached_property
    def errors(self) -> list[Score]:
        """ICI, E50 and E90."""
        return calibration_errors(self.rows, self.risk, self.time, influence=self.influence)

    def _brier_of(self, risk: Floats) -> Score:
        survival, times = 1 - risk[:, None], np.array([self.time])
        return brier_over_time(self.rows, survival, times, influence=self.influence)[0]


class HorizonScore(NamedTuple):
    """How a score is computed, and the scale of its interval and of its pooling.

    A "loss" has its interval on the logit and is pooled as it is; a "distance" is "plain",
    with an interval that stops at 0.
    """

    compute: Callable[[Horizon], Score]
    scale: Literal["plain", "log", "logit", "loss", "distance"]


def _auc(at: Horizon) -> Score:
    return auc_over_time(at.rows, at.risk, np.array([at.time]), at.fold, influence=at.influence)[0]


def _uno(at: Horizon) -> Score:
    return uno(at.rows, at.risk, at.passed, at.fold, influence=at.influence)


def _ratio(at: Horizon) -> Score:
    return observed_over_expected(at.rows, at.risk, at.time, influence=at.influence)


def _logistic_slope(at: Horizon) -> Score:
    return calibration_slope(at.rows, at.risk, at.time, at.fold, influence=at.influence)


def _hazard_slope(at: Horizon) -> Score:
    return hazard_slope(at.rows, at.risk, at.time, at.fold, influence=at.influence)


HORIZON_SCORES = {
    "brier": HorizonScore(lambda at: at.brier, "loss"),
    "ipa": HorizonScore(lambda at: skill(at.brier, at.null_brier), "plain"),
    "auc": HorizonScore(_auc, "logit"),
    "concordance_ipcw": HorizonScore(_uno, "logit"),
    "observed_over_expected": HorizonScore(_ratio, "log"),
    "calibration_slope": HorizonScore(_logistic_slope, "plain"),
    "hazard_slope": HorizonScore(_hazard_slope, "plain"),
    "ici": HorizonScore(lambda at: at.errors[0], "distance"),
    "e50": HorizonScore(lambda at: at.errors[1], "distance"),
    "e90": HorizonScore(lambda at: at.errors[2], "distance"),
}
