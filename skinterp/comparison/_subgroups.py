"""The scores at the horizon within each subgroup, and pooled over them."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from skinterp._checks import POOLED
from skinterp._utils._arguments import Floats, Ints
from skinterp.comparison._scored import independent_units
from skinterp.metrics import AT_HORIZON, Estimate, Evaluation, bounds, estimate_of, pool

# The fewest subjects with the event by the horizon, and without, for which a score is given.
# A regression needs more than a share does.
_FEWEST = dict.fromkeys(AT_HORIZON, 5) | dict.fromkeys(
    ("calibration_slope", "hazard_slope", "ici", "e50", "e90"), 10
)
_LEVELS = ["subgroup", "model", "metric"]
_NUMBERS = ["estimate", "lower", "upper", "standard_error"]
_SIZES = ["rows", "events", "events_by_horizon"]
_BLANK = (np.nan,) * len(_NUMBERS)


class Risks(NamedTuple):
    """What a model says of the scored rows by the horizon, and within which it is ranked."""

    risk: Floats
    survival: Floats
    fold: Ints


def subgroup_scores(
    evaluation: Evaluation,
    models: dict[str, Risks],
    codes: Ints,
    labels: list[Any],
) -> pd.DataFrame:
    """Score each model in each subgroup, and pool the subgroups that have the score."""
    counted = np.flatnonzero(evaluation.weight > 0)
    in_order = counted[np.argsort(codes[counted], kind="stable")]
    ends = np.cumsum(np.bincount(codes[counted], minlength=len(labels)))
    group = independent_units(evaluation.outcome.units(), evaluation.weight)
    found: dict[tuple[str, str], list[Estimate]] = {
        (name, metric): [] for name in models for metric in AT_HORIZON
    }
    records, total = [], np.zeros(len(_SIZES), dtype=np.intp)
    for label, rows in zip(labels, np.split(in_order, ends[:-1]), strict=True):
        part = evaluation.follow_up[rows]
        sizes = len(rows), part.event.sum(), part.event[part.time <= evaluation.horizon].sum()
        total += sizes
        for key, one in _score_rows(evaluation, models, group, rows).items():
            if isinstance(one, str):
                records.append((label, *key, *_BLANK, *sizes, one))
            else:
                found[key].append(one)
                numbers = one.value, *bounds(key[1], one), one.standard_error()
                records.append((label, *key, *numbers, *sizes, ""))
    for key, estimates in found.items():
        pooled = pool(key[1], estimates)
        records.append((POOLED, *key, *pooled[:4], *total, _coverage(pooled.n_pooled, len(labels))))
    table = pd.DataFrame(records, columns=[*_LEVELS, *_NUMBERS, *_SIZES, "reason"])
    return table.drop(columns=_LEVELS).set_axis(_as_listed(table[_LEVELS]))


def _score_rows(
    evaluation: Evaluation, models: dict[str, Risks], group: Ints | None, rows: Ints
) -> dict[tuple[str, str], Estimate | str]:
    """Return each score of each model on some rows, or the reason why it has none."""
    part = evaluation.take(rows)
    outcome = part.follow_up or part.outcome  # Without rows there is no follow-up.
    by_horizon = outcome.time <= evaluation.horizon
    cases = int(np.sum(outcome.event & by_horizon))
    others = int(np.sum(outcome.ended | ~by_horizon)) - cases
    scarce = {name: _shortage(cases, others, fewest) for name, fewest in _FEWEST.items()}
    results: dict[tuple[str, str], Estimate | str] = {
        (name, metric): scarce[metric] for name in models for metric in AT_HORIZON
    }
    if not (names := tuple(name for name in AT_HORIZON if not scarce[name])):
        return results
    unit = None if group is None else group[rows]
    if unit is not None and np.ptp(unit) == 0:
        unit = len(evaluation.weight) + rows  # One hospital is judged as a population of its own.
    labels = None if unit is None else np.unique(unit)
    for name, model in models.items():
        risk, survival, fold = model.risk[rows], model.survival[rows], model.fold[rows]
        for metric, one in part.assess_horizon(risk, fold, survival=survival, names=names).items():
            results[name, metric] = one.reason or replace(
                estimate_of(one, unit, part.weight), unit=labels
            )
    return results


def _shortage(cases: int, others: int, fewest: int) -> str:
    if cases < fewest:
        return f"too few events by the horizon ({cases})"
    if others < fewest:
        return f"too few followed to the horizon ({others})"
    return ""


def _coverage(n_pooled: int, n_subgroups: int) -> str:
    if n_pooled == n_subgroups:
        return ""
    if n_pooled == 0:
        return "no subgroup has this score with an interval"
    return f"from {n_pooled} of {n_subgroups} subgroups"


def _as_listed(keys: pd.DataFrame) -> pd.MultiIndex:
    """Index by levels in the order of the rows, so that pandas finds them sorted."""
    codes, levels = zip(*(pd.factorize(column) for _, column in keys.items()), strict=True)
    return pd.MultiIndex(levels, codes, names=keys.columns)
