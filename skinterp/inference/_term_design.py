"""A model's terms as functions of the user's columns, on the knots and levels of its fit."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from skinterp._outcome._record import spell_code
from skinterp._utils._arguments import Bools, Floats, Ints, check_number
from skinterp._utils._spelling import plain_spelling
from skinterp.preprocessing import Column, Term

# Gives the values of the column at a position, in any shapes that broadcast.
Lookup = Callable[[int], Any]


@dataclass(frozen=True, eq=False)
class Design:
    """The columns of a table, the terms made of them, and the table itself.

    A *table* has a value per row and column: a number in the user's units, or a level's position
    in `Column.levels`; NaN is a blank. A column is a ``"number"``, ``"category"`` or ``"unused"``.
    """

    columns: list[Column]
    terms: list[Term]
    table: Floats
    weight: Floats
    left_out: list[str] = field(default_factory=list)  # columns of which the preparer made no term
    _typical: dict[int, float] = field(default_factory=dict, init=False)

    @cached_property
    def main(self) -> dict[int, Ints]:
        """The terms of each column alone, in the user's order and without those of blanks."""
        found = self._group(lambda term: [term.position] * (term.kind not in ("product", "blank")))
        return dict(sorted(found.items()))

    @cached_property
    def pairs(self) -> dict[tuple[int, int], Ints]:
        """The products of each pair of interacting columns."""
        return self._group(lambda term: [_positions(term)] * (term.kind == "product"))

    @cached_property
    def involving(self) -> dict[int, Ints]:
        """The terms and the products of each column, without those of blanks."""
        return self._group(lambda term: _positions(term) * (term.kind != "blank"))

    @cached_property
    def blanks(self) -> Bools:
        """The cells of the table that are blank, and that a term needs."""
        used = np.isin(np.arange(len(self.columns)), list(self.involving))
        return np.asarray(np.isnan(self.table) & used)

    def completed(self, fills: Floats) -> Floats:
        """Return the table with values in place of its `blanks`."""
        table = self.table.copy()
        table[self.blanks] = fills
        return table

    def partners(self, j: int) -> list[int]:
        """Return the columns with which column `j` interacts."""
        return [a + b - j for a, b in self.pairs if j in (a, b)]

    def bends(self, members: Ints, j: int) -> Ints:
        """Return those of some terms that are non-linear in column `j`."""
        parts = (self.terms[k].factors or [self.terms[k]] for k in members)
        return members[[any(f.kind == "spline" and f.position == j for f in own) for own in parts]]

    def features(self, table: Floats) -> Floats:
        """Return the terms of a complete table, of shape (n_rows, n_terms)."""
        return np.column_stack([self.values(term, table.T.__getitem__) for term in self.terms])

    def values(self, term: Term, lookup: Lookup) -> Floats:
        """Evaluate one term."""
        if term.kind == "product":
            x = self.values(term.factors[0], lookup) * self.values(term.factors[1], lookup)
        elif term.kind == "level":
            x = lookup(term.position) == self.columns[term.position].levels.index(str(term.level))
        elif term.kind == "blank":
            x = np.isnan(lookup(term.position))
        elif term.kind == "spline":
            raw = lookup(term.position)
            x = term.weights[0] + term.weights[1] * raw
            for knot, weight in zip(term.knots, term.weights[2:], strict=True):
                past = np.maximum(raw - knot, 0)
                x = x + weight * past * past * past
        else:
            x = lookup(term.position)
        return np.asarray((x - term.center) / term.scale)

    def at(self, members: Ints, values: Mapping[int, Any]) -> Floats:
        """Evaluate terms, along a last axis, where columns not in `values` are typical."""

        def lookup(j: int) -> Any:
            return np.asarray(values[j] if j in values else self.typical(j), dtype=np.float64)

        found = [self.values(self.terms[k], lookup) for k in members]
        return np.stack(np.broadcast_arrays(*found), axis=-1)

    def typical(self, j: int) -> float:
        """Return a column's reference level, the lower of its two numbers, or its median."""
        if j not in self._typical:
            column, (values, weight) = self.columns[j], self.observed(j)
            if column.levels:
                named = {self.terms[k].level for k in self.main.get(j, [])}
                counts = np.bincount(values.astype(np.intp), weight, len(column.levels))
                unnamed = [level not in named for level in column.levels]
                typical = float(np.lexsort((-counts, np.logical_not(unnamed)))[0])
            elif np.isin(values, [values.min(), values.max()]).all():
                typical = values.min()
            else:
                typical = np.quantile(values, 0.5, weights=weight, method="inverted_cdf")
            self._typical[j] = float(typical)
        return self._typical[j]

    def observed(self, j: int) -> tuple[Floats, Floats]:
        """Return the known values of a column in the rows that count, and their weights."""
        known = (self.weight > 0) & ~np.isnan(self.table[:, j])
        return self.table[known, j], self.weight[known]

    def column(self, name: Any, argument: str = "column") -> Column:
        """Find a column that the model uses, by its name or, in an array, its position."""
        used = {self.columns[j].name: self.columns[j] for j in self.main}
        for spelling in (str(name), f"x{name}" if isinstance(name, int | np.integer) else None):
            if spelling in used:
                return used[spelling]
        raise ValueError(
            f"{argument} names {name!r}, but the columns with an effect in the model are "
            f"{list(used)[:30]}{' and more' * (len(used) > 30)}. A column of strata has none."
        )

    def code(self, column: Column, value: Any, argument: str = "values") -> float:
        """Return what stands for one of the user's values in a table."""
        if not column.levels:
            value = int(value) if isinstance(value, bool | np.bool_) else value
            check_number(f"{argument} of {column.name!r}", value)
            return float(value)
        text = spell_code(value)
        alike = [level for level in column.levels if plain_spelling(level) == plain_spelling(text)]
        if text not in column.levels and len(alike) != 1:
            raise ValueError(
                f"{argument} gives {text!r} for {column.name!r}, whose levels in the model are "
                f"{sorted(column.levels)}."
            )
        return float(column.levels.index(text if text in column.levels else alike[0]))

    def read(self, values: Any, argument: str) -> dict[int, float]:
        """Code an argument of the form ``{column: value}``, or None."""
        if not (values is None or isinstance(values, Mapping)):
            raise ValueError(
                f"{argument} must be a dict such as {{column: value}}; got {values!r}."
            )
        named = [(self.column(name, argument), value) for name, value in (values or {}).items()]
        return {column.position: self.code(column, value, argument) for column, value in named}

    def with_values(self, table: Floats, values: Mapping[Any, Any]) -> Floats:
        """Return a copy of a table in which every row has the user's `values`."""
        table = table.copy()
        for j, value in self.read(values, "values").items():
            table[:, j] = value
        return table

    def spell(self, j: int, value: float) -> str:
        """Write a value of a table as the user knows it."""
        levels = self.columns[j].levels
        return levels[int(value)] if levels else f"{value:.6g}"

    def _group(self, keys: Callable[[Term], Iterable[Any]]) -> dict[Any, Ints]:
        members = defaultdict(list)
        for k, term in enumerate(self.terms):
            for key in keys(term):
                members[key].append(k)
        return {key: np.array(own) for key, own in members.items()}


def _positions(term: Term) -> tuple[int, ...]:
    return tuple(factor.position for factor in term.factors or [term])
