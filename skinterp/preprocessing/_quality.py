"""Warnings about columns that a model would take without complaint, and get wrong."""

import re
import warnings
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
import pandas as pd
from scipy.stats import binom

from skinterp._outcome._sentinels import find_codes, is_usual_code
from skinterp._outcome._spelling import RARE_ROWS, plain_spelling
from skinterp._utils._arguments import Floats, Ints
from skinterp.exceptions import DataQualityWarning

Namer = Callable[[Any], str]  # from a column's position to its name

_DIGITS = r"[-+]?(?:\d[\d.,\s']*|[.,]\d+)(?:[eE][-+]?\d+)?"
_NUMBER = rf"\s*[<>]?\s*{_DIGITS}\s*%?\s*"
# "62 years", "5.1 mg/dL", "$1,200", ">=90": whatever is not the number is its unit.
_WITH_UNIT = rf"^([<>=≤≥~$€£ ]*){_DIGITS}\s*((?:[^\W\d]|[°%$€£+^*/]).*)?$"
_MOST_UNITS = 3
_IDENTIFIER_NAME = re.compile(r"(?i:(^|[\W_])(p?id|patid|mrn|usubjid|subjid)$)|[a-z](ID|Id)$")
_FEWEST_IDENTIFIERS = 20  # in fewer rows, distinct values are no surprise
_MOST_CODES = 10  # up to here, whole numbers stored as text are taken to be codes
_FAR = 2  # training ranges
_MORE_BLANK = 0.25  # of the rows
_CHANCE = 1e-6
_VALUES_SHOWN = 5


def warn_if_numbers_as_text(name: str, counts: pd.Series, *, declared: bool) -> None:
    """Warn of measurements that would be encoded as levels.

    `counts` are the rows of each label, and `declared` says that the type is categorical.
    """
    labels = counts.index.to_series()
    numbers, quantities = labels[labels.str.fullmatch(_NUMBER)], _quantities(labels)
    if len(quantities) > len(numbers) and _prevail(quantities, counts):
        numbers = quantities
        advice = "Take the unit off, as str.extract does, and convert it with pandas.to_numeric."
    elif not _prevail(numbers, counts):
        return
    elif numbers.str.contains(",", regex=False).any():
        advice = "For decimal commas, read the file with decimal=','."
    elif declared or not (numbers.str.contains(".", regex=False).any() or _many(numbers)):
        return
    else:
        others = labels.drop(numbers.index)
        advice = "Convert it with pandas.to_numeric" + (
            f", after dealing with {_shown(others)}." if len(others) else "."
        )
    _warn(
        f"Column {name!r} holds numbers stored as text in {counts[numbers.index].sum()} rows, such "
        f"as {_shown(numbers)}, and is not used as a number. {advice}"
    )


def warn_if_spelt_alike(name: str, counts: pd.Series) -> None:
    """Warn of levels that may be one, typed in several ways."""
    alike = counts[counts.index.map(plain_spelling).duplicated(keep=False)]
    if len(alike):
        _warn(
            f"Column {name!r} holds {_shown(alike.index)}, which are spelt almost alike but count "
            f"as different levels ({alike.sum()} rows). Give each level one spelling."
        )


def warn_if_text_identifier(name: str, counts: pd.Series) -> bool:
    """Warn of text that names rows and does not describe them, and say whether it does."""
    n_rows = counts.sum()
    all_rare = len(counts) >= _FEWEST_IDENTIFIERS and counts.max() < RARE_ROWS
    found = n_rows >= _FEWEST_IDENTIFIERS and (
        _named_as_identifier(name, len(counts), n_rows) or len(counts) > 0.9 * n_rows or all_rare
    )
    if found:
        _warn_of_identifier(name, len(counts), n_rows, "It is left out; drop it from X.")
    return bool(found)


def warn_of_odd_numbers(numbers: Floats, name: Namer, limits: Floats) -> None:
    """Warn of tick boxes whose blanks would be imputed as ticks, and of row numbers."""
    low, high = limits
    n_present = len(numbers) - np.isnan(numbers).sum(axis=0)
    for j in np.flatnonzero((low == high) & (n_present < len(numbers))):
        _warn(
            f"Column {name(j)!r} holds only {low[j]:g} and missing values, so it is left out. If a "
            "blank means no, fill it with 0."
        )
    roomy = (n_present >= _FEWEST_IDENTIFIERS) & (high + 1 > low + n_present / 2)
    for j in np.flatnonzero(roomy & (low % 1 == 0) & (high % 1 == 0)):
        values = np.unique(numbers[~np.isnan(numbers[:, j]), j])
        # Row numbers are dense, even in a fold; a measurement that dense would have ties.
        counter = len(values) == n_present[j] and high[j] < low[j] + 2 * len(values)
        named = _named_as_identifier(name(j), len(values), n_present[j])
        if (named or counter) and (values % 1 == 0).all():
            consequence = "It is used as a number; drop it unless it is a real measurement."
            _warn_of_identifier(name(j), len(values), n_present[j], consequence)


