"""The finite numbers that a bare model takes."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import csr_array, issparse
from sklearn.utils import get_tags
from sklearn.utils.validation import validate_data

from skinterp._checks._kinds import NAMES_SHOWN, column_kind, refuse_dates
from skinterp._checks._scope import exempt_columns
from skinterp._checks._table import check_table
from skinterp._checks._unfamiliar import Unfamiliar
from skinterp._outcome._record import Outcome
from skinterp._utils._arguments import Floats
from skinterp._utils._frames import as_pandas, frame_columns, is_frame
from skinterp.exceptions import DataError


def has_the_fitted_names(estimator: Any, frame: Any) -> bool:
    """Compare the names of columns, many times faster than scikit-learn's validation does."""
    fitted = vars(estimator).get("feature_names_in_")
    return fitted is not None and frame_columns(frame) == fitted.tolist()


def validate_features(estimator: Any, X: Any, *, reset: bool) -> Floats:
    """Return finite numbers, perhaps the caller's own array; `reset` records their columns.

    Sparse rows stay sparse, as a canonical CSR array, for an estimator whose tags accept them.
    """
    features: Floats = _as_numbers(estimator, X, reset)
    own = vars(estimator)
    names = own.get("feature_names_in_")
    _check_finite(features, names)
    # An array is taken as given; of a frame, the ends of each column show the codes of new rows.
    if reset:
        estimator._feature_range = None
        if names is not None and not issparse(features):
            estimator._feature_range = np.stack([features.min(axis=0), features.max(axis=0)])
            estimator._as_is = np.isin(names, [*exempt_columns()])
    elif names is not None and (ends := own.get("_feature_range")) is not None and is_frame(X):
        found = Unfamiliar(len(features), names.__getitem__)
        found.note_numbers(features, np.arange(len(names)), ends, own.get("_as_is", False))
        found.settle()
    return features


def check_frame(estimator: Any, features: Floats, outcome: Outcome | None) -> None:
    """Refuse codes, identifiers and the outcome itself, if a bare model was given a frame."""
    if estimator._feature_range is not None:
        table = pd.DataFrame(features, columns=estimator.feature_names_in_, copy=False)
        check_table(table, outcome, is_bare=True)


def _as_numbers(estimator: Any, X: Any, reset: bool) -> Any:
    """Convert `X`; plain rows to predict skip scikit-learn, which takes thrice a patient's time."""
    if not reset and type(X) in (np.ndarray, pd.DataFrame) and X.size:
        if isinstance(X, pd.DataFrame):
            fits, dtypes = has_the_fitted_names(estimator, X), {*X.dtypes}
        else:
            fits, dtypes = X.shape[1:] == (estimator.n_features_in_,), {X.dtype}
            fits &= "feature_names_in_" not in vars(estimator)
        if fits and all(isinstance(t, np.dtype) and t.kind in "biuf" for t in dtypes):
            return X.to_numpy(np.float64) if is_frame(X) else X.astype(np.float64, copy=False)
    _check_numeric_columns(X)
    sparse = "csr" if get_tags(estimator).input_tags.sparse else False
    features = validate_data(
        estimator, X, reset=reset, dtype=np.float64, accept_sparse=sparse, ensure_all_finite=False
    )
    if issparse(features) and not (features := csr_array(features)).has_canonical_format:
        features = features.copy()
        features.sum_duplicates()
    return features


def _check_numeric_columns(X: Any) -> None:
    """Refuse the columns of a frame that a model cannot take as numbers, by name."""
    if not is_frame(X):
        if isinstance(X, np.ndarray) and X.dtype.kind in "mM":
            refuse_dates(range(X.shape[-1]))
        return
    frame = as_pandas(X)
    others = [frame.iloc[:, j] for j, dtype in enumerate(frame.dtypes) if dtype.kind not in "biufc"]
    refuse_dates([column.name for column in others if column_kind(column) == "date"])
    text = [column.name for column in others if not _spells_numbers(column)]
    if text:
        raise DataError(
            f"X holds text or categories in the column(s) {text[:NAMES_SHOWN]}, but this model "
            "takes numbers. Wrap it in tabular_pipeline(model), which encodes them."
        )
    # NumPy cannot turn pandas' NA into a number, so `_check_finite` would never see these.
    _refuse_missing([column.name for column in others if column.isna().any()])


def _check_finite(X: Any, names: Sequence[str] | None) -> None:
    """Refuse missing and infinite values, naming their columns."""
    values = X.data if issparse(X) else X
    if math.isfinite(values.min(initial=0)) and math.isfinite(values.max(initial=0)):
        return
    missing = np.isnan(values)
    faulty = missing if missing.any() else np.isinf(values)
    columns = np.unique(X.tocoo().col[faulty] if issparse(X) else faulty.nonzero()[1])
    shown = [int(j) if names is None else names[j] for j in columns[:NAMES_SHOWN]]
    if missing.any():
        _refuse_missing(shown)
    raise DataError(f"X holds infinite values (inf) in the column(s) {shown}; replace them.")


def _refuse_missing(names: Sequence[Any]) -> None:
    if names:
        raise DataError(
            f"X holds missing values (NaN) in the column(s) {names[:NAMES_SHOWN]}. Wrap the model "
            "in tabular_pipeline(model), which imputes them."
        )


def _spells_numbers(column: pd.Series) -> bool:
    return bool(pd.to_numeric(column.dropna().astype(object), errors="coerce").notna().all())
