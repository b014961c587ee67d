"""The baseline hazard of a proportional-hazards model."""

import numpy as np

from skinterp._cox._likelihood import PartialLikelihood
from skinterp._data._checks import Floats, Ints
from skinterp._data._outcome import Outcome


def log_baseline_hazard(
    outcome: Outcome, weight: Floats, count: Ints, log_risk: Floats, ties: str
) -> tuple[Floats, Floats]:
    """Return the distinct times, and the log cumulative hazard there at a log-risk of 0.

    The jumps are Breslow's or Efron's, as `ties` says. The result is -inf before the first
    event and finite from there on, however far apart the risks. Rows may be in any order.
    """
    order = np.argsort(outcome.time, kind="stable")
    time = outcome.time[order]
    likelihood = PartialLikelihood(outcome[order], weight[order], count[order], ties)
    steps = likelihood.at(log_risk[None, order]).log_hazard_steps()[0]
    times = np.unique(time)
    group = np.searchsorted(time[likelihood.starts], times, side="right") - 1
    return times, np.logaddexp.accumulate(steps)[group]
