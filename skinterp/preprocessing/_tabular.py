"""From a raw table to the numbers that a model takes."""

import math
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.impute import SimpleImputer
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.utils import Tags, check_array
from sklearn.utils.validation import check_is_fitted, validate_data

from skinterp._data._checks import Bools, Floats
from skinterp.preprocessing import _quality
from skinterp.preprocessing._columns import as_pandas, column_kind, is_frame, refuse_dates

_MISSING = "(missing)"
_MOST_LEVELS = 100
_RARE_SHARE = 0.02


def tabular_pipeline(estimator: Any) -> Pipeline:
    """Put a model behind the preparation that a raw clinical table needs.

    Numbers and booleans are imputed with their median and standardised. Text and
    categorical columns become 0/1 indicators against their most frequent level; missing is
    a level, and levels seen in fewer than 5 rows and 2% of rows are grouped. Empty and
    constant columns are left out.

    A `skinterp.exceptions.DataQualityWarning` names any column that looks like an
    identifier, holds numbers stored as text or one level in two spellings or, when
    predicting, holds an unseen level or a value far outside the training range. Date columns
    are refused.

    Parameters
    ----------
    estimator : estimator
        The model. Its arguments are tuned as ``model__<name>``.

    Returns
    -------
    sklearn.pipeline.Pipeline
        With the steps ``"prepare"`` and ``"model"``. It takes pandas and polars frames and
        arrays, of shape (n_samples, n_features).

    Examples
    --------
    >>> from sksurv.datasets import load_gbsg2
    >>> from skinterp import RidgeCox, tabular_pipeline
    >>> X, y = load_gbsg2()
    >>> model = tabular_pipeline(RidgeCox()).fit(X, y)
    >>> model["prepare"].get_feature_names_out()[-4:].tolist()
    ['horTh_yes', 'menostat_Pre', 'tgrade_I', 'tgrade_III']
    """
    return Pipeline([("prepare", TablePreparer()), ("model", estimator)])


