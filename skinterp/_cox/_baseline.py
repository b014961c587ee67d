"""The baseline hazard of a proportional-hazards model.

Its jump at an event time is ``sum(term_weight / (R - fraction * D))`` over the terms of
`_likelihood`: Breslow's estimate, or under Efron's rule that of R's ``survfit(ctype=2)``.

Source: R survival's ``validate`` vignette, whose worked values the tests hold.
"""

from itertools import pairwise

import numpy as np

from skinterp._cox._likelihood import LikelihoodPoint, PartialLikelihood
from skinterp._cox._ties import resolve_ties
from skinterp._outcome._cohort import Cohort
from skinterp._outcome._record import Outcome
from skinterp._utils._arguments import Floats, Ints


def log_baseline_hazard(cohort: Cohort, log_risk: Floats, ties: str) -> tuple[Floats, Floats]:
    """Return the distinct times, and the log cumulative hazard there at a log-risk of 0.

    The jumps are Breslow's or Efron's, as `ties` says. The result is -inf before the first
    event and finite from there on, however far apart the risks.
    With strata there is no one baseline, and the hazard is an empty array.
    """
    return read_baseline(cohort.outcome, _likelihood_of(cohort, ties).at(log_risk[None]))


def read_baseline(outcome: Outcome, point: LikelihoodPoint) -> tuple[Floats, Floats]:
    """Return what `log_baseline_hazard` does, from a single problem that has been evaluated."""
    times = np.unique(outcome.time)
    if outcome.stratum is not None:
        return times, np.zeros(0)
    # A spare slot within the stratum takes the time of the slot before it.
    jumps = np.maximum.accumulate(point.likelihood.sets.times)
    log_hazard = np.logaddexp.accumulate(point.log_hazard_steps()[0])
    return times, log_hazard[np.searchsorted(jumps, times, side="right") - 1]


def stratum_baselines(cohort: Cohort, ties: str) -> tuple[Ints, Floats, Floats]:
    """Return each stratum's baseline; the columns of ``cohort.X`` are the members' log-risks.

    Every stratum has a row.

    Returns
    -------
    edges : ndarray of shape (n_strata + 1,)
        Stratum ``s`` owns the positions ``edges[s]:edges[s + 1]`` of the other two.
    times : ndarray of shape (n_positions,)
        Its distinct times.
    log_hazards : ndarray of shape (n_members, n_positions)
        The log of its cumulative hazard there, at a log-risk of 0.
    """
    outcome, likelihood = cohort.outcome, _likelihood_of(cohort, ties)
    sets = likelihood.sets
    steps = np.vstack([likelihood.at(row[None]).log_hazard_steps() for row in cohort.X.T])
    strata = np.arange(sets.stratum[-1] + 2)
    for start, stop in pairwise(np.searchsorted(sets.stratum, strata)):
        np.logaddexp.accumulate(steps[:, start:stop], axis=1, out=steps[:, start:stop])
    # Rows at one time of one stratum share their last slot, which holds the hazard so far.
    last, rank = sets.stop - 1, np.unique(outcome.time, return_inverse=True)[1]
    rows = np.unique(last * len(rank) + rank, return_index=True)[1]
    edges = np.searchsorted(sets.stratum[last[rows]], strata)
    return edges, outcome.time[rows], steps[:, last[rows]]


def require_baseline(log_baseline: Floats) -> None:
    """Refuse curves of a model that was fitted within strata."""
    if log_baseline.size == 0:
        raise ValueError(
            "This model was fitted within strata, whose baselines belong to the StratifiedSurvival "
            "around it; ask that for curves. A search that scores curves goes outside: "
            "GridSearchCV(StratifiedSurvival(model, by=...), ...)."
        )


def _likelihood_of(cohort: Cohort, ties: str) -> PartialLikelihood:
    ties = resolve_ties(ties, cohort.has_counts)
    return PartialLikelihood(cohort.outcome, cohort.weight, cohort.count, ties)
