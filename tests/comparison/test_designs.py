"""compare with weights, other splits, causes and entry."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from scipy.sparse import csr_array
from sklearn.model_selection import ShuffleSplit, TimeSeriesSplit

from skinterp import (
    CauseSpecific,
    FineGray,
    RidgeCox,
    StratifiedSurvival,
    compare,
    make_target,
    metrics,
    tabular_pipeline,
    validate,
)
from skinterp.comparison import _folds
from skinterp.exceptions import DataQualityWarning, EvaluationWindowWarning
from tests import _reference as reference
from tests._cohorts import simulate

TIMES = [5, 10, 20]


def run(models, X, y, **options):
    defaults = {"times": TIMES, "cv": 3, "baselines": False, "random_state": 0, "verbose": False}
    return compare(models, X, y, **defaults | options)


def test_a_holdout_is_a_validation_on_the_test_rows(cohort):
    X, y = cohort
    cv = ShuffleSplit(1, test_size=0.5, random_state=0)
    train, test = next(cv.split(X))
    result = run({"Model": RidgeCox(1)}, X, y, cv=cv)
    alone = validate(RidgeCox(1).fit(X[train], y[train]), X[test], y[test], times=TIMES)
    for table in ("intervals", "at_horizon"):
        # The null model of the IPA is fitted on the training rows here.
        assert_frame_equal(
            *(getattr(one, table).loc["Model"].drop("ipa") for one in (result, alone))
        )
    assert_allclose(result.predictions["Model"][test], alone.predictions["Model"])
    assert np.isnan(result.predictions["Model"][train]).all()
    assert (result.folds[train] == -1).all()
    assert "60 subjects" in repr(result)
    assert "one holdout split" in repr(result)
    assert result.by(np.arange(120) % 2).loc["pooled", "rows"].iloc[0] == 60


def test_time_series_splits_predict_each_period_from_the_earlier_ones(cohort):
    X, y = cohort
    result = run({"cox": RidgeCox(1)}, X, y, cv=TimeSeriesSplit(2))
    assert result.folds.tolist() == [-1] * 40 + [0] * 40 + [1] * 40
    survival = np.vstack(
        [
            RidgeCox(1).fit(X[:n], y[:n]).predict_survival_function(X[n : n + 40], times=TIMES)
            for n in (40, 80)
        ]
    )
    assert_allclose(result.brier["cox"], metrics.brier_score(y[40:], survival, TIMES))
    with pytest.raises(ValueError, match="not repeated or random splits"):
        run({"cox": RidgeCox(1)}, X, y, cv=ShuffleSplit(3, test_size=0.5, random_state=0))


def test_weights_reach_the_fits_and_the_scores(cohort):
    X, y = cohort
    weight, fold = np.arange(120) % 4, np.arange(120) % 3
    rows = np.repeat(np.arange(120), weight)
    by_row, by_copy = ([(f != k, f == k) for k in range(3)] for f in (fold, fold[rows]))
    weighted = run({"cox": RidgeCox(1)}, X, y, cv=by_row, sample_weight=weight)
    copied = run({"cox": RidgeCox(1)}, X[rows], y[rows], cv=by_copy, groups=rows)
    assert_allclose(weighted.intervals, copied.intervals, rtol=1e-5)
    assert not np.allclose(weighted.scores, run({"cox": RidgeCox(1)}, X, y, cv=by_row).scores)


def test_a_sample_of_rows_and_single_precision_stand_in_on_a_large_cohort(monkeypatch):
    X, y = simulate(600)
    X = np.hstack([X, np.random.default_rng(1).normal(size=(600, 40))])
    whole = run({"cox": RidgeCox(1)}, X, y)
    monkeypatch.setattr(_folds, "_PROBE_ROWS", 300)
    monkeypatch.setattr(_folds, "_DOUBLE_VALUES", 0)
    sampled = run({"cox": RidgeCox(1)}, X, y)
    assert sampled.predictions["cox"].dtype == np.float32
    assert_allclose(sampled.scores, whole.scores, rtol=1e-5)
    assert_allclose(*(one.intervals["standard_error"] for one in (sampled, whole)), rtol=0.04)


def test_with_causes_the_baselines_know_them():
    X, y, _ = reference.design("plain", causes=True)
    result = run({"Fine-Gray": FineGray(RidgeCox(1), cause=2)}, X, y, cv=2, baselines=True)
    names = ["Fine-Gray", "Cause-specific spline Cox", "Cause-specific Cox", "Aalen-Johansen"]
    assert result.scores.index.tolist() == names
    assert (result.cause, result.reference) == ("2", "Cause-specific Cox")
    assert result.scores["observed_over_expected"].between(0.9, 1.1).all()
    survival = result.predictions["Fine-Gray"]
    assert_allclose(result.brier["Fine-Gray"], metrics.brier_score(y, survival, TIMES, cause=2))
    assert_allclose(result.at_horizon.xs("brier", level=1)["estimate"], result.brier.iloc[-1])
    assert np.ptp(np.bincount(result.folds, y["cause:2"])) <= 1


def test_with_entry_models_are_judged_on_time_since_entry():
    X, y, _ = reference.design("entry", causes=True)
    model = CauseSpecific(RidgeCox(1))
    result = run({"cox": model}, X, y, times=[2, 4], cv=2)
    test = result.folds == 0
    fitted = model.fit(X[~test], y[~test])
    alone = validate(fitted, X[test], y[test], times=[2, 4])
    assert_allclose(result.predictions["cox"][test], alone.predictions["Model"])
    cause = y["cause:1"] + 2 * y["cause:2"]
    since = make_target(y["time"] - y["entry"], cause, causes=[1, 2], censored_value=0)
    folds = [(result.folds != k, result.folds == k) for k in range(2)]
    null = run({}, X, since, times=[2, 4], cv=folds, baselines=True).scores["ibs"].iloc[-1]
    assert result.scores.loc["cox", "ipa"] == pytest.approx(
        1 - result.scores.loc["cox", "ibs"] / null
    )


def test_a_cause_that_one_fold_lacks_fails_no_model(cohort):
    X, y = cohort
    code = y["event"].astype(int)
    code[code.argmax()] = 2
    y = make_target(y["time"], code, causes=[1, 2], censored_value=0)
    with pytest.warns(DataQualityWarning, match="no event of the cause"):
        result = run({"cox": CauseSpecific(RidgeCox(1))}, X, y, cv=2)
    assert result.intervals.notna().all(axis=None)


def test_sparse_rows_have_a_cox_baseline(cohort):
    X, y = cohort
    result = run({"ours": RidgeCox(1)}, csr_array(X), y, cv=2, baselines=True)
    assert result.scores.index.tolist() == ["ours", "Ridge Cox", "Kaplan-Meier"]
    assert result.intervals.loc[("Ridge Cox", "auc"), "lower"] > 0.6


def test_rows_of_subjects_are_refused_with_the_remedy():
    X, y, _ = reference.design("intervals")
    with pytest.raises(ValueError, match="Keep one row per subject"):
        run({"cox": RidgeCox(1)}, X, y)


def test_default_times_stop_where_a_stratum_of_a_model_does():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"x": rng.normal(size=400), "centre": ["old", "new"] * 200})
    time, end = rng.exponential(5 * np.exp(-X["x"])), np.where(X["centre"] == "old", 10, 2)
    y = make_target(np.minimum(time, end), time <= end)
    model = StratifiedSurvival(tabular_pipeline(RidgeCox(alpha=0)), by="centre")
    with pytest.warns(EvaluationWindowWarning, match="narrowed to end at 2"):
        result = compare({"strata": model}, X, y, random_state=0)
    assert not result.failures
    assert result.times[-1] == 2
