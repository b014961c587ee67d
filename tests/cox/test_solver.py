"""Every route ends at the optimum, as judged by a literal Newton step."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.exceptions import ConvergenceWarning

from skinterp import RandomNonlinearProjection, RidgeCox, make_target
from skinterp._cox._lbfgs import LimitedMemory
from skinterp._cox._matrices import DenseColumns
from tests.cox._oracles import derivatives, distance_from_optimum, loss, tied_cohort


def assert_optimal(X, y, alpha, weight=None):
    model = RidgeCox(alpha).fit(X, y, weight)
    weight = np.ones(len(y)) if weight is None else weight
    assert distance_from_optimum(X, y, weight, alpha, model.coef_) < 2e-5
    return model


@pytest.mark.parametrize("alpha", [0.01, 1, 1000])
@pytest.mark.parametrize("shape", [(200, 5), (400, 80), (40, 150), (90, 90), (90, 150)], ids=str)
def test_tall_square_and_wide_data(shape, alpha):
    X, y, weight = tied_cohort(*shape)
    assert_optimal(X, y, alpha, weight)


@pytest.mark.parametrize("alpha", [1e-3, 10])
def test_nearly_collinear_projections(alpha):
    X, y, _ = tied_cohort(400)
    assert_optimal(RandomNonlinearProjection(100, random_state=0).fit_transform(X), y, alpha)


@pytest.mark.parametrize("shape", [(200, 6), (300, 70), (40, 100)], ids=str)
def test_small_columns_survive_beside_a_huge_one(shape):
    X, y, _ = tied_cohort(*shape)
    X[:, -1] *= 1e9
    X[:, -2] *= 1e-9
    assert_optimal(X, y, 1.0)


def test_rare_columns_that_a_sample_of_rows_misses():
    X, y, _ = tied_cohort(600, 70)
    X[:, 1:] = X[:, 1:] > 2.6
    assert_optimal(X, y, 1e-3)


def test_line_search_rescues_a_step_that_overshoots():
    X = np.zeros((200, 1))
    X[[0, 2]] = 1
    y = make_target(np.arange(1, 201), np.ones(200))
    weight = np.ones(200)
    gradient, hessian = derivatives(X, y, weight, np.zeros(1))
    start, overshot = (loss(y, weight, X @ coef) for coef in (np.zeros(1), -gradient / hessian[0]))
    with pytest.warns(ConvergenceWarning):
        first_step = -RidgeCox(0, max_iter=1).fit(X, y).log_likelihood_
    assert first_step < start < overshot
    assert_optimal(X, y, 0)


def test_time_itself_as_a_feature_with_a_small_penalty():
    time = np.arange(1.0, 201)
    model = assert_optimal(-time[:, None], make_target(time, np.ones(200)), 0.001)
    assert np.ptp(model.predict(-time[:, None])) > 1500
    survival = model.predict_survival_function([[-150.0]], times=[149, 150, 151])
    assert_allclose(survival, [[1, np.exp(-1), 0]], atol=1e-3)


@pytest.mark.parametrize("alpha", [0, 1e-9, 1, "auto"])
@pytest.mark.parametrize("constant", [0, 0.1, 1e9, [0.3, 0.1 + 0.2] * 30], ids=lambda c: str(c)[:5])
def test_a_constant_column_changes_nothing(alpha, constant):
    X, y, _ = tied_cohort()
    model = RidgeCox(alpha).fit(np.column_stack([X, np.broadcast_to(constant, 60)]), y)
    assert_allclose(model.coef_, [*RidgeCox(alpha).fit(X, y).coef_, 0], rtol=1e-7)


@pytest.mark.parametrize("alpha", [0, 2])
def test_duplicated_columns_share_their_effect(alpha):
    X, y, _ = tied_cohort()
    single = RidgeCox(alpha / 2).fit(X, y).coef_
    assert_allclose(RidgeCox(alpha).fit(np.tile(X, 2), y).coef_, np.tile(single, 2) / 2, rtol=1e-7)


def test_a_full_set_of_indicators_without_a_penalty():
    X, y, _ = tied_cohort()
    levels = np.eye(3)[X.argmax(axis=1)]
    full, reduced = RidgeCox(0).fit(levels, y), RidgeCox(0).fit(levels[:, 1:], y)
    assert_allclose(full.predict(levels), reduced.predict(levels[:, 1:]), atol=1e-8)


def test_a_column_that_varies_only_before_the_first_event_gets_no_effect():
    X, y, _ = tied_cohort()
    y["event"] &= y["time"] > 0
    model = RidgeCox(0).fit(np.column_stack([X, y["time"] == 0]), y)
    assert_allclose(model.coef_, [*RidgeCox(0).fit(X, y).coef_, 0], atol=1e-8)


def test_the_unpenalised_fit_ignores_the_scale_of_columns():
    X, y, _ = tied_cohort()
    scale = np.array([1e-12, 1, 1e12])
    assert_allclose(RidgeCox(0).fit(X * scale, y).coef_ * scale, RidgeCox(0).fit(X, y).coef_)


@pytest.mark.parametrize("n_columns", [3, 70])
@pytest.mark.parametrize("group", ["never has the event", "all fail first"])
def test_an_infinite_coefficient_warns_and_stays_finite(group, n_columns):
    X, y, _ = tied_cohort(400, n_columns)
    X[:, 1] = ~y["event"] & (X[:, 1] > 0) if group == "never has the event" else y["time"] == 0
    with pytest.warns(ConvergenceWarning, match="may be infinite.*positive alpha"):
        model = RidgeCox(0).fit(X, y)
    assert 10 < abs(model.coef_[1]) < 100
    assert_allclose(-model.log_likelihood_, loss(y, np.ones(400), model.predict(X)))


def test_the_corrected_inverse_maps_the_last_gradient_difference_to_its_step():
    memory, hessian = LimitedMemory(8), np.diag([1.0, 10, 100])
    for coef in np.array([[[3, 1, 2]], [[1, 2, -1]], [[0, 0, 0]], [[1, 1, 1]]], dtype=float):
        direction = memory.direction(coef, coef @ hessian, np.copy)
    assert_allclose(direction, [[-1, -1, -1]])


def test_a_step_orthogonal_to_its_gradient_difference_is_ignored():
    memory, gradient = LimitedMemory(8), np.array([[1, 1e-125, 1]])
    memory.direction(np.zeros((1, 3)), np.array([[1.0, 0, 0]]), np.copy)
    assert_allclose(memory.direction(np.array([[1, 1e-125, 0]]), gradient, np.copy), -gradient)


def test_running_out_of_steps_warns():
    X, y, _ = tied_cohort()
    with pytest.warns(ConvergenceWarning, match=r"alpha=1 did not converge. Raise max_iter"):
        assert RidgeCox(1, max_iter=1).fit(X, y).n_iter_ == 1


def test_a_looser_tol_takes_fewer_steps():
    X, y, _ = tied_cohort(300, 80)
    assert RidgeCox(1, tol=1e-2).fit(X, y).n_iter_ < RidgeCox(1).fit(X, y).n_iter_


def test_a_search_needs_few_products_for_all_its_folds(monkeypatch):
    X, y, _ = tied_cohort(1000)
    Z = RandomNonlinearProjection(150, random_state=0).fit_transform(X)
    shapes, forward = [], DenseColumns.forward
    monkeypatch.setattr(
        DenseColumns, "forward", lambda self, v: shapes.append(v.shape) or forward(self, v)
    )
    RidgeCox(np.geomspace(1e4, 1, 10)).fit(Z, y)
    assert 10 <= shapes.count((10, 150)) <= 50
