"""What each column of a Cox fit is in the user's own table."""

from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import issparse

from skinterp._checks import column_kind
from skinterp._outcome._record import spell_code
from skinterp._utils._arguments import Floats
from skinterp._utils._frames import as_pandas, is_frame
from skinterp._utils._levels import MISSING
from skinterp._utils._warnings import warn
from skinterp.exceptions import DataQualityWarning
from skinterp.inference._estimates import CoxFit
from skinterp.preprocessing import TablePreparer, Term

_MOST_LEVELS = 100


def find_terms(fit: CoxFit) -> list[Term]:
    """Describe each column of the model, or refuse if one is not simply a column of the table."""
    names = fit.inner.names
    places = range(len(names))
    if not fit.inner.steps:
        return [Term(names[j], j, "number", None, None, 1.0) for j in places]
    if not isinstance(fit.inner.steps[0], TablePreparer):
        table = _as_frame(fit.inner.table)
        return _trace(table.set_axis(names, axis=1), fit)
    terms = fit.inner.steps[0].terms()
    if others := [term.name for term in terms if term.kind in ("blank", "product")]:
        raise ValueError(f"Inference does not take the terms {others}.")
    if not hasattr(fit.inner.steps[0], "feature_names_in_"):
        # The preparer counts the columns of an array after the strata have been taken out.
        terms = [term._replace(column=names[places[term.position]]) for term in terms]
    return terms if len(fit.inner.steps) == 1 else _trace_prepared(terms, fit)


def left_out_columns(fit: CoxFit) -> list[str]:
    """Name the columns that `tabular_pipeline` kept from the model, and warn of them."""
    if not (fit.inner.steps and isinstance(fit.inner.steps[0], TablePreparer)):
        return []
    names = vars(fit.inner.steps[0]).get("feature_names_in_", fit.inner.names)
    used = {term.position for term in fit.inner.steps[0].terms()}
    if unused := [name for j, name in enumerate(names) if j not in used]:
        warn(
            f"No estimate exists for {unused}, which are left as NaN. Such a column is constant, "
            "empty or an identifier, so the model never saw it. Drop it from X.",
            DataQualityWarning,
        )
    return unused


def _trace_prepared(terms: list[Term], fit: CoxFit) -> list[Term]:
    """Follow the preparer's columns through later steps, which may rescale or drop them."""
    prepared = pd.DataFrame(fit.inner.steps[0].transform(fit.inner.table))
    found = _trace(prepared.set_axis(fit.inner.steps[0].get_feature_names_out(), axis=1), fit)
    if any(each.kind != "number" for each in found):
        raise _untraceable(fit, "an indicator")
    kept = {each.position for each in found}
    dropped = [term for j, term in enumerate(terms) if j not in kept and term.kind == "level"]
    traced = []
    for each in found:
        term = terms[each.position]
        if term.kind == "level":
            # A level whose indicator is gone has joined the reference.
            joined = [other.level for other in dropped if other.position == term.position]
            term = term._replace(reference=" or ".join(map(str, [term.reference, *joined])))
        traced.append(term._replace(scale=term.scale * each.scale))
    return traced


def _trace(table: pd.DataFrame, fit: CoxFit) -> list[Term]:
    """Find, from the values alone, the column or the level of which each feature is a copy.

    That covers whatever scales, imputes, selects or one-hot encodes, in any library, and
    cannot mistake a logarithm, a product or a component for the column itself.
    """
    columns = [_Column(table.iloc[:, j], j) for j in range(table.shape[1])]
    hints = _feature_names(fit)
    terms = []
    for j, feature in enumerate(fit.features.T):
        # A column that the feature's name mentions comes first, which settles a tie between two.
        named = sorted((c for c in columns if c.name in hints[j]), key=lambda c: -len(c.name))
        term = next(filter(None, (column.explain(feature) for column in named)), None)
        if term is None:
            fitting = list(filter(None, (column.explain(feature) for column in columns)))
            if len(fitting) != 1:
                raise _untraceable(fit, repr(hints[j]) if hints[j] else f"number {j}")
            term = fitting[0]
        terms.append(term)
    return [_with_reference(term, terms, columns[term.position], fit) for term in terms]


class _Column:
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
                return Term(self.name, self.position, "number", None, None, float(scale))
        codes = self.codes[self.known]
        if self.levels and (seen == np.where(codes == codes[high], seen[high], seen[low])).all():
            level = self.levels[codes[high]]
            return Term(self.name, self.position, "level", level, None, float(1 / rise))
        return None

    def _explain_flat(self, feature: Floats) -> Term | None:
        """Explain a feature that is the same wherever this column has a value."""
        step = np.unique(feature[~self.known]) - feature[self.known][0]
        if len(step) == 1 and step[0] != 0:
            return Term(self.name, self.position, "level", MISSING, None, float(1 / step[0]))
        if not step.any() and self.codes.max() == 0:
            return Term(self.name, self.position, "number", None, None, 1.0)
        return None


def _with_reference(term: Term, terms: list[Term], column: _Column, fit: CoxFit) -> Term:
    """Name the levels that have no indicator; if each has one, there is none."""
    own = [each for each in terms if each.position == term.position]
    if len({each.kind for each in own}) > 1:
        raise _untraceable(fit, f"one of the several made from {term.column!r}")
    if term.kind != "level":
        return term
    rest = [level for level in column.levels if level not in {each.level for each in own}]
    if [each.level for each in own] == [MISSING]:
        rest = ["(not missing)"]
    return term._replace(reference=" or ".join(rest) or None)


def _feature_names(fit: CoxFit) -> list[str]:
    """Return what the steps call the model's columns, or blanks if one of them cannot tell."""
    names: Any = getattr(fit.model, "feature_names_in_", None)
    if names is None:
        try:
            for step in fit.inner.steps:
                names = step.get_feature_names_out(names)
        except (AttributeError, ValueError):
            names = [""] * fit.features.shape[1]
    return [str(name) for name in np.ravel(names)]


def _as_frame(X: Any) -> pd.DataFrame:
    return as_pandas(X) if is_frame(X) else pd.DataFrame(X.toarray() if issparse(X) else X)


def _untraceable(fit: CoxFit, which: str) -> ValueError:
    steps = ", ".join(type(step).__name__ for step in fit.inner.steps)
    return ValueError(
        f"After {steps}, a column of the model ({which}) is not plainly one column of X on "
        "another scale, or one of its levels, so its effect has no name and no unit. Compute "
        "such columns in the table itself, and fit tabular_pipeline(RidgeCox(alpha=0)) to that."
    )
