"""The cells of a raw table, read in blocks.

pandas takes longer to hand over a column than a model takes to predict a patient.
"""

from collections.abc import Callable
from typing import Any, TypeAlias

import narwhals.stable.v2 as nw
import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.utils import check_array
from sklearn.utils.validation import validate_data

from skinterp._checks import column_kind, has_the_fitted_names, refuse_dates
from skinterp._utils._arguments import Floats, Ints
from skinterp._utils._frames import as_pandas, frame_columns, is_frame
from skinterp.exceptions import DataError

Table: TypeAlias = pd.DataFrame | NDArray[Any]

_FEW_ROWS = 16
_PLAIN_NUMBERS = {float, int, bool, type(None)}


def read_table(estimator: Any, X: Any, *, reset: bool) -> Table:
    """Check or record the columns of `X`, and return it as a pandas frame or an array."""
    if not is_frame(X):
        rows = np.array(X, dtype=object) if isinstance(X, list) else X
        array: NDArray[Any] = check_array(rows, dtype=None, ensure_all_finite=False, input_name="X")
        validate_data(estimator, array, reset=reset, skip_check_array=True)
        return array
    if reset or not has_the_fitted_names(estimator, X):
        X = X if reset else _in_fitted_order(estimator, X)
        validate_data(estimator, X, reset=reset, skip_check_array=True)
    frame = X if isinstance(X, pd.DataFrame) else nw.from_native(X, eager_only=True)
    if len(frame) == 0:
        raise DataError("X has no rows.")
    if reset or len(frame) > _FEW_ROWS:
        return as_pandas(X)
    if isinstance(X, pd.DataFrame):
        return X.to_numpy(dtype=object)
    cells = np.empty(frame.shape, dtype=object)
    for i, row in enumerate(frame.rows()):
        cells[i] = np.fromiter(row, dtype=object)
    return cells


def _in_fitted_order(estimator: Any, X: Any) -> Any:
    fitted, names = list(vars(estimator).get("feature_names_in_", ())), frame_columns(X)
    if len(names) != len(fitted) or set(names) != set(fitted):
        return X
    return (
        X[fitted] if isinstance(X, pd.DataFrame) else nw.from_native(X).select(fitted).to_native()
    )


def column_of(table: Table, j: int) -> Any:
    """Return one column, as a Series or an array."""
    return table.iloc[:, j] if isinstance(table, pd.DataFrame) else table[:, j]


def read_numbers(table: Table, positions: Ints, name: Callable[[int], str]) -> Floats:
    """Copy the columns at `positions` as numbers, with NaN for what is missing."""
    block = table if len(positions) == table.shape[1] else table.take(positions, axis=1)
    if isinstance(block, np.ndarray) and _holds_plain_numbers(block):
        numbers = block.astype(np.float64, order="C")
    else:
        frame = pd.DataFrame(block)
        typed = np.array([dtype.kind in "biuf" for dtype in frame.dtypes], dtype=np.bool_)
        numbers = np.empty(frame.shape)
        if typed.all():
            numbers[:] = frame.to_numpy(dtype=np.float64, na_value=np.nan)
        else:
            numbers[:, typed] = frame.loc[:, typed].to_numpy(dtype=np.float64, na_value=np.nan)
        for i in np.flatnonzero(~typed):
            numbers[:, i] = _parse_numbers(frame.iloc[:, i], name(positions[i]))
    if np.isfinite(numbers).all():
        return numbers
    # R's NA is a signalling NaN, at which NumPy's nanmin and nanmax forget the rows before it.
    numbers[np.isnan(numbers)] = np.nan
    if (infinite := np.isinf(numbers)).any():
        raise DataError(
            f"Column {name(positions[infinite.any(axis=0).argmax()])!r} holds infinite values; "
            "replace them, by NaN if unknown."
        )
    return numbers


def _holds_plain_numbers(block: NDArray[Any]) -> bool:
    if block.dtype != object:
        return block.dtype.kind in "biuf"
    return set(map(type, block.ravel().tolist())) <= _PLAIN_NUMBERS


def _parse_numbers(column: pd.Series, name: str) -> Floats:
    if column_kind(column.rename(name)) == "date":
        refuse_dates([name])
    cells = column.astype(object)
    numbers = pd.to_numeric(cells.where(cells.notna(), np.nan), errors="coerce")
    text = cells[cells.notna().to_numpy() & numbers.isna().to_numpy()]
    text = text[text.astype(str).str.strip().to_numpy() != ""]
    if len(text):
        raise DataError(
            f"Column {name!r} held numbers in training, but now holds {text.iloc[0]!r}."
        )
    values: Floats = numbers.to_numpy(dtype=np.float64, na_value=np.nan)
    return values
