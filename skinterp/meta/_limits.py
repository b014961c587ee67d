"""Limits of a risk from its values in bootstrap samples.

Confidence limits are a bootstrap t interval on the scale of the log cumulative hazard,
``z = log(-log(1 - risk))``: ``z +- t * sd(z*)``. Percentiles would add the resamples' overfit to
the estimate's own, and for extreme patients covered 79% where this covers over 90%.

Source: the normal interval on a transformed scale of R boot's ``norm.ci``, here with Student's
quantile and no correction of bias.
"""

import numpy as np
from scipy import special

from skinterp._utils._arguments import Floats


def percentile_limits(resampled: Floats, level: float) -> Floats:
    """Return the lower and upper percentile along the first axis."""
    # The k-th of B values has k / (B + 1) of the distribution below it.
    return np.quantile(resampled, [(1 - level) / 2, (1 + level) / 2], axis=0, method="weibull")


def confidence_limits(hazard: Floats, resampled: Floats, level: float, n_units: float) -> Floats:
    """Return limits of a risk, given ``-log(1 - risk)``; percentiles where z is not finite.

    The degrees of freedom allow for few independent units and for few resamples.
    """
    df = 1 / (1 / (n_units - 1) + 1 / (len(resampled) - 1))
    half = special.stdtrit(df, (1 + level) / 2) * np.sqrt(n_units / (n_units - 1))
    with np.errstate(all="ignore"):
        z, half = np.log(hazard), half * np.log(resampled).std(axis=0, ddof=1)
        limits = -np.expm1(-np.exp([z - half, z + half]))
        return np.where(
            np.isfinite(z + half), limits, percentile_limits(-np.expm1(-resampled), level)
        )
