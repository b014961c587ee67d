"""Recognising a model's training rows, from a summary out of which no row can be read.

Each row's time and event are hashed. The sum of the hashes names the cohort, in any order. A
count sketch of the outcomes that occur once recognises a part of it, or a cohort that holds it:
each adds 1 or -1 to one bucket, so the inner product of two sketches estimates how many they
share, with variance ``n_one * n_other / n_buckets``. There are two rows to a bucket at least.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from pandas.util import hash_array
from scipy.special import gammaln, xlogy

from skinterp._outcome._record import Outcome
from skinterp._utils._arguments import Floats

_MOST_BUCKETS = 512
# Two cohorts that could have the same outcomes with more than this chance prove nothing.
_COINCIDENCE = 1e-6
_MARGIN, _ERRORS = 0.05, 5.0


def fingerprint(outcome: Outcome, weight: Floats | None = None) -> NDArray[np.int64]:
    """Return the sum of the hashes, the number of rows and of lone outcomes, and the sketch."""
    hashes, counts = _hashed(outcome, weight)
    once = hashes[counts == 1]
    sketch = _sketch(once, min(len(once) // 2, _MOST_BUCKETS))
    return np.concatenate([[_digest(hashes, counts), counts.sum(), len(once)], sketch])


def shares_rows(stored: list[Any], outcome: Outcome, weight: Floats | None = None) -> bool:
    """Tell whether these rows are, beyond doubt, those of some fingerprint, or mostly so."""
    hashes, counts = _hashed(outcome, weight)
    n_rows, once = counts.sum(), hashes[counts == 1]
    # The multinomial chance of these very counts, in the population that makes it largest.
    log_chance = gammaln(n_rows + 1) + np.sum(xlogy(counts, counts / n_rows) - gammaln(counts + 1))
    if log_chance < np.log(_COINCIDENCE) and _digest(hashes, counts) in [one[0] for one in stored]:
        return True
    for one in (one for one in stored if len(one) > 3):
        n_once, sketch = int(one[2]), one[3:]
        # Strangers coincide about as often as the rows of one cohort do (Good and Turing), and
        # a Poisson count is exactly 1 with a chance of at most 1 / e.
        by_chance = min(1 / np.e, 1 + _MARGIN - min(n_once / one[1], len(once) / n_rows))
        excess = sketch @ _sketch(once, len(sketch)) - by_chance * min(n_once, len(once))
        if excess > _ERRORS * np.sqrt(n_once * len(once) / len(sketch)):
            return True
    return False


def _hashed(outcome: Outcome, weight: Floats | None) -> tuple[Any, Any]:
    """Return the distinct hashes of the rows that count, and how often each occurs."""
    # Single precision, so that a table that went through a text file is still recognised.
    bits = (outcome.time + 0.0).astype(np.float32).view(np.uint32).astype(np.uint64)
    keys = 2 * bits + outcome.ended + np.uint64(1)
    return np.unique(hash_array(keys if weight is None else keys[weight > 0]), return_counts=True)


def _digest(hashes: Any, counts: Any) -> int:
    return int(hashes.view(np.int64) @ counts.astype(np.int64))


def _sketch(hashes: Any, n_buckets: int) -> NDArray[np.int64]:
    if n_buckets == 0:
        return np.zeros(0, dtype=np.int64)
    bucket = (hashes % np.uint64(n_buckets)).astype(np.intp)
    return np.bincount(bucket, np.sign(hashes.view(np.int64)), n_buckets).astype(np.int64)
