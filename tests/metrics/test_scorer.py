import pickle
import warnings

import numpy as np
import pytest
import sklearn
from numpy.testing import assert_allclose
from sklearn.inspection import permutation_importance
from sklearn.model_selection import GridSearchCV, KFold, RepeatedKFold, cross_validate
from sksurv.datasets import load_gbsg2, load_veterans_lung_cancer, load_whas500
from sksurv.linear_model import IPCRidge
from sksurv.svm import FastSurvivalSVM

from skinterp import RidgeCox, make_target, metrics, tabular_pipeline
from skinterp.exceptions import EvaluationWindowWarning
from skinterp.metrics import make_survival_scorer

NAMES = ["concordance", "concordance_ipcw", "neg_integrated_brier", "cumulative_auc"]


def scorers(times=None):
    return {name: make_survival_scorer(name, times=times) for name in NAMES}


def by_hand(model, X, y, times, weight=None):
    curves, risk, weights = (
        model.predict_survival_function(X),
        model.predict(X),
        {"sample_weight": weight},
    )
    return [
        metrics.concordance_index(y, risk, **weights),
        metrics.concordance_index_ipcw(y, risk, tau=max(times), **weights),
        -metrics.integrated_brier_score(y, curves, times, **weights),
        metrics.cumulative_dynamic_auc(y, curves, times, **weights)[1],
    ]


def censored_on_one_day():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(120, 3))
    time = rng.exponential(np.exp(-X[:, 0]))
    end = np.sort(time)[17]
    return X, make_target(np.ceil(np.minimum(time / end, 1) * 365), time <= end)


def test_scorers_equal_the_metrics_after_pickling(cohort):
    model = RidgeCox(1).fit(*cohort)
    found = [
        scorer(model, *cohort)
        for scorer in pickle.loads(pickle.dumps(scorers([30, 5, 20]))).values()
    ]
    assert_allclose(found, by_hand(model, *cohort, [5, 20, 30]))
    default = metrics.integrated_brier_score(cohort[1], model.predict_survival_function(cohort[0]))
    assert make_survival_scorer("neg_integrated_brier")(model, *cohort) == -default


@pytest.mark.parametrize("routing", [False, True])
def test_weights_reach_every_scorer_of_a_dict(cohort, routing):
    X, y = cohort
    weight, train, test = np.random.default_rng(0).random(len(y)), np.arange(60), np.arange(60, 120)
    with sklearn.config_context(enable_metadata_routing=routing):
        model = RidgeCox().set_fit_request(sample_weight=True) if routing else RidgeCox()
        search = GridSearchCV(
            model, {"alpha": [1]}, scoring=scorers([5, 30]), refit=False, cv=[(train, test)]
        )
        results = search.fit(X, y, sample_weight=weight).cv_results_
    fitted = RidgeCox(1).fit(X[train], y[train], weight[train])
    expected = by_hand(fitted, X[test], y[test], [5, 30], weight[test])
    assert_allclose([results[f"mean_test_{name}"][0] for name in NAMES], expected)


def test_a_scorer_can_decline_routed_weights(cohort):
    X, y = cohort
    scorer = make_survival_scorer("concordance").set_score_request(sample_weight=False)
    weight, rows = np.random.default_rng(0).random(len(y)), np.arange(len(y))
    with sklearn.config_context(enable_metadata_routing=True):
        model = RidgeCox(1).set_fit_request(sample_weight=True)
        done = cross_validate(
            model, X, y, scoring=scorer, cv=[(rows, rows)], params={"sample_weight": weight}
        )
    assert done["test_score"][0] == RidgeCox(1).fit(X, y, weight).score(X, y)


