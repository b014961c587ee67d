"""Blanks in X. Coverage is measured in benchmarks/inference/imputation.py."""

import numpy as np
import pandas as pd
import pytest
from joblib import parallel_config
from matplotlib.figure import Figure
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from scipy import stats
from scipy.special import expit
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline

from skinterp import (
    CauseSpecific,
    FineGray,
    RidgeCox,
    StratifiedSurvival,
    make_target,
    tabular_pipeline,
)
from skinterp.exceptions import DataError
from skinterp.inference import hazard_ratios, plot_schoenfeld, proportional_hazards_test, residuals
from skinterp.inference._estimates import estimate, estimate_causes
from skinterp.inference._pooling import pool, pool_chi_squares, pool_wald

FEW = {"n_imputations": 5}


def cox(**options):
    return tabular_pipeline(RidgeCox(0), **options)


def confounded(n=1500, seed=0):
    """Treatment has no effect, and goes to the severe cases; 30% of severities are blank."""
    rng = np.random.default_rng(seed)
    severity = rng.normal(size=n)
    treated = 1.0 * (rng.random(n) < expit(1.5 * severity))
    time, end = rng.exponential(np.exp(-severity)), rng.exponential(3, n)
    X = pd.DataFrame({"treated": treated, "severity": severity, "other": rng.normal(size=n)})
    return X, np.minimum(time, end), time < end, rng.random(n) < 0.2 + 0.2 * treated


WHOLE, TIME, EVENT, GAP = confounded()
Y = make_target(TIME, EVENT)
X = WHOLE.assign(severity=WHOLE["severity"].mask(GAP))
SMALL, SMALL_Y = X[:200], Y[:200]


def ratios(model, rows, y, **options):
    weights = {key: options[key] for key in {"sample_weight"} & set(options)}
    return hazard_ratios(model.fit(rows, y, **weights), rows, y, **FEW | options)


def assert_near_the_whole(model, whole, y, gap=GAP, **options):
    """Blanks cost a little precision, and move no estimate by more than that explains."""
    before = ratios(model, whole, y, **options)
    after = ratios(model, whole.assign(severity=whole["severity"].mask(gap)), y, **options)
    assert after.index.tolist() == before.index.tolist()
    assert (abs(after["coef"] - before["coef"]) < 1.5 * before["standard_error"]).all()
    assert (after["standard_error"] / before["standard_error"]).between(0.9, 1.6).all()


@pytest.mark.parametrize(
    "form",
    [
        lambda x: x,
        lambda x: 1.0 * (x > 0),
        lambda x: x.clip(lower=0),
        lambda x: pd.cut(x, [-9, -0.5, 0.5, 9], labels=["low", "mid", "high"]).astype(object),
    ],
    ids=["number", "binary", "heaped", "text"],
)
def test_a_confounder_with_blanks(form):
    assert_near_the_whole(cox(), WHOLE.assign(severity=form(WHOLE["severity"])), Y)


def test_a_mean_leaves_the_confounding_that_imputation_removes():
    with pytest.warns(UserWarning, match="has a penalty"):
        filled = ratios(make_pipeline(SimpleImputer(add_indicator=True), RidgeCox(1e-6)), X, Y)
    imputed = ratios(cox(), X, Y)
    assert filled.loc["treated", "coef"] > 0.15
    assert imputed.loc["treated", "lower"] < 1 < imputed.loc["treated", "upper"]
    assert "severity: (missing) vs (not missing)" in filled.index
    assert imputed.loc["severity", "missing_information"] > 0.1
    assert "missing_information" not in ratios(cox(), WHOLE, Y)


def test_a_skewed_number_is_imputed_within_its_range():
    rows = SMALL.assign(severity=np.exp(SMALL["severity"]))
    for fit in estimate(cox().fit(rows, SMALL_Y), rows, SMALL_Y, **FEW).fits:
        assert fit.table[:, 1].min() > 0
        assert_allclose(fit.table[~GAP[:200]], rows[~GAP[:200]])


def test_imputations_keep_an_interaction():
    rng = np.random.default_rng(1)
    time = rng.exponential(np.exp(-WHOLE["severity"] * (2 * WHOLE["treated"] - 1)))
    y = make_target(np.minimum(time, 3), time < 3)
    model = cox(interactions=[("treated", "severity")])
    assert_near_the_whole(model, WHOLE, y, reference={"severity": 0})


def causes():
    other = np.random.default_rng(2).exponential(2 * np.exp(WHOLE["severity"]))
    return make_target(np.minimum(TIME, other), np.where(other < TIME, 2, EVENT), causes=[1, 2])


@pytest.mark.parametrize("wrapper", [CauseSpecific, FineGray])
def test_competing_causes(wrapper):
    assert_near_the_whole(wrapper(cox()), WHOLE, causes())


def test_every_cause_has_the_same_completed_tables():
    y = causes()[:200]
    model = CauseSpecific(cox()).fit(SMALL, y)
    both = estimate_causes(model, SMALL, y, **FEW)
    alone = estimate(model, SMALL, y, cause=2, **FEW)
    assert_allclose(next(both["1"].fits).table, next(alone.fits).table)


