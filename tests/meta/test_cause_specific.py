import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import GridSearchCV
from sksurv.ensemble import RandomSurvivalForest
from sksurv.linear_model import CoxPHSurvivalAnalysis

import skinterp
from skinterp import (
    AalenJohansen,
    CauseSpecific,
    InterpolatedSurvival,
    LifelinesSurvival,
    NeuralDiscreteSurvival,
    RidgeCox,
    make_target,
    predict_survival_function,
    tabular_pipeline,
)
from skinterp.curves._combine import combine_causes
from skinterp.datasets import make_competing_survival
from skinterp.exceptions import DataQualityWarning
from skinterp.model_selection import SurvivalKFold, cross_val_predict_survival
from tests._estimators import SMALL, needs_lifelines
from tests._reference import EXPECTED, TIMES, design, table


@pytest.mark.parametrize("ties", ["breslow", "efron"])
@pytest.mark.parametrize("name", EXPECTED["cause_specific"])
def test_cox_matches_r(name, ties):
    X, y, weight = design(name, causes=True)
    model = RidgeCox(alpha=0, ties=ties)
    model = skinterp.StratifiedSurvival(model, by="stratum") if "strata" in name else model
    curves = (
        CauseSpecific(model).fit(X, y, weight).predict_survival_function(table("new")[X.columns])
    )
    expected = EXPECTED["cause_specific"][name][ties]["exponential"]
    assert_allclose(curves(TIMES), expected["survival"], atol=1e-6)
    for cause in (1, 2):
        assert_allclose(curves.incidence(TIMES, cause), expected[f"cause{cause}"], atol=1e-6)


def test_scikit_survivals_cox_matches_r():
    X, y, _ = design("plain", causes=True)
    model = CauseSpecific(CoxPHSurvivalAnalysis()).fit(X, y)
    expected = EXPECTED["cause_specific"]["plain"]["breslow"]
    assert_allclose([m.coef_ for m in model.estimators_.values()], expected["coef"], atol=1e-6)
    found = model.predict_survival_function(table("new")[X.columns]).incidence(TIMES, 2)
    assert_allclose(found, expected["exponential"]["cause2"], atol=1e-6)


@pytest.mark.parametrize(
    "member",
    [
        RandomSurvivalForest(8, min_samples_leaf=30, random_state=0),
        NeuralDiscreteSurvival(n_anchors=5, **SMALL),
        GridSearchCV(tabular_pipeline(RidgeCox()), {"model__alpha": [1, 9]}, cv=2),
        pytest.param(LifelinesSurvival(), marks=needs_lifelines),
    ],
    ids=["forest", "network", "search", "lifelines"],
)
def test_any_member_is_calibrated_and_ranks(member):
    X, y = make_competing_survival(400, nonlinear=False, random_state=0)
    model = CauseSpecific(member).fit(X, y)
    curves, null = model.predict_survival_function(X), AalenJohansen().fit(X, y)._curves(X[:1])
    times = np.linspace(0.5, 6, 12)
    for cause in (1, 2):
        mean = curves.incidence(times, cause).mean(axis=0)
        assert_allclose(mean, null.incidence(times, cause)[0], atol=0.04)
    assert_allclose(curves(times) + curves.incidence(times, 1) + curves.incidence(times, 2), 1)
    end = model.unique_times_[-1]
    assert_allclose(model.predict(X), curves.time_lost(end) / end)
    assert model.score(X, y) > 0.6


def test_discrete_members_are_read_with_constant_hazards():
    X, y = make_competing_survival(200, random_state=0)
    model = CauseSpecific(InterpolatedSurvival(RidgeCox(1.0), method="step_fwd", n_anchors=3)).fit(
        X, y
    )
    members = [
        m.predict_survival_function(X).with_method("pwe") for m in model.estimators_.values()
    ]
    assert_array_equal(model.unique_times_, np.union1d(*[m.times for m in members]))
    assert_allclose(
        model.predict_survival_function(X, times=[1, 2]), members[0]([1, 2]) * members[1]([1, 2])
    )


@pytest.mark.parametrize("causes", [None, [1]])
def test_one_cause_is_the_model_itself(cohort, causes):
    X, y = cohort
    inner = InterpolatedSurvival(RidgeCox(1.0), method="step_fwd", n_anchors=4)
    model = CauseSpecific(inner).fit(
        X, make_target(y["time"], y["event"].astype(int), causes=causes)
    )
    curves = model.predict_survival_function(X)
    assert curves.causes == (("1",) if causes else ())
    assert_array_equal(curves([1, 7]), inner.fit(X, y).predict_survival_function(X, times=[1, 7]))


def with_a_rare_cause(n_rare):
    X, y = make_competing_survival(120, random_state=0)
    status = y["cause:1"] + 2 * y["cause:2"]
    status[:n_rare] = 3
    return X, make_target(y["time"], status, causes=[1, 3, 2], censored_value=0)


@pytest.mark.filterwarnings("ignore::skinterp.exceptions.DataQualityWarning")
@pytest.mark.parametrize("member", [None, NeuralDiscreteSurvival(**SMALL)], ids=["cox", "network"])
def test_a_cause_that_a_fold_lacks_fails_no_fold(member):
    X, y = with_a_rare_cause(1)
    curves = cross_val_predict_survival(CauseSpecific(member), X, y, cv=2)
    assert curves.causes == ("1", "3", "2")
    assert (curves.incidence([9], 3) == 0).sum() == 60


