"""What each of a model's columns is in the user's own table.

The preparer of `tabular_pipeline` states that. Other libraries' steps do not, so there each
feature is traced, by its values, to the column or the level of which it is a rescaled copy.
That covers whatever scales, imputes, selects or one-hot encodes, and cannot mistake a logarithm,
a product or a component for the column itself.
"""

from typing import Any

import numpy as np
import pandas as pd

from skinterp._checks import column_kind
from skinterp._outcome._record import spell_code
from skinterp._utils._arguments import Floats
from skinterp._utils._frames import as_pandas
from skinterp._utils._levels import MISSING
from skinterp.inference._inner_models import InnerModel
from skinterp.inference._term_design import Design
from skinterp.preprocessing import UNTICKED, Column, TablePreparer, Term

_MOST_LEVELS = 100


def find_design(inner: InnerModel, features: Floats, weight: Floats, named: bool) -> Design:
    """Describe `features`. If one is untraceable, refuse unless names are not needed."""
    try:
        return _find_design(inner, features, weight)
    except _UntraceableError:
        if named or pd.isna(as_pandas(inner.table)).any(axis=None):
            raise
    return _as_given([f"x{j}" for j in range(features.shape[1])], features, weight)


class _UntraceableError(ValueError):
    """A column of the model is not plainly one of the user's."""


def _as_given(names: list[str], features: Floats, weight: Floats) -> Design:
    columns = [Column(name, j, "number") for j, name in enumerate(names)]
    return Design(columns, [Term(c.name, c.position, "number") for c in columns], features, weight)


def _find_design(inner: InnerModel, features: Floats, weight: Floats) -> Design:
    first = inner.steps[0] if inner.steps else inner.model
    # A frame may give its columns in another order than the fit had them.
    names = [str(name) for name in vars(first).get("feature_names_in_", inner.names)]
    if not inner.steps:
        return _as_given(names, features, weight)
    if not isinstance(first, TablePreparer):
        frame = as_pandas(inner.table).set_axis(inner.names, axis=1)
        return Design(*_trace(frame, features, inner), weight)

    table, terms = first.read(inner.table), first.terms()
    used = {term.position for term in terms}
    left_out = [name for j, name in enumerate(names) if j not in used]
    if len(inner.steps) > 1 or len(terms) != features.shape[1]:
        prepared = pd.DataFrame(first.encode(table), columns=first.get_feature_names_out())
        terms = [_rescaled(terms, each, inner) for each in _trace(prepared, features, inner)[1]]
    columns = [_as_category(c._replace(name=names[c.position]), table) for c in first.columns()]
    return Design(columns, [_renamed(term, names) for term in terms], table, weight, left_out)


def _as_category(column: Column, table: Floats) -> Column:
    """Make a tick box a category, and the level that older files gave to blanks a blank."""
    if column.kind == "tick":
        return column._replace(kind="category", levels=(UNTICKED, *column.levels))
    if MISSING not in column.levels:
        return column
    codes, gap = table[:, column.position], column.levels.index(MISSING)
    codes[:] = np.where(codes == gap, np.nan, codes - (codes > gap))
    return column._replace(levels=column.levels[:gap] + column.levels[gap + 1 :])


def _renamed(term: Term, names: list[str]) -> Term:
    factors = tuple(_renamed(factor, names) for factor in term.factors)
    column = " x ".join(factor.column for factor in factors) or names[term.position]
    kind = "blank" if term.level == MISSING else term.kind
    return term._replace(column=column, kind=kind, factors=factors)


def _rescaled(terms: list[Term], traced: Term, inner: InnerModel) -> Term:
    if traced.kind != "number":
        raise _untraceable(inner, "an indicator")
    term = terms[traced.position]
    center = term.center + traced.center * term.scale
    return term._replace(scale=term.scale * traced.scale, center=center)


