import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import config_context
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sksurv.linear_model import CoxPHSurvivalAnalysis

from skinterp import (
    InterpolatedSurvival,
    KaplanMeier,
    RidgeCox,
    load,
    make_target,
    save,
    tabular_pipeline,
)
from skinterp.metrics import make_survival_scorer
from tests._cohorts import simulate

VALUES, Y = simulate(200)
X = pd.DataFrame(VALUES).add_prefix("x").set_axis([f"p{i}" for i in range(200)])
WEIGHT = np.where(VALUES[:, 0] > 0, 5.0, 1.0)


@pytest.mark.parametrize(
    ("first", "name"),
    [(RidgeCox(1), "concordance"), (InterpolatedSurvival(RidgeCox(1)), "neg_integrated_brier")],
)
def test_a_search_that_swaps_the_model_scores_on_one_scale(first, name):
    grid = {"model": [KaplanMeier(), InterpolatedSurvival(RidgeCox(1))]}
    found, expected = (
        GridSearchCV(tabular_pipeline(first), grid, cv=2, scoring=scoring).fit(X, Y)
        for scoring in (None, make_survival_scorer(name))
    )
    assert found.best_index_ == 1
    assert_allclose(found.cv_results_["mean_test_score"], expected.cv_results_["mean_test_score"])
    assert clone(found.best_estimator_[1:]).scoring == name


@pytest.mark.parametrize("routing", [False, True])
def test_a_search_fits_and_scores_with_weights(routing):
    train, test = split = next(KFold(2).split(X))
    with config_context(enable_metadata_routing=routing):
        search = GridSearchCV(tabular_pipeline(RidgeCox()), {"model__alpha": [0]}, cv=[split])
        search.fit(X, Y, sample_weight=WEIGHT)
    bare = RidgeCox(0).fit(VALUES[train], Y[train], WEIGHT[train])
    assert search.best_score_ == pytest.approx(bare.score(VALUES[test], Y[test], WEIGHT[test]))
    assert search.best_score_ != pytest.approx(bare.score(VALUES[test], Y[test]))


def test_weights_reach_the_end_of_an_inner_pipeline():
    nested = tabular_pipeline(make_pipeline(StandardScaler(), RidgeCox(0))).fit(X, Y, WEIGHT)
    assert_allclose(nested.predict(X), RidgeCox(0).fit(X, Y, WEIGHT).predict(X), atol=1e-6)


def test_groups_do_not_reach_another_librarys_model():
    y = make_target(Y["time"], Y["event"], group=np.arange(200) // 2)
    grouped, plain = (tabular_pipeline(CoxPHSurvivalAnalysis()).fit(X, each) for each in (y, Y))
    assert grouped.score(X, y) == pytest.approx(plain[-1].score(plain[0].transform(X), Y))
    assert_array_equal(grouped.predict_survival_function(X[:2])[1].x, plain[-1].unique_times_)


def test_row_labels_pass_any_number_of_steps():
    pipeline = tabular_pipeline(RidgeCox(1))
    pipeline.steps.insert(1, ("scale", StandardScaler()))
    curves = pipeline.fit(X, Y).predict_survival_function(X[2::-1])
    assert list(curves.to_frame([1]).index) == ["p2", "p1", "p0"]
    hazards = pipeline.predict_cumulative_hazard_function(X[2::-1])
    assert_allclose(hazards([1]), -np.log(curves([1])))


def test_files_and_pickles_keep_the_score_and_the_labels(tmp_path):
    model = tabular_pipeline(InterpolatedSurvival(RidgeCox(1))).set_params(model=RidgeCox(1))
    save(model.fit(X, Y), tmp_path / "model.skops")
    for restored in (load(tmp_path / "model.skops"), pickle.loads(pickle.dumps(model))):
        assert restored.score(X, Y) == model.score(X, Y) < 0
        assert list(restored.predict_survival_function(X[:1]).to_frame([1]).index) == ["p0"]
