"""Pooling over completed tables: Rubin's rules, and the tests D1 and D2.

The estimate is the mean over ``m`` tables. With ``W`` their mean variance and ``B`` the variance
between their estimates, its variance is ``W + (1 + 1/m) B``. One table passes through unchanged.
These rules, and Barnard and Rubin's degrees of freedom, are set out in the SAS/STAT User's Guide,
under the MIANALYZE procedure.
"""

from typing import Any, NamedTuple

import numpy as np
from scipy.special import chdtrc, fdtrc, stdtr

from skinterp._utils._arguments import Floats
from skinterp.inference._shared import NORMAL_DF, chi_square, quantile, wald_pvalue


class Pooled(NamedTuple):
    """Estimates, their errors and degrees of freedom, and the information lost to blanks."""

    estimate: Floats
    error: Floats
    df: Floats
    missing_information: Floats

    @property
    def pvalue(self) -> Floats:
        """Of the hypothesis that the true value is 0."""
        with np.errstate(divide="ignore", invalid="ignore"):
            ratio = np.abs(self.estimate / self.error)
        return np.asarray(2 * stdtr(np.minimum(self.df, NORMAL_DF), -ratio))

    def limits(self, level: float) -> tuple[Floats, Floats]:
        """Return the lower and the upper confidence limits."""
        margin = quantile(level, self.df) * self.error
        return self.estimate - margin, self.estimate + margin


def pool(values: Any, variances: Any, df: Any = np.inf) -> Pooled:
    """Pool along axis 0; `df` is that of one table's errors, combined as by Barnard and Rubin."""
    estimate, within, m = np.mean(values, axis=0), np.mean(variances, axis=0), len(values)
    df = np.broadcast_to(df, estimate.shape).astype(np.float64)
    if m == 1:
        return Pooled(estimate, np.sqrt(within), df, np.zeros_like(estimate))
    between = (1 + 1 / m) * np.var(values, axis=0, ddof=1)
    share = between / np.maximum(within + between, 1e-300)
    with np.errstate(divide="ignore", invalid="ignore"):
        rubin, observed = (m - 1) / share**2, (1 - 2 / (df + 3)) * df * (1 - share)
        df = np.maximum(1 / (1 / rubin + 1 / observed), 1)
    return Pooled(estimate, np.sqrt(within + between), df, share + 2 * (1 - share) / (rubin + 3))


def pool_wald(values: Floats, covariances: Floats, df: float) -> tuple[float, int, float]:
    """Test by D1 that values of shape (m, k) are all 0: a chi-square statistic, its df and p."""
    within, m = covariances.mean(axis=0), len(values)
    error = np.sqrt(np.diag(within)).clip(1e-150)
    values, within = values / error, within / np.outer(error, error)
    statistic, k = chi_square(values.mean(axis=0), within, 1e-12)
    if m == 1 or k == 0:
        return statistic, k, wald_pvalue(statistic, k, df)
    if k == 1:
        first = np.argmax(error)
        pooled = pool(values[:, [first]], np.ones((m, 1)), df)
        return float((pooled.estimate / pooled.error)[0] ** 2), k, float(pooled.pvalue[0])
    between = sum(chi_square(row, within, 1e-12)[0] for row in values - values.mean(axis=0))
    increase, t = max((1 + 1 / m) * between / (m - 1) / k, 1e-12), k * (m - 1)
    left = t * (1 + 1 / k) * (1 + 1 / increase) ** 2 / 2
    if t > 4:
        left = 4 + (t - 4) * (1 + (1 - 2 / t) / increase) ** 2
    statistic /= 1 + increase
    return (
        statistic,
        k,
        float(np.maximum(_f_test(statistic, k, left), wald_pvalue(statistic, k, df))),
    )


def pool_chi_squares(statistics: Floats, k: int) -> tuple[float, float]:
    """Pool chi-square statistics on `k` degrees by D2: a statistic on the same scale, and its p."""
    m = len(statistics)
    increase = max((1 + 1 / m) * float(np.var(np.sqrt(statistics), ddof=1)), 1e-12)
    statistic = np.maximum(statistics.mean() - k * (m + 1) / (m - 1) * increase, 0) / (1 + increase)
    return statistic, _f_test(statistic, k, k ** (-3 / m) * (m - 1) * (1 + 1 / increase) ** 2)


def _f_test(statistic: float, k: int, df: float) -> float:
    return float(chdtrc(k, statistic) if df > 1e8 else fdtrc(k, df, statistic / k))
