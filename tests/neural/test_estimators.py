"""What the discrete models and DeepSurv have in common, through the public API."""

import pickle
from functools import partial

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.exceptions import NotFittedError

from skinterp import DeepSurv, NeuralDiscreteSurvival, make_target
from tests.neural._oracles import cohort

LOSSES = ["logistic_hazard", "mtlr", "deephit", "pc_hazard"]
QUICK = {"n_estimators": 3, "max_epochs": 12, "random_state": 0}
MODELS = {loss: partial(NeuralDiscreteSurvival, loss, **QUICK) for loss in LOSSES}
MODELS |= {ties: partial(DeepSurv, ties=ties, **QUICK) for ties in ("breslow", "auto")}
each_model = pytest.mark.parametrize("make", MODELS.values(), ids=MODELS)
each_class = pytest.mark.parametrize(
    "make", [MODELS["logistic_hazard"], MODELS["breslow"]], ids=["discrete", "deepsurv"]
)
X, Y = cohort()
Y["time"] = np.ceil(Y["time"] * 20)


def values(model, rows=X):
    return model.predict_survival_function(rows, return_array=True)


@each_model
def test_order_unit_and_shift_do_not_matter(make):
    order, shift = np.random.default_rng(0).permutation(len(X)), np.array([2000.0, 0, 0])
    in_years = make_target(Y["time"] / 365.25, Y["event"])
    changed = make(batch_size=50).fit(X[order] + shift, in_years[order])
    assert_allclose(values(changed, X + shift), values(make(batch_size=50).fit(X, Y)), atol=1e-10)


@pytest.mark.parametrize("name", [*LOSSES, "breslow", "auto"])
def test_weights_equal_repeated_rows(name):
    make, weight = MODELS[name], np.random.default_rng(0).choice([0, 1, 2, 30], len(X))
    weighted = values(make().fit(X, Y, sample_weight=weight))
    assert_allclose(weighted, values(make().fit(X.repeat(weight, 0), Y.repeat(weight))), atol=1e-12)


@each_model
def test_weights_decide_between_two_opposite_cohorts(make):
    both = np.vstack([X, -X]), np.concatenate([Y, Y])
    for weight, sign in [([1, 0.05], 1), ([0.05, 1], -1)]:
        model = make().fit(*both, sample_weight=np.repeat(weight, len(X)))
        assert sign * (model.score(X, Y) - 0.5) > 0.15


@each_class
def test_a_cohort_that_merges_into_a_few_heavy_rows_is_learnt(make):
    groups = np.repeat([[0.0], [1.0]], 3, axis=0)
    y = make_target([1, 2, 2] * 2, [1, 1, 0] * 2)
    counts = [1000, 900, 98_100, 4000, 3800, 92_200]
    model = make(max_epochs=300).fit(groups, y, sample_weight=counts)
    risk = 1 - model.predict_survival_function([[0], [1]], times=[2])
    assert_allclose(risk.ravel(), [0.019, 0.078], rtol=0.1)


@each_class
def test_thousands_of_correlated_columns_do_not_overshoot(make):
    rng = np.random.default_rng(0)
    wide = X @ rng.normal(size=(3, 3000)) + rng.normal(size=(len(X), 3000))
    model = make().fit(wide[:150], Y[:150])
    assert (model.best_epoch_ > 0).all()
    assert np.corrcoef(model.predict(wide[150:]), X[150:, 0])[0, 1] > 0.9


@each_model
def test_a_row_has_the_same_values_alone_and_in_a_batch(make):
    model = make().fit(X, Y)
    assert_array_equal(values(model, X[7:8]), values(model)[7:8])
    assert_allclose(model.predict(X[7:8]), model.predict(X)[7:8], rtol=1e-14)


@each_model
def test_rows_far_outside_the_training_range_get_valid_curves(make):
    survival = values(make().fit(X, Y), [[1e308, -1e308, 0], [-1e30, 5, 1e30]])
    assert (survival >= 0).all()
    assert (np.diff(survival, prepend=1.0) <= 0).all()


@each_class
def test_seed_decides_the_fit_and_global_state_is_untouched(make):
    def state():
        numpy_state = pickle.dumps(np.random.get_state())  # noqa: NPY002
        settings = torch.get_num_threads(), torch.get_default_dtype(), torch.is_grad_enabled()
        return numpy_state, torch.get_rng_state().tolist(), settings

    before = state()
    first, again, other, unseeded = (make(random_state=s).fit(X, Y) for s in (1, 1, 2, None))
    assert state() == before
    assert_array_equal(values(first), values(again))
    assert not np.allclose(values(first), values(other))
    assert not np.allclose(values(first), values(unseeded))


@each_class
def test_callers_torch_settings_do_not_reach_the_fit(make):
    expected = values(make().fit(X, Y))
    torch.set_default_dtype(torch.float64)
    try:
        with torch.no_grad(), torch.autocast("cpu"), torch.device("meta"):
            model = make().fit(X, Y)
    finally:
        torch.set_default_dtype(torch.float32)
    assert_array_equal(values(model), expected)


def test_fitted_models_predict_without_torch(tmp_path, run_python):
    models = [MODELS[name]().fit(X, Y) for name in ("deephit", "auto")]
    (tmp_path / "models").write_bytes(pickle.dumps((models, X, list(map(values, models)))))
    run_python("""
        import pickle, sys
        models, X, expected = pickle.load(open("models", "rb"))
        for model, values in zip(models, expected):
            assert (model.predict_survival_function(X).values == values).all()
        assert "torch" not in sys.modules
    """)


