"""The group of an outcome is respected by every fit, and hidden from other libraries."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.model_selection import GridSearchCV, KFold, cross_val_score
from sksurv.linear_model import CoxPHSurvivalAnalysis

from skinterp import (
    CauseSpecific,
    InterpolatedSurvival,
    KaplanMeier,
    RecalibratedSurvival,
    RidgeCox,
    SurvivalForest,
    compare,
    make_target,
    tabular_pipeline,
)
from skinterp.exceptions import DataError, EvaluationWindowWarning
from skinterp.model_selection import SurvivalKFold, cross_val_predict_survival

# Two eyes of 200 patients, with like features and like outcomes that have nothing in common.
RNG = np.random.default_rng(0)
PATIENT = np.tile([f"P{number}" for number in range(200)], 2)
X = np.tile(RNG.normal(size=(200, 4)), (2, 1)) + RNG.normal(0, 0.01, (400, 4))
TIME = np.tile(RNG.exponential(size=200), 2) * RNG.uniform(1, 1.01, 400)
EVENT = np.tile(RNG.random(200) < 0.7, 2)
Y = make_target(TIME, EVENT, group=PATIENT)
FOREST = SurvivalForest(10, random_state=0)
FOREIGN = CoxPHSurvivalAnalysis()


@pytest.mark.parametrize(
    "model", [KaplanMeier(), RidgeCox(1), CauseSpecific(FOREIGN), tabular_pipeline(FOREIGN)]
)
def test_fit_refuses_over_a_twentieth_of_incomplete_groups(model):
    model.fit(X[10:], Y[10:])
    with pytest.raises(DataError, match=r"11 of the 200 groups.*'P0'.*SurvivalKFold"):
        model.fit(X[11:], Y[11:])
    model.fit(X[11:], make_target(TIME[11:], EVENT[11:], group=PATIENT[11:]))


def test_fit_refuses_incomplete_subjects():
    start = np.repeat([0, 1], 200)
    y = make_target(start + 1, EVENT & (start == 1), entry=start, subject=PATIENT)
    with pytest.raises(DataError, match="100 of the 200 subjects"):
        RidgeCox(1).fit(X[100:], y[100:])


@pytest.mark.parametrize("model", [RidgeCox(), CoxPHSurvivalAnalysis()])
def test_a_search_needs_folds_that_keep_groups_whole(model):
    search = GridSearchCV(tabular_pipeline(model), {"model__alpha": [1, 10]})
    with pytest.raises(ValueError, match="SurvivalKFold"):
        search.fit(X, Y)
    assert search.set_params(cv=SurvivalKFold(3)).fit(X, Y).best_score_ < 0.6


def test_rows_that_pass_do_so_in_every_fold():
    assert len(cross_val_predict_survival(RidgeCox(1), X[10:], Y[10:], cv=10)) == 390
    with pytest.raises(DataError, match="11 of the 200 groups"):
        compare({"cox": RidgeCox(1)}, X[11:], Y[11:], verbose=False)


def test_no_fold_rewards_knowing_the_other_eye():
    unstated = make_target(TIME, EVENT)
    assert cross_val_score(FOREST, X, unstated, cv=KFold(3)).mean() > 0.6
    assert cross_val_score(FOREST, X, Y, cv=SurvivalKFold(3)).mean() < 0.56
    assert RecalibratedSurvival(FOREST, cv=3).fit(X, Y).slope_ < 0.3
    result = compare({"forest": FOREST}, X, Y, baselines=False, cv=3, verbose=False, random_state=0)
    assert result.scores.loc["forest", "concordance"] < 0.56
    assert result.study["n_groups"] == 200


@pytest.mark.parametrize("wrap", [InterpolatedSurvival, CauseSpecific, tabular_pipeline])
def test_another_librarys_model_never_sees_the_group(wrap):
    expected = wrap(FOREIGN).fit(X, make_target(TIME, EVENT)).predict(X)
    assert_allclose(wrap(FOREIGN).fit(X, Y).predict(X), expected)


def test_score_gives_a_fold_without_events_one_half():
    order = np.argsort(EVENT[:200], kind="stable")
    search = GridSearchCV(RidgeCox(), {"alpha": [1, 10]})
    with pytest.warns(EvaluationWindowWarning, match="no pair"):
        search.fit(X[order], make_target(TIME[order], EVENT[order]))
    assert search.cv_results_["split0_test_score"].tolist() == [0.5, 0.5]
