import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import special, stats

from skinterp import RandomNonlinearProjection
from skinterp._utils._blocks import BLOCK_VALUES


@pytest.fixture
def X():
    return np.random.default_rng(0).normal(50, 10, size=(40, 4))


@pytest.mark.parametrize(
    ("activation", "function"),
    [("sigmoid", special.expit), ("tanh", np.tanh), ("relu", lambda v: v.clip(0))],
)
def test_formula_across_chunks(X, activation, function):
    model = RandomNonlinearProjection(10_000, activation=activation, random_state=0).fit(X)
    rows = np.tile(X, (4, 1))
    expected = function(stats.zscore(rows) @ model.weights_ + model.bias_)
    assert expected.size > 4 * BLOCK_VALUES
    assert_allclose(model.transform(rows), expected, atol=1e-12)


def test_the_published_draw_is_uniform_on_minus_two_to_two(X):
    model = RandomNonlinearProjection(5000, projection="uniform", random_state=0).fit(X)
    for values in (model.weights_.ravel(), model.bias_):
        assert stats.kstest(values, stats.uniform(-2, 4).cdf).pvalue > 0.01


def test_the_mixed_draw_has_dense_and_sparse_units():
    weights = RandomNonlinearProjection(400, random_state=0).fit(np.eye(100)).weights_
    n_read = (weights != 0).sum(axis=0)
    assert set(n_read) == {1, 2, 100}
    assert (n_read == 100).sum() == 300
    assert np.abs(weights[:, n_read == 100]).max() == pytest.approx(0.2, abs=0.001)
    assert np.abs(weights[:, n_read <= 2]).max() == pytest.approx(3, abs=0.2)
    assert weights[:, n_read <= 2].any(axis=1).all()


@pytest.mark.parametrize(("projection", "saturated"), [("mixed", 0), ("uniform", 0.9)])
def test_only_the_published_draw_saturates_on_many_inputs(projection, saturated):
    X = np.random.default_rng(0).normal(size=(50, 2000))
    Z = RandomNonlinearProjection(100, projection=projection, random_state=0).fit_transform(X)
    assert np.mean(np.abs(Z - 0.5) > 0.499) == pytest.approx(saturated, abs=0.05)


def test_weights_are_repeated_rows(X):
    count = np.arange(40) % 3
    weighted = RandomNonlinearProjection(random_state=0).fit(X, sample_weight=count)
    repeated = RandomNonlinearProjection(random_state=0).fit(np.repeat(X, count, axis=0))
    assert_allclose(weighted.transform(X), repeated.transform(X))


def test_a_column_that_was_constant_has_no_effect(X):
    model = RandomNonlinearProjection(random_state=0).fit(X * [0, 1, 1, 1] + 0.1)
    assert_array_equal(model.transform(X), model.transform(X * [1e6, 1, 1, 1]))


@pytest.mark.parametrize("activation", ["sigmoid", "tanh", "relu"])
def test_far_values_stay_finite(X, activation):
    model = RandomNonlinearProjection(activation=activation, random_state=0).fit(X * 1e-9)
    assert np.isfinite(model.transform([[1e308, -1e308, 0, 1]])).all()


def test_seeds(X):
    before = np.random.get_state()  # noqa: NPY002
    Z = [RandomNonlinearProjection(random_state=s).fit_transform(X) for s in (0, 0, 1, None, None)]
    assert_array_equal(Z[0], Z[1])
    assert len({values.tobytes() for values in Z}) == 4
    np.testing.assert_equal(np.random.get_state(), before)  # noqa: NPY002


def test_names_and_pandas_output(X):
    frame = pd.DataFrame(X, columns=list("abcd"), index=np.arange(40) + 100)
    model = RandomNonlinearProjection(2, random_state=0).set_output(transform="pandas")
    result = model.fit_transform(frame)
    names = ["randomnonlinearprojection0", "randomnonlinearprojection1"]
    assert list(result.columns) == list(model.get_feature_names_out()) == names
    assert result.index.equals(frame.index)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        *[("n_components", n) for n in (0, 2.5, 100_001)],
        ("activation", "elu"),
        ("projection", "normal"),
    ],
)
def test_bad_arguments_are_named(X, name, value):
    with pytest.raises(ValueError, match=f"^{name} must"):
        RandomNonlinearProjection(**{name: value}).fit(X)


def test_matrices_beyond_the_limit_are_refused():
    model = RandomNonlinearProjection(100_000)
    with pytest.raises(ValueError, match=r"20,000 features.*Lower n_components to 50,000"):
        model.fit(np.zeros((2, 20_000)))
    with pytest.raises(ValueError, match=r"20,000 rows.*Lower n_components to 50,000"):
        model.fit_transform(np.zeros((20_000, 2)))
