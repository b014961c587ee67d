from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import KFold

from skinterp import FineGray, LassoCox, RidgeCox, StratifiedSurvival, make_target
from skinterp._checks import check_outcome
from tests._reference import COLUMNS, design
from tests.cox._oracles import derivatives, literal, loss, tied_cohort


def violation(coef, gradient, alpha, l1_ratio=1.0):
    """Return by how much the optimality conditions fail, given the gradient of the loss."""
    smooth, lasso = gradient + alpha * (1 - l1_ratio) * coef, alpha * l1_ratio
    return np.where(coef != 0, abs(smooth + lasso * np.sign(coef)), abs(smooth) - lasso).max()


def assert_optimal_path(model, X, y, weight=None, every=1):
    weight = np.ones(len(y)) if weight is None else weight
    for alpha, coef in zip(model.alphas_[::-every], model.coef_path_.T[::-every], strict=True):
        residuals = literal(check_outcome(y), weight, X @ coef, "efron")[1]
        assert violation(coef, residuals @ X, alpha, model.l1_ratio) < 1e-6


def genes(n_rows, n_columns, seed=0):
    """Five columns matter."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, n_columns))
    time = rng.exponential(np.exp(-X[:, :5] @ [1, -1, 0.8, -0.8, 0.6]))
    return X, make_target(time.clip(max=3), time <= 3)


@pytest.mark.parametrize("l1_ratio", [1, 0.3])
@pytest.mark.parametrize(
    "kind", ["breslow", "plain", "entry_weighted", "intervals", "entry_strata", "entry_causes"]
)
def test_the_path_is_optimal_for_each_kind_of_outcome(kind, l1_ratio):
    table, y, weight = design(kind, causes="causes" in kind)
    if kind != "intervals":
        table, y, weight = table[:120], y[:120], weight if weight is None else weight[:120]
    noise = np.random.default_rng(0).normal(size=(len(y), 20))
    X, outcome = np.column_stack([table[COLUMNS], noise]), check_outcome(y).focus()
    ties = "breslow" if kind == "breslow" else "efron"
    model = LassoCox([30, 5, 0.3], l1_ratio=l1_ratio, ties=ties, cv=2)
    if "strata" in kind:
        outcome = replace(outcome, stratum=table["stratum"].to_numpy())
        rows = np.column_stack([X, outcome.stratum])
        model = StratifiedSurvival(model, by=24).fit(rows, y).estimator_
    else:
        model = FineGray(model).fit(X, y, weight).estimator_
    weight = np.ones(len(y)) if weight is None else weight
    assert_array_equal(model.alphas_, [30, 5, 0.3])
    assert np.all(np.diff(np.count_nonzero(model.coef_path_, axis=0)) > 0)
    for alpha, coef in zip(model.alphas_, model.coef_path_.T, strict=True):
        gradient = literal(outcome, weight, X @ coef, ties)[1] @ X
        assert violation(coef, gradient, alpha, l1_ratio) < 1e-6


def test_whole_weights_are_counts():
    X, y, _ = tied_cohort(60, 8)
    count = np.arange(60.0) % 5
    coef = LassoCox(8).fit(X, y, count).coef_
    assert 0 < np.count_nonzero(coef) < 8
    assert violation(coef, derivatives(X, y, count, coef)[0], 8) < 1e-6


@pytest.mark.parametrize(
    ("name", "options", "expected"),
    [
        ("plain", {}, [0, 0.0365958, -0.0267544, 0]),
        ("plain", {"ties": "breslow"}, [0, 0.0355015, -0.0232968, 0]),
        ("plain", {"l1_ratio": 0.5}, [0.0488045, 0.0362019, -0.0783873, 0]),
        ("plain", {"unpenalized": ["x4"]}, [0, 0.0366081, -0.0268072, 0.0031672]),
        ("entry_weighted", {}, [0, 0.0362541, -0.0701992, 0]),
        ("strata", {}, [0, 0.0377649, -0.0121060, 0]),
    ],
)
def test_coefficients_agree_with_glmnet(name, options, expected):
    """From glmnet 5.0, unstandardised, at lambda = 25 / sum(weights) * mean(penalty.factor)."""
    model = StratifiedSurvival(LassoCox(25, **options), by="stratum" if name == "strata" else None)
    assert_allclose(model.fit(*design(name)).estimator_.coef_, expected, atol=2e-7)


def test_a_wide_path_stays_optimal_until_the_fit_is_nearly_saturated():
    X, y = genes(50, 300)
    model = LassoCox(np.geomspace(20, 0.05, 25), cv=None).fit(X, y)
    assert np.count_nonzero(model.coef_) > 35
    assert (model.alpha_, model.cv_results_) == (0.05, None)
    assert_optimal_path(model, X, y, every=4)


@pytest.mark.parametrize("l1_ratio", [1, 0.5])
def test_copied_constant_collinear_and_huge_columns(l1_ratio):
    X, y = genes(60, 8)
    X = np.column_stack([X, X[:, 0], -X[:, 1], X[:, 2] + X[:, 3], np.full(60, 0.1), X[:, 4] + 1e4])
    model = LassoCox([20, 3, 1e-3], l1_ratio=l1_ratio, cv=None).fit(X, y)
    assert not model.coef_path_[11].any()
    assert_optimal_path(model, X - X.mean(axis=0), y)


def test_more_selected_columns_than_can_be_factored():
    X, y = genes(40, 1600)
    model = LassoCox(100, l1_ratio=0.002).fit(X, y)
    assert 1000 < np.count_nonzero(model.coef_) < 1600
    assert_optimal_path(model, X, y)


def test_sparse_columns_give_the_dense_result():
    X, y = genes(100, 60)
    X *= np.abs(X) > 1
    dense, packed = (LassoCox(cv=3, unpenalized=[9]).fit(x, y) for x in (X, sparse.csr_array(X)))
    assert packed.alpha_ == pytest.approx(dense.alpha_)
    assert_allclose(packed.coef_path_, dense.coef_path_, atol=1e-6)
    assert_allclose(packed.predict(sparse.csc_array(X)), dense.predict(X), atol=1e-6)


@pytest.mark.parametrize("alpha", [0, 2, [30, 3], "auto"], ids=str)
def test_without_a_lasso_part_it_is_ridge_cox(alpha):
    X, y, weight = tied_cohort(60, 6)
    ours = LassoCox(alpha, l1_ratio=0, unpenalized=[1]).fit(X, y, weight)
    ridge = RidgeCox(alpha, unpenalized=[1]).fit(X, y, weight)
    assert ours.alpha_ == ridge.alpha_
    assert_array_equal(ours.coef_, ridge.coef_)
    assert_array_equal(ours.log_baseline_, ridge.log_baseline_)


def test_scores_are_those_of_separate_fits_and_zero_is_the_classical_fit():
    X, y, weight = tied_cohort(60, 6)
    splits, alphas = list(KFold(3).split(X)), [20, 4, 0]
    model = LassoCox(alphas, cv=splits).fit(X, y, weight)
    for k, (train, _) in enumerate(splits):
        share = weight[train] @ y["event"][train] / (weight @ y["event"])
        for alpha, score in zip(alphas, model.cv_results_[f"split{k}_test_score"], strict=True):
            risk = LassoCox(share * alpha).fit(X[train], y[train], weight[train]).predict(X)
            expected = loss(y[train], weight[train], risk[train]) - loss(y, weight, risk)
            assert score == pytest.approx(expected, abs=0.02)
    best = model.cv_results_["mean_test_score"].argmax()
    assert model.alpha_ == alphas[best]
    assert_array_equal(model.coef_, model.coef_path_[:, best])
    assert_allclose(model.coef_path_[:, -1], RidgeCox(0).fit(X, y, weight).coef_, atol=1e-8)
    assert model.log_likelihood_ == pytest.approx(-loss(y, weight, model.predict(X)))


def test_auto_starts_at_the_null_model_finds_a_sparse_truth_and_beats_ridge():
    (X, y), new = genes(150, 500), genes(1000, 500, seed=1)
    model = LassoCox(cv=5).fit(X, y)
    assert_array_equal(np.count_nonzero(model.coef_path_[:, :2], axis=0) > 0, [False, True])
    assert model.alphas_[-1] < model.alpha_ < model.alphas_[0]
    assert model.coef_[:5].all()
    assert np.count_nonzero(model.coef_) < 40
    assert model.score(*new) > RidgeCox(cv=5).fit(X, y).score(*new) + 0.1


def test_auto_follows_the_scale_of_columns_and_weights():
    X, y, weight = tied_cohort(60, 6)
    plain, scaled = (LassoCox(cv=2).fit(X * x, y, weight * w) for x, w in [(1, 1), (1e6, 1e-3)])
    assert scaled.alpha_ == pytest.approx(plain.alpha_ * 1e3)
    assert_allclose(scaled.predict(X * 1e6), plain.predict(X), atol=1e-7)


def test_auto_reaches_a_signal_on_a_small_scale():
    X, y, _ = tied_cohort(150)
    X[:, 0] *= 1e-6
    assert LassoCox(cv=2).fit(X, y).score(X, y) > 0.7


def test_constant_columns_give_the_null_model():
    X, y = np.ones((4, 2)), make_target([1, 2, 3, 4], [1, 1, 1, 0])
    model = LassoCox(cv=2).fit(X, y)
    assert_allclose(model.predict_cumulative_hazard_function(X[:1], times=[2]), 1 / 4 + 1 / 3)


def test_running_out_of_steps_warns():
    with pytest.warns(ConvergenceWarning, match="alpha=2 did not converge. Raise max_iter"):
        LassoCox(2, max_iter=1).fit(*genes(60, 8))


@pytest.mark.parametrize(
    ("name", "value"),
    [("l1_ratio", 1.5), ("l1_ratio", "1"), ("cv", None), ("cv", 1), ("unpenalized", [True])],
)
def test_bad_arguments_are_named(name, value):
    with pytest.raises(ValueError, match=f"^{name} must"):
        LassoCox(**{name: value}).fit(*genes(30, 5))
