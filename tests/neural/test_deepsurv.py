import numpy as np
import pytest
from numpy.testing import assert_allclose

from skinterp import DeepSurv, RidgeCox, make_target
from tests.cox._oracles import SET_1, SET_3
from tests.neural._oracles import cohort

LINEAR = {
    "hidden_layer_sizes": (),
    "n_estimators": 1,
    "validation_fraction": None,
    "learning_rate": 0.05,
    "random_state": 0,
}


# Sets 1 and 3 of Therneau's validation vignette.
@pytest.mark.parametrize(
    ("ties", "weighted", "coef", "hazard"),
    [
        ("breslow", False, 1.475284915, [0.062046887, 0.333333333, 1.333333333]),
        ("efron", False, 1.676857486, [0.052504013, 0.365543433, 1.365543433]),
        ("breslow", True, 0.859557445, [0.025931691, 0.348686561, 0.698078520]),
        ("efron", True, 0.872604246, [0.025607158, 0.450340772, 0.795986578]),
    ],
)
def test_without_hidden_layers_it_is_the_cox_model(ties, weighted, coef, hazard):
    X, y, weight = SET_3 if weighted else SET_1
    model = DeepSurv(ties=ties, alpha=0, **LINEAR).fit(X, y, sample_weight=weight)
    assert np.diff(model.predict([[0], [1]])) == pytest.approx(coef, abs=1e-4)
    baseline = model.predict_cumulative_hazard_function(
        [[0]], times=np.unique(y["time"][y["event"]])
    )
    assert_allclose(baseline[0], hazard, rtol=1e-3)
    assert np.average(model.predict(X), weights=weight) == pytest.approx(0, abs=1e-12)


def test_by_default_whole_years_give_the_cox_fit_that_counts_weights_as_rows():
    X, y = cohort(300)
    y["time"], weight = np.ceil(y["time"]), np.random.default_rng(0).choice([1, 2, 40], 300)
    ours, cox = (model.fit(X, y, weight) for model in (DeepSurv(alpha=0, **LINEAR), RidgeCox(0)))
    assert_allclose(ours.predict(X), cox.predict(X), atol=1e-3)
    curves = [model.predict_survival_function(X, times=[1, 2]) for model in (ours, cox)]
    assert_allclose(*curves, atol=1e-3)
    assert RidgeCox(0, ties="breslow").fit(X, y, weight).coef_[0] < 0.8 * cox.coef_[0]


@pytest.mark.parametrize("ties", ["breslow", "efron"])
def test_alpha_and_repeated_rows_mean_what_they_do_in_ridge_cox(ties):
    X, y = cohort(60)
    y["time"] = np.ceil(y["time"] * 2)
    X, y = np.vstack([X, X[:25]]), np.concatenate([y, y[:25]])
    X = (X - X.mean(axis=0)) / X.std(axis=0)
    ours = DeepSurv(ties=ties, alpha=20, **LINEAR).fit(X, y)
    assert_allclose(ours.predict(X), RidgeCox(20.0, ties=ties).fit(X, y).predict(X), atol=1e-3)


def test_it_learns_a_risk_that_no_line_can():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(800, 2))
    log_risk = 1.5 * np.abs(X[:, 0])
    y = make_target(rng.exponential(np.exp(-log_risk)), rng.random(800) < 0.8)
    model = DeepSurv(random_state=0).fit(X[:600], y[:600])
    assert np.corrcoef(model.predict(X[600:]), log_risk[600:])[0, 1] > 0.95
    assert (model.predict_survival_function(X[600:]).spread([0.2]) > 0).all()


@pytest.mark.parametrize(("name", "value"), [("ties", "exact"), ("batch_size", 1)])
def test_bad_arguments_are_named(name, value):
    with pytest.raises(ValueError, match=name):
        DeepSurv(**{name: value}).fit(*cohort())
