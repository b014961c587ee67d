import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import model_selection as selection
from sklearn.exceptions import ConvergenceWarning

from skinterp import RidgeCox, make_target
from skinterp.model_selection import SurvivalKFold
from tests.cox._oracles import loss, tied_cohort

ALPHAS = [100, 3, 0.1]


def fold_scores(model):
    return np.array([v for key, v in model.cv_results_.items() if key.startswith("split")])


def literal_scores(X, y, weight, splits, alphas, ties="auto"):
    def score(train, test, alpha):
        risk = RidgeCox(alpha, ties=ties).fit(X[train], y[train], weight[train]).predict(X)
        whole = np.concatenate([train, test])
        return np.subtract(*(loss(y[r], weight[r], risk[r], ties) for r in (train, whole)))

    return [[score(train, test, alpha) for alpha in alphas] for train, test in splits]


@pytest.mark.parametrize("ties", ["breslow", "auto"])
@pytest.mark.parametrize("n_columns", [3, 80])
def test_scores_are_those_of_separate_fits(n_columns, ties):
    X, y, weight = tied_cohort(n_columns=n_columns)
    # Copies of a row land in different folds, and some rows have no weight.
    X[40:], y[40:], weight[::7] = X[:20], y[:20], 0
    splits = list(selection.KFold(4, shuffle=True, random_state=0).split(X))
    model = RidgeCox(ALPHAS, ties=ties, cv=splits, tol=1e-12).fit(X, y, weight)
    expected = literal_scores(X, y, weight, splits, ALPHAS, ties)
    assert_allclose(fold_scores(model), expected, rtol=1e-4)
    assert_allclose(model.cv_results_["mean_test_score"], np.mean(expected, axis=0), rtol=1e-4)
    assert model.alpha_ == ALPHAS[np.mean(expected, axis=0).argmax()]
    assert_allclose(
        model.coef_, RidgeCox(model.alpha_, ties=ties).fit(X, y, weight).coef_, atol=1e-6
    )


@pytest.mark.parametrize(
    "cv",
    [
        selection.KFold(3),
        selection.LeaveOneOut(),
        selection.PredefinedSplit(np.arange(30) % 3 - 1),
        selection.RepeatedStratifiedKFold(n_splits=2, n_repeats=2, random_state=0),
        selection.ShuffleSplit(1, train_size=0.5, test_size=0.2, random_state=0),
        selection.StratifiedKFold(3),
        selection.StratifiedShuffleSplit(2, random_state=0),
        selection.TimeSeriesSplit(2),
        SurvivalKFold(3),
    ],
    ids=lambda cv: type(cv).__name__,
)
def test_any_splitter(cv):
    X, y, weight = tied_cohort(30)
    splits = cv.split(X, y if isinstance(cv, SurvivalKFold) else y["event"])
    expected = literal_scores(X, y, weight, splits, [3])
    assert_allclose(fold_scores(RidgeCox([3], cv=cv).fit(X, y, weight)), expected, atol=0.01)


