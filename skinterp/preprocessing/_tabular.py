"""From a raw table to the numbers that a model takes."""

import math
from collections.abc import Iterator, Sequence
from typing import Any, Literal, NamedTuple, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.preprocessing import StandardScaler
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from skinterp._outcome._reading import check_pairing
from skinterp._outcome._sentinels import warn_of_coded_values
from skinterp._outcome._spelling import RARE_ROWS
from skinterp._utils._arguments import Bools, Floats, Ints
from skinterp._utils._migration import Migrating
from skinterp.preprocessing import _quality, _splines
from skinterp.preprocessing._cells import Table, column_of, read_numbers, read_table
from skinterp.preprocessing._columns import column_kind, refuse_dates
from skinterp.preprocessing._levels import MISSING, RARE, learn_levels, nearest_levels, spell_cells
from skinterp.preprocessing._released import upgrade_preparer

_MOST_LEVELS = 100
_RARE_SHARE = 0.02
_CONTINUOUS = 10  # distinct values


class Term(NamedTuple):
    """What one output column of a `TablePreparer` stands for."""

    column: str
    position: int  # of that column in X
    kind: Literal["number", "level", "spline"]
    level: str | None = None  # or the number of a spline's term
    reference: str | None = None  # the level for which all of the column's indicators are 0
    scale: float = 1.0  # a number was divided by this