@pytest.mark.parametrize(
    "load", [load_whas500, load_veterans_lung_cancer, load_gbsg2, censored_on_one_day]
)
def test_no_fold_is_lost(load):
    X, y = load()
    X = tabular_pipeline(None)["prepare"].fit_transform(X)
    wide = np.linspace(0, y[y.dtype.names[1]].max(), 12)
    scoring = scorers() | {f"wide {name}": scorer for name, scorer in scorers(wide).items()}
    cv = RepeatedKFold(n_splits=5, n_repeats=10, random_state=0)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", EvaluationWindowWarning)
        done = cross_validate(RidgeCox(10), X, y, scoring=scoring, cv=cv, error_score="raise")
    scores = np.abs([done[f"test_{name}"] for name in scoring])
    assert scores.shape == (8, 50)
    assert np.all((scores >= 0) & (scores <= 1))


def test_the_window_is_narrowed_with_a_warning(cohort):
    X, y = cohort[0][:5], make_target([2, 3, 5, 8, 9], [1, 1, 0, 1, 0])
    model = RidgeCox(1).fit(*cohort)
    curves = model.predict_survival_function(X)
    with pytest.warns(EvaluationWindowWarning, match="narrowed to 1 to 8"):
        found = make_survival_scorer("neg_integrated_brier", times=[1, 4, 50])(model, X, y)
    assert found == -metrics.integrated_brier_score(y, curves, [1, 4, 8])
    with pytest.warns(EvaluationWindowWarning, match="narrowed to 2 to 8"):
        found = make_survival_scorer("cumulative_auc", times=[1, 4, 50])(model, X, y)
    assert found == metrics.cumulative_dynamic_auc(y, curves, [2, 4, 8])[1]


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("time", [[4, 9, 20], [7, 7, 7], [7]])
def test_a_fold_without_events_still_gets_a_score(cohort, name, time):
    X, y = cohort[0][: len(time)], make_target(time, [False] * len(time))
    with pytest.warns(EvaluationWindowWarning):
        score = make_survival_scorer(name)(RidgeCox(1).fit(*cohort), X, y)
    assert -1 < score <= 0 if name == "neg_integrated_brier" else score == 0.5


def test_tiny_uncensored_data_are_scored_quietly(cohort):
    X, y = cohort[0][:10], make_target([1, 2] * 5, [True] * 10)
    model = RidgeCox(1).fit(X, y)
    assert all(np.isfinite(scorer(model, X, y)) for scorer in scorers().values())


@pytest.mark.parametrize("model", [FastSurvivalSVM(max_iter=200), IPCRidge()])
def test_models_without_curves_are_ranked_the_right_way_round(cohort, model):
    model.fit(*cohort)
    for name in ("concordance", "cumulative_auc"):
        assert make_survival_scorer(name)(model, *cohort) > 0.7
    with pytest.raises(ValueError, match="cannot give survival curves"):
        make_survival_scorer("neg_integrated_brier")(model, *cohort)


def test_permutation_importance_by_original_column(gbsg2):
    X, y = gbsg2
    search = GridSearchCV(tabular_pipeline(RidgeCox()), {"model__alpha": [10]}, cv=KFold(2)).fit(
        X, y
    )
    found = permutation_importance(
        search, X, y, scoring=scorers([365, 1000]), n_repeats=1, random_state=0
    )
    for name in NAMES:
        importance = dict(zip(X.columns, found[name].importances_mean, strict=True))
        assert importance["pnodes"] > 3 * abs(importance["estrec"])


def test_an_unknown_name_lists_the_known_ones():
    with pytest.raises(ValueError, match="neg_integrated_brier"):
        make_survival_scorer("brier")


def test_events_only_at_the_very_end_give_no_perfect_score(cohort):
    X, y = cohort
    model, at_once = RidgeCox(1).fit(X, y), make_target(np.full(len(y), 20), y["event"])
    with pytest.raises(ValueError, match="no event at a usable time"):
        metrics.integrated_brier_score(at_once, model.predict_survival_function(X))
    with pytest.warns(EvaluationWindowWarning, match="no event before the end"):
        assert np.isfinite(make_survival_scorer("neg_integrated_brier")(model, X, at_once))
