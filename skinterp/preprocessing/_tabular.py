"""From a raw table to the numbers that a model takes."""

import copy
from collections.abc import Iterator, Sequence
from itertools import compress
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from skinterp._checks import (
    Unfamiliar,
    check_outcome,
    check_pairing,
    check_table,
    column_kinds,
    exempt_columns,
    is_outcome,
    named_table,
    taken_as_is,
    whole_columns,
)
from skinterp._nesting import descendants
from skinterp._utils._arguments import Bools, Floats, Ints, check_choice, check_weights
from skinterp._utils._frames import is_frame
from skinterp._utils._levels import MISSING
from skinterp._utils._migration import Migrating
from skinterp.exceptions import DataError
from skinterp.preprocessing import _splines
from skinterp.preprocessing._blanks import choose_indicators
from skinterp.preprocessing._categories import UNSEEN, Levels, fit_levels, is_stray, is_tick
from skinterp.preprocessing._cells import column_of, read_numbers, read_table
from skinterp.preprocessing._imputation import Regressions, fit_regressions, impute
from skinterp.preprocessing._released import upgrade_preparer
from skinterp.preprocessing._row_weights import RowWeights
from skinterp.preprocessing._scaling import known_moments
from skinterp.preprocessing._terms import Column, Term, cross_terms, find_columns

_WIDE = 200  # numeric columns; past it, only those with blanks get a regression


