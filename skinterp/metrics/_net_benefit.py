"""Decision-curve analysis: ``net benefit = true positives - false positives * odds(threshold)``.

Source: the published Rotterdam validation, whose value ``benchmarks/validation`` reproduces.
"""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from skinterp._outcome._record import Outcome
from skinterp._outcome._times import ROUNDING
from skinterp._utils._arguments import Floats, check_non_negative
from skinterp.metrics._calibration import observed_risk, read_horizon_risk
from skinterp.metrics._metric_inputs import read_horizon


def net_benefit(
    y: Any,
    survival: Any,
    time: float,
    *,
    thresholds: ArrayLike | None = None,
    sample_weight: ArrayLike | None = None,
    cause: Any = None,
) -> pd.DataFrame:
    r"""Return the net benefit of treating those whose risk by `time` is at a threshold or above.

    A threshold p says that a needless treatment costs p / (1 - p) of what a needed one gains.
    With a share q of subjects treated, and their Kaplan-Meier risk F by `time`:

    .. math:: NB(p) = q \left( F - (1 - F) \frac{p}{1 - p} \right)

    Treating nobody has net benefit 0. Where none of the treated is followed to `time`, F is
    their risk as far as they were followed, so the result is a lower bound. With causes, F is
    Aalen and Johansen's incidence; with entry times, `time` counts from entry.

    Parameters
    ----------
    y : structured array of shape (n_samples,) or table of shape (n_samples, 2)
        Times and events.
    survival : SurvivalCurves or array-like of shape (n_samples,) or (n_samples, 1)
        Predicted curves, or survival (not risk) at `time`.
    time : float
        The horizon, within follow-up.
    thresholds : array-like of shape (n_thresholds,), default=None
        Risks in [0, 1). By default 0.01, 0.02, ..., 0.99.
    sample_weight : array-like of shape (n_samples,), default=None
        Case weights; a weight of 2 is the same as the row appearing twice.
    cause : str or int, default=None
        With competing causes, the one to score; None is the first.

    Returns
    -------
    pandas.DataFrame of shape (n_thresholds, 2)
        Indexed by ``threshold``, with the columns ``model`` and ``treat_all``, in true
        positives per subject.

    Examples
    --------
    >>> from skinterp import make_target
    >>> from skinterp.metrics import net_benefit
    >>> y = make_target([1, 2, 5, 5], [1, 1, 0, 0])
    >>> net_benefit(y, [0.1, 0.4, 0.7, 0.9], 3, thresholds=[0.2, 0.5])
                model  treat_all
    threshold
    0.2        0.4375      0.375
    0.5        0.5000      0.000
    """
    levels, time = _check_thresholds(thresholds), read_horizon(time).item()
    return benefit_table(*read_horizon_risk(y, survival, time, sample_weight, cause), time, levels)


def benefit_table(
    outcome: Outcome, weight: Floats, risk: Floats, time: float, thresholds: ArrayLike | None = None
) -> pd.DataFrame:
    """Return the table of `net_benefit`, for follow-up as it is scored."""
    levels = _check_thresholds(thresholds)
    odds = levels / (1 - levels)
    model = np.zeros(len(levels))
    for position, level in enumerate(levels):
        # 1 - 0.8 falls just short of 0.2.
        treated = (risk >= level * (1 - ROUNDING)) & (weight > 0)
        if treated.any():
            true = observed_risk(outcome[treated], weight[treated], time)
            share = weight[treated].sum() / weight.sum()
            model[position] = share * (true - (1 - true) * odds[position])
    overall = observed_risk(outcome, weight, time)
    return pd.DataFrame(
        {"model": model, "treat_all": overall - (1 - overall) * odds},
        index=pd.Index(levels, name="threshold"),
    )


def _check_thresholds(thresholds: ArrayLike | None) -> Floats:
    if thresholds is None:
        return np.arange(1, 100) / 100
    levels = check_non_negative(thresholds, "thresholds")
    if levels.size == 0 or levels.max() >= 1:
        raise ValueError(
            f"thresholds must hold risks in [0, 1), such as 0.2 for 20%; got {thresholds!r}."
        )
    return levels
