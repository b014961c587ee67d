import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sksurv.datasets import load_gbsg2
from sksurv.preprocessing import OneHotEncoder

from skinterp import KaplanMeier, NeuralDiscreteSurvival, RidgeCox, make_target, tabular_pipeline
from tests.neural._oracles import cohort

each_loss = pytest.mark.parametrize("loss", ["logistic_hazard", "mtlr", "deephit", "pc_hazard"])
X, Y = cohort()


def quick(*args, **kwargs):
    defaults = {"n_estimators": 3, "max_epochs": 15, "random_state": 0}
    return NeuralDiscreteSurvival(*args, **(defaults | kwargs))


@each_loss
@pytest.mark.parametrize("time_basis", [5, None])
def test_training_starts_at_kaplan_meier(loss, time_basis):
    anchors = np.linspace(0.01, 3, 300)
    model = quick(loss, anchors=anchors, time_basis=time_basis, learning_rate=1e-12, max_epochs=1)
    expected = KaplanMeier().fit(X, Y).predict_survival_function(X, times=anchors)
    curves = model.fit(X, Y).predict_survival_function(X)
    assert_allclose(curves.values, expected, atol=1e-6)
    assert curves.method == ("pwe" if loss == "pc_hazard" else "linear")


@each_loss
def test_crossing_hazards_are_recovered_better_than_by_cox(loss):
    rng = np.random.default_rng(0)
    features = rng.uniform(-1, 1, (1500, 3))
    # The first column sets the Weibull shape, so that all curves cross at time 1.
    shape = np.exp(0.8 * features[:, 0])
    failure, censoring = rng.weibull(shape), rng.exponential(4, 1500)
    y = make_target(np.minimum(failure, censoring), failure <= censoring)
    times = np.linspace(0.1, 2, 20)
    truth = np.exp(-(times ** shape[1000:, None]))

    def error(model):
        curves = model.fit(features[:1000], y[:1000]).predict_survival_function(features[1000:])
        return np.abs(curves.with_method("linear")(times) - truth).mean()

    assert error(NeuralDiscreteSurvival(loss, random_state=0)) < 0.6 * error(RidgeCox(1.0))


@each_loss
def test_a_thousand_anchors_give_the_curves_of_twenty(loss):
    def fitted(n_anchors):
        return quick(loss, n_anchors=n_anchors, anchors="uniform").fit(X, short)

    short = make_target(np.minimum(Y["time"], 2), Y["event"] & (Y["time"] < 2))
    coarse, fine = (fitted(n).predict_survival_function(X, times=[0.5, 1, 2]) for n in (20, 1000))
    assert np.abs(coarse - fine).mean() < 0.02
    assert fine.std(axis=0).min() > 0.1


@each_loss
def test_censoring_inside_wide_intervals_does_not_bias_the_curve(loss):
    rng = np.random.default_rng(0)
    failure, censoring = rng.exponential(10, 20_000), rng.uniform(0, 2.5, 20_000)
    y = make_target(np.minimum(failure, censoring), failure <= censoring)
    # With no offset and no column to learn from, the loss alone sets the level.
    model = quick(loss, anchors=[1, 2], time_basis=None, init="random", hidden_layer_sizes=())
    model.set_params(learning_rate=0.05, validation_fraction=None, ranking_weight=0)
    curves = model.fit(np.zeros((20_000, 1)), y).predict_survival_function([[0.0]])
    # Rounding censorings down gives 0.78 at time 2, and rounding them up 0.86.
    assert_allclose(curves.values[0], np.exp([-0.1, -0.2]), atol=0.012)


def test_one_basis_term_means_proportional_hazard_odds():
    survival = quick(time_basis=1, n_estimators=1).fit(X, Y).predict_survival_function(X).values
    kept = survival / np.column_stack([np.ones(len(X)), survival[:, :-1]])
    log_odds = np.log((1 - kept) / kept)
    assert_allclose(np.ptp(log_odds - log_odds[0], axis=1), 0, atol=1e-6)
    assert log_odds[:, 0].std() > 0.3


def test_ranking_arguments_reach_deephit_alone():
    def risks(loss, **arguments):
        return quick(loss, **arguments).fit(X, Y).predict(X)

    assert_array_equal(risks("mtlr", ranking_weight=5), risks("mtlr"))
    assert not np.allclose(risks("deephit", ranking_weight=5), risks("deephit"))
    assert not np.allclose(risks("deephit", ranking_sigma=1), risks("deephit"))


