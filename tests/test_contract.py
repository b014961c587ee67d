"""What every estimator obeys, on censored data, which scikit-learn's checks never use."""

import inspect
import pickle

import joblib
import numpy as np
import pandas as pd
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import BaseEstimator, clone
from sklearn.exceptions import NotFittedError

from skinterp import (
    AalenJohansen,
    DeepSurv,
    FineGray,
    InterpolatedSurvival,
    KaplanMeier,
    LassoCox,
    LifelinesSurvival,
    ParametricSurvival,
    RandomProjectionCox,
    RidgeCox,
    SurvivalCurves,
    make_target,
)
from skinterp.metrics import concordance_index, integrated_brier_score
from tests._cohorts import assert_valid_curves, simulate
from tests._estimators import FOREIGN, OWN, WITH_LIFELINES, each_of

model = each_of(WITH_LIFELINES)
own_model = each_of(OWN)
any_model = each_of(WITH_LIFELINES | FOREIGN)

X, Y = simulate()
TIMES = np.array([0, 1, 4.5, 10, 30, 55])
COX_TYPES = RidgeCox | LassoCox | RandomProjectionCox | DeepSurv | LifelinesSurvival | FineGray


def outputs(model, X=X, times=TIMES):
    return np.column_stack([model.predict(X), model.predict_survival_function(X, times=times)])


def test_fit_signature(model):
    assert list(inspect.signature(model.fit).parameters) == ["X", "y", "sample_weight"]


def test_higher_risk_is_an_earlier_event(any_model):
    risk = any_model.fit(X, Y).predict(X)
    assert (risk.shape, risk.dtype) == ((len(X),), np.float64)
    if isinstance(any_model, KaplanMeier | AalenJohansen):
        assert np.ptp(risk) == 0
    else:
        assert concordance_index(Y, risk) > 0.7
        assert np.corrcoef(risk, any_model.predict_survival_function(X)(15)[:, 0])[0, 1] < -0.9


def test_the_meaning_of_the_risk(any_model):
    weight = None if "Interpolated" in repr(any_model) else 1.0 + np.arange(len(X)) % 3
    risk = any_model.fit(X, Y, weight).predict(X)
    if isinstance(any_model, COX_TYPES):
        assert np.average(risk, weights=weight) == pytest.approx(0, abs=1e-9)
    else:
        curves = any_model.predict_survival_function(X)
        end = curves.times[-1]
        assert_allclose(risk, 1 - curves.restricted_mean(end) / end)


def test_forms_of_the_curves(any_model):
    curves = any_model.fit(X, Y).predict_survival_function(X)
    assert isinstance(curves, SurvivalCurves)
    assert_valid_curves(curves(np.linspace(0, 90, 200)))
    assert_array_equal(curves(0), 1)
    assert_array_equal(curves.times, any_model.unique_times_)
    assert_array_equal(any_model.predict_survival_function(X, return_array=True), curves.values)
    asked = any_model.predict_survival_function(X, times=[30, 1, 30])
    assert_array_equal(asked, curves([1, 30])[:, [1, 0, 1]])
    plain = "exact" if isinstance(any_model, ParametricSurvival) else "step_fwd"
    default = getattr(any_model, "method_", plain)
    chosen = isinstance(any_model, InterpolatedSurvival)
    assert curves.method == (any_model.method if chosen else default)

    hazards = any_model.predict_cumulative_hazard_function
    assert_allclose(np.exp(-hazards(X, times=[30, 1, 30])), asked)
    assert_allclose(np.exp(-hazards(X, return_array=True)), curves.values)
    assert_allclose(np.exp(-hazards(X)[3](TIMES)), curves[3](TIMES))


def test_one_row_has_the_values_it_has_in_a_batch(any_model):
    any_model.fit(X, Y)
    assert any_model.predict(X[:1]).shape == (1,)
    assert any_model.predict_survival_function(X[:1], times=5).shape == (1, 1)
    assert_allclose(outputs(any_model, X[7:8]), outputs(any_model)[7:8], atol=1e-12)


def test_score(any_model):
    any_model.fit(X, Y)
    weight = np.arange(len(X)) % 3
    if isinstance(any_model, InterpolatedSurvival):
        curves = any_model.predict_survival_function(X)
        expected = -integrated_brier_score(Y, curves, sample_weight=weight)
    else:
        expected = concordance_index(Y, any_model.predict(X), sample_weight=weight)
    assert any_model.score(X, Y, sample_weight=weight) == pytest.approx(expected, abs=1e-12)


