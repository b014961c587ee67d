import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.frozen import FrozenEstimator
from sksurv.linear_model import CoxPHSurvivalAnalysis

from skinterp import (
    CauseSpecific,
    FineGray,
    KaplanMeier,
    NeuralDiscreteSurvival,
    RecalibratedSurvival,
    RidgeCox,
    StackedSurvival,
    make_target,
)
from skinterp.exceptions import DataError
from skinterp.model_selection import SurvivalKFold
from tests._reference import TIMES, design

PREDICTOR = np.array([[2, 1, 1.5, 0, 1.5, 0.5, 1, 0]]).T
Y = make_target(np.arange(1, 9), [1, 1, 0, 1, 1, 0, 1, 0])


def proportional(n, seed, *, level=1.0, effect=1.0, n_columns=3):
    """Return X, y and the true survival at times 1 to 8."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, n_columns))
    rate = 0.1 * level * np.exp(effect * X[:, :3] @ [0.8, -0.6, 0.4])
    time, end = rng.exponential(1 / rate), rng.uniform(0, 25, n)
    truth = np.exp(-np.outer(rate, np.arange(1, 9)))
    return X, make_target(np.minimum(time, end), time <= end), truth


def test_a_case_worked_by_hand():
    cox = RidgeCox(0).fit(PREDICTOR, Y)
    cox.coef_ = np.ones(1)
    assert RecalibratedSurvival(FrozenEstimator(cox)).fit(PREDICTOR, Y).slope_ == pytest.approx(
        1.257338, abs=1e-6
    )
    level = RecalibratedSurvival(FrozenEstimator(cox), method="baseline").fit(PREDICTOR, Y)
    assert level.slope_ == 1
    assert 1 - level.predict_survival_function([[1]], times=5) == pytest.approx(0.5434405, abs=1e-7)


@pytest.mark.parametrize("model", [RidgeCox(), NeuralDiscreteSurvival(random_state=0)], ids=repr)
def test_a_model_is_moved_to_twice_the_hazard_and_half_the_effects(model):
    frozen = FrozenEstimator(model.fit(*proportional(2000, 0)[:2]))
    X, y, _ = proportional(2000, 1, level=2, effect=0.5)
    new, _, truth = proportional(500, 2, level=2, effect=0.5)

    def error(model):
        return np.abs(model.predict_survival_function(new, times=np.arange(1, 9)) - truth).mean()

    updated = RecalibratedSurvival(frozen).fit(X, y)
    level_only = RecalibratedSurvival(frozen, method="baseline").fit(X, y)
    assert updated.slope_ == pytest.approx(0.5, abs=0.08)
    assert error(updated) < 0.025 < error(level_only) < error(frozen)


def test_the_cross_fitted_slope_is_stratified_by_fold_and_shrinks_an_overfit():
    X, y, _ = proportional(150, 0, n_columns=30)
    model = RecalibratedSurvival(CoxPHSurvivalAnalysis(), cv=SurvivalKFold(3)).fit(X, y)
    folds = [
        (RidgeCox(0).fit(X[train], y[train]).predict(X[test]), y[test])
        for train, test in SurvivalKFold(3).split(X, y)
    ]

    def score(slope):
        total = 0.0
        for z, rows in folds:
            for i in np.flatnonzero(rows["event"]):
                others = z[rows["time"] >= rows["time"][i]]
                total += z[i] - np.average(others, weights=np.exp(slope * others))
        return total

    assert score(model.slope_) == pytest.approx(0, abs=1e-2)
    assert 0.2 < model.slope_ < 0.7


def a_moment_later(y):
    """Return another cohort, with the same risk sets."""
    later = y.copy()
    for field in {"time", "entry"} & set(y.dtype.names):
        later[field] += 0.25
    return later


@pytest.mark.parametrize("name", ["plain", "entry_weighted", "intervals"])
@pytest.mark.parametrize("wrap", [None, CauseSpecific, FineGray])
def test_an_unpenalised_model_is_calibrated_on_a_twin_of_its_cohort(name, wrap):
    X, y, weight = design(name, causes=wrap is not None)
    model = (RidgeCox(0) if wrap is None else wrap(RidgeCox(0))).fit(X, y, weight)
    again = RecalibratedSurvival(FrozenEstimator(model)).fit(X, a_moment_later(y), weight)
    by_cause = wrap is CauseSpecific and name != "intervals"
    assert again.slope_ == pytest.approx({"1": 1, "2": 1} if by_cause else 1, abs=1e-5)
    found, expected = (one.predict_survival_function(X[:5]) for one in (again, model))
    assert found.causes == expected.causes
    assert_allclose(found.incidence(np.add(TIMES, 0.25)), expected.incidence(TIMES), atol=1e-5)


def test_a_model_without_a_ranking_gets_the_cohorts_own_hazard():
    model = RecalibratedSurvival(KaplanMeier(), cv=2).fit(PREDICTOR, Y)
    assert model.slope_ == 1
    assert model.predict_cumulative_hazard_function([[0]], times=2) == pytest.approx(1 / 8 + 1 / 7)


def test_refusals():
    X, y, _ = design("plain", causes=True)
    single = FrozenEstimator(RidgeCox(1).fit(*design("plain")[:2]))
    with pytest.raises(ValueError, match="the model predicts one kind of event"):
        RecalibratedSurvival(single).fit(X, a_moment_later(y))
    with pytest.raises(ValueError, match="method must be one of"):
        RecalibratedSurvival(method="isotonic").fit(PREDICTOR, Y)


def test_sparse_and_dense_rows_give_one_slope():
    X, y, _ = proportional(150, 0, n_columns=12)
    X, y = X * (np.abs(X) > 0.7), make_target(np.ceil(y["time"]), y["event"])
    dense, packed = (RecalibratedSurvival(RidgeCox(1)).fit(x, y) for x in (X, sparse.csr_array(X)))
    assert packed.slope_ == pytest.approx(dense.slope_, rel=1e-6)


@pytest.mark.parametrize("method", ["slope", "baseline"])
def test_a_frozen_model_is_refused_on_its_training_rows(method):
    X, y, _ = proportional(300, 0)
    update = RecalibratedSurvival(FrozenEstimator(RidgeCox(0).fit(X[:200], y[:200])), method=method)
    for rows in slice(200), slice(199, 50, -1), slice(None):
        with pytest.raises(DataError, match=r"model to recalibrate is frozen.*without Frozen"):
            update.fit(X[rows], y[rows])
    assert update.fit(X[200:], y[200:]).slope_ == pytest.approx(1, abs=0.3)


def test_years_are_refused_for_a_model_of_days():
    X, y, _ = proportional(300, 0)
    days = RidgeCox(0).fit(X[:200], make_target(30 + 365 * y["time"][:200], y["event"][:200]))
    with pytest.raises(DataError, match=r"none of the 100 rows any risk.*in its unit"):
        RecalibratedSurvival(FrozenEstimator(days)).fit(X[200:], y[200:])


@pytest.mark.parametrize("model", [RidgeCox(0), CoxPHSurvivalAnalysis()])
def test_a_survival_that_rounds_to_zero_keeps_the_highest_risk(model):
    rng, happened = np.random.default_rng(0), np.ones(400, dtype=bool)
    x = rng.normal(size=(400, 1))
    old, new = (make_target(rng.exponential(np.exp(-b * x[:, 0])), happened) for b in (2, 0.5))
    recalibrated = RecalibratedSurvival(FrozenEstimator(model.fit(x, old))).fit(x, new)
    risk = recalibrated.predict_survival_function(np.arange(2.0, 9)[:, None]).incidence(0.2).ravel()
    assert (np.diff(risk) >= 0).all()
    assert risk[-1] > risk[0] + 0.2


def test_a_table_of_counts_has_the_slope_of_its_patients():
    rng = np.random.default_rng(0)
    X = rng.integers(3, size=(2000, 2))
    time = rng.exponential(6 * np.exp(-X @ [0.5, 0.3]))
    table = np.column_stack([X, np.ceil(time).clip(max=5), time < 5])
    cells, counts = np.unique(table, axis=0, return_counts=True)
    listed, counted = (
        RecalibratedSurvival(RidgeCox(0)).fit(rows[:, :2], make_target(*rows.T[2:]), weight).slope_
        for rows, weight in [(table, None), (cells, counts)]
    )
    assert counted == pytest.approx(listed)
    assert counted == pytest.approx(1, abs=0.02)


@pytest.mark.parametrize(
    "model",
    [RecalibratedSurvival(RidgeCox(0)), StackedSurvival([("a", RidgeCox(0)), ("b", RidgeCox(99))])],
)
def test_a_group_may_have_rows_without_weight(model):
    X, y, _ = proportional(300, 0)
    group, kept = np.arange(300) // 3, np.arange(300) % 4 > 0
    y = make_target(y["time"], y["event"], group=group)
    weighted = model.fit(X, y, 1.0 * kept).predict(X)
    dropped = make_target(y["time"][kept], y["event"][kept], group=group[kept])
    assert_allclose(weighted, model.fit(X[kept], dropped).predict(X))


def test_a_negative_slope_does_not_reverse_the_ranking():
    (X, y, _), (new, opposite, _) = proportional(200, 0), proportional(200, 1, effect=-0.5)
    model = RecalibratedSurvival(FrozenEstimator(RidgeCox(0).fit(X, y))).fit(new, opposite)
    assert model.slope_ == 0
    cohort = KaplanMeier().fit(new, opposite).predict_survival_function(new, times=[2, 8])
    assert_allclose(model.predict_survival_function(new, times=[2, 8]), cohort, atol=0.005)
