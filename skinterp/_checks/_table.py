"""Columns of a training table that a model would take without complaint, and get wrong."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from functools import partial

import numpy as np
import pandas as pd

from skinterp._checks._codes import coded_columns
from skinterp._checks._giveaway import find_giveaways
from skinterp._checks._kinds import column_kind
from skinterp._checks._scope import refuse_faults
from skinterp._outcome._record import Outcome
from skinterp._utils._arguments import Floats
from skinterp._utils._levels import MISSING, MOST_CLOSED_LEVELS, count_labels, is_declared
from skinterp._utils._spelling import RARE_ROWS, plain_spelling, usual_spellings

_DIGITS = r"[-+−]?(?:\d[\d.,\s']*|[.,]\d+)(?:[eE][-+]?\d+)?"  # noqa: RUF001
_NUMBER = re.compile(rf"[<>]?\s*{_DIGITS}\s*%?")
_PLAIN_NUMBER = re.compile(r"[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?")
_FRACTION = re.compile(r"[.,]\d*[1-9]|,\d")
# "62 years", "5.1 mg/dL", "$1,200", ">=90": whatever is not the number is its unit.
_WITH_UNIT = re.compile(rf"[<>=≤≥~$€£ ]*({_DIGITS})\s*((?:[^\W\d]|[°%$€£+^*/]).*)?")
# What spreadsheets and typists leave in a cell without a value.
_NO_VALUE = re.compile(r"[\W_]*|#.*|err:.*|n[./ ]?[ad]|nan|null|inf")
_MOST_UNITS = 3
_MOST_CODES = 10  # up to here, whole numbers stored as text are taken to be levels
_ANY_ID = re.compile(r"(?i:(^|[\W_])id$)|[a-z](ID|Id)$")
_PERSON_ID = re.compile(
    r"(?i)(p|pt|pat|patient|u?subj|subject|participant|person|record)?[\W_]?id|mrn"
    r"|(patient|subject|participant)([\W_]?(no|nr|number|name))?"
)
_FEWEST_IDENTIFIERS = 20  # in fewer rows, distinct values are no surprise
_FEWEST_SCATTERED = 40
_VALUES_SHOWN = 5


def check_table(table: pd.DataFrame, outcome: Outcome | None, *, is_bare: bool = False) -> None:
    """Refuse codes, identifiers, misread text and, given `outcome`, columns that give it away.

    A model that `is_bare` has no ``as_is`` of its own, and takes numbers only.
    """
    refuse_faults(partial(_find_faults, is_bare=is_bare), table, outcome)


def shown(values: Iterable[object]) -> str:
    """List the first few of some labels."""
    listed = [repr(str(value)) for value in values]
    return ", ".join(listed[:_VALUES_SHOWN]) + (", ..." if len(listed) > _VALUES_SHOWN else "")


def _find_faults(table: pd.DataFrame, outcome: Outcome | None, is_bare: bool) -> dict[str, str]:
    for name in table.columns[table.dtypes == np.dtype(object)]:
        if column_kind(table[name]) == "number":
            table = table.copy(deep=False)
            table[name] = pd.to_numeric(table[name], errors="coerce").astype(np.float64)
    is_number = np.array([dtype.kind in "biuf" for dtype in table.dtypes], dtype=np.bool_)
    numeric = table if is_number.all() else table.loc[:, is_number]
    numbers = numeric.to_numpy(dtype=np.float64, na_value=np.nan)
    names, faults = numeric.columns, {}
    if outcome is not None and len(outcome) == len(table):
        for name, fault in find_giveaways(table, outcome).items():
            faults[name] = (
                f"{fault}, so every score would be too good. Drop it if it was not known when "
                "follow-up began; if it was"
            )
    # R's NA is a signalling NaN, at which fmin and fmax forget the rows before it.
    blank = ~np.isfinite(numbers)
    numbers = np.where(blank, np.nan, numbers) if blank.any() else numbers
    limits = np.stack([np.fmin.reduce(numbers), np.fmax.reduce(numbers)])
    for j, codes in coded_columns(numbers, limits):
        faults[names[j]] = (
            f"holds {codes}. Replace a code for an unknown value by NaN, as "
            f"read_csv(na_values=...) does{', and use tabular_pipeline' * is_bare}; if it is real"
        )
    faults |= dict(_numeric_identifiers(numbers, names, limits, len(table) - blank.sum(axis=0)))
    for name in table.columns[~is_number]:
        if not is_bare and (text_fault := _text_fault(name, table[name])):
            faults[name] = text_fault
    return {
        name: f"Column {name!r} {fault}, pass tabular_pipeline(model, as_is=[{name!r}])."
        for name, fault in faults.items()
    }


def _text_fault(name: str, column: pd.Series) -> str | None:
    counts, declared = count_labels(column)[2], is_declared(column)
    counts.pop(MISSING, None)
    if not declared and (fault := _numbers_as_text(name, counts)):
        return fault
    if _names_rows(name, counts):
        return _identifier(len(counts), counts.total())
    if not declared and (apart := usual_spellings(counts)[1]):
        return (
            f"holds {shown(apart)} ({sum(map(counts.__getitem__, apart))} rows), which are spelt "
            "almost alike but may be different codes. Give each level one spelling; if they do "
            f"differ, write X[{name!r}] = X[{name!r}].astype('category'); or else"
        )
    return None


def _numbers_as_text(name: str, counts: Counter[str]) -> str | None:
    """Describe measurements that would be encoded as levels."""
    numbers = list(filter(_NUMBER.fullmatch, counts))
    quantities = _quantities(counts)
    others = [label for label in counts if not _PLAIN_NUMBER.fullmatch(label)]
    if len(quantities) > len(numbers) + _MOST_CODES and _prevail(quantities, counts):
        advice = "Take the unit off, as str.extract does, and convert it with pandas.to_numeric"
    elif not _prevail(numbers, counts):
        return None
    elif any("," in label for label in numbers):
        advice = "Read the file with decimal=',' or thousands=',', whichever the comma is"
    elif (
        len(numbers) > _MOST_CODES
        or any(map(_FRACTION.search, numbers))
        or any(_NO_VALUE.fullmatch(plain_spelling(label)) for label in others)
    ):
        advice = "Convert it with pandas.to_numeric"
        if others:
            advice = "Mend those cells, or read them as blanks with read_csv(na_values=...)"
    else:
        return None
    cells = f"in all {counts.total()} rows, such as {shown(numbers)}"
    if others:
        cells = f"because of {shown(others)} in {sum(map(counts.__getitem__, others))} row(s)"
    return (
        f"holds numbers stored as text, {cells}. {advice}. If they are levels, write "
        f"X[{name!r}] = X[{name!r}].astype('category'); or else"
    )


def _quantities(labels: Iterable[str]) -> list[str]:
    """Keep the labels that are a number with a unit, if they are many and their units few."""
    matches = [match for match in map(_WITH_UNIT.fullmatch, labels) if match]
    units = [plain_spelling(match[2] or "").rstrip("s") for match in matches]
    common = dict(Counter(units).most_common(_MOST_UNITS))
    kept = [match for match, unit in zip(matches, units, strict=True) if unit in common]
    # Stages such as 1a to 4c have few numbers, and bands such as "50-59 years" do not match.
    return [match[0] for match in kept] if len({m[1] for m in kept}) > _MOST_CODES else []


def _prevail(labels: list[str], counts: Counter[str]) -> bool:
    # A code for "not measured" may fill most rows, but is one of many values.
    most_rows = sum(map(counts.__getitem__, labels)) > counts.total() / 2
    return most_rows or len(labels) > max(_MOST_CODES, len(counts) / 2)


def _names_rows(name: str, counts: Counter[str]) -> bool:
    """Tell text that names rows and does not describe them."""
    if len(counts) < _FEWEST_IDENTIFIERS:
        return False
    all_rare = len(counts) > MOST_CLOSED_LEVELS and max(counts.values()) < RARE_ROWS
    distinct = len(counts) > 0.75 * counts.total()
    return all_rare or distinct or _named_as_identifier(name, len(counts), counts.total())


def _numeric_identifiers(
    numbers: Floats, names: pd.Index, limits: Floats, n_present: np.ndarray
) -> Iterator[tuple[str, str]]:
    low, high = limits
    for j in np.flatnonzero(
        (high >= low + _FEWEST_IDENTIFIERS - 1) & (limits % 1 == 0).all(axis=0)
    ):
        column, n = numbers[~np.isnan(numbers[:, j]), j], int(n_present[j])
        if (column % 1).any() or len(values := np.unique(column)) < _FEWEST_IDENTIFIERS:
            continue
        # Row numbers are dense or in order, even in a fold; such a measurement would have ties.
        dense = high[j] - low[j] < n * (2 if n >= _FEWEST_SCATTERED else 1)
        in_order = n >= _FEWEST_SCATTERED and np.array_equal(column, values)
        if (len(values) == n and (dense or in_order)) or _named_as_identifier(
            names[j], len(values), n
        ):
            yield names[j], _identifier(len(values), n)


def _named_as_identifier(name: str, n_distinct: int, n_rows: int) -> bool:
    return bool(
        _PERSON_ID.fullmatch(name.strip()) or (n_distinct > n_rows / 2 and _ANY_ID.search(name))
    )


def _identifier(n_distinct: int, n_rows: int) -> str:
    return (
        f"looks like an identifier: {n_distinct} distinct values in {n_rows} rows. Drop it from X, "
        "or make it the index; if it describes the patient"
    )
