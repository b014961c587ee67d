import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import config_context
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler
from sksurv.metrics import as_integrated_brier_score_scorer

from skinterp import (
    InterpolatedSurvival,
    KaplanMeier,
    NeuralDiscreteSurvival,
    RandomProjectionCox,
    RidgeCox,
    SurvivalCurves,
    make_target,
    tabular_pipeline,
)
from skinterp.model_selection import SurvivalKFold
from tests._cohorts import simulate
from tests._estimators import SMALL

X, Y = simulate()
END = Y["time"].max()


def network(**arguments):
    return NeuralDiscreteSurvival(**SMALL, **arguments)


def test_a_discrete_model_is_trained_on_the_anchors():
    inner = make_pipeline(StandardScaler(), make_pipeline(network(anchors="uniform")))
    model = InterpolatedSurvival(inner, method="pwe", n_anchors=4).fit(X, Y)
    assert_allclose(model.anchors_, END * np.arange(1, 5) / 4)
    assert inner[-1][-1].n_anchors == 20

    direct = make_pipeline(StandardScaler(), network(n_anchors=4, anchors="uniform")).fit(X, Y)
    expected = direct.predict_survival_function(X).with_method("pwe")
    assert_array_equal(model.predict_survival_function(X, times=[3, 50]), expected([3, 50]))


def test_a_continuous_model_is_read_at_the_anchors():
    model = InterpolatedSurvival(RidgeCox(1), anchors=[40, 2.5, 10], extrapolation="to_zero")
    read = RidgeCox(1).fit(X, Y).predict_survival_function(X, times=[2.5, 10, 40])
    expected = SurvivalCurves([2.5, 10, 40], read, method="linear", extrapolation="to_zero")
    assert_allclose(
        model.fit(X, Y).predict_survival_function(X)([1, 20, 99]), expected([1, 20, 99])
    )


@pytest.mark.parametrize("inner", [network(n_anchors=3), RidgeCox(1)])
def test_none_leaves_the_anchors_alone(inner):
    model = InterpolatedSurvival(inner).fit(X, Y)
    assert_array_equal(model.anchors_, inner.fit(X, Y).unique_times_)


@pytest.mark.parametrize(
    "shield",
    [
        lambda net: FrozenEstimator(net.fit(X, Y)),
        lambda net: make_pipeline(FrozenEstimator(tabular_pipeline(net).fit(X, Y))),
        lambda net: GridSearchCV(net, {"dropout": [0.0]}, cv=2),
    ],
)
def test_a_model_that_cannot_be_retrained_keeps_its_nearest_anchors(shield):
    model = InterpolatedSurvival(shield(network(anchors=[2, 5, 20, 30, 60])), anchors=[4, 6, 50])
    assert_array_equal(model.fit(X, Y).anchors_, [5, 60])
    model.set_params(anchors="uniform", n_anchors=3)
    assert_array_equal(model.fit(X, Y).anchors_, [30, 60])


def test_a_frozen_model_keeps_its_values_and_its_rule():
    net = network(n_anchors=8, anchors="uniform").fit(X, Y)
    model = InterpolatedSurvival(FrozenEstimator(net), n_anchors=2).fit(X, Y)
    kept = net.predict_survival_function(X).values[:, [3, 7]]
    assert_allclose(model.predict_survival_function(X).values, kept, atol=1e-15)


def test_a_models_own_value_at_time_zero_is_kept():
    y = make_target([0, 2, 4, 8], [1, 1, 1, 0])
    model = InterpolatedSurvival(KaplanMeier(), n_anchors=2, anchors="uniform").fit(X[:4], y)
    assert_array_equal(model.anchors_, [4, 8])
    assert_allclose(model.predict_survival_function(X[:1], times=[0, 2]), [[0.75, 0.5]])


def test_the_spread_of_an_ensemble_is_interpolated_too():
    curves = (
        InterpolatedSurvival(network(), anchors=[10, 20]).fit(X, Y).predict_survival_function(X)
    )
    assert curves.spread(10).min() > 0
    assert_allclose(curves.spread(5), curves.spread(10) / 2)


