import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.dummy import DummyClassifier
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC

from skinterp import (
    AalenJohansen,
    ClassifierSurvival,
    InterpolatedSurvival,
    KaplanMeier,
    compare,
    load,
    make_target,
    save,
    tabular_pipeline,
)
from skinterp.exceptions import DataError
from skinterp.trees import HistogramBoosting


def cohort(n_rows, *, entry=False, causes=False, whole=False, seed=0):
    """Return rows, their outcome, and their rate of events of any cause."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, 3))
    rates = np.exp(np.column_stack([0.6 * X[:, 0], -0.5 * X[:, 1] - 0.5])[:, : 1 + causes])
    latent = rng.exponential(1 / rates)
    start = rng.uniform(0, 0.6, n_rows) * (rng.random(n_rows) < 0.7) * entry
    censoring = np.minimum(start + rng.exponential(1.5, n_rows), 2.5)
    time = np.minimum(latent.min(axis=1), censoring)
    code, seen = (1 + latent.argmin(axis=1)) * (time < censoring), time > start
    fields = {"entry": start[seen]} if entry else {}
    fields |= {"causes": [1, 2], "censored_value": 0} if causes else {}
    time = np.floor(4 * time) if whole else time
    return X[seen], make_target(time[seen], code[seen], **fields), rates[seen]


@pytest.mark.parametrize("kind", [{}, {"entry": True}, {"whole": True}], ids=str)
@pytest.mark.parametrize("anchors", ["quantile", "uniform"])
def test_without_covariates_it_is_exactly_kaplan_meier(kind, anchors):
    X, y, _ = cohort(400, **kind)
    weight = np.random.default_rng(0).uniform(0.2, 3, len(y))
    model = ClassifierSurvival(DummyClassifier(), n_anchors=4, anchors=anchors).fit(X, y, weight)
    times = model.unique_times_
    expected = KaplanMeier().fit(X, y, weight).predict_survival_function(X[:1], times=times)
    assert_allclose(model.predict_survival_function(X[:1], times=times), expected, atol=1e-9)


@pytest.mark.parametrize("entry", [False, True])
@pytest.mark.parametrize(
    "classifier",
    [
        make_pipeline(StandardScaler(), LogisticRegression()),
        LogisticRegression(class_weight="balanced"),
        LinearDiscriminantAnalysis(),
    ],
    ids=["pipeline", "balanced", "without weights"],
)
def test_a_linear_classifier_recovers_a_linear_truth(classifier, entry):
    X, y, rate = cohort(6000, entry=entry)
    model, times = ClassifierSurvival(classifier).fit(X, y), np.array([0.2, 0.5, 1])
    survival = model.predict_survival_function(X, times=times)
    assert np.abs(survival - np.exp(-rate * times)).mean() < 0.02


def test_causes_are_classes_and_one_without_events_has_no_incidence():
    X, y, rates = cohort(6000, causes=True)
    code = y["cause:1"] + 2 * y["cause:2"]
    y = make_target(y["time"], code, causes=[1, 3, 2], censored_value=0)
    curves = ClassifierSurvival(LogisticRegression()).fit(X, y).predict_survival_function(X)
    cohort_curves = AalenJohansen().fit(X, y).predict_survival_function(X[:1])
    total = rates.sum(axis=1)
    for cause, rate in zip((1, 2), rates.T, strict=True):
        found = curves.incidence(0.5, cause=cause)[:, 0]
        assert np.abs(found - rate / total * -np.expm1(-total / 2)).mean() < 0.015
        assert found.mean() == pytest.approx(cohort_curves.incidence(0.5, cause=cause), abs=0.005)
    assert not curves.incidence(1, cause=3).any()


@pytest.mark.parametrize("classifier", [None, LinearDiscriminantAnalysis()])
def test_a_table_of_counts_is_learnt(classifier):
    y = make_target([1, 2, 1, 2], [1, 0, 1, 0])
    model = ClassifierSurvival(classifier, random_state=0)
    model.fit([[0], [0], [1], [1]], y, [180, 820, 330, 670])
    assert_allclose(model.predict_survival_function([[0], [1]])(1).ravel(), [0.82, 0.67], atol=0.02)


def test_the_default_finds_an_interaction_and_nothing_in_noise():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(2000, 3))
    rate = np.where((X[:, 0] > 0) & (X[:, 1] > 0), 3.0, 0.7)
    time = rng.exponential(1 / rate)
    y = make_target(np.minimum(time, 2), time < 2)
    model = ClassifierSurvival(random_state=0)
    assert (
        np.abs(model.fit(X, y).predict_survival_function(X)(0.5).T - np.exp(-rate / 2)).mean()
        < 0.06
    )
    assert model.fit(rng.permutation(X), y).predict_survival_function(X)(0.5).std() < 0.05


def test_the_default_finds_the_one_column_of_a_wide_table():
    X, y, _ = cohort(400)
    X = np.hstack([np.random.default_rng(1).normal(size=(400, 500)), X])
    risk = ClassifierSurvival(n_anchors=3, random_state=0).fit(X[:300], y[:300]).predict(X[300:])
    assert np.corrcoef(risk, X[300:].T)[0, 1:].argmax() == 500


@pytest.mark.parametrize("n_classes", [2, 3])
def test_the_copied_trees_are_scikit_learns(n_classes):
    rng = np.random.default_rng(0)
    X, weight = rng.normal(size=(600, 3)).clip(-1.5, 1.5).round(1), rng.random(600)
    y = (X[:, 0] + rng.normal(size=600)).clip(0, n_classes - 1).round().astype(int)
    ours = HistogramBoosting(random_state=0).fit(X, y, weight, np.arange(600) < 150)
    theirs = HistGradientBoostingClassifier(
        max_iter=ours.n_iter_,
        random_state=0,
        max_leaf_nodes=6,
        min_samples_leaf=40,
        l2_regularization=10,
        max_features=0.5,
    )
    assert_allclose(ours.predict_proba(X), theirs.fit(X, y, weight).predict_proba(X), atol=1e-12)


def test_a_search_and_a_comparison_on_a_raw_frame(gbsg2, tmp_path):
    X, y = gbsg2
    model = tabular_pipeline(InterpolatedSurvival(ClassifierSurvival(LogisticRegression())))
    grid = {
        "model__method": ["step_fwd", "linear"],
        "model__n_anchors": [2, 6],
        "model__estimator__classifier__C": [0.1],
    }
    best = GridSearchCV(model, grid, cv=2, error_score="raise").fit(X, y).best_estimator_
    assert (best[-1].method, len(best[-1].estimator_.anchors_)) == ("linear", 6)
    save(best, tmp_path / "model")
    assert_allclose(load(tmp_path / "model").predict(X), best.predict(X))
    scores = compare({"classifier": best}, X, y, cv=2, baselines=False, random_state=0).scores
    assert scores.loc["classifier", "concordance"] > 0.6


def test_predictions_are_made_in_blocks():
    class Watched(LogisticRegression):
        largest = 0

        def predict_proba(self, X):
            Watched.largest = max(Watched.largest, X.size)
            return super().predict_proba(X)

    X, y, _ = cohort(200)
    model = ClassifierSurvival(Watched()).fit(X, y)
    assert_allclose(model.predict(np.tile(X, (100, 1)))[-200:], model.predict(X))
    assert Watched.largest < 300_000


def test_the_seed_reaches_the_classifier():
    X, y, _ = cohort(100)
    model = ClassifierSurvival(RandomForestClassifier(2), random_state=0)
    assert_allclose(model.fit(X, y).predict(X), model.fit(X, y).predict(X))


@pytest.mark.parametrize("classifier", [LinearSVC(), LogisticRegression, "forest"])
def test_what_gives_no_probabilities_is_refused(classifier):
    with pytest.raises(ValueError, match="predict_proba"):
        ClassifierSurvival(classifier).fit(*cohort(50)[:2])


def test_too_many_person_periods_are_refused():
    with pytest.raises(DataError, match=r"2,000 rows x 6,000 intervals.*10,000,000"):
        ClassifierSurvival(n_anchors=6000, anchors="uniform").fit(*cohort(2000)[:2])
