"""What kind of values each column of a table holds."""

from collections.abc import Sequence
from typing import Any, Literal

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from skinterp.exceptions import DataError

Kind = Literal["number", "category", "date"]

_NUMBERS = {"integer", "floating", "mixed-integer-float", "decimal", "boolean", "empty"}
_DATES = {"datetime64", "datetime", "date", "timedelta64", "timedelta", "time", "period"}
# A CSV file leaves dates as text unless asked otherwise.
_MONTH = r"(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-zA-Z]*\.?"
_DATE_FORMS = (
    r"\d{4}[-/.]\d\d?[-/.]\d\d?",  # 2020-01-31
    r"(?:19|20)\d\d[-/](?:0[1-9]|1[0-2])",  # 2020-01
    r"\d\d?[-/.]\d\d?[-/.]\d{4}|\d\d?/\d\d?/\d\d|[0-3]\d[-.][0-3]\d[-.]\d\d",  # 1/31/20
    rf"\d\d?[-/. ]*{_MONTH}[-/, ]*\d\d(?:\d\d)?",  # 31JAN2020
    rf"{_MONTH} \d\d?,? \d{{4}}",  # Jan 31, 2020
    r"-?\d+ days",
)
_DATE_TEXT = rf"\s*(?:{'|'.join(_DATE_FORMS)})(?:[ T:].*)?"
NAMES_SHOWN = 10


def column_kind(column: pd.Series) -> Kind:
    """Type a column by its values; booleans count as numbers."""
    if column.dtype.kind in "biuf":
        return "number"
    try:
        cells = column.dropna().unique().tolist()
    except TypeError as error:
        raise DataError(f"Column {column.name!r} must hold one value per cell; {error}.") from None
    values = pd.Series([c for c in cells if not isinstance(c, str) or c.strip()], dtype=object)
    held = pd.api.types.infer_dtype(values)
    if held in _DATES or (held == "string" and values.str.fullmatch(_DATE_TEXT).mean() > 0.5):
        return "date"
    declared = isinstance(column.dtype, pd.CategoricalDtype)
    return "number" if held in _NUMBERS and not declared else "category"


def column_kinds(table: pd.DataFrame) -> NDArray[np.str_]:
    """Type each column as a number or a category, and refuse dates."""
    kinds = np.full(table.shape[1], "number", dtype="U8")
    for j, dtype in enumerate(table.dtypes):
        if dtype.kind not in "biuf":
            kinds[j] = column_kind(table.iloc[:, j])
    refuse_dates(table.columns[kinds == "date"].tolist())
    return kinds


def refuse_dates(names: Sequence[Any]) -> None:
    """Raise if there are date columns: as numbers they would leak or mislead."""
    if len(names):
        raise DataError(
            f"X holds dates or durations in the column(s) {list(names[:NAMES_SHOWN])}. Turn each "
            "into a number known at the start of follow-up, such as an age or a calendar year, "
            "or drop it. Dates that define follow-up belong in make_target."
        )
