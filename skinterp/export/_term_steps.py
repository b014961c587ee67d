"""The terms of `tabular_pipeline`, with its filling of blanks, as steps of a program."""

from typing import Any

import numpy as np

from skinterp.export._program import Vector
from skinterp.preprocessing import UNTICKED, Levels, Regressions, TablePreparer, Term


def features(preparer: TablePreparer, values: Vector) -> Vector:
    """Return what ``preparer.encode`` does."""
    program, indicators = values.program, _indicators(preparer, values)
    numbers, columns = filled_numbers(preparer, values), preparer.columns()

    def evaluate(term: Term) -> Any:
        if term.kind == "product":
            return evaluate(term.factors[0]) * evaluate(term.factors[1])
        if term.kind == "level":
            column = columns[term.position]
            names = (UNTICKED,) * (column.kind == "tick") + column.levels
            return indicators[term.position][names.index(str(term.level))]
        if term.kind == "blank":
            return np.isnan(values[term.position])
        x = numbers[term.position]
        if term.kind == "number":
            return (x - term.center) / term.scale
        past = np.maximum(x - np.array(term.knots), 0)
        return program.join([1, x, past * past * past]).dot(term.weights)

    return program.join([evaluate(term) for term in preparer.terms()])


def filled_numbers(preparer: TablePreparer, values: Vector) -> dict[int, Vector]:
    """Return each number by its position, with its expected value in place of a blank."""
    positions, fills = preparer.numeric_.tolist(), preparer.fill_.tolist()
    if not positions:
        return {}
    standard = (values[positions] - preparer.mean_) / preparer.std_
    predictors = values.program.join([standard, *_indicators(preparer, values).values()])
    for columns, centers, scales, correlations in zip(
        *Regressions._make(preparer.regressions_), strict=True
    ):
        z = (predictors[columns[1:]] - centers[1:]) / scales[1:]
        i, expected = columns[0], centers[0] + scales[0] * z.regress(correlations)
        low, high = preparer.range_[:, i]
        fills[i] = np.minimum(
            np.maximum(expected * preparer.std_[i] + preparer.mean_[i], low), high
        )
    return {j: values[j].otherwise(fill) for j, fill in zip(positions, fills, strict=True)}


def _indicators(preparer: TablePreparer, values: Any) -> dict[int, Vector]:
    found = {}
    for j, levels in zip(
        preparer.categorical_, map(Levels._make, preparer.encodings_), strict=True
    ):
        width = levels.fallback.shape[1]
        # A row for an unseen level, whose value is -1, then for each level, then for a blank.
        rows = values.program.constant([levels.fallback[1], *np.eye(width), levels.fallback[0]])
        found[j] = rows[(values[j].otherwise(width) + 1) * width + np.arange(width)]
    return found