def test_days_and_years(model):
    years = make_target(Y["time"] / 365.25, Y["event"])
    in_days, in_years = clone(model).fit(X, Y), model.fit(X, years)
    assert_allclose(outputs(in_years, times=TIMES / 365.25), outputs(in_days), atol=1e-8)
    assert in_years.score(X, years) == pytest.approx(in_days.score(X, Y), abs=1e-8)


def test_a_shifted_column(model):
    shifted = X + np.array([2000, 0, 0])
    expected = outputs(clone(model).fit(X, Y))
    assert_allclose(outputs(model.fit(shifted, Y), shifted), expected, atol=1e-7)


def test_the_order_of_rows(model):
    order = np.random.default_rng(0).permutation(len(X))
    assert_array_equal(outputs(clone(model).fit(X[order], Y[order])), outputs(model.fit(X, Y)))


def test_weights_are_repeated_rows(model):
    weight = np.random.default_rng(0).integers(0, 4, len(X))
    repeated = clone(model).fit(X.repeat(weight, axis=0), Y.repeat(weight))
    assert_allclose(outputs(model.fit(X, Y, weight)), outputs(repeated), atol=1e-10)
    assert np.abs(outputs(clone(model).fit(X, Y)) - outputs(repeated)).max() > 1e-3


def read_only(array):
    array = array.copy()
    array.flags.writeable = False
    return array


@pytest.mark.parametrize(
    "convert",
    [
        lambda a: a.astype(np.float32),
        lambda a: a.astype(np.int16),
        np.asfortranarray,
        read_only,
        lambda a: pd.DataFrame(a, columns=list("abc")).astype({"a": "Int64"}),
        lambda a: pytest.importorskip("polars").DataFrame(a, schema=list("abc"), orient="row"),
    ],
    ids=["float32", "int16", "fortran", "read_only", "pandas", "polars"],
)
def test_input_types_give_the_same_fit_and_are_left_alone(model, convert):
    whole = np.round(3 * X)
    given, y, weight = convert(whole.copy()), read_only(Y), read_only(np.ones(len(X)))
    expected = outputs(clone(model).fit(whole, Y), whole)
    assert_allclose(outputs(model.fit(given, y, weight), given), expected, atol=1e-12)
    assert_array_equal(np.asarray(given), whole)


def global_state():
    torch_settings = torch.get_num_threads(), torch.get_default_dtype(), torch.is_grad_enabled()
    numpy_state = np.random.get_state()  # noqa: NPY002
    return joblib.hash([numpy_state, np.geterr(), torch.get_rng_state().numpy()]), torch_settings


def test_global_state_is_untouched_even_without_a_seed(model):
    model.set_params(**{name: None for name in model.get_params() if "random_state" in name})
    before = global_state()
    outputs(model.fit(X, Y))
    assert global_state() == before


def leaves(value):
    if isinstance(value, BaseEstimator):
        value = vars(value)
    if isinstance(value, dict):
        value = list(value.values())
    if type(value) in (list, tuple):
        return [leaf for item in value for leaf in leaves(item)]
    return [value]


def test_fitted_state_is_plain_and_holds_no_patient(own_model):
    own_model.fit(pd.DataFrame(X, columns=list("abc")), Y)
    for leaf in leaves(own_model):
        assert isinstance(leaf, np.ndarray | np.generic | str | int | float | None)
        assert len(X) not in np.shape(leaf)


def test_pickle_and_joblib(any_model, tmp_path):
    expected = outputs(any_model.fit(X, Y))
    joblib.dump(any_model, tmp_path / "model")
    for copy in (pickle.loads(pickle.dumps(any_model)), joblib.load(tmp_path / "model", "r")):
        assert_array_equal(outputs(copy), expected)


def test_curves_outlive_a_refit_and_an_edit_of_their_rows(any_model):
    rows = X.copy()
    expected = any_model.fit(X, Y).predict_survival_function(rows, times=TIMES)
    curves = any_model.predict_survival_function(rows)
    rows[:] = 0
    any_model.fit(*simulate(seed=1))
    assert_array_equal(pickle.loads(pickle.dumps(curves))(TIMES), expected)


def test_a_failed_refit_leaves_no_model_behind(model):
    model.fit(X, Y)
    with pytest.raises(ValueError, match="no event"):
        model.fit(X[:, ::-1], make_target(Y["time"], np.zeros(len(X))))
    with pytest.raises(NotFittedError):
        model.predict(X)