class TablePreparer(TransformerMixin, BaseEstimator):
    """The first step of `tabular_pipeline`: type each column, then impute, scale and encode."""

    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn the type of each column, its median and scale, or its levels."""
        # If this fit fails, the last one must not be applied to its columns.
        self.__dict__.pop("kept_", None)
        table = self._table(X, reset=True)
        kinds = {
            j: column_kind(table[j].rename(self._name(j))) for j in table if table[j].notna().any()
        }
        refuse_dates([self._name(j) for j, kind in kinds.items() if kind == "date"])
        self.numeric_ = [j for j, kind in kinds.items() if kind == "number"]
        self.categorical_ = [
            j for j, kind in kinds.items() if kind == "category" and self._is_usable(j, table[j])
        ]
        if not self.numeric_ and not self.categorical_:
            raise ValueError("X has no usable column: each is empty or an identifier.")
        kept = []
        if self.numeric_:
            kept.append(self._fit_numbers(self._numbers(table)))
        if self.categorical_:
            kept.append(self._fit_levels(self._labels(table)))
        self.kept_ = np.concatenate(kept)
        # A model needs one column, even where none varies.
        self.kept_[0] |= not self.kept_.any()
        return self

    def transform(self, X: Any) -> Floats:
        """Return the numeric columns, then the indicators."""
        check_is_fitted(self, "kept_")
        table = self._table(X, reset=False)
        parts = []
        if self.numeric_:
            numbers = self._numbers(table)
            for j, values, limits in zip(self.numeric_, numbers.T, self.range_.T, strict=True):
                _quality.warn_if_far_outside(self._name(j), values, *limits)
            parts.append(self.scale_.transform(numbers))
        if self.categorical_:
            labels = self._labels(table)
            for i, j in enumerate(self.categorical_):
                _quality.warn_if_unseen(
                    self._name(j),
                    pd.Series(labels[:, i]),
                    self.encode_.categories_[i],
                    grouped=self.encode_.infrequent_categories_[i] is not None,
                )
            parts.append(self.encode_.transform(labels))
        return np.hstack(parts)[:, self.kept_]

    def get_feature_names_out(self, input_features: Any = None) -> NDArray[np.object_]:
        """Name each number after its column, and each indicator ``<column>_<level>``."""
        check_is_fitted(self, "kept_")
        name = self._name if input_features is None else list(input_features).__getitem__
        names = [name(j) for j in self.numeric_]
        if self.categorical_:
            indicators = self.encode_.get_feature_names_out([name(j) for j in self.categorical_])
            names += [label.replace("infrequent_sklearn", "(rare)") for label in indicators]
        return np.array(names, dtype=object)[self.kept_]

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        return tags

    def _fit_numbers(self, numbers: Floats) -> Bools:
        for j, values in zip(self.numeric_, numbers.T, strict=True):
            _quality.warn_if_only_ticked(self._name(j), values)
            if (np.nan_to_num(values) % 1 == 0).all():
                _quality.warn_if_identifier(self._name(j), pd.Series(values).dropna())
        self.range_ = np.stack([np.nanmin(numbers, axis=0), np.nanmax(numbers, axis=0)])
        scale = make_pipeline(SimpleImputer(strategy="median"), StandardScaler())
        self.scale_ = scale.set_output(transform="default").fit(numbers)
        return self.range_[0] < self.range_[1]

    def _fit_levels(self, labels: NDArray[np.object_]) -> Bools:
        encode = OneHotEncoder(
            handle_unknown="infrequent_if_exist",
            min_frequency=min(_quality.RARE_ROWS, math.ceil(_RARE_SHARE * len(labels))),
            max_categories=_MOST_LEVELS,
            sparse_output=False,
        )
        self.encode_ = encode.set_output(transform="default").fit(labels)
        # Without a reference level the indicators sum to 1, and an unpenalised Cox fit fails.
        sizes = [
            len(levels) - (0 if rare is None else len(rare) - 1)
            for levels, rare in zip(encode.categories_, encode.infrequent_categories_, strict=True)
        ]
        counts = np.split(encode.transform(labels).sum(axis=0), np.cumsum(sizes)[:-1])
        return np.concatenate([np.arange(len(count)) != count.argmax() for count in counts])

    def _is_usable(self, j: int, column: pd.Series) -> bool:
        labels = pd.Series(_as_labels(column.dropna()))
        declared = isinstance(column.dtype, pd.CategoricalDtype)
        _quality.warn_if_numbers_as_text(self._name(j), labels, declared=declared)
        _quality.warn_if_spelt_alike(self._name(j), labels)
        # Left out, the identifiers of patients also stay out of a saved model.
        return not _quality.warn_if_identifier(self._name(j), labels)

    def _table(self, X: Any, *, reset: bool) -> pd.DataFrame:
        """Return `X` as a frame whose columns are labelled by position."""
        if not is_frame(X):
            rows = np.array(X, dtype=object) if isinstance(X, list) else X
            X = check_array(rows, dtype=None, ensure_all_finite=False, input_name="X")
        validate_data(self, X, reset=reset, skip_check_array=True)
        table = as_pandas(X) if is_frame(X) else pd.DataFrame(X)
        if len(table) == 0:
            raise ValueError("X has no rows.")
        return table.set_axis(range(table.shape[1]), axis="columns")

    def _numbers(self, table: pd.DataFrame) -> Floats:
        return np.column_stack([_as_numbers(table[j], self._name(j)) for j in self.numeric_])

    def _labels(self, table: pd.DataFrame) -> NDArray[np.object_]:
        return np.column_stack([_as_labels(table[j]) for j in self.categorical_])

    def _name(self, j: int) -> str:
        return str(self.feature_names_in_[j]) if hasattr(self, "feature_names_in_") else f"x{j}"


def _as_numbers(column: pd.Series, name: str) -> Floats:
    if column.dtype.kind not in "biuf":
        if column_kind(column) == "date":
            refuse_dates([name])
        numbers = pd.to_numeric(column.astype(object), errors="coerce")
        text = column[column.notna().to_numpy() & numbers.isna().to_numpy()]
        if len(text):
            raise ValueError(
                f"Column {name!r} held numbers in training, but now holds {text.iloc[0]!r}."
            )
        column = numbers
    values: Floats = column.to_numpy(dtype=np.float64, na_value=np.nan)
    if np.isinf(values).any():
        raise ValueError(f"Column {name!r} holds infinite values; replace them, by NaN if unknown.")
    return values


def _as_labels(column: pd.Series) -> NDArray[np.object_]:
    """Spell each value, so that a level is the same whichever type it arrives in."""
    codes, levels = pd.factorize(column)
    # One missing value turns a column of integer codes into floats.
    spelt = [str(int(v) if isinstance(v, float) and v.is_integer() else v) for v in levels]
    return np.array([*spelt, _MISSING], dtype=object)[codes]
