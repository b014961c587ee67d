"""Warnings about columns that a model would take without complaint, and get wrong."""

import re
import warnings
from collections.abc import Iterable

import numpy as np
import pandas as pd

from skinterp._data._checks import Floats
from skinterp._data._reading import plain_spelling
from skinterp.exceptions import DataQualityWarning

_NUMBER = r"\s*[<>]?\s*[-+]?(?:\d[\d.,\s']*|[.,]\d+)(?:[eE][-+]?\d+)?\s*%?\s*"
_IDENTIFIER_NAME = re.compile(r"(?i:(^|[\W_])(p?id|patid|mrn|usubjid|subjid)$)|[a-z](ID|Id)$")
_FEWEST_IDENTIFIERS = 20  # in fewer rows, distinct values are no surprise
_MOST_CODES = 10  # up to here, whole numbers stored as text are taken to be codes
RARE_ROWS = 5  # a level in fewer rows may be grouped
_FAR = 2  # training ranges
_VALUES_SHOWN = 5


def warn_if_numbers_as_text(name: str, labels: pd.Series, *, declared: bool) -> None:
    """Warn of measurements that would be encoded as levels; `declared` is a categorical type."""
    numbers = labels[labels.str.fullmatch(_NUMBER)]
    # A code for "not measured" may fill most rows, but is one of many values.
    if len(numbers) <= len(labels) / 2 and numbers.nunique() <= max(
        _MOST_CODES, labels.nunique() / 2
    ):
        return
    measured = numbers.str.contains(".", regex=False).any() or numbers.nunique() > _MOST_CODES
    if numbers.str.contains(",", regex=False).any():
        advice = "For decimal commas, read the file with decimal=','."
    elif measured and not declared:
        others = labels.drop(numbers.index).unique()
        advice = "Convert it with pandas.to_numeric" + (
            f", after dealing with {_shown(others)}." if len(others) else "."
        )
    else:
        return
    _warn(
        f"Column {name!r} holds numbers stored as text, such as {_shown(numbers.unique())}, and "
        f"is not used as a number. {advice}"
    )


def warn_if_spelt_alike(name: str, labels: pd.Series) -> None:
    """Warn of one level that was typed in several ways."""
    levels = labels.drop_duplicates()
    alike = levels[levels.map(plain_spelling).duplicated(keep=False)]
    if len(alike):
        _warn(
            f"Column {name!r} holds {_shown(alike)}, which are spelt almost alike but count as "
            "different levels. Give each level one spelling."
        )


def warn_if_identifier(name: str, values: pd.Series) -> bool:
    """Warn of a column that names rows and does not describe them, and say whether it does."""
    if len(values) < _FEWEST_IDENTIFIERS:
        return False
    distinct = values.nunique() / len(values)
    named = distinct > 0.5 and _IDENTIFIER_NAME.search(name) is not None
    if values.dtype.kind == "f":
        # Row numbers are dense, even in a fold; a measurement that dense would have ties.
        counter = distinct == 1 and np.ptp(values) < 2 * len(values)
        found = bool((values % 1 == 0).all() and (named or counter))
        consequence = "It is used as a number; drop it unless it is a real measurement."
    else:
        all_rare = (
            values.nunique() >= _FEWEST_IDENTIFIERS and values.value_counts().max() < RARE_ROWS
        )
        found = bool(named or distinct > 0.9 or all_rare)
        consequence = "It is left out; drop it from X."
    if found:
        _warn(
            f"Column {name!r} looks like an identifier: {values.nunique()} distinct values in "
            f"{len(values)} rows. {consequence}"
        )
    return found


def warn_if_only_ticked(name: str, values: Floats) -> None:
    """Warn of a tick box whose blanks, once imputed, equal its ticks."""
    missing = np.isnan(values)
    if missing.any() and np.ptp(values[~missing]) == 0:
        _warn(
            f"Column {name!r} holds only {values[~missing][0]:g} and missing values, so it is left "
            "out. If a blank means no, fill it with 0."
        )


def warn_if_unseen(name: str, labels: pd.Series, known: Iterable[str], *, grouped: bool) -> None:
    """Warn of levels for which the model has learnt nothing."""
    unseen = labels[~labels.isin(known)].unique()
    if len(unseen):
        taken_as = "one of the rare levels" if grouped else "the most frequent level"
        _warn(
            f"Column {name!r} holds {_shown(unseen)}, unseen in training, which had "
            f"{_shown(known)}. Each is treated as {taken_as}."
        )


def warn_if_far_outside(name: str, values: Floats, low: float, high: float) -> None:
    """Warn of values that suggest another unit, or a code for a missing value."""
    margin = _FAR * (high - low)
    far = values[(values < low - margin) | (values > high + margin)]
    if far.size:
        _warn(
            f"Column {name!r} holds {far.size} value(s), such as {far[0]:g}, far outside the "
            f"training range of {low:g} to {high:g}. Check its unit and its codes for missing "
            "values."
        )


def _shown(values: Iterable[str]) -> str:
    listed = [repr(str(value)) for value in values]
    return ", ".join(listed[:_VALUES_SHOWN]) + (", ..." if len(listed) > _VALUES_SHOWN else "")


def _warn(message: str) -> None:
    warnings.warn(message, DataQualityWarning, stacklevel=3)