class TablePreparer(Migrating, TransformerMixin, BaseEstimator):
    """The first step of `tabular_pipeline`: type each column, then impute, scale and encode.

    Attributes
    ----------
    numeric_, categorical_ : ndarray, list
        Positions in X of the columns of each kind.
    range_, median_, mean_, std_ : ndarray
        Of each numeric column.
    levels_ : list of dict
        For each categorical column, the indicator of each level, counted from 0.
    rare_ : list of int
        For each of them, the indicator that its rare levels share, or -1.
    splined_, knots_, spline_weights_ : ndarray
        Positions in `numeric_` of the columns with a spline, and what makes its terms.
    blank_ : ndarray
        The share of each column of X that was missing.
    kept_ : ndarray of bool
        Which numbers, indicators and spline terms, in that order, are handed on.
    """

    def __init__(self, *, splines: bool | Sequence[str | int] = False) -> None:
        self.splines = splines

    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn the type of each column, its median and scale, or its levels."""
        # If this fit fails, the last one must not be applied to its columns.
        self.__dict__.pop("kept_", None)
        table = pd.DataFrame(read_table(self, X, reset=True))
        check_pairing(X, y)
        self.blank_ = table.isna().to_numpy().mean(axis=0)
        kinds = self._kinds(table)
        self.numeric_ = np.flatnonzero(kinds == "number")
        kept_levels = self._fit_levels(table, np.flatnonzero(kinds == "category"))
        if not len(self.numeric_) and not self.categorical_:
            raise ValueError("X has no usable column: each is empty or an identifier.")
        numbers = read_numbers(table, self.numeric_, self._name)
        kept = np.concatenate(
            [self._fit_numbers(numbers), *kept_levels, self._fit_splines(numbers)]
        )
        # A model needs one column, even where none varies.
        kept[0] |= not kept.any()
        self.kept_ = kept
        return self

    def transform(self, X: Any) -> Floats:
        """Return the numeric columns, then the indicators, then the terms of the splines."""
        if not hasattr(self, "kept_"):
            check_is_fitted(self, "kept_")
        table = read_table(self, X, reset=False)
        numbers = read_numbers(table, self.numeric_, self._name)
        _quality.warn_if_far_outside(numbers, self._number_name, self.range_)
        missing = np.isnan(numbers)
        n_blank = np.zeros(self.n_features_in_, dtype=np.intp)
        n_blank[self.numeric_] = missing.sum(axis=0)
        indicators = self._indicators(table, n_blank)
        _quality.warn_if_blank(n_blank, len(table), self._name, self.blank_)

        np.copyto(numbers, self.median_, where=missing)
        parts = [numbers, indicators]
        if len(self.splined_):
            bent = numbers[:, self.splined_]
            parts.append(_splines.spline_terms(bent, self.knots_, self.spline_weights_))
        numbers -= self.mean_
        numbers /= self.std_
        return np.hstack(parts)[:, self.kept_]

    def terms(self) -> list[Term]:
        """Describe each output column, in order."""
        check_is_fitted(self, "kept_")
        return [term for term, kept in zip(self._all_terms(), self.kept_, strict=True) if kept]

    def get_feature_names_out(self, input_features: Any = None) -> NDArray[np.object_]:
        """Name each number after its column, and each indicator ``<column>_<level>``."""
        name = self._name if input_features is None else list(input_features).__getitem__
        forms = {"number": "{}", "level": "{}_{}", "spline": "{}_spline{}"}
        names = [forms[term.kind].format(name(term.position), term.level) for term in self.terms()]
        return np.array(names, dtype=object)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "kept_")

    def _upgrade(self, state: dict[str, Any]) -> dict[str, Any]:
        return upgrade_preparer(state)

    def _kinds(self, table: pd.DataFrame) -> NDArray[np.str_]:
        kinds = np.where(self.blank_ < 1, "number", "").astype("U8")
        for j, dtype in enumerate(table.dtypes):
            if dtype.kind not in "biuf" and kinds[j]:
                kinds[j] = column_kind(table.iloc[:, j].rename(self._name(j)))
        refuse_dates([self._name(j) for j in np.flatnonzero(kinds == "date").tolist()])
        return kinds

    def _fit_numbers(self, numbers: Floats) -> Bools:
        self.range_ = np.stack([np.nanmin(numbers, axis=0), np.nanmax(numbers, axis=0)])
        _quality.warn_of_odd_numbers(numbers, self._number_name, self.range_)
        warn_of_coded_values(numbers, self._number_name, self.range_)
        self.median_ = self.mean_ = self.std_ = np.empty(0)
        if numbers.size:
            self.median_ = np.nanmedian(numbers, axis=0)
            scaler = StandardScaler().fit(np.where(np.isnan(numbers), self.median_, numbers))
            self.mean_, self.std_ = scaler.mean_, scaler.scale_
        varies: Bools = self.range_[0] < self.range_[1]
        return varies

    def _fit_levels(self, table: pd.DataFrame, positions: Ints) -> list[Bools]:
        self.categorical_: list[int] = []
        self.levels_: list[dict[str, int]] = []
        self.rare_: list[int] = []
        kept = []
        for j in positions.tolist():
            codes, levels = learn_levels(table.iloc[:, j])
            counts = np.bincount(codes)
            # Left out, the identifiers of patients also stay out of a saved model.
            if not self._is_usable(j, pd.Series(counts, levels), table.iloc[:, j].dtype):
                continue
            rare = _rare_levels(counts)
            slots = np.where(rare, np.sum(~rare), np.cumsum(~rare) - 1)
            self.categorical_.append(j)
            self.levels_.append(dict(zip(levels, slots.tolist(), strict=True)))
            self.rare_.append(int(slots.max()) if rare.any() else -1)
            # Without a reference level the indicators sum to 1, and an unpenalised Cox fit fails.
            kept.append(np.arange(slots.max() + 1) != np.bincount(slots, counts).argmax())
        return kept

    def _is_usable(self, j: int, counts: pd.Series, dtype: Any) -> bool:
        self.blank_[j] = counts.get(MISSING, 0) / counts.sum()
        counts, name = counts.drop(MISSING, errors="ignore"), self._name(j)
        if counts.empty:
            return False
        declared = isinstance(dtype, pd.CategoricalDtype)
        _quality.warn_if_numbers_as_text(name, counts, declared=declared)
        _quality.warn_if_spelt_alike(name, counts)
        return not _quality.warn_if_text_identifier(name, counts)

    def _fit_splines(self, numbers: Floats) -> Bools:
        named = not isinstance(self.splines, bool | np.bool_)
        asked = self._named_for_splines() if named else range(numbers.shape[1] * self.splines)
        splined, knots, weights = [], [], []
        for i in asked:
            values = numbers[~np.isnan(numbers[:, i]), i]
            n_values = len(np.unique(values))
            if n_values >= (_splines.FEWEST_KNOTS if named else _CONTINUOUS):
                splined.append(i)
                knots.append(_splines.choose_knots(values))
                imputed = np.nan_to_num(numbers[:, i], nan=self.median_[i])
                weights.append(_splines.fit_terms(imputed, knots[-1]))
            elif named:
                _quality.warn_of_no_spline(self._number_name(i), n_values)
        self.splined_ = np.array(splined, dtype=np.intp)
        self.knots_ = np.reshape(knots, (-1, _splines.N_KNOTS))
        self.spline_weights_ = np.reshape(weights, (-1, _splines.N_POWERS, _splines.N_TERMS))
        return np.ravel(self.spline_weights_.any(axis=1))

    def _named_for_splines(self) -> list[int]:
        """Return the positions in `numeric_` of the columns that `splines` lists."""
        asked: Any = self.splines
        if not pd.api.types.is_list_like(asked) or any(pd.api.types.is_bool(x) for x in asked):
            raise ValueError(f"splines must be True, False or a list of columns; got {asked!r}.")
        known: dict[Any, int] = {j: i for i, j in enumerate(self.numeric_.tolist())}
        known |= {self._name(j): i for j, i in known.items()}
        if unknown := [column for column in asked if column not in known]:
            names = [self._name(j) for j in self.numeric_[:20]]
            raise ValueError(
                f"splines must list numeric columns of X, such as {names}; got {unknown}."
            )
        return sorted({known[column] for column in asked})

    def _indicators(self, table: Table, n_blank: Ints) -> Bools:
        """Encode the categorical columns, and count their blanks into `n_blank`."""
        widths = [max(levels.values()) + 1 for levels in self.levels_]
        # The spare last column takes the unseen levels of a column without rare ones.
        indicators = np.zeros((len(table), sum(widths) + 1), dtype=np.bool_)
        rows, start = np.arange(len(table)), 0
        for j, levels, rare, width in zip(
            self.categorical_, self.levels_, self.rare_, widths, strict=True
        ):
            codes, labels = spell_cells(column_of(table, j))
            labels = nearest_levels(labels, levels)
            if MISSING in labels or not all(label in levels for label in labels):
                n_blank[j] = self._check_levels(j, np.array(labels, dtype=object)[codes])
            slots = [levels.get(label, rare) for label in labels]
            indicators[rows, np.array([start + s if s >= 0 else -1 for s in slots])[codes]] = True
            start += width
        return indicators[:, :-1]

    def _check_levels(self, j: int, labels: NDArray[np.object_]) -> int:
        """Warn of unseen levels, and count the blanks that no warning has covered."""
        i = self.categorical_.index(j)
        levels = self.levels_[i]
        if unseen := [label for label in labels if label not in levels]:
            references = (term.reference for term in self._all_terms() if term.position == j)
            usual = None if self.rare_[i] >= 0 else next(references)
            _quality.warn_of_unseen(
                self._name(j), dict.fromkeys(unseen), len(unseen), levels, usual=usual
            )
        return int(np.sum(labels == MISSING)) if MISSING in levels else 0

    def _all_terms(self) -> Iterator[Term]:
        for j, scale in zip(self.numeric_.tolist(), self.std_.tolist(), strict=True):
            yield Term(self._name(j), j, "number", scale=scale)
        start = len(self.numeric_)
        for j, levels, rare in zip(self.categorical_, self.levels_, self.rare_, strict=True):
            by_slot = {slot: RARE if slot == rare else level for level, slot in levels.items()}
            names = [by_slot[slot] for slot in range(len(by_slot))]
            reference = names[self.kept_[start : start + len(names)].argmin()]
            yield from (Term(self._name(j), j, "level", name, reference) for name in names)
            start += len(names)
        for j in self.numeric_[self.splined_].tolist():
            yield from (
                Term(self._name(j), j, "spline", str(k + 1)) for k in range(_splines.N_TERMS)
            )

    def _name(self, j: int) -> str:
        return str(self.feature_names_in_[j]) if hasattr(self, "feature_names_in_") else f"x{j}"

    def _number_name(self, i: int) -> str:
        return self._name(self.numeric_[i])


def _rare_levels(counts: Ints) -> Bools:
    rare = counts < min(RARE_ROWS, math.ceil(_RARE_SHARE * counts.sum()))
    if np.sum(~rare) >= _MOST_LEVELS:
        rare[np.argsort(counts, kind="stable")[: 1 - _MOST_LEVELS]] = True
    return rare
