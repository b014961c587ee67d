"""Which columns get an indicator of their blanks."""

import numpy as np

from skinterp._outcome._record import Outcome
from skinterp._utils._arguments import Bools, Ints

_ENOUGH = 10  # rows
# Among rows that would hold fewer events, often none has one, and a coefficient is infinite.
_EXPECTED_EVENTS = 4
_ROWS_PER_INDICATOR, _MOST_INDICATORS = 10, 200


def choose_indicators(blank: Bools, outcome: Outcome | None) -> Ints:
    """Pick the columns whose blanks are many, and do not follow from the indicators before them.

    Tests that are ordered together are missing together, and one indicator serves them all. This
    is a Cholesky factorisation that skips each column of which too few rows' worth is new.
    """
    n_blank, fewest = blank.sum(axis=0), float(_ENOUGH)
    if outcome is not None and outcome.event.any():
        counts = np.bincount(outcome.event if outcome.cause is None else outcome.cause)[1:]
        fewest = max(fewest, _EXPECTED_EVENTS * len(outcome) / counts[counts > 0].min())
    able = np.flatnonzero(np.minimum(n_blank, len(blank) - n_blank) >= fewest)
    most = min(len(blank) // _ROWS_PER_INDICATOR, _MOST_INDICATORS)
    able = able[np.argsort(-n_blank[able], kind="stable")[:most]]
    marks = blank[:, able].astype(np.float32)
    left = marks.T @ marks - np.outer(n_blank[able], n_blank[able]) / len(blank)
    chosen = []
    for i in range(len(able)):
        if left[i, i] >= fewest / 2:
            chosen.append(i)
            left -= np.outer(left[i], left[i]) / left[i, i]
    return np.sort(able[chosen])
