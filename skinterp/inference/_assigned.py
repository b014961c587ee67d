"""A raw table in which every row is given the same value of one column."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from skinterp._nesting import predict_survival_function
from skinterp._outcome._times import weighted_quantile
from skinterp._utils._arguments import Bools, Floats, check_number
from skinterp._utils._frames import as_pandas, is_frame
from skinterp._utils._levels import MISSING, is_declared, learn_levels, match_levels
from skinterp.curves import SurvivalCurves
from skinterp.exceptions import DataError
from skinterp.preprocessing import UNTICKED, find_columns

_FEW_NUMBERS, _MOST_VALUES = 10, 100
_QUARTILES = (0.25, 0.5, 0.75)


class AssignedColumn:
    """One column of `X`, and the `values` to give it in turn, as the user knows them."""

    def __init__(self, X: Any, column: Any, values: Any, weight: Floats) -> None:
        self._is_frame = is_frame(X)
        self._table = as_pandas(X)
        names = [str(name) if self._is_frame else f"x{name}" for name in self._table.columns]
        (self._position,) = find_columns([column], names, "column")
        self.name = names[self._position]
        cells = self._table.iloc[weight > 0, self._position].infer_objects()
        asked = None if values is None else [values] if np.ndim(values) == 0 else list(values)
        is_number = cells.dtype.kind in "iuf" and cells.nunique() > 1
        pairs = (
            self._numbers(cells, weight[weight > 0], asked)
            if is_number
            else self._levels(cells, asked)
        )
        self.values, self._cells = [value for value, _ in pairs], [cell for _, cell in pairs]
        if not 0 < len(set(self.values)) == len(self.values) <= _MOST_VALUES:
            raise ValueError(
                f"values must list 1 to {_MOST_VALUES} different values of {self.name!r}; got "
                f"{len(self.values)}, of which {len(set(self.values))} differ."
            )

    @property
    def has_gaps(self) -> bool:
        """Whether the table has blanks, other than those of a tick box."""
        return bool((self._table.loc[:, self._table.isna().any()].nunique() > 1).any())

    def table(self, index: int) -> Any:
        """Return a copy of the table with one of the values throughout."""
        table, cell = self._table.copy(deep=False), self._cells[index]
        table.isetitem(self._position, cell.array.take(np.zeros(len(table), dtype=np.intp)))
        return table if self._is_frame else table.to_numpy()

    def _numbers(
        self, cells: pd.Series, weight: Floats, asked: list[Any] | None
    ) -> list[tuple[Any, pd.Series]]:
        known = cells.dropna().to_numpy(np.float64)
        if asked is None:
            chosen = np.unique(known)
            if len(chosen) > _FEW_NUMBERS:
                chosen = np.unique(weighted_quantile(known, weight[cells.notna()], _QUARTILES))
            asked = [int(value) if value.is_integer() else value for value in chosen.tolist()]
        asked = [int(value) if isinstance(value, bool | np.bool_) else value for value in asked]
        for value in asked:
            check_number(f"values of {self.name!r}", value)
            if not known.min() <= value <= known.max():
                raise DataError(
                    f"values gives {value:g} for {self.name!r}, which lies outside its range of "
                    f"{known.min():g} to {known.max():g}. The data say nothing of such patients."
                )
        return [(value, pd.Series([value])) for value in asked]

    def _levels(self, cells: pd.Series, asked: list[Any] | None) -> list[tuple[Any, pd.Series]]:
        codes, levels = learn_levels(cells)
        first = np.unique(codes, return_index=True)[1]
        known = {level: cells.iloc[[row]] for level, row in zip(levels, first, strict=True)}
        blank = known.pop(MISSING, None)
        if is_declared(cells):
            known = dict(sorted(known.items(), key=lambda item: item[1].cat.codes.iloc[0]))
        if blank is not None and len(known) == 1:
            known = {UNTICKED: blank} | known
        # A level that is no text, such as True or 2, is shown as it is.
        pairs = [
            (level if cell is blank or isinstance(cell.iloc[0], str) else cell.item(), cell)
            for level, cell in known.items()
        ]
        if asked is None:
            return pairs
        places = match_levels(np.array(asked, dtype=object), list(known))
        if (places < 0).any():
            raise DataError(
                f"values gives {asked[places.argmin()]!r} for {self.name!r}, whose levels are "
                f"{list(known)[:30]}."
            )
        return [pairs[place] for place in places]


@dataclass(frozen=True, eq=False)
class Question:
    """The risk of a cause, or the time `lost` to it, of each row under each value.

    The mean is over the rows that are `averaged`, with their case weights.
    """

    assigned: AssignedColumn
    weight: Floats
    averaged: Bools
    times: Floats
    cause: str | None
    conditional: float | None
    lost: bool

    def of_rows(self, model: Any, X: Any) -> Floats:
        """Return a model's answers for some rows, of shape (n_rows, n_times)."""
        return self.read(predict_survival_function(model, X))

    def read(self, curves: SurvivalCurves) -> Floats:
        """Return the answers of some curves."""
        curves = curves if self.conditional is None else curves.conditional(self.conditional)
        return np.asarray(
            (curves.time_lost if self.lost else curves.incidence)(self.times, self.cause)
        )

    def each_value(self, model: Any) -> Iterator[Floats]:
        """Yield the answers for all rows under each value."""
        for index in range(len(self.assigned.values)):
            yield self.of_rows(model, self.assigned.table(index))

    def __call__(self, model: Any, *resample: Any) -> Floats:
        """Return the mean answers, of shape (n_values, n_times)."""
        return np.array([self.mean(own) for own in self.each_value(model)])

    def mean(self, answers: Floats) -> Floats:
        """Average the answers of all rows."""
        return np.asarray(np.average(answers, 0, self.weight * self.averaged))


def direct_influence(answers: Floats, weight: Floats, averaged: Bools) -> tuple[Floats, Floats]:
    """Return the mean answer, and how each row's weight moves it while the model is held fixed."""
    mean = np.average(answers, 0, weight * averaged)
    return mean, (answers - mean) * averaged[:, None] / (weight @ averaged)