def warn_of_unseen(
    name: str, unseen: Iterable[str], n_rows: int, known: Iterable[str], *, usual: str | None
) -> None:
    """Warn of levels for which the model has learnt nothing; they count as `usual`, or as rare."""
    taken_as = "one of the rare levels" if usual is None else f"the most frequent level, {usual!r}"
    _warn(
        f"Column {name!r} holds {_shown(unseen)}, unseen in training, which had "
        f"{_shown(known)}. Each of these {n_rows} row(s) is treated as {taken_as}."
    )


def warn_if_far_outside(
    numbers: Floats,
    name: Namer,
    limits: Floats,
    *,
    codes_only: bool = False,
    ends: Floats | None = None,
) -> None:
    """Warn of values that suggest another unit, or a code for a missing value.

    A model asks for `codes_only`, so as not to repeat what a preparer before it has said. The
    least and greatest of each column, if at hand as `ends`, save a pass.
    """
    low, high = limits
    with np.errstate(over="ignore"):
        margin = _FAR * (high - low)
        least, most = low - margin, high + margin
    looked_at = numbers if ends is None else ends
    for j in np.flatnonzero(((looked_at < least) | (looked_at > most)).any(axis=0)):
        values = numbers[(numbers[:, j] < least[j]) | (numbers[:, j] > most[j]), j]
        if codes_only:
            values = values[is_usual_code(values) & (np.abs(values) > 10)].tolist() or [
                code for code, n in find_codes(numbers[:, j]).items() for _ in range(n)
            ]
        if len(values):
            _warn(
                f"Column {name(j)!r} holds {len(values)} value(s), such as {values[0]:g}, far "
                f"outside the training range of {low[j]:g} to {high[j]:g}. Check its unit and its "
                "codes for missing values."
            )


def warn_if_blank(n_blank: Ints, n_rows: int, name: Namer, usual: Floats) -> None:
    """Warn of columns that are blank far more often than their `usual` share in training."""
    more = np.flatnonzero(n_blank >= (usual + _MORE_BLANK) * n_rows)
    if more.size:
        more = more[binom.sf(n_blank[more] - 1, n_rows, usual[more]) < _CHANCE]
    if more.size:
        first = more[0]
        trained = f"{usual[first]:.1%} of it was blank" if usual[first] else "it was complete"
        others = f" So are {_shown(map(name, more[1:]))}." if more.size > 1 else ""
        _warn(
            f"Column {name(first)!r} is blank (missing) in {n_blank[first]} of {n_rows} row(s), "
            f"though in training {trained}.{others} Blanks are filled in, so these rows are "
            "predicted without the column. Check the export, or fit a model without it."
        )


def warn_of_no_spline(name: str, n_values: int) -> None:
    """Warn that a column which `splines` names stays a straight line."""
    _warn(
        f"splines names the column {name!r}, but its {n_values} distinct value(s) are too few to "
        "bend a curve through. It has its linear term only."
    )


def _quantities(labels: pd.Series) -> pd.Series:
    """Keep the labels that are a number with a unit, if they are many and their units few."""
    before, after = (part for _, part in labels.str.extract(_WITH_UNIT).items())
    units = after[before.notna()].fillna("").map(plain_spelling).astype(str).str.rstrip("s")
    common = units.index[units.isin(units.value_counts().index[:_MOST_UNITS])]
    quantities = labels[common]
    # Stages such as 1a to 4c have few numbers, and bands such as "50-59 years" do not match.
    return quantities if _many(quantities.str.extract(r"(\d[\d.,]*)")[0].unique()) else labels[:0]


def _many(values: pd.Series) -> bool:
    return len(values) > _MOST_CODES


def _prevail(labels: pd.Series, counts: pd.Series) -> bool:
    # A code for "not measured" may fill most rows, but is one of many values.
    most_rows = counts[labels.index].sum() > counts.sum() / 2
    return bool(most_rows or len(labels) > max(_MOST_CODES, len(counts) / 2))


def _named_as_identifier(name: str, n_distinct: int, n_rows: int) -> bool:
    return n_distinct > n_rows / 2 and _IDENTIFIER_NAME.search(name) is not None


def _warn_of_identifier(name: str, n_distinct: int, n_rows: int, consequence: str) -> None:
    _warn(
        f"Column {name!r} looks like an identifier: {n_distinct} distinct values in {n_rows} rows. "
        f"{consequence}"
    )


def _shown(values: Iterable[str]) -> str:
    listed = [repr(str(value)) for value in values]
    return ", ".join(listed[:_VALUES_SHOWN]) + (", ..." if len(listed) > _VALUES_SHOWN else "")


def _warn(message: str) -> None:
    warnings.warn(message, DataQualityWarning, stacklevel=4)