@each_class
def test_each_member_stops_on_its_own_and_returns_to_its_best_epoch(make):
    model = make(max_epochs=300, patience=4, n_estimators=5).fit(X, Y)
    losses = model.history_["validation_loss"]
    assert losses.shape == model.history_["train_loss"].shape == (model.n_epochs_, 5)
    assert_array_equal(np.nanargmin(losses, axis=0) + 1, model.best_epoch_)
    assert_array_equal(np.isfinite(losses).sum(axis=0), model.best_epoch_ + 4)
    assert len(set(model.best_epoch_)) > 1

    for member, epoch in enumerate(model.best_epoch_):
        cut_short = make(max_epochs=int(epoch), patience=4, n_estimators=5).fit(X, Y)
        assert_array_equal(cut_short.coefs_[0][member], model.coefs_[0][member])


@each_class
def test_without_validation_every_epoch_runs(make):
    model = make(validation_fraction=None, patience=1).fit(X, Y)
    assert list(model.history_) == ["train_loss"]
    assert_array_equal(model.best_epoch_, 12)
    assert (model.history_["train_loss"][-1] < model.history_["train_loss"][0]).all()


@each_model
def test_training_goes_on_through_batches_and_folds_without_events(make):
    time = np.arange(21.0)
    model = make(batch_size=4).fit(X[:21], make_target(time, np.isin(time, [0, 9])))
    assert model.n_epochs_ >= 10
    assert np.isfinite(model.history_["validation_loss"][:10]).all()
    assert np.isfinite(values(model)).all()


@each_class
def test_penalty_shrinks_the_effects(make):
    spreads = [make(alpha=alpha).fit(X, Y).predict(X).std() for alpha in (0, 1e4)]
    assert spreads[1] < spreads[0] / 3


@each_class
@pytest.mark.parametrize(
    "change",
    [{"dropout": 0.5}, {"linear_path": False}, {"batch_size": 16}, {"init": "random"},
     {"hidden_layer_sizes": ()}, {"hidden_layer_sizes": 8}, {"learning_rate": 0.03}],
    ids=str,
)  # fmt: skip
def test_each_training_argument_takes_effect(make, change):
    model = make(**change).fit(X, Y)
    assert model.score(X, Y) > 0.6
    assert np.abs(values(model) - values(make().fit(X, Y))).max() > 1e-3


@each_model
@pytest.mark.parametrize("learning_rate", [1e3, 1e20])
def test_divergence_is_an_error_that_leaves_no_model(make, learning_rate):
    model = make().fit(X, Y)
    with pytest.raises(ValueError, match=r"diverged.*learning_rate"):
        model.set_params(learning_rate=learning_rate).fit(X, Y)
    with pytest.raises(NotFittedError):
        model.predict(X)


@each_class
def test_progress_bar_only_under_verbose(make, capsys):
    quiet = make().fit(X, Y)
    assert capsys.readouterr() == ("", "")
    verbose = make(verbose=True).fit(X, Y)
    assert "/12" in capsys.readouterr().err
    assert_array_equal(values(verbose), values(quiet))


@each_class
@pytest.mark.parametrize(
    ("name", "value"),
    [("hidden_layer_sizes", (8, 0)), ("hidden_layer_sizes", None), ("dropout", 1), ("alpha", -1),
     ("linear_path", "no"), ("n_estimators", 0), ("init", "zero"), ("learning_rate", 0),
     ("batch_size", "full"), ("batch_size", 0.5), ("max_epochs", 0), ("patience", None),
     ("validation_fraction", 0), ("validation_fraction", 1), ("device", "gpu"), ("device", 0),
     ("device", "cuda:99"), ("random_state", "seed")],
)  # fmt: skip
def test_bad_training_arguments_are_named(make, name, value):
    with pytest.raises(ValueError, match=name):
        make(**{name: value}).fit(X, Y)


@each_class
def test_carriers_of_a_rare_marker_get_their_risk(make):
    rng = np.random.default_rng(0)
    rows = np.column_stack([rng.normal(size=(3000, 5)), rng.random(3000) < 0.02])
    time = rng.exponential(np.exp(-0.5 * rows[:, 0] - 1.5 * rows[:, 5]))
    model = make(max_epochs=300).fit(rows, make_target(np.minimum(time, 0.3), time < 0.3))
    carriers = rows[:, 5] == 1
    risk = 1 - model.predict_survival_function(rows[carriers], times=[0.3])
    assert risk.mean() == pytest.approx(np.mean(time[carriers] < 0.3), abs=0.06)


def test_efrons_rule_learns_from_a_table_of_counts():
    y = make_target([1, 2, 1, 2], [1, 0, 1, 0])
    model = MODELS["auto"](max_epochs=300).fit([[0], [0], [1], [1]], y, [1800, 8200, 3300, 6700])
    assert_allclose(model.predict_survival_function([[0], [1]])(1).ravel(), [0.82, 0.67], atol=0.02)


@each_class
@pytest.mark.parametrize("mean", [1 / len(Y), 1000])
def test_the_sum_of_sampling_weights_does_not_matter(make, mean):
    weight = np.random.default_rng(0).uniform(0.2, 1.8, len(Y))
    scaled, plain = (values(make().fit(X, Y, w)) for w in (weight * mean, weight))
    assert_allclose(scaled, plain, atol=1e-6)
