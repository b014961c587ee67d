"""The blanks of each column, and what each model made of them, for the report."""

from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from skinterp._checks import named_table
from skinterp._nesting import descendants
from skinterp._utils._frames import is_frame
from skinterp._utils._levels import MISSING, count_labels
from skinterp.preprocessing import TablePreparer

_AS_THEY_ARE = "Handed to the model as they are"
_BY_KIND = {
    "category": "Given the average of the levels",
    "tick": 'Read as "no", as in a tick box',
    "unused": "The column is not used",
}


def count_blanks(X: Any) -> dict[str, int]:
    """Count the blank cells of each column that has any; text of spaces alone is blank too."""
    if not (is_frame(X) or (isinstance(X, np.ndarray) and X.ndim == 2)):
        return {}
    table = named_table(X)
    counts = table.isna().sum().to_dict()
    for name, cells in table.select_dtypes(exclude=["number", "bool"]).items():
        counts[name] = count_labels(cells.astype(str).where(cells.notna()))[2][MISSING]
    return {name: int(count) for name, count in counts.items() if count}


def blank_handling(fitted: Any, columns: Iterable[str]) -> dict[str, str]:
    """Say what a fitted model does with a blank in each of some columns."""
    handling = dict.fromkeys(columns, _AS_THEY_ARE)
    for part in descendants(fitted, fitted=True) if handling else ():
        if isinstance(part, TablePreparer) and part.__sklearn_is_fitted__():
            return handling | {k: text for k, text in _handling_by(part).items() if k in handling}
    return handling


def tabulate_blanks(
    counts: dict[str, int], fits: Mapping[str, list[dict[str, str]]]
) -> dict[str, dict[str, Any]]:
    """Return each column's count, and the models by what most of their fits did with its blanks."""
    table: dict[str, dict[str, Any]] = {}
    for column, count in counts.items():
        models: dict[str, list[str]] = {}
        for name, handlings in fits.items():
            usual = Counter(one[column] for one in handlings).most_common(1)[0][0]
            models.setdefault(usual, []).append(name)
        table[column] = {"count": count, "handling": models}
    return table


def _handling_by(preparer: TablePreparer) -> dict[str, str]:
    terms = preparer.terms()
    flagged = {term.column for term in terms if term.kind == "blank"}
    own_level = {term.column for term in terms if MISSING in (term.level, term.reference)}
    regressed = preparer.numeric_[preparer.regressions_[0][:, 0]]
    handling = {}
    for column in preparer.columns():
        text = _BY_KIND.get(column.kind, "Filled in with one central value")
        if column.position in regressed:
            text = "Filled in from the row's other columns"
        if column.name in own_level:
            text = "Kept as a level of their own"
        handling[column.name] = text + ", with an indicator" * (column.name in flagged)
    return handling
