import warnings
from concurrent.futures import ThreadPoolExecutor
from io import BytesIO
from zipfile import ZipFile

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.feature_selection import SelectKBest
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline

from skinterp import (
    AalenJohansen,
    BootstrappedSurvival,
    CauseSpecific,
    InterpolatedSurvival,
    KaplanMeier,
    RandomProjectionCox,
    RecalibratedSurvival,
    RidgeCox,
    StratifiedSurvival,
    SurvivalForest,
    load,
    make_target,
    save,
    tabular_pipeline,
)
from skinterp._checks import check_outcome
from skinterp.exceptions import DataError, ModelFailedWarning
from skinterp.model_selection._resamples import Resamples
from tests._cohorts import simulate
from tests._reference import EXPECTED, TIMES, design


def width_as_error(model, X, **options):
    lower, upper = model.predict_interval(X[:1], TIMES, **options)
    return (upper - lower)[0] / (2 * 1.96)


@pytest.mark.parametrize("name", ["plain", "weighted", "intervals"])
def test_the_width_is_that_of_rs_robust_error(name):
    X, y, weight = design(name)
    model = BootstrappedSurvival(KaplanMeier(), n_resamples=300, random_state=0)
    found = width_as_error(model.fit(X.to_numpy(), y, weight), X.to_numpy())
    assert np.mean(found / EXPECTED["kaplan_meier"][name]["se_robust"]) == pytest.approx(1, abs=0.1)


def test_limits_are_of_the_risk_of_the_cause_asked():
    X, y, _ = design("plain", causes=True)
    model = BootstrappedSurvival(AalenJohansen(), n_resamples=40, random_state=0).fit(X, y)
    risks = EXPECTED["aalen_johansen"]["plain"]["probability"][1:]
    for cause, risk in zip([None, 2], risks, strict=True):
        lower, upper = model.predict_interval(X[:1], TIMES, cause=cause)
        inner = model.predict_interval(X[:1], TIMES, cause=cause, level=0.5)
        assert ((lower < risk) & (risk < upper)).all()
        assert ((lower <= inner[0]) & (inner[1] < upper)).all()


def test_the_whole_pipeline_is_refitted_and_the_curves_are_those_of_all_rows(gbsg2, capsys):
    X, y = gbsg2
    pipeline = tabular_pipeline(RidgeCox(1))
    model = BootstrappedSurvival(pipeline, n_resamples=4, random_state=0).fit(X, y)
    assert "Resampling" in capsys.readouterr().err
    assert len({member["prepare"].transform(X[:1])[0, 0] for member in model.estimators_}) == 4
    expected = pipeline.fit(X, y).predict_survival_function(X, times=900)
    assert_array_equal(model.predict_survival_function(X, times=900), expected)


def test_weights_are_repeated_rows_in_the_interval_too(cohort):
    X, y = cohort
    weight = np.arange(len(y)) % 3
    model = BootstrappedSurvival(RidgeCox(1), n_resamples=5, random_state=0)
    expected = model.fit(X.repeat(weight, axis=0)[::-1], y.repeat(weight)[::-1])
    expected = expected.predict_interval(X, 20)
    assert_allclose(model.fit(X, y, weight).predict_interval(X, 20), expected)


def test_failed_resamples_are_counted():
    y = make_target(np.arange(1, 21), np.arange(20) == 3)
    model = BootstrappedSurvival(KaplanMeier(), n_resamples=30, random_state=0)
    with pytest.warns(ModelFailedWarning, match=r"\d+ of 30 resamples failed.*no event"):
        model.fit(np.zeros((20, 1)), y)
    assert 0 < model.n_failed_ == 30 - len(model.estimators_)


def test_a_frozen_model_is_refused_unless_it_is_recalibrated(cohort):
    frozen = FrozenEstimator(RidgeCox(1).fit(*simulate(seed=1)))
    with pytest.raises(ValueError, match="interval of no width"):
        BootstrappedSurvival(InterpolatedSurvival(frozen)).fit(*cohort)
    model = BootstrappedSurvival(RecalibratedSurvival(frozen), n_resamples=5, random_state=0)
    assert (width_as_error(model.fit(*cohort), cohort[0]) > 0).all()
    with pytest.raises(ValueError, match="level must be"):
        model.predict_interval(cohort[0], 5, level=95)


def bootstrapped(model, X, y, n_resamples=5):
    return BootstrappedSurvival(model, n_resamples=n_resamples, random_state=0).fit(X, y)


@pytest.mark.parametrize(
    "model",
    [
        None,
        RidgeCox(300),
        GridSearchCV(RidgeCox(), {"alpha": [100, 300]}, cv=2),
        InterpolatedSurvival(RidgeCox(300), n_anchors=3, method="step_fwd"),
        RecalibratedSurvival(RidgeCox(300), cv=2),
    ],
    ids=lambda model: type(model).__name__,
)
def test_confidence_limits_are_free_of_the_penalty_and_hold_the_models_own_risk(model, cohort):
    rows = np.array([[2.0, -2, 0], [-2, 2, 0], [0, 0, 0]])
    fitted = bootstrapped(model, *cohort)
    risk = fitted.predict_survival_function(rows).incidence([5, 20])
    lower, upper = bootstrapped(RidgeCox(0), *cohort).predict_interval(rows, [5, 20])
    expected = np.minimum(lower, risk), np.maximum(upper, risk)
    assert_allclose(fitted.predict_interval(rows, [5, 20]), expected, atol=1e-3)


