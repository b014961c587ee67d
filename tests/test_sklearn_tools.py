"""The estimators inside scikit-learn's searches, pipelines and diagnostics."""

import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import loguniform
from sklearn import config_context
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.experimental import enable_halving_search_cv  # noqa: F401
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import (
    GridSearchCV,
    HalvingGridSearchCV,
    HalvingRandomSearchCV,
    RandomizedSearchCV,
    cross_validate,
    learning_curve,
)
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from sklearn.utils import estimator_html_repr

from skinterp import InterpolatedSurvival, RidgeCox, predict_survival_function, tabular_pipeline
from skinterp.metrics import make_survival_scorer
from skinterp.model_selection import SurvivalKFold
from tests._cohorts import simulate

X, Y = simulate(240)
WEIGHT = np.where(X[:, 2] > 0, 3.0, 0.5)


@pytest.mark.parametrize("statement", ["import skinterp", "from skinterp import *"])
def test_importing_is_light(run_python, statement):
    loaded = run_python(f"import sys; {statement}; print(*sys.modules)").split()
    assert "sksurv" in loaded
    assert not {"torch", "matplotlib", "skops", "lifelines", "tqdm"} & set(loaded)


def test_parallel_searches_in_a_process_that_imports_only_skinterp_and_sklearn(run_python):
    printed = run_python("""
        from sklearn.model_selection import GridSearchCV
        from sklearn.pipeline import make_pipeline
        from sklearn.preprocessing import StandardScaler
        from skinterp import *
        from skinterp.datasets import make_nonlinear_survival
        from skinterp.metrics import make_survival_scorer
        from skinterp.model_selection import SurvivalKFold

        X, y = make_nonlinear_survival(300, random_state=0)
        for model in (
            NeuralDiscreteSurvival(n_estimators=2, max_epochs=5, random_state=0),
            RandomProjectionCox(20, cv=3, random_state=0),
        ):
            for estimator, prefix in (
                (InterpolatedSurvival(make_pipeline(StandardScaler(), model)), ""),
                (make_pipeline(StandardScaler(), InterpolatedSurvival(model)), "interpolatedsurvival__"),
            ):
                for scoring in (None, make_survival_scorer("neg_integrated_brier")):
                    grid = {prefix + "method": ["step_fwd", "spline"], prefix + "n_anchors": [3, 8]}
                    search = GridSearchCV(estimator, grid, scoring=scoring, cv=SurvivalKFold(3), n_jobs=2)
                    print(search.fit(X, y).cv_results_["mean_test_score"].tolist())
                    assert search.best_estimator_.predict_survival_function(X[:2])([9]).shape == (2, 1)
    """)  # noqa: E501
    scores = np.array([json.loads(line) for line in printed.splitlines()]).reshape(2, 4, 4)
    assert np.all((scores > -0.3) & (scores < 0))
    assert_allclose(scores, scores[:, :1].repeat(4, axis=1), atol=1e-12)


@pytest.mark.parametrize(
    ("search", "space", "options"),
    [
        (RandomizedSearchCV, loguniform(0.1, 1e5), {"n_iter": 6}),
        (HalvingGridSearchCV, [1e5, 1, 1e4], {"min_resources": 80}),
        (HalvingRandomSearchCV, [1e5, 1, 1e4], {"min_resources": 80}),
    ],
)
def test_other_searches_reject_a_crushing_penalty(search, space, options):
    model = InterpolatedSurvival(tabular_pipeline(RidgeCox()))
    grid = {"estimator__model__alpha": space}
    fitted = search(model, grid, cv=SurvivalKFold(3), random_state=0, **options).fit(X, Y)
    assert np.isfinite(fitted.cv_results_["mean_test_score"]).all()
    assert fitted.best_params_["estimator__model__alpha"] < 100
    assert predict_survival_function(fitted, X, times=[1, 2]).shape == (len(X), 2)


def test_learning_curve():
    model = InterpolatedSurvival(RidgeCox(1), n_anchors=8)
    _, _, test = learning_curve(model, X, Y, train_sizes=[0.1, 1.0], cv=SurvivalKFold(3))
    assert test[0].mean() < test[1].mean()


