"""The scores at the horizon within each subgroup, and pooled over them."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from skinterp._checks import as_column, check_pairing
from skinterp._utils._arguments import Floats, Ints
from skinterp._utils._levels import MISSING, learn_levels
from skinterp._utils._spelling import plain_spelling
from skinterp.comparison._estimates import independent_units
from skinterp.exceptions import DataError
from skinterp.metrics._evaluation import AT_HORIZON, Evaluation
from skinterp.metrics._intervals import Estimate, bounds, estimate_of, pool
from skinterp.plot._subgroups import LEVELS, POOLED

# The fewest subjects with the event by the horizon, and without, for which a score is given.
# A regression needs more than a share does.
_FEWEST = dict.fromkeys(AT_HORIZON, 5) | dict.fromkeys(
    ("calibration_slope", "hazard_slope", "ici", "e50", "e90"), 10
)
_NUMBERS = ["estimate", "lower", "upper", "standard_error"]
_SIZES = ["rows", "events", "events_by_horizon"]
_BLANK = (np.nan,) * len(_NUMBERS)


class Risks(NamedTuple):
    """What a model says of the scored rows by the horizon, and within which it is ranked."""

    risk: Floats
    survival: Floats
    fold: Ints


def read_subgroups(labels: Any, n_rows: int, index: pd.Index | None) -> tuple[Ints, list[Any]]:
    """Return each row's subgroup as a position in the sorted labels."""
    if isinstance(labels, str):
        raise ValueError(f"labels must hold a label for each row, such as X[{labels!r}].")
    column = as_column(labels, "labels")
    if len(column) != n_rows:
        raise ValueError(f"labels has {len(column)} values, but there are {n_rows} rows.")
    categorical = isinstance(getattr(labels, "dtype", None), pd.CategoricalDtype)
    codes, found = pd.factorize(labels if categorical else column, sort=True)
    names, missing = list(found), codes < 0
    if not missing.any() and all(isinstance(name, str) for name in names):
        codes, names = _respelled(codes, names, declared=categorical)
        missing = np.array([name == MISSING for name in names])[codes]
    if missing.any():
        raise ValueError(
            f"labels holds {missing.sum()} missing value(s), the first at position "
            f"{missing.argmax()}; give those rows a label of their own, such as 'unknown'."
        )
    if index is not None:
        check_pairing(pd.DataFrame(index=index), labels, "labels")
    if POOLED in [name for name in names if isinstance(name, str)]:
        raise ValueError(
            f"labels holds {POOLED!r}, which names the row of all subgroups; rename it."
        )
    text = pd.Series([name for name in names if isinstance(name, str)], dtype=object)
    if not categorical and len(alike := text[text.map(plain_spelling).duplicated(keep=False)]):
        raise DataError(
            f"labels holds {alike.tolist()[:8]}, which differ only in spelling. If they are one "
            "subgroup, spell them alike; if not, pass labels.astype('category')."
        )
    return np.asarray(codes, dtype=np.intp), names


def subgroup_table(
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
    table = pd.DataFrame(records, columns=[*LEVELS, *_NUMBERS, *_SIZES, "reason"])
    return table.drop(columns=LEVELS).set_axis(_as_listed(table[LEVELS]))


def _respelled(codes: Ints, names: list[str], *, declared: bool) -> tuple[Ints, list[str]]:
    """Join the slips of typing to the usual spelling, as the columns of X are."""
    cells = pd.Series(
        np.array(names, dtype=object)[codes], dtype="category" if declared else object
    )
    joined, levels = learn_levels(cells)
    if not declared:
        return joined, levels
    order = pd.unique(joined[np.argsort(codes)])
    return np.argsort(order)[joined], [levels[level] for level in order]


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
