import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from skinterp._outcome._cohort import merge_rows
from skinterp._outcome._record import Outcome


@given(st.integers(0, 2**31), st.integers(1, 60))
def test_rows_are_merged_and_ordered_as_by_a_full_sort(seed, n):
    rng = np.random.default_rng(seed)
    table = rng.integers(0, [3, 2, 2, 2, 2], size=(n, 5)).astype(float)
    weight = np.append(1.0, rng.integers(0, 3, n - 1))
    cohort = merge_rows(table[:, 2:], Outcome(table[:, 0], table[:, 1] == 0), weight)

    rows, index, count = np.unique(
        table[weight > 0], axis=0, return_inverse=True, return_counts=True
    )
    assert_array_equal(
        np.column_stack([cohort.outcome.time, ~cohort.outcome.event, cohort.X]), rows
    )
    assert_array_equal(cohort.count, count)
    assert_array_equal(cohort.weight, np.bincount(index, weight[weight > 0]))
    assert_array_equal(cohort.index[weight > 0], index)
    assert np.all(cohort.index[weight == 0] == -1)
