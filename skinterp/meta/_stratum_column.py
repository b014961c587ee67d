"""Taking the column of strata out of a table of any kind."""

from numbers import Integral
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
import pandas as pd
from scipy import sparse

from skinterp._utils._arguments import Bools, Ints
from skinterp._utils._frames import as_series, frame_columns, is_frame
from skinterp._utils._levels import MISSING, learn_levels, match_levels, spell_cells
from skinterp._utils._warnings import warn
from skinterp.exceptions import DataQualityWarning

_SHOWN = 10


def check_by(by: Any) -> None:
    """Refuse what names no single column."""
    if isinstance(by, bool) or not (by is None or isinstance(by, str | Integral)):
        raise ValueError(
            f"by must be the name or the position of one column of X; got {type(by).__name__}. "
            "Put the labels in X, and to stratify by several columns, join them into one."
        )


def as_cells(X: Any) -> Any:
    """Return a frame, a sparse matrix or a 2-D array; a list keeps its numbers beside text."""
    if not (is_frame(X) or sparse.issparse(X)):
        X = np.asarray(X, dtype=object if isinstance(X, list | tuple) else None)
    if len(X.shape) != 2:
        raise ValueError(
            f"X must be a table of rows and columns; got the shape {X.shape}. Reshape your data: "
            "one row is X.reshape(1, -1), or X.iloc[[i]] of a frame."
        )
    return X


def find_column(X: Any, by: str | int) -> int:
    """Return the position of the column that `by` names or numbers."""
    if not isinstance(by, str):
        if not -X.shape[1] <= by < X.shape[1]:
            raise ValueError(f"by={by} is no position among the {X.shape[1]} columns of X.")
        return int(by % X.shape[1])
    if not is_frame(X):
        raise ValueError(
            f"by={by!r} names a column, but X has no column names. Pass a frame, or the column's "
            "position. If a Pipeline made this array, put StratifiedSurvival outside it: "
            "StratifiedSurvival(tabular_pipeline(model), by=...)."
        )
    names = frame_columns(X)
    if names.count(by) != 1:
        held = "several columns of that name" if by in names else f"the columns {names[:30]}"
        raise ValueError(f"by={by!r} must name one column of X, which has {held}.")
    return names.index(by)


def take_out(X: Any, position: int) -> tuple[Any, Any]:
    """Return the table without a column, and the cells of that column."""
    others = np.delete(np.arange(X.shape[1]), position)
    if not others.size:
        raise ValueError(
            "X has 1 feature(s), the column of strata, so nothing is left to fit. For each "
            "stratum's curve without covariates, use inference.survival_table(y, by=...)."
        )
    if sparse.issparse(X):
        return X[:, others], X[:, [position]].toarray().ravel()
    if isinstance(X, pd.DataFrame):
        return X.iloc[:, others], X.iloc[:, position]
    if is_frame(X):
        frame = nw.from_native(X, eager_only=True)
        return frame[:, others.tolist()].to_native(), as_series(frame[:, position].to_native())
    return X.take(others, axis=1), X[:, position]


def learn_strata(cells: Any, counted: Bools, by: Any) -> tuple[Ints, list[str]]:
    """Return each row's stratum, and the strata that have a `counted` row; others get the first."""
    codes, levels = learn_levels(cells)
    if MISSING in levels:
        _refuse_missing(counted & (codes == levels.index(MISSING)), by)
    sizes = np.bincount(codes[counted], minlength=len(levels))
    if (n_alone := int((sizes == 1).sum())) > sizes.sum() / 2:
        warn(
            f"{n_alone:,} of the {sizes.sum():,} rows are alone in their stratum of the column "
            f"{by!r}, and such a row tells nothing about the effects. If that column is a "
            "measurement or an identifier, stratify by groups of it instead.",
            DataQualityWarning,
        )
    kept = [level for level, size in zip(levels, sizes, strict=True) if size]
    return (np.cumsum(sizes > 0) - 1).clip(0)[codes], kept


def stratum_rows(X: Any, by: str | int) -> dict[str, Ints]:
    """Return the rows of each stratum."""
    cells = as_cells(X)
    codes, levels = learn_levels(take_out(cells, find_column(cells, by))[1])
    return {levels[code]: rows for code, rows in pd.Series(codes).groupby(codes).indices.items()}


def match_strata(cells: Any, strata: list[str], by: Any, lenient: bool) -> Ints:
    """Return the stratum of each new row; an unseen one is refused, or if `lenient` is -1."""
    codes = match_levels(cells, strata)
    if (unknown := codes < 0).any():
        spelt, labels = spell_cells(cells)
        blank = np.array([label == MISSING or not label.strip() for label in labels])
        _refuse_missing(blank[spelt], by)
        if lenient:
            return codes
        unseen = [labels[code] for code in np.unique(spelt[unknown])[:_SHOWN]]
        raise ValueError(
            f"{unknown.sum():,} row(s) have an unseen stratum in the column {by!r}: {unseen}. A "
            f"baseline hazard was fitted only for {len(strata):,} strata, such as "
            f"{strata[:_SHOWN]}. To predict for new centres, fit a model without strata."
        )
    return codes


def _refuse_missing(missing: Bools, by: Any) -> None:
    if missing.any():
        raise ValueError(
            f"The stratum in the column {by!r} is missing in {missing.sum():,} row(s), the first "
            f"at position {missing.argmax()}. Fill it in, give those rows a stratum of their own "
            "such as 'unknown', or drop them."
        )