@pytest.mark.parametrize("routing", [False, True])
@pytest.mark.parametrize(
    "wrap",
    [
        lambda cox: cox,
        lambda cox: make_pipeline(StandardScaler(with_std=False), make_pipeline(cox)),
        lambda cox: GridSearchCV(make_pipeline(cox), {"ridgecox__alpha": [1]}, cv=2),
    ],
)
@pytest.mark.filterwarnings("ignore:The scoring.*does not support sample_weight")
@pytest.mark.filterwarnings("ignore:A search around a Pipeline fits with sample_weight")
def test_weights_reach_the_innermost_model(wrap, routing):
    expected = RidgeCox(1).fit(X, Y, WEIGHT).predict_survival_function(X, return_array=True)
    with config_context(enable_metadata_routing=routing):
        model = InterpolatedSurvival(wrap(RidgeCox(1))).fit(X, Y, sample_weight=WEIGHT)
        assert_allclose(model.predict_survival_function(X).values, expected, atol=1e-9)


def test_an_inner_search_around_a_plain_pipeline_scores_with_the_weights():
    bare = GridSearchCV(RidgeCox(), {"alpha": [1]}, cv=2).fit(X, Y, sample_weight=WEIGHT)
    search = GridSearchCV(make_pipeline(RidgeCox()), {"ridgecox__alpha": [1]}, cv=2)
    model = InterpolatedSurvival(search).fit(X, Y, sample_weight=WEIGHT)
    assert model.estimator_.best_score_ == bare.best_score_ != search.fit(X, Y).best_score_


@pytest.mark.parametrize("scoring", [None, make_survival_scorer("neg_integrated_brier")])
@pytest.mark.parametrize("inside", [True, False])
def test_routed_weights_reach_both_the_fit_and_the_score(inside, scoring):
    bare = InterpolatedSurvival(tabular_pipeline(RidgeCox(1)), n_anchors=4)
    folds = list(SurvivalKFold(2).split(X, Y))
    expected = [
        bare.fit(X[train], Y[train], WEIGHT[train]).score(X[test], Y[test], WEIGHT[test])
        for train, test in folds
    ]
    model = bare if inside else tabular_pipeline(InterpolatedSurvival(RidgeCox(1), n_anchors=4))
    with config_context(enable_metadata_routing=True):
        params = {"sample_weight": WEIGHT}
        result = cross_validate(model, X, Y, cv=folds, scoring=scoring, params=params)
    assert_allclose(result["test_score"], expected)


def test_feature_names_are_kept_and_checked():
    table = pd.DataFrame(X, columns=["age", "dose", "size"])
    model = InterpolatedSurvival(tabular_pipeline(RidgeCox(1))).fit(table, Y)
    assert_array_equal(model.feature_names_in_, table.columns)
    assert_array_equal(model.predict(table[["dose", "age", "size"]]), model.predict(table))
    with pytest.raises(ValueError, match="unseen at fit time"):
        model.predict(table.rename(columns={"age": "years"}))


def test_the_notebook_diagram_shows_the_parts():
    page = estimator_html_repr(InterpolatedSurvival(tabular_pipeline(RidgeCox(1))).fit(X, Y))
    assert all(name in page for name in ("InterpolatedSurvival", "TablePreparer", "RidgeCox"))


def test_curves_come_through_every_wrapper():
    steps = [("skip", "passthrough"), ("double", FunctionTransformer(lambda a: 2 * a))]
    search = GridSearchCV(Pipeline([*steps, ("cox", RidgeCox())]), {"cox__alpha": [3]}, cv=2)
    with pytest.raises(NotFittedError):
        predict_survival_function(search, X)
    nested = make_pipeline(FunctionTransformer(), FrozenEstimator(search.fit(X, Y)))
    expected = RidgeCox(3).fit(2 * X, Y).predict_survival_function(2 * X, times=[9, 2])
    assert_array_equal(predict_survival_function(nested, X, times=[9, 2]), expected)
    with pytest.raises(ValueError, match="refit=False"):
        predict_survival_function(clone(search).set_params(refit=False).fit(X, Y), X)