def test_the_seed_reaches_unseeded_models_only():
    def seed_of(inner):
        model = InterpolatedSurvival(make_pipeline(inner), random_state=7)
        return model.fit(X, Y).estimator_[-1].random_state

    assert seed_of(RandomProjectionCox(5, alpha=1)) == 7
    assert seed_of(RandomProjectionCox(5, alpha=1, random_state=3)) == 3


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"anchors": [1, 2], "n_anchors": 2}, "give only one"),
        ({"estimator": network(anchors=[1, 2]), "n_anchors": 2}, "inner model has an array"),
        ({"n_anchors": 0}, "n_anchors must be"),
        ({"anchors": "even"}, "anchors must be one of"),
        ({"anchors": 5, "estimator": KaplanMeier()}, "goes in n_anchors"),
        ({"method": "cubic"}, "method must be one of"),
        ({"extrapolation": "zero"}, "extrapolation must be one of"),
        ({"n_anchors": 10**7, "anchors": "uniform"}, "n_anchors"),
    ],
)
def test_bad_arguments(arguments, message):
    with pytest.raises(ValueError, match=message):
        InterpolatedSurvival(**arguments).fit(X, Y)


@pytest.mark.parametrize("inner", [NeuralDiscreteSurvival(), RandomProjectionCox()], ids=repr)
def test_on_four_even_anchors_lines_beat_steps_and_kaplan_meier(inner, gbsg2, tmp_path):
    cv = SurvivalKFold(5, shuffle=True, random_state=0)
    model = InterpolatedSurvival(
        tabular_pipeline(inner), n_anchors=4, anchors="uniform", memory=tmp_path, random_state=0
    )
    search = GridSearchCV(model, {"method": ["linear", "step_fwd", "step_bwd"]}, cv=cv, refit=False)
    linear, *steps = search.fit(*gbsg2).cv_results_["mean_test_score"]
    null = InterpolatedSurvival(tabular_pipeline(KaplanMeier()), method="step_fwd")
    assert linear > max(*steps, cross_val_score(null, *gbsg2, cv=cv).mean())


@pytest.mark.parametrize("inner", [RidgeCox(1), network()], ids=["continuous", "discrete"])
def test_anchors_past_follow_up_do_not_switch_off_the_tail(inner):
    model = InterpolatedSurvival(inner, anchors=[10, 2 * END, 3 * END], extrapolation="nan")
    with pytest.warns(UserWarning, match=f"follow-up ends at {END:g}"):
        model.fit(X, Y)
    assert_array_equal(model.anchors_, [10, END])
    assert np.isnan(model.predict_survival_function(X, times=[2 * END])).all()


def test_a_seeded_frozen_model_is_read_only_as_far_as_it_was_trained():
    cox = RidgeCox(1).fit(X, make_target(Y["time"].clip(max=15), Y["event"] & (Y["time"] <= 15)))
    model = InterpolatedSurvival(FrozenEstimator(cox), n_anchors=2, random_state=0).fit(X, Y)
    assert model.anchors_[-1] == 15
    assert_allclose(model.predict_survival_function(X)(15), cox.predict_survival_function(X)(15))


def test_weights_reach_a_model_that_an_inner_search_swaps_in():
    weight = np.arange(len(Y)) % 4 + 1
    search = GridSearchCV(tabular_pipeline(KaplanMeier()), {"model": [RidgeCox(1)]}, cv=2)
    expected = InterpolatedSurvival(tabular_pipeline(RidgeCox(1))).fit(X, Y, weight).predict(X)
    with config_context(enable_metadata_routing=True):
        assert_allclose(InterpolatedSurvival(search).fit(X, Y, weight).predict(X), expected)
    assert_allclose(InterpolatedSurvival(search).fit(X, Y, weight).predict(X), expected)
    wrapper = as_integrated_brier_score_scorer(tabular_pipeline(RidgeCox(1)), [5, 10])
    assert_allclose(InterpolatedSurvival(wrapper).fit(X, Y, weight).predict(X), expected)


@pytest.mark.parametrize("empty", ["passthrough", None])
def test_an_empty_model_step_is_refused_with_the_remedy(empty):
    search = GridSearchCV(Pipeline([("model", empty)]), {"model": [RidgeCox(1)]})
    with pytest.raises(ValueError, match="put any of its candidates there"):
        InterpolatedSurvival(search).fit(X, Y)


def test_the_default_model_must_be_named_to_be_tuned():
    with pytest.raises(ValueError, match=r"estimator__loss.*estimator=NeuralDiscreteSurvival\(\)"):
        InterpolatedSurvival().set_params(estimator__loss="mtlr")
    model = InterpolatedSurvival().set_params(estimator=network(), estimator__loss="mtlr")
    assert model.estimator.loss == "mtlr"