def test_a_fit_that_does_not_converge_names_its_cause():
    y = make_competing_survival(200, random_state=0)[1]
    spared = (y["time"] > np.median(y["time"])) & ~y["cause:2"]
    with pytest.warns(ConvergenceWarning, match="the model of '2'") as raised:
        CauseSpecific(RidgeCox(0)).fit(spared[:, None] * 1.0, y)
    assert len(raised) == 1


def test_a_cause_without_events_has_no_hazard():
    X, y = with_a_rare_cause(1)
    with pytest.warns(DataQualityWarning, match=r"no event of the cause\(s\) \['3'\]"):
        model = CauseSpecific(RidgeCox(1.0)).fit(X, y, np.arange(120) > 0)
    assert model.estimators_["3"] is None
    assert not model.predict_survival_function(X).incidence([9], 3).any()


def test_entry_causes_and_strata_pass_through_a_search_and_a_file(tmp_path):
    X, y, _ = design("entry_strata", causes=True)
    inner = CauseSpecific(
        skinterp.StratifiedSurvival(tabular_pipeline(RidgeCox(1.0)), by="stratum")
    )
    grid = {"method": ["linear", "kaplan_meier"], "n_anchors": [4]}
    search = GridSearchCV(
        InterpolatedSurvival(inner), grid, cv=SurvivalKFold(2), error_score="raise"
    )
    with pytest.warns(skinterp.exceptions.EvaluationWindowWarning):  # a stratum ends early
        skinterp.save(search.fit(X, y), tmp_path / "model.skops")
    curves = predict_survival_function(skinterp.load(tmp_path / "model.skops"), X)
    anchors, own = curves.times, clone(inner).fit(X, y).predict_survival_function(X)
    assert_allclose(curves.incidence(anchors, 2), own.incidence(anchors, 2), atol=1e-12)


def test_nestings_without_a_meaning_are_refused():
    X, y, _ = design("entry", causes=True)
    frozen = FrozenEstimator(RidgeCox(1.0, ties="efron").fit(*design("plain")[:2]))
    for member, message in [
        (skinterp.FineGray(), "no meaning"),
        (frozen, "frozen"),
        (CoxPHSurvivalAnalysis(), "entry times"),
    ]:
        with pytest.raises(ValueError, match=message):
            CauseSpecific(member).fit(X, y)
    with pytest.raises(ValueError, match="CauseSpecific"):
        InterpolatedSurvival(RidgeCox()).fit(X, y)


def test_an_ensemble_with_an_anchor_per_row_is_thinned_and_cox_is_not():
    X, y = make_competing_survival(4800, random_state=0)
    y["time"][:400] = 3.0  # a large step, which must stay where it is
    model = CauseSpecific(skinterp.DeepSurv(n_estimators=2, max_epochs=2, random_state=0)).fit(X, y)
    curves = model.predict_survival_function(X[:20])
    assert len(curves.times) <= 1002
    assert_array_equal(curves.times, model.unique_times_)
    whole = combine_causes({c: m._curves(X[:20]) for c, m in model.estimators_.items()})
    assert_allclose(curves.values, whole(curves.times), atol=1e-12)
    for cause in (1, 2):
        error = curves.incidence(whole.times, cause) - whole.incidence(whole.times, cause)
        assert np.abs(error).max() < 0.005
        assert np.abs(error).mean() < 0.0005
    cox = CauseSpecific(RidgeCox(1.0, ties="efron")).fit(X, y)
    assert_array_equal(cox.unique_times_, whole.times)


def test_fine_gray_and_interpolation_nest_in_either_order():
    X, y = make_competing_survival(200, random_state=0)
    shape = {"method": "kaplan_meier", "n_anchors": 4}
    outer = InterpolatedSurvival(skinterp.FineGray(RidgeCox(1.0)), **shape).fit(X, y)
    inner = skinterp.FineGray(InterpolatedSurvival(RidgeCox(1.0), **shape)).fit(X, y)
    found = [model.predict_survival_function(X).incidence([1, 5]) for model in (outer, inner)]
    assert_allclose(*found, atol=1e-12)


def test_a_tuned_network_of_three_causes_on_a_raw_frame_survives_a_file(tmp_path):
    X, y = make_competing_survival(150, n_causes=3, random_state=0)
    table = pd.DataFrame(X).add_prefix("x").assign(ward=np.resize(["a", "b", None], 150))
    status = np.select([y[f"cause:{k}"] for k in "123"], ["relapse", "death", "graft"], "alive")
    y = make_target(y["time"], status, causes=["relapse", "death", "graft"], censored_value="alive")
    model = InterpolatedSurvival(tabular_pipeline(NeuralDiscreteSurvival(**SMALL)), random_state=0)
    grid = {"method": ["linear", "kaplan_meier"], "n_anchors": [5]}
    search = GridSearchCV(model, grid, cv=2, error_score="raise").fit(table, y)
    skinterp.save(search, tmp_path / "model.skops")
    before, after = (
        predict_survival_function(fitted, table).incidence([1, 5], cause="graft")
        for fitted in (search, skinterp.load(tmp_path / "model.skops"))
    )
    assert_array_equal(before, after)
    assert (before[:, 1] > before[:, 0]).all()


def test_members_that_follow_their_clocks_follow_the_clock_of_all_causes():
    X, y = make_competing_survival(200, random_state=0)
    member = InterpolatedSurvival(skinterp.KaplanMeier(), method="kaplan_meier", anchors=[3, 6])
    times = np.linspace(0, 6, 50)
    found = CauseSpecific(member).fit(X, y).predict_survival_function(X[:1], times=times)
    assert_allclose(found, AalenJohansen().fit(X, y).predict_survival_function(X[:1], times=times))
