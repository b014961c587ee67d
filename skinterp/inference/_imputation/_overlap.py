"""Whether the rows that show a column can stand for those in which it is blank.

Each combination of the predictors has a share of its sum of squares in the rows that show the
column; the extremes are generalised eigenvalues. For a level's indicator it is the share of the
level that was measured. At 0 the data say nothing about the blanks there, and near 0 a chain
learns mostly from its own draws, which it forgets at just that rate.
"""

from dataclasses import dataclass

import numpy as np

from skinterp._outcome._record import Outcome
from skinterp._utils._arguments import Bools, Floats, Ints
from skinterp.exceptions import DataError
from skinterp.inference._term_design import Design

# A level of fewer patients may well be blank by chance, and its own limits are wide in any case.
_MANY = 10
_ZERO = 1e-9
# Below 1 patient in 200, a chain would need over 250 sweeps between its tables.
LEAST_SHARE = 0.005


@dataclass(frozen=True, eq=False)
class Overlap:
    """Which predictors can be `kept`, and the least `share` measured among many like patients."""

    kept: Bools
    share: float


def check_overlap(
    design: Design,
    j: int,
    blanks: Bools,
    outcome: Outcome,
    extras: Floats,
    features: Floats,
    terms: Ints,
    weight: Floats,
    count: Floats,
) -> Overlap:
    """Refuse a column that is blank for a whole kind of patient; `count` is of those in a row."""
    known = ~blanks[:, j] & (weight > 0)
    predictors = np.hstack([extras, _without_imputed(design, j, blanks, features, terms, known)])
    basis = _orthonormal(predictors, count)
    shares, vectors = np.linalg.eigh((basis[known].T * count[known]) @ basis[known])
    directions, is_unseen = basis @ vectors, shares < _ZERO

    kept = np.ones(predictors.shape[1], np.bool_)
    if is_unseen.any():
        # In these directions, each of the m patients of an unseen level has the leverage 1 / m.
        leverage = np.square(directions[:, is_unseen]).sum(axis=1)
        outside = (leverage > _ZERO / count.sum()) & (leverage < 1 / (_MANY - 0.5))
        if count[outside].sum() > _MANY - 0.5:
            raise _refusal(design, j, outcome, known, count, outside, leverage)
        kept = _independent(predictors[known])

    # The effective number of patients along a direction is 1 / sum(x^4): m, for a level of m.
    is_wide = count @ directions**4 < 1 / (_MANY - 0.5)
    if not len(weak := np.flatnonzero(is_wide & ~is_unseen)):
        return Overlap(kept, 1.0)
    if shares[weak[0]] < LEAST_SHARE * (1 - 1e-6):
        leverage = np.square(directions[:, weak[0]])
        raise _refusal(design, j, outcome, known, count, leverage > leverage.mean() / 2, leverage)
    return Overlap(kept, float(shares[weak[0]]))


def _without_imputed(
    design: Design, j: int, blanks: Bools, features: Floats, terms: Ints, known: Bools
) -> Floats:
    """Return terms whose own blanks hold their mean, so that no guess passes for a measurement."""
    values = features[:, terms]
    is_blank = np.zeros(features.shape, np.bool_)
    for k in np.flatnonzero(blanks.any(axis=0)).tolist():
        is_blank[:, design.involving[k]] |= blanks[:, k, None]
        if blanks[known, k].all():
            name, other = design.columns[j].name, design.columns[k].name
            raise DataError(
                f"Columns {name!r} and {other!r} never have a value in the same row, so nothing "
                "shows how they are related. If they measure the same thing, make one column of "
                f"them. Otherwise fit without one: X.drop(columns={other!r})."
            )
    is_blank = is_blank[:, terms]
    shown = ~is_blank[known]
    means = (values[known] * shown).sum(axis=0) / shown.sum(axis=0).clip(1)
    return np.where(is_blank, 0.0, values - means)


def _orthonormal(predictors: Floats, count: Floats) -> Floats:
    """Return a basis of the predictors' span, with unit sums of squares over the patients."""
    scaled = predictors / np.sqrt(count @ np.square(predictors)).clip(1e-9)
    values, vectors = np.linalg.eigh((scaled.T * count) @ scaled)
    return np.asarray(scaled @ (vectors[:, values > 1e-7] / np.sqrt(values[values > 1e-7])))


def _independent(predictors: Floats) -> Bools:
    """Mark each predictor that is no combination of those before it."""
    gram = predictors.T @ predictors
    kept, sizes = np.zeros(len(gram), np.bool_), np.diag(gram).clip(1e-9)
    for k in range(len(gram)):
        if gram[k, k] > _ZERO * sizes[k]:
            kept[k], gram = True, gram - np.outer(gram[k], gram[k]) / gram[k, k]
    return kept


def _refusal(
    design: Design,
    j: int,
    outcome: Outcome,
    known: Bools,
    count: Floats,
    outside: Bools,
    leverage: Floats,
) -> DataError:
    """Name the level, the stratum or else the column that best marks the rows `outside`."""
    name = design.columns[j].name
    remedies = (
        f"fit without the column: X.drop(columns={name!r}). If a blank means something, such as 0 "
        f"or 'none', fill that in: X.fillna({{{name!r}: ...}})."
    )
    others = {k: design.table[:, k] for k in design.main if k != j}
    if outcome.stratum is not None:
        others[-1] = outcome.stratum.astype(np.float64)
    best, most = None, 0.0
    for k, values in others.items():
        levels, code = np.unique(values, return_inverse=True)
        size, seen, hit = (np.bincount(code, count * rows) for rows in (True, known, outside))
        hit *= (seen <= 2 * LEAST_SHARE * size) & (size > _MANY - 0.5) & ~np.isnan(levels)
        if hit.max() > most:
            best, most = (k, levels[hit.argmax()]), hit.max()
    if best is None:
        k = max(others, key=lambda k: _correlation(others[k], leverage))
        other = "the strata" if k < 0 else repr(design.columns[k].name)
        return DataError(
            f"Column {name!r} is blank in {count[outside & ~known].sum():,.0f} rows that differ "
            f"in {other} from the rows that show it, so there is nothing to impute them from. "
            f"Leave out those rows, or {remedies}"
        )
    k, value = best
    rows = others[k] == value
    size, seen = count[rows].sum(), count[rows & known].sum()
    if k < 0:
        where = "of one stratum of the column in by="
        mend = "Leave out that stratum or merge it with another"
    else:
        other, level = design.columns[k].name, design.spell(k, value)
        level = repr(level) if design.columns[k].levels else level
        where = f"in which {other!r} is {level}"
        mend = (
            f"Leave out those rows (keep = X[{other!r}] != {level}; X[keep], y[keep]), merge the "
            f"level with another (X.replace({{{other!r}: {{{level}: ...}}}}))"
        )
    extent = f"{size - seen:,.0f} of the {size:,.0f}" if seen else f"all {size:,.0f}"
    return DataError(
        f"Column {name!r} is blank in {extent} rows {where}, so there is "
        f"{'too little' if seen else 'nothing'} to impute them from. {mend}, or {remedies}"
    )


def _correlation(values: Floats, leverage: Floats) -> float:
    """Return the size of that between a column's distance from its median and the leverage."""
    distance = np.nan_to_num(np.abs(values - np.nanmedian(values)))
    return float(abs(distance @ (leverage - leverage.mean())) / max(distance.std(), 1e-12))