def _trace(
    frame: pd.DataFrame, features: Floats, inner: InnerModel
) -> tuple[list[Column], list[Term], Floats]:
    sources = [_Source(frame.iloc[:, j], j) for j in range(frame.shape[1])]
    terms = []
    for j, (feature, hint) in enumerate(
        zip(features.T, _feature_names(inner, features), strict=True)
    ):
        # A column that the feature's name mentions comes first, which settles a tie between two.
        named = sorted((s for s in sources if s.name in hint), key=lambda s: -len(s.name))
        term = next(filter(None, (source.explain(feature) for source in named)), None)
        if term is None:
            fitting = list(filter(None, (source.explain(feature) for source in sources)))
            if len(fitting) != 1:
                raise _untraceable(inner, repr(hint) if hint else f"number {j}")
            term = fitting[0]
        terms.append(term)

    columns = [Column(source.name, source.position, "unused") for source in sources]
    table = np.zeros(frame.shape)
    for j, kind in {(term.position, term.kind) for term in terms if term.kind != "blank"}:
        source = sources[j]
        if columns[j].kind != "unused":
            raise _untraceable(inner, f"one of the several made from {source.name!r}")
        if kind == "level" or source.numbers is None:
            columns[j] = columns[j]._replace(kind="category", levels=tuple(source.levels))
            table[:, j] = np.where(source.known, source.codes, np.nan)
        else:
            columns[j], table[:, j] = columns[j]._replace(kind="number"), np.nan
            table[source.known, j] = source.numbers
    return columns, terms, table


class _Source:
    """One column of the user's table, as numbers and as levels."""

    def __init__(self, values: pd.Series, position: int) -> None:
        self.name, self.position = str(values.name), position
        self.known = values.notna().to_numpy()
        self.numbers: Floats | None = None
        if column_kind(values) == "number":
            self.numbers = values[self.known].to_numpy(dtype=np.float64)
        self.codes, levels = pd.factorize(values)
        self.levels = [spell_code(level) for level in levels] if len(levels) <= _MOST_LEVELS else []

    def explain(self, feature: Floats) -> Term | None:
        """Return the term that gives `feature`; where a value is missing, any may be imputed."""
        seen = feature[self.known]
        if len(seen) == 0:
            return None
        low, high = seen.argmin(), seen.argmax()
        rise = seen[high] - seen[low]
        if rise == 0:
            return self._explain_flat(feature)
        if self.numbers is not None and self.numbers[high] != self.numbers[low]:
            scale = (self.numbers[high] - self.numbers[low]) / rise
            line = seen[low] + (self.numbers - self.numbers[low]) / scale
            # Wide enough for a step that works in single precision.
            if np.abs(seen - line).max() <= 1e-6 * rise:
                return self._term("number", scale, self.numbers[low] - seen[low] * scale)
        codes = self.codes[self.known]
        if self.levels and (seen == np.where(codes == codes[high], seen[high], seen[low])).all():
            return self._term("level", 1 / rise, -seen[low] / rise, self.levels[codes[high]])
        return None

    def _explain_flat(self, feature: Floats) -> Term | None:
        """Explain a feature that is the same wherever this column has a value."""
        flat = feature[self.known][0]
        step = np.unique(feature[~self.known]) - flat
        if len(step) == 1 and step[0] != 0:
            return self._term("blank", 1 / step[0], -flat / step[0])
        if step.any() or self.codes.max() > 0:
            return None
        if self.numbers is None:
            return self._term("level", 1.0, 1 - flat, self.levels[0])
        return self._term("number", 1.0, self.numbers[0] - flat)

    def _term(self, kind: Any, scale: float, center: float, level: str | None = None) -> Term:
        return Term(self.name, self.position, kind, level, scale=float(scale), center=float(center))


def _feature_names(inner: InnerModel, features: Floats) -> list[str]:
    """Return what the steps call the model's columns, or blanks if one of them cannot tell."""
    names: Any = vars(inner.model).get("feature_names_in_")
    if names is None:
        try:
            for step in inner.steps:
                names = step.get_feature_names_out(names)
        except (AttributeError, ValueError):
            names = []
    return (
        [str(name) for name in names]
        if len(names) == features.shape[1]
        else [""] * features.shape[1]
    )


def _untraceable(inner: InnerModel, which: str) -> ValueError:
    steps = ", ".join(type(step).__name__ for step in inner.steps)
    return _UntraceableError(
        f"After {steps}, a column of the model ({which}) is not plainly one column of X on "
        "another scale, or one of its levels, so its effect has no name and no unit. Compute "
        "such columns in the table itself, and fit tabular_pipeline(RidgeCox(alpha=0)) to that."
    )