class TablePreparer(Migrating, TransformerMixin, BaseEstimator):
    """The first step of `tabular_pipeline`, which describes its arguments.

    `transform` is `read`, from cells to one value per column, then `encode`, from those to terms.

    Attributes
    ----------
    numeric_, categorical_ : ndarray, list
        Positions in X of the columns of each kind. Others are not used.
    range_, fill_, mean_, std_, is_binary_ : ndarray
        Of each numeric column; `fill_` is what a blank takes without a regression.
    encodings_ : list of tuple
        The `Levels` of each categorical column.
    regressions_ : tuple of ndarray
        The `Regressions` of blank numbers on the standardised numbers and the indicators.
    splined_, knots_, spline_weights_ : ndarray
        Positions in `numeric_` of the columns with a spline, and what makes its terms.
    blank_ : ndarray
        The share of each column of X that was missing.
    as_is_ : ndarray of bool
        Whether each column of X is taken as it is.
    flagged_ : ndarray
        Positions in X of the columns with an indicator of blanks.
    kept_ : ndarray of bool
        Which numbers, levels, spline terms and blanks, in that order, are handed on.
    products_ : ndarray of shape (n_products, 2)
        The factors, by position in `kept_`, of the terms that follow those.
    """

    __metadata_request__fit: ClassVar = {"sample_weight": True}

    def __init__(
        self,
        *,
        splines: bool | Sequence[str | int] = False,
        interactions: Sequence[tuple[str | int, str | int]] = (),
        unfamiliar: str = "raise",
        as_is: Sequence[str | int] = (),
    ) -> None:
        self.splines = splines
        self.interactions = interactions
        self.unfamiliar = unfamiliar
        self.as_is = as_is

    def fit(self, X: Any, y: Any = None, sample_weight: ArrayLike | None = None) -> Self:
        """Check the table, and learn each column's kind, scale or levels, and imputation."""
        self._fit(X, y, sample_weight)
        return self

    def fit_transform(
        self, X: Any, y: Any = None, sample_weight: ArrayLike | None = None
    ) -> Floats:
        """Fit, and return the terms of the training rows, which need no second reading."""
        return self.encode(self._fit(X, y, sample_weight))

    def transform(self, X: Any) -> Floats:
        """Return the numbers, then the terms of levels, splines, blanks and interactions."""
        values, found = self._read(X)
        found.note_numbers(
            self._numbers(values),
            self.numeric_,
            self.range_,
            self.as_is_[self.numeric_],
            self.is_binary_,
        )
        if (blank := np.isnan(values)).any():
            found.note_blanks(np.count_nonzero(blank, axis=0), self.blank_)
        found.settle(refuse=self.unfamiliar == "raise")
        return self.encode(values)

    def read(self, X: Any) -> Floats:
        """Return one value per row and column of X, with NaN for a blank.

        A number is in the user's units, a level is its position in `Column.levels` (-1 if it is
        unseen), a tick box is 0 or 1, and an unused column is 0. Nothing unfamiliar is refused.
        """
        return self._read(X)[0]

    def encode(self, values: Floats) -> Floats:
        """Return the terms of what `read` gives."""
        terms = self._numbers_and_levels(values, len(self.kept_))
        if (blank := np.isnan(self._numbers(values))).any():
            self._fill_blanks(terms, blank)
        start, bent = len(self.kept_) - len(self.flagged_), self.splined_
        if len(bent):
            filled = terms[:, bent] * self.std_[bent] + self.mean_[bent]
            filled = np.where(blank[:, bent], filled, values[:, self.numeric_[bent]])
            splines = _splines.spline_terms(filled, self.knots_, self.spline_weights_)
            terms[:, start - splines.shape[1] : start] = splines
        if len(self.flagged_):
            terms[:, start:] = np.isnan(values).take(self.flagged_, axis=1)
        kept = terms if self.kept_.all() else terms.compress(self.kept_, axis=1)
        if not len(self.products_):
            return kept
        return np.hstack([kept, terms[:, self.products_[:, 0]] * terms[:, self.products_[:, 1]]])

    def terms(self) -> list[Term]:
        """Describe each output column, in order."""
        check_is_fitted(self)
        every = list(self._all_terms())
        pairs = [(every[first], every[second]) for first, second in self.products_.tolist()]
        return [*compress(every, self.kept_)] + [
            Term(f"{a.column} x {b.column}", a.position, "product", factors=(a, b))
            for a, b in pairs
        ]

    def columns(self) -> list[Column]:
        """Describe each column of X, in order."""
        check_is_fitted(self)
        found = [
            Column(name, j, "unused", blank=blank)
            for j, (name, blank) in enumerate(
                zip(self.column_names(), self.blank_.tolist(), strict=True)
            )
        ]
        numbers = zip(
            self.numeric_.tolist(), *self.range_.tolist(), self.fill_.tolist(), strict=True
        )
        for j, low, high, mean in numbers:
            found[j] = found[j]._replace(kind="number", low=low, high=high, mean=mean)
        for j, levels in self._categories():
            is_box = levels.kind == "tick"
            found[j] = found[j]._replace(
                kind="tick" if is_box else "category",
                levels=tuple(levels.names[is_box:]),
                is_open=levels.kind == "open",
            )
        return found

    def column_names(self) -> list[str]:
        """Return the names of the columns of X, or x0, x1, ... if it had none."""
        return [self._name(j) for j in range(self.n_features_in_)]

    def get_feature_names_out(self, input_features: Any = None) -> NDArray[np.object_]:
        """Name each number after its column, and each indicator ``<column>_<level>``."""
        named = self
        if input_features is not None:
            named = copy.copy(self)
            named.feature_names_in_ = np.asarray(input_features, dtype=object)
        return np.array([term.name for term in named.terms()], dtype=object)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return "products_" in vars(self)

    def _upgrade(self, state: dict[str, Any]) -> dict[str, Any]:
        return upgrade_preparer(state)

    def _fit(self, X: Any, y: Any, sample_weight: ArrayLike | None) -> Floats:
        """Learn from the rows that have weight, and return what `read` gives for all."""
        # If this fit fails, the last one must not be applied to its columns.
        self.__dict__.pop("products_", None)
        check_choice("unfamiliar", self.unfamiliar, ("raise", "predict"))
        table = named_table(read_table(self, X, reset=True))
        names = self.column_names()
        exempt = exempt_columns() | {names[j] for j in find_columns(self.as_is, names, "as_is")}
        self.as_is_ = np.array([name in exempt for name in names])
        check_pairing(X, y)
        check_pairing(X, sample_weight, "sample_weight")
        weight = check_weights(sample_weight, len(table))
        outcome = check_outcome(y) if is_outcome(y) else None
        if outcome is not None and len(outcome) != len(table):
            raise ValueError(f"X has {len(table)} rows, but y has {len(outcome)}.")
        if not (counted := weight > 0).all():
            table, outcome = table[counted], None if outcome is None else outcome[counted]
        kinds, rows = column_kinds(table), RowWeights.of(weight[counted])
        positions = np.flatnonzero(kinds == "number")
        numbers = read_numbers(table, positions, self._name)
        with taken_as_is(exempt):
            check_table(table, outcome if is_frame(X) else None)

        ticks = self._fit_numbers(numbers, positions, rows)
        kept_levels = self._fit_levels(
            table, np.union1d(ticks, np.flatnonzero(kinds == "category")), rows
        )
        if not len(self.numeric_) and not self.categorical_:
            raise DataError("X has no usable column: each is empty.")
        if len(self.numeric_) < len(positions):
            numbers = numbers[:, np.isin(positions, self.numeric_)]
        values = self._values(table, numbers, Unfamiliar(len(table), self._name))
        blank = np.isnan(values)
        self.blank_ = blank.mean(axis=0)
        self.flagged_ = choose_indicators(blank, outcome, rows.patients)
        varies = self.range_[0] < self.range_[1]
        self._fit_regressions(values, varies, sum(map(len, kept_levels)), rows)
        bends = self._fit_splines(numbers, rows.weight)
        kept = [varies, *kept_levels, bends, np.ones(len(self.flagged_), bool)]
        self.kept_ = np.concatenate(kept)
        # A model needs one column, even where none varies.
        self.kept_[0] |= not self.kept_.any()
        terms = compress(enumerate(self._all_terms()), self.kept_)
        self.products_ = np.array(cross_terms(self.interactions, terms, names), np.intp).reshape(
            -1, 2
        )
        return values if counted.all() else self.read(X)

    def _fit_numbers(self, numbers: Floats, positions: Ints, rows: RowWeights) -> Ints:
        """Learn the columns that are measurements, and return those that are tick boxes."""
        n_blank = np.einsum("i,ij->j", rows.patients, np.isnan(numbers))
        n_filled = rows.patients.sum() - n_blank
        limits = np.stack([np.fmin.reduce(numbers), np.fmax.reduce(numbers)])
        ticks = (limits[0] == limits[1]) & is_tick(n_filled, n_blank)
        used = ~ticks & ~is_stray(n_filled, n_blank)
        self.numeric_, self.range_ = positions[used], limits[:, used]
        self.mean_, self.std_ = known_moments(
            numbers if used.all() else numbers[:, used], self.range_, rows.weight
        )
        self.fill_ = self.mean_
        self.is_binary_ = ~((numbers > limits[0]) & (numbers < limits[1])).any(axis=0)[used]
        return positions[ticks]

    def _fit_levels(self, table: pd.DataFrame, positions: Ints, rows: RowWeights) -> list[Bools]:
        self.categorical_: list[int] = []
        self.encodings_: list[tuple[Any, ...]] = []
        whole, kept = whole_columns(table, table.columns[positions]), []
        for j in positions.tolist():
            if fitted := fit_levels(table.iloc[:, j], rows, whole.get(table.columns[j])):
                levels, reference = fitted
                self.categorical_.append(j)
                self.encodings_.append(tuple(levels))
                # Without a reference the indicators sum to 1, and an unpenalised Cox fit fails.
                kept.append(np.arange(levels.fallback.shape[1]) != reference)
        return kept

    def _fit_regressions(
        self, values: Floats, varies: Bools, n_levels: int, rows: RowWeights
    ) -> None:
        wanted = varies & ((self.blank_[self.numeric_] > 0) | (len(varies) <= _WIDE))
        predictors = np.empty((0, 0))
        if wanted.any():
            predictors = self._numbers_and_levels(values, len(varies) + n_levels)
        self.regressions_ = tuple(fit_regressions(predictors, np.flatnonzero(wanted), rows))

    def _fit_splines(self, numbers: Floats, weight: Floats) -> Bools:
        named = not isinstance(self.splines, bool | np.bool_)
        asked = self._named_for_splines() if named else range(numbers.shape[1] * self.splines)
        self.splined_, self.knots_, self.spline_weights_ = _splines.fit_splines(
            numbers, weight, {i: self._name(self.numeric_[i]) for i in asked}, named=named
        )
        return np.ravel(self.spline_weights_.any(axis=1))

    def _named_for_splines(self) -> list[int]:
        """Return the positions in `numeric_` of the columns that `splines` lists."""
        asked = find_columns(self.splines, self.column_names(), "splines")
        if text := [
            self._name(j)
            for j, levels in self._categories()
            if j in asked and levels.kind != "tick"
        ]:
            raise ValueError(f"splines must list numeric columns of X; got {text}.")
        return list(np.flatnonzero(np.isin(self.numeric_, asked)).tolist())

    def _read(self, X: Any) -> tuple[Floats, Unfamiliar]:
        if not self.__sklearn_is_fitted__():
            check_is_fitted(self)
        table = read_table(self, X, reset=False)
        found = Unfamiliar(len(table), self._name)
        return self._values(table, read_numbers(table, self.numeric_, self._name), found), found

    def _values(self, table: Any, numbers: Floats, found: Unfamiliar) -> Floats:
        if numbers.shape == table.shape:
            return numbers
        values = np.zeros(table.shape)
        values[:, self.numeric_] = numbers
        for j, levels in self._categories():
            values[:, j] = levels.read(column_of(table, j), j, found)
        return values

    def _numbers(self, values: Floats) -> Floats:
        return values if len(self.numeric_) == values.shape[1] else values[:, self.numeric_]

    def _numbers_and_levels(self, values: Floats, width: int) -> Floats:
        """Start the terms with the standardised numbers, blanks and all, and the levels."""
        terms, start = np.zeros((len(values), width)), len(self.numeric_)
        np.subtract(self._numbers(values), self.mean_, out=terms[:, :start])
        terms[:, :start] /= self.std_
        rows = np.arange(len(values))
        for j, levels in self._categories():
            slots, own = values[:, j], terms[:, start : start + levels.fallback.shape[1]]
            if slots.min() >= 0:
                own[rows, slots.astype(np.intp)] = 1
            else:
                own[slots >= 0, slots[slots >= 0].astype(np.intp)] = 1
                own[np.isnan(slots)], own[slots == UNSEEN] = levels.fallback
            start += own.shape[1]
        return terms

    def _fill_blanks(self, terms: Floats, blank: Bools) -> None:
        rows, columns, expected = impute(terms, blank, Regressions._make(self.regressions_))
        low, high = (self.range_ - self.mean_) / self.std_
        if len(rows) < np.count_nonzero(blank):
            np.copyto(terms[:, : len(low)], (self.fill_ - self.mean_) / self.std_, where=blank)
        terms[rows, columns] = np.minimum(np.maximum(expected, low[columns]), high[columns])

    def _categories(self) -> Iterator[tuple[int, Levels]]:
        return zip(self.categorical_, map(Levels._make, self.encodings_), strict=True)

    def _all_terms(self) -> Iterator[Term]:
        numbers = zip(self.numeric_.tolist(), self.std_.tolist(), self.mean_.tolist(), strict=True)
        for j, scale, center in numbers:
            yield Term(self._name(j), j, "number", scale=scale, center=center)
        start = len(self.numeric_)
        for j, levels in self._categories():
            names = levels.names
            left_out = [*compress(names, ~self.kept_[start : start + len(names)])] or names
            reference = min(left_out, key=lambda level: level == MISSING)
            yield from (Term(self._name(j), j, "level", name, reference) for name in names)
            start += len(names)
        bent = zip(
            self.numeric_[self.splined_].tolist(), self.knots_, self.spline_weights_, strict=True
        )
        for j, knots, weights in bent:
            distinct, sums = _splines.truncated_powers(knots, weights)
            for k, own in enumerate(sums, start=1):
                yield Term(self._name(j), j, "spline", str(k), knots=distinct, weights=own)
        yield from (Term(self._name(j), j, "blank") for j in self.flagged_.tolist())

    def _name(self, j: int) -> str:
        names = vars(self).get("feature_names_in_")
        return f"x{j}" if names is None else str(names[j])


def columns_as_is(estimator: Any) -> list[str | int]:
    """Return the columns that any pipeline inside an estimator lists in ``as_is``."""
    lists = [part.as_is for part in descendants(estimator) if isinstance(part, TablePreparer)]
    return [column for each in lists for column in ([each] if isinstance(each, str) else each)]
