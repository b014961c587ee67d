"""Which columns get an indicator of their blanks."""

import numpy as np

from skinterp._utils._arguments import Bools, Ints

_ENOUGH = 10  # rows
_ROWS_PER_INDICATOR, _MOST_INDICATORS = 10, 200


def choose_indicators(blank: Bools) -> Ints:
    """Pick the columns whose blanks are many, and do not follow from the indicators before them.

    Tests that are ordered together are missing together, and one indicator serves them all. This
    is a Cholesky factorisation that skips each column of which under `_ENOUGH` rows' worth is new.
    """
    n_blank = blank.sum(axis=0)
    able = np.flatnonzero(np.minimum(n_blank, len(blank) - n_blank) >= _ENOUGH)
    most = min(len(blank) // _ROWS_PER_INDICATOR, _MOST_INDICATORS)
    able = able[np.argsort(-n_blank[able], kind="stable")[:most]]
    marks = blank[:, able].astype(np.float32)
    left = marks.T @ marks - np.outer(n_blank[able], n_blank[able]) / len(blank)
    chosen = []
    for i in range(len(able)):
        if left[i, i] >= _ENOUGH / 2:
            chosen.append(i)
            left -= np.outer(left[i], left[i]) / left[i, i]
    return np.sort(able[chosen])
