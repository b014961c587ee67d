import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.exceptions import NotFittedError
from sksurv.datasets import load_gbsg2, load_whas500
from sksurv.linear_model import CoxPHSurvivalAnalysis
from sksurv.preprocessing import OneHotEncoder

from skinterp import RidgeCox, make_target
from tests.cox._oracles import SET_1, SET_3, tied_cohort

BOTH_RULES = pytest.mark.parametrize("ties", ["breslow", "efron"])


@pytest.fixture(scope="module", params=[load_gbsg2, load_whas500], ids=["gbsg2", "whas500"])
def real(request):
    X, y = request.param()
    return OneHotEncoder().fit_transform(X), y


@pytest.mark.parametrize(
    ("data", "ties", "coef", "null", "best", "hazard"),
    [
        (
            SET_1,
            "breslow",
            1.475284915,
            -4.564348191,
            -3.824749505,
            [0.062046887, 0.333333333, 1.333333333],
        ),
        (
            SET_1,
            "efron",
            1.676857486,
            -4.276666119,
            -3.358974840,
            [0.052504013, 0.365543433, 1.365543433],
        ),
        (
            SET_3,
            "breslow",
            0.859557445,
            -32.867550779,
            -32.021046276,
            [0.025931691, 0.348686561, 0.698078520],
        ),
        (
            SET_3,
            "efron",
            0.872604246,
            -30.292179606,
            -29.416784600,
            [0.025607158, 0.450340772, 0.795986578],
        ),
    ],
)
def test_validation_vignette(data, ties, coef, null, best, hazard):
    X, y, weight = data
    model = RidgeCox(0, ties=ties).fit(X, y, weight)
    found = model.predict_cumulative_hazard_function([[0]], times=np.unique(y["time"][y["event"]]))
    assert_allclose([*model.coef_, model.log_likelihood_], [coef, best], rtol=0, atol=1e-9)
    assert_allclose(found, [hazard], rtol=0, atol=1e-9)
    flat = RidgeCox(0, ties=ties).fit(0 * X, y, weight)
    assert flat.log_likelihood_ == pytest.approx(null, abs=1e-9)


@pytest.mark.parametrize("alpha", [0, 1, "auto"])
def test_null_model(alpha):
    model = RidgeCox(alpha).fit(np.ones((4, 1)), make_target([1, 2, 3, 4], [1, 1, 1, 0]))
    curves = model.predict_survival_function([[1]])
    assert_allclose(curves([0, 0.5, 1, 3]), [[1, 1, 0.77880, 0.33847]], atol=5e-6)
    assert_array_equal(curves.median(), [3])
    assert_allclose(curves.conditional(1)([3]), [[0.43460]], atol=5e-6)


@BOTH_RULES
@pytest.mark.parametrize("alpha", [0, 10])
def test_coefficients_agree_with_scikit_survival(real, ties, alpha):
    theirs = CoxPHSurvivalAnalysis(alpha, ties=ties, tol=1e-13).fit(*real)
    assert_allclose(RidgeCox(alpha, ties=ties).fit(*real).coef_, theirs.coef_, rtol=0, atol=1e-6)


def test_curves_agree_with_scikit_survival(real):
    X, y = real
    ours, theirs = RidgeCox(1, ties="breslow").fit(X, y), CoxPHSurvivalAnalysis(1).fit(X, y)
    assert_array_equal(ours.unique_times_, theirs.unique_times_)
    curves = (model.predict_survival_function(X, return_array=True) for model in (ours, theirs))
    assert_allclose(*curves, atol=1e-7)


@pytest.mark.parametrize("penalizer", [0, 0.05])
def test_coefficients_agree_with_lifelines(real, penalizer):
    lifelines = pytest.importorskip("lifelines")
    X, y = real
    table = X.assign(event=y[y.dtype.names[0]], time=y[y.dtype.names[1]])
    options = {"precision": 1e-12, "r_precision": 1e-16}
    theirs = lifelines.CoxPHFitter(penalizer=penalizer)
    theirs.fit(table, "time", "event", fit_options=options)
    # lifelines penalises standardised coefficients, against the mean likelihood.
    ours = RidgeCox(len(X) * penalizer, ties="efron").fit(X / X.std(), y)
    assert_allclose(ours.coef_ / X.std(), theirs.params_, rtol=0, atol=1e-6)


@BOTH_RULES
def test_repeated_rows_are_as_many_subjects(ties):
    X, y, _ = tied_cohort()
    rows = np.repeat(np.arange(60), np.arange(60) % 3)
    theirs = CoxPHSurvivalAnalysis(1, ties=ties).fit(X[rows], y[rows])
    assert_allclose(RidgeCox(1, ties=ties).fit(X[rows], y[rows]).coef_, theirs.coef_, atol=1e-7)


def test_log_risk_is_centred_on_the_weighted_training_rows():
    X, y, weight = tied_cohort()
    model = RidgeCox(1).fit(X + 3, y, weight)
    assert_allclose(model.mean_, np.average(X + 3, axis=0, weights=weight))
    assert_allclose(model.predict(X + 3), (X + 3 - model.mean_) @ model.coef_)


@pytest.mark.parametrize("n_columns", [3, 100])
@pytest.mark.parametrize("shift", [2000, 1e8])
def test_a_shifted_column_gives_the_same_curves(shift, n_columns):
    X, y, _ = tied_cohort(n_columns=n_columns)
    curves = [
        RidgeCox().fit(rows, y).predict_survival_function(rows, return_array=True)
        for rows in (X, X + shift * np.eye(n_columns)[0])
    ]
    assert_allclose(*curves, atol=1e-7)


def test_events_at_time_zero_count():
    X, y, _ = tied_cohort()
    later = make_target(y["time"] + 1, y["event"])
    at_zero = RidgeCox(1).fit(X, y).predict_survival_function(X, times=[0])
    assert (at_zero < 1).all()
    assert_allclose(at_zero, RidgeCox(1).fit(X, later).predict_survival_function(X, times=[1]))


def test_the_input_is_left_alone():
    X, y, _ = tied_cohort()
    X += 2000
    before = X.copy()
    RidgeCox().fit(X, y)
    assert_array_equal(X, before)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        *[("alpha", a) for a in (-1, np.nan, np.inf, "best", "1", None, True, [], [1, -1], [[1]])],
        *[("cv", cv) for cv in (1, 2.5, None, True, "5")],
        ("ties", "exact"),
        ("tol", 0),
        ("max_iter", 0),
    ],
)
def test_bad_arguments_are_named(name, value):
    with pytest.raises(ValueError, match=f"^{name} must"):
        RidgeCox(**{name: value}).fit(*SET_1)


def test_values_beyond_floating_point_are_refused():
    X, y, _ = tied_cohort()
    model = RidgeCox(1e-3).fit(X / 100, y)
    with pytest.raises(ValueError, match="a risk overflows"):
        model.predict(np.full((1, 3), 1e308))
    with pytest.raises(ValueError, match="Scale them first"):
        model.fit(X * 1e200, y)
    with pytest.raises(ValueError, match="too little to tune alpha"):
        RidgeCox().fit(X * 1e-200, y)
    with pytest.raises(NotFittedError):
        model.predict(X)
