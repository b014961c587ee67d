import tracemalloc

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn import config_context
from sklearn.model_selection import KFold
from sklearn.pipeline import make_pipeline

from skinterp import RandomNonlinearProjection, RandomProjectionCox, RidgeCox, make_target
from skinterp.datasets import make_nonlinear_survival
from tests.cox._oracles import tied_cohort


@pytest.mark.parametrize(
    ("draw", "fit"),
    [
        ({}, {}),
        ({"activation": "relu", "projection": "uniform"}, {"alpha": 3, "ties": "efron"}),
        ({"activation": "tanh"}, {"alpha": [1, 30], "cv": KFold(3), "tol": 1e-9}),
    ],
)
def test_it_is_the_projection_followed_by_ridge_cox(draw, fit):
    X, y, weight = tied_cohort()
    y["time"] += np.arange(60) / 100 * ("ties" not in fit)
    model = RandomProjectionCox(40, random_state=0, **draw, **fit).fit(X, y, weight)
    Z = RandomNonlinearProjection(40, random_state=0, **draw).fit_transform(X, sample_weight=weight)
    cox = RidgeCox(**fit).fit(Z, y, weight)
    assert model.alpha_ == pytest.approx(cox.alpha_)
    assert model.cox_.get_params() == cox.get_params()
    assert_allclose(model.predict(X), cox.predict(Z), atol=1e-7)
    assert_allclose(
        model.predict_survival_function(X, return_array=True),
        cox.predict_survival_function(Z, return_array=True),
        atol=1e-7,
    )


def test_its_fitted_parts_work_alone():
    X, y, _ = tied_cohort()
    X = pd.DataFrame(X, columns=list("abc"))
    model = RandomProjectionCox(20, random_state=0).fit(X, y)
    assert_allclose(make_pipeline(model.projection_, model.cox_).predict(X), model.predict(X))
    assert not hasattr(model, "coef_")
    assert not hasattr(model, "transform")


@pytest.mark.parametrize(("function", "linear_works"), [("f1", 0), ("f2", 0), ("f3", 1)])
def test_it_recovers_a_simulated_risk(function, linear_works):
    X, y, risk = make_nonlinear_survival(function=function, return_risk=True, random_state=0)
    ours, linear = (
        np.corrcoef(model.fit(X[:400], y[:400]).predict(X[400:]), risk[400:])[0, 1]
        for model in (RandomProjectionCox(random_state=0), RidgeCox())
    )
    assert ours > 0.9
    assert linear == pytest.approx(linear_works, abs=0.2)


def test_the_scale_and_origin_of_columns_do_not_matter():
    X, y, _ = tied_cohort()
    moved = X * [1e-9, 1, 1e150] + [0, 2000, 0]
    risks = (RandomProjectionCox(random_state=0).fit(rows, y).predict(rows) for rows in (X, moved))
    assert_allclose(*risks, atol=1e-8)


def test_pandas_output_elsewhere_does_not_reach_it():
    X, y, _ = tied_cohort()
    expected = RandomProjectionCox(20, random_state=0).fit(X, y).predict(X)
    with config_context(transform_output="pandas"):
        assert_allclose(RandomProjectionCox(20, random_state=0).fit(X, y).predict(X), expected)


def test_prediction_never_holds_rows_by_projections():
    X, y, _ = tied_cohort()
    model = RandomProjectionCox(alpha=1, random_state=0).fit(X, y)
    many = np.tile(X, (500, 1))
    tracemalloc.start()
    survival = model.predict_survival_function(many, times=[1, 2, 3])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < len(many) * 1000 * 8 / 8
    assert_allclose(
        survival, np.tile(model.predict_survival_function(X, times=[1, 2, 3]), (500, 1))
    )


def test_too_many_projections_are_refused_before_the_data_are_read():
    with pytest.raises(ValueError, match=r"n_components must be an integer in \[1, 100000\]"):
        RandomProjectionCox(10**9).fit(None, None)


def test_too_large_a_training_matrix_is_refused():
    time = np.arange(20_000.0)
    with pytest.raises(ValueError, match="Lower n_components to 50,000 or fewer"):
        RandomProjectionCox(100_000).fit(time[:, None], make_target(time, time > 5))
