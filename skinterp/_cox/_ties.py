"""The warning that Breslow's rule understates the risks of a cohort with heavily tied times."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

import numpy as np

from skinterp._cox._likelihood import Evaluation, PartialLikelihood
from skinterp._outcome._record import Outcome
from skinterp._outcome._times import weighted_quantile
from skinterp._utils._arguments import Floats, Ints
from skinterp.exceptions import DataQualityWarning

# A shortfall of the mean risk counts from here, and from the size of its sampling error.
_SMALLEST_GAP = 0.015
_FEWEST_SUBJECTS = 100
# Small tables without any censoring are toy data, such as the labels in scikit-learn's checks.
_FEWEST_UNCENSORED = 500
_LEVELS = np.linspace(0.05, 1, 20)
_ROWS_SAMPLED = 2000

_ignored: ContextVar[bool] = ContextVar("heavy_ties_ignored", default=False)


@contextmanager
def ignore_heavy_ties() -> Iterator[None]:
    """Silence the warning for a fit whose tie rule is not the user's to choose."""
    token = _ignored.set(True)
    try:
        yield
    finally:
        _ignored.reset(token)


def warn_of_heavy_ties(
    outcome: Outcome, weight: Floats, log_risk: Floats, who: str, count: Ints | None = None
) -> None:
    """Warn if Efron's rule would clearly raise the mean risk that a fit by Breslow's predicts.

    `count` is the number of subjects that each row stands for.
    """
    count = (weight > 0).astype(np.intp) if count is None else count
    point = PartialLikelihood(outcome, weight, count, "breslow").at(log_risk[None])
    check_ties(point, outcome, weight, count, who)


def check_ties(point: Evaluation, outcome: Outcome, weight: Floats, count: Ints, who: str) -> None:
    """Do what `warn_of_heavy_ties` does, from Breslow's likelihood at the fit."""
    terms, n_subjects = point.likelihood, count.sum()
    fewest = _FEWEST_UNCENSORED if outcome.event.all() else _FEWEST_SUBJECTS
    if _ignored.get() or n_subjects < fewest:
        return
    n_tied = terms.by_slot((count * outcome.event).astype(float)[None])[0]
    failing = (terms.by_slot(point.sums.risk * outcome.event) / point.denominator)[0]
    # To first order, the share by which Efron's jumps exceed Breslow's; few cohorts get past it.
    excess = np.average(failing * (n_tied - 1) / (2 * n_tied.clip(1)), weights=terms.slot_weight[0])
    if excess < _SMALLEST_GAP / 3:
        return
    efron = PartialLikelihood(outcome, weight, count, "efron", terms.sets).at(point.predictor)
    times = np.unique(weighted_quantile(outcome.time, weight * outcome.event, _LEVELS))
    low, high = (_mean_risks(rule, outcome, weight, times) for rule in (point, efron))
    worst = np.argmax(high - low)
    if high[worst] - low[worst] > max(_SMALLEST_GAP, 0.5 / np.sqrt(n_subjects)):
        warnings.warn(
            f"The times are heavily tied: up to {n_tied.max():,.0f} of the {n_tied.sum():,.0f} "
            f"events share one. Breslow's rule for ties, the default of {who}, then understates "
            f"risks and effects: its mean risk by time {times[worst]:g} is {low[worst]:.1%}, where "
            f'Efron\'s rule gives about {high[worst]:.1%}. Pass ties="efron".',
            DataQualityWarning,
            stacklevel=4,
        )


def _mean_risks(point: Evaluation, outcome: Outcome, weight: Floats, times: Floats) -> Floats:
    """Average the predicted risks by some times over a sample of the rows."""
    sets, log_risk = point.likelihood.sets, point.predictor[0]
    rows = np.flatnonzero(weight)
    rows = rows[:: max(1, len(rows) // _ROWS_SAMPLED)]
    stratum = np.zeros(len(rows), np.intp) if outcome.stratum is None else outcome.stratum[rows]
    centre = np.median(log_risk[rows])
    steps = np.exp(np.minimum(point.log_hazard_steps()[0] + centre, 200))
    relative = np.exp(np.minimum(log_risk[rows] - centre, 200))
    hazards = np.array([np.bincount(sets.stratum, steps * (sets.times <= t)) for t in times])
    return np.average(-np.expm1(-hazards[:, stratum] * relative), axis=1, weights=weight[rows])
