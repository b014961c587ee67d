"""Conditional mean imputation: a blank takes its linear regression on the row's other values.

With ``z`` the standardised values of those predictors that a row has, and ``R`` their
correlations with each other and ``r`` with the blank column, the blank is ``r' R^-1 z`` in
standard units, as under a multivariate normal. A column's moments come from the rows that have
it, so they hold where its blanks depend on the predictors. The outcome is never seen.

Source: regression imputation, in the manual of R's ``mice.impute.norm.predict``.
"""

from typing import Any, NamedTuple

import numpy as np

from skinterp._utils._arguments import Bools, Floats, Ints
from skinterp._utils._blocks import row_blocks
from skinterp.preprocessing._row_weights import RowWeights

_MOST_PREDICTORS, _ROWS_PER_PREDICTOR = 8, 50
_MOST_ROWS = 10_000
_NEIGHBOURS = 500  # a wide table seeks predictors within runs of this many columns
_FEWEST_ROWS = 10
_FEW_BLANKS = 30
_IDENTITY = np.eye(_MOST_PREDICTORS)


class Regressions(NamedTuple):
    """For each column that can be imputed, the moments of it (first) and of its predictors."""

    columns: Ints  # (n_targets, 1 + n_predictors)
    centers: Floats  # the same
    scales: Floats  # the same; infinite where a place has no predictor
    correlations: Floats  # (n_targets, 1 + n_predictors, 1 + n_predictors)


def no_regressions() -> Regressions:
    """Return the state in which every blank keeps its column's one fill."""
    return Regressions(
        np.empty((0, 1), np.intp), np.empty((0, 1)), np.empty((0, 1)), np.empty((0, 1, 1))
    )


def fit_regressions(values: Floats, targets: Ints, rows: RowWeights) -> Regressions:
    """Learn to impute the `targets` among the columns of `values`, whose scales are about 1."""
    if not len(targets) or rows.weight.sum() < _FEWEST_ROWS or values.shape[1] < 2:
        return no_regressions()
    values = values[rows.sample(values, _MOST_ROWS)]
    known = np.ascontiguousarray(~np.isnan(values.T), dtype=np.float32)
    filled = np.where(known, values.T, 0).astype(np.float32, order="C")
    columns = _choose_predictors(filled, known, targets)
    columns = columns[(columns[:, 1:] >= 0).any(axis=1)]
    if not len(columns):
        return no_regressions()
    blocks = row_blocks(len(columns), columns.shape[1] * len(values))
    parts = zip(*(_moments(filled, known, columns[block]) for block in blocks), strict=True)
    return Regressions(columns.clip(0), *map(np.concatenate, parts))


def impute(values: Floats, blank: Bools, regressions: Regressions) -> tuple[Ints, Ints, Floats]:
    """Return the row, the column and the expected value of each `blank` that has a regression."""
    columns, centers, scales, correlations = regressions
    targets, rows = np.nonzero(blank.T[columns[:, 0]])
    expected, size = np.empty(len(rows)), columns.shape[1] - 1
    for block in row_blocks(len(rows), size):
        own = targets[block]
        others = values.take(columns[own, 1:] + rows[block, None] * values.shape[1])
        unknown = np.isnan(others)
        others[unknown] = 0
        # One small system for each column and each set of predictors that its rows have.
        first: Any = slice(None)
        pattern: Any = first
        if len(own) > _FEW_BLANKS:
            key = (own << size) + np.packbits(unknown, axis=1, bitorder="little")[:, 0]
            _, first, pattern = np.unique(key, return_index=True, return_inverse=True)
        used, own = ~unknown[first], own[first]
        full, center, scale = correlations[own], centers[own], scales[own]
        among = np.where(
            used[:, :, None] & used[:, None, :], full[:, 1:, 1:], _IDENTITY[:size, :size]
        )
        slopes = np.linalg.solve(among, full[:, 1:, :1] * used[..., None])[..., 0]
        slopes *= scale[:, :1] / scale[:, 1:]
        intercepts = center[:, 0] - np.vecdot(slopes, center[:, 1:])
        expected[block] = intercepts[pattern] + np.vecdot(slopes[pattern], others)
    return rows, columns[targets, 0], expected


def _choose_predictors(filled: np.ndarray, known: np.ndarray, targets: Ints) -> Ints:
    """Return each target, then the columns most correlated with it beyond chance, or -1."""
    n_columns, n_rows = filled.shape
    size = min(max(2, n_rows // _ROWS_PER_PREDICTOR), _MOST_PREDICTORS, n_columns - 1)
    n_known, chosen = known.sum(axis=1), []
    filled = filled - known * (filled.sum(axis=1) / np.maximum(n_known, 1))[:, None]
    filled /= np.sqrt(np.square(filled).sum(axis=1) / np.maximum(n_known, 1) + 1e-9)[:, None]
    for run in np.array_split(np.arange(n_columns), -(-n_columns // _NEIGHBOURS)):
        own = targets[(targets >= run[0]) & (targets <= run[-1])]
        n_pairs = known[own] @ known[run].T
        strength = np.square(filled[own] @ filled[run].T) / np.maximum(n_pairs, 1)
        strength[np.arange(len(own)), own - run[0]] = 0
        # Of m columns of noise, hardly one has a squared z statistic above 2 log m.
        strength[(strength < max(4, 2 * np.log(len(run)))) | (n_pairs < _FEWEST_ROWS)] = 0
        # A predictor is no use if it is blank in the same rows.
        at_hand = (n_known[run] * (1 + 1 / n_rows) - n_pairs) / (n_rows + 1 - n_known[own, None])
        merit = strength / np.maximum(n_pairs, 1) * at_hand
        best = np.argpartition(-merit, size - 1, axis=1)[:, :size]
        useful = np.take_along_axis(merit, best, axis=1) > 0
        chosen.append(np.column_stack([own, np.sort(np.where(useful, run[best], -1))]))
    return np.concatenate(chosen)


def _moments(filled: np.ndarray, known: np.ndarray, columns: Ints) -> tuple[Floats, Floats, Floats]:
    """Return means, deviations and correlations, pair by pair, over the rows with each target."""
    present = known[columns] * known[columns[:, :1]] * (columns >= 0)[..., None]
    n_pairs = np.maximum(present @ present.swapaxes(1, 2), 1)
    n_rows = n_pairs.diagonal(axis1=1, axis2=2)
    values = (filled[columns] * present).astype(np.float64)
    centers = values.sum(axis=2) / n_rows
    values -= centers[..., None] * present
    covariance = values @ values.swapaxes(1, 2) / n_pairs
    spread = np.sqrt(covariance.diagonal(axis1=1, axis2=2))
    scales = np.where(spread > 1e-6, spread, np.inf)
    # Correlations from different rows need not fit together; the floor also acts as a ridge.
    roots, axes = np.linalg.eigh(covariance / scales[:, :, None] / scales[:, None, :])
    floor = columns.shape[1] / n_rows[:, :1]
    scales[:, 0] = spread[:, 0]
    return centers, scales, (axes * np.maximum(roots, floor)[:, None]) @ axes.swapaxes(1, 2)
