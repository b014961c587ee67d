import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import GridSearchCV
from sksurv.linear_model import CoxPHSurvivalAnalysis

from skinterp import (
    CauseSpecific,
    DeepSurv,
    FineGray,
    InterpolatedSurvival,
    KaplanMeier,
    RandomProjectionCox,
    RidgeCox,
    load,
    make_target,
    predict_survival_function,
    save,
    tabular_pipeline,
)
from skinterp.exceptions import DataQualityWarning
from skinterp.metrics import concordance_index
from tests._reference import COLUMNS, EXPECTED, TIMES, design, table


@pytest.mark.parametrize("ties", ["breslow", "efron"])
@pytest.mark.parametrize("name", ["plain", "entry"])
def test_coefficients_and_incidences_match_r(name, ties):
    expected = EXPECTED["fine_gray"][name][ties]
    model = FineGray(RidgeCox(0, ties=ties)).fit(*design(name, causes=True))
    curves = model.predict_survival_function(table("new")[COLUMNS])
    assert_allclose(model.estimator_.coef_, expected["coef"], atol=1e-8)
    assert_allclose(curves.incidence(TIMES), expected["cause1"], atol=1e-8)


@pytest.mark.parametrize("name", ["plain", "entry"])
def test_a_weight_counts_as_repeated_rows_also_in_the_censoring_curve(name):
    X, y, _ = design(name, causes=True)
    weight = np.arange(len(y)) % 4
    rows = np.repeat(np.arange(len(y)), weight)
    weighted, repeated = FineGray().fit(X, y, weight), FineGray().fit(X.iloc[rows], y[rows])
    assert_allclose(*(m.predict_survival_function(X, times=TIMES) for m in (weighted, repeated)))


def simulate(n_rows, rng):
    """Fine and Gray's design, with late entry and censoring."""
    X = rng.normal(size=(n_rows, 2))
    risk = np.exp(X @ [0.5, -0.5])
    level = rng.random(n_rows)
    first = level < 1 - 0.6**risk
    own = -np.log1p(-np.where(first, (1 - (1 - level) ** (1 / risk)) / 0.4, 0))
    time = np.where(first, own, rng.exponential(np.exp(-0.5 * X[:, 1])))
    entry = rng.uniform(0, 0.6, n_rows) * (rng.random(n_rows) < 0.6)
    end = rng.uniform(0.6, 4, n_rows)
    seen, code = time > entry, np.where(time <= end, 2 - first, 0)
    y = make_target(np.minimum(time, end)[seen], code[seen], causes=[1, 2], entry=entry[seen])
    return X[seen], y, lambda t: 1 - (1 + 0.4 * np.expm1(-t)) ** risk[seen, None]


@pytest.mark.parametrize(
    "model",
    [RidgeCox(), RandomProjectionCox(60, random_state=0), DeepSurv(n_estimators=2, random_state=0)],
    ids=lambda model: type(model).__name__,
)
def test_each_cox_type_model_recovers_the_true_incidence(model):
    X, y, truth = simulate(3000, np.random.default_rng(0))
    times = np.array([0.5, 1, 2])
    found = FineGray(model).fit(X, y).predict_survival_function(X).incidence(times)
    assert np.abs(found - truth(times)).mean() < 0.025


def test_curves_and_scores_know_one_cause():
    X, y, _ = design("plain", causes=True)
    model = FineGray(cause=2).fit(X, y)
    curves = model.predict_survival_function(X)
    assert (model.cause_, curves.causes) == ("2", ("2",))
    assert_allclose(curves(TIMES), 1 - curves.incidence(TIMES, cause=2))
    assert_array_equal(model.predict(X), model.estimator_.predict(X))
    assert model.score(X, y) == concordance_index(y, model.predict(X), cause=2)
    assert model.score(X, y) != concordance_index(y, model.predict(X), cause=1)
    for ask in (lambda: curves.incidence(TIMES, cause=1), lambda: curves.conditional(3)):
        with pytest.raises(ValueError, match="CauseSpecific"):
            ask()
    with pytest.raises(ValueError, match="cause=3 is no cause"):
        FineGray(cause=3).fit(X, y)


@pytest.mark.parametrize("causes", [None, [True]])
def test_with_one_cause_it_is_the_model_inside(causes):
    X, y, _ = design("entry")
    y_named = make_target(y["time"], y["event"], entry=y["entry"], causes=causes)
    found = FineGray().fit(X, y_named).predict_survival_function(X)
    expected = RidgeCox().fit(X, y).predict_survival_function(X)
    assert_array_equal(found.conditional(2)(TIMES), expected.conditional(2)(TIMES))


def test_a_cause_without_events_has_no_incidence():
    X, y, _ = design("plain", causes=True)
    rows = ~y["cause:2"]
    with pytest.warns(DataQualityWarning, match="cause '2' has no event"):
        model = FineGray(cause=2).fit(X[rows], y[rows])
    assert not model.predict_survival_function(X).incidence(TIMES).any()
    assert model.score(X, y) == 0.5


def test_it_nests_in_either_order_on_a_raw_frame_and_is_saved(tmp_path):
    X, y, _ = design("entry", causes=True)
    X = X.assign(x4=X["x4"].map({0: "no", 1: "yes"}))
    shape = {"method": "linear", "n_anchors": 5}
    cox, tuned = tabular_pipeline(RidgeCox(1.0)), tabular_pipeline(RidgeCox())
    plain = [
        FineGray(cox, cause=2),
        tabular_pipeline(FineGray(RidgeCox(1.0), cause=2)),
        FineGray(GridSearchCV(tuned, {"model__alpha": [1.0]}, cv=2), cause=2),
        GridSearchCV(FineGray(tuned, cause=2), {"estimator__model__alpha": [1.0]}, cv=2),
    ]
    smooth = [
        InterpolatedSurvival(FineGray(cox, cause=2), **shape),
        FineGray(InterpolatedSurvival(cox, **shape), cause=2),
    ]
    expected = predict_survival_function(plain[0].fit(X, y), X)
    for model in plain[1:] + smooth:
        save(model.fit(X, y), tmp_path / "model")
        found = predict_survival_function(load(tmp_path / "model"), X)
        assert found.causes == ("2",)
        assert_allclose(found.incidence(found.times), expected.incidence(found.times), atol=1e-9)


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (KaplanMeier(), "Cox-type model.*got KaplanMeier.*CauseSpecific"),
        (tabular_pipeline(CoxPHSurvivalAnalysis()), "got CoxPHSurvivalAnalysis"),
        (InterpolatedSurvival(), "got NeuralDiscreteSurvival"),
        (GridSearchCV(tabular_pipeline(RidgeCox()), {"model": [KaplanMeier()]}), "got KaplanMeier"),
        (CauseSpecific(), "use one of the two"),
        (FineGray(), "use one of the two"),
        (FrozenEstimator(RidgeCox()), "cannot be frozen"),
    ],
)
def test_other_models_are_refused_with_the_remedy(model, message):
    with pytest.raises(ValueError, match=message):
        FineGray(model).fit(*design("plain", causes=True))
