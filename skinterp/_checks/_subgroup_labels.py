"""The labels by which a result is split into subgroups."""

from typing import Any

import numpy as np
import pandas as pd

from skinterp._checks._outcome import as_column, check_pairing
from skinterp._utils._arguments import Ints
from skinterp._utils._frames import as_series, is_series
from skinterp._utils._levels import MISSING, is_declared, learn_levels
from skinterp._utils._spelling import plain_spelling
from skinterp.exceptions import DataError

POOLED = "pooled"


def read_subgroups(labels: Any, n_rows: int, index: pd.Index | None) -> tuple[Ints, list[Any]]:
    """Return each row's subgroup as a position in the sorted labels."""
    if isinstance(labels, str):
        raise DataError(f"labels must hold a label for each row, such as X[{labels!r}].")
    column = as_column(labels, "labels")
    if len(column) != n_rows:
        raise DataError(f"labels has {len(column)} values, but there are {n_rows} rows.")
    if index is not None:
        check_pairing(pd.DataFrame(index=index), labels, "labels")
    labels = pd.Series(labels) if isinstance(labels, pd.Categorical) else labels
    categorical = is_series(labels) and is_declared(as_series(labels))
    codes, found = pd.factorize(as_series(labels) if categorical else column, sort=True)
    names, missing = list(found), codes < 0
    if not missing.any() and all(isinstance(name, str) for name in names):
        codes, names = _respelled(codes, names, declared=categorical)
        missing = np.array([name == MISSING for name in names])[codes]
    if missing.any():
        raise DataError(
            f"labels holds {missing.sum()} missing value(s), the first at position "
            f"{missing.argmax()}; give those rows a label of their own, such as 'unknown'."
        )
    if POOLED in [name for name in names if isinstance(name, str)]:
        raise DataError(
            f"labels holds {POOLED!r}, which names the row of all subgroups; rename it."
        )
    text = pd.Series([name for name in names if isinstance(name, str)], dtype=object)
    if not categorical and len(alike := text[text.map(plain_spelling).duplicated(keep=False)]):
        raise DataError(
            f"labels holds {alike.tolist()[:8]}, which differ only in spelling. If they are one "
            "subgroup, spell them alike; if not, pass labels.astype('category')."
        )
    return np.asarray(codes, dtype=np.intp), names


def _respelled(codes: Ints, names: list[str], *, declared: bool) -> tuple[Ints, list[str]]:
    """Join the slips of typing to the usual spelling, as the columns of X are."""
    cells = pd.Series(
        np.array(names, dtype=object)[codes], dtype="category" if declared else object
    )
    joined, levels = learn_levels(cells)
    if not declared:
        return joined, levels
    order = pd.unique(joined[np.argsort(codes)])
    return np.argsort(order)[joined], [levels[level] for level in order]