def test_stability_limits_are_percentiles_of_the_penalised_refits_and_miss_the_truth(cohort):
    model, row = bootstrapped(RidgeCox(100), *cohort, 39), [[1.5, -1.5, 0]]
    truth = -np.expm1(-10 / 30 * np.exp(2.25))
    risks = [1 - each.predict_survival_function(row, times=10) for each in model.estimators_]
    stability = np.ravel(model.predict_interval(row, 10, kind="stability"))
    assert_allclose(stability, [np.min(risks), np.max(risks)])
    lower, upper = np.ravel(model.predict_interval(row, 10))
    assert stability[1] < truth
    assert lower < truth < upper


def first_column(X, y):
    return -np.arange(X.shape[1])


@pytest.mark.parametrize(
    ("model", "reason"),
    [
        (SurvivalForest(2), "SurvivalForest smooths"),
        (CauseSpecific(RandomProjectionCox(5, alpha=1)), "RandomProjectionCox smooths"),
        (make_pipeline(SelectKBest(first_column, k=1), RidgeCox(0)), "SelectKBest chooses"),
        (
            GridSearchCV(tabular_pipeline(RidgeCox(1)), {"prepare__splines": [False, True]}, cv=2),
            "chooses prepare__splines",
        ),
    ],
)
def test_a_model_whose_pull_cannot_be_taken_out_has_stability_limits_only(model, reason, cohort):
    fitted = bootstrapped(model, *cohort, 2)
    with pytest.raises(DataError, match=f'{reason}.*kind="stability"'):
        fitted.predict_interval(cohort[0], 10)
    lower, upper = fitted.predict_interval(cohort[0], 10, kind="stability")
    assert (lower < upper).any()


def test_too_few_events_or_groups_and_an_infinite_coefficient_are_refused(cohort):
    X, y = cohort
    wide = np.random.default_rng(0).normal(size=(120, 30))
    by_centre = make_target(y["time"], y["event"], group=np.arange(120) % 5)
    separating = np.column_stack([X, ~y["event"] & (np.arange(120) < 20)])
    for rows, outcome, reason in [
        (wide, y, "under 5 for each of its 30 terms"),
        (X, by_centre, "5 subjects or groups"),
        (separating, y, "infinite"),
    ]:
        with pytest.raises(DataError, match=reason):
            bootstrapped(RidgeCox(1), rows, outcome, 2).predict_interval(rows, 10)


def test_the_copies_in_a_group_do_not_narrow_the_limits(cohort):
    X, y = cohort
    five = make_target(y["time"].repeat(5), y["event"].repeat(5), group=np.arange(600) // 5)
    widths = [
        np.diff(bootstrapped(KaplanMeier(), *data, 150).predict_interval(X[:1], 20), axis=0)
        for data in [(X, y), (X.repeat(5, axis=0), five)]
    ]
    assert widths[1] == pytest.approx(widths[0], rel=0.2)


def test_before_the_first_event_the_upper_limit_is_about_three_events():
    y = make_target(np.arange(100) + 10.0, np.ones(100, bool))
    model = bootstrapped(KaplanMeier(), np.zeros((100, 1)), y, 100)
    lower, upper = model.predict_interval([[0]], [0, 0.01, 9])
    assert_array_equal(lower, 0)
    assert upper[0] == pytest.approx([0, 0.037, 0.037], abs=0.015)  # 0.037 is the exact limit


@pytest.mark.parametrize("entry", [False, True])
def test_a_file_holds_no_time_of_a_resample_and_the_coefficients_are_as_drawn(entry, tmp_path):
    rng = np.random.default_rng(0)
    X, time = pd.DataFrame({"x": rng.normal(size=100), "site": np.arange(100) % 2}), rng.random(100)
    y = make_target(
        time, rng.random(100) < 0.8, entry=time * (rng.random(100) < 0.3) / 2 if entry else None
    )
    cox = StratifiedSurvival(RidgeCox(0), by="site")
    model = bootstrapped(cox, X, y)

    def subsets_of_times(saved):
        save(saved, tmp_path / "model")
        with ZipFile(tmp_path / "model") as file:
            arrays = [
                np.load(BytesIO(file.read(name))) for name in file.namelist() if ".npy" in name
            ]
        return {np.isin(time, array).tobytes() for array in arrays if array.dtype == float}

    assert subsets_of_times(model.estimator_) == subsets_of_times(model)
    assert_array_equal(
        load(tmp_path / "model").predict_interval(X, 0.5), model.predict_interval(X, 0.5)
    )
    samples = Resamples(X, check_outcome(y), None, 5, 0)
    for member, (_, _, (rows, _)) in zip(model.estimators_, samples, strict=True):
        drawn = cox.fit(X.iloc[rows], y[rows])
        assert member.estimator_.coef_ == pytest.approx(drawn.estimator_.coef_, abs=1e-6)


def test_threads_leave_the_warning_filters_alone(cohort):
    model, before = bootstrapped(tabular_pipeline(RidgeCox(1)), *cohort), list(warnings.filters)
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda _: model.predict_interval(cohort[0], 10), range(40)))
    assert warnings.filters == before


def test_resamples_past_the_limit_are_refused_before_any_fit(cohort):
    with pytest.raises(ValueError, match=r"n_resamples must be an integer in \[2, 100000\]"):
        BootstrappedSurvival(n_resamples=10**9).fit(*cohort)
