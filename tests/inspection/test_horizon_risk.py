import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.exceptions import NotFittedError
from sklearn.inspection import partial_dependence, permutation_importance
from sklearn.model_selection import GridSearchCV
from sksurv.linear_model import CoxPHSurvivalAnalysis

from skinterp import (
    CauseSpecific,
    FineGray,
    RidgeCox,
    make_target,
    predict_survival_function,
    tabular_pipeline,
)
from skinterp.inspection import HorizonRisk
from skinterp.metrics import brier_score


@pytest.mark.parametrize("inner", [RidgeCox(10), CoxPHSurvivalAnalysis(10)])
def test_partial_dependence_is_the_mean_risk_with_a_raw_column_set(gbsg2, inner):
    X, y = gbsg2
    search = GridSearchCV(tabular_pipeline(inner), {}, cv=2).fit(X, y)
    risk = pickle.loads(pickle.dumps(HorizonRisk(search, 1825)))
    assert risk.feature_names_in_.tolist() == X.columns.tolist()
    assert risk.n_features_in_ == 8
    for column in ("pnodes", "tgrade"):
        found = partial_dependence(
            risk, X, [column], categorical_features=["tgrade"], grid_resolution=3
        )
        expected = [
            1 - predict_survival_function(search, X.assign(**{column: value}), times=1825).mean()
            for value in found["grid_values"][0]
        ]
        assert_allclose(found["average"][0], expected)
        assert expected[-1] > expected[0] + 0.1


def test_fit_trains_a_clone(cohort):
    X, y = cohort
    inner, weight = RidgeCox(1), np.random.default_rng(0).random(len(y))
    risk = HorizonRisk(inner, 20)
    with pytest.raises(NotFittedError):
        risk.predict(X)
    expected = RidgeCox(1).fit(X, y, weight).predict_survival_function(X, times=20)
    assert_allclose(risk.fit(X, y, weight).predict(X), 1 - expected[:, 0])
    assert not hasattr(inner, "coef_")
    assert_allclose(risk.score(X, y, weight), -brier_score(y, expected, 20, sample_weight=weight))


def test_permutation_importance_needs_no_scorer(cohort):
    risk = HorizonRisk(RidgeCox(1).fit(*cohort), 20)
    found = permutation_importance(risk, *cohort, random_state=0)
    assert found.importances_mean.argsort().tolist() == [2, 1, 0]


@pytest.mark.parametrize("time", [-1, np.nan, [1, 2]])
def test_the_horizon_is_one_valid_time(cohort, time):
    with pytest.raises(ValueError, match="time must be"):
        HorizonRisk(RidgeCox(1).fit(*cohort), time).predict(cohort[0])


def test_a_frame_is_an_outcome_for_any_model(cohort):
    X, y = cohort
    risk = HorizonRisk(CoxPHSurvivalAnalysis(1), 20)
    frame = pd.DataFrame({"days": y["time"], "died": y["event"].astype(int)})
    assert_allclose(risk.fit(X, frame).predict(X), risk.fit(X, y).predict(X))


@pytest.mark.parametrize(
    ("model", "cause"),
    [(CauseSpecific(RidgeCox(1)), "b"), (FineGray(RidgeCox(1), cause="b"), None)],
)
def test_the_risk_of_a_cause_is_its_incidence(cohort, model, cause):
    X, y = cohort
    y = make_target(y["time"], y["event"] * (1 + (X[:, 2] > 0)), causes={"a": 1, "b": 2})
    risk = HorizonRisk(model, 20, cause=cause).fit(X, y)
    curves = predict_survival_function(risk.estimator_, X)
    assert_allclose(risk.predict(X), curves.incidence(20, "b")[:, 0])
    assert_allclose(risk.score(X, y), -brier_score(y, curves, 20, cause="b"))
    with pytest.raises(ValueError, match="cause='c'"):
        risk.set_params(cause="c").predict(X)
    with pytest.raises(ValueError, match="competing causes"):
        HorizonRisk(CoxPHSurvivalAnalysis(), 20).fit(X, y)


def test_one_horizon_cannot_be_scored_from_entry(cohort):
    X, y = cohort
    y = make_target(y["time"] + 1, y["event"], entry=np.arange(len(y)) % 2 / 2)
    with pytest.raises(ValueError, match=r"entry times.*make_survival_scorer"):
        HorizonRisk(RidgeCox(1), 20).fit(X, y).score(X, y)
