"""What kind of values each column of a table holds."""

from collections.abc import Sequence
from typing import Any, Literal

import numpy as np
import pandas as pd
from scipy.sparse import csr_array, issparse
from sklearn.utils import get_tags
from sklearn.utils.validation import validate_data

from skinterp._outcome._sentinels import warn_of_coded_values
from skinterp._utils._arguments import Floats
from skinterp._utils._frames import as_pandas, is_frame
from skinterp.preprocessing._quality import warn_if_far_outside

Kind = Literal["number", "category", "date"]

_NUMBERS = {"integer", "floating", "mixed-integer-float", "decimal", "boolean", "empty"}
_DATES = {"datetime64", "datetime", "date", "timedelta64", "timedelta", "time", "period"}
# A CSV file leaves dates as text unless asked otherwise.
_MONTH = r"(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-zA-Z]*\.?"
_DATE_FORMS = (
    r"\d{4}[-/.]\d\d?[-/.]\d\d?",  # 2020-01-31
    r"(?:19|20)\d\d[-/](?:0[1-9]|1[0-2])",  # 2020-01
    r"\d\d?[-/.]\d\d?[-/.]\d{4}|\d\d?/\d\d?/\d\d|[0-3]\d[-.][0-3]\d[-.]\d\d",  # 1/31/20
    rf"\d\d?[-/. ]*{_MONTH}[-/, ]*\d\d(?:\d\d)?",  # 31JAN2020
    rf"{_MONTH} \d\d?,? \d{{4}}",  # Jan 31, 2020
    r"-?\d+ days",
)
_DATE_TEXT = rf"\s*(?:{'|'.join(_DATE_FORMS)})(?:[ T:].*)?"
_NAMES_SHOWN = 10


def has_the_fitted_names(estimator: Any, frame: Any) -> bool:
    """Compare the names of columns, many times faster than scikit-learn's validation does."""
    names, fitted = np.asarray(frame.columns, object), getattr(estimator, "feature_names_in_", None)
    return fitted is not None and names.tolist() == fitted.tolist()


def column_kind(column: pd.Series) -> Kind:
    """Type a column by its values; booleans count as numbers."""
    if column.dtype.kind in "biuf":
        return "number"
    try:
        values = pd.Series(column.dropna().unique().tolist(), dtype=object)
    except TypeError as error:
        raise ValueError(f"Column {column.name!r} must hold one value per cell; {error}.") from None
    held = pd.api.types.infer_dtype(values)
    if held in _DATES or (held == "string" and values.str.fullmatch(_DATE_TEXT).mean() > 0.5):
        return "date"
    declared = isinstance(column.dtype, pd.CategoricalDtype)
    return "number" if held in _NUMBERS and not declared else "category"


def refuse_dates(names: Sequence[Any]) -> None:
    """Raise if there are date columns: as numbers they would leak or mislead."""
    if len(names):
        raise ValueError(
            f"X holds dates or durations in the column(s) {list(names[:_NAMES_SHOWN])}. Turn each "
            "into a number known at the start of follow-up, such as an age or a calendar year, "
            "or drop it. Dates that define follow-up belong in make_target."
        )


def validate_features(estimator: Any, X: Any, *, reset: bool) -> Floats:
    """Return finite numbers, perhaps the caller's own array; `reset` records their columns.

    Sparse rows stay sparse, as a canonical CSR array, for an estimator whose tags accept them.
    """
    features = _as_numbers(estimator, X, reset)
    names = getattr(estimator, "feature_names_in_", None)

    def name(j: int) -> str:
        return f"x{j}" if names is None else str(names[j])

    if issparse(features):
        features = _canonical(features)
        _check_finite(features, names)
        if reset:
            estimator._feature_range = None
        return features
    # The two ends of each column show what is not finite, and where to look for codes.
    limits = np.stack([features.min(axis=0), features.max(axis=0)])
    if not np.isfinite(limits).all():
        _check_finite(features, names)
    if reset:
        estimator._feature_range = limits
        warn_of_coded_values(features, name, limits)
    elif (trained := getattr(estimator, "_feature_range", None)) is not None:
        warn_if_far_outside(features, name, trained, codes_only=True, ends=limits)
    return features


def _as_numbers(estimator: Any, X: Any, reset: bool) -> Floats:
    features: Floats
    known = not reset and isinstance(X, pd.DataFrame) and has_the_fitted_names(estimator, X)
    if known and len(X) and all(isinstance(t, np.dtype) and t.kind in "biuf" for t in {*X.dtypes}):
        features = X.to_numpy(dtype=np.float64)
        return features
    _check_numeric_columns(X)
    features = validate_data(
        estimator,
        X,
        reset=reset,
        dtype=np.float64,
        accept_sparse="csr" if get_tags(estimator).input_tags.sparse else False,
        ensure_all_finite=False,
    )
    return features


def _canonical(X: Any) -> Any:
    rows = csr_array(X)
    if not rows.has_canonical_format:
        rows = rows.copy()
        rows.sum_duplicates()
    return rows


def _check_numeric_columns(X: Any) -> None:
    """Refuse the columns of a frame that a model cannot take as numbers, by name."""
    if not is_frame(X):
        if getattr(getattr(X, "dtype", None), "kind", None) in ("m", "M"):
            refuse_dates(range(X.shape[-1]))
        return
    frame = as_pandas(X)
    others = [frame.iloc[:, j] for j, dtype in enumerate(frame.dtypes) if dtype.kind not in "biufc"]
    refuse_dates([column.name for column in others if column_kind(column) == "date"])
    text = [column.name for column in others if not _spells_numbers(column)]
    if text:
        raise ValueError(
            f"X holds text or categories in the column(s) {text[:_NAMES_SHOWN]}, but this model "
            "takes numbers. Wrap it in tabular_pipeline(model), which encodes them."
        )
    # NumPy cannot turn pandas' NA into a number, so `_check_finite` would never see these.
    _refuse_missing([column.name for column in others if column.isna().any()])


def _check_finite(X: Any, names: Sequence[str] | None) -> None:
    """Refuse missing and infinite values, naming their columns."""
    values = X.data if issparse(X) else X
    if np.isfinite(values).all():
        return
    missing = np.isnan(values)
    faulty = missing if missing.any() else np.isinf(values)
    columns = np.unique(X.tocoo().col[faulty] if issparse(X) else faulty.nonzero()[1])
    shown = [int(j) if names is None else names[j] for j in columns[:_NAMES_SHOWN]]
    if missing.any():
        _refuse_missing(shown)
    raise ValueError(f"X holds infinite values (inf) in the column(s) {shown}; replace them.")


def _refuse_missing(names: Sequence[Any]) -> None:
    if names:
        raise ValueError(
            f"X holds missing values (NaN) in the column(s) {names[:_NAMES_SHOWN]}. Wrap the model "
            "in tabular_pipeline(model), which imputes them."
        )


def _spells_numbers(column: pd.Series) -> bool:
    return bool(pd.to_numeric(column.dropna().astype(object), errors="coerce").notna().all())