def test_curve_and_spread_are_the_mean_and_deviation_of_the_members():
    model = quick().fit(X, Y)
    rows = (X - model.mean_) / model.scale_
    hidden = rows
    for coef, intercept in zip(model.coefs_[:-1], model.intercepts_[:-1], strict=True):
        hidden = np.maximum(hidden @ coef + intercept, 0)
    outputs = hidden @ model.coefs_[-1] + model.intercepts_[-1] + rows @ model.linear_coefs_
    members = np.cumprod(1 / (1 + np.exp(model.offset_ + outputs @ model.basis_)), axis=2)
    curves = model.predict_survival_function(X)
    assert_allclose(curves.values, members.mean(axis=0), atol=1e-12)
    assert_allclose(curves.spread(model.anchors_), members.std(axis=0), atol=1e-12)


def test_five_year_risk_hardly_moves_with_the_seed():
    frame, y = load_gbsg2()
    features = OneHotEncoder().fit_transform(frame)
    models = (NeuralDiscreteSurvival(random_state=seed).fit(features, y) for seed in range(5))
    survival = [model.predict_survival_function(features, times=[1825]) for model in models]
    assert np.median(np.ptp(survival, axis=0)) <= 0.04


def test_the_bare_network_follows_kaplan_meier_between_its_anchors():
    X, y = load_gbsg2()
    model = tabular_pipeline(NeuralDiscreteSurvival(random_state=0)).fit(X, y)
    risk = 1 - model.predict_survival_function(X, times=[180, 2190]).mean(axis=0)
    assert risk[0] == pytest.approx(0.018, abs=0.007)
    assert risk[1] == pytest.approx(0.581, abs=0.03)


def test_tied_times_leave_fewer_anchors_and_a_network_of_that_size():
    y = make_target([1, 1, 2, 2, 3, 3], [1] * 6)
    model = quick(n_anchors=10, time_basis=None).fit(X[:6], y)
    assert_array_equal(model.anchors_, [1, 2, 3])
    assert model.coefs_[-1].shape[2] == 3


def test_arguments_changed_after_fit_do_not_change_the_curves():
    model = quick().fit(X, Y)
    before = model.predict(X)
    assert_array_equal(model.set_params(loss="mtlr", n_estimators=1).predict(X), before)


def test_prediction_memory_follows_the_times_asked():
    model = quick(n_anchors=1000, anchors="uniform", max_epochs=1, n_estimators=1).fit(X, Y)
    rows = np.tile(X, (150, 1))
    tracemalloc.start()
    model.predict_survival_function(rows, times=[0.5, 1])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < len(rows) * 1000 * 8 / 2


@pytest.mark.parametrize(
    ("name", "value"), [("n_anchors", 10**12), ("anchors", np.arange(1.0, 10_002))]
)
def test_too_many_anchors_are_refused_before_the_data_are_read(name, value):
    with pytest.raises(ValueError, match=f"^{name} asks for .* at most 10,000"):
        quick(**{name: value}).fit(None, None)


def test_the_most_anchors_allowed_train():
    model = quick(n_anchors=10_000, anchors="uniform", max_epochs=1).fit(X[:30], Y[:30])
    assert model.predict_survival_function(X[:2]).values.shape == (2, 10_000)


@pytest.mark.parametrize(
    ("name", "value"),
    [("loss", "cox"), ("n_anchors", 0), ("n_anchors", 2.5), ("anchors", "even"), ("anchors", 10),
     ("anchors", [1e-9]), ("anchors", [-1, 2]), ("time_basis", 0), ("ranking_weight", -1),
     ("ranking_sigma", 0.001)],
)  # fmt: skip
def test_bad_arguments_are_named(name, value):
    with pytest.raises(ValueError, match=name):
        quick(**{name: value}).fit(X, Y)


@pytest.mark.parametrize("loss", ["logistic_hazard", "mtlr"])
def test_completed_years_that_start_at_zero(loss):
    rng = np.random.default_rng(0)
    failure, censoring = rng.geometric(0.3, (2, 5000)) - 1
    y = make_target(np.minimum(failure, censoring), failure <= censoring)
    noise = rng.normal(size=(5000, 2))
    survival = quick(loss).fit(noise, y).predict_survival_function(noise, times=[1, 2])
    assert_allclose(survival.mean(axis=0), [0.7**2, 0.7**3], atol=0.025)
