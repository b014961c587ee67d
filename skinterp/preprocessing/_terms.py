"""What a preparer states about the columns that it reads and the terms that it makes."""

from collections.abc import Iterable, Sequence
from itertools import product
from numbers import Integral
from typing import Any, Literal, NamedTuple

import pandas as pd

from skinterp._utils._levels import MISSING

UNTICKED = "(blank)"
_MOST_PRODUCTS = 2000


class Column(NamedTuple):
    """One column of the user's table, as training found it."""

    name: str
    position: int
    kind: Literal["number", "category", "tick", "unused"]
    levels: tuple[str, ...] = ()  # a pool is "(rare)"; a tick box has its one value
    is_open: bool = False  # whether any other level is welcome
    low: float | None = None
    high: float | None = None
    mean: float | None = None  # what a blank takes where the row tells nothing about it
    blank: float = 0.0  # the share of the rows


class Term(NamedTuple):
    """One column of the model, as a function of the user's column ``x``.

    A ``"number"`` is ``(x - center) / scale``. A ``"level"`` is 1 where ``x`` is that level, and
    a ``"blank"`` where it is missing. A ``"spline"`` is ``weights[0] + weights[1] * x +
    sum(weights[2 + k] * max(x - knots[k], 0) ** 3)``. A ``"product"`` multiplies its `factors`.
    """

    column: str
    position: int  # of that column in X
    kind: Literal["number", "level", "spline", "blank", "product"]
    level: str | None = None  # or the number of a spline's term
    reference: str | None = None  # the level for which all of the column's indicators are 0
    scale: float = 1.0
    center: float = 0.0
    knots: tuple[float, ...] = ()
    weights: tuple[float, ...] = ()
    factors: tuple["Term", ...] = ()

    @property
    def name(self) -> str:
        """The name of the model's column."""
        if self.factors:
            return " x ".join(factor.name for factor in self.factors)
        suffix = {"level": f"_{self.level}", "spline": f"_spline{self.level}"}
        return self.column + (f"_{MISSING}" if self.kind == "blank" else suffix.get(self.kind, ""))


def find_columns(asked: Any, names: Sequence[str], argument: str) -> list[int]:
    """Return the positions of the columns that an argument lists, by name or by position."""
    asked = [asked] if isinstance(asked, str) else asked
    if not pd.api.types.is_list_like(asked) or any(map(pd.api.types.is_bool, asked)):
        raise ValueError(f"{argument} must be a list of names or positions; got {asked!r}.")
    known = {name: j for j, name in enumerate(names)} if len(asked) else {}
    found = [
        int(column) % len(names)
        if isinstance(column, Integral) and -len(names) <= int(column) < len(names)
        else known.get(column if isinstance(column, str) else "", -1)
        for column in asked
    ]
    if unknown := [column for column, j in zip(asked, found, strict=True) if j < 0]:
        raise ValueError(
            f"{argument} lists {unknown}, which X does not have. Its {len(names)} column(s) are "
            f"{list(names[:20])}{' and more' * (len(names) > 20)}."
        )
    return found


def cross_terms(
    interactions: Any, numbered: Iterable[tuple[int, Term]], names: Sequence[str]
) -> list[tuple[int, int]]:
    """Return the pairs of `numbered` terms whose products make the interactions.

    Each term of one column meets each of the other's, except that two splines' non-linear terms
    do not meet: Harrell's restricted interaction, of 7 products in place of 16.
    """
    is_list = pd.api.types.is_list_like
    if not is_list(interactions) or not all(is_list(p) and len(p) == 2 for p in interactions):
        raise ValueError(
            "interactions must be a list of pairs of columns, such as [('treatment', 'age')]; got "
            f"{interactions!r}."
        )
    pairs: dict[frozenset[int], list[int]] = {}
    for pair in interactions:
        columns = find_columns(pair, names, "interactions")
        if columns[0] == columns[1]:
            raise ValueError(
                f"interactions pairs {pair[0]!r} with itself; use splines= to bend it."
            )
        pairs.setdefault(frozenset(columns), columns)
    products, terms = [], dict(numbered if pairs else ())
    for columns in pairs.values():
        sides = [
            [i for i, term in terms.items() if term.position == j and term.kind != "blank"]
            for j in columns
        ]
        products += [p for p in product(*sides) if any(terms[i].kind != "spline" for i in p)]
    if len(products) > _MOST_PRODUCTS:
        raise ValueError(
            f"interactions would add {len(products):,} terms; the limit is {_MOST_PRODUCTS:,}. "
            "List fewer pairs, or merge levels."
        )
    return [(first, second) for first, second in products]