@pytest.mark.parametrize("size", [4, 500])
def test_strata_small_and_large(size):
    whole = WHOLE.assign(centre=np.arange(len(Y)) // size)
    assert_near_the_whole(StratifiedSurvival(cox(), by="centre"), whole, Y)


def test_counts_and_sampling_weights():
    count = 1 + np.arange(len(Y)) % 3
    assert_near_the_whole(cox(), WHOLE, Y, sample_weight=count + 0.5)
    model, weights = cox().fit(SMALL, SMALL_Y, sample_weight=count[:200]), count[:200]
    fit = next(estimate(model, SMALL, SMALL_Y, sample_weight=weights, **FEW).fits)
    assert_allclose(np.bincount(fit.rows, fit.weight), weights)
    assert len(np.unique(fit.table[:, 1])) == np.where(GAP[:200], weights, 1).sum()
    assert len(residuals(model, SMALL, SMALL_Y, sample_weight=weights, **FEW)) == 200


def test_a_subject_or_a_group_shares_one_value_of_a_column_that_never_varies_there():
    twice, first = np.repeat(np.arange(200), 2), np.tile([True, False], 200)
    time, event = TIME[twice], EVENT[twice]
    split = make_target(
        np.where(first, time / 2, time), event & ~first, entry=~first * time / 2, subject=twice
    )
    rows = SMALL.iloc[twice].reset_index(drop=True)
    once = ratios(cox(), SMALL, SMALL_Y, n_imputations=20)
    for y in split, make_target(time, event, group=twice):
        model = cox().fit(rows, y)
        table = next(estimate(model, rows, y, **FEW).fits).table
        assert_allclose(table[first], table[~first])
        found = hazard_ratios(model, rows, y)
        assert_allclose(found["standard_error"], once["standard_error"], rtol=0.2)


def test_scikit_learns_imputer_and_its_indicator_give_way():
    traced = make_pipeline(SimpleImputer(add_indicator=True), RidgeCox(0))
    assert_frame_equal(ratios(traced, SMALL, SMALL_Y), ratios(cox(), SMALL, SMALL_Y), rtol=1e-3)


def test_only_the_seed_changes_the_numbers():
    model = cox().fit(SMALL, SMALL_Y)
    found = hazard_ratios(model, SMALL, SMALL_Y, n_imputations=7)
    with parallel_config("threading"):
        assert_frame_equal(hazard_ratios(model, SMALL, SMALL_Y, n_imputations=7, n_jobs=2), found)
    assert not hazard_ratios(model, SMALL, SMALL_Y, n_imputations=7, random_state=1).equals(found)


def test_checks_of_the_model_are_pooled_too():
    given, whole = (cox().fit(X, Y), X, Y), (cox().fit(WHOLE, Y), WHOLE, Y)
    test = proportional_hazards_test(*given, **FEW)
    assert test["df"].to_dict() == {"treated": 1, "severity": 1, "other": 1, "global": 3}
    assert test["pvalue"].between(0.01, 1).all()
    assert residuals(*given, **FEW)[~GAP].corr(residuals(*whole)[~GAP]) > 0.999
    assert residuals(*given, kind="schoenfeld", **FEW).shape == (EVENT.sum(), 3)
    shown = [plot_schoenfeld(*fit, ax=Figure().subplots(3), **FEW).smooth for fit in (given, whole)]
    widths = [(each["upper"] - each["lower"]).loc["severity"].mean() for each in shown]
    assert 1 < widths[0] / widths[1] < 1.6


def test_pooling_equals_that_of_mice_and_mitml():
    values = np.array([[0.5, 0.1], [0.7, -0.1], [0.4, 0.3], [0.65, 0.2], [0.55, -0.05]])
    variances = np.full((5, 1), 0.04)
    pooled = pool(values[:, :1], variances)
    assert_allclose(np.ravel(pooled[1:]), [0.0571**0.5, 44.6005266578, 0.3289081204])
    assert_allclose(pool(values[:, :1], variances, 20).df, 9.940962715)
    d1 = pool_wald(values, np.tile([[0.04, 0.01], [0.01, 0.09]], (5, 1, 1)), np.inf)
    assert_allclose(d1, [2 * 2.7053045187, 2, stats.f.sf(2.7053045187, 2, 32.11000356)])
    d2 = pool_chi_squares(np.array([4, 7, 5.5, 9, 3]), 2)
    assert_allclose(d2, [2 * 1.8352189602, stats.f.sf(1.8352189602, 2, 48.4926390013)])


def test_a_tick_box_has_no_blanks():
    rows = WHOLE.assign(treated=np.where(WHOLE["treated"], "x", None))
    table = ratios(cox(), rows, Y)
    assert table.index[0] == "treated: x vs (blank)"
    assert_allclose(table, ratios(cox(), WHOLE, Y), rtol=1e-5)


def test_what_cannot_be_imputed_is_refused():
    rows = SMALL.assign(severity=WHOLE["severity"][:8])
    with pytest.raises(DataError, match="'severity' has a value in only 8 of 200"):
        ratios(cox(), rows, SMALL_Y)
    y = make_target(
        TIME, EVENT * (1 + np.arange(len(Y)) % 2), causes=[1, 2], entry=TIME * (X["other"] > 1) / 2
    )
    with pytest.raises(DataError, match="FineGray with entry"):
        ratios(FineGray(cox()), X, y)
    with pytest.raises(ValueError, match="n_imputations"):
        ratios(cox(), SMALL, SMALL_Y, n_imputations=1)
    with pytest.raises(ValueError, match="not what the model was fitted to"):
        hazard_ratios(cox().fit(X, Y), WHOLE, Y)
