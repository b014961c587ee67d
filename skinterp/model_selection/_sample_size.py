"""The smallest cohort for developing a prediction model, by Riley's three criteria.

A model of ``p`` parameters with the Cox-Snell ``R2`` has the expected shrinkage ``S`` on::

    n = p / ((S - 1) * log(1 - R2 / S))

subjects. The first criterion takes ``S`` as given. The second takes ``S = R2 / (R2 + 0.05 * M)``,
at which Nagelkerke's ``R2 / M`` is flattered by 0.05; with ``e`` events per subject, the most that
``R2`` can be is ``M = 1 - exp(2 * e * (log(e) - 1))``. The third wants the 95% limits of the mean
risk ``1 - exp(-rate * horizon)`` within 0.05 of it, where ``var(rate) = rate / (n * follow_up)``.

Source: the manual of R's ``pmsampsize``, after Riley et al. 2018 (doi:10.1002/sim.7992).
"""

import math
from typing import NamedTuple

import pandas as pd

from skinterp._utils._arguments import check_number

_MARGIN, _Z = 0.05, 1.96


class SampleSize(NamedTuple):
    """The subjects `n` that meet every criterion, their `events`, and what each criterion needs."""

    n: int
    events: int
    criteria: pd.Series


def sample_size(
    n_parameters: int,
    *,
    r2: float,
    event_rate: float,
    horizon: float,
    follow_up: float,
    shrinkage: float = 0.9,
) -> SampleSize:
    """Find how many subjects a new prediction model needs, by the criteria of Riley et al.

    Parameters
    ----------
    n_parameters : int
        Coefficients that will be considered, also those that a selection may drop. A category of
        four levels has three, and a splined number four.
    r2 : float
        The Cox-Snell R² to expect, adjusted for overfitting; not Nagelkerke's, which is larger.
        An earlier model's likelihood-ratio statistic gives ``1 - exp(-statistic / n)``.
    event_rate : float
        Events per unit of time at risk.
    horizon : float
        The time by which risks will be predicted, in the same unit.
    follow_up : float
        The mean time at risk of a subject, in the same unit.
    shrinkage : float, default=0.9
        The least calibration slope to expect in new subjects.

    Returns
    -------
    SampleSize
        A named tuple of ``n``, the ``events`` to expect among them, and ``criteria``, a Series
        of the subjects that each needs: ``shrinkage``; ``optimism``, for Nagelkerke's R² to be
        flattered by at most 0.05; and ``mean_risk``, to know the risk by `horizon` within 0.05.

    Examples
    --------
    >>> from skinterp.model_selection import sample_size
    >>> needed = sample_size(30, r2=0.051, event_rate=0.065, horizon=2, follow_up=2.07)
    >>> needed.n, needed.events
    (5143, 692)
    """
    check_number("n_parameters", n_parameters, low=1, integer=True)
    check_number("shrinkage", shrinkage, low=0, high=1, closed="neither")
    check_number("r2", r2, low=0, high=shrinkage, closed="neither")
    for name, value in (("event_rate", event_rate), ("horizon", horizon), ("follow_up", follow_up)):
        check_number(name, value, low=0, closed="neither")
    events_each = event_rate * follow_up
    if events_each > 1 or event_rate * horizon > 10:
        raise ValueError(
            f"event_rate={event_rate:g} gives {events_each:.3g} events per subject within "
            f"follow_up, and {event_rate * horizon:.3g} by horizon. Give all three in one unit of "
            "time, and the rate per subject: 6.5 per 100 person-years is 0.065."
        )
    most = -math.expm1(2 * events_each * (math.log(events_each) - 1))
    if r2 >= most * (1 - _MARGIN):
        raise ValueError(
            f"r2 must be well below {most:.3g}, the most that a Cox-Snell R² can be with "
            f"{events_each:.3g} events per subject; got {r2!r}. If it is Nagelkerke's, multiply it "
            "by that; else check that event_rate and follow_up have one unit of time."
        )

    def for_shrinkage(factor: float) -> float:
        return n_parameters / ((factor - 1) * math.log1p(-r2 / factor))

    # The lower limit of the risk lies farther from it than the upper one.
    rate_margin = math.log1p(_MARGIN * math.exp(event_rate * horizon)) / horizon
    needed = {
        "shrinkage": for_shrinkage(shrinkage),
        "optimism": for_shrinkage(r2 / (r2 + _MARGIN * most)),
        "mean_risk": event_rate * (_Z / rate_margin) ** 2 / follow_up,
    }
    criteria = pd.Series(needed, name="n").map(math.ceil).rename_axis("criterion")
    n = int(criteria.max())
    return SampleSize(n, math.ceil(n * events_each), criteria)
