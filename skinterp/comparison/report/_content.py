"""The plain tables from which every view of a result is made."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import pandas as pd

from skinterp._utils._arguments import Floats
from skinterp.plot import format_moment, format_time


@dataclass(frozen=True, kw_only=True)
class Findings:
    """Scores and facts, laid out as the public tables of the same names.

    Both tables of contrasts set the other models against `reference`.
    """

    study: dict[str, Any]
    times: Floats
    horizon: float
    cause: str | None
    intervals: pd.DataFrame
    at_horizon: pd.DataFrame
    contrasts: pd.DataFrame
    horizon_contrasts: pd.DataFrame
    brier: pd.DataFrame
    auc: pd.DataFrame
    reference: str
    null_name: str | None
    alerts: list[str]  # what a reader must know before trusting the tables
    warnings: list[str]
    time_unit: str | None = None

    def when(self, time: float) -> str:
        """Name a point in time: "5 years", or without a unit "time 5"."""
        return format_moment(time, self.time_unit)

    def length(self, time: float) -> str:
        """Name a length of time: "5 years", or without a unit "5"."""
        return self.when(time) if self.time_unit else format_time(time)

    @property
    def models(self) -> list[str]:
        """The names of all models."""
        return list(self.at_horizon.index.unique("model"))

    @property
    def informed(self) -> list[str]:
        """The models that tell subjects apart, or the null model if it is alone."""
        return [name for name in self.models if name != self.null_name] or self.models

    @property
    def has_curves(self) -> bool:
        """Whether a model with covariates was scored over time, and not only at the horizon."""
        return any(name in self.brier for name in self.informed)

    @property
    def null_kind(self) -> str:
        """The estimate of risk that uses no covariate."""
        return "Kaplan-Meier" if self.cause is None else "Aalen-Johansen"


class Calibration(NamedTuple):
    """The numbers of one model's calibration plot."""

    predicted: Floats
    observed: Floats
    interval: Floats
    smooth: Any
    spread: tuple[Floats, Floats]


class Exhibits(NamedTuple):
    """What figures and the page show beyond the scores."""

    follow_up: pd.DataFrame  # by time: at_risk, events, competing, risk
    calibration: dict[str, Calibration]
    benefit: dict[str, pd.DataFrame]
