"""A raw table as the matrix of numbers that shap can mix, and the way back."""

from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.sparse import issparse

from skinterp._checks import column_kind
from skinterp._utils._arguments import Floats
from skinterp._utils._frames import as_pandas, is_frame


def as_rows(X: Any, name: str) -> Any:
    """Return a frame as it is, and any other table as an array or in CSR form."""
    if not is_frame(X):
        X = X.tocsr() if issparse(X) else np.asarray(X, object if isinstance(X, list) else None)
    if len(X.shape) != 2 or 0 in X.shape:
        raise ValueError(
            f"{name} must be a table with rows and columns; got shape {X.shape}. For one patient, "
            "pass a table of one row, such as X[:1]."
        )
    return X


class CodedTable:
    """Background rows and rows to explain, each cell as the number of its column's value.

    Numbers are coded like text, since shap takes close values for equal and NaN for unequal.

    Attributes
    ----------
    background, rows : ndarray of shape (n_rows, n_features)
    names : list of str
    """

    def __init__(self, background: Any, rows: Any) -> None:
        first, second = as_pandas(background), as_pandas(rows)
        named = is_frame(background) and is_frame(rows)
        if first.shape[1] != second.shape[1] or (named and list(first) != list(second)):
            raise ValueError(
                f"background must have the columns of X, {list(second)[:20]}, in that order; it "
                f"has {list(first)[:20]}."
            )
        self._like, self._labels = rows, second.columns
        self.names = [str(label) if is_frame(rows) else f"x{label}" for label in second.columns]
        self._values, codes = [], []
        for j in range(len(self.names)):
            cells = _stacked(first.iloc[:, j], second.iloc[:, j])
            codes.append(pd.factorize(cells, use_na_sentinel=False)[0])
            self._values.append(cells.array[np.unique(codes[-1], return_index=True)[1]])
        self.background, self.rows = np.split(np.array(codes, np.float64).T.copy(), [len(first)])

    def decode(self, codes: Floats) -> Any:
        """Return the table that codes stand for, of the kind that the model was given."""
        positions = codes.T.astype(np.intp)
        columns = {j: values[positions[j]] for j, values in enumerate(self._values)}
        table = pd.DataFrame(columns, copy=False).set_axis(self._labels, axis="columns")
        if not is_frame(self._like):
            return type(self._like)(table.to_numpy()) if issparse(self._like) else table.to_numpy()
        if isinstance(self._like, pd.DataFrame):
            return table
        like = nw.from_native(self._like, eager_only=True)
        cells = {
            name: column.to_numpy(object, na_value=None).tolist() for name, column in table.items()
        }
        return nw.from_dict(cells, backend=like.implementation).to_native()

    def for_plots(self) -> tuple[Floats, NDArray[np.object_] | None]:
        """Return the rows as numbers to colour by and, if any is text, as they should be shown."""
        numbers, shown = np.empty(self.rows.shape), np.empty(self.rows.shape, dtype=object)
        any_text = False
        for j, values in enumerate(self._values):
            cells = pd.Series(values[self.rows[:, j].astype(np.intp)])
            if column_kind(cells) == "number":
                shown[:, j] = numbers[:, j] = cells.astype("Float64").to_numpy(
                    float, na_value=np.nan
                )
                continue
            any_text = True
            shown[:, j] = cells.astype(str).where(cells.notna(), "(missing)")
            declared = isinstance(cells.dtype, pd.CategoricalDtype)
            numbers[:, j] = pd.Categorical(cells if declared else shown[:, j]).codes
        return numbers, shown if any_text else None


def _stacked(first: pd.Series, second: pd.Series) -> pd.Series:
    if first.dtype != second.dtype:
        # Left to itself, pandas would let a column of blanks decide the type.
        cells = pd.concat([first.astype(object), second.astype(object)], ignore_index=True)
        return cells.infer_objects()
    return pd.concat([first, second], ignore_index=True)
