"""How rows were sampled, and the sandwich variance that follows.

A row's *influence* is the derivative of an estimate by that row's weight. The variance is the
sum, over independent units, of the square of ``sum(weight * influence)``. A weight that counts
``w`` independent patients enters as ``sqrt(w)``.

Source: this is the infinitesimal jackknife, as in the manual of R survival's ``residuals.survfit``.
"""

from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.special import betaincc, chdtrc

from skinterp._outcome._record import Outcome
from skinterp._utils._arguments import Floats, Ints, are_counts
from skinterp._utils._clusters import FEW_CLUSTERS, cluster_df, jackknife_factors
from skinterp.exceptions import DataError
from skinterp.inference._shared import chi_square


@dataclass(frozen=True, eq=False)
class Sampling:
    """The independent units of a cohort.

    Attributes
    ----------
    robust : bool
        Whether a likelihood's own variance would be wrong for these rows.
    unit : ndarray of shape (n_rows,) or None
        The group or subject of each row, from 0; None if each row stands alone.
    multiplier : ndarray of shape (n_rows,)
        What each row's influence is multiplied by, with the jackknife's factor if clusters are few.
    shares : ndarray of shape (n_units,) or None
        Only if clusters are few: the share of the weight in each.
    """

    robust: bool
    unit: Ints | None
    multiplier: Floats
    shares: Floats | None = None

    @classmethod
    def of(cls, outcome: Outcome, weight: Floats, robust: bool | None = None) -> "Sampling":
        """Read whole weights as counts and others as sampling weights, unless `robust` says."""
        robust = not are_counts(weight) if robust is None else robust
        unit = outcome.units()
        if unit is None or outcome.group is None:
            return cls(robust, unit, weight if robust else np.sqrt(weight))
        shares = np.bincount(unit, weight) / weight.sum()
        if (n_clusters := np.count_nonzero(shares)) >= FEW_CLUSTERS:
            return cls(True, unit, weight)
        if n_clusters == 1:
            raise DataError(
                f"All {np.count_nonzero(weight):,} rows are in one cluster, so there is no robust "
                "error. To describe this cluster alone, leave out groups= and make_target's group=."
            )
        return cls(True, unit, weight * jackknife_factors(shares)[unit], shares)

    @property
    def df(self) -> float:
        """The degrees of freedom of a mean's error; infinite unless clusters are few."""
        return np.inf if self.shares is None else float(cluster_df(self.shares))

    def totals(self, influence: Floats) -> Floats:
        """Sum influences of shape (n_rows, k) by unit; ``totals.T @ totals`` is the covariance."""
        return self.sum_by_unit(influence * self.multiplier[:, None])

    def sum_by_unit(self, values: Floats) -> Floats:
        """Sum values of shape (n_rows, k) over the rows of each unit."""
        if self.unit is None:
            return values
        rows = np.arange(len(values))
        return np.asarray(sparse.csr_array((np.ones(len(rows)), (self.unit, rows))) @ values)

    def score_test(self, scores: Floats, weight: Floats, lost: int = 0) -> tuple[float, int, float]:
        """Test that weighted scores of shape (n_rows, k) have mean 0: statistic, df and p-value.

        With few clusters the statistic is referred to Hotelling's distribution, for which they
        count as `lost` fewer. The p-value is NaN if they are too few for that.
        """
        totals = self.totals(scores)
        if self.shares is not None:
            totals = self.sum_by_unit(scores * weight[:, None])
        variance = totals.T @ totals
        statistic, df = chi_square(weight @ scores, variance, 1e-11 * np.trace(variance))
        if self.shares is None:
            return statistic, df, float(chdtrc(df, statistic))
        n_clusters = np.count_nonzero(self.shares)
        if not 0 < df < n_clusters - lost:
            return np.nan, df, np.nan
        explained = min(statistic / n_clusters, 1.0)
        return statistic, df, float(betaincc(df / 2, (n_clusters - lost - df) / 2, explained))


def check_robust(robust: object) -> None:
    """Refuse a value of ``robust`` that is no choice."""
    if not (robust is None or isinstance(robust, bool | np.bool_)):
        raise ValueError(
            f"robust must be True or False, or None to let the weights decide; got {robust!r}. "
            "Clusters go in groups=."
        )
