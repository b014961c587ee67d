"""What every score returns.

The influence of a row is the derivative of a score by the log of the row's case weight. The
variance is the sum of their squares (the infinitesimal jackknife), and the influence on a
difference between two models is the difference of the influences, which pairs them.

Source: ``residuals.survfit`` of R's survival, and the contrasts of riskRegression's ``Score``.
"""

from typing import NamedTuple

import numpy as np

from skinterp._utils._arguments import Floats


class Score(NamedTuple):
    """An estimate, each row's influence on it if that was asked for, and why it is not finite.

    A distance is above 0 by noise alone, so it comes with the p-value of a true distance of 0.
    """

    value: float
    influence: Floats | None = None
    reason: str | None = None
    zero_pvalue: float = 0.0


def undefined(reason: str) -> Score:
    """Return the score of rows that cannot give one."""
    return Score(np.nan, None, reason)
