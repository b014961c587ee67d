import numpy as np
import pytest
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import GridSearchCV

from skinterp import FineGray, RidgeCox, SurvivalForest, make_target
from skinterp._checks import check_outcome
from skinterp.metrics import brier_score, concordance_index
from skinterp.model_selection import optimism
from skinterp.model_selection._resamples import Resamples
from tests._reference import design


def test_it_is_harrells_loop_around_the_whole_search(cohort):
    X, y = cohort
    search = GridSearchCV(RidgeCox(), {"alpha": [3.0]}, cv=2)
    table = optimism(search, X, y, horizon=20, n_resamples=4, random_state=0)

    def scores(model, rows):
        curves = model.predict_survival_function(X[rows])
        return np.array([model.score(X[rows], y[rows]), brier_score(y[rows], curves, 20)[0]])

    gaps = []
    for _, _, (rows, _) in Resamples(X, check_outcome(y), None, 4, 0):
        model = RidgeCox(3.0).fit(X[rows], y[rows])
        gaps.append(scores(model, rows) - scores(model, slice(None)))
    apparent, gap = scores(RidgeCox(3.0).fit(X, y), slice(None)), np.mean(gaps, axis=0)
    expected = np.column_stack([apparent, gap, apparent - gap])
    assert table.loc[["concordance", "brier"]].to_numpy() == pytest.approx(expected)
    assert table.columns.tolist() == ["apparent", "optimism", "corrected"]
    facts = {"horizon": 20, "n_resamples": 4, "n_failed": 0, "censoring": "marginal"}
    assert table.attrs == facts | {"method": "harrell"}


@pytest.mark.parametrize("model", [RidgeCox(0), SurvivalForest(20)], ids=["Cox", "forest"])
@pytest.mark.parametrize("dropout", [0, 1], ids=["at random", "of the sick"])
def test_censoring_weights_follow_dropout_and_not_what_a_model_memorised(model, dropout):
    rng = np.random.default_rng(1)
    X = rng.normal(size=(2000, 4))
    time, left = rng.exponential([[4], [5]], (2, 2000)) * np.exp(-np.outer([1, dropout], X[:, 0]))
    y = make_target(np.minimum(time, left), time < left)
    options = {"horizon": 3, "times": [3], "n_resamples": 3, "random_state": 0}
    table = optimism(model, X, y, **options)
    assert table.attrs["censoring"] == ("conditional" if dropout else "marginal")
    assert table.loc["observed_over_expected", "corrected"] == pytest.approx(1, abs=0.06)
    if dropout:
        marginal = optimism(model, X, y, censoring="marginal", **options)
        assert (table - marginal).loc["observed_over_expected", "corrected"] > 0.05


def test_most_of_the_concordance_of_noise_is_removed():
    rng = np.random.default_rng(0)
    y = make_target(rng.exponential(size=200), rng.random(200) < 0.6)
    table = optimism(RidgeCox(0), rng.normal(size=(200, 15)), y, n_resamples=30, random_state=0)
    apparent, _, corrected = table.loc["concordance"] - 0.5
    assert apparent > 0.07
    assert corrected < apparent / 2
    # A resample's coefficients are the cohort's plus as much noise again, so half of them holds.
    assert table.loc["hazard_slope", "optimism"] == pytest.approx(0.5, abs=0.15)


@pytest.mark.parametrize(
    ("model", "n_columns", "copies"),
    [(SurvivalForest(20), 10, 1), (SurvivalForest(20), 10, 2), (RidgeCox(10), 400, 1)],
    ids=["forest", "every row twice", "wide Cox"],
)
def test_a_model_that_memorises_noise_is_scored_out_of_bag(model, n_columns, copies):
    rng = np.random.default_rng(0)
    X, y = (
        rng.normal(size=(300, n_columns)),
        make_target(rng.exponential(size=300), rng.random(300) < 0.6),
    )
    table = optimism(
        model, X.repeat(copies, axis=0), y.repeat(copies), n_resamples=10, random_state=0
    )
    assert table.attrs["method"] == "out_of_bag"
    assert table.loc["concordance", "apparent"] > 0.65
    assert table.loc["concordance", "corrected"] == pytest.approx(0.5, abs=0.05)


def test_equal_rows_of_different_people_are_each_left_out_as_often_as_any():
    y = check_outcome(make_target(np.arange(3000) % 3 + 1, np.arange(3000) % 2))
    for _, _, (_, left_out) in Resamples(np.zeros((3000, 1)), y, None, 2, 0):
        assert np.bincount(left_out % 6) / 500 == pytest.approx(np.exp(-1), abs=0.06)


def test_a_fine_gray_model_is_judged_on_its_own_cause():
    X, y, _ = design("plain", causes=True)
    model = FineGray(RidgeCox(1), cause=2)
    table = optimism(model, X, y, n_resamples=2, random_state=0)
    expected = concordance_index(y, model.fit(X, y).predict(X), cause=2)
    assert table.loc["concordance", "apparent"] == pytest.approx(expected)


def test_rows_of_subjects_have_a_concordance_only():
    X, y, _ = design("intervals")
    table = optimism(RidgeCox(1), X, y, n_resamples=3, random_state=0)
    assert table.index.tolist() == ["concordance"]
    assert abs(table.loc["concordance", "optimism"]) < 0.08


def test_refusals(cohort):
    with pytest.raises(ValueError, match="frozen"):
        optimism(FrozenEstimator(RidgeCox(1).fit(*cohort)), *cohort)
    with pytest.raises(ValueError, match="one group"):
        optimism(RidgeCox(1), *cohort, groups=np.zeros(120))
    with pytest.raises(ValueError, match="n_resamples must be"):
        optimism(RidgeCox(1), *cohort, n_resamples=0)
    with pytest.raises(ValueError, match=r"n_resamples must be an integer in \[2, 100000\]"):
        optimism(RidgeCox(1), *cohort, n_resamples=10**9)
