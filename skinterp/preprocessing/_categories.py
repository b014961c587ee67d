"""The levels of one column of text or categories, and the indicators that stand for them."""

from typing import Any, Literal, NamedTuple

import numpy as np

from skinterp._checks import Unfamiliar
from skinterp._utils._arguments import Floats, Ints
from skinterp._utils._levels import (
    MISSING,
    MOST_CLOSED_LEVELS,
    RARE,
    learn_levels,
    nearest_levels,
    spell_cells,
)
from skinterp._utils._spelling import RARE_ROWS
from skinterp.preprocessing._row_weights import RowWeights
from skinterp.preprocessing._terms import UNTICKED

_MOST_TERMS = 100
UNSEEN = -1


class Levels(NamedTuple):
    """How one column is encoded. A fitted preparer holds it as a plain tuple."""

    kind: Literal["closed", "open", "tick"]
    slots: dict[str, int]  # the indicator of each level, counted from 0
    pool: int  # the indicator that rare levels share, or -1
    fallback: Floats  # (2, n_indicators): the indicators of a blank, and of an unseen level

    @property
    def names(self) -> list[str]:
        """The level of each indicator."""
        by_slot = {slot: level for level, slot in self.slots.items()} | {self.pool: RARE}
        if self.kind == "tick":
            by_slot[0] = UNTICKED
        return [by_slot[slot] for slot in range(self.fallback.shape[1])]

    def read(self, cells: Any, j: int, found: Unfamiliar) -> Floats:
        """Return each cell's indicator, `UNSEEN` or NaN, and note what is unfamiliar."""
        codes, labels = spell_cells(cells)
        labels = nearest_levels(labels, self.slots)
        blank = 0 if self.kind == "tick" else np.nan
        other = self.pool if self.kind == "open" else UNSEEN
        slots = [blank if label == MISSING else self.slots.get(label, other) for label in labels]
        values: Floats = np.array(slots, dtype=np.float64)[codes]
        if self.kind != "open" and UNSEEN in slots:
            unseen = [label for label, slot in zip(labels, slots, strict=True) if slot == UNSEEN]
            found.note_levels(j, unseen, int(np.sum(values == UNSEEN)), self.slots)
        return values


def fit_levels(cells: Any, rows: RowWeights, whole: Any = None) -> tuple[Levels, int] | None:
    """Return a column's encoding and its reference indicator; None if it is as good as empty.

    In a fold or a resample, the column of the `whole` table decides which names may be kept.
    """
    codes, levels = learn_levels(cells)
    names, counts, n_blank = _count(codes, levels, rows.patients)
    _, weights, blank_weight = _count(codes, levels, rows.weight)
    if is_stray(counts.sum(), n_blank) or (n_blank > 50 * len(names) and is_scattered(counts)):
        return None
    if len(names) == 1 and is_tick(counts[0], n_blank):
        ticked = weights[0] / (weights[0] + blank_weight)
        return Levels("tick", {names[0]: 1}, -1, np.array([[1, 0], [1 - ticked, ticked]])), 0
    all_names, all_counts, _ = (names, counts, 0) if whole is None else _count(*learn_levels(whole))
    is_open = len(all_names) > MOST_CLOSED_LEVELS
    named = np.ones(len(names), dtype=np.bool_)
    if is_open:
        named = np.isin(names, all_names[_common(all_counts)]) & (counts >= RARE_ROWS)
    sizes = weights if named.all() else np.append(weights[named], weights[~named].sum())
    slots = {name: slot for slot, name in enumerate(names[named].tolist())}
    pool, shares = -1 if named.all() else len(slots), np.tile(sizes / sizes.sum(), (2, 1))
    return Levels("open" if is_open else "closed", slots, pool, shares), int(sizes.argmax())


def is_stray(n_filled: Any, n_blank: Any) -> Any:
    """Tell a column that is empty, but for a cell or two."""
    return (n_filled <= 2) & (n_blank > 2 * n_filled)


def is_scattered(counts: Ints) -> bool:
    """Tell a few cells of which no two are alike, such as notes in a margin."""
    return bool(len(counts) < RARE_ROWS and counts.max() == 1)


def is_tick(n_filled: Any, n_blank: Any) -> Any:
    """Tell whether the blanks beside one value mean "no", and are not gaps in a constant."""
    return n_blank >= np.minimum(n_filled, RARE_ROWS)


def _count(codes: Ints, levels: list[str], weight: Floats | None = None) -> tuple[Any, Any, float]:
    """Return the levels, the total of each, and that of the blanks."""
    names, counts = np.array(levels, dtype=object), np.bincount(codes, weight)
    filled = names != MISSING
    return names[filled], counts[filled], float(counts[~filled].sum())


def _common(counts: Ints) -> Ints:
    most = np.argsort(-counts, kind="stable")[: _MOST_TERMS - 1]
    return most[counts[most] >= RARE_ROWS]
