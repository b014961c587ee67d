"""Frames and columns of any library, read through narwhals and held in pandas."""

from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
import pandas as pd
from scipy.sparse import issparse


def is_frame(X: Any) -> bool:
    """Tell a frame of any library from an array."""
    if isinstance(X, np.ndarray | pd.DataFrame):  # narwhals is slow to say no
        return isinstance(X, pd.DataFrame)
    return bool(nw.dependencies.is_into_dataframe(X))


def is_series(values: Any) -> bool:
    """Tell a column of any frame library from a list or an array."""
    return bool(
        nw.dependencies.is_into_series(values) or nw.dependencies.is_pyarrow_chunked_array(values)
    )


def frame_columns(X: Any) -> list[Any]:
    """Return the names of a frame's columns."""
    if isinstance(X, pd.DataFrame):
        return list(X.columns.tolist())
    return nw.from_native(X, eager_only=True).columns


def row_labels(X: Any) -> pd.Index | None:
    """Return the labels of the rows, which only a pandas frame has."""
    return X.index if isinstance(X, pd.DataFrame) else None


def as_pandas(X: Any) -> pd.DataFrame:
    """Hold a table of any kind in pandas, without the need for pyarrow."""
    if not is_frame(X):
        return pd.DataFrame(X.toarray() if issparse(X) else X)
    if not isinstance(X, pd.DataFrame):
        frame = nw.from_native(X, eager_only=True)
        return pd.DataFrame(
            {column.name: _from_narwhals(column) for column in frame.iter_columns()}
        )
    if any(isinstance(dtype, pd.ArrowDtype) for dtype in {*X.dtypes}):
        return pd.concat([as_series(column) for _, column in X.items()], axis=1)
    return X


def as_series(values: Any) -> pd.Series:
    """Hold a column of any frame library in pandas, in a type that is not Arrow's."""
    if not isinstance(values, pd.Series):
        return _from_narwhals(nw.from_native(values, series_only=True))
    if not isinstance(values.dtype, pd.ArrowDtype):
        return values
    return as_series(values.array.__arrow_array__()).set_axis(values.index).rename(values.name)


def _from_narwhals(column: nw.Series[Any]) -> pd.Series:
    dtype, name = column.dtype, column.name or None
    # Converted whole, a dictionary's nulls would take the last level, and NumPy has no Int128.
    if dtype in (nw.Categorical, nw.Enum):
        return pd.Series(column.to_list(), dtype="category", name=name)
    if dtype in (nw.Int128, nw.UInt128, nw.Decimal):
        column = column.cast(nw.Float64)
    return pd.Series(column.to_numpy(), name=name)