def test_group_splitters_are_passed_as_a_list():
    X, y, _ = tied_cohort()
    with pytest.raises(ValueError, match=r"cv=list\(splitter.split\(X, y, groups\)\)"):
        RidgeCox(cv=selection.GroupKFold(3)).fit(X, y)
    splits = list(selection.GroupKFold(3).split(X, y, np.arange(60) // 5))
    assert len(fold_scores(RidgeCox(cv=splits).fit(X, y))) == 3


@pytest.mark.parametrize(
    ("cv", "message"),
    [
        ([], "gave no split"),
        ([([0, 1], [60])], "could not split the 60 rows"),
        ([(np.arange(60), [])], "holds out no row"),
    ],
)
def test_unusable_splits_are_refused(cv, message):
    X, y, _ = tied_cohort()
    with pytest.raises(ValueError, match=message):
        RidgeCox(cv=cv).fit(X, y)


def test_an_integer_assigns_events_then_censored_rows_by_time():
    X, y, weight = tied_cohort(30)
    y["time"] = np.random.default_rng(0).permutation(30)
    fold = np.argsort(np.lexsort((y["time"], ~y["event"]))) % 4
    expected = literal_scores(X, y, weight, selection.PredefinedSplit(fold).split(), [3])
    assert_allclose(fold_scores(RidgeCox([3], cv=4).fit(X, y, weight)), expected, atol=0.01)


def registry(n_rows=20_000):
    """Two binary features and follow-up in whole years, so that few rows are distinct."""
    rng = np.random.default_rng(0)
    X = rng.integers(2, size=(n_rows, 2))
    years = np.ceil(rng.exponential(5 * np.exp(-X @ [0.4, -0.3])))
    return X, make_target(years.clip(max=5), years <= 5)


@pytest.mark.parametrize("ties", ["breslow", "auto"])
@pytest.mark.parametrize("weight", [None, 0.37])
def test_a_large_cohort_of_few_distinct_rows_keeps_its_effects(weight, ties):
    X, y = registry()
    tuned, classical = (RidgeCox(alpha, ties=ties).fit(X, y, weight) for alpha in ("auto", 0))
    assert_allclose(tuned.coef_, classical.coef_, rtol=0.02)


def test_a_table_of_counts_is_folded_as_its_subjects():
    X, y = registry(300)
    table = np.column_stack([~y["event"], y["time"], X])
    cells, rows, count = np.unique(table, axis=0, return_index=True, return_counts=True)
    assert len(cells) < 30
    subjects = np.repeat(rows, count)
    splits = selection.PredefinedSplit(np.arange(300) % 4).split()
    expected = literal_scores(X[subjects], y[subjects], np.ones(300), splits, [3])
    for model in RidgeCox([3], cv=4).fit(X, y), RidgeCox([3], cv=4).fit(X[rows], y[rows], count):
        assert_allclose(fold_scores(model), expected, atol=0.01)


def test_copies_of_one_subject_stay_in_one_fold():
    X, y, _ = tied_cohort(n_columns=30)
    # Breslow's rule alone gives a cohort and ten copies of it the same fit.
    copied = RidgeCox(ties="breslow").fit(np.tile(X, (10, 1)), np.tile(y, 10))
    assert_allclose(copied.coef_, RidgeCox(ties="breslow").fit(X, y).coef_, atol=1e-8)


@pytest.mark.parametrize(("n_events", "n_folds"), [(1, 2), (3, 3), (20, 10)])
def test_folds_are_capped_at_the_events(n_events, n_folds):
    X, y, _ = tied_cohort()
    y["event"] = np.arange(60) < n_events
    assert len(fold_scores(RidgeCox().fit(X, y))) == n_folds


def test_a_sequence_is_tried_whole_and_may_hold_zero():
    X, y, weight = tied_cohort()
    X = np.column_stack([X, X[:, 0]])
    splits = list(selection.KFold(3).split(X))
    model = RidgeCox([1e4, 0, 1e6, 1e4], cv=splits).fit(X, y, weight)
    assert_array_equal(model.cv_results_["alpha"], [1e6, 1e4, 0])
    expected = literal_scores(X, y, weight, splits, [1e6, 1e4, 0])
    assert_allclose(fold_scores(model), expected, atol=0.02)
    assert model.alpha_ == 0
    assert_allclose(model.coef_, RidgeCox(0).fit(X, y, weight).coef_, atol=1e-8)


def test_a_number_is_not_searched():
    X, y, _ = tied_cohort()
    model = RidgeCox().fit(X, y).set_params(alpha=7).fit(X, y)
    assert (model.alpha_, model.cv_results_) == (7, None)


@pytest.mark.parametrize("shape", [(300, 3), (300, 40), (80, 200), (3000, 30)], ids=str)
def test_auto_finds_what_a_wide_grid_finds(shape):
    X, y, _ = tied_cohort(*shape)
    auto, grid = RidgeCox().fit(X, y), RidgeCox(np.geomspace(1e5, 1, 31)).fit(X, y)
    assert auto.cv_results_["alpha"].min() < auto.alpha_ < auto.cv_results_["alpha"].max()
    assert 1 / 2.2 < auto.alpha_ / grid.alpha_ < 2.2


def test_auto_follows_the_scale_of_columns_and_weights():
    X, y, weight = tied_cohort()
    plain, scaled = RidgeCox().fit(X, y, weight), RidgeCox().fit(X * 1e6, y, weight * 1e-3)
    assert scaled.alpha_ == pytest.approx(plain.alpha_ * 1e9)
    assert_allclose(scaled.predict(X * 1e6), plain.predict(X), atol=1e-8)


def test_auto_reaches_a_signal_on_a_small_scale():
    X, y, _ = tied_cohort(300)
    X[:, 0] *= 1e-6
    assert RidgeCox().fit(X, y).score(X, y) > 0.7


def test_auto_shrinks_noise_hard():
    X, y, _ = tied_cohort(100, 61)
    assert RidgeCox().fit(X[:, 1:], y).predict(X[:, 1:]).std() < 0.2


def test_the_larger_penalty_wins_a_tie():
    y = make_target([1, 2, 3, 4], [1, 1, 1, 0])
    assert RidgeCox([1, 10, 5]).fit(np.ones((4, 1)), y).alpha_ == 10


def test_a_fold_that_did_not_converge_is_reported():
    X, y, _ = tied_cohort(30, 40)
    with pytest.warns(ConvergenceWarning, match="A fold of the search at alpha=0 "):
        model = RidgeCox([0, 10]).fit(X, y)
    assert_array_equal(model.cv_results_["converged"], [True, False])


def test_a_table_of_counts_keeps_its_effect_when_a_count_is_not_whole():
    X, y = [[0], [0], [1], [1]], make_target([1, 2, 1, 2], [1, 0, 1, 0])
    counts = np.array([1800.5, 8200, 3300, 6700])
    tuned, classical = (RidgeCox(alpha).fit(X, y, counts) for alpha in ("auto", 0))
    assert_allclose(tuned.coef_, classical.coef_, rtol=0.02)
