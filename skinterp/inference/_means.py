"""The result of `standardize` and `restricted_means`: means by value, and their contrasts.

Differences have Wald limits, and ratios those of their logarithm, by the delta method. A risk has
the limits of ``log(-log(1 - risk))``, which stay between 0 and 1.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from skinterp._utils._arguments import Floats
from skinterp.inference._pooling import pool
from skinterp.plot import GroupMeansDisplay

_NAMES = {
    "risk": "Risk",
    "restricted_mean": "Restricted mean survival time",
    "time_lost": "Mean time lost",
}


class Moments(NamedTuple):
    """Means of shape (n_values, n_times), with their variance and covariance with the first.

    `df` and `contrast_df` are the degrees of freedom of a mean's error and of a contrast's.
    """

    mean: Floats
    variance: Floats
    covariance: Floats
    df: Any = np.inf
    contrast_df: Any = np.inf

    @classmethod
    def from_totals(cls, found: Iterable[tuple[Floats, Floats]], df: Any) -> "Moments":
        """Gather each value's means, and its influences on them summed by independent unit."""
        rows, first = [], None
        for mean, totals in found:
            first = totals if first is None else first
            rows.append([mean, np.sum(totals**2, axis=0), np.sum(totals * first, axis=0)])
        mean, variance, covariance = np.swapaxes(rows, 0, 1)
        return cls(mean, variance, covariance, df, df)


@dataclass(frozen=True, eq=False, repr=False)
class GroupMeans:
    """Mean risks or restricted means at each value of a column, and how they differ.

    Parameters
    ----------
    estimates : pandas.DataFrame
        By ``value`` and ``time``: ``estimate``, ``standard_error``, ``lower`` and ``upper``.
    contrasts : pandas.DataFrame
        The same columns for each later value less the first, then the ``pvalue`` of that
        difference, and ``ratio``, ``ratio_lower`` and ``ratio_upper``.
    measure : {"risk", "restricted_mean", "time_lost"}
        What was averaged. With competing causes a restricted mean is the time lost to one.
    column : str or None
        The name of the column.
    cause : str or None
        The cause, if there are several.
    level : float
        Coverage of the limits.
    """

    estimates: pd.DataFrame
    contrasts: pd.DataFrame
    measure: str
    column: str | None
    cause: str | None
    level: float

    def plot(self, axes: Any = None) -> GroupMeansDisplay:
        """Draw the means, and beside them the differences from the first value.

        Parameters
        ----------
        axes : pair of matplotlib.axes.Axes, default=None
            None makes a new figure.

        Returns
        -------
        skinterp.plot.GroupMeansDisplay
        """
        display = GroupMeansDisplay(self.estimates, self.contrasts, self._label, self.column)
        return display.plot(axes)

    def __repr__(self) -> str:
        by = "" if self.column is None else f", by {self.column}"
        parts = {f"{self._label}{by}, with {100 * self.level:g}% limits": self.estimates}
        if len(self.contrasts):
            parts[f"Against {self.estimates.index[0][0]}"] = self.contrasts
        return "\n\n".join(
            f"{title}\n{table.to_string(float_format='{:.4g}'.format)}"
            for title, table in parts.items()
        )

    @property
    def _label(self) -> str:
        return _NAMES[self.measure] + ("" if self.cause is None else f" ({self.cause})")


def tabulate_means(
    found: Sequence[Moments],
    values: Sequence[Any],
    times: Floats,
    *,
    most: Floats | None,
    level: float,
    has_limits: bool = True,
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Pool the moments of each completed table into the estimates and the contrasts.

    `most` is the largest possible mean at each time; None for risks.
    """
    mean, variance, covariance = (np.array([each[i] for each in found]) for i in range(3))
    shape, df, contrast_df = mean.shape[1:], found[0].df, found[0].contrast_df

    def pooled(estimates: Floats, variances: Floats, df: Any) -> Any:
        own, spread = (part.reshape(len(found), -1) for part in (estimates, variances.clip(0)))
        return pool(own, spread, np.broadcast_to(df, shape).ravel())

    with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
        own = pooled(mean, variance, df)
        first, first_variance = mean[:, :1], variance[:, :1]
        difference = pooled(mean - first, variance + first_variance - 2 * covariance, contrast_df)
        relative = variance / mean**2 + first_variance / first**2 - 2 * covariance / (mean * first)
        log_ratio = pooled(np.log(mean / first), relative, contrast_df)
        ratio = own.estimate / np.tile(own.estimate[: len(times)], len(values))
        ratio_limits = ratio * np.exp(np.array(log_ratio.limits(level)) - log_ratio.estimate)
        limits = np.array(own.limits(level))
        if most is None:
            hazard = -np.log1p(-own.estimate)
            moved = (limits - own.estimate) / ((1 - own.estimate) * hazard)
            limits = -np.expm1(-hazard * np.exp(moved))
        else:
            limits = limits.clip(0, np.tile(most, len(values)))
        columns = {"pvalue": difference.pvalue, "ratio": ratio}
        columns |= dict(zip(("ratio_lower", "ratio_upper"), ratio_limits, strict=True))
        index = pd.MultiIndex.from_product([values, times], names=["value", "time"])
        estimates = _frame(own, limits, index)
        contrasts = _frame(difference, difference.limits(level), index).assign(**columns)
    # Before any event an error of 0 would claim certainty.
    for table in (estimates, contrasts):
        claims = table.columns.difference(["estimate", "standard_error", "ratio"])
        table.loc[~(table["standard_error"] > 0) | (not has_limits), claims] = np.nan
    return estimates, contrasts.iloc[len(times) :]


def _frame(pooled: Any, limits: Any, index: pd.MultiIndex) -> pd.DataFrame:
    columns = {"estimate": pooled.estimate, "standard_error": pooled.error}
    return pd.DataFrame(columns | {"lower": limits[0], "upper": limits[1]}, index=index)
