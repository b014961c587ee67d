import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from skinterp import make_target
from skinterp._outcome._reading import check_outcome
from skinterp.comparison._leakage import find_copies


def copies(X, y, fold=None):
    fold = np.random.default_rng(1).integers(0, 5, len(y)) if fold is None else fold
    return find_copies(X, check_outcome(y), fold)


@pytest.mark.parametrize("how", ["twice", "a tenth", "resample", "events"])
def test_copies_in_a_raw_table(gbsg2, how):
    X, y = gbsg2
    every = np.arange(len(y))
    rows = {
        "twice": np.tile(every, 2),
        "a tenth": np.append(every, every[::10]),
        "resample": np.random.default_rng(0).choice(every, len(y)),
        "events": np.append(every, every[y["cens"]]),
    }[how]
    assert copies(X, y) is None
    assert "groups=" in copies(X.iloc[rows], y[rows])
    assert "copies" in copies(X.iloc[rows].assign(row=np.arange(len(rows))), y[rows])
    assert copies(X.iloc[rows], y[rows], fold=rows % 5) is None


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array, pd.DataFrame])
def test_a_patient_listed_with_two_outcomes(cohort, form):
    X, y = cohort
    again = make_target(y["time"] + 1, y["event"])
    fold = np.repeat([0, 1], len(y))
    assert copies(form(np.tile(X, (2, 1))), np.append(y, again), fold).startswith("240 of 240")


@pytest.mark.parametrize("n", [40, 400, 4000])
@pytest.mark.parametrize("n_columns", [1, 3, 8])
@pytest.mark.parametrize("step", [0.001, 0.1, 2])
def test_equal_rows_are_natural_among_categories(n, n_columns, step):
    rng = np.random.default_rng(n)
    X = rng.integers(0, 3, (n, n_columns))
    time, end = rng.exponential(np.exp(1.5 * X[:, 0])), 5 + X[:, -1]
    assert copies(X, make_target(np.ceil(np.minimum(time, end) / step), time < end)) is None
