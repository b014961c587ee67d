"""The baseline hazard of a proportional-hazards model."""

from itertools import pairwise

import numpy as np

from skinterp._cox._likelihood import Evaluation, PartialLikelihood
from skinterp._data._checks import Floats, Ints
from skinterp._data._outcome import Outcome


def log_baseline_hazard(
    outcome: Outcome, weight: Floats, count: Ints, log_risk: Floats, ties: str
) -> tuple[Floats, Floats]:
    """Return the distinct times, and the log cumulative hazard there at a log-risk of 0.

    The jumps are Breslow's or Efron's, as `ties` says. The result is -inf before the first
    event and finite from there on, however far apart the risks. Rows may be in any order.
    With strata there is no one baseline, and the hazard is an empty array.
    """
    return read_baseline(
        outcome, PartialLikelihood(outcome, weight, count, ties).at(log_risk[None])
    )


def read_baseline(outcome: Outcome, point: Evaluation) -> tuple[Floats, Floats]:
    """Return what `log_baseline_hazard` does, from a lone problem that has been evaluated."""
    times = np.unique(outcome.time)
    if outcome.stratum is not None:
        return times, np.zeros(0)
    # A spare slot within the stratum takes the time of the slot before it.
    jumps = np.maximum.accumulate(point.likelihood.sets.times)
    log_hazard = np.logaddexp.accumulate(point.log_hazard_steps()[0])
    return times, log_hazard[np.searchsorted(jumps, times, side="right") - 1]


def stratum_baselines(
    outcome: Outcome, weight: Floats, log_risks: Floats, ties: str
) -> tuple[Ints, Floats, Floats]:
    """Return the jumps of every stratum's baseline, for log-risks of shape (n_members, n_rows).

    Returns
    -------
    stratum, time : ndarray of shape (n_jumps,)
        Ordered by stratum, then by time.
    log_hazard : ndarray of shape (n_members, n_jumps)
        The log cumulative hazard of that stratum from that time on, at a log-risk of 0.
    """
    likelihood = PartialLikelihood(outcome, weight, (weight > 0).astype(np.intp), ties)
    jumps = likelihood.slot_weight[0] > 0
    stratum = likelihood.sets.stratum[jumps]
    steps = np.array([likelihood.at(row[None]).log_hazard_steps()[0, jumps] for row in log_risks])
    for start, stop in pairwise([*np.flatnonzero(np.diff(stratum, prepend=-1)), len(stratum)]):
        np.logaddexp.accumulate(steps[:, start:stop], axis=1, out=steps[:, start:stop])
    return stratum, likelihood.sets.times[jumps], steps


def require_baseline(log_baseline: Floats) -> None:
    """Refuse curves of a model that was fitted within strata."""
    if log_baseline.size == 0:
        raise ValueError(
            "This model was fitted within strata, whose baselines belong to the StratifiedSurvival "
            "around it; ask that for curves. A search that scores curves goes outside: "
            "GridSearchCV(StratifiedSurvival(model, by=...), ...)."
        )
