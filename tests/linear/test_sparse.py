"""Sparse rows give the dense result, without being made dense."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone

from skinterp import RandomNonlinearProjection, RandomProjectionCox, RidgeCox, make_target
from skinterp._outcome._cohort import merge_rows
from skinterp._outcome._record import Outcome
from skinterp.linear import _projection_cox


def claims(n_rows=200, n_columns=12, filled=0.2, seed=0):
    rng = np.random.default_rng(seed)
    X = sparse.random_array((n_rows, n_columns), density=filled, format="csr", rng=rng)
    X.data = rng.choice([-1.0, 1, 2], X.nnz)
    time = np.ceil(30 * rng.exponential(np.exp(-X @ rng.normal(0, 0.4, n_columns))))
    return X, make_target(time, rng.random(n_rows) < 0.7), rng.integers(0, 3, n_rows) * 1.0


@pytest.mark.parametrize(
    "model",
    [RidgeCox(0), RidgeCox(2, ties="efron"), RidgeCox(), RandomProjectionCox(50, random_state=0)],
    ids=repr,
)
def test_awkward_columns_give_the_dense_fit(model):
    X, y, weight = claims()
    year = 2e9 + np.arange(200) % 7
    dense = np.column_stack([X.toarray(), X.toarray()[:, 0], np.zeros(200), np.ones(200), year])
    expected = clone(model).fit(dense, y, weight)
    found = clone(model).fit(sparse.csc_matrix(dense), y, weight)
    assert found.alpha_ == pytest.approx(expected.alpha_)
    for rows in dense, sparse.coo_array(dense):
        assert_allclose(found.predict(rows), expected.predict(dense), atol=1e-6)
    assert_allclose(
        *(fit.predict_survival_function(dense)([9, 30]) for fit in (found, expected)), atol=1e-6
    )


@pytest.mark.parametrize("alpha", [0.1, "auto"])
@pytest.mark.parametrize("shape", [(300, 100, 0.05), (150, 1200, 0.01)], ids=str)
def test_many_columns_give_the_dense_fit(shape, alpha):
    X, y, _ = claims(*shape)
    found, expected = (RidgeCox(alpha).fit(rows, y) for rows in (X, X.toarray()))
    assert found.alpha_ == pytest.approx(expected.alpha_)
    assert_allclose(found.coef_, expected.coef_, atol=2e-4)


def test_rows_are_sorted_and_merged_as_dense_ones():
    X, _, weight = claims(300, 4, 0.3)
    outcome = Outcome(np.arange(300) % 2 * 1.0, np.ones(300, bool))
    found, expected = (merge_rows(rows, outcome, weight) for rows in (X, X.toarray()))
    assert len(found) < 150
    assert_array_equal(found.X.toarray(), expected.X)
    assert_array_equal(found.index, expected.index)


def test_repeated_unsorted_and_zero_entries_are_read_and_left_as_they_are():
    _, y, _ = claims(40)
    values = np.tile([1.0, 0, 2, 5], 40) * np.arange(160) % 7
    X = sparse.csr_matrix((values.copy(), np.tile([2, 1, 2, 0], 40), np.arange(41) * 4))
    for model in RidgeCox(1), RandomProjectionCox(9, alpha=1, random_state=0):
        expected = clone(model).fit(X.toarray(), y).predict(X.toarray())
        assert_allclose(model.fit(X, y).predict(X), expected, atol=1e-9)
    assert_array_equal(X.data, values)


def test_a_frame_of_sparse_columns_keeps_its_names():
    X, y, _ = claims()
    frame = pd.DataFrame(X.toarray()).add_prefix("code").astype(pd.SparseDtype(float, 0))
    model = RidgeCox(1).fit(frame, y)
    assert model.feature_names_in_[0] == "code0"
    assert_allclose(model.predict(frame), RidgeCox(1).fit(X, y).predict(X))


def test_the_projection_alone_takes_sparse_rows():
    X, _, weight = claims()
    projection = RandomNonlinearProjection(30, random_state=0)
    found, expected = (projection.fit(v, None, weight).transform(v) for v in (X, X.toarray()))
    assert_allclose(found, expected, atol=1e-12)


@pytest.mark.parametrize("model", [RidgeCox(cv=3), RandomProjectionCox(20, cv=3)], ids=repr)
def test_nothing_of_the_dense_size_is_allocated(model):
    X, y, _ = claims(4000, 8000, 0.001)
    tracemalloc.start()
    model.fit(X, y).predict_survival_function(X, times=[10])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 4000 * 8000 * 8 / 20


def test_too_many_sparse_columns_for_no_penalty_are_refused():
    X, y, _ = claims(50, 5001, 0.01)
    with pytest.raises(ValueError, match="alpha=0 takes at most 5,000 sparse columns"):
        RidgeCox(0).fit(X, y)


@pytest.mark.parametrize("n_components", [20, 100])
def test_projections_in_half_the_memory_give_the_same_model(n_components, monkeypatch):
    X, y, _ = claims()
    model = RandomProjectionCox(n_components, random_state=0)
    expected = model.fit(X, y).predict(X)
    monkeypatch.setattr(_projection_cox, "_MOST_DOUBLES", 0)
    assert 0 < np.abs(model.fit(X, y).predict(X) - expected).max() < 1e-5
