"""Blanks that fall together: in columns that depend on each other, or in one level of another."""

import numpy as np
import pandas as pd
import pytest
from joblib import parallel_config
from numpy.testing import assert_allclose
from scipy.special import expit

from skinterp import ParametricSurvival, RidgeCox, StratifiedSurvival, make_target, tabular_pipeline
from skinterp.exceptions import DataError
from skinterp.inference import hazard_ratios
from skinterp.inference._estimates import estimate
from skinterp.inference._imputation import _schedule

N = 1200
RNG = np.random.default_rng(0)
HB, NOISE, SECOND, THIRD = RNG.normal(size=(4, N))
HCT = 0.995 * HB + 0.1 * NOISE
TREATED = 1.0 * (RNG.random(N) < expit(1.5 * HB))
GAP, OTHER_GAP = RNG.random((2, N)) < 0.3
TIME = RNG.exponential(np.exp(-0.7 * HB + 0.5 * TREATED))
Y = make_target(np.minimum(TIME, 3), TIME < 3)
CENTRE = np.array(["A", "B", "C"])[np.arange(N) % 3]


def cox(**options):
    return tabular_pipeline(RidgeCox(0), **options)


def ratios(model, X, y=Y, **options):
    return hazard_ratios(model.fit(X, y), X, y, **options)


def tables(X, y=Y, model=None, **options):
    fits = estimate((model or cox()).fit(X, y), X, y, **options).fits
    return np.array([fit.table for fit in fits])


def blood_count(gap=GAP, **columns):
    """Return the whole table, and one in which all of `columns` are blank together."""
    whole = pd.DataFrame({"treated": TREATED, **columns})
    return whole, whole.assign(**{name: whole[name].mask(gap) for name in columns})


def assert_treatment_is_adjusted(model, whole, X):
    before, after = ratios(model, whole).iloc[0], ratios(model, X, n_imputations=10).iloc[0]
    assert abs(after["coef"] - before["coef"]) < before["standard_error"]
    assert 0.95 < after["standard_error"] / before["standard_error"] < 1.3


@pytest.mark.parametrize(
    "columns",
    [
        {"hb": HB, "hct": HCT},
        {"hb": HB, "hct": HCT, "cells": HB + 0.1 * SECOND},
        {"hb": HB, "b": SECOND, "c": THIRD, "total": HB + SECOND + THIRD + 0.1 * NOISE},
        {"hb": HB, "grade": np.array(list("abcde"))[np.digitize(HB, [-1, -0.3, 0.3, 1])]},
        {"low": np.where(HB < 0, "yes", "no"), "pale": np.where(HCT < 0, "yes", "no")},
        {"hb": np.exp(HB / 2), "hct": np.exp(HCT / 2)},
    ],
    ids=["pair", "three", "sum", "number and grade", "categories", "skewed"],
)
def test_columns_that_are_blank_together_still_adjust_for_confounding(columns):
    assert_treatment_is_adjusted(cox(), *blood_count(**columns))


@pytest.mark.parametrize(
    "model",
    [
        cox(splines=["hb"]),
        cox(interactions=[("hb", "hct")]),
        tabular_pipeline(ParametricSurvival("weibull")),
    ],
    ids=["spline", "interaction", "parametric"],
)
def test_a_block_under_other_models(model):
    assert_treatment_is_adjusted(model, *blood_count(hb=HB, hct=HCT))


def test_each_table_draws_a_correlated_pair_anew():
    whole, X = blood_count(hb=HB, hct=HCT)
    drawn = tables(X, n_imputations=5)[:, GAP]
    assert abs(np.corrcoef(drawn[:2, :, 1] - drawn[2:4, :, 1])[0, 1]) < 0.15
    # Two draws from the right distribution lie as far apart as either does from the truth.
    assert_allclose(np.diff(drawn[:, :, 1], axis=0).std(), (drawn[:, :, 1] - HB[GAP]).std(), 0.1)
    assert_allclose(np.diff(drawn[:, :, 1:]).std(), (whole["hct"] - HB).std(), 0.1)


@pytest.mark.parametrize("gap", [GAP, OTHER_GAP], ids=["together", "apart"])
@pytest.mark.parametrize("floor", [-9, 0], ids=["number", "heaped"])
def test_imputations_keep_a_close_correlation(gap, floor):
    whole, X = blood_count(hb=HB.clip(floor), hct=HCT.clip(floor))
    drawn = tables(X.assign(hct=whole["hct"].mask(gap)), n_imputations=2)[:, GAP | gap]
    assert_allclose(np.diff(drawn[:, :, 1:]).std(), (whole["hct"] - whole["hb"]).std(), 0.2)


def test_a_block_does_not_depend_on_the_workers():
    X = blood_count(hb=HB, low=1.0 * (HCT < 0))[1][:200]
    with parallel_config("threading"):
        threaded = tables(X, Y[:200], n_imputations=7, n_jobs=2)
    assert_allclose(threaded, tables(X, Y[:200], n_imputations=7), rtol=0)


