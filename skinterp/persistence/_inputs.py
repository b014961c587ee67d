"""What a fitted model expects in each column, as plain values for a form or a request schema."""

from collections.abc import Iterator
from typing import Any

from sklearn.pipeline import Pipeline

from skinterp._nesting import Declared, children, survival_tags
from skinterp._utils._levels import MISSING, RARE
from skinterp.preprocessing import Column, TablePreparer


def describe_inputs(estimator: Any, names: list[str] | None) -> dict[str, dict[str, Any]] | None:
    """Describe the columns `names`; None where another library's step is the first to read one."""
    found: dict[str, Column] = {}
    for column in _columns(estimator):
        found.setdefault(column.name, column)
    if names is None or not found.keys() >= set(names):
        return None
    return {name: _entry(found[name]) for name in names}


def _columns(part: Any) -> Iterator[Column]:
    """Yield what each fitted part that sees the user's own table knows about it."""
    own = vars(part)
    if isinstance(part, Pipeline):
        yield from _columns(part[0]) if isinstance(part[0], TablePreparer | Declared) else ()
    elif isinstance(part, TablePreparer):
        yield from part.columns() if part.__sklearn_is_fitted__() else ()
    elif own.get("_feature_range") is not None and "feature_names_in_" in own:
        ends = zip(own["feature_names_in_"], *own["_feature_range"].tolist(), strict=True)
        yield from (Column(name, j, "number", low=a, high=b) for j, (name, a, b) in enumerate(ends))
    else:
        if survival_tags(part).reads_raw_columns and {"strata_", "feature_names_in_"} <= own.keys():
            name = part.by if isinstance(part.by, str) else part.feature_names_in_[part.by]
            yield Column(name, -1, "category", tuple(part.strata_))
        # Of a bootstrap, the fit to all rows speaks, and no resample.
        whole = own.get("estimator_")
        for child in children(part, fitted=True) if whole is None else [whole]:
            yield from _columns(child)


def _entry(column: Column) -> dict[str, Any]:
    entry: dict[str, Any] = {"kind": column.kind}
    if column.kind == "number":
        entry["range"] = [column.low, column.high]
    elif column.kind != "unused":
        entry |= {"levels": [x for x in column.levels if x not in (MISSING, RARE)]}
        entry |= {"open": column.is_open}
    return entry | {"blank": column.blank > 0 or column.kind in ("tick", "unused")}
