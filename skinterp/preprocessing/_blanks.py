"""Which columns get an indicator of their blanks."""

import numpy as np

from skinterp._outcome._record import Outcome
from skinterp._utils._arguments import Bools, Floats, Ints

_ENOUGH = 10  # rows
# Among rows that would hold fewer events, often none has one, and a coefficient is infinite.
_EXPECTED_EVENTS = 4
_ROWS_PER_INDICATOR, _MOST_INDICATORS = 10, 200


def choose_indicators(blank: Bools, outcome: Outcome | None, patients: Floats) -> Ints:
    """Pick the columns whose blanks are many, and do not follow from the indicators before them.

    Tests that are ordered together are missing together, and one indicator serves them all. This
    is a Cholesky factorisation that skips each column of which too few rows' worth is new.
    """
    n, n_blank, fewest = patients.sum(), np.einsum("i,ij->j", patients, blank), float(_ENOUGH)
    if outcome is not None and outcome.event.any():
        status = outcome.event if outcome.cause is None else outcome.cause
        counts = np.bincount(status, patients)[1:]
        fewest = max(fewest, _EXPECTED_EVENTS * n / counts[counts > 0].min())
    able = np.flatnonzero(np.minimum(n_blank, n - n_blank) >= fewest)
    most = int(min(n // _ROWS_PER_INDICATOR, _MOST_INDICATORS))
    able = able[np.argsort(-n_blank[able], kind="stable")[:most]]
    marks = blank[:, able] * np.sqrt(patients)[:, None]
    left = marks.T @ marks - np.outer(n_blank[able], n_blank[able]) / n
    chosen = []
    for i in range(len(able)):
        if left[i, i] >= fewest / 2:
            chosen.append(i)
            left -= np.outer(left[i], left[i]) / left[i, i]
    return np.sort(able[chosen])