def split_in_two(X, field):
    """Return two rows for each patient, and which is the first."""
    twice, first = np.repeat(np.arange(len(X)), 2), np.tile([True, False], len(X))
    time, event = np.minimum(TIME, 3)[twice], TIME[twice] < 3
    if field == "group":
        y = make_target(time, event, group=twice)
    else:
        stop = np.where(first, time / 2, time)
        y = make_target(stop, event & ~first, entry=~first * time / 2, subject=twice)
    return X.iloc[twice].reset_index(drop=True), y, first


@pytest.mark.parametrize("field", ["subject", "group"])
def test_the_rows_of_a_patient_share_a_block(field):
    X, y, first = split_in_two(blood_count(hb=HB, hct=HCT)[1][:600], field)
    drawn = tables(X, y, n_imputations=10)
    assert_allclose(drawn[:, first], drawn[:, ~first])
    hb = drawn[:, first, 1][:, GAP[:600]]
    assert_allclose(np.diff(hb, axis=0).std(), (hb - HB[:600][GAP[:600]]).std(), 0.2)


def test_a_patients_value_and_a_rows_get_more_sweeps_or_are_refused():
    X, y, first = split_in_two(blood_count(hb=HB, hct=HB)[1][:300], "subject")
    drawn = tables(X.assign(hct=X["hct"] + 0.3 * NOISE[:600]), y, n_imputations=5)
    hb = drawn[:, first, 1][:, GAP[:300]]
    assert_allclose(np.diff(hb, axis=0).std(), (hb - HB[:300][GAP[:300]]).std(), 0.2)
    with pytest.raises(DataError, match=r"\['hb', 'hct'\] nearly determine each other"):
        tables(X.assign(hct=X["hct"] + 0.05 * NOISE[:600]), y)


def test_too_many_patterns_of_blanks_are_refused(monkeypatch):
    monkeypatch.setattr(_schedule, "_MOST_REGRESSIONS", 1)
    with pytest.raises(DataError, match=f"{GAP.sum()} rows lack several"):
        tables(blood_count(hb=HB, hct=HB + 0.03 * NOISE)[1])


def test_columns_that_are_never_measured_together_are_refused():
    X = pd.DataFrame({"old": np.where(GAP, HB, np.nan), "new": np.where(GAP, np.nan, HCT)})
    with pytest.raises(DataError, match="'old' and 'new' never have a value in the same row"):
        tables(X)


def centres(blank, centre=CENTRE):
    return pd.DataFrame({"hb": np.where(blank, np.nan, HB), "centre": centre})


@pytest.mark.parametrize("level", ["A", "B", "C"])
def test_a_centre_that_never_measured_a_column_is_refused(level):
    X = centres((level == CENTRE) | GAP)
    with pytest.raises(
        DataError, match=f"'hb' is blank in all 400 rows in which 'centre' is '{level}'"
    ):
        ratios(cox(), X)
    with pytest.raises(DataError, match="'hb' is blank in all 400 rows of one stratum"):
        ratios(StratifiedSurvival(cox(), by="centre"), X)


def test_imputed_levels_do_not_hide_one_that_was_never_measured():
    X = centres(CENTRE == "C", np.where(OTHER_GAP, None, CENTRE))
    with pytest.raises(DataError, match="rows in which 'centre' is 'C'"):
        ratios(cox(), X)


def test_a_blank_that_follows_from_another_column_is_refused():
    X = pd.DataFrame({"smoker": TREATED, "pack_years": np.where(TREATED, np.exp(HB / 2), np.nan)})
    with pytest.raises(DataError, match=r"'smoker' is 0, .* X.fillna\({'pack_years': ...}\)"):
        ratios(cox(), X)
    X = pd.DataFrame({"dose": GAP * np.exp(SECOND / 2), "hb": np.where(GAP, np.nan, HB)})
    with pytest.raises(DataError, match=r"'hb' is blank in \d+ rows that differ in 'dose'"):
        ratios(cox(), X)


@pytest.mark.parametrize("stratified", [False, True])
def test_rare_levels_that_are_blank_borrow_from_the_others(stratified):
    rare = np.arange(N) < 18
    X = centres(rare | GAP, np.where(rare, np.char.add("0", CENTRE), CENTRE))
    model = StratifiedSurvival(cox(), by="centre") if stratified else cox()
    drawn = tables(X, model=model, n_imputations=10)[:, rare, 0]
    assert drawn.std() < 1.3


def test_a_centre_that_seldom_measured_a_column_has_the_error_of_its_few_values():
    blank = (CENTRE == "C") & (np.arange(N) >= 30)
    means = tables(centres(blank)[:600], Y[:600])[:, CENTRE[:600] == "C", 0].mean(axis=1)
    # Given 10 values, the centre's mean has the variance 1 / 10, also within a chain of 5 tables.
    assert 0.4 < 10 * means.reshape(4, 5).var(axis=1, ddof=1).mean() < 1.6
    assert abs(means.mean() - HB[~blank & (CENTRE == "C")].mean()) < 0.25
    with pytest.raises(DataError, match="blank in 399 of the 400 rows in which 'centre' is 'C'"):
        tables(centres((CENTRE == "C") & (np.arange(N) >= 3)))
