"""The super learner's weights: the convex mixture with the least cross-validated Brier score.

::

    minimise w @ P @ w / mean(diag(P)) + shrinkage / n * |w - equal|^2,    w >= 0, sum(w) = 1

``P[a, b]`` sums the products of the held-out errors of members a and b, under censoring weights.
Source, but for the shrinkage: Sabathe and Foucher, "survivalSL: an R Package for Predicting
Survival by a Super Learner", The R Journal, article RJ-2024-037.
"""

from functools import partial
from typing import Any

import numpy as np
from scipy import optimize

from skinterp._cox import count_subjects
from skinterp._outcome._cohort import merge_rows
from skinterp._outcome._record import Outcome
from skinterp._utils._arguments import Floats, Ints, check_weights
from skinterp._utils._warnings import ignoring, warn, warn_once
from skinterp.exceptions import DataQualityWarning, EvaluationWindowWarning, ModelFailedWarning
from skinterp.metrics import FollowUp, default_times, survival_of
from skinterp.model_selection import (
    Fits,
    cross_fit,
    held_out_curves,
    inner_sample,
    sort_keys,
)

_N_TIMES = 20
# Divided by the number of subjects, the penalty on the squared distance from equal weights,
# in units of the members' mean Brier score.
_SHRINKAGE = 20.0


def cross_validated_weights(
    members: dict[str, Any],
    X: Any,
    outcome: Outcome,
    weight: Floats | None,
    causes: tuple[str, ...],
    cv: Any,
    **running: Any,
) -> Floats:
    """Return the weights whose mean curve has the least held-out Brier score, shrunk to equal.

    The score is summed over `causes`, those that the members predict. `running` goes to
    `cross_fit`.
    """
    cohort = merge_rows(sort_keys(X), outcome, check_weights(weight, len(outcome)))
    X, outcome, weight, splits, _ = inner_sample(cv, X, outcome, weight)
    counted = check_weights(weight, len(outcome))
    splits = [(a, b) for a, b in splits if (counted * outcome.event)[a].any() and len(b)]
    times = _scored_times(outcome, counted)
    if not splits or times is None:
        return np.full(len(members), 1 / len(members))

    scored = causes if outcome.causes and causes else (None,)
    ask = partial(_held_out_survival, outcome, counted, scored, times)
    jobs = [(member, X) for member in members.values()]
    # The fits to all rows have spoken of the data. A fold only adds its own gaps.
    with ignoring(DataQualityWarning, EvaluationWindowWarning):
        fits = cross_fit(jobs, outcome, weight, splits, ask, **running)
        warn_once(one for member in fits for one in member.raised)
    rows, survival = _shared_folds(dict(zip(members, fits, strict=True)), len(splits))
    follow_ups = [FollowUp(outcome, counted, cause) for cause in scored]
    n_subjects = (
        count_subjects(cohort.with_unit_weights()).sum() * counted[rows].sum() / counted.sum()
    )
    return simplex_weights(_error_products(survival, rows, follow_ups, times), n_subjects)


def simplex_weights(products: Floats, n_subjects: float) -> Floats:
    """Minimise ``w @ products @ w`` and the penalty, over weights that are 0 or more and sum to 1.

    On the simplex, the squared distance from equal weights is ``w @ w`` less a constant. The
    objective is then a squared norm, whose minimum is a multiple of one non-negative least
    squares solution.
    """
    size, score = len(products), np.diag(products).mean()
    penalised = products / (score or 1) + _SHRINKAGE / n_subjects * np.eye(size)
    system = np.vstack([np.linalg.cholesky(penalised).T, np.ones(size)])
    solution: Floats = optimize.nnls(system, np.append(np.zeros(size), 1))[0]
    return solution / np.sum(solution)


def _scored_times(outcome: Outcome, weight: Floats) -> Floats | None:
    """Return steps over the default window of the Brier score; None if no event falls in one."""
    rows = FollowUp(outcome.any_cause(), weight)
    window = rows.window()
    if window.is_empty or rows.outcome.time[outcome.event & (weight > 0)].min() >= window.stop:
        return None
    times = default_times(rows.outcome, weight, window)
    return times[np.unique(np.linspace(0, len(times) - 1, _N_TIMES).astype(np.intp))]


def _held_out_survival(
    outcome: Outcome,
    weight: Floats,
    causes: tuple[str | None, ...],
    times: Floats,
    *fit: Any,
) -> tuple[Ints, Floats]:
    """Return a fold's test rows, and one minus their risks: (n_rows, n_causes, n_times)."""
    curves, test = held_out_curves(*fit)._held(), fit[-1]
    each = (FollowUp(outcome[test], weight[test], cause) for cause in causes)
    values = [survival_of(curves, rows, times) for rows in each]
    return test, np.stack(values, axis=1)


def _shared_folds(fits: dict[str, Fits], n_folds: int) -> tuple[Ints, Floats]:
    """Return the rows that every member has predicted, and the predictions by member."""
    answers = [{test[0]: (test, values) for test, values in fit.answers} for fit in fits.values()]
    shared = [fold for fold in answers[0] if all(fold in member for member in answers)]
    faults = " ".join(
        f"The member {name!r} failed in {len(fit.failures)} of {n_folds} folds, with "
        f"{fit.failures[0].rstrip('.')}."
        for name, fit in fits.items()
        if fit.failures
    )
    if not shared:
        raise ValueError(
            f"{faults} No fold is left to choose the weights. Change that member, or pass "
            "weights='equal', which needs no folds."
        )
    if faults:
        warn(f"{faults} The weights rest on the other {len(shared)}.", ModelFailedWarning)
    rows = np.concatenate([answers[0][fold][0] for fold in shared])
    return rows, np.array([np.concatenate([one[fold][1] for fold in shared]) for one in answers])


def _error_products(
    survival: Floats, rows: Ints, follow_ups: list[FollowUp], times: Floats
) -> Floats:
    """Return the matrix P for which ``w @ P @ w`` is proportional to a mixture's Brier score."""
    products = np.zeros((len(survival), len(survival)))
    for cause, follow_up in enumerate(follow_ups):
        for step, time in enumerate(times):
            is_case, weight = follow_up.status(time)
            errors = survival[:, :, cause, step] - ~is_case[rows]
            products += (errors * weight[rows]) @ errors.T
    return products
