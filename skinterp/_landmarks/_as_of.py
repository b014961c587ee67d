"""What was known of each subject at a time: as-of joins on a table of visits.

The visits are sorted once, by subject and time. One binary search then finds the last visit by
each time asked for, and a running maximum finds the last one at which a column was not blank.
All of it goes by blocks of subjects that fit the processor's cache, so the cost stays linear.
"""

from itertools import pairwise
from typing import Any, NamedTuple

import narwhals.stable.v2 as nw
import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from skinterp._checks import read_labels, refuse_conflicting_visits, refuse_unplaced_visits
from skinterp._outcome._times import ROUNDING
from skinterp._utils._arguments import Bools, Floats, Ints, check_times
from skinterp._utils._blocks import BLOCK_VALUES
from skinterp._utils._frames import as_pandas, as_series, is_frame
from skinterp.exceptions import DataError

LANDMARK = "landmark"


class _Part(NamedTuple):
    """A block of visits and their order, and the rows asked of it: places, last visits, times."""

    block: slice
    order: Ints
    asked: Ints
    last: Ints
    at: Floats


class Visits:
    """A table of visits, in order of subject and time.

    Attributes
    ----------
    columns : list
        The names of the table's other columns.
    subjects : pandas.Index of shape (n_subjects,)
        The subjects as the table spells them, sorted; `labels` spells them as an outcome does.
    person : ndarray of shape (n_visits,)
        The position in `subjects` of each visit's subject.
    time : ndarray of shape (n_visits,)
    """

    def __init__(self, visits: Any, subject: Any, time: Any) -> None:
        if not is_frame(visits):
            raise ValueError(
                "visits must be a frame with a row per visit, of pandas, polars or pyarrow; got "
                f"{type(visits).__name__}."
            )
        self._frame = nw.from_native(visits, eager_only=True)
        names = self._frame.columns
        if subject == time or not all(np.isscalar(one) and one in names for one in (subject, time)):
            raise ValueError(
                f"subject={subject!r:.60} and time={time!r:.60} must name two columns of visits, "
                f"which has {names[:30]}."
            )
        self.columns = [name for name in names if name not in (subject, time)]
        who, when = self._column(subject), _read_times(self._column(time), f"Column {time!r}")
        if not (placed := _is_known(who) & np.isfinite(when)).all() or not placed.size:
            filled = np.any([_is_known(self._column(name)) for name in names], axis=0)
            refuse_unplaced_visits(filled & ~placed, placed.sum(), subject, time)
            self._frame, who, when = self._frame[np.flatnonzero(placed)], who[placed], when[placed]
        spelling, spellings = _factorize(who)
        person, self.labels = pd.factorize(read_labels(pd.Series(spellings), "subject"))
        self.subjects = spellings[np.unique(person, return_index=True)[1]].rename(subject)
        self._sort(person[spelling], when)

    def last_visit(self, person: Ints, at: Floats) -> Ints:
        """Return the position of each person's last visit by their time, or -1 if there is none."""
        visit = np.empty(len(person), np.intp)
        for block, asked in zip(self._blocks, self._by_block(person), strict=True):
            keys = _keys(self.person[block], self.time[block])
            found = (
                np.searchsorted(keys, _keys(person[asked], at[asked] * (1 + ROUNDING)), "right") - 1
            )
            visit[asked] = np.where(
                (found >= 0) & (keys.real[found] == person[asked]), block.start + found, -1
            )
        return visit

    def features(self, visit: Ints, at: Floats, history: bool) -> Any:
        """Return a frame of what was known at each time, whose `last_visit` is given."""
        asked = self._by_block(self.person[visit])
        parts = [
            _Part(block, order, rows, visit[rows] - block.start, at[rows])
            for block, order, rows in zip(self._blocks, self._orders, asked, strict=True)
            if len(rows)
        ]
        blocked = np.empty(len(self.time))  # One column after another, block by block.
        made: dict[Any, Any] = {}
        derived = {LANDMARK: at}
        for name in self.columns:
            made[name], more = self._carry_forward(name, parts, blocked, history)
            derived |= more
        if taken := [name for name in derived if name in made]:
            raise DataError(f"visits has the column(s) {taken}, which are made here. Rename them.")
        return _new_frame(made | derived, self._frame.implementation)

    def first_visits(self, person: Ints) -> pd.DataFrame:
        """Return the columns as they stand in each person's first visit."""
        rows = self._rows[np.searchsorted(self.person, person)]
        return as_pandas(self._frame[rows].to_native())[self.columns]

    def measurements(self, name: Any) -> pd.Series:
        """Return the values of a column that are not blank, by their time."""
        values = self._column(name).iloc[self._rows].set_axis(self.time)
        return values[_is_known(values)]

    def _column(self, name: Any) -> pd.Series:
        return as_series(self._frame.get_column(name).to_native())

    def _sort(self, person: Ints, time: Floats) -> None:
        """Find the order in two steps: each visit goes to its block, then to its place there."""
        self._block_size = max(1, BLOCK_VALUES * len(self.labels) // len(person))
        members = self._by_block(person)
        self._blocks = [slice(*ends) for ends in pairwise(np.cumsum([0, *map(len, members)]))]
        self._places, self._rows = np.empty_like(person), np.empty_like(person)
        for block, rows in zip(self._blocks, members, strict=True):
            self._places[rows] = np.arange(block.start, block.stop)
        self.person, self.time = np.empty_like(person), np.empty_like(time)
        self.person[self._places], self.time[self._places] = person, time
        self._orders: list[Ints] = []
        for block, rows in zip(self._blocks, members, strict=True):
            order = np.argsort(_keys(self.person[block], self.time[block]), kind="stable")
            self._orders.append(order)
            self._rows[block] = rows[order]
            for values in (self.person[block], self.time[block]):
                values[:] = values[order]

    def _carry_forward(
        self, name: Any, parts: list[_Part], blocked: Floats, history: bool
    ) -> tuple[Any, dict[str, Floats]]:
        """Return a column's last known values and, if it holds numbers, any history of them."""
        column, own = self._column(name), self._frame.get_column(name)
        plain, is_number = (
            own.dtype == nw.Float64 and column.dtype == np.float64,
            _holds_numbers(column),
        )
        if is_number:
            blocked[self._places] = column if plain else column.to_numpy(float, na_value=np.nan)
        else:
            blocked[self._places] = np.where(_is_known(column), pd.factorize(column)[0], np.nan)
        n_rows = sum(len(part.asked) for part in parts)
        # Plain numbers are carried as they are, and any other type by the position of its row.
        carried, (change, age) = (
            np.empty(n_rows, float if plain else np.intp),
            np.empty((2, n_rows)),
        )
        for block, order, asked, last, at in parts:
            values, person, time = blocked[block][order], self.person[block], self.time[block]
            known, clash = _distinct(values, person, time)
            clash = clash[time[clash] <= at.max() * (1 + ROUNDING)]
            refuse_conflicting_visits(name, self.labels[person[clash]], time[clash])
            latest = _latest(known, person)[last]
            # Where nothing is known, the visit itself supplies a blank of the column's type.
            source = np.where(latest < 0, last, latest)
            carried[asked] = values[source] if plain else self._rows[block][source]
            if history and is_number:
                change[asked] = _changes(values, known, person, time)[latest]
                age[asked] = np.where(latest < 0, np.nan, (at - time[latest]).clip(min=0))
        derived = {f"{name}_change": change, f"{name}_age": age} if history and is_number else {}
        return carried if plain else own[carried], derived

    def _by_block(self, person: Ints) -> list[Ints]:
        """List the positions in `person` that belong to each block of subjects."""
        n_blocks = -(-len(self.labels) // self._block_size)
        # NumPy sorts small integers in linear time.
        block = (person.clip(0) // self._block_size).astype(np.min_scalar_type(n_blocks))
        stops = np.cumsum(np.bincount(block, minlength=n_blocks))
        return np.split(np.argsort(block, kind="stable"), stops[:-1])


def _factorize(labels: pd.Series) -> tuple[Ints, pd.Index]:
    """Return each label's position among the sorted labels, and those.

    Patient numbers are looked up in a table, as hashing them grows faster than the rows.
    """
    if labels.dtype == np.int64 and labels.min() >= 0 and labels.max() < 2 * len(labels):
        present = np.zeros(labels.max() + 1, np.bool_)
        present[labels] = True
        return (np.cumsum(present) - 1)[labels], pd.Index(np.flatnonzero(present))
    return pd.factorize(labels, sort=True)


def _distinct(values: Floats, person: Ints, time: Floats) -> tuple[Ints, Ints]:
    """Return the visits with a value, one for each time, and those that contradict another."""
    known = np.flatnonzero(~np.isnan(values))
    again = 1 + np.flatnonzero((np.diff(person[known]) == 0) & (np.diff(time[known]) == 0))
    differs = values[known[again]] != values[known[again - 1]]
    return np.delete(known, again), known[again[differs]]


def _latest(known: Ints, person: Ints) -> Ints:
    """Return, for each visit, its subject's last `known` visit so far; -1 if there is none."""
    latest = np.full(len(person), -1)
    latest[known] = known
    np.maximum.accumulate(latest, out=latest)
    return np.where(person[latest] == person, latest, -1)


def _changes(values: Floats, known: Ints, person: Ints, time: Floats) -> Floats:
    """Return each known visit's slope since the one before, or 0; at the position -1, NaN."""
    change = np.append(np.zeros(len(values)), np.nan)
    follows = np.diff(person[known]) == 0
    new, old = known[1:][follows], known[:-1][follows]
    change[new] = (values[new] - values[old]) / (time[new] - time[old])
    return change


def _new_frame(columns: dict[Any, Any], backend: Any) -> Any:
    """Join arrays of numbers and narwhals series in a frame of the user's library."""
    if backend.is_pandas():
        cells = {
            k: v.to_native().array if isinstance(v, nw.Series) else v for k, v in columns.items()
        }
        return pd.DataFrame(cells, copy=False)
    series = {
        k: v if isinstance(v, nw.Series) else nw.new_series(k, v, backend=backend).fill_nan(None)
        for k, v in columns.items()
    }
    return nw.from_dict(series, backend=backend).to_native()


def read_landmarks(times: ArrayLike, name: str) -> Floats:
    """Return one time or several as numbers, with timedeltas in days as `make_target` has them."""
    listed = pd.Series(times if np.ndim(times) else [times]).infer_objects()
    return check_times(_read_times(listed, name), name)


def _read_times(column: pd.Series, name: str) -> Floats:
    if column.dtype.kind == "m":
        column = column / pd.Timedelta(days=1)
    if len(column) and not _holds_numbers(column) and column.notna().any():
        is_date = pd.api.types.infer_dtype(column).startswith("date")
        raise DataError(
            f"{name} holds {'dates' if is_date else 'values'} such as "
            f"{column.dropna().iloc[0]!r}, but must hold numbers on the clock of y. From dates, "
            "count each subject's time since the start of their follow-up: visit_date - start_date."
        )
    return np.asarray(column.to_numpy(np.float64, na_value=np.nan))


def _holds_numbers(column: pd.Series) -> bool:
    return pd.api.types.infer_dtype(column) in ("integer", "floating", "mixed-integer-float")


def _is_known(column: pd.Series) -> Bools:
    """Tell the cells that are not blank; text of spaces alone is blank."""
    if column.dtype.kind != "O":
        return np.asarray(column.notna())
    codes, levels = pd.factorize(column)
    return np.array([*(bool(str(level).strip()) for level in levels), False])[codes]


def _keys(person: Ints, time: Floats) -> Any:
    """Join the two in complex numbers, which sort by their real part first."""
    keys = person.astype(np.complex128)
    keys.imag = time
    return keys
